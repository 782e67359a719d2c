// SPDX-License-Identifier: GPL-2.0

//! One CPU with one PMU and one monitored task, which calls the policies as the kernel does.

use crate::fake::{ancestry, fits, leak, Fake, Spec, Target, PARENTS};
use policy::{
    context::{PmuContext, PmuState},
    group::{Class, Group, State},
    index::{Home, Index},
    schedule,
    settings::{Key, Settings},
    stat::Stat,
    switch,
};
use std::cell::{Cell, RefCell};

pub const INTERVAL: u64 = 4_000_000;

#[derive(Default)]
struct Context {
    index: Index<'static, Fake>,
    active: [RefCell<Vec<Fake>>; 2],
    waiting: Cell<bool>,
    clock: Cell<u64>,
}

#[derive(Default)]
pub struct Machine {
    pub settings: Cell<Settings>,
    pub groups: RefCell<Vec<Fake>>,
    /// A child is inheriting from the task.
    pub held: Cell<bool>,
    /// The CPU that the task believes it runs on.
    pub task_cpu: Cell<u32>,
    pub task_runs: Cell<bool>,
    pub cgroup: Cell<usize>,
    pub now: Cell<u64>,
    pub timer: Cell<Option<u64>>,
    /// How often the driver was asked to add or remove a group.
    pub driver_calls: Cell<u64>,
    /// The ids of the groups whose user page was updated.
    pub pages: RefCell<Vec<usize>>,
    contexts: [Context; 2],
    cgroups: [(Home<'static, Fake>, Cell<u64>); PARENTS.len()],
    state: PmuState,
    pauses: Cell<u32>,
    stats: RefCell<Vec<u64>>,
}

/// The CPU's share of the PMU, or the task's.
pub struct Share(&'static Machine, bool);

impl Machine {
    pub fn new(settings: &[(Key, &str)]) -> &'static Self {
        let machine = leak(Self::default());
        machine.stats.borrow_mut().resize(Stat::NAMES.len(), 0);
        machine.task_runs.set(true);
        settings
            .iter()
            .for_each(|&(key, value)| machine.set(key, value));
        machine
    }

    pub fn set(&'static self, key: Key, value: &str) {
        self.settings
            .set(self.settings.get().with(key, value.as_bytes()).unwrap());
        self.reschedule(false, Class::Flexible);
    }

    pub fn stat(&self, stat: Stat) -> u64 {
        self.stats.borrow()[stat as usize]
    }

    pub fn group(&self, id: usize) -> Fake {
        self.groups.borrow()[id]
    }

    /// The groups on the PMU: the CPU's and then the task's, pinned first, in the order placed.
    pub fn active(&self) -> Vec<Fake> {
        self.contexts
            .iter()
            .flat_map(|ctx| &ctx.active)
            .flat_map(|list| list.borrow().clone())
            .collect()
    }

    pub fn runs_here(&self, group: Fake) -> bool {
        let spec = group.0.spec;
        (self.task_runs.get() || !spec.is_task())
            && spec.runs_in(self.task_cpu.get(), self.cgroup.get())
    }

    fn cpu(&'static self) -> Share {
        Share(self, false)
    }

    fn task(&'static self) -> Option<Share> {
        self.task_runs.get().then_some(Share(self, true))
    }

    fn sched_in(&'static self, share: &Share, class: Class) {
        share.paused(|| match schedule::overtakes(share, class) {
            true => schedule::sched_in_ahead(&self.cpu(), share),
            false => schedule::sched_in(share, class),
        });
    }

    /// Takes off, and puts back, the groups of the given priority and below.
    fn reschedule(&'static self, task: bool, class: Class) {
        let order = [
            (false, Class::Pinned),
            (true, Class::Pinned),
            (false, Class::Flexible),
            (true, Class::Flexible),
        ];
        let first = order
            .iter()
            .position(|&entry| entry == (task, class))
            .unwrap();
        let lists = order[first..]
            .iter()
            .filter(|(task, _)| !task || self.task_runs.get());
        lists
            .clone()
            .for_each(|&(task, class)| Share(self, task).sched_out(class));
        lists.for_each(|&(task, class)| self.sched_in(&Share(self, task), class));
    }

    fn place(&'static self, group: Fake) {
        let share = Share(self, group.0.spec.is_task());
        if self.runs_here(group) && !schedule::place(&share, group, true) {
            self.reschedule(share.1, group.class());
        }
    }

    fn refill(&'static self) {
        if schedule::refills(self.settings.get()) {
            schedule::refill(Some(&self.cpu()), self.task().as_ref());
        }
    }

    pub fn open(&'static self, spec: Spec) -> Fake {
        let ctx = &self.contexts[usize::from(spec.is_task())];
        let (home, clock) = match spec.target {
            Target::Cgroup(cgroup) => (Some(&self.cgroups[cgroup].0), &self.cgroups[cgroup].1),
            _ => (None, &ctx.clock),
        };
        let group = Fake::new(spec, self.groups.borrow().len(), &ctx.index, home, clock);
        self.groups.borrow_mut().push(group);
        ctx.index.insert(group);
        self.place(group);
        group
    }

    pub fn disable(&'static self, group: Fake) {
        let (share, was_active) = (
            Share(self, group.0.spec.is_task()),
            group.state() == State::Active,
        );
        share.paused(|| share.remove(group));
        group.0.state.set(State::Off);
        if was_active {
            self.refill();
        }
    }

    pub fn enable(&'static self, group: Fake) {
        if group.is_linked() && group.state() == State::Off {
            group.0.state.set(State::Inactive);
            group.index().update(group).unwrap();
            self.place(group);
        }
    }

    pub fn close(&'static self, group: Fake) {
        if group.is_linked() {
            self.disable(group);
            group.index().remove(group).unwrap();
        }
    }

    pub fn map(&self, group: Fake, mapped: bool) {
        group.0.mapped.set(mapped);
        if mapped && group.is_linked() {
            group.index().update(group).unwrap();
        }
    }

    pub fn task_out(&'static self) {
        if let Some(task) = self.task() {
            Class::BOTH
                .into_iter()
                .for_each(|class| task.sched_out(class));
            self.task_runs.set(false);
            self.refill();
        }
    }

    pub fn task_in(&'static self, cpu: u32) {
        self.task_out();
        self.task_cpu.set(cpu);
        self.task_runs.set(true);
        let has_pinned = self.contexts[1]
            .index
            .queues(Class::Pinned)
            .next()
            .is_some();
        self.reschedule(
            true,
            if has_pinned {
                Class::Pinned
            } else {
                Class::Flexible
            },
        );
    }

    pub fn switch_cgroup(&'static self, next: usize) {
        let previous = self.cgroup.replace(next);
        let homes = |own, other| {
            let unshared = ancestry(own).filter(move |c| !ancestry(other).any(|o| o == *c));
            unshared.map(|cgroup| &self.cgroups[cgroup].0)
        };
        let enabled = |g: &Fake| g.cgroup_id() != 0 && g.state() != State::Off;
        if previous != next && self.groups.borrow().iter().any(enabled) {
            switch::switch(&self.cpu(), homes(previous, next), homes(next, previous));
        }
    }

    /// The multiplexing interrupt.
    pub fn tick(&'static self) {
        let (cpu, task) = (self.cpu(), self.task());
        let waiting = cpu.is_waiting() || task.as_ref().is_some_and(Share::is_waiting);
        let next = waiting.then(|| cpu.paused(|| schedule::rotate(Some(&cpu), task.as_ref())));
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

    fn advance(&self, ns: u64) {
        let add = |time: &Cell<u64>, on: bool| time.set(time.get() + if on { ns } else { 0 });
        add(&self.now, true);
        add(&self.contexts[0].clock, true);
        add(&self.contexts[1].clock, self.task_runs.get());
        ancestry(self.cgroup.get()).for_each(|cgroup| add(&self.cgroups[cgroup].1, true));
        for &group in self.groups.borrow().iter() {
            add(
                &group.0.enabled,
                group.state() != State::Off && self.runs_here(group),
            );
            add(&group.0.running, group.state() == State::Active);
        }
    }

    /// Checks the indexes, and that nothing is on the PMU that must not be.
    pub fn verify(&'static self) {
        let count =
            |ctx: &'static Context| Class::BOTH.map(|class| ctx.index.verify(class).unwrap());
        let indexed: usize = self.contexts.iter().flat_map(count).sum();
        assert_eq!(
            indexed,
            self.groups
                .borrow()
                .iter()
                .filter(|g| g.is_linked())
                .count()
        );
        assert!(self.active().into_iter().all(|group| self.runs_here(group)));
    }
}

impl Share {
    fn context(&self) -> &'static Context {
        &self.0.contexts[usize::from(self.1)]
    }

    fn list(&self, class: Class) -> &RefCell<Vec<Fake>> {
        &self.context().active[class as usize]
    }

    fn sched_out(&self, class: Class) {
        self.paused(|| self.active(class).for_each(|group| self.remove(group)));
        if class == Class::Flexible {
            self.set_waiting(false);
        }
    }

    fn call_driver(&self) {
        assert!(self.0.pauses.get() > 0, "the PMU is running");
        self.0.driver_calls.set(self.0.driver_calls.get() + 1);
    }
}

impl PmuContext<'static> for Share {
    type Group = Fake;

    fn index(&self) -> &'static Index<'static, Fake> {
        &self.context().index
    }

    fn state(&self) -> &'static PmuState {
        &self.0.state
    }

    fn settings(&self) -> Settings {
        self.0.settings.get()
    }

    fn count(&self, stat: Stat, amount: u64) {
        self.0.stats.borrow_mut()[stat as usize] += amount;
    }

    fn cpu(&self) -> u32 {
        if self.1 {
            self.0.task_cpu.get()
        } else {
            0
        }
    }

    fn is_task(&self) -> bool {
        self.1
    }

    fn cgroups(&self) -> impl Iterator<Item = &'static Home<'static, Fake>> {
        ancestry(self.0.cgroup.get())
            .filter(|_| !self.1)
            .map(|cgroup| &self.0.cgroups[cgroup].0)
    }

    fn is_held(&self) -> bool {
        self.1 && self.0.held.get()
    }

    fn now(&self) -> u64 {
        self.0.now.get()
    }

    fn interval(&self) -> u64 {
        INTERVAL
    }

    fn occupied(&self) -> u8 {
        self.0.active().iter().map(|group| group.0.spec.size).sum()
    }

    fn is_exclusive(&self) -> bool {
        self.0.active().into_iter().any(Fake::is_exclusive)
    }

    fn is_predictable(&self) -> bool {
        true
    }

    fn active(&self, class: Class) -> impl Iterator<Item = Fake> {
        self.list(class).borrow().clone().into_iter()
    }

    fn rival_is_active(&self) -> bool {
        !Share(self.0, !self.1)
            .list(Class::Flexible)
            .borrow()
            .is_empty()
    }

    fn begin_walk(&self) -> bool {
        true
    }

    fn paused<R>(&self, work: impl FnOnce() -> R) -> R {
        self.0.pauses.set(self.0.pauses.get() + 1);
        let result = work();
        self.0.pauses.set(self.0.pauses.get() - 1);
        result
    }

    fn add(&self, group: Fake) -> bool {
        self.call_driver();
        assert_eq!(group.state(), State::Inactive);
        let fitted = fits(
            self.0
                .active()
                .into_iter()
                .chain([group])
                .map(|group| group.0.spec),
        );
        if fitted {
            group.0.state.set(State::Active);
            self.list(group.class()).borrow_mut().push(group);
        }
        fitted
    }

    fn remove(&self, group: Fake) {
        if group.state() == State::Active {
            self.call_driver();
            group.0.state.set(State::Inactive);
            self.list(group.class())
                .borrow_mut()
                .retain(|&other| other != group);
        }
    }

    fn hand_over(&self, from: Fake, to: Fake) {
        assert_eq!(to.can_replace(from), Ok(()));
        assert_eq!(from.0.state.replace(State::Inactive), State::Active);
        assert_eq!(to.0.state.replace(State::Active), State::Inactive);
        *self
            .list(to.class())
            .borrow_mut()
            .iter_mut()
            .find(|g| **g == from)
            .unwrap() = to;
    }

    fn fail(&self, group: Fake) {
        assert_eq!(group.0.state.replace(State::Off), State::Inactive);
    }

    fn update_user_page(&self, group: Fake) {
        self.0.pages.borrow_mut().push(group.0.id);
    }

    fn is_waiting(&self) -> bool {
        self.context().waiting.get()
    }

    fn set_waiting(&self, waiting: bool) {
        self.context().waiting.set(waiting);
    }

    fn start_timer(&self) {
        self.0
            .timer
            .set(self.0.timer.get().or(Some(self.0.now.get() + INTERVAL)));
    }
}
