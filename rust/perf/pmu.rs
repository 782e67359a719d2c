// SPDX-License-Identifier: GPL-2.0

//! One PMU on this CPU, and the contexts that compete for it.

use super::{
    cgroup::Cgroup,
    context::{self, Context},
    cpu::Cpu,
    leader::{index_slot, Leader},
    stats::Stats,
    storage::{self, Stamped},
    twin,
};
use crate::{
    bindings::{self, perf_cpu_pmu_context, perf_event_pmu_context},
    policy::{
        context::{PmuContext, PmuState},
        group::Class,
        index::{Home, Index},
        settings::Settings,
        stat::Stat,
    },
};
use core::ptr::NonNull;
use kernel::cpu::CpuId;

/// # Invariants
///
/// The `perf_cpu_pmu_context` is that of the [`Cpu`], and is valid for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Pmu<'a>(pub(super) NonNull<perf_cpu_pmu_context>, pub(crate) Cpu<'a>);

impl<'a> Pmu<'a> {
    /// # Safety
    ///
    /// The arguments must meet the type's invariants.
    #[inline(always)]
    pub(super) unsafe fn new(cpu: Cpu<'a>, cpc: *mut perf_cpu_pmu_context) -> Self {
        // SAFETY: A valid object is not null.
        Self(unsafe { NonNull::new_unchecked(cpc) }, cpu)
    }

    /// The CPU's share of the PMU, if it has events there.
    #[inline(always)]
    pub(crate) fn cpu_share(self) -> Option<Share<'a>> {
        (field!(self, epc.nr_events) != 0)
            // SAFETY: A PMU context with events belongs to the CPU's context, which is locked.
            .then(|| unsafe { Share::new(self, field_ptr!(self, epc)) })
    }

    /// The running task's share of the PMU, if it has groups for this CPU.
    #[inline(always)]
    pub(crate) fn task_share(self) -> Option<Share<'a>> {
        let epc = field!(self, task_epc);
        // SAFETY: `task_epc` belongs to the CPU's task context, which is locked.
        (!epc.is_null()).then(|| unsafe { Share::new(self, epc) })
    }

    pub(crate) fn trace_rotate(self, next: Option<u64>) {
        // SAFETY: The object is valid.
        unsafe { bindings::rust_perf_trace_rotate(self.0.as_ptr(), next.map_or(-1, |n| n as i64)) }
    }

    #[inline(always)]
    pub(crate) fn trace_cgroup_switch(self, next: Cgroup<'a>, way: Stat) {
        let (cpc, next, way) = (self.0.as_ptr(), next.as_ptr(), way.name());
        // SAFETY: The objects are valid, and the shim reads no more than the length given.
        unsafe { bindings::rust_perf_trace_cgroup_switch(cpc, next, way.as_ptr(), way.len()) }
    }
}

/// The groups that one context has for a [`Pmu`].
///
/// # Invariants
///
/// The PMU context is valid for `'a`, is for that PMU, and belongs to the context of the CPU or
/// of the task that runs there.
#[derive(Clone, Copy)]
pub(crate) struct Share<'a>(NonNull<perf_event_pmu_context>, pub(crate) Pmu<'a>);

impl<'a> Share<'a> {
    /// # Safety
    ///
    /// The arguments must meet the type's invariants.
    #[inline(always)]
    pub(super) unsafe fn new(pmu: Pmu<'a>, epc: *mut perf_event_pmu_context) -> Self {
        // SAFETY: A valid object is not null.
        Self(unsafe { NonNull::new_unchecked(epc) }, pmu)
    }

    #[inline(always)]
    pub(crate) fn context(self) -> Context<'a> {
        let ctx = field!(self, ctx);
        // SAFETY: Both contexts that it may belong to are locked.
        unsafe { Context::new(ctx) }
    }

    #[inline(always)]
    fn active(self, class: Class) -> impl Iterator<Item = Leader<'a>> {
        // SAFETY: The PMU context is valid, and both contexts that it may belong to are locked.
        unsafe { context::active_groups(self.0.as_ptr(), class) }
    }

    /// Whether any of the groups is on the PMU.
    pub(crate) fn is_active(self) -> bool {
        Class::BOTH
            .into_iter()
            .any(|class| self.active(class).next().is_some())
    }

    /// What the policies need to schedule this share, whose context must be adopted.
    #[inline(always)]
    pub(crate) fn schedule(self, settings: Settings, flags: u32) -> Walk<'a> {
        Walk {
            share: self,
            // SAFETY: The PMU context is valid and the lock guards its slot.
            index: unsafe { Stamped::get(index_slot(self.0.as_ptr())) },
            // SAFETY: Interrupts are off for `'a`.
            stats: unsafe { Stats::local() },
            cpu: CpuId::current().as_u32(),
            settings,
            flags,
        }
    }

    #[inline(always)]
    pub(crate) fn trace_sched_in(self, class: Class) {
        let (cpc, epc) = (self.1 .0.as_ptr(), self.0.as_ptr());
        // SAFETY: The objects are valid.
        unsafe { bindings::rust_perf_trace_sched_in(cpc, epc, class == Class::Pinned) }
    }
}

/// A [`Share`] for the length of one hook.
pub(crate) struct Walk<'a> {
    pub(crate) share: Share<'a>,
    index: &'a Index<'a, Leader<'a>>,
    stats: Stats,
    cpu: u32,
    settings: Settings,
    /// `PERF_SCHED_*`, as the hook got them.
    flags: u32,
}

impl<'a> PmuContext<'a> for Walk<'a> {
    type Group = Leader<'a>;

    #[inline(always)]
    fn index(&self) -> &'a Index<'a, Leader<'a>> {
        self.index
    }

    #[inline(always)]
    fn state(&self) -> &'a PmuState {
        // SAFETY: The object is valid, and only its own CPU uses the slot, with interrupts off.
        unsafe { Stamped::get(storage::cast(field_ptr!(self.share.1, hook_data))) }
    }

    #[inline(always)]
    fn settings(&self) -> Settings {
        self.settings
    }

    #[inline(always)]
    fn count(&self, stat: Stat, amount: u64) {
        self.stats.add(stat, amount);
    }

    #[inline(always)]
    fn cpu(&self) -> u32 {
        self.cpu
    }

    #[inline(always)]
    fn is_task(&self) -> bool {
        self.share.0.as_ptr() != field_ptr!(self.share.1, epc)
    }

    #[inline(always)]
    fn cgroups(&self) -> impl Iterator<Item = &'a Home<'a, Leader<'a>>> {
        // SAFETY: The context is this CPU's or its task's.
        let running = unsafe { Cgroup::running_in(self.share.context(), self.cpu) };
        let mut homes = running.map(|cgroup| cgroup.homes(None));
        core::iter::from_fn(move || homes.as_mut()?.next())
    }

    fn is_held(&self) -> bool {
        field!(self.share.context(), rotate_disable) != 0
    }

    fn now(&self) -> u64 {
        field!(self.share.context(), time.stamp)
    }

    #[inline(always)]
    fn interval(&self) -> u64 {
        field!(self.share.1, hrtimer_interval) as u64
    }

    #[inline(always)]
    fn occupied(&self) -> u8 {
        // One short of the value that stands for "unknown".
        (field!(self.share.1, active_oncpu) as u32).min(254) as u8
    }

    #[inline(always)]
    fn is_exclusive(&self) -> bool {
        field!(self.share.1, exclusive) != 0
    }

    /// True of the CPU's own counters. Other PMUs may draw on something that CPUs share.
    fn is_predictable(&self) -> bool {
        let pmu = field!(self.share, pmu);
        // SAFETY: A PMU outlives its contexts, and these fields are set when it registers.
        let (kind, capabilities) = unsafe { ((*pmu).type_ as u32, (*pmu).capabilities as u32) };
        kind == bindings::PERF_TYPE_RAW
            || capabilities & bindings::PERF_PMU_CAP_EXTENDED_HW_TYPE != 0
    }

    #[inline(always)]
    fn active(&self, class: Class) -> impl Iterator<Item = Leader<'a>> {
        self.share.active(class)
    }

    #[inline(always)]
    fn rival_is_active(&self) -> bool {
        let pmu = self.share.1;
        let rival = if self.is_task() {
            pmu.cpu_share()
        } else {
            pmu.task_share()
        };
        rival.is_some_and(|rival| rival.active(Class::Flexible).next().is_some())
    }

    #[inline(always)]
    fn begin_walk(&self) -> bool {
        // SAFETY: The share's context is locked and runs on this CPU.
        unsafe { bindings::perf_hook_begin_walk(self.share.0.as_ptr(), self.flags) }
    }

    #[inline(always)]
    fn paused<R>(&self, work: impl FnOnce() -> R) -> R {
        let pmu = field!(self.share, pmu);
        // SAFETY: The PMU is valid and interrupts are off.
        unsafe { bindings::perf_pmu_disable(pmu) };
        let result = work();
        // SAFETY: As above, and it pairs with that call.
        unsafe { bindings::perf_pmu_enable(pmu) };
        result
    }

    #[inline(always)]
    fn add(&self, group: Leader<'a>) -> bool {
        // SAFETY: The group is valid and its context locked. The core checks the rest.
        unsafe { bindings::perf_hook_group_sched_in(group.as_ptr()) }
    }

    #[inline(always)]
    fn remove(&self, group: Leader<'a>) {
        // SAFETY: The group is valid and its context locked. The core checks the rest.
        unsafe { bindings::perf_hook_group_sched_out(group.as_ptr()) }
    }

    #[inline(always)]
    fn hand_over(&self, from: Leader<'a>, to: Leader<'a>) -> Result<(), Stat> {
        // SAFETY: The groups are valid and their contexts locked. The core checks the rest.
        let done = unsafe { bindings::perf_hook_group_try_handover(from.as_ptr(), to.as_ptr()) };
        done.then_some(())
            .ok_or_else(|| twin::refusal(from.event(), to.event()))
    }

    fn fail(&self, group: Leader<'a>) {
        // SAFETY: The group is valid and its context locked. The core checks the rest.
        unsafe { bindings::perf_hook_group_error(group.as_ptr()) }
    }

    fn update_user_page(&self, group: Leader<'a>) {
        // SAFETY: The group's context is locked.
        unsafe { bindings::perf_hook_group_update_userpage(group.as_ptr()) }
    }

    #[inline(always)]
    fn is_waiting(&self) -> bool {
        field!(self.share, rotate_necessary) != 0
    }

    #[inline(always)]
    fn set_waiting(&self, waiting: bool) {
        let flag = field_ptr!(self.share, rotate_necessary);
        // SAFETY: The context's lock guards the field.
        unsafe { flag.write(waiting.into()) }
    }

    #[inline(always)]
    fn start_timer(&self) {
        // Only this CPU changes `hrtimer_active`, with interrupts off.
        if field!(self.share.1, hrtimer_active) == 0 {
            // SAFETY: The object is this CPU's.
            unsafe { bindings::perf_hook_start_timer(self.share.1 .0.as_ptr()) }
        }
    }
}
