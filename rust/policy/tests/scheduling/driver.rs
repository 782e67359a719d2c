// SPDX-License-Identifier: GPL-2.0

//! The PMU's driver, which knows more than it tells and may assign counters badly.

use crate::fake::{Fake, Spec};
use policy::index::group::Need;
use std::{
    cell::{Cell, RefCell},
    iter,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Assigns {
    /// It finds an assignment whenever there is one.
    #[default]
    Perfectly,
    /// As on x86: all anew, the most constrained first, each to its first free counter.
    ByWeight,
    /// As on Arm: to the first free counter, for good.
    FirstFree,
}

/// The counters that serve one kind of event each. An event takes one of them if it can.
const FIXED: u8 = 0xc0;

#[derive(Default)]
pub struct Driver {
    pub assigns: Cell<Assigns>,
    /// It has no callback that says what an event needs.
    pub is_silent: Cell<bool>,
    /// The events that hold counters, oldest first.
    pub events: RefCell<Vec<Fake>>,
    /// Under [`Assigns::FirstFree`], the counters of each.
    held: RefCell<Vec<u8>>,
}

/// The sets of counters that would serve one event.
fn choices(event: Spec) -> impl Iterator<Item = u8> {
    let single = |n: u32| 1u8 << n;
    let (fixed, general) = ((6..8).map(single), (0..6).map(single));
    let pairs = [0x03, 0x0c, 0x30].into_iter().filter(move |_| event.paired);
    let singles = fixed.chain(general).filter(move |_| !event.paired);
    let all = pairs.chain(singles);
    all.filter(move |set| set & !event.counters == 0)
}

/// There is one extra register, which events can share only if they are of one kind.
fn share_register(events: &[Spec]) -> bool {
    let mut users = events.iter().filter(|event| event.needs_register);
    let first = users.next();
    users.all(|other| first.is_some_and(|first| first.kind == other.kind))
}

fn events_of(groups: impl Iterator<Item = Spec>) -> Vec<Spec> {
    let events = groups.flat_map(|group| iter::repeat_n(group, group.size.into()));
    events.collect()
}

/// Whether each event of `groups` can have what it needs.
pub fn fits(groups: impl Iterator<Item = Spec>) -> bool {
    let events = events_of(groups);
    // The sets of counters that the events so far can take up.
    let mut taken = vec![0u8];
    for &event in &events {
        let grown =
            |used| choices(event).filter_map(move |set| (set & used == 0).then_some(set | used));
        taken = taken.into_iter().flat_map(grown).collect();
        taken.sort_unstable();
        taken.dedup();
    }
    !taken.is_empty() && share_register(&events)
}

fn first_free(event: Spec, used: u8) -> Option<u8> {
    choices(event).find(|set| set & used == 0)
}

impl Driver {
    pub fn describe(&self, event: Spec) -> Need {
        match self.is_silent.get() {
            true => Need::default(),
            false => Need {
                counters: (event.counters & if event.paired { !FIXED } else { !0 }).into(),
                count: 1 + u8::from(event.paired),
                is_certain: !event.needs_register,
                kind: 0,
            },
        }
    }

    /// Whether it would take `groups`, in this order, on an empty PMU.
    pub fn accepts(&self, groups: impl Iterator<Item = Spec>) -> bool {
        let mut events = events_of(groups);
        match self.assigns.get() {
            Assigns::Perfectly => return fits(events.into_iter().map(|e| Spec { size: 1, ..e })),
            Assigns::ByWeight => events.sort_by_key(|&event| choices(event).count()),
            Assigns::FirstFree => {}
        }
        let mut each = events.iter();
        let used = each.try_fold(0, |used, &event| Some(used | first_free(event, used)?));
        used.is_some() && share_register(&events)
    }

    /// Whether the events that have been added can all stay.
    pub fn is_content(&self) -> bool {
        let events = self.events.borrow();
        let needs = events.iter().map(|event| event.need());
        match self.assigns.get() {
            Assigns::FirstFree => {
                !self.held.borrow().contains(&0) && share_register(&needs.collect::<Vec<_>>())
            }
            _ => self.accepts(needs),
        }
    }

    pub fn add(&self, event: Fake) {
        let mut held = self.held.borrow_mut();
        let used = held.iter().fold(0, |used, set| used | set);
        held.push(first_free(event.need(), used).unwrap_or(0));
        self.events.borrow_mut().push(event);
    }

    /// Moves `event` from a general counter to its fixed one, if that is free.
    pub fn move_to_fixed(&self, event: Fake) -> bool {
        let place = self
            .events
            .borrow()
            .iter()
            .position(|&e| e == event)
            .unwrap();
        let mut held = self.held.borrow_mut();
        let used = held.iter().fold(0, |used, set| used | set);
        let fixed = first_free(event.need(), used).filter(|set| set & FIXED != 0);
        let moves = self.assigns.get() == Assigns::FirstFree && held[place] & FIXED == 0;
        fixed
            .filter(|_| moves)
            .map(|set| held[place] = set)
            .is_some()
    }

    pub fn del(&self, event: Fake) {
        let mut events = self.events.borrow_mut();
        if let Some(place) = events.iter().position(|&other| other == event) {
            events.remove(place);
            self.held.borrow_mut().remove(place);
        }
    }
}
