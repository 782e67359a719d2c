// SPDX-License-Identifier: GPL-2.0

//! Every way in which the perf core's scheduler calls Rust.
//!
//! `include/linux/perf_hooks.h` says what the core guarantees to each hook. Those guarantees are
//! the invariants of the handles that are made here, and each `SAFETY` comment refers to them.

// Only the core may call the hooks, with the guarantees that `perf_hooks.h` gives each.
#![allow(clippy::missing_safety_doc)]

use super::scheduler::{self, Timer};
use crate::{
    bindings::{
        self, perf_cpu_context as cpuctx, perf_cpu_pmu_context as cpc, perf_event,
        perf_event_context, perf_event_pmu_context,
    },
    perf::{
        cgroup::Cgroup,
        context::Context,
        cpu_context::CpuContext,
        event::Event,
        fallback::{self, Reason},
        leader::Leader,
        pmu_context::{CpuPmuContext, PmuContext},
        side_band::SideBand,
    },
    policy::{
        index::group::Class,
        sched::mixed::{Joining, Placement},
        stat::Stat,
    },
    sys::{files::Text, stats::Counter},
};
use core::{mem, ptr};
use kernel::{cpu::CpuId, error::to_result, ffi::c_void, prelude::*};

type Visit = unsafe extern "C" fn(*mut perf_event, *mut c_void);
/// bindgen makes `V` an `Option`, which kCFI does not take for C's function pointer.
type SideBandHook<V> = unsafe extern "C" fn(*mut perf_event_context, V, *mut c_void) -> bool;

/// The version of the hook interface that this file is written for.
const VERSION: u32 = 1;

/// While this exists, the core calls the hooks.
pub(crate) struct Registration(&'static bindings::perf_sched_ops);

// SAFETY: It holds only a pointer to constant data, and any task may unregister.
unsafe impl Send for Registration {}
// SAFETY: A shared reference allows nothing.
unsafe impl Sync for Registration {}

impl Registration {
    pub(crate) fn new() -> Result<Self> {
        let ops = &OPS;
        // SAFETY: The table is constant and complete, and `drop` withdraws it.
        to_result(unsafe { bindings::perf_sched_register_notify(ops, Some(breached)) })?;
        Ok(Self(ops))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: `new` registered these. Afterwards no hook runs, so none can ask for a report.
        unsafe {
            bindings::perf_sched_unregister(self.0);
            bindings::rust_perf_report_sync();
        }
    }
}

const OPS: bindings::perf_sched_ops = bindings::perf_sched_ops {
    version: VERSION,
    event_add: Some(event_add),
    event_del: Some(event_del),
    group_add: Some(group_add),
    group_change: Some(group_change),
    adopt: Some(adopt),
    inherit: Some(inherit),
    inherit_done: Some(inherit_done),
    times_swapped: Some(times_swapped),
    sched_in: Some(sched_in),
    rotate: Some(rotate),
    place: Some(place),
    refill: Some(refill),
    task_left: Some(task_left),
    cgroup_switch: Some(cgroup_switch),
    group_pmu: Some(group_pmu),
    // SAFETY: The two types are ABI-compatible, and the core never passes a null visitor.
    side_band: Some(unsafe {
        mem::transmute::<SideBandHook<Visit>, SideBandHook<Option<Visit>>>(side_band)
    }),
    show: Some(show),
};

extern "C" fn breached() {
    fallback::begin(Reason::Breach);
}

unsafe extern "C" fn event_add(event: *mut perf_event) {
    // SAFETY: The event's context is locked, and its group is in the trees if it leads one.
    let (event, group) = unsafe { (Event::new(event), Leader::if_leading(event)) };
    // SAFETY: The event has just entered.
    unsafe {
        if !(event.enters_plainly() && group.is_some_and(scheduler::defer)) {
            enter(event, group);
        }
    }
}

/// Kept apart from what a fork does for most events, which then has few registers to save.
///
/// # Safety
///
/// As for [`Event::enter`].
#[inline(never)]
unsafe fn enter<'a>(event: Event<'a>, group: Option<Leader<'a>>) {
    // SAFETY: The caller's duty.
    match unsafe { event.enter() } {
        Ok(()) => scheduler::event_add(event, group),
        Err(fault) => fallback::begin(Reason::Fault(fault)),
    }
}

unsafe extern "C" fn event_del(event: *mut perf_event) {
    // SAFETY: The event's context is locked, and its group is still in the trees if it leads
    // one.
    let (event, group) = unsafe { (Event::new(event), Leader::if_leading(event)) };
    // SAFETY: The event is leaving, and the hook has only begun.
    match unsafe { event.leave() } {
        Ok(true) => scheduler::event_del(event, group),
        Ok(false) => {}
        Err(fault) => fallback::begin(Reason::Fault(fault)),
    }
}

unsafe extern "C" fn group_add(leader: *mut perf_event) {
    // SAFETY: The group has entered the trees of a locked context.
    scheduler::group_add(unsafe { Leader::from_raw(leader) });
}

unsafe extern "C" fn group_change(leader: *mut perf_event) {
    // SAFETY: The group is in the trees of a locked context.
    scheduler::group_change(unsafe { Leader::from_raw(leader) });
}

unsafe extern "C" fn adopt(ctx: *mut perf_event_context) -> bool {
    // SAFETY: The context is locked.
    scheduler::adopt(unsafe { Context::new(ctx) })
}

unsafe extern "C" fn inherit(child: *mut perf_event, parent: *mut perf_event) {
    // SAFETY: The child is a leader in a locked context. The parent's context is not locked,
    // but its mutex is held and it is the current task's. So with interrupts off nobody
    // changes the fields that are read, or removes the group.
    let (child, parent) = unsafe { (Leader::from_raw(child), Leader::from_raw(parent)) };
    scheduler::inherit(child, || {
        if parent.event().context().is_adopted() && parent.is_linked() {
            parent.group_index()
        } else {
            parent.core_group_index()
        }
    });
}

unsafe extern "C" fn inherit_done(ctx: *mut perf_event_context) {
    // SAFETY: The context is locked.
    scheduler::inherit_done(unsafe { Context::new(ctx) });
}

unsafe extern "C" fn times_swapped(a: *mut perf_event, b: *mut perf_event) {
    // SAFETY: Both contexts are locked.
    unsafe { scheduler::times_swapped(Event::new(a), Event::new(b)) }
}

unsafe extern "C" fn sched_in(
    cpuctx: *mut cpuctx,
    cpc: *mut cpc,
    epc: *mut perf_event_pmu_context,
    flags: u32,
) -> bool {
    let class = match flags & bindings::PERF_SCHED_PINNED {
        0 => Class::Flexible,
        _ => Class::Pinned,
    };
    // SAFETY: The objects are this CPU's, for one PMU, and both contexts are locked.
    let epc = unsafe { PmuContext::new(CpuPmuContext::new(CpuContext::new(cpuctx), cpc), epc) };
    scheduler::sched_in(epc, class, flags)
}

unsafe extern "C" fn rotate(cpuctx: *mut cpuctx, cpc: *mut cpc) -> i64 {
    // SAFETY: The objects are this CPU's, and both contexts are locked.
    match scheduler::rotate(unsafe { CpuPmuContext::new(CpuContext::new(cpuctx), cpc) }) {
        Some(Timer::ExpireIn(ns)) => (ns as i64).max(1),
        Some(Timer::Stop) => -1,
        None => 0,
    }
}

unsafe extern "C" fn place(cpuctx: *mut cpuctx, cpc: *mut cpc, leader: *mut perf_event) -> bool {
    // SAFETY: The objects are this CPU's and both contexts are locked. The group is in the
    // trees of one of them, and `cpc` is for the PMU of its `pmu_ctx`.
    unsafe {
        let epc = PmuContext::new(
            CpuPmuContext::new(CpuContext::new(cpuctx), cpc),
            (*leader).pmu_ctx,
        );
        scheduler::place(epc, Leader::from_raw(leader))
    }
}

unsafe extern "C" fn refill(cpuctx: *mut cpuctx, cpc: *mut cpc) {
    // SAFETY: The objects are this CPU's, and both contexts are locked.
    scheduler::refill(unsafe { CpuPmuContext::new(CpuContext::new(cpuctx), cpc) });
}

unsafe extern "C" fn task_left(cpuctx: *mut cpuctx) -> bool {
    // SAFETY: The context is this CPU's, and interrupts are off.
    scheduler::task_left(unsafe { CpuContext::take_refill_request(cpuctx) })
}

unsafe extern "C" fn cgroup_switch(cpuctx: *mut cpuctx, cgrp: *mut bindings::perf_cgroup) -> bool {
    // SAFETY: The context is this CPU's and both are locked. The next task holds the cgroup.
    let (cpuctx, next) = unsafe {
        (
            CpuContext::new(cpuctx),
            Cgroup::new(cgrp, CpuId::current().as_u32()),
        )
    };
    next.is_some_and(|next| scheduler::cgroup_switch(cpuctx, next))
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
    let Some((placement, stat)) = scheduler::group_pmu(joining) else {
        return ptr::null_mut();
    };
    stat.into_iter().for_each(Stat::inc_preemptible);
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
    // SAFETY: RCU keeps the context valid.
    let Some(lists) = unsafe { SideBand::of(ctx) }.filter(|_| scheduler::side_band()) else {
        return false;
    };
    Stat::SidebandWalks.inc_preemptible();
    // A caller that can migrate wants only address filters, which are on every CPU's walk.
    let cpu = CpuId::current().as_u32();
    // SAFETY: We are under RCU, and `data` is what `visit` expects.
    unsafe { lists.events(cpu).for_each(|event| visit(event, data)) };
    true
}

unsafe extern "C" fn show(event: *mut perf_event, m: *mut bindings::seq_file) {
    // SAFETY: The event's context is locked, and the file is ours to write to.
    unsafe { scheduler::show(Event::new(event), &mut Text::new(m)) }
}
