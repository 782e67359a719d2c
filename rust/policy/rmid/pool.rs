// SPDX-License-Identifier: GPL-2.0

//! What a domain's lock guards: the RMIDs' owners, their order of reuse, and the CPUs.

use super::{
    directory::{CarriedTime, Key},
    domain::CpuIndex,
    interface::{Kind, Machine, Owner, Rmid},
    meter::Meter,
    set::Set,
    turns::Turn,
};

/// For how long write-backs are expected from an RMID that is no longer carried.
const LATE_NS: u64 = 10_000_000_000;

/// What an RMID is being used for. Each state but the first has a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Not borrowed by this domain.
    Absent,
    /// It has no owners, but may still tag cache lines.
    Vacant,
    /// It credits its owners, but their target has changed or has another RMID.
    Retired,
    /// Like `Retired`, but kept for a target that needs a clean one.
    Draining,
    /// CPUs find it in the directory.
    Current,
    /// It credits its owners a last time, on its way back to resctrl.
    Leaving,
}

/// All that is known about one RMID.
pub(super) struct Record<O> {
    pub(super) state: State,
    pub(super) owners: Set<O>,
    /// What it is linked under, while it has owners.
    pub(super) key: Option<Key>,
    /// The one CPU that may carry it, unless it is shared.
    pub(super) cpu: Option<CpuIndex>,
    /// The RMID of the resctrl group that it stands in for.
    pub(super) group: Rmid,
    /// The sum of the keys of those owners that measure occupancy.
    pub(super) occupancy_key: u64,
    /// Its CPUs have been told to leave.
    pub(super) is_recalled: bool,

    /// In the order of [`Kind::BANDWIDTH`].
    pub(super) meters: [Meter; 2],
    pub(super) read_at: u64,
    pub(super) carried: CarriedTime,
    /// A CPU that has carried it. That one gets late traffic.
    pub(super) last_cpu: CpuIndex,
    /// Its traffic, halved at each poll.
    pub(super) recent: u64,
    /// How many of its next bytes an earlier owner may cause.
    pub(super) doubt: u64,
    /// What the owners have been told, and on which CPU.
    pub(super) occupancy: u64,
    pub(super) reporter: u32,
    /// When it was vacated or set aside.
    pub(super) unused_since: u64,
    /// It was not clean when resctrl last asked for an RMID.
    pub(super) is_dirty: bool,

    /// Its neighbours in the queue of its state.
    older: Rmid,
    newer: Rmid,
}

impl<O: Owner> Record<O> {
    pub(super) fn absent() -> Self {
        Self {
            state: State::Absent,
            owners: Set::new(),
            key: None,
            cpu: None,
            group: Rmid::NONE,
            occupancy_key: 0,
            is_recalled: false,
            meters: Default::default(),
            read_at: 0,
            carried: CarriedTime::default(),
            last_cpu: CpuIndex(0),
            recent: 0,
            doubt: 0,
            occupancy: 0,
            reporter: 0,
            unused_since: 0,
            is_dirty: false,
            older: Rmid::NONE,
            newer: Rmid::NONE,
        }
    }

    pub(super) fn is_owned(&self) -> bool {
        !matches!(self.state, State::Absent | State::Vacant)
    }

    pub(super) fn is_owned_by(&self, owner: O) -> bool {
        self.owners.iter().any(|&it| it == owner)
    }

    /// Whether its cache lines matter to its owners or to a resctrl group, so that it can pass to
    /// others only once it is clean.
    pub(super) fn is_bound(&self) -> bool {
        !self.owners.is_empty() && (self.occupancy_key != 0 || self.group != Rmid::NONE)
    }

    /// Whether CPUs have stopped carrying it so long ago that its write-backs are over.
    pub(super) fn is_long_unused(&self, now: u64) -> bool {
        self.state != State::Current && now.saturating_sub(self.unused_since) > LATE_NS
    }

    /// Those owners that measure occupancy.
    pub(super) fn watchers(&self) -> impl Iterator<Item = O> + Clone + '_ {
        let owners = self.owners.iter().copied();
        owners.filter(|owner| owner.label().has(Kind::Occupancy))
    }
}

/// A CPU as the others see it.
#[derive(Default)]
pub(super) struct Member {
    /// `None` until a CPU has been given this index.
    pub(super) id: Option<u32>,
    pub(super) is_online: bool,
    /// Some of its events have no RMID. The poller has it try again.
    pub(super) is_blind: bool,
    pub(super) turn: Turn,
}

#[derive(Clone, Copy)]
struct Queue {
    oldest: Rmid,
    newest: Rmid,
    len: usize,
}

/// How many RMIDs a domain's owners could use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// For each CPU of the domain, how many subjects are watched there, summed.
    pub on_cpus: usize,
    /// How many CPUs have any.
    pub cpus: usize,
    /// Subjects whose owners have one count for all CPUs.
    pub anywhere: usize,
}

pub(super) struct Pool<M: Machine> {
    /// By RMID. It covers only as many as are likely to be needed.
    pub(super) records: M::Array<Record<M::Owner>>,
    /// By [`State`].
    queues: [Queue; 6],
    /// How many records are bound.
    pub(super) bound: usize,
    /// The sum of [`Record::recent`].
    pub(super) recent: u64,
    /// No lower RMID can be borrowed. The poller resets it.
    pub(super) next_to_borrow: u16,
    /// A search for a clean RMID has failed, and is not repeated before this time.
    pub(super) all_dirty_until: u64,
    pub(super) is_polling: bool,

    pub(super) demand: Demand,
    /// The RMIDs have run out although a demand of this size seemed to fit.
    pub(super) too_much: usize,

    pub(super) members: M::Array<Member>,
    pub(super) online: usize,
    pub(super) waiting: usize,
    /// Room for the CPUs that share one reading.
    pub(super) visitors: M::Array<CpuIndex>,
}

impl<M: Machine> Pool<M> {
    pub(super) fn new(cpus: usize) -> Option<Self> {
        let empty = Queue {
            oldest: Rmid::NONE,
            newest: Rmid::NONE,
            len: 0,
        };
        Some(Self {
            records: M::array(0, Record::absent)?,
            queues: [empty; 6],
            bound: 0,
            recent: 0,
            next_to_borrow: 1,
            all_dirty_until: 0,
            is_polling: false,
            demand: Demand::default(),
            too_much: usize::MAX,
            members: M::array(cpus, Member::default)?,
            online: 0,
            waiting: 0,
            visitors: M::array(cpus, || CpuIndex(0))?,
        })
    }

    /// Every RMID that has a record.
    pub(super) fn rmids(&self) -> impl Iterator<Item = Rmid> + use<M> {
        (1..self.records.len() as u16).map(Rmid)
    }

    pub(super) fn get(&self, rmid: Rmid) -> Option<&Record<M::Owner>> {
        (self.records.get(usize::from(rmid.0))).filter(|_| rmid != Rmid::NONE)
    }

    pub(super) fn get_mut(&mut self, rmid: Rmid) -> Option<&mut Record<M::Owner>> {
        (self.records.get_mut(usize::from(rmid.0))).filter(|_| rmid != Rmid::NONE)
    }

    /// Whether `rmid` has a record that passes `test`.
    pub(super) fn is(&self, rmid: Rmid, test: impl FnOnce(&Record<M::Owner>) -> bool) -> bool {
        self.get(rmid).is_some_and(test)
    }

    pub(super) fn member(&mut self, cpu: CpuIndex) -> Option<&mut Member> {
        self.members.get_mut(cpu.get())
    }

    pub(super) fn cpu_id(&self, cpu: CpuIndex) -> Option<u32> {
        self.members.get(cpu.get())?.id
    }

    /// The CPUs that are online, with their numbers.
    pub(super) fn online_cpus(&self) -> impl Iterator<Item = (CpuIndex, u32)> + Clone + '_ {
        let members = (0..=u16::MAX).map(CpuIndex).zip(self.members.iter());
        members.filter_map(|(cpu, member)| Some((cpu, member.id.filter(|_| member.is_online)?)))
    }

    pub(super) fn count(&self, state: State) -> usize {
        self.queues[state as usize].len
    }

    pub(super) fn owned(&self) -> usize {
        let unused = (self.count(State::Retired)).saturating_add(self.count(State::Draining));
        unused.saturating_add(self.count(State::Current))
    }

    /// The head of the queue of `state`.
    pub(super) fn oldest(&self, state: State) -> Rmid {
        self.queues[state as usize].oldest
    }

    /// The one behind `rmid` in its queue.
    pub(super) fn newer(&self, rmid: Rmid) -> Rmid {
        self.get(rmid).map_or(Rmid::NONE, |record| record.newer)
    }

    pub(super) fn set_recent(&mut self, rmid: Rmid, bytes: u64) -> Option<()> {
        let old = core::mem::replace(&mut self.get_mut(rmid)?.recent, bytes);
        self.recent = self.recent.saturating_sub(old).saturating_add(bytes);
        Some(())
    }

    /// Moves `rmid` to the end of the queue of `state`.
    pub(super) fn set_state(&mut self, rmid: Rmid, state: State) -> Option<()> {
        let record = self.get_mut(rmid)?;
        let was = core::mem::replace(&mut record.state, state);
        let (older, newer) = (record.older, record.newer);

        if was != State::Absent {
            self.join(was, older, newer);
            self.queues[was as usize].len = self.count(was).saturating_sub(1);
        }
        if state != State::Absent {
            self.join(state, self.queues[state as usize].newest, rmid);
            self.join(state, rmid, Rmid::NONE);
            self.queues[state as usize].len = self.count(state).saturating_add(1);
        }
        Some(())
    }

    /// Makes two RMIDs neighbours. [`Rmid::NONE`] stands for an end of the queue.
    fn join(&mut self, state: State, older: Rmid, newer: Rmid) {
        match self.get_mut(older) {
            Some(record) => record.newer = newer,
            None => self.queues[state as usize].oldest = newer,
        }
        match self.get_mut(newer) {
            Some(record) => record.older = older,
            None => self.queues[state as usize].newest = older,
        }
    }
}
