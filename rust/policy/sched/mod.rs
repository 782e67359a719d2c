// SPDX-License-Identifier: GPL-2.0

//! Which groups get the counters. This file chooses between the policies, `stock` and `fair`.
//! Under both, pinned groups precede flexible ones, and the CPU's precede the task's.
//!
//! Each file uses the index and only those below it in this order: [`cgroup_switch`], this one,
//! the two policies, `merge`, `program`, `plan`, [`ops`], [`slots`], [`counters`], [`stagger`].
//! The others use the index alone.

pub mod cgroup_switch;
pub mod counters;
pub mod explain;
mod fair;
pub mod inherit;
mod merge;
pub mod mixed;
pub mod ops;
mod plan;
mod program;
pub mod slots;
pub mod stagger;
mod stock;

use crate::policy::{
    index::group::{Class, Group, State},
    settings::{Policy, Settings},
    stat::Stat,
};
use fair::turn;
use ops::{sched_out_all, PmuOps};

/// Places the groups of one class, none of which is on the PMU, within a batch.
#[inline(always)]
pub fn sched_in<'a>(ctx: &impl PmuOps<'a>, class: Class) {
    ctx.count(Stat::SchedIns, 1);
    match (class, ctx.settings().policy()) {
        (Class::Pinned, _) => stock::walk_pinned(ctx),
        (Class::Flexible, Policy::Stock) => stock::walk(ctx),
        (Class::Flexible, Policy::Fair) => fair::walk(ctx),
    }
}

/// [`sched_in`] for the paths on which it is not worth inlining.
#[inline(never)]
pub fn sched_in_rarely<'a>(ctx: &impl PmuOps<'a>, class: Class) {
    sched_in(ctx, class);
}

/// Whether [`sched_in_ahead`] is due instead of [`sched_in`].
#[inline(always)]
pub fn overtakes<'a>(ctx: &impl PmuOps<'a>, class: Class) -> bool {
    ctx.settings().task_share() != 0
        && ctx.settings().policy() == Policy::Fair
        && class == Class::Flexible
        && ctx.is_task()
        && ctx.rival_is_active()
        && turn::task_goes_first(ctx)
}

/// Places a task's flexible groups ahead of the CPU's.
#[cold]
pub fn sched_in_ahead<'a, C: PmuOps<'a>>(cpu: &C, task: &C) {
    sched_out_all(cpu, Class::Flexible);
    sched_in_rarely(task, Class::Flexible);
    sched_in_rarely(cpu, Class::Flexible);
}

/// Whether [`make_room`] is due, after [`sched_in`].
#[inline(always)]
pub fn wants_room<'a>(ctx: &impl PmuOps<'a>, class: Class) -> bool {
    class == Class::Flexible
        && ctx.is_task()
        && ctx.settings().policy() == Policy::Fair
        && fair::leftover::may_be_due(ctx)
}

/// Gives a task that has arrived the counters that C would. Returns whether any changed hands.
pub fn make_room<'a, C: PmuOps<'a>>(cpu: &C, task: &C) -> bool {
    fair::make_room(cpu, task)
}

/// Handles the multiplexing interrupt. Returns the nanoseconds to the next
/// one, or `None` to stop the timer.
pub fn rotate<'a, C: PmuOps<'a>>(cpu: Option<&C>, task: Option<&C>) -> Option<u64> {
    let ctx = cpu.or(task).filter(|ctx| ctx.settings().rotation())?;
    Some(ctx.batch(|| match ctx.settings().policy() {
        Policy::Stock => {
            stock::rotate(cpu, task);
            ctx.interval()
        }
        Policy::Fair => fair::rotate(ctx, cpu, task),
    }))
}

/// Whether to call [`refill`] when counters come free. `stock` waits for the next interval,
/// if there is one.
pub fn refills(settings: Settings) -> bool {
    settings.policy() == Policy::Fair || !settings.rotation()
}

/// Gives counters that have come free to groups that are waiting.
pub fn refill<'a, C: PmuOps<'a>>(cpu: Option<&C>, task: Option<&C>) {
    let Some(ctx) = cpu.or(task) else { return };
    match ctx.settings().policy() {
        Policy::Fair => fair::refill(ctx, cpu, task),
        Policy::Stock => stock::refill(cpu, task),
    }
}

/// Whether to call [`refill`] when the running task leaves, now that the groups of `cpu` have been
/// placed. `at_switch` says that this may be because the task has arrived.
#[inline(always)]
pub fn refills_after_task<'a>(cpu: &impl PmuOps<'a>, at_switch: bool) -> bool {
    let task_is_on = || {
        Class::BOTH
            .iter()
            .any(|&class| cpu.rival_active(class).next().is_some())
    };
    cpu.rotate_necessary()
        && task_is_on()
        && refills(cpu.settings())
        && (!at_switch || !cpu.settings().rotation() || fair::is_worth_refilling(cpu))
}

/// A member of `group` was opened or enabled. Returns `false` if all groups of its priority and
/// below must be placed again, as `stock` always does.
pub fn place<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group, runs_here: bool) -> bool {
    // Cgroups that this makes crowded may have run in the calm, and have paid for it.
    fair::calm::take(ctx);
    let done = ctx.settings().policy() == Policy::Fair && (!runs_here || fair::place(ctx, group));
    ctx.count(Stat::QuickPlacements, done.into());
    done
}

/// `group` is a sibling that has become a leader. If its old leader was off, nothing has left it
/// waiting and the core places nothing: it would start at the next full switch, which may never
/// come. Returns in how many nanoseconds the multiplexing timer should see to it, if at all.
pub fn promoted<'a>(group: impl Group<'a>, settings: Settings) -> Option<u64> {
    if group.state() != State::Inactive {
        return None;
    }
    group.index().unsettled.set(true);
    (settings.policy() == Policy::Fair && settings.rotation()).then(|| turn::ns(turn::SHORTEST))
}
