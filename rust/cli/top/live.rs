// SPDX-License-Identifier: GPL-2.0

//! The table on a terminal.

use super::{
    rates::Rates,
    table::{self, Column, Order},
    Options, Scan,
};
use crate::{machine::Machine, problem::Result};
use crossterm::{
    cursor,
    event::{self, Event, KeyCode, KeyEvent, KeyModifiers},
    execute, queue,
    style::{Attribute, Print},
    terminal::{self, Clear, ClearType},
};
use signal_hook::consts::{SIGINT, SIGQUIT, SIGTERM};
use std::{
    io::{self, Write},
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc,
    },
    time::{Duration, Instant},
};

pub const KEYS: &str = "sort by < > p(ath) c(pu) i(pc) 1-9, r(everse), Up Down to scroll, q(uit)";
/// How soon the first table comes, and a signal is noticed.
const MOMENT: Duration = Duration::from_millis(250);

/// Gives the terminal back as it was, however the program ends.
struct Screen;

impl Screen {
    fn take() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self;
        execute!(io::stdout(), terminal::EnterAlternateScreen, cursor::Hide)?;
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // If these fail, the terminal has gone.
        let _ = execute!(io::stdout(), cursor::Show, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

struct View {
    rates: Rates,
    order: Order,
    /// The rows above the screen.
    scrolled: usize,
}

pub fn run(
    machine: &Machine,
    options: &Options,
    mut last: Scan,
    order: Order,
    out: &mut dyn Write,
) -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let _screen = Screen::take()?;
    let rates = Rates::between(&last, &last);
    let mut view = View {
        rates,
        order,
        scrolled: 0,
    };
    let mut due = Instant::now() + options.interval.min(MOMENT);
    while !stop.load(Ordering::Relaxed) {
        if event::poll(due.saturating_duration_since(Instant::now()).min(MOMENT))? {
            match event::read()? {
                Event::Key(key) if quits(key) => break,
                Event::Key(key) => view.press(key.code),
                _ => {}
            }
        } else if Instant::now() >= due {
            let scan = Scan::take(machine, options.depth)?;
            view.rates = Rates::between(&last, &scan);
            (last, due) = (scan, Instant::now() + options.interval);
        } else {
            continue;
        }
        out.write_all(&view.draw()?)?;
        out.flush()?;
    }
    Ok(())
}

fn quits(key: KeyEvent) -> bool {
    matches!(key.code, KeyCode::Char('q' | 'Q') | KeyCode::Esc)
        || (key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL))
}

/// Columns and lines. A serial console reports none.
fn size() -> (usize, usize) {
    match terminal::window_size() {
        Ok(size) if size.columns > 0 && size.rows > 0 => (size.columns.into(), size.rows.into()),
        _ => (80, 24),
    }
}

impl View {
    /// How many rows fit between the heading and the notes.
    fn page(&self) -> usize {
        size().1.saturating_sub(self.rates.notes.len() + 2).max(1)
    }

    fn press(&mut self, key: KeyCode) {
        let columns = Column::all(&self.rates.events);
        let at = columns
            .iter()
            .position(|it| *it == self.order.column)
            .unwrap_or(0);
        let mut chosen = None;
        match key {
            KeyCode::Left | KeyCode::Char('<') => chosen = columns.get(at.saturating_sub(1)),
            KeyCode::Right | KeyCode::Char('>') => chosen = columns.get(at + 1),
            KeyCode::Char('p' | 'P') => chosen = Some(&Column::Path),
            KeyCode::Char('c' | 'C') => chosen = Some(&Column::Cpu),
            KeyCode::Char('i' | 'I') => chosen = Some(&Column::Ipc),
            KeyCode::Char(digit @ '1'..='9') => {
                let mut events = columns.iter().filter(|it| matches!(it, Column::Event(_)));
                chosen = events.nth(digit as usize - '1' as usize);
            }
            KeyCode::Char('r' | 'R') => self.order.reverse ^= true,
            KeyCode::Up => self.scrolled = self.scrolled.saturating_sub(1),
            KeyCode::Down => self.scrolled += 1,
            KeyCode::PageUp => self.scrolled = self.scrolled.saturating_sub(self.page()),
            KeyCode::PageDown => self.scrolled += self.page(),
            KeyCode::Home => self.scrolled = 0,
            KeyCode::End => self.scrolled = self.rates.rows.len(),
            _ => {}
        }
        if let Some(column) = chosen {
            (self.order.column, self.scrolled) = (column.clone(), 0);
        }
    }

    fn draw(&mut self) -> io::Result<Vec<u8>> {
        let ((width, height), page) = (size(), self.page());
        // A line that reaches the last column would lose its end when the rest is cleared.
        let width = width - 1;
        self.order.sort(&mut self.rates);
        self.scrolled = self
            .scrolled
            .min(self.rates.rows.len().saturating_sub(page));
        let mut table = table::lines(&self.rates, Some(&self.order), width).into_iter();
        let mut lines: Vec<_> = table.next().into_iter().collect();
        lines.extend(table.skip(self.scrolled).take(page));
        lines.resize(page + 1, String::new());
        lines.extend(self.rates.notes.iter().cloned().chain([KEYS.into()]));

        let mut frame = Vec::new();
        for (row, line) in (0..=u16::MAX).zip(lines).take(height) {
            let line: String = table::within(line.chars(), width).collect();
            let look = if row == 0 {
                Attribute::Bold
            } else {
                Attribute::Reset
            };
            queue!(frame, cursor::MoveTo(0, row), Print(look), Print(line))?;
            queue!(
                frame,
                Print(Attribute::Reset),
                Clear(ClearType::UntilNewLine)
            )?;
        }
        Ok(frame)
    }
}
