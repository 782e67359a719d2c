// SPDX-License-Identifier: GPL-2.0

//! What the policies need of a PMU, and the steps that they all share.

use super::{
    counters::{Outline, Table},
    stagger::Stagger,
};
use crate::policy::{
    index::{
        group::{end_wait, Class, Coarse, Flag, Group, State},
        queue::Queue,
        Cache, Index,
    },
    settings::Settings,
    stat::Stat,
    status::Status,
};
use core::cell::Cell;

/// The policies' storage for one PMU on one CPU. Its times are those of [`PmuOps::now`].
#[derive(Default)]
pub struct PmuState {
    pub(super) stagger: Stagger,
    /// What the last task to arrive found on the PMU, and how many events that was. Zero if the CPU
    /// has added any since.
    found: Cell<Outline>,
    found_events: Cell<u8>,
    /// The PMU as the C core's walk of the CPU's groups would leave it, if that is known.
    pub(super) leftover: Cell<Option<Outline>>,
    /// The CPU's groups have left room for what the task is due of that.
    pub(super) has_made_room: Cell<bool>,
    /// A task has competed with waiting groups of the CPU, so the C core's order matters.
    pub(super) follows_core: Cell<bool>,
    /// When that order last moved on.
    pub(super) core_rotated_at: Cell<Coarse>,
    /// When a task last took counters from the CPU's groups.
    pub(super) displaced_at: Cell<Coarse>,
    /// How many refills have put groups on, and since when.
    pub(super) refills: Cell<u8>,
    pub(super) refills_since: Cell<Coarse>,
}

/// The groups that one task, or this CPU, has for one PMU, with that PMU on this CPU. The names
/// are those of the core's functions and fields.
pub trait PmuOps<'a> {
    type Group: Group<'a>;

    fn index(&self) -> &'a Index<'a, Self::Group>;
    fn state(&self) -> &'a PmuState;
    fn settings(&self) -> Settings;
    fn count(&self, stat: Stat, amount: u64);

    fn cpu(&self) -> u32;
    fn is_task(&self) -> bool;
    /// The caches of the running cgroup and its ancestors. A task's context has none.
    fn cgroups(&self) -> impl Iterator<Item = &'a Cache<'a, Self::Group>>;
    /// A child is copying the groups, so their order must stay.
    fn rotate_disable(&self) -> bool;
    /// Nanoseconds on a clock that never stops, as of the context's last change.
    fn now(&self) -> u64;
    /// The multiplexing interval in ns.
    fn interval(&self) -> u64;

    /// How many events of any context hold a counter.
    fn active_oncpu(&self) -> u8;
    /// An exclusive group is on the PMU.
    fn is_exclusive(&self) -> bool;
    /// The groups on the PMU, oldest first. The one that was yielded last may be taken off.
    fn active(&self, class: Class) -> impl Iterator<Item = Self::Group>;
    /// Those of the other context: the CPU's for a task, and the task's for the CPU.
    fn rival_active(&self, class: Class) -> impl Iterator<Item = Self::Group>;
    fn rival_rotate_necessary(&self) -> bool;

    fn rival_is_active(&self) -> bool {
        self.rival_active(Class::Flexible).next().is_some()
    }

    /// Must precede [`Self::group_sched_in`] and [`Self::hand_over`], and says whether they are allowed.
    fn begin_walk(&self) -> bool;
    /// Runs `work` with the PMU stopped, as [`Self::group_sched_in`] and [`Self::group_sched_out`] need.
    fn with_pmu_disabled<R>(&self, work: impl FnOnce() -> R) -> R;
    /// Tries to put an inactive group on the PMU. If it does not fit, the members that went on
    /// come off again as in [`Self::group_sched_out`].
    fn group_sched_in(&self, group: Self::Group) -> bool;
    /// Takes a group off the PMU, if it is on. Any member that has a disable pending is then off,
    /// the leader too. After the CPU's last enabled cgroup event, no cgroup counts as running.
    fn group_sched_out(&self, group: Self::Group);
    /// Moves the counters of an active cgroup's group to an inactive one, if they are twins.
    fn hand_over(&self, from: Self::Group, to: Self::Group) -> bool;
    /// Puts an inactive pinned group into the error state, which also turns it off.
    fn set_error_state(&self, group: Self::Group);
    fn update_user_page(&self, group: Self::Group);

    /// Flexible groups are waiting for counters.
    fn rotate_necessary(&self) -> bool;
    fn set_rotate_necessary(&self, waiting: bool);
    fn start_timer(&self);
    /// Has the timer expire in `ns` at the latest.
    fn hasten_timer(&self, ns: u64);
}

/// Visits the queues whose groups may run here and now.
#[inline(always)]
pub(super) fn for_each_queue<'a, C: PmuOps<'a>>(
    ctx: &C,
    class: Class,
    mut visit: impl FnMut(&'a Cache<'a, C::Group>, Queue<C::Group>),
) {
    let index = ctx.index();
    let (caches, searched) = index.run_on(ctx.cpu());
    if searched {
        ctx.count(Stat::TreeSearches, 1);
    }
    let [any_cpu, local] = caches;
    if let Some(queue) = any_cpu.sole_queue(class) {
        visit(any_cpu, queue);
    }
    if let Some(queue) = local.sole_queue(class) {
        visit(local, queue);
    }
    for cache in ctx.cgroups() {
        if let Some(queue) = cache.queue(index, class) {
            ctx.count(Stat::CgroupCacheHits, 1);
            visit(cache, queue);
        }
    }
}

/// [`PmuOps::begin_walk`]. A task can run on a kind of core that does not have this PMU.
#[inline(always)]
pub(super) fn begin<'a>(ctx: &impl PmuOps<'a>) -> bool {
    let may_run = ctx.begin_walk();
    ctx.index().set_has_pmu(may_run);
    if !ctx.is_task() {
        ctx.state().found_events.set(0);
    }
    may_run
}

/// Tries to put an inactive group on the PMU. Returns its new state, which can be any: see
/// [`PmuOps::group_sched_in`].
#[inline(always)]
pub(super) fn try_sched_in<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> State {
    if !ctx.group_sched_in(group) {
        ctx.count(Stat::GroupsFailed, 1);
        return group.state();
    }
    ctx.count(Stat::GroupsPlaced, 1);
    end_wait(group);
    State::Active
}

/// The table of the groups of `classes` that are on the PMU, in either context.
#[inline(always)]
pub(super) fn occupants<'a>(ctx: &impl PmuOps<'a>, classes: &[Class]) -> Table {
    #[inline(never)]
    fn add<'a>(ctx: &impl PmuOps<'a>, classes: &[Class], table: &mut Table) {
        for &class in classes {
            for group in ctx.active(class).chain(ctx.rival_active(class)) {
                table.admit(group);
            }
        }
    }
    let mut table = Table::default();
    if ctx.active_oncpu() != 0 {
        add(ctx, classes, &mut table);
    }
    table
}

/// [`occupants`] as a context arrives. Task after task finds the same groups of the CPU.
#[inline(always)]
pub(super) fn occupants_on_arrival<'a>(ctx: &impl PmuOps<'a>) -> Table {
    let (state, events) = (ctx.state(), ctx.active_oncpu());
    let is_bare = || {
        Class::BOTH
            .iter()
            .all(|&class| ctx.active(class).next().is_none())
    };
    if events == 0 || !ctx.is_task() || !is_bare() {
        return occupants(ctx, &Class::BOTH);
    }
    if state.found_events.replace(events) != events {
        state.found.set(occupants(ctx, &Class::BOTH).outline);
    }
    Table::from_outline(state.found.get())
}

/// Whether any flexible group of the context has a counter.
pub(super) fn holds_counters<'a>(ctx: &impl PmuOps<'a>) -> bool {
    ctx.active(Class::Flexible)
        .any(|group| group.size.get() != 0)
}

/// `group` has found no room. If no flexible group has a counter, that is worth telling.
#[cold]
pub(super) fn note_no_room<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) {
    if !ctx.is_exclusive() && !ctx.rival_is_active() && !holds_counters(ctx) {
        group.set(Flag::Blocked, ctx.active_oncpu() != 0);
        group.set(Flag::Unfit, ctx.active_oncpu() == 0);
    }
}

/// Whether an exclusive group, this one or another, keeps a hardware group off the PMU.
pub(super) fn conflicts<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> bool {
    ctx.is_exclusive() || group.is_exclusive() && ctx.active(group.class()).next().is_some()
}

pub(super) fn sched_out_all<'a>(ctx: &impl PmuOps<'a>, class: Class) {
    ctx.active(class)
        .for_each(|group| ctx.group_sched_out(group));
    if class == Class::Flexible {
        ctx.set_rotate_necessary(false);
    }
}

/// Records that groups were left waiting, and why, and sees to it that they get a turn.
#[inline(always)]
pub(super) fn leave_waiting<'a>(ctx: &impl PmuOps<'a>) {
    let obstacle = if ctx.is_exclusive() {
        Status::ExclusiveConflict
    } else if ctx.active(Class::Flexible).next().is_some() {
        Status::Waiting
    } else if !ctx.rival_is_active() {
        Status::BehindPinned
    } else if ctx.is_task() {
        Status::BehindCpu
    } else {
        Status::Waiting
    };
    ctx.index().obstacle.set(obstacle);
    ctx.index().contended.set(true);
    ctx.set_rotate_necessary(true);
    if ctx.settings().rotation() {
        ctx.start_timer();
    }
    if !ctx.is_task() {
        ctx.state().leftover.set(None);
        ctx.state().has_made_room.set(false);
    }
}
