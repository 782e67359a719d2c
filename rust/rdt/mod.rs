// SPDX-License-Identifier: GPL-2.0

//! The `rust_rdt` PMU: memory bandwidth and cache occupancy on x86.
//!
//! This is the kernel's side of [`crate::policy::rmid`], which makes the decisions. It may use
//! that and `sys`.
//!
//! Lock order: the CPU hotplug lock and the totals' machine, then `MONITORS`, then resctrl's loan.
//! A domain's raw lock nests inside all of those, the run queue's lock and `ctx->lock`, and no CPU
//! holds two. A fork, a switch, a read, the poller and resctrl take no mutex of ours.

#[cfg(CONFIG_CGROUP_PERF)]
#[cfg_attr(not(CONFIG_X86_CPU_RESCTRL), path = "no_cgroups.rs")]
pub(crate) mod cgroups;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod domain;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod event;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod hardware;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod loan;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod local;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod lock;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod monitors;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod owner;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod pmu;
#[cfg(CONFIG_X86_CPU_RESCTRL)]
mod registry;

use crate::sys::stats::counters;
use kernel::prelude::*;

counters! {
    /// What the RMID pool has done.
    pub(crate) enum Stat in Bandwidth {
        Assigned => "rmids_assigned",
        Recycled => "rmids_recycled",
        Refused => "rmids_refused",
        Recalled => "rmids_recalled",
        Limbo => "rmids_sent_to_limbo",
        BadReading => "rmid_readings_failed",
        InDoubt => "rmid_bytes_in_doubt",
        Returned => "rmids_returned",
    }
}

impl Stat {
    /// Whether its line follows those of the other features, which must keep their places.
    pub(crate) fn comes_last(self) -> bool {
        matches!(self, Self::InDoubt | Self::Returned)
    }
}

/// Keeps the PMU registered, if this machine can have it.
pub(crate) struct Registration {
    #[cfg(CONFIG_X86_CPU_RESCTRL)]
    _pmu: Option<pmu::Pmu>,
}

impl Registration {
    /// Registers the PMU, or says why not.
    ///
    /// # Safety
    ///
    /// Must be called only once.
    #[cfg(CONFIG_X86_CPU_RESCTRL)]
    pub(crate) unsafe fn new() -> Result<Self> {
        let Some(limits) = hardware::probe() else {
            pr_info!("no rust_rdt PMU: this CPU has no RDT monitoring\n");
            return Ok(Self { _pmu: None });
        };
        // SAFETY: This function is called only once.
        let pmu = unsafe { pmu::Pmu::register(limits) }?;
        Ok(Self { _pmu: Some(pmu) })
    }

    /// Says why there is no PMU.
    ///
    /// # Safety
    ///
    /// As for the version that registers it.
    #[cfg(not(CONFIG_X86_CPU_RESCTRL))]
    pub(crate) unsafe fn new() -> Result<Self> {
        pr_info!("no rust_rdt PMU: it needs an x86 kernel with CONFIG_X86_CPU_RESCTRL\n");
        Ok(Self {})
    }
}
