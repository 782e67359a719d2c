// SPDX-License-Identifier: GPL-2.0

//! The order in which the C core would walk the CPU's flexible groups.
//!
//! It is kept in the group indexes, and is brought up to date only while a task is there to care.

use super::turn::since;
use crate::policy::{
    index::group::{coarse, Class, Coarse, Group, State},
    sched::{
        counters::{Outline, Table},
        ops::{for_each_queue, PmuOps},
        plan::pinned_unshared,
    },
};
use core::cell::Cell;

/// Each step is a search, so a longer absence counts as this many steps and a few more.
const CATCH_UP: Coarse = 4;

/// Which of the CPU's groups compete.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Among {
    All,
    CpuWide,
}

/// Visits the enabled ones that need counters.
fn for_each_group<'a, C: PmuOps<'a>>(cpu: &C, among: Among, mut visit: impl FnMut(C::Group)) {
    for_each_queue(cpu, Class::Flexible, |_, queue| {
        if among == Among::All || queue.holder.cgroup_id() == 0 {
            (queue.groups())
                .filter(|group| group.state() != State::Off && group.size.get() != 0)
                .for_each(&mut visit);
        }
    });
}

/// Of those that fit beside the `pinned` groups, the next after `prev` in C's order.
pub(super) fn next<'a, C: PmuOps<'a>>(
    cpu: &C,
    among: Among,
    pinned: &Table,
    prev: Option<C::Group>,
) -> Option<C::Group> {
    let from = prev.map_or(0, |prev| prev.group_index().saturating_add(1));
    let (mut found, mut until) = (None, u64::MAX);
    for_each_group(cpu, among, |group| {
        if (from..until).contains(&group.group_index())
            && (pinned.outline == Outline::default() || { *pinned }.admit(group))
        {
            (found, until) = (Some(group), group.group_index());
        }
    });
    found
}

/// Does what C's timer does to the order in so many `steps`. That is nothing if all groups fit.
fn step<'a>(cpu: &impl PmuOps<'a>, among: Among, steps: Coarse) -> bool {
    if steps == 0 {
        return false;
    }
    let pinned = &pinned_unshared(cpu);
    let (mut table, mut all_fit) = (*pinned, true);
    for_each_group(cpu, among, |group| {
        all_fit = all_fit && !group.is_exclusive() && table.admit(group);
    });
    for _ in (0..steps).filter(|_| !all_fit) {
        if let Some(first) = next(cpu, among, pinned, None) {
            first.group_index.set(cpu.index().next_group_index());
        }
    }
    !all_fit
}

/// How many whole turns `clock` is past `mark`, which is moved up by them.
fn take_turns(mark: &Cell<Coarse>, clock: Coarse, turn: Coarse) -> Coarse {
    let passed = clock.wrapping_sub(mark.get());
    mark.set(clock.wrapping_sub(passed.checked_rem(turn).unwrap_or(0)));
    passed.checked_div(turn).unwrap_or(0)
}

/// Moves C's order on, if a `turn` has passed and any task cares. Returns whether it did.
///
/// The running cgroup's groups move only with its own clock. While it was away C's timer has sent
/// CPU-wide groups behind them, and ours may not have run at all.
pub(super) fn rotate<'a>(cpu: &impl PmuOps<'a>, turn: Coarse) -> bool {
    let (state, now) = (cpu.state(), coarse(cpu.now()));
    if !state.follows_core.get() || since(cpu, state.core_rotated_at.get()) < turn {
        return false;
    }
    state.core_rotated_at.set(now);
    state.leftover.set(None);
    let mut innermost = None;
    for_each_queue(cpu, Class::Flexible, |_, queue| {
        if queue.holder.cgroup_id() != 0 {
            innermost.get_or_insert(queue.holder);
        }
    });
    let clock = innermost.map_or(now, |group| coarse(group.clock()));
    let ran = take_turns(&state.core_ran, clock, turn);
    let away = take_turns(&state.core_away, now.wrapping_sub(clock), turn);
    // The few vary, or a task that sleeps for long would always meet the same order.
    let away = away.min(CATCH_UP.saturating_add(away % (2 * CATCH_UP)));
    step(cpu, Among::CpuWide, away) | step(cpu, Among::All, ran.min(1))
}
