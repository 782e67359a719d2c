// SPDX-License-Identifier: GPL-2.0

//! `stock` makes the decisions of the C core.

use crate::{
    c_core::Core,
    fake::{Spec, Target},
    machine::{Machine, INTERVAL},
    strategies::{seeded, steps, Step},
};
use policy::{
    index::group::{Class, Group, State},
    sched::mixed::{place, Joining, Placement},
    settings::Key,
    stat::Stat,
};
use proptest::prelude::*;

fn stock() -> &'static Machine {
    Machine::new(&[(Key::Policy, "stock")])
}

/// The state of each event and, of each context in which groups wait, the order of rotation.
fn decisions(machine: &Machine) -> (Vec<State>, [Option<Vec<usize>>; 2]) {
    let states = machine.events.borrow().iter().map(|e| e.state()).collect();
    let orders = [false, true].map(|is_task| {
        let ctx = machine.context(is_task);
        let active = ctx.active[Class::Flexible as usize].borrow();
        let rotates = ctx.waiting.get() && machine.timer.get().is_some();
        rotates.then(|| active.iter().map(|group| group.0.id).collect())
    });
    (states, orders)
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn places_and_rotates_as_the_c_core_does(steps in steps(), is_silent in any::<bool>()) {
        let machines = [stock(), Machine::with(Core)];
        machines.iter().for_each(|machine| machine.driver.is_silent.set(is_silent));
        for mut step in steps.into_iter().filter(|step| !matches!(step, Step::Sharing(_))) {
            // Once a task's exclusive group is on, C cannot put back the CPU's groups that it takes
            // off at a switch. Ours leaves them on.
            if let (Step::Move(cgroup), true) = (step, machines[0].exclusive.get()) {
                step = Step::Cgroup(cgroup);
            }
            let [ours, theirs] = machines.map(|machine| {
                // The two switches take different groups off, and so consume different disables.
                if matches!(step, Step::Cgroup(_) | Step::Move(_)) {
                    let events = machine.events.borrow();
                    let of_cpu = events.iter().filter(|event| !event.0.spec.is_task());
                    of_cpu.for_each(|event| event.0.pending_disable.set(false));
                }
                step.apply(machine);
                machine.verify();
                decisions(machine)
            });
            prop_assert_eq!(ours, theirs, "after {:?}", step);
        }
    }
}

#[test]
fn the_walk_stops_at_a_full_pmu_but_serves_software_and_mapped_groups() {
    let machine = stock();
    let groups: Vec<_> = (0..40)
        .map(|_| machine.open(Spec::new(Target::Task(None), 1)))
        .collect();
    let software = machine.open(Spec::new(Target::Task(None), 0));
    machine.map(groups[30], true);
    machine.task_out();
    machine.driver_calls.set(0);
    machine.task_in(0);
    assert_eq!(machine.driver_calls.get(), 6 + 1 + 1);
    assert_eq!(software.state(), State::Active);
    assert_eq!(machine.pages.take(), [30]);
}

#[test]
fn rotation_can_be_switched_off_under_either_policy() {
    for policy in ["stock", "fair"] {
        let machine = Machine::new(&[(Key::Policy, policy)]);
        let groups = [(); 2].map(|()| machine.open(Spec::new(Target::Task(None), 6)));
        machine.set(Key::Rotation, "off");
        for _ in 0..10 {
            machine.run(INTERVAL);
            machine.task_in(0);
        }
        assert_eq!((groups[1].running(), machine.timer.get()), (0, None));
        assert_eq!(groups[0].running(), 10 * INTERVAL);
        assert_eq!(machine.stat(Stat::Rotations), 0);
        machine.set(Key::Rotation, "on");
        machine.run(3 * INTERVAL);
        assert!(groups[1].running() >= INTERVAL / 2);
    }
}

#[test]
fn rotation_goes_on_past_a_group_that_went_off_under_fair() {
    let machine = Machine::new(&[]);
    let pinned = machine.open(Spec {
        pinned: true,
        ..Spec::new(Target::Cpu, 1)
    });
    let [off, waiting] = [Target::Cpu, Target::Cgroup(0)].map(|t| machine.open(Spec::new(t, 6)));
    machine.disable(off);
    machine.run(2 * INTERVAL);
    machine.set(Key::Policy, "stock");
    machine.run(3 * INTERVAL);
    machine.close(pinned);
    machine.run(2 * INTERVAL);
    machine.verify();
    assert_eq!(waiting.state(), State::Active);
}

#[test]
fn a_mixed_group_lives_with_its_one_hardware_pmu() {
    let decide = |event_is_software, group_is_pure_software: bool, same_pmu| {
        let group_in_hardware_context = !group_is_pure_software;
        place(Joining {
            event_is_software,
            group_is_pure_software,
            group_in_hardware_context,
            same_pmu,
        })
    };
    assert_eq!(decide(true, true, false), Placement::Own);
    assert_eq!(decide(true, false, false), Placement::Join);
    assert_eq!(decide(false, true, false), Placement::MoveGroup);
    assert_eq!(decide(false, false, true), Placement::Own);
    assert_eq!(decide(false, false, false), Placement::Refuse);
}
