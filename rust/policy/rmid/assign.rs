// SPDX-License-Identifier: GPL-2.0

//! Putting a CPU on an RMID, and crediting its events.
//!
//! The counters of an RMID are read whenever a CPU gets on or off. That one reading is the final
//! delta of those who had the RMID and the baseline of those who get it, so no byte falls between.

use super::{
    domain::{Cpu, CpuIndex, Domain},
    interface::{mix, Event, Kind, Machine, Note, Rmid},
    pool::{Channel, State, Tally},
    set::{classes, occurrences, same_items},
};

/// The mask of the kinds of `events`.
fn kinds<E: Event>(events: impl Iterator<Item = E>) -> u32 {
    events.fold(0, |mask, event| mask | event.class().kind.bit())
}

impl<M: Machine> Domain<M> {
    /// Opens a batch: credits the CPU's events and takes it off its RMID.
    pub(super) fn begin_change(&mut self, index: CpuIndex) {
        let Some(cpu) = self.cpu_mut(index).filter(|cpu| !cpu.changing) else {
            return;
        };
        cpu.changing = true;
        let rmid = cpu.assigned;
        self.tick();

        // A CPU with an RMID to itself keeps it in the register until the commit. That saves a
        // write, and the events that stay active miss nothing.
        let alone = self
            .pool
            .get(rmid)
            .is_some_and(|slot| slot.state == State::Leased && slot.nr_cpus == 1);
        if !alone {
            self.tag(index, Rmid::NONE);
        }
        self.read_counters(rmid);
        self.collect(index);

        if let (Some(cpu), Some(slot)) = (self.cpus.get_mut(index.get()), self.pool.get_mut(rmid)) {
            cpu.assigned = Rmid::NONE;
            slot.nr_cpus = slot.nr_cpus.saturating_sub(1);
            if !alone {
                self.review_overlap(rmid);
                self.pass_lease_on(index, rmid);
            }
        }
    }

    /// Closes a batch: finds the RMID for the CPU's events and puts the CPU on it.
    pub(super) fn end_change(&mut self, index: CpuIndex) -> Option<()> {
        let cpu = self.cpu(index)?;
        let (kept, has_events) = (cpu.tagged, !cpu.events.is_empty());
        self.pool.set_state(kept, State::Idle);

        let dedicated = self.occupancy_rmid(index);
        let rmid = match dedicated {
            None if self.cpu(index)?.bandwidth_accounts().next().is_some() => {
                self.bandwidth_rmid(index)
            }
            _ => dedicated,
        };
        self.tag(index, rmid.unwrap_or(Rmid::NONE));
        if let Some(rmid) = rmid {
            self.assign(index, rmid);
        }

        let cpu = self.cpus.get_mut(index.get())?;
        cpu.changing = false;
        cpu.collected_at = self.now;

        // Some event was admitted on a hope that has failed. It is blind for now. Have it added
        // again, so that it is refused and multiplexed.
        let unwatched = dedicated.is_none() && cpu.watchers().next().is_some();
        if (unwatched || has_events && rmid.is_none()) && !core::mem::replace(&mut cpu.strict, true)
        {
            cpu.kick(&self.machine);
        }
        Some(())
    }

    /// The RMID for a CPU that has only bandwidth to measure.
    fn bandwidth_rmid(&mut self, index: CpuIndex) -> Option<Rmid> {
        if !self.take_lease(index, false) {
            return self.rmid_to_share(index);
        }
        self.start_turn(index);

        let cpu = self.cpus.get(index.get())?;
        let key = cpu
            .bandwidth_accounts()
            .fold(mix(!index.get() as u64), |sum, account| {
                sum.wrapping_add(mix(account.id()))
            });
        let rmid = self
            .pool
            .recall(key, |slot| {
                slot.state == State::Idle
                    && same_items(slot.owners.iter().copied(), cpu.bandwidth_accounts())
            })
            .or_else(|| self.pool.oldest())?;
        self.pool.remember(key, rmid);
        self.pool.set_state(rmid, State::Leased);
        Some(rmid)
    }

    pub(super) fn tag(&mut self, index: CpuIndex, rmid: Rmid) {
        if let Some(cpu) = self.cpu_mut(index).filter(|cpu| cpu.tagged != rmid) {
            cpu.tagged = rmid;
            self.machine.tag(rmid);
        }
    }

    /// Makes the CPU, which already carries `rmid`, collect from it.
    fn assign(&mut self, index: CpuIndex, rmid: Rmid) -> Option<()> {
        let cpu = self.cpus.get(index.get())?;
        let slot = self.pool.get_mut(rmid)?;
        let mut wanted = kinds(cpu.bandwidth_accounts());
        if slot.state == State::Dedicated {
            wanted |= Kind::Occupancy.bit();
        }
        slot.kinds |= wanted;
        self.read_counters(rmid);

        // What did not divide evenly belongs to the CPUs that were there before this one.
        if self
            .pool
            .get(rmid)?
            .channels
            .iter()
            .any(|c| c.remainder > 0)
        {
            let other = self.cpus_on(rmid).next()?;
            self.collect(other);
        }

        let cpu = self.cpus.get_mut(index.get())?;
        let slot = self.pool.get_mut(rmid)?;
        if slot.nr_cpus > 0 {
            slot.mixed |= !same_items(classes(&slot.owners), cpu.bandwidth_classes());
        } else if !same_items(slot.owners.iter().copied(), cpu.bandwidth_accounts()) {
            if slot.state == State::Leased && !slot.owners.is_empty() {
                self.machine
                    .recycled(rmid, slot.owners.iter().copied(), cpu.bandwidth_accounts());
            }
            slot.owners.assign(cpu.bandwidth_accounts());
        }
        if slot.nr_cpus == 0 {
            slot.kinds = wanted;
        }
        slot.nr_cpus = slot.nr_cpus.saturating_add(1);

        cpu.assigned = rmid;
        cpu.collected_at = self.now;
        for (collected, channel) in cpu.collected.iter_mut().zip(&slot.channels) {
            *collected = channel.tally;
        }
        cpu.events.iter_mut().for_each(|e| e.overlapped = false);

        self.machine.note(Note::Assigned);
        self.review_overlap(rmid)
    }

    /// The CPUs that collect from `rmid`.
    pub(super) fn cpus_on(&self, rmid: Rmid) -> impl Iterator<Item = CpuIndex> + '_ {
        self.cpu_indices()
            .filter(move |&index| self.cpu(index).is_some_and(|cpu| cpu.assigned == rmid))
    }

    /// Works out which events can be credited, after the CPUs on `rmid` have changed.
    ///
    /// The counters cannot tell the CPUs apart. An event is measured only while each of them has
    /// one of its class, because only then is all of the traffic its reader's.
    fn review_overlap(&mut self, rmid: Rmid) -> Option<()> {
        if !self.pool.get(rmid)?.mixed {
            return Some(());
        }
        let mut mixed = false;
        for index in self.cpu_indices() {
            if self.cpu(index)?.assigned != rmid {
                continue;
            }
            self.collect(index);

            let overlapped = self.overlapped_events(self.cpu(index)?, rmid);
            mixed |= overlapped != 0;
            let cpu = self.cpus.get_mut(index.get())?;
            for (bit, entry) in (0..u32::BITS).zip(cpu.events.iter_mut()) {
                entry.overlapped = (overlapped >> bit) & 1 != 0;
            }
            self.pool
                .get_mut(rmid)?
                .owners
                .assign(cpu.bandwidth_accounts());
        }
        self.pool.get_mut(rmid)?.mixed = mixed;
        Some(())
    }

    /// A bit for each bandwidth event of `cpu` that some CPU on `rmid` has no match for.
    fn overlapped_events(&self, cpu: &Cpu<M::Event>, rmid: Rmid) -> u32 {
        const { assert!(super::MAX_EVENTS <= u32::BITS as usize) };

        let mut overlapped = 0;
        for (bit, entry) in (0..u32::BITS).zip(cpu.events.iter()) {
            let class = entry.event.class();
            let count = |cpu: &Cpu<M::Event>| occurrences(cpu.bandwidth_classes(), &class);
            let mut sharers = self.cpus.iter().filter(|other| other.assigned == rmid);
            if sharers.any(|other| count(other) != count(cpu)) {
                overlapped |= 1 << bit;
            }
        }
        overlapped
    }

    /// Takes `account` out of the owners of `rmid`.
    pub(super) fn forget_owner(&mut self, rmid: Rmid, account: M::Event) -> Option<()> {
        let slot = self.pool.get_mut(rmid)?;
        slot.owners.remove(|&member| member == account)?;
        while slot.owners.remove(|&member| member == account).is_some() {}

        // The owners also tell newcomers what events the CPUs on the RMID have.
        let other = self.cpus.iter().find(|cpu| cpu.assigned == rmid)?;
        slot.owners.assign(other.bandwidth_accounts());
        Some(())
    }

    /// Reads every counter of `rmid` that somebody wants.
    pub(super) fn read_counters(&mut self, rmid: Rmid) {
        self.read_bandwidth(rmid);
        if self.pool.state(rmid) == Some(State::Dedicated) {
            self.read_occupancy(rmid);
        }
    }

    /// Like [`Domain::read_bandwidth`], but gives up the counters that nobody wants any more.
    pub(super) fn poll_bandwidth(&mut self, rmid: Rmid) {
        if let Some(slot) = self.pool.get_mut(rmid).filter(|slot| slot.nr_cpus == 0) {
            slot.kinds &= kinds(slot.owners.iter().copied());
        }
        self.read_bandwidth(rmid);
    }

    /// Shares the new traffic of `rmid` among the CPUs on it. Without one, its owners get it.
    fn read_bandwidth(&mut self, rmid: Rmid) -> Option<()> {
        let slot = self.pool.get_mut(rmid)?;
        let [_, total, local] = &mut slot.channels;

        for (kind, channel) in [(Kind::Total, total), (Kind::Local, local)] {
            let Channel {
                meter,
                tally,
                remainder,
                read_at,
            } = channel;
            if slot.kinds & kind.bit() == 0 {
                meter.drop_baseline();
                continue;
            }
            let age = self
                .now
                .saturating_sub(core::mem::replace(read_at, self.now));
            let Some(bytes) = meter.advance(&self.machine, &self.limits, rmid, kind, age) else {
                tally.blind_ns = tally.blind_ns.wrapping_add(age);
                continue;
            };
            if let Some(nr_cpus) = core::num::NonZeroU64::new(slot.nr_cpus.into()) {
                tally.bytes = tally.bytes.wrapping_add(bytes / nr_cpus);
                *remainder = remainder.saturating_add(bytes % nr_cpus);
            } else if bytes > 0 {
                for account in slot.owners.iter() {
                    if account.class().kind == kind && account.is_enabled() {
                        account.add_bytes(bytes);
                    }
                }
            }
        }
        Some(())
    }

    /// Credits the CPU's events with what its RMID, just read, has counted since the last time.
    pub(super) fn collect(&mut self, index: CpuIndex) -> Option<()> {
        let cpu = self.cpus.get_mut(index.get())?;
        let elapsed = self.now.saturating_sub(cpu.collected_at);
        cpu.collected_at = self.now;

        let unmeasured = Tally::blind(elapsed);
        let mut gains = [unmeasured; Kind::ALL.len()];
        if let Some(slot) = self.pool.get_mut(cpu.assigned) {
            let channels = slot.channels.iter_mut().zip(&mut cpu.collected);
            for (gain, (channel, collected)) in gains.iter_mut().zip(channels) {
                *gain = channel
                    .tally
                    .since(core::mem::replace(collected, channel.tally));
                gain.bytes = gain
                    .bytes
                    .saturating_add(core::mem::take(&mut channel.remainder));
            }
            if slot.state != State::Dedicated {
                let [occupancy, ..] = &mut gains;
                *occupancy = unmeasured;
            }
        }

        let [occupancy, total, local] = gains;
        for entry in cpu.events.iter_mut() {
            let Tally { bytes, blind_ns } = match entry.event.class().kind {
                _ if entry.overlapped => unmeasured,
                Kind::Occupancy => occupancy,
                Kind::Total => total,
                Kind::Local => local,
            };
            if bytes > 0 {
                entry.event.add_bytes(bytes);
            }
            entry.measured |= blind_ns < elapsed;
            entry.blind_ns = entry.blind_ns.saturating_add(blind_ns);
        }
        Some(())
    }
}
