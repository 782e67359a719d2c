// SPDX-License-Identifier: GPL-2.0

//! The part of a task that keeps sleeping, beside groups of the CPU that fit only by sharing.

use crate::{
    c_core::Core,
    fake::{Fake, Spec, Target},
    machine::{Machine, INTERVAL},
    strategies::seeded,
};
use policy::{
    index::group::{Group, State},
    sched::explain::explain,
    settings::Key,
    status::Status,
};
use proptest::{collection::vec, prelude::*};

const CPU: Target = Target::Cpu;
const HOME: Target = Target::Cgroup(2);
const OTHER: Target = Target::Cgroup(3);

/// A place, a size, and where among six kinds the group's own begin.
type Shape = (Target, u8, u32);

fn open_agents(machine: &'static Machine, agents: &[Shape]) {
    for &(target, size, kind) in agents {
        machine.open(Spec {
            kind: 1 + kind % (7 - u32::from(size)),
            ..Spec::new(target, size)
        });
    }
}

/// The least share of the task's groups, which are of other kinds, once it has run for `intervals`.
fn least_share(
    machine: &'static Machine,
    (agents, sizes): (&[Shape], &[u8]),
    (awake, asleep): (u64, u64),
    intervals: u64,
) -> f64 {
    open_agents(machine, agents);
    let open = |&size| machine.open(Spec::new(Target::Task(None), size));
    let groups: Vec<_> = sizes.iter().map(open).collect();
    let mut run = machine.runner();
    for _ in 0..intervals * INTERVAL / awake {
        machine.switch_cgroup(2);
        machine.task_in(0);
        run(awake);
        machine.task_out();
        machine.switch_cgroup(0);
        run(asleep);
    }
    machine.verify();
    groups.into_iter().map(Fake::share).fold(1.0, f64::min)
}

/// C's timer sends the CPU-wide groups behind the cgroup's while that is away.
#[test]
fn the_order_moves_on_while_the_task_sleeps() {
    let agents = [
        (HOME, 4, 0),
        (HOME, 2, 4),
        (CPU, 4, 1),
        (HOME, 1, 0),
        (HOME, 2, 4),
        (CPU, 3, 0),
    ];
    let [theirs, ours] = [Machine::with(Core), Machine::new(&[])]
        .map(|machine| least_share(machine, (&agents, &[1, 2]), (200_000, 3_200_000), 200));
    assert!(theirs > 0.1 && ours >= theirs - 0.03, "{theirs} {ours}");
}

/// C's timer seldom finds the cgroup, so its groups mostly come first.
#[test]
fn the_order_moves_no_more_often_with_the_cgroup_than_under_c() {
    let agents = [
        (HOME, 4, 0),
        (CPU, 4, 2),
        (CPU, 1, 0),
        (CPU, 4, 2),
        (HOME, 4, 2),
        (CPU, 4, 1),
    ];
    let [theirs, ours] = [Machine::with(Core), Machine::new(&[])]
        .map(|machine| least_share(machine, (&agents, &[2]), (330_000, 3_300_000), 600));
    assert!(theirs > 0.85 && ours >= theirs - 0.03, "{theirs} {ours}");
}

/// Tasks with an event each wake in turn, in their `cgroups`. Returns their shares.
fn wake_in_turn(
    machine: &'static Machine,
    agents: &[Shape],
    cgroups: &[usize],
    (awake, asleep): (u64, u64),
) -> Vec<f64> {
    open_agents(machine, agents);
    // The machine has one task, but only its groups for one CPU run at a time.
    let tasks = (0..).zip(cgroups);
    let open = |(task, _)| machine.open(Spec::new(Target::Task(Some(task)), 1));
    let groups: Vec<_> = tasks.clone().map(open).collect();
    let mut run = machine.runner();
    for (task, &cgroup) in tasks.cycle().take(3000) {
        machine.switch_cgroup(cgroup);
        machine.task_in(task);
        run(awake);
        machine.task_out();
        machine.switch_cgroup(0);
        run(asleep);
    }
    groups.into_iter().map(Fake::share).collect()
}

#[test]
fn tasks_that_wake_in_turn_do_not_keep_step_with_the_order() {
    let cpu = [(CPU, 4, 0), (CPU, 4, 0), (CPU, 2, 4)];
    let full = [(HOME, 6, 0), (HOME, 6, 0), (OTHER, 6, 0), (OTHER, 6, 0)];
    let of = |target| cpu.map(|(_, size, kind)| (target, size, kind));
    let check = |agents: &[Shape], cgroups: &[usize], rhythm, due: f64| {
        let sharing = |value| Machine::new(&[(Key::Sharing, value)]);
        for machine in [Machine::with(Core), sharing("on"), sharing("off")] {
            let shares = wake_in_turn(machine, agents, cgroups, rhythm);
            let is_near = |share: &f64| (share - due).abs() < 0.06;
            assert!(shares.iter().all(is_near), "{agents:?}: {shares:.2?}");
        }
    };
    let (seldom, third) = ((200_000, 6_000_000), 1.0 / 3.0);
    check(&[&[(CPU, 6, 0)], &cpu[..]].concat(), &[0, 0], seldom, 0.5);
    check(&cpu, &[0, 0, 0], seldom, third);
    check(&cpu, &[0, 0, 0], (200_000, 60_000_000), third);
    check(
        &[of(HOME), of(OTHER)].concat(),
        &[2, 3],
        (400_000, 400_000),
        third,
    );
    check(
        &[&cpu[..], &full].concat(),
        &[2, 3],
        (3_000_000, 1_000),
        0.35,
    );
}

#[test]
fn nor_does_a_periodic_task() {
    for period in [3, 6, 9, 12, 300] {
        for start in 0..3 {
            let machine = Machine::new(&[]);
            open_agents(machine, &[(CPU, 4, 0), (CPU, 4, 0), (CPU, 2, 4)]);
            let task = machine.open(Spec::new(Target::Task(None), 1));
            machine.task_out();
            machine.run(start * INTERVAL + INTERVAL / 4);
            for _ in 0..600 {
                machine.task_in(0);
                machine.run(200_000);
                machine.task_out();
                machine.run(period * INTERVAL - 200_000);
            }
            let share = task.share();
            assert!((0.2..0.5).contains(&share), "{period} {start}: {share}");
        }
    }
}

#[test]
fn a_task_that_is_never_the_first_after_a_tick_gets_its_turns() {
    let machine = Machine::new(&[]);
    for target in [HOME, OTHER] {
        open_agents(machine, &[(target, 4, 0), (target, 2, 4), (target, 4, 0)]);
    }
    let tasks = [0, 1].map(|task| machine.open(Spec::new(Target::Task(Some(task)), 1)));
    for (cgroup, task) in [(2, 0), (2, 0), (3, 1), (2, 0)].repeat(3000) {
        machine.task_out();
        machine.switch_cgroup(cgroup);
        machine.task_in(task);
        machine.run(INTERVAL / 40);
        machine.task_out();
        machine.switch_cgroup(0);
        machine.run(INTERVAL / 4 - INTERVAL / 40);
    }
    let shares = tasks.map(Fake::share);
    assert!(shares.iter().all(|&share| share > 0.25), "{shares:.2?}");
}

fn open_exclusive(machine: &'static Machine, target: Target) -> Fake {
    machine.open(Spec {
        exclusive: true,
        ..Spec::new(target, 1)
    })
}

#[test]
fn a_task_and_an_exclusive_group_of_the_cpu_each_get_their_part_but_never_together() {
    for sizes in [&[4, 6][..], &[4], &[2, 2, 5]] {
        for (awake, asleep) in [(1, 8), (8, 1), (40, 40), (4000, 1)] {
            let [theirs, ours] = [Machine::with(Core), Machine::new(&[])].map(|machine| {
                let open = |&size| machine.open(Spec::new(CPU, size));
                let others: Vec<_> = sizes.iter().map(open).collect();
                let exclusive = open_exclusive(machine, CPU);
                let task = machine.open(Spec::new(Target::Task(None), 1));
                let mut run = machine.runner();
                while machine.now.get() < 3000 * INTERVAL {
                    machine.task_out();
                    run(asleep * INTERVAL / 16);
                    machine.task_in(0);
                    assert!(task.state() != State::Active || exclusive.state() != State::Active);
                    run(awake * INTERVAL / 16);
                }
                let of_cpu = others.into_iter().map(Fake::share);
                [task.share(), of_cpu.fold(exclusive.share(), f64::min)]
            });
            let holds = (theirs.iter().zip(ours)).all(|(theirs, ours)| ours >= theirs - 0.03);
            assert!(holds, "{sizes:?} {awake}: {theirs:.2?} {ours:.2?}");
        }
    }
}

/// The task's groups stay on when it yields to one with a cloned context.
#[test]
fn a_cgroup_switch_starts_an_exclusive_group_beside_the_task_as_in_c() {
    for machine in [Machine::with(Core), Machine::new(&[])] {
        machine.open(Spec::new(Target::Task(None), 1));
        let exclusive = open_exclusive(machine, HOME);
        for _ in 0..10 {
            machine.switch_cgroup(2);
            assert_eq!(exclusive.state(), State::Active);
            machine.run(INTERVAL / 40);
            machine.switch_cgroup(3);
            machine.run(INTERVAL / 4);
        }
    }
}

#[test]
fn task_share_does_not_starve_an_exclusive_group() {
    for share in ["50", "100"] {
        let machine = Machine::new(&[(Key::TaskShare, share)]);
        machine.open(Spec::new(CPU, 4));
        let exclusive = open_exclusive(machine, CPU);
        machine.open(Spec::new(Target::Task(None), 1));
        machine.run(500 * INTERVAL);
        assert!(exclusive.share() > 0.45, "{share}: {}", exclusive.share());
        assert!(exclusive.0.longest_wait.get() <= 4 * INTERVAL, "{share}");
    }
}

/// The cgroup's small groups come first under C, so whenever it runs the task is due.
#[test]
fn a_displaced_group_has_its_turn_back_when_the_cgroup_leaves() {
    let [theirs, ours] = [Machine::with(Core), Machine::new(&[])].map(|machine| {
        open_agents(machine, &[(HOME, 1, 2), (HOME, 1, 3), (CPU, 6, 0)]);
        let exclusives = [CPU; 2].map(|target| open_exclusive(machine, target));
        least_share(machine, (&[], &[4]), (120_000, 1_200_000), 100);
        exclusives[0].share().min(exclusives[1].share())
    });
    assert!(theirs > 0.25 && ours >= theirs - 0.03, "{theirs} {ours}");
}

#[test]
fn what_c_leaves_in_one_cgroup_says_nothing_of_another() {
    let machine = Machine::new(&[]);
    open_exclusive(machine, OTHER);
    let agents = [(CPU, 5, 0), (CPU, 5, 1)];
    let shares = wake_in_turn(machine, &agents, &[2, 3], (400_000, 400_000));
    assert_eq!(shares[0], 1.0);
}

#[test]
fn groups_that_were_overdue_long_ago_give_way() {
    let machine = Machine::new(&[]);
    let pinned = machine.open(Spec {
        pinned: true,
        ..Spec::new(CPU, 6)
    });
    open_agents(machine, &[(CPU, 4, 0), (CPU, 4, 0), (CPU, 2, 4)]);
    machine.run(20 * INTERVAL);
    machine.close_group(pinned);
    machine.task_out();
    let task = machine.open(Spec::new(Target::Task(None), 1));
    machine.run(20 * INTERVAL + INTERVAL / 4);
    for _ in 0..600 {
        machine.task_in(0);
        machine.run(20_000);
        machine.task_out();
        machine.run(3 * INTERVAL - 20_000);
    }
    assert!(task.share() > 0.2, "{}", task.share());
}

#[test]
fn room_that_is_kept_for_others_is_not_reported_as_a_misfit() {
    let machine = Machine::new(&[]);
    let groups = [CPU, Target::Task(None)]
        .into_iter()
        .zip([[4, 6], [4, 1]])
        .flat_map(|(target, sizes)| sizes.map(|size| machine.open(Spec::new(target, size))));
    let (groups, mut run): (Vec<_>, _) = (groups.collect(), machine.runner());
    for _ in 0..600 {
        machine.task_in(0);
        for ns in [0, 400_000] {
            machine.run(ns);
            let is_unfit = |&group: &Fake| explain(group, None) == Status::CannotFit;
            assert_eq!(groups.iter().position(is_unfit), None);
        }
        machine.task_out();
        run(3_000_000);
    }
}

#[test]
fn without_rotation_an_exclusive_group_keeps_its_counters() {
    let machine = Machine::new(&[]);
    machine.task_out();
    machine.open(Spec::new(CPU, 4));
    let exclusive = open_exclusive(machine, CPU);
    while exclusive.state() != State::Active {
        machine.run(INTERVAL / 16);
    }
    machine.set(Key::Rotation, "off");
    machine.open(Spec::new(Target::Task(None), 1));
    machine.task_in(0);
    assert_eq!(exclusive.state(), State::Active);
}

#[test]
fn a_refill_starts_no_exclusive_group_beside_the_task() {
    let machine = Machine::new(&[]);
    let first = machine.open(Spec::new(CPU, 4));
    let task = machine.open(Spec::new(Target::Task(None), 1));
    let exclusive = open_exclusive(machine, CPU);
    while task.state() != State::Active {
        machine.run(INTERVAL / 16);
    }
    machine.close_group(first);
    assert!(task.state() != State::Active || exclusive.state() != State::Active);
    machine.run(2 * INTERVAL);
    assert_eq!(exclusive.state(), State::Active);
}

/// C's timer sends the root's groups behind the cgroup's, which leaves the task nothing.
#[test]
fn a_sleeper_takes_no_more_than_c_leaves_from_its_cgroup() {
    const ROOT: Target = Target::Cgroup(0);
    let agents = [(ROOT, 5, 0), (ROOT, 5, 0), (HOME, 6, 0)];
    let [theirs, ours] = [Machine::with(Core), Machine::new(&[])]
        .map(|machine| least_share(machine, (&agents, &[1]), (400_000, 3_600_000), 600));
    assert!((ours - theirs).abs() < 0.1, "{theirs} {ours}");
}

#[test]
fn counters_that_the_timer_gave_to_a_task_are_refilled_when_it_leaves() {
    let machine = Machine::new(&[]);
    open_agents(machine, &[(CPU, 4, 0), (CPU, 4, 0), (CPU, 2, 4)]);
    let task = machine.open(Spec::new(Target::Task(None), 2));
    let mut served = 0;
    for _ in 0..30 {
        machine.task_in(0);
        machine.run(INTERVAL + INTERVAL / 8);
        served += u32::from(task.state() == State::Active);
        machine.task_out();
        assert_eq!(machine.active().len(), 3);
    }
    assert_ne!(served, 0);
}

proptest! {
    #![proptest_config(seeded(24))]

    /// A size of 0 stands for an exclusive group. The luck of C's timer is worth another 0.02.
    #[test]
    fn a_sleeper_takes_no_more_from_its_cgroup_than_under_c(
        sizes in vec(0..=6u8, 2..5),
        of_task in vec(1..=4u8, 1..3),
        awake in INTERVAL / 8..INTERVAL,
        asleep in INTERVAL / 8..INTERVAL,
    ) {
        let [theirs, ours] = [Machine::with(Core), Machine::new(&[])].map(|machine| {
            let open = |&size| match size {
                0 => open_exclusive(machine, HOME),
                size => machine.open(Spec::new(HOME, size)),
            };
            let groups: Vec<_> = sizes.iter().map(open).collect();
            least_share(machine, (&[], &of_task), (awake, asleep), 400);
            groups.into_iter().map(Fake::share).fold(1.0, f64::min)
        });
        prop_assert!(ours >= theirs - 0.05, "C gives {:.2}, and fair {:.2}", theirs, ours);
    }

    /// While C runs only what fits during the sleeps, they change nothing but its luck.
    #[test]
    fn a_sleeper_gets_what_c_leaves_a_task_that_hardly_sleeps(
        place in prop_oneof![Just(CPU), Just(HOME)],
        shapes in vec((1..=4u8, 0..6u32), 3..6),
        cpu_wide in 0..2usize,
        size in 1..=2u8,
        awake in INTERVAL / 16..INTERVAL,
        asleep in INTERVAL / 16..INTERVAL,
    ) {
        let mut agents: Vec<_> = shapes.iter().map(|&(size, kind)| (place, size, kind)).collect();
        agents.iter_mut().take(cpu_wide).for_each(|agent| agent.0 = CPU);
        let groups = (&agents[..], &[size][..]);
        let theirs = least_share(Machine::with(Core), groups, (300 * INTERVAL, 1), 300);
        let ours = least_share(Machine::new(&[]), groups, (awake, asleep), 600);
        prop_assert!(ours >= theirs - 0.03, "C gives {:.2}, and fair {:.2}", theirs, ours);
    }
}
