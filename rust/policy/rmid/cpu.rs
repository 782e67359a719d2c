// SPDX-License-Identifier: GPL-2.0

//! The entry points of a switch. Each is called on its CPU, with interrupts off.
//!
//! [`Cpu::add`] has to answer before the target is known, so it admits every event. If the commit
//! then finds no RMID, the CPU is kicked, and for a while admits only what is likely to get one.

use super::{
    directory::{Key, Scope},
    domain::{CpuIndex, Domain, Locked},
    interface::{Credit, Gap, Kind, Machine, Note, Owner, Rmid, MAX_EVENTS, POLL_INTERVAL_MS},
    set::Set,
    target::{Owners, Summary, Target},
};
use core::{mem, sync::atomic::Ordering::Relaxed};

/// For how long a CPU that has found no RMID is strict.
const STRICT_NS: u64 = POLL_INTERVAL_MS as u64 * 1_000_000;

/// An event that is active on a CPU.
#[derive(Clone, Copy)]
struct Entry<O> {
    owner: O,
    is_pinned: bool,
    /// For how long it has had no RMID since the last report.
    blind_ns: u64,
    /// The CPU's at the last report. Those of its kind stay so while it has none.
    sightings: Sightings,
}

/// How many commits have found an RMID for bandwidth, and how many for occupancy. They wrap.
#[derive(Clone, Copy, Default)]
struct Sightings([u32; 2]);

impl Sightings {
    #[inline]
    fn of(self, owner: impl Owner) -> u32 {
        self.0[usize::from(owner.label().has(Kind::Occupancy))]
    }

    /// Counts a commit that has found none for the kinds in `blind`.
    #[inline]
    fn add(&mut self, blind: u32) {
        let [bandwidth, occupancy] = &mut self.0;
        *bandwidth = bandwidth.wrapping_add((blind & !Kind::Occupancy.bit() == 0).into());
        *occupancy = occupancy.wrapping_add((blind == 0).into());
    }
}

impl<O: Owner> Entry<O> {
    #[inline]
    fn gap(&self, sightings: Sightings) -> Gap {
        match self.blind_ns {
            1.. if self.sightings.of(self.owner) == sightings.of(self.owner) => Gap::Whole,
            ns => Gap::Part(ns),
        }
    }
}

/// What only one CPU knows of itself.
pub struct Cpu<O> {
    index: CpuIndex,
    id: u32,
    entries: Set<Entry<O>>,
    /// The totals of its cgroup. They are never refused.
    cgroup: Option<O>,
    /// The RMID of the resctrl group that it runs for.
    group: Rmid,
    /// Those of that group: on all CPUs, and on this one.
    shared: Scope,
    own: Scope,
    /// Ours, if it carries one.
    rmid: Rmid,
    /// The [`Kind::bit`] of what its owners want and that does not count for them, and since when.
    blind: u32,
    blind_since: u64,
    sightings: Sightings,
    /// The time of this batch, or 0 if the clock must be read.
    now: u64,
    /// Whether there is anything to commit.
    has_changed: bool,
    /// It has been promised its turn in this batch.
    is_admitted: bool,
    strict_until: Option<u64>,
    /// It is going down, so nobody may be left to read what it has carried.
    is_offline: bool,
}

impl<O: Owner> Cpu<O> {
    /// The CPU whose number is `id`.
    pub fn new(index: CpuIndex, id: u32) -> Self {
        Self {
            index,
            id,
            entries: Set::new(),
            cgroup: None,
            group: Rmid::NONE,
            shared: Scope::new(Rmid::NONE, None),
            own: Scope::new(Rmid::NONE, Some(index)),
            rmid: Rmid::NONE,
            blind: 0,
            blind_since: 0,
            sightings: Sightings::default(),
            now: 0,
            has_changed: false,
            is_admitted: false,
            strict_until: None,
            is_offline: false,
        }
    }

    #[inline]
    fn owners(&self) -> impl Owners<O> + '_ {
        let events = self.entries.iter().map(|entry| entry.owner);
        events.chain(self.cgroup)
    }

    /// Whether [`Cpu::commit`] has work to do.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    /// Whether some of its owners have no RMID.
    pub fn is_blind(&self) -> bool {
        self.blind != 0
    }

    /// What its register should hold.
    pub fn tag(&self) -> Rmid {
        match self.rmid {
            Rmid::NONE => self.group,
            ours => ours,
        }
    }

    /// Says whether it is going down.
    pub fn set_offline(&mut self, is_offline: bool) {
        self.is_offline = is_offline;
    }

    /// Has the next commit look for an RMID again, if it has owners.
    #[inline]
    pub fn retry<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>) {
        if self.owners().next().is_some() {
            self.begin(domain);
        }
    }

    /// Opens a batch, if none is open.
    #[inline]
    fn begin<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>) {
        if !mem::replace(&mut self.has_changed, true) && self.is_blind() {
            self.note_blind_time(domain.machine.now());
        }
    }

    #[cold]
    fn note_blind_time(&mut self, now: u64) {
        let ns = now.saturating_sub(mem::replace(&mut self.blind_since, now));
        for entry in self.entries.iter_mut() {
            if entry.owner.label().kinds & self.blind != 0 {
                entry.blind_ns = entry.blind_ns.saturating_add(ns.max(1));
            }
        }
        let kinds = Kind::BANDWIDTH.into_iter();
        for kind in kinds.filter(|kind| kind.bit() & self.blind != 0) {
            (self.cgroup.iter())
                .for_each(|it| it.credit(self.id, kind, Credit { bytes: None, ns }));
        }
    }

    /// Makes `owner` active, unless it cannot be measured now and should be multiplexed.
    #[inline]
    #[must_use]
    pub fn add<M: Machine<Owner = O>>(
        &mut self,
        domain: &Domain<M>,
        owner: O,
        is_pinned: bool,
    ) -> bool {
        self.begin(domain);
        let must_ask = self.must_ask(domain);
        if self.entries.len() >= MAX_EVENTS || must_ask && !self.ask(domain, owner, is_pinned) {
            domain.machine.note(Note::Refused);
            return false;
        }
        self.entries.push(Entry {
            owner,
            is_pinned,
            blind_ns: 0,
            sightings: self.sightings,
        });
        true
    }

    /// Whether `owner` can expect an RMID. One that must wait for its turn is queued.
    #[cold]
    #[inline(never)]
    fn ask<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>, owner: O, pinned: bool) -> bool {
        domain.lock(|locked| {
            self.strict_until = self.strict_until.filter(|&until| locked.now < until);
            let target = Target {
                owners: self.owners().chain([owner]),
                group: self.group,
                cpu: self.index,
            };
            // The rest of its target may be yet to come.
            let can_join = |rmid| {
                locked.can_join(self.index, rmid) && locked.pool.is(rmid, |r| r.is_owned_by(owner))
            };
            // The next task may be of another resctrl group, so a refusal would last too long.
            if self.group != Rmid::NONE || locked.pool.rmids().any(can_join) {
                return true;
            }
            if owner.label().has(Kind::Occupancy) {
                return self.strict_until.is_none() || locked.can_place(&target);
            }
            let kinds = Summary::of(target.owners.clone()).kinds;
            drop(target);
            if self.is_admitted || kinds & Kind::Occupancy.bit() != 0 {
                return true;
            }
            let may_go = |locked: &mut Locked<'_, M>| {
                locked.is_turn_of(self.index, pinned) && locked.idle(Some(self.index)) > 0
            };
            let admitted = may_go(locked) || {
                locked.queue(self.index);
                locked.serve_waiters(Some(self.index));
                may_go(locked)
            };
            self.is_admitted = admitted;
            admitted
        })
    }

    /// Makes `owner` inactive. Its count is brought up to date later.
    #[inline]
    pub fn del<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>, owner: O) -> Gap {
        self.begin(domain);
        let entry = self.entries.remove(|entry| entry.owner == owner);
        entry.map_or(Gap::Part(0), |entry| entry.gap(self.sightings))
    }

    /// [`Cpu::del`] and [`Cpu::add`] of two that are not pinned, at the time `now`, unless either
    /// would have anything to say.
    #[inline]
    pub fn replace<M: Machine<Owner = O>>(
        &mut self,
        domain: &Domain<M>,
        old: O,
        new: O,
        now: u64,
    ) -> Option<()> {
        if self.is_blind() || self.must_ask(domain) {
            return None;
        }
        let entry = self.entries.find(|entry| entry.owner == old);
        let entry = entry.filter(|entry| entry.blind_ns == 0)?;
        (entry.owner, entry.sightings) = (new, self.sightings);
        (self.has_changed, self.now) = (true, now);
        Some(())
    }

    #[inline]
    fn must_ask<M: Machine<Owner = O>>(&self, domain: &Domain<M>) -> bool {
        self.strict_until.is_some() || domain.directory.has_waiters.load(Relaxed)
    }

    /// Says which cgroup's totals are active.
    #[cfg(any(not(MODULE), CONFIG_CGROUP_PERF))]
    #[inline]
    pub fn set_cgroup<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>, cgroup: Option<O>) {
        if cgroup != self.cgroup {
            self.begin(domain);
            self.cgroup = cgroup;
        }
    }

    /// Says which resctrl group it runs for.
    #[inline]
    pub fn set_group<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>, group: Rmid) {
        if self.group != group {
            self.group = group;
            self.shared = Scope::new(group, None);
            self.own = Scope::new(group, Some(self.index));
            self.retry(domain);
        }
    }

    /// Brings the counts of all its owners up to date.
    #[inline(never)]
    pub fn settle<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>) {
        if self.rmid != Rmid::NONE {
            domain.lock(|locked| locked.settle(self.rmid));
        }
    }

    /// The time for which the active `owner` has had no RMID, since the last such report.
    pub fn take_gap<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>, owner: O) -> Gap {
        if self.is_blind() && !self.has_changed {
            self.note_blind_time(domain.machine.now());
        }
        let entry = self.entries.find(|entry| entry.owner == owner);
        entry.map_or(Gap::Part(0), |entry| {
            let gap = entry.gap(self.sightings);
            (entry.blind_ns, entry.sightings) = (0, self.sightings);
            // What it has now counts for the next report too.
            self.sightings.add(self.blind);
            gap
        })
    }

    /// Ends a batch: the CPU gets the RMID of its target.
    #[inline(always)]
    pub fn commit<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>) {
        if !mem::take(&mut self.has_changed) {
            return;
        }
        let now = match mem::take(&mut self.now) {
            0 => domain.machine.now(),
            known => known,
        };
        match self.commit_without_lock(domain, now) {
            Some(()) => self.sightings.add(0),
            None => self.commit_slowly(domain),
        }
    }

    #[cold]
    #[inline(never)]
    fn commit_slowly<M: Machine<Owner = O>>(&mut self, domain: &Domain<M>) {
        domain.lock(|locked| self.commit_locked(locked));
        self.is_admitted = false;
        self.sightings.add(self.blind);
    }

    #[inline(always)]
    fn commit_without_lock<M: Machine<Owner = O>>(
        &mut self,
        domain: &Domain<M>,
        now: u64,
    ) -> Option<()> {
        let directory = &domain.directory;
        if (self.is_offline | self.is_admitted) || directory.has_waiters.load(Relaxed) {
            return None;
        }
        let summary = Summary::of(self.owners());
        let find = |scope| -> Option<(Rmid, Key)> {
            let key = summary.key_in(scope);
            Some((directory.find(key)?, key))
        };
        let mut rmid = Rmid::NONE;
        if summary.kinds == 0 {
            directory.carry_none(self.index);
        } else {
            let may_share = directory.is_sharing.load(Relaxed) || summary.always_shares();
            let shared = may_share.then(|| find(self.shared)).flatten();
            let key;
            (rmid, key) = shared.or_else(|| find(self.own))?;
            directory.enter(self.index, rmid, key, now)?;
        }
        let old = mem::replace(&mut self.rmid, rmid);
        if old != rmid {
            domain.machine.tag(self.tag());
        }
        directory.leave(old, now);
        self.blind = 0;
        Some(())
    }

    fn commit_locked<M: Machine<Owner = O>>(&mut self, locked: &mut Locked<'_, M>) {
        // It stays in the register, so the events that stay active miss nothing. Nobody can take
        // it meanwhile without the lock.
        let old = mem::replace(&mut self.rmid, Rmid::NONE);
        locked.directory.carry_none(self.index);
        locked.directory.leave(old, locked.now);
        if self.is_offline {
            locked.settle(old);
        }

        let wanted = Summary::of(self.owners()).kinds;
        let (rmid, got) = match self.enter(locked, self.owners()) {
            Some(rmid) => (rmid, wanted),
            None if wanted & Kind::Occupancy.bit() == 0 => (Rmid::NONE, 0),
            None => {
                let others = self.owners().filter(|it| !it.label().has(Kind::Occupancy));
                let rmid = self.enter(locked, others);
                rmid.map_or((Rmid::NONE, 0), |it| (it, wanted & !Kind::Occupancy.bit()))
            }
        };
        (self.rmid, self.blind, self.blind_since) = (rmid, wanted & !got, locked.now);
        locked.machine.tag(self.tag());

        if let Some(member) = locked.pool.member(self.index) {
            member.is_blind = self.is_blind();
        }
        let can_refuse = self.group == Rmid::NONE && !self.entries.is_empty() && !self.is_offline;
        if self.is_blind() && can_refuse && self.strict_until.is_none_or(|it| it <= locked.now) {
            self.strict_until = Some(locked.now.saturating_add(STRICT_NS));
            locked.machine.kick(self.id);
        }
        if locked.pool.waiting > 0 {
            locked.serve_waiters(None);
        }
    }

    /// Finds the RMID for `owners` and counts this CPU among those that carry it.
    fn enter<M: Machine<Owner = O>>(
        &self,
        locked: &mut Locked<'_, M>,
        owners: impl Owners<O>,
    ) -> Option<Rmid> {
        let kinds = Some(Summary::of(owners.clone()).kinds).filter(|&kinds| kinds != 0)?;
        let target = Target {
            owners,
            group: self.group,
            cpu: self.index,
        };
        let takes_turns = self.group == Rmid::NONE && kinds & Kind::Occupancy.bit() == 0;
        let is_pinned = self.entries.iter().any(|entry| entry.is_pinned);
        let may_go = !takes_turns
            || self.is_admitted
            || locked.is_turn_of(self.index, is_pinned)
            || (locked.find(&target)).is_some_and(|(rmid, _)| locked.can_join(self.index, rmid));

        let Some((rmid, key)) = may_go.then(|| locked.place(&target)).flatten() else {
            takes_turns.then(|| locked.queue(self.index));
            return None;
        };
        locked.directory.enter(self.index, rmid, key, locked.now)?;
        locked.start_turn(self.index, rmid, is_pinned);
        Some(rmid)
    }
}
