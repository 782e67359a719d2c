// SPDX-License-Identifier: GPL-2.0

//! RMIDs that stay with their target, and limbo.
//!
//! A cache line keeps its tag when its task stops running, so occupancy can be neither recycled nor
//! multiplexed. Each combination of occupancy events that has been active together on a CPU gets an
//! RMID for good, shared by every CPU with that combination. The events of the first such CPU, the
//! *watchers*, report it. An event's count is the sum over all RMIDs that it watches.

use super::{
    domain::{Cpu, CpuIndex, Domain},
    interface::{Class, Event, Machine, Note, Rmid, HALF_A_HASH},
    meter,
    pool::{Slot, State},
    set::{classes, same_items},
};

/// How many RMIDs one search for a clean one may read.
const CANDIDATES: usize = 8;

/// The look-up key of a combination of classes.
fn key(classes: impl Iterator<Item = Class>) -> u64 {
    classes.fold(0, |sum, class| sum.wrapping_sub(class.hash()))
}

fn is_dedicated_to<E: Event>(slot: &Slot<E>, wanted: impl Iterator<Item = Class> + Clone) -> bool {
    slot.state == State::Dedicated && same_items(classes(&slot.watchers), wanted)
}

impl<M: Machine> Domain<M> {
    /// Whether the CPU can expect to measure the occupancy `event`.
    pub(super) fn admit_occupancy(&mut self, index: CpuIndex, event: M::Event) -> bool {
        let Some(cpu) = self.cpus.get(index.get()) else {
            return false;
        };
        let class = event.class();
        let known = if cpu.strict {
            let all = cpu.watchers().map(Event::class).chain([class]);
            self.pool
                .find(key(all.clone()), |slot| is_dedicated_to(slot, all.clone()))
        } else {
            // The rest of its combination may be yet to come.
            self.pool
                .find(class.hash().rotate_left(HALF_A_HASH), |slot| {
                    slot.state == State::Dedicated
                        && classes(&slot.watchers).any(|other| other == class)
                })
        };
        known.is_some() || self.reserve(index).is_some()
    }

    /// The RMID for the CPU's occupancy events, if it has any and they can have one.
    pub(super) fn occupancy_rmid(&mut self, index: CpuIndex) -> Option<Rmid> {
        let rmid = self.find_or_dedicate(index);
        let unused = core::mem::replace(&mut self.cpu_mut(index)?.reserved, Rmid::NONE);
        self.pool.set_state(unused, State::Idle);
        rmid
    }

    fn find_or_dedicate(&mut self, index: CpuIndex) -> Option<Rmid> {
        let cpu = self.cpus.get(index.get())?;
        cpu.watchers().next()?;
        let wanted = || cpu.watchers().map(Event::class);
        let known = (self.pool).find(key(wanted()), |slot| is_dedicated_to(slot, wanted()));
        let Some(rmid) = known else {
            return self.dedicate(index);
        };
        // A watcher that is off, as after an unplug, no longer reports.
        if !self.pool.get(rmid)?.watchers.iter().all(|w| w.is_enabled()) {
            self.appoint_watchers(index, rmid);
        }
        Some(rmid)
    }

    fn appoint_watchers(&mut self, index: CpuIndex, rmid: Rmid) -> Option<()> {
        let cpu = self.cpus.get(index.get())?;
        let slot = self.pool.get_mut(rmid)?;
        if !same_items(slot.watchers.iter().copied(), cpu.watchers()) {
            for old in slot.watchers.iter() {
                old.replace_occupancy(slot.occupancy, 0, true);
            }
            slot.watchers.assign(cpu.watchers());
            for new in slot.watchers.iter() {
                new.replace_occupancy(0, slot.occupancy, true);
            }
        }
        Some(())
    }

    /// Gives the CPU's combination of occupancy events an RMID of its own.
    fn dedicate(&mut self, index: CpuIndex) -> Option<Rmid> {
        let rmid = self.reserve(index)?;
        self.pool.set_state(rmid, State::Dedicated);

        let cpu = self.cpus.get_mut(index.get())?;
        let slot = self.pool.get_mut(rmid)?;
        cpu.reserved = Rmid::NONE;
        if !slot.owners.is_empty() {
            self.machine
                .recycled(rmid, slot.owners.iter().copied(), cpu.watchers());
        }
        slot.occupancy = 0;
        self.appoint_watchers(index, rmid)?;
        Some(rmid)
    }

    /// Sets a clean RMID aside for the CPU, at the price of its lease.
    fn reserve(&mut self, index: CpuIndex) -> Option<Rmid> {
        let &Cpu {
            reserved, tagged, ..
        } = self.cpu(index)?;
        if reserved != Rmid::NONE {
            return Some(reserved);
        }

        // Bandwidth keeps an RMID for each CPU, or half of them if that is fewer.
        let for_bandwidth = self.online.min(self.pool.len() / 2);
        if self.pool.dedicated().saturating_add(for_bandwidth) >= self.pool.len()
            || !(self.take_lease(index, false) || self.queue(index))
        {
            return None;
        }
        self.tag(index, Rmid::NONE);
        self.pool.set_state(tagged, State::Idle);

        for _ in 0..CANDIDATES.min(self.pool.len()) {
            let rmid = self.pool.oldest()?;
            if self.is_clean(rmid) {
                self.pool.set_state(rmid, State::Reserved);
                self.drop_lease(index);
                self.cpu_mut(index)?.reserved = rmid;
                return Some(rmid);
            }
            self.send_to_limbo(rmid);
        }
        None
    }

    fn is_clean(&self, rmid: Rmid) -> bool {
        meter::occupancy(&self.machine, &self.limits, rmid)
            .is_some_and(|bytes| bytes < self.limits.clean_below.max(1))
    }

    fn send_to_limbo(&mut self, rmid: Rmid) {
        if self.pool.state(rmid) != Some(State::Limbo) {
            self.machine.note(Note::Limbo);
        }
        self.pool.set_state(rmid, State::Limbo);
    }

    /// Reads the occupancy of the dedicated `rmid` for a CPU that is on it.
    pub(super) fn read_occupancy(&mut self, rmid: Rmid) -> Option<()> {
        let bytes = meter::occupancy(&self.machine, &self.limits, rmid);
        let [channel, ..] = &mut self.pool.get_mut(rmid)?.channels;
        let age = self.now.saturating_sub(channel.read_at);
        channel.read_at = self.now;
        if bytes.is_none() {
            channel.tally.blind_ns = channel.tally.blind_ns.wrapping_add(age);
        }
        self.report_occupancy(rmid, bytes?)
    }

    pub(super) fn report_occupancy(&mut self, rmid: Rmid, bytes: u64) -> Option<()> {
        let slot = self.pool.get_mut(rmid)?;
        let old = core::mem::replace(&mut slot.occupancy, bytes);
        for watcher in slot.watchers.iter() {
            watcher.replace_occupancy(old, bytes, slot.nr_cpus > 0 || watcher.is_enabled());
        }
        Some(())
    }

    /// Follows the occupancy of `rmid`. A failed reading costs nothing: the next one is whole.
    pub(super) fn poll_occupancy(&mut self, rmid: Rmid) -> Option<()> {
        match self.pool.state(rmid)? {
            State::Limbo if self.is_clean(rmid) => self.pool.set_state(rmid, State::Idle),
            state @ (State::Dedicated | State::Retired) => {
                let bytes = meter::occupancy(&self.machine, &self.limits, rmid)?;
                self.report_occupancy(rmid, bytes);
                if state == State::Retired && bytes == 0 {
                    self.pool.get_mut(rmid)?.watchers.clear();
                    self.pool.set_state(rmid, State::Idle);
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Takes `account` off the watchers of `rmid`, which is freed with the last of them.
    pub(super) fn forget_watcher(&mut self, rmid: Rmid, account: M::Event) -> Option<()> {
        self.pool
            .get(rmid)?
            .watchers
            .iter()
            .find(|&&w| w == account)?;
        let running = self.cpus_on(rmid).next();
        if let Some(running) = running {
            return self.appoint_watchers(running, rmid);
        }

        let watchers = &mut self.pool.get_mut(rmid)?.watchers;
        while watchers.remove(|&watcher| watcher == account).is_some() {}
        if watchers.is_empty() {
            self.send_to_limbo(rmid);
            return Some(());
        }

        let left = &self.pool.get(rmid)?.watchers;
        let is_duplicate = (self.pool.rmids().filter(|&other| other != rmid))
            .filter_map(|other| self.pool.get(other))
            .any(|other| is_dedicated_to(other, classes(left)));
        if is_duplicate {
            self.pool.set_state(rmid, State::Retired);
        }
        Some(())
    }
}
