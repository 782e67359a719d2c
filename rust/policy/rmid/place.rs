// SPDX-License-Identifier: GPL-2.0

//! Giving a target an RMID.
//!
//! In order of preference it gets one that has the same subjects, one that nobody owns, a retired
//! one, or one that sharing has freed. Only then is another target's taken: the one that has been
//! quiet the longest, unless it is busier than the average.

use super::{
    directory::Key,
    domain::{CpuIndex, Locked},
    interface::{Kind, Machine, Note, Owner, Rmid, Subject},
    meter,
    pool::{Record, State},
};
use core::{iter, sync::atomic::Ordering::Relaxed};

/// How many RMIDs one search may read. Its caller has interrupts off.
const CANDIDATES: usize = 8;
/// For how long a search for a clean RMID is not repeated.
const DIRTY_NS: u64 = 20_000_000;

/// The owners of a target, any number of times.
pub(super) trait Owners<O>: Iterator<Item = O> + Clone {}

impl<O, I: Iterator<Item = O> + Clone> Owners<O> for I {}

/// What the look-up of a target needs to know of its owners.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    sum: u64,
    rank: u64,
    pub(super) kinds: u32,
    have_one_count: bool,
}

impl Summary {
    #[inline]
    pub(super) fn of<O: Owner>(owners: impl Iterator<Item = O>) -> Self {
        let none = Self {
            sum: 0,
            rank: 0,
            kinds: 0,
            have_one_count: true,
        };
        owners.fold(none, |so_far, owner| Self {
            sum: so_far.sum.wrapping_add(owner.label().key),
            rank: so_far.rank.max(owner.label().rank),
            kinds: so_far.kinds | owner.label().kinds,
            have_one_count: so_far.have_one_count & owner.label().has_one_count,
        })
    }

    #[inline]
    pub(super) fn key(self, group: Rmid, cpu: Option<CpuIndex>) -> Key {
        Key::new(self.sum, self.rank, group, cpu)
    }

    /// Whether it should have one RMID for all CPUs even while there are plenty.
    #[inline]
    pub(super) fn always_shares(self) -> bool {
        self.have_one_count || self.kinds & Kind::Occupancy.bit() != 0
    }
}

/// A target that is about to run on `cpu`, for the resctrl group whose RMID is `group`.
#[derive(Clone)]
pub(super) struct Target<I> {
    pub(super) owners: I,
    pub(super) group: Rmid,
    pub(super) cpu: CpuIndex,
}

/// What an RMID's cache lines count for.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Binding {
    occupancy_key: u64,
    group: Rmid,
}

impl Binding {
    const NONE: Self = Self {
        occupancy_key: 0,
        group: Rmid::NONE,
    };

    fn of<O>(record: &Record<O>) -> Self {
        Self {
            occupancy_key: record.occupancy_key,
            group: record.group,
        }
    }

    fn wanted_by<O: Owner>(target: &Target<impl Owners<O>>) -> Self {
        Self {
            occupancy_key: occupancy_key(target.owners.clone()),
            group: target.group,
        }
    }
}

pub(super) fn occupancy_key<O: Owner>(owners: impl Iterator<Item = O>) -> u64 {
    Summary::of(owners.filter(|owner| owner.label().has(Kind::Occupancy))).sum
}

fn narrowest<O: Owner>(owners: impl Iterator<Item = O>) -> Subject {
    let subjects = owners.map(|owner| owner.label().subject);
    subjects.max().unwrap_or(Subject::System)
}

fn have_same_subjects<O: Owner>(these: impl Owners<O>, those: impl Owners<O>) -> bool {
    let subject = |owner: O| owner.label().subject;
    let (these, those) = (these.map(subject), those.map(subject));
    these.clone().all(|it| those.clone().any(|that| that == it))
        && those.clone().all(|it| these.clone().any(|this| this == it))
}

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
        let mut rmid = (self.unowned(binding)).or_else(|| self.quiet(State::Retired, binding));
        if rmid.is_none() && self.start_sharing() {
            if let Some(found) = self.find(target) {
                return Some(found);
            }
            rmid = self.quiet(State::Retired, binding);
        }
        let rmid = rmid.or_else(|| self.quiet(State::Current, binding));
        if rmid.is_none() && binding != Binding::NONE && self.now >= self.pool.all_dirty_until {
            self.pool.all_dirty_until = self.now.saturating_add(DIRTY_NS);
        }
        self.assign(rmid?, target, true)
    }

    /// Whether [`Locked::place`] is likely to succeed once the caller has left its RMID.
    pub(super) fn can_place(&mut self, target: &Target<impl Owners<M::Owner>>) -> bool {
        let binding = Binding::wanted_by(target);
        let own = self.directory.carried_by(target.cpu);
        let is_alike = |rmid| {
            self.pool.is(rmid, |r| r.is_owned() && Binding::of(r) == binding)
                && self.directory.carriers(rmid) == u16::from(rmid == own)
        };
        if self.find(target).is_some() || self.pool.rmids().any(is_alike) {
            return true;
        }
        if self.unowned(binding).is_some() {
            return true;
        }
        let states = [State::Retired, State::Current].into_iter();
        let rmid = states.filter_map(|state| self.quiet(state, binding)).next();
        rmid.map(|rmid| self.reopen(rmid)).is_some()
    }

    /// The one CPU that the target's RMID is for, unless it should be shared.
    fn scope(&self, target: &Target<impl Owners<M::Owner>>) -> Option<CpuIndex> {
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
                    (record.cpu, Binding::of(record)) == (cpu, binding)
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

    /// Whether one more RMID may be bound. The others keep one for each CPU, or half of all.
    fn may_bind(&self) -> bool {
        let available = self.machine.available();
        let kept = self.pool.online.min(available / 2);
        self.now >= self.pool.all_dirty_until && self.pool.bound.saturating_add(kept) < available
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
    fn unowned(&mut self, wanted: Binding) -> Option<Rmid> {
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
                && (wanted == Binding::NONE || Binding::of(record) == wanted || self.is_clean(dirt));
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
                    || binds && !record.is_bound() && !*may_bind.get_or_insert_with(|| self.may_bind())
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

    /// Makes the target the owner of `rmid`, which is vacant, or else closed and settled.
    fn assign(
        &mut self,
        rmid: Rmid,
        target: &Target<impl Owners<M::Owner>>,
        changes_subjects: bool,
    ) -> Option<(Rmid, Key)> {
        let record = self.pool.get(rmid)?;
        let (recent, doubt) = match changes_subjects {
            true => (0, self.lines_left(rmid)),
            false => (record.recent, record.doubt),
        };
        let level = record.occupancy;
        let reporter = match record.occupancy_key {
            0 => self.pool.cpu_id(target.cpu)?,
            _ => record.reporter,
        };
        if record.is_owned() && changes_subjects {
            let from = narrowest(record.owners.iter().copied());
            (self.machine).recycled(rmid, from, narrowest(target.owners.clone()));
        } else if !record.is_owned() && record.read_at != 0 {
            self.settle(rmid);
        }
        self.vacate(rmid);

        let cpu = self.scope(target);
        let key = Summary::of(target.owners.clone()).key(target.group, cpu);
        self.pool.set_recent(rmid, recent);
        self.pool.set_state(rmid, State::Current);
        let record = self.pool.get_mut(rmid)?;
        record.owners.assign(target.owners.clone());
        record.occupancy_key = occupancy_key(target.owners.clone());
        (record.key, record.cpu, record.group) = (Some(key), cpu, target.group);
        (record.last_cpu, record.reporter, record.doubt) = (target.cpu, reporter, doubt);
        record.carried = self.directory.carried_time(rmid, self.now);
        if record.is_bound() {
            self.pool.bound = self.pool.bound.saturating_add(1);
        }
        for owner in target.owners.clone() {
            owner.rmids().fetch_add(1, Relaxed);
        }
        self.report_occupancy(rmid, level, true);

        self.start_meters(rmid);
        self.directory.link(rmid, key);
        self.directory.open(rmid, key);
        self.machine.note(Note::Assigned);
        self.keep_up();
        Some((rmid, key))
    }

    /// How many bytes the cache may yet write back for the past owners of `rmid`.
    fn lines_left(&self, rmid: Rmid) -> u64 {
        let recent = self.pool.get(rmid).map_or(0, |record| record.recent);
        let can_read = self.limits.kinds & Kind::Occupancy.bit() != 0;
        let lines = can_read.then(|| meter::occupancy(self.machine, self.limits, rmid));
        lines.flatten().unwrap_or(recent)
    }

    /// Takes the baselines that `rmid` lacks. On AMD that works only once a CPU carries it.
    fn start_meters(&mut self, rmid: Rmid) -> Option<()> {
        let record = self.pool.get_mut(rmid)?;
        if record.read_at == 0 {
            record.read_at = self.now.max(1);
        }
        for (kind, meter) in iter::zip(Kind::BANDWIDTH, &mut record.meters) {
            if self.limits.kinds & kind.bit() != 0 && !meter.has_baseline() {
                self.machine.tag(rmid);
                meter.start(self.machine, rmid, kind);
            }
        }
        Some(())
    }

    /// Lets no further CPU carry `rmid`, but keeps its owners.
    pub(super) fn retire(&mut self, rmid: Rmid) {
        self.directory.close(rmid);
        self.pool.set_state(rmid, State::Retired);
    }

    /// Takes all owners off `rmid`. Its cache lines count for them no longer.
    pub(super) fn vacate(&mut self, rmid: Rmid) -> Option<()> {
        self.directory.close(rmid);
        let record = self.pool.get_mut(rmid)?;
        let was_bound = record.is_bound();
        for owner in record.watchers() {
            owner.replace_occupancy(record.reporter, record.occupancy, 0, false);
        }
        for owner in record.owners.iter() {
            owner.rmids().fetch_sub(1, Relaxed);
        }
        if let Some(key) = record.key.take() {
            self.directory.unlink(rmid, key);
        }
        record.owners.clear();
        (record.occupancy_key, record.occupancy) = (0, 0);
        (record.is_recalled, record.vacated_at) = (false, self.now);
        self.pool.bound = self.pool.bound.saturating_sub(was_bound.into());
        self.pool.set_recent(rmid, 0);
        self.pool.set_state(rmid, State::Vacant)
    }
}
