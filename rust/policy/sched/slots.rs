// SPDX-License-Identifier: GPL-2.0

//! The counters that events share, each of which counts one kind.
//!
//! A running counter is *live* while it has subscribers, and *warm* after the last has left.

use crate::policy::index::group::Kind;
use core::iter;

/// How many counters can be shared.
pub const SLOTS: u32 = 16;

/// The numbers of the slots in `mask`, lowest first.
pub fn each(mut mask: u32) -> impl Iterator<Item = u32> {
    iter::from_fn(move || {
        let slot = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask.wrapping_sub(1);
        Some(slot)
    })
}

pub(crate) fn bit(slot: u32) -> u32 {
    1u32.wrapping_shl(slot)
}

/// The shared counters of this CPU as they are now. Sets of slots are masks.
pub trait Slots: Copy {
    fn running(self) -> u32;
    fn live(self) -> u32;
    /// What its counter counts. A free slot has a value that is no kind.
    fn kind(self, slot: u32) -> Kind;
    /// The `Need::counters` of a running counter.
    fn counters(self, slot: u32) -> u32;
    /// How many residents are counting.
    fn residents(self) -> u32;

    fn warm(self) -> u32 {
        self.running() & !self.live()
    }

    fn free(self) -> Option<u32> {
        Some(self.running().trailing_ones()).filter(|&slot| slot < SLOTS)
    }

    /// The slot, among `slots`, that counts `kind`.
    fn find(self, slots: u32, kind: Kind) -> Option<u32> {
        each(slots).find(|&slot| self.kind(slot) == kind)
    }

    /// [`Self::find`] among all. Slots are taken from the start, and few PMUs need over half.
    fn find_running(self, kind: Kind) -> Option<u32> {
        const HALF: u32 = SLOTS / 2;

        (0..HALF)
            .find(|&slot| self.kind(slot) == kind)
            .or_else(|| self.find(self.running() >> HALF << HALF, kind))
    }
}
