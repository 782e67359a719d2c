// SPDX-License-Identifier: GPL-2.0

//! From raw counter readings to bytes.

use super::interface::{Kind, Limits, Machine, Note, Reading, Rmid};

/// The width of the narrowest counter, which takes at least a second to wrap.
const BASE_WIDTH: u32 = 24;
const NS_PER_SECOND: u64 = 1_000_000_000;

/// No domain moves this much between two polls. A counter that seems to have wrapped by more has
/// been reset.
const IMPLAUSIBLE_BYTES: u64 = 1 << 42;

/// A failed reading is tried once more: on AMD the first one after tracking has begun fails.
const READ_ATTEMPTS: u32 = 2;

/// The fixed point of [`Limits::correction`].
const CORRECTION_SHIFT: u32 = 20;

/// The bandwidth counter of one RMID.
#[derive(Clone, Copy, Default)]
pub(super) struct Meter {
    /// The last reading, while the counter is known to have run on from it.
    baseline: Option<u64>,
    /// What correcting has left over, below [`CORRECTION_SHIFT`].
    fraction: u32,
}

impl Meter {
    pub(super) fn drop_baseline(&mut self) {
        self.baseline = None;
    }

    pub(super) fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }

    pub(super) fn start(&mut self, machine: &impl Machine, rmid: Rmid, kind: Kind) {
        (self.baseline, _) = read(machine, rmid, kind);
    }

    /// Takes a new baseline. Returns the bytes since the old one, `age` nanoseconds ago, if they
    /// can be known.
    pub(super) fn advance(
        &mut self,
        machine: &impl Machine,
        limits: &Limits,
        rmid: Rmid,
        kind: Kind,
        age: u64,
    ) -> Option<u64> {
        let (now, unbroken) = read(machine, rmid, kind);
        let before = core::mem::replace(&mut self.baseline, now);
        let (before, now) = (before?, now?);

        let spare_bits = limits.width.saturating_sub(BASE_WIDTH);
        if !unbroken || age.checked_shr(spare_bits).unwrap_or(0) > NS_PER_SECOND {
            return None;
        }

        let mask = u64::MAX.checked_shr(u64::BITS.saturating_sub(limits.width))?;
        let bytes = (now.wrapping_sub(before) & mask).checked_mul(limits.scale.into())?;
        if now < before && bytes > IMPLAUSIBLE_BYTES {
            return None;
        }
        if u32::from(rmid.0) > limits.correct_above {
            return Some(self.correct(bytes, limits.correction));
        }
        Some(bytes)
    }

    fn correct(&mut self, bytes: u64, factor: u32) -> u64 {
        let exact = u128::from(bytes)
            .saturating_mul(factor.into())
            .saturating_add(self.fraction.into());
        self.fraction = exact as u32 & ((1 << CORRECTION_SHIFT) - 1);
        (exact >> CORRECTION_SHIFT) as u64
    }
}

/// The bytes of the domain's cache that are tagged with `rmid`. Without that counter, none.
pub(super) fn occupancy(machine: &impl Machine, limits: &Limits, rmid: Rmid) -> Option<u64> {
    if limits.kinds & Kind::Occupancy.bit() == 0 {
        return Some(0);
    }
    let (units, _) = read(machine, rmid, Kind::Occupancy);
    units?.checked_mul(limits.scale.into())
}

/// [`occupancy`] for an RMID that may not be tracked. It then starts afresh.
pub(super) fn dirt(machine: &impl Machine, limits: &Limits, rmid: Rmid) -> u64 {
    if limits.kinds & Kind::Occupancy.bit() == 0 {
        return 0;
    }
    match machine.read(rmid, Kind::Occupancy) {
        Reading::Value(units) => units.saturating_mul(limits.scale.into()),
        Reading::Unavailable => 0,
        Reading::Error => occupancy(machine, limits, rmid).unwrap_or(u64::MAX),
    }
}

/// Reads a counter, and tells whether it has certainly not restarted.
fn read(machine: &impl Machine, rmid: Rmid, kind: Kind) -> (Option<u64>, bool) {
    let mut unbroken = true;
    for _ in 0..READ_ATTEMPTS {
        match machine.read(rmid, kind) {
            Reading::Value(value) => return (Some(value), unbroken),
            Reading::Unavailable => unbroken = false,
            Reading::Error => {}
        }
        machine.note(Note::BadReading);
    }
    (None, false)
}
