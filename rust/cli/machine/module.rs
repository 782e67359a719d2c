// SPDX-License-Identifier: GPL-2.0

//! The module's files in sysfs and debugfs.

use super::{event::Event, mounts, read_text, Machine};
use crate::problem::{Problem, Result};
use rustix::io::Errno;
use std::{fs, io::ErrorKind, os::unix::fs::MetadataExt};

const SYSFS: &str = "sys/kernel/rust_perf";
const SETTINGS: [&str; 5] = [
    "policy",
    "rotation",
    "sharing",
    "task_share",
    "cgroup_events",
];

pub struct Module {
    /// Tells one load from the next.
    pub load: Option<u64>,
    pub state: String,
    pub settings: Vec<(&'static str, String)>,
}

impl Module {
    pub fn read(machine: &Machine) -> Result<Self> {
        Ok(Self::read_with(machine, |_| ())?.0)
    }

    /// Also runs `gather`, and fails unless the module's files were all there meanwhile.
    pub fn read_with<T>(machine: &Machine, gather: impl FnOnce(&Self) -> T) -> Result<(Self, T)> {
        let folder = machine.path(SYSFS);
        let setting = |name| Some((name, read_text(&folder.join(name)).ok()?));
        let module = Self {
            load: load(machine),
            state: settled_state(machine)?,
            settings: SETTINGS.into_iter().filter_map(setting).collect(),
        };
        let gathered = gather(&module);
        module.state_now(machine)?;
        Ok((module, gathered))
    }

    /// Fails if it has been removed since it was read, even if it is back.
    fn state_now(&self, machine: &Machine) -> Result<String> {
        let state = settled_state(machine)?;
        match load(machine) == self.load {
            true => Ok(state),
            false => Err(Problem::Changing),
        }
    }

    pub fn check_attached(&self) -> Result<()> {
        check_attached(&self.state)
    }

    /// Fails unless it has scheduled events without a break since it was read.
    pub fn check_still_attached(&self, machine: &Machine) -> Result<()> {
        check_attached(&self.state_now(machine)?)
    }

    pub fn setting(&self, name: &str) -> &str {
        let found = self.settings.iter().find(|(key, _)| *key == name);
        found.map_or("", |(_, value)| value)
    }

    /// Whether like events take one counter between them.
    pub fn shares_counters(&self) -> bool {
        self.setting("policy") == "fair" && self.setting("sharing") == "on"
    }

    /// Whether a task's flexible events sometimes go before the CPU's.
    pub fn lets_tasks_precede(&self) -> bool {
        self.setting("policy") == "fair" && self.setting("task_share") != "0"
    }

    /// The events that are counted in every cgroup.
    pub fn listed(&self) -> Vec<String> {
        let names = self.setting("cgroup_events").split_terminator(',');
        names.map(Into::into).collect()
    }
}

fn check_attached(state: &str) -> Result<()> {
    match state {
        "attached" => Ok(()),
        // Only older modules say so.
        "detached" => Err(Problem::Changing),
        state => Err(Problem::NotAttached(state.into())),
    }
}

/// sysfs gives each new folder a new inode number.
fn load(machine: &Machine) -> Option<u64> {
    Some(fs::metadata(machine.path(SYSFS)).ok()?.ino())
}

/// The files come and go one by one, and only a live module has them all.
fn settled_state(machine: &Machine) -> Result<String> {
    match read_text(&machine.path("sys/module/rust_perf/initstate")) {
        Ok(phase) if phase != "live" => Err(Problem::Changing),
        _ => read(machine, "state"),
    }
}

fn read(machine: &Machine, name: &str) -> Result<String> {
    let path = machine.path(SYSFS).join(name);
    read_text(&path).map_err(|error| match error.kind() {
        ErrorKind::NotFound if machine.path("sys/module/rust_perf").exists() => Problem::Changing,
        ErrorKind::NotFound => Problem::NotLoaded,
        _ if Errno::from_io_error(&error) == Some(Errno::NODEV) => Problem::Changing,
        _ => Problem::file("read", &path, error),
    })
}

pub fn stats(machine: &Machine) -> Result<Vec<(String, u64)>> {
    let parse = |line: &str| {
        let mut words = line.split_whitespace();
        Some((words.next()?.into(), words.next()?.parse().ok()?))
    };
    Ok(read(machine, "stats")?.lines().filter_map(parse).collect())
}

fn table(machine: &Machine, name: &str) -> Result<String> {
    if !machine.is_root() {
        return Err(Problem::NotRoot);
    }
    for mount in mounts::of_kind(machine, "debugfs") {
        let path = mount.folder.join("rust_perf").join(name);
        match read_text(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            result => return result.map_err(|error| Problem::file("read", &path, error)),
        }
    }
    Err(Problem::NoDebugfs)
}

/// Every event on the machine.
pub fn events(machine: &Machine) -> Result<Vec<Event>> {
    Ok(table(machine, "events")?
        .lines()
        .filter_map(Event::from_row)
        .collect())
}

/// An event that holds a counter, or waits for one.
pub struct Claim {
    pub cpu: u32,
    pub holds: bool,
    pub event: Event,
}

pub fn claims(machine: &Machine) -> Result<Vec<Claim>> {
    let mut cpu = None;
    let parse = |line: &str| {
        let (first, rest) = line.trim().split_once(' ')?;
        if let Some(number) = first.strip_prefix("cpu") {
            cpu = number.parse().ok();
            return None;
        }
        Some(Claim {
            cpu: cpu?,
            holds: first == "holds",
            event: Event::from_row(rest)?,
        })
    };
    Ok(table(machine, "counters")?
        .lines()
        .filter_map(parse)
        .collect())
}

pub fn nmi_watchdog_is_on(machine: &Machine) -> bool {
    read_text(&machine.path("proc/sys/kernel/nmi_watchdog")).is_ok_and(|value| value == "1")
}
