// SPDX-License-Identifier: GPL-2.0

//! A naive model of the C core's decisions: no index, no cache, and no early stop.

use crate::{
    fake::{fits, Spec, Target},
    strategies::Step,
};

struct Entry {
    spec: Spec,
    ticket: u64,
    open: bool,
    enabled: bool,
}

/// One of the four priorities: whether it is the task's, and whether it is pinned.
type List = (bool, bool);
const LISTS: [List; 4] = [(false, true), (true, true), (false, false), (true, false)];

#[derive(Default)]
pub struct Core {
    groups: Vec<Entry>,
    /// In the order placed.
    pub active: Vec<usize>,
    pub waiting: [bool; 2],
    ticket: u64,
    task_is_out: bool,
    cpu: u32,
    cgroup: usize,
    held: bool,
}

impl Core {
    fn list(&self, id: usize) -> List {
        (self.groups[id].spec.is_task(), self.groups[id].spec.pinned)
    }

    fn runs_here(&self, id: usize) -> bool {
        let spec = self.groups[id].spec;
        !(spec.is_task() && self.task_is_out) && spec.runs_in(self.cpu, self.cgroup)
    }

    fn members(&self, list: List) -> Vec<usize> {
        let mut ids: Vec<_> = (0..self.groups.len()).collect();
        ids.retain(|&id| self.groups[id].open && self.list(id) == list);
        ids.sort_by_key(|&id| self.groups[id].ticket);
        ids
    }

    pub fn active_in(&self, list: List) -> Vec<usize> {
        self.active
            .iter()
            .copied()
            .filter(|&id| self.list(id) == list)
            .collect()
    }

    fn sched_out(&mut self, list: List) {
        let leaving = self.active_in(list);
        self.active.retain(|id| !leaving.contains(id));
        self.waiting[usize::from(list.0)] &= list.1;
    }

    fn sched_in(&mut self, list: List) {
        let mut can_add = true;
        for id in self.members(list) {
            let spec = self.groups[id].spec;
            if !self.groups[id].enabled || !self.runs_here(id) {
                continue;
            }
            let on = || self.active.iter().map(|&id| self.groups[id].spec);
            let conflict = on().any(|other| other.exclusive)
                || spec.exclusive && !self.active_in(list).is_empty();
            if spec.size == 0 || can_add && !conflict && fits(on().chain([spec])) {
                self.active.push(id);
            } else {
                can_add = false;
                self.groups[id].enabled = !spec.pinned;
                self.waiting[usize::from(list.0)] |= !spec.pinned;
            }
        }
    }

    fn redo(&mut self, lists: &[List]) {
        lists.iter().for_each(|&list| self.sched_out(list));
        lists.iter().for_each(|&list| self.sched_in(list));
    }

    fn enable(&mut self, id: usize) {
        if self.groups[id].open && !self.groups[id].enabled {
            self.groups[id].enabled = true;
            if self.runs_here(id) {
                let first = LISTS
                    .iter()
                    .position(|&list| list == self.list(id))
                    .unwrap();
                self.redo(&LISTS[first..]);
            }
        }
    }

    fn disable(&mut self, id: usize) {
        self.groups[id].enabled = false;
        self.active.retain(|&other| other != id);
    }

    fn next_ticket(&mut self) -> u64 {
        self.ticket += 1;
        self.ticket
    }

    fn next_to_rotate(&mut self, task: bool) -> Option<usize> {
        if !std::mem::take(&mut self.waiting[usize::from(task)]) {
            return None;
        }
        let place_in_tree = |&id: &usize| match self.groups[id].spec.target {
            Target::Task(None) | Target::Cpu => Some((0, id)),
            Target::Task(Some(cpu)) => (cpu == self.cpu).then_some((1, id)),
            Target::Cgroup(cgroup) => Some((cgroup + 1, id)),
        };
        let members = self.members((task, false));
        let first = members
            .iter()
            .filter_map(place_in_tree)
            .min_by_key(|place| place.0);
        self.active_in((task, false))
            .first()
            .copied()
            .or(first.map(|place| place.1))
    }

    fn tick(&mut self) {
        let (cpu, task) = (self.next_to_rotate(false), self.next_to_rotate(true));
        for id in cpu
            .into_iter()
            .chain(task.filter(|_| !self.held))
            .collect::<Vec<_>>()
        {
            self.groups[id].ticket = self.next_ticket();
        }
        if cpu.is_some() || task.is_some() {
            self.redo(&LISTS[if cpu.is_some() { 2 } else { 3 }..]);
        }
    }

    fn task_out(&mut self) {
        self.task_is_out = true;
        self.redo(&[(true, true), (true, false)]);
    }

    pub fn apply(&mut self, step: Step) {
        let count = self.groups.len();
        match step {
            Step::Open(spec) => {
                let ticket = self.next_ticket();
                self.groups.push(Entry {
                    spec,
                    ticket,
                    open: true,
                    enabled: false,
                });
                self.enable(count);
            }
            Step::Close(_) | Step::Enable(_) | Step::Disable(_) if count == 0 => {}
            Step::Close(id) => {
                self.disable(id % count);
                self.groups[id % count].open = false;
            }
            Step::Enable(id) => self.enable(id % count),
            Step::Disable(id) => self.disable(id % count),
            Step::Map(..) => {}
            Step::TaskOut => self.task_out(),
            Step::TaskIn(cpu) => {
                self.task_out();
                (self.task_is_out, self.cpu) = (false, cpu);
                self.redo(
                    &LISTS[if self.members((true, true)).is_empty() {
                        3
                    } else {
                        1
                    }..],
                );
            }
            Step::Cgroup(cgroup) => {
                self.task_out();
                let changed = std::mem::replace(&mut self.cgroup, cgroup) != cgroup;
                let counts = |g: &Entry| g.enabled && matches!(g.spec.target, Target::Cgroup(_));
                if changed && self.groups.iter().any(counts) {
                    self.redo(&[(false, true), (false, false)]);
                }
            }
            Step::Hold(held) => self.held = held,
            Step::Tick => self.tick(),
        }
    }
}
