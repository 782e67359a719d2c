// SPDX-License-Identifier: GPL-2.0

//! The bandwidth of every cgroup, for `perf_event.stat`.

use super::{
    domain, hardware, local,
    monitors::MONITORS,
    owner::{Counts, Family, Owner},
};
use crate::{
    bindings,
    policy::{
        event_list::Bandwidth,
        rmid::{Kind, Subject},
        totals::Total,
    },
};
use core::sync::atomic::Ordering::Relaxed;
use kernel::prelude::*;

fn kind(which: Bandwidth) -> Kind {
    match which {
        Bandwidth::Total => Kind::Total,
        Bandwidth::Local => Kind::Local,
    }
}

/// Whether this machine can count `which`.
pub(crate) fn has(which: Bandwidth) -> bool {
    hardware::kind(kind(which) as u64).is_some()
}

fn has_any() -> bool {
    has(Bandwidth::Total) || has(Bandwidth::Local)
}

/// Must precede [`set_count`], without the CPU hotplug lock or any that nests inside it.
pub(crate) fn prepare() {
    if has_any() {
        // SAFETY: The PMU is registered, since it has events.
        unsafe { bindings::perf_lazy_start() };
    }
}

/// Says how many cgroups are to be counted. Only the step from none can fail. Sleeps.
pub(crate) fn set_count(cgroups: usize) -> Result {
    if !has_any() {
        return Err(ENODEV);
    }
    MONITORS.lock().as_mut().ok_or(ENODEV)?.set_cgroups(cgroups)
}

/// What a cgroup and its descendants have moved, whenever that was being counted.
pub(crate) struct Account(Family);

impl Account {
    /// # Safety
    ///
    /// `parent` must outlive it, and stay where it is.
    pub(crate) unsafe fn new(id: u64, parent: Option<&Self>) -> Self {
        // SAFETY: The caller's duty.
        let parent = parent.map(|parent| unsafe { Owner::new(&parent.0) });
        let (kinds, totals) = (Kind::Total.bit() | Kind::Local.bit(), Default::default());
        Self(Family::new(
            Subject::Cgroup(id),
            kinds,
            Counts::Cgroup(totals, parent),
        ))
    }

    /// All three figures are as of the last reading of its RMIDs.
    pub(crate) fn total(&self, which: Bandwidth) -> Total {
        let totals = match (&self.0.counts, which) {
            (Counts::Cgroup([it, _], _), Bandwidth::Total)
            | (Counts::Cgroup([_, it], _), Bandwidth::Local) => it,
            _ => return Total::default(),
        };
        let running = totals.measured_ns.load(Relaxed);
        Total {
            count: totals.bytes.load(Relaxed),
            enabled: running.wrapping_add(totals.blind_ns.load(Relaxed)),
            running,
        }
    }

    /// Brings its totals and its ancestors' up to date. Sleeps.
    pub(crate) fn settle(&self) {
        // SAFETY: No pool gets a handle that it did not have.
        domain::settle(unsafe { Owner::new(&self.0) }, None);
    }

    /// Settles it, and takes its RMIDs away. Sleeps.
    ///
    /// # Safety
    ///
    /// With `has_heir` its parent gets them, for the write-backs, and must be forgotten later.
    pub(crate) unsafe fn forget(&self, has_heir: bool) {
        self.settle();
        let heir = match self.0.counts {
            Counts::Cgroup(_, parent) if has_heir => parent,
            _ => None,
        };
        // SAFETY: This handle is only compared.
        domain::all().for_each(|domain| domain.forget(unsafe { Owner::new(&self.0) }, heir));
    }
}

/// Charges this CPU's traffic to `account` from now on.
///
/// # Safety
///
/// Interrupts must be off, outside an NMI. The account must stay where it is until no CPU charges
/// it and it has then been [forgotten](Account::forget).
pub(crate) unsafe fn charge(account: Option<&Account>) {
    // SAFETY: The caller's duty.
    unsafe {
        local::with(|cpu, domain| {
            cpu.set_cgroup(domain, account.map(|account| Owner::new(&account.0)));
            local::commit(cpu, domain);
        });
    }
}

/// Has a CPU that lacks an RMID try again.
///
/// # Safety
///
/// Interrupts must be off, outside an NMI.
pub(crate) unsafe fn tick() {
    // SAFETY: The caller's duty.
    unsafe {
        local::with(|cpu, domain| {
            if cpu.is_blind() {
                local::recommit(cpu, domain);
            }
        });
    }
}
