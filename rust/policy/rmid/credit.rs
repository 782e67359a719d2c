// SPDX-License-Identifier: GPL-2.0

//! From counters to owners.
//!
//! When an RMID changes hands, one reading is both the old owners' final delta and the new owners'
//! baseline, so no byte falls between.

use super::{
    domain::Locked,
    interface::{Credit, Kind, Machine, Note, Owner, Rmid},
    meter::{self, Meter},
    pool::State,
};
use core::{mem, num::NonZeroU64};

impl Credit {
    /// The part of one of `cpus` CPUs. The first gets what does not divide evenly.
    ///
    /// If a reading that covers `age` has failed, any of them may have run for all of it.
    fn split(self, cpus: NonZeroU64, is_first: bool, age: u64) -> Self {
        let part = |whole: u64| match is_first {
            true => (whole / cpus).saturating_add(whole % cpus),
            false => whole / cpus,
        };
        Self {
            bytes: self.bytes.map(part),
            ns: match self.bytes {
                None if cpus.get() > 1 => self.ns.min(age),
                _ => part(self.ns).max(self.ns.min(1)),
            },
        }
    }
}

impl<M: Machine> Locked<'_, M> {
    /// Whether a CPU has carried `rmid` since it was last read.
    pub(super) fn is_unsettled(&self, rmid: Rmid) -> bool {
        self.directory.carriers(rmid) > 0
            || (self.pool).is(rmid, |r| r.carried != self.directory.carried_time(rmid, 0))
    }

    /// Reads the counters of `rmid`, and credits its owners and its resctrl group.
    pub(super) fn settle(&mut self, rmid: Rmid) -> Option<()> {
        let (machine, limits, now) = (self.machine, self.limits, self.machine.now());
        let record = self.pool.get_mut(rmid)?;
        // The time comes first. Whatever is carried after it makes the RMID unsettled again.
        let ns = (record.carried).advance(self.directory.carried_time(rmid, now));
        let age = now.saturating_sub(mem::replace(&mut record.read_at, now));

        let (group, [total, local]) = (record.group, &mut record.meters);
        let advance = |kind: Kind, meter: &mut Meter| {
            (limits.kinds & kind.bit() != 0).then_some(())?;
            let bytes = meter.advance(machine, limits, rmid, kind, age)?;
            if bytes > 0 {
                machine.credit_group(group, kind, bytes);
            }
            Some(bytes)
        };
        let (total, local) = (advance(Kind::Total, total), advance(Kind::Local, local));
        let most = total.max(local).unwrap_or(0);
        let (state, is_owned) = (record.state, record.is_owned());
        let (recent, doubtful) = (record.recent, most.min(record.doubt));
        record.doubt = record.doubt.saturating_sub(doubtful);

        let visitors = self.take_visitors(rmid)?;
        if !is_owned {
            return Some(());
        }
        if doubtful > 0 {
            machine.note(Note::InDoubt(doubtful));
        }
        if most > 0 {
            self.pool.set_recent(rmid, recent.saturating_add(most));
            self.pool.set_state(rmid, state);
        }
        for (kind, bytes) in [(Kind::Total, total), (Kind::Local, local)] {
            self.credit(rmid, visitors, kind, Credit { bytes, ns }, age);
        }
        if self.pool.get(rmid)?.occupancy_key != 0 {
            let level = meter::occupancy(machine, limits, rmid);
            let bytes = level.map(|_| 0);
            self.credit(rmid, visitors, Kind::Occupancy, Credit { bytes, ns }, age);
            self.report_occupancy(rmid, level?, ns > 0);
        }
        Some(())
    }

    /// Lists the CPUs that have carried `rmid` since the last call, or else the last that did.
    /// Returns how many there are.
    fn take_visitors(&mut self, rmid: Rmid) -> Option<usize> {
        let (mut places, mut count) = (self.pool.visitors.iter_mut(), 0usize);
        self.directory.take_visits(rmid, |cpu| {
            if let Some(place) = places.next() {
                *place = cpu;
                count = count.saturating_add(1);
            }
        });
        match count {
            0 => *self.pool.visitors.first_mut()? = self.pool.get(rmid)?.last_cpu,
            _ => self.pool.get_mut(rmid)?.last_cpu = *self.pool.visitors.first()?,
        }
        Some(count.max(1))
    }

    fn credit(
        &self,
        rmid: Rmid,
        visitors: usize,
        kind: Kind,
        credit: Credit,
        age: u64,
    ) -> Option<()> {
        let is_late = credit.ns == 0;
        if is_late && credit.bytes.unwrap_or(0) == 0 {
            return Some(());
        }
        let owners = self.pool.get(rmid)?.owners.iter();
        for &owner in owners.filter(|owner| owner.label().has(kind)) {
            let cpus = match owner.label().has_one_count {
                true => 1,
                false => visitors,
            };
            let parts = NonZeroU64::new(cpus as u64)?;
            let mut first = true;
            for &cpu in self.pool.visitors.get(..cpus)? {
                let (cpu, is_first) = (self.pool.cpu_id(cpu)?, mem::take(&mut first));
                if !is_late || owner.is_enabled(cpu) {
                    owner.credit(cpu, kind, credit.split(parts, is_first, age));
                }
            }
        }
        Some(())
    }

    /// Tells the owners of `rmid` its occupancy, on one CPU, so that their sum over all is right.
    pub(super) fn report_occupancy(&mut self, rmid: Rmid, level: u64, has_run: bool) -> Option<()> {
        let record = self.pool.get(rmid)?;
        let can_report = |cpu| record.watchers().all(|owner| owner.is_enabled(cpu));
        let (old, last) = (record.reporter, self.pool.cpu_id(record.last_cpu)?);
        let new = match !can_report(old) && can_report(last) {
            true => last,
            false => old,
        };
        for owner in record.watchers() {
            let publish = has_run || owner.is_enabled(new);
            if new == old {
                owner.replace_occupancy(old, record.occupancy, level, publish);
            } else {
                owner.replace_occupancy(old, record.occupancy, 0, true);
                owner.replace_occupancy(new, 0, level, publish);
            }
        }
        let record = self.pool.get_mut(rmid)?;
        (record.occupancy, record.reporter) = (level, new);
        Some(())
    }

    /// What the poller does for an RMID that has owners.
    pub(super) fn poll_rmid(&mut self, rmid: Rmid) -> Option<()> {
        self.pool.set_recent(rmid, self.pool.get(rmid)?.recent / 2);
        self.settle(rmid);

        let record = self.pool.get(rmid)?;
        let is_over = match record.occupancy_key {
            0 => record.recent == 0 && record.is_long_unused(self.now),
            _ => record.occupancy == 0,
        };
        if matches!(record.state, State::Retired | State::Draining) && is_over {
            (!self.is_unsettled(rmid)).then(|| self.vacate(rmid));
        } else if self.limits.forgets && self.directory.carriers(rmid) == 0 {
            self.machine.touch(rmid);
        }
        Some(())
    }
}
