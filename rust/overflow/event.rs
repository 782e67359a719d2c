// SPDX-License-Identifier: GPL-2.0

//! What an overflow does to an event, on any architecture.

use core::ptr::NonNull;

use kernel::sync::atomic::{Atomic, Relaxed};

use crate::bindings;
use crate::overflow::{IrqsOff, Stat};
use crate::policy::period::{self, Width};

/// The hardware counter that an event occupies.
pub(super) trait Counter {
    /// Whether periods that pass while the interrupt is held off are reported as lost samples.
    const REPORTS_MISSED_PERIODS: bool;

    /// The bits that count.
    fn width(&self) -> Width;

    /// The counter's value.
    fn read(&self) -> u64;

    /// Sets the counter to wrap after `left` events, or as near to that as it can. Returns the
    /// distance chosen.
    fn arm(&self, left: i64) -> i64;
}

/// The registers of the interrupted code.
///
/// # Invariants
///
/// The pointer is the one that the driver would pass to `perf_event_overflow()` in this interrupt.
#[derive(Clone, Copy)]
pub(super) struct Regs(*mut bindings::pt_regs);

impl Regs {
    /// # Safety
    ///
    /// `regs` is the argument of the running interrupt hook, which the result does not outlive.
    pub(super) unsafe fn new(regs: *mut bindings::pt_regs) -> Self {
        // INVARIANT: The hook is passed the driver's own pointer.
        Self(regs)
    }

    /// The pointer, for C.
    pub(super) fn as_ptr(self) -> *mut bindings::pt_regs {
        self.0
    }
}

/// A period that has ended and is yet to be sampled.
#[must_use]
pub(super) struct Expiry {
    period: u64,
    missed: u64,
}

/// An event that holds a counter of this CPU's PMU.
///
/// Sampling re-enters the driver, which changes the event, so no reference to it is ever formed.
///
/// # Invariants
///
/// The pointer is to a live event of the CPU PMU that holds a counter on this CPU, and interrupts
/// are off. Only this CPU can take it off the counter, and only this CPU writes its `hw` fields.
#[derive(Clone, Copy)]
pub(super) struct Event(NonNull<bindings::perf_event>);

/// A pointer to a field of the `hw_perf_event` of an [`Event`].
macro_rules! hw {
    ($event:expr, $($field:ident).+) => {
        &raw mut (*$event.as_ptr()).hw.$($field).+
    };
}

impl Event {
    /// # Safety
    ///
    /// `event` is null, or holds a counter of this CPU's PMU. The result does not outlive the
    /// running hook.
    pub(super) unsafe fn new(event: *mut bindings::perf_event) -> Option<Self> {
        // INVARIANT: By the caller's promise; every hook runs with interrupts off.
        NonNull::new(event).map(Self)
    }

    /// The pointer, for C.
    pub(super) fn as_ptr(self) -> *mut bindings::perf_event {
        self.0.as_ptr()
    }

    /// Proof that interrupts are off.
    pub(super) fn irqs_off(&self) -> IrqsOff<'_> {
        // SAFETY: They are off for as long as `self` lives, by the invariant.
        unsafe { IrqsOff::new() }
    }

    /// The driver's description of the event's counter.
    pub(super) fn placement(self) -> Placement {
        // SAFETY: The event is live, and CPU PMUs use the union's "hardware" member.
        unsafe {
            let hw = hw!(self, __bindgen_anon_1.__bindgen_anon_1);
            Placement {
                #[cfg(CONFIG_ARM64)]
                index: (*hw).idx as u32,
                flags: (*hw).flags as u32,
                #[cfg(CONFIG_X86_64)]
                select_msr: (*hw).config_base as u32,
                #[cfg(CONFIG_X86_64)]
                counter_msr: (*hw).event_base as u32,
                #[cfg(CONFIG_X86_64)]
                rdpmc_index: (*hw).event_base_rdpmc,
            }
        }
    }

    /// Whether the event takes samples, and does not merely count.
    pub(super) fn is_sampling(self) -> bool {
        // SAFETY: The event is live, and both members of the union are a `u64`.
        unsafe { (*self.as_ptr()).attr.__bindgen_anon_1.sample_period != 0 }
    }

    /// Whether the two events have the same leader.
    #[cfg(CONFIG_X86_64)]
    pub(super) fn is_grouped_with(self, other: Self) -> bool {
        // SAFETY: Both events are live. Being active, they change leaders only on this CPU.
        unsafe { (*self.as_ptr()).group_leader == (*other.as_ptr()).group_leader }
    }

    /// Whether the user asked for a sample every so many events, not for a frequency.
    fn has_fixed_period(self) -> bool {
        // SAFETY: The event is live, and its attribute bits never change.
        let freq = unsafe { bindings::perf_event_attr::freq_raw(&raw const (*self.as_ptr()).attr) };
        self.is_sampling() && freq == 0
    }

    /// The length of the next period.
    fn period(self) -> u64 {
        // SAFETY: The event is live.
        unsafe { *hw!(self, sample_period) }
    }

    /// The driver's `period_left`: see [`period::left_of`].
    fn recorded_left(self) -> i64 {
        // SAFETY: The event is live, a `local64_t` is an `i64`, and only topdown events, which
        // are declined, use the union's other member.
        unsafe { *hw!(self, __bindgen_anon_2.__bindgen_anon_1.period_left).cast() }
    }

    /// What was left of the period when the count was last updated.
    #[cfg(CONFIG_ARM64)]
    pub(super) fn left(self) -> i64 {
        period::left_of(self.period(), self.recorded_left())
    }

    /// Sets what is left of the period.
    pub(super) fn set_left(self, left: i64) {
        // SAFETY: As in `recorded_left()`, and no other CPU writes the field.
        unsafe { *hw!(self, __bindgen_anon_2.__bindgen_anon_1.period_left).cast() = left };
    }

    /// Adds what was counted up to `reading` to the count, and returns what is left of the period.
    fn update(self, width: Width, reading: u64) -> i64 {
        // SAFETY: The event is live, and a `local64_t` is 64 bits wide.
        let before = unsafe { *hw!(self, prev_count).cast() };
        let elapsed = width.elapsed(before, reading);
        // SAFETY: The event is live and the field is aligned. C's accesses to it are atomic too:
        // another CPU may reset it at any time.
        let count = unsafe { Atomic::<u64>::from_ptr((&raw mut (*self.as_ptr()).count).cast()) };
        count.add(elapsed, Relaxed);
        // The driver keeps this modulo 2^64, and a period of 2^63 or more starts out negative.
        let recorded = self.recorded_left().wrapping_sub_unsigned(elapsed);
        period::left_of(self.period(), recorded)
    }

    /// Sets `counter` to wrap after `left` events, and tells user-space readers.
    #[inline(always)]
    pub(super) fn arm(self, counter: &impl Counter, left: i64) {
        let start = period::start_value(counter.arm(left));
        // SAFETY: The event is live, and no other CPU writes `prev_count`. The user page may be
        // updated from any context.
        unsafe {
            *hw!(self, prev_count).cast() = start;
            bindings::perf_event_update_userpage(self.as_ptr());
        }
    }

    /// Updates the count from `reading`, and reloads `counter`.
    ///
    /// Returns nothing if the period goes on, as one does that is longer than the counter.
    #[inline(always)]
    pub(super) fn reload<C: Counter>(self, counter: &C, reading: u64) -> Option<Expiry> {
        let left = self.update(counter.width(), reading);
        let keep_phase = || C::REPORTS_MISSED_PERIODS && self.has_fixed_period();

        let renewal = period::renew(left, self.period(), keep_phase);
        let left = renewal.map_or(left, |renewal| renewal.left);
        self.set_left(left);
        self.arm(counter, left);

        let missed = renewal?.missed;
        Stat::Handled.inc(self.irqs_off());
        // SAFETY: As in `set_left()`.
        let period = unsafe {
            hw!(self, __bindgen_anon_2.__bindgen_anon_1.last_period).replace(self.period())
        };
        Some(Expiry { period, missed })
    }

    /// Hands a sample to the perf core, which may stop or restart any event of the group.
    pub(super) fn sample(self, expiry: Expiry, regs: Regs) {
        if expiry.missed != 0 {
            self.report_missed(expiry.missed);
        }
        // SAFETY: The event is live, and this is its overflow interrupt.
        unsafe { bindings::rust_perf_overflow_sample(self.as_ptr(), expiry.period, regs.as_ptr()) };
    }

    #[cold]
    fn report_missed(self, periods: u64) {
        Stat::PeriodsMissed.add(self.irqs_off(), periods);
        // SAFETY: The event is live, and its ring buffer may be written from any context.
        unsafe { bindings::perf_log_lost_samples(self.as_ptr(), periods) };
    }
}

/// Where the driver has put an event.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    /// The counter's bit in the PMU's masks.
    #[cfg(CONFIG_ARM64)]
    pub(super) index: u32,
    /// `hw_perf_event::flags`.
    pub(super) flags: u32,
    /// The register that selects and enables the event.
    #[cfg(CONFIG_X86_64)]
    pub(super) select_msr: u32,
    /// The register through which the counter is written.
    #[cfg(CONFIG_X86_64)]
    pub(super) counter_msr: u32,
    /// The operand of `RDPMC`.
    #[cfg(CONFIG_X86_64)]
    pub(super) rdpmc_index: i32,
}
