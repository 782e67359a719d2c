// SPDX-License-Identifier: GPL-2.0

//! The order in which a new task's groups take their turns.
//!
//! The core copies a parent's groups in the order of its own tree, which no longer rotates. Left
//! at that, every short-lived child would start, and end, with the same groups.

use super::{
    group::{Class, Flag, Group, UNKNOWN},
    index::Index,
    queue::Queue,
    settings::{Policy, Settings},
};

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
    let found = match child.cpu() {
        None => index.any_cpu(Class::Flexible),
        Some(cpu) => index.local(Class::Flexible).filter(|_| index.is_on(cpu)),
    };
    let Some((_, queue)) = found else {
        return false;
    };
    child.forget();
    child.set(Flag::Linked, true);
    child.set(Flag::Ran, true);
    child.size.set(1);
    child.misfit_at.set(UNKNOWN);
    child.ticket.set(index.next_ticket());
    queue.ready().push(child);
    true
}

/// Whether a child's flexible groups start at a point of their own, and not in the parent's order.
#[inline(always)]
fn spreads(class: Class, settings: Settings) -> bool {
    class == Class::Flexible && settings.policy() == Policy::Fair && settings.rotation()
}

/// Whether [`finish`] has a use for [`copy_ticket`]. A change of settings in between costs only
/// the order, or the length of a first turn.
#[inline(always)]
pub fn keeps_order<'a>(child: impl Group<'a>, settings: Settings) -> bool {
    !spreads(child.class(), settings)
}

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
            if spreads(class, settings) {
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

    let ring = queue.ready();
    let Some((first, last)) = ring.first().zip(ring.last()) else {
        return;
    };
    // The core copies queue after queue, so the tickets of each are consecutive.
    let length = last.ticket().wrapping_sub(first.ticket()).wrapping_add(1);
    let fraction = u64::from(birth.wrapping_mul(0x9e37_79b9));
    let skipped = fraction.wrapping_mul(length) >> 32;
    let start = (0..skipped).try_fold(first, |group, _| ring.around(group));
    ring.head.set(start);

    // Each queue's tickets span the same range, so that merging interleaves the queues.
    let step = SPAN.checked_div(length).unwrap_or(0).max(1);
    let mut ticket = u64::from(birth.wrapping_add(length as u32).wrapping_mul(0x6a09_e667));
    ticket = ticket.wrapping_mul(step) >> 32;
    for group in queue.groups() {
        group.ticket.set(ticket);
        ticket = ticket.wrapping_add(step);
    }
    index.reserve(ticket);
}
