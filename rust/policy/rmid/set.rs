// SPDX-License-Identifier: GPL-2.0

//! A small unordered collection that never allocates.

use super::interface::MAX_EVENTS;

/// A CPU's events, and the totals of its cgroup.
const CAPACITY: usize = MAX_EVENTS + 1;

/// Up to [`CAPACITY`] items. The first `len` places are filled.
pub(super) struct Set<T> {
    len: usize,
    items: [Option<T>; CAPACITY],
}

impl<T: Copy> Set<T> {
    pub(super) const fn new() -> Self {
        Self {
            len: 0,
            items: [None; CAPACITY],
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        let filled = self.items.get(..self.len).unwrap_or_default();
        filled.iter().filter_map(Option::as_ref)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let filled = self.items.get_mut(..self.len).unwrap_or_default();
        filled.iter_mut().filter_map(Option::as_mut)
    }

    /// Does nothing if the set is full.
    pub(super) fn push(&mut self, item: T) {
        if let Some(place) = self.items.get_mut(self.len) {
            *place = Some(item);
            self.len = self.len.saturating_add(1);
        }
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    /// Replaces the contents.
    pub(super) fn assign(&mut self, items: impl Iterator<Item = T>) {
        self.clear();
        items.for_each(|item| self.push(item));
    }

    /// Removes one item that `matches`.
    pub(super) fn remove(&mut self, matches: impl Fn(&T) -> bool) -> Option<T> {
        let (last, rest) = self.items.get_mut(..self.len)?.split_last_mut()?;
        let removed = match rest.iter_mut().flatten().find(|item| matches(item)) {
            Some(item) => core::mem::replace(item, (*last)?),
            None => last.filter(matches)?,
        };
        self.len = self.len.saturating_sub(1);
        Some(removed)
    }
}

/// [`Iterator::count`], which could panic.
pub(super) fn count<T>(items: impl Iterator<Item = T>) -> usize {
    items.fold(0, |count, _| count.saturating_add(1))
}
