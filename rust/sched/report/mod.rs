// SPDX-License-Identifier: GPL-2.0

//! Telling users what each event gets, and why: fdinfo and root's tables.

mod standing;
mod subject;

use super::{adopt, failure};
use crate::{
    perf::{event::Event, machine, origin::Owner},
    policy::index::group::Kind,
};
use core::fmt::{self, Display, Write};
use kernel::{cpu::nr_cpu_ids, prelude::*};
use standing::Standing;
use subject::{Or, Subject};

/// Adds to `/proc/PID/fdinfo`. Of other events it says only whether they share the counter.
pub(crate) fn fdinfo(event: Event<'_>, out: &mut dyn Write) -> fmt::Result {
    let standing = Standing::of(event, adopt::ensure(event.context()));
    let subject = Subject::of(event, event.opened_for());
    let lines: [(&str, &dyn Display); 12] = [
        ("status", &standing.status.name()),
        ("share", &standing.share),
        ("longest_wait_us", &standing.longest_wait_us),
        ("shared", &yes_or_no(standing.is_shared)),
        ("id", &subject.id),
        ("group", &subject.group),
        ("pmu", &subject.pmu),
        ("cpu", &subject.cpu),
        ("target", &subject.target),
        ("event", &subject.config),
        ("modifiers", &subject.modifiers),
        ("cgroup_id", &subject.cgroup_id),
    ];
    let mut lines = lines.iter();
    lines.try_for_each(|(key, value)| writeln!(out, "rust_perf.{key}:\t{value}"))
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
    subject: Subject,
    standing: Standing,
    owner: Owner,
    is_software: bool,
    kind: Kind,
    /// The CPU and the slot of its shared counter.
    counter: Option<(u32, u32)>,
}

impl Row {
    fn of(event: Event<'_>, indexed: bool) -> Self {
        Self {
            subject: Subject::of(event, event.context().pid()),
            standing: Standing::of(event, indexed),
            owner: event.owner(),
            is_software: event.is_software(),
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
        let (subject, standing) = (&self.subject, &self.standing);
        let columns: [&dyn Display; 10] = [
            &subject.id,
            &subject.pmu,
            &subject.cpu,
            &subject.target,
            &subject.config,
            &subject.group,
            &standing.status.name(),
            &standing.share,
            &standing.longest_wait_us,
            &yes_or_no(standing.is_shared),
        ];
        columns
            .iter()
            .try_for_each(|column| write!(f, "{column} "))?;
        match self.kind {
            0 => f.write_str("- ")?,
            kind => write!(f, "{kind:#x} ")?,
        }
        match self.counter {
            Some((cpu, slot)) => write!(f, "{cpu}/{slot}")?,
            None => f.write_str("-")?,
        }
        write!(
            f,
            " {} {} {}",
            subject.modifiers, self.owner, subject.cgroup_id
        )
    }
}

/// Writes the table of all events.
pub(crate) fn events(out: &mut dyn Write) -> fmt::Result {
    let mut result = writeln!(
        out,
        "ID PMU CPU TARGET TYPE:CONFIG GROUP STATUS SHARE LONGEST_WAIT_US SHARED KIND COUNTER \
         MODIFIERS OWNER CGROUP_ID"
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
    while let Some(pmu) = rest.first().map(|row| row.subject.pmu.0) {
        let end = rest
            .iter()
            .position(|row| row.subject.pmu.0 != pmu)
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
                writeln!(out, "cpu{cpu} {}", Or(pmu, "-"))?;
            }
            for (verb, holds) in [("holds", true), ("waits", false)] {
                for row in here().filter(|row| row.standing.is_active == holds) {
                    writeln!(out, "  {verb} {row}")?;
                }
            }
        }
    }
    Ok(())
}
