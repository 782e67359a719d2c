// SPDX-License-Identifier: GPL-2.0

//! The terminal: its keys, its size and its screen.

use super::{
    keys::{Decoder, Key},
    rates::Rates,
    table::Order,
    view::{Size, View},
    Options, Scan,
};
use crate::{machine::Machine, problem::Result};
use crossterm::{
    cursor, execute, queue,
    style::{Attribute, Print},
    terminal::{self, Clear, ClearType},
};
use rustix::{
    event::{poll, PollFd, PollFlags, Timespec},
    io::Errno,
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

/// How soon the first table comes, and a new size is noticed.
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
    let (mut decoder, mut drawn_at) = (Decoder::default(), size());
    while !stop.load(Ordering::Relaxed) {
        let Some(typed) = input(due.saturating_duration_since(Instant::now()).min(MOMENT))? else {
            break;
        };
        let size = size();
        for key in typed.iter().filter_map(|&byte| decoder.push(byte)) {
            match key {
                Key::Letter('q') | Key::Interrupt => return Ok(()),
                key => view.press(key, size),
            }
        }
        if Instant::now() >= due {
            let scan = Scan::take(machine, options.depth)?;
            view.rates = Rates::between(&last, &scan);
            (last, due) = (scan, Instant::now() + options.interval);
        } else if typed.is_empty() && size == drawn_at {
            continue;
        }
        out.write_all(&frame(view.lines(size))?)?;
        out.flush()?;
        drawn_at = size;
    }
    Ok(())
}

/// What is typed within `time`, or `None` if the terminal has gone.
fn input(time: Duration) -> io::Result<Option<Vec<u8>>> {
    let stdin = io::stdin();
    let time = Timespec::try_from(time).map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&time)) {
        Ok(0) | Err(Errno::INTR) => return Ok(Some(Vec::new())),
        result => result?,
    };
    let mut bytes = [0; 64];
    let length = rustix::io::read(&stdin, &mut bytes)?;
    Ok((length > 0).then(|| bytes[..length].into()))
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
