// SPDX-License-Identifier: GPL-2.0

//! Random groups, and random things that happen to them.

use crate::{
    fake::{Spec, Target, PARENTS},
    machine::Machine,
};
use proptest::{prelude::*, test_runner::RngSeed};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(73),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    }
}

pub fn cgroup() -> impl Strategy<Value = usize> {
    0..PARENTS.len()
}

pub fn target() -> impl Strategy<Value = Target> {
    prop_oneof![
        2 => proptest::option::of(0..3u32).prop_map(Target::Task),
        1 => Just(Target::Cpu),
        3 => cgroup().prop_map(Target::Cgroup),
    ]
}

/// A flexible hardware group that fits on an empty PMU, perhaps only on some of its counters.
pub fn plain(target: impl Strategy<Value = Target>) -> impl Strategy<Value = Spec> {
    let size = prop_oneof![3 => Just(1u8), 2 => 1..=6u8];
    let counters =
        prop_oneof![6 => Just(0x3fu8), 1 => Just(0x0f), 1 => Just(0x03), 1 => Just(0x7f)];
    (target, size, counters, 0..2u32).prop_map(|(target, size, counters, kind)| Spec {
        counters,
        kind,
        ..Spec::new(target, size.min(counters.count_ones() as u8))
    })
}

pub fn any_group() -> impl Strategy<Value = Spec> {
    (plain(target()), 0..24, 0..8, 0..8).prop_map(|(spec, oddity, pinned, sampling)| Spec {
        size: if oddity < 2 { 0 } else { spec.size },
        exclusive: oddity == 2,
        pinned: pinned == 0,
        sampling: sampling == 0,
        ..spec
    })
}

/// A group is named by a number, modulo how many there are.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Open(Spec),
    Close(usize),
    Enable(usize),
    Disable(usize),
    Map(usize, bool),
    TaskOut,
    TaskIn(u32),
    Cgroup(usize),
    Hold(bool),
    Tick,
}

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        6 => any_group().prop_map(Step::Open),
        3 => (0..99usize).prop_map(Step::Close),
        2 => (0..99usize).prop_map(Step::Enable),
        2 => (0..99usize).prop_map(Step::Disable),
        1 => (0..99usize, any::<bool>()).prop_map(|(id, mapped)| Step::Map(id, mapped)),
        1 => Just(Step::TaskOut),
        2 => (0..3u32).prop_map(Step::TaskIn),
        6 => cgroup().prop_map(Step::Cgroup),
        1 => (0..4).prop_map(|n| Step::Hold(n == 0)),
        5 => Just(Step::Tick),
    ];
    proptest::collection::vec(step, 1..120)
}

impl Step {
    pub fn apply(self, machine: &'static Machine) {
        let count = machine.groups.borrow().len();
        let group = |id: usize| {
            id.checked_rem(count)
                .map(|id| machine.group(id))
                .into_iter()
        };
        match self {
            Self::Open(spec) => _ = machine.open(spec),
            Self::Close(id) => group(id).for_each(|group| machine.close(group)),
            Self::Enable(id) => group(id).for_each(|group| machine.enable(group)),
            Self::Disable(id) => group(id).for_each(|group| machine.disable(group)),
            Self::Map(id, mapped) => group(id).for_each(|group| machine.map(group, mapped)),
            Self::TaskOut => machine.task_out(),
            Self::TaskIn(cpu) => machine.task_in(cpu),
            Self::Cgroup(cgroup) => {
                // Tasks, not cgroups, are switched: the old one's groups are gone by then.
                machine.task_out();
                machine.switch_cgroup(cgroup);
            }
            Self::Hold(held) => machine.held.set(held),
            Self::Tick => machine.tick(),
        }
    }
}
