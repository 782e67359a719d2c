// SPDX-License-Identifier: GPL-2.0

//! Processes, which may end at any moment. A user other than root is told only of their own.

use super::{entries, event::Event, field, read_text, Machine};
use crate::text;
use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug)]
pub struct Task {
    /// The PID of its thread group.
    pub process: u32,
    pub comm: String,
    pub cgroup: Option<PathBuf>,
}

fn folder(machine: &Machine, pid: u32) -> PathBuf {
    machine.path(format!("proc/{pid}"))
}

fn numbers_in(folder: &Path) -> impl Iterator<Item = u32> {
    entries(folder).filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The task's `status`, if the user may know of it.
fn status(machine: &Machine, pid: u32) -> Option<String> {
    let text = read_text(&folder(machine, pid).join("status")).ok()?;
    let uid: u32 = field(&text, "Uid")?
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    (machine.is_root() || uid == machine.uid).then_some(text)
}

pub fn exists(machine: &Machine, pid: u32) -> bool {
    folder(machine, pid).exists()
}

/// A process can be the user's and yet keep its descriptors from them, as one with file
/// capabilities does.
pub fn can_inspect(machine: &Machine, pid: u32) -> bool {
    status(machine, pid).is_some() && fs::read_dir(folder(machine, pid).join("fd")).is_ok()
}

pub fn task(machine: &Machine, pid: u32) -> Option<Task> {
    let process = field(&status(machine, pid)?, "Tgid")?.parse().ok()?;
    let comm = fs::read(folder(machine, pid).join("comm")).ok()?;
    let cgroups = fs::read(folder(machine, pid).join("cgroup")).unwrap_or_default();
    let mut lines = cgroups.split(|&byte| byte == b'\n');
    let cgroup = lines.find_map(|line| line.strip_prefix(b"0::"));
    Some(Task {
        process,
        comm: text::escape(comm.strip_suffix(b"\n").unwrap_or(&comm)),
        cgroup: cgroup.map(|path| OsStr::from_bytes(path).into()),
    })
}

pub fn all(machine: &Machine) -> BTreeSet<u32> {
    numbers_in(&machine.path("proc")).collect()
}

pub fn threads(machine: &Machine, pid: u32) -> impl Iterator<Item = u32> {
    numbers_in(&folder(machine, pid).join("task"))
        .collect::<Vec<_>>()
        .into_iter()
}

/// The events whose descriptors the process has.
pub fn events(machine: &Machine, pid: u32) -> Vec<Event> {
    if status(machine, pid).is_none() {
        return Vec::new();
    }
    let folder = folder(machine, pid);
    let read = |fd: u32| {
        let link = fs::read_link(folder.join(format!("fd/{fd}"))).ok()?;
        if link != Path::new("anon_inode:[perf_event]") {
            return None;
        }
        Event::from_fdinfo(&read_text(&folder.join(format!("fdinfo/{fd}"))).ok()?, pid)
    };
    numbers_in(&folder.join("fd")).filter_map(read).collect()
}

/// A process and its descendants, which stay members when their parent ends.
pub struct Family {
    members: BTreeSet<u32>,
    /// The parent of each process, as first seen.
    parents: HashMap<u32, Option<u32>>,
}

impl Family {
    pub fn of(pid: u32) -> Self {
        Self {
            members: [pid].into(),
            parents: HashMap::new(),
        }
    }

    pub fn living(&mut self, machine: &Machine) -> &BTreeSet<u32> {
        let living = all(machine);
        self.parents.retain(|pid, _| living.contains(pid));
        for &pid in &living {
            let read = || field(&status(machine, pid)?, "PPid")?.parse().ok();
            self.parents.entry(pid).or_insert_with(read);
        }
        let mut known = 0;
        while known != self.members.len() {
            known = self.members.len();
            for (&pid, parent) in &self.parents {
                if parent.is_some_and(|parent| self.members.contains(&parent)) {
                    self.members.insert(pid);
                }
            }
        }
        self.members.retain(|pid| living.contains(pid));
        &self.members
    }
}
