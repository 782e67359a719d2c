// SPDX-License-Identifier: GPL-2.0

//! Seeded histories, played under C and under `fair`: the bounded wait, and never worse than C.

use crate::{
    c_core::Core,
    fake::{Fake, Spec, Target},
    machine::{Machine, INTERVAL},
    strategies::{cgroup, plain, pmu, seeded, Pmu},
};
use policy::index::group::{Group, State};
use proptest::{collection::vec, prelude::*};

/// What keeps happening to a group, each time that its period has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Habit {
    Stays,
    /// It is disabled, and enabled again.
    Toggles,
    /// So is its last member.
    Shrinks,
    /// It is a task's, and is disabled until the next exec.
    Execs,
}

#[derive(Clone, Debug)]
struct Story {
    pmu: Pmu,
    flexible: Vec<(Spec, Habit, u64)>,
    /// A pinned group, which is opened and closed with this period.
    passer: Option<(Spec, u64)>,
    /// Each cgroup runs for its nanoseconds. The task is in the first, and visits `cpus` in turn.
    slices: Vec<(usize, u64)>,
    cpus: u32,
}

fn story() -> impl Strategy<Value = Story> {
    let task = proptest::option::of(0..2u32).prop_map(Target::Task);
    let target =
        prop_oneof![2 => Just(Target::Cpu), 3 => cgroup().prop_map(Target::Cgroup), 1 => task];
    let habit = prop_oneof![
        9 => Just(Habit::Stays),
        1 => Just(Habit::Toggles),
        1 => Just(Habit::Shrinks),
        1 => Just(Habit::Execs),
    ];
    let period = || prop_oneof![INTERVAL / 8..INTERVAL, INTERVAL..20 * INTERVAL];
    let passer = proptest::option::weighted(0.3, (plain(Just(Target::Cpu)), period()));
    let slices = vec((cgroup(), INTERVAL / 8..2 * INTERVAL), 1..4);
    (
        pmu(),
        vec((plain(target), habit, period()), 2..9),
        passer,
        slices,
        1..3u32,
    )
        .prop_map(|(pmu, flexible, passer, slices, cpus)| Story {
            pmu,
            flexible,
            passer,
            slices,
            cpus,
        })
}

/// Whether a period is in its second half.
fn is_late(now: u64, period: u64) -> bool {
    now / period % 2 == 1
}

fn set_enabled(machine: &'static Machine, event: Fake, enabled: bool) {
    match (event.state(), enabled) {
        (State::Off, true) => machine.enable(event),
        (State::Off, false) | (_, true) => {}
        (_, false) => machine.disable(event),
    }
}

impl Story {
    /// Returns the flexible groups.
    fn play(&self, machine: &'static Machine, length: u64) -> Vec<Fake> {
        self.pmu.install(machine);
        let opened = self
            .flexible
            .iter()
            .filter_map(|&(spec, habit, period)| Some((machine.try_open(spec)?, habit, period)));
        let (groups, mut passer): (Vec<_>, _) = (opened.collect(), None);
        let mut run = machine.runner();
        for (n, &(cgroup, ns)) in self.slices.iter().cycle().enumerate() {
            let now = machine.now.get();
            if now > length {
                break;
            }
            machine.task_out();
            machine.switch_cgroup(cgroup);
            if n % self.slices.len() == 0 {
                machine.task_in((n / self.slices.len()) as u32 % self.cpus);
            }
            for &(group, habit, period) in &groups {
                let is_on = !is_late(now, period);
                match habit {
                    Habit::Toggles => set_enabled(machine, group, is_on),
                    Habit::Shrinks if group.0.spec.size > 1 => {
                        set_enabled(machine, group.members().last().unwrap(), is_on);
                    }
                    Habit::Execs if group.0.spec.is_task() && is_on => machine.exec(),
                    Habit::Execs if group.0.spec.is_task() => set_enabled(machine, group, false),
                    _ => {}
                }
            }
            match (self.passer.filter(|passer| is_late(now, passer.1)), passer) {
                (Some((spec, _)), None) => {
                    passer = machine.try_open(Spec {
                        pinned: true,
                        ..spec
                    })
                }
                (None, Some(_)) => machine.close_group(passer.take().unwrap()),
                _ => {}
            }
            run(ns);
        }
        machine.verify();
        groups.into_iter().map(|group| group.0).collect()
    }

    /// Whether C can leave the task counters that the CPU's own groups wait for: its walk stops at
    /// a group that the pinned one keeps off, and it does not refill what a disable frees.
    fn idles_cpu_groups(&self, machine: &Machine) -> bool {
        let is_blocked = |spec| {
            let passer = self.passer.map(|passer| passer.0);
            !machine.driver.accepts(passer.into_iter().chain([spec]))
        };
        let mut of_cpu = self.flexible.iter().filter(|group| !group.0.is_task());
        of_cpu.any(|&(spec, habit, _)| {
            matches!(habit, Habit::Toggles | Habit::Shrinks) || is_blocked(spec)
        })
    }
}

fn least_share(groups: &[(Fake, Fake)], side: fn(&(Fake, Fake)) -> Fake) -> f64 {
    groups
        .iter()
        .map(|pair| side(pair).share())
        .fold(1.0, f64::min)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn fair_keeps_its_promises_and_is_never_worse_than_c(story in story()) {
        let n = story.flexible.len() as u64;
        let (c, fair) = (Machine::with(Core), Machine::new(&[]));
        let [theirs, ours] = [c, fair].map(|machine| story.play(machine, 160 * n * INTERVAL));
        for is_task in [false, true] {
            let mut groups: Vec<_> = theirs.iter().copied().zip(ours.iter().copied()).collect();
            groups.retain(|pair| pair.0.0.spec.is_task() == is_task);
            let n = groups.len() as u64;
            for &(_, group) in groups.iter().filter(|_| !is_task) {
                let waited = group.0.longest_wait.get();
                prop_assert!(waited <= 2 * n * INTERVAL, "{:?} waits for {} ns", group, waited);
            }
            let is_brief = |pair: &(Fake, Fake)| (1..40 * n * INTERVAL).contains(&pair.0.0.competed.get());
            // Without a table there is no telling what C would leave.
            let is_unknown = story.pmu.is_silent;
            if groups.iter().any(is_brief) || is_task && (story.idles_cpu_groups(c) || is_unknown) {
                continue;
            }
            groups.retain(|pair| pair.0.0.competed.get() != 0);
            for &(theirs, ours) in &groups {
                prop_assert!(theirs.share() < 0.01 || ours.running() != 0, "{:?} never counts", ours);
            }
            let (theirs, ours) = (least_share(&groups, |pair| pair.0), least_share(&groups, |pair| pair.1));
            let shares: Vec<_> = groups.iter().map(|pair| (pair.0.share(), pair.1.share())).collect();
            // A longer run of C alone shows whether its timer was just lucky.
            let in_the_long_run = || {
                let all = story.play(Machine::with(Core), 1600 * n * INTERVAL).into_iter();
                let like = all.filter(|it| it.0.spec.is_task() == is_task && it.0.competed.get() != 0);
                like.map(Fake::share).fold(1.0, f64::min)
            };
            let holds = ours >= theirs - 0.03 || ours >= in_the_long_run() - 0.03;
            prop_assert!(holds, "C and fair give {:.2?}", shares);
        }
    }
}
