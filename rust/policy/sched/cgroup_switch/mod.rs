// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch that leaves the PMU alone as far as it can.
//!
//! The core has already stopped the old cgroups' residents and resumed the new ones'. There are
//! three ways on from there, and each can start from whatever the one before has left:
//!
//! 1. Nothing more, if the [`settled`] records say so. On `rust_rdt`, [`replace`] event by event.
//! 2. [`exchange`] the two cgroups' other groups. While groups wait, [`follow`] the kinds that are
//!    running, or [`rearrange`]: work out what the full switch would place, and apply the difference.
//! 3. The full switch: take everything off, and walk the queues.

mod change;
mod exchange;
mod follow;
mod replace;
mod settled;

use super::{
    fair::calm,
    ops::{holds_counters, running, sched_out_all, PmuOps},
    plan::{pinned_unshared, Plan},
    sched_in_rarely,
    slots::Slots,
};
use crate::policy::{
    index::{
        group::{Class, Flag, Group},
        queue::Mark,
        Cache,
    },
    settings::Policy,
    stat::Stat,
};
use change::rearrange;
use core::cell::Cell;
use exchange::exchange;
use follow::follow;
use replace::replace;

/// A cgroup that stops or starts running on this CPU.
pub struct Cgroup<'a, G> {
    pub cache: &'a Cache<'a, G>,
    /// How many residents it has.
    pub residents: u32,
    /// The core sets this when one of them comes off.
    pub is_disturbed: &'a Cell<bool>,
}

/// Those on one side of a switch, without the ancestors that both sides have.
pub trait Cgroups<'a, G: 'a>: Iterator<Item = Cgroup<'a, G>> + Clone {}

impl<'a, G: 'a, I: Iterator<Item = Cgroup<'a, G>> + Clone> Cgroups<'a, G> for I {}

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

/// Switches one PMU. Returns the counter that says which way it went, and why.
#[inline(always)]
pub fn switch<'a, C: PmuOps<'a>>(
    ctx: &C,
    leaving: impl Cgroups<'a, C::Group>,
    arriving: impl Cgroups<'a, C::Group>,
) -> Stat {
    ctx.count(Stat::SchedIns, 1);
    ctx.count(Stat::CgroupSwitches, 1);
    if ctx.slots().is_none() && ctx.is_lazy() && replace(ctx, arriving.clone())
        || settled::suffices(ctx, leaving, arriving.clone())
    {
        ctx.count(Stat::CgroupSwitchesFast, 1);
        return Stat::CgroupSwitchesFast;
    }
    reprogram(ctx, arriving)
}

/// Takes the second way or the third.
#[inline(never)]
fn reprogram<'a, C: PmuOps<'a>>(ctx: &C, arriving: impl Cgroups<'a, C::Group>) -> Stat {
    let index = ctx.index();
    let queues = (arriving.clone()).filter_map(|cgroup| cgroup.cache.queue(index, Class::Flexible));
    let is_crowded = || index.contended.get() && queues.clone().any(|q| q.is(Mark::Crowded));
    let unsettled = index.unsettled.take();
    if index.contended.get() {
        calm::note(ctx);
    }
    let result = ctx.batch(|| {
        let result = if ctx.is_exclusive() {
            Err(Full::Exclusive)
        } else if index.is_fragmented.take() {
            Err(Full::AddFailed)
        } else if !(unsettled || ctx.rotate_necessary() || is_crowded()) {
            exchange(ctx, arriving.clone())
        } else if ctx.settings().policy() == Policy::Fair {
            take_off_leaving(ctx);
            match !unsettled && follow(ctx, arriving.clone()) {
                true => Ok(()),
                false => rearrange(ctx),
            }
        } else {
            // The order of the running groups is what `stock` rotates by.
            Err(Full::Multiplexing)
        };
        result.inspect_err(|_| switch_in_full(ctx))
    });
    if index.contended.get() {
        queues.for_each(|queue| queue.set(Mark::Crowded, ctx.rotate_necessary()));
    }
    if let Some(slots) = ctx.slots() {
        arriving.for_each(|cgroup| settled::record(ctx, slots, &cgroup));
    }
    let way = result.map_or_else(Stat::from, |()| Stat::CgroupSwitchesFast);
    ctx.count(way, 1);
    way
}

#[cold]
fn switch_in_full<'a>(ctx: &impl PmuOps<'a>) {
    let all = ctx.active(Class::Pinned).chain(running(ctx));
    all.for_each(|group| group.set(Flag::Marked, false));
    for class in Class::BOTH {
        sched_out_all(ctx, class);
    }
    sched_in_rarely(ctx, Class::Pinned);
    sched_in_rarely(ctx, Class::Flexible);
}

/// What [`take_off_leaving`] has found.
#[derive(Default)]
struct Left {
    /// How many groups stay, without residents.
    kept: u64,
    /// A group with counters of its own stays that was added after one that left. It may have had to
    /// take a general counter, which a driver that never moves an event would leave it with.
    has_gap: bool,
}

#[inline(always)]
fn take_off_leaving<'a>(ctx: &impl PmuOps<'a>) -> Left {
    let (mut left, mut has_freed) = (Left::default(), false);
    for class in Class::BOTH {
        for group in ctx.active(class) {
            let has_own = group.size.get() != 0 && !group.is_subscribed();
            if group.cgroup_has_left() {
                has_freed |= has_own;
                ctx.group_sched_out(group);
            } else {
                left.has_gap |= has_freed && has_own;
                left.kept = left.kept.saturating_add(1);
            }
        }
    }
    left
}

/// Whether `group` may go on now, if it is pinned. It must fit unshared. A driver that never moves an
/// event must also see it before the flexible ones, or it could take a general counter for good while
/// they have its own.
#[inline(always)]
fn may_add<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> Result<(), Full> {
    #[inline(never)]
    fn is_allowed<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> bool {
        let Some(slots) = ctx.slots() else {
            return !holds_counters(ctx);
        };
        (!holds_counters(ctx) || Plan::of_slots(slots.running()).covers(slots, group))
            && pinned_unshared(ctx).admit(group)
    }
    let is_free = group.class() == Class::Flexible || group.size.get() == 0;
    (is_free || is_allowed(ctx, group))
        .then_some(())
        .ok_or(Full::AddFailed)
}
