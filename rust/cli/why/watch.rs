// SPDX-License-Identifier: GPL-2.0

//! Looking at events several times, since one that takes turns may be counting at any one look.

use crate::{
    directory::Directory,
    machine::{
        event::{Event, Owner, Target},
        module::{self, Module},
        process, Machine,
    },
    problem::{Problem, Result},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

/// What has been seen of one event.
pub struct Record {
    /// As first seen, with the latest figures. Its group and its owner are lost as a tool ends.
    pub event: Event,
    /// How often it had each.
    pub statuses: BTreeMap<String, u32>,
    pub looks: RangeInclusive<u32>,
    /// Its figures show that it waited between two looks.
    pub has_waited: bool,
    /// The question is about this one. The others may be in its way.
    pub is_asked: bool,
}

pub struct Watch<'a> {
    machine: &'a Machine,
    looks: u32,
    /// By ID.
    pub records: BTreeMap<u64, Record>,
    pub directory: Directory<'a>,
    /// Why only the events that have a descriptor were seen.
    pub limit: Option<Problem>,
}

impl<'a> Watch<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self {
            machine,
            looks: 0,
            records: BTreeMap::new(),
            directory: Directory::new(machine),
            limit: None,
        }
    }

    /// Notes every event, and asks about those that `processes` opened, hold or are watched by.
    /// Notes none if `module` has stopped scheduling, as it does not know of the waits under C.
    pub fn look(&mut self, module: &Module, processes: &BTreeSet<u32>) -> Result<()> {
        let machine = self.machine;
        let events_of = |pid: &u32| process::events(machine, *pid);
        let held: Vec<_> = processes.iter().flat_map(events_of).collect();
        let held_ids: BTreeSet<_> = held.iter().map(|event| event.id).collect();
        // The table lacks the events of an unplugged CPU, and knows more of all others.
        let (events, limit) = match module::events(machine) {
            Ok(table) => ([table, held], None),
            Err(problem) => {
                let others = &process::all(machine) - processes;
                let of_others = others.iter().flat_map(events_of).collect();
                ([held, of_others], Some(problem))
            }
        };
        module.check_still_attached(machine)?;
        self.limit = limit.or(self.limit.take());
        let threads = processes
            .iter()
            .flat_map(|&pid| process::threads(machine, pid));
        let tasks: BTreeSet<_> = threads.chain(processes.iter().copied()).collect();
        processes
            .iter()
            .for_each(|&pid| self.directory.refresh(pid));

        self.looks += 1;
        for event in events.into_iter().flatten() {
            let is_asked = held_ids.contains(&event.id)
                || matches!(event.owner, Owner::Process(pid) if tasks.contains(&pid))
                || matches!(event.target, Target::Task(pid) if tasks.contains(&pid));
            self.note(event, is_asked);
        }
        Ok(())
    }

    fn note(&mut self, event: Event, is_asked: bool) {
        let record = self.records.entry(event.id).or_insert_with(|| {
            self.directory.learn(event.owner, &event.target);
            Record {
                event: event.clone(),
                statuses: BTreeMap::new(),
                looks: self.looks..=0,
                has_waited: false,
                is_asked,
            }
        });
        // One look may meet an event in the table and behind several descriptors.
        if *record.looks.end() == self.looks {
            return;
        }
        record.looks = *record.looks.start()..=self.looks;
        record.is_asked |= is_asked;
        record.has_waited |= event.longest_wait_us > record.event.longest_wait_us
            || (event.longest_wait_us > 0 && event.share < record.event.share);
        record.event.kind = event.kind.or(record.event.kind);
        record.event.share = event.share;
        record.event.longest_wait_us = record.event.longest_wait_us.max(event.longest_wait_us);
        *record.statuses.entry(event.status).or_default() += 1;
    }

    pub fn has_asked(&self) -> bool {
        self.records.values().any(|record| record.is_asked)
    }

    /// Asks about the events that count for a cgroup that the task is in.
    pub fn ask_about_cgroups_of(&mut self, pid: u32) {
        self.directory.refresh(pid);
        let Some(home) = self.directory.cgroup(&Target::Task(pid)) else {
            return;
        };
        for record in self.records.values_mut() {
            let Event { target, owner, .. } = &record.event;
            let cgroup = self.directory.cgroup(target);
            record.is_asked |= match target {
                Target::Cgroup { .. } => cgroup.is_some_and(|it| home.starts_with(it)),
                _ => *owner == Owner::CgroupEvents,
            };
        }
    }
}
