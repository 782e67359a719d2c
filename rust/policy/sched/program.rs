// SPDX-License-Identifier: GPL-2.0

//! Putting one group on the PMU: on the counters of its kinds if it may share, or else on its own.
//!
//! Warm counters give way to whoever needs one, and to nobody else.

use super::{
    ops::{Member, PmuOps},
    slots::{self, Slots},
};
use crate::policy::{
    index::{
        group::{end_wait, Class, Group, Need, State},
        kinds,
        queue::Queue,
    },
    stat::Stat,
};

/// Tries to put an inactive group on the PMU. If that fails it can be in any state: see
/// [`PmuOps::group_sched_in`].
#[inline(always)]
pub(super) fn put_on<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> bool {
    let Some(slots) = ctx.slots() else {
        return ctx.group_sched_in(group);
    };
    if !group.may_share() {
        return add_own(ctx, slots, group);
    }
    if slots.running() != 0 && ctx.subscribe(group) {
        ctx.count(Stat::GroupsShared, 1);
        return true;
    }
    start_kinds(ctx, slots, group)
}

/// [`put_on`] for a group whose kinds are unlikely to be running, as at the start of a turn.
#[inline(never)]
pub(super) fn put_on_anew<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> bool {
    match ctx.slots().filter(|_| group.may_share()) {
        Some(slots) => start_kinds(ctx, slots, group),
        None => put_on(ctx, group),
    }
}

/// [`put_on`] for each inactive group of `queue`, up to one that is exclusive or finds no room.
/// Returns whether there was none.
#[inline(always)]
pub(super) fn put_all_on<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>) -> bool {
    if ctx.is_task() && ctx.slots().is_some_and(|slots| slots.running() != 0) && resume(ctx, queue)
    {
        return true;
    }
    let mut groups = queue.groups().filter(|g| g.state() == State::Inactive);
    groups.all(|group| {
        let is_on = !group.is_exclusive() && put_on(ctx, group);
        ctx.count(Stat::GroupsPlaced, is_on.into());
        is_on
    })
}

/// How many of a task's single events go on in one call.
pub(super) const AT_ONCE: usize = 8;

/// A task mostly finds the counters that it left. Returns whether it has, for all of `queue`.
#[inline(always)]
fn resume<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>) -> bool {
    let Some(first) = queue.list().first().filter(|first| first.looks_shareable()) else {
        return false;
    };
    let (mut groups, mut next, mut count) = ([first; AT_ONCE], Some(first), 0usize);
    for place in &mut groups {
        let Some(group) = next else { break };
        (*place, next) = (group, queue.list().after(group));
        count = count.saturating_add(1);
    }
    let done = ctx.subscribe_singles(groups.get(..count).unwrap_or_default());
    ctx.count(Stat::GroupsShared, done as u64);
    ctx.count(Stat::GroupsPlaced, done as u64);
    done == count && next.is_none()
}

/// [`put_on`], and its bookkeeping. Returns the group's new state.
#[inline(always)]
pub(super) fn try_sched_in<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> State {
    note_attempt(ctx, group, put_on(ctx, group))
}

/// The bookkeeping of [`try_sched_in`].
#[inline(always)]
pub(super) fn note_attempt<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group, is_on: bool) -> State {
    if !is_on {
        ctx.count(Stat::GroupsFailed, 1);
        return group.state();
    }
    ctx.count(Stat::GroupsPlaced, 1);
    end_wait(group);
    State::Active
}

/// Those of `counters` that are not among the general ones, which come first.
fn dedicated(counters: u32) -> u32 {
    counters & counters.wrapping_add(1)
}

/// Of the `warm` slots, the one whose loss is most likely to make room for a user of `counters`.
/// The lowest is taken each time, so that more kinds than counters do not cost all of them.
fn victim(slots: impl Slots, warm: u32, counters: u32) -> Option<u32> {
    let first =
        |wanted: &dyn Fn(u32) -> bool| slots::each(warm).find(|&s| wanted(slots.counters(s)));
    first(&|its| its == counters)
        .or_else(|| first(&|its| its & counters != 0 && dedicated(its) == 0))
        .or_else(|| first(&|_| true))
}

fn evict<'a>(ctx: &impl PmuOps<'a>, slot: u32) {
    ctx.count(Stat::CountersEvicted, 1);
    ctx.stop_counter(slot);
}

/// Makes room for a user of `counters`, if a running kind can use one that it cannot. Asking the
/// driver costs a search for each.
fn move_counters<'a, C: PmuOps<'a>>(ctx: &C, slots: C::Slots, counters: u32) -> bool {
    slots::each(slots.running()).any(|slot| slots.counters(slot) & !counters != 0)
        && ctx.move_counters()
}

fn usable<'a>(group: impl Group<'a>) -> u32 {
    let mut usable = 0;
    group.all_needs(false, |need| {
        usable |= need.counters;
        true
    });
    usable
}

/// Gives each event of `group` a counter to itself.
#[inline(always)]
fn add_own<'a, C: PmuOps<'a>>(ctx: &C, slots: C::Slots, group: C::Group) -> bool {
    ctx.state().refused.set(0);
    match slots.running() == 0 || group.size.get() == 0 {
        true => ctx.group_sched_in(group),
        false => add_beside_shared(ctx, slots, group),
    }
}

#[inline(never)]
fn add_beside_shared<'a, C: PmuOps<'a>>(ctx: &C, slots: C::Slots, group: C::Group) -> bool {
    // A driver that never moves an event would leave a pinned one on a general counter for good.
    if group.is_exclusive() || group.class() == Class::Pinned {
        let its_own = dedicated(usable(group));
        slots::each(slots.warm())
            .filter(|&slot| group.is_exclusive() || slots.counters(slot) & its_own != 0)
            .for_each(|slot| evict(ctx, slot));
    }
    let (mut warm, mut may_move) = (slots.warm(), true);
    while !ctx.group_sched_in(group) {
        if group.state() != State::Inactive {
            return false;
        }
        if let Some(slot) = victim(slots, warm, usable(group)) {
            evict(ctx, slot);
            warm &= !slots::bit(slot);
        } else if !(core::mem::take(&mut may_move) && move_counters(ctx, slots, usable(group))) {
            return false;
        }
    }
    true
}

/// Starts the counters that `group` lacks, and subscribes it.
#[inline(never)]
fn start_kinds<'a, C: PmuOps<'a>>(ctx: &C, slots: C::Slots, group: C::Group) -> bool {
    let has_all = match group.sole_need() {
        Some(need) => counter_for(ctx, slots, group, need, 0).is_some(),
        None => start_several(ctx, slots, group),
    };
    // It can be mapped at any moment, and the PMU may have more counters than there are slots.
    has_all && ctx.subscribe(group)
        || (has_all || slots.free().is_none()) && add_beside_shared(ctx, slots, group)
}

#[inline(never)]
fn start_several<'a, C: PmuOps<'a>>(ctx: &C, slots: C::Slots, group: C::Group) -> bool {
    // The slots that the group is to use, and the bits of their kinds.
    let (mut kept, mut seen, mut has_all) = (0, 0, true);
    for (_, need) in group.needs() {
        match slots.find_running(need.kind) {
            Some(slot) => (kept, seen) = (kept | slots::bit(slot), seen | kinds::bit(need.kind)),
            None => has_all &= need.count == 0,
        }
    }
    ctx.count(Stat::GroupsShared, has_all.into());
    for (member, need) in group.needs() {
        let bit = kinds::bit(need.kind);
        if need.count == 0 || seen & bit != 0 && slots.find(kept, need.kind).is_some() {
            continue;
        }
        let Some(slot) = start_kind(ctx, slots, group, member, need, kept) else {
            return false;
        };
        (kept, seen) = (kept | slots::bit(slot), seen | bit);
    }
    true
}

/// The slot on which a single event that may share is to go, without the loss of one that is `kept`.
#[inline(always)]
pub(super) fn counter_for<'a, C: PmuOps<'a>>(
    ctx: &C,
    slots: C::Slots,
    group: C::Group,
    need: Need,
    kept: u32,
) -> Option<u32> {
    (slots.find_running(need.kind))
        .inspect(|_| ctx.count(Stat::GroupsShared, 1))
        .or_else(|| start_sole_kind(ctx, slots, group, need, kept))
}

#[inline(never)]
fn start_sole_kind<'a, C: PmuOps<'a>>(
    ctx: &C,
    slots: C::Slots,
    group: C::Group,
    need: Need,
    kept: u32,
) -> Option<u32> {
    start_kind(ctx, slots, group, group.as_member(), need, kept)
}

/// Finds a counter for a kind that has none: a free one, or else a warm one that is not `kept`.
#[inline(always)]
fn start_kind<'a, C: PmuOps<'a>>(
    ctx: &C,
    slots: C::Slots,
    group: C::Group,
    member: Member<'a, C>,
    need: Need,
    kept: u32,
) -> Option<u32> {
    let mut warm = slots.warm() & !kept;
    let slot = loop {
        if let Some(slot) = start_on_free(ctx, slots, group, member, need) {
            break slot;
        }
        let slot = victim(slots, warm, need.counters)?;
        if slots.counters(slot) == need.counters && ctx.start_counter(slot, member) {
            ctx.count(Stat::CountersEvicted, 1);
            break slot;
        }
        evict(ctx, slot);
        warm &= !slots::bit(slot);
    };
    ctx.count(Stat::CountersStarted, 1);
    Some(slot)
}

/// Asking costs as much as programming, so the driver is not asked what it has just refused.
#[inline(always)]
fn start_on_free<'a, C: PmuOps<'a>>(
    ctx: &C,
    slots: C::Slots,
    group: C::Group,
    member: Member<'a, C>,
    need: Need,
) -> Option<u32> {
    let (slot, refused) = (slots.free()?, &ctx.state().refused);
    let occupants = slots.running() | (u32::from(ctx.active_oncpu()) << slots::SLOTS);
    let request = (u64::from(need.counters) << u32::BITS) | u64::from(occupants);
    if refused.get() == request && group.class() == Class::Flexible {
        return None;
    }
    let start = || ctx.start_counter(slot, member);
    let has_started = start() || move_counters(ctx, slots, need.counters) && start();
    refused.set(if has_started { 0 } else { request });
    has_started.then_some(slot)
}
