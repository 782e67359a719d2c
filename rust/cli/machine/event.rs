// SPDX-License-Identifier: GPL-2.0

//! One perf event, from a row of a table in debugfs or from its fdinfo.

use super::{field, number};

pub const HARDWARE: u32 = 0;
pub const SOFTWARE: u32 = 1;
pub const TRACEPOINT: u32 = 2;
pub const CACHE: u32 = 3;
pub const RAW: u32 = 4;
pub const BREAKPOINT: u32 = 5;

/// The PMU that has RMIDs in place of counters.
pub const RDT_PMU: &str = "rust_rdt";

/// The `total_bytes` of a listed `rust_rdt/total_bytes/`. `None` for an event of another PMU.
pub fn bandwidth(name: &str) -> Option<&str> {
    Some(name.strip_prefix(RDT_PMU)?.trim_matches('/'))
}

/// What an event counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attr {
    pub type_: u32,
    pub config: u64,
    pub modifiers: String,
}

impl Attr {
    fn parse(event: &str, modifiers: &str) -> Option<Self> {
        let (type_, config) = event.split_once(':')?;
        Some(Self {
            type_: type_.parse().ok()?,
            config: number(config)?,
            modifiers: modifiers
                .chars()
                .filter(char::is_ascii_alphabetic)
                .collect(),
        })
    }

    pub fn is_pinned(&self) -> bool {
        self.modifiers.contains('D')
    }

    pub fn is_exclusive(&self) -> bool {
        self.modifiers.contains('e')
    }

    pub fn is_sampler(&self) -> bool {
        self.modifiers.contains('s')
    }

    pub fn needs_counter(&self) -> bool {
        !matches!(self.type_, SOFTWARE | TRACEPOINT | BREAKPOINT)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Cpu,
    Task(u32),
    /// `name` is the end of the path, cut short. `id` is the folder's inode.
    Cgroup {
        name: String,
        id: Option<u64>,
    },
}

impl Target {
    fn parse(text: &str, cgroup_id: &str) -> Option<Self> {
        match text.split_once(':') {
            // The context of a task that has exited has no PID.
            Some(("task", pid)) => Some(Self::Task(pid.parse().unwrap_or(0))),
            Some(("cgroup", name)) => Some(Self::Cgroup {
                name: name.into(),
                id: cgroup_id.parse().ok(),
            }),
            _ => (text == "cpu").then_some(Self::Cpu),
        }
    }
}

/// Who opened an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Process(u32),
    Kernel,
    CgroupEvents,
    Gone,
}

impl Owner {
    fn parse(text: &str) -> Self {
        match text {
            "kernel" => Self::Kernel,
            "cgroup_events" => Self::CgroupEvents,
            _ => text.parse().map_or(Self::Gone, Self::Process),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub id: u64,
    /// The ID of its leader.
    pub group: u64,
    pub pmu: String,
    pub cpu: Option<u32>,
    pub target: Target,
    pub attr: Attr,
    pub owner: Owner,
    pub status: String,
    /// The percentage of its enabled time for which it has counted.
    pub share: f64,
    pub longest_wait_us: u64,
    /// Events of one kind can share a counter.
    pub kind: Option<u64>,
    /// The name of the shared counter that it is on.
    pub counter: Option<String>,
}

impl Event {
    pub fn from_row(row: &str) -> Option<Self> {
        let words: Vec<_> = row.split_whitespace().collect();
        let &[id, pmu, cpu, target, event, group, status, share, wait, _shared, kind, counter] =
            words.first_chunk()?;
        let &[modifiers, owner, cgroup_id] = words.get(12..)?.first_chunk()?;
        Some(Self {
            id: id.parse().ok()?,
            group: group.parse().ok()?,
            pmu: pmu.into(),
            cpu: cpu.parse().ok(),
            target: Target::parse(target, cgroup_id)?,
            attr: Attr::parse(event, modifiers)?,
            owner: Owner::parse(owner),
            status: status.into(),
            share: percentage(share)?,
            longest_wait_us: wait.parse().ok()?,
            kind: number(kind),
            counter: (counter != "-").then(|| counter.into()),
        })
    }

    /// fdinfo names no owner, so the process that has the descriptor stands for it.
    pub fn from_fdinfo(text: &str, holder: u32) -> Option<Self> {
        let get = |key: &str| field(text, &format!("rust_perf.{key}"));
        Some(Self {
            id: get("id")?.parse().ok()?,
            group: get("group")?.parse().ok()?,
            pmu: get("pmu")?.into(),
            cpu: get("cpu")?.parse().ok(),
            target: Target::parse(get("target")?, get("cgroup_id")?)?,
            attr: Attr::parse(get("event")?, get("modifiers")?)?,
            owner: Owner::Process(holder),
            status: get("status")?.into(),
            share: percentage(get("share")?)?,
            longest_wait_us: get("longest_wait_us")?.parse().ok()?,
            kind: None,
            counter: None,
        })
    }
}

fn percentage(text: &str) -> Option<f64> {
    let value: f64 = text.strip_suffix('%')?.parse().ok()?;
    value.is_finite().then_some(value)
}
