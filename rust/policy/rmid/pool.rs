// SPDX-License-Identifier: GPL-2.0

//! The RMIDs of a domain, their states and their order of reuse.

use super::{
    interface::{Kind, Machine, Rmid},
    meter::Meter,
    set::Set,
};

/// Places in the look-up table for each RMID.
const HINTS_PER_RMID: usize = 8;

/// What an RMID is being used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Carried by no CPU, and queued for reuse.
    Idle,
    /// Like `Idle`, but it still tags too much of the cache. Bandwidth takes it as a last resort.
    Limbo,
    /// Carried by the CPU that holds its lease, and perhaps by others with like events.
    Leased,
    /// Like `Leased`, and every CPU on it has been told to leave.
    Recalled,
    /// Found clean for an occupancy event whose batch is not yet committed.
    Reserved,
    /// Stays with its watchers, running or not.
    Dedicated,
    /// Like `Dedicated`, but its watchers now use another, and it goes once it has drained.
    Retired,
}

/// Running totals that every CPU on an RMID collects from. They wrap: only differences count.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// Bytes for each CPU.
    pub(super) bytes: u64,
    /// Time for which there was no valid reading.
    pub(super) blind_ns: u64,
}

impl Tally {
    /// What a CPU gets for `ns` in which nothing was measured.
    pub(super) fn blind(ns: u64) -> Self {
        Self {
            bytes: 0,
            blind_ns: ns,
        }
    }

    /// What has been added since `before`.
    pub(super) fn since(self, before: Self) -> Self {
        Self {
            bytes: self.bytes.wrapping_sub(before.bytes),
            blind_ns: self.blind_ns.wrapping_sub(before.blind_ns),
        }
    }
}

/// One of the three counters of an RMID.
#[derive(Clone, Copy, Default)]
pub(super) struct Channel {
    pub(super) meter: Meter,
    pub(super) tally: Tally,
    /// Bytes that did not divide evenly. The next CPU to collect takes them.
    pub(super) remainder: u64,
    pub(super) read_at: u64,
}

/// All that is known about one RMID.
pub(super) struct Slot<E> {
    pub(super) state: State,
    /// How many CPUs' events it is counting for.
    pub(super) nr_cpus: u32,
    /// Whether those CPUs' bandwidth events may differ in class from the owners.
    pub(super) mixed: bool,
    /// The [`Kind::bit`] of each counter that is being read.
    pub(super) kinds: u32,
    /// In the order of [`Kind::ALL`].
    pub(super) channels: [Channel; Kind::ALL.len()],
    /// What the watchers have been told.
    pub(super) occupancy: u64,
    /// The accounts that get its bandwidth while no CPU is on it.
    pub(super) owners: Set<E>,
    /// The accounts that report its occupancy.
    pub(super) watchers: Set<E>,
    /// Its neighbours, while it is in a queue.
    older: Rmid,
    newer: Rmid,
}

#[derive(Clone, Copy)]
struct Queue {
    oldest: Rmid,
    newest: Rmid,
}

impl Queue {
    const EMPTY: Self = Self {
        oldest: Rmid::NONE,
        newest: Rmid::NONE,
    };
}

/// The RMIDs of a domain. An RMID is in a queue exactly if its state is `Idle` or `Limbo`.
pub(super) struct Pool<M: Machine> {
    /// Starts at RMID 1, so [`Rmid::NONE`] has no slot.
    slots: M::Array<Slot<M::Event>>,
    /// Where a key was last found. The length is a power of two.
    hints: M::Array<Rmid>,
    idle: Queue,
    limbo: Queue,
    /// How many RMIDs are `Reserved`, `Dedicated` or `Retired`.
    dedicated: usize,
}

impl<M: Machine> Pool<M> {
    pub(super) fn new(rmids: u16) -> Option<Self> {
        let usable = usize::from(rmids.checked_sub(1)?);
        let hints = usable.checked_mul(HINTS_PER_RMID)?;
        let mut pool = Self {
            slots: M::array(usable, || Slot {
                state: State::Leased,
                nr_cpus: 0,
                mixed: false,
                kinds: 0,
                channels: Default::default(),
                occupancy: 0,
                owners: Set::new(),
                watchers: Set::new(),
                older: Rmid::NONE,
                newer: Rmid::NONE,
            })?,
            hints: M::array(hints.checked_next_power_of_two()?, || Rmid::NONE)?,
            idle: Queue::EMPTY,
            limbo: Queue::EMPTY,
            dedicated: 0,
        };
        for rmid in pool.rmids() {
            pool.set_state(rmid, State::Idle);
        }
        Some(pool)
    }

    /// How many RMIDs can be given out.
    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    /// How many of them serve occupancy.
    pub(super) fn dedicated(&self) -> usize {
        self.dedicated
    }

    pub(super) fn rmids(&self) -> impl Iterator<Item = Rmid> + use<M> {
        (0..self.len() as u16).map(|index| Rmid(index.saturating_add(1)))
    }

    pub(super) fn get(&self, rmid: Rmid) -> Option<&Slot<M::Event>> {
        self.slots.get(usize::from(rmid.0).checked_sub(1)?)
    }

    pub(super) fn get_mut(&mut self, rmid: Rmid) -> Option<&mut Slot<M::Event>> {
        self.slots.get_mut(usize::from(rmid.0).checked_sub(1)?)
    }

    pub(super) fn state(&self, rmid: Rmid) -> Option<State> {
        self.get(rmid).map(|slot| slot.state)
    }

    /// The RMID to reuse next: the longest idle, or failing that the longest in limbo.
    pub(super) fn oldest(&self) -> Option<Rmid> {
        [self.idle.oldest, self.limbo.oldest]
            .into_iter()
            .find(|&rmid| rmid != Rmid::NONE)
    }

    /// The RMID last remembered under `key`, if it `fits`.
    pub(super) fn recall(&self, key: u64, fits: impl Fn(&Slot<M::Event>) -> bool) -> Option<Rmid> {
        let rmid = *self.hints.get(self.hint_index(key))?;
        fits(self.get(rmid)?).then_some(rmid)
    }

    pub(super) fn remember(&mut self, key: u64, rmid: Rmid) {
        let index = self.hint_index(key);
        if let Some(hint) = self.hints.get_mut(index) {
            *hint = rmid;
        }
    }

    /// Any RMID that `fits`. Asking again under the same `key` is quick.
    pub(super) fn find(
        &mut self,
        key: u64,
        fits: impl Fn(&Slot<M::Event>) -> bool,
    ) -> Option<Rmid> {
        self.recall(key, &fits).or_else(|| {
            let rmid = self.rmids().find(|&r| self.get(r).is_some_and(&fits))?;
            self.remember(key, rmid);
            Some(rmid)
        })
    }

    /// Changes the state of `rmid`. It joins the queue of that state, if any, as the newest.
    pub(super) fn set_state(&mut self, rmid: Rmid, state: State) {
        let Some(slot) = self.get_mut(rmid) else {
            return;
        };
        let was = core::mem::replace(&mut slot.state, state);
        let (older, newer) = (slot.older, slot.newer);

        match was {
            State::Idle | State::Limbo => self.join(was, older, newer),
            State::Leased | State::Recalled => {}
            _ => self.dedicated = self.dedicated.saturating_sub(1),
        }
        match state {
            State::Idle | State::Limbo => {
                let newest = self.queue(state).newest;
                self.join(state, newest, rmid);
                self.join(state, rmid, Rmid::NONE);
            }
            State::Leased | State::Recalled => {}
            _ => self.dedicated = self.dedicated.saturating_add(1),
        }
    }

    /// Makes two RMIDs neighbours. [`Rmid::NONE`] stands for an end of the queue.
    fn join(&mut self, state: State, older: Rmid, newer: Rmid) {
        match self.get_mut(older) {
            Some(slot) => slot.newer = newer,
            None => self.queue(state).oldest = newer,
        }
        match self.get_mut(newer) {
            Some(slot) => slot.older = older,
            None => self.queue(state).newest = older,
        }
    }

    fn queue(&mut self, state: State) -> &mut Queue {
        match state {
            State::Limbo => &mut self.limbo,
            _ => &mut self.idle,
        }
    }

    fn hint_index(&self, key: u64) -> usize {
        key as usize & self.hints.len().saturating_sub(1)
    }
}
