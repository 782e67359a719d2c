// SPDX-License-Identifier: GPL-2.0

//! What the policies need of a PMU, and the steps that they all share.

use super::stagger::Stagger;
use crate::policy::{
    index::{
        group::{end_wait, Class, Flag, Group, State, UNKNOWN},
        queue::{needs_watching, Queue},
        Cache, Index,
    },
    settings::Settings,
    stat::Stat,
    status::Status,
};
use core::cell::Cell;

/// The policies' storage for one PMU on one CPU.
#[derive(Default)]
pub struct PmuState {
    /// The most events that were seen on it when a group failed to fit. Zero if unknown.
    capacity: Cell<u8>,
    pub(super) stagger: Stagger,
}

impl PmuState {
    /// With this many events on it, the PMU has never been found to take another.
    pub(super) fn capacity(&self) -> u8 {
        Some(self.capacity.get())
            .filter(|&n| n != 0)
            .unwrap_or(UNKNOWN)
    }
}

/// Why the core does not hand counters from one group to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The driver cannot do it for one of the groups.
    Unsupported,
    /// The groups differ.
    Unlike,
}

impl From<Refusal> for Stat {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unsupported => Self::RefusedUnsupported,
            Refusal::Unlike => Self::RefusedNoTwin,
        }
    }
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
    /// Whether a group fits depends only on what else is on the PMU.
    fn is_predictable(&self) -> bool;
    /// The groups on the PMU, oldest first. The one that was yielded last may be taken off.
    fn active(&self, class: Class) -> impl Iterator<Item = Self::Group>;
    /// The other context, the CPU's for a task and the task's for the CPU, has flexible groups on.
    fn rival_is_active(&self) -> bool;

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
    /// Moves the counters of an active cgroup's group to an inactive one, or says why it cannot.
    fn hand_over(&self, from: Self::Group, to: Self::Group) -> Result<(), Refusal>;
    /// Puts an inactive pinned group into the error state, which also turns it off.
    fn set_error_state(&self, group: Self::Group);
    fn update_user_page(&self, group: Self::Group);

    /// Flexible groups are waiting for counters.
    fn rotate_necessary(&self) -> bool;
    fn set_rotate_necessary(&self, waiting: bool);
    fn start_timer(&self);
}

/// Visits the queues whose groups may run here and now.
#[inline(always)]
pub(super) fn for_each_queue<'a, C: PmuOps<'a>>(
    ctx: &C,
    class: Class,
    mut visit: impl FnMut(&'a Cache<'a, C::Group>, Queue<C::Group>),
) {
    let index = ctx.index();
    index.runs_on(ctx.cpu());
    if index.cache(Some(ctx.cpu())).is_none() {
        ctx.count(Stat::TreeSearches, 1);
    }
    let (local, any_cpu) = (index.load_cache(Some(ctx.cpu())), index.load_cache(None));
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

/// Tries to put an inactive group on the PMU, and remembers how full a PMU it does and does not
/// fit on. Returns its new state, which can be any: see [`PmuOps::group_sched_in`].
#[inline(always)]
pub(super) fn try_sched_in<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> State {
    let occupied = ctx.active_oncpu();
    if !ctx.group_sched_in(group) {
        note_failure(ctx, group);
        return group.state();
    }
    ctx.count(Stat::GroupsPlaced, 1);
    end_wait(group);
    // Nothing is known, and nothing need be, of a group that has never failed.
    if group.misfit_at.get() != UNKNOWN {
        group
            .misfit_at
            .set(group.misfit_at.get().max(occupied.saturating_add(1)));
        group.set(Flag::Unfit, false);
    }
    State::Active
}

fn note_failure<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) {
    ctx.count(Stat::GroupsFailed, 1);
    if ctx.is_predictable() {
        group.misfit_at.set(ctx.active_oncpu());
        // A larger group fails on a PMU that still has room.
        let capacity = &ctx.state().capacity;
        if group.size.get() == 1 || capacity.get() != 0 {
            capacity.set(capacity.get().max(ctx.active_oncpu()));
        }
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
}

/// Brings the user page of a watched group up to date if it is waiting, since its clock has just
/// started. Nobody reports an `munmap()`, so this is also where a group stops being watched.
pub(super) fn tend<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>, group: C::Group) {
    if !needs_watching(group) {
        queue.unwatch(group);
    } else if group.state() == State::Inactive && group.is_mapped() {
        ctx.update_user_page(group);
    }
}
