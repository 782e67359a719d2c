// SPDX-License-Identifier: GPL-2.0

//! Finding and carrying a target's RMID without a lock.
//!
//! This is a hash table, which changes only under the domain's lock. A CPU that meets a change may
//! miss its RMID, and then looks again under the lock. It cannot take a wrong one: it first counts
//! itself in and then checks the key, while [`Directory::close`] first clears the key and then
//! checks the count.

use super::{
    domain::CpuIndex,
    interface::{Machine, Rmid, GOLDEN},
};
use core::{
    iter,
    sync::atomic::{
        AtomicBool, AtomicU16, AtomicU64,
        Ordering::{Relaxed, SeqCst},
    },
};

/// The bits of [`Slot::usage`] that count CPUs.
const CPU_BITS: u32 = 16;
const WORD_BITS: usize = u64::BITS as usize;

/// A target, with the CPU or CPUs and the resctrl group that it runs on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    /// Never 0.
    exact: u64,
    /// The same for all whose narrowest subject is the same.
    chain: u64,
}

/// The part of a [`Key`] that a switch seldom changes.
#[derive(Clone, Copy)]
pub(super) struct Scope(u64);

impl Scope {
    pub(super) fn new(group: Rmid, cpu: Option<CpuIndex>) -> Self {
        let cpu = cpu.map_or(0, |cpu| u64::from(cpu.0).wrapping_add(1));
        Self(((u64::from(group.0) << u32::BITS) | cpu).wrapping_mul(GOLDEN) << 1)
    }
}

impl Key {
    /// `sum` is that of the owners' keys, and `rank` the greatest of their ranks.
    pub(super) fn new(sum: u64, rank: u64, scope: Scope) -> Self {
        Self {
            exact: sum.wrapping_add(scope.0) | 1,
            chain: rank.wrapping_add(scope.0).wrapping_mul(GOLDEN),
        }
    }
}

/// Each has a cache line, which with an RMID for each CPU nobody else writes.
#[derive(Default)]
#[repr(align(64))]
struct Slot {
    /// [`Key::exact`], or 0 while no CPU may start to carry it.
    key: AtomicU64,
    /// The CPUs that carry it. Above them, all the times at which one left, less those at which one
    /// came. One addition updates both.
    usage: AtomicU64,
    next: AtomicU16,
}

#[derive(Default)]
#[repr(align(64))]
struct Carried(AtomicU16);

/// Nanoseconds for which an RMID has been carried, summed over the CPUs. They wrap.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct CarriedTime(u64);

impl CarriedTime {
    /// Moves on to `now`, and returns how far that is. Clocks that disagree can put it back, but
    /// even then the RMID has been carried.
    pub(super) fn advance(&mut self, now: Self) -> u64 {
        let before = core::mem::replace(self, now);
        u64::try_from(now.0.wrapping_sub(before.0) as i64).map_or(1, |ahead| ahead >> CPU_BITS)
    }
}

pub(super) struct Directory<M: Machine> {
    /// By RMID.
    slots: M::Array<Slot>,
    /// The first RMID of each chain. The length is a power of two.
    chains: M::Array<AtomicU16>,
    /// For each RMID `words` of these, with a bit for each CPU that has carried it.
    visits: M::Array<AtomicU64>,
    words: usize,
    /// By CPU.
    carried: M::Array<Carried>,
    /// There are too few RMIDs for each target to have one on each CPU.
    pub(super) is_sharing: AtomicBool,
    /// Some CPU waits for its turn, so none may help itself.
    pub(super) has_waiters: AtomicBool,
}

impl<M: Machine> Directory<M> {
    pub(super) fn new(rmids: usize, cpus: usize) -> Option<Self> {
        let words = cpus.div_ceil(WORD_BITS);
        Some(Self {
            slots: M::array(rmids, Slot::default)?,
            chains: M::array(
                rmids.checked_mul(2)?.checked_next_power_of_two()?,
                AtomicU16::default,
            )?,
            visits: M::array(rmids.checked_mul(words)?, AtomicU64::default)?,
            words,
            carried: M::array(cpus, Carried::default)?,
            is_sharing: AtomicBool::new(false),
            has_waiters: AtomicBool::new(false),
        })
    }

    fn slot(&self, rmid: Rmid) -> Option<&Slot> {
        self.slots.get(usize::from(rmid.0))
    }

    fn head(&self, key: Key) -> Option<&AtomicU16> {
        let mask = self.chains.len().wrapping_sub(1);
        self.chains.get((key.chain >> u32::BITS) as usize & mask)
    }

    /// The RMIDs that are linked under `key`, or under one with the same hash. Needs the lock.
    pub(super) fn chain(&self, key: Key) -> impl Iterator<Item = Rmid> + '_ {
        let follow = |link: &AtomicU16| Some(Rmid(link.load(Relaxed))).filter(|&r| r != Rmid::NONE);
        let next = move |&rmid: &Rmid| follow(&self.slot(rmid)?.next);
        iter::successors(self.head(key).and_then(follow), next)
    }

    #[inline]
    pub(super) fn find(&self, key: Key) -> Option<Rmid> {
        let mut rmid = Rmid(self.head(key)?.load(Relaxed));
        for _ in 0..self.slots.len() {
            // That of `Rmid::NONE` has no key.
            let slot = self.slot(rmid)?;
            if slot.key.load(Relaxed) == key.exact {
                return Some(rmid);
            }
            rmid = Some(Rmid(slot.next.load(Relaxed))).filter(|&it| it != Rmid::NONE)?;
        }
        None
    }

    /// Counts `cpu` among those that carry `rmid`, unless that no longer has `key`.
    #[inline]
    pub(super) fn enter(&self, cpu: CpuIndex, rmid: Rmid, key: Key, now: u64) -> Option<()> {
        let slot = self.slot(rmid)?;
        let arrival = 1u64.wrapping_sub(now << CPU_BITS);
        slot.usage.fetch_add(arrival, SeqCst);
        if slot.key.load(SeqCst) != key.exact {
            slot.usage.fetch_sub(arrival, SeqCst);
            return None;
        }
        self.carried.get(cpu.get())?.0.store(rmid.0, SeqCst);
        self.visit(cpu, rmid)
    }

    /// Undoes [`Directory::enter`]. However coarse the clock, some time has passed.
    #[inline]
    pub(super) fn leave(&self, rmid: Rmid, now: u64) {
        if let Some(slot) = self.slot(rmid).filter(|_| rmid != Rmid::NONE) {
            let departure = (now.wrapping_add(1) << CPU_BITS).wrapping_sub(1);
            slot.usage.fetch_add(departure, SeqCst);
        }
    }

    #[inline]
    pub(super) fn carry_none(&self, cpu: CpuIndex) {
        if let Some(carried) = self.carried.get(cpu.get()) {
            carried.0.store(Rmid::NONE.0, Relaxed);
        }
    }

    pub(super) fn carried_by(&self, cpu: CpuIndex) -> Rmid {
        Rmid(self.carried.get(cpu.get()).map_or(0, |c| c.0.load(SeqCst)))
    }

    #[inline]
    fn visit(&self, cpu: CpuIndex, rmid: Rmid) -> Option<()> {
        let first = usize::from(rmid.0).wrapping_mul(self.words);
        let word = self.visits.get(first.wrapping_add(cpu.get() / WORD_BITS))?;
        let bit = 1 << (cpu.get() % WORD_BITS);
        if word.load(SeqCst) & bit == 0 {
            word.fetch_or(bit, SeqCst);
        }
        Some(())
    }

    /// Calls `visitor` for each CPU that has carried `rmid` since the last call.
    pub(super) fn take_visits(&self, rmid: Rmid, mut visitor: impl FnMut(CpuIndex)) {
        let first = usize::from(rmid.0).saturating_mul(self.words);
        let words = self.visits.get(first..first.saturating_add(self.words));
        let mut base = 0u16;
        for word in words.unwrap_or_default() {
            let mut bits = word.swap(0, SeqCst);
            while bits != 0 {
                let cpu = CpuIndex(base | bits.trailing_zeros() as u16);
                bits &= bits.wrapping_sub(1);
                visitor(cpu);
                if self.carried_by(cpu) == rmid {
                    self.visit(cpu, rmid);
                }
            }
            base = base.wrapping_add(WORD_BITS as u16);
        }
    }

    /// How many CPUs carry `rmid`.
    pub(super) fn carriers(&self, rmid: Rmid) -> u16 {
        self.slot(rmid).map_or(0, |s| s.usage.load(SeqCst) as u16)
    }

    pub(super) fn carried_time(&self, rmid: Rmid, now: u64) -> CarriedTime {
        let usage = self.slot(rmid).map_or(0, |slot| slot.usage.load(SeqCst));
        let carriers = u64::from(usage as u16);
        let open = carriers.wrapping_mul(now) << CPU_BITS;
        CarriedTime(usage.wrapping_sub(carriers).wrapping_add(open))
    }

    // The rest needs the domain's lock.

    /// Lets no further CPU carry `rmid`. Returns whether none does.
    pub(super) fn close(&self, rmid: Rmid) -> bool {
        if let Some(slot) = self.slot(rmid) {
            slot.key.store(0, SeqCst);
        }
        self.carriers(rmid) == 0
    }

    /// Lets CPUs carry `rmid`, which is linked under `key`.
    pub(super) fn open(&self, rmid: Rmid, key: Key) {
        if let Some(slot) = self.slot(rmid) {
            slot.key.store(key.exact, SeqCst);
        }
    }

    pub(super) fn link(&self, rmid: Rmid, key: Key) -> Option<()> {
        let (slot, head) = (self.slot(rmid)?, self.head(key)?);
        slot.next.store(head.load(Relaxed), Relaxed);
        head.store(rmid.0, Relaxed);
        Some(())
    }

    pub(super) fn unlink(&self, rmid: Rmid, key: Key) -> Option<()> {
        let links = self.chain(key).filter_map(|r| Some(&self.slot(r)?.next));
        let link = (self.head(key).into_iter().chain(links)).find(|l| l.load(Relaxed) == rmid.0)?;
        link.store(self.slot(rmid)?.next.load(Relaxed), Relaxed);
        Some(())
    }
}
