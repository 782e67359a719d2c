// SPDX-License-Identifier: GPL-2.0

//! Period arithmetic, against a counter simulated in wide integers.

use policy::period::{self, Renewal, Width};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(0x0f10),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn widths() -> impl Strategy<Value = Width> {
    prop::sample::select(vec![32, 40, 48, 64]).prop_map(|bits| Width::from_mask(!0 >> (64 - bits)))
}

/// An event on a counter, driven as the handlers and the stop and start hooks drive it.
struct Sampler {
    width: Width,
    period: i64,
    left: i64,
    start: u64,
    register: u64,
    count: u128,
    samples: u128,
    missed: u128,
}

impl Sampler {
    fn new(width: Width, period: i64) -> Self {
        let mut sampler = Self {
            width,
            period,
            left: period,
            start: 0,
            register: 0,
            count: 0,
            samples: 0,
            missed: 0,
        };
        sampler.arm(period);
        sampler
    }

    fn arm(&mut self, left: i64) {
        self.start = period::start_value(period::distance(left, 1, self.width.max_distance()));
        self.register = self.width.truncate(self.start);
    }

    /// Counts until the counter wraps, and `skid` events more. Returns how many that was.
    fn run(&mut self, skid: u64) -> u64 {
        assert!(!self.width.has_wrapped(self.register));
        let events = self.width.truncate(self.register.wrapping_neg()) + skid;
        self.register = self.width.truncate(self.register.wrapping_add(events));
        assert!(self.width.has_wrapped(self.register));

        let elapsed = self.width.elapsed(self.start, self.register);
        self.count += u128::from(elapsed);
        self.left -= elapsed as i64;
        events
    }

    fn interrupt(&mut self) {
        if let Some(renewal) = period::renew(self.left, self.period as u64, || true) {
            self.left = renewal.left;
            self.samples += 1;
            self.missed += u128::from(renewal.missed);
        }
        self.arm(self.left);
    }

    fn switch_out_and_in(&mut self) {
        self.left = period::left_at_stop(self.left);
        self.arm(if period::sample_is_owed(self.left) {
            1
        } else {
            self.left
        });
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_event_is_counted_and_every_period_accounted_for(
        width in widths(),
        period in prop_oneof![1..100i64, 100..1_000_000i64, 1i64 << 30..1 << 34],
        overflows in prop::collection::vec((prop_oneof![0..2u64, 0..5000u64], any::<bool>()), 1..60),
    ) {
        let mut sampler = Sampler::new(width, period);
        let (mut events, mut exact_stops) = (0, 0);
        for (skid, switched) in overflows {
            events += u128::from(sampler.run(skid));
            if switched {
                exact_stops += u128::from(sampler.left == 0);
                sampler.switch_out_and_in();
            } else {
                sampler.interrupt();
                // A stop on the last event of a period moves the later ones by one event.
                let periods = (events + exact_stops) / period as u128;
                prop_assert_eq!(sampler.samples + sampler.missed, periods);
            }
            prop_assert_eq!(sampler.count, events);
        }
    }

    #[test]
    fn a_new_period_is_neither_empty_nor_too_long(
        left in i64::MIN..=0, period in 1..=i64::MAX, keep_phase: bool,
    ) {
        let renewal = period::renew(left, period as u64, || keep_phase).unwrap();
        prop_assert!((1..=period).contains(&renewal.left));
    }

    #[test]
    fn a_running_period_is_left_alone(left in 1..=i64::MAX, period: u64) {
        prop_assert_eq!(period::renew(left, period, || unreachable!()), None);
    }

    /// KVM's period for a guest's 64-bit counter, whatever the driver has made of `period_left`.
    #[test]
    fn a_period_beyond_reach_never_ends(
        width in widths(),
        guest_counter in prop_oneof![0..3u64, 0..=1u64 << 63],
        recorded in prop_oneof![-2..3i64, any::<i64>()],
    ) {
        let period = guest_counter.wrapping_neg();
        let left = period::left_of(period, recorded);

        prop_assert!(!period::sample_is_owed(period::left_at_stop(left)));
        prop_assert_eq!(period::distance(left, 1, width.max_distance()), width.max_distance());
        prop_assert_eq!(period::renew(recorded, period, || true), None);
    }

    #[test]
    fn any_other_period_is_as_recorded(period in 1..1u64 << 63, recorded: i64) {
        prop_assert_eq!(period::left_of(period, recorded), recorded);
    }

    #[test]
    fn bits_above_the_width_are_ignored(width in widths(), before: u64, events: u64, junk: u64) {
        let events = width.truncate(events);
        let after = before.wrapping_add(events) ^ (junk & !width.truncate(!0));
        prop_assert_eq!(width.elapsed(before, after), events);
    }
}

#[test]
fn overshoot_of_whole_periods() {
    let renew = |left, keep_phase| period::renew(left, 100, || keep_phase).unwrap();
    let renewal = |left, missed| Renewal { left, missed };

    for keep_phase in [false, true] {
        assert_eq!(renew(0, keep_phase), renewal(100, 0));
        assert_eq!(renew(-99, keep_phase), renewal(1, 0));
    }
    assert_eq!(renew(-100, true), renewal(100, 1));
    assert_eq!(renew(-250, true), renewal(50, 2));
    assert_eq!(renew(-100, false), renewal(100, 0));
    assert_eq!(renew(-250, false), renewal(100, 0));
}

#[test]
fn a_period_reset_by_the_core_owes_no_sample() {
    assert!(!period::sample_is_owed(0));
    assert!(period::sample_is_owed(period::left_at_stop(0)));
}

#[test]
fn distance_stays_within_the_counter() {
    assert_eq!(period::distance(1, 2, 1000), 2);
    assert_eq!(period::distance(500, 2, 1000), 500);
    assert_eq!(period::distance(i64::MAX, 2, 1000), 1000);
    assert_eq!(Width::BITS_32.max_distance(), i64::from(i32::MAX));
}

#[test]
fn the_greatest_overshoot_is_accounted_for() {
    let renewal = period::renew(i64::MIN, 1, || true).unwrap();
    assert_eq!((renewal.left, renewal.missed), (1, 1 << 63));
}
