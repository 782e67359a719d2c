// SPDX-License-Identifier: GPL-2.0

//! The order in which a new task's groups take their turns.
//!
//! The core copies a parent's groups in the order of its own tree, which no longer rotates. Left
//! at that, every short-lived child would start, and end, with the same groups.

use super::{
    group::{Class, Group},
    index::Index,
    queue::Queue,
    settings::{Policy, Settings},
};

/// Notes the ticket of the group that `child` is a copy of, for [`finish`].
pub fn copy_ticket<'a>(child: impl Group<'a>, ticket: u64) {
    // The index must stay in order meanwhile. A group that has never run has no use for these.
    child.queued_at.set((ticket >> 32) as u32);
    child.turn_start.set(ticket as u32);
}

fn take_ticket<'a>(child: impl Group<'a>) -> u64 {
    (u64::from(child.queued_at.take()) << 32) | u64::from(child.turn_start.take())
}

/// Puts the queues of a child in order. `birth` counts the tasks of its family.
pub fn finish<'a, G: Group<'a>>(index: &'a Index<'a, G>, settings: Settings, birth: u32) {
    for class in Class::BOTH {
        for queue in index.queues(class) {
            if class == Class::Flexible && settings.policy() == Policy::Fair && settings.rotation()
            {
                spread(index, queue, birth);
            } else {
                // In the parent's order, and queue after queue as the core numbers them.
                queue
                    .groups()
                    .for_each(|group| group.ticket.set(take_ticket(group)));
                queue.ready().sort();
                queue
                    .groups()
                    .for_each(|group| group.ticket.set(index.next_ticket()));
            }
            queue.watched().sort();
        }
    }
}

/// Starts the queue at a point that depends on `birth`. Multiples of the golden ratio cover the
/// queue evenly after any number of births, and have no period for a workload to lock onto.
fn spread<'a, G: Group<'a>>(index: &Index<'a, G>, queue: Queue<G>, birth: u32) {
    const SPAN: u64 = 1 << 24;

    let length = queue.groups().fold(0, |n: u64, _| n.wrapping_add(1));
    let fraction = u64::from(birth.wrapping_mul(0x9e37_79b9));
    let start = queue
        .groups()
        .nth((fraction.wrapping_mul(length) >> 32) as usize);
    queue.ready().head.set(start);

    // Each queue's tickets span the same range, so that merging interleaves the queues.
    let step = SPAN.checked_div(length).unwrap_or(0).max(1);
    let mut ticket = u64::from(birth.wrapping_add(length as u32).wrapping_mul(0x6a09_e667));
    ticket = ticket.wrapping_mul(step) >> 32;
    for group in queue.groups() {
        take_ticket(group);
        group.ticket.set(ticket);
        ticket = ticket.wrapping_add(step);
    }
    index.reserve(ticket);
}
