// SPDX-License-Identifier: GPL-2.0

//! The error of late write-backs at a Xeon's size. `--nocapture` shows the figures.
//!
//! The assumptions:
//!
//! - One socket like a Xeon 8480+: 112 CPUs, 448 RMIDs, 105 MiB of L3, counters in units of 56 KiB.
//! - Each CPU switches to a random cgroup every millisecond. All are watched on all CPUs.
//! - A writer's lines are all dirty, so half of its traffic is write-backs. Of a quiet cgroup's
//!   lines a third are, which is a quarter of its traffic.
//! - Each fill evicts a random line. A write-back is therefore late by an exponential time whose
//!   mean is the cache's size over the rate of fills: 11 ms at 20 GB/s.
//! - The counts cover one second. Cgroups share no lines.
//! - At the end the cache is flushed, so that all traffic has arrived.

use crate::{random::Random, sim::*};

const CPUS: usize = 112;
const RMIDS: u16 = 448;
const L3_BYTES: f64 = 105.0 * 1024.0 * 1024.0;
const UNIT: u32 = 56 * 1024;
const SLICES: usize = 1000;
/// The first cgroup gets one slice in so many, which for 20 GB/s takes 9 GB/s from a CPU.
const WRITER_ONE_IN: usize = 50;

#[derive(Clone, Copy)]
struct Load {
    bytes_per_second: f64,
    /// The share of its lines that are written back.
    dirty: f64,
}

const fn writer(bytes_per_second: f64) -> Load {
    Load {
        bytes_per_second,
        dirty: 1.0,
    }
}

const QUIET: Load = Load {
    bytes_per_second: 1e6,
    dirty: 1.0 / 3.0,
};

struct Workload {
    cgroups: usize,
    first: Load,
    others: Load,
    /// The first is awake in one of so many periods of 20 ms.
    awake_one_in: usize,
}

/// The bytes that one RMID has in the cache.
#[derive(Clone, Copy, Default)]
struct Lines {
    all: f64,
    /// The dirty ones of the cgroup that has carried it last, and of earlier ones.
    own: f64,
    foreign: f64,
    cgroup: usize,
}

struct Cache {
    lines: Vec<Lines>,
    misplaced: f64,
}

impl Cache {
    fn evict(&mut self, sim: &Sim, share: f64) {
        let hw = &mut sim.state().hw;
        for (rmid, lines) in (0..RMIDS).map(Rmid).zip(&mut self.lines) {
            hw.charge(
                rmid,
                ((lines.own + lines.foreign) * share).round() as u64,
                0,
            );
            self.misplaced += lines.foreign * share;
            for bytes in [&mut lines.all, &mut lines.own, &mut lines.foreign] {
                *bytes *= 1.0 - share;
            }
            hw.of(rmid).occupancy = lines.all as u64;
        }
    }

    fn fill(&mut self, sim: &Sim, cpu: usize, cgroup: usize, bytes: f64, dirty: f64) {
        let rmid = sim.tag(cpu);
        sim.traffic(cpu, bytes as u64, 0);
        let lines = &mut self.lines[usize::from(rmid.0)];
        if std::mem::replace(&mut lines.cgroup, cgroup) != cgroup {
            lines.foreign += std::mem::take(&mut lines.own);
        }
        lines.all += bytes;
        lines.own += bytes * dirty;
    }
}

/// Errors and bytes are fractions of the true traffic.
struct Figures {
    first_share: f64,
    median_error: f64,
    worst_error: f64,
    in_doubt: f64,
    misplaced: f64,
    recycled: u64,
    reads_per_switch: f64,
    locks_per_switch: f64,
}

fn simulate(title: &str, workload: Workload) -> Figures {
    let limits = Limits {
        width: 32,
        scale: UNIT,
        clean_below: L3_BYTES as u64 / u64::from(RMIDS),
        ..limits(RMIDS)
    };
    let (mut sim, mut random) = (Sim::new(limits, CPUS), Random(8480));
    let cgroups = sim.open_cgroups(workload.cgroups);
    let mut cache = Cache {
        lines: vec![Lines::default(); RMIDS.into()],
        misplaced: 0.0,
    };
    let first_part = match workload.first.bytes_per_second > workload.others.bytes_per_second {
        true => 1.0 / WRITER_ONE_IN as f64,
        false => 1.0 / cgroups.len() as f64,
    };
    let other_part = (1.0 - first_part) / (cgroups.len() - 1) as f64;

    let mut caused = vec![0.0; cgroups.len()];
    let (mut reads, mut locks, mut most_reads) = (0, 0, 0);
    for slice in 0..SLICES {
        let (is_awake, mut filled) = (slice / 20 % workload.awake_one_in == 0, 0.0);
        for cpu in 0..CPUS {
            let (which, load, part) = match random.below(1 << 20) as f64 / f64::from(1 << 20) {
                draw if draw < first_part && is_awake => (0, workload.first, first_part),
                _ => (
                    1 + random.below(cgroups.len() - 1),
                    workload.others,
                    other_part,
                ),
            };
            let cost = cost_of(|| sim.switch(cpu, &[cgroups[which]]));
            (reads, locks) = (reads + cost.reads, locks + cost.locks);
            most_reads = cost.reads.max(most_reads);

            let traffic = load.bytes_per_second / 1000.0 / (part * CPUS as f64);
            let bytes = (traffic / (1.0 + load.dirty)).round();
            cache.fill(&sim, cpu, which, bytes, load.dirty);
            caused[which] += bytes * (1.0 + load.dirty);
            filled += bytes;
        }
        cache.evict(&sim, filled / (L3_BYTES + filled));
        sim.tick(MS);
        sim.deliver_kicks();
    }
    cache.evict(&sim, 1.0);
    sim.poll();

    let all: f64 = caused.iter().sum();
    let counted: u64 = cgroups.iter().map(|it| it.count()).sum();
    let share = |which: usize| cgroups[which].count() as f64 / caused[which];
    let mut errors = Vec::from_iter((1..cgroups.len()).map(|it| (share(it) - 1.0).abs()));
    errors.sort_by(f64::total_cmp);
    let (state, switches) = (sim.state(), (SLICES * CPUS) as f64);
    let figures = Figures {
        first_share: share(0),
        median_error: errors[errors.len() / 2],
        worst_error: errors[errors.len() - 1],
        in_doubt: state.in_doubt as f64 / all,
        misplaced: cache.misplaced / all,
        recycled: state.recycled,
        reads_per_switch: reads as f64 / switches,
        locks_per_switch: locks as f64 / switches,
    };
    println!(
        "{title}:\n  the writer reads {:.2}%; the others err by {:.1}% (median), {:.1}% (worst)\n  \
         of {:.0} MB, {:.2}% are in doubt and {:.2}% went to another cgroup\n  \
         {} recycled; a switch has {:.4} counter reads (at most {most_reads}), {:.4} lock holds",
        100.0 * figures.first_share,
        100.0 * figures.median_error,
        100.0 * figures.worst_error,
        all / 1e6,
        100.0 * figures.in_doubt,
        100.0 * figures.misplaced,
        figures.recycled,
        figures.reads_per_switch,
        figures.locks_per_switch,
    );
    assert!((counted as f64 - all).abs() < f64::from(UNIT) * f64::from(RMIDS));
    assert!(state.refused == 0 && cgroups.iter().all(|it| it.unmeasured_ns() == 0));
    assert!(figures.reads_per_switch < 3.0 && figures.locks_per_switch <= 1.0);
    figures
}

fn a_writer_among(cgroups: usize) -> Workload {
    Workload {
        cgroups,
        first: writer(20e9),
        others: QUIET,
        awake_one_in: 1,
    }
}

#[test]
fn a_writer_among_50_cgroups() {
    let figures = simulate("20 GB/s among 50 of 1 MB/s", a_writer_among(50));
    assert!((0.99..=1.0001).contains(&figures.first_share));
    assert_eq!((figures.recycled, figures.in_doubt), (0, 0.0));
    assert!(figures.reads_per_switch < 0.01 && figures.locks_per_switch < 0.01);
}

#[test]
fn a_writer_among_2000_cgroups() {
    let figures = simulate("20 GB/s among 2,000 of 1 MB/s", a_writer_among(2000));
    assert!((0.99..1.01).contains(&figures.first_share));
    assert!(figures.median_error < 0.2 && figures.worst_error < 1.0);
}

#[test]
fn less_than_a_unit_is_in_doubt_too() {
    let figures = simulate("20 GB/s among 2,000 of 1 MB/s", a_writer_among(2000));
    assert!(figures.misplaced <= figures.in_doubt);
}

#[test]
fn a_writer_that_sleeps_among_2000_cgroups() {
    let workload = Workload {
        awake_one_in: 10,
        ..a_writer_among(2000)
    };
    let figures = simulate("The same, but only for 20 ms in 200", workload);
    assert!((0.99..1.01).contains(&figures.first_share));
    assert!(figures.median_error < 0.2 && figures.worst_error < 1.0);
    assert!(figures.misplaced <= figures.in_doubt);
}

#[test]
fn among_2000_equal_writers() {
    let workload = Workload {
        first: writer(10e6),
        others: writer(10e6),
        ..a_writer_among(2000)
    };
    let figures = simulate("2,000 writers of 10 MB/s", workload);
    // Equal writers take about as much from each other as they lose.
    assert!(figures.median_error < 0.05 && figures.worst_error < 0.25);
    assert!(figures.misplaced <= figures.in_doubt);
}
