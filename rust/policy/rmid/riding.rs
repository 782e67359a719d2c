// SPDX-License-Identifier: GPL-2.0

//! Putting a CPU on an RMID, and crediting its events.
//!
//! The counters of an RMID are read whenever a CPU gets on or off. That one reading is the final
//! delta of those who had the RMID and the baseline of those who get it, so no byte falls between.

use super::{
    domain::{Cpu, Domain, Seat},
    mix,
    pool::{Channel, State},
    set::{classes, occurrences, same_items},
    Event, Kind, Machine, Note, Rmid,
};

/// The mask of the kinds of `events`.
fn kinds<E: Event>(events: impl Iterator<Item = E>) -> u32 {
    events.fold(0, |mask, event| mask | event.class().kind.bit())
}

impl<M: Machine> Domain<M> {
    /// Opens a batch: credits the CPU's events and takes it off its RMID.
    pub(super) fn begin_change(&mut self, seat: Seat) {
        let Some(cpu) = self.cpu_mut(seat).filter(|cpu| !cpu.changing) else {
            return;
        };
        cpu.changing = true;
        let rmid = cpu.riding;
        self.tick();

        // A CPU with an RMID to itself keeps it in the register until the commit. That saves a
        // write, and the events that stay active miss nothing.
        let alone = self
            .pool
            .get(rmid)
            .is_some_and(|slot| slot.state == State::Leased && slot.riders == 1);
        if !alone {
            self.tag(seat, Rmid::NONE);
        }
        self.read_counters(rmid);
        self.collect(seat);

        if let (Some(cpu), Some(slot)) = (self.cpus.get_mut(seat.index()), self.pool.get_mut(rmid))
        {
            cpu.riding = Rmid::NONE;
            slot.riders = slot.riders.wrapping_sub(1);
            if !alone {
                self.review_overlap(rmid);
                self.pass_lease_on(seat, rmid);
            }
        }
    }

    /// Closes a batch: finds the RMID for the CPU's events and puts the CPU on it.
    pub(super) fn end_change(&mut self, seat: Seat) -> Option<()> {
        let cpu = self.cpu(seat)?;
        let (kept, has_events) = (cpu.tagged, !cpu.events.is_empty());
        self.pool.set_state(kept, State::Idle);

        let pinned = self.occupancy_rmid(seat);
        let rmid = match pinned {
            None if self.cpu(seat)?.audience().next().is_some() => self.bandwidth_rmid(seat),
            _ => pinned,
        };
        self.tag(seat, rmid.unwrap_or(Rmid::NONE));
        if let Some(rmid) = rmid {
            self.board(seat, rmid);
        }

        let cpu = self.cpus.get_mut(seat.index())?;
        cpu.changing = false;
        cpu.collected_at = self.now;

        // Some event was admitted on a hope that has failed. It is blind for now. Have it added
        // again, so that it is refused and multiplexed.
        let unwatched = pinned.is_none() && cpu.watchers().next().is_some();
        if (unwatched || has_events && rmid.is_none()) && !core::mem::replace(&mut cpu.wary, true) {
            cpu.kick(&self.machine);
        }
        Some(())
    }

    /// The RMID for a CPU that has only bandwidth to measure.
    fn bandwidth_rmid(&mut self, seat: Seat) -> Option<Rmid> {
        if !self.take_lease(seat, false) {
            return self.host_for(seat);
        }
        self.start_turn(seat);

        let cpu = self.cpus.get(seat.index())?;
        let key = cpu
            .audience()
            .fold(mix(!seat.index() as u64), |sum, account| {
                sum.wrapping_add(mix(account.id()))
            });
        let rmid = self
            .pool
            .recall(key, |slot| {
                slot.state == State::Idle
                    && same_items(slot.audience.iter().copied(), cpu.audience())
            })
            .or_else(|| self.pool.oldest())?;
        self.pool.remember(key, rmid);
        self.pool.set_state(rmid, State::Leased);
        Some(rmid)
    }

    pub(super) fn tag(&mut self, seat: Seat, rmid: Rmid) {
        if let Some(cpu) = self.cpu_mut(seat).filter(|cpu| cpu.tagged != rmid) {
            cpu.tagged = rmid;
            self.machine.tag(rmid);
        }
    }

    /// Makes the CPU, which already carries `rmid`, collect from it.
    fn board(&mut self, seat: Seat, rmid: Rmid) -> Option<()> {
        let cpu = self.cpus.get(seat.index())?;
        let slot = self.pool.get_mut(rmid)?;
        let mut wanted = kinds(cpu.audience());
        if slot.state == State::Pinned {
            wanted |= Kind::Occupancy.bit();
        }
        slot.kinds |= wanted;
        self.read_counters(rmid);

        // What did not divide evenly belongs to those who rode before this CPU.
        if self
            .pool
            .get(rmid)?
            .channels
            .iter()
            .any(|c| c.remainder > 0)
        {
            let rider = self.riders(rmid).next()?;
            self.collect(rider);
        }

        let cpu = self.cpus.get_mut(seat.index())?;
        let slot = self.pool.get_mut(rmid)?;
        if slot.riders > 0 {
            slot.mixed |= !same_items(classes(&slot.audience), cpu.bandwidth_classes());
        } else if !same_items(slot.audience.iter().copied(), cpu.audience()) {
            if slot.state == State::Leased && !slot.audience.is_empty() {
                self.machine
                    .recycled(rmid, slot.audience.iter().copied(), cpu.audience());
            }
            slot.audience.assign(cpu.audience());
        }
        if slot.riders == 0 {
            slot.kinds = wanted;
        }
        slot.riders = slot.riders.wrapping_add(1);

        cpu.riding = rmid;
        cpu.collected_at = self.now;
        for (collected, channel) in cpu.collected.iter_mut().zip(&slot.channels) {
            *collected = channel.tally;
        }
        cpu.events.iter_mut().for_each(|e| e.overlapped = false);

        self.machine.note(Note::Assigned);
        self.review_overlap(rmid)
    }

    /// The CPUs that collect from `rmid`.
    pub(super) fn riders(&self, rmid: Rmid) -> impl Iterator<Item = Seat> + '_ {
        self.seats()
            .filter(move |&seat| self.cpu(seat).is_some_and(|cpu| cpu.riding == rmid))
    }

    /// Works out which events can be credited, after the riders of `rmid` have changed.
    ///
    /// The counters cannot tell the riders apart. An event is measured only while every rider has
    /// one of its class, because only then is all of the traffic its reader's.
    fn review_overlap(&mut self, rmid: Rmid) -> Option<()> {
        if !self.pool.get(rmid)?.mixed {
            return Some(());
        }
        let mut mixed = false;
        for seat in self.seats() {
            if self.cpu(seat)?.riding != rmid {
                continue;
            }
            self.collect(seat);

            let overlapped = self.overlapped_events(self.cpu(seat)?, rmid);
            mixed |= overlapped != 0;
            let cpu = self.cpus.get_mut(seat.index())?;
            for (bit, entry) in (0..u32::BITS).zip(cpu.events.iter_mut()) {
                entry.overlapped = overlapped.wrapping_shr(bit) & 1 != 0;
            }
            self.pool.get_mut(rmid)?.audience.assign(cpu.audience());
        }
        self.pool.get_mut(rmid)?.mixed = mixed;
        Some(())
    }

    /// A bit for each bandwidth event of `cpu` that some rider of `rmid` has no match for.
    fn overlapped_events(&self, cpu: &Cpu<M::Event>, rmid: Rmid) -> u32 {
        const { assert!(super::MAX_EVENTS <= u32::BITS as usize) };

        let mut overlapped = 0;
        for (bit, entry) in (0..u32::BITS).zip(cpu.events.iter()) {
            let class = entry.event.class();
            let count = |cpu: &Cpu<M::Event>| occurrences(cpu.bandwidth_classes(), &class);
            let mut riders = self.cpus.iter().filter(|other| other.riding == rmid);
            if riders.any(|other| count(other) != count(cpu)) {
                overlapped |= 1u32.wrapping_shl(bit);
            }
        }
        overlapped
    }

    /// Takes `account` out of the audience of `rmid`.
    pub(super) fn forget_audience(&mut self, rmid: Rmid, account: M::Event) -> Option<()> {
        let slot = self.pool.get_mut(rmid)?;
        slot.audience.remove(|&member| member == account)?;
        while slot.audience.remove(|&member| member == account).is_some() {}

        // The audience also tells newcomers what the riders are like.
        let rider = self.cpus.iter().find(|cpu| cpu.riding == rmid)?;
        slot.audience.assign(rider.audience());
        Some(())
    }

    /// Reads every counter of `rmid` that somebody wants.
    pub(super) fn read_counters(&mut self, rmid: Rmid) {
        self.read_bandwidth(rmid);
        if self.pool.state(rmid) == Some(State::Pinned) {
            self.read_occupancy(rmid);
        }
    }

    /// Like [`Domain::read_bandwidth`], but gives up the counters that nobody wants any more.
    pub(super) fn poll_bandwidth(&mut self, rmid: Rmid) {
        if let Some(slot) = self.pool.get_mut(rmid).filter(|slot| slot.riders == 0) {
            slot.kinds &= kinds(slot.audience.iter().copied());
        }
        self.read_bandwidth(rmid);
    }

    /// Shares the new traffic of `rmid` among its riders. Without one, its audience gets it.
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
            let age = self.now.wrapping_sub(core::mem::replace(read_at, self.now));
            let Some(bytes) = meter.advance(&self.machine, &self.limits, rmid, kind, age) else {
                tally.blind_ns = tally.blind_ns.wrapping_add(age);
                continue;
            };
            if let Some(riders) = core::num::NonZeroU64::new(slot.riders.into()) {
                tally.bytes = tally.bytes.wrapping_add(bytes / riders);
                *remainder = remainder.wrapping_add(bytes % riders);
            } else if bytes > 0 {
                for account in slot.audience.iter() {
                    if account.class().kind == kind && account.is_enabled() {
                        account.add_bytes(bytes);
                    }
                }
            }
        }
        Some(())
    }

    /// Credits the CPU's events with what its RMID, just read, has counted since the last time.
    pub(super) fn collect(&mut self, seat: Seat) -> Option<()> {
        let cpu = self.cpus.get_mut(seat.index())?;
        let elapsed = self.now.wrapping_sub(cpu.collected_at);
        cpu.collected_at = self.now;

        // Bytes and blind time, in the order of `Kind::ALL`.
        let mut news = [(0, elapsed); 3];
        if let Some(slot) = self.pool.get_mut(cpu.riding) {
            let channels = slot.channels.iter_mut().zip(&mut cpu.collected);
            for (new, (channel, collected)) in news.iter_mut().zip(channels) {
                let before = core::mem::replace(collected, channel.tally);
                let bytes = channel.tally.bytes.wrapping_sub(before.bytes);
                *new = (
                    bytes.wrapping_add(core::mem::take(&mut channel.remainder)),
                    channel.tally.blind_ns.wrapping_sub(before.blind_ns),
                );
            }
            if slot.state != State::Pinned {
                news[0] = (0, elapsed);
            }
        }

        for entry in cpu.events.iter_mut() {
            let (bytes, blind_ns) = match entry.event.class().kind {
                _ if entry.overlapped => (0, elapsed),
                Kind::Occupancy => news[0],
                Kind::Total => news[1],
                Kind::Local => news[2],
            };
            if bytes > 0 {
                entry.event.add_bytes(bytes);
            }
            entry.measured |= blind_ns < elapsed;
            entry.blind_ns = entry.blind_ns.wrapping_add(blind_ns);
        }
        Some(())
    }
}
