// SPDX-License-Identifier: GPL-2.0

//! Handing RMIDs and their traffic back to resctrl.

use super::{
    domain::Domain,
    interface::{Machine, Rmid},
    meter,
    pool::{Record, State},
    set::count,
};

/// What it costs one domain to give an RMID up. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Nothing,
    /// A target whose recent traffic is so many bytes.
    Target(u64),
    /// A target that runs.
    Running,
    /// Whatever it is, resctrl could not use it yet.
    InVain,
}

/// The RMID that `domains` can best do without, of those that they have `borrowed`.
///
/// Each has been [`Domain::inspect`]ed. They keep those whose cache lines count for an
/// event or a group, and one for each CPU that has something to watch.
pub fn spare<'a, M: Machine + 'a>(
    domains: impl Iterator<Item = &'a Domain<M>> + Clone,
    borrowed: impl Iterator<Item = Rmid> + Clone,
) -> Option<Rmid> {
    let needed = domains.clone().map(Domain::needs).max().unwrap_or(0);
    borrowed.clone().nth(needed)?;
    let losses = borrowed.filter_map(|rmid| {
        let mut losses = domains.clone().map(|domain| domain.loss(rmid));
        let worst = losses.try_fold(Loss::Nothing, |worst, loss| Some(worst.max(loss?)))?;
        Some((worst, rmid))
    });
    losses.min_by_key(|&(loss, _)| loss).map(|(_, rmid)| rmid)
}

impl<M: Machine> Domain<M> {
    /// Finds out which of its RMIDs are clean. Reads.
    pub fn inspect(&self) {
        self.read_each(
            |locked, rmid| locked.pool.is(rmid, |record| record.read_at != 0),
            |locked, rmid| {
                let is_dirty = !locked.is_clean(locked.dirt(rmid));
                locked
                    .pool
                    .get_mut(rmid)
                    .into_iter()
                    .for_each(|it| it.is_dirty = is_dirty);
            },
        );
    }

    fn needs(&self) -> usize {
        self.lock(|locked| {
            let records = locked.pool.records.iter();
            let for_occupancy = count(records.filter(|it| it.occupancy_key != 0));
            locked.needs_for_bandwidth().saturating_add(for_occupancy)
        })
    }

    fn loss(&self, rmid: Rmid) -> Option<Loss> {
        self.lock(|locked| match locked.pool.get(rmid) {
            Some(record) if record.occupancy_key != 0 => None,
            Some(record) if record.is_dirty && record.group != Rmid::NONE => None,
            Some(record) if record.is_dirty => Some(Loss::InVain),
            Some(_) if locked.directory.carriers(rmid) > 0 => Some(Loss::Running),
            Some(record) if record.is_owned() => {
                let unread = u64::from(locked.is_unsettled(rmid));
                Some(Loss::Target(record.recent.saturating_add(unread)))
            }
            _ => Some(Loss::Nothing),
        })
    }

    /// The first step in giving up `rmid`, which resctrl no longer lends: no further CPU gets it.
    ///
    /// While it [`Domain::is_carried`], each [`Domain::carrier`] must commit again.
    pub fn withdraw(&self, rmid: Rmid) {
        self.lock(|locked| {
            locked.directory.close(rmid);
            let record = locked.pool.get(rmid)?;
            if let Some(key) = record.key {
                locked.directory.unlink(rmid, key);
            }
            locked.pool.get_mut(rmid)?.key = None;
            locked.pool.set_state(rmid, State::Leaving)
        });
    }

    /// Whether some CPU carries `rmid`, or is just about to.
    pub fn is_carried(&self, rmid: Rmid) -> bool {
        self.directory.carriers(rmid) > 0
    }

    /// A CPU that carries `rmid`.
    pub fn carrier(&self, rmid: Rmid) -> Option<u32> {
        self.lock(|locked| {
            let mut cpus = locked.pool.online_cpus();
            let (_, id) = cpus.find(|&(cpu, _)| locked.directory.carried_by(cpu) == rmid)?;
            Some(id)
        })
    }

    /// Credits the owners of `rmid` a last time, and forgets it. Reads, if a CPU is online.
    pub fn release(&self, rmid: Rmid) {
        self.lock(|locked| {
            if locked.pool.online > 0 && locked.pool.get(rmid)?.read_at != 0 {
                locked.settle(rmid);
            }
            locked.vacate(rmid);
            locked.pool.set_state(rmid, State::Absent);
            *locked.pool.get_mut(rmid)? = Record::absent();
            locked.review_sharing();
            Some(())
        });
    }

    /// Passes on the traffic of the RMIDs that stand in for `group`, or for any. Reads.
    ///
    /// Returns whether there are any.
    pub fn collect_traffic(&self, group: Option<Rmid>) -> bool {
        let mut has_any = false;
        self.read_each(
            |locked, rmid| {
                locked.pool.is(rmid, |record| {
                    // A domain that is coming back has yet to drop its baselines.
                    locked.pool.online > 0
                        && group.is_none_or(|group| record.group == group)
                        && record.read_at != 0
                        && (record.is_owned() || !record.is_long_unused(locked.now))
                })
            },
            |locked, rmid| has_any |= locked.settle(rmid).is_some(),
        );
        has_any
    }

    /// The bytes that the RMIDs occupy that stand in for `group`. Reads.
    pub fn collect_occupancy(&self, group: Rmid) -> u64 {
        let mut sum = 0u64;
        self.read_each(
            |locked, rmid| (locked.pool).is(rmid, |it| it.group == group && it.read_at != 0),
            |locked, rmid| {
                let bytes = meter::occupancy(locked.machine, locked.limits, rmid);
                sum = sum.saturating_add(bytes.unwrap_or(0));
            },
        );
        sum
    }
}
