// SPDX-License-Identifier: GPL-2.0

//! The names that `perf` gives to events.

use super::{
    entries,
    event::{Attr, BREAKPOINT, CACHE, HARDWARE, RAW, SOFTWARE},
    number, read_text, Machine,
};
use crate::text;
use std::{
    cell::OnceCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

// Each in the order of its enum in <linux/perf_event.h>.
const HARDWARE_EVENTS: &str = "cycles instructions cache-references cache-misses branches \
    branch-misses bus-cycles stalled-cycles-frontend stalled-cycles-backend ref-cycles";
const SOFTWARE_EVENTS: &str = "cpu-clock task-clock page-faults context-switches cpu-migrations \
    minor-faults major-faults alignment-faults emulation-faults dummy bpf-output cgroup-switches";
const CACHES: &str = "L1-dcache L1-icache LLC dTLB iTLB branch node";
const CACHE_ACCESSES: &str = "loads stores prefetches";
const CACHE_MISSES: &str = "load-misses store-misses prefetch-misses";

struct Pmu {
    name: String,
    folder: PathBuf,
    /// By config.
    aliases: OnceCell<BTreeMap<u64, String>>,
}

/// The machine's PMUs, by their type.
pub struct Pmus(BTreeMap<u64, Pmu>);

impl Pmus {
    pub fn read(machine: &Machine) -> Self {
        let read = |entry: std::fs::DirEntry| {
            let pmu = Pmu {
                name: text::path(entry.file_name().as_ref()),
                folder: entry.path(),
                aliases: OnceCell::new(),
            };
            Some((number(&read_text(&pmu.folder.join("type")).ok()?)?, pmu))
        };
        let folder = machine.path("sys/bus/event_source/devices");
        Self(entries(&folder).filter_map(read).collect())
    }

    /// Those of the CPUs' cores.
    pub fn cores(&self) -> impl Iterator<Item = &str> {
        let is_core = |pmu: &&Pmu| pmu.name == "cpu" || pmu.folder.join("cpus").exists();
        self.0.values().filter(is_core).map(|pmu| pmu.name.as_str())
    }

    /// As `perf stat -e` takes it.
    pub fn name(&self, attr: &Attr) -> String {
        let name = self.bare_name(attr.type_, attr.config);
        let modifiers = attr.modifiers.replace('s', "");
        let needs_colon = !modifiers.is_empty() && !name.ends_with('/');
        format!("{name}{}{modifiers}", if needs_colon { ":" } else { "" })
    }

    fn bare_name(&self, type_: u32, config: u64) -> String {
        if let Some(name) = generic(type_, config) {
            // The upper half picks the PMU of one kind of core.
            return match self.0.get(&(config >> 32)) {
                Some(pmu) => format!("{}/{name}/", pmu.name),
                None => name,
            };
        }
        let pmu = self.0.get(&type_.into());
        let alias = pmu.and_then(|pmu| {
            pmu.aliases
                .get_or_init(|| aliases(&pmu.folder))
                .get(&config)
        });
        match (pmu, alias) {
            (Some(pmu), Some(alias)) => format!("{}/{alias}/", pmu.name),
            _ if type_ == RAW => format!("r{config:x}"),
            _ if type_ == BREAKPOINT => "breakpoint".into(),
            (Some(pmu), None) => format!("{}/config={config:#x}/", pmu.name),
            (None, _) => format!("type-{type_}/config={config:#x}/"),
        }
    }
}

fn generic(type_: u32, config: u64) -> Option<String> {
    let nth = |names: &'static str, n: u64| names.split_whitespace().nth(n.try_into().ok()?);
    let low = config & u64::from(u32::MAX);
    match type_ {
        HARDWARE => nth(HARDWARE_EVENTS, low).map(Into::into),
        SOFTWARE => nth(SOFTWARE_EVENTS, config).map(Into::into),
        CACHE => {
            let operations = match low >> 16 {
                0 => CACHE_ACCESSES,
                1 => CACHE_MISSES,
                _ => return None,
            };
            let (cache, operation) = (
                nth(CACHES, low & 0xff)?,
                nth(operations, (low >> 8) & 0xff)?,
            );
            Some(format!("{cache}-{operation}"))
        }
        _ => None,
    }
}

/// Of two names for one config, the first in the alphabet is kept.
fn aliases(pmu: &Path) -> BTreeMap<u64, String> {
    let mut files: Vec<_> = entries(&pmu.join("events"))
        .map(|entry| entry.path())
        .collect();
    files.sort();
    let read = |file: &PathBuf| {
        let terms = read_text(file).ok()?;
        let mut parts = terms.split(',').map(|term| term_bits(pmu, term.trim()));
        let config = parts.try_fold(0, |config, bits| Some(config | bits?))?;
        Some((config, text::path(file.file_name()?.as_ref())))
    };
    // Files such as NAME.scale and NAME.unit describe an alias.
    let names = files.iter().rev().filter(|file| file.extension().is_none());
    names.filter_map(read).collect()
}

/// What a term such as `umask=0x2` adds to config. `None` if it is for another word of the event.
fn term_bits(pmu: &Path, term: &str) -> Option<u64> {
    let (name, value) = term.split_once('=').unwrap_or((term, "1"));
    let mut value = number(value)?;
    if name == "config" {
        return Some(value);
    }
    let format = read_text(&pmu.join("format").join(name)).ok()?;
    let mut bits = 0;
    for range in format.strip_prefix("config:")?.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        for bit in first.parse::<u32>().ok()?..=last.parse().ok()? {
            bits |= (value & 1).checked_shl(bit)?;
            value >>= 1;
        }
    }
    Some(bits)
}
