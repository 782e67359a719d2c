// SPDX-License-Identifier: GPL-2.0

//! Fewer RMIDs than CPUs.

use crate::{
    history::{Step::*, World},
    sim::*,
};

#[test]
fn scarce_rmids_are_shared_evenly() {
    const TICKS: u64 = 600;
    for (cpus, usable) in (2..9).flat_map(|cpus| (1..cpus).map(move |usable| (cpus, usable))) {
        let mut sim = Sim::new(limits(usable as u16 + 1), cpus);
        let tasks = (0..cpus as u32).map(|pid| sim.open(Kind::Total, Subject::Task(pid)));
        let tasks: Vec<_> = tasks.collect();
        (0..cpus).for_each(|cpu| sim.switch(cpu, &[tasks[cpu]]));
        for _ in 0..TICKS {
            (0..cpus).for_each(|cpu| sim.traffic(cpu, 1, 0));
            sim.tick(MS);
            sim.multiplex();
        }
        sim.read_all();

        let counts: Vec<_> = tasks.iter().map(|task| task.count()).collect();
        let all: u64 = counts.iter().sum();
        assert_eq!(all, TICKS * usable as u64, "an RMID was idle: {counts:?}");
        let is_fair = |count: &u64| (count * cpus as u64).abs_diff(all) < all / 3;
        assert!(counts.iter().all(is_fair), "{usable} RMIDs: {counts:?}");
    }
}

#[test]
fn a_pinned_event_is_never_asked_to_leave() {
    let mut sim = Sim::new(limits(2), 2);
    let [pinned, other] = [1, 2].map(|pid| sim.open(Kind::Total, Subject::Task(pid)));
    pinned.0.is_pinned.store(true, Relaxed);
    sim.switch(0, &[pinned]);
    sim.switch(1, &[other]);
    for _ in 0..600 {
        sim.tick(MS);
        sim.multiplex();
        assert!(sim.cores[0].active == [pinned]);
        assert_eq!([sim.tag(0), sim.tag(1)], [Rmid(1), Rmid::NONE]);
    }
}

#[test]
fn a_task_that_runs_in_short_bursts_gets_turns() {
    let mut sim = Sim::new(limits(2), 2);
    let [hog, sleeper] = [1, 2].map(|pid| sim.open(Kind::Total, Subject::Task(pid)));
    sim.switch(0, &[hog]);
    for _ in 0..20 {
        sim.switch(1, &[sleeper]);
        sim.traffic(1, 1, 0);
        sim.switch(1, &[]);
        for _ in 0..20 {
            sim.deliver_kicks();
            sim.traffic(0, 1, 0);
            sim.tick(MS);
            sim.multiplex();
        }
    }
    sim.read_all();
    let counts = [sleeper.count(), hog.count()];
    assert!(counts[0] >= 5 && counts[1] >= 100, "{counts:?}");
}

#[test]
fn a_cpu_that_can_join_others_with_some_events_stops_kicking() {
    // Occupancy binds two of the three RMIDs. The last CPU can join either of the others.
    let steps = [
        Switch(0, 0x300),
        Switch(2, 0x20),
        Switch(0, 0x01),
        Traffic(0, 0, 1),
        Overlap(1, 0x210, 0, 0x210),
        Overlap(0, 0x01, 2, 0),
        Switch(2, 0),
        Overlap(0, 0, 0, 0x210),
        Switch(1, 0x10),
        Multiplex,
        Switch(1, 0x06),
        Overlap(1, 0x06, 2, 0x5f),
        Multiplex,
    ];
    World::run(limits(4), 3, &steps);
}
