// SPDX-License-Identifier: GPL-2.0

//! Host tests of the RMID pool. This file has the cases that chance would seldom find.

mod properties;
mod sim;

use policy::rmid::*;
use sim::*;

/// One CPU that is running one bandwidth event.
fn running(limits: Limits) -> (Sim, Ev) {
    let mut sim = Sim::new(limits, 1);
    let event = sim.open(Kind::Total, Target::Task(1));
    sim.switch(0, &[event]);
    (sim, event)
}

#[test]
fn late_traffic_reaches_every_event_of_the_last_owner() {
    let mut sim = Sim::new(limits(3), 1);
    let [parent, child, other, next] =
        [1, 2, 3, 4].map(|id| sim.open(Kind::Total, Target::Cgroup(id)));
    sim.switch(0, &[parent, child]);
    let rmid = sim.tag(0);
    sim.switch(0, &[other]);

    sim.charge(rmid, 10, 0);
    sim.poll();
    assert_eq!([parent.count(), child.count()], [10, 10]);

    sim.charge(rmid, 5, 0);
    sim.switch(0, &[next]);
    assert_eq!((sim.tag(0), sim.hw.borrow().recycled), (rmid, 1));
    sim.read_all();
    assert_eq!([parent, child, other, next].map(Ev::count), [15, 15, 0, 0]);
}

#[test]
fn a_disabled_event_gets_no_late_traffic() {
    let (mut sim, event) = running(limits(3));
    let rmid = sim.tag(0);
    sim.switch(0, &[]);
    event.0.enabled.set(false);
    sim.charge(rmid, 10, 0);
    sim.poll();
    assert_eq!(event.count(), 0);
}

#[test]
fn a_target_returns_to_its_rmid() {
    let (mut sim, event) = running(limits(8));
    let (rmid, other) = (sim.tag(0), sim.open(Kind::Total, Target::Task(2)));
    for _ in 0..20 {
        sim.switch(0, &[other]);
        sim.switch(0, &[event]);
    }
    assert_eq!((sim.tag(0), sim.hw.borrow().recycled), (rmid, 0));
}

#[test]
fn a_family_on_four_cpus_needs_one_rmid() {
    let mut sim = Sim::new(limits(2), 4);
    let root = sim.open(Kind::Total, Target::Task(1));
    let family = [
        root,
        sim.inherit(root),
        sim.inherit(root),
        sim.inherit(root),
    ];
    for (cpu, event) in family.into_iter().enumerate() {
        sim.switch(cpu, &[event]);
        sim.traffic(cpu, 1001, 0);
    }
    sim.read_all();
    assert_eq!(family.map(Ev::count).iter().sum::<u64>(), 4004);
    assert_eq!(family.map(|event| event.0.blind_ns.get()), [0; 4]);
}

#[test]
fn a_silent_reset_of_a_wide_counter_is_not_a_wrap() {
    let (mut sim, event) = running(Limits {
        width: 44,
        ..limits(2)
    });
    sim.traffic(0, 5000, 0);
    sim.read_all();
    sim.hw.borrow_mut().counters[1] = [0; 3];
    sim.read_all();
    assert_eq!((event.count(), event.0.blind_ns.get()), (5000, u64::MAX));
}

#[test]
fn a_counter_that_may_have_wrapped_twice_is_not_trusted() {
    let (mut sim, event) = running(limits(2));
    sim.wait(10 * MS);
    sim.traffic(0, 7, 0);
    sim.poll();
    sim.wait(2000 * MS);
    sim.traffic(0, 3 << 23, 0);
    sim.read_all();
    assert_eq!((event.count(), event.0.blind_ns.get()), (7, 2000 * MS));
}

#[test]
fn one_error_loses_nothing() {
    let (mut sim, event) = running(limits(2));
    sim.traffic(0, 7, 0);
    sim.hw.borrow_mut().faults.push_back(Reading::Error);
    sim.read_all();
    assert_eq!((event.count(), event.0.blind_ns.get()), (7, 0));
}

#[test]
fn the_correction_factor_keeps_its_fractions() {
    let (mut sim, event) = running(Limits {
        correct_above: 0,
        correction: 3 << 19,
        ..limits(2)
    });
    for _ in 0..10 {
        sim.traffic(0, 1, 0);
        sim.read_all();
    }
    assert_eq!(event.count(), 15);
}

#[test]
fn occupancy_keeps_its_rmid_and_then_waits_in_limbo() {
    let mut sim = Sim::new(limits(3), 1);
    let [first, second] = [1, 2].map(|id| sim.open(Kind::Occupancy, Target::Cgroup(id)));
    sim.switch(0, &[first]);
    sim.traffic(0, 100, 0);
    for pid in 0..10 {
        let event = sim.open(Kind::Total, Target::Task(pid));
        sim.switch(0, &[event]);
        sim.traffic(0, 1, 0);
    }
    sim.poll();
    assert_eq!(first.count(), 100);

    sim.close(first);
    sim.switch(0, &[second]);
    assert!(sim.active[0].is_empty(), "a dirty RMID was reused");
    sim.flush_cache();
    sim.poll();
    sim.multiplex();
    sim.traffic(0, 5, 0);
    sim.read_all();
    assert_eq!(second.count(), 5);
}

#[test]
fn occupancy_leaves_bandwidth_an_rmid_for_each_cpu() {
    let mut sim = Sim::new(limits(8), 2);
    let admitted = (0..10).filter(|&id| {
        let event = sim.open(Kind::Occupancy, Target::Cgroup(id));
        sim.switch(0, &[event]);
        !sim.active[0].is_empty()
    });
    assert_eq!(admitted.count(), 5);
}

#[test]
fn a_second_reader_of_occupancy_gives_its_rmid_back() {
    let mut sim = Sim::new(limits(4), 1);
    let agent = sim.open(Kind::Occupancy, Target::Cgroup(1));
    for _ in 0..5 {
        sim.switch(0, &[agent]);
        let visitor = sim.open(Kind::Occupancy, Target::Task(1));
        sim.switch(0, &[agent, visitor]);
        sim.traffic(0, 10, 0);
        sim.read_all();
        assert_eq!([agent.count(), visitor.count()], [10, 10]);
        sim.switch(0, &[]);
        sim.close(visitor);
        sim.flush_cache();
        sim.poll();
    }
}

#[test]
fn a_pinned_event_is_never_asked_to_leave() {
    let mut sim = Sim::new(limits(2), 2);
    let [pinned, other] = [1, 2].map(|pid| sim.open(Kind::Total, Target::Task(pid)));
    pinned.0.pinned.set(true);
    sim.switch(0, &[pinned]);
    sim.switch(1, &[other]);
    for _ in 0..100 {
        sim.wait(MS);
        sim.multiplex();
        assert!(sim.active[0] == [pinned] && sim.active[1].is_empty());
    }
}

#[test]
fn a_task_that_runs_in_short_bursts_gets_turns() {
    let mut sim = Sim::new(limits(2), 2);
    let [hog, sleeper] = [1, 2].map(|pid| sim.open(Kind::Total, Target::Task(pid)));
    sim.switch(0, &[hog]);
    for _ in 0..20 {
        sim.switch(1, &[sleeper]);
        sim.traffic(1, 1, 0);
        sim.switch(1, &[]);
        for _ in 0..20 {
            sim.deliver_kicks();
            sim.traffic(0, 1, 0);
            sim.wait(MS);
            sim.multiplex();
        }
    }
    sim.read_all();
    assert!(sleeper.count() >= 5 && hog.count() >= 100);
}

#[test]
fn a_domain_that_was_offline_starts_from_new_baselines() {
    let (mut sim, event) = running(limits(2));
    sim.traffic(0, 5000, 0);
    sim.switch(0, &[]);
    sim.domain.cpu_offline(sim.indices[0]);
    assert_eq!(sim.domain.online_cpu(), None);
    sim.hw.borrow_mut().counters[1] = [0; 3];
    assert_eq!(sim.domain.cpu_online(0), Some(sim.indices[0]));
    sim.poll();
    assert_eq!(event.count(), 5000);
}

#[test]
fn too_many_events_are_refused() {
    let mut sim = Sim::new(limits(2), 1);
    let events = [(); MAX_EVENTS + 1].map(|()| sim.open(Kind::Total, Target::Task(1)));
    sim.switch(0, &events);
    assert_eq!(sim.active[0].len(), MAX_EVENTS);
}
