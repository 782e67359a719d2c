// SPDX-License-Identifier: GPL-2.0

//! AMD PerfMonV2.

use kernel::ffi::c_int;

use super::msr::Msr;
use super::pmu::Pmu;
use crate::overflow::event::{Counter, Regs};

/// Handles an NMI, and returns the number of overflows found.
///
/// The status says which counters overflowed, so no other counter is read. The local APIC does
/// not mask the interrupt on delivery.
pub(super) fn handle(pmu: Pmu<'_>, regs: Regs) -> c_int {
    let paused = pmu.pause();
    Msr::AMD_GLOBAL_CONTROL.write(0);

    let mut handled: c_int = 0;
    let status = Msr::AMD_GLOBAL_STATUS.read();
    if status != 0 {
        let overflows = status & pmu.general_counters() & pmu.active();
        for counter in pmu.counters(overflows) {
            handled = handled.saturating_add(counter.is_active().into());
            counter.serve(counter.read(), regs);
        }
        Msr::AMD_GLOBAL_STATUS_CLEAR.write(status);
        pmu.count_interrupt();
    }

    if pmu.resume(paused) {
        Msr::AMD_GLOBAL_CONTROL.write(pmu.global_enable());
    }
    handled
}
