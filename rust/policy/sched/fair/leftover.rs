// SPDX-License-Identifier: GPL-2.0

//! The counters that the C core would leave to the task.
//!
//! C's walk of the CPU's groups stops at the first that does not fit, and the task's groups get
//! the rest. `fair` would give those counters to the CPU's later groups, and starve the task. So it
//! follows [`core_order`] on the side, and keeps room for what C would give.
//!
//! That holds too where the later groups fit only because they share counters, so that none waits.

use super::core_order;
use crate::policy::{
    index::{
        group::{Class, Group, State},
        kinds::mix,
    },
    sched::{
        counters::{Outline, Table},
        merge::Merge,
        ops::{for_each_queue, PmuOps},
        plan::{self, pinned_unshared, Plan},
        slots::Slots,
    },
    settings::Policy,
};

/// The PMU as C's walk would leave it. If no group would wait there is nothing to keep, so it is full.
fn after_core<'a, C: PmuOps<'a>>(cpu: &C) -> Outline {
    let state = cpu.state();
    if let Some(outline) = state.leftover.get() {
        return outline;
    }
    state.follows_core.set(true);
    let pinned = &pinned_unshared(cpu);
    let (mut table, mut prev, usable) = (*pinned, None, usable(cpu));
    state.core_multiplexes.set(true);
    loop {
        let is_full = table.outline.is_full_for(usable);
        if is_full && cpu.rotate_necessary() {
            break;
        }
        let Some(group) = core_order::next(cpu, 0, pinned, prev) else {
            if !cpu.rotate_necessary() {
                state.core_multiplexes.set(false);
                table.outline = Outline::FULL;
            }
            break;
        };
        if is_full {
            break;
        }
        if group.is_exclusive() {
            if prev.is_none() {
                table.outline = Outline::FULL;
            }
            break;
        }
        let before = table.outline;
        if !table.admit(group) {
            break;
        }
        // Past a group that takes no known counter there is no telling what is left.
        if table.outline == before {
            table.outline = Outline::FULL;
            break;
        }
        prev = Some(group);
    }
    state.leftover.set(Some(table.outline));
    table.outline
}

/// The counters that the flexible groups of `ctx` can use.
fn usable<'a>(ctx: &impl PmuOps<'a>) -> u32 {
    let mut usable = 0;
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        usable |= queue.summary().usable
    });
    usable
}

/// Whether the CPU's groups, none of which waits, may be more than C would put on. Nothing reports
/// their changes, so what is known of C's walk lasts while as many are on for the same cgroup, and
/// an interval at most.
#[inline(never)]
fn may_owe_to_sharing<'a>(task: &impl PmuOps<'a>) -> bool {
    let Some(slots) = task.slots().filter(|slots| slots.live() != 0) else {
        return false;
    };
    let interval = task.now().checked_div(task.interval()).unwrap_or(0);
    let cgroup = task.running_cgroup();
    let groups = (task.rival_active(Class::Flexible)).fold(cgroup, |hash, _| mix(hash, 1));
    let key = (mix(mix(interval, slots.residents().into()), groups) >> u32::BITS) as u32;
    let state = task.state();
    // An order that leaves the task nothing must last no longer than one that leaves it something.
    let is_over = state.core_multiplexes.get() && core_order::is_behind(task);
    if state.leftover_for.get() != key || is_over {
        state.forget_leftover();
        state.leftover_for.set(key);
    }
    state.has_made_room.set(false);
    task.rival_is_active()
}

/// Whether the `task` waits beside groups of the `cpu` that would take turns under C, but do not.
pub(super) fn is_hidden_by_sharing<'a, C: PmuOps<'a>>(cpu: &C, task: &C) -> bool {
    let may_be = task.rotate_necessary() && !cpu.rotate_necessary() && may_owe_to_sharing(task);
    may_be && {
        after_core(cpu);
        cpu.state().core_multiplexes.get()
    }
}

/// Whether C may leave the task something that the CPU's groups have taken.
pub(crate) fn may_be_due<'a>(task: &impl PmuOps<'a>) -> bool {
    let state = task.state();
    task.rotate_necessary()
        && (task.rival_rotate_necessary() || may_owe_to_sharing(task))
        && !state.has_made_room.get()
        && !state
            .leftover
            .get()
            .is_some_and(|left| left.is_full_for(usable(task)))
}

/// The plan of the pinned groups, with the task's groups that fit in what C would leave. `visit`
/// is shown each of those.
pub(super) fn reserve<'a, C: PmuOps<'a>>(
    cpu: &C,
    task: &C,
    mut visit: impl FnMut(C::Group),
) -> Plan {
    let (mut plan, wanted) = (plan::pinned(cpu), usable(task));
    let mut left = Table::from_outline(after_core(cpu));
    for (_, group) in Merge::new(task, Class::Flexible, Policy::Fair, drop) {
        if left.outline.is_full_for(wanted) {
            break;
        }
        if group.state() != State::Off && left.admit(group) && plan.admit(task, group) {
            visit(group);
        }
    }
    plan
}

/// A plan with room only for what C would leave, less what the task has.
pub(super) fn rest<'a, C: PmuOps<'a>>(cpu: &C, task: &C) -> Plan {
    let mut plan = Plan::default();
    plan.table = Table::from_outline(after_core(cpu));
    (task.active(Class::Flexible)).for_each(|group| _ = plan.table.admit(group));
    plan
}
