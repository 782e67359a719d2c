// SPDX-License-Identifier: GPL-2.0

//! AMD PerfMonV2.

use kernel::ffi::c_int;

use super::count_causes;
use super::msr::Msr;
use super::pmu::Pmu;
use crate::overflow::event::Regs;

/// Handles an NMI, and returns the number of overflows found.
///
/// The status says which counters overflowed, so no other counter is read. The local APIC does
/// not mask the interrupt on delivery.
pub(super) fn handle(pmu: Pmu<'_>, regs: Regs) -> c_int {
    let paused = pmu.pause();
    Msr::AMD_GLOBAL_CONTROL.write(0);

    let status = Msr::AMD_GLOBAL_STATUS.read();
    // A counter that has been stopped since it overflowed has raised an NMI all the same.
    let overflows = status & pmu.general_counters();
    if status != 0 {
        pmu.serve(overflows, regs);
        Msr::AMD_GLOBAL_STATUS_CLEAR.write(status);
        pmu.count_interrupt();
    }

    if pmu.resume(paused) {
        Msr::AMD_GLOBAL_CONTROL.write(pmu.global_enable());
    }
    count_causes(overflows)
}
