// SPDX-License-Identifier: GPL-2.0

//! What users do to events, and the hooks that the core calls on the way.

use crate::{
    events::Effect,
    fake::{Fake, Spec},
    machine::Machine,
};
use policy::index::group::{Class, Group, State};

impl Machine {
    fn add_event(&'static self, spec: Spec, leader: Option<Fake>) -> Fake {
        let ctx = self.context(spec.is_task());
        let id = self.opened.replace(self.opened.get() + 1);
        let event = Fake::new(spec, id, &ctx.index, self);
        self.events.borrow_mut().push(event);
        self.cgroup_event_enable(event);
        if let Some(leader) = leader {
            let is_software = leader.is_software() && event.is_software();
            leader.0.is_software.set(is_software);
            event.0.leader.set(Some(leader));
            leader.0.siblings.borrow_mut().push(event);
            self.group_change(leader);
        } else {
            self.send_to_back(event);
            self.scheduler().event_add(event);
        }
        event
    }

    fn group_change(&self, event: Fake) {
        self.unpark(event.leader());
        if event.is_leader() {
            self.scheduler().group_change(event);
        }
    }

    fn place(&'static self, group: Fake) {
        if group.state() == State::Active {
            self.note(Effect::ActiveGroupGrew);
        }
        if !self.scheduler().place(self, group) {
            self.resched(group.0.spec.is_task(), group.class());
        }
    }

    /// The core places a new event of a running task even if it is for another CPU.
    fn install(&'static self, group: Fake) {
        let is_task = group.0.spec.is_task();
        if self.is_running(is_task) && (is_task || self.filter_match(group)) {
            self.place(group);
        }
    }

    /// Opens a whole group before it is first placed, and returns its leader.
    pub fn open(&'static self, spec: Spec) -> Fake {
        let needs_leader = false;
        let group = self.add_event(
            Spec {
                needs_leader,
                ..spec
            },
            None,
        );
        for n in 1..u32::from(spec.size) {
            let kind = if spec.kind == 0 || spec.needs_register {
                spec.kind
            } else {
                spec.kind + n
            };
            self.add_event(
                Spec {
                    kind,
                    ..spec.sibling()
                },
                Some(group),
            );
        }
        self.install(group);
        group
    }

    /// [`Self::open`], unless the group could never fit.
    pub fn try_open(&'static self, spec: Spec) -> Option<Fake> {
        self.driver
            .accepts([spec].into_iter())
            .then(|| self.open(spec))
    }

    /// Opens one more member, unless the group could then never fit.
    pub fn join(&'static self, group: Fake, spec: Spec) -> Option<Fake> {
        self.driver
            .accepts(group.members().map(Fake::need).chain([spec]))
            .then(|| {
                let event = self.add_event(spec, Some(group));
                self.install(group);
                event
            })
    }

    /// `event_function()`: a counter that `work` frees is offered to those who wait.
    fn event_function(&'static self, event: Fake, work: impl FnOnce()) {
        let held_counter = event.state() == State::Active;
        work();
        if held_counter && event.state() != State::Active {
            self.refill();
        }
    }

    pub fn disable(&'static self, event: Fake) {
        self.event_function(event, || {
            if event.is_leader() {
                self.with_pmu_disabled(|| self.group_sched_out(event, None));
            }
            self.event_disable(event);
        });
    }

    pub fn enable(&'static self, event: Fake) {
        if event.state() != State::Off || event.0.spec.needs_leader && event.is_leader() {
            return;
        }
        event.0.state.set(State::Inactive);
        self.cgroup_event_enable(event);
        self.group_change(event);
        let may_run = self.is_running(event.0.spec.is_task()) && self.filter_match(event);
        if may_run && (event.is_leader() || event.leader().state() == State::Active) {
            self.place(event.leader());
        }
    }

    /// An exec enables all of the task's events, newest first, and then places them at once.
    pub fn exec(&'static self) {
        let mut events = self.events.borrow().clone();
        events.retain(|event| event.0.spec.is_task() && event.state() == State::Off);
        events.retain(|event| !(event.0.spec.needs_leader && event.is_leader()));
        for &event in events.iter().rev() {
            event.0.state.set(State::Inactive);
            if event.is_leader() {
                self.scheduler().group_change(event);
            }
        }
        if !events.is_empty() && self.task_runs.get() {
            let has_pinned = !self.groups_of(true, Class::Pinned).is_empty();
            self.resched(true, Class::BOTH[usize::from(!has_pinned)]);
        }
    }

    /// The interrupt that carries out pending disables. It passes over events that are not on.
    pub fn run_irq_work(&'static self) {
        let events = self.events.borrow().clone();
        for event in events {
            if event.state() == State::Active && event.0.pending_disable.take() {
                self.disable(event);
            }
        }
    }

    fn promote(&'static self, sibling: Fake, is_software: bool) {
        if sibling.0.spec.needs_leader {
            if sibling.state() != State::Off {
                self.note(Effect::SiblingError);
            }
            self.event_disable(sibling);
        }
        sibling.0.leader.set(None);
        sibling.0.is_software.set(is_software);
        self.send_to_back(sibling);
        match sibling.state() {
            State::Active => {
                self.note(Effect::PromotedActive);
                self.active_list(sibling).borrow_mut().push(sibling);
            }
            State::Inactive => {
                self.note(Effect::PromotedInactive);
                sibling.0.promoted.set(true);
            }
            State::Off => {}
        }
        self.scheduler().group_add(self, sibling);
    }

    /// Closes one event. The siblings of a leader become groups of their own, where they are.
    pub fn close(&'static self, event: Fake) {
        self.event_function(event, || {
            self.event_disable(event);
            if let Some(leader) = event.0.leader.get() {
                leader.0.siblings.borrow_mut().retain(|&e| e != event);
                self.group_change(leader);
                self.promote(event, event.is_software());
            }
            for sibling in event.0.siblings.take() {
                self.promote(sibling, event.is_software());
            }
            self.scheduler().event_del(event);
            self.events.borrow_mut().retain(|&e| e != event);

            let is_task = event.0.spec.is_task();
            if !self.has_events(is_task) {
                self.context(is_task).waiting.set(false);
                self.task_linked.set(self.task_linked.get() && !is_task);
            }
        });
    }

    pub fn close_group(&'static self, group: Fake) {
        let members: Vec<_> = group.members().collect();
        members
            .into_iter()
            .rev()
            .for_each(|event| self.close(event));
    }

    pub fn map(&'static self, event: Fake, mapped: bool) {
        event.0.mapped.set(mapped);
        if mapped {
            self.group_change(event);
        }
        if mapped && event.is_subscribed() && event.is_hardware() {
            self.note(Effect::MappedSubscriber);
            self.resched(event.0.spec.is_task(), event.leader().class());
        }
    }
}
