// SPDX-License-Identifier: GPL-2.0

//! The arithmetic of `perf_event.stat`. Sums wrap, as perf's own counts do.

use super::event_list::MAX_EVENTS;
use core::{fmt, iter};

/// The figures of one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    pub count: u64,
    pub enabled: u64,
    pub running: u64,
}

impl Total {
    pub fn plus(self, other: Self) -> Self {
        Self {
            count: self.count.wrapping_add(other.count),
            enabled: self.enabled.wrapping_add(other.enabled),
            running: self.running.wrapping_add(other.running),
        }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            count: self.count.wrapping_sub(other.count),
            enabled: self.enabled.wrapping_sub(other.enabled),
            running: self.running.wrapping_sub(other.running),
        }
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.count, self.enabled, self.running)
    }
}

/// What a counter has seen since it was made. It is laid out as `struct perf_cgroup_reading`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Reading {
    pub count: u64,
    pub running: u64,
}

/// The length of a [`Row`].
pub const fn words(events: usize) -> usize {
    events.saturating_mul(2).saturating_add(1)
}

/// A time, each event's count in that time, and for how much of it each had no counter.
///
/// The last part is all zeros while the events fit, so that a charge can leave it out.
pub struct Row {
    events: usize,
    words: [u64; words(MAX_EVENTS)],
}

impl Row {
    pub fn new(events: usize) -> Self {
        Self {
            events: events.min(MAX_EVENTS),
            words: [0; words(MAX_EVENTS)],
        }
    }

    pub fn words_mut(&mut self) -> &mut [u64] {
        self.words.get_mut(..words(self.events)).unwrap_or_default()
    }

    pub fn add(&mut self, other: &Self) {
        for (sum, &word) in iter::zip(self.words_mut(), &other.words) {
            *sum = sum.wrapping_add(word);
        }
    }

    pub fn totals(&self) -> impl Iterator<Item = Total> + '_ {
        let [enabled, rest @ ..] = &self.words;
        let (counts, missed) = rest.split_at_checked(self.events).unwrap_or_default();
        iter::zip(counts, missed).map(|(&count, &missed)| Total {
            count,
            enabled: *enabled,
            running: enabled.wrapping_sub(missed),
        })
    }

    /// Becomes what happened in the `elapsed` ns from `last` to `now`, and makes `last` that
    /// reading. Returns the words that a charge must add.
    pub fn advance(&mut self, elapsed: u64, last: &mut [Reading], now: &[Reading]) -> &[u64] {
        let [time, rest @ ..] = &mut self.words;
        *time = elapsed;
        let (counts, missed) = rest.split_at_mut_checked(self.events).unwrap_or_default();
        let mut any_missed = 0;
        for ((count, missed), (last, now)) in
            iter::zip(iter::zip(counts, missed), iter::zip(last, now))
        {
            *count = now.count.wrapping_sub(last.count);
            *missed = elapsed.saturating_sub(now.running.wrapping_sub(last.running));
            any_missed |= *missed;
            *last = *now;
        }
        let length = match any_missed {
            0 => self.events.saturating_add(1),
            _ => words(self.events),
        };
        self.words.get(..length).unwrap_or_default()
    }
}
