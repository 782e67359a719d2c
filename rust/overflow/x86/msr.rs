// SPDX-License-Identifier: GPL-2.0

//! The model-specific registers that the handlers may use.

use crate::bindings;

/// A control, status, event selector or counter register of a core PMU.
///
/// # Invariants
///
/// The number is that of such a register. Reading one has no side effect, and no value in one makes
/// the CPU access memory. If this CPU lacks the register or refuses a value, the kernel fixes up
/// the fault.
#[derive(Clone, Copy)]
pub(super) struct Msr(u32);

impl Msr {
    // INVARIANT: These are the global registers of the two vendors' PMUs.
    pub(super) const INTEL_FIXED_CONTROL: Self = Self(0x38d);
    pub(super) const INTEL_GLOBAL_STATUS: Self = Self(0x38e);
    pub(super) const INTEL_GLOBAL_CONTROL: Self = Self(0x38f);
    pub(super) const INTEL_GLOBAL_STATUS_RESET: Self = Self(0x390);
    pub(super) const AMD_GLOBAL_STATUS: Self = Self(0xc000_0300);
    pub(super) const AMD_GLOBAL_CONTROL: Self = Self(0xc000_0301);
    pub(super) const AMD_GLOBAL_STATUS_CLEAR: Self = Self(0xc000_0302);

    /// # Safety
    ///
    /// `number` is one that the PMU's driver gives for an event selector or a counter.
    pub(super) unsafe fn new(number: u32) -> Self {
        // INVARIANT: By the caller's promise.
        Self(number)
    }

    /// The register's value.
    pub(super) fn read(self) -> u64 {
        // SAFETY: It has no side effect, by the invariant.
        unsafe { bindings::rust_perf_pmu_rdmsr(self.0) }
    }

    /// Sets the register.
    pub(super) fn write(self, value: u64) {
        // SAFETY: Any value affects counting alone, by the invariant.
        unsafe { bindings::rust_perf_pmu_wrmsr(self.0, value) };
    }
}
