// SPDX-License-Identifier: GPL-2.0

//! Turns under `fair`: deficit round robin over each group's own running time.
//!
//! A group keeps its place in the queue until it has run for an interval, however many switches
//! that takes, and then goes to the back. What it ran too long or too short is carried over.

use super::{
    context::{for_each_queue, PmuContext},
    group::{ticks, Class, Flag, Group, State, Ticks, UNKNOWN},
    packer::LOOKAHEAD,
    queue::Queue,
    stat::Stat,
};

/// The interval in ticks, small enough that a few of them fit in an `i32`.
#[inline(always)]
pub(super) fn interval<'a>(ctx: &impl PmuContext<'a>) -> i32 {
    (ctx.interval() >> 10).min(1 << 28) as i32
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
    ctx.count(
        if may_move {
            Stat::Rotations
        } else {
            Stat::RotationsHeld
        },
        1,
    );
    let forget = ctx.state().stagger.rarely(ctx.now());
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        queue.0.head.planned_at.set(ticks(queue.0.clock()));
        if may_move {
            end_turns_in(ctx, queue, forget);
        }
    });
}

/// With `forget`, the groups that move also lose what is known about where they do not fit.
fn end_turns_in<'a, C: PmuContext<'a>>(ctx: &C, queue: Queue<C::Group>, forget: bool) {
    let (interval, now) = (interval(ctx), queue.0.head.planned_at.get());
    let last = queue.ready().last();
    let (mut patience, mut in_turn) = (LOOKAHEAD, true);
    let mut next = queue.ready().first();
    while let Some(group) = next {
        next = queue.ready().around(group).filter(|_| Some(group) != last);

        let (used, quantum) = (used(group), quantum(group, interval));
        // Far below zero is a count that has wrapped.
        let spent = used >= quantum >> 1 || used < interval.wrapping_neg();
        let borrowed = group.is(Flag::Followed);
        if group.is(Flag::Unfit) {
            ctx.count(Stat::GroupsDemoted, 1);
            patience = patience.saturating_sub(1);
        } else if spent && (in_turn || !borrowed) {
            let most = if borrowed {
                interval << 1
            } else {
                quantum >> 2
            };
            let carry = used.wrapping_sub(quantum).max(-(quantum >> 2)).min(most);
            group
                .turn_start
                .set(ticks(group.running()).wrapping_sub(carry as Ticks));
        } else {
            in_turn &= group.state() == State::Off;
            patience = patience.saturating_sub(1);
            if patience == 0 {
                break;
            }
            continue;
        }
        queue.requeue(group, now);
        if forget {
            group.misfit_at.set(UNKNOWN);
        }
        if patience == 0 {
            break;
        }
    }
}
