// SPDX-License-Identifier: GPL-2.0

//! Turns under `fair`: deficit round robin over each group's own running time.
//!
//! A group keeps its place in the queue until it has run for an interval, however many switches
//! that takes, and then goes to the back. What it ran too long or too short is carried over.

use super::packer::LOOKAHEAD;
use crate::policy::{
    index::{
        group::{coarse, Class, Coarse, Flag, Group, COARSE_NS, UNKNOWN},
        queue::Queue,
    },
    sched::ops::{for_each_queue, PmuOps},
    stat::Stat,
};

/// The longest interval that counts, in [`Coarse`] units. A few of them fit in an `i32`.
const LONGEST: u64 = 1 << 28;
/// A group's first turn is this part of an interval.
const FIRST_TURN: i32 = 16;

/// The interval in [`Coarse`] units.
pub(crate) fn interval<'a>(ctx: &impl PmuOps<'a>) -> i32 {
    span(ctx.interval())
}

fn span(ns: u64) -> i32 {
    (ns / COARSE_NS).min(LONGEST) as i32
}

/// The length of a turn. A group's first turns are short, so that a task or cgroup that is gone
/// after a few brief runs has still reached its later groups.
fn quantum<'a>(group: impl Group<'a>, interval: i32) -> i32 {
    let ran = (group.running() / COARSE_NS).min(interval as u64) as i32;
    ran.max(interval / FIRST_TURN)
}

fn used<'a>(group: impl Group<'a>) -> i32 {
    coarse(group.running()).wrapping_sub(group.turn_start.get()) as i32
}

/// Whether `group` may run out of turn. It pays for that with its next turns.
pub(crate) fn may_borrow<'a>(group: impl Group<'a>, interval: i32) -> bool {
    used(group) < interval << 1
}

/// Whether the queue's window has been in use for a whole turn.
#[inline(always)]
pub(crate) fn is_due<'a, G: Group<'a>>(queue: Queue<G>, interval: i32) -> bool {
    queue.ready().first().is_some_and(|first| {
        let elapsed = coarse(first.clock()).wrapping_sub(queue.holder.head.planned_at.get());
        elapsed >= quantum(first, interval) as Coarse
    })
}

#[inline(always)]
pub(crate) fn any_due<'a>(ctx: &impl PmuOps<'a>) -> bool {
    let (mut due, interval) = (false, interval(ctx));
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        due |= is_due(queue, interval)
    });
    due
}

/// Sends the groups whose turn is over to the back. All must be off the PMU.
pub(crate) fn end_turns<'a>(ctx: &impl PmuOps<'a>) {
    let may_move = ctx.settings().rotation() && !ctx.rotate_disable();
    let forget = ctx.state().stagger.rarely(ctx.now());
    let mut moved = false;
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        queue
            .holder
            .head
            .planned_at
            .set(coarse(queue.holder.clock()));
        if may_move {
            moved |= end_turns_in(ctx, queue, forget);
        }
    });
    if moved {
        ctx.count(Stat::Rotations, 1);
    } else if !may_move {
        ctx.count(Stat::RotationsHeld, 1);
    }
}

/// The rest of a turn that `group` takes to the back with it, if its turn is over.
#[inline(always)]
fn overrun<'a>(group: impl Group<'a>, interval: i32) -> Option<i32> {
    let (used, quantum) = (used(group), quantum(group, interval));
    let most = if group.is(Flag::Followed) {
        interval << 1
    } else {
        quantum
    };
    // Far below zero is a count that has wrapped.
    (used >= quantum >> 1 || used < (interval << 1).saturating_neg())
        .then(|| used.wrapping_sub(quantum).max(-(quantum >> 1)).min(most))
}

/// With `forget`, the groups that move also lose what is known about where they do not fit.
/// Returns whether any turn has ended.
fn end_turns_in<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>, forget: bool) -> bool {
    // A group that has run from one interrupt to the next must carry nothing over.
    let interval = span(ctx.state().stagger.current(ctx.interval()));
    let (list, now) = (queue.ready(), queue.holder.head.planned_at.get());
    let first_new = ctx.index().next_group_index();

    // Groups that had to wait go to the back first, and so end up ahead of those that did not.
    // Otherwise the same one of several that mostly run would always be the one to wait.
    let (mut only_waited, mut ended) = (true, false);
    loop {
        let (mut patience, mut in_turn, mut again) = (LOOKAHEAD, true, false);
        for group in list.iter() {
            let untouched =
                !(group.is(Flag::Ran) || group.is(Flag::Passed) || group.is(Flag::Unfit));
            let is_old = !untouched && group.group_index() <= first_new;
            let Some(less_patience) = patience.checked_sub(1).filter(|_| is_old) else {
                break;
            };
            if group.is(Flag::Unfit) {
                ctx.count(Stat::GroupsDemoted, 1);
                patience = less_patience;
            } else {
                // A turn that was borrowed is over only once its time has come.
                let may_end = group.is(Flag::Ran) && (in_turn || !group.is(Flag::Followed));
                let Some(carry) = may_end.then(|| overrun(group, interval)).flatten() else {
                    (patience, in_turn) = (less_patience, false);
                    continue;
                };
                if only_waited && !group.is(Flag::Waited) {
                    again = true;
                    continue;
                }
                group
                    .turn_start
                    .set(coarse(group.running()).wrapping_sub(carry as Coarse));
                group.set(Flag::Ran, carry >= interval >> 1);
                group.set(Flag::Waited, false);
                group.set(Flag::Passed, false);
                ended = true;
            }
            queue.requeue(group, ctx.index().next_group_index(), now);
            if forget {
                group.misfit_at.set(UNKNOWN);
            }
        }
        if !again {
            return ended;
        }
        only_waited = false;
    }
}
