// SPDX-License-Identifier: GPL-2.0

//! The cgroup v2 hierarchy, and the counts in it.

use super::{entries, module::Module, mounts, read_text, Machine};
use crate::problem::{Problem, Result};
use rustix::io::Errno;
use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Instant,
};

const STAT: &str = "perf_event.stat";

/// A line of `perf_event.stat`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Count {
    pub event: String,
    pub value: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
}

impl Count {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        Some(Self {
            event: words.next()?.into(),
            value: words.next()?.parse().ok()?,
            enabled_ns: words.next()?.parse().ok()?,
            running_ns: words.next()?.parse().ok()?,
        })
    }
}

pub struct Reading {
    /// Tells a cgroup from an earlier one of the same name.
    pub id: u64,
    pub path: PathBuf,
    pub counts: Vec<Count>,
    pub time: Instant,
}

pub struct Hierarchy {
    folder: PathBuf,
}

impl Hierarchy {
    /// The hierarchy that perf events go by, if that is v2.
    pub fn find(machine: &Machine) -> Result<Self> {
        if is_on_v1(machine) {
            return Err(Problem::CgroupV1);
        }
        let mount = mounts::of_kind(machine, "cgroup2").into_iter().next();
        let folder = mount.ok_or(Problem::NoCgroup2)?.folder;
        Ok(Self { folder })
    }

    /// The ID and the path of each cgroup down to `depth`, parents first.
    fn walk(&self, depth: usize) -> Vec<(u64, PathBuf)> {
        let mut found = Vec::new();
        let mut pending = vec![(PathBuf::from("/"), 0)];
        while let Some((path, level)) = pending.pop() {
            let folder = self.folder_of(&path);
            let Ok(metadata) = fs::metadata(&folder) else {
                continue;
            };
            // A folder with two links has no folder in it, which saves listing most cgroups.
            if level < depth && metadata.nlink() != 2 {
                let children = entries(&folder)
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(children.map(|entry| (path.join(entry.file_name()), level + 1)));
            }
            found.push((metadata.ino(), path));
        }
        found.sort_by(|(_, a), (_, b)| a.cmp(b));
        found
    }

    fn folder_of(&self, path: &Path) -> PathBuf {
        self.folder.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn read(&self, id: u64, path: PathBuf) -> Result<Option<Reading>> {
        let file = self.folder_of(&path).join(STAT);
        let error = match read_text(&file) {
            Ok(text) => {
                let counts = text.lines().filter_map(Count::parse).collect();
                let time = Instant::now();
                return Ok(Some(Reading {
                    id,
                    path,
                    counts,
                    time,
                }));
            }
            Err(error) => error,
        };
        match (Errno::from_io_error(&error), path.parent()) {
            (Some(Errno::ACCESS | Errno::PERM), None) => Err(Problem::NoRightToCount),
            (Some(Errno::NOENT), None) => Err(Problem::NoStatFile),
            (Some(Errno::NODEV), None) => Err(Problem::Changing),
            // A child had the name before the module was loaded.
            (Some(Errno::ISDIR), _) => Ok(None),
            // It has gone, or its owner has put it out of reach. Its parent has its counts.
            (Some(Errno::NOENT | Errno::NODEV | Errno::ACCESS | Errno::NAMETOOLONG), Some(_)) => {
                Ok(None)
            }
            _ => Err(Problem::file("read", &file, error)),
        }
    }
}

fn is_on_v1(machine: &Machine) -> bool {
    let controllers = read_text(&machine.path("proc/cgroups")).unwrap_or_default();
    let has_hierarchy = |line: &str| {
        let mut words = line.split_whitespace();
        words.next() == Some("perf_event") && words.next().is_some_and(|number| number != "0")
    };
    let has_it = |mount: &mounts::Mount| mount.options.split(',').any(|it| it == "perf_event");
    controllers.lines().any(has_hierarchy) || mounts::of_kind(machine, "cgroup").iter().any(has_it)
}

/// The counts of each cgroup down to `depth`, in the order of their paths.
pub fn read(machine: &Machine, module: &Module, depth: usize) -> Result<Vec<Reading>> {
    let hierarchy = Hierarchy::find(machine)?;
    if module.listed().is_empty() {
        return Err(Problem::NoList);
    }
    let read = |(id, path)| hierarchy.read(id, path).transpose();
    hierarchy.walk(depth).into_iter().filter_map(read).collect()
}

/// The path of each cgroup that can be found, by its ID.
pub fn paths(machine: &Machine) -> HashMap<u64, PathBuf> {
    let all = Hierarchy::find(machine).map(|hierarchy| hierarchy.walk(usize::MAX));
    all.into_iter().flatten().collect()
}
