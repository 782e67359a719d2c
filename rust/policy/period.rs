// SPDX-License-Identifier: GPL-2.0

//! Sampling-period arithmetic, shared by every architecture.
//!
//! A counter counts up and interrupts when it wraps. To interrupt after `n` events it is set to
//! `-n`, and `n` is its *distance*. What is `left` of a period may be more than a counter can
//! hold, and is zero or negative once the period has expired.
//!
//! This runs in NMIs, so nothing here can panic, whatever its input.

#![allow(dead_code, reason = "each architecture uses a part")]

/// The width of a hardware counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width {
    mask: u64,
}

impl Width {
    /// A 32-bit counter.
    pub const BITS_32: Self = Self::from_mask(0xffff_ffff);
    /// A 64-bit counter.
    pub const BITS_64: Self = Self::from_mask(u64::MAX);

    /// The width of a counter that implements the low bits set in `mask`.
    pub const fn from_mask(mask: u64) -> Self {
        Self { mask }
    }

    /// The events counted between two readings. Bits above the width are ignored.
    pub const fn elapsed(self, before: u64, after: u64) -> u64 {
        after.wrapping_sub(before) & self.mask
    }

    /// Half the counter's range. The other half is the time allowed for taking the interrupt.
    pub const fn max_distance(self) -> i64 {
        (self.mask >> 1) as i64
    }

    /// Drops the bits that the counter does not implement.
    pub const fn truncate(self, value: u64) -> u64 {
        value & self.mask
    }

    /// Whether a counter that was set within [`Self::max_distance`] has wrapped since.
    pub const fn has_wrapped(self, reading: u64) -> bool {
        self.truncate(reading) <= self.mask >> 1
    }
}

/// The value from which a counter of any width wraps after `distance` events.
pub const fn start_value(distance: i64) -> u64 {
    distance.wrapping_neg() as u64
}

/// The distance at which to set a counter that supports `min..=max`, with `left` events to go.
pub fn distance(left: i64, min: i64, max: i64) -> i64 {
    left.max(min).min(max)
}

/// The length of a `sample_period`, unless no machine could count to its end.
///
/// User space cannot ask for such a period, but KVM does: it passes a guest's 64-bit counter on
/// as `-value`, which is 2^63 or more for any realistic value, and 0 for 2^64.
fn length(period: u64) -> Option<i64> {
    i64::try_from(period).ok().filter(|&length| length > 0)
}

/// What is left of `period`, given the `period_left` that the driver has `recorded`.
///
/// That field is signed, so a period with no end in reach looks expired from the start.
pub fn left_of(period: u64, recorded: i64) -> i64 {
    length(period).map_or(i64::MAX, |_| recorded)
}

/// The period that follows an expired one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Renewal {
    /// What is left of the new period: at least 1, and at most a whole one.
    pub left: i64,
    /// Further whole periods that went by, and have no sample of their own.
    pub missed: u64,
}

/// Begins the next period, if `left` says that the current one has expired.
///
/// The overshoot is taken off the new period, so that samples stay a `period` apart on average.
/// After an overshoot of a whole period or more, `keep_phase` chooses between accounting for every
/// period missed and starting afresh as the C drivers do. It is asked only then.
pub fn renew(left: i64, period: u64, keep_phase: impl FnOnce() -> bool) -> Option<Renewal> {
    if left > 0 {
        return None;
    }
    let whole = length(period)?;
    match left.saturating_add(whole) {
        left @ 1.. => Some(Renewal { left, missed: 0 }),
        _ => renew_late(left.unsigned_abs(), whole, keep_phase()),
    }
}

/// [`renew`] after an `overshoot` of a `whole` period or more.
#[cold]
fn renew_late(overshoot: u64, whole: i64, keep_phase: bool) -> Option<Renewal> {
    let skipped = if keep_phase { overshoot } else { 0 };
    let period = whole.unsigned_abs();
    Some(Renewal {
        left: whole.saturating_sub_unsigned(skipped.checked_rem(period)?),
        missed: skipped.checked_div(period)?,
    })
}

/// What to keep as `left` for an event that stops before its overflow has been handled.
///
/// The perf core asks for a fresh period by setting `left` to zero. A period that ran out on the
/// very last event counted is told from that by one event of overshoot.
pub fn left_at_stop(left: i64) -> i64 {
    match left {
        0 => -1,
        _ => left,
    }
}

/// Whether a stopped event has an expired period for which no sample has been taken.
pub const fn sample_is_owed(left: i64) -> bool {
    left < 0
}
