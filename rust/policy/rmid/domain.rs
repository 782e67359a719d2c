// SPDX-License-Identifier: GPL-2.0

//! An L3 domain, and the entry points that no switch uses.

use super::{
    directory::Directory,
    interface::{Limits, Machine, Owner, Rmid},
    pool::{Demand, Pool, Record, State},
};
use core::{iter, mem, sync::atomic::Ordering::Relaxed};

/// How many RMIDs are read under one hold of the lock, which has interrupts off.
const BATCH: usize = 16;
/// Records beyond twice the RMIDs that are owned or in demand.
const SPARE_RECORDS: usize = 16;

/// A CPU's index among those of its domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuIndex(pub(super) u16);

impl CpuIndex {
    pub(super) fn get(self) -> usize {
        self.0.into()
    }
}

/// The RMIDs and CPUs of one L3 domain.
///
/// A method that *reads* must be called on one of its CPUs. The others may be called anywhere.
pub struct Domain<M: Machine> {
    /// What it was made with.
    pub machine: M,
    limits: Limits,
    pub(super) directory: Directory<M>,
    pool: M::Lock<Pool<M>>,
}

/// A domain whose lock is held.
pub(super) struct Locked<'a, M: Machine> {
    pub(super) machine: &'a M,
    pub(super) limits: &'a Limits,
    pub(super) directory: &'a Directory<M>,
    pub(super) pool: &'a mut Pool<M>,
    /// When the lock was taken.
    pub(super) now: u64,
}

impl<M: Machine> Domain<M> {
    /// A domain with room for `cpus` CPUs, or `None` without memory.
    pub fn new(machine: M, limits: Limits, cpus: u16) -> Option<Self> {
        Some(Self {
            machine,
            limits,
            directory: Directory::new(limits.rmids.into(), cpus.into())?,
            pool: M::new_lock(Pool::new(cpus.into())?)?,
        })
    }

    /// All that it can borrow are below this.
    pub fn rmids(&self) -> u16 {
        self.limits.rmids
    }

    pub(super) fn lock<R>(&self, use_it: impl FnOnce(&mut Locked<'_, M>) -> R) -> R {
        M::lock(&self.pool, |pool| {
            use_it(&mut Locked {
                machine: &self.machine,
                limits: &self.limits,
                directory: &self.directory,
                pool,
                now: self.machine.now(),
            })
        })
    }

    /// Calls `read` for each RMID that is `wanted`, and drops the lock now and then.
    pub(super) fn read_each(
        &self,
        wanted: impl Fn(&Locked<'_, M>, Rmid) -> bool,
        mut read: impl FnMut(&mut Locked<'_, M>, Rmid),
    ) {
        let mut done = Some(0);
        while let Some(last) = done {
            done = self.lock(|locked| {
                let mut left = BATCH;
                locked.pool.rmids().skip(last).find_map(|rmid| {
                    if wanted(locked, rmid) {
                        read(locked, rmid);
                        left = left.saturating_sub(1);
                    }
                    (left == 0).then_some(rmid.0.into())
                })
            });
        }
    }

    /// Counts the CPU whose number is `id` as online. `None` if there is no room for it.
    pub fn cpu_online(&self, id: u32) -> Option<CpuIndex> {
        self.lock(|locked| {
            let pool = &mut *locked.pool;
            if pool.online == 0 {
                // The counters may have been without power.
                let meters = pool.records.iter_mut().flat_map(|it| &mut it.meters);
                meters.for_each(|meter| meter.drop_baseline());
            }
            let mut members = iter::zip(0..=u16::MAX, pool.members.iter_mut());
            let (index, member) = members.find(|(_, member)| member.id.unwrap_or(id) == id)?;
            member.id = Some(id);
            if mem::replace(&mut member.is_online, true) {
                return Some(CpuIndex(index));
            }
            pool.online = pool.online.saturating_add(1);
            // Nobody could carry them, and their meters must start before anybody does.
            if pool.online == 1 {
                pool.rmids().for_each(|rmid| locked.retire_if_current(rmid));
            }
            locked.keep_up();
            Some(CpuIndex(index))
        })
    }

    /// Stops kicking the calling CPU, whose number is `id`. Reads.
    pub fn cpu_offline(&self, id: u32) {
        let was_last = self.lock(|locked| {
            let (cpu, _) = locked.pool.online_cpus().find(|&(_, it)| it == id)?;
            locked.stop_waiting(cpu);
            locked.pool.member(cpu)?.is_online = false;
            locked.pool.online = locked.pool.online.saturating_sub(1);
            Some(locked.pool.online == 0)
        });
        // Nobody is left to poll, and the cache is about to be flushed.
        if was_last == Some(true) {
            self.read_each(
                |locked, rmid| locked.pool.is(rmid, Record::is_owned),
                |locked, rmid| {
                    locked.settle(rmid);
                    locked.report_occupancy(rmid, 0, false);
                },
            );
        }
    }

    /// The CPU that should read for others: a housekeeping one, if the domain has any.
    pub fn reader(&self) -> Option<u32> {
        self.lock(|locked| locked.reader())
    }

    /// Says how much is watched, after an owner has come, gone or been opened on another CPU.
    pub fn set_demand(&self, demand: Demand, grown: Option<M::Owner>) {
        self.lock(|locked| {
            locked.pool.demand = demand;
            locked.review_sharing();
            if let Some(owner) = grown.filter(|owner| owner.rmids().load(Relaxed) > 0) {
                for rmid in locked.pool.rmids() {
                    if locked.pool.is(rmid, |record| record.is_owned_by(owner)) {
                        locked.merge(rmid);
                    }
                }
            }
        });
    }

    /// Makes room for the RMIDs that are likely to be needed, and borrows the least that are.
    ///
    /// `None` without memory. May sleep.
    pub fn grow(&self) -> Option<()> {
        if let Some(length) = self.lock(|locked| locked.records_wanted()) {
            self.resize(length)?;
        }
        self.lock(|locked| {
            locked.pool.next_to_borrow = 1;
            while locked.held() < locked.needs_for_bandwidth() {
                locked.borrow()?;
            }
            Some(())
        });
        Some(())
    }

    fn resize(&self, length: usize) -> Option<()> {
        let mut records = M::array(length, Record::absent)?;
        self.lock(|locked| {
            let old = &mut locked.pool.records;
            if records.len() > old.len() {
                iter::zip(records.iter_mut(), old.iter_mut()).for_each(|(a, b)| mem::swap(a, b));
                mem::swap(old, &mut records);
            }
        });
        Some(())
    }

    /// Whether [`Domain::settle`] has anything to read.
    pub fn owes(&self, owner: M::Owner, cpu: Option<u32>) -> bool {
        owner.rmids().load(Relaxed) > 0
            && self.lock(|locked| locked.pool.rmids().any(|it| locked.owes(it, owner, cpu)))
    }

    /// Credits `owner` with all that it has caused while it was active on `cpu`, or on any. Reads.
    pub fn settle(&self, owner: M::Owner, cpu: Option<u32>) {
        self.read_each(
            |locked, rmid| locked.owes(rmid, owner, cpu),
            |locked, rmid| _ = locked.settle(rmid),
        );
    }

    /// Like [`Domain::settle`], but for those of its RMIDs that no CPU carries.
    pub fn settle_idle(&self, owner: M::Owner, cpu: Option<u32>) {
        if owner.rmids().load(Relaxed) > 1 {
            self.read_each(
                |locked, it| locked.owes(it, owner, cpu) && locked.directory.carriers(it) == 0,
                |locked, rmid| _ = locked.settle(rmid),
            );
        }
    }

    /// Takes new baselines, since the counters may have been without power. Reads.
    pub fn restart(&self) {
        self.read_each(
            |locked, rmid| locked.pool.is(rmid, |record| record.read_at != 0),
            |locked, rmid| {
                let meters = locked
                    .pool
                    .get_mut(rmid)
                    .into_iter()
                    .flat_map(|it| &mut it.meters);
                meters.for_each(|meter| meter.drop_baseline());
                locked.settle(rmid);
            },
        );
    }

    /// Reads every RMID that has owners, before its counters can wrap. Answers
    /// [`Machine::poll_later`].
    pub fn poll(&self) {
        self.read_each(
            |locked, rmid| locked.pool.is(rmid, Record::is_owned),
            |locked, rmid| _ = locked.poll_rmid(rmid),
        );
        self.lock(|locked| {
            locked.pool.next_to_borrow = 1;
            locked.review_sharing();
            for member in locked.pool.members.iter_mut() {
                if let (true, Some(id)) = (mem::take(&mut member.is_blind), member.id) {
                    member.is_online.then(|| locked.machine.kick(id));
                }
            }
            locked.serve_waiters(None);
        });
        self.skip_poll();
    }

    /// Answers [`Machine::poll_later`] from outside the domain, since its CPU has gone.
    pub fn skip_poll(&self) {
        self.lock(|locked| {
            locked.pool.is_polling = false;
            locked.keep_up();
        });
    }

    /// Returns once no count of an owner that has just left one of its CPUs is being used.
    pub fn synchronize(&self) {
        self.lock(|_| ());
    }

    /// Drops every handle to `owner`, which is active nowhere.
    ///
    /// An `heir`, which must measure no occupancy, gets its late traffic.
    pub fn forget(&self, owner: M::Owner, heir: Option<M::Owner>) {
        self.lock(|locked| {
            for rmid in locked.pool.rmids() {
                if owner.rmids().load(Relaxed) == 0 {
                    break;
                }
                locked.disown(rmid, owner, heir);
            }
        });
    }
}

impl<M: Machine> Locked<'_, M> {
    fn reader(&self) -> Option<u32> {
        let mut cpus = self.pool.online_cpus().map(|(_, id)| id);
        (cpus.clone().find(|&id| self.machine.is_housekeeping(id))).or(cpus.next())
    }

    fn held(&self) -> usize {
        (self.pool.owned()).saturating_add(self.pool.count(State::Vacant))
    }

    /// One RMID for each CPU that can have something to watch.
    pub(super) fn needs_for_bandwidth(&self) -> usize {
        let Demand { cpus, anywhere, .. } = self.pool.demand;
        cpus.saturating_add(anywhere).min(self.pool.online)
    }

    fn needs_polling(&self) -> bool {
        self.pool.owned() > 0 || self.pool.waiting > 0
    }

    /// Starts the poller and asks for memory, if either is due.
    pub(super) fn keep_up(&mut self) {
        if !self.pool.is_polling && self.needs_polling() {
            let reader = self.reader();
            self.pool.is_polling = reader.map(|cpu| self.machine.poll_later(cpu)).is_some();
        }
        if self.records_wanted().is_some() {
            self.machine.grow_later();
        }
    }

    /// How many records there should be, if there are too few.
    fn records_wanted(&self) -> Option<usize> {
        let (all, length) = (usize::from(self.limits.rmids), self.pool.records.len());
        let in_use = (self.pool.owned()).max(self.pool.demand.unshared(self.pool.online));
        if length >= all || in_use == 0 {
            return None;
        }
        // The lowest RMIDs may all be resctrl's.
        let taken = all.saturating_sub(self.machine.available());
        let with_spares = |used: usize| used.saturating_add(taken).saturating_add(SPARE_RECORDS);
        (length < with_spares(in_use)).then(|| with_spares(in_use.saturating_mul(2)).min(all))
    }

    fn owes(&self, rmid: Rmid, owner: M::Owner, cpu: Option<u32>) -> bool {
        let counts_for_it = |record: &Record<M::Owner>| {
            let its = record.cpu.filter(|_| !owner.label().has_one_count);
            cpu.zip(its)
                .is_none_or(|(cpu, its)| self.pool.cpu_id(its) == Some(cpu))
                && record.is_owned_by(owner)
        };
        self.pool.is(rmid, counts_for_it) && self.is_unsettled(rmid)
    }

    fn retire_if_current(&mut self, rmid: Rmid) {
        if self.pool.is(rmid, |record| record.state == State::Current) {
            self.retire(rmid);
        }
    }
}
