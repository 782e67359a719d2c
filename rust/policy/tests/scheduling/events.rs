// SPDX-License-Identifier: GPL-2.0

//! How the core changes the state of events, whoever schedules them. The functions are named after
//! those of `kernel/events/core.c`.

use crate::{fake::Fake, machine::Machine};
use policy::index::group::{Group, State};

/// What the core does that a policy has not asked for, or may not expect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Taking a group off consumed a pending disable.
    RemovalDisabledLeader,
    RemovalDisabledSibling,
    /// So did undoing a group that fitted only in part.
    RollBackDisabledLeader,
    RollBackDisabledSibling,
    /// The last enabled cgroup event went off in a hook, which leaves the CPU without a cgroup.
    RemovalClearedCgroup,
    RollBackClearedCgroup,
    ErrorClearedCgroup,
    PinnedError,
    AddUnthrottled,
    /// A hook took the exclusive group off.
    RemovalEndedExclusion,
    /// The PMU does not exist on the task's CPU.
    WalkRefused,
    /// A sibling became a leader, on the PMU or off it.
    PromotedActive,
    PromotedInactive,
    /// A sibling that cannot count alone lost its leader.
    SiblingError,
    /// A group that was on the PMU gained an enabled member.
    ActiveGroupGrew,
    CounterReprogrammed,
    CounterMoved,
    /// A cgroup came back to find a counter gone.
    ResidentsLostCounter,
    /// A resident changed while its cgroup was not running.
    Unparked,
    /// A subscriber was mapped.
    MappedSubscriber,
    CgroupSwitchUnderTask,
    RefillAfterTask,
}

impl Effect {
    pub const COUNT: usize = Self::RefillAfterTask as usize + 1;
}

/// The effects that one way of taking events off the PMU can have.
pub struct Cause {
    leader: Effect,
    sibling: Effect,
    cgroup: Effect,
}

pub const REMOVAL: Cause = Cause {
    leader: Effect::RemovalDisabledLeader,
    sibling: Effect::RemovalDisabledSibling,
    cgroup: Effect::RemovalClearedCgroup,
};

const ROLL_BACK: Cause = Cause {
    leader: Effect::RollBackDisabledLeader,
    sibling: Effect::RollBackDisabledSibling,
    cgroup: Effect::RollBackClearedCgroup,
};

impl Machine {
    pub fn note(&self, effect: Effect) {
        *self.effects.borrow_mut().entry(effect).or_default() += 1;
    }

    /// `cpuctx->cgrp`, which is null while no cgroup event is enabled.
    pub fn cpu_cgroup(&self) -> Option<usize> {
        (self.nr_cgroups.get() != 0).then_some(self.cgroup.get())
    }

    pub fn cgroup_event_enable(&self, event: Fake) {
        let nr = self.nr_cgroups.get() + usize::from(event.cgroup_id() != 0);
        self.nr_cgroups.set(nr);
    }

    /// Returns whether it was the last.
    fn cgroup_event_disable(&self, event: Fake) -> bool {
        let counts = event.cgroup_id() != 0;
        self.nr_cgroups
            .set(self.nr_cgroups.get() - usize::from(counts));
        counts && self.nr_cgroups.get() == 0
    }

    fn event_sched_in(&self, event: Fake) -> bool {
        if event.state() == State::Off {
            return true;
        }
        assert_eq!(event.state(), State::Inactive, "{event:?} is added twice");
        if event.0.throttled.take() {
            self.note(Effect::AddUnthrottled);
        }
        if event.is_hardware() {
            self.driver.add(event);
            let deferred = self.checks_at_commit.get() && event.leader().members().count() > 1;
            if !deferred && !self.driver.is_content() {
                self.driver.del(event);
                return false;
            }
        }
        event.0.state.set(State::Active);
        self.exclusive
            .set(self.exclusive.get() || event.is_exclusive());
        true
    }

    /// `cause` is `None` outside the hooks.
    fn event_sched_out(&self, event: Fake, cause: Option<&Cause>) {
        if event.state() != State::Active {
            return;
        }
        self.active_list(event).borrow_mut().retain(|&e| e != event);
        self.driver.del(event);
        event.0.subscribed.set(false);
        if let (true, Some(cgroup)) = (event.0.resident.take(), event.cgroup()) {
            self.disturbed[cgroup].set(true);
        }
        event.0.state.set(State::Inactive);
        if event.0.pending_disable.take() {
            event.0.state.set(State::Off);
            let was_last = self.cgroup_event_disable(event);
            if let Some(cause) = cause {
                self.note(match event.is_leader() {
                    true => cause.leader,
                    false => cause.sibling,
                });
                if was_last {
                    self.note(cause.cgroup);
                }
            }
        }
        if event.is_exclusive() || self.active_oncpu() == 0 {
            self.exclusive.set(false);
        }
    }

    /// Also lists the group as active, as each caller in the core does.
    pub fn group_sched_in(&self, group: Fake) -> bool {
        self.call_driver();
        let added = group.members().all(|event| self.event_sched_in(event));
        if added && self.driver.is_content() {
            self.active_list(group).borrow_mut().push(group);
            group.0.promoted.set(false);
            return true;
        }
        self.refusals.set(self.refusals.get() + 1);
        for event in group.members().skip(1).chain([group]) {
            self.event_sched_out(event, Some(&ROLL_BACK));
        }
        false
    }

    pub fn group_sched_out(&self, group: Fake, cause: Option<&Cause>) {
        if group.state() == State::Active {
            if !group.is_subscribed() {
                self.call_driver();
            }
            for event in group.members() {
                self.event_sched_out(event, cause);
            }
        }
    }

    /// Turns one event off. The siblings of a leader stay where they are.
    pub fn event_disable(&self, event: Fake) {
        self.event_sched_out(event, None);
        if event.0.state.replace(State::Off) != State::Off {
            self.cgroup_event_disable(event);
        }
    }

    pub fn pinned_group_error(&self, group: Fake) {
        self.note(Effect::PinnedError);
        group.0.state.set(State::Off);
        if self.cgroup_event_disable(group) {
            self.note(Effect::ErrorClearedCgroup);
        }
    }

    /// An overflow has used up what `PERF_EVENT_IOC_REFRESH` allowed. In an inactive event that
    /// stands for one that comes the moment the event is added. A counting event has none.
    pub fn disable_inatomic(&self, event: Fake) {
        let samples = event.0.spec.sampling;
        let is_due = samples && event.state() != State::Off;
        event.0.pending_disable.set(is_due);
    }

    /// Stops the counters of a sampling group, which stays active, until it is next added.
    pub fn throttle_group(&self, event: Fake) {
        if event.0.spec.sampling && event.state() == State::Active {
            for member in event.leader().members() {
                member.0.throttled.set(member.state() == State::Active);
            }
        }
    }

    /// How many events have a counter to themselves.
    pub fn active_oncpu(&self) -> usize {
        let carriers = self
            .shared
            .carriers
            .iter()
            .filter(|slot| slot.get().is_some());
        self.driver.events.borrow().len() - carriers.count()
    }

    pub fn call_driver(&self) {
        assert!(self.is_paused(), "the PMU is running");
        self.driver_calls.set(self.driver_calls.get() + 1);
    }
}
