// SPDX-License-Identifier: GPL-2.0

//! Taking turns when a domain has fewer RMIDs than CPUs that want one.
//!
//! `add` has to answer before the CPU's set of events, and so its RMID, is known. It therefore
//! takes a *lease*: the right to any one RMID that is not dedicated to occupancy. There are never
//! more leases than such RMIDs. A CPU without one may share the RMID of a CPU that has like events.
//! Otherwise it waits, and the CPU whose turn is longest over is told to give its RMID up.
//!
//! With as many RMIDs as CPUs, a lease is taken once and none of the searches here ever runs.

use super::{
    domain::{Cpu, CpuIndex, Domain, Lease},
    interface::{mix, Event, Machine, Note, Rmid, Target},
    pool::{Slot, State},
    set::{classes, same_items},
};

/// A turn lasts this long, and up to `TURN_JITTER_NS` more so that it cannot lock onto a workload's
/// phases.
const TURN_NS: u64 = 2_000_000;
const TURN_JITTER_NS: u64 = (1 << 22) - 1;

/// How long a lease is kept for a CPU whose target went to sleep while it waited.
const GRACE_NS: u64 = 50_000_000;

/// Whether a CPU without a lease may join the CPUs on `slot`.
///
/// Not if they only measure their CPUs, for those must not be confused.
fn is_shareable<E: Event>(slot: &Slot<E>) -> bool {
    slot.state == State::Leased
        && slot.nr_cpus > 0
        && classes(&slot.owners).any(|class| class.target != Target::System)
}

impl<M: Machine> Domain<M> {
    /// Whether the CPU can expect to measure the bandwidth `event`.
    pub(super) fn admit_bandwidth(&mut self, index: CpuIndex, event: M::Event) -> bool {
        if self.has_lease(index) || self.take_lease(index, event.is_pinned()) {
            return true;
        }
        let Some(cpu) = self.cpu(index) else {
            return false;
        };
        if cpu.watchers().next().is_some() {
            return true;
        }
        let class = event.class();
        let may_share = |slot: &Slot<M::Event>| {
            (slot.state == State::Dedicated || is_shareable(slot))
                && classes(&slot.owners).any(|other| other == class)
        };
        (!cpu.strict && self.pool.find(class.hash(), may_share).is_some()) || self.queue(index)
    }

    /// The RMID of a CPU whose events are like this one's.
    pub(super) fn rmid_to_share(&mut self, index: CpuIndex) -> Option<Rmid> {
        let wanted = self.cpus.get(index.get())?.bandwidth_classes();
        self.pool.find(wanted.clone().next()?.hash(), |slot| {
            is_shareable(slot) && same_items(classes(&slot.owners), wanted.clone())
        })
    }

    /// Whether the CPU has a lease, or can take one without waiting. `urgent` jumps the queue.
    pub(super) fn take_lease(&mut self, index: CpuIndex, urgent: bool) -> bool {
        if self.has_lease(index) {
            return true;
        }
        let granted = (self.waiting == 0 || urgent) && self.free_a_lease(urgent);
        if granted {
            self.grant(index, false);
        }
        granted
    }

    /// Queues the CPU for a lease. Returns whether it got one at once.
    pub(super) fn queue(&mut self, index: CpuIndex) -> bool {
        let Some(cpu) = self.cpus.get_mut(index.get()) else {
            return false;
        };
        if cpu.online && cpu.waiting_since.is_none() {
            cpu.waiting_since = Some(self.now);
            self.waiting = self.waiting.saturating_add(1);
        }
        self.serve_waiters(Some(index));
        self.has_lease(index)
    }

    pub(super) fn stop_waiting(&mut self, index: CpuIndex) {
        if (self.cpu_mut(index).and_then(|cpu| cpu.waiting_since.take())).is_some() {
            self.waiting = self.waiting.saturating_sub(1);
        }
    }

    /// Hands out what leases there are, oldest waiter first. `asking` needs no kick.
    pub(super) fn serve_waiters(&mut self, asking: Option<CpuIndex>) {
        while self.waiting > 0 {
            let Some(index) = self.earliest(|cpu| cpu.waiting_since) else {
                return;
            };
            if !self.free_a_lease(false) {
                self.end_a_turn();
                return;
            }
            self.grant(index, true);
            if let Some(cpu) = self.cpu(index).filter(|_| asking != Some(index)) {
                cpu.kick(&self.machine);
            }
        }
    }

    /// Starts the clock on the CPU's lease, if this is its first use.
    pub(super) fn start_turn(&mut self, index: CpuIndex) {
        let now = self.now;
        if let Some(lease) = self.cpu_mut(index).and_then(|cpu| cpu.lease.as_mut()) {
            if !core::mem::replace(&mut lease.started, true) {
                let length = TURN_NS.saturating_add(mix(now) & TURN_JITTER_NS);
                lease.until = now.saturating_add(length);
            }
        }
    }

    /// The CPU has left `rmid` for good. Any CPUs still there need a lease among them.
    pub(super) fn pass_lease_on(&mut self, index: CpuIndex, rmid: Rmid) {
        if !matches!(self.pool.state(rmid), Some(State::Leased | State::Recalled)) {
            return;
        }
        let Some(heir) = self.cpus_on(rmid).next() else {
            self.pool.set_state(rmid, State::Idle);
            self.drop_lease(index);
            self.serve_waiters(None);
            return;
        };
        if self.cpus_on(rmid).any(|other| self.has_lease(other)) {
            return;
        }
        if let Some(lease) = self.cpu_mut(index).and_then(|cpu| cpu.lease.take()) {
            self.stop_waiting(heir);
            if let Some(heir) = self.cpu_mut(heir) {
                heir.lease = Some(lease);
            }
        }
    }

    pub(super) fn drop_lease(&mut self, index: CpuIndex) {
        if (self.cpu_mut(index).and_then(|cpu| cpu.lease.take())).is_some() {
            self.leases = self.leases.saturating_sub(1);
        }
    }

    fn has_lease(&self, index: CpuIndex) -> bool {
        self.cpu(index).is_some_and(|cpu| cpu.lease.is_some())
    }

    fn grant(&mut self, index: CpuIndex, earned: bool) {
        self.stop_waiting(index);
        if let Some(cpu) = self.cpus.get_mut(index.get()) {
            cpu.lease = Some(Lease {
                earned,
                started: false,
                until: self.now.saturating_add(GRACE_NS),
            });
            self.leases = self.leases.saturating_add(1);
        }
    }

    /// Whether one more lease can be granted, if need be by taking one that lies unused.
    fn free_a_lease(&mut self, urgent: bool) -> bool {
        if self.leases.saturating_add(self.pool.dedicated()) < self.pool.len() {
            return true;
        }
        let unused = self.earliest(|cpu| {
            let lease = cpu.lease?;
            let in_use = cpu.changing || self.uses_lease(cpu);
            let owed = lease.earned && self.now < lease.until && !urgent;
            (!in_use && !owed).then_some(lease.until)
        });
        unused.map(|index| self.drop_lease(index)).is_some()
    }

    fn uses_lease(&self, cpu: &Cpu<M::Event>) -> bool {
        let state = self.pool.state(cpu.assigned);
        matches!(state, Some(State::Leased | State::Recalled))
    }

    /// Recalls the RMID whose turn is longest over, unless enough are on their way back.
    fn end_a_turn(&mut self) -> Option<()> {
        let in_state = |cpu: &Cpu<M::Event>, state| self.pool.state(cpu.assigned) == Some(state);
        let mut recalled =
            (self.cpus.iter()).filter(|cpu| cpu.lease.is_some() && in_state(cpu, State::Recalled));
        if recalled.nth(self.waiting.saturating_sub(1)).is_some() {
            return None;
        }

        let can_leave =
            |cpu: &Cpu<M::Event>| cpu.online && !cpu.events.iter().any(|e| e.event.is_pinned());
        let holder = self.earliest(|cpu| {
            let until = cpu.lease?.until;
            let mut sharers = self
                .cpus
                .iter()
                .filter(|other| other.assigned == cpu.assigned);
            (until <= self.now && in_state(cpu, State::Leased) && sharers.all(can_leave))
                .then_some(until)
        })?;

        let rmid = self.cpu(holder)?.assigned;
        self.pool.set_state(rmid, State::Recalled);
        self.machine.note(Note::TurnEnded);
        for cpu in self.cpus.iter().filter(|cpu| cpu.assigned == rmid) {
            cpu.kick(&self.machine);
        }
        Some(())
    }

    /// Of the CPUs that have a `time`, the one with the earliest.
    fn earliest(&self, time: impl Fn(&Cpu<M::Event>) -> Option<u64>) -> Option<CpuIndex> {
        self.cpu_indices()
            .filter_map(|index| Some((index, time(self.cpu(index)?)?)))
            .min_by_key(|&(_, time)| time)
            .map(|(index, _)| index)
    }
}
