// SPDX-License-Identifier: GPL-2.0

//! The cases of resctrl's groups that chance would seldom find.

use crate::sim::*;

#[test]
fn a_group_sees_the_lines_of_its_stand_ins() {
    let mut sim = Sim::new(limits(8), 1);
    let group = sim.make_group().unwrap();
    sim.join_group(0, group);
    for cgroup in sim.open_cgroups(2) {
        sim.switch(0, &[cgroup]);
        sim.traffic(0, 10, 0);
    }
    assert_eq!(sim.domain.collect_occupancy(group), 20);
}

#[test]
fn a_group_gets_the_write_backs_of_a_stand_in_that_was_closed() {
    let mut sim = Sim::new(limits(4), 1);
    let group = sim.make_group().unwrap();
    let [idle, first, second] = [1, 2, 3].map(|pid| sim.open(Kind::Total, Subject::Task(pid)));
    sim.switch(0, &[idle]);
    sim.switch(0, &[]);
    sim.join_group(0, group);
    sim.switch(0, &[first]);
    let stand_in = sim.tag(0);
    sim.traffic(0, 100, 0);
    sim.close(first);
    sim.join_group(0, Rmid::NONE);
    sim.switch(0, &[second]);
    sim.state().hw.charge(stand_in, 100, 0);
    sim.domain.collect_traffic(Some(group));
    assert_eq!(sim.state().lender.credited[usize::from(group.0)], 200);
}

#[test]
fn an_rmid_is_left_to_drain_for_a_group() {
    let mut sim = Sim::new(limits(8), 1);
    let group = sim.make_group().unwrap();
    let cgroups = sim.open_cgroups(10);
    let (busy, partitioned) = (&cgroups[1..], cgroups[0]);
    let run_busy = |sim: &mut Sim| {
        sim.join_group(0, Rmid::NONE);
        for &cgroup in busy {
            sim.switch(0, &[cgroup]);
            sim.traffic(0, 10, 0);
        }
        sim.switch(0, &[]);
        sim.join_group(0, group);
        sim.wait(100_000_000);
        sim.switch(0, &[partitioned]);
        let tag = sim.tag(0);
        sim.switch(0, &[]);
        tag
    };
    assert_eq!(run_busy(&mut sim), group);
    sim.state().hw.flush_cache();
    assert_ne!(run_busy(&mut sim), group);
}
