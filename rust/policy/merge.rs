// SPDX-License-Identifier: GPL-2.0

//! One walk over all the queues that apply here: any CPU, this CPU, and each running cgroup.
//!
//! Separate walks would let one queue starve the others. Cgroups nest without limit and a walk
//! cannot allocate, so the position in each queue is kept in that queue's [`Home`].

use super::{
    context::{for_each_queue, PmuContext},
    group::{ticks, Class, Group},
    index::Home,
    queue::Queue,
    ring::Lane,
    settings::Policy,
};
use core::cell::Cell;

/// Where a walk stands in a queue that is not the one it is taking groups from.
pub(super) struct Cursor<'a, G> {
    place: Cell<Option<(Queue<G>, G)>>,
    rank: Cell<u64>,
    next: Cell<Option<&'a Home<'a, G>>>,
}

impl<G> Default for Cursor<'_, G> {
    fn default() -> Self {
        Self {
            place: Cell::new(None),
            rank: Cell::new(0),
            next: Cell::new(None),
        }
    }
}

/// Yields each group with its queue. The group that was yielded last may leave its ring.
pub(super) struct Merge<'a, G> {
    current: Option<(&'a Home<'a, G>, Queue<G>, G)>,
    /// The other queues, lowest rank first.
    rest: Option<&'a Home<'a, G>>,
    lane: Lane,
    policy: Policy,
    /// Whether any of the queues exists, if only for groups that are parked.
    pub(super) has_queues: bool,
    pub(super) has_watched: bool,
}

/// The lowest goes first.
fn rank<'a>(group: impl Group<'a>, policy: Policy) -> u64 {
    match policy {
        Policy::Stock => group.ticket(),
        // Tickets would favour whoever runs rarely: a CPU-wide group would wait for all the
        // groups of a thousand cgroups. So compare the waits, each on the group's own clock.
        Policy::Fair => {
            let age = ticks(group.clock()).wrapping_sub(group.queued_at.get());
            (u64::from(!age) << 32) | u64::from(group.ticket() as u32)
        }
    }
}

/// Files a queue in the list that starts at `first`, and returns the new start.
#[inline(never)]
fn file<'a, G: Group<'a>>(
    first: Option<&'a Home<'a, G>>,
    (home, queue, group): (&'a Home<'a, G>, Queue<G>, G),
    policy: Policy,
) -> Option<&'a Home<'a, G>> {
    let rank = rank(group, policy);
    home.cursor.place.set(Some((queue, group)));
    home.cursor.rank.set(rank);

    let start = Cell::new(first);
    let mut link = &start;
    while let Some(other) = link.get().filter(|other| other.cursor.rank.get() < rank) {
        link = &other.cursor.next;
    }
    home.cursor.next.set(link.replace(Some(home)));
    start.get()
}

impl<'a, G: Group<'a>> Merge<'a, G> {
    #[inline(always)]
    pub(super) fn new(
        ctx: &impl PmuContext<'a, Group = G>,
        class: Class,
        lane: Lane,
        policy: Policy,
    ) -> Self {
        let mut merge = Self {
            current: None,
            rest: None,
            lane,
            policy,
            has_queues: false,
            has_watched: false,
        };
        for_each_queue(ctx, class, |home, queue| {
            merge.has_queues = true;
            merge.has_watched |= queue.watched().first().is_some();
            let Some(first) = queue.ring(lane).first() else {
                return;
            };
            if let Some(other) = merge.current.replace((home, queue, first)) {
                merge.rest = file(merge.rest, other, policy);
            }
        });
        merge
    }
}

impl<'a, G: Group<'a>> Iterator for Merge<'a, G> {
    type Item = (Queue<G>, G);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_some() {
            if let Some(current) = self.current {
                self.rest = file(self.rest, current, self.policy);
            }
            let home = self.rest?;
            self.rest = home.cursor.next.get();
            self.current = home
                .cursor
                .place
                .get()
                .map(|(queue, group)| (home, queue, group));
        }
        let (home, queue, group) = self.current?;
        self.current = queue
            .ring(self.lane)
            .after(group)
            .map(|next| (home, queue, next));
        Some((queue, group))
    }
}
