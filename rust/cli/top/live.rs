// SPDX-License-Identifier: GPL-2.0

//! The terminal: its keys, its size and its screen.

use super::{
    rates::Rates,
    table::Order,
    view::{Size, View},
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
    let mut view = View::new(Rates::between(&last, &last), order);
    let mut due = Instant::now() + options.interval.min(MOMENT);
    while !stop.load(Ordering::Relaxed) {
        if event::poll(due.saturating_duration_since(Instant::now()).min(MOMENT))? {
            match event::read()? {
                Event::Key(key) if quits(key) => break,
                Event::Key(key) => view.press(key.code, size()),
                _ => {}
            }
        } else if Instant::now() >= due {
            let scan = Scan::take(machine, options.depth)?;
            view.rates = Rates::between(&last, &scan);
            (last, due) = (scan, Instant::now() + options.interval);
        } else {
            continue;
        }
        out.write_all(&frame(view.lines(size()))?)?;
        out.flush()?;
    }
    Ok(())
}

fn quits(key: KeyEvent) -> bool {
    matches!(key.code, KeyCode::Char('q' | 'Q') | KeyCode::Esc)
        || (key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL))
}

fn size() -> Size {
    let (columns, rows) = match terminal::window_size() {
        Ok(size) if size.columns > 0 && size.rows > 0 => (size.columns, size.rows),
        // A serial console reports none.
        _ => (80, 24),
    };
    Size {
        // A line that reaches the last column would lose its end when the rest is cleared.
        width: usize::from(columns) - 1,
        height: rows.into(),
    }
}

fn frame(lines: Vec<String>) -> io::Result<Vec<u8>> {
    let mut frame = Vec::new();
    for (row, line) in (0..=u16::MAX).zip(lines) {
        queue!(frame, cursor::MoveTo(0, row))?;
        match row {
            0 => queue!(
                frame,
                Print(Attribute::Bold),
                Print(line),
                Print(Attribute::Reset)
            )?,
            _ => queue!(frame, Print(line))?,
        }
        queue!(frame, Clear(ClearType::UntilNewLine))?;
    }
    Ok(frame)
}
