// SPDX-License-Identifier: GPL-2.0

//! What can go wrong, and what the operator can do about it.

use crate::text;
use std::{
    fmt, io,
    path::{Path, PathBuf},
};

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Debug)]
pub enum Problem {
    NotLoaded,
    Changing,
    /// With the module's `state`.
    NotAttached(String),
    NoList,
    NoStatFile,
    NoCgroup2,
    CgroupV1,
    NoRightToCount,
    NotRoot,
    NoDebugfs,
    NoProcess(u32),
    NotYours(u32),
    NoColumn {
        asked: String,
        known: Vec<String>,
    },
    File {
        verb: &'static str,
        path: PathBuf,
        error: io::Error,
    },
    Output(io::Error),
}

impl Problem {
    pub fn file(verb: &'static str, path: &Path, error: io::Error) -> Self {
        let path = path.into();
        Self::File { verb, path, error }
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotLoaded => {
                f.write_str("The module is not loaded. As root, run: modprobe rust_perf")
            }
            Self::Changing => f.write_str("The module is being loaded or removed. Try again."),
            Self::NotAttached(state) => write!(
                f,
                "The module does not schedule events: its state is \"{state}\". Save the kernel's \
                 log for a bug report. Then, as root, run: rmmod rust_perf && modprobe rust_perf"
            ),
            Self::NoList => f.write_str(
                "No events are listed for cgroups. As root, run: \
                 echo instructions,cycles > /sys/kernel/rust_perf/cgroup_events",
            ),
            Self::NoStatFile => f.write_str(
                "Cgroups have no perf_event.stat. Unless the module is just being loaded or \
                 removed, use a kernel with CONFIG_CGROUP_PERF, booted without \
                 cgroup_disable=perf_event, and the module that came with this command.",
            ),
            Self::NoCgroup2 => f.write_str(
                "cgroup v2 is not mounted. As root, run: mount -t cgroup2 none /sys/fs/cgroup",
            ),
            Self::CgroupV1 => f.write_str(
                "The perf_event controller is mounted on cgroup v1, so v2 cgroups have no counts. \
                 Remove that hierarchy's cgroups and unmount it, or boot with \
                 cgroup_no_v1=perf_event.",
            ),
            Self::NoRightToCount => f.write_str(
                "You may not read the counts of cgroups. Run this as root, \
                 or set kernel.perf_event_paranoid to 0.",
            ),
            Self::NotRoot => f.write_str(
                "Only root can see the events of other users and of the kernel. \
                 Run this as root to learn who holds the counters.",
            ),
            Self::NoDebugfs => f.write_str(
                "The module's tables in debugfs, which say who holds the counters, are missing. \
                 As root, run: mount -t debugfs none /sys/kernel/debug",
            ),
            Self::NoProcess(pid) => write!(f, "There is no process {pid}."),
            Self::NotYours(pid) => write!(
                f,
                "You may not inspect process {pid}, and no event of yours watches it. \
                 Run this as root."
            ),
            Self::NoColumn { asked, known } => write!(
                f,
                "There is no column \"{}\". Sort by one of: {}",
                text::escape(asked.as_bytes()),
                known.join(", ")
            ),
            Self::File { verb, path, error } => {
                write!(f, "Cannot {verb} {}: {error}", text::path(path))
            }
            Self::Output(error) => write!(f, "Cannot write the output: {error}"),
        }
    }
}
