// SPDX-License-Identifier: GPL-2.0

//! Real threads, whose commits without the lock race against recycling and the poller.

use crate::{random::Random, sim::*};
use std::thread;

const CPUS: usize = 4;
const CGROUPS: usize = 9;
const SWITCHES: usize = 1500;

/// Returns what it has caused for each cgroup, and how many of its commits took no lock.
fn play(
    domain: &Domain<Host>,
    id: usize,
    cpu: &mut Cpu<Family>,
    cgroups: &[Family],
) -> ([u64; CGROUPS], usize) {
    CPU.set(id);
    STALLS.set(Some(Random(100 + id as u64)));
    let (mut random, mut caused, mut lock_free) = (Random(id as u64), [0; CGROUPS], 0);
    for _ in 0..SWITCHES {
        let (which, bytes) = (random.below(CGROUPS), 1 + random.below(1000) as u64);
        // These are never refused, so that nobody need deliver kicks.
        cpu.set_cgroup(domain, Some(cgroups[which]));
        lock_free += usize::from(cost_of(|| cpu.commit(domain)).locks == 0);
        if !cpu.is_blind() {
            let hw = &mut domain.machine.state().hw;
            hw.charge(hw.tags[id], bytes, 0);
            caused[which] += bytes;
        }
        domain.machine.clock.fetch_add(bytes, Relaxed);
        if random.below(50) == 0 && domain.machine.state().poll.take().is_some() {
            domain.poll();
        }
    }
    (caused, lock_free)
}

#[test]
fn commits_that_race_with_recycling_lose_no_byte() {
    let mut sim = Sim::new(limits(8), CPUS);
    let totals = |id| (Kind::Total, Subject::Cgroup(id), Shape::Totals);
    let cgroups = sim.open_all(&Vec::from_iter((0..CGROUPS as u64).map(totals)));
    let results: Vec<_> = thread::scope(|scope| {
        let (domain, cgroups) = (&sim.domain, &cgroups);
        let threads = Vec::from_iter(
            (sim.cores.iter_mut().enumerate())
                .map(|(id, core)| scope.spawn(move || play(domain, id, &mut core.cpu, cgroups))),
        );
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    });
    sim.read_all();

    let lock_free: usize = results.iter().map(|(_, lock_free)| lock_free).sum();
    let recycled = sim.state().recycled;
    let unmeasured: u64 = cgroups.iter().map(|it| it.unmeasured_ns()).sum();
    println!("{lock_free} commits without the lock, {recycled} recycled, {unmeasured} ns blind");
    assert!(lock_free > SWITCHES && recycled > 100, "nothing raced");
    for (which, cgroup) in cgroups.iter().enumerate() {
        let caused: u64 = results.iter().map(|(caused, _)| caused[which]).sum();
        assert_eq!(cgroup.count(), caused);
    }
}
