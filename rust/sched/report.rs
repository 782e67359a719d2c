// SPDX-License-Identifier: GPL-2.0

//! Telling users what each event gets, and why.

use super::{adopt, failure};
use crate::{
    perf::{event::Event, machine},
    policy::{
        index::group::{longest_wait, Group, Kind, State, COARSE_NS},
        sched::explain::explain,
        status::Status,
    },
};
use core::fmt::{self, Display, Write};
use kernel::{cpu::nr_cpu_ids, prelude::*};

/// A name that was copied while its owner was locked.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Name([u8; 40]);

impl Name {
    const EMPTY: Self = Self([0; 40]);

    fn new(text: impl Iterator<Item = u8>) -> Self {
        let mut name = Self::EMPTY;
        name.0
            .iter_mut()
            .zip(text)
            .for_each(|(to, from)| *to = from);
        name
    }
}

impl Display for Name {
    /// Users name their cgroups, so keep them from forging columns or control sequences.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.0.iter().take_while(|&&byte| byte != 0);
        bytes.try_for_each(|&b| f.write_char(if b.is_ascii_graphic() { b.into() } else { '?' }))
    }
}

/// What an event measures.
enum Target {
    Cpu,
    Task(i32),
    Cgroup(Name),
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Task(pid) => write!(f, "task:{pid}"),
            Self::Cgroup(Name([0, ..])) => f.write_str("cgroup:/"),
            Self::Cgroup(name) => write!(f, "cgroup:{name}"),
        }
    }
}

/// The share of its enabled time for which an event has counted, in tenths of a percent.
struct Permille(u64);

impl Display for Permille {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}%", self.0 / 10, self.0 % 10)
    }
}

/// What an event's owner may know of it.
struct Standing {
    status: Status,
    share: Permille,
    longest_wait_us: u64,
    /// It counts on a counter together with others, or did so when it last counted.
    is_shared: bool,
    /// The CPU on which it holds a counter or waits for one, while its target runs.
    competes_on: Option<u32>,
}

impl Standing {
    /// `indexed` says that the module schedules the event's context.
    fn of(event: Event<'_>, indexed: bool) -> Self {
        let leader = event.leader();
        let group = leader.filter(|_| indexed);
        let last_cpu = group.and_then(|group| group.index().last_cpu());
        let ctx = event.context();
        let elsewhere = event
            .cpu()
            .zip(last_cpu)
            .is_some_and(|(bound, last)| bound != last);
        let idle = if event
            .cgroup()
            .is_some_and(|cgroup| !cgroup.is_running(event))
        {
            Some(Status::CgroupNotRunning)
        } else {
            (ctx.is_task() && (!ctx.is_running() || elsewhere)).then_some(Status::TaskNotRunning)
        };

        let is_parked = idle == Some(Status::CgroupNotRunning) && event.is_resident();
        let enabled =
            event.state() != State::Off && leader.is_some_and(|l| l.state() != State::Off);
        let status = match group {
            // A resident stays active.
            _ if event.state() == State::Active && is_parked => Status::CgroupNotRunning,
            _ if event.state() == State::Active => Status::Counting,
            _ if event.is_in_error() => Status::InError,
            _ if leader.is_some_and(|leader| leader.event().is_in_error()) => Status::InError,
            _ if event.has_exited() => Status::TaskNotRunning,
            _ if !enabled => Status::Disabled,
            Some(group) => explain(group, idle),
            None => idle.unwrap_or(Status::Waiting),
        };

        let (time_enabled, time_running) = event.family_times();
        let share = match time_running.checked_mul(1000) {
            Some(scaled) => scaled.checked_div(time_enabled),
            None => time_running.checked_div(time_enabled / 1000),
        };
        Self {
            status,
            share: Permille(share.unwrap_or(0)),
            longest_wait_us: group
                .map_or(0, |group| u64::from(longest_wait(group)) * COARSE_NS / 1000),
            is_shared: event.subscription().has_company,
            competes_on: event
                .on_cpu()
                .or(event.cpu())
                .or(last_cpu)
                .filter(|_| enabled && idle.is_none()),
        }
    }
}

/// Adds to `/proc/PID/fdinfo`. Of other events it says only whether they share the counter.
pub(crate) fn fdinfo(event: Event<'_>, out: &mut dyn Write) -> fmt::Result {
    let standing = Standing::of(event, adopt::ensure(event.context()));
    writeln!(out, "rust_perf.status:\t{}", standing.status.name())?;
    writeln!(out, "rust_perf.share:\t{}", standing.share)?;
    writeln!(
        out,
        "rust_perf.longest_wait_us:\t{}",
        standing.longest_wait_us
    )?;
    writeln!(out, "rust_perf.shared:\t{}", yes_or_no(standing.is_shared))
}

fn yes_or_no(holds: bool) -> &'static str {
    if holds {
        "yes"
    } else {
        "no"
    }
}

/// One event, for root.
struct Row {
    id: u64,
    group: u64,
    pmu: Name,
    cpu: Option<u32>,
    target: Target,
    orig_type: u32,
    config: u64,
    is_software: bool,
    standing: Standing,
    kind: Kind,
    /// The CPU and the slot of its shared counter.
    counter: Option<(u32, u32)>,
}

impl Row {
    fn of(event: Event<'_>, indexed: bool) -> Self {
        let ctx = event.context();
        let target = match event.cgroup() {
            Some(cgroup) => {
                let mut name = Name::EMPTY;
                cgroup.copy_name(&mut name.0);
                Target::Cgroup(name)
            }
            None if ctx.is_task() => Target::Task(ctx.pid()),
            None => Target::Cpu,
        };
        Self {
            id: event.id(),
            group: event.leader().map_or(event, |leader| leader.event()).id(),
            pmu: Name::new(event.pmu_name()),
            cpu: event.cpu(),
            target,
            orig_type: event.orig_type(),
            config: event.config(),
            is_software: event.is_software(),
            standing: Standing::of(event, indexed),
            kind: event.kind(),
            counter: event.on_cpu().zip(event.subscription().slot),
        }
    }

    /// Calls `visit` for every event, with interrupts off.
    fn for_each(mut visit: impl FnMut(Self)) {
        let mut describe = |event: Event<'_>| {
            let indexed = failure::is_scheduling() && event.context().is_adopted();
            visit(Self::of(event, indexed));
        };
        // SAFETY: The index is used only if `indexed`. A failure is recorded before the hooks are
        // withdrawn, and so before any change that the index misses.
        unsafe { machine::for_each_event(&mut describe) }
    }
}

impl Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (standing, orig_type, config) = (&self.standing, self.orig_type, self.config);
        write!(f, "{} {} ", self.id, self.pmu)?;
        match self.cpu {
            Some(cpu) => write!(f, "{cpu}")?,
            None => f.write_str("any")?,
        }
        write!(
            f,
            " {} {orig_type}:{config:#x} {} ",
            self.target, self.group
        )?;
        write!(
            f,
            "{} {} {} {}",
            standing.status.name(),
            standing.share,
            standing.longest_wait_us,
            yes_or_no(standing.is_shared)
        )?;
        match self.kind {
            0 => f.write_str(" -")?,
            kind => write!(f, " {kind:#x}")?,
        }
        match self.counter {
            Some((cpu, slot)) => write!(f, " {cpu}/{slot}"),
            None => f.write_str(" -"),
        }
    }
}

/// Writes the table of all events.
pub(crate) fn events(out: &mut dyn Write) -> fmt::Result {
    let mut result = writeln!(
        out,
        "ID PMU CPU TARGET TYPE:CONFIG GROUP STATUS SHARE LONGEST_WAIT_US SHARED KIND COUNTER"
    );
    Row::for_each(|row| result = result.and(writeln!(out, "{row}")));
    result
}

/// The events that hold or wait for a counter right now, PMU by PMU.
fn competitors() -> Result<KVVec<Row>> {
    let mut capacity = 64;
    loop {
        // Rows are made with interrupts off, so there must be room for them beforehand.
        let (mut rows, mut missed) = (KVVec::with_capacity(capacity, GFP_KERNEL)?, 0usize);
        Row::for_each(|row| {
            if !row.is_software && row.standing.competes_on.is_some() {
                missed = missed.saturating_add(rows.push_within_capacity(row).is_err().into());
            }
        });
        if missed == 0 {
            return Ok(rows);
        }
        capacity = capacity.saturating_add(missed).saturating_mul(2);
    }
}

/// Writes, for each PMU and CPU, who holds the counters and who waits.
pub(crate) fn counters(out: &mut dyn Write) -> Result {
    let rows = competitors()?;
    let mut rest = rows.as_slice();
    while let Some(pmu) = rest.first().map(|row| row.pmu) {
        let end = rest
            .iter()
            .position(|row| row.pmu != pmu)
            .unwrap_or(rest.len());
        let (rows, later) = rest.split_at_checked(end).unwrap_or((rest, &[]));
        rest = later;
        for cpu in 0..nr_cpu_ids() {
            let here = || {
                rows.iter()
                    .rev()
                    .filter(|row| row.standing.competes_on == Some(cpu))
            };
            if here().next().is_some() {
                writeln!(out, "cpu{cpu} {pmu}")?;
            }
            for (verb, holds) in [("holds", true), ("waits", false)] {
                for row in here().filter(|row| (row.standing.status == Status::Counting) == holds) {
                    writeln!(out, "  {verb} {row}")?;
                }
            }
        }
    }
    Ok(())
}
