// SPDX-License-Identifier: GPL-2.0

//! What an event is: what it counts, for what, and for whom.

use crate::perf::{
    event::Event,
    origin::{Modifiers, Owner},
};
use core::fmt::{self, Display, Write};

/// A name that was copied while its owner was locked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Name([u8; 40]);

impl Name {
    const EMPTY: Self = Self([0; 40]);

    fn new(text: impl Iterator<Item = u8>) -> Self {
        let mut name = Self::EMPTY;
        name.0
            .iter_mut()
            .zip(text)
            .for_each(|(to, from)| *to = from);
        name
    }
}

impl Display for Name {
    /// Users name their cgroups, so keep them from forging columns or control sequences.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.0.iter().take_while(|&&byte| byte != 0);
        bytes.try_for_each(|&b| f.write_char(if b.is_ascii_graphic() { b.into() } else { '?' }))
    }
}

/// What an event measures.
pub(super) enum Target {
    Cpu,
    Task(i32),
    Cgroup(Name),
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Task(pid) => write!(f, "task:{pid}"),
            Self::Cgroup(Name([0, ..])) => f.write_str("cgroup:/"),
            Self::Cgroup(name) => write!(f, "cgroup:{name}"),
        }
    }
}

/// Shows `None` as the word.
pub(super) struct Or<T>(pub(super) Option<T>, pub(super) &'static str);

impl<T: Display> Display for Or<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str(self.1),
        }
    }
}

/// `attr.type`, as it was asked for, and `attr.config`.
pub(super) struct Config(u32, u64);

impl Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:#x}", self.0, self.1)
    }
}

impl Display for Modifiers {
    /// Perf's letters, and `s` for a sampler.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let some_levels = !(self.user && self.kernel && self.hypervisor);
        let letters = [
            (some_levels && self.user, 'u'),
            (some_levels && self.kernel, 'k'),
            (some_levels && self.hypervisor, 'h'),
            (self.pinned, 'D'),
            (self.exclusive, 'e'),
            (self.sampling, 's'),
        ];
        let mut letters = letters.iter().filter(|(holds, _)| *holds).peekable();
        match letters.peek() {
            Some(_) => letters.try_for_each(|&(_, letter)| f.write_char(letter)),
            None => f.write_char('-'),
        }
    }
}

impl Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Process(pid) => pid.fmt(f),
            Self::Kernel => f.write_str("kernel"),
            Self::CgroupEvents => f.write_str("cgroup_events"),
            Self::Gone => f.write_char('-'),
        }
    }
}

pub(super) struct Subject {
    pub(super) id: u64,
    pub(super) group: u64,
    pub(super) pmu: Or<Name>,
    pub(super) cpu: Or<u32>,
    pub(super) target: Target,
    pub(super) config: Config,
    pub(super) modifiers: Modifiers,
    pub(super) cgroup_id: Or<u64>,
}

impl Subject {
    /// `pid` names the target, if that is a task.
    pub(super) fn of(event: Event<'_>, pid: i32) -> Self {
        let target = match event.cgroup() {
            Some(cgroup) => {
                let mut name = Name::EMPTY;
                cgroup.copy_name(&mut name.0);
                Target::Cgroup(name)
            }
            None if event.context().is_task() => Target::Task(pid),
            None => Target::Cpu,
        };
        let pmu = Name::new(event.pmu_name());
        Self {
            id: event.id(),
            group: event.leader().map_or(event, |leader| leader.event()).id(),
            pmu: Or((pmu != Name::EMPTY).then_some(pmu), "-"),
            cpu: Or(event.cpu(), "any"),
            target,
            config: Config(event.orig_type(), event.config()),
            modifiers: event.modifiers(),
            cgroup_id: Or(event.cgroup().map(|cgroup| cgroup.id()), "-"),
        }
    }
}
