// SPDX-License-Identifier: GPL-2.0

//! Cgroup switches that leave the PMU alone.

use crate::{
    fake::{Fake, Spec, Target},
    machine::{Machine, INTERVAL},
};
use policy::{
    index::group::{Group, State},
    settings::Key,
    stat::Stat,
};

/// Opens one single event of each of `kinds` in `cgroup`.
fn open(
    machine: &'static Machine,
    cgroup: usize,
    kinds: impl IntoIterator<Item = u32>,
) -> Vec<Fake> {
    let single = Spec::new(Target::Cgroup(cgroup), 1);
    kinds
        .into_iter()
        .map(|kind| machine.open(Spec { kind, ..single }))
        .collect()
}

fn calls_for_switch(machine: &'static Machine, cgroup: usize) -> u64 {
    machine.driver_calls.set(0);
    machine.switch_cgroup(cgroup);
    machine.verify();
    machine.driver_calls.get()
}

#[test]
fn like_cgroups_swap_without_the_driver() {
    for policy in ["stock", "fair"] {
        let machine = Machine::new(&[(Key::Policy, policy)]);
        machine.open(Spec::new(Target::Cpu, 2));
        open(machine, 1, [9]);
        open(machine, 2, [1, 2, 3]);
        let arriving = open(machine, 3, [3, 1, 2]);
        machine.switch_cgroup(2);
        assert_eq!(calls_for_switch(machine, 3), 0);
        assert!(arriving.iter().all(|group| group.state() == State::Active));
        assert_eq!(machine.stat(Stat::GroupsHandedOver), 3);
    }
}

#[test]
fn only_the_events_that_differ_are_reprogrammed() {
    let machine = Machine::new(&[]);
    machine.open(Spec::new(Target::Cpu, 1));
    open(machine, 2, [1, 2, 3]);
    open(machine, 3, [1, 2, 4, 5]);
    machine.switch_cgroup(2);
    assert_eq!(calls_for_switch(machine, 3), 1 + 2);
    assert_eq!(machine.stat(Stat::RefusedNoTwin), 1);
}

#[test]
fn cpu_wide_groups_that_trade_places_get_no_hand_over() {
    let machine = Machine::new(&[]);
    let small = machine.open(Spec::new(Target::Cpu, 2));
    machine.open(Spec::new(Target::Cpu, 6));
    machine.open(Spec::new(Target::Cgroup(2), 5));
    for _ in 0..100 {
        for cgroup in [2, 0] {
            calls_for_switch(machine, cgroup);
            machine.run(INTERVAL / 7);
        }
    }
    assert!(small.running() > 0);
    assert_eq!(machine.stat(Stat::GroupsHandedOver), 0);
    assert_ne!(machine.stat(Stat::RefusedUnsupported), 0);
}

#[test]
fn a_pinned_group_that_arrives_at_a_full_pmu_gets_on() {
    let machine = Machine::new(&[]);
    (0..6).for_each(|_| _ = machine.open(Spec::new(Target::Cpu, 1)));
    let pinned = machine.open(Spec {
        pinned: true,
        ..Spec::new(Target::Cgroup(2), 2)
    });
    for _ in 0..3 {
        machine.switch_cgroup(2);
        assert_eq!((pinned.state(), machine.active().len()), (State::Active, 5));
        machine.switch_cgroup(0);
        assert_eq!(machine.active().len(), 6);
    }
}

/// Forty different events in each cgroup, as `perf stat --for-each-cgroup` opens them.
#[test]
fn multiplexing_cgroups_stay_in_step_and_share_alike() {
    let machine = Machine::new(&[]);
    let slices = [(2, 130_000), (3, 40_000), (4, 75_000)];
    let groups: Vec<_> = slices
        .iter()
        .flat_map(|slice| open(machine, slice.0, 0..40))
        .collect();
    let (mut switches, mut reprogrammed) = (0, 0);
    while machine.now.get() < 1500 * INTERVAL {
        for (cgroup, ns) in slices {
            switches += 1;
            reprogrammed += u64::from(calls_for_switch(machine, cgroup) != 0);
            machine.run(ns);
        }
    }
    assert!(reprogrammed * 10 < switches, "{reprogrammed} of {switches}");
    for group in groups {
        assert!((0.13..0.17).contains(&group.share()), "{}", group.share());
        assert!(group.0.longest_wait.get() < 2 * 40 * INTERVAL);
    }
}
