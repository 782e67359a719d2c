// SPDX-License-Identifier: GPL-2.0

//! The CPU PMU's overflow interrupt.
//!
//! Each handler stops the PMU, or without a global enable bit the group that overflowed. It then
//! updates, reloads and samples the counters that overflowed, and restores the enable state that it
//! found. It declines to C only before touching the hardware.
//!
//! Handlers may run as NMIs. They take no lock, and share an event's fields with interrupted C
//! code that relies on `prev_count` changing under it.
//!
//! This folder may use `policy::period` and `sys`.

mod event;

#[cfg(CONFIG_ARM64)]
mod arm64;
#[cfg(CONFIG_ARM64)]
pub(crate) use arm64::Registration;

#[cfg(CONFIG_X86_64)]
mod x86;
#[cfg(CONFIG_X86_64)]
pub(crate) use x86::Registration;

use core::marker::PhantomData;

use crate::sys::stats::{counters, Stats};

/// How often one interrupt clears the overflow status before it takes it for stuck.
const MAX_ROUNDS: u32 = 100;

counters! {
    /// What the handlers have done. Both architectures show every name.
    #[allow(dead_code)]
    pub(crate) enum Stat in Overflow {
        Handled => "overflows_handled",
        Deferred => "overflows_deferred",
        PeriodsMissed => "overflow_periods_missed",
        StatusStuck => "overflow_status_stuck",
        Declined => "overflows_declined",
        DeclinedBranches => "overflows_declined_branches",
        DeclinedPebs => "overflows_declined_pebs",
        DeclinedBts => "overflows_declined_bts",
        DeclinedTopdown => "overflows_declined_topdown",
        DeclinedAcr => "overflows_declined_acr",
        DeclinedCheckpoint => "overflows_declined_checkpoint",
        DeclinedStatus => "overflows_declined_status",
        DeclinedPmu => "overflows_declined_pmu",
    }
}

impl Stat {
    fn add(self, _: IrqsOff<'_>, amount: u64) {
        // SAFETY: Interrupts are off, so this task stays on its CPU.
        unsafe { Stats::local() }.add(self, amount);
    }

    fn inc(self, irqs_off: IrqsOff<'_>) {
        self.add(irqs_off, 1);
    }
}

/// Proof that this CPU's interrupts are off.
///
/// # Invariants
///
/// They stay off for `'a`. The pointer keeps the value from being sent to another CPU.
#[derive(Clone, Copy)]
struct IrqsOff<'a>(PhantomData<*const &'a ()>);

impl IrqsOff<'_> {
    /// # Safety
    ///
    /// Interrupts stay off for as long as the result lives.
    unsafe fn new() -> Self {
        // INVARIANT: By the caller's promise.
        Self(PhantomData)
    }
}

/// Counts an interrupt that C is to handle, and why.
#[cold]
fn count_decline(irqs_off: IrqsOff<'_>, reason: Stat) {
    Stat::Declined.inc(irqs_off);
    reason.inc(irqs_off);
}

/// The indices of the counters in a mask, lowest first.
struct Counters(u64);

impl Iterator for Counters {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        let index = self.0.trailing_zeros();
        self.0 &= self.0.checked_sub(1)?;
        Some(index)
    }
}
