// SPDX-License-Identifier: GPL-2.0

//! Hardware that tracks fewer RMIDs than it advertises.

use crate::{random::Random, sim::*};

/// Runs 200 cgroups on 8 CPUs, a nanosecond for each byte. Returns what each has caused.
fn run(rmids: u16) -> (Sim, Vec<(Family, u64)>) {
    let limits = Limits {
        width: 44,
        scale: 64,
        ..limits(rmids)
    };
    let (mut sim, mut random) = (Sim::new(limits, 8), Random(64));
    sim.state().hw.tracker = Some([Rmid::NONE].into());
    let mut cgroups = Vec::from_iter(sim.open_cgroups(200).into_iter().map(|it| (it, 0)));
    for round in 0..5000 {
        if round % 1000 == 999 {
            sim.make_group().unwrap();
        }
        let (cpu, (cgroup, caused)) = (random.below(8), &mut cgroups[random.below(200)]);
        let bytes = 64 * random.below(4000) as u64;
        sim.switch(cpu, &[*cgroup]);
        sim.traffic(cpu, bytes, 0);
        sim.tick(bytes);
        *caused += bytes;
    }
    sim.read_all();
    (sim, cgroups)
}

#[test]
fn within_the_limit_nothing_is_evicted() {
    let (sim, cgroups) = run(TRACKED_BY_AMD);
    assert_eq!(sim.state().hw.evictions, 0);
    for (cgroup, caused) in cgroups {
        assert_eq!((cgroup.count(), cgroup.unmeasured_ns()), (caused, 0));
    }
}

#[test]
fn a_restarted_counter_is_neither_traffic_nor_zero() {
    let (sim, cgroups) = run(256);
    assert!(sim.state().hw.evictions > 0);
    for (cgroup, caused) in cgroups {
        assert!(cgroup.count() <= caused && caused <= cgroup.count() + cgroup.unmeasured_ns());
    }
}
