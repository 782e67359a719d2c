// SPDX-License-Identifier: GPL-2.0

//! How a 32- or 64-bit event maps onto 32- or 64-bit counters.
//!
//! | Event | 32-bit counter             | 64-bit counter                   |
//! |-------|----------------------------|----------------------------------|
//! | 32    | as it is                   | biased: bits 63:32 are all ones  |
//! | 64    | chained to the one before  | as it is                         |

use super::registers::{Pmuv3, CYCLE_COUNTER};
use crate::bindings;
use crate::overflow::event::{Counter, Event};
use crate::policy::period::{self, Width};

/// The distance at which a counter interrupts on the next event that it counts.
pub(super) const MIN_DISTANCE: i64 = 1;
/// The width of each half of a chained pair.
const HALF_BITS: u32 = 32;

/// The counter, or chained pair of counters, of one event.
///
/// # Invariants
///
/// This CPU has the counter `index`, and so every event counter before it.
pub(super) struct Pmuv3Counter {
    pmu: Pmuv3,
    /// For a chained pair, the high half.
    index: u32,
    flags: u32,
}

impl Pmuv3Counter {
    /// The counter that `event` holds.
    pub(super) fn new(pmu: Pmuv3, event: Event) -> Self {
        let placement = event.placement();
        // INVARIANT: An `Event` holds a counter of this CPU's PMU.
        Self {
            pmu,
            index: placement.index,
            flags: placement.flags,
        }
    }

    /// Whether the event's owner asked to read the counter directly.
    pub(super) fn is_read_by_user(&self) -> bool {
        self.flags & bindings::PERF_EVENT_FLAG_USER_READ_CNT != 0
    }

    fn has_long_event(&self) -> bool {
        self.flags & bindings::ARMPMU_EVT_64BIT != 0
    }

    fn is_long(&self) -> bool {
        self.index >= CYCLE_COUNTER || self.pmu.has_long_counters()
    }

    fn is_chained(&self) -> bool {
        self.has_long_event() && !self.is_long() && !self.is_read_by_user()
    }

    /// A chained pair is an even counter and the odd one after it.
    fn low_half(&self) -> u32 {
        self.index & !1
    }
}

impl Counter for Pmuv3Counter {
    // An ordinary interrupt can be held off for any length of time.
    const REPORTS_MISSED_PERIODS: bool = true;

    fn width(&self) -> Width {
        match self.has_long_event() {
            true => Width::BITS_64,
            false => Width::BITS_32,
        }
    }

    #[inline(always)]
    fn read(&self) -> u64 {
        // SAFETY: The CPU has the counter, and the low half of a chained one, by the invariant.
        unsafe {
            let value = self.pmu.read_counter(self.index);
            match self.is_chained() {
                true => (value << HALF_BITS) | self.pmu.read_counter(self.low_half()),
                false => value,
            }
        }
    }

    #[inline(always)]
    fn arm(&self, left: i64) -> i64 {
        let distance = period::distance(left, MIN_DISTANCE, self.width().max_distance());
        // Being negative, the value already has the bias that a 32-bit event needs.
        let value = period::start_value(distance);
        let low = Width::BITS_32.truncate(value);

        // SAFETY: As in `read()`.
        unsafe {
            if self.is_long() {
                self.pmu.write_counter(self.index, value);
            } else if self.is_chained() {
                self.pmu.write_counter(self.index, value >> HALF_BITS);
                self.pmu.write_counter(self.low_half(), low);
            } else {
                self.pmu.write_counter(self.index, low);
            }
        }
        distance
    }
}
