// SPDX-License-Identifier: GPL-2.0

//! The module's hooks: what `rust/sched/scheduler.rs` does between the core and the policies.

use crate::{
    events::Effect,
    exports::Epc,
    fake::{ancestry, Fake},
    machine::{Machine, Scheduler},
};
use policy::{
    index::group::{Class, Group},
    sched::ops::PmuOps,
    sched::{self, cgroup_switch},
};
use std::cell::Cell;

#[derive(Default)]
pub struct Module {
    /// It has asked for a refill when the task leaves.
    displaced: Cell<bool>,
}

impl Module {
    fn note_displaced(&self, machine: &'static Machine, at_switch: bool) {
        if sched::refills_after_task(&Epc::new(machine, false), at_switch) {
            self.displaced.set(true);
        }
    }

    fn with_contexts<R>(
        &self,
        machine: &'static Machine,
        work: impl FnOnce(Option<&Epc>, Option<&Epc>) -> R,
    ) -> R {
        let result = work(machine.epc(false).as_ref(), machine.epc(true).as_ref());
        self.note_displaced(machine, false);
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
        let due = sched::promoted(group, machine.settings.get());
        if let Some(ns) = due.filter(|_| machine.is_running(is_task) && machine.link(is_task)) {
            machine.context(is_task).waiting.set(true);
            machine.hasten_timer(ns);
        }
        group.index().insert(group).unwrap();
    }

    fn group_change(&self, group: Fake) {
        group.index().update(group).unwrap();
    }

    fn sched_in(&self, machine: &'static Machine, is_task: bool, class: Class) {
        let epc = Epc::new(machine, is_task);
        let overtakes = sched::overtakes(&epc, class);
        if overtakes {
            sched::sched_in_ahead(&Epc::new(machine, false), &epc);
        } else {
            sched::sched_in(&epc, class);
        }
        let made_room = !overtakes
            && sched::wants_room(&epc, class)
            && sched::make_room(&Epc::new(machine, false), &epc);
        if overtakes || made_room || !is_task && class == Class::Flexible {
            self.note_displaced(machine, true);
        }
    }

    fn rotate(&self, machine: &'static Machine) -> Option<u64> {
        self.with_contexts(machine, sched::rotate)
    }

    fn place(&self, machine: &'static Machine, group: Fake) -> bool {
        let epc = Epc::new(machine, group.0.spec.is_task());
        let done = sched::place(&epc, group, machine.filter_match(group));
        if done && !epc.is_task() {
            self.note_displaced(machine, false);
        }
        done
    }

    fn refill(&self, machine: &'static Machine) {
        if sched::refills(machine.settings.get()) {
            self.with_contexts(machine, sched::refill);
        }
    }

    fn task_left(&self, machine: &'static Machine) -> bool {
        if self.displaced.get() {
            machine.note(Effect::RefillAfterTask);
        }
        self.displaced.take()
    }

    fn cgroup_switch(&self, machine: &'static Machine, previous: usize, next: usize) -> bool {
        let caches = |own, other| {
            let unshared = ancestry(own).filter(move |c| !ancestry(other).any(|o| o == *c));
            unshared.map(|cgroup| {
                let residents = machine.shared.residents.borrow();
                let own = residents.iter().filter(|g| g.cgroup() == Some(cgroup));
                cgroup_switch::Cgroup {
                    cache: machine.cache(cgroup),
                    residents: own.count() as u32,
                    is_disturbed: &machine.disturbed[cgroup],
                }
            })
        };
        let epc = Epc::new(machine, false);
        cgroup_switch::switch(&epc, caches(previous, next), caches(next, previous));
        self.note_displaced(machine, false);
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
