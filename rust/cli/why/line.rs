// SPDX-License-Identifier: GPL-2.0

//! An event as its user thinks of it: with its copies for each CPU, task and kind of core.

use super::watch::Record;
use crate::machine::event::{Attr, Event, Owner, Target};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

/// From this percentage on, an event counts all the time. The module rounds shares down.
const ALL_THE_TIME: f64 = 99.85;

/// What a status says, the least telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause<'a> {
    Disabled,
    Idle(&'a str),
    Counting,
    /// No status: its task ran where the event cannot count.
    Elsewhere,
    /// No status: it has lost time, but seemingly not while it was watched.
    Earlier,
    Turns,
    Unknown(&'a str),
    NoRmid,
    BehindCpu,
    Exclusive,
    BehindPinned,
    CannotFit,
    Throttled,
    Unplugged,
    InError,
}

const STATUSES: [(&str, Cause<'static>); 13] = [
    ("disabled", Cause::Disabled),
    ("task-not-running", Cause::Idle("task-not-running")),
    ("cgroup-not-running", Cause::Idle("cgroup-not-running")),
    ("counting", Cause::Counting),
    ("waiting-its-turn", Cause::Turns),
    ("waiting-for-rmid", Cause::NoRmid),
    ("behind-cpu-events", Cause::BehindCpu),
    ("exclusive-conflict", Cause::Exclusive),
    ("behind-pinned-events", Cause::BehindPinned),
    ("cannot-fit", Cause::CannotFit),
    ("throttled", Cause::Throttled),
    ("cpu-unplugged", Cause::Unplugged),
    ("in-error", Cause::InError),
];

impl<'a> Cause<'a> {
    fn of(status: &'a str) -> Self {
        let known = STATUSES.iter().find(|(name, _)| *name == status);
        known.map_or(Self::Unknown(status), |&(_, cause)| cause)
    }

    pub fn name(self) -> &'a str {
        match self {
            Self::Elsewhere => "task-on-other-cpus",
            Self::Earlier => "waited-earlier",
            Self::Unknown(name) => name,
            _ => STATUSES
                .iter()
                .find(|(_, it)| *it == self)
                .map_or("", |(name, _)| name),
        }
    }
}

/// The obstacle that was seen most often. If there was none, the best that the event did.
fn cause_of(record: &Record) -> Cause<'_> {
    let causes = record
        .statuses
        .iter()
        .map(|(status, &times)| (times, Cause::of(status)));
    let obstacle = causes
        .clone()
        .filter(|&(_, cause)| cause > Cause::Counting)
        .max();
    let best = causes.map(|(_, cause)| cause).max();
    obstacle
        .map(|(_, cause)| cause)
        .or(best)
        .unwrap_or(Cause::Disabled)
}

/// The events of one place take turns with each other: it is a PMU, a CPU and any task.
type Place<'a> = (&'a str, Option<u32>, Option<&'a Target>);

fn place_of(event: &Event) -> Place<'_> {
    let task = Some(&event.target).filter(|target| matches!(target, Target::Task(_)));
    (&event.pmu, event.cpu, task)
}

/// Where turns are being taken. The looks may miss those of any one event: whoever asks may
/// even have the only CPU, and so never see the target run.
fn crowded_places(records: &BTreeMap<u64, Record>) -> BTreeSet<Place<'_>> {
    let takes_turns = |record: &&Record| match cause_of(record) {
        Cause::Idle(_) | Cause::Counting => record.has_waited,
        cause => cause == Cause::Turns,
    };
    let records = records.values().filter(takes_turns);
    records.map(|record| place_of(&record.event)).collect()
}

pub struct Line<'a> {
    /// The first copy. The others differ only in their CPU, PMU, task and figures.
    pub event: &'a Event,
    /// What is in its group, the leader first.
    pub group: Vec<&'a Attr>,
    pub is_asked: bool,
    pub targets: BTreeSet<&'a Target>,
    /// Empty if it goes wherever its task does.
    pub cpus: BTreeSet<u32>,
    pub pmus: BTreeSet<&'a str>,
    pub looks: RangeInclusive<u32>,
    /// The IDs of the leaders of its copies.
    pub leaders: BTreeSet<u64>,
    /// It was seen to hold a counter or to want one.
    pub competes: bool,
    copies: Vec<&'a Record>,
    /// The IDs of the copies that are where turns are being taken.
    crowded: BTreeSet<u64>,
}

/// What keeps a line from counting.
pub struct Finding<'a> {
    pub cause: Cause<'a>,
    /// The CPUs to which that applies. Empty if the event is bound to none.
    pub cpus: BTreeSet<u32>,
    pub pmus: BTreeSet<&'a str>,
    /// The percentage of the time for which it has counted there.
    pub share: f64,
    pub longest_wait_us: u64,
}

/// In the order in which the events were opened.
pub fn merge(records: &BTreeMap<u64, Record>) -> Vec<Line<'_>> {
    let mut groups: BTreeMap<u64, Vec<&Attr>> = BTreeMap::new();
    for Record { event, .. } in records.values() {
        groups.entry(event.group).or_default().push(&event.attr);
    }
    let mut alike: BTreeMap<(Owner, _, _, _, bool), Vec<&Record>> = BTreeMap::new();
    for record in records.values() {
        let event = &record.event;
        let place = Some(&event.target).filter(|target| !matches!(target, Target::Task(_)));
        let group = &groups[&event.group];
        let key = (event.owner, &event.attr, place, group, record.is_asked);
        alike.entry(key).or_default().push(record);
    }
    let crowded = crowded_places(records);
    let mut lines: Vec<_> = alike
        .into_iter()
        .filter_map(|((.., group, _), copies)| Line::new(group.clone(), copies, &crowded))
        .collect();
    lines.sort_by_key(|line| line.event.id);
    lines
}

impl<'a> Line<'a> {
    fn new(
        group: Vec<&'a Attr>,
        copies: Vec<&'a Record>,
        crowded: &BTreeSet<Place<'a>>,
    ) -> Option<Self> {
        let first = *copies.first()?;
        let events = || copies.iter().map(|copy| &copy.event);
        let last_look = copies.iter().map(|copy| *copy.looks.end()).max()?;
        let is_out = |status: &String| {
            use Cause::*;
            matches!(
                Cause::of(status),
                Disabled | InError | Unplugged | CannotFit | BehindPinned
            )
        };
        Some(Self {
            event: &first.event,
            group,
            is_asked: first.is_asked,
            targets: events().map(|event| &event.target).collect(),
            cpus: events()
                .map(|event| event.cpu)
                .collect::<Option<_>>()
                .unwrap_or_default(),
            pmus: events().map(|event| event.pmu.as_str()).collect(),
            looks: *first.looks.start()..=last_look,
            leaders: events().map(|event| event.group).collect(),
            competes: copies.iter().any(|copy| !copy.statuses.keys().all(is_out)),
            crowded: events()
                .filter(|it| crowded.contains(&place_of(it)))
                .map(|it| it.id)
                .collect(),
            copies,
        })
    }

    pub fn is_of_tasks(&self) -> bool {
        matches!(self.event.target, Target::Task(_))
    }

    pub fn is_pinned(&self) -> bool {
        self.group.first().is_some_and(|leader| leader.is_pinned())
    }

    pub fn is_exclusive(&self) -> bool {
        self.group
            .first()
            .is_some_and(|leader| leader.is_exclusive())
    }

    /// `None` if it counts all the time.
    pub fn finding(&self) -> Option<Finding<'a>> {
        let judged: Vec<_> = self
            .units()
            .iter()
            .map(|unit| unit.judge(&self.crowded))
            .collect();
        let cause = judged.iter().map(|unit| unit.cause).max()?;
        if cause == Cause::Counting {
            return None;
        }
        let units: Vec<_> = judged.iter().filter(|unit| unit.cause == cause).collect();
        Some(Finding {
            cause,
            cpus: units.iter().flat_map(|unit| &unit.cpus).copied().collect(),
            pmus: units.iter().flat_map(|unit| &unit.pmus).copied().collect(),
            share: units.iter().map(|unit| unit.share).sum::<f64>() / units.len() as f64,
            longest_wait_us: units.iter().map(|unit| unit.longest_wait_us).max()?,
        })
    }

    /// A task is on one CPU at a time, so its copies for each CPU or PMU divide its time.
    fn units(&self) -> Vec<Unit<'a>> {
        let mut units: BTreeMap<_, Vec<&Record>> = BTreeMap::new();
        let mut repeats: BTreeMap<_, u32> = BTreeMap::new();
        for &copy in &self.copies {
            let event = &copy.event;
            // A tool may open the very same event twice.
            let repeat = repeats
                .entry((&event.target, event.cpu, &event.pmu))
                .or_default();
            *repeat += 1;
            let cpu = event.cpu.filter(|_| !self.is_of_tasks());
            units
                .entry((&event.target, cpu, *repeat))
                .or_default()
                .push(copy);
        }
        units.into_values().map(Unit).collect()
    }
}

/// Copies whose shares add up to 100% when all is well.
struct Unit<'a>(Vec<&'a Record>);

impl<'a> Unit<'a> {
    fn judge(&self, crowded: &BTreeSet<u64>) -> Finding<'a> {
        let events = || self.0.iter().map(|copy| &copy.event);
        let share = events().map(|event| event.share).sum::<f64>().min(100.0);
        let longest_wait_us = events()
            .map(|event| event.longest_wait_us)
            .max()
            .unwrap_or(0);
        let rounding = 0.1 * (self.0.len() - 1) as f64;
        let is_whole = share > 0.0 && share + rounding >= ALL_THE_TIME;
        let is_of_task = events().any(|event| matches!(event.target, Target::Task(_)));
        let seen = self
            .0
            .iter()
            .map(|&copy| cause_of(copy))
            .max()
            .unwrap_or(Cause::Disabled);
        let cause = match seen {
            Cause::Idle(_) | Cause::Counting if is_whole => Cause::Counting,
            Cause::Idle(_) | Cause::Counting if longest_wait_us > 0 => {
                match events().any(|event| crowded.contains(&event.id)) {
                    true => Cause::Turns,
                    false => Cause::Earlier,
                }
            }
            Cause::Idle(_) | Cause::Counting if share > 0.0 && is_of_task => Cause::Elsewhere,
            Cause::Idle(_) | Cause::Counting if share > 0.0 => Cause::Earlier,
            _ => seen,
        };
        let is_hit = |copy: &&&Record| cause != seen || cause_of(copy) == seen;
        let hit = || self.0.iter().filter(is_hit).map(|&copy| &copy.event);
        Finding {
            cause,
            cpus: hit().filter_map(|event| event.cpu).collect(),
            pmus: hit().map(|event| event.pmu.as_str()).collect(),
            share,
            longest_wait_us,
        }
    }
}
