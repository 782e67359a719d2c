// SPDX-License-Identifier: GPL-2.0

//! PMUs without a global control or status register: Intel version 1, and AMD before PerfMonV2.
//!
//! C leaves these running while it handles an overflow, so a reloaded counter loses what the
//! rest of its group goes on counting. Here the members of that group are stopped one by one, and
//! restarted in the same order by the same code: each is off for equally long.
//!
//! Nothing else can skew, and in a virtual machine each access is an exit. So any other counter
//! gets only the read that tells whether it has overflowed, as in C.

use kernel::ffi::c_int;

use super::msr::Msr;
use super::pmu::Pmu;
use super::{bit, count_causes};
use crate::overflow::event::{Counter, Regs};
use crate::overflow::Counters;

/// The enable bit of an event selector.
const ENABLE: u64 = 1 << 22;
/// The most counters that can be stopped. No such CPU has more than six.
const MAX_COUNTERS: usize = 8;

/// An event selector, and what it held when the NMI arrived.
#[derive(Clone, Copy)]
struct Selector {
    msr: Msr,
    /// The counter whose event it belongs to.
    owner: u32,
    value: u64,
    /// The bits whose clearing stops the event.
    enable: u64,
}

/// The selectors of a group's counters that were running when the NMI arrived.
#[derive(Default)]
struct Running {
    selectors: [Option<Selector>; MAX_COUNTERS],
    len: usize,
}

impl Running {
    /// Asks the hardware, since the NMI may have interrupted the driver halfway through a change.
    fn find(&mut self, pmu: Pmu<'_>, members: u64) {
        for owner in Counters(members) {
            let Some(counter) = pmu.counter(owner) else {
                continue;
            };
            let msr = counter.select();
            let value = msr.read();
            if value & ENABLE == 0 {
                continue;
            }
            // A Merge counter needs no stopping, but the driver clears it if a sample restarts the
            // event. It must be set again before its partner is.
            if let Some(msr) = counter.merge_select() {
                self.push(Selector {
                    msr,
                    owner,
                    value: msr.read(),
                    enable: 0,
                });
            }
            self.push(Selector {
                msr,
                owner,
                value,
                enable: ENABLE,
            });
        }
    }

    fn push(&mut self, selector: Selector) {
        if let Some(slot) = self.selectors.get_mut(self.len) {
            *slot = Some(selector);
            self.len = self.len.saturating_add(1);
        }
    }

    /// Writes the selectors of the events in `active`, less their `enable` bits that are in `off`.
    ///
    /// One copy of this loop serves both to stop and to restart, so that both take the same time.
    #[inline(never)]
    fn write(&self, active: u64, off: u64) {
        for selector in self.selectors.iter().map_while(Option::as_ref) {
            if active & bit(selector.owner) != 0 {
                selector
                    .msr
                    .write(selector.value & !(selector.enable & off));
            }
        }
    }
}

/// Whether [`handle`] can stop all of this PMU's counters.
pub(super) fn supports(pmu: Pmu<'_>) -> bool {
    pmu.general_counters() >> MAX_COUNTERS == 0
}

/// Handles an NMI, and returns the number of overflows found.
#[inline(never)]
pub(super) fn handle(pmu: Pmu<'_>, regs: Regs) -> c_int {
    pmu.unmask();
    let active = pmu.active() & pmu.general_counters();
    let mut served = 0;
    let mut overflows: u64 = 0;

    for counter in pmu.counters(active) {
        if served & counter.bit() != 0 {
            continue;
        }
        let reading = counter.read();
        if !counter.width().has_wrapped(reading) {
            continue;
        }
        let members = counter.group_among(active);
        served |= members;
        overflows |= if members == counter.bit() {
            counter.serve(reading, regs);
            members
        } else {
            serve_group(pmu, members, regs)
        };
    }
    if overflows != 0 {
        pmu.count_interrupt();
    }
    count_causes(overflows)
}

/// Stops the `members` of one group while it serves them. Returns those that had overflowed while
/// their events were started.
#[inline(never)]
fn serve_group(pmu: Pmu<'_>, members: u64, regs: Regs) -> u64 {
    let paused = pmu.pause();
    let mut running = Running::default();
    running.find(pmu, members);
    running.write(members, ENABLE);

    let mut overflows = 0;
    for counter in pmu.counters(members) {
        let reading = counter.read();
        if counter.width().has_wrapped(reading) {
            overflows |= counter.bit() & pmu.active();
            counter.serve(reading, regs);
        }
    }

    pmu.resume(paused);
    // An event that a sample has stopped stays stopped.
    running.write(pmu.active(), 0);
    overflows
}
