// SPDX-License-Identifier: GPL-2.0

//! Rates, from two readings.

use super::Scan;
use crate::{
    machine::{
        cgroups::{Count, Reading},
        event::bandwidth,
    },
    text,
};
use serde_json::{json, Map, Value};
use std::collections::HashMap;

/// An event that counted for less of the time than this is marked.
const NEARLY_ALL: f64 = 0.999;

/// What one event gained in one cgroup.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    count: u64,
    enabled_ns: u64,
    running_ns: u64,
    seconds: f64,
    is_bandwidth: bool,
}

impl Rate {
    /// `None` if the totals began anew in between.
    fn new(old: &Count, new: &Count, seconds: f64) -> Option<Self> {
        Some(Self {
            count: new.value.checked_sub(old.value)?,
            enabled_ns: new.enabled_ns.checked_sub(old.enabled_ns)?,
            running_ns: new.running_ns.checked_sub(old.running_ns)?,
            seconds,
            is_bandwidth: bandwidth(&new.event).is_some(),
        })
    }

    /// The part of the cgroup's time in which the event had a counter.
    fn share(&self) -> f64 {
        match self.enabled_ns {
            0 => 1.0,
            enabled => (self.running_ns as f64 / enabled as f64).min(1.0),
        }
    }

    pub fn is_scaled(&self) -> bool {
        self.share() < NEARLY_ALL
    }

    /// `None` if the cgroup ran and the event did not.
    pub fn per_second(&self) -> Option<f64> {
        let unscaled = self.count as f64 / self.seconds;
        match self.share() {
            // Late write-backs need no running time.
            0.0 => (self.is_bandwidth && self.count > 0).then_some(unscaled),
            share => Some(unscaled / share),
        }
    }

    fn stood_still(&self) -> bool {
        self.count == 0 && self.enabled_ns == 0
    }
}

pub struct Row {
    pub path: String,
    /// For each listed event.
    pub rates: Vec<Option<Rate>>,
    /// 100 is all of one CPU.
    pub cpu_percent: Option<f64>,
    pub ipc: Option<f64>,
    pub ipc_is_scaled: bool,
}

impl Row {
    pub fn rate(&self, event: usize) -> Option<Rate> {
        *self.rates.get(event)?
    }
}

pub struct Rates {
    pub events: Vec<String>,
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
    seconds: f64,
}

impl Rates {
    pub fn between(old: &Scan, new: &Scan) -> Self {
        let events = new.module.listed();
        let pair = ipc_pair(&events);
        let earlier: HashMap<_, _> = old.readings.iter().map(|it| (it.id, it)).collect();
        let was_listed = old.module.listed();
        let is_reloaded = old.module.load != new.module.load;
        let only_bandwidth = events.iter().all(|it| bandwidth(it).is_some());
        // The root is never asleep, so its line moves at every poll.
        let missed_poll = |event: &String| {
            let root = |scan: &Scan| line(scan.readings.first()?, event);
            bandwidth(event).is_some() && root(old) == root(new)
        };
        let row = |reading: &Reading| {
            let before = earlier.get(&reading.id);
            let seconds = (reading.time - before.map_or(old.start, |it| it.time)).as_secs_f64();
            let rate = |event: &String| {
                let start = match before {
                    _ if is_reloaded => None,
                    Some(before) => line(before, event),
                    // A cgroup that was made in between began at zero.
                    None => was_listed.contains(event).then(Count::default),
                };
                Rate::new(&start?, &line(reading, event)?, seconds)
                    .filter(|rate| seconds > 0.0 && !(rate.stood_still() && missed_poll(event)))
            };
            let rates: Vec<_> = events.iter().map(rate).collect();
            // The times of a bandwidth line lag by up to a poll.
            let clocks = rates.iter().flatten();
            let cpu_percent = clocks
                .filter(|rate| only_bandwidth || !rate.is_bandwidth)
                .map(|rate| rate.enabled_ns as f64 / seconds / 1e7)
                .reduce(f64::max);
            let both =
                pair.and_then(|(instructions, cycles)| rates[instructions].zip(rates[cycles]));
            let ipc = both.and_then(|(instructions, cycles)| {
                Some(instructions.per_second()? / cycles.per_second().filter(|&it| it > 0.0)?)
            });
            Row {
                path: text::path(&reading.path),
                rates,
                cpu_percent,
                ipc,
                ipc_is_scaled: both.is_some_and(|(a, b)| a.is_scaled() || b.is_scaled()),
            }
        };
        let rows: Vec<_> = new.readings.iter().map(row).collect();
        let mut notes = notes(&events, pair, &rows);
        notes.extend(
            new.module
                .check_attached()
                .err()
                .map(|problem| problem.to_string()),
        );
        let seconds = (new.start - old.start).as_secs_f64();
        Self {
            events,
            rows,
            notes,
            seconds,
        }
    }

    pub fn json(&self) -> Value {
        let event = |(name, rate): (&String, &Option<Rate>)| {
            let value = rate.map(|rate| {
                json!({
                    "per_second": rate.per_second(),
                    "scaled": rate.is_scaled(),
                    "count": rate.count,
                    "enabled_ns": rate.enabled_ns,
                    "running_ns": rate.running_ns,
                })
            });
            (name.clone(), value.into())
        };
        let row = |row: &Row| {
            let events: Map<_, _> = self.events.iter().zip(&row.rates).map(event).collect();
            json!({
                "path": row.path,
                "cpu_percent": row.cpu_percent,
                "ipc": row.ipc,
                "events": events,
            })
        };
        let cgroups: Value = self.rows.iter().map(row).collect();
        json!({"seconds": self.seconds, "cgroups": cgroups, "notes": self.notes})
    }
}

fn line(reading: &Reading, event: &str) -> Option<Count> {
    reading.counts.iter().find(|it| it.event == event).cloned()
}

/// The event and its modifier.
fn split(name: &str) -> (&str, &str) {
    name.split_once(':').unwrap_or((name, ""))
}

/// Where instructions and cycles are in the list: two of the same privilege levels, if it has them.
fn ipc_pair(events: &[String]) -> Option<(usize, usize)> {
    let named = |names: &'static [&str]| {
        (0..events.len()).filter(move |&event| names.contains(&split(&events[event]).0))
    };
    named(&["instructions"])
        .flat_map(|instructions| named(&["cycles", "cpu-cycles"]).map(move |it| (instructions, it)))
        .min_by_key(|&(a, b)| split(&events[a]).1 != split(&events[b]).1)
}

fn notes(events: &[String], pair: Option<(usize, usize)>, rows: &[Row]) -> Vec<String> {
    let mut notes = Vec::new();
    let all = || rows.iter().flat_map(|row| row.rates.iter().flatten());
    let rates = || all().filter(|rate| !rate.is_bandwidth);
    if rates().any(|rate| rate.is_scaled() && rate.per_second().is_some()) {
        notes.push("* An estimate: the event had a counter for only a part of the time.".into());
    }
    if rates().any(|rate| rate.per_second().is_none()) {
        notes.push("? The event had no counter. \"rust-perf status\" shows who has them.".into());
    }
    if all().any(|rate| rate.is_bandwidth && rate.is_scaled()) {
        notes
            .push("Bytes were measured for only a part of the time (*), or not at all (?).".into());
    }
    if events.iter().any(|it| bandwidth(it).is_some()) {
        notes.push(
            "Bytes are memory traffic, read every 250 ms. A longer --interval is steadier.".into(),
        );
    }
    match pair.map(|(instructions, cycles)| (&events[instructions], &events[cycles])) {
        None => notes.push("For IPC, add instructions and cycles to cgroup_events.".into()),
        Some((instructions, cycles)) if split(instructions).1 != split(cycles).1 => {
            notes.push(format!(
                "IPC is {instructions} over {cycles}, which count different levels."
            ));
        }
        Some(_) => {}
    }
    notes
}
