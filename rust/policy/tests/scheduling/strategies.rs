// SPDX-License-Identifier: GPL-2.0

//! Random groups, and random things that happen to them.

use crate::{
    driver::{Assigns, Driver},
    fake::{Fake, Spec, Target, PARENTS},
    machine::{Machine, FOREIGN_CPU},
};
use policy::{index::group::Group, settings::Key};
use proptest::{prelude::*, test_runner::RngSeed};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(73),
        failure_persistence: None,
        max_shrink_iters: 2_000,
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
    // Counters 6 and 7 are fixed ones.
    let usual = proptest::sample::select(&[0x0fu8, 0x03, 0x7f, 0xbf, 0x40][..]);
    let counters = prop_oneof![12 => Just(0x3fu8), 5 => usual, 2 => 1..0x40u8];
    let kind = prop_oneof![2 => Just(0u32), 2 => Just(1), 1 => 2..8u32];
    (target, size, counters, kind, 0..16).prop_map(|(target, size, counters, kind, oddity)| {
        let paired = oddity == 15 && counters == 0x3f;
        let most = counters.count_ones() as u8 >> u8::from(paired);
        Spec {
            counters,
            kind,
            paired,
            ..Spec::new(target, size.min(most))
        }
    })
}

/// How the driver behaves.
#[derive(Clone, Copy, Debug)]
pub struct Pmu {
    pub assigns: Assigns,
    pub is_silent: bool,
}

pub fn pmu() -> impl Strategy<Value = Pmu> {
    let assigns = [Assigns::Perfectly, Assigns::ByWeight, Assigns::FirstFree];
    (proptest::sample::select(assigns.to_vec()), 0..8).prop_map(|(assigns, n)| Pmu {
        assigns,
        is_silent: n == 7,
    })
}

impl Pmu {
    pub fn install(self, machine: &Machine) {
        let Driver {
            assigns, is_silent, ..
        } = &machine.driver;
        assigns.set(self.assigns);
        is_silent.set(self.is_silent);
    }
}

pub fn any_group() -> impl Strategy<Value = Spec> {
    (plain(target()), 0..24, 0..8, 0..8).prop_map(|(spec, oddity, pinned, sampling)| Spec {
        size: if oddity >= 22 { 0 } else { spec.size },
        exclusive: oddity == 21,
        needs_leader: oddity == 20,
        needs_register: oddity == 18 || oddity == 19,
        pinned: pinned == 7,
        sampling: sampling >= 6,
        ..spec
    })
}

/// An open event: a group and then a member, each modulo how many there are. 0 is the leader.
#[derive(Clone, Copy, Debug)]
pub struct Pick(usize, usize);

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Open(Spec),
    /// Replaces the groups of the second cgroup with ones like those of the first.
    Mirror(usize, usize),
    /// Adds a hardware or a software event to a group.
    Join(Pick, bool),
    Close(Pick),
    CloseGroup(Pick),
    Enable(Pick),
    Disable(Pick),
    Map(Pick, bool),
    /// Leaves a disable pending until `IrqWork`, unless something consumes it first.
    LastOverflow(Pick),
    /// The same in every member of a group.
    LastOverflows(Pick),
    IrqWork,
    Throttle(Pick),
    Exec,
    TaskOut,
    TaskIn(u32),
    /// The task leaves, and one of this cgroup comes.
    Cgroup(usize),
    /// The cgroup changes while the task's groups stay on.
    Move(usize),
    Hold(bool),
    CheckAtCommit(bool),
    Sharing(bool),
    /// The core stops the warm counters, now or also from now on.
    StopWarm(bool),
    Tick,
}

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    let pick = || (0..99usize, 0..9usize).prop_map(|(g, m)| Pick(g, m.saturating_sub(4)));
    let step = prop_oneof![
        12 => any_group().prop_map(Step::Open),
        1 => (cgroup(), cgroup()).prop_map(|(from, to)| Step::Mirror(from, to)),
        4 => (pick(), 0..4).prop_map(|(group, n)| Step::Join(group, n != 0)),
        3 => pick().prop_map(Step::Close),
        4 => pick().prop_map(Step::CloseGroup),
        6 => pick().prop_map(Step::Enable),
        4 => pick().prop_map(Step::Disable),
        2 => (pick(), any::<bool>()).prop_map(|(event, mapped)| Step::Map(event, mapped)),
        5 => pick().prop_map(Step::LastOverflow),
        2 => pick().prop_map(Step::LastOverflows),
        1 => Just(Step::IrqWork),
        2 => pick().prop_map(Step::Throttle),
        1 => Just(Step::Exec),
        2 => Just(Step::TaskOut),
        5 => (0..7u32).prop_map(|n| Step::TaskIn(n % (FOREIGN_CPU + 1))),
        7 => cgroup().prop_map(Step::Cgroup),
        5 => cgroup().prop_map(Step::Move),
        2 => (0..4).prop_map(|n| Step::Hold(n == 0)),
        2 => any::<bool>().prop_map(Step::CheckAtCommit),
        1 => (0..4).prop_map(|n| Step::Sharing(n != 0)),
        1 => (0..4).prop_map(|n| Step::StopWarm(n == 0)),
        9 => Just(Step::Tick),
    ];
    let theme = proptest::sample::select(&Theme::ALL[..]);
    (proptest::collection::vec(step, 1..160), theme)
        .prop_map(|(steps, theme)| steps.into_iter().map(|step| theme.bend(step)).collect())
}

/// Narrows a whole history, to reach states that an even mix of everything seldom does.
#[derive(Clone, Copy, Debug)]
enum Theme {
    Any,
    /// Half of the groups are pinned.
    Pinned,
    /// And few belong to a cgroup, so that one is often the last, and groups go off whole.
    LoneCgroup,
    /// Two cgroups take turns, with groups of few kinds.
    Twins,
}

impl Theme {
    const ALL: [Self; 5] = [
        Self::Any,
        Self::Any,
        Self::Pinned,
        Self::LoneCgroup,
        Self::Twins,
    ];

    fn bend(self, step: Step) -> Step {
        let twin = |cgroup: usize| 2 + cgroup % 2;
        match (self, step) {
            (Self::Pinned, Step::Open(spec)) => Step::Open(Spec {
                pinned: spec.kind == 1,
                ..spec
            }),
            (Self::LoneCgroup, Step::Open(spec)) => {
                let spec = match spec.target {
                    Target::Cgroup(0 | 2..) => Spec {
                        target: Target::Cpu,
                        ..spec
                    },
                    Target::Cgroup(_) if spec.kind == 0 => Spec::new(spec.target, 4),
                    _ => spec,
                };
                let sampling = true;
                Self::Pinned.bend(Step::Open(Spec { sampling, ..spec }))
            }
            (Self::LoneCgroup, Step::LastOverflow(pick) | Step::Throttle(pick)) => {
                Step::LastOverflows(pick)
            }
            (Self::LoneCgroup, Step::Mirror(..) | Step::Hold(_)) => Step::CheckAtCommit(true),
            (Self::Twins, Step::Open(spec)) => match spec.target {
                Target::Cgroup(cgroup) => Step::Open(Spec {
                    target: Target::Cgroup(twin(cgroup)),
                    size: spec.size.min(2),
                    counters: 0x3f,
                    paired: false,
                    kind: spec.kind.max(1),
                    ..spec
                }),
                _ if spec.kind == 0 => step,
                _ => Step::Mirror(2, 3),
            },
            (Self::Twins, Step::Cgroup(cgroup)) => Step::Cgroup(twin(cgroup)),
            (Self::Twins, Step::Move(cgroup)) => Step::Move(twin(cgroup)),
            _ => step,
        }
    }
}

impl Pick {
    fn find(self, machine: &Machine) -> Option<Fake> {
        let groups = machine.groups();
        let group = groups[self.0.checked_rem(groups.len())?];
        group.members().nth(self.1 % group.members().count())
    }
}

fn mirror(machine: &'static Machine, from: usize, to: usize) {
    let (groups, target) = (machine.groups(), Target::Cgroup(to));
    for group in groups {
        if group.0.spec.target == Target::Cgroup(from) {
            let size = group.count_hardware();
            machine.try_open(Spec {
                target,
                size,
                ..group.0.spec
            });
        }
        if group.0.spec.target == target {
            machine.close_group(group);
        }
    }
}

impl Step {
    pub fn apply(self, machine: &'static Machine) {
        let with = |pick: Pick, work: &dyn Fn(Fake)| pick.find(machine).into_iter().for_each(work);
        match self {
            Self::Open(spec) => _ = machine.try_open(spec),
            Self::Mirror(from, to) => mirror(machine, from, to),
            Self::Join(pick, hardware) => with(pick, &|event| {
                let size = hardware.into();
                machine.join(
                    event.leader(),
                    Spec {
                        size,
                        ..event.0.spec.sibling()
                    },
                );
            }),
            Self::Close(pick) => with(pick, &|event| machine.close(event)),
            Self::CloseGroup(pick) => with(pick, &|event| machine.close_group(event.leader())),
            Self::Enable(pick) => with(pick, &|event| machine.enable(event)),
            Self::Disable(pick) => with(pick, &|event| machine.disable(event)),
            Self::Map(pick, mapped) => with(pick, &|event| machine.map(event, mapped)),
            Self::LastOverflow(pick) => with(pick, &|event| machine.disable_inatomic(event)),
            Self::LastOverflows(pick) => with(pick, &|event| {
                let members = event.leader().members();
                members.for_each(|e| machine.disable_inatomic(e));
            }),
            Self::IrqWork => machine.run_irq_work(),
            Self::Throttle(pick) => with(pick, &|event| machine.throttle_group(event)),
            Self::Exec => machine.exec(),
            Self::TaskOut => machine.task_out(),
            Self::TaskIn(cpu) => machine.task_in(cpu),
            Self::Cgroup(cgroup) => {
                machine.task_out();
                machine.switch_cgroup(cgroup);
            }
            Self::Move(cgroup) => machine.switch_cgroup(cgroup),
            Self::Hold(held) => machine.held.set(held),
            Self::CheckAtCommit(on) => machine.checks_at_commit.set(on),
            Self::Sharing(on) => machine.set(Key::Sharing, if on { "on" } else { "off" }),
            Self::StopWarm(always) => {
                machine.shared.is_strict.set(always);
                machine.stop_warm();
            }
            Self::Tick => machine.tick(),
        }
    }
}

/// Steps, with changes of policy among them and time between them.
#[derive(Clone, Debug)]
pub struct History {
    steps: Vec<Step>,
    /// The steps before which the policy changes. The first policy is `fair`.
    flips: Vec<usize>,
    task_share: u32,
    pmu: Pmu,
}

pub fn history() -> impl Strategy<Value = History> {
    let flips = proptest::collection::vec(0..160usize, 0..4);
    (steps(), flips, 0..2u32, pmu()).prop_map(|(steps, flips, share, pmu)| History {
        pmu,
        steps,
        flips,
        task_share: share * 50,
    })
}

impl History {
    /// Plays it on a new machine, which it verifies and passes to `check` after each step.
    pub fn play(&self, mut check: impl FnMut(&'static Machine)) -> &'static Machine {
        let machine = Machine::new(&[(Key::TaskShare, &self.task_share.to_string())]);
        self.pmu.install(machine);
        let mut policies = ["stock", "fair"].into_iter().cycle();
        for (n, step) in self.steps.iter().enumerate() {
            if self.flips.contains(&n) {
                machine.set(Key::Policy, policies.next().unwrap());
            }
            step.apply(machine);
            machine.verify();
            check(machine);
            machine.run(700_000);
        }
        machine.verify();
        machine
    }
}
