// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch that leaves the PMU alone as far as it can.
//!
//! There are three ways, each a fallback for the one before, and each can start from whatever the
//! one before has left:
//!
//! 1. [`swap`], or [`follow`] while groups wait: the two cgroups have the same events, so each
//!    running group goes to its twin.
//! 2. [`exchange`] the two cgroups' groups, or while groups wait [`rearrange`]: work out what the
//!    full switch would place, and apply only the difference.
//! 3. The full switch: take everything off, and walk the queues.

mod change;
mod exchange;

use super::{
    fair::{credit, fill::serve_watched, turn::Interval},
    ops::{begin, holds_counters, sched_out_all, PmuOps},
    sched_in_rarely,
};
use crate::policy::{
    index::{
        group::{end_wait, Class, Flag, Group, State},
        queue::{Mark, Queue},
        Cache,
    },
    settings::Policy,
    stat::Stat,
};
use change::rearrange;
use core::iter;
use exchange::exchange;

/// The caches of some cgroups.
pub trait Caches<'a, G: 'a>: Iterator<Item = &'a Cache<'a, G>> + Clone {}

impl<'a, G: 'a, I: Iterator<Item = &'a Cache<'a, G>> + Clone> Caches<'a, G> for I {}

/// Why the second way will not do, and the full switch is due.
#[derive(Clone, Copy)]
enum Full {
    Exclusive,
    Multiplexing,
    Replan,
    AddFailed,
    TooMany,
}

impl From<Full> for Stat {
    fn from(reason: Full) -> Self {
        match reason {
            Full::Exclusive => Self::FullExclusive,
            Full::Multiplexing => Self::FullMultiplexing,
            Full::Replan => Self::FullReplan,
            Full::AddFailed => Self::FullAddFailed,
            Full::TooMany => Self::FullTooMany,
        }
    }
}

/// Switches one PMU. `leaving` and `arriving` are the caches of the cgroups that stop and start
/// running, without their common ancestors. `done` is told which way it went.
#[inline(always)]
pub fn switch<'a, C: PmuOps<'a>>(
    ctx: &C,
    leaving: impl Caches<'a, C::Group>,
    arriving: impl Caches<'a, C::Group>,
    done: impl Fn(Stat),
) {
    ctx.count(Stat::SchedIns, 1);
    ctx.count(Stat::CgroupSwitches, 1);
    let finish = |way| {
        ctx.count(way, 1);
        done(way);
    };
    match mirror(ctx, leaving.clone(), arriving.clone()) {
        Ok(true) => finish(Stat::CgroupSwitchesFast),
        _ => finish(reprogram(ctx, leaving, arriving)),
    }
}

/// Takes the second way or the third. Returns the counter that says which, and why.
#[inline(never)]
fn reprogram<'a, C: PmuOps<'a>>(
    ctx: &C,
    leaving: impl Caches<'a, C::Group>,
    arriving: impl Caches<'a, C::Group>,
) -> Stat {
    let index = ctx.index();
    let queues = arriving
        .clone()
        .filter_map(|cache| cache.queue(index, Class::Flexible));
    let is_crowded = || index.contended.get() && queues.clone().any(|q| q.is(Mark::Crowded));
    let unsettled = index.unsettled.take();
    let result = if ctx.is_exclusive() {
        Err(Full::Exclusive)
    } else if index.is_fragmented.take() {
        Err(Full::AddFailed)
    } else if !(unsettled || ctx.rotate_necessary() || is_crowded()) {
        exchange(ctx, leaving, arriving.clone())
    } else if ctx.settings().policy() == Policy::Fair {
        rearrange(ctx)
    } else {
        // The order of the running groups is what `stock` rotates by.
        Err(Full::Multiplexing)
    };
    if result.is_err() {
        ctx.with_pmu_disabled(|| {
            for class in Class::BOTH {
                ctx.active(class)
                    .for_each(|group| group.set(Flag::Marked, false));
                sched_out_all(ctx, class);
            }
            sched_in_rarely(ctx, Class::Pinned);
            sched_in_rarely(ctx, Class::Flexible);
        });
    }
    if index.contended.get() {
        queues.for_each(|queue| queue.set(Mark::Crowded, ctx.rotate_necessary()));
    }
    result.map_or_else(Stat::from, |()| Stat::CgroupSwitchesFast)
}

/// Passes the counters of `old` to its `twin`, if it has one. Returns that.
#[inline(always)]
fn hand_over<'a, C: PmuOps<'a>>(
    ctx: &C,
    old: C::Group,
    twin: impl FnOnce() -> Option<C::Group>,
) -> Option<C::Group> {
    if old.signature.get() == 0 {
        ctx.count(Stat::RefusedUnsupported, 1);
        return None;
    }
    let Some(new) = twin().filter(|&new| ctx.hand_over(old, new)) else {
        ctx.count(Stat::RefusedNoTwin, 1);
        return None;
    };
    ctx.count(Stat::GroupsHandedOver, 1);
    end_wait(new);
    Some(new)
}

fn is_twin<'a, G: Group<'a>>(old: G, new: G) -> bool {
    new.signature.get() == old.signature.get() && new.state() == State::Inactive
}

/// Whether a pinned group may go on now. A driver that never moves an event must see it before the
/// flexible ones, or it could take a general counter for good while they have its own.
fn may_add<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> Result<(), Full> {
    let is_late = group.class() == Class::Pinned && group.size.get() != 0 && holds_counters(ctx);
    (!is_late).then_some(()).ok_or(Full::AddFailed)
}

/// Tries the first way. Returns whether that was all.
#[inline(always)]
fn mirror<'a, C: PmuOps<'a>>(
    ctx: &C,
    leaving: impl Caches<'a, C::Group>,
    arriving: impl Caches<'a, C::Group>,
) -> Result<bool, Several> {
    if ctx.index().unsettled.get() {
        return Ok(false);
    }
    // `stock` must not leave a group waiting that the full switch would place.
    let waiting = ctx.rotate_necessary();
    if waiting && ctx.settings().policy() == Policy::Stock {
        return Ok(false);
    }
    Ok(
        match (sole_queue(ctx, leaving)?, sole_queue(ctx, arriving)?) {
            (Some(from), Some(to)) if waiting => follow(ctx, from, to),
            (Some(from), Some(to)) => swap(ctx, from, to),
            (from, to) => from == to,
        },
    )
}

/// The cgroups have pinned groups, or flexible ones at several levels.
struct Several;

/// The one queue in `caches`, if they have any.
#[inline(always)]
fn sole_queue<'a, C: PmuOps<'a>>(
    ctx: &C,
    caches: impl Caches<'a, C::Group>,
) -> Result<Option<Queue<C::Group>>, Several> {
    let mut found = None;
    for cache in caches {
        if cache.queue(ctx.index(), Class::Pinned).is_some() {
            return Err(Several);
        }
        if let Some(queue) = cache.queue(ctx.index(), Class::Flexible) {
            if found.replace(queue).is_some() {
                return Err(Several);
            }
        }
    }
    Ok(found)
}

/// Counts a hand-over of `handed` groups that left the others where they were.
#[inline(always)]
fn count_mirrored<'a>(ctx: &impl PmuOps<'a>, handed: u64) {
    ctx.count(Stat::CgroupCacheHits, 1);
    if u64::from(ctx.active_oncpu()) != handed {
        count_kept(ctx, handed);
    }
}

/// Counts the groups that are on, but for those that were `added`.
#[inline(always)]
fn count_kept<'a>(ctx: &impl PmuOps<'a>, added: u64) {
    let all = ctx.active(Class::Pinned).chain(ctx.active(Class::Flexible));
    let all = all.fold(0, |n: u64, _| n.saturating_add(1));
    ctx.count(Stat::GroupsKept, all.saturating_sub(added));
}

/// Hands each group of `from` to the one at the same place in `to`. Returns whether that was all.
#[inline(never)]
fn swap<'a, C: PmuOps<'a>>(ctx: &C, from: Queue<C::Group>, to: Queue<C::Group>) -> bool {
    let (Some(first_old), Some(first_new)) = (from.list().first(), to.list().first()) else {
        return false;
    };
    if first_old.signature.get() == 0 {
        return false;
    }
    let (mut old, mut new, mut handed) = (first_old, first_new, 0u64);
    let complete = loop {
        let states = (old.state(), new.state());
        if states != (State::Active, State::Inactive) || !ctx.hand_over(old, new) {
            break false;
        }
        end_wait(new);
        // A part of a counter in `stats`, and those wrap.
        handed = handed.wrapping_add(1);
        match (from.list().around(old), to.list().around(new)) {
            (Some(a), Some(b)) if a != first_old && b != first_new => (old, new) = (a, b),
            next => break next == (Some(first_old), Some(first_new)),
        }
    };
    ctx.count(Stat::GroupsHandedOver, handed);
    if complete {
        count_mirrored(ctx, handed);
    }
    complete
}

/// Hands each running group of `from` to its twin in `to`. Returns whether that was all.
///
/// The twins need not be the groups whose turn it is. They may then borrow against their next
/// turns, which keeps like cgroups in step and the shares equal.
#[inline(never)]
fn follow<'a, C: PmuOps<'a>>(ctx: &C, from: Queue<C::Group>, to: Queue<C::Group>) -> bool {
    let (list, turn) = (to.list(), Interval::of(ctx).turn(to));
    let summary = to.summary();
    let first = list.first().filter(|first| !first.is(Flag::Overdue));
    let Some(first) = first.filter(|_| to.elapsed() < turn) else {
        return false;
    };
    if from.summary().digest != summary.digest {
        return false;
    }

    let (mut next, mut handed) = (first, 0u64);
    let mut leaving = ctx
        .active(Class::Flexible)
        .filter(|group| group.same_cgroup(from.holder));
    let complete = leaving.all(|old| {
        let around = |&group: &C::Group| list.around(group).filter(|&group| group != next);
        let twin = iter::successors(Some(next), around).find(|&new| is_twin(old, new));
        let Some(new) = twin.filter(|&new| credit::may_borrow(first, new, turn)) else {
            return false;
        };
        if old.signature.get() == 0 || !ctx.hand_over(old, new) {
            return false;
        }
        end_wait(new);
        to.touch(new);
        (next, handed) = (list.around(new).unwrap_or(new), handed.saturating_add(1));
        true
    });
    ctx.count(Stat::GroupsHandedOver, handed);
    if complete {
        count_mirrored(ctx, handed);
        ctx.count(Stat::CgroupSwitchesFollowed, 1);
        ctx.state().leftover.set(None);
        if summary.is_watched && begin(ctx) {
            serve_watched(ctx, to, true);
        }
    }
    complete
}
