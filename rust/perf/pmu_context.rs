// SPDX-License-Identifier: GPL-2.0

//! A `perf_cpu_pmu_context`, and the `perf_event_pmu_context`s that compete for its PMU.

use super::{
    cgroup::Cgroup,
    context::{self, Context},
    cpu_context::CpuContext,
    leader::Leader,
};
use crate::{
    bindings::{self, perf_cpu_pmu_context, perf_event_pmu_context},
    policy::{index::group::Class, stat::Stat},
};
use core::ptr::NonNull;

/// # Invariants
///
/// The `perf_cpu_pmu_context` is that of the [`CpuContext`], and is valid for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct CpuPmuContext<'a> {
    pub(super) raw: NonNull<perf_cpu_pmu_context>,
    cpuctx: CpuContext<'a>,
}

impl<'a> CpuPmuContext<'a> {
    /// # Safety
    ///
    /// The arguments must meet the type's invariants.
    pub(crate) unsafe fn new(cpuctx: CpuContext<'a>, cpc: *mut perf_cpu_pmu_context) -> Self {
        // SAFETY: A valid object is not null.
        let raw = unsafe { NonNull::new_unchecked(cpc) };
        Self { raw, cpuctx }
    }

    pub(crate) fn cpuctx(self) -> CpuContext<'a> {
        self.cpuctx
    }

    /// The CPU's own PMU context, if it has events there.
    pub(crate) fn cpu_epc(self) -> Option<PmuContext<'a>> {
        (field!(self, epc.nr_events) != 0)
            // SAFETY: A PMU context with events belongs to the CPU's context, which is locked.
            .then(|| unsafe { PmuContext::new(self, field_ptr!(self, epc)) })
    }

    /// The running task's, if it has groups for this CPU.
    pub(crate) fn task_epc(self) -> Option<PmuContext<'a>> {
        let epc = field!(self, task_epc);
        // SAFETY: `task_epc` belongs to the CPU's task context, which is locked.
        (!epc.is_null()).then(|| unsafe { PmuContext::new(self, epc) })
    }

    pub(crate) fn trace_rotate(self, next: Option<u64>) {
        // SAFETY: The object is valid.
        unsafe {
            bindings::rust_perf_trace_rotate(self.raw.as_ptr(), next.map_or(-1, |n| n as i64))
        }
    }

    #[inline(always)]
    pub(crate) fn trace_cgroup_switch(self, next: Cgroup<'a>, way: Stat) {
        let (cpc, next, way) = (self.raw.as_ptr(), next.as_ptr(), way.name());
        // SAFETY: The objects are valid, and the shim reads no more than the length given.
        unsafe { bindings::rust_perf_trace_cgroup_switch(cpc, next, way.as_ptr(), way.len()) }
    }
}

/// The groups that one context has for a [`CpuPmuContext`].
///
/// # Invariants
///
/// The PMU context is valid for `'a`, is for that PMU, and belongs to the context of the CPU or
/// of the task that runs there.
#[derive(Clone, Copy)]
pub(crate) struct PmuContext<'a> {
    pub(super) raw: NonNull<perf_event_pmu_context>,
    cpc: CpuPmuContext<'a>,
}

impl<'a> PmuContext<'a> {
    /// # Safety
    ///
    /// The arguments must meet the type's invariants.
    pub(crate) unsafe fn new(cpc: CpuPmuContext<'a>, epc: *mut perf_event_pmu_context) -> Self {
        // SAFETY: A valid object is not null.
        let raw = unsafe { NonNull::new_unchecked(epc) };
        Self { raw, cpc }
    }

    pub(crate) fn cpc(self) -> CpuPmuContext<'a> {
        self.cpc
    }

    pub(crate) fn context(self) -> Context<'a> {
        let ctx = field!(self, ctx);
        // SAFETY: Both contexts that it may belong to are locked.
        unsafe { Context::new(ctx) }
    }

    #[inline(always)]
    pub(super) fn active(self, class: Class) -> impl Iterator<Item = Leader<'a>> {
        // SAFETY: The PMU context is valid, and both contexts that it may belong to are locked.
        unsafe { context::active_groups(self.raw.as_ptr(), class) }
    }

    pub(crate) fn trace_sched_in(self, class: Class) {
        let (cpc, epc) = (self.cpc.raw.as_ptr(), self.raw.as_ptr());
        // SAFETY: The objects are valid.
        unsafe { bindings::rust_perf_trace_sched_in(cpc, epc, class == Class::Pinned) }
    }
}
