// SPDX-License-Identifier: GPL-2.0

//! What a CPU knows of itself and of its domain.

use super::{domain::Domain, owner::Owner};
use crate::{
    bindings,
    policy::rmid::{self, Rmid},
};
use core::{
    cell::UnsafeCell,
    ptr,
    sync::atomic::{
        compiler_fence, AtomicBool,
        Ordering::{Relaxed, SeqCst},
    },
};
use kernel::prelude::*;

pub(super) type Cpu = rmid::Cpu<Owner>;

/// # Invariants
///
/// Only its own CPU uses `cpu`, and only while it has set `is_busy`.
struct Local {
    domain: &'static Domain,
    is_busy: AtomicBool,
    cpu: UnsafeCell<Cpu>,
}

/// Gives the CPU whose number is `id` its state. It must have none.
pub(super) fn install(
    id: u32,
    domain: &'static Domain,
    cpu: impl FnOnce() -> Result<Cpu>,
) -> Result {
    let place = KBox::new_uninit(GFP_KERNEL)?;
    let local = Local {
        domain,
        is_busy: AtomicBool::new(false),
        cpu: UnsafeCell::new(cpu()?),
    };
    let local = KBox::into_raw(KBox::write(place, local));
    // SAFETY: The shim checks the CPU, and `remove` frees the state.
    unsafe { bindings::rust_perf_rdt_set_local(id, local.cast()) };
    Ok(())
}

/// # Safety
///
/// No function here may be running, or be called again.
pub(super) unsafe fn remove(id: u32) {
    // SAFETY: The pointer is null or from `install`, and nobody uses it.
    unsafe {
        let local = bindings::rust_perf_rdt_local_of(id).cast::<Local>();
        if !local.is_null() {
            bindings::rust_perf_rdt_set_local(id, ptr::null_mut());
            drop(KBox::from_raw(local));
        }
    }
}

pub(super) fn domain_of(id: u32) -> Option<&'static Domain> {
    // SAFETY: The pointer is null or from `install`, and this field never changes.
    unsafe {
        bindings::rust_perf_rdt_local_of(id)
            .cast::<Local>()
            .as_ref()
    }
    .map(|it| it.domain)
}

/// Calls `use_it` with this CPU's state, unless it has none or a tracepoint has interrupted a use.
///
/// # Safety
///
/// Interrupts must be off, and this must not be an NMI.
#[inline(always)]
pub(super) unsafe fn with<R>(use_it: impl FnOnce(&mut Cpu, &Domain) -> R) -> Option<R> {
    // SAFETY: The pointer is null or from `install`.
    let local = unsafe { bindings::rust_perf_rdt_local().cast::<Local>().as_ref() }?;
    if local.is_busy.load(Relaxed) {
        return None;
    }
    local.is_busy.store(true, Relaxed);
    compiler_fence(SeqCst);
    // SAFETY: It is this CPU's, on which we stay, and we have set `is_busy`.
    let result = use_it(unsafe { &mut *local.cpu.get() }, local.domain);
    compiler_fence(SeqCst);
    local.is_busy.store(false, Relaxed);
    Some(result)
}

/// The RMID of a resctrl group. No hardware has one that does not fit.
pub(super) fn group(rmid: u32) -> Rmid {
    Rmid(rmid as u16)
}

/// Ends the batch of `cpu`, if it has one. Within a switch that waits for the next task.
///
/// # Safety
///
/// `cpu` must be from [`with`].
#[inline(always)]
pub(super) unsafe fn commit(cpu: &mut Cpu, domain: &Domain) {
    // SAFETY: Interrupts are off.
    if cpu.has_changed() && !unsafe { bindings::perf_lazy_defer() } {
        // SAFETY: As above.
        commit_for(cpu, domain, unsafe {
            bindings::rust_perf_rdt_current_group()
        });
    }
}

/// Has `cpu` look for its RMID again.
///
/// # Safety
///
/// As for [`commit`].
pub(super) unsafe fn recommit(cpu: &mut Cpu, domain: &Domain) {
    cpu.retry(domain);
    // SAFETY: The caller's duty.
    unsafe { commit(cpu, domain) };
}

/// Ends the batch of `cpu`, which runs for the resctrl group with `rmid`.
#[inline(never)]
pub(super) fn commit_for(cpu: &mut Cpu, domain: &Domain, rmid: u32) {
    commit_in_switch(cpu, domain, rmid);
}

/// [`commit_for`], without the cost of a call.
#[inline(always)]
pub(super) fn commit_in_switch(cpu: &mut Cpu, domain: &Domain, rmid: u32) {
    cpu.set_group(domain, group(rmid));
    cpu.commit(domain);
}
