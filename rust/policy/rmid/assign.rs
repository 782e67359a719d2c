// SPDX-License-Identifier: GPL-2.0

//! Giving an RMID to owners, and taking it from them.

use super::{
    directory::Key,
    domain::Locked,
    interface::{Kind, Machine, Note, Owner, Rmid},
    meter,
    pool::State,
    target::{narrowest, occupancy_key, Owners, Summary, Target},
};
use core::sync::atomic::Ordering::Relaxed;

impl<M: Machine> Locked<'_, M> {
    /// Makes the target the owner of `rmid`, which is vacant, or else closed and settled.
    pub(super) fn assign(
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
        // A reading is rounded down, and a part of a unit of traffic may be yet to show.
        let was_used = self.pool.is(rmid, |record| record.read_at != 0);
        let rounding = u64::from(self.limits.scale.saturating_sub(1)).saturating_mul(2);
        (lines.flatten().unwrap_or(recent)).saturating_add(if was_used { rounding } else { 0 })
    }

    /// Takes the baselines that `rmid` lacks. On AMD that works only once a CPU carries it.
    fn start_meters(&mut self, rmid: Rmid) -> Option<()> {
        let record = self.pool.get_mut(rmid)?;
        if record.read_at == 0 {
            record.read_at = self.now.max(1);
        }
        let [total, local] = &mut record.meters;
        for (kind, meter) in [(Kind::Total, total), (Kind::Local, local)] {
            if self.limits.kinds & kind.bit() != 0 && !meter.has_baseline() {
                self.machine.tag(rmid);
                meter.start(self.machine, rmid, kind);
            }
        }
        Some(())
    }

    /// Lets no further CPU carry `rmid`, but keeps its owners.
    pub(super) fn retire(&mut self, rmid: Rmid) {
        self.set_aside(rmid, State::Retired);
    }

    pub(super) fn set_aside(&mut self, rmid: Rmid, state: State) -> Option<()> {
        self.directory.close(rmid);
        self.pool.get_mut(rmid)?.unused_since = self.now;
        self.pool.set_state(rmid, state)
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
        (record.is_recalled, record.unused_since) = (false, self.now);
        self.pool.bound = self.pool.bound.saturating_sub(was_bound.into());
        self.pool.set_recent(rmid, 0);
        self.pool.set_state(rmid, State::Vacant)
    }

    /// Takes `owner` off `rmid`. Its `heir` gets the late traffic instead.
    pub(super) fn disown(
        &mut self,
        rmid: Rmid,
        owner: M::Owner,
        heir: Option<M::Owner>,
    ) -> Option<()> {
        let record = self.pool.get_mut(rmid)?;
        let (was_bound, had_watchers) = (record.is_bound(), record.occupancy_key != 0);
        record.owners.remove(|&it| it == owner)?;
        owner.rmids().fetch_sub(1, Relaxed);
        if let Some(heir) = heir.filter(|&heir| !record.is_owned_by(heir)) {
            record.owners.push(heir);
            heir.rmids().fetch_add(1, Relaxed);
        }

        record.occupancy_key = occupancy_key(record.owners.iter().copied());
        if had_watchers && record.occupancy_key == 0 {
            record.occupancy = 0;
            self.machine.note(Note::Limbo);
        }
        let is_empty = record.owners.is_empty();
        if was_bound && !record.is_bound() {
            self.pool.bound = self.pool.bound.saturating_sub(1);
        }
        match self.pool.get(rmid)?.state {
            State::Leaving => {}
            _ if is_empty => _ = self.vacate(rmid),
            State::Draining => {}
            _ => self.retire(rmid),
        }
        Some(())
    }
}
