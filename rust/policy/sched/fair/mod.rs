// SPDX-License-Identifier: GPL-2.0

//! The `fair` policy: longest wait first, a whole window at a time, and no counter left idle.

pub(super) mod packer;
pub(super) mod turn;

use super::{
    merge::Merge,
    ops::{conflicts, for_each_queue, leave_waiting, sched_out_all, tend, try_sched_in, PmuOps},
};
use crate::policy::{
    index::{
        group::{Class, Flag, Group, State},
        list::Links,
        queue::Queue,
    },
    settings::Policy,
    stat::Stat,
};
use packer::{Mode, Packer};

/// Puts on the PMU those flexible groups that fit beside what is there.
#[inline(always)]
fn fill<'a>(ctx: &impl PmuOps<'a>, mode: Mode) {
    let merge = Merge::new(ctx, Class::Flexible, Links::Order, Policy::Fair);
    if !merge.has_queues || !ctx.begin_walk() {
        return;
    }
    let has_watched = merge.has_watched;
    let mut packer = Packer::new(mode);
    let (mut waiting, mut stopped) = (false, false);
    for (queue, group) in merge {
        match group.state() {
            State::Off => queue.park(group),
            State::Active => {}
            State::Inactive if group.size.get() == 0 => {
                group.set(Flag::Passed, true);
                waiting |= try_sched_in(ctx, group) == State::Inactive;
            }
            State::Inactive if conflicts(ctx, group) => {
                (waiting, stopped) = (true, ctx.is_exclusive() || !packer.skip(group));
            }
            State::Inactive => {
                if packer.admits(group, ctx.active_oncpu()) {
                    match try_sched_in(ctx, group) {
                        State::Active => {
                            packer.placed(group);
                            continue;
                        }
                        State::Off => {
                            queue.park(group);
                            continue;
                        }
                        State::Inactive => packer.refused(group, is_alone(ctx)),
                    }
                } else {
                    ctx.count(Stat::GroupsSkipped, 1);
                }
                (waiting, stopped) = (true, !packer.pass(ctx, group, ctx.active_oncpu()));
            }
        }
        if stopped {
            ctx.count(Stat::WalksStoppedEarly, 1);
            break;
        }
    }
    if waiting {
        leave_waiting(ctx);
        if has_watched {
            for_each_queue(ctx, Class::Flexible, |_, queue| {
                serve_watched(ctx, queue, stopped)
            });
        }
    }
}

/// Whether no flexible group holds a counter.
fn is_alone<'a>(ctx: &impl PmuOps<'a>) -> bool {
    !ctx.rival_is_active()
        && ctx
            .active(Class::Flexible)
            .all(|group| group.size.get() == 0)
}

/// Does for a queue's watched groups what a walk that has `stopped` early would have done.
#[inline(never)]
pub(super) fn serve_watched<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>, stopped: bool) {
    for group in queue.watched().iter() {
        if stopped && group.state() == State::Inactive && group.size.get() == 0 {
            ctx.with_pmu_disabled(|| try_sched_in(ctx, group));
        }
        tend(ctx, queue, group);
    }
}

/// Ends the turns that are over and chooses the next window. No flexible group may be on.
#[inline(never)]
pub(super) fn plan<'a>(ctx: &impl PmuOps<'a>) {
    turn::end_turns(ctx);
    fill(ctx, Mode::Plan);
    ctx.index().planned.set(ctx.active_oncpu());
}

/// Adds the groups of a context in which none has ever had to wait, so that there are no turns to
/// keep track of. Returns `false` at the first one that needs more thought.
#[inline(always)]
fn sched_in_all<'a>(ctx: &impl PmuOps<'a>) -> bool {
    let merge = Merge::new(ctx, Class::Flexible, Links::Order, Policy::Stock);
    if !merge.has_queues || !ctx.begin_walk() {
        return true;
    }
    if ctx.is_exclusive() {
        return false;
    }
    for (_, group) in merge {
        if group.state() != State::Inactive || group.is_exclusive() || !ctx.group_sched_in(group) {
            return false;
        }
        ctx.count(Stat::GroupsPlaced, 1);
    }
    true
}

/// Places flexible groups at a switch. The timer may never find a brief task or cgroup running,
/// so this is also where their windows move on.
#[inline(always)]
pub(super) fn walk<'a>(ctx: &impl PmuOps<'a>) {
    if !ctx.index().contended.get() && sched_in_all(ctx) {
        return;
    }
    if ctx.index().contended.get() && turn::any_due(ctx) {
        plan(ctx);
    } else {
        fill(ctx, Mode::Replay);
    }
}

/// Whether the task's flexible groups precede the CPU's in the current interval.
#[inline(always)]
pub(super) fn task_goes_first<'a>(task: &impl PmuOps<'a>) -> bool {
    let share = u64::from(task.settings().task_share());
    // Spreads the task's intervals evenly over each hundred.
    share != 0 && {
        let interval = task.now().checked_div(task.interval()).unwrap_or(0);
        (interval % 100).saturating_mul(share) % 100 < share
    }
}

/// Moves the contexts that have waiting groups on by one window.
pub(super) fn rotate<'a, C: PmuOps<'a>>(cpu: Option<&C>, task: Option<&C>) {
    let task_first = task.is_some_and(task_goes_first);
    let cpu = cpu.filter(|cpu| task_first || cpu.rotate_necessary());
    if let Some(task) = task.filter(|_| task_first) {
        task.count(Stat::TaskFirstIntervals, 1);
    }
    let order = if task_first { [task, cpu] } else { [cpu, task] };
    order
        .iter()
        .flatten()
        .for_each(|&ctx| sched_out_all(ctx, Class::Flexible));
    order.iter().flatten().for_each(|&ctx| plan(ctx));
}

/// Gives counters that have come free to groups that are waiting.
pub fn refill<'a, C: PmuOps<'a>>(cpu: Option<&C>, task: Option<&C>) {
    let task_first = task.is_some_and(task_goes_first);
    let order = if task_first { [task, cpu] } else { [cpu, task] };
    for &ctx in order.iter().flatten().filter(|ctx| ctx.rotate_necessary()) {
        ctx.count(Stat::Refills, 1);
        ctx.set_rotate_necessary(false);
        ctx.with_pmu_disabled(|| fill(ctx, Mode::Plan));
        ctx.index().planned.set(ctx.active_oncpu());
    }
}

/// Deals with one group that is new, enabled or grown, and that may run here, without touching
/// the others. Returns `false` if it has a claim to counters that they hold, or has freed its own.
pub(super) fn place<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> bool {
    if !ctx.begin_walk() || group.state() == State::Off {
        return true;
    }
    if group.is_exclusive() || ctx.is_exclusive() {
        return false;
    }
    let was_active = group.state() == State::Active;
    let may_wait = group.class() == Class::Flexible
        && !was_active
        && (ctx.is_task() || !ctx.rival_is_active());
    let is_full = ctx.rotate_necessary() && ctx.active_oncpu() >= ctx.state().capacity();
    let hopeless = may_wait && is_full && group.size.get() != 0;
    let state = match hopeless {
        true => State::Inactive,
        false => ctx.with_pmu_disabled(|| resched(ctx, group)),
    };
    if state == State::Inactive && may_wait {
        leave_waiting(ctx);
        ctx.update_user_page(group);
    }
    state == State::Active || may_wait
}

/// A group that is on the PMU takes a new member only by coming off, which can turn it off.
fn resched<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> State {
    ctx.group_sched_out(group);
    match group.state() {
        State::Inactive => try_sched_in(ctx, group),
        state => state,
    }
}
