// SPDX-License-Identifier: GPL-2.0

//! `stock` makes the decisions of the C core.

use crate::{
    c_core::Core,
    fake::{Spec, Target},
    machine::{Machine, INTERVAL},
    strategies::{seeded, steps},
};
use policy::{
    group::{Group, State},
    mixed::{place, Joining, Placement},
    settings::Key,
    stat::Stat,
};
use proptest::prelude::*;

fn stock() -> &'static Machine {
    Machine::new(&[(Key::Policy, "stock")])
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn places_and_rotates_as_the_c_core_does(steps in steps()) {
        let (machine, mut core) = (stock(), Core::default());
        for step in steps {
            step.apply(machine);
            core.apply(step);
            machine.verify();
            let active = machine.active();
            for list in [(false, true), (false, false), (true, true), (true, false)] {
                let in_list = active.iter().filter(|g| (g.0.spec.is_task(), g.0.spec.pinned) == list);
                let mut ours: Vec<_> = in_list.map(|group| group.0.id).collect();
                let mut theirs = core.active_in(list);
                // The order matters only as the order of rotation.
                if list.1 || !core.waiting[usize::from(list.0)] {
                    ours.sort_unstable();
                    theirs.sort_unstable();
                }
                prop_assert_eq!(ours, theirs, "after {:?}", step);
            }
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
        assert_eq!(machine.stat(Stat::Rotations), 0);
        machine.set(Key::Rotation, "on");
        machine.run(3 * INTERVAL);
        assert!(groups[1].running() > 0);
    }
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
