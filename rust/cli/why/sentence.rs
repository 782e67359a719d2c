// SPDX-License-Identifier: GPL-2.0

//! The words for a cause, and for what would help.

use super::{
    line::{Cause, Finding, Line},
    rivals::Rivals,
};
use crate::{
    directory::{Directory, Who},
    machine::{
        event::{Owner, Target, RDT_PMU},
        module::Module,
    },
    text,
};

/// How many owners, events or tasks a sentence names. The JSON has all.
const NAMED: usize = 4;

pub struct Explanation<'a> {
    pub line: &'a Line<'a>,
    pub finding: Finding<'a>,
    pub rivals: Rivals,
    pub module: &'a Module,
    pub directory: &'a Directory<'a>,
}

impl Explanation<'_> {
    pub fn name(&self) -> String {
        self.directory.pmus.name(&self.line.event.attr)
    }

    pub fn sentence(&self) -> String {
        let mut sentence = format!("{} {} {}", self.name(), self.place(), self.state());
        let rival = |(who, events): (&Who, &Vec<String>)| {
            format!("{} with {}", who.text(), text::list(events, NAMED))
        };
        let mut rivals: Vec<_> = self.rivals.iter().take(NAMED).map(rival).collect();
        if self.rivals.len() > NAMED {
            rivals.push(format!("{} more", self.rivals.len() - NAMED));
        }
        if !rivals.is_empty() {
            sentence += &format!("; in the way: {}", rivals.join(", and "));
        }
        match self.help().as_slice() {
            [] => sentence + ".",
            remedies => format!("{sentence}; to help, {}.", remedies.join(", or ")),
        }
    }

    pub fn tasks(&self) -> Vec<Who> {
        let task = |target: &&Target| match target {
            Target::Task(pid) => Some(self.directory.process(*pid)),
            _ => None,
        };
        self.line.targets.iter().filter_map(task).collect()
    }

    fn place(&self) -> String {
        let tasks: Vec<_> = self.tasks().iter().map(Who::text).collect();
        let mut parts = Vec::new();
        if !tasks.is_empty() {
            parts.push(format!("of {}", text::list(&tasks, 2)));
        }
        if self.line.event.owner == Owner::CgroupEvents {
            parts.push("of cgroup_events".into());
        }
        if let Some(cgroup) = self.directory.cgroup_name(&self.line.event.target) {
            parts.push(format!("in cgroup {cgroup}"));
        }
        if !self.finding.cpus.is_empty() {
            parts.push(format!("on {}", text::cpus(&self.finding.cpus)));
        }
        parts.join(" ")
    }

    fn is_of_rdt(&self) -> bool {
        self.line.event.pmu == RDT_PMU
    }

    /// The counters that its group takes.
    fn group_size(&self) -> usize {
        self.line
            .group
            .iter()
            .filter(|attr| attr.needs_counter())
            .count()
    }

    fn state(&self) -> String {
        let Finding {
            cause,
            share,
            longest_wait_us,
            ..
        } = self.finding;
        let counted = match share {
            ..0.05 if cause == Cause::Disabled => "was not seen to count".into(),
            ..0.05 => "has not counted".into(),
            // A throttled event stays active, so its times do not show what it lost.
            99.95.. => "is not counting all the time".into(),
            _ => format!("has counted {share:.1}% of the time"),
        };
        let it = match self.group_size() {
            0 | 1 => "it".into(),
            size => format!("its group of {size}"),
        };
        let wait = match longest_wait_us {
            0 => String::new(),
            us @ ..1_000_000 => format!(", with waits of up to {:.1} ms", us as f64 / 1e3),
            us => format!(", with waits of up to {:.1} s", us as f64 / 1e6),
        };
        let reason = match cause {
            Cause::Disabled | Cause::Counting => {
                "it or its group's leader was disabled at each look".into()
            }
            Cause::Idle(_) if self.line.is_of_tasks() && self.line.cpus.is_empty() => {
                "its task has not run where it can count".into()
            }
            Cause::Idle(_) if self.line.is_of_tasks() => "its task has not run there".into(),
            Cause::Idle(_) => "no task of the cgroup has run there".into(),
            Cause::Elsewhere => "its task also ran on CPUs that it does not cover".into(),
            Cause::Earlier if self.is_of_rdt() => {
                format!("{it} was not measured earlier{wait}, but was not seen to wait now")
            }
            Cause::Turns if self.is_of_rdt() => {
                format!("{it} takes turns with other events of {RDT_PMU}, or with resctrl's groups{wait}")
            }
            Cause::Earlier => format!(
                "{it} had to wait for a counter earlier{wait}, but was not seen to wait now"
            ),
            Cause::Turns if self.module.setting("rotation") == "off" => {
                format!("the counters are taken and rotation is off, so {it} gets no turn")
            }
            Cause::Turns => format!("{it} takes turns on the counters{wait}"),
            Cause::Unknown(status) => format!("its status is {}", text::escape(status.as_bytes())),
            Cause::NoRmid => "it waits for an RMID".into(),
            Cause::BehindCpu => format!("CPU-wide or cgroup events take the counters before {it}"),
            Cause::Exclusive if self.line.is_exclusive() => {
                format!("{it} is exclusive and other events are on the PMU")
            }
            Cause::Exclusive => "an exclusive group has the PMU".into(),
            Cause::BehindPinned => format!("pinned events hold counters that {it} needs"),
            Cause::CannotFit => format!("the driver refuses {it} even on an empty PMU"),
            Cause::Throttled => "the kernel throttles it for too many interrupts".into(),
            Cause::Unplugged => "its CPU is or was offline".into(),
            Cause::InError if self.line.is_pinned() => format!("{it} is pinned and did not fit"),
            Cause::InError => "it is in the error state".into(),
        };
        format!("{counted}, because {reason}")
    }

    /// Each of these would do.
    pub fn help(&self) -> Vec<&'static str> {
        let is = |name, value| self.module.setting(name) == value;
        let is_rival = |who| self.rivals.contains_key(&who);
        let is_fair = is("policy", "fair");
        let split = (self.group_size() > 1, "split the group");
        let watchdog = (
            is_rival(Who::Watchdog),
            "run \"sysctl kernel.nmi_watchdog=0\"",
        );
        let list = (is_rival(Who::CgroupEvents), "shorten cgroup_events");
        let share = (
            !self.module.shares_counters(),
            "let like events share counters with policy=fair and sharing=on",
        );
        let yields_to_tasks = self.module.lets_tasks_precede() && !self.line.is_of_tasks();
        let has_twin = self
            .rivals
            .values()
            .any(|names| names.contains(&self.name()));
        let only_watchdog = watchdog.0 && self.rivals.len() == 1;
        let remedies: &[(bool, &str)] = match self.finding.cause {
            Cause::Disabled => &[
                (true, "have the tool enable it"),
                (true, "watch for longer"),
            ],
            Cause::Counting | Cause::Idle(_) | Cause::Earlier => &[],
            Cause::Elsewhere => &[
                (true, "open it on those CPUs too"),
                (true, "keep the task off them"),
            ],
            Cause::Turns if self.is_of_rdt() => &[
                (is("rotation", "off"), "set rotation=on"),
                (true, "monitor fewer targets at once"),
            ],
            Cause::Turns => &[
                (is("rotation", "off"), "set rotation=on"),
                (yields_to_tasks, "lower /sys/kernel/rust_perf/task_share"),
                (true, "count fewer kinds of event at once"),
                list,
                watchdog,
                share,
            ],
            Cause::Unknown(_) => &[(true, "look that up in the manual of the module")],
            Cause::NoRmid => &[(true, "monitor fewer targets at once")],
            Cause::BehindCpu => &[
                (is_fair, "raise /sys/kernel/rust_perf/task_share"),
                (!is_fair, "set policy=fair and raise task_share"),
                list,
                (share.0 && has_twin, share.1),
                (true, "close some of those events"),
            ],
            Cause::Exclusive if self.line.is_exclusive() => &[(true, "drop its :e")],
            Cause::Exclusive => &[(true, "close that group"), (true, "drop its :e")],
            Cause::BehindPinned => &[
                split,
                watchdog,
                (!only_watchdog, "close or unpin those events"),
            ],
            Cause::CannotFit => &[split, (true, "stop whatever else uses the PMU")],
            Cause::Throttled => &[
                (true, "sample with a longer period or a lower frequency"),
                (true, "raise kernel.perf_event_max_sample_rate"),
            ],
            Cause::Unplugged if self.line.is_of_tasks() => &[(true, "bring the CPU online")],
            Cause::Unplugged => &[(true, "bring the CPU online and open the event again")],
            Cause::InError if self.line.is_pinned() => {
                &[(true, "pin fewer events and enable it again")]
            }
            Cause::InError => &[(true, "open it again")],
        };
        remedies
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|&(_, words)| words)
            .collect()
    }
}
