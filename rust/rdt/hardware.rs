// SPDX-License-Identifier: GPL-2.0

//! The monitoring registers, and the other services that the pool asks of the kernel.

use super::{event::Event, Stat};
use crate::{
    bindings,
    policy::rmid::{self, Event as _, Kind, Limits, Note, Reading, Rmid, Target},
    sys::stats::Stats,
};
use kernel::prelude::*;

/// `QM_CTR`: the selector names no counter.
const CTR_ERROR: u64 = 1 << 63;
/// `QM_CTR`: the RMID was not being tracked.
const CTR_UNAVAILABLE: u64 = 1 << 62;
/// `QM_EVTSEL`: the RMID is above the event ID.
const EVTSEL_RMID_SHIFT: u32 = 32;

/// What this machine's monitors can do.
#[derive(Clone, Copy)]
pub(super) struct Description {
    /// The [`Kind::bit`] of each event that works.
    pub(super) events: u32,
    limits: Limits,
}

impl Description {
    /// `None` if there is nothing to measure with.
    pub(super) fn probe() -> Option<Self> {
        let mut found = bindings::resctrl_l3_monitors::default();
        // SAFETY: The function only fills in `found`.
        let status = unsafe { bindings::resctrl_arch_describe_l3_monitors(&mut found) };
        (status == 0 && found.events != 0 && found.num_rmid > 1).then_some(Self {
            events: found.events,
            limits: Limits {
                rmids: found.num_rmid.try_into().unwrap_or(u16::MAX),
                width: found.mbm_width,
                scale: found.scale,
                clean_below: found.clean_threshold.into(),
                correct_above: found.cf_threshold,
                correction: found.cf,
            },
        })
    }

    /// The event that `config` selects, if it works here.
    pub(super) fn kind(&self, config: u64) -> Option<Kind> {
        Kind::ALL
            .into_iter()
            .find(|&kind| kind as u64 == config && self.events & kind.bit() != 0)
    }
}

/// The counters of one L3 cache, or of one of its Sub-NUMA clusters.
///
/// # Invariants
///
/// Its [`rmid::Machine`] methods are called only under [`super::domain::Domain::lock`], so with
/// interrupts off, and while the PMU is registered. `limits` are this machine's.
pub(super) struct Cache {
    pub(super) id: u32,
    /// What the selector needs added to an RMID.
    rmid_base: u32,
    limits: Limits,
}

impl Cache {
    /// The cache behind the online `cpu`.
    ///
    /// # Safety
    ///
    /// The caller must hold the CPU hotplug lock. It must call no [`rmid::Machine`] method of the
    /// result, but leave that to a [`super::domain::Domain`].
    pub(super) unsafe fn of(cpu: u32, hardware: &Description) -> Option<Self> {
        let mut rmid_base = 0;
        // SAFETY: The caller holds the lock, and the function only fills in `rmid_base`.
        let id = unsafe { bindings::resctrl_arch_l3_monitor_domain(cpu, &mut rmid_base) };
        // INVARIANT: By the caller's promise, and only `probe` makes a `Description`.
        Some(Self {
            id: id.try_into().ok()?,
            rmid_base,
            limits: hardware.limits,
        })
    }

    pub(super) fn limits(&self) -> Limits {
        self.limits
    }

    /// Whether `rmid` is this cache's. Higher ones are another cluster's, or do not exist.
    fn has(&self, rmid: Rmid) -> bool {
        rmid.0 < self.limits.rmids
    }

    fn count(&self, stat: Stat) {
        // SAFETY: Interrupts are off, by the type invariant.
        unsafe { Stats::local() }.inc(stat);
    }
}

/// The kind and ID of the narrowest target of `events`, as the tracepoint takes it.
fn narrowest(events: impl Iterator<Item = Event>) -> (u32, u64) {
    match events.map(|event| event.class().target).max() {
        None | Some(Target::System) => (bindings::RUST_PERF_RDT_SYSTEM, 0),
        Some(Target::Cpu(cpu)) => (bindings::RUST_PERF_RDT_CPU, cpu.into()),
        Some(Target::Cgroup(id)) => (bindings::RUST_PERF_RDT_CGROUP, id),
        Some(Target::Task(pid)) => (bindings::RUST_PERF_RDT_TASK, pid.into()),
    }
}

impl rmid::Machine for Cache {
    type Event = Event;
    type Array<T> = KVVec<T>;

    fn array<T>(len: usize, mut item: impl FnMut() -> T) -> Option<KVVec<T>> {
        let mut array = KVVec::with_capacity(len, GFP_KERNEL).ok()?;
        for _ in 0..len {
            array.push_within_capacity(item()).ok()?;
        }
        Some(array)
    }

    fn now(&self) -> u64 {
        // SAFETY: The clock can be read in any context.
        unsafe { bindings::rust_perf_rdt_clock() }
    }

    fn read(&self, rmid: Rmid, kind: Kind) -> Reading {
        if !self.has(rmid) {
            return Reading::Error;
        }
        let physical = self.rmid_base.saturating_add(rmid.0.into());
        let selector = (u64::from(physical) << EVTSEL_RMID_SHIFT) | kind as u64;
        // SAFETY: The selector names a counter of this cache and affects nothing but `QM_CTR`.
        // Interrupts are off, by the type invariant, so both accesses are on one CPU.
        match unsafe { bindings::rust_perf_rdt_read_counter(selector) } {
            raw if raw & CTR_ERROR != 0 => Reading::Error,
            raw if raw & CTR_UNAVAILABLE != 0 => Reading::Unavailable,
            raw => Reading::Value(raw),
        }
    }

    fn tag(&self, rmid: Rmid) {
        let rmid = if self.has(rmid) { rmid } else { Rmid::NONE };
        // SAFETY: The CPU has this RMID, which only labels its traffic. The register's other half
        // gets the default class of service, as it has whenever resctrl is not mounted.
        unsafe { bindings::rust_perf_rdt_write_assoc(rmid.0.into()) }
    }

    fn kick(&self, cpu: u32) {
        // SAFETY: The shim checks the CPU. A `Cache` is used only while the PMU is registered, and
        // unregistering waits for the work.
        unsafe { bindings::rust_perf_rdt_kick(cpu) }
    }

    fn note(&self, note: Note) {
        self.count(match note {
            Note::Assigned => Stat::Assigned,
            Note::Refused => Stat::Refused,
            Note::TurnEnded => Stat::Recalled,
            Note::Limbo => Stat::Limbo,
            Note::BadReading => Stat::BadReading,
        });
    }

    fn recycled(
        &self,
        rmid: Rmid,
        from: impl Iterator<Item = Event>,
        to: impl Iterator<Item = Event>,
    ) {
        self.count(Stat::Recycled);
        // SAFETY: Both shims take only numbers, and a tracepoint may fire under a raw lock.
        unsafe {
            if bindings::rust_perf_rdt_tracing() {
                let ((from_kind, from), (to_kind, to)) = (narrowest(from), narrowest(to));
                let rmid = rmid.0.into();
                bindings::rust_perf_rdt_trace_recycle(self.id, rmid, from_kind, from, to_kind, to);
            }
        }
    }
}
