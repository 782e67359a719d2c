// SPDX-License-Identifier: GPL-2.0

//! `rust-perf metrics`: the text format of Prometheus.

use crate::{
    machine::{
        cgroups::{self, Count, Reading},
        module::{self, Module},
        Machine,
    },
    problem::{Problem, Result},
    text,
};
use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    process,
    time::SystemTime,
};

const NS_PER_SECOND: u64 = 1_000_000_000;

#[derive(Default)]
struct Metrics {
    is_attached: bool,
    stats: Vec<(String, u64)>,
    /// `None` if they could not be read.
    cgroups: Option<Vec<Reading>>,
}

/// Writes what there is even after a problem, so that an alert can fire on it.
pub fn run(
    machine: &Machine,
    file: Option<&Path>,
    depth: usize,
    out: &mut dyn Write,
) -> Result<()> {
    let mut metrics = Metrics::default();
    let outcome = metrics.gather(machine, depth);
    let mut page = Vec::new();
    metrics.print(&mut page)?;
    match file {
        Some(file) => replace(file, &page).map_err(|error| Problem::file("write", file, error))?,
        None => out.write_all(&page)?,
    }
    outcome
}

impl Metrics {
    fn gather(&mut self, machine: &Machine, depth: usize) -> Result<()> {
        let gather = |it: &Module| (module::stats(machine), cgroups::read(machine, it, depth));
        let (module, (stats, read)) = Module::read_with(machine, gather)?;
        let attached = module.check_attached();
        self.is_attached = attached.is_ok();
        self.stats = stats?;
        attached.and(read.map(|readings| self.cgroups = Some(readings)))
    }

    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut gauge = |name, help, holds: bool| {
            family(
                out,
                name,
                "gauge",
                help,
                [format!(" {}", u8::from(holds))].into_iter(),
            )
        };
        gauge(
            "attached",
            "Whether the module schedules perf events.",
            self.is_attached,
        )?;
        gauge(
            "cgroups_readable",
            "Whether the counts of cgroups were read.",
            self.cgroups.is_some(),
        )?;

        let stat = |(name, value): &(String, u64)| format!("{{stat={}}} {value}", label(name));
        let help = "The counters of /sys/kernel/rust_perf/stats.";
        family(
            out,
            "stats_total",
            "counter",
            help,
            self.stats.iter().map(stat),
        )?;

        let mut counts = Vec::new();
        for reading in self.cgroups.iter().flatten() {
            let cgroup = label(&text::path(&reading.path));
            let labels =
                |count: &Count| format!("{{cgroup={cgroup},event={}}}", label(&count.event));
            counts.extend(reading.counts.iter().map(|count| (labels(count), count)));
        }
        let mut counter = |name, help, value: fn(&Count) -> String| {
            let samples = counts
                .iter()
                .map(|(labels, count)| format!("{labels} {}", value(count)));
            family(out, name, "counter", help, samples)
        };
        counter(
            "cgroup_events_total",
            "Events counted in the cgroup and its descendants, not scaled. Bytes for rust_rdt.",
            |count| count.value.to_string(),
        )?;
        counter(
            "cgroup_enabled_seconds_total",
            "CPU time for which the cgroup ran while the event was listed.",
            |count| seconds(count.enabled_ns),
        )?;
        counter(
            "cgroup_running_seconds_total",
            "The part of the enabled time for which the event was measured.",
            |count| seconds(count.running_ns),
        )
    }
}

/// Each sample is what follows the name on its line.
fn family(
    out: &mut dyn Write,
    name: &str,
    kind: &str,
    help: &str,
    samples: impl Iterator<Item = String>,
) -> io::Result<()> {
    let mut samples = samples.peekable();
    if samples.peek().is_some() {
        writeln!(
            out,
            "# HELP rust_perf_{name} {help}\n# TYPE rust_perf_{name} {kind}"
        )?;
    }
    samples.try_for_each(|sample| writeln!(out, "rust_perf_{name}{sample}"))
}

/// `value` has no newline.
fn label(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""))
}

fn seconds(ns: u64) -> String {
    format!("{}.{:09}", ns / NS_PER_SECOND, ns % NS_PER_SECOND)
}

/// A reader of `file` gets all of the old content or all of the new.
fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    // Renaming would put a file in place of a device, or of a link such as /dev/stdout.
    if fs::symlink_metadata(file).is_ok_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    // The collector reads only names that end in .prom.
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_nanos();
    let draft = file.with_file_name(format!(".rust-perf-{}-{now}.tmp", process::id()));
    let mut stream = File::create_new(&draft)?;
    let result = stream
        .write_all(content)
        .and_then(|()| fs::rename(&draft, file));
    result.inspect_err(|_| drop(fs::remove_file(&draft)))
}
