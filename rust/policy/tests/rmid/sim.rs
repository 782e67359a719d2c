// SPDX-License-Identifier: GPL-2.0

//! One L3 domain's hardware, and just enough of perf, to drive the RMID pool.

use policy::rmid::*;
use std::{
    cell::{Cell, RefCell},
    collections::{BTreeSet, VecDeque},
    rc::Rc,
};

pub const MS: u64 = 1_000_000;

pub struct Record {
    id: u64,
    class: Class,
    parent: Option<Ev>,
    pub count: Cell<u64>,
    pub enabled: Cell<bool>,
    pub pinned: Cell<bool>,
    /// The time reported as unmeasured; `u64::MAX` once a whole period was.
    pub blind_ns: Cell<u64>,
    /// What perf would have taken out of its running time for that.
    pub discounted_ns: Cell<u64>,
    /// When it was last added or read. No report reaches further back.
    reported_at: Cell<u64>,
    occupancy: Cell<u64>,
    closed: Cell<bool>,
}

#[derive(Clone, Copy)]
pub struct Ev(pub &'static Record);

impl Ev {
    fn open(self) -> &'static Record {
        assert!(!self.0.closed.get(), "the pool used a forgotten event");
        self.0
    }

    pub fn count(self) -> u64 {
        self.0.count.get()
    }

    fn note_gap(self, gap: Gap, now: u64) {
        let ns = match gap {
            Gap::Part(ns) => ns,
            Gap::Whole => u64::MAX,
        };
        self.0
            .blind_ns
            .set(self.0.blind_ns.get().saturating_add(ns));
        let discount = ns.min(now - self.0.reported_at.replace(now));
        self.0
            .discounted_ns
            .set(self.0.discounted_ns.get() + discount);
    }
}

impl PartialEq for Ev {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Event for Ev {
    fn account(self) -> Self {
        self.open().parent.unwrap_or(self)
    }
    fn id(self) -> u64 {
        self.open().id
    }
    fn class(self) -> Class {
        self.open().class
    }
    fn is_enabled(self) -> bool {
        self.open().enabled.get()
    }
    fn is_pinned(self) -> bool {
        self.open().pinned.get()
    }
    fn add_bytes(self, bytes: u64) {
        self.open().count.set(self.count() + bytes);
    }
    fn replace_occupancy(self, old: u64, new: u64, publish: bool) {
        let sum = self.open().occupancy.get() + new - old;
        self.0.occupancy.set(sum);
        if publish {
            self.0.count.set(sum);
        }
    }
}

#[derive(Default)]
pub struct Hardware {
    pub now: u64,
    /// Occupancy, total and local units of each RMID.
    pub counters: Vec<[u64; 3]>,
    pub tags: Vec<Rmid>,
    /// Answers that take the place of the next readings.
    pub faults: VecDeque<Reading>,
    pub recycled: u64,
    width: u32,
    running: usize,
    kicked: BTreeSet<u32>,
}

pub struct Cache(Rc<RefCell<Hardware>>);

impl Machine for Cache {
    type Event = Ev;
    type Array<T> = Vec<T>;

    fn array<T>(len: usize, item: impl FnMut() -> T) -> Option<Vec<T>> {
        Some(std::iter::repeat_with(item).take(len).collect())
    }
    fn now(&self) -> u64 {
        self.0.borrow().now
    }
    fn read(&self, rmid: Rmid, kind: Kind) -> Reading {
        assert_ne!(rmid, Rmid::NONE, "read without an RMID");
        let mut hw = self.0.borrow_mut();
        let value = hw.counters[usize::from(rmid.0)][kind as usize - 1];
        let value = match kind {
            Kind::Occupancy => value,
            _ => value % (1 << hw.width),
        };
        hw.faults.pop_front().unwrap_or(Reading::Value(value))
    }
    fn tag(&self, rmid: Rmid) {
        let hw = &mut *self.0.borrow_mut();
        assert!(usize::from(rmid.0) < hw.counters.len());
        hw.tags[hw.running] = rmid;
    }
    fn kick(&self, cpu: u32) {
        self.0.borrow_mut().kicked.insert(cpu);
    }
    fn note(&self, _: Note) {}
    fn recycled(&self, _: Rmid, _: impl Iterator<Item = Ev>, _: impl Iterator<Item = Ev>) {
        self.0.borrow_mut().recycled += 1;
    }
}

pub fn limits(rmids: u16) -> Limits {
    Limits {
        rmids,
        width: 24,
        scale: 1,
        clean_below: 1,
        correct_above: u32::MAX,
        correction: 0,
    }
}

pub struct Sim {
    pub hw: Rc<RefCell<Hardware>>,
    pub domain: Domain<Cache>,
    pub indices: Vec<CpuIndex>,
    /// For each CPU, the events that should run and those that do.
    pub wanted: Vec<Vec<Ev>>,
    pub active: Vec<Vec<Ev>>,
    next_id: u64,
}

impl Sim {
    pub fn new(limits: Limits, cpus: usize) -> Self {
        let nearly_wrapped = (1 << limits.width) - 1000;
        let hw = Rc::new(RefCell::new(Hardware {
            counters: vec![[0, nearly_wrapped, nearly_wrapped]; limits.rmids.into()],
            tags: vec![Rmid::NONE; cpus],
            width: limits.width,
            ..Default::default()
        }));
        let mut domain = Domain::new(Cache(hw.clone()), limits, cpus).unwrap();
        let indices = (0..cpus as u32)
            .map(|cpu| domain.cpu_online(cpu).unwrap())
            .collect();
        Self {
            hw,
            domain,
            indices,
            wanted: vec![Vec::new(); cpus],
            active: vec![Vec::new(); cpus],
            next_id: 0,
        }
    }

    fn record(&mut self, class: Class, parent: Option<Ev>) -> Ev {
        self.next_id += 1;
        Ev(Box::leak(Box::new(Record {
            id: self.next_id,
            class,
            parent,
            count: 0.into(),
            enabled: true.into(),
            pinned: false.into(),
            blind_ns: 0.into(),
            discounted_ns: 0.into(),
            reported_at: 0.into(),
            occupancy: 0.into(),
            closed: false.into(),
        })))
    }

    pub fn open(&mut self, kind: Kind, target: Target) -> Ev {
        let reader = 1;
        self.record(
            Class {
                kind,
                target,
                reader,
            },
            None,
        )
    }

    pub fn inherit(&mut self, parent: Ev) -> Ev {
        self.record(parent.class(), Some(parent))
    }

    pub fn close(&mut self, event: Ev) {
        for cpu in 0..self.indices.len() {
            self.wanted[cpu].retain(|&other| other != event);
            if self.active[cpu].contains(&event) {
                self.del(cpu, event);
                self.commit(cpu);
            }
        }
        if event.account() == event {
            self.domain.forget(event);
        }
        event.0.closed.set(true);
    }

    pub fn on(&mut self, cpu: usize) -> CpuIndex {
        self.hw.borrow_mut().running = cpu;
        self.indices[cpu]
    }

    fn del(&mut self, cpu: usize, event: Ev) {
        let index = self.on(cpu);
        event.note_gap(self.domain.del(index, event), self.now());
        self.active[cpu].retain(|&other| other != event);
    }

    /// Replaces the events of `cpu`, and leaves the batch open.
    pub fn begin_switch(&mut self, cpu: usize, events: &[Ev]) {
        for event in self.active[cpu].clone() {
            self.del(cpu, event);
        }
        self.wanted[cpu] = events.to_vec();
        for &event in events {
            let index = self.on(cpu);
            if self.domain.add(index, event) {
                event.0.reported_at.set(self.now());
                self.active[cpu].push(event);
            }
        }
    }

    pub fn commit(&mut self, cpu: usize) {
        let index = self.on(cpu);
        self.domain.commit(index);
    }

    pub fn switch(&mut self, cpu: usize, events: &[Ev]) {
        self.begin_switch(cpu, events);
        self.commit(cpu);
    }

    fn reschedule(&mut self, cpu: usize) {
        self.switch(cpu, &self.wanted[cpu].clone());
    }

    pub fn deliver_kicks(&mut self) {
        for _ in 0..100 {
            let Some(cpu) = self.hw.borrow_mut().kicked.pop_first() else {
                return;
            };
            self.reschedule(cpu as usize);
        }
        panic!("the CPUs kick each other for ever");
    }

    /// What perf's multiplexing timer does.
    pub fn multiplex(&mut self) {
        for cpu in 0..self.indices.len() {
            if self.active[cpu].len() < self.wanted[cpu].len() {
                self.reschedule(cpu);
                self.deliver_kicks();
            }
        }
    }

    pub fn read_all(&mut self) {
        for cpu in 0..self.indices.len() {
            for event in self.active[cpu].clone() {
                let index = self.on(cpu);
                event.note_gap(self.domain.read(index, event), self.now());
            }
        }
    }

    pub fn poll(&mut self) {
        let mut next = Some(Rmid::NONE);
        while let Some(after) = next {
            next = self.domain.poll(after);
        }
    }

    fn now(&self) -> u64 {
        self.hw.borrow().now
    }

    pub fn wait(&mut self, ns: u64) {
        self.hw.borrow_mut().now += ns;
    }

    pub fn tag(&self, cpu: usize) -> Rmid {
        self.hw.borrow().tags[cpu]
    }

    pub fn charge(&mut self, rmid: Rmid, local: u64, remote: u64) {
        let counters = &mut self.hw.borrow_mut().counters[usize::from(rmid.0)];
        counters[0] += local + remote;
        counters[1] += local + remote;
        counters[2] += local;
    }

    pub fn traffic(&mut self, cpu: usize, local: u64, remote: u64) {
        self.charge(self.tag(cpu), local, remote);
    }

    pub fn flush_cache(&mut self) {
        let counters = &mut self.hw.borrow_mut().counters;
        counters.iter_mut().for_each(|counter| counter[0] = 0);
    }
}
