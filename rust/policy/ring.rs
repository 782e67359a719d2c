// SPDX-License-Identifier: GPL-2.0

//! Intrusive circular lists of groups.
//!
//! A ring has no sentinel, so its head can be copied from one group to another.

use super::group::Node;
use core::{cell::Cell, iter, ops::Deref};

pub(super) struct Link<G> {
    next: Cell<Option<G>>,
    prev: Cell<Option<G>>,
}

impl<G> Default for Link<G> {
    fn default() -> Self {
        Self {
            next: Cell::new(None),
            prev: Cell::new(None),
        }
    }
}

/// Which of a group's two links a ring uses.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Line,
    Watch,
}

#[derive(Clone, Copy)]
pub(super) struct Ring<'r, G> {
    pub(super) head: &'r Cell<Option<G>>,
    pub(super) lane: Lane,
}

impl<'r, G: Copy + Eq + Deref<Target = Node<G>>> Ring<'r, G> {
    #[inline(always)]
    fn link(self, group: &G) -> &Link<G> {
        match self.lane {
            Lane::Line => &group.line,
            Lane::Watch => &group.watch,
        }
    }

    #[inline(always)]
    pub(super) fn first(self) -> Option<G> {
        self.head.get()
    }

    #[inline(always)]
    pub(super) fn last(self) -> Option<G> {
        self.link(&self.first()?).prev.get()
    }

    /// The group after `group`. After the last comes the first.
    #[inline(always)]
    pub(super) fn around(self, group: G) -> Option<G> {
        self.link(&group).next.get()
    }

    #[inline(always)]
    pub(super) fn after(self, group: G) -> Option<G> {
        let next = self.around(group);
        if next == self.first() {
            None
        } else {
            next
        }
    }

    pub(super) fn before(self, group: G) -> Option<G> {
        self.link(&group)
            .prev
            .get()
            .filter(|_| Some(group) != self.first())
    }

    /// The group that was yielded last may be removed.
    #[inline(always)]
    pub(super) fn iter(self) -> impl Iterator<Item = G> + 'r {
        let mut next = self.first();
        iter::from_fn(move || {
            let group = next?;
            next = self.after(group);
            Some(group)
        })
    }

    #[inline(always)]
    fn link_between(self, left: G, group: G, right: G) {
        self.link(&group).prev.set(Some(left));
        self.link(&group).next.set(Some(right));
        self.link(&left).next.set(Some(group));
        self.link(&right).prev.set(Some(group));
    }

    #[inline(always)]
    pub(super) fn push(self, group: G) {
        if let Some((last, first)) = self.last().zip(self.first()) {
            self.link_between(last, group, first);
        } else {
            self.link_between(group, group, group);
            self.head.set(Some(group));
        }
    }

    /// Links `group` where its ticket belongs, looking backwards from `prev`.
    pub(super) fn insert_sorted(self, mut prev: Option<G>, group: G) {
        while let Some(later) = prev.filter(|p| p.ticket() > group.ticket()) {
            prev = self.before(later);
        }
        if let Some((left, right)) = prev.and_then(|left| Some((left, self.around(left)?))) {
            self.link_between(left, group, right);
        } else {
            self.push(group);
            self.head.set(Some(group));
        }
    }

    #[inline(always)]
    pub(super) fn remove(self, group: G) {
        let link = self.link(&group);
        let (Some(prev), Some(next)) = (link.prev.get(), link.next.get()) else {
            return;
        };
        self.link(&prev).next.set(Some(next));
        self.link(&next).prev.set(Some(prev));
        if self.first() == Some(group) {
            self.head.set(Some(next).filter(|&next| next != group));
        }
    }

    #[inline(always)]
    pub(super) fn move_to_back(self, group: G) {
        if self.first() == Some(group) {
            self.head.set(self.around(group));
        } else {
            self.remove(group);
            self.push(group);
        }
    }

    /// Sorts by ticket. A sorted ring that merely starts in the wrong place takes linear time.
    pub(super) fn sort(self) {
        self.head
            .set(self.iter().min_by_key(|group| group.ticket()));
        for group in self.iter() {
            if let Some(prev) = self.before(group).filter(|p| p.ticket() > group.ticket()) {
                self.remove(group);
                self.insert_sorted(Some(prev), group);
            }
        }
    }

    /// Whether the links agree with each other and the tickets rise, if `sorted`.
    pub(super) fn is_sound(self, sorted: bool) -> bool {
        self.iter().all(|group| {
            let back = self
                .around(group)
                .and_then(|next| self.link(&next).prev.get());
            let rises = self
                .after(group)
                .is_none_or(|next| next.ticket() > group.ticket());
            back == Some(group) && (rises || !sorted)
        })
    }
}
