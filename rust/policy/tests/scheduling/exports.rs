// SPDX-License-Identifier: GPL-2.0

//! The `perf_hook_*` functions as the policies call them, each with its preconditions.

use crate::{
    events::{Effect, REMOVAL},
    fake::{ancestry, Fake},
    machine::{Context, Machine, INTERVAL},
};
use policy::{
    index::group::{Class, Group, State},
    index::{Cache, Index},
    sched::ops::{PmuOps, PmuState},
    settings::Settings,
    stat::Stat,
};
use std::{cell::Cell, iter};

/// The CPU's PMU context, or the task's, for the length of one hook.
pub struct Epc {
    machine: &'static Machine,
    is_task: bool,
    may_add: Cell<bool>,
}

impl Epc {
    pub fn new(machine: &'static Machine, is_task: bool) -> Self {
        Self {
            machine,
            is_task,
            may_add: Cell::new(false),
        }
    }

    fn context(&self) -> &'static Context {
        self.machine.context(self.is_task)
    }

    #[track_caller]
    fn assert_ours(&self, group: Fake) {
        let is_open = self.machine.events.borrow().contains(&group);
        assert!(is_open && group.is_leader(), "{group:?} leads no group");
        assert!(group.is_in(self.index()), "{group:?} is another context's");
    }

    #[track_caller]
    fn assert_may_start(&self, group: Fake) {
        self.assert_ours(group);
        assert_eq!(group.state(), State::Inactive, "{group:?} is not waiting");
        assert!(self.machine.runs_here(group), "{group:?} may not run here");
    }
}

impl PmuOps<'static> for Epc {
    type Group = Fake;
    type Slots = &'static Machine;

    fn index(&self) -> &'static Index<'static, Fake> {
        &self.context().index
    }

    fn state(&self) -> &'static PmuState {
        &self.machine.state
    }

    fn settings(&self) -> Settings {
        self.machine.settings.get()
    }

    fn count(&self, stat: Stat, amount: u64) {
        self.machine.stats.borrow_mut()[stat as usize] += amount;
    }

    fn cpu(&self) -> u32 {
        if self.is_task {
            self.machine.task_cpu.get()
        } else {
            0
        }
    }

    fn is_task(&self) -> bool {
        self.is_task
    }

    fn cgroups(&self) -> impl Iterator<Item = &'static Cache<'static, Fake>> {
        let running = self.machine.cpu_cgroup().filter(|_| !self.is_task);
        let cgroups = running.into_iter().flat_map(ancestry);
        cgroups.map(|cgroup| self.machine.cache(cgroup))
    }

    fn running_cgroup(&self) -> u64 {
        self.machine.cpu_cgroup().map_or(0, |it| it as u64 + 1)
    }

    fn rotate_disable(&self) -> bool {
        self.is_task && self.machine.held.get()
    }

    fn now(&self) -> u64 {
        self.machine.now.get()
    }

    fn interval(&self) -> u64 {
        INTERVAL
    }

    fn active_oncpu(&self) -> u8 {
        self.machine.active_oncpu() as u8
    }

    fn is_exclusive(&self) -> bool {
        self.machine.exclusive.get()
    }

    /// Follows the live list one group ahead, as `list_for_each_entry_safe()` does.
    fn active(&self, class: Class) -> impl Iterator<Item = Fake> {
        let list = &self.context().active[class as usize];
        let mut next = list.borrow().first().copied();
        iter::from_fn(move || {
            let (group, list) = (next?, list.borrow());
            let place = list.iter().position(|&other| other == group);
            let place = place.expect("the next group has left the active list");
            next = list.get(place + 1).copied();
            Some(group)
        })
    }

    fn rival_active(&self, class: Class) -> impl Iterator<Item = Fake> {
        let rival = &self.machine.context(!self.is_task).active[class as usize];
        rival.borrow().clone().into_iter()
    }

    fn rival_rotate_necessary(&self) -> bool {
        let rival = self.machine.epc(!self.is_task);
        rival.is_some_and(|rival| rival.rotate_necessary())
    }

    fn slots(&self) -> Option<&'static Machine> {
        self.machine.shared.is_on.get().then_some(self.machine)
    }

    fn residents(&self) -> impl Iterator<Item = Fake> {
        let is_task = self.is_task;
        (self.machine.running_residents().into_iter()).filter(move |_| !is_task)
    }

    fn begin_walk(&self) -> bool {
        self.may_add.set(self.machine.link(self.is_task));
        if !self.may_add.get() {
            self.machine.note(Effect::WalkRefused);
        }
        self.may_add.get()
    }

    fn is_lazy(&self) -> bool {
        false
    }

    fn replace(&self, _: Self::Group, _: Self::Group) -> bool {
        unreachable!("the modelled PMU has counters")
    }

    fn batch<R>(&self, work: impl FnOnce() -> R) -> R {
        let result = self.machine.with_pmu_disabled(work);
        if !self.machine.is_paused() {
            self.machine.tidy();
        }
        result
    }

    fn group_sched_in(&self, group: Fake) -> bool {
        self.assert_may_start(group);
        assert!(self.may_add.get(), "no begin_walk has allowed {group:?}");
        self.machine.group_sched_in(group)
    }

    fn group_sched_out(&self, group: Fake) {
        self.assert_ours(group);
        assert!(self.machine.is_paused(), "the PMU is running");
        let was_exclusive = self.is_exclusive();
        self.machine.group_sched_out(group, Some(&REMOVAL));
        if was_exclusive && !self.is_exclusive() {
            self.machine.note(Effect::RemovalEndedExclusion);
        }
    }

    fn subscribe(&self, group: Fake) -> bool {
        self.assert_may_start(group);
        assert!(self.may_add.get(), "no begin_walk has allowed {group:?}");
        self.machine.group_subscribe(group)
    }

    fn subscribe_singles(&self, groups: &[Fake]) -> usize {
        assert!(self.is_task);
        let goes_on = |group: &&Fake| {
            let is_single = group.is_hardware() && group.members().count() == 1;
            is_single && group.state() == State::Inactive && self.subscribe(**group)
        };
        groups.iter().take_while(goes_on).count()
    }

    fn start_counter(&self, slot: u32, member: Fake) -> bool {
        self.assert_may_start(member.leader());
        assert_ne!(member.state(), State::Off);
        self.machine.counter_start(slot, member)
    }

    fn stop_counter(&self, warm_slot: u32) {
        self.machine.counter_stop(warm_slot);
    }

    fn move_counters(&self) -> bool {
        self.machine.counters_move()
    }

    fn set_error_state(&self, group: Fake) {
        self.assert_may_start(group);
        assert_eq!(group.class(), Class::Pinned, "{group:?} is to fail");
        self.machine.pinned_group_error(group);
    }

    fn update_user_page(&self, group: Fake) {
        self.assert_ours(group);
        self.machine.pages.borrow_mut().push(group.0.id);
    }

    fn rotate_necessary(&self) -> bool {
        self.context().waiting.get()
    }

    fn set_rotate_necessary(&self, waiting: bool) {
        self.context().waiting.set(waiting);
    }

    fn hasten_timer(&self, ns: u64) {
        self.machine.hasten_timer(ns);
    }

    fn start_timer(&self) {
        self.machine.start_timer();
    }
}
