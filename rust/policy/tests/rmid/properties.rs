// SPDX-License-Identifier: GPL-2.0

//! What holds after any history.

use crate::{history::*, sim::*};
use proptest::{prelude::*, sample::select};

/// Each has subjects of its own, and is watched on all CPUs.
const TARGETS: [u16; 5] = [0x06, 0x08, 0x10, 0x20, 0x80];
/// How many [`CLASSES`] has, if those with one count and those with many are counted apart.
const SUBJECTS: usize = 7;

fn check_exact_sums(world: &World) {
    assert_eq!(world.sim.state().refused, 0);
    for ledger in &world.ledgers {
        assert_eq!(ledger.family.unmeasured_ns(), 0);
        assert_eq!(ledger.family.count(), ledger.sum());
    }
}

/// Traffic takes a nanosecond for each byte, so each one discounted excuses one byte.
fn check_conservation(ledger: &Ledger) {
    let (counted, excused) = (ledger.family.count(), ledger.family.unmeasured_ns());
    let (caused, label) = (ledger.sum(), ledger.family.label());
    assert!(
        (caused.saturating_sub(excused)..=caused).contains(&counted),
        "{counted} of {caused} bytes counted, and {excused} ns discounted: {label:?}"
    );
}

/// With everything closed the poller stops, and each RMID can be given out again.
fn check_nothing_leaked(world: World) {
    let mut sim = world.sim;
    world.ledgers.iter().for_each(|it| sim.close(it.family));
    let cpus = sim.cores.len();
    (0..cpus).for_each(|cpu| sim.join_group(cpu, Rmid::NONE));
    for _ in 0..MAX_CPUS {
        assert_eq!(cost_of(|| sim.tick(POLL_NS)).reads, 0);
        sim.deliver_kicks();
    }
    assert_eq!(sim.state().poll, None);
    for cpu in 0..cpus {
        let event = sim.open(Kind::Total, Subject::Task(100 + cpu as u32));
        event.0.is_pinned.store(true, Relaxed);
        sim.switch(cpu, &[event]);
    }
    let measured = (0..cpus).filter(|&cpu| sim.tag(cpu) != Rmid::NONE).count();
    assert_eq!(measured, cpus.min(sim.state().lender.available()));
}

fn check_groups(world: &World) {
    for group in &world.groups {
        world.sim.domain.collect_traffic(Some(group.rmid));
        let credited = world.sim.state().lender.credited[usize::from(group.rmid.0)];
        assert_eq!(group.own + credited, group.caused, "{:?}", group.rmid);
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn an_rmid_for_each_cpu_measures_everything(
        cpus in 1..=MAX_CPUS,
        spare in 0..4u16,
        scale in select(vec![1u32, 64, 73728]),
        steps in steps(masks(BANDWIDTH), REOPENS),
    ) {
        let limits = Limits { scale, ..limits(cpus as u16 + 1 + spare) };
        check_exact_sums(&World::run(limits, cpus, &steps));
    }

    #[test]
    fn bytes_are_counted_once_or_their_time_is_reported(
        cpus in 1..=MAX_CPUS,
        rmids in 2..12u16,
        steps in select(vec![0, FAULTS, GROUPS, FAULTS | GROUPS])
            .prop_flat_map(|extras| steps(masks(ALL), REOPENS | extras)),
    ) {
        let mut world = World::run(limits(rmids), cpus, &steps);
        world.ledgers.iter().filter(|it| !it.is_occupancy()).for_each(check_conservation);
        world.poll();
        world.ledgers.iter().for_each(check_conservation);
        check_nothing_leaked(world);
    }

    #[test]
    fn each_cpu_is_exact_while_targets_times_cpus_fit(
        cpus in 1..=MAX_CPUS,
        steps in steps(select(vec![0, 0x01, 0x06, 0x07, 0x09, 0x11, 0x20, 0x48]), WRITES),
    ) {
        let world = World::run(limits((SUBJECTS * cpus) as u16 + 1), cpus, &steps);
        check_exact_sums(&world);
        prop_assert_eq!(world.sim.state().recycled, 0);
        for ledger in &world.ledgers {
            prop_assert_eq!(&ledger.family.counts(), &ledger.caused);
        }
    }

    #[test]
    fn events_on_some_cpus_are_never_charged_for_others(
        cpus in 2..=MAX_CPUS,
        rmids in 2..10u16,
        steps in steps(masks(ALL), REOPENS | GROUPS),
    ) {
        let world = World::run(limits(rmids), cpus, &steps);
        let ledger = &world.ledgers[ON_SOME_CPUS];
        check_conservation(ledger);
        for (counted, &caused) in ledger.family.counts().into_iter().zip(&ledger.caused) {
            prop_assert!(counted <= caused);
        }
    }

    #[test]
    fn nothing_is_recycled_while_each_target_has_an_rmid(
        cpus in 1..=MAX_CPUS,
        spare in 0..30u16,
        steps in steps(select(TARGETS.to_vec()), WRITES),
    ) {
        let world = World::run(limits(TARGETS.len() as u16 + 1 + spare), cpus, &steps);
        check_exact_sums(&world);
        let state = world.sim.state();
        prop_assert_eq!((state.recycled, state.in_doubt), (0, 0));
    }

    #[test]
    fn misattributed_bytes_are_in_doubt(
        cpus in 1..=MAX_CPUS,
        spare in 0..4u16,
        steps in steps(select(TARGETS.to_vec()), WRITES),
    ) {
        let world = World::run(limits(cpus as u16 + 1 + spare), cpus, &steps);
        // The third class runs together with the second.
        let ledgers = || [1, 3, 4, 5, 7].map(|class| &world.ledgers[class]).into_iter();
        let gained: u64 = ledgers().map(|it| it.family.count().saturating_sub(it.sum())).sum();
        let lost: u64 = ledgers().map(|it| it.sum().saturating_sub(it.family.count())).sum();
        prop_assert!(gained.max(lost) <= world.sim.state().in_doubt);
    }

    #[test]
    fn resctrl_groups_get_exactly_their_traffic(
        cpus in 1..=MAX_CPUS,
        rmids in 2..12u16,
        steps in steps(masks(ALL), REOPENS | GROUPS),
    ) {
        check_groups(&World::run(limits(rmids), cpus, &steps));
    }

    #[test]
    fn resctrl_groups_get_their_write_backs(
        cpus in 1..=MAX_CPUS,
        rmids in 2..12u16,
        steps in steps(masks(BANDWIDTH), GROUPS | WRITES),
    ) {
        check_groups(&World::run(limits(rmids), cpus, &steps));
    }
}
