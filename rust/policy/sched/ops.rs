// SPDX-License-Identifier: GPL-2.0

//! What the policies need of a PMU, and the steps that they all share.

use super::{
    counters::Outline,
    slots::{self, Slots},
    stagger::Stagger,
};
use crate::policy::{
    index::{
        group::{Class, Coarse, Flag, Group},
        kinds::mix,
        queue::Queue,
        Cache, Index, View,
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
    /// What the last task to arrive found on the PMU, and its [`occupancy`]. Zero if the CPU has
    /// added any group since.
    pub(super) found: Cell<Outline>,
    pub(super) found_in: Cell<u64>,
    /// What was on the PMU, and what was asked for, when the driver last refused to start a counter.
    pub(super) refused: Cell<u64>,
    /// The PMU as the C core's walk of the CPU's groups would leave it, if that is known.
    pub(super) leftover: Cell<Option<Outline>>,
    /// That walk would leave groups waiting.
    pub(super) core_multiplexes: Cell<bool>,
    /// While sharing keeps all of the CPU's groups on, a hash of when and for which that was.
    pub(super) leftover_for: Cell<u32>,
    /// The CPU's groups have left room for what the task is due of that.
    pub(super) has_made_room: Cell<bool>,
    /// A task has competed with waiting groups of the CPU, so the C core's order matters.
    pub(super) follows_core: Cell<bool>,
    /// When that order last moved on.
    pub(super) core_rotated_at: Cell<Coarse>,
    /// For some cgroups, the low half of the ID and how much of their time away it has made up for.
    pub(super) absences: [Cell<(u32, Coarse)>; 5],
    /// For how long in this turn no group of the CPU has waited, and up to when that is known.
    pub(super) calm: Cell<Coarse>,
    pub(super) calm_until: Cell<Coarse>,
    /// When a task last took counters from the CPU's groups.
    pub(super) displaced_at: Cell<Coarse>,
    /// How many refills have put groups on, and since when.
    pub(super) refills: Cell<u8>,
    pub(super) refills_since: Cell<Coarse>,
}

impl PmuState {
    /// The CPU's groups that compete have changed.
    pub(super) fn forget_leftover(&self) {
        self.leftover.set(None);
        self.leftover_for.set(0);
        self.has_made_room.set(false);
    }
}

/// An event in one of the groups of `C`.
pub type Member<'a, C> = <<C as PmuOps<'a>>::Group as Group<'a>>::Member;

/// The groups that one task, or this CPU, has for one PMU, with that PMU on this CPU. The names
/// are those of the core's functions and fields.
pub trait PmuOps<'a> {
    type Group: Group<'a>;
    type Slots: Slots;

    fn index(&self) -> &'a Index<'a, Self::Group>;
    fn state(&self) -> &'a PmuState;
    fn settings(&self) -> Settings;
    fn count(&self, stat: Stat, amount: u64);

    fn cpu(&self) -> u32;
    fn is_task(&self) -> bool;
    /// The caches of the running cgroup and its ancestors. A task's context has none.
    fn cgroups(&self) -> impl Iterator<Item = &'a Cache<'a, Self::Group>>;
    /// The ID of the running cgroup, for a task too. Zero if the CPU has no cgroup events.
    fn running_cgroup(&self) -> u64;
    /// A child is copying the groups, so their order must stay.
    fn rotate_disable(&self) -> bool;
    /// Nanoseconds on a clock that never stops, as of the context's last change.
    fn now(&self) -> u64;
    /// The multiplexing interval in ns.
    fn interval(&self) -> u64;

    /// How many events of any context have a counter to themselves.
    fn active_oncpu(&self) -> u8;
    /// An exclusive group is on the PMU.
    fn is_exclusive(&self) -> bool;
    /// The groups on the PMU but for residents, oldest first. The one that was yielded last may be
    /// taken off.
    fn active(&self, class: Class) -> impl Iterator<Item = Self::Group>;
    /// Those of the other context: the CPU's for a task, and the task's for the CPU.
    fn rival_active(&self, class: Class) -> impl Iterator<Item = Self::Group>;
    fn rival_rotate_necessary(&self) -> bool;

    /// `None` while counters are not shared.
    fn slots(&self) -> Option<Self::Slots>;
    /// The residents that are counting, like [`Self::active`]. A task has none.
    fn residents(&self) -> impl Iterator<Item = Self::Group>;

    fn rival_is_active(&self) -> bool {
        self.rival_active(Class::Flexible).next().is_some()
            || self.is_task() && self.slots().is_some_and(|slots| slots.residents() != 0)
    }

    /// Must precede [`Self::group_sched_in`] and [`Self::subscribe`], and says whether they are allowed.
    fn begin_walk(&self) -> bool;
    /// Runs `work` as a batch, outside which nothing goes on or off. The PMU is stopped from the
    /// first call to the driver.
    fn batch<R>(&self, work: impl FnOnce() -> R) -> R;
    /// Tries to put an inactive group on the PMU. If it does not fit, the members that went on
    /// come off again as in [`Self::group_sched_out`].
    fn group_sched_in(&self, group: Self::Group) -> bool;
    /// Takes a group off the PMU, if it is on. Any member that has a disable pending is then off,
    /// the leader too. After the CPU's last enabled cgroup event, no cgroup counts as running.
    fn group_sched_out(&self, group: Self::Group);
    /// Whether the PMU has RMIDs in place of counters.
    fn is_lazy(&self) -> bool;
    /// In a cgroup switch on such a PMU, tries to take the flexible group `old` off and put `new` on,
    /// both or neither. It needs no batch.
    fn replace(&self, old: Self::Group, new: Self::Group) -> bool;
    /// Puts an inactive group on the counters of its kinds, if they are all running and its enabled
    /// members may share.
    fn subscribe(&self, group: Self::Group) -> bool;
    /// [`Self::subscribe`] for a task's flexible groups, up to one that has siblings, is not inactive,
    /// or fails. Returns how many went on.
    fn subscribe_singles(&self, groups: &[Self::Group]) -> usize;
    /// Asks the driver to count the kind of an enabled `member` of an inactive group, in a free slot
    /// or in a warm one with the same counters. The slot is then warm.
    fn start_counter(&self, slot: u32, member: Member<'a, Self>) -> bool;
    fn stop_counter(&self, warm_slot: u32);
    /// Moves shared counters to their dedicated ones. Returns whether any has moved.
    fn move_counters(&self) -> bool;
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
        ctx.state().found_in.set(0);
    }
    may_run
}

/// Whether no event of any context is counting.
pub(super) fn is_empty<'a>(ctx: &impl PmuOps<'a>) -> bool {
    ctx.active_oncpu() == 0 && ctx.slots().is_none_or(|slots| slots.live() == 0)
}

/// A hash of how many events have their own counters, and of the kinds in the slots of `mask`.
fn occupancy_of<'a, C: PmuOps<'a>>(ctx: &C, slots: C::Slots, mask: u32) -> u64 {
    slots::each(mask).fold(ctx.active_oncpu().into(), |hash, slot| {
        mix(hash, slots.kind(slot))
    })
}

/// A hash of what is counting.
pub(super) fn occupancy<'a>(ctx: &impl PmuOps<'a>) -> u64 {
    let shared = ctx.slots().map(|all| occupancy_of(ctx, all, all.live()));
    shared.unwrap_or(ctx.active_oncpu().into())
}

/// The view in which just the slots of `mask` are live. Those are its low bits.
#[inline(never)]
pub(super) fn view_of<'a, C: PmuOps<'a>>(ctx: &C, slots: C::Slots, mask: u32) -> View {
    let hash = mix(
        occupancy_of(ctx, slots, mask),
        ctx.index().turns.get().into(),
    );
    View((hash >> slots::SLOTS << slots::SLOTS) | (1 << slots::SLOTS) | u64::from(mask))
}

/// Whether the PMU is as the last walk left it that left groups waiting.
pub(super) fn is_unchanged<'a>(ctx: &impl PmuOps<'a>) -> bool {
    let view = ctx.slots().map(|all| view_of(ctx, all, all.live()));
    view == Some(ctx.index().view.get())
}

fn has_residents<'a>(ctx: &impl PmuOps<'a>) -> bool {
    !ctx.is_task() && ctx.slots().is_some_and(|slots| slots.residents() != 0)
}

/// The flexible groups of the context that are counting.
pub(super) fn running<'a, C: PmuOps<'a>>(
    ctx: &C,
) -> impl Iterator<Item = C::Group> + use<'_, 'a, C> {
    ctx.active(Class::Flexible).chain(ctx.residents())
}

fn any_is_on<'a>(ctx: &impl PmuOps<'a>, class: Class) -> bool {
    ctx.active(class).next().is_some() || class == Class::Flexible && has_residents(ctx)
}

/// Whether any flexible group of the context has a counter.
pub(super) fn holds_counters<'a>(ctx: &impl PmuOps<'a>) -> bool {
    has_residents(ctx) || (ctx.active(Class::Flexible)).any(|group| group.size.get() != 0)
}

/// `group` has found no room. If no flexible group has a counter, that is worth telling.
#[cold]
pub(super) fn note_no_room<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) {
    if !ctx.is_exclusive() && !ctx.rival_is_active() && !holds_counters(ctx) {
        group.set(Flag::Blocked, !is_empty(ctx));
        group.set(Flag::Unfit, is_empty(ctx));
    }
}

/// Whether an exclusive group, this one or another, keeps a hardware group off the PMU.
pub(super) fn conflicts<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> bool {
    ctx.is_exclusive() || group.is_exclusive() && any_is_on(ctx, group.class())
}

pub(super) fn sched_out_all<'a>(ctx: &impl PmuOps<'a>, class: Class) {
    ctx.active(class)
        .for_each(|group| ctx.group_sched_out(group));
    if class == Class::Flexible {
        if has_residents(ctx) {
            ctx.residents().for_each(|group| ctx.group_sched_out(group));
        }
        ctx.set_rotate_necessary(false);
    }
}

/// Records that groups were left waiting, and why, and sees to it that they get a turn.
#[inline(always)]
pub(super) fn leave_waiting<'a>(ctx: &impl PmuOps<'a>) {
    let obstacle = if ctx.is_exclusive() {
        Status::ExclusiveConflict
    } else if any_is_on(ctx, Class::Flexible) {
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
    if let Some(slots) = ctx.slots() {
        ctx.index().view.set(view_of(ctx, slots, slots.live()));
    }
    ctx.set_rotate_necessary(true);
    if ctx.settings().rotation() {
        ctx.start_timer();
    }
    if !ctx.is_task() {
        ctx.state().forget_leftover();
    }
}
