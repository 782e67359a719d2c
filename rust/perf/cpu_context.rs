// SPDX-License-Identifier: GPL-2.0

//! The `perf_cpu_context` of the CPU that we run on.

use super::{
    context::{self, Context},
    pmu_context::{CpuPmuContext, PmuContext},
};
use crate::bindings::{self, perf_cpu_context, perf_cpu_pmu_context};
use core::{marker::PhantomData, mem::offset_of, ptr::NonNull};

/// # Invariants
///
/// For `'a` we run on this CPU with interrupts off, and hold the locks of its context and of its
/// task context.
#[derive(Clone, Copy)]
pub(crate) struct CpuContext<'a> {
    pub(super) raw: NonNull<perf_cpu_context>,
    locked: PhantomData<&'a ()>,
}

impl<'a> CpuContext<'a> {
    /// # Safety
    ///
    /// `cpuctx` must meet the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn new(cpuctx: *mut perf_cpu_context) -> Self {
        // SAFETY: A valid context is not null.
        let raw = unsafe { NonNull::new_unchecked(cpuctx) };
        Self {
            raw,
            locked: PhantomData,
        }
    }

    pub(crate) fn context(self) -> Context<'a> {
        // SAFETY: We hold its lock.
        unsafe { Context::new(field_ptr!(self, ctx)) }
    }

    /// The CPU's PMU contexts that have enabled cgroup events.
    #[inline(always)]
    pub(crate) fn cgroup_epcs(self) -> impl Iterator<Item = PmuContext<'a>> {
        const _: () = assert!(offset_of!(perf_cpu_pmu_context, epc) == 0);
        self.context().pmu_contexts().filter_map(move |epc| {
            // SAFETY: Each PMU context of a CPU is the start of that CPU's `perf_cpu_pmu_context`.
            let cpc = unsafe { CpuPmuContext::new(self, epc.as_ptr().cast()) };
            let has_cgroups = field!(cpc, epc.nr_cgroups) != 0;
            // SAFETY: It belongs to the CPU's context, on whose list we found it.
            has_cgroups.then(|| unsafe { PmuContext::new(cpc, epc.as_ptr()) })
        })
    }

    /// Brings the clocks of `ctx`, and those of the running cgroups, up to date.
    pub(crate) fn update_time(self, ctx: Context<'a>) {
        // SAFETY: We hold both locks.
        unsafe { bindings::perf_hook_update_time(self.raw.as_ptr(), ctx.raw.as_ptr()) }
    }

    /// Returns whether [`Self::refill_after_task`] was called since the last time.
    ///
    /// # Safety
    ///
    /// `cpuctx` must be this CPU's, with interrupts off. It need not be locked.
    pub(crate) unsafe fn take_refill_request(cpuctx: *mut perf_cpu_context) -> bool {
        // SAFETY: The context is valid. Only its own CPU uses `displaced`, with interrupts off.
        let slot = unsafe { context::slot(&raw mut (*cpuctx).ctx) };
        slot.displaced.take() != 0
    }

    /// Has the `refill` hook called when the running task's groups are switched out.
    pub(crate) fn refill_after_task(self) {
        self.context().slot().displaced.set(1);
    }
}
