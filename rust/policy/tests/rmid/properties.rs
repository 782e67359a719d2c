// SPDX-License-Identifier: GPL-2.0

//! Random switches, traffic, faults and closes, against a plain ledger of the declared bytes.

use crate::sim::*;
use policy::rmid::*;
use proptest::{prelude::*, test_runner::RngSeed};

/// The last two are occupancy.
const CLASSES: [(Kind, Target); 8] = [
    (Kind::Total, Target::System),
    (Kind::Total, Target::Cgroup(1)),
    (Kind::Local, Target::Cgroup(1)),
    (Kind::Total, Target::Cgroup(2)),
    (Kind::Total, Target::Task(1)),
    (Kind::Local, Target::Task(2)),
    (Kind::Occupancy, Target::Cgroup(1)),
    (Kind::Occupancy, Target::Task(1)),
];
const BANDWIDTH: u8 = 0x3f;
const MAX_CPUS: usize = 4;
/// The pause after each step. The pool's clock gains a nanosecond at each call while the machine's
/// stands still, and this lets the machine's catch up.
const STEP_NS: u64 = 1000;

#[derive(Clone, Debug)]
enum Step {
    /// A CPU, and a mask of `CLASSES`.
    Switch(usize, u8),
    /// Two CPUs whose batches overlap.
    Race(usize, u8, usize, u8),
    Traffic(usize, u64, u64),
    Wait(u64),
    Multiplex,
    Kicks,
    Read,
    Poll,
    Reopen(usize),
    Fault(Reading, usize),
}

fn steps(classes: u8, faults: bool) -> impl Strategy<Value = Vec<Step>> {
    let cpu = || 0..MAX_CPUS;
    // A few favourite masks, so that CPUs are often alike.
    let mask = move || {
        prop_oneof![
            any::<u8>(),
            Just(0),
            Just(0x06),
            Just(0x46),
            Just(0x10),
            Just(0x90)
        ]
        .prop_map(move |mask| mask & classes)
    };
    let fault = prop_oneof![Just(Reading::Unavailable), Just(Reading::Error)];
    let step = prop_oneof![
        8 => (cpu(), mask()).prop_map(|(cpu, mask)| Step::Switch(cpu, mask)),
        2 => (cpu(), mask(), cpu(), mask()).prop_map(|(a, m, b, n)| Step::Race(a, m, b, n)),
        10 => (cpu(), 0..1u64 << 19, 0..1u64 << 19).prop_map(|(c, l, r)| Step::Traffic(c, l, r)),
        3 => (0..8 * MS).prop_map(Step::Wait),
        2 => Just(Step::Multiplex),
        3 => Just(Step::Kicks),
        1 => Just(Step::Read),
        1 => Just(Step::Poll),
        1 => (0..CLASSES.len()).prop_map(Step::Reopen),
        1 => (fault, 0..=usize::from(faults) * 5).prop_map(|(f, n)| Step::Fault(f, n)),
    ];
    prop::collection::vec(step, 0..150)
}

/// The events of one class, one for each CPU, and the bytes declared while each was active.
struct Ledger {
    events: Vec<Ev>,
    declared: Vec<u64>,
}

impl Ledger {
    fn open(sim: &mut Sim, class: usize) -> Self {
        let (kind, target) = CLASSES[class];
        let mut events = vec![sim.open(kind, target)];
        for _ in 1..sim.indices.len() {
            events.push(match target {
                Target::Task(_) => sim.inherit(events[0]),
                _ => sim.open(kind, target),
            });
        }
        let declared = vec![0; events.len()];
        Self { events, declared }
    }

    fn close(&self, sim: &mut Sim) {
        self.events.iter().rev().for_each(|&event| sim.close(event));
    }

    fn counted(&self) -> u64 {
        self.events.iter().map(|event| event.count()).sum()
    }

    fn has_gap(&self) -> bool {
        self.events.iter().any(|event| event.0.blind_ns.get() > 0)
    }

    /// Traffic takes a nanosecond for each byte, so each one discounted excuses one byte.
    fn check_total(&self) {
        let declared: u64 = self.declared.iter().sum();
        let excused: u64 = self.events.iter().map(|e| e.0.discounted_ns.get()).sum();
        let counted = self.counted();
        assert!(
            (declared.saturating_sub(excused)..=declared).contains(&counted),
            "{counted} of {declared} bytes counted, and {excused} ns discounted"
        );
    }
}

struct World {
    sim: Sim,
    scale: u64,
    ledgers: Vec<Ledger>,
    since_poll: u64,
    refused: bool,
}

impl World {
    fn run(rmids: u16, cpus: usize, scale: u32, steps: &[Step]) -> Self {
        let mut sim = Sim::new(
            Limits {
                scale,
                ..limits(rmids)
            },
            cpus,
        );
        let ledgers = (0..CLASSES.len())
            .map(|class| Ledger::open(&mut sim, class))
            .collect();
        let mut world = Self {
            sim,
            scale: scale.into(),
            ledgers,
            since_poll: 0,
            refused: false,
        };
        for step in steps {
            world.step(step);
            world.sim.wait(STEP_NS);
            world.check_owners();
            for ledger in &world.ledgers {
                assert!(
                    ledger.counted() <= ledger.declared.iter().sum(),
                    "counted twice"
                );
            }
        }
        world.sim.hw.borrow_mut().faults.clear();
        world.sim.read_all();
        world.sim.poll();
        world
    }

    fn begin_switch(&mut self, cpu: usize, mask: u8) {
        let chosen =
            (self.ledgers.iter().enumerate()).filter(|(class, _)| (mask >> class) & 1 != 0);
        let events: Vec<_> = chosen.map(|(_, ledger)| ledger.events[cpu]).collect();
        self.sim.begin_switch(cpu, &events);
        self.refused |= self.sim.active[cpu].len() < events.len();
    }

    fn traffic(&mut self, cpu: usize, local: u64, remote: u64) {
        // The poller runs often enough, which here is twice in a counter's range.
        self.since_poll += local + remote;
        if self.since_poll > 1 << 23 {
            self.sim.poll();
            self.since_poll = local + remote;
        }
        self.sim.traffic(cpu, local, remote);
        self.sim.wait(local + remote);
        for (ledger, (kind, _)) in self.ledgers.iter_mut().zip(CLASSES) {
            if self.sim.active[cpu].contains(&ledger.events[cpu]) {
                let units = if kind == Kind::Local {
                    local
                } else {
                    local + remote
                };
                ledger.declared[cpu] += units * self.scale;
            }
        }
    }

    fn step(&mut self, step: &Step) {
        let cpus = self.sim.indices.len();
        match *step {
            Step::Switch(cpu, mask) => {
                self.begin_switch(cpu % cpus, mask);
                self.sim.commit(cpu % cpus);
            }
            Step::Race(a, a_mask, b, b_mask) => {
                self.begin_switch(a % cpus, a_mask);
                self.begin_switch(b % cpus, b_mask);
                self.sim.commit(b % cpus);
                self.sim.commit(a % cpus);
            }
            Step::Traffic(cpu, local, remote) => self.traffic(cpu % cpus, local, remote),
            Step::Wait(ns) => self.sim.wait(ns),
            Step::Multiplex => self.sim.multiplex(),
            Step::Kicks => self.sim.deliver_kicks(),
            Step::Read => self.sim.read_all(),
            Step::Poll => self.sim.poll(),
            Step::Reopen(class) => {
                self.ledgers[class].close(&mut self.sim);
                self.ledgers[class] = Ledger::open(&mut self.sim, class);
            }
            Step::Fault(fault, n) => self.sim.hw.borrow_mut().faults.extend(vec![fault; n]),
        }
    }

    /// CPUs carry the same RMID only for the same targets, and none without an event.
    fn check_owners(&self) {
        let classes = |cpu: usize| {
            let active = |ledger: &Ledger| self.sim.active[cpu].contains(&ledger.events[cpu]);
            (self.ledgers.iter().rev())
                .fold(0, |mask, ledger| (mask << 1) | u8::from(active(ledger)))
        };
        for a in 0..self.sim.indices.len() {
            if self.sim.tag(a) == Rmid::NONE {
                continue;
            }
            assert_ne!(classes(a), 0);
            for b in (0..a).filter(|&b| self.sim.tag(b) == self.sim.tag(a)) {
                let same_occupancy = classes(a) > BANDWIDTH && classes(a) >> 6 == classes(b) >> 6;
                assert!(
                    same_occupancy || classes(a) & BANDWIDTH == classes(b) & BANDWIDTH,
                    "an RMID has two owners"
                );
            }
        }
    }

    /// With everything closed, each RMID can be given out again.
    fn check_nothing_leaked(mut self, rmids: u16) {
        self.ledgers.iter().for_each(|l| l.close(&mut self.sim));
        self.sim.wait(100 * MS);
        self.sim.poll();
        self.sim.deliver_kicks();
        self.sim.wait(100 * MS);
        let cpus = self.sim.indices.len();
        for cpu in 0..cpus {
            let event = self.sim.open(Kind::Total, Target::Task(100 + cpu as u32));
            event.0.pinned.set(true);
            self.sim.switch(cpu, &[event]);
        }
        let measured = (0..cpus).filter(|&cpu| self.sim.tag(cpu) != Rmid::NONE);
        assert_eq!(measured.count(), cpus.min(usize::from(rmids) - 1));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(0x726d6964),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_rmid_for_each_cpu_measures_everything(
        cpus in 1..=MAX_CPUS,
        spare in 0..4u16,
        scale in prop_oneof![Just(1u32), Just(64), Just(73728)],
        steps in steps(BANDWIDTH, false),
    ) {
        let world = World::run(cpus as u16 + 1 + spare, cpus, scale, &steps);
        prop_assert!(!world.refused);
        for ledger in &world.ledgers {
            prop_assert!(!ledger.has_gap());
            let counts: Vec<_> = ledger.events.iter().map(|event| event.count()).collect();
            prop_assert_eq!(&counts, &ledger.declared);
        }
    }

    #[test]
    fn bytes_are_counted_once_or_their_time_is_reported(
        cpus in 1..=MAX_CPUS,
        rmids in 2..10u16,
        steps in any::<bool>().prop_flat_map(|readings_fail| steps(u8::MAX, readings_fail)),
    ) {
        let world = World::run(rmids, cpus, 1, &steps);
        world.ledgers.iter().for_each(Ledger::check_total);
        world.check_nothing_leaked(rmids);
    }

    #[test]
    fn scarce_rmids_are_shared_evenly(cpus in 2..9usize, usable in 1..8u16) {
        prop_assume!(usize::from(usable) < cpus);
        let mut sim = Sim::new(limits(usable + 1), cpus);
        let events: Vec<_> = (0..cpus).map(|n| sim.open(Kind::Total, Target::Task(n as u32))).collect();
        for (cpu, &event) in events.iter().enumerate() {
            sim.switch(cpu, &[event]);
        }
        const TICKS: u64 = 600;
        for _ in 0..TICKS {
            (0..cpus).for_each(|cpu| sim.traffic(cpu, 1, 0));
            sim.wait(MS);
            sim.multiplex();
        }
        sim.read_all();

        let all: u64 = events.iter().map(|event| event.count()).sum();
        prop_assert_eq!(all, TICKS * u64::from(usable), "an RMID stood idle");
        for event in events {
            prop_assert!((event.count() * cpus as u64).abs_diff(all) < all / 3);
        }
    }
}
