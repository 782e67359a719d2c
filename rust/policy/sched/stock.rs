// SPDX-License-Identifier: GPL-2.0

//! The decisions of the C core, without its visits to groups that cannot run.

use super::{
    merge::Merge,
    ops::{conflicts, leave_waiting, sched_out_all, tend, try_sched_in, PmuOps},
};
use crate::policy::{
    index::{
        group::{coarse, Class, Flag, Group, State},
        list::Links,
        tree, Fault,
    },
    settings::Policy,
    stat::Stat,
};

/// Places pinned groups, under either policy. After one has failed, all hardware groups fail.
///
/// One that is off is not parked: its place decides who fails once it is enabled.
pub(super) fn walk_pinned<'a>(ctx: &impl PmuOps<'a>) {
    let merge = Merge::new(ctx, Class::Pinned, Links::Order, Policy::Stock);
    if !merge.has_queues || !ctx.begin_walk() {
        return;
    }
    let mut full = false;
    for (_, group) in merge {
        match group.state() {
            State::Off | State::Active => {}
            State::Inactive => {
                let allowed = group.is_software() || !full && !conflicts(ctx, group);
                if !allowed || try_sched_in(ctx, group) == State::Inactive {
                    full = true;
                    ctx.set_error_state(group);
                }
            }
        }
    }
}

/// Places flexible groups in the order of their group indexes, until a hardware group is refused.
pub(super) fn walk<'a>(ctx: &impl PmuOps<'a>) {
    let merge = Merge::new(ctx, Class::Flexible, Links::Order, Policy::Stock);
    if !merge.has_queues || !ctx.begin_walk() {
        return;
    }
    let has_watched = merge.has_watched;
    let (mut full, mut stopped_at) = (false, u64::MAX);
    for (_, group) in merge {
        if group.state() != State::Inactive {
            continue;
        }
        if group.is_software() {
            full |= try_sched_in(ctx, group) == State::Inactive;
        } else if full || conflicts(ctx, group) || try_sched_in(ctx, group) == State::Inactive {
            if !full && !ctx.rival_is_active() && ctx.active(Class::Flexible).next().is_none() {
                group.set(Flag::Unfit, !ctx.is_exclusive());
            }
            ctx.count(Stat::WalksStoppedEarly, 1);
            (full, stopped_at) = (true, group.group_index());
            break;
        }
    }
    if !full {
        return;
    }
    leave_waiting(ctx);
    if has_watched {
        for (queue, group) in Merge::new(ctx, Class::Flexible, Links::Watch, Policy::Stock) {
            if group.group_index() > stopped_at
                && group.state() == State::Inactive
                && group.is_software()
            {
                try_sched_in(ctx, group);
            }
            tend(ctx, queue, group);
        }
    }
}

/// The group that has run longest or, if none runs, the first in the C core's tree order.
fn next_to_rotate<'a, C: PmuOps<'a>>(ctx: &C) -> Option<C::Group> {
    if !ctx.rotate_necessary() {
        return None;
    }
    ctx.set_rotate_necessary(false);
    ctx.active(Class::Flexible).next().or_else(|| {
        let first_of = |cpu| tree::first_of::<C::Group>(ctx.index().tree(Class::Flexible), cpu);
        let queue = first_of(None).or_else(|| first_of(Some(ctx.cpu())))?;
        // C picks a group that is off as well, and `fair` may have parked all of this queue.
        queue.ready().first().or(queue.parked().first())
    })
}

/// Sends `group` to the back, and places the context's groups again.
fn advance<'a, C: PmuOps<'a>>(ctx: &C, group: Option<C::Group>) {
    if let Some(group) = group.filter(|group| !group.is(Flag::Parked)) {
        if ctx.rotate_disable() {
            ctx.count(Stat::RotationsHeld, 1);
        } else if let Some(queue) = ctx.index().queue_of(group) {
            ctx.count(Stat::Rotations, 1);
            queue.requeue(group, ctx.index().next_group_index(), coarse(group.clock()));
        } else {
            group.report(Fault::Missing);
        }
    }
    walk(ctx);
}

/// Moves each context that has waiting groups on by one group.
pub(super) fn rotate<'a, C: PmuOps<'a>>(cpu: Option<&C>, task: Option<&C>) {
    let task_group = task.and_then(next_to_rotate);
    let cpu_group = cpu.and_then(next_to_rotate);
    let task = task.filter(|_| task_group.is_some() || cpu_group.is_some());

    if let Some(task) = task {
        sched_out_all(task, Class::Flexible);
    }
    if let Some(cpu) = cpu.filter(|_| cpu_group.is_some()) {
        sched_out_all(cpu, Class::Flexible);
        advance(cpu, cpu_group);
    }
    if let Some(task) = task {
        advance(task, task_group);
    }
}
