// SPDX-License-Identifier: GPL-2.0

//! The part of the table that is on the screen, and what the keys do to it.

use super::{
    keys::Key,
    rates::Rates,
    table::{self, Column, Order},
};
use crate::command::KEYS;

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

pub struct View {
    pub rates: Rates,
    order: Order,
    /// The rows above the screen.
    scrolled: usize,
}

impl View {
    pub fn new(rates: Rates, order: Order) -> Self {
        Self {
            rates,
            order,
            scrolled: 0,
        }
    }

    /// How many rows fit between the heading and the notes.
    fn page(&self, size: Size) -> usize {
        size.height
            .saturating_sub(self.rates.notes.len() + 2)
            .max(1)
    }

    pub fn press(&mut self, key: Key, size: Size) {
        let columns = Column::all(&self.rates.events);
        let sorted = columns.iter().position(|it| *it == self.order.column);
        let (at, page) = (sorted.unwrap_or(0), self.page(size));
        let mut chosen = None;
        match key {
            Key::Left | Key::Letter('<') => chosen = columns.get(at.saturating_sub(1)),
            Key::Right | Key::Letter('>') => chosen = columns.get(at + 1),
            Key::Letter('p') => chosen = Some(&Column::Path),
            Key::Letter('c') => chosen = Some(&Column::Cpu),
            Key::Letter('i') => chosen = Some(&Column::Ipc),
            Key::Letter(digit @ '1'..='9') => {
                let mut events = columns.iter().filter(|it| matches!(it, Column::Event(_)));
                chosen = events.nth(digit as usize - '1' as usize);
            }
            Key::Letter('r') => self.order.reverse ^= true,
            Key::Up => self.scrolled = self.scrolled.saturating_sub(1),
            Key::Down => self.scrolled += 1,
            Key::PageUp => self.scrolled = self.scrolled.saturating_sub(page),
            Key::PageDown => self.scrolled += page,
            Key::Home => self.scrolled = 0,
            Key::End => self.scrolled = self.rates.rows.len(),
            _ => {}
        }
        if let Some(column) = chosen {
            (self.order.column, self.scrolled) = (column.clone(), 0);
        }
    }

    /// One for each row of the screen.
    pub fn lines(&mut self, size: Size) -> Vec<String> {
        let page = self.page(size);
        self.order.sort(&mut self.rates);
        let most = self.rates.rows.len().saturating_sub(page);
        self.scrolled = self.scrolled.min(most);

        let mut table = table::lines(&self.rates, Some(&self.order), size.width).into_iter();
        let mut lines: Vec<_> = table.next().into_iter().collect();
        lines.extend(table.skip(self.scrolled).take(page));
        lines.resize(page + 1, String::new());
        lines.extend(self.rates.notes.iter().cloned().chain([KEYS.into()]));
        let cut = |line: &String| table::within(line.chars(), size.width).collect();
        lines.iter().take(size.height).map(cut).collect()
    }
}
