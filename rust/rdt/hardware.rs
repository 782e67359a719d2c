// SPDX-License-Identifier: GPL-2.0

//! The monitoring registers, and the other services that the pool asks of the kernel.

use super::{lock::RawLock, owner::Owner, Stat};
use crate::{
    bindings,
    policy::rmid::{self, Kind, Limits, Note, Reading, Rmid, Subject},
    sys::stats::Stats,
};
use kernel::prelude::*;

/// `QM_CTR`: the selector names no counter.
const CTR_ERROR: u64 = 1 << 63;
/// `QM_CTR`: the RMID was not being tracked.
const CTR_UNAVAILABLE: u64 = 1 << 62;
/// `QM_EVTSEL`: the RMID is above the event ID.
const EVTSEL_RMID_SHIFT: u32 = 32;

/// What this machine's monitors can do. `None` if there is nothing to measure with.
pub(super) fn probe() -> Option<Limits> {
    let mut found = bindings::resctrl_l3_monitors::default();
    // SAFETY: The first function only fills in `found`, and the second only reads a constant.
    let (status, is_amd) = unsafe {
        let status = bindings::resctrl_arch_describe_l3_monitors(&mut found);
        (status, bindings::rust_perf_rdt_is_amd())
    };
    let most = match is_amd {
        true => rmid::TRACKED_BY_AMD,
        false => u16::MAX,
    };
    (status == 0 && found.events != 0 && found.num_rmid > 1).then_some(Limits {
        rmids: found.num_rmid.min(most.into()) as u16,
        kinds: found.events,
        forgets: found.num_rmid > most.into(),
        width: found.mbm_width,
        scale: found.scale,
        clean_below: found.clean_threshold.into(),
        correct_above: found.cf_threshold,
        correction: found.cf,
    })
}

/// The event that `config` selects, if the PMU is there and has it.
pub(super) fn kind(config: u64) -> Option<Kind> {
    // SAFETY: The shim only reads what was given at the registration.
    let events = unsafe { bindings::rust_perf_rdt_events() };
    let mut kinds = Kind::ALL.into_iter();
    kinds.find(|&kind| kind as u64 == config && events & kind.bit() != 0)
}

/// The counters of one L3 cache, or of one of its Sub-NUMA clusters.
///
/// # Invariants
///
/// Of its [`rmid::Machine`] methods, `tag`, `touch` and `note` are called only with interrupts
/// off. The first two are given only RMIDs that resctrl has lent or named.
#[derive(Clone, Copy)]
pub(super) struct Cache {
    pub(super) id: u32,
    /// What the selector needs added to an RMID.
    rmid_base: u32,
}

impl Cache {
    /// The cache behind the online `cpu`.
    ///
    /// # Safety
    ///
    /// The caller must hold the CPU hotplug lock. It must call no [`rmid::Machine`] method of the
    /// result, but leave that to an [`rmid::Domain`], whose CPUs commit with interrupts off.
    pub(super) unsafe fn of(cpu: u32) -> Option<Self> {
        let mut rmid_base = 0;
        // SAFETY: The caller holds the lock, and the function only fills in `rmid_base`.
        let id = unsafe { bindings::resctrl_arch_l3_monitor_domain(cpu, &mut rmid_base) };
        // INVARIANT: By the caller's promise.
        Some(Self {
            id: id.try_into().ok()?,
            rmid_base,
        })
    }

    fn count(&self, stat: Stat, amount: u64) {
        // SAFETY: Interrupts are off, by the type invariant.
        unsafe { Stats::local() }.add(stat, amount);
    }
}

/// The kind and ID of `subject`, as the tracepoint takes them.
fn traced(subject: Subject) -> (u32, u64) {
    match subject {
        Subject::System => (bindings::RUST_PERF_RDT_SYSTEM, 0),
        Subject::Cpu(cpu) => (bindings::RUST_PERF_RDT_CPU, cpu.into()),
        Subject::Cgroup(id) => (bindings::RUST_PERF_RDT_CGROUP, id),
        Subject::Task(pid) => (bindings::RUST_PERF_RDT_TASK, pid.into()),
    }
}

impl rmid::Machine for Cache {
    type Owner = Owner;
    type Array<T> = KVVec<T>;
    type Lock<T> = Pin<KBox<RawLock<T>>>;

    fn array<T>(len: usize, mut item: impl FnMut() -> T) -> Option<KVVec<T>> {
        let mut array = KVVec::with_capacity(len, GFP_KERNEL).ok()?;
        for _ in 0..len {
            array.push_within_capacity(item()).ok()?;
        }
        Some(array)
    }

    fn new_lock<T>(value: T) -> Option<Self::Lock<T>> {
        RawLock::new(value).ok()
    }

    fn lock<T, R>(lock: &Self::Lock<T>, use_value: impl FnOnce(&mut T) -> R) -> R {
        lock.with(use_value)
    }

    #[inline]
    fn now(&self) -> u64 {
        // SAFETY: The clock can be read in any context.
        unsafe { bindings::rust_perf_rdt_clock() }
    }

    fn read(&self, rmid: Rmid, kind: Kind) -> Reading {
        let physical = self.rmid_base.saturating_add(rmid.0.into());
        let selector = (u64::from(physical) << EVTSEL_RMID_SHIFT) | kind as u64;
        // SAFETY: The pool reads only what it has borrowed. A selector affects nothing but `QM_CTR`.
        match unsafe { bindings::resctrl_loan_read(selector) } {
            raw if raw & CTR_ERROR != 0 => Reading::Error,
            raw if raw & CTR_UNAVAILABLE != 0 => Reading::Unavailable,
            raw => Reading::Value(raw),
        }
    }

    #[inline]
    fn tag(&self, rmid: Rmid) {
        // SAFETY: By the type invariant the CPU has this RMID, which only labels its traffic.
        unsafe { bindings::rust_perf_rdt_tag(rmid.0.into()) }
    }

    fn touch(&self, rmid: Rmid) {
        // SAFETY: As in `tag`.
        unsafe { bindings::rust_perf_rdt_touch(rmid.0.into()) }
    }

    fn kick(&self, cpu: u32) {
        // SAFETY: The shim checks the CPU, and that the PMU is not going.
        unsafe { bindings::rust_perf_rdt_kick(cpu) }
    }

    fn is_housekeeping(&self, cpu: u32) -> bool {
        // SAFETY: The pool has its CPUs' numbers from the hotplug callback.
        unsafe { bindings::rust_perf_rdt_is_housekeeping(cpu) }
    }

    fn poll_later(&self, cpu: u32) {
        // SAFETY: As in `kick`.
        unsafe { bindings::rust_perf_rdt_poll_in(cpu, rmid::POLL_INTERVAL_MS) }
    }

    fn grow_later(&self) {
        // SAFETY: The shim checks that the PMU is not going.
        unsafe { bindings::rust_perf_rdt_grow_later() }
    }

    fn borrow(&self, rmid: Rmid) -> bool {
        // SAFETY: resctrl checks the RMID, and that there is a loan.
        unsafe { bindings::resctrl_loan_borrow(rmid.0.into()) }
    }

    fn available(&self) -> usize {
        // SAFETY: It can be called in any context but an NMI, where the pool is never locked.
        unsafe { bindings::resctrl_loan_available() as usize }
    }

    fn may_stand_in(&self, group: Rmid) -> bool {
        // SAFETY: It only reads a flag.
        unsafe { bindings::resctrl_loan_may_stand_in(group.0.into()) }
    }

    fn credit_group(&self, group: Rmid, kind: Kind, bytes: u64) {
        // SAFETY: resctrl checks every argument.
        unsafe { bindings::resctrl_loan_credit(self.id, group.0.into(), kind as u32, bytes) }
    }

    fn note(&self, note: Note) {
        match note {
            Note::Assigned => self.count(Stat::Assigned, 1),
            Note::Refused => self.count(Stat::Refused, 1),
            Note::TurnEnded => self.count(Stat::Recalled, 1),
            Note::Limbo => self.count(Stat::Limbo, 1),
            Note::BadReading => self.count(Stat::BadReading, 1),
            Note::InDoubt(bytes) => self.count(Stat::InDoubt, bytes),
        }
    }

    fn recycled(&self, rmid: Rmid, from: Subject, to: Subject) {
        self.count(Stat::Recycled, 1);
        let ((from_kind, from), (to_kind, to)) = (traced(from), traced(to));
        let rmid = rmid.0.into();
        // SAFETY: The shim takes only numbers, and a tracepoint may fire under a raw lock.
        unsafe {
            bindings::rust_perf_rdt_trace_recycle(self.id, rmid, from_kind, from, to_kind, to)
        }
    }
}
