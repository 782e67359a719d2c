// SPDX-License-Identifier: GPL-2.0

//! Choosing the RMID for a target that has none.
//!
//! In order of preference it gets one that has the same subjects, one that nobody owns, a retired
//! one, or one that sharing has freed. Only then is another target's taken: the one that has been
//! quiet the longest, unless it is busier than the average.

use super::{
    directory::Key,
    domain::{CpuIndex, Locked},
    interface::{Machine, Rmid},
    meter,
    pool::State,
    target::{have_same_subjects, Binding, Owners, Summary, Target},
};

/// How many RMIDs one search may read. Its caller has interrupts off.
const CANDIDATES: usize = 8;
/// How often a search is made that other CPUs can spoil.
const RACES: usize = 3;
/// How many RMIDs may lie idle so that they become clean.
const MOST_DRAINING: usize = 2;
/// For how long a search for a clean RMID is not repeated.
const DIRTY_NS: u64 = 20_000_000;

impl<M: Machine> Locked<'_, M> {
    /// The RMID that the target has, and its key.
    pub(super) fn find(&self, target: &Target<impl Owners<M::Owner>>) -> Option<(Rmid, Key)> {
        let summary = Summary::of(target.owners.clone());
        let find = |cpu| {
            let key = summary.key(target.group, cpu);
            Some((self.directory.find(key)?, key))
        };
        find(None).or_else(|| find(Some(target.cpu)))
    }

    /// The RMID that the target has or now gets, and its key.
    pub(super) fn place(&mut self, target: &Target<impl Owners<M::Owner>>) -> Option<(Rmid, Key)> {
        if let Some(found) = self.find(target) {
            return Some(found);
        }
        self.machine.may_stand_in(target.group).then_some(())?;
        if let Some(rmid) = self.with_same_subjects(target) {
            return self.assign(rmid, target, false);
        }
        let binding = Binding::wanted_by(target);
        let mut rmid = self.spare_one(binding);
        if rmid.is_none() && self.start_sharing() {
            if let Some(found) = self.find(target) {
                return Some(found);
            }
            rmid = self.quiet(State::Retired, binding);
        }
        let rmid = rmid.or_else(|| self.anothers(binding));
        if rmid.is_none() && binding != Binding::NONE {
            self.give_up_on_clean();
        }
        self.assign(rmid?, target, true)
    }

    /// An RMID that no target would miss.
    fn spare_one(&mut self, wanted: Binding) -> Option<Rmid> {
        let drained = (wanted != Binding::NONE).then(|| self.quiet(State::Draining, wanted));
        (drained.flatten())
            .or_else(|| self.unowned(wanted, false))
            .or_else(|| self.quiet(State::Retired, wanted))
    }

    /// An RMID that another target has, or that has the cache lines of a resctrl group.
    fn anothers(&mut self, wanted: Binding) -> Option<Rmid> {
        if wanted != Binding::NONE {
            return self.quiet(State::Current, wanted);
        }
        // Other CPUs come and go without the lock, and can take the chosen one first.
        let rmid = (0..RACES).find_map(|_| self.quiet(State::Current, wanted));
        rmid.or_else(|| self.quiet(State::Draining, wanted))
            .or_else(|| self.unowned(wanted, true))
    }

    /// No clean RMID has been found. Those in use may never be, so one is set aside to drain.
    fn give_up_on_clean(&mut self) -> Option<()> {
        (self.now >= self.pool.all_dirty_until).then_some(())?;
        self.pool.all_dirty_until = self.now.saturating_add(DIRTY_NS);

        let draining = self.pool.count(State::Draining);
        (draining < MOST_DRAINING && self.has_room_for(draining)).then_some(())?;
        let mut states = [State::Retired, State::Current].into_iter();
        let rmid = states.find_map(|state| self.quiet(state, Binding::NONE))?;
        self.set_aside(rmid, State::Draining);
        Some(())
    }

    /// Whether [`Locked::place`] is likely to succeed once the caller has left its RMID.
    pub(super) fn can_place(&mut self, target: &Target<impl Owners<M::Owner>>) -> bool {
        let binding = Binding::wanted_by(target);
        let own = self.directory.carried_by(target.cpu);
        let is_alike = |rmid| {
            self.pool
                .is(rmid, |r| r.is_owned() && Binding::of(r) == binding)
                && self.directory.carriers(rmid) == u16::from(rmid == own)
        };
        if self.find(target).is_some() || self.pool.rmids().any(is_alike) {
            return true;
        }
        if self.unowned(binding, true).is_some() {
            return true;
        }
        let mut states = [State::Draining, State::Retired, State::Current].into_iter();
        let rmid = states.find_map(|state| self.quiet(state, binding));
        if rmid.is_none() {
            self.give_up_on_clean();
        }
        rmid.map(|rmid| self.reopen(rmid)).is_some()
    }

    /// The one CPU that the target's RMID is for, unless it should be shared.
    pub(super) fn scope(&self, target: &Target<impl Owners<M::Owner>>) -> Option<CpuIndex> {
        let is_shared = self.should_share(target.owners.clone());
        (!is_shared).then_some(target.cpu)
    }

    /// An idle RMID of the same subjects, as when an event has joined or left them. It is closed
    /// and settled.
    fn with_same_subjects(&mut self, target: &Target<impl Owners<M::Owner>>) -> Option<Rmid> {
        let (cpu, binding) = (self.scope(target), Binding::wanted_by(target));
        let key = Summary::of(target.owners.clone()).key(target.group, cpu);
        let rmid = self.directory.chain(key).find(|&rmid| {
            self.directory.carriers(rmid) == 0
                && self.pool.is(rmid, |record| {
                    record.state != State::Draining
                        && (record.cpu, Binding::of(record)) == (cpu, binding)
                        && have_same_subjects(record.owners.iter().copied(), target.owners.clone())
                })
        })?;
        self.close_and_settle(rmid).then_some(rmid)
    }

    fn close_and_settle(&mut self, rmid: Rmid) -> bool {
        if !self.directory.close(rmid) {
            self.reopen(rmid);
            return false;
        }
        self.settle(rmid);
        true
    }

    fn reopen(&self, rmid: Rmid) -> Option<()> {
        let record = self.pool.get(rmid).filter(|r| r.state == State::Current)?;
        self.directory.open(rmid, record.key?);
        Some(())
    }

    /// Whether one more RMID may be bound, after `others`. The rest keep one for each CPU, or half.
    fn has_room_for(&self, others: usize) -> bool {
        let available = self.machine.available();
        let kept = self.pool.online.min(available / 2);
        (self.pool.bound.saturating_add(others)).saturating_add(kept) < available
    }

    fn may_bind(&self) -> bool {
        self.now >= self.pool.all_dirty_until && self.has_room_for(0)
    }

    /// How much of the cache a new owner of `rmid` would find tagged.
    pub(super) fn dirt(&self, rmid: Rmid) -> u64 {
        meter::dirt(self.machine, self.limits, rmid)
    }

    pub(super) fn is_clean(&self, dirt: u64) -> bool {
        dirt < self.limits.clean_below.max(1)
    }

    /// Borrows one more RMID, which becomes vacant.
    pub(super) fn borrow(&mut self) -> Option<Rmid> {
        while let Some(record) = self.pool.get(Rmid(self.pool.next_to_borrow)) {
            let (rmid, state) = (Rmid(self.pool.next_to_borrow), record.state);
            self.pool.next_to_borrow = rmid.0.saturating_add(1);
            if state == State::Absent && self.machine.borrow(rmid) {
                self.pool.set_state(rmid, State::Vacant);
                return Some(rmid);
            }
        }
        None
    }

    /// The cleanest of some RMIDs without owners. It stays vacant.
    ///
    /// As a last resort, one that binds nothing takes over the cache lines of a resctrl group.
    fn unowned(&mut self, wanted: Binding, is_last_resort: bool) -> Option<Rmid> {
        if wanted != Binding::NONE && !self.may_bind() {
            return None;
        }
        let (mut best, mut vacant) = (None, self.pool.count(State::Vacant).min(CANDIDATES / 2));
        for _ in 0..CANDIDATES {
            let fresh = (vacant == 0).then(|| self.borrow()).flatten();
            let rmid = fresh.unwrap_or(self.pool.oldest(State::Vacant));
            vacant = vacant.saturating_sub(1);
            let Some(record) = self.pool.get(rmid) else {
                break;
            };
            // It can still be carried by a CPU whose last event is just being closed.
            let dirt = self.dirt(rmid);
            let fits = self.directory.carriers(rmid) == 0
                && (Binding::of(record) == wanted
                    || self.is_clean(dirt)
                    || wanted == Binding::NONE && is_last_resort);
            if fits && best.is_none_or(|(least, _)| dirt < least) {
                best = Some((dirt, rmid));
            }
            if fits && dirt == 0 {
                break;
            }
            self.pool.set_state(rmid, State::Vacant);
        }
        best.map(|(_, rmid)| rmid)
    }

    /// Whether `rmid` has lately had more traffic than the average.
    fn is_busy(&self, rmid: Rmid) -> bool {
        let average = self.pool.recent.checked_div(self.pool.owned() as u64);
        self.pool.is(rmid, |r| Some(r.recent) > average)
    }

    /// The idle RMID in `state` that has been quiet the longest and is not busy, or else the least
    /// busy. It is closed and settled.
    fn quiet(&mut self, state: State, wanted: Binding) -> Option<Rmid> {
        let (mut next, mut reads_left) = (self.pool.oldest(state), CANDIDATES);
        let (mut least_busy, mut may_bind) = (None, None);
        for _ in 0..self.pool.count(state) {
            let rmid = next;
            next = self.pool.newer(rmid);
            let record = self.pool.get(rmid)?;
            if self.directory.carriers(rmid) > 0 {
                self.pool.set_state(rmid, state);
                continue;
            }
            if Binding::of(record) != wanted {
                let binds = wanted != Binding::NONE;
                if record.occupancy_key != 0
                    || binds && self.now < self.pool.all_dirty_until
                    || binds
                        && !record.is_bound()
                        && !*may_bind.get_or_insert_with(|| self.may_bind())
                    || reads_left == 0
                {
                    continue;
                }
                reads_left = reads_left.saturating_sub(1);
                if !self.is_clean(self.dirt(rmid)) {
                    self.pool.set_state(rmid, state);
                    continue;
                }
            }

            // It may have become busy since it was last read.
            if !self.is_busy(rmid) && self.close_and_settle(rmid) {
                reads_left = reads_left.saturating_sub(1);
                if !self.is_busy(rmid) {
                    return Some(rmid);
                }
                self.reopen(rmid);
            }
            let recent = self.pool.get(rmid)?.recent;
            if least_busy.is_none_or(|(least, _)| recent < least) {
                least_busy = Some((recent, rmid));
            }
            if reads_left == 0 {
                break;
            }
            self.pool.set_state(rmid, state);
        }
        let (_, rmid) = least_busy?;
        self.close_and_settle(rmid).then_some(rmid)
    }
}
