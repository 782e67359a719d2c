// SPDX-License-Identifier: GPL-2.0

//! The cases of bandwidth that chance would seldom find.

use crate::sim::*;

/// One CPU that is running one bandwidth event.
fn running(limits: Limits) -> (Sim, Family) {
    let mut sim = Sim::new(limits, 1);
    let event = sim.open(Kind::Total, Subject::Task(1));
    sim.switch(0, &[event]);
    (sim, event)
}

#[test]
fn late_traffic_reaches_every_event_of_the_last_owner() {
    let mut sim = Sim::new(limits(2), 1);
    let [parent, child, next] = [1, 2, 3].map(|id| sim.open(Kind::Total, Subject::Cgroup(id)));
    sim.switch(0, &[parent, child]);
    let rmid = sim.tag(0);
    sim.switch(0, &[]);

    sim.state().hw.charge(rmid, 10, 0);
    sim.poll();
    assert_eq!([parent.count(), child.count()], [10, 10]);

    sim.state().hw.charge(rmid, 5, 0);
    sim.switch(0, &[next]);
    assert_eq!(sim.tag(0), rmid);
    assert_eq!(sim.state().recycled, 1);
    sim.read_all();
    assert_eq!([parent, child, next].map(Family::count), [15, 15, 0]);
}

#[test]
fn a_disabled_event_gets_no_late_traffic() {
    let (mut sim, event) = running(limits(3));
    let rmid = sim.tag(0);
    sim.switch(0, &[]);
    event.0.is_enabled.store(false, Relaxed);
    sim.read_all();
    sim.state().hw.charge(rmid, 10, 0);
    sim.poll();
    assert_eq!(event.count(), 0);
}

#[test]
fn a_busy_target_keeps_its_rmid_while_it_sleeps() {
    let (mut sim, writer) = running(limits(5));
    let rmid = sim.tag(0);
    sim.traffic(0, 1_000_000, 0);
    for other in sim.open_cgroups(20) {
        sim.switch(0, &[other]);
        assert_ne!(sim.tag(0), rmid);
        sim.traffic(0, 10, 0);
    }
    sim.state().hw.charge(rmid, 1_000_000, 0);
    sim.poll();
    assert_eq!(writer.count(), 2_000_000);
}

#[test]
fn a_family_on_four_cpus_needs_one_rmid() {
    for subject in [Subject::Task(1), Subject::Cgroup(1)] {
        let mut sim = Sim::new(limits(2), 4);
        let family = sim.open(Kind::Total, subject);
        for cpu in 0..4 {
            sim.switch(cpu, &[family]);
            sim.traffic(cpu, 1001, 0);
        }
        sim.wait(MS);
        sim.read_all();
        assert_eq!((family.count(), family.unmeasured_ns()), (4004, 0));
    }
}

#[test]
fn a_silent_reset_of_a_wide_counter_is_not_a_wrap() {
    let (mut sim, event) = running(Limits {
        width: 44,
        ..limits(2)
    });
    sim.traffic(0, 5000, 0);
    sim.read_all();
    sim.state().hw.of(Rmid(1)).traffic = [0; 2];
    sim.wait(MS);
    sim.read_all();
    assert_eq!((event.count(), event.unmeasured_ns()), (5000, MS));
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
    assert_eq!((event.count(), event.unmeasured_ns()), (7, 2000 * MS));
}

#[test]
fn one_error_loses_nothing() {
    let (mut sim, event) = running(limits(2));
    sim.traffic(0, 7, 0);
    sim.wait(MS);
    sim.state().hw.faults.push_back(Reading::Error);
    sim.read_all();
    assert_eq!((event.count(), event.unmeasured_ns()), (7, 0));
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
fn a_domain_that_was_offline_starts_from_new_baselines() {
    let (mut sim, event) = running(limits(2));
    sim.traffic(0, 5000, 0);
    sim.switch(0, &[]);
    sim.domain.cpu_offline(0);
    assert_eq!(sim.domain.reader(), None);
    sim.state().hw.of(Rmid(1)).traffic = [0; 2];
    sim.domain.cpu_online(0).unwrap();
    sim.switch(0, &[event]);
    sim.traffic(0, 7, 0);
    sim.poll();
    assert_eq!(event.count(), 5007);
}

#[test]
fn too_many_events_are_refused() {
    let mut sim = Sim::new(limits(2), 1);
    let events = [(); MAX_EVENTS + 1].map(|()| sim.open(Kind::Total, Subject::Task(1)));
    sim.switch(0, &events);
    assert_eq!(sim.cores[0].active.len(), MAX_EVENTS);
}

#[test]
fn counters_that_a_sleep_has_reset_are_not_traffic() {
    let mut sim = Sim::new(limits(4), 1);
    let event = sim.open(Kind::Total, Subject::Task(1));
    sim.switch(0, &[event]);
    sim.traffic(0, 100, 0);
    sim.domain.collect_traffic(None);
    let rmid = sim.tag(0);
    sim.state().hw.of(rmid).traffic = [0; 2];
    sim.domain.restart();
    sim.traffic(0, 20, 0);
    sim.read_all();
    assert_eq!(event.count(), 120);
}
