// SPDX-License-Identifier: GPL-2.0

//! The `perf_cpu_context` of the CPU that we run on.

use super::{
    context::Context,
    pmu::{Pmu, Share},
};
use crate::bindings::{self, perf_cpu_context, perf_cpu_pmu_context};
use core::{marker::PhantomData, mem::offset_of, ptr::NonNull};

/// # Invariants
///
/// For `'a` we run on this CPU with interrupts off, and hold the locks of its context and of its
/// task context.
#[derive(Clone, Copy)]
pub(crate) struct Cpu<'a>(pub(super) NonNull<perf_cpu_context>, PhantomData<&'a ()>);

impl<'a> Cpu<'a> {
    /// # Safety
    ///
    /// `cpuctx` must meet the type's invariants.
    #[inline(always)]
    pub(super) unsafe fn new(cpuctx: *mut perf_cpu_context) -> Self {
        // SAFETY: A valid context is not null.
        Self(unsafe { NonNull::new_unchecked(cpuctx) }, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn context(self) -> Context<'a> {
        // SAFETY: We hold its lock.
        unsafe { Context::new(field_ptr!(self, ctx)) }
    }

    /// The CPU's share of each PMU for which it has enabled cgroup events.
    #[inline(always)]
    pub(crate) fn cgroup_shares(self) -> impl Iterator<Item = Share<'a>> {
        const _: () = assert!(offset_of!(perf_cpu_pmu_context, epc) == 0);
        self.context().pmu_contexts().filter_map(move |epc| {
            // SAFETY: Each PMU context of a CPU is the start of that CPU's `perf_cpu_pmu_context`.
            let pmu = unsafe { Pmu::new(self, epc.as_ptr().cast()) };
            // SAFETY: It belongs to the CPU's context, on whose list we found it.
            (field!(pmu, epc.nr_cgroups) != 0).then(|| unsafe { Share::new(pmu, epc.as_ptr()) })
        })
    }

    /// Brings the clocks of `ctx`, and those of the running cgroups, up to date.
    pub(crate) fn update_time(self, ctx: Context<'a>) {
        // SAFETY: We hold both locks.
        unsafe { bindings::perf_hook_update_time(self.0.as_ptr(), ctx.0.as_ptr()) }
    }

    /// Has the `refill` hook called when the running task's groups are switched out.
    #[inline(always)]
    pub(crate) fn refill_after_task(self) {
        self.context().slot().displaced.set(1);
    }
}
