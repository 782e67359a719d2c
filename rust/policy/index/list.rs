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

/// Which of a group's two links a list uses.
#[derive(Clone, Copy)]
pub(crate) enum Links {
    /// For the ready or the parked list.
    Order,
    /// For the watched list.
    Watch,
}

#[derive(Clone, Copy)]
pub(crate) struct List<'r, G> {
    pub(crate) head: &'r Cell<Option<G>>,
    pub(crate) links: Links,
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
    #[inline(always)]
    fn link(self, group: &G) -> &Link<G> {
        match self.links {
            Links::Order => &group.order,
            Links::Watch => &group.watch,
        }
    }

    pub(crate) fn first(self) -> Option<G> {
        self.head.get()
    }

    pub(crate) fn last(self) -> Option<G> {
        self.previous(self.first()?)
    }

    /// The group before `group`. Before the first comes the last.
    fn previous(self, group: G) -> Option<G> {
        linked(group, &self.link(&group).prev)
    }

    /// The group after `group`. After the last comes the first.
    pub(crate) fn around(self, group: G) -> Option<G> {
        linked(group, &self.link(&group).next)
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
        self.link(&group).prev.set(Some(left));
        self.link(&group).next.set(Some(right));
        self.link(&left).next.set(Some(group));
        self.link(&right).prev.set(Some(group));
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

    /// Links `group` where its `group_index` belongs, looking backwards from `prev`.
    pub(crate) fn insert_sorted(self, mut prev: Option<G>, group: G) {
        while let Some(later) = prev.filter(|p| p.group_index() > group.group_index()) {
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
    pub(crate) fn remove(self, group: G) {
        let (Some(prev), Some(next)) = (self.previous(group), self.around(group)) else {
            return; // It has been reported.
        };
        self.link(&prev).next.set(Some(next));
        self.link(&next).prev.set(Some(prev));
        if self.first() == Some(group) {
            self.head.set(Some(next).filter(|&next| next != group));
        }
    }

    #[inline(always)]
    pub(crate) fn move_to_back(self, group: G) {
        if self.first() == Some(group) {
            self.head.set(self.around(group));
        } else {
            self.remove(group);
            self.push(group);
        }
    }

    /// Sorts by `group_index`, in linear time if the list merely starts in the wrong place.
    pub(crate) fn sort(self) {
        self.head
            .set(self.iter().min_by_key(|group| group.group_index()));
        for group in self.iter() {
            if let Some(prev) = self
                .before(group)
                .filter(|p| p.group_index() > group.group_index())
            {
                self.remove(group);
                self.insert_sorted(Some(prev), group);
            }
        }
    }

    /// Whether the links agree with each other and the group indexes rise, if `sorted`.
    pub(crate) fn is_sound(self, sorted: bool) -> bool {
        self.iter().all(|group| {
            let back = self.around(group).and_then(|next| self.previous(next));
            let rises = self
                .after(group)
                .is_none_or(|next| next.group_index() > group.group_index());
            back == Some(group) && (rises || !sorted)
        })
    }
}
