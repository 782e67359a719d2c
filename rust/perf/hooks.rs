// SPDX-License-Identifier: GPL-2.0

//! Every way in which the perf core's scheduler calls Rust.
//!
//! `include/linux/perf_hooks.h` says what the core guarantees to each hook. Those guarantees are
//! the invariants of the handles that are made here, and each `SAFETY` comment refers to them.

use super::{
    cgroup::Cgroup,
    context::{self, Context},
    cpu::Cpu,
    event::Event,
    files::Text,
    leader::Leader,
    pmu::{Pmu, Share},
    stats::Stats,
};
use crate::{
    bindings::{
        self, perf_cpu_context as cpuctx, perf_cpu_pmu_context as cpc, perf_event,
        perf_event_context, perf_event_pmu_context,
    },
    policy::{
        group::Class,
        index::Fault,
        mixed::{Joining, Placement},
        stat::Stat,
    },
};
use core::{marker::PhantomData, mem, ptr, slice, str};
use kernel::{cpu::CpuId, error::to_result, ffi::c_void, prelude::*};

type Visit = unsafe extern "C" fn(*mut perf_event, *mut c_void);
/// bindgen makes `V` an `Option`, which kCFI does not take for C's function pointer.
type SideBand<V> = unsafe extern "C" fn(*mut perf_event_context, V, *mut c_void) -> bool;

/// What to do with the multiplexing timer.
pub(crate) enum Timer {
    ExpireIn(u64),
    Stop,
}

/// The safe side of `struct perf_sched_ops`. `false` and `None` decline, and let the core run.
pub(crate) trait Scheduler {
    /// The module's view of a context is wrong. Must call [`abort`].
    fn fault(fault: Fault);
    /// The core has refused a call and is withdrawing the hooks. [`breach`] says why.
    fn breached();

    /// `group` is the one that `event` leads, if any.
    fn event_add<'a>(event: Event<'a>, group: Option<Leader<'a>>);
    /// Only for an adopted context.
    fn event_del<'a>(event: Event<'a>, group: Option<Leader<'a>>);
    fn group_add(group: Leader<'_>);
    fn group_change(group: Leader<'_>);
    /// Returns whether there is more to do.
    fn adopt(ctx: Context<'_>) -> bool;
    fn inherit(child: Leader<'_>, parent_ticket: impl FnOnce() -> u64);
    fn inherit_done(child: Context<'_>);
    fn times_swapped<'a>(a: Event<'a>, b: Event<'a>);
    fn sched_in(share: Share<'_>, class: Class, flags: u32) -> bool;
    fn rotate(pmu: Pmu<'_>) -> Option<Timer>;
    fn place<'a>(share: Share<'a>, group: Leader<'a>) -> bool;
    fn refill(pmu: Pmu<'_>);
    /// Returns whether `refill` is due. `asked` is what [`Cpu::refill_after_task`] has left.
    fn task_left(asked: bool) -> bool;
    fn cgroup_switch<'a>(cpu: Cpu<'a>, next: Cgroup<'a>) -> bool;
    fn group_pmu(joining: Joining) -> Option<(Placement, Option<Stat>)>;
    fn side_band() -> bool;
    fn show(event: Event<'_>, out: &mut Text<'_>);
}

/// Counts something that happened in a hook, which the context proves.
pub(crate) fn count(_: Context<'_>, stat: Stat) {
    // SAFETY: Interrupts are off while a context is locked.
    unsafe { Stats::local() }.inc(stat);
}

/// Counts from a hook that may be preempted.
fn count_preemptible(stat: Stat) {
    use super::stats::Counter;
    // SAFETY: The index is in range, by the contract of `Counter`.
    unsafe { bindings::rust_perf_stat_inc(stat.index() as u32) }
}

/// Gives scheduling back to the core at once, and has [`super::files::Files::report`] called.
pub(crate) fn abort() {
    // SAFETY: These may be called in any context.
    unsafe {
        bindings::perf_sched_abort();
        bindings::rust_perf_report_later();
    }
}

/// The first precondition of the core that the module has broken.
pub(crate) fn breach() -> Option<&'static str> {
    // SAFETY: The variable is always valid, and the core changes it atomically.
    let reason = unsafe { (&raw const bindings::perf_sched_breach).read_volatile() };
    if reason.is_null() {
        return None;
    }
    // SAFETY: It points to a string literal of the core. `CStr::from_ptr` could panic.
    str::from_utf8(unsafe { slice::from_raw_parts(reason, kernel::bindings::strlen(reason)) }).ok()
}

/// Traces a fallback whose reason is `head` and then `tail`.
pub(crate) fn trace_fallback(head: &str, tail: &str) {
    let mut reason = [0u8; 80];
    let text = [head, tail].into_iter().flat_map(str::bytes);
    reason
        .iter_mut()
        .take(79)
        .zip(text)
        .for_each(|(to, from)| *to = from);
    // SAFETY: The last byte is a NUL.
    unsafe { bindings::rust_perf_trace_fallback(reason.as_ptr()) }
}

/// Places every CPU's flexible groups anew. Sleeps.
pub(crate) fn reschedule_all() {
    kernel::task::might_sleep();
    // SAFETY: We are in process context.
    unsafe { bindings::perf_sched_resched_all() }
}

/// Calls `visit` for every event that is in a context, with interrupts off. Sleeps.
///
/// # Safety
///
/// This is no hook, so the indexes may have missed changes. `visit` may use one only after it has
/// seen that the hooks are still in force.
pub(crate) unsafe fn for_each_event(mut visit: &mut dyn FnMut(Event<'_>)) {
    /// # Safety
    ///
    /// Only for the core to call, as below.
    unsafe extern "C" fn call(event: *mut perf_event, visit: *mut c_void) {
        // SAFETY: `visit` is what is passed below, and the core has locked the event's context.
        unsafe { (*visit.cast::<&mut dyn FnMut(Event<'_>)>())(Event::new(event)) }
    }
    // SAFETY: We are in process context, and `visit` outlives the call.
    unsafe { bindings::perf_sched_visit_all_events(Some(call), (&raw mut visit).cast()) }
}

/// While this exists, `T` schedules.
pub(crate) struct Registration<T: Scheduler>(&'static bindings::perf_sched_ops, PhantomData<T>);

// SAFETY: It holds only a pointer to constant data, and any task may unregister.
unsafe impl<T: Scheduler> Send for Registration<T> {}
// SAFETY: A shared reference allows nothing.
unsafe impl<T: Scheduler> Sync for Registration<T> {}

impl<T: Scheduler> Drop for Registration<T> {
    fn drop(&mut self) {
        // SAFETY: `new` registered these. Afterwards no hook runs, so none can ask for a report.
        unsafe {
            bindings::perf_sched_unregister(self.0);
            bindings::rust_perf_report_sync();
        }
    }
}

// Only the core may call the hooks, with the guarantees that `perf_hooks.h` gives each.
#[allow(clippy::missing_safety_doc)]
impl<T: Scheduler> Registration<T> {
    /// The version of the hook interface that this file is written for.
    const VERSION: u32 = 1;

    pub(crate) fn new() -> Result<Self> {
        let ops = &Self::OPS;
        // SAFETY: The table is constant and complete, and `drop` withdraws it.
        to_result(unsafe { bindings::perf_sched_register_notify(ops, Some(Self::breached)) })?;
        Ok(Self(ops, PhantomData))
    }

    const OPS: bindings::perf_sched_ops = bindings::perf_sched_ops {
        version: Self::VERSION,
        event_add: Some(Self::event_add),
        event_del: Some(Self::event_del),
        group_add: Some(Self::group_add),
        group_change: Some(Self::group_change),
        adopt: Some(Self::adopt),
        inherit: Some(Self::inherit),
        inherit_done: Some(Self::inherit_done),
        times_swapped: Some(Self::times_swapped),
        sched_in: Some(Self::sched_in),
        rotate: Some(Self::rotate),
        place: Some(Self::place),
        refill: Some(Self::refill),
        task_left: Some(Self::task_left),
        cgroup_switch: Some(Self::cgroup_switch),
        group_pmu: Some(Self::group_pmu),
        // SAFETY: The two types are ABI-compatible, and the core never passes a null visitor.
        side_band: Some(unsafe {
            mem::transmute::<SideBand<Visit>, SideBand<Option<Visit>>>(Self::side_band)
        }),
        show: Some(Self::show),
    };

    extern "C" fn breached() {
        T::breached();
    }

    unsafe extern "C" fn event_add(event: *mut perf_event) {
        // SAFETY: The event's context is locked, and its group is in the trees if it leads one.
        let (event, group) = unsafe { (Event::new(event), Leader::if_leading(event)) };
        // SAFETY: The event has just entered.
        match unsafe { event.enter() } {
            Ok(()) => T::event_add(event, group),
            Err(fault) => T::fault(fault),
        }
    }

    unsafe extern "C" fn event_del(event: *mut perf_event) {
        // SAFETY: The event's context is locked, and its group is still in the trees if it leads
        // one.
        let (event, group) = unsafe { (Event::new(event), Leader::if_leading(event)) };
        // SAFETY: The event is leaving, and the hook has only begun.
        match unsafe { event.leave() } {
            Ok(true) => T::event_del(event, group),
            Ok(false) => {}
            Err(fault) => T::fault(fault),
        }
    }

    unsafe extern "C" fn group_add(leader: *mut perf_event) {
        // SAFETY: The group has entered the trees of a locked context.
        T::group_add(unsafe { Leader::from_raw(leader) });
    }

    unsafe extern "C" fn group_change(leader: *mut perf_event) {
        // SAFETY: The group is in the trees of a locked context.
        T::group_change(unsafe { Leader::from_raw(leader) });
    }

    unsafe extern "C" fn adopt(ctx: *mut perf_event_context) -> bool {
        // SAFETY: The context is locked.
        T::adopt(unsafe { Context::new(ctx) })
    }

    unsafe extern "C" fn inherit(child: *mut perf_event, parent: *mut perf_event) {
        // SAFETY: The child is a leader in a locked context. The parent's context is not locked,
        // but its mutex is held and it is the current task's. So with interrupts off nobody
        // changes the two fields that are read, or removes the group.
        let (child, parent) = unsafe { (Leader::from_raw(child), Leader::from_raw(parent)) };
        T::inherit(child, || {
            if parent.event().context().is_adopted() {
                parent.ticket()
            } else {
                parent.core_ticket()
            }
        });
    }

    unsafe extern "C" fn inherit_done(ctx: *mut perf_event_context) {
        // SAFETY: The context is locked.
        T::inherit_done(unsafe { Context::new(ctx) });
    }

    unsafe extern "C" fn times_swapped(a: *mut perf_event, b: *mut perf_event) {
        // SAFETY: Both contexts are locked.
        unsafe { T::times_swapped(Event::new(a), Event::new(b)) }
    }

    unsafe extern "C" fn sched_in(
        cpuctx: *mut cpuctx,
        cpc: *mut cpc,
        epc: *mut perf_event_pmu_context,
        flags: u32,
    ) -> bool {
        let pinned = flags & bindings::PERF_SCHED_PINNED != 0;
        // SAFETY: The objects are this CPU's, for one PMU, and both contexts are locked.
        let share = unsafe { Share::new(Pmu::new(Cpu::new(cpuctx), cpc), epc) };
        T::sched_in(
            share,
            if pinned {
                Class::Pinned
            } else {
                Class::Flexible
            },
            flags,
        )
    }

    unsafe extern "C" fn rotate(cpuctx: *mut cpuctx, cpc: *mut cpc) -> i64 {
        // SAFETY: The objects are this CPU's, and both contexts are locked.
        match T::rotate(unsafe { Pmu::new(Cpu::new(cpuctx), cpc) }) {
            Some(Timer::ExpireIn(ns)) => (ns as i64).max(1),
            Some(Timer::Stop) => -1,
            None => 0,
        }
    }

    unsafe extern "C" fn place(
        cpuctx: *mut cpuctx,
        cpc: *mut cpc,
        leader: *mut perf_event,
    ) -> bool {
        // SAFETY: The objects are this CPU's and both contexts are locked. The group is in the
        // trees of one of them, and `cpc` is for the PMU of its `pmu_ctx`.
        unsafe {
            let share = Share::new(Pmu::new(Cpu::new(cpuctx), cpc), (*leader).pmu_ctx);
            T::place(share, Leader::from_raw(leader))
        }
    }

    unsafe extern "C" fn refill(cpuctx: *mut cpuctx, cpc: *mut cpc) {
        // SAFETY: The objects are this CPU's, and both contexts are locked.
        T::refill(unsafe { Pmu::new(Cpu::new(cpuctx), cpc) });
    }

    unsafe extern "C" fn task_left(cpuctx: *mut cpuctx) -> bool {
        // SAFETY: The context is this CPU's. Only this CPU uses `displaced`, with interrupts off.
        let slot = unsafe { context::slot(&raw mut (*cpuctx).ctx) };
        T::task_left(slot.displaced.take() != 0)
    }

    unsafe extern "C" fn cgroup_switch(
        cpuctx: *mut cpuctx,
        cgrp: *mut bindings::perf_cgroup,
    ) -> bool {
        // SAFETY: The context is this CPU's and both are locked. The next task holds the cgroup.
        let (cpu, next) = unsafe {
            (
                Cpu::new(cpuctx),
                Cgroup::new(cgrp, CpuId::current().as_u32()),
            )
        };
        next.is_some_and(|next| T::cgroup_switch(cpu, next))
    }

    unsafe extern "C" fn group_pmu(
        event: *mut perf_event,
        leader: *mut perf_event,
        move_group: *mut bool,
    ) -> *mut bindings::pmu {
        let software = |caps: i32| caps as u32 & bindings::RUST_PERF_CAP_SOFTWARE != 0;
        // SAFETY: The new event is not yet shared. `ctx->mutex` keeps the leader in its PMU
        // context and its group as it is.
        let (own, groups, joining) = unsafe {
            let (own, groups) = ((*event).pmu, (*(*leader).pmu_ctx).pmu);
            let joining = Joining {
                event_is_software: software((*event).event_caps),
                group_is_pure_software: software((*leader).group_caps & (*leader).event_caps),
                group_in_hardware_context: (*groups).task_ctx_nr != bindings::perf_sw_context,
                same_pmu: own == groups,
            };
            (own, groups, joining)
        };
        let Some((placement, stat)) = T::group_pmu(joining) else {
            return ptr::null_mut();
        };
        stat.into_iter().for_each(count_preemptible);
        // SAFETY: The core passes a pointer to its own variable.
        unsafe { move_group.write(placement == Placement::MoveGroup) };
        match placement {
            Placement::Own | Placement::MoveGroup => own,
            Placement::Join => groups,
            Placement::Refuse => EINVAL.to_ptr(),
        }
    }

    unsafe extern "C" fn side_band(
        ctx: *mut perf_event_context,
        visit: Visit,
        data: *mut c_void,
    ) -> bool {
        // SAFETY: RCU keeps the context valid, and only its lists and atomics are used.
        let slot = unsafe { context::slot(ctx) };
        if !slot.adoption.is_published() || !T::side_band() {
            return false;
        }
        count_preemptible(Stat::SidebandWalks);
        // A caller that can migrate wants only address filters, which are on every CPU's walk.
        let cpu = CpuId::current().as_u32();
        // SAFETY: The context is published, we are under RCU, and `data` is what `visit` expects.
        unsafe {
            slot.side_band
                .events(cpu)
                .for_each(|event| visit(event, data))
        };
        true
    }

    unsafe extern "C" fn show(event: *mut perf_event, m: *mut bindings::seq_file) {
        // SAFETY: The event's context is locked, and the file is ours to write to.
        unsafe { T::show(Event::new(event), &mut Text::new(m)) }
    }
}
