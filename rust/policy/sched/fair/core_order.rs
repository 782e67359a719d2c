// SPDX-License-Identifier: GPL-2.0

//! The order in which the C core would walk the CPU's flexible groups.
//!
//! It is kept in the group indexes, from when a task first has to care. Each tick of C's timer sends
//! the first running group to the back. Our timer does not run while sharing keeps all groups on,
//! so the clocks of the cgroups must tell which groups the missed ticks would have found.

use super::turn::{may_end, since, Interval};
use crate::policy::{
    index::group::{coarse, Class, Coarse, Group, State},
    sched::{
        counters::{Outline, Table},
        ops::{for_each_queue, PmuOps},
        plan::pinned_unshared,
    },
};

/// The most ticks that are made up for at once. Each is a search.
const MOST_TICKS: Coarse = 11;
/// The most intervals of a cgroup's absence that are carried over. With few, chance would often use
/// them up, and ticks would seem to find the cgroup more often than they do.
const MOST_CARRIED: Coarse = 16;

/// Visits the enabled groups that need counters, but for those of the innermost `away` cgroups.
fn for_each_group<'a, C: PmuOps<'a>>(cpu: &C, mut away: u32, mut visit: impl FnMut(C::Group)) {
    for_each_queue(cpu, Class::Flexible, |_, queue| match away.checked_sub(1) {
        Some(rest) if queue.holder.cgroup_id() != 0 => away = rest,
        _ => (queue.groups())
            .filter(|group| group.state() != State::Off && group.size.get() != 0)
            .for_each(&mut visit),
    });
}

/// Of those that fit beside the `pinned` groups, the next after `prev`.
pub(super) fn next<'a, C: PmuOps<'a>>(
    cpu: &C,
    away: u32,
    pinned: &Table,
    prev: Option<C::Group>,
) -> Option<C::Group> {
    let from = prev.map_or(0, |prev| prev.group_index().saturating_add(1));
    let (mut found, mut until) = (None, u64::MAX);
    for_each_group(cpu, away, |group| {
        if (from..until).contains(&group.group_index())
            && (pinned.outline == Outline::default() || { *pinned }.admit(group))
        {
            (found, until) = (Some(group), group.group_index());
        }
    });
    found
}

/// The holder of the innermost cgroup's queue, and its clock in intervals.
fn innermost_clock<'a, C: PmuOps<'a>>(cpu: &C) -> Option<(C::Group, u16)> {
    let queue = (cpu.cgroups()).find_map(|cache| cache.queue(cpu.index(), Class::Flexible))?;
    let clock = queue.holder.clock().checked_div(cpu.interval())?;
    Some((queue.holder, clock as u16))
}

/// Does what so many `ticks` do, which is nothing if all groups fit. Returns whether any moved.
fn step<'a>(cpu: &impl PmuOps<'a>, away: u32, ticks: Coarse) -> bool {
    if ticks == 0 {
        return false;
    }
    if let Some((holder, clock)) = (away == 0).then(|| innermost_clock(cpu)).flatten() {
        holder.head.ticked_at.set(clock);
    }
    let pinned = &pinned_unshared(cpu);
    let (mut table, mut all_fit) = (*pinned, true);
    for_each_group(cpu, away, |group| {
        all_fit = all_fit && !group.is_exclusive() && table.admit(group);
    });
    if all_fit {
        return false;
    }
    for first in (0..ticks).map_while(|_| next(cpu, away, pinned, None)) {
        first.group_index.set(cpu.index().next_group_index());
    }
    true
}

/// In how many of the `ticks` the cgroup of `group` was away. `level` is 0 for the innermost.
fn ticks_away<'a, C: PmuOps<'a>>(cpu: &C, group: C::Group, level: u32, ticks: Coarse) -> Coarse {
    let (marks, id) = (&cpu.state().absences, group.cgroup_id() as u32);
    let absence = coarse(cpu.now()).wrapping_sub(coarse(group.clock()));
    let Some(mark) = marks.iter().find(|mark| mark.get().0 == id) else {
        if let Some(mark) = marks.get(level as usize) {
            mark.set((id, absence));
        }
        return ticks.saturating_sub(1);
    };
    let (interval, owed) = (Interval::of(cpu).length, absence.wrapping_sub(mark.get().1));
    let away = owed.checked_div(interval).unwrap_or(0).min(ticks);
    // Any more has been seen to by our own timer, or is beyond `MOST_TICKS`.
    let most = interval.saturating_mul(MOST_CARRIED);
    let left = (owed.saturating_sub(away.saturating_mul(interval))).min(most);
    mark.set((id, absence.wrapping_sub(left)));
    away
}

/// Makes up for the ticks that have passed, but for the last `spared`. Returns whether any group
/// moved.
fn catch_up<'a>(cpu: &impl PmuOps<'a>, spared: Coarse) -> bool {
    let (state, interval) = (cpu.state(), Interval::of(cpu).length);
    let passed = since(cpu, state.core_rotated_at.get());
    let rest = passed.checked_rem(interval).unwrap_or(0);
    state
        .core_rotated_at
        .set(coarse(cpu.now()).wrapping_sub(rest));
    state.leftover.set(None);
    let missed = passed
        .checked_div(interval)
        .unwrap_or(0)
        .saturating_sub(spared);
    if missed == 0 {
        return false;
    }
    // With the exact number, or a fixed one, a periodic task might always meet the same order.
    let mut ticks = match state.stagger.draw(cpu.now()) >> (u32::BITS - 3) {
        luck if missed >= MOST_TICKS => MOST_TICKS.saturating_sub(luck),
        0 => missed.saturating_sub(1),
        1 => missed.saturating_add(1),
        _ => missed,
    };
    let (mut level, mut has_moved) = (0u32, false);
    for_each_queue(cpu, Class::Flexible, |_, queue| {
        if queue.holder.cgroup_id() != 0 {
            let away = ticks_away(cpu, queue.holder, level, ticks);
            has_moved |= step(cpu, level, ticks.saturating_sub(away));
            (level, ticks) = (level.saturating_add(1), away);
        }
    });
    step(cpu, level, ticks) || has_moved
}

fn is_older<'a>(ctx: &impl PmuOps<'a>, time: Coarse) -> bool {
    ctx.state().follows_core.get() && since(ctx, ctx.state().core_rotated_at.get()) >= time
}

/// Whether a tick has been missed. `ctx` may be the task's.
pub(super) fn is_behind<'a>(ctx: &impl PmuOps<'a>) -> bool {
    ctx.settings().rotation() && is_older(ctx, Interval::of(ctx).length)
}

pub(super) fn on_arrival<'a, C: PmuOps<'a>>(cpu: &C) {
    if is_behind(cpu) {
        catch_up(cpu, 0);
    }
    // The tasks of other cgroups may always be the first to come after a tick.
    let is_passed_over =
        |(holder, clock): (C::Group, u16)| clock.wrapping_sub(holder.head.ticked_at.get()) > 2;
    if may_end(cpu) && innermost_clock(cpu).is_some_and(is_passed_over) {
        cpu.state().leftover.set(None);
        step(cpu, 0, 1);
    }
}

/// Moves the order on, if a `turn` has passed and any task cares. Returns whether it did.
pub(super) fn on_timer<'a>(cpu: &impl PmuOps<'a>, turn: Coarse) -> bool {
    is_older(cpu, turn) && {
        let has_moved = catch_up(cpu, 1);
        cpu.state().core_rotated_at.set(coarse(cpu.now()));
        step(cpu, 0, 1) || has_moved
    }
}
