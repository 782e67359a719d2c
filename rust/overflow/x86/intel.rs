// SPDX-License-Identifier: GPL-2.0

//! Intel architectural performance monitoring, version 2 and later.

use kernel::ffi::c_int;

use super::msr::Msr;
use super::pmu::{Pmu, PLAIN_COUNTERS};
use super::{bit, count_causes};
use crate::bindings;
use crate::overflow::event::{Counter, Regs};
use crate::overflow::Stat;
use crate::overflow::{count_decline, MAX_ROUNDS};

const LBRS_FROZEN: u64 = bit(58);
const COUNTERS_FROZEN: u64 = bit(59);
const ENCLAVE_INTERFERED: u64 = bit(60);
const UNCORE_OVERFLOW: u64 = bit(61);
const CONDITION_CHANGED: u64 = bit(63);
/// The status bits that C acknowledges and does nothing else about.
///
/// Some come with every interrupt: once architectural LBRs have been used, the driver leaves them
/// set to freeze.
const NOT_CAUSES: u64 =
    LBRS_FROZEN | COUNTERS_FROZEN | ENCLAVE_INTERFERED | UNCORE_OVERFLOW | CONDITION_CHANGED;

/// Handles an NMI, and returns the number of causes found.
pub(super) fn handle(pmu: Pmu<'_>, regs: Regs) -> c_int {
    pmu.unmask_at(bindings::X86_PMI_ACK_EARLY);
    let paused = pmu.pause();
    Msr::INTEL_GLOBAL_CONTROL.write(0);

    let handled = drain_status(pmu, regs);

    pmu.unmask_at(bindings::X86_PMI_ACK_MID);
    if pmu.resume(paused) {
        // Throttling stops a fixed counter in the driver's copy of the register only.
        if let Some(control) = pmu.take_fixed_control() {
            Msr::INTEL_FIXED_CONTROL.write(control);
        }
        Msr::INTEL_GLOBAL_CONTROL.write(pmu.global_enable() & !pmu.guest_only());
    }
    pmu.unmask_at(bindings::X86_PMI_ACK_LATE);
    handled
}

fn plain_counters(pmu: Pmu<'_>) -> u64 {
    pmu.global_enable() & const { bit(PLAIN_COUNTERS) - 1 }
}

/// Acknowledges and handles the status until it reads zero.
fn drain_status(pmu: Pmu<'_>, regs: Regs) -> c_int {
    let mut handled: c_int = 0;
    let mut rounds_left = MAX_ROUNDS;
    loop {
        let status = Msr::INTEL_GLOBAL_STATUS.read();
        if status == 0 {
            return handled;
        }
        Msr::INTEL_GLOBAL_STATUS_RESET.write(status);
        let Some(fewer) = rounds_left.checked_sub(1) else {
            recover(pmu);
            return handled;
        };
        rounds_left = fewer;

        let causes = status & !NOT_CAUSES;
        handled = handled.saturating_add(if causes & !plain_counters(pmu) == 0 {
            pmu.count_interrupt();
            pmu.serve(causes, regs);
            count_causes(causes)
        } else {
            count_decline(pmu.irqs_off(), Stat::DeclinedStatus);
            // SAFETY: The status was read and acknowledged above.
            unsafe { pmu.handle_status_in_c(status, regs) }
        });
    }
}

/// Resets a PMU whose status will not clear, and puts every count and event back.
#[cold]
#[inline(never)]
fn recover(pmu: Pmu<'_>) {
    let counters = || pmu.counters(plain_counters(pmu));
    let mut readings = [0; PLAIN_COUNTERS as usize];

    for (counter, reading) in counters().zip(&mut readings) {
        *reading = counter.read();
    }
    pmu.reset();
    for (counter, &reading) in counters().zip(&readings) {
        counter.write(reading);
        counter.enable_if_active();
    }
    Stat::StatusStuck.inc(pmu.irqs_off());
}
