// SPDX-License-Identifier: GPL-2.0

//! The order in which a new task's groups take their turns.
//!
//! The core copies a parent's groups in the order of its own tree, which no longer rotates. Left
//! at that, every short-lived child would start, and end, with the same groups.

use crate::policy::{
    index::{
        group::{Class, Flag, Group, UNKNOWN},
        queue::Queue,
        Index,
    },
    settings::{Policy, Settings},
};

/// The fractions of the golden ratio and of the square root of two, in 32 bits.
const GOLDEN_RATIO: u32 = 0x9e37_79b9;
const ROOT_OF_TWO: u32 = 0x6a09_e667;

/// [`Index::insert`] for the usual copy, of which a fork can make thousands: a flexible hardware
/// group that is for the same CPU as the one before. Returns `false` for any other.
///
/// A copy starts with no siblings, no mapping, no time, and zeroes in its node.
#[inline(always)]
pub fn append<'a>(child: impl Group<'a>) -> bool {
    if child.class() != Class::Flexible || child.is_software() {
        return false;
    }
    let index = child.index();
    let cache = index.cache(child.cpu());
    let Some(queue) = cache.and_then(|cache| cache.sole_queue(Class::Flexible)) else {
        return false;
    };
    child.forget();
    child.set(Flag::Linked, true);
    child.set(Flag::Ran, true);
    child.size.set(1);
    child.misfit_at.set(UNKNOWN);
    child.group_index.set(index.next_group_index());
    queue.ready().push(child);
    true
}

/// Whether a child's flexible groups start at a point of their own, and not in the parent's order.
fn spreads(class: Class, settings: Settings) -> bool {
    class == Class::Flexible && settings.policy() == Policy::Fair && settings.rotation()
}

/// Whether [`finish`] has a use for [`copy_group_index`]. A change of settings in between costs only
/// the order, or the length of a first turn.
pub fn keeps_order<'a>(child: impl Group<'a>, settings: Settings) -> bool {
    !spreads(child.class(), settings)
}

/// Notes the `group_index` of the group that `child` is a copy of, for [`finish`].
pub fn copy_group_index<'a>(child: impl Group<'a>, group_index: u64) {
    // The index must stay in order meanwhile. A group that has never run has no use for these.
    child.queued_at.set((group_index >> u32::BITS) as u32);
    child.turn_start.set(group_index as u32);
}

fn take_group_index<'a>(child: impl Group<'a>) -> u64 {
    (u64::from(child.queued_at.take()) << u32::BITS) | u64::from(child.turn_start.take())
}

/// Puts the queues of a child in order. `birth` counts the tasks of its family.
pub fn finish<'a, G: Group<'a>>(index: &'a Index<'a, G>, settings: Settings, birth: u32) {
    for class in Class::BOTH {
        for queue in index.queues(class) {
            if spreads(class, settings) {
                spread(index, queue, birth);
            } else {
                // In the parent's order, and queue after queue as the core numbers them.
                queue
                    .groups()
                    .for_each(|group| group.group_index.set(take_group_index(group)));
                queue.ready().sort();
                queue
                    .groups()
                    .for_each(|group| group.group_index.set(index.next_group_index()));
            }
            queue.watched().sort();
        }
    }
}

/// Starts the queue at a point that depends on `birth`. Multiples of the golden ratio cover the
/// queue evenly after any number of births, and have no period for a workload to lock onto.
fn spread<'a, G: Group<'a>>(index: &Index<'a, G>, queue: Queue<G>, birth: u32) {
    const SPAN: u64 = 1 << 24;

    let list = queue.ready();
    let Some((first, last)) = list.first().zip(list.last()) else {
        return;
    };
    // The core copies queue after queue, so the group indexes of each are consecutive.
    let length = last
        .group_index()
        .saturating_sub(first.group_index())
        .saturating_add(1);
    let fraction = u64::from(birth.wrapping_mul(GOLDEN_RATIO));
    let skipped = fraction.saturating_mul(length) >> u32::BITS;
    let start = (0..skipped).try_fold(first, |group, _| list.around(group));
    list.head.set(start.or(Some(first)));

    // Each queue's group indexes span the same range, so that merging interleaves the queues.
    let step = SPAN.checked_div(length).unwrap_or(0).max(1);
    let mut group_index = u64::from(birth.wrapping_add(length as u32).wrapping_mul(ROOT_OF_TWO));
    group_index = group_index.saturating_mul(step) >> u32::BITS;
    for group in queue.groups() {
        group.group_index.set(group_index);
        group_index = group_index.saturating_add(step);
    }
    index.reserve(group_index);
}
