// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch that leaves the PMU alone as far as it can.
//!
//! There are three ways, each a fallback for the one before, and each can start from whatever the
//! one before has left:
//!
//! 1. [`swap`], or [`follow`] while groups wait: the two cgroups have the same events, so each
//!    running group goes to its twin.
//! 2. [`rearrange`]: work out what the full switch would place, and apply only the difference.
//! 3. The full switch: take everything off, and walk the queues.

mod change;

use super::{
    fair::{self, packer::LOOKAHEAD, turn},
    ops::PmuOps,
};
use crate::policy::{
    index::{
        group::{end_wait, Class, Flag, Group, State},
        queue::Queue,
        Cache,
    },
    settings::Policy,
    stat::Stat,
};
use change::rearrange;
use core::iter;

/// Switches one PMU. `leaving` and `arriving` are the caches of the cgroups that stop and start
/// running, without their common ancestors. `done` is told which way it went.
#[inline(always)]
pub fn switch<'a, C: PmuOps<'a>>(
    ctx: &C,
    leaving: impl Iterator<Item = &'a Cache<'a, C::Group>>,
    arriving: impl Iterator<Item = &'a Cache<'a, C::Group>>,
    done: impl Fn(Stat),
) {
    ctx.count(Stat::SchedIns, 1);
    ctx.count(Stat::CgroupSwitches, 1);
    let finish = |way| {
        ctx.count(way, 1);
        done(way);
    };
    match mirror(ctx, leaving, arriving) {
        Ok(true) => finish(Stat::CgroupSwitchesFast),
        _ => finish(rearrange(ctx)),
    }
}

/// Tries the first way. Returns whether that was all.
#[inline(always)]
fn mirror<'a, C: PmuOps<'a>>(
    ctx: &C,
    leaving: impl Iterator<Item = &'a Cache<'a, C::Group>>,
    arriving: impl Iterator<Item = &'a Cache<'a, C::Group>>,
) -> Result<bool, Several> {
    if ctx.index().unsettled.get() {
        ctx.index().unsettled.set(false);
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
    caches: impl Iterator<Item = &'a Cache<'a, C::Group>>,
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
        let flexible = ctx.active(Class::Flexible);
        let all = ctx
            .active(Class::Pinned)
            .chain(flexible)
            .fold(0, |n: u64, _| n.saturating_add(1));
        ctx.count(Stat::GroupsKept, all.saturating_sub(handed));
    }
}

/// Hands each group of `from` to the one at the same place in `to`. Returns whether that was all.
#[inline(never)]
fn swap<'a, C: PmuOps<'a>>(ctx: &C, from: Queue<C::Group>, to: Queue<C::Group>) -> bool {
    let (Some(first_old), Some(first_new)) = (from.ready().first(), to.ready().first()) else {
        return false;
    };
    let (mut old, mut new, mut handed) = (first_old, first_new, 0u64);
    let complete = loop {
        let states = (old.state(), new.state());
        if states != (State::Active, State::Inactive) || ctx.hand_over(old, new).is_err() {
            break false;
        }
        end_wait(new);
        // A part of a counter in `stats`, and those wrap.
        handed = handed.wrapping_add(1);
        match (from.ready().around(old), to.ready().around(new)) {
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
    let (list, interval) = (to.ready(), turn::interval(ctx));
    if from.holder.head.digest.get() != to.holder.head.digest.get() || turn::is_due(to, interval) {
        return false;
    }

    let (mut next, mut in_turn, mut handed) = (list.first(), true, 0u64);
    let mut leaving = ctx
        .active(Class::Flexible)
        .filter(|group| group.same_cgroup(from.holder));
    let complete = leaving.all(|old| {
        let is_twin = |new: &C::Group| {
            new.signature.get() == old.signature.get() && new.state() == State::Inactive
        };
        let mut candidates =
            iter::successors(next, |&group| list.around(group)).take(LOOKAHEAD.into());
        let Some(new) = candidates.find(|group| {
            let found = is_twin(group);
            if !found {
                group.set(Flag::Passed, true);
            }
            found
        }) else {
            return false;
        };
        in_turn &= Some(new) == next;
        if !in_turn && !turn::may_borrow(new, interval) || ctx.hand_over(old, new).is_err() {
            return false;
        }
        end_wait(new);
        new.set(Flag::Followed, !in_turn);
        (next, handed) = (list.around(new), handed.saturating_add(1));
        true
    });
    ctx.count(Stat::GroupsHandedOver, handed);
    if complete {
        count_mirrored(ctx, handed);
        ctx.count(Stat::CgroupSwitchesFollowed, 1);
        fair::serve_watched(ctx, to, true);
    }
    complete
}
