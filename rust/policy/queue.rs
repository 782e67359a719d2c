// SPDX-License-Identifier: GPL-2.0

//! The groups that share a PMU context, a class, a CPU and a cgroup, in the order of their turns.

use super::{
    group::{ticks, Flag, Group, Ticks, UNKNOWN},
    ring::{Lane, Ring},
};
use core::cell::Cell;

/// A queue's own state. It lives in one of the queue's groups, the holder.
pub(super) struct QueueHead<G> {
    ready: Cell<Option<G>>,
    parked: Cell<Option<G>>,
    watched: Cell<Option<G>>,
    /// The same cgroup's queue for another PMU.
    pub(super) next: Cell<Option<G>>,
    /// The queue's clock when `fair` last chose a window from it.
    pub(super) planned_at: Cell<Ticks>,
    /// The sum of the ready groups' signatures.
    pub(super) digest: Cell<u32>,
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
    pub(super) fn take_from(&self, other: &Self) {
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
pub struct Queue<G>(pub(super) G);

impl<'a, G: Group<'a>> Queue<G> {
    /// An empty queue in `holder`, which must be its first group.
    pub(super) fn new(holder: G) -> Self {
        holder.head.take_from(&QueueHead::default());
        holder.head.planned_at.set(ticks(holder.clock()));
        Self(holder)
    }

    /// The ready ring, or the part of it that is watched.
    #[inline(always)]
    pub(super) fn ring(&self, lane: Lane) -> Ring<'_, G> {
        let head = match lane {
            Lane::Line => &self.0.head.ready,
            Lane::Watch => &self.0.head.watched,
        };
        Ring { head, lane }
    }

    /// The groups that take turns.
    #[inline(always)]
    pub(super) fn ready(&self) -> Ring<'_, G> {
        self.ring(Lane::Line)
    }

    /// The ready groups that need a visit even when the PMU is full: those that need no counter,
    /// and those with a user page.
    #[inline(always)]
    pub(super) fn watched(&self) -> Ring<'_, G> {
        self.ring(Lane::Watch)
    }

    /// Groups that `fair` found switched off and no longer looks at.
    pub(super) fn parked(&self) -> Ring<'_, G> {
        Ring {
            head: &self.0.head.parked,
            lane: Lane::Line,
        }
    }

    /// The ready groups, in order.
    pub fn groups(&self) -> impl Iterator<Item = G> + use<'_, 'a, G> {
        self.ready().iter()
    }

    /// Adds `group`, which has the highest ticket.
    #[inline(always)]
    pub(super) fn push(self, group: G) {
        group.queued_at.set(ticks(group.clock()));
        self.ready().push(group);
        self.describe(group);
    }

    #[inline(always)]
    pub(super) fn remove(self, group: G) {
        if group.is(Flag::Parked) {
            group.set(Flag::Parked, false);
            self.parked().remove(group);
        } else {
            self.undescribe(group);
            self.ready().remove(group);
        }
    }

    #[cold]
    pub(super) fn park(self, group: G) {
        self.remove(group);
        group.set(Flag::Parked, true);
        self.parked().push(group);
    }

    /// Sends a ready group to the back.
    #[inline(always)]
    pub(super) fn requeue(self, group: G, ticket: u64, now: Ticks) {
        group.ticket.set(ticket);
        group.queued_at.set(now);
        self.ready().move_to_back(group);
        if group.is(Flag::Watched) {
            self.watched().move_to_back(group);
        }
    }

    /// Takes a fresh look at a ready group.
    pub(super) fn review(self, group: G) {
        self.undescribe(group);
        self.describe(group);
    }

    pub(super) fn unwatch(self, group: G) {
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
        let digest = &self.0.head.digest;
        digest.set(digest.get().wrapping_add(shape.signature));
        if needs_watching(group) {
            group.set(Flag::Watched, true);
            self.watched().insert_sorted(self.watched().last(), group);
        }
    }

    #[inline(always)]
    fn undescribe(self, group: G) {
        let digest = &self.0.head.digest;
        digest.set(digest.get().wrapping_sub(group.signature.get()));
        self.unwatch(group);
    }
}

pub(super) fn needs_watching<'a>(group: impl Group<'a>) -> bool {
    group.size.get() == 0 || group.is_software() || group.is_mapped()
}
