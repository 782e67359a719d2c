// SPDX-License-Identifier: GPL-2.0

//! Turns under `fair`: deficit round robin over each group's own running time.
//!
//! A group keeps its place in the queue until it has run for an interval, however many switches
//! that takes, and then goes to the back. What it ran too long or too short is carried over.

use super::{
    context::{for_each_queue, PmuContext},
    group::{ticks, Class, Flag, Group, Ticks, UNKNOWN},
    packer::LOOKAHEAD,
    queue::Queue,
    stat::Stat,
};

/// The interval in ticks, small enough that a few of them fit in an `i32`.
#[inline(always)]
pub(super) fn interval<'a>(ctx: &impl PmuContext<'a>) -> i32 {
    span(ctx.interval())
}

#[inline(always)]
fn span(ns: u64) -> i32 {
    (ns >> 10).min(1 << 28) as i32
}

/// The length of a turn. A group's first turns are short, so that a task or cgroup that is gone
/// after a few brief runs has still reached its later groups.
#[inline(always)]
fn quantum<'a>(group: impl Group<'a>, interval: i32) -> i32 {
    let ran = (group.running() >> 10).min(interval as u64) as i32;
    ran.max(interval >> 4)
}

#[inline(always)]
fn used<'a>(group: impl Group<'a>) -> i32 {
    ticks(group.running()).wrapping_sub(group.turn_start.get()) as i32
}

/// Whether `group` may run out of turn. It pays for that with its next turns.
#[inline(always)]
pub(super) fn may_borrow<'a>(group: impl Group<'a>, interval: i32) -> bool {
    used(group) < interval << 1
}

/// Whether the queue's window has been in use for a whole turn.
#[inline(always)]
pub(super) fn is_due<'a, G: Group<'a>>(queue: Queue<G>, interval: i32) -> bool {
    queue.ready().first().is_some_and(|first| {
        let elapsed = ticks(first.clock()).wrapping_sub(queue.0.head.planned_at.get());
        elapsed >= quantum(first, interval) as Ticks
    })
}

#[inline(always)]
pub(super) fn any_due<'a>(ctx: &impl PmuContext<'a>) -> bool {
    let (mut due, interval) = (false, interval(ctx));
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        due |= is_due(queue, interval)
    });
    due
}

/// Sends the groups whose turn is over to the back. All must be off the PMU.
pub(super) fn end_turns<'a>(ctx: &impl PmuContext<'a>) {
    let may_move = ctx.settings().rotation() && !ctx.is_held();
    let forget = ctx.state().stagger.rarely(ctx.now());
    let mut moved = false;
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        queue.0.head.planned_at.set(ticks(queue.0.clock()));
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
    (used >= quantum >> 1 || used < (interval << 1).wrapping_neg())
        .then(|| used.wrapping_sub(quantum).max(-(quantum >> 1)).min(most))
}

/// With `forget`, the groups that move also lose what is known about where they do not fit.
/// Returns whether any turn has ended.
fn end_turns_in<'a, C: PmuContext<'a>>(ctx: &C, queue: Queue<C::Group>, forget: bool) -> bool {
    // A group that has run from one interrupt to the next must carry nothing over.
    let interval = span(ctx.state().stagger.current(ctx.interval()));
    let (ring, now) = (queue.ready(), queue.0.head.planned_at.get());
    let first_new = ctx.index().next_ticket();

    // Groups that had to wait go to the back first, and so end up ahead of those that did not.
    // Otherwise the same one of several that mostly run would always be the one to wait.
    let (mut only_waited, mut ended) = (true, false);
    loop {
        let (mut patience, mut in_turn, mut again) = (LOOKAHEAD, true, false);
        for group in ring.iter() {
            let untouched =
                !(group.is(Flag::Ran) || group.is(Flag::Passed) || group.is(Flag::Unfit));
            if untouched || patience == 0 || group.ticket() > first_new {
                break;
            }
            if group.is(Flag::Unfit) {
                ctx.count(Stat::GroupsDemoted, 1);
                patience = patience.wrapping_sub(1);
            } else {
                // A turn that was borrowed is over only once its time has come.
                let may_end = group.is(Flag::Ran) && (in_turn || !group.is(Flag::Followed));
                let Some(carry) = may_end.then(|| overrun(group, interval)).flatten() else {
                    (patience, in_turn) = (patience.wrapping_sub(1), false);
                    continue;
                };
                if only_waited && !group.is(Flag::Waited) {
                    again = true;
                    continue;
                }
                group
                    .turn_start
                    .set(ticks(group.running()).wrapping_sub(carry as Ticks));
                group.set(Flag::Ran, carry >= interval >> 1);
                group.set(Flag::Waited, false);
                group.set(Flag::Passed, false);
                ended = true;
            }
            queue.requeue(group, ctx.index().next_ticket(), now);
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
