// SPDX-License-Identifier: GPL-2.0

//! Keeps rotation from locking onto the phases of a workload.
//!
//! The interval is stretched or shrunk by a random amount, which then holds for a few dozen
//! intervals. Rotation thus sweeps across any period of the workload, while the groups of one
//! round still get equal time. On average the interval is the one that the operator set.

use core::cell::Cell;

#[derive(Default)]
pub struct Stagger {
    state: Cell<u64>,
    /// How many more intervals `offset` holds for.
    left: Cell<u8>,
    /// In 256ths of the interval.
    offset: Cell<i8>,
}

impl Stagger {
    /// A step of a linear congruential generator, stirred with the time so that CPUs differ.
    pub(super) fn draw(&self, now: u64) -> u32 {
        let state = (self.state.get() ^ now).wrapping_mul(0x5851_f42d_4c95_7f2d);
        self.state.set(state.wrapping_add(1));
        (state >> 32) as u32
    }

    /// The length of the next interval, from 6% to 9% away from `interval`. Any more, and the
    /// groups that get a turn less than others in a short run would lose too much.
    pub fn next(&self, interval: u64, now: u64) -> u64 {
        if self.left.get() == 0 {
            let random = self.draw(now);
            let size = (16 + (random >> 29)) as i8;
            self.offset
                .set(if self.offset.get() < 0 { size } else { -size });
            self.left.set(16 + ((random >> 22) & 31) as u8);
        }
        self.left.set(self.left.get().saturating_sub(1));
        let change = ((interval / 256) as i64).saturating_mul(self.offset.get().into());
        interval.saturating_add_signed(change)
    }
}
