// SPDX-License-Identifier: GPL-2.0

//! Hashes of kinds, which rule out cheaply that two events are alike.

use super::{
    group::{Group, Kind},
    list::List,
};

/// Mixes `word` into `hash`. The high bits of the result are the best.
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// One bit that stands for `kind`, and for many others.
pub(crate) fn bit(kind: Kind) -> u32 {
    1 << (mix(0, kind) >> (u64::BITS - u32::BITS.ilog2()))
}

const WORDS: usize = 32;
/// A list is searched no more often, so that the cost stays linear.
const SEARCHES: u8 = 16;

/// Finds out whether two events of a list are alike. It may err towards "yes".
pub(super) struct Repeats {
    seen: [u64; WORDS],
    searches: u8,
    pub(super) found: bool,
}

impl Repeats {
    pub(super) const NONE: Self = Self {
        seen: [0; WORDS],
        searches: SEARCHES,
        found: false,
    };

    /// Takes note of an event of `list`.
    pub(super) fn add<'a, G: Group<'a>>(&mut self, list: List<'_, G>, kind: Kind) {
        let hash = mix(0, kind) >> (u64::BITS - u64::BITS.ilog2() - WORDS.ilog2());
        let (word, bit) = (
            &mut self.seen[hash as usize % WORDS],
            1 << (hash / WORDS as u64),
        );
        if *word & bit != 0 && !self.found {
            self.found = self.searches == 0 || occurs_twice(list, kind);
            self.searches = self.searches.saturating_sub(1);
        }
        *word |= bit;
    }
}

#[cold]
fn occurs_twice<'a, G: Group<'a>>(list: List<'_, G>, kind: Kind) -> bool {
    let mut has_occurred = false;
    let mut is_first = |other| other != kind || !core::mem::replace(&mut has_occurred, true);
    !(list.iter()).all(|group| group.all_needs(true, |need| is_first(need.kind)))
}
