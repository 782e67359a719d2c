// SPDX-License-Identifier: GPL-2.0

//! Telling that a cgroup switch needs no more than the core has done, mostly from records alone.
//!
//! Each arrival that takes more leaves a record in the cgroup's cache. It says that all of the
//! cgroup's groups are residents, or else in which view the others have no room.

use super::{Cgroup, Cgroups};
use crate::policy::{
    index::{
        group::{Class, Group, State},
        queue::needs_watching,
        View,
    },
    sched::{
        fair::{
            calm,
            turn::{Interval, Turn},
        },
        ops::{for_each_queue, is_unchanged, leave_waiting, view_of, PmuOps},
        slots::Slots,
    },
    settings::Policy,
    stat::Stat,
};

impl<'a, G: Group<'a>> Cgroup<'a, G> {
    /// Whether all of its enabled groups for the PMU with shared counters are residents.
    pub(super) fn is_complete(&self) -> bool {
        self.cache.settled.get() == View::ANY && !self.is_disturbed.get()
    }
}

#[inline(never)]
fn have_groups<'a, C: PmuOps<'a>>(ctx: &C, mut cgroups: impl Cgroups<'a, C::Group>) -> bool {
    cgroups.any(|cgroup| {
        let has = |&class: &Class| cgroup.cache.queue(ctx.index(), class).is_some();
        Class::BOTH.iter().any(has)
    })
}

/// Whether the switch is done.
#[inline(always)]
pub(super) fn suffices<'a, C: PmuOps<'a>>(
    ctx: &C,
    leaving: impl Cgroups<'a, C::Group>,
    arriving: impl Cgroups<'a, C::Group>,
) -> bool {
    let waiting = ctx.rotate_necessary();
    // `stock` must not leave a group waiting that the full switch would place.
    if ctx.index().unsettled.get() || waiting && ctx.settings().policy() == Policy::Stock {
        return false;
    }
    if (waiting || ctx.slots().is_none())
        && !have_groups(ctx, leaving)
        && !have_groups(ctx, arriving.clone())
    {
        return true;
    }
    let Some(slots) = ctx.slots() else {
        return false;
    };

    // Parts of counters in `stats`, and those wrap.
    let (mut kept, mut resumed, mut is_complete) = (slots.residents(), 0u32, true);
    for class in Class::BOTH {
        for group in ctx.active(class) {
            if group.cgroup_has_left() {
                return false;
            }
            kept = kept.wrapping_add(1);
        }
    }
    for cgroup in arriving.clone() {
        is_complete &= cgroup.is_complete();
        resumed = resumed.wrapping_add(cgroup.residents);
    }
    if resumed != 0 && ctx.is_exclusive()
        || (waiting || !is_complete) && !has_no_room(ctx, slots, arriving)
    {
        return false;
    }
    ctx.count(Stat::CgroupCacheHits, (resumed != 0).into());
    ctx.count(Stat::GroupsHandedOver, resumed.into());
    ctx.count(Stat::GroupsKept, kept.wrapping_sub(resumed).into());
    true
}

/// Whether all groups that wait, and those that have come to wait, are known to go on waiting.
#[inline(never)]
fn has_no_room<'a, C: PmuOps<'a>>(
    ctx: &C,
    slots: C::Slots,
    arriving: impl Cgroups<'a, C::Group>,
) -> bool {
    let mut view = None;
    for cgroup in arriving.filter(|cgroup| !cgroup.is_complete()) {
        let settled = cgroup.cache.settled.get();
        let queue = cgroup.cache.queue(ctx.index(), Class::Flexible);
        if settled == View::UNKNOWN
            || cgroup.is_disturbed.get()
            || settled != *view.get_or_insert_with(|| view_of(ctx, slots, slots.live()))
            || queue.is_none_or(|queue| queue.elapsed() >= Interval::of(ctx).turn(queue))
        {
            return false;
        }
    }
    if !ctx.rotate_necessary() {
        calm::note(ctx);
        leave_waiting(ctx);
        Turn::NONE.and(ctx).set_timer(ctx);
    } else if view.map_or_else(|| is_unchanged(ctx), |view| view == ctx.index().view.get()) {
        ctx.state().forget_leftover();
        // All that waited may have left with their cgroup.
        if view.is_none() && !any_waits(ctx) {
            calm::note(ctx);
            ctx.set_rotate_necessary(false);
        }
    } else {
        return false;
    }
    ctx.count(Stat::CgroupSwitchesFollowed, 1);
    true
}

/// Looks from the back, since a queue begins with the groups that have the turn.
fn any_waits<'a, C: PmuOps<'a>>(ctx: &C) -> bool {
    let (mut any, waits) = (false, |group: C::Group| group.state() == State::Inactive);
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        any = any || queue.list().find_back(queue.list().last(), waits).is_some();
    });
    any
}

/// Notes what `cgroup` has got at this arrival.
pub(super) fn record<'a, C: PmuOps<'a>>(ctx: &C, slots: C::Slots, cgroup: &Cgroup<'a, C::Group>) {
    if cgroup.is_complete() {
        return;
    }
    let (mut waits, index) = (false, ctx.index());
    let may_wait = ctx.rotate_necessary() && ctx.settings().policy() == Policy::Fair;
    let is_known = Class::BOTH.iter().rev().all(|&class| {
        cgroup.cache.queue(index, class).is_none_or(|queue| {
            queue.groups().all(|group| match group.state() {
                State::Off => true,
                State::Active => group.is_resident(),
                State::Inactive => {
                    waits = true;
                    may_wait && class == Class::Flexible && !needs_watching(group)
                }
            })
        })
    });
    cgroup.is_disturbed.set(false);
    cgroup.cache.settled.set(match (is_known, waits) {
        (false, _) => View::UNKNOWN,
        (true, false) => View::ANY,
        (true, true) => view_of(ctx, slots, slots.live()),
    });
}
