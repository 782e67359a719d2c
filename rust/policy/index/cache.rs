// SPDX-License-Identifier: GPL-2.0

//! The first-event cache: the queues of one cgroup or CPU, found without a search.

use super::{
    group::{Class, Group},
    queue::Queue,
    Index,
};
use core::{cell::Cell, iter};

/// A digest of what the PMU holds, and of the turn. Groups that had no room in one view have none
/// when it comes again.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct View(pub(crate) u64);

impl View {
    pub(crate) const UNKNOWN: Self = Self(0);
    pub(crate) const ANY: Self = Self(1);
}

/// The first-event cache of a cgroup, a CPU or "any CPU".
pub struct Cache<'a, G> {
    /// For each class, a list of queues with one entry per PMU.
    pinned: Cell<Option<G>>,
    flexible: Cell<Option<G>>,
    pub(crate) cursor: Cursor<'a, G>,
    /// The view in which a cgroup's arrival leaves nothing to do, unless a resident has come off.
    pub(crate) settled: Cell<View>,
}

impl<G> Default for Cache<'_, G> {
    fn default() -> Self {
        Self {
            pinned: Cell::new(None),
            flexible: Cell::new(None),
            cursor: Cursor::default(),
            settled: Cell::new(View::UNKNOWN),
        }
    }
}

impl<'a, G: Group<'a>> Cache<'a, G> {
    /// The holder of the first queue of `class`.
    pub(super) fn holder(&self, class: Class) -> &Cell<Option<G>> {
        match class {
            Class::Pinned => &self.pinned,
            Class::Flexible => &self.flexible,
        }
    }

    fn holders(&self, class: Class) -> impl Iterator<Item = G> + 'a {
        iter::successors(self.holder(class).get(), |holder| holder.head.next.get())
    }

    #[inline(always)]
    pub(crate) fn queue(&self, index: &Index<'a, G>, class: Class) -> Option<Queue<G>> {
        let mut at = self.holder(class).get()?;
        while !at.is_in(index) {
            at = at.head.next.get()?;
        }
        Some(Queue { holder: at })
    }

    /// [`Self::queue`] for a cache within an index, which is for that index's PMU alone.
    pub(crate) fn sole_queue(&self, class: Class) -> Option<Queue<G>> {
        self.holder(class).get().map(Queue::held_by)
    }

    /// Makes whatever points to the holder `old` point to `new`.
    pub(super) fn redirect(&self, old: G, new: Option<G>) {
        let mut holders = self.holders(old.class());
        match holders.find(|holder| holder.head.next.get() == Some(old)) {
            Some(before) => before.head.next.set(new),
            None => self.holder(old.class()).set(new),
        }
    }
}

/// Where a walk stands in a queue that is not the one it is taking groups from. The cursors of a
/// walk form a heap.
pub(crate) struct Cursor<'a, G> {
    pub(crate) place: Cell<Option<(Queue<G>, G)>>,
    pub(crate) rank: Cell<i64>,
    pub(crate) left: Cell<Option<&'a Cache<'a, G>>>,
    pub(crate) right: Cell<Option<&'a Cache<'a, G>>>,
}

impl<G> Default for Cursor<'_, G> {
    fn default() -> Self {
        Self {
            place: Cell::new(None),
            rank: Cell::new(0),
            left: Cell::new(None),
            right: Cell::new(None),
        }
    }
}
