// SPDX-License-Identifier: GPL-2.0

//! A small unordered collection that never allocates.

use super::interface::MAX_EVENTS;

/// A CPU's events, and the totals of its cgroup.
const CAPACITY: usize = MAX_EVENTS + 1;

/// Up to [`CAPACITY`] items, in the first `len` places. The others hold copies of earlier ones.
pub(super) struct Set<T> {
    len: usize,
    /// `None` until there has been an item to fill it with.
    items: Option<[T; CAPACITY]>,
}

impl<T: Copy> Set<T> {
    pub(super) const fn new() -> Self {
        Self {
            len: 0,
            items: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        match &self.items {
            Some(items) if self.len <= CAPACITY => items[..self.len].iter(),
            _ => [].iter(),
        }
    }

    #[inline]
    fn filled(&mut self) -> Option<&mut [T]> {
        self.items.as_mut()?.get_mut(..self.len)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.filled().unwrap_or_default().iter_mut()
    }

    #[inline]
    pub(super) fn find(&mut self, matches: impl Fn(&T) -> bool) -> Option<&mut T> {
        self.filled()?.iter_mut().find(|item| matches(item))
    }

    /// Does nothing if the set is full.
    #[inline]
    pub(super) fn push(&mut self, item: T) {
        let items = match &mut self.items {
            Some(items) => items,
            none => none.insert([item; CAPACITY]),
        };
        if let Some(place) = items.get_mut(self.len) {
            *place = item;
            self.len = self.len.wrapping_add(1);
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
    #[inline]
    pub(super) fn remove(&mut self, matches: impl Fn(&T) -> bool) -> Option<T> {
        let last = *self.filled()?.last()?;
        let removed = core::mem::replace(self.find(matches)?, last);
        self.len = self.len.wrapping_sub(1);
        Some(removed)
    }
}

/// [`Iterator::count`], which could panic.
pub(super) fn count<T>(items: impl Iterator<Item = T>) -> usize {
    items.fold(0, |count, _| count.saturating_add(1))
}
