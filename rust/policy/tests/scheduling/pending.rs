// SPDX-License-Identifier: GPL-2.0

//! Groups that go off in the middle of a hook, because a disable was pending.

use crate::{
    fake::{Fake, Spec, Target},
    machine::Machine,
};
use policy::{
    index::group::{Group, State},
    settings::Key,
};

fn machines() -> [&'static Machine; 2] {
    ["stock", "fair"].map(|policy| Machine::new(&[(Key::Policy, policy)]))
}

fn states(group: Fake) -> Vec<State> {
    group.members().map(Fake::state).collect()
}

#[test]
fn enabling_a_sibling_does_not_bring_back_a_leader_whose_refresh_ran_out() {
    for target in [Target::Task(None), Target::Cpu, Target::Cgroup(0)] {
        for machine in machines() {
            let group = machine.open(Spec {
                sampling: true,
                ..Spec::new(target, 2)
            });
            let sibling = group.members().last().unwrap();
            machine.disable(sibling);
            machine.disable_inatomic(group);
            machine.enable(sibling);
            machine.verify();
            assert_eq!(states(group), [State::Off, State::Inactive]);

            machine.enable(group);
            machine.verify();
            assert_eq!(states(group), [State::Active; 2]);
            assert_eq!(machine.active(), [group]);
        }
    }
}

#[test]
fn a_pinned_group_that_its_roll_back_turned_off_is_no_error_and_blocks_nobody() {
    for machine in machines() {
        let [first, large, last] = [3, 4, 1].map(|size| {
            machine.open(Spec {
                pinned: true,
                sampling: true,
                ..Spec::new(Target::Task(Some(1)), size)
            })
        });
        machine.disable_inatomic(large);
        machine.task_in(1);
        machine.verify();
        assert_eq!(large.state(), State::Off);
        assert_eq!(machine.active(), [first, last]);
    }
}

#[test]
fn a_switch_may_turn_the_last_cgroup_event_off() {
    for machine in machines() {
        let leaving = machine.open(Spec {
            sampling: true,
            ..Spec::new(Target::Cgroup(2), 1)
        });
        let waiting = machine.open(Spec::new(Target::Cpu, 6));
        machine.disable(waiting);
        machine.switch_cgroup(2);
        machine.enable(waiting);
        machine.disable_inatomic(leaving);
        machine.switch_cgroup(3);
        machine.verify();
        assert_eq!((leaving.state(), machine.cpu_cgroup()), (State::Off, None));
        assert_eq!(machine.active(), [waiting]);
    }
}
