// SPDX-License-Identifier: GPL-2.0

//! The part of the table that is on the screen, and what the keys do to it.

use super::{
    rates::Rates,
    table::{self, Column, Order},
};
use crossterm::event::KeyCode;

pub const KEYS: &str = "sort by < > p(ath) c(pu) i(pc) 1-9, r(everse), Up Down to scroll, q(uit)";

#[derive(Clone, Copy)]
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

    pub fn press(&mut self, key: KeyCode, size: Size) {
        let columns = Column::all(&self.rates.events);
        let sorted = columns.iter().position(|it| *it == self.order.column);
        let (at, page) = (sorted.unwrap_or(0), self.page(size));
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
            KeyCode::PageUp => self.scrolled = self.scrolled.saturating_sub(page),
            KeyCode::PageDown => self.scrolled += page,
            KeyCode::Home => self.scrolled = 0,
            KeyCode::End => self.scrolled = self.rates.rows.len(),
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
