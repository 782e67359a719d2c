// SPDX-License-Identifier: GPL-2.0

//! Cgroup switches that leave the PMU alone.

use crate::{
    fake::{Fake, Spec, Target},
    machine::{Machine, INTERVAL},
};
use policy::{
    index::group::{Group, State},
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
fn like_cgroups_and_the_root_take_turns_without_the_driver() {
    let machine = Machine::new(&[]);
    machine.open(Spec::new(Target::Cpu, 2));
    open(machine, 1, [9]);
    open(machine, 2, [1, 2, 3]);
    let arriving = open(machine, 3, [3, 1, 2, 2, 9]);
    machine.switch_cgroup(2);
    for _ in 0..3 {
        for cgroup in [0, 2, 3] {
            assert_eq!(calls_for_switch(machine, cgroup), 0);
        }
        assert!(arriving
            .iter()
            .all(|group| machine.active().contains(group)));
    }
    assert_eq!(machine.stat(Stat::GroupsPlaced), 1 + 1 + 3 + 5);
    assert_eq!(machine.stat(Stat::GroupsHandedOver), 3 * (1 + 3) + 2 * 5);
}

#[test]
fn only_the_kinds_that_have_no_room_are_reprogrammed() {
    let machine = Machine::new(&[]);
    machine.open(Spec::new(Target::Cpu, 1));
    open(machine, 2, [1, 2, 3, 4]);
    open(machine, 3, [3, 4, 5, 6]);
    for cgroup in [2, 3, 2] {
        machine.switch_cgroup(cgroup);
    }
    for cgroup in [3, 2, 3, 2] {
        assert!((1..=2).contains(&calls_for_switch(machine, cgroup)));
    }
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
        .flat_map(|slice| open(machine, slice.0, 1..=40))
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
