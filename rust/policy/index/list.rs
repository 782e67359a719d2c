// SPDX-License-Identifier: GPL-2.0

//! Intrusive circular lists of groups.
//!
//! A list has no sentinel, so its head can be copied from one group to another.

use super::{group::Group, Fault};
use core::{cell::Cell, iter};

pub(crate) struct Link<G> {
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

#[derive(Clone, Copy)]
pub(crate) struct List<'r, G> {
    pub(crate) head: &'r Cell<Option<G>>,
}

/// `neighbour` is a link of `group`, which is on a list. It is therefore never `None`.
#[inline(always)]
fn linked<'a, G: Group<'a>>(group: G, neighbour: &Cell<Option<G>>) -> Option<G> {
    neighbour.get().or_else(|| {
        group.report(Fault::Queue);
        None
    })
}

impl<'r, 'a, G: Group<'a>> List<'r, G> {
    pub(crate) fn first(self) -> Option<G> {
        self.head.get()
    }

    pub(crate) fn last(self) -> Option<G> {
        self.previous(self.first()?)
    }

    /// The group before `group`. Before the first comes the last.
    fn previous(self, group: G) -> Option<G> {
        linked(group, &group.link.prev)
    }

    /// The group after `group`. After the last comes the first.
    pub(crate) fn around(self, group: G) -> Option<G> {
        linked(group, &group.link.next)
    }

    #[inline(always)]
    pub(crate) fn after(self, group: G) -> Option<G> {
        let next = self.around(group);
        if next == self.first() {
            None
        } else {
            next
        }
    }

    pub(crate) fn before(self, group: G) -> Option<G> {
        self.previous(group).filter(|_| Some(group) != self.first())
    }

    /// The group that was yielded last may be removed.
    #[inline(always)]
    pub(crate) fn iter(self) -> impl Iterator<Item = G> + use<'r, 'a, G> {
        let mut next = self.first();
        iter::from_fn(move || {
            let group = next?;
            next = self.after(group);
            Some(group)
        })
    }

    #[inline(always)]
    fn link_between(self, left: G, group: G, right: G) {
        group.link.prev.set(Some(left));
        group.link.next.set(Some(right));
        left.link.next.set(Some(group));
        right.link.prev.set(Some(group));
    }

    #[inline(always)]
    pub(crate) fn push(self, group: G) {
        if let Some((last, first)) = self.last().zip(self.first()) {
            self.link_between(last, group, first);
        } else {
            self.link_between(group, group, group);
            self.head.set(Some(group));
        }
    }

    /// Links `group` after `prev`, or else first.
    pub(crate) fn insert_after(self, prev: Option<G>, group: G) {
        if let Some((left, right)) = prev.and_then(|left| Some((left, self.around(left)?))) {
            self.link_between(left, group, right);
        } else {
            self.push(group);
            self.head.set(Some(group));
        }
    }

    /// The first group that is `wanted`, looking backwards from `start`.
    pub(crate) fn find_back(self, start: Option<G>, wanted: impl Fn(G) -> bool) -> Option<G> {
        let mut at = start?;
        while !wanted(at) {
            at = self.before(at)?;
        }
        Some(at)
    }

    #[inline(always)]
    pub(crate) fn remove(self, group: G) {
        let (Some(prev), Some(next)) = (self.previous(group), self.around(group)) else {
            return; // It has been reported.
        };
        prev.link.next.set(Some(next));
        next.link.prev.set(Some(prev));
        if self.first() == Some(group) {
            self.head.set(Some(next).filter(|&next| next != group));
        }
    }

    pub(crate) fn move_to_back(self, group: G) {
        self.remove(group);
        self.push(group);
    }

    /// Sorts by `group_index`, in linear time if the list merely starts in the wrong place.
    pub(crate) fn sort(self) {
        self.head
            .set(self.iter().min_by_key(|group| group.group_index()));
        for group in self.iter() {
            let precedes = |other: G| other.group_index() <= group.group_index();
            if let Some(prev) = self.before(group).filter(|&prev| !precedes(prev)) {
                self.remove(group);
                self.insert_after(self.find_back(Some(prev), precedes), group);
            }
        }
    }

    /// Whether the links agree with each other.
    pub(crate) fn is_sound(self) -> bool {
        self.iter()
            .all(|group| self.around(group).and_then(|next| self.previous(next)) == Some(group))
    }
}
