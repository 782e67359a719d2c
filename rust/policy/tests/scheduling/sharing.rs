// SPDX-License-Identifier: GPL-2.0

//! The core's shared counters, named after the functions of its `hooks_*.c`.

use crate::{
    events::Effect,
    fake::{leak, Fake, Spec, Target},
    machine::Machine,
};
use policy::{
    index::group::{Class, Group, Kind, State},
    sched::slots::{each, Slots},
};
use std::cell::{Cell, RefCell};

#[derive(Default)]
pub struct Shared {
    pub is_on: Cell<bool>,
    /// No counter may stay warm, as on an isolated CPU.
    pub is_strict: Cell<bool>,
    pub carriers: [Cell<Option<Fake>>; 16],
    /// Parked ones too.
    pub residents: RefCell<Vec<Fake>>,
}

impl Slots for &'static Machine {
    fn running(self) -> u32 {
        let slots = self.shared.carriers.iter().enumerate();
        slots.map(|(n, c)| u32::from(c.get().is_some()) << n).sum()
    }

    fn live(self) -> u32 {
        let events = self.events.borrow();
        let users = events
            .iter()
            .filter(|e| e.0.subscribed.get() && e.is_hardware());
        let users = users.filter(|&&event| !self.is_parked(event));
        users.fold(0, |live, &event| {
            live | (1 << self.slot_of(event).expect("a subscriber has no counter"))
        })
    }

    fn kind(self, slot: u32) -> Kind {
        let carrier = self.shared.carriers[slot as usize].get();
        carrier.map_or(Kind::MAX, |carrier| carrier.0.kind.get())
    }

    fn counters(self, slot: u32) -> u32 {
        self.carrier(slot).0.spec.counters.into()
    }

    fn residents(self) -> u32 {
        self.running_residents().len() as u32
    }
}

impl Machine {
    fn carrier(&self, slot: u32) -> Fake {
        self.shared.carriers[slot as usize]
            .get()
            .expect("the slot is free")
    }

    fn slot_of(&'static self, event: Fake) -> Option<u32> {
        self.find(self.running(), event.kind())
    }

    pub fn is_parked(&self, event: Fake) -> bool {
        event.0.resident.get() && event.cgroup_has_left()
    }

    pub fn running_residents(&self) -> Vec<Fake> {
        let mut groups = self.shared.residents.borrow().clone();
        groups.retain(|&group| !self.is_parked(group));
        groups
    }

    pub fn counter_start(&'static self, slot: u32, event: Fake) -> bool {
        assert!(self.shared.is_on.get() && self.live() & (1 << slot) == 0);
        assert!(event.kind() != 0 && event.state() == State::Inactive);
        assert_eq!(self.slot_of(event), None, "its kind is running");
        self.call_driver();
        if let Some(carrier) = self.shared.carriers[slot as usize].get() {
            assert_eq!(carrier.0.spec.counters, event.0.spec.counters);
            self.note(Effect::CounterReprogrammed);
            carrier.0.kind.set(event.kind());
            return true;
        }
        let spec = Spec {
            target: Target::Cpu,
            ..event.need()
        };
        let carrier = Fake::new(spec, usize::MAX, leak(Default::default()), self);
        carrier.0.kind.set(event.kind());
        self.driver.add(carrier);
        let fits = self.driver.is_content();
        match fits {
            true => self.shared.carriers[slot as usize].set(Some(carrier)),
            false => self.driver.del(carrier),
        }
        self.refusals.set(self.refusals.get() + u64::from(!fits));
        fits
    }

    pub fn counter_stop(&'static self, slot: u32) {
        assert!(self.warm() & (1 << slot) != 0, "slot {slot} is not warm");
        self.call_driver();
        self.driver
            .del(self.shared.carriers[slot as usize].take().unwrap());
    }

    pub fn stop_warm(&'static self) {
        self.with_pmu_disabled(|| each(self.warm()).for_each(|slot| self.counter_stop(slot)));
    }

    pub fn counters_move(&'static self) -> bool {
        assert!(self.is_paused());
        let moved =
            each(self.running()).filter(|&slot| self.driver.move_to_fixed(self.carrier(slot)));
        moved.inspect(|_| self.note(Effect::CounterMoved)).count() != 0
    }

    pub fn group_subscribe(&'static self, group: Fake) -> bool {
        assert!(self.shared.is_on.get() && self.is_paused());
        let members = || group.members().filter(|event| event.state() != State::Off);
        let can_share = |event: Fake| match event.is_hardware() {
            true => self.slot_of(event).is_some() && !event.is_mapped(),
            false => !event.0.spec.sampling,
        };
        if group.is_exclusive() || !members().all(can_share) {
            return false;
        }
        let is_resident = !group.0.spec.is_task()
            && group.class() == Class::Flexible
            && members().all(Fake::is_hardware);
        for event in members() {
            event
                .0
                .subscribed
                .set(event.is_hardware() || event == group);
            event.0.resident.set(is_resident);
            event.0.throttled.set(false);
            event.0.state.set(State::Active);
        }
        self.active_list(group).borrow_mut().push(group);
        group.0.promoted.set(false);
        true
    }

    pub fn unpark(&self, group: Fake) {
        if self.is_parked(group) {
            self.note(Effect::Unparked);
            self.with_pmu_disabled(|| self.group_sched_out(group, None));
        }
    }

    /// `cgroup` has just started running. It loses all its residents if one has lost a counter.
    pub fn accounts_thaw(&'static self, cgroup: usize) {
        let mut groups = self.shared.residents.borrow().clone();
        groups.retain(|group| group.0.spec.target == Target::Cgroup(cgroup));
        let mut events = groups.iter().flat_map(|group| group.members());
        if events.any(|event| event.0.subscribed.get() && self.slot_of(event).is_none()) {
            self.note(Effect::ResidentsLostCounter);
            for group in groups {
                self.with_pmu_disabled(|| self.group_sched_out(group, None));
            }
        }
    }

    pub fn set_sharing(&'static self, on: bool) {
        if self.shared.is_on.get() != on {
            for group in self
                .groups()
                .into_iter()
                .filter(|group| group.is_subscribed())
            {
                self.with_pmu_disabled(|| self.group_sched_out(group, None));
            }
            self.stop_warm();
            self.shared.is_on.set(on);
            self.resched(false, Class::Pinned);
        }
    }

    pub fn tidy(&'static self) {
        if self.shared.is_strict.get() {
            self.stop_warm();
        }
    }
}
