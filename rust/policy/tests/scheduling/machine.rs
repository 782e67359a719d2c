// SPDX-License-Identifier: GPL-2.0

//! One CPU with one PMU and one monitored task, which calls its scheduler as the kernel does.

use crate::{
    driver::Driver,
    events::Effect,
    exports::Epc,
    fake::{ancestry, leak, Fake, Spec, PARENTS},
    module::Module,
    sharing::Shared,
};
use policy::{
    index::group::{Class, Group, State},
    index::{Cache, Index},
    sched::{ops::PmuState, slots::Slots},
    settings::{Key, Settings},
    stat::Stat,
};
use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
};

pub const INTERVAL: u64 = 4_000_000;
/// A CPU of another kind, on which `pmu->filter` keeps the task's groups off.
pub const FOREIGN_CPU: u32 = 3;

/// `struct perf_sched_ops`. The defaults are what the core does without a module.
pub trait Scheduler {
    fn event_add(&self, _: Fake) {}
    fn event_del(&self, _: Fake) {}
    fn group_add(&self, _: &'static Machine, _: Fake) {}
    fn group_change(&self, _: Fake) {}
    fn sched_in(&self, machine: &'static Machine, is_task: bool, class: Class);
    fn rotate(&self, machine: &'static Machine) -> Option<u64>;
    fn place(&self, _: &'static Machine, _: Fake) -> bool {
        false
    }
    fn refill(&self, _: &'static Machine) {}
    fn task_left(&self, _: &'static Machine) -> bool {
        false
    }
    fn cgroup_switch(&self, _: &'static Machine, _previous: usize, _next: usize) -> bool {
        false
    }
    /// Checks the scheduler's own records.
    fn verify(&self, _: &'static Machine) {}
}

#[derive(Default)]
pub struct Context {
    pub index: Index<'static, Fake>,
    pub active: [RefCell<Vec<Fake>>; 2],
    /// `rotate_necessary`.
    pub waiting: Cell<bool>,
    pub clock: Cell<u64>,
}

#[derive(Default)]
pub struct Machine {
    pub settings: Cell<Settings>,
    /// The open events, oldest first.
    pub events: RefCell<Vec<Fake>>,
    pub opened: Cell<usize>,
    /// A child is inheriting from the task.
    pub held: Cell<bool>,
    /// The CPU that the task believes it runs on.
    pub task_cpu: Cell<u32>,
    pub task_runs: Cell<bool>,
    /// Whether `cpc->task_epc` is set.
    pub task_linked: Cell<bool>,
    /// The cgroup of whatever runs.
    pub cgroup: Cell<usize>,
    /// How many cgroup events are enabled.
    pub nr_cgroups: Cell<usize>,
    pub now: Cell<u64>,
    pub timer: Cell<Option<u64>>,
    last_tick: Cell<u64>,
    pub driver: Driver,
    pub shared: Shared,
    /// For each cgroup, whether a resident has come off.
    pub disturbed: [Cell<bool>; PARENTS.len()],
    pub exclusive: Cell<bool>,
    /// The driver refuses a group after its last member, as x86's does, and not at the first that
    /// finds no counter, as Arm's does.
    pub checks_at_commit: Cell<bool>,
    /// How often the driver was asked to add or remove a group, and how often it refused.
    pub driver_calls: Cell<u64>,
    pub refusals: Cell<u64>,
    /// The ids of the groups whose user page was updated.
    pub pages: RefCell<Vec<usize>>,
    pub effects: RefCell<BTreeMap<Effect, u64>>,
    pub state: PmuState,
    pub stats: RefCell<Vec<u64>>,
    scheduler: OnceCell<Box<dyn Scheduler>>,
    contexts: [Context; 2],
    cgroups: [(Cache<'static, Fake>, Cell<u64>); PARENTS.len()],
    group_index: Cell<u64>,
    pmu_disable_count: Cell<u32>,
}

impl Machine {
    /// A machine with the module loaded.
    pub fn new(settings: &[(Key, &str)]) -> &'static Self {
        let machine = Self::with(Module::default());
        machine.set_sharing(true);
        settings
            .iter()
            .for_each(|&(key, value)| machine.set(key, value));
        machine
    }

    pub fn with(scheduler: impl Scheduler + 'static) -> &'static Self {
        let machine = leak(Self::default());
        machine.scheduler.get_or_init(|| Box::new(scheduler));
        machine.stats.borrow_mut().resize(Stat::NAMES.len(), 0);
        machine.task_runs.set(true);
        machine
    }

    pub fn scheduler(&self) -> &dyn Scheduler {
        &**self.scheduler.get().unwrap()
    }

    pub fn set(&'static self, key: Key, value: &str) {
        self.settings
            .set(self.settings.get().with(key, value.as_bytes()).unwrap());
        self.resched(false, Class::Flexible);
        self.set_sharing(self.settings.get().shares());
    }

    pub fn stat(&self, stat: Stat) -> u64 {
        self.stats.borrow()[stat as usize]
    }

    pub fn context(&self, is_task: bool) -> &Context {
        &self.contexts[usize::from(is_task)]
    }

    pub fn is_running(&self, is_task: bool) -> bool {
        !is_task || self.task_runs.get()
    }

    pub fn cache(&self, cgroup: usize) -> &Cache<'static, Fake> {
        &self.cgroups[cgroup].0
    }

    pub fn cgroup_clock(&self, cgroup: usize) -> &Cell<u64> {
        &self.cgroups[cgroup].1
    }

    /// The leaders, oldest first.
    pub fn groups(&self) -> Vec<Fake> {
        let events = self.events.borrow();
        events.iter().copied().filter(|e| e.is_leader()).collect()
    }

    pub fn groups_of(&self, is_task: bool, class: Class) -> Vec<Fake> {
        let mut groups = self.groups();
        groups.retain(|group| group.0.spec.is_task() == is_task && group.class() == class);
        groups
    }

    /// The groups on the PMU: the CPU's and then the task's, pinned first, in the order placed.
    /// The residents that count come last.
    pub fn active(&self) -> Vec<Fake> {
        self.contexts
            .iter()
            .flat_map(|ctx| &ctx.active)
            .flat_map(|list| list.borrow().clone())
            .chain(self.running_residents())
            .collect()
    }

    pub fn active_list(&self, group: Fake) -> &RefCell<Vec<Fake>> {
        if group.is_resident() {
            return &self.shared.residents;
        }
        &self.context(group.0.spec.is_task()).active[group.class() as usize]
    }

    /// `event_filter_match()`.
    pub fn filter_match(&self, event: Fake) -> bool {
        (event.cgroup_id() == 0 || self.cpu_cgroup().is_some())
            && event.0.spec.runs_in(self.task_cpu.get(), self.cgroup.get())
    }

    fn has_pmu(&self, is_task: bool) -> bool {
        !is_task || self.task_cpu.get() != FOREIGN_CPU
    }

    pub fn runs_here(&self, event: Fake) -> bool {
        let is_task = event.0.spec.is_task();
        self.is_running(is_task) && self.has_pmu(is_task) && self.filter_match(event)
    }

    /// What a walk begins with. Returns whether the context's groups may go on the PMU.
    pub fn link(&self, is_task: bool) -> bool {
        assert!(self.is_running(is_task), "the task is not running");
        if is_task && self.has_pmu(is_task) {
            self.task_linked.set(true);
        }
        self.has_pmu(is_task)
    }

    pub fn has_events(&self, is_task: bool) -> bool {
        let events = self.events.borrow();
        events.iter().any(|event| event.0.spec.is_task() == is_task)
    }

    /// A PMU context, if it can be found from the PMU.
    pub fn epc(&'static self, is_task: bool) -> Option<Epc> {
        let found = match is_task {
            true => self.task_linked.get(),
            false => self.has_events(false),
        };
        found.then(|| Epc::new(self, is_task))
    }

    pub fn send_to_back(&self, group: Fake) {
        self.group_index.set(self.group_index.get() + 1);
        group.0.group_index.set(self.group_index.get());
    }

    pub fn with_pmu_disabled<R>(&self, work: impl FnOnce() -> R) -> R {
        self.pmu_disable_count.set(self.pmu_disable_count.get() + 1);
        let result = work();
        self.pmu_disable_count.set(self.pmu_disable_count.get() - 1);
        result
    }

    pub fn is_paused(&self) -> bool {
        self.pmu_disable_count.get() != 0
    }

    /// Like `hrtimer_forward_now()`, it keeps the phase of the last expiry.
    pub fn start_timer(&self) {
        let now = self.now.get();
        let expiry = now + INTERVAL - (now - self.last_tick.get()) % INTERVAL;
        self.timer.set(self.timer.get().or(Some(expiry)));
    }

    pub fn hasten_timer(&self, ns: u64) {
        let expiry = self.now.get() + ns.min(INTERVAL);
        self.timer
            .set(Some(self.timer.get().map_or(expiry, |old| old.min(expiry))));
    }

    fn rotate_necessary(&self) -> bool {
        self.context(false).waiting.get()
            || self.task_linked.get() && self.context(true).waiting.get()
    }

    pub fn sched_out(&self, is_task: bool, class: Class) {
        let ctx = self.context(is_task);
        let mut groups = ctx.active[class as usize].take();
        if !is_task && class == Class::Flexible {
            groups.extend(self.running_residents());
        }
        for group in groups {
            self.with_pmu_disabled(|| self.group_sched_out(group, None));
        }
        if class == Class::Flexible {
            ctx.waiting.set(false);
        }
    }

    fn sched_in(&'static self, is_task: bool, class: Class) {
        if !self.groups_of(is_task, class).is_empty() {
            self.with_pmu_disabled(|| self.scheduler().sched_in(self, is_task, class));
        }
    }

    /// Takes off, and puts back, the groups of the given priority and below.
    pub fn resched(&'static self, is_task: bool, class: Class) {
        let lists = [
            (false, Class::Pinned),
            (true, Class::Pinned),
            (false, Class::Flexible),
            (true, Class::Flexible),
        ];
        let lists = (lists.into_iter())
            .skip_while(|&list| list != (is_task, class))
            .filter(|&(is_task, _)| self.is_running(is_task));
        if class == Class::Pinned {
            self.task_linked.set(false);
        }
        (lists.clone()).for_each(|(is_task, class)| self.sched_out(is_task, class));
        lists.for_each(|(is_task, class)| self.sched_in(is_task, class));
        self.tidy();
    }

    pub fn refill(&'static self) {
        if self.rotate_necessary() {
            self.scheduler().refill(self);
        }
        self.tidy();
    }

    pub fn task_out(&'static self) {
        if self.task_runs.replace(false) {
            self.task_linked.set(false);
            for class in Class::BOTH {
                self.sched_out(true, class);
            }
            if self.scheduler().task_left(self) {
                self.refill();
            }
        }
    }

    pub fn task_in(&'static self, cpu: u32) {
        self.task_out();
        self.task_cpu.set(cpu);
        self.task_runs.set(true);
        match self.groups_of(true, Class::Pinned).is_empty() {
            true => self.resched(true, Class::Flexible),
            false => self.resched(true, Class::Pinned),
        }
    }

    /// The task's groups stay on, as when it is moved, or yields to one with a cloned context.
    pub fn switch_cgroup(&'static self, next: usize) {
        let previous = self.cgroup.replace(next);
        if previous == next || self.cpu_cgroup().is_none() {
            return;
        }
        ancestry(next).for_each(|cgroup| self.accounts_thaw(cgroup));
        if self.active().iter().any(|group| group.0.spec.is_task()) {
            self.note(Effect::CgroupSwitchUnderTask);
        }
        if !self.scheduler().cgroup_switch(self, previous, next) {
            Class::BOTH
                .into_iter()
                .for_each(|class| self.sched_out(false, class));
            Class::BOTH
                .into_iter()
                .for_each(|class| self.sched_in(false, class));
        }
    }

    /// The multiplexing interrupt, if the timer is armed.
    pub fn tick(&'static self) {
        let rotates = self.timer.get().is_some() && self.rotate_necessary();
        let next = rotates.then(|| self.with_pmu_disabled(|| self.scheduler().rotate(self)));
        self.last_tick.set(self.now.get());
        self.timer.set(next.flatten().map(|ns| self.now.get() + ns));
    }

    /// Lets time pass, and the timer expire.
    pub fn run(&'static self, ns: u64) {
        let end = self.now.get() + ns;
        while let Some(expiry) = self.timer.get().filter(|&expiry| expiry <= end) {
            self.advance(expiry - self.now.get());
            self.tick();
        }
        self.advance(end - self.now.get());
    }

    /// Like [`Self::run`], but the time varies as on a real machine, so that C locks onto no rhythm.
    pub fn runner(&'static self) -> impl FnMut(u64) {
        let mut jitter = 1u64;
        move |ns| {
            jitter = jitter.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            self.run(ns / 2 + (jitter >> 32) % ns);
        }
    }

    /// Whether the driver would take `group` after `others` on an empty PMU.
    pub fn fits_beside(&self, others: &[Fake], group: Fake) -> bool {
        let groups = others.iter().chain([&group]);
        others.is_empty() || self.driver.accepts(groups.flat_map(|group| group.needs()))
    }

    fn advance(&self, ns: u64) {
        let add = |time: &Cell<u64>, on: bool| time.set(time.get() + if on { ns } else { 0 });
        add(&self.now, true);
        add(&self.contexts[0].clock, true);
        add(&self.contexts[1].clock, self.task_runs.get());
        ancestry(self.cgroup.get()).for_each(|cgroup| add(self.cgroup_clock(cgroup), true));
        let mut pinned = self.active();
        pinned.retain(|group| group.class() == Class::Pinned);
        for &event in self.events.borrow().iter() {
            let is_task = event.0.spec.is_task();
            let enabled = event.state() != State::Off
                && event.leader().state() != State::Off
                && self.is_running(is_task)
                && (is_task || self.filter_match(event));
            let (competes, running) = (
                enabled && self.runs_here(event),
                event.state() == State::Active && !self.is_parked(event),
            );
            let waits =
                competes && !running && event.is_leader() && self.fits_beside(&pinned, event);
            let event = event.0;
            add(&event.enabled, enabled);
            add(&event.competed, competes);
            add(&event.running, running);
            add(&event.wait, waits);
            if running && ns != 0 {
                event.wait.set(0);
            }
            let longest = event.longest_wait.get().max(event.wait.get());
            event.longest_wait.set(longest);
        }
    }

    /// Checks that the lists agree with the states, and that the PMU holds only what it may.
    pub fn verify(&'static self) {
        self.scheduler().verify(self);
        assert!(!self.is_paused());
        let (events, active) = (self.events.borrow(), self.active());
        for &event in events.iter() {
            let is_active = event.state() == State::Active;
            let is_parked = self.is_parked(event);
            let listed = active.iter().filter(|&&group| group == event).count();
            assert_eq!(
                listed,
                usize::from(is_active && event.is_leader() && !is_parked),
                "{event:?}"
            );
            let holds_counter = self.driver.events.borrow().contains(&event);
            let has_own = is_active && event.is_hardware() && !event.is_subscribed();
            assert_eq!(holds_counter, has_own, "{event:?}");
            if event.state() != State::Off {
                let leader = event.leader();
                let together = is_active == (leader.state() == State::Active);
                assert!(together, "{event:?} is led by {leader:?}");
            }
        }
        for group in active {
            assert!(
                events.contains(&group) && self.runs_here(group),
                "{group:?}"
            );
            assert!(self.active_list(group).borrow().contains(&group));
            assert!(self.task_linked.get() || !group.0.spec.is_task());
        }
        assert!(crate::driver::fits(
            self.driver.events.borrow().iter().map(|e| e.need())
        ));
        assert_eq!(self.live() & !self.running(), 0);
        let pinned = self
            .active()
            .into_iter()
            .filter(|g| g.class() == Class::Pinned);
        let is_certain = |spec: &Spec| !spec.paired && !spec.needs_register;
        let unshared = pinned.flat_map(Fake::needs).filter(is_certain);
        assert!(crate::driver::fits(unshared), "C could not take them back");
        let counts = |event: &&Fake| event.cgroup_id() != 0 && event.state() != State::Off;
        assert_eq!(self.nr_cgroups.get(), events.iter().filter(counts).count());
    }
}
