// SPDX-License-Identifier: GPL-2.0

//! The table of counters, against a search of all assignments.

use crate::{
    driver::{fits, Driver},
    fake::{Spec, Target},
    strategies::{plain, seeded},
};
use policy::sched::counters::Table;
use proptest::{collection::vec, prelude::*};
use std::collections::BTreeSet;

proptest! {
    #![proptest_config(seeded(3000))]

    /// It is exact but for pairs, and for more sets of counters than it tells apart.
    #[test]
    fn admits_all_that_fits_and_little_else(groups in vec(plain(Just(Target::Cpu)), 1..14)) {
        let (mut table, mut admitted) = (Table::default(), Vec::new());
        for event in groups.into_iter().map(|group| Spec { size: 1, ..group }) {
            let all = || admitted.iter().copied().chain([event]);
            let sets: BTreeSet<_> = all().map(|event| event.counters).collect();
            let is_exact = sets.len() <= 6 && all().all(|event| !event.paired);
            let (is_admitted, is_right) = (table.admit_event(Driver::default().describe(event)), fits(all()));
            prop_assert!(is_admitted == is_right || is_admitted && !is_exact, "{:?}", event);
            if is_admitted {
                admitted.push(event);
            }
        }
    }
}
