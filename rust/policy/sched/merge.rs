// SPDX-License-Identifier: GPL-2.0

//! One walk over all the queues that apply here: any CPU, this CPU, and each running cgroup.
//!
//! Separate walks would let one queue starve the others. Cgroups nest without limit and a walk
//! cannot allocate, so the position in each queue is kept in that queue's [`Cache`].

use super::ops::{for_each_queue, PmuOps};
use crate::policy::{
    index::{
        group::{Class, Flag, Group},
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

/// A skew heap of cursors, with the lowest rank on top.
type Heap<'a, G> = Option<&'a Cache<'a, G>>;

/// Yields each group with its queue. A context can have only one of these at a time.
pub(super) struct Merge<'a, G> {
    current: Option<Position<'a, G>>,
    rest: Heap<'a, G>,
    policy: Policy,
}

/// The claim of `group` to a counter under `fair`. The highest goes first.
pub(super) fn claim<'a, G: Group<'a>>(queue: Queue<G>, group: G) -> i64 {
    (i64::from(group.is(Flag::Overdue)) << u32::BITS)
        | i64::from(queue.credit(group) as u32 ^ (1 << 31))
}

/// The lowest goes first.
fn rank<'a, G: Group<'a>>(position: Position<'a, G>, policy: Policy) -> i64 {
    const TIE_BITS: u32 = 29;

    let group_index = position.group.group_index() as i64;
    match policy {
        Policy::Stock => group_index,
        Policy::Fair => {
            (!claim(position.queue, position.group) << TIE_BITS)
                | group_index & ((1 << TIE_BITS) - 1)
        }
    }
}

fn meld<'a, G>(mut a: Heap<'a, G>, mut b: Heap<'a, G>) -> Heap<'a, G> {
    let top = Cell::new(None);
    let mut link = &top;
    while let (Some(x), Some(y)) = (a, b) {
        let (low, high) = match x.cursor.rank.get() <= y.cursor.rank.get() {
            true => (x, y),
            false => (y, x),
        };
        link.set(Some(low));
        link = &low.cursor.left;
        (a, b) = (low.cursor.right.replace(link.get()), Some(high));
    }
    link.set(a.or(b));
    top.get()
}

#[inline(never)]
fn push<'a, G: Group<'a>>(
    heap: Heap<'a, G>,
    position: Position<'a, G>,
    policy: Policy,
) -> Heap<'a, G> {
    let cursor = &position.cache.cursor;
    cursor.place.set(Some((position.queue, position.group)));
    cursor.rank.set(rank(position, policy));
    cursor.left.set(None);
    cursor.right.set(None);
    meld(heap, Some(position.cache))
}

impl<'a, G: Group<'a>> Merge<'a, G> {
    /// Also shows each queue to `visit`.
    #[inline(always)]
    pub(super) fn new(
        ctx: &impl PmuOps<'a, Group = G>,
        class: Class,
        policy: Policy,
        mut visit: impl FnMut(Queue<G>),
    ) -> Self {
        let (mut current, mut rest) = (None, None);
        for_each_queue(ctx, class, |cache, queue| {
            visit(queue);
            let first = queue.list().first().map(|group| Position {
                cache,
                queue,
                group,
            });
            if let Some(other) = first.and_then(|first| current.replace(first)) {
                rest = push(rest, other, policy);
            }
        });
        Self {
            current,
            rest,
            policy,
        }
    }

    /// Only before the first group is taken.
    pub(super) fn is_empty(&self) -> bool {
        self.current.is_none()
    }
}

/// Of `current` and those in the heap, the position that comes first, and the heap of the others.
#[inline(never)]
fn choose<'a, G: Group<'a>>(
    current: Option<Position<'a, G>>,
    top: &'a Cache<'a, G>,
    policy: Policy,
) -> (Option<Position<'a, G>>, Heap<'a, G>) {
    if current.is_some_and(|current| rank(current, policy) < top.cursor.rank.get()) {
        return (current, Some(top));
    }
    let rest = meld(top.cursor.left.get(), top.cursor.right.get());
    let first = top.cursor.place.get().map(|(queue, group)| Position {
        cache: top,
        queue,
        group,
    });
    (
        first,
        current.map_or(rest, |current| push(rest, current, policy)),
    )
}

impl<'a, G: Group<'a>> Iterator for Merge<'a, G> {
    type Item = (Queue<G>, G);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(top) = self.rest {
            (self.current, self.rest) = choose(self.current, top, self.policy);
        }
        let Position {
            cache,
            queue,
            group,
        } = self.current?;
        let next = queue.list().after(group);
        self.current = next.map(|group| Position {
            cache,
            queue,
            group,
        });
        Some((queue, group))
    }
}
