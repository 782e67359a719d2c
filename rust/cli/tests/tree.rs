// SPDX-License-Identifier: GPL-2.0

//! A folder that stands for `/` on a machine with the module.

use crate::{args, machine::Machine};
use serde_json::Value;
use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{symlink, MetadataExt},
    },
    path::{Path, PathBuf},
    process,
    sync::atomic::{AtomicU32, Ordering},
};

pub const MOUNTS: &str = "\
    1 0 0:1 / /sys/fs/cgroup rw shared:4 - cgroup2 none rw\n\
    2 0 0:2 / /sys/kernel/debug rw - debugfs none rw\n";

pub struct Tree {
    pub root: PathBuf,
    pub uid: u32,
}

/// An event, in the module's words.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub id: u64,
    /// `None` if it leads.
    pub leader: Option<u64>,
    pub pmu: &'a str,
    pub cpu: &'a str,
    pub target: &'a str,
    pub event: &'a str,
    pub status: &'a str,
    pub share: &'a str,
    pub wait_us: u64,
    pub kind: &'a str,
    pub counter: &'a str,
    pub modifiers: &'a str,
    pub owner: &'a str,
    pub cgroup_id: &'a str,
}

/// Instructions on CPU 0, which process 10 counts all the time.
pub const COUNTING: Row<'static> = Row {
    id: 1,
    leader: None,
    pmu: "cpu",
    cpu: "0",
    target: "cpu",
    event: "0:0x1",
    status: "counting",
    share: "100.0%",
    wait_us: 0,
    kind: "-",
    counter: "-",
    modifiers: "-",
    owner: "10",
    cgroup_id: "-",
};

impl Row<'_> {
    pub fn text(&self) -> String {
        let (id, group) = (self.id, self.leader.unwrap_or(self.id));
        let subject = [self.pmu, self.cpu, self.target, self.event].join(" ");
        let standing = format!("{} {} {} no", self.status, self.share, self.wait_us);
        let rest = [
            self.kind,
            self.counter,
            self.modifiers,
            self.owner,
            self.cgroup_id,
        ];
        format!("{id} {subject} {group} {standing} {}\n", rest.join(" "))
    }

    fn fdinfo(&self) -> String {
        let lines = [
            ("status", self.status),
            ("share", self.share),
            ("longest_wait_us", &self.wait_us.to_string()),
            ("shared", "no"),
            ("id", &self.id.to_string()),
            ("group", &self.leader.unwrap_or(self.id).to_string()),
            ("pmu", self.pmu),
            ("cpu", self.cpu),
            ("target", self.target),
            ("event", self.event),
            ("modifiers", self.modifiers),
            ("cgroup_id", self.cgroup_id),
        ];
        let lines = lines.map(|(key, value)| format!("rust_perf.{key}:\t{value}\n"));
        format!("pos:\t0\n{}", lines.concat())
    }
}

impl Tree {
    /// The module is attached and lists two events. Process 10 is root's `perf`.
    pub fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!(
            "rust-perf-{}-{}",
            process::id(),
            MADE.fetch_add(1, Ordering::Relaxed)
        );
        let root = env::temp_dir().join(name);
        fs::create_dir(&root).unwrap();
        let tree = Self { root, uid: 0 };
        tree.write("sys/module/rust_perf/initstate", "live\n");
        tree.set("state", "attached");
        tree.set("stats", "sched_ins 7\nrotations 18446744073709551615");
        tree.set("policy", "fair");
        tree.set("rotation", "on");
        tree.set("sharing", "on");
        tree.set("task_share", "0");
        tree.set("cgroup_events", "instructions,cycles");
        tree.write("proc/self/mountinfo", MOUNTS);
        tree.write("sys/bus/event_source/devices/cpu/type", "4\n");
        tree.write("sys/kernel/debug/rust_perf/counters", "");
        tree.events(&[]);
        tree.cgroup("", "instructions 0 0 0\ncycles 0 0 0\n");
        tree.process(10, 0, "perf", "/");
        tree
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn remove(&self, path: &str) {
        let path = self.root.join(path);
        fs::remove_file(&path)
            .or_else(|_| fs::remove_dir_all(&path))
            .unwrap();
    }

    /// Moves the module's files to a new folder, as `rmmod` and `insmod` do.
    pub fn reload(&self) {
        let [folder, old] = ["sys/kernel/rust_perf", "old"].map(|it| self.root.join(it));
        fs::rename(&folder, &old).unwrap();
        fs::create_dir(&folder).unwrap();
        for file in fs::read_dir(old).unwrap().flatten() {
            fs::rename(file.path(), folder.join(file.file_name())).unwrap();
        }
    }

    pub fn set(&self, name: &str, value: &str) {
        self.write(format!("sys/kernel/rust_perf/{name}"), format!("{value}\n"));
    }

    /// Returns its ID.
    pub fn cgroup(&self, path: impl AsRef<[u8]>, stat: &str) -> u64 {
        let folder = self.root.join("sys/fs/cgroup");
        let folder = folder.join(OsStr::from_bytes(path.as_ref()));
        self.write(folder.join("perf_event.stat"), stat);
        fs::metadata(folder).unwrap().ino()
    }

    pub fn process(&self, pid: u32, uid: u32, comm: &str, cgroup: &str) {
        let status = format!("Tgid:\t{pid}\nPPid:\t1\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n");
        self.write(format!("proc/{pid}/status"), status);
        self.write(format!("proc/{pid}/comm"), format!("{comm}\n"));
        self.write(format!("proc/{pid}/cgroup"), format!("0::{cgroup}\n"));
        for folder in ["fd", &format!("task/{pid}")] {
            fs::create_dir_all(self.root.join(format!("proc/{pid}/{folder}"))).unwrap();
        }
    }

    /// Replaces root's table.
    pub fn events(&self, rows: &[Row<'_>]) {
        let rows: String = rows.iter().map(Row::text).collect();
        let heading = "ID PMU CPU TARGET TYPE:CONFIG GROUP STATUS SHARE LONGEST_WAIT_US SHARED \
                       KIND COUNTER MODIFIERS OWNER CGROUP_ID";
        self.write(
            "sys/kernel/debug/rust_perf/events",
            format!("{heading}\n{rows}"),
        );
    }

    /// Gives the event's owner a descriptor of it.
    pub fn descriptor(&self, row: &Row<'_>) {
        let (pid, fd) = (row.owner, row.id);
        self.write(format!("proc/{pid}/fdinfo/{fd}"), row.fdinfo());
        let link = self.root.join(format!("proc/{pid}/fd/{fd}"));
        symlink("anon_inode:[perf_event]", link).unwrap();
    }

    pub fn machine(&self) -> Machine {
        Machine::new(self.root.clone(), self.uid)
    }

    /// The output, and the message of any failure.
    pub fn try_run(&self, line: &str) -> (String, Option<String>) {
        let words = ["rust-perf"].into_iter().chain(line.split(' '));
        let request = args::parse(words.map(OsString::from)).unwrap();
        let mut out = Vec::new();
        let problem = crate::run(request, &self.machine(), &mut out).err();
        (
            String::from_utf8(out).unwrap(),
            problem.map(|it| it.to_string()),
        )
    }

    pub fn run(&self, line: &str) -> String {
        let (output, problem) = self.try_run(line);
        assert_eq!(problem, None);
        output
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // A panic here would hide that of a test.
        let _ = fs::remove_dir_all(&self.root);
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
