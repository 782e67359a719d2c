// SPDX-License-Identifier: GPL-2.0

//! A naive model of the C core's decisions: no index, no cache, and no early stop.

use crate::{
    fake::Fake,
    machine::{Machine, Scheduler, INTERVAL},
};
use policy::index::group::{Class, Group, State};

pub struct Core;

fn group_can_go_on(machine: &Machine, group: Fake, can_add_hw: bool) -> bool {
    let conflict = machine.exclusive.get()
        || group.is_exclusive() && !machine.active_list(group).borrow().is_empty();
    group.is_software() || can_add_hw && !conflict
}

fn event_to_rotate(machine: &'static Machine, is_task: bool) -> Option<Fake> {
    let ctx = machine.context(is_task);
    if machine.epc(is_task).is_none() || !ctx.waiting.take() {
        return None;
    }
    let here = |cpu| !is_task || cpu == machine.task_cpu.get();
    let first_in_tree = (machine.groups_of(is_task, Class::Flexible).into_iter())
        .filter(|group| group.cpu().is_none_or(here))
        .min_by_key(|group| (group.cpu(), group.cgroup_id(), group.0.group_index.get()));
    let active = ctx.active[Class::Flexible as usize].borrow();
    active.first().copied().or(first_in_tree)
}

impl Scheduler for Core {
    fn sched_in(&self, machine: &'static Machine, is_task: bool, class: Class) {
        let mut groups = machine.groups_of(is_task, class);
        groups.retain(|&group| machine.filter_match(group));
        if groups.is_empty() || !machine.link(is_task) {
            return;
        }
        groups.sort_by_key(|group| group.0.group_index.get());
        let mut can_add_hw = true;
        for group in groups {
            if group.state() != State::Off && group_can_go_on(machine, group, can_add_hw) {
                machine.group_sched_in(group);
            }
            if group.state() == State::Inactive {
                can_add_hw = false;
                if class == Class::Pinned {
                    machine.pinned_group_error(group);
                } else {
                    machine.context(is_task).waiting.set(true);
                    machine.start_timer();
                }
            }
        }
    }

    fn rotate(&self, machine: &'static Machine) -> Option<u64> {
        let [cpu, task] = [false, true].map(|is_task| event_to_rotate(machine, is_task));
        let moves_task = machine.epc(true).is_some() && cpu.or(task).is_some();
        if moves_task {
            machine.sched_out(true, Class::Flexible);
        }
        if let Some(group) = cpu {
            machine.sched_out(false, Class::Flexible);
            machine.send_to_back(group);
            self.sched_in(machine, false, Class::Flexible);
        }
        if let Some(group) = task.filter(|_| !machine.held.get()) {
            machine.send_to_back(group);
        }
        if moves_task {
            self.sched_in(machine, true, Class::Flexible);
        }
        Some(INTERVAL)
    }
}
