// SPDX-License-Identifier: GPL-2.0

//! Safe access to this CPU's PMU, and to the driver's state behind its descriptor.

use kernel::ffi::c_int;

use super::bit;
use super::msr::Msr;
use crate::bindings;
use crate::overflow::event::{Counter, Event, Placement, Regs};
use crate::overflow::{Counters, IrqsOff};
use crate::policy::period::{self, Width};

/// The general-purpose and fixed counters have the indices below this one. The descriptor's arrays
/// go on to 64, with events that have no counter register: BTS, topdown metrics and a guest's LBRs.
pub(super) const PLAIN_COUNTERS: u32 = 47;
/// Some CPUs miss the overflow of a counter that is set to -1.
const MIN_DISTANCE: i64 = 2;
/// A Merge counter holds bits 63:48 of its pair's value, which is always negative.
const MERGE_SIGN_EXTENSION: u64 = 0xffff;

/// The driver's `enabled` flag as [`Pmu::pause`] found it.
#[must_use]
pub(super) struct Paused {
    enabled: c_int,
}

/// This CPU's PMU, during its NMI.
///
/// # Invariants
///
/// The descriptor is this CPU's, and this is its NMI. So each pointer in it is valid, nothing
/// but our own calls changes what they point to, and every event is a plain counter.
#[derive(Clone, Copy)]
pub(super) struct Pmu<'a> {
    desc: &'a bindings::x86_pmi_desc,
}

impl Pmu<'_> {
    /// # Safety
    ///
    /// `desc` is the argument of the running hook, which the result does not outlive, and the
    /// hook's `uses` is zero.
    pub(super) unsafe fn new(desc: *const bindings::x86_pmi_desc) -> Self {
        // SAFETY: The kernel writes the descriptor only before it calls the hook.
        let desc = unsafe { &*desc };
        // INVARIANT: By the caller's promise.
        Self { desc }
    }

    /// Proof that interrupts are off.
    pub(super) fn irqs_off(&self) -> IrqsOff<'_> {
        // SAFETY: This is an NMI for as long as `self` lives, by the invariant.
        unsafe { IrqsOff::new() }
    }

    /// One of `X86_PMI_KIND_*`.
    pub(super) fn kind(self) -> u32 {
        self.desc.kind
    }

    /// The general-purpose counters.
    pub(super) fn general_counters(self) -> u64 {
        self.desc.cntr_mask
    }

    /// The counters whose events are started. Taking a sample can change this.
    pub(super) fn active(self) -> u64 {
        // SAFETY: Valid, by the invariant.
        unsafe { *self.desc.active_mask as u64 }
    }

    /// The value of the global control register that enables every counter.
    pub(super) fn global_enable(self) -> u64 {
        // SAFETY: Valid, by the invariant.
        unsafe { *self.desc.global_ctrl }
    }

    /// The counters that count only in a guest.
    pub(super) fn guest_only(self) -> u64 {
        // SAFETY: Valid, by the invariant.
        unsafe { *self.desc.guest_mask }
    }

    /// The value that the fixed counters' control register is yet to be given, if any.
    pub(super) fn take_fixed_control(self) -> Option<u64> {
        // SAFETY: Valid and ours to change, by the invariant.
        unsafe {
            let wanted = *self.desc.fixed_ctrl;
            (wanted != *self.desc.active_fixed_ctrl).then(|| {
                *self.desc.active_fixed_ctrl = wanted;
                wanted
            })
        }
    }

    /// Tells the driver that the PMU is disabled, so that restarting an event starts no counter.
    pub(super) fn pause(self) -> Paused {
        // SAFETY: Valid and ours to change, by the invariant.
        let enabled = unsafe { self.desc.enabled.replace(0) };
        Paused { enabled }
    }

    /// Undoes [`Self::pause`], and returns whether the PMU was enabled before it.
    pub(super) fn resume(self, paused: Paused) -> bool {
        // SAFETY: Valid and ours to change, by the invariant.
        unsafe { *self.desc.enabled = paused.enabled };
        paused.enabled != 0
    }

    /// Lets the local APIC deliver the next overflow.
    pub(super) fn unmask(self) {
        if let Some(unmask) = self.desc.unmask {
            // SAFETY: It writes one register of this CPU's APIC, which any context may do.
            unsafe { unmask() };
        }
    }

    /// Unmasks if this model wants that at `moment`, one of `X86_PMI_ACK_*`.
    pub(super) fn unmask_at(self, moment: u32) {
        if self.desc.ack == moment {
            self.unmask();
        }
    }

    /// Counts an interrupt in `/proc/interrupts`.
    pub(super) fn count_interrupt(self) {
        // SAFETY: An NMI cannot move to another CPU.
        unsafe { bindings::rust_perf_count_pmi() };
    }

    /// On AMD, claims an NMI without a cause if it comes soon after one with a cause.
    pub(super) fn claim_late_nmi(self, handled: c_int) -> c_int {
        match self.desc.nmi_window {
            // SAFETY: It uses only this CPU's time stamp, as in the driver's own handler.
            Some(window) => unsafe { window(handled) },
            None => handled,
        }
    }

    /// On Intel, has C handle `status`, and returns the number of causes in it.
    ///
    /// # Safety
    ///
    /// This NMI has read `status` from the hardware and acknowledged it. C trusts each bit to name
    /// a facility that the CPU has.
    pub(super) unsafe fn handle_status_in_c(self, status: u64, regs: Regs) -> c_int {
        match self.desc.handle_status {
            // SAFETY: The driver's own handler makes the same call, with the same registers and,
            // by the caller's promise, the same status.
            Some(handle) => unsafe { handle(regs.as_ptr(), status) },
            None => 0,
        }
    }

    /// On Intel, has C clear every counter and event selector.
    pub(super) fn reset(self) {
        if let Some(reset) = self.desc.reset {
            // SAFETY: The driver's own handler makes the same call, in the same NMI context.
            unsafe { reset() };
        }
    }

    /// The counter `index`, if it is a plain one and an event holds it.
    pub(super) fn counter(&self, index: u32) -> Option<X86Counter<'_>> {
        if index >= PLAIN_COUNTERS {
            return None;
        }
        // SAFETY: The index is within `events`, in which each entry is null or the event on that
        // counter.
        let event = unsafe { Event::new(*self.desc.events.add(index as usize)) }?;
        // INVARIANT: The index was checked above, and this is its event.
        Some(X86Counter {
            pmu: *self,
            event,
            index,
        })
    }

    /// Those of the counters in `mask` that an event holds.
    pub(super) fn counters(&self, mask: u64) -> impl Iterator<Item = X86Counter<'_>> {
        Counters(mask).filter_map(|index| self.counter(index))
    }

    /// Reloads and samples each counter in `overflows`, while the PMU is stopped.
    pub(super) fn serve(self, overflows: u64, regs: Regs) {
        for counter in self.counters(overflows & self.active()) {
            counter.serve(counter.read(), regs);
        }
    }
}

/// A counter and the event that holds it.
///
/// # Invariants
///
/// `index` is below [`PLAIN_COUNTERS`], and `event` holds that counter. So the driver has given the
/// event an event selector and a counter register.
pub(super) struct X86Counter<'a> {
    pmu: Pmu<'a>,
    event: Event,
    index: u32,
}

impl X86Counter<'_> {
    fn placement(&self) -> Placement {
        self.event.placement()
    }

    /// The mask of this counter alone.
    pub(super) fn bit(&self) -> u64 {
        bit(self.index)
    }

    /// Whether the event is started.
    pub(super) fn is_active(&self) -> bool {
        self.pmu.active() & self.bit() != 0
    }

    /// This counter, and those in `mask` whose events are in its event's group.
    pub(super) fn group_among(&self, mask: u64) -> u64 {
        self.pmu
            .counters(mask & !self.bit())
            .filter(|other| other.event.is_grouped_with(self.event))
            .fold(self.bit(), |members, other| members | other.bit())
    }

    /// The register that selects and enables the event.
    pub(super) fn select(&self) -> Msr {
        // SAFETY: This is the driver's number for the selector, by the invariant.
        unsafe { Msr::new(self.placement().select_msr) }
    }

    /// For an AMD pair, the event selector of its Merge counter.
    pub(super) fn merge_select(&self) -> Option<Msr> {
        let (index, address) = (self.merge_index()?, self.pmu.desc.config_addr?);
        // SAFETY: The driver computes the selector of a counter that it has given to the event.
        Some(unsafe { Msr::new(address(index)) })
    }

    /// For an AMD pair, its Merge counter.
    fn merge_counter(&self) -> Option<Msr> {
        let (index, address) = (self.merge_index()?, self.pmu.desc.event_addr?);
        // SAFETY: The driver computes the register of a counter that it has given to the event.
        Some(unsafe { Msr::new(address(index)) })
    }

    /// A pair starts on an even counter, and the odd one after it is the Merge counter.
    fn merge_index(&self) -> Option<c_int> {
        let is_pair = self.placement().flags & self.pmu.desc.pair_flag as u32 != 0;
        is_pair.then_some(self.index as c_int | 1)
    }

    /// Sets the counter.
    pub(super) fn write(&self, value: u64) {
        // SAFETY: This is the driver's number for the counter, by the invariant.
        let counter = unsafe { Msr::new(self.placement().counter_msr) };
        counter.write(self.width().truncate(value));
    }

    /// Has the driver program and enable the counter again, if the event is started.
    pub(super) fn enable_if_active(&self) {
        if let (true, Some(enable)) = (self.is_active(), self.pmu.desc.enable_event) {
            // SAFETY: The event holds its counter. The driver does this in an NMI too, whenever
            // a frequency adjustment restarts an event.
            unsafe { enable(self.event.as_ptr()) };
        }
    }

    /// Reloads the counter, which has overflowed to `reading`, and takes its sample.
    ///
    /// An earlier sample of this NMI may have throttled the event's group. Then there is no
    /// sample, as in C, but there is a reload: unthrottling does none, and a counter left past
    /// zero would never interrupt again.
    #[inline(always)]
    pub(super) fn serve(&self, reading: u64, regs: Regs) {
        if let Some(expiry) = self.event.reload(self, reading) {
            if self.is_active() {
                self.event.sample(expiry, regs);
            }
        }
    }
}

impl Counter for X86Counter<'_> {
    // An NMI is not held off: a whole period passes only if it is shorter than the skid.
    const REPORTS_MISSED_PERIODS: bool = false;

    fn width(&self) -> Width {
        Width::from_mask(self.pmu.desc.cntval_mask)
    }

    fn read(&self) -> u64 {
        // SAFETY: The driver chose the index for a counter that the CPU has.
        unsafe { bindings::rust_perf_rdpmc(self.placement().rdpmc_index) }
    }

    #[inline(always)]
    fn arm(&self, left: i64) -> i64 {
        let desc = self.pmu.desc;
        let mut distance = period::distance(left, MIN_DISTANCE, desc.max_period as i64);
        if let Some(limit) = desc.limit_period {
            // SAFETY: It reads the live event, and adjusts `distance`.
            unsafe { limit(self.event.as_ptr(), &mut distance) };
        }
        // SAFETY: The index is within `prev_left`, which is ours to change during the NMI.
        unsafe { *desc.prev_left.add(self.index as usize) = distance as u64 };

        self.write(period::start_value(distance));
        if let Some(merge) = self.merge_counter() {
            merge.write(MERGE_SIGN_EXTENSION);
        }
        distance
    }
}
