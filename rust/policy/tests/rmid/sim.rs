// SPDX-License-Identifier: GPL-2.0

//! Just enough of perf and of `rust/rdt` to drive one domain.

pub use crate::{family::*, hardware::limits, machine::*};
pub use policy::rmid::*;
pub use std::sync::atomic::Ordering::Relaxed;
use std::{collections::BTreeSet, iter, mem, sync::MutexGuard};

const KICK_NS: u64 = 1000;

pub struct Core {
    pub cpu: Cpu<Family>,
    /// The families that should run, and those that do.
    pub wanted: Vec<Family>,
    pub active: Vec<Family>,
    /// When its events were last added or read. No report reaches further back.
    reported_at: u64,
    pub group: Rmid,
}

pub struct Sim {
    pub domain: Domain<Host>,
    pub cores: Vec<Core>,
    families: Vec<Family>,
    opened: u64,
}

fn report(family: Family, gap: Gap, elapsed: u64) {
    family.discount(match gap {
        Gap::Part(ns) => ns.min(elapsed),
        Gap::Whole => elapsed,
    });
}

impl Sim {
    pub fn new(limits: Limits, cpus: usize) -> Self {
        let domain = Domain::new(Host::new(limits, cpus), limits, cpus as u16).unwrap();
        let core = |id| Core {
            cpu: Cpu::new(domain.cpu_online(id).unwrap(), id),
            wanted: Vec::new(),
            active: Vec::new(),
            reported_at: 0,
            group: Rmid::NONE,
        };
        Self {
            cores: (0..cpus as u32).map(core).collect(),
            domain,
            families: Vec::new(),
            opened: 0,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.domain.machine.state()
    }

    pub fn open_all(&mut self, all: &[(Kind, Subject, Shape)]) -> Vec<Family> {
        let first = self.families.len();
        for &(kind, subject, shape) in all {
            self.opened += 1;
            let family = Family::new(self.opened, kind, subject, shape, self.cores.len());
            self.families.push(family);
        }
        self.review();
        self.families[first..].to_vec()
    }

    /// Opens what `perf stat` would for `subject`.
    pub fn open(&mut self, kind: Kind, subject: Subject) -> Family {
        let shape = match subject {
            Subject::Task(_) => Shape::Inherited,
            _ => Shape::Everywhere,
        };
        self.open_all(&[(kind, subject, shape)])[0]
    }

    pub fn open_cgroups(&mut self, count: usize) -> Vec<Family> {
        let cgroup = |id| (Kind::Total, Subject::Cgroup(id), Shape::Everywhere);
        self.open_all(&Vec::from_iter((0..count as u64).map(cgroup)))
    }

    fn review(&mut self) {
        let subjects = |cpu: Option<u32>| {
            let here = self.families.iter().filter(|it| {
                it.label().has_one_count == cpu.is_none() && cpu.is_none_or(|cpu| it.is_on(cpu))
            });
            BTreeSet::from_iter(here.map(|it| it.label().subject)).len()
        };
        let by_cpu = Vec::from_iter((0..self.cores.len() as u32).map(Some).map(subjects));
        let demand = Demand {
            on_cpus: by_cpu.iter().sum(),
            cpus: by_cpu.iter().filter(|&&subjects| subjects > 0).count(),
            anywhere: subjects(None),
        };
        self.domain.set_demand(demand, None);
        self.domain.grow().unwrap();
    }

    pub fn close(&mut self, family: Family) {
        for cpu in 0..self.cores.len() {
            self.cores[cpu].wanted.retain(|&it| it != family);
            if self.cores[cpu].active.contains(&family) {
                self.del(cpu, family);
                self.commit(cpu);
            }
        }
        self.domain.forget(family, None);
        assert_eq!(family.rmids().load(Relaxed), 0);
        family.0.is_forgotten.store(true, Relaxed);
        self.families.retain(|&it| it != family);
        self.review();
    }

    fn del(&mut self, cpu: usize, family: Family) {
        CPU.set(cpu);
        let (now, core) = (self.now(), &mut self.cores[cpu]);
        if family.0.shape == Shape::Totals {
            core.cpu.set_cgroup(&self.domain, None);
        } else {
            let gap = core.cpu.del(&self.domain, family);
            report(family, gap, now - core.reported_at);
        }
        core.active.retain(|&it| it != family);
    }

    /// The short cut from one plain event to another.
    fn replace(&mut self, cpu: usize, families: &[Family]) -> Option<()> {
        let (now, core) = (self.now(), &mut self.cores[cpu]);
        let (&[old], &[new]) = (&core.active[..], families) else {
            return None;
        };
        let is_plain = |it: Family| it.0.shape != Shape::Totals && !it.0.is_pinned.load(Relaxed);
        (old != new && is_plain(old) && is_plain(new)).then_some(())?;
        core.cpu.replace(&self.domain, old, new, now)?;
        (core.wanted, core.active, core.reported_at) = (vec![new], vec![new], now);
        Some(())
    }

    /// Replaces the events of `cpu`, and leaves the batch open.
    pub fn begin_switch(&mut self, cpu: usize, families: &[Family]) {
        CPU.set(cpu);
        if self.replace(cpu, families).is_some() {
            return;
        }
        while let Some(&family) = self.cores[cpu].active.first() {
            self.del(cpu, family);
        }
        let (now, core) = (self.now(), &mut self.cores[cpu]);
        (core.wanted, core.reported_at) = (families.to_vec(), now);
        for &family in families {
            if family.0.shape == Shape::Totals {
                core.cpu.set_cgroup(&self.domain, Some(family));
            } else if !(core.cpu).add(&self.domain, family, family.0.is_pinned.load(Relaxed)) {
                continue;
            }
            core.active.push(family);
        }
    }

    pub fn commit(&mut self, cpu: usize) {
        CPU.set(cpu);
        let core = &mut self.cores[cpu];
        core.cpu.set_group(&self.domain, core.group);
        core.cpu.commit(&self.domain);
    }

    pub fn switch(&mut self, cpu: usize, families: &[Family]) {
        self.begin_switch(cpu, families);
        self.commit(cpu);
    }

    fn reschedule(&mut self, cpu: usize) {
        self.cores[cpu].cpu.retry(&self.domain);
        self.switch(cpu, &self.cores[cpu].wanted.clone());
    }

    /// Does what the pool has asked to be done soon.
    pub fn deliver_kicks(&mut self) {
        if mem::take(&mut self.state().must_grow) {
            self.domain.grow().unwrap();
        }
        for _ in 0..100 {
            let Some(cpu) = self.state().kicked.pop_first() else {
                return;
            };
            self.wait(KICK_NS);
            self.reschedule(cpu as usize);
        }
        panic!("the CPUs kick each other for ever");
    }

    /// What perf's multiplexing timer does.
    pub fn multiplex(&mut self) {
        self.deliver_kicks();
        for cpu in 0..self.cores.len() {
            if self.cores[cpu].active.len() < self.cores[cpu].wanted.len() {
                self.reschedule(cpu);
                self.deliver_kicks();
            }
        }
    }

    /// A `read` of every event.
    pub fn read_all(&mut self) {
        let now = self.now();
        for (cpu, core) in self.cores.iter_mut().enumerate() {
            CPU.set(cpu);
            let elapsed = now - mem::replace(&mut core.reported_at, now);
            for &family in &core.active {
                core.cpu.settle(&self.domain);
                self.domain.settle_idle(family, None);
                report(family, core.cpu.take_gap(&self.domain, family), elapsed);
            }
        }
        for &family in self
            .families
            .iter()
            .filter(|&&it| self.domain.owes(it, None))
        {
            self.domain.settle(family, None);
        }
    }

    /// Runs the poller now, if the pool has asked for it.
    pub fn poll(&self) {
        let Some((cpu, _)) = self.state().poll.take() else {
            return;
        };
        CPU.set(cpu as usize);
        self.domain.poll();
    }

    /// Lets time pass, and then the poller run if it is due.
    pub fn tick(&self, ns: u64) {
        self.wait(ns);
        if self.state().poll.is_some_and(|(_, due)| due <= self.now()) {
            self.poll();
        }
    }

    pub fn now(&self) -> u64 {
        self.domain.machine.now()
    }

    pub fn wait(&self, ns: u64) {
        self.domain.machine.clock.fetch_add(ns, Relaxed);
    }

    pub fn tag(&self, cpu: usize) -> Rmid {
        self.state().hw.tags[cpu]
    }

    /// `cpu` fills lines of the cache.
    pub fn traffic(&self, cpu: usize, local: u64, remote: u64) {
        let hw = &mut self.state().hw;
        hw.charge(hw.tags[cpu], local, remote);
        hw.of(hw.tags[cpu]).occupancy += local + remote;
    }

    /// Has `cpu` run for a resctrl group, which writes the register itself.
    pub fn join_group(&mut self, cpu: usize, group: Rmid) {
        self.cores[cpu].group = group;
        self.commit(cpu);
        self.state().hw.tag(cpu, self.cores[cpu].cpu.tag());
    }

    /// resctrl makes a group, if need be with an RMID that it takes back.
    pub fn make_group(&mut self) -> Option<Rmid> {
        let free = self.state().lender.free();
        let rmid = free.or_else(|| self.take_back())?;
        self.state().lender.used.insert(rmid.0);
        Some(rmid)
    }

    fn take_back(&mut self) -> Option<Rmid> {
        let lent = self.state().lender.lent.clone();
        self.domain.inspect();
        let rmid = spare(iter::once(&self.domain), lent.iter().copied().map(Rmid))?;
        self.state().lender.lent.remove(&rmid.0);
        self.state().lender.recalled = Some(rmid);
        self.domain.withdraw(rmid);
        for _ in 0..self.cores.len() {
            if let Some(cpu) = self.domain.carrier(rmid) {
                self.cores[cpu as usize].cpu.retry(&self.domain);
                self.commit(cpu as usize);
            }
        }
        assert!(!self.domain.is_carried(rmid) && !self.state().hw.tags.contains(&rmid));
        self.domain.release(rmid);
        self.state().lender.recalled = None;
        Some(rmid)
    }
}
