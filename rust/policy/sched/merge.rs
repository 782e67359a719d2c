// SPDX-License-Identifier: GPL-2.0

//! One walk over all the queues that apply here: any CPU, this CPU, and each running cgroup.
//!
//! Separate walks would let one queue starve the others. Cgroups nest without limit and a walk
//! cannot allocate, so the position in each queue is kept in that queue's [`Cache`].

use super::ops::{for_each_queue, PmuOps};
use crate::policy::{
    index::{
        group::{coarse, Class, Group},
        list::Links,
        queue::Queue,
        Cache,
    },
    settings::Policy,
};
use core::cell::Cell;

/// Where the walk stands in one queue.
#[derive(Clone, Copy)]
struct Position<'a, G> {
    cache: &'a Cache<'a, G>,
    queue: Queue<G>,
    group: G,
}

/// Yields each group with its queue. The group that was yielded last may leave its list.
pub(super) struct Merge<'a, G> {
    current: Option<Position<'a, G>>,
    /// The other queues, lowest rank first.
    rest: Option<&'a Cache<'a, G>>,
    links: Links,
    policy: Policy,
    /// Whether any of the queues exists, if only for groups that are parked.
    pub(super) has_queues: bool,
    pub(super) has_watched: bool,
}

/// The lowest goes first.
fn rank<'a>(group: impl Group<'a>, policy: Policy) -> u64 {
    match policy {
        Policy::Stock => group.group_index(),
        // Group indexes would favour whoever runs rarely: a CPU-wide group would wait for all the
        // groups of a thousand cgroups. So compare the waits, each on the group's own clock.
        Policy::Fair => {
            let age = coarse(group.clock()).wrapping_sub(group.queued_at.get());
            (u64::from(!age) << u32::BITS) | u64::from(group.group_index() as u32)
        }
    }
}

/// Sorts a queue into the list that starts at `first`, and returns the new start.
#[inline(never)]
fn enqueue<'a, G: Group<'a>>(
    first: Option<&'a Cache<'a, G>>,
    Position {
        cache,
        queue,
        group,
    }: Position<'a, G>,
    policy: Policy,
) -> Option<&'a Cache<'a, G>> {
    let rank = rank(group, policy);
    cache.cursor.place.set(Some((queue, group)));
    cache.cursor.rank.set(rank);

    let start = Cell::new(first);
    let mut link = &start;
    while let Some(other) = link.get().filter(|other| other.cursor.rank.get() < rank) {
        link = &other.cursor.next;
    }
    cache.cursor.next.set(link.replace(Some(cache)));
    start.get()
}

impl<'a, G: Group<'a>> Merge<'a, G> {
    #[inline(always)]
    pub(super) fn new(
        ctx: &impl PmuOps<'a, Group = G>,
        class: Class,
        links: Links,
        policy: Policy,
    ) -> Self {
        let mut merge = Self {
            current: None,
            rest: None,
            links,
            policy,
            has_queues: false,
            has_watched: false,
        };
        for_each_queue(ctx, class, |cache, queue| {
            merge.has_queues = true;
            merge.has_watched |= queue.watched().first().is_some();
            let Some(group) = queue.list(links).first() else {
                return;
            };
            if let Some(other) = merge.current.replace(Position {
                cache,
                queue,
                group,
            }) {
                merge.rest = enqueue(merge.rest, other, policy);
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
                self.rest = enqueue(self.rest, current, self.policy);
            }
            let cache = self.rest?;
            self.rest = cache.cursor.next.get();
            let place = cache.cursor.place.get();
            self.current = place.map(|(queue, group)| Position {
                cache,
                queue,
                group,
            });
        }
        let Position {
            cache,
            queue,
            group,
        } = self.current?;
        self.current = queue.list(self.links).after(group).map(|group| Position {
            cache,
            queue,
            group,
        });
        Some((queue, group))
    }
}
