// SPDX-License-Identifier: GPL-2.0

//! The cases of occupancy that chance would seldom find.

use crate::sim::*;

#[test]
fn it_keeps_its_rmid_and_then_waits_in_limbo() {
    let mut sim = Sim::new(limits(3), 1);
    let [first, second] = [1, 2].map(|id| sim.open(Kind::Occupancy, Subject::Cgroup(id)));
    sim.switch(0, &[first]);
    sim.traffic(0, 100, 0);
    for pid in 0..10 {
        let event = sim.open(Kind::Total, Subject::Task(pid));
        sim.switch(0, &[event]);
        sim.traffic(0, 1, 0);
    }
    sim.poll();
    assert_eq!(first.count(), 100);

    sim.close(first);
    sim.switch(0, &[second]);
    sim.deliver_kicks();
    assert!(sim.cores[0].active.is_empty(), "a dirty RMID was reused");
    sim.state().hw.flush_cache();
    sim.tick(POLL_NS);
    sim.multiplex();
    sim.traffic(0, 5, 0);
    sim.read_all();
    assert_eq!(second.count(), 5);
}

#[test]
fn it_leaves_bandwidth_an_rmid_for_each_cpu() {
    let mut sim = Sim::new(limits(8), 2);
    let measured = (0..10).filter(|&id| {
        let event = sim.open(Kind::Occupancy, Subject::Cgroup(id));
        sim.switch(0, &[event]);
        sim.tag(0) != Rmid::NONE
    });
    assert_eq!(measured.count(), 5);
}

#[test]
fn a_second_reader_gives_its_rmid_back() {
    let mut sim = Sim::new(limits(4), 1);
    let agent = sim.open(Kind::Occupancy, Subject::Cgroup(1));
    for _ in 0..5 {
        sim.switch(0, &[agent]);
        let visitor = sim.open(Kind::Occupancy, Subject::Task(1));
        sim.switch(0, &[agent, visitor]);
        sim.traffic(0, 10, 0);
        sim.read_all();
        assert_eq!([agent.count(), visitor.count()], [10, 10]);
        sim.switch(0, &[]);
        sim.close(visitor);
        sim.state().hw.flush_cache();
        sim.poll();
    }
}
