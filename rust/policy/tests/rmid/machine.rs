// SPDX-License-Identifier: GPL-2.0

//! The pool's view of the kernel, which notes all that it is asked for.

use crate::{family::Family, hardware::Hardware, lender::Lender, random::Random};
use policy::rmid::*;
use std::{
    cell::Cell,
    collections::BTreeSet,
    ops::{Deref, DerefMut},
    sync::{
        atomic::{AtomicU64, Ordering::Relaxed},
        Mutex, MutexGuard,
    },
    thread,
    time::Duration,
};

pub const MS: u64 = 1_000_000;
pub const POLL_NS: u64 = POLL_INTERVAL_MS as u64 * MS;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub locks: u64,
    pub reads: u64,
    pub tags: u64,
}

thread_local! {
    /// The CPU that this thread plays.
    pub static CPU: Cell<usize> = const { Cell::new(0) };
    /// If set, it decides at which uses of an array the thread stalls.
    pub static STALLS: Cell<Option<Random>> = const { Cell::new(None) };
    static COST: Cell<Cost> = Cell::default();
}

fn spend(add: impl FnOnce(&mut Cost)) {
    let mut cost = COST.get();
    add(&mut cost);
    COST.set(cost);
}

pub fn cost_of(work: impl FnOnce()) -> Cost {
    COST.take();
    work();
    COST.get()
}

/// The pool indexes an array between any two steps of a commit, so stalls here widen its races.
pub struct Array<T>(Vec<T>);

impl<T> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        if let Some(mut random) = STALLS.get() {
            if random.below(64) == 0 {
                thread::sleep(Duration::from_micros(1));
            }
            STALLS.set(Some(random));
        }
        &self.0
    }
}

impl<T> DerefMut for Array<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

pub struct State {
    pub hw: Hardware,
    pub lender: Lender,
    pub kicked: BTreeSet<u32>,
    /// The poller's CPU and time.
    pub poll: Option<(u32, u64)>,
    pub must_grow: bool,
    /// The CPUs below this one are not for housekeeping.
    pub isolated: u32,
    /// If set, it collects the RMIDs that are read.
    pub read: Option<BTreeSet<u16>>,
    pub recycled: u64,
    pub refused: u64,
    pub in_doubt: u64,
}

pub struct Host {
    pub clock: AtomicU64,
    state: Mutex<State>,
}

impl Host {
    pub fn new(limits: Limits, cpus: usize) -> Self {
        let state = State {
            hw: Hardware::new(limits, cpus),
            lender: Lender::new(limits.rmids),
            kicked: BTreeSet::new(),
            poll: None,
            must_grow: false,
            isolated: 0,
            read: None,
            recycled: 0,
            refused: 0,
            in_doubt: 0,
        };
        Self {
            clock: MS.into(),
            state: state.into(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Machine for Host {
    type Owner = Family;
    type Array<T> = Array<T>;
    type Lock<T> = Mutex<T>;

    fn array<T>(len: usize, item: impl FnMut() -> T) -> Option<Array<T>> {
        Some(Array(std::iter::repeat_with(item).take(len).collect()))
    }

    fn new_lock<T>(value: T) -> Option<Mutex<T>> {
        Some(value.into())
    }

    fn lock<T, R>(lock: &Mutex<T>, use_value: impl FnOnce(&mut T) -> R) -> R {
        spend(|cost| cost.locks += 1);
        use_value(&mut lock.lock().unwrap())
    }

    fn now(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    fn read(&self, rmid: Rmid, kind: Kind) -> Reading {
        spend(|cost| cost.reads += 1);
        let mut state = self.state();
        assert!(state.lender.is_borrowed(rmid), "{rmid:?} is not ours");
        if let Some(read) = &mut state.read {
            read.insert(rmid.0);
        }
        state.hw.read(rmid, kind)
    }

    fn tag(&self, rmid: Rmid) {
        spend(|cost| cost.tags += 1);
        self.state().hw.tag(CPU.get(), rmid);
    }

    fn touch(&self, rmid: Rmid) {
        let hw = &mut self.state().hw;
        let carried = hw.tags[CPU.get()];
        hw.tag(CPU.get(), rmid);
        hw.tag(CPU.get(), carried);
    }

    fn may_stand_in(&self, _: Rmid) -> bool {
        true
    }

    fn kick(&self, cpu: u32) {
        self.state().kicked.insert(cpu);
    }

    fn is_housekeeping(&self, cpu: u32) -> bool {
        cpu >= self.state().isolated
    }

    fn poll_later(&self, cpu: u32) {
        let other = self.state().poll.replace((cpu, self.now() + POLL_NS));
        assert_eq!(other, None, "two pollers");
    }

    fn grow_later(&self) {
        self.state().must_grow = true;
    }

    fn borrow(&self, rmid: Rmid) -> bool {
        self.state().lender.lend(rmid)
    }

    fn available(&self) -> usize {
        self.state().lender.available()
    }

    fn credit_group(&self, group: Rmid, kind: Kind, bytes: u64) {
        if kind == Kind::Total {
            self.state().lender.credited[usize::from(group.0)] += bytes;
        }
    }

    fn note(&self, note: Note) {
        match note {
            Note::Refused => self.state().refused += 1,
            Note::InDoubt(bytes) => self.state().in_doubt += bytes,
            _ => {}
        }
    }

    fn recycled(&self, _: Rmid, _: Subject, _: Subject) {
        self.state().recycled += 1;
    }
}
