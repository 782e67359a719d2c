// SPDX-License-Identifier: GPL-2.0

//! Who is in an event's way. The module gives the cause, and this picks the events that fit it.

use super::line::{Cause, Finding, Line};
use crate::{
    directory::{Directory, Who},
    machine::{event::Target, module::Module},
};
use std::collections::BTreeMap;

/// The names of each owner's events.
pub type Rivals = BTreeMap<Who, Vec<String>>;

pub fn find(
    line: &Line<'_>,
    finding: &Finding<'_>,
    all: &[Line<'_>],
    directory: &Directory<'_>,
    module: &Module,
) -> Rivals {
    let mut rivals = Rivals::new();
    // A pinned group is admitted only if it would fit without sharing.
    let can_share = module.shares_counters() && finding.cause != Cause::InError;
    let shared_kind = line.event.kind.filter(|_| can_share);
    let has_task_share = |other: &Line<'_>| {
        finding.cause == Cause::Turns && other.is_of_tasks() && module.lets_tasks_precede()
    };
    let is_rival = |other: &&Line<'_>| {
        let is_anywhere = finding.cpus.is_empty() || other.cpus.is_empty();
        other.competes
            && other.event.attr.needs_counter()
            && !other.pmus.is_disjoint(&finding.pmus)
            && other.looks.start() <= line.looks.end()
            && line.looks.start() <= other.looks.end()
            && (fits_cause(line, finding.cause, other) || has_task_share(other))
            && (is_anywhere || !other.cpus.is_disjoint(&finding.cpus))
            && other.leaders.is_disjoint(&line.leaders)
            && shared_kind.is_none_or(|kind| other.event.kind != Some(kind))
            // RMIDs are for all CPUs, and other counters for whatever runs on one.
            && (finding.cause == Cause::NoRmid || run_together(line, other, directory))
    };
    for Line { event, .. } in all.iter().filter(is_rival) {
        let names = rivals
            .entry(directory.who(event.owner, &event.attr))
            .or_default();
        let name = directory.pmus.name(&event.attr);
        if !names.contains(&name) {
            names.push(name);
        }
    }
    rivals
}

/// The order of priority is the CPU's pinned groups, the task's, the CPU's others, the task's.
fn fits_cause(line: &Line<'_>, cause: Cause<'_>, other: &Line<'_>) -> bool {
    let rank = |line: &Line<'_>| (!line.is_pinned(), line.is_of_tasks());
    match cause {
        Cause::BehindPinned => other.is_pinned(),
        Cause::BehindCpu => !other.is_of_tasks(),
        Cause::Exclusive => line.is_exclusive() || other.is_exclusive(),
        Cause::Turns | Cause::InError => rank(other) <= rank(line),
        Cause::NoRmid => other.targets != line.targets,
        _ => false,
    }
}

/// Whether targets of both can be on a CPU at one time.
fn run_together(line: &Line<'_>, other: &Line<'_>, directory: &Directory<'_>) -> bool {
    if line.is_of_tasks() && other.is_of_tasks() {
        return !line.targets.is_disjoint(&other.targets);
    }
    let covers = |outer: &Target, inner: &Target| {
        let paths = directory.cgroup(outer).zip(directory.cgroup(inner));
        !matches!(outer, Target::Task(_))
            && paths.is_none_or(|(outer, inner)| inner.starts_with(outer))
    };
    let meets = |a: &&Target| other.targets.iter().any(|b| covers(a, b) || covers(b, a));
    line.targets.iter().any(meets)
}
