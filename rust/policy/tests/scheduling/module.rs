// SPDX-License-Identifier: GPL-2.0

//! The module's hooks: what `rust/scheduler.rs` does between the core and the policies.

use crate::{
    events::Effect,
    exports::Share,
    fake::{ancestry, Fake},
    machine::{Machine, Scheduler},
};
use policy::{
    context::PmuContext,
    group::{Class, Group},
    schedule, switch,
};
use std::cell::Cell;

#[derive(Default)]
pub struct Module {
    /// It has asked for a refill when the task leaves.
    displaced: Cell<bool>,
}

impl Module {
    fn note_displaced(&self, machine: &'static Machine) {
        let is_active = |task: Share| Class::BOTH.iter().any(|&c| task.active(c).next().is_some());
        if machine.context(false).waiting.get() && machine.share(true).is_some_and(is_active) {
            self.displaced.set(true);
        }
    }

    fn with_shares<R>(
        &self,
        machine: &'static Machine,
        work: impl FnOnce(Option<&Share>, Option<&Share>) -> R,
    ) -> R {
        let result = work(machine.share(false).as_ref(), machine.share(true).as_ref());
        self.note_displaced(machine);
        result
    }
}

impl Scheduler for Module {
    fn event_add(&self, group: Fake) {
        group.index().insert(group).unwrap();
    }

    fn event_del(&self, group: Fake) {
        group.index().remove(group).unwrap();
    }

    fn group_add(&self, machine: &'static Machine, group: Fake) {
        let is_task = group.0.spec.is_task();
        if schedule::promoted(group, machine.settings.get()) && machine.is_running(is_task) {
            machine.context(is_task).waiting.set(true);
            machine.start_timer();
        }
        group.index().insert(group).unwrap();
    }

    fn group_change(&self, group: Fake) {
        group.index().update(group).unwrap();
    }

    fn sched_in(&self, machine: &'static Machine, is_task: bool, class: Class) {
        let share = Share::new(machine, is_task);
        let overtakes = schedule::overtakes(&share, class);
        if overtakes {
            schedule::sched_in_ahead(&Share::new(machine, false), &share);
        } else {
            schedule::sched_in(&share, class);
        }
        if overtakes || !is_task {
            self.note_displaced(machine);
        }
    }

    fn rotate(&self, machine: &'static Machine) -> Option<u64> {
        self.with_shares(machine, schedule::rotate)
    }

    fn place(&self, machine: &'static Machine, group: Fake) -> bool {
        let share = Share::new(machine, group.0.spec.is_task());
        let done = schedule::place(&share, group, machine.filter_match(group));
        if done && !share.is_task() {
            self.note_displaced(machine);
        }
        done
    }

    fn refill(&self, machine: &'static Machine) {
        if schedule::refills(machine.settings.get()) {
            self.with_shares(machine, schedule::refill);
        }
    }

    fn task_left(&self, machine: &'static Machine) -> bool {
        if self.displaced.get() {
            machine.note(Effect::RefillAfterTask);
        }
        self.displaced.take()
    }

    fn cgroup_switch(&self, machine: &'static Machine, previous: usize, next: usize) -> bool {
        let homes = |own, other| {
            let unshared = ancestry(own).filter(move |c| !ancestry(other).any(|o| o == *c));
            unshared.map(|cgroup| machine.home(cgroup))
        };
        let share = Share::new(machine, false);
        switch::switch(&share, homes(previous, next), homes(next, previous));
        true
    }

    fn verify(&self, machine: &'static Machine) {
        for is_task in [false, true] {
            for class in Class::BOTH {
                let groups = machine.groups_of(is_task, class);
                let indexed = machine.context(is_task).index.verify(class);
                assert_eq!(indexed, Ok(groups.len()));
                assert!(groups.iter().all(|group| group.is_linked()));
            }
        }
    }
}
