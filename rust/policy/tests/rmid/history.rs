// SPDX-License-Identifier: GPL-2.0

//! Random histories, played against a plain ledger of who caused which bytes.

use crate::sim::*;
use proptest::{prelude::*, test_runner::RngSeed};
use std::collections::BTreeSet;

pub const MAX_CPUS: usize = 4;

/// What is watched. A mask has a bit for each.
pub const CLASSES: [(Kind, Subject, Shape); 10] = [
    (Kind::Total, Subject::System, Shape::Everywhere),
    (Kind::Total, Subject::Cgroup(1), Shape::Everywhere),
    (Kind::Local, Subject::Cgroup(1), Shape::Everywhere),
    (Kind::Total, Subject::Cgroup(2), Shape::Everywhere),
    (Kind::Total, Subject::Task(1), Shape::Inherited),
    (Kind::Local, Subject::Task(2), Shape::Everywhere),
    (Kind::Total, Subject::Cgroup(3), Shape::On(0b0101)),
    (Kind::Total, Subject::Cgroup(4), Shape::Totals),
    (Kind::Occupancy, Subject::Cgroup(1), Shape::Everywhere),
    (Kind::Occupancy, Subject::Task(1), Shape::Inherited),
];
pub const ALL: u16 = 0x3ff;
pub const BANDWIDTH: u16 = 0xff;
pub const ON_SOME_CPUS: usize = 6;

pub fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(0x726d6964),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    /// A CPU and a mask.
    Switch(usize, u16),
    /// Two CPUs whose batches overlap.
    Overlap(usize, u16, usize, u16),
    /// A CPU, and its local and remote units.
    Traffic(usize, u64, u64),
    Wait(u64),
    Multiplex,
    Kicks,
    Read,
    Poll,
    Reopen(usize),
    Fault(Reading, usize),
    /// Like `Traffic`, but the lines are dirty.
    Write(usize, u64),
    /// The oldest dirty lines leave the cache.
    WriteBack,
    Flush,
    MakeGroup,
    /// A CPU and a group's index.
    Join(usize, usize),
}

// What a history may have besides switches and traffic.
pub const REOPENS: u8 = 1;
pub const FAULTS: u8 = 2;
pub const WRITES: u8 = 4;
pub const GROUPS: u8 = 8;

/// Any set of `classes`. Some are favourites, so that CPUs are often alike.
pub fn masks(classes: u16) -> impl Strategy<Value = u16> + Clone {
    let favourite = prop::sample::select(vec![0, 0x06, 0x106, 0x10, 0x210, 0x48, 0x80]);
    prop_oneof![1 => any::<u16>(), 4 => favourite].prop_map(move |mask| mask & classes)
}

pub fn steps(
    mask: impl Strategy<Value = u16> + Clone + 'static,
    extras: u8,
) -> impl Strategy<Value = Vec<Step>> {
    let (cpu, units) = (|| 0..MAX_CPUS, || 0..1u64 << 19);
    let fault = prop_oneof![Just(Reading::Unavailable), Just(Reading::Error)];
    let common = prop_oneof![
        8 => (cpu(), mask.clone()).prop_map(|(cpu, mask)| Step::Switch(cpu, mask)),
        2 => (cpu(), mask.clone(), cpu(), mask).prop_map(|(a, m, b, n)| Step::Overlap(a, m, b, n)),
        8 => (cpu(), units(), units()).prop_map(|(c, l, r)| Step::Traffic(c, l, r)),
        3 => (0..8 * MS).prop_map(Step::Wait),
        2 => Just(Step::Multiplex),
        3 => Just(Step::Kicks),
        1 => Just(Step::Read),
        1 => Just(Step::Poll),
        1 => Just(Step::Flush),
    ];
    let extra = prop_oneof![
        1 => (0..CLASSES.len()).prop_map(|class| (REOPENS, Step::Reopen(class))),
        1 => (fault, 1..6usize).prop_map(|(fault, n)| (FAULTS, Step::Fault(fault, n))),
        4 => (cpu(), units()).prop_map(|(cpu, units)| (WRITES, Step::Write(cpu, units))),
        2 => Just((WRITES, Step::WriteBack)),
        1 => Just((GROUPS, Step::MakeGroup)),
        3 => (cpu(), 0..4usize).prop_map(|(cpu, group)| (GROUPS, Step::Join(cpu, group))),
    ];
    let extra = extra.prop_map(move |(flag, step)| match extras & flag {
        0 => Step::Wait(0),
        _ => step,
    });
    prop::collection::vec(prop_oneof![5 => common, 2 => extra], 0..180)
}

pub struct Ledger {
    pub family: Family,
    /// What it has caused while active, for each of its counts.
    pub caused: Vec<u64>,
}

impl Ledger {
    fn open(sim: &mut Sim, class: usize) -> Self {
        Self {
            family: sim.open_all(&[CLASSES[class]])[0],
            caused: vec![0; sim.cores.len()],
        }
    }

    pub fn sum(&self) -> u64 {
        self.caused.iter().sum()
    }

    pub fn is_occupancy(&self) -> bool {
        self.family.label().has(Kind::Occupancy)
    }
}

/// One of resctrl's.
pub struct Group {
    pub rmid: Rmid,
    pub caused: u64,
    /// What the hardware has counted on its own RMID.
    pub own: u64,
}

impl Group {
    fn new(rmid: Rmid) -> Self {
        let (caused, own) = (0, 0);
        Self { rmid, caused, own }
    }
}

pub struct World {
    pub sim: Sim,
    pub ledgers: Vec<Ledger>,
    pub groups: Vec<Group>,
    scale: u64,
    /// Lines that are yet to be written back, the oldest first.
    dirty: Vec<(Rmid, u64)>,
    since_poll: u64,
}

impl World {
    /// Plays `steps`, and then brings every count up to date.
    pub fn run(limits: Limits, cpus: usize, steps: &[Step]) -> Self {
        let mut sim = Sim::new(limits, cpus);
        let ledgers = (0..CLASSES.len()).map(|class| Ledger::open(&mut sim, class));
        let mut world = Self {
            ledgers: ledgers.collect(),
            sim,
            groups: vec![Group::new(Rmid::NONE)],
            scale: limits.scale.into(),
            dirty: Vec::new(),
            since_poll: 0,
        };
        for step in steps {
            world.step(step);
            world.sim.wait(1000);
            world.check_tags();
        }
        world.sim.state().hw.faults.clear();
        world.sim.read_all();
        if steps.iter().any(|it| matches!(it, Step::Write(..))) {
            world.write_back(usize::MAX);
            world.poll();
        }
        world
    }

    fn begin_switch(&mut self, cpu: usize, mask: u16) {
        let all = self.ledgers.iter().map(|it| it.family).enumerate();
        let chosen = all.filter(|(class, it)| (mask >> class) & 1 != 0 && it.is_on(cpu as u32));
        let families: Vec<_> = chosen.map(|(_, family)| family).collect();
        self.sim.begin_switch(cpu, &families);
    }

    pub fn poll(&mut self) {
        let owned = self
            .ledgers
            .iter()
            .map(|it| it.family.rmids().load(Relaxed));
        let owned = owned.sum::<u32>() as usize;
        self.sim.state().read = Some(BTreeSet::new());
        self.sim.poll();
        let read = self.sim.state().read.take().unwrap();
        assert!(read.len() <= owned, "the poller read an RMID of nobody");
        self.since_poll = 0;
    }

    /// The poller and resctrl read often enough, which here is twice in a counter's range.
    fn count(&mut self, rmid: Rmid, local: u64, remote: u64) {
        if self.since_poll + local + remote > 1 << 23 {
            self.poll();
            self.sim.domain.collect_traffic(None);
        }
        self.since_poll += local + remote;
        (self.sim.state().hw).charge(rmid, local * self.scale, remote * self.scale);
        if let Some(group) = self.groups.iter_mut().find(|it| it.rmid == rmid) {
            group.own += (local + remote) * self.scale;
        }
    }

    /// It takes a nanosecond for each unit.
    fn traffic(&mut self, cpu: usize, local: u64, remote: u64, is_write: bool) {
        let (rmid, lines) = (self.sim.tag(cpu), (local + remote) * self.scale);
        self.count(rmid, local, remote);
        self.sim.state().hw.of(rmid).occupancy += lines;
        self.sim.wait(local + remote);
        let mut trips = 1;
        if is_write {
            self.dirty.push((rmid, local));
            trips = 2;
        }
        let core = &self.sim.cores[cpu];
        for ledger in &mut self.ledgers {
            if core.active.contains(&ledger.family) {
                ledger.caused[ledger.family.place(cpu as u32)] += match ledger.family.label() {
                    label if label.has(Kind::Total) => lines * trips,
                    label if label.has(Kind::Local) => local * self.scale * trips,
                    _ => lines,
                };
            }
        }
        let group = self.groups.iter_mut().find(|it| it.rmid == core.group);
        group.unwrap().caused += lines * trips;
    }

    fn write_back(&mut self, most: usize) {
        for _ in 0..most.min(self.dirty.len()) {
            let (rmid, units) = self.dirty.remove(0);
            self.count(rmid, units, 0);
            self.sim.state().hw.of(rmid).occupancy -= units * self.scale;
        }
    }

    fn flush(&mut self) {
        self.write_back(usize::MAX);
        self.sim.state().hw.flush_cache();
        let levels = self.ledgers.iter_mut().filter(|it| it.is_occupancy());
        levels.for_each(|ledger| ledger.caused.fill(0));
    }

    fn step(&mut self, step: &Step) {
        let cpus = self.sim.cores.len();
        match *step {
            Step::Switch(cpu, mask) => {
                self.begin_switch(cpu % cpus, mask);
                self.sim.commit(cpu % cpus);
            }
            Step::Overlap(a, a_mask, b, b_mask) => {
                self.begin_switch(a % cpus, a_mask);
                self.begin_switch(b % cpus, b_mask);
                self.sim.commit(b % cpus);
                self.sim.commit(a % cpus);
            }
            Step::Traffic(cpu, local, remote) => self.traffic(cpu % cpus, local, remote, false),
            Step::Write(cpu, units) => self.traffic(cpu % cpus, units, 0, true),
            Step::WriteBack => self.write_back(1),
            Step::Flush => self.flush(),
            Step::Wait(ns) => self.sim.wait(ns),
            Step::Multiplex => self.sim.multiplex(),
            Step::Kicks => self.sim.deliver_kicks(),
            Step::Read => self.sim.read_all(),
            Step::Poll => self.poll(),
            Step::Reopen(class) => {
                self.sim.close(self.ledgers[class].family);
                self.ledgers[class] = Ledger::open(&mut self.sim, class);
            }
            Step::Fault(fault, n) => self.sim.state().hw.faults.extend(vec![fault; n]),
            Step::MakeGroup => {
                // resctrl waits until an RMID is clean.
                self.flush();
                self.groups.extend(self.sim.make_group().map(Group::new));
            }
            Step::Join(cpu, group) => {
                let group = self.groups[group % self.groups.len()].rmid;
                self.sim.join_group(cpu % cpus, group);
            }
        }
    }

    /// A CPU carries its group's RMID, or for its events one that is lent.
    fn check_tags(&self) {
        for (cpu, core) in self.sim.cores.iter().enumerate() {
            let tag = self.sim.tag(cpu);
            assert_eq!(tag, core.cpu.tag());
            let is_lent = self.sim.state().lender.is_borrowed(tag);
            assert!(tag == core.group || is_lent && !core.active.is_empty());
        }
    }
}
