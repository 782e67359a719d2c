// SPDX-License-Identifier: GPL-2.0

//! What a switch and the poller cost.

use crate::{random::Random, sim::*};
use std::collections::BTreeSet;

#[test]
fn a_switch_between_targets_with_rmids_only_tags() {
    // One RMID for each target, and one for each on each CPU.
    for rmids in [6, 21] {
        let mut sim = Sim::new(limits(rmids), 4);
        let cgroups = sim.open_cgroups(5);
        for cpu in 0..4 {
            cgroups.iter().for_each(|&it| sim.switch(cpu, &[it]));
        }
        let mut random = Random(1);
        for _ in 0..1000 {
            let (cpu, next) = (random.below(4), [cgroups[random.below(5)]]);
            let tags = u64::from(sim.cores[cpu].active != next);
            let (locks, reads) = (0, 0);
            let cost = cost_of(|| sim.switch(cpu, &next));
            assert_eq!(cost, Cost { locks, reads, tags });
            sim.traffic(cpu, 100, 0);
            sim.tick(MS);
        }
        assert_eq!(sim.state().recycled, 0);
    }
}

#[test]
fn the_poller_reads_only_what_is_owned_and_then_stops() {
    let mut sim = Sim::new(limits(1024), 4);
    sim.state().isolated = 2;
    let cgroups = sim.open_cgroups(40);
    assert_eq!(sim.state().poll, None);
    let mut owned = BTreeSet::new();
    let rmids = Vec::from_iter(cgroups.iter().map(|&cgroup| {
        sim.switch(0, &[cgroup]);
        owned.insert(sim.tag(0).0);
        sim.tag(0)
    }));
    for (cgroup, rmid) in cgroups.into_iter().zip(rmids) {
        assert_eq!(sim.state().poll.map(|(cpu, _)| cpu), Some(2));
        sim.close(cgroup);
        owned.remove(&rmid.0);
        sim.state().read = Some(BTreeSet::new());
        sim.tick(POLL_NS);
        assert_eq!(sim.state().read.as_ref(), Some(&owned));
    }
    assert_eq!(sim.state().poll, None);
}

#[test]
fn the_pool_grows_with_its_targets() {
    // 20 subjects make 190 pairs, which the demand does not foretell.
    let mut sim = Sim::new(limits(4096), 1);
    let cgroups = sim.open_cgroups(20);
    for (place, &first) in cgroups.iter().enumerate() {
        for &second in &cgroups[..place] {
            sim.switch(0, &[first, second]);
            sim.deliver_kicks();
        }
    }
    let state = sim.state();
    assert_eq!((state.recycled, state.lender.lent.len()), (0, 190));
}
