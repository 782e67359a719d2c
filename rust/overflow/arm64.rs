// SPDX-License-Identifier: GPL-2.0

//! The PMUv3 hooks: the interrupt handler, and overflows that a stop would lose.

mod counter;
mod registers;

use kernel::error::{to_result, Result};
use kernel::ffi::c_int;

use self::counter::{Pmuv3Counter, MIN_DISTANCE};
use self::registers::Pmuv3;
use super::event::{Counter, Event, Regs};
use super::{count_decline, Counters, IrqsOff, MAX_ROUNDS};
use crate::bindings;
use crate::overflow::Stat;
use crate::policy::period;

const IRQ_NONE: c_int = bindings::IRQ_NONE as c_int;
const IRQ_HANDLED: c_int = bindings::IRQ_HANDLED as c_int;

static HOOKS: bindings::armpmu_hooks = bindings::armpmu_hooks {
    version: bindings::ARMPMU_HOOKS_VERSION,
    handle_irq: Some(handle_irq),
    stop_expired: Some(stop_expired),
    start_expired: Some(start_expired),
};

/// Rust handles overflows for as long as this lives.
///
/// # Invariants
///
/// [`HOOKS`] is registered.
pub(crate) struct Registration(());

impl Registration {
    /// Attaches to every CPU's PMU.
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: `HOOKS` is static, and `drop()` unregisters it before the module goes.
        to_result(unsafe { bindings::armpmu_register_hooks(&HOOKS) })?;
        // INVARIANT: The call succeeded.
        Ok(Self(()))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: Registered, by the invariant.
        unsafe { bindings::armpmu_unregister_hooks(&HOOKS) };
    }
}

/// # Safety
///
/// Called only as `armpmu_hooks::handle_irq`.
unsafe extern "C" fn handle_irq(
    pmu: *mut bindings::arm_pmu,
    cpu: *mut bindings::pmu_hw_events,
    regs: *mut bindings::pt_regs,
) -> c_int {
    // SAFETY: Every hook runs with interrupts off, and the value does not leave this one.
    let irqs_off = unsafe { IrqsOff::new() };
    // SAFETY: `cpu` is this CPU's state, which nothing else changes while we run.
    if unsafe { (*cpu).branch_users } != 0 {
        count_decline(irqs_off, Stat::DeclinedBranches);
        return bindings::ARMPMU_HOOK_DECLINED;
    }
    // SAFETY: Only the PMUv3 driver calls this hook, with this CPU's PMU and its own `regs`.
    let (pmu, regs) = unsafe { (Pmuv3::new_unchecked(pmu), Regs::new(regs)) };
    let event_on = |index: u32| {
        // SAFETY: Each entry of `events` is null or the event on that counter. Only code that this
        // interrupt has suspended writes them.
        unsafe { Event::new(*(*cpu).events.as_slice().get(index as usize)?) }
    };

    let control = pmu.stop();
    let overflows = pmu.take_overflows();
    let mut expired = false;
    let mut user_reads = false;

    // The low half of a chained pair has a flag, but no event.
    for event in Counters(overflows).filter_map(event_on) {
        let counter = Pmuv3Counter::new(pmu, event);
        user_reads |= counter.is_read_by_user();
        if let Some(expiry) = event.reload(&counter, counter.read()) {
            expired = true;
            event.sample(expiry, regs);
        }
    }

    if !expired && overflows != 0 {
        silence_stuck_flags(pmu, irqs_off);
    }
    if user_reads {
        // The user page may just have begun to offer the counter, if `perf_user_access` was set
        // since the PMU last started. The driver's start is what grants the access.
        pmu.restart_through_driver(control);
    } else {
        pmu.restart(control);
    }

    match overflows {
        0 => IRQ_NONE,
        _ => IRQ_HANDLED,
    }
}

/// Masks the interrupt of each counter whose flag will not clear, while the PMU is stopped.
///
/// The interrupt is level-triggered, so the CPU would otherwise never leave it. The counter goes
/// on counting, and the driver unmasks it when it next starts an event there.
#[cold]
fn silence_stuck_flags(pmu: Pmuv3, irqs_off: IrqsOff<'_>) {
    let mut stuck = 0;
    for _ in 0..MAX_ROUNDS {
        registers::synchronize();
        stuck = pmu.take_overflows();
        if stuck == 0 {
            return;
        }
    }
    pmu.mask_interrupts(stuck);
    Stat::StatusStuck.inc(irqs_off);
}

/// # Safety
///
/// Called only as `armpmu_hooks::stop_expired`.
unsafe extern "C" fn stop_expired(pmu: *mut bindings::arm_pmu, event: *mut bindings::perf_event) {
    // SAFETY: The driver passes an event that holds a counter of this CPU's PMU.
    if let Some((_, event)) = unsafe { sampling_event(pmu, event) } {
        event.set_left(period::left_at_stop(event.left()));
    }
}

/// Takes the sample that an event was stopped too soon for.
///
/// A sample cannot be taken here, inside the scheduler and with no interrupted registers. So the
/// period stays expired, and the counter is set to interrupt on the next event that it counts.
///
/// # Safety
///
/// Called only as `armpmu_hooks::start_expired`.
unsafe extern "C" fn start_expired(
    pmu: *mut bindings::arm_pmu,
    event: *mut bindings::perf_event,
) -> bool {
    // SAFETY: The driver passes an event that holds a counter of this CPU's PMU.
    match unsafe { sampling_event(pmu, event) } {
        Some((pmu, event)) if period::sample_is_owed(event.left()) => {
            event.arm(&Pmuv3Counter::new(pmu, event), MIN_DISTANCE);
            Stat::Deferred.inc(event.irqs_off());
            true
        }
        _ => false,
    }
}

/// The arguments of a stop or start hook, if they are a PMUv3 and a sampling event.
///
/// # Safety
///
/// `pmu` is this CPU's PMU, and `event` holds one of its counters.
unsafe fn sampling_event(
    pmu: *mut bindings::arm_pmu,
    event: *mut bindings::perf_event,
) -> Option<(Pmuv3, Event)> {
    // SAFETY: By the caller's promise.
    let (pmu, event) = unsafe { (Pmuv3::new(pmu)?, Event::new(event)?) };
    event.is_sampling().then_some((pmu, event))
}
