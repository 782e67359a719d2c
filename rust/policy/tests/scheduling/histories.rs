// SPDX-License-Identifier: GPL-2.0

//! What holds whatever happens, a change of policy included.

use crate::{
    driver::Assigns,
    events::Effect,
    fake::Fake,
    machine::{Machine, INTERVAL},
    strategies::{history, seeded},
};
use policy::{
    index::group::{Class, Group, State},
    settings::Policy,
};
use proptest::{prelude::*, test_runner::TestRunner};
use std::{cell::RefCell, collections::BTreeMap};

/// The model checks each call as it is made, and its lists after each step.
#[test]
fn no_history_breaks_a_rule_of_the_core() {
    let totals = RefCell::new(BTreeMap::<Effect, u64>::new());
    let result = TestRunner::new(seeded(2000)).run(&history(), |history| {
        for (effect, count) in history.play(|_| {}).effects.take() {
            *totals.borrow_mut().entry(effect).or_default() += count;
        }
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));

    let totals = totals.take();
    println!("{totals:#?}");
    assert_eq!(totals.len(), Effect::COUNT, "some effect is never reached");
}

/// The enabled groups of one priority that may run now.
fn competing(machine: &Machine, is_task: bool, class: Class) -> Vec<Fake> {
    let mut groups = machine.groups_of(is_task, class);
    groups.retain(|&group| group.state() != State::Off && machine.runs_here(group));
    groups
}

/// Whether a flexible group fits beside all groups of a higher priority.
fn has_room(machine: &Machine, group: Fake) -> bool {
    let mut above = competing(machine, false, Class::Pinned);
    above.extend(competing(machine, true, Class::Pinned));
    if group.0.spec.is_task() {
        above.extend(competing(machine, false, Class::Flexible));
    }
    // A driver that never moves an event makes what is left depend on the order of those above.
    let is_knowable = above.len() <= 1 || machine.driver.assigns.get() != Assigns::FirstFree;
    let is_open = !above.iter().any(|group| group.is_exclusive());
    group.count_hardware() == 0 || is_open && is_knowable && machine.fits_beside(&above, group)
}

/// Pinned groups never wait, and the timer is set to serve the flexible ones that do.
fn assert_none_is_overlooked(machine: &Machine) {
    let is_fair = machine.settings.get().policy() == Policy::Fair;
    for group in machine.groups() {
        if group.state() == State::Inactive && machine.runs_here(group) {
            // As in C, a promoted sibling may have to wait for a switch under `stock`.
            if group.0.promoted.get() && !is_fair {
                continue;
            }
            let is_task = group.0.spec.is_task();
            assert_eq!(group.class(), Class::Flexible, "{group:?} waits");
            assert!(
                group.0.promoted.get() || !group.is_software(),
                "{group:?} waits"
            );
            let is_seen = !is_task || machine.task_linked.get();
            let is_due = machine.context(is_task).waiting.get() && machine.timer.get().is_some();
            assert!(is_seen && is_due, "nothing will serve {group:?}");
        }
    }
}

/// The flexible groups that the policy in force owes a turn if nothing else happens.
fn owed(machine: &Machine, is_task: bool) -> Vec<Fake> {
    let mut groups = competing(machine, is_task, Class::Flexible);
    let all = groups.len();
    groups.retain(|&group| has_room(machine, group));
    // In C's order, one group that does not fit can hold up the rest for good.
    if machine.settings.get().policy() == Policy::Stock {
        let may_block = groups.len() != all;
        groups.retain(|group| !may_block && !group.0.promoted.get());
    }
    groups
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_group_is_forgotten(history in history()) {
        let machine = history.play(assert_none_is_overlooked);
        machine.held.set(false);
        machine.run_irq_work();
        let owed = [false, true].map(|is_task| owed(machine, is_task)).concat();
        let before: Vec<_> = owed.iter().map(|group| group.running()).collect();
        machine.run(4 * machine.groups().len() as u64 * INTERVAL);
        for (group, before) in owed.into_iter().zip(before) {
            // Only a disable that was pending can have turned it off.
            let served = group.running() > before || group.state() == State::Off;
            prop_assert!(served, "{:?} never runs beside {:?}", group, machine.active());
        }
    }
}
