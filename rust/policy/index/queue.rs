// SPDX-License-Identifier: GPL-2.0

//! The groups that share a PMU context, a class, a CPU and a cgroup, in the order of their turns.

use super::{
    group::{coarse, Coarse, Flag, Group, UNKNOWN},
    list::{Links, List},
};
use core::cell::Cell;

/// A queue's own state. It lives in one of the queue's groups, the holder.
pub(crate) struct QueueHead<G> {
    ready: Cell<Option<G>>,
    parked: Cell<Option<G>>,
    watched: Cell<Option<G>>,
    /// The same cgroup's queue for another PMU.
    pub(crate) next: Cell<Option<G>>,
    /// The queue's clock when `fair` last chose a window from it.
    pub(crate) planned_at: Cell<Coarse>,
    /// The sum of the ready groups' signatures.
    pub(crate) digest: Cell<u32>,
}

impl<G> Default for QueueHead<G> {
    fn default() -> Self {
        Self {
            ready: Cell::new(None),
            parked: Cell::new(None),
            watched: Cell::new(None),
            next: Cell::new(None),
            planned_at: Cell::new(0),
            digest: Cell::new(0),
        }
    }
}

impl<G> QueueHead<G> {
    /// Takes over the state of `other`, and leaves that empty.
    pub(crate) fn take_from(&self, other: &Self) {
        self.ready.set(other.ready.take());
        self.parked.set(other.parked.take());
        self.watched.set(other.watched.take());
        self.next.set(other.next.take());
        self.planned_at.set(other.planned_at.take());
        self.digest.set(other.digest.take());
    }
}

/// A queue, known by its holder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Queue<G> {
    pub(crate) holder: G,
}

impl<'a, G: Group<'a>> Queue<G> {
    /// An empty queue in `holder`, which must be its first group.
    pub(crate) fn new(holder: G) -> Self {
        holder.head.take_from(&QueueHead::default());
        holder.head.planned_at.set(coarse(holder.clock()));
        Self { holder }
    }

    pub(super) fn held_by(holder: G) -> Self {
        Self { holder }
    }

    /// The ready list, or the part of it that is watched.
    #[inline(always)]
    pub(crate) fn list(&self, links: Links) -> List<'_, G> {
        let head = match links {
            Links::Order => &self.holder.head.ready,
            Links::Watch => &self.holder.head.watched,
        };
        List { head, links }
    }

    /// The groups that take turns.
    pub(crate) fn ready(&self) -> List<'_, G> {
        self.list(Links::Order)
    }

    /// The ready groups that need a visit even when the PMU is full: those that need no counter,
    /// and those with a user page.
    pub(crate) fn watched(&self) -> List<'_, G> {
        self.list(Links::Watch)
    }

    /// Groups that `fair` found switched off and no longer looks at.
    pub(crate) fn parked(&self) -> List<'_, G> {
        List {
            head: &self.holder.head.parked,
            links: Links::Order,
        }
    }

    /// The ready groups, in order.
    pub fn groups(&self) -> impl Iterator<Item = G> + use<'_, 'a, G> {
        self.ready().iter()
    }

    /// Adds `group`, which has the highest `group_index`.
    pub(crate) fn push(self, group: G) {
        group.queued_at.set(coarse(group.clock()));
        self.ready().push(group);
        self.describe(group);
    }

    #[inline(always)]
    pub(crate) fn remove(self, group: G) {
        if group.is(Flag::Parked) {
            group.set(Flag::Parked, false);
            self.parked().remove(group);
        } else {
            self.undescribe(group);
            self.ready().remove(group);
        }
    }

    #[cold]
    pub(crate) fn park(self, group: G) {
        self.remove(group);
        group.set(Flag::Parked, true);
        self.parked().push(group);
    }

    /// Sends a ready group to the back.
    #[inline(always)]
    pub(crate) fn requeue(self, group: G, group_index: u64, now: Coarse) {
        group.group_index.set(group_index);
        group.queued_at.set(now);
        self.ready().move_to_back(group);
        if group.is(Flag::Watched) {
            self.watched().move_to_back(group);
        }
    }

    /// Takes a fresh look at a ready group.
    pub(crate) fn review(self, group: G) {
        self.undescribe(group);
        self.describe(group);
    }

    pub(crate) fn unwatch(self, group: G) {
        if group.is(Flag::Watched) {
            group.set(Flag::Watched, false);
            self.watched().remove(group);
        }
    }

    #[inline(always)]
    fn describe(self, group: G) {
        let shape = group.shape();
        group.size.set(shape.size);
        group.signature.set(shape.signature);
        group.misfit_at.set(UNKNOWN);
        group.set(Flag::Unfit, false);
        let digest = &self.holder.head.digest;
        digest.set(digest.get().wrapping_add(shape.signature));
        if needs_watching(group) {
            group.set(Flag::Watched, true);
            self.watched().insert_sorted(self.watched().last(), group);
        }
    }

    fn undescribe(self, group: G) {
        let digest = &self.holder.head.digest;
        digest.set(digest.get().wrapping_sub(group.signature.get()));
        self.unwatch(group);
    }
}

pub(crate) fn needs_watching<'a>(group: impl Group<'a>) -> bool {
    group.size.get() == 0 || group.is_software() || group.is_mapped()
}
