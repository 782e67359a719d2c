// SPDX-License-Identifier: GPL-2.0

//! The decisions of the C core, without its visits to groups that cannot run.

use super::{
    merge::Merge,
    ops::{begin, conflicts, for_each_queue, leave_waiting, note_no_room, sched_out_all, PmuOps},
    plan::{involves_sharing, pinned_unshared},
    program::try_sched_in,
};
use crate::policy::{
    index::{
        group::{Class, Group, State},
        tree, Fault,
    },
    settings::Policy,
    stat::Stat,
};

/// Places pinned groups, under either policy. After one has failed, all hardware groups fail.
///
/// One that fits only by sharing fails too, or it would when C takes it back.
pub(super) fn walk_pinned<'a>(ctx: &impl PmuOps<'a>) {
    let merge = Merge::new(ctx, Class::Pinned, Policy::Stock, drop);
    if merge.is_empty() || !begin(ctx) {
        return;
    }
    let (mut full, mut unshared) = (
        false,
        ctx.slots().map(|slots| (slots, pinned_unshared(ctx))),
    );
    for (_, group) in merge {
        match group.state() {
            State::Off | State::Active => {}
            State::Inactive => {
                let mut fits = || match unshared.as_mut() {
                    Some((slots, table)) => {
                        table.admit(group) || !involves_sharing(ctx, *slots, group)
                    }
                    None => true,
                };
                let allowed = group.is_software() || !full && !conflicts(ctx, group) && fits();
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
    let merge = Merge::new(ctx, Class::Flexible, Policy::Stock, drop);
    if merge.is_empty() || !begin(ctx) {
        return;
    }
    let mut full = false;
    for (_, group) in merge {
        if group.state() != State::Inactive {
            continue;
        }
        let allowed = group.is_software() || !full && !conflicts(ctx, group);
        if allowed && try_sched_in(ctx, group) != State::Inactive {
            continue;
        }
        if group.is_mapped() {
            ctx.update_user_page(group);
        }
        if !full {
            full = true;
            note_no_room(ctx, group);
            let mut is_watched = false;
            for_each_queue(ctx, Class::Flexible, |_, queue| {
                is_watched |= queue.summary().is_watched
            });
            if !is_watched {
                ctx.count(Stat::WalksStoppedEarly, 1);
                break;
            }
        }
    }
    if full {
        leave_waiting(ctx);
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
        queue.list().first()
    })
}

/// Sends `group` to the back, and places the context's groups again.
fn advance<'a, C: PmuOps<'a>>(ctx: &C, group: Option<C::Group>) {
    if let Some(group) = group {
        if ctx.rotate_disable() {
            ctx.count(Stat::RotationsHeld, 1);
        } else if let Some(queue) = ctx.index().queue_of(group) {
            ctx.count(Stat::Rotations, 1);
            group.group_index.set(ctx.index().next_group_index());
            queue.list().move_to_back(group);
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

/// Goes on with the walks that stopped. C leaves that to the timer.
pub(super) fn refill<'a, C: PmuOps<'a>>(cpu: Option<&C>, task: Option<&C>) {
    for ctx in [cpu, task]
        .into_iter()
        .flatten()
        .filter(|ctx| ctx.rotate_necessary())
    {
        ctx.count(Stat::Refills, 1);
        ctx.set_rotate_necessary(false);
        ctx.batch(|| walk(ctx));
    }
}
