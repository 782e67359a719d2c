// SPDX-License-Identifier: GPL-2.0

//! The entry points of the pool.

use super::{
    interface::{Class, Event, Gap, Kind, Limits, Machine, Note, Rmid},
    pool::{Pool, Tally},
    set::Set,
};

/// How many RMIDs one call of [`Domain::poll`] reads. The caller has interrupts off.
const POLL_BATCH: usize = 16;

/// A CPU's index among those of its domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct CpuIndex(usize);

/// An event that is active on a CPU.
#[derive(Clone, Copy)]
pub(super) struct Entry<E> {
    pub(super) event: E,
    /// Its CPU shares an RMID with one that has no such event.
    pub(super) overlapped: bool,
    /// Whether any of its time since the last report was measured.
    pub(super) measured: bool,
    /// How much was not.
    pub(super) blind_ns: u64,
}

impl<E> Entry<E> {
    fn take_gap(&mut self) -> Gap {
        let measured = core::mem::take(&mut self.measured);
        match core::mem::take(&mut self.blind_ns) {
            1.. if !measured => Gap::Whole,
            ns => Gap::Part(ns),
        }
    }
}

/// A CPU's right to an RMID of its own, while they are scarce.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    /// The CPU queued for it, so it is not taken before `until` even if it lies unused.
    pub(super) earned: bool,
    pub(super) started: bool,
    pub(super) until: u64,
}

pub(super) struct Cpu<E> {
    /// `None` until a CPU has been given this index.
    pub(super) id: Option<u32>,
    pub(super) online: bool,
    /// Between the first change of a batch and its commit.
    pub(super) changing: bool,
    /// An event was admitted in the hope of sharing an RMID, and then could not. Until the next
    /// poll, admit only what is certain.
    pub(super) strict: bool,
    /// The RMID whose counts its events are collecting. [`Rmid::NONE`] while `changing`.
    pub(super) assigned: Rmid,
    /// What is in its register. While `changing`, that may be the RMID it last had to itself.
    pub(super) tagged: Rmid,
    /// The RMID set aside in this batch for a new occupancy target.
    pub(super) reserved: Rmid,
    pub(super) lease: Option<Lease>,
    pub(super) waiting_since: Option<u64>,
    /// When it last collected, and the tallies of its RMID then.
    pub(super) collected_at: u64,
    pub(super) collected: [Tally; Kind::ALL.len()],
    pub(super) events: Set<Entry<E>>,
}

impl<E: Event> Cpu<E> {
    fn vacant() -> Self {
        Self {
            id: None,
            online: false,
            changing: false,
            strict: false,
            assigned: Rmid::NONE,
            tagged: Rmid::NONE,
            reserved: Rmid::NONE,
            lease: None,
            waiting_since: None,
            collected_at: 0,
            collected: Default::default(),
            events: Set::new(),
        }
    }

    /// The accounts of its occupancy events, or of its bandwidth events.
    fn accounts(&self, occupancy: bool) -> impl Iterator<Item = E> + Clone + '_ {
        self.events
            .iter()
            .filter(move |entry| (entry.event.class().kind == Kind::Occupancy) == occupancy)
            .map(|entry| entry.event.account())
    }

    /// The accounts of its bandwidth events.
    pub(super) fn bandwidth_accounts(&self) -> impl Iterator<Item = E> + Clone + '_ {
        self.accounts(false)
    }

    /// The accounts of its occupancy events.
    pub(super) fn watchers(&self) -> impl Iterator<Item = E> + Clone + '_ {
        self.accounts(true)
    }

    pub(super) fn bandwidth_classes(&self) -> impl Iterator<Item = Class> + Clone + '_ {
        self.bandwidth_accounts().map(E::class)
    }

    pub(super) fn kick(&self, machine: &impl Machine) {
        if let (Some(id), true) = (self.id, self.online) {
            machine.kick(id);
        }
    }
}

/// The RMIDs and CPUs of one L3 domain.
///
/// A method that takes a [`CpuIndex`] must be called on that CPU. Only [`Domain::forget`] and
/// [`Domain::online_cpu`] may be called from outside the domain. Once every account has been
/// forgotten, CPUs can come and go without the hardware being touched.
pub struct Domain<M: Machine> {
    pub(super) machine: M,
    pub(super) limits: Limits,
    /// Rises with every [`Domain::tick`].
    pub(super) now: u64,
    pub(super) pool: Pool<M>,
    pub(super) cpus: M::Array<Cpu<M::Event>>,
    /// How many CPUs are online, hold a lease, and wait for one.
    pub(super) online: usize,
    pub(super) leases: usize,
    pub(super) waiting: usize,
}

impl<M: Machine> Domain<M> {
    /// A domain with room for `cpus` CPUs, or `None` without memory.
    pub fn new(machine: M, limits: Limits, cpus: usize) -> Option<Self> {
        Some(Self {
            machine,
            limits,
            now: 0,
            pool: Pool::new(limits.rmids)?,
            cpus: M::array(cpus, Cpu::vacant)?,
            online: 0,
            leases: 0,
            waiting: 0,
        })
    }

    /// Brings the calling CPU, whose number is `id`, online. `None` if there is no room for it.
    pub fn cpu_online(&mut self, id: u32) -> Option<CpuIndex> {
        let index = self
            .cpu_indices()
            .find(|&index| self.cpu(index).is_some_and(|c| c.id.unwrap_or(id) == id))?;
        if self.online == 0 {
            // The counters may have been without power.
            for rmid in self.pool.rmids() {
                let channels = self.pool.get_mut(rmid)?.channels.iter_mut();
                channels.for_each(|channel| channel.meter.drop_baseline());
            }
        }
        let cpu = self.cpus.get_mut(index.0)?;
        cpu.id = Some(id);
        cpu.online = true;
        self.online = self.online.saturating_add(1);
        Some(index)
    }

    /// Writes the CPU's RMID again, in case firmware has changed it.
    pub fn retag(&self, index: CpuIndex) {
        if let Some(cpu) = self.cpu(index) {
            self.machine.tag(cpu.tagged);
        }
    }

    /// Stops kicking a CPU. Its events may still come and go until it is down.
    pub fn cpu_offline(&mut self, index: CpuIndex) {
        self.stop_waiting(index);
        if let Some(cpu) = self.cpu_mut(index) {
            cpu.online = false;
            self.online = self.online.saturating_sub(1);
        }
        if self.online == 0 {
            // Nobody is left to poll, and the cache is about to be flushed.
            self.tick();
            for rmid in self.pool.rmids() {
                self.poll_bandwidth(rmid);
                self.report_occupancy(rmid, 0);
            }
        }
    }

    /// A CPU that can poll this domain.
    pub fn online_cpu(&self) -> Option<u32> {
        self.cpus.iter().find(|cpu| cpu.online)?.id
    }

    /// Makes `event` active, unless it cannot be measured now and should be multiplexed.
    #[must_use]
    pub fn add(&mut self, index: CpuIndex, event: M::Event) -> bool {
        self.begin_change(index);
        let admitted = self.cpu(index).is_some_and(|cpu| !cpu.events.is_full())
            && match event.class().kind {
                Kind::Occupancy => self.admit_occupancy(index, event),
                Kind::Total | Kind::Local => self.admit_bandwidth(index, event),
            };
        match self.cpu_mut(index) {
            Some(cpu) if admitted => cpu.events.push(Entry {
                event,
                overlapped: false,
                measured: false,
                blind_ns: 0,
            }),
            _ => self.machine.note(Note::Refused),
        }
        admitted
    }

    /// Brings the count of `event` up to date, and makes it inactive.
    pub fn del(&mut self, index: CpuIndex, event: M::Event) -> Gap {
        self.begin_change(index);
        self.cpu_mut(index)
            .and_then(|cpu| cpu.events.remove(|entry| entry.event == event))
            .map_or(Gap::Part(0), |mut entry| entry.take_gap())
    }

    /// Ends a batch of [`Domain::add`] and [`Domain::del`]: the CPU gets the RMID for its events.
    pub fn commit(&mut self, index: CpuIndex) {
        if self.cpu(index).is_some_and(|cpu| cpu.changing) {
            self.tick();
            self.end_change(index);
            self.serve_waiters(None);
        }
    }

    /// Brings the count of the active `event` up to date.
    pub fn read(&mut self, index: CpuIndex, event: M::Event) -> Gap {
        if let Some(&Cpu {
            changing: false,
            assigned,
            ..
        }) = self.cpu(index)
        {
            self.tick();
            self.read_counters(assigned);
            self.collect(index);
        }
        self.cpu_mut(index)
            .and_then(|cpu| cpu.events.iter_mut().find(|entry| entry.event == event))
            .map_or(Gap::Part(0), Entry::take_gap)
    }

    /// Reads the counters of some RMIDs that follow `after`, before they can wrap.
    ///
    /// Start from [`Rmid::NONE`], and pass each result back in until there is none.
    pub fn poll(&mut self, after: Rmid) -> Option<Rmid> {
        self.tick();
        let mut last = None;
        for rmid in self.pool.rmids().skip(after.0.into()).take(POLL_BATCH) {
            self.poll_bandwidth(rmid);
            self.poll_occupancy(rmid);
            last = Some(rmid);
        }
        if last.is_none() {
            for cpu in self.cpus.iter_mut() {
                cpu.strict = false;
                if !cpu.changing && cpu.assigned == Rmid::NONE && !cpu.events.is_empty() {
                    cpu.kick(&self.machine);
                }
            }
            self.serve_waiters(None);
        }
        last
    }

    /// Drops every handle to `account`. Neither it nor any of its children is active.
    pub fn forget(&mut self, account: M::Event) {
        for rmid in self.pool.rmids() {
            self.forget_owner(rmid, account);
            self.forget_watcher(rmid, account);
        }
    }

    pub(super) fn tick(&mut self) {
        self.now = self.machine.now().max(self.now.saturating_add(1));
    }

    pub(super) fn cpu_indices(&self) -> impl Iterator<Item = CpuIndex> + use<M> {
        (0..self.cpus.len()).map(CpuIndex)
    }

    pub(super) fn cpu(&self, index: CpuIndex) -> Option<&Cpu<M::Event>> {
        self.cpus.get(index.0)
    }

    pub(super) fn cpu_mut(&mut self, index: CpuIndex) -> Option<&mut Cpu<M::Event>> {
        self.cpus.get_mut(index.0)
    }
}

impl CpuIndex {
    /// Its position in [`Domain::cpus`].
    pub(super) fn get(self) -> usize {
        self.0
    }
}
