// SPDX-License-Identifier: GPL-2.0

use policy::totals::{Reading, Row, Total};
use proptest::prelude::*;

const EVENTS: usize = 3;

/// A time, and for each event a count and the percentage of that time for which it ran.
fn stretch() -> impl Strategy<Value = (u64, [(u64, u64); EVENTS])> {
    let percent = prop_oneof![4 => Just(100u64), 1 => 0..=100u64];
    (0..1u64 << 32, prop::array::uniform((any::<u64>(), percent)))
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn charges_add_up_to_the_readings(stretches in prop::collection::vec(stretch(), 0..20)) {
        let (mut last, mut now) = ([Reading::default(); EVENTS], [Reading::default(); EVENTS]);
        let (mut amounts, mut sum, mut enabled) = (Row::new(EVENTS), Row::new(EVENTS), 0);
        for (elapsed, events) in stretches {
            for (reading, (count, percent)) in now.iter_mut().zip(events) {
                reading.count = reading.count.wrapping_add(count);
                reading.running += elapsed * percent / 100;
            }
            enabled += elapsed;
            let words = amounts.advance(elapsed, &mut last, &now);
            let mut charge = Row::new(EVENTS);
            charge.words_mut()[..words.len()].copy_from_slice(words);
            sum.add(&charge);
        }
        let expected = now.map(|Reading { count, running }| Total { count, enabled, running });
        prop_assert_eq!(sum.totals().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn running_time_never_exceeds_enabled_time() {
    let now = Reading {
        count: 5,
        running: 120,
    };
    let mut row = Row::new(1);
    row.advance(100, &mut [Reading::default()], &[now]);
    assert_eq!(row.totals().next().unwrap().to_string(), "5 100 100");
}
