// SPDX-License-Identifier: GPL-2.0

//! The order of the rows, and their text.

use super::rates::{Rates, Row};
use crate::{
    machine::event::bandwidth,
    problem::{Problem, Result},
};
use std::iter;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// On a narrow screen, columns go before paths get shorter than this.
const LEAST_PATH_WIDTH: usize = 24;

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Path,
    Cpu,
    Ipc,
    Event(String),
}

impl Column {
    pub fn all(events: &[String]) -> Vec<Self> {
        let events = events.iter().cloned().map(Self::Event);
        [Self::Path, Self::Cpu, Self::Ipc]
            .into_iter()
            .chain(events)
            .collect()
    }

    fn name(&self) -> &str {
        match self {
            Self::Path => "path",
            Self::Cpu => "cpu",
            Self::Ipc => "ipc",
            Self::Event(name) => name,
        }
    }

    fn heading(&self) -> String {
        match self {
            Self::Path => "CGROUP".into(),
            Self::Cpu => "%CPU".into(),
            Self::Ipc => "IPC".into(),
            Self::Event(name) => format!("{}/s", bandwidth(name).unwrap_or(name)),
        }
    }

    /// The number in `row`, and its mark.
    fn figure(&self, events: &[String], row: &Row) -> (Option<f64>, char) {
        let mark = |is_scaled| if is_scaled { '*' } else { ' ' };
        match self {
            Self::Path => (None, ' '),
            Self::Cpu => (row.cpu_percent, ' '),
            Self::Ipc => (row.ipc, mark(row.ipc.is_some() && row.ipc_is_scaled)),
            Self::Event(name) => {
                let rate = events
                    .iter()
                    .position(|it| it == name)
                    .and_then(|it| row.rate(it));
                match rate.map(|rate| (rate.per_second(), rate.is_scaled())) {
                    Some((None, _)) => (None, '?'),
                    Some((value, is_scaled)) => (value, mark(is_scaled)),
                    None => (None, ' '),
                }
            }
        }
    }

    fn cell(&self, events: &[String], row: &Row) -> String {
        match (self, self.figure(events, row)) {
            (_, (None, '?')) => "? ".into(),
            (_, (None, _)) => "- ".into(),
            (Self::Cpu, (Some(value), mark)) => format!("{value:.1}{mark}"),
            (Self::Ipc, (Some(value), mark)) => format!("{value:.2}{mark}"),
            (_, (Some(value), mark)) => format!("{}{mark}", brief(value)),
        }
    }
}

/// Paths ascend and numbers descend, unless reversed.
#[derive(Debug, PartialEq)]
pub struct Order {
    pub column: Column,
    pub reverse: bool,
}

impl Order {
    /// Takes a column's name or heading, or an event without its modifier or its PMU.
    pub fn parse(asked: Option<&str>, reverse: bool, events: &[String]) -> Result<Self> {
        let asked = asked.unwrap_or("cpu");
        let word = asked.split_whitespace().collect::<String>().to_lowercase();
        let columns = Column::all(events);
        let exact = |it: &&Column| it.name() == word || it.heading().to_lowercase() == word;
        let bare = |it: &&Column| {
            let name = bandwidth(it.name()).or(it.name().split(':').next());
            name == Some(bandwidth(&word).unwrap_or(&word))
        };
        match columns
            .iter()
            .find(exact)
            .or(columns.iter().find(bare))
            .cloned()
        {
            Some(column) => Ok(Self { column, reverse }),
            None => Err(Problem::NoColumn {
                asked: asked.into(),
                known: columns.iter().map(|column| column.name().into()).collect(),
            }),
        }
    }

    pub fn sort(&self, rates: &mut Rates) {
        let value = |row: &Row| self.column.figure(&rates.events, row).0.unwrap_or(-1.0);
        rates.rows.sort_by(|a, b| {
            let by_path = || a.path.split('/').cmp(b.path.split('/'));
            value(b).total_cmp(&value(a)).then_with(by_path)
        });
        if self.reverse {
            rates.rows.reverse();
        }
    }
}

/// The heading and a line for each row. `marked` is pointed out, and is shown if any figure is.
pub fn lines(rates: &Rates, marked: Option<&Order>, width: usize) -> Vec<String> {
    let is_marked = |column: &Column| marked.is_some_and(|order| order.column == *column);
    let heading = |column: &Column| match marked.filter(|_| is_marked(column)) {
        Some(order) if order.reverse == (*column == Column::Path) => column.heading() + "v",
        Some(_) => column.heading() + "^",
        None => column.heading() + " ",
    };
    let widest = |cells: &[String]| cells.iter().map(|cell| cell.width()).max().unwrap_or(0);

    let paths = rates.rows.iter().map(|row| row.path.clone());
    let paths: Vec<_> = iter::once(heading(&Column::Path)).chain(paths).collect();
    let mut figures = Vec::new();
    for column in Column::all(&rates.events).into_iter().skip(1) {
        let cells = rates.rows.iter().map(|row| column.cell(&rates.events, row));
        let cells: Vec<_> = iter::once(heading(&column)).chain(cells).collect();
        figures.push((column, widest(&cells).max(6) + 1, cells));
    }
    let room =
        |figures: &[(_, usize, _)]| width.saturating_sub(figures.iter().map(|it| it.1).sum());
    while figures.len() > 1 && room(&figures) < LEAST_PATH_WIDTH.min(widest(&paths)) {
        let last = figures.iter().rposition(|(column, ..)| !is_marked(column));
        figures.remove(last.unwrap_or(0));
    }

    let path_width = widest(&paths).min(room(&figures));
    let line = |(row, path): (usize, &String)| {
        let mut line = fit(path, path_width);
        line.extend(
            figures
                .iter()
                .map(|(_, width, cells)| format!("{:>width$}", cells[row])),
        );
        line.trim_end().into()
    };
    paths.iter().enumerate().map(line).collect()
}

/// Pads `path` to `width`, or drops its start: it is the end that tells containers apart.
fn fit(path: &str, width: usize) -> String {
    let mut text = path.to_string();
    if path.width() > width {
        let end: String = within(path.chars().rev(), width.saturating_sub(1)).collect();
        text = iter::once('<')
            .chain(end.chars().rev())
            .take(width)
            .collect();
    }
    let padding = width.saturating_sub(text.width());
    text + &" ".repeat(padding)
}

/// The first letters, as many as fit in `width`.
pub fn within(letters: impl Iterator<Item = char>, width: usize) -> impl Iterator<Item = char> {
    letters.scan(width, |room, letter| {
        *room = room.checked_sub(letter.width().unwrap_or(0))?;
        Some(letter)
    })
}

/// Three digits and a prefix, as in 1.23G.
pub fn brief(mut value: f64) -> String {
    let mut prefix = "";
    for next in ["k", "M", "G", "T", "P", "E"] {
        if value >= 999.5 {
            (value, prefix) = (value / 1000.0, next);
        }
    }
    let decimals = match value {
        _ if prefix.is_empty() => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}{prefix}")
}
