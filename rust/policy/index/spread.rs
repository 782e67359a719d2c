// SPDX-License-Identifier: GPL-2.0

//! Where a child's queue starts.
//!
//! The core copies a parent's groups in the order of its own tree, which no longer rotates. Left
//! at that, every short-lived child would start, and end, with the same groups.

use super::{group::Group, queue::Queue, Index};

/// The fractions of the golden ratio and of the square root of two, in 32 bits.
const GOLDEN_RATIO: u32 = 0x9e37_79b9;
const ROOT_OF_TWO: u32 = 0x6a09_e667;

impl<'a, G: Group<'a>> Index<'a, G> {
    /// Starts a new queue at a point that depends on `birth`. Multiples of the golden ratio cover
    /// it evenly after any number of births, and have no period for a workload to lock onto.
    pub(crate) fn spread(&self, queue: Queue<G>, birth: u32) {
        const SPAN: u64 = 1 << 24;

        let list = queue.list();
        let Some((first, last)) = list.first().zip(list.last()) else {
            return;
        };
        // The groups of a queue come one after the other, so their group indexes are consecutive.
        let length = last
            .group_index()
            .saturating_sub(first.group_index())
            .saturating_add(1);
        let fraction = u64::from(birth.wrapping_mul(GOLDEN_RATIO));
        let skipped = fraction.saturating_mul(length) >> u32::BITS;
        let start = (0..skipped).try_fold(first, |group, _| list.around(group));
        list.head.set(start.or(Some(first)));

        // Each queue's group indexes span the same range, so that merging interleaves the queues.
        let step = SPAN.checked_div(length).unwrap_or(0).max(1);
        let offset = birth.wrapping_add(length as u32).wrapping_mul(ROOT_OF_TWO);
        let mut group_index = u64::from(offset).saturating_mul(step) >> u32::BITS;
        for group in queue.groups() {
            group.group_index.set(group_index);
            group_index = group_index.saturating_add(step);
        }
        self.reserve(group_index);
    }
}
