// SPDX-License-Identifier: GPL-2.0

//! The part of a task that keeps sleeping, beside groups of the CPU that fit only by sharing.

use crate::{
    c_core::Core,
    fake::{Fake, Spec, Target},
    machine::{Machine, INTERVAL},
    strategies::seeded,
};
use proptest::{collection::vec, prelude::*};

const CPU: Target = Target::Cpu;
const HOME: Target = Target::Cgroup(2);

/// A place, a size, and where among six kinds the group's own begin.
type Shape = (Target, u8, u32);

/// The least share of the task's groups, which are of other kinds, once it has run for `intervals`.
fn least_share(
    machine: &'static Machine,
    (agents, sizes): (&[Shape], &[u8]),
    (awake, asleep): (u64, u64),
    intervals: u64,
) -> f64 {
    for &(target, size, kind) in agents {
        machine.open(Spec {
            kind: 1 + kind % (7 - u32::from(size)),
            ..Spec::new(target, size)
        });
    }
    let open = |&size| machine.open(Spec::new(Target::Task(None), size));
    let groups: Vec<_> = sizes.iter().map(open).collect();
    let mut jitter = 1u64;
    let mut run = |ns: u64| {
        jitter = jitter.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        machine.run(ns / 2 + (jitter >> 32) % ns);
    };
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

proptest! {
    #![proptest_config(seeded(24))]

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
        let ours = least_share(Machine::new(&[]), groups, (awake, asleep), 1200);
        prop_assert!(ours >= theirs - 0.03, "C gives {:.2}, and fair {:.2}", theirs, ours);
    }
}
