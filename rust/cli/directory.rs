// SPDX-License-Identifier: GPL-2.0

//! Names for the owners and the targets of events.

use crate::{
    machine::{
        cgroups,
        event::{Attr, Owner, Target, HARDWARE},
        module,
        names::Pmus,
        process::{self, Task},
        Machine,
    },
    text,
};
use serde_json::{json, Value};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

/// Remembers tasks and cgroups, so that it can still name them when they have gone.
pub struct Directory<'a> {
    machine: &'a Machine,
    pub pmus: Pmus,
    tasks: HashMap<u32, Option<Task>>,
    cgroups: HashMap<u64, Option<PathBuf>>,
    watchdog_is_on: bool,
}

/// An owner, as the operator knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Who {
    Watchdog,
    Kernel,
    CgroupEvents,
    Process { pid: u32, comm: Option<String> },
    Gone,
}

impl<'a> Directory<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self {
            machine,
            pmus: Pmus::read(machine),
            tasks: HashMap::new(),
            cgroups: HashMap::new(),
            watchdog_is_on: module::nmi_watchdog_is_on(machine),
        }
    }

    /// Looks up whatever is new of an event's owner and target.
    pub fn learn(&mut self, owner: Owner, target: &Target) {
        if let Owner::Process(pid) = owner {
            self.learn_task(pid);
        }
        match *target {
            Target::Task(pid) => self.learn_task(pid),
            Target::Cgroup { id: Some(id), .. } if !self.cgroups.contains_key(&id) => {
                let found = cgroups::paths(self.machine).into_iter();
                self.cgroups
                    .extend(found.map(|(id, path)| (id, Some(path))));
                self.cgroups.entry(id).or_default();
            }
            _ => {}
        }
    }

    fn learn_task(&mut self, pid: u32) {
        let machine = self.machine;
        self.tasks
            .entry(pid)
            .or_insert_with(|| process::task(machine, pid));
    }

    /// Looks again at a task, which may have another name or cgroup by now.
    pub fn refresh(&mut self, pid: u32) {
        if let Some(task) = process::task(self.machine, pid) {
            self.tasks.insert(pid, Some(task));
        }
    }

    pub fn task(&self, pid: u32) -> Option<&Task> {
        self.tasks.get(&pid)?.as_ref()
    }

    /// The cgroup that is the target, or that the target is in.
    pub fn cgroup(&self, target: &Target) -> Option<&Path> {
        match target {
            Target::Cpu => None,
            Target::Task(pid) => self.task(*pid)?.cgroup.as_deref(),
            Target::Cgroup { id, .. } => self.cgroups.get(id.as_ref()?)?.as_deref(),
        }
    }

    pub fn process(&self, pid: u32) -> Who {
        let comm = self.task(pid).map(|task| task.comm.clone());
        Who::Process { pid, comm }
    }

    pub fn who(&self, owner: Owner, attr: &Attr) -> Who {
        // On Intel the watchdog may count reference cycles, and on hybrids it names a PMU.
        let counts_cycles = attr.type_ == HARDWARE && matches!(attr.config as u32, 0 | 9);
        let is_like_watchdog = counts_cycles && attr.is_pinned() && attr.is_sampler();
        match owner {
            Owner::Kernel if self.watchdog_is_on && is_like_watchdog => Who::Watchdog,
            Owner::Kernel => Who::Kernel,
            Owner::CgroupEvents => Who::CgroupEvents,
            Owner::Process(pid) => self.process(pid),
            Owner::Gone => Who::Gone,
        }
    }

    /// A cgroup's path, or else what the module says of its name.
    pub fn cgroup_name(&self, target: &Target) -> Option<String> {
        let Target::Cgroup { name, .. } = target else {
            return None;
        };
        Some(text::path(self.cgroup(target).unwrap_or(name.as_ref())))
    }
}

impl Who {
    pub fn text(&self) -> String {
        match self {
            Self::Watchdog => "the NMI watchdog".into(),
            Self::Kernel => "the kernel".into(),
            Self::CgroupEvents => "cgroup_events".into(),
            Self::Process {
                pid,
                comm: Some(comm),
            } => format!("{comm} (pid {pid})"),
            Self::Process { pid: 0, .. } => "a task that has ended".into(),
            Self::Process { pid, .. } => format!("pid {pid}"),
            Self::Gone => "a process that has ended".into(),
        }
    }

    pub fn json(&self) -> Value {
        match self {
            Self::Watchdog => json!({"kind": "nmi-watchdog"}),
            Self::Kernel => json!({"kind": "kernel"}),
            Self::CgroupEvents => json!({"kind": "cgroup_events"}),
            Self::Process { pid, comm } => json!({"kind": "process", "pid": pid, "comm": comm}),
            Self::Gone => json!({"kind": "gone"}),
        }
    }
}
