// SPDX-License-Identifier: GPL-2.0

//! What the policies ask of a PMU, as calls into the core.

use super::{
    cgroup::Cgroup,
    event::Event,
    leader::{index_slot, Leader},
    pmu_context::PmuContext,
    sharing::SharedCounters,
    storage::{self, Stamped},
};
use crate::{
    bindings,
    policy::{
        index::{group::Class, Cache, Index},
        sched::ops::{PmuOps, PmuState},
        settings::Settings,
        stat::Stat,
    },
    sys::stats::Stats,
};
use kernel::cpu::CpuId;

/// A [`PmuContext`] for the length of one hook.
pub(crate) struct SchedCtx<'a> {
    epc: PmuContext<'a>,
    index: &'a Index<'a, Leader<'a>>,
    slots: Option<SharedCounters<'a>>,
    stats: Stats,
    cpu: u32,
    settings: Settings,
    /// `PERF_SCHED_*`, as the hook got them.
    flags: u32,
}

impl<'a> SchedCtx<'a> {
    /// The context of `epc` must be adopted, or the policies will see none of its groups.
    #[inline(always)]
    pub(crate) fn new(epc: PmuContext<'a>, settings: Settings, flags: u32) -> Self {
        Self {
            epc,
            // SAFETY: The PMU context is valid and the lock guards its slot.
            index: unsafe { Stamped::get(index_slot(epc.raw.as_ptr())) },
            slots: epc.cpc().shared(),
            // SAFETY: Interrupts are off for `'a`.
            stats: unsafe { Stats::local() },
            cpu: CpuId::current().as_u32(),
            settings,
            flags,
        }
    }

    fn rival(&self) -> Option<PmuContext<'a>> {
        match self.is_task() {
            true => self.epc.cpc().cpu_epc(),
            false => self.epc.cpc().task_epc(),
        }
    }

    fn cgroup(&self) -> Option<Cgroup<'a>> {
        // SAFETY: The context is this CPU's or its task's.
        unsafe { Cgroup::running_in(self.epc.context(), self.cpu) }
    }

    pub(crate) fn epc(&self) -> PmuContext<'a> {
        self.epc
    }
}

impl<'a> PmuOps<'a> for SchedCtx<'a> {
    type Group = Leader<'a>;
    type Slots = SharedCounters<'a>;

    fn index(&self) -> &'a Index<'a, Leader<'a>> {
        self.index
    }

    fn state(&self) -> &'a PmuState {
        // SAFETY: The object is valid, and only its own CPU uses the slot, with interrupts off.
        unsafe { Stamped::get(storage::cast(field_ptr!(self.epc.cpc(), hook_data))) }
    }

    fn settings(&self) -> Settings {
        self.settings
    }

    fn count(&self, stat: Stat, amount: u64) {
        self.stats.add(stat, amount);
    }

    fn cpu(&self) -> u32 {
        self.cpu
    }

    fn is_task(&self) -> bool {
        self.epc.raw.as_ptr() != field_ptr!(self.epc.cpc(), epc)
    }

    #[inline(always)]
    fn cgroups(&self) -> impl Iterator<Item = &'a Cache<'a, Leader<'a>>> {
        let mut cgroups = self.cgroup().map(|cgroup| cgroup.with_groups(None));
        core::iter::from_fn(move || Some(cgroups.as_mut()?.next()?.cache))
    }

    fn running_cgroup(&self) -> u64 {
        // SAFETY: It is this CPU's context, which is locked with its task's.
        let cgroup = unsafe { Cgroup::running_in(self.epc.cpc().cpuctx().context(), self.cpu) };
        cgroup.map_or(0, Cgroup::id)
    }

    fn rotate_disable(&self) -> bool {
        field!(self.epc.context(), rotate_disable) != 0
    }

    fn now(&self) -> u64 {
        field!(self.epc.context(), time.stamp)
    }

    fn interval(&self) -> u64 {
        field!(self.epc.cpc(), hrtimer_interval) as u64
    }

    fn active_oncpu(&self) -> u8 {
        (field!(self.epc.cpc(), active_oncpu) as u32).min(u8::MAX.into()) as u8
    }

    fn is_exclusive(&self) -> bool {
        field!(self.epc.cpc(), exclusive) != 0
    }

    #[inline(always)]
    fn active(&self, class: Class) -> impl Iterator<Item = Leader<'a>> {
        self.epc.active(class)
    }

    #[inline(always)]
    fn rival_active(&self, class: Class) -> impl Iterator<Item = Leader<'a>> {
        let mut groups = self.rival().map(|rival| rival.active(class));
        core::iter::from_fn(move || groups.as_mut()?.next())
    }

    fn rival_rotate_necessary(&self) -> bool {
        self.rival()
            .is_some_and(|rival| field!(rival, rotate_necessary) != 0)
    }

    fn slots(&self) -> Option<SharedCounters<'a>> {
        self.slots
    }

    fn residents(&self) -> impl Iterator<Item = Leader<'a>> {
        let slots = self.slots.filter(|_| !self.is_task());
        let of_cgroups = slots.and_then(|_| self.cgroup()).into_iter();
        let of_cpu = slots.into_iter().flat_map(SharedCounters::cpu_residents);
        of_cpu.chain(of_cgroups.flat_map(Cgroup::residents))
    }

    fn begin_walk(&self) -> bool {
        // SAFETY: The context is locked and runs on this CPU.
        unsafe { bindings::perf_hook_begin_walk(self.epc.raw.as_ptr(), self.flags) }
    }

    #[inline(always)]
    fn batch<R>(&self, work: impl FnOnce() -> R) -> R {
        let cpc = self.epc.cpc().raw.as_ptr();
        // SAFETY: The object is this CPU's, and interrupts are off.
        unsafe { bindings::perf_hook_batch_begin(cpc) };
        let result = work();
        // SAFETY: As above, and it pairs with that call.
        unsafe { bindings::perf_hook_batch_end(cpc) };
        result
    }

    fn group_sched_in(&self, group: Leader<'a>) -> bool {
        // SAFETY: The group is valid and its context locked. The core checks the rest.
        unsafe { bindings::perf_hook_group_sched_in(group.as_ptr()) }
    }

    fn group_sched_out(&self, group: Leader<'a>) {
        // SAFETY: The group is valid and its context locked. The core checks the rest.
        unsafe { bindings::perf_hook_group_sched_out(group.as_ptr()) }
    }

    fn is_lazy(&self) -> bool {
        let ours = &raw mut bindings::__this_module;
        let pmu = field!(self.epc, pmu);
        // SAFETY: A PMU outlives its contexts. This module has only the one.
        cfg!(CONFIG_X86_CPU_RESCTRL) && unsafe { (*pmu).module } == ours
    }

    fn replace(&self, old: Leader<'a>, new: Leader<'a>) -> bool {
        #[cfg(CONFIG_X86_CPU_RESCTRL)]
        // SAFETY: The groups are valid and their context locked. The core checks the rest.
        return unsafe { bindings::perf_lazy_replace(old.as_ptr(), new.as_ptr()) };
        #[cfg(not(CONFIG_X86_CPU_RESCTRL))]
        {
            let _ = (old, new);
            false
        }
    }

    fn subscribe(&self, group: Leader<'a>) -> bool {
        // SAFETY: The group is valid and its context locked. The core checks the rest.
        unsafe { bindings::perf_hook_group_subscribe(group.as_ptr()) }
    }

    fn subscribe_singles(&self, groups: &[Leader<'a>]) -> usize {
        let (cpc, count) = (self.epc.cpc().raw.as_ptr(), groups.len() as u32);
        // SAFETY: A `Leader` is a pointer to a valid event whose context is locked, and there are at
        // least `count`. The core checks the rest.
        unsafe { bindings::perf_hook_task_subscribe(cpc, groups.as_ptr().cast(), count) as usize }
    }

    fn start_counter(&self, slot: u32, member: Event<'a>) -> bool {
        // SAFETY: The event is valid and its context locked. The core checks the rest.
        unsafe { bindings::perf_hook_counter_start(slot, member.raw.as_ptr()) }
    }

    fn stop_counter(&self, warm_slot: u32) {
        // SAFETY: The core checks all that it needs.
        unsafe { bindings::perf_hook_counter_stop(warm_slot) }
    }

    fn move_counters(&self) -> bool {
        // SAFETY: The core checks all that it needs.
        unsafe { bindings::perf_hook_counters_move() }
    }

    fn set_error_state(&self, group: Leader<'a>) {
        // SAFETY: The group is valid and its context locked. The core checks the rest.
        unsafe { bindings::perf_hook_group_error(group.as_ptr()) }
    }

    fn update_user_page(&self, group: Leader<'a>) {
        // SAFETY: The group's context is locked.
        unsafe { bindings::perf_hook_group_update_userpage(group.as_ptr()) }
    }

    fn rotate_necessary(&self) -> bool {
        field!(self.epc, rotate_necessary) != 0
    }

    fn set_rotate_necessary(&self, waiting: bool) {
        let flag = field_ptr!(self.epc, rotate_necessary);
        // SAFETY: The context's lock guards the field.
        unsafe { flag.write(waiting.into()) }
    }

    fn hasten_timer(&self, ns: u64) {
        // SAFETY: The object is this CPU's.
        unsafe { bindings::perf_hook_hasten_timer(self.epc.cpc().raw.as_ptr(), ns) }
    }

    fn start_timer(&self) {
        // Only this CPU changes `hrtimer_active`, with interrupts off.
        if field!(self.epc.cpc(), hrtimer_active) == 0 {
            // SAFETY: The object is this CPU's.
            unsafe { bindings::perf_hook_start_timer(self.epc.cpc().raw.as_ptr()) }
        }
    }
}
