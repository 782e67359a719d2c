// SPDX-License-Identifier: GPL-2.0

//! The PMUv3 system registers.

use core::arch::asm;

use crate::bindings;

/// `PMCR_EL0.E`: the counters run.
const PMCR_ENABLE: u64 = 1;
/// The writable bits of `PMCR_EL0`. The two that reset counters read as zero.
const PMCR_WRITABLE: u64 = 0xff;
/// The first `ID_AA64DFR0_EL1.PMUVer` with 64-bit event counters.
const PMUV3P5: i32 = 6;

/// The index of the cycle counter. The event counters come before it.
pub(super) const CYCLE_COUNTER: u32 = 31;
/// The index of the instruction counter, which is the last.
const INSTRUCTION_COUNTER: u32 = 32;
/// A bit for every counter.
const ALL_COUNTERS: u64 = (1 << bindings::ARMPMU_MAX_HWEVENTS) - 1;

/// Reads a system register. Used only by a [`Pmuv3`], for a register that it has.
macro_rules! read {
    ($register:literal) => {{
        let value: u64;
        // SAFETY: The CPU has the register, and reading it has no side effect.
        unsafe {
            asm!(concat!("mrs {}, ", $register), out(reg) value, options(nostack, preserves_flags))
        };
        value
    }};
}

/// Writes a system register. Used only by a [`Pmuv3`], for a register that it has.
macro_rules! write {
    ($register:literal, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: The CPU has the register, which affects counting alone.
        unsafe {
            asm!(concat!("msr ", $register, ", {}"), in(reg) value, options(nostack, preserves_flags))
        };
    }};
}

/// Waits for earlier register writes to take effect.
pub(super) fn synchronize() {
    // SAFETY: A barrier changes no state.
    unsafe { asm!("isb", options(nostack, preserves_flags)) };
}

/// `PMCR_EL0` as [`Pmuv3::stop`] found it.
#[must_use]
pub(super) struct Control(u64);

impl Control {
    fn was_running(&self) -> bool {
        self.0 & PMCR_ENABLE != 0
    }
}

/// This CPU's PMU.
///
/// # Invariants
///
/// The pointer is to this CPU's `arm_pmu`, which is a PMUv3, and interrupts are off.
#[derive(Clone, Copy)]
pub(super) struct Pmuv3(*mut bindings::arm_pmu);

impl Pmuv3 {
    /// Returns nothing for another kind of PMU, such as Apple's.
    ///
    /// # Safety
    ///
    /// `pmu` is this CPU's PMU. The result does not outlive the running hook.
    pub(super) unsafe fn new(pmu: *mut bindings::arm_pmu) -> Option<Self> {
        // SAFETY: By the caller's promise, and only the PMUv3 driver sets `pmuver`.
        unsafe { ((*pmu).pmuver != 0).then(|| Self::new_unchecked(pmu)) }
    }

    /// # Safety
    ///
    /// As for [`Self::new`], and `pmu` is a PMUv3.
    pub(super) unsafe fn new_unchecked(pmu: *mut bindings::arm_pmu) -> Self {
        // INVARIANT: By the caller's promise; every hook runs with interrupts off.
        Self(pmu)
    }

    /// Whether the event counters are 64 bits wide, as the two fixed ones always are.
    pub(super) fn has_long_counters(self) -> bool {
        // SAFETY: The PMU is live, and `pmuver` is constant once it is probed.
        unsafe { (*self.0).pmuver >= PMUV3P5 }
    }

    /// Stops all counters at once.
    pub(super) fn stop(self) -> Control {
        let control = Control(read!("pmcr_el0") & PMCR_WRITABLE);
        if control.was_running() {
            write!("pmcr_el0", control.0 & !PMCR_ENABLE);
            synchronize();
        }
        control
    }

    /// Restarts the counters, unless the interrupted code had stopped them.
    pub(super) fn restart(self, control: Control) {
        if control.was_running() {
            synchronize();
            write!("pmcr_el0", control.0);
        }
    }

    /// As [`Self::restart`], and has the driver bring user-space access up to date.
    pub(super) fn restart_through_driver(self, control: Control) {
        // SAFETY: The PMU is live, and its operations are constant once it is probed.
        if let (true, Some(start)) = (control.was_running(), unsafe { (*self.0).start }) {
            // SAFETY: This is the call with which the driver's own handler ends.
            unsafe { start(self.0) };
        }
    }

    /// Clears the overflow flags, and returns the counters that had one.
    pub(super) fn take_overflows(self) -> u64 {
        let overflows = read!("pmovsclr_el0") & ALL_COUNTERS;
        write!("pmovsclr_el0", overflows);
        overflows
    }

    /// Keeps `counters` from interrupting.
    pub(super) fn mask_interrupts(self, counters: u64) {
        write!("pmintenclr_el1", counters);
    }

    /// Reads a counter.
    ///
    /// # Safety
    ///
    /// The CPU has the counter `index`. An access to any other is an undefined instruction.
    pub(super) unsafe fn read_counter(self, index: u32) -> u64 {
        match index {
            CYCLE_COUNTER => read!("pmccntr_el0"),
            INSTRUCTION_COUNTER => read!("s3_3_c9_c4_0"), // PMICNTR_EL0
            // SAFETY: The CPU has the counter, by the caller's promise.
            _ => unsafe { bindings::rust_perf_read_pmevcntr(index) },
        }
    }

    /// Writes a counter.
    ///
    /// # Safety
    ///
    /// As for [`Self::read_counter`].
    pub(super) unsafe fn write_counter(self, index: u32, value: u64) {
        match index {
            CYCLE_COUNTER => write!("pmccntr_el0", value),
            INSTRUCTION_COUNTER => write!("s3_3_c9_c4_0", value), // PMICNTR_EL0
            // SAFETY: The CPU has the counter, by the caller's promise.
            _ => unsafe { bindings::rust_perf_write_pmevcntr(index, value) },
        }
    }
}
