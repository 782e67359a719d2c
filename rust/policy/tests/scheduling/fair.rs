// SPDX-License-Identifier: GPL-2.0

//! The promise of `fair`: a bounded wait, like shares for like groups, and no idle counter.

use crate::{
    c_core::Core,
    driver::{fits, Assigns},
    fake::{Fake, Spec, Target},
    machine::{Machine, INTERVAL},
    strategies::{cgroup, plain, seeded},
};
use policy::{
    index::group::{longest_wait, Group, State},
    sched::explain::explain,
    sched::stagger::Stagger,
    settings::Key,
    status::Status,
};
use proptest::{collection::vec, prelude::*};

const MS: u64 = 1_000_000;

/// Opens groups written as in `p1 c4x2`: a place, a size and a repeat. `a` and `b` are cgroups
/// below `u`.
fn open(machine: &'static Machine, text: &str) -> Vec<Fake> {
    let mut groups = Vec::new();
    for word in text.split(' ') {
        let (size, repeat) = word[1..].split_once('x').unwrap_or((&word[1..], "1"));
        let target = match &word[..1] {
            "t" => Target::Task(None),
            "u" => Target::Cgroup(1),
            "a" => Target::Cgroup(2),
            "b" => Target::Cgroup(3),
            _ => Target::Cpu,
        };
        let spec = Spec {
            pinned: word.starts_with('p'),
            ..Spec::new(target, size.parse().unwrap())
        };
        groups.extend((0..repeat.parse().unwrap()).map(|_: u32| machine.open(spec)));
    }
    groups
}

/// Runs each cgroup for its nanoseconds, round and round.
fn take_turns(machine: &'static Machine, slices: &[(usize, u64)], total: u64) {
    let end = machine.now.get() + total;
    while machine.now.get() < end {
        for &(cgroup, ns) in slices {
            machine.switch_cgroup(cgroup);
            machine.run(ns);
        }
    }
}

fn shares(text: &str, ms: u64, settings: &[(Key, &str)]) -> Vec<f64> {
    let machine = Machine::new(settings);
    let groups = open(machine, text);
    take_turns(machine, &[(2, 230_000), (3, 70_000)], ms * MS);
    groups.into_iter().map(Fake::share).collect()
}

#[track_caller]
fn assert_within(shares: &[f64], low: f64, high: f64) {
    assert!(
        !shares.is_empty() && shares.iter().all(|share| (low..=high).contains(share)),
        "{shares:.2?}"
    );
}

#[test]
fn mixes_that_the_c_core_gets_wrong() {
    assert_within(&shares("p1 a1 b6 b1", 1000, &[])[3..], 1.0, 1.0);
    assert_within(&shares("c6 c1x5 p1", 1000, &[])[1..], 1.0, 1.0);
    assert_within(&shares("t1x60", 100, &[]), 0.07, 0.14);
    assert_within(&shares("c5 c2 c4 c1 c3 c3", 1000, &[]), 0.32, 0.36);
    let twins = shares("c4x2 c1x2", 1000, &[]);
    assert_within(&twins[..2], 0.49, 0.51);
    assert_within(&twins[2..], 1.0, 1.0);
    let nested = shares("u2x2 a3x3 b1x8", 1000, &[]);
    // No schedule gives all of them more than 0.427.
    assert_within(&nested, 0.41, 0.44);
    assert_within(&shares("c2 u2 a2x2 b2x2", 1000, &[]), 0.73, 0.77);
    assert_within(&shares("c4x2 c2 t1", 1000, &[]), 0.31, 0.7);
}

#[test]
fn the_task_gets_its_share_only_when_the_operator_says_so() {
    assert_within(&shares("c1x6 t1x2", 1000, &[])[6..], 0.0, 0.0);
    for share in [10, 50, 100] {
        let shares = shares("c1x6 t1x2", 2000, &[(Key::TaskShare, &share.to_string())]);
        let expected = f64::from(share) / 100.0;
        assert_within(&shares[6..], expected - 0.03, expected + 0.03);
        assert_within(&shares[..6], 1.0 - expected / 3.0 - 0.03, 1.0);
    }
}

#[test]
fn a_group_that_cannot_fit_blocks_nobody_even_before_the_first_plan() {
    for text in ["p1 a6 a1", "p1 a6x3 a2 a1", "c3 a4 a1"] {
        let machine = Machine::new(&[]);
        let last = *open(machine, text).last().unwrap();
        for _ in 0..3 {
            machine.switch_cgroup(2);
            assert_eq!(last.state(), State::Active, "{text}");
            machine.switch_cgroup(0);
        }
    }
}

#[test]
fn groups_that_an_empty_pmu_refuses_block_nobody_although_the_driver_says_nothing() {
    let machine = Machine::new(&[]);
    machine.driver.is_silent.set(true);
    let last = *open(machine, "t7x2 t1").last().unwrap();
    for _ in 0..50 {
        machine.task_in(0);
        machine.run(INTERVAL / 3);
    }
    assert_within(&[last.share()], 1.0, 1.0);
}

#[test]
fn a_refusal_by_the_driver_does_not_cost_the_task_its_part() {
    let machine = Machine::new(&[]);
    machine.driver.assigns.set(Assigns::ByWeight);
    for (size, counters, paired) in [
        (4, 0x7f, false),
        (2, 0x3f, false),
        (1, 0x07, false),
        (2, 0x3f, true),
    ] {
        machine.open(Spec {
            counters,
            paired,
            ..Spec::new(Target::Cpu, size)
        });
    }
    let task = open(machine, "t1")[0];
    machine.run(1000 * INTERVAL);
    // C leaves it a counter in three orders of the four.
    assert_within(&[task.share()], 0.72, 1.0);
}

#[test]
fn a_freed_counter_is_refilled_at_once() {
    let machine = Machine::new(&[]);
    let groups = open(machine, "c1x7 t1");
    machine.close(groups[0]);
    assert_eq!(
        (groups[6].state(), groups[7].state()),
        (State::Active, State::Inactive)
    );
    machine.disable(groups[1]);
    assert_eq!(groups[7].state(), State::Active);
}

#[test]
fn the_counters_of_a_departing_task_are_refilled_at_once() {
    let task = Spec::new(Target::Task(None), 4);
    for (pinned, task_share) in [(true, "0"), (false, "100")] {
        let machine = Machine::new(&[(Key::TaskShare, task_share)]);
        open(machine, "c1x6");
        machine.open(Spec { pinned, ..task });
        for pause in [0, 3 * INTERVAL] {
            machine.task_out();
            machine.run(MS);
            machine.task_in(0);
            machine.run(pause);
            assert_eq!(machine.active().len(), 2 + 1);
            machine.task_out();
            assert_eq!(machine.active().len(), 6);
        }
    }
}

#[test]
fn a_group_that_an_arriving_task_displaces_has_its_user_page_written() {
    let machine = Machine::new(&[]);
    let groups = open(machine, "c4x2 c2");
    groups.iter().for_each(|&group| machine.map(group, true));
    open(machine, "t2");
    let mut displaced = 0;
    for _ in 0..30 {
        machine.task_out();
        machine.run(INTERVAL);
        let were_on = machine.active();
        machine.pages.take();
        machine.task_in(0);
        for group in were_on.iter().filter(|it| it.state() != State::Active) {
            displaced += 1;
            assert!(machine.pages.borrow().contains(&group.0.id), "{group:?}");
        }
    }
    assert_ne!(displaced, 0);
}

#[test]
fn a_cgroup_that_the_timer_never_finds_running_reaches_every_group() {
    let machine = Machine::new(&[]);
    let groups = open(machine, "a1x24");
    take_turns(machine, &[(2, 300_000), (0, 10 * MS)], 50 * MS);
    assert!(groups.iter().all(|group| group.running() > 0));
}

#[test]
fn rotation_does_not_lock_onto_a_workload() {
    for phase in [INTERVAL / 2, INTERVAL, 2 * INTERVAL] {
        let machine = Machine::new(&[]);
        let groups = open(machine, "t6x2");
        let mut seen_busy = 0;
        for _ in 0..2000 * MS / (2 * phase) {
            let before = groups[0].running();
            machine.run(phase);
            seen_busy += groups[0].running() - before;
            machine.run(phase);
        }
        assert_within(&[seen_busy as f64 / groups[0].running() as f64], 0.46, 0.54);
    }
}

#[test]
fn the_staggered_interval_averages_to_the_one_set() {
    let stagger = Stagger::default();
    let ratios: Vec<_> = (0..50_000)
        .map(|n| stagger.next(MS, n * MS) as f64 / MS as f64)
        .collect();
    assert_within(&ratios, 0.9, 1.1);
    assert_within(&[ratios.iter().sum::<f64>() / 50_000.0], 0.995, 1.005);
}

#[test]
fn a_switch_retries_no_group_that_is_known_not_to_fit() {
    let machine = Machine::new(&[]);
    open(machine, "t4x5 t1x40");
    machine.run(200 * INTERVAL + MS);
    machine.tick();
    let refusals = machine.refusals.get();
    assert!(refusals <= 1, "only the first to wait is refused");
    (0..10).for_each(|_| machine.task_in(0));
    assert_eq!(machine.refusals.get(), refusals);
    assert_eq!(
        machine
            .active()
            .iter()
            .map(|group| group.0.spec.size)
            .sum::<u8>(),
        6
    );
}

#[test]
fn a_dedicated_counter_does_not_idle() {
    let machine = Machine::new(&[]);
    open(machine, "t1x30");
    let cycles = machine.open(Spec {
        counters: 0x40,
        ..Spec::new(Target::Task(None), 1)
    });
    take_turns(machine, &[(0, MS)], 2000 * MS);
    assert_within(&[cycles.share()], 0.9, 1.0);
}

#[test]
fn says_why_a_group_waits() {
    let status_of_last = |text| {
        let machine = Machine::new(&[]);
        let last = *open(machine, text).last().unwrap();
        machine.run(2 * INTERVAL + INTERVAL / 2);
        explain(last, None)
    };
    assert_eq!(status_of_last("c6x4"), Status::Waiting);
    assert_eq!(status_of_last("p1 c6"), Status::BehindPinned);
    assert_eq!(status_of_last("p6 c1x20"), Status::BehindPinned);
    assert_eq!(status_of_last("c6 t1"), Status::BehindCpu);
}

#[test]
fn a_bandwidth_event_lacks_an_rmid_unless_its_cpu_is_full() {
    assert_eq!(Status::CannotFit.on_rdt(1), Status::WaitingForRmid);
    assert_eq!(Status::Waiting.on_rdt(32), Status::WaitingForRmid);
    assert_eq!(Status::Waiting.on_rdt(33), Status::Waiting);
    assert_eq!(Status::Disabled.on_rdt(1), Status::Disabled);
}

/// An upper bound on the largest share that all of `groups` can have at once beside `pinned`.
///
/// For any weights, no schedule gives every group more than the heaviest set that fits weighs.
fn max_min_optimum(groups: &[Spec], pinned: &[Spec]) -> f64 {
    let members = |set: u32| (0..groups.len()).filter(move |n| (set >> n) & 1 != 0);
    let fitting = |&set: &u32| {
        fits(
            members(set)
                .map(|n| groups[n])
                .chain(pinned.iter().copied()),
        )
    };
    let sets: Vec<u32> = (0..1 << groups.len()).filter(fitting).collect();
    let (mut weights, mut bound) = (vec![1.0; groups.len()], 1f64);
    for _ in 0..400 {
        let weight = |set: u32| members(set).map(|n| weights[n]).sum::<f64>();
        let best = *sets
            .iter()
            .max_by(|&&a, &&b| weight(a).total_cmp(&weight(b)))
            .unwrap();
        bound = bound.min(weight(best) / weights.iter().sum::<f64>());
        members(best).for_each(|n| weights[n] *= 0.96);
    }
    bound
}

/// A machine with `pinned` counters taken, and those of `specs` that fit beside them.
fn beside_pinned(specs: &[Spec], pinned: u8) -> (&'static Machine, Vec<Spec>, Vec<Fake>) {
    let machine = Machine::new(&[]);
    let pinned = vec![
        Spec {
            pinned: true,
            ..Spec::new(Target::Cpu, 1)
        };
        pinned.into()
    ];
    pinned.iter().for_each(|&spec| _ = machine.open(spec));
    let mut groups: Vec<_> = specs.iter().map(|&spec| machine.open(spec)).collect();
    groups.retain(|group| fits(pinned.iter().copied().chain([group.0.spec])));
    (machine, pinned, groups)
}

#[track_caller]
fn assert_like_shares(groups: &[Fake], tolerance: f64) {
    for (a, b) in groups
        .iter()
        .flat_map(|a| groups.iter().map(move |b| (a, b)))
    {
        if a.0.spec == b.0.spec && a.enabled() != 0 {
            let (a, b, ids) = (a.share(), b.share(), (a.0.id, b.0.id));
            assert!(
                (a - b).abs() <= tolerance,
                "groups {ids:?} get {a:.2} and {b:.2}"
            );
        }
    }
}

/// The manual's N: the most of `specs` that compete at any one time at which `group` does.
fn rivals(group: Spec, specs: &[Spec], slices: &[(usize, u64)]) -> u64 {
    let running = |cgroup| specs.iter().filter(|spec| spec.runs_in(0, cgroup)).count();
    let cgroups = slices.iter().map(|slice| slice.0);
    let shared = cgroups.filter(|&cgroup| group.runs_in(0, cgroup));
    shared.map(running).max().unwrap_or(0) as u64
}

fn cpu_or_cgroup() -> impl Strategy<Value = Target> {
    prop_oneof![1 => Just(Target::Cpu), 4 => cgroup().prop_map(Target::Cgroup)]
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn shares_are_alike_and_near_the_max_min_optimum(
        specs in vec(plain(Just(Target::Cpu)), 2..9),
        pinned in 0..3u8,
    ) {
        let (machine, pinned, groups) = beside_pinned(&specs, pinned);
        machine.run(400 * INTERVAL);
        assert_like_shares(&groups, 0.03);
        if !groups.is_empty() {
            let specs: Vec<_> = groups.iter().map(|group| group.0.spec).collect();
            let shares: Vec<_> = groups.into_iter().map(Fake::share).collect();
            assert_within(&shares, 0.6 * max_min_optimum(&specs, &pinned), 1.0);
        }
    }

    #[test]
    fn no_group_that_can_fit_waits_longer_than_the_bound(
        specs in vec((plain(cpu_or_cgroup()), 0..20), 2..16),
        pinned in 0..3u8,
        slices in vec((cgroup(), 50_000..3 * MS), 1..5),
    ) {
        let specs: Vec<_> = specs.iter().map(|&(spec, n)| Spec { exclusive: n == 0, ..spec }).collect();
        let (machine, _, groups) = beside_pinned(&specs, pinned);
        take_turns(machine, &slices, 500 * INTERVAL);
        for &group in &groups {
            let waited = group.0.longest_wait.get();
            let bound = 2 * rivals(group.0.spec, &specs, &slices) * INTERVAL;
            prop_assert!(waited <= bound, "{:?} waits {} ns of {}", group, waited, bound);
            // The module's own figure is less if the group was on the PMU for no time at all.
            let reported = longest_wait(group);
            prop_assert!(reported <= waited, "{:?} reports {} ns", group, reported);
        }
        let long_lived: Vec<_> = groups.into_iter().filter(|g| g.enabled() > 100 * INTERVAL).collect();
        assert_like_shares(&long_lived, 0.06);
    }
}

/// Asserts that groups of the `wide` sizes get C's part of the time of a cgroup that runs for a fifth
/// of each `period`, and that the least of the cgroup's own gets C's share.
fn assert_calm_costs_nobody(is_silent: bool, wide: (Target, &[u8]), sizes: &[u8], period: u64) {
    let [theirs, ours] = [Machine::with(Core), Machine::new(&[])].map(|machine| {
        machine.driver.is_silent.set(is_silent);
        let open = |target, sizes: &[u8]| -> Vec<_> {
            let specs = sizes.iter().map(|&size| Spec::new(target, size));
            specs.map(|spec| machine.open(spec)).collect()
        };
        let (of_all, of_cgroup) = (open(wide.0, wide.1), open(Target::Cgroup(2), sizes));
        let (clock, mut run) = (machine.cgroup_clock(2), machine.runner());
        while clock.get() < 400 * INTERVAL {
            machine.switch_cgroup(0);
            run(period / 5 * 4);
            machine.switch_cgroup(2);
            run(period / 5);
        }
        let waited = |group: Fake| group.0.enabled.get() - group.0.running.get();
        let most_waited = of_all.into_iter().map(waited).max().unwrap();
        let least = of_cgroup.into_iter().map(Fake::share).fold(1.0, f64::min);
        [1.0 - most_waited as f64 / clock.get() as f64, least]
    });
    let holds = (theirs.iter().zip(ours)).all(|(theirs, ours)| ours >= theirs - 0.05);
    assert!(holds, "{wide:?} {sizes:?}: {theirs:.2?} {ours:.2?}");
}

/// While the cgroup is away nobody waits, and an idle CPU has nothing to count.
#[test]
fn a_group_of_every_cgroup_counts_while_a_crowded_one_runs() {
    for wide in [Target::Cpu, Target::Cgroup(0)] {
        for (sizes, busy) in [(&[3; 4][..], 4), (&[6; 2], 1), (&[1; 8], 16)] {
            assert_calm_costs_nobody(false, (wide, &[1]), sizes, busy * INTERVAL * 5 / 16);
        }
    }
}

/// A table that knows nothing admits any number of groups, which is not what C would place.
#[test]
fn groups_of_every_cgroup_take_no_more_where_only_the_driver_knows_the_fit() {
    for (wide, sizes) in [(&[4][..], &[5][..]), (&[6], &[6; 2]), (&[4; 2], &[4; 3])] {
        assert_calm_costs_nobody(true, (Target::Cpu, wide), sizes, 5 * INTERVAL);
    }
}
