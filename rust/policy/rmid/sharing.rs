// SPDX-License-Identifier: GPL-2.0

//! One RMID for a target on all CPUs.
//!
//! While they fit, a target has an RMID on each CPU, and each CPU's count is exact. Otherwise it
//! has one for the domain, and only the sum is. The demand is known when events are opened, so
//! sharing normally begins before any RMID has had to change hands.

use super::{
    domain::Locked,
    interface::{Machine, Owner, Rmid, Subject},
    pool::{Demand, State},
    target::{Owners, Summary},
};
use core::sync::atomic::Ordering::Relaxed;

impl Demand {
    /// The RMIDs that it takes to keep the count of each of `cpus` CPUs exact.
    pub(super) fn unshared(self, cpus: usize) -> usize {
        // An owner with one count needs one RMID, unless it runs beside one that has more.
        let copies = if self.on_cpus == 0 { 1 } else { cpus };
        (self.on_cpus).saturating_add(self.anywhere.saturating_mul(copies))
    }
}

impl<M: Machine> Locked<'_, M> {
    /// Whether a target should have one RMID for all CPUs.
    ///
    /// Not if some owner is missing on a CPU, or if they only measure their CPUs: their readers
    /// must not be charged for other CPUs.
    pub(super) fn should_share(&self, owners: impl Owners<M::Owner>) -> bool {
        let is_everywhere = |owner: M::Owner| {
            owner.is_everywhere() || self.pool.online_cpus().all(|(_, cpu)| owner.is_on(cpu))
        };
        (self.directory.is_sharing.load(Relaxed) || Summary::of(owners.clone()).always_shares())
            && owners.clone().any(|o| o.label().subject != Subject::System)
            && owners.clone().all(is_everywhere)
    }

    /// Starts or ends sharing, after the demand or the supply has changed.
    pub(super) fn review_sharing(&mut self) {
        let wanted = self.pool.demand.unshared(self.pool.online);
        if wanted == 0 {
            self.pool.too_much = usize::MAX;
        }
        if wanted > self.machine.available() || wanted >= self.pool.too_much {
            self.set_sharing();
        } else if self.directory.is_sharing.swap(false, Relaxed) {
            for rmid in self.pool.rmids() {
                let is_obsolete = self.pool.is(rmid, |record| {
                    (record.state, record.cpu) == (State::Current, None)
                        && !self.should_share(record.owners.iter().copied())
                });
                if is_obsolete {
                    self.retire(rmid);
                }
            }
        }
    }

    /// The RMIDs have run out. Returns whether sharing has begun because of that.
    pub(super) fn start_sharing(&mut self) -> bool {
        let has_begun = self.set_sharing();
        if has_begun {
            self.pool.too_much = self.pool.demand.unshared(self.pool.online);
        }
        has_begun
    }

    fn set_sharing(&mut self) -> bool {
        let has_begun = !self.directory.is_sharing.swap(true, Relaxed);
        if has_begun {
            self.pool.rmids().for_each(|rmid| _ = self.merge(rmid));
        }
        has_begun
    }

    /// Makes `rmid` its target's for all CPUs, or retires it if another is, should it be shared.
    pub(super) fn merge(&mut self, rmid: Rmid) -> Option<()> {
        let record = self.pool.get(rmid)?;
        let owners = record.owners.iter().copied();
        if record.state != State::Current || record.cpu.is_none() {
            return None;
        }
        self.should_share(owners.clone()).then_some(())?;

        let key = Summary::of(owners).key(record.group, None);
        if self.directory.find(key).is_some() {
            self.retire(rmid);
            return Some(());
        }
        let record = self.pool.get_mut(rmid)?;
        record.cpu = None;
        self.directory.unlink(rmid, record.key.replace(key)?);
        self.directory.link(rmid, key);
        self.directory.open(rmid, key);
        Some(())
    }
}
