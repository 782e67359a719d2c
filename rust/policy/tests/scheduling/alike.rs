// SPDX-License-Identifier: GPL-2.0

//! Events that are alike need one counter between them.

use crate::{
    driver::{fits, Assigns},
    fake::{Fake, Spec, Target},
    machine::{Machine, INTERVAL},
    strategies::{history, seeded},
};
use policy::{
    index::group::{Class, Group, State},
    sched::slots::Slots,
    settings::Key,
    stat::Stat,
};
use proptest::prelude::*;

const PLACES: [Target; 5] = [
    Target::Cpu,
    Target::Cgroup(1),
    Target::Cgroup(2),
    Target::Cgroup(3),
    Target::Task(None),
];

fn of_kind(target: Target, kind: u32) -> Spec {
    Spec {
        kind,
        ..Spec::new(target, 1)
    }
}

/// Each of three agents opens each of `kinds` in each place.
fn agents(machine: &'static Machine, kinds: u32) -> Vec<Fake> {
    let places = [PLACES; 3].concat().into_iter();
    let specs = places.flat_map(|target| (1..=kinds).map(move |kind| of_kind(target, kind)));
    specs.map(|spec| machine.open(spec)).collect()
}

/// Returns in how many of the switches the driver was called.
fn take_turns(machine: &'static Machine, rounds: u64) -> u64 {
    let mut reprogrammed = 0;
    for _ in 0..rounds {
        for (cgroup, ns) in [(2, 130_000), (3, 40_000), (0, 75_000)] {
            machine.driver_calls.set(0);
            machine.task_out();
            machine.switch_cgroup(cgroup);
            if cgroup == 2 {
                machine.task_in(0);
            }
            reprogrammed += u64::from(machine.driver_calls.get() != 0);
            machine.run(ns);
        }
    }
    machine.verify();
    reprogrammed
}

#[test]
fn kinds_that_fit_count_all_the_time() {
    let machine = Machine::new(&[]);
    let groups = agents(machine, 6);
    assert_eq!(take_turns(machine, 100), 0);
    assert!(groups.iter().all(|group| group.share() == 1.0));
    assert_eq!(machine.stat(Stat::CountersStarted), 6);
}

#[test]
fn kinds_that_do_not_fit_take_turns() {
    let machine = Machine::new(&[]);
    let groups = agents(machine, 12);
    let reprogrammed = take_turns(machine, 5000);
    assert!(reprogrammed < 1500, "{reprogrammed}");
    for group in groups {
        assert!(
            (0.45..0.55).contains(&group.share()),
            "{:?} {}",
            group.0.spec,
            group.share()
        );
    }
}

#[test]
fn nothing_shares_under_stock_or_when_told_not_to() {
    for setting in [(Key::Policy, "stock"), (Key::Sharing, "off")] {
        let machine = Machine::new(&[]);
        let groups = agents(machine, 2);
        take_turns(machine, 1);
        machine.set(setting.0, setting.1);
        take_turns(machine, 100);
        assert!(!groups.iter().any(|group| group.is_subscribed()));
        assert_eq!(machine.running(), 0);
    }
}

#[test]
fn a_pinned_group_fails_where_it_would_under_c() {
    let machine = Machine::new(&[]);
    let pinned = Spec {
        pinned: true,
        ..of_kind(Target::Cpu, 1)
    };
    let groups: Vec<_> = (0..7).map(|_| machine.open(pinned)).collect();
    let states: Vec<_> = groups.iter().map(|group| group.state()).collect();
    assert_eq!(
        states,
        [[State::Active; 6].as_slice(), &[State::Off]].concat()
    );

    let flexible: Vec<_> = (1..=6)
        .map(|kind| machine.open(of_kind(Target::Cpu, kind)))
        .collect();
    machine.run(10 * INTERVAL);
    assert!(flexible.iter().all(|group| group.share() == 1.0));
}

#[test]
fn copies_of_one_event_do_not_crowd_out_samplers() {
    let machine = Machine::new(&[]);
    let mut groups = agents(machine, 1);
    let sampler = Spec {
        sampling: true,
        ..of_kind(Target::Task(None), 1)
    };
    groups.extend((0..5).map(|_| machine.open(sampler)));
    take_turns(machine, 100);
    assert!(groups.iter().all(|group| group.share() == 1.0));
}

#[test]
fn a_shared_counter_moves_to_its_dedicated_one_to_make_room() {
    let machine = Machine::new(&[]);
    machine.driver.assigns.set(Assigns::FirstFree);
    let cycles = |kind| Spec {
        counters: 0x7f,
        ..of_kind(Target::Cpu, kind)
    };
    let first = machine.open(Spec {
        sampling: true,
        ..cycles(1)
    });
    machine.open(cycles(2));
    machine.close(first);
    let general: Vec<_> = (0..6)
        .map(|_| machine.open(Spec::new(Target::Cpu, 1)))
        .collect();
    assert!(general.iter().all(|group| group.state() == State::Active));
}

#[test]
fn a_software_leader_runs_without_its_hardware_sibling() {
    let machine = Machine::new(&[]);
    (0..7).for_each(|_| _ = machine.open(Spec::new(Target::Cgroup(3), 1)));
    let leader = machine.open(Spec::new(Target::Cgroup(2), 0));
    machine.disable(machine.join(leader, of_kind(Target::Cgroup(2), 1)).unwrap());
    for cgroup in [3, 2] {
        machine.switch_cgroup(cgroup);
    }
    assert_eq!(leader.state(), State::Active);
}

/// Whether `group` waits although it needs no counter but those that are counting.
fn waits_for_nothing(machine: &'static Machine, group: Fake) -> bool {
    let is_live = |event: Fake| machine.find(machine.live(), event.kind()).is_some();
    let mut needs = group
        .members()
        .filter(|e| e.is_hardware() && e.state() != State::Off);
    group.state() == State::Inactive
        && machine.runs_here(group)
        && group.may_share()
        && needs.all(is_live)
}

proptest! {
    #![proptest_config(seeded(1000))]

    /// The timer sees to those that a closed or unmapped member has left able to share.
    #[test]
    fn every_event_of_a_running_kind_counts(history in history()) {
        let machine = history.play(|_| {});
        machine.held.set(false);
        machine.set(Key::TaskShare, "0");
        machine.run(2 * INTERVAL);
        if machine.shared.is_on.get() && !machine.exclusive.get() {
            for group in machine.groups() {
                prop_assert!(!waits_for_nothing(machine, group), "{:?}", group);
            }
        }
    }

    #[test]
    fn nobody_waits_while_all_kinds_fit(history in history()) {
        let machine = history.play(|_| {});
        machine.held.set(false);
        machine.run_irq_work();
        machine.run(3 * INTERVAL);
        let mut groups = machine.groups();
        groups.retain(|&group| group.state() != State::Off && machine.runs_here(group));
        let is_plain = |group: &Fake| group.may_share() && group.class() == Class::Flexible;
        let mut events: Vec<_> = groups.iter().flat_map(|group| group.members()).collect();
        events.retain(|event| event.is_hardware() && event.state() != State::Off);
        events.sort_by_key(|event| event.kind());
        events.dedup_by_key(|event| event.kind());
        if machine.shared.is_on.get()
            && machine.driver.assigns.get() == Assigns::Perfectly
            && groups.iter().all(is_plain)
            && fits(events.into_iter().map(Fake::need))
        {
            prop_assert!(groups.iter().all(|group| group.state() == State::Active));
        }
    }
}

/// Two groups of four that have two kinds in common, and a task with an unlike event. C runs one
/// group at a time, and leaves the task two counters.
fn groups_that_fit_only_shared(target: Target) -> (&'static Machine, [Fake; 2], Fake) {
    let machine = Machine::new(&[]);
    machine.switch_cgroup(2);
    let groups = [1, 3].map(|kind| {
        machine.open(Spec {
            size: 4,
            ..of_kind(target, kind)
        })
    });
    (
        machine,
        groups,
        machine.open(of_kind(Target::Task(None), 9)),
    )
}

#[test]
fn a_running_task_gets_what_c_leaves_although_the_cpu_groups_all_fit() {
    for target in [Target::Cpu, Target::Cgroup(2)] {
        let (machine, groups, event) = groups_that_fit_only_shared(target);
        machine.task_in(0);
        machine.run(200 * INTERVAL);
        assert!(event.share() > 0.97, "{}", event.share());
        assert!(groups.iter().all(|group| group.share() > 0.47));
    }
}

#[test]
fn a_brief_task_gets_what_c_leaves_although_the_cpu_groups_all_fit() {
    for target in [Target::Cpu, Target::Cgroup(2)] {
        for (on, off) in [(30_000, 900_000), (400_000, 20_000), (90_000, 90_000)] {
            let (machine, groups, event) = groups_that_fit_only_shared(target);
            for _ in 0..200 * INTERVAL / (on + off) {
                machine.task_in(0);
                machine.run(on);
                machine.task_out();
                machine.run(off);
            }
            machine.verify();
            let shares = groups.map(|group| group.share());
            assert!(event.share() > 0.97, "{on}: {}", event.share());
            assert!(shares.iter().all(|&share| share > 0.47), "{on}: {shares:?}");
        }
    }
}
