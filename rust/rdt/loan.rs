// SPDX-License-Identifier: GPL-2.0

//! The loan of RMIDs from resctrl, and every way in from there.

use super::{domain, local, Stat};
use crate::{
    bindings,
    policy::rmid::{self, Rmid},
    sys::stats::Counter,
};
use kernel::{error::to_result, prelude::*};

/// While this exists, resctrl lends us RMIDs.
///
/// # Invariants
///
/// resctrl has been given the borrower, and no other loan has begun since.
pub(super) struct Loan {
    _borrower: KBox<bindings::resctrl_borrower>,
}

// SAFETY: The borrower is never written again, and its pointers are to static things.
unsafe impl Send for Loan {}

impl Loan {
    pub(super) fn begin(rmids: u16) -> Result<Self> {
        let borrower = bindings::resctrl_borrower {
            name: c"rust_rdt".to_bytes_with_nul().as_ptr(),
            max_rmids: rmids.into(),
            spare: Some(spare),
            release: Some(release),
            stand_in: Some(stand_in),
            collect: Some(collect),
        };
        let borrower = KBox::new(borrower, GFP_KERNEL)?;
        // SAFETY: The box is kept until `drop` has ended the loan.
        to_result(unsafe { bindings::resctrl_loan_begin(&*borrower) })
            .inspect_err(|_| log(c"cannot open a rust_rdt event: another driver has the RMIDs"))?;
        Ok(Self {
            _borrower: borrower,
        })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // SAFETY: The loan is ours, by the invariant.
        unsafe { bindings::resctrl_loan_end() };
    }
}

fn log(message: &core::ffi::CStr) {
    // SAFETY: It is a C string.
    unsafe { bindings::rust_perf_rdt_log(message.to_bytes_with_nul().as_ptr()) };
}

/// Says whether anything is being counted. Sleeps.
pub(super) fn set_counting(on: bool) -> Result {
    // SAFETY: It has no preconditions but process context.
    to_result(unsafe { bindings::resctrl_loan_set_counting(on) }).inspect_err(|_| {
        log(c"cannot open a rust_rdt event: set resctrl's mbm_assign_mode to default");
    })
}

/// Fails if there is no RMID to count with.
pub(super) fn check_supply() -> Result {
    // SAFETY: It can be called in any context but an NMI, where nothing is opened.
    if unsafe { bindings::resctrl_loan_available() } == 0 {
        log(
            c"cannot open a rust_rdt event: resctrl has every RMID that this CPU can track at once",
        );
        return Err(ENOSPC);
    }
    Ok(())
}

/// # Safety
///
/// Only for resctrl to call, which may sleep.
unsafe extern "C" fn spare() -> u32 {
    for domain in domain::all() {
        domain::read_in(domain, &mut || domain.inspect());
    }
    let rmids = domain::all().next().map_or(0, |domain| domain.rmids());
    // SAFETY: resctrl checks the RMID.
    let lent = (1..rmids).filter(|&rmid| unsafe { bindings::resctrl_loan_can_recall(rmid.into()) });
    let spare = rmid::spare(domain::all(), lent.map(Rmid));
    spare.unwrap_or(Rmid::NONE).0.into()
}

/// # Safety
///
/// Only for resctrl to call, which holds the CPU hotplug lock.
unsafe extern "C" fn release(rmid: u32) {
    let rmid = local::group(rmid);
    for domain in domain::all() {
        domain.withdraw(rmid);
        while domain.is_carried(rmid) {
            let Some(cpu) = domain.carrier(rmid) else {
                core::hint::spin_loop();
                continue;
            };
            // SAFETY: A cross call has interrupts off.
            domain::call_on(cpu, &mut || unsafe {
                local::with(|cpu, domain| {
                    local::recommit(cpu, domain);
                });
            });
        }
        if !domain::read_in(domain, &mut || domain.release(rmid)) {
            domain.release(rmid);
        }
    }
    Stat::Returned.inc_preemptible();
}

/// # Safety
///
/// Only for resctrl to call, which has interrupts off.
unsafe extern "C" fn stand_in(group: u32) -> u32 {
    // SAFETY: The caller's duty.
    let tag = unsafe {
        local::with(|cpu, domain| {
            local::commit_for(cpu, domain, group);
            cpu.tag().0.into()
        })
    };
    tag.unwrap_or(group)
}

/// # Safety
///
/// Only for resctrl to call, on a CPU of that domain's cache.
unsafe extern "C" fn collect(id: u32, group: u32, occupancy: bool) -> u64 {
    let Some(domain) = domain::all().find(|domain| domain.machine.id == id) else {
        return 0;
    };
    if occupancy {
        return domain.collect_occupancy(local::group(group));
    }
    domain.collect_traffic(Some(local::group(group))).into()
}
