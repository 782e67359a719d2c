// SPDX-License-Identifier: GPL-2.0

//! The table of a PMU's counters: who has which, and whether there is room for more.
//!
//! A group fits if its events and those in the table can each be given a counter that they can
//! use, if need be by moving some. No driver does better than that, and some do worse, so the
//! driver still has the last word.

use crate::policy::index::group::{Group, Need};

/// How many sets of counters the table tells apart. Any more are merged, which errs towards "fits".
const SETS: usize = 6;

/// The events that can use the same counters.
#[derive(Clone, Copy, Default)]
struct Set {
    /// Zero while the entry is unused.
    usable: u32,
    held: u32,
}

/// What is left of a [`Table`] once it is forgotten who holds which counter.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Outline {
    used: u32,
    /// The counters that the events which have a choice can use.
    reach: u32,
}

impl Outline {
    pub(crate) const FULL: Self = Self {
        used: u32::MAX,
        reach: 0,
    };

    /// Whether no event that can use only `counters` fits.
    pub(crate) fn is_full_for(self, counters: u32) -> bool {
        let movable = if counters & self.reach != 0 {
            self.reach
        } else {
            0
        };
        (counters | movable) & !self.used == 0
    }
}

#[derive(Clone, Copy, Default)]
pub struct Table {
    pub(crate) outline: Outline,
    sets: [Set; SETS],
}

/// The counter that fewest others can use. `counters` is not empty.
pub(crate) fn highest(counters: u32) -> u32 {
    (1u32 << (u32::BITS - 1)).wrapping_shr(counters.leading_zeros())
}

impl Table {
    /// A table in which every event that has a choice can use all that any of them can.
    pub(crate) fn from_outline(outline: Outline) -> Self {
        let mut sets = [Set::default(); SETS];
        sets[0] = Set {
            usable: outline.reach,
            held: outline.used & outline.reach,
        };
        Self { outline, sets }
    }

    /// Adds the enabled events of `group`, which is enabled, if they all fit.
    #[inline(always)]
    pub fn admit<'a>(&mut self, group: impl Group<'a>) -> bool {
        match group.sole_need() {
            Some(need) if need.count == 1 => self.take(need.counters),
            _ => self.admit_all(group),
        }
    }

    #[inline(never)]
    fn admit_all<'a>(&mut self, group: impl Group<'a>) -> bool {
        let before = *self;
        let fits = group.all_needs(false, |need| self.admit_event(need));
        if !fits {
            *self = before;
        }
        fits
    }

    /// [`Self::admit`] for one event.
    pub fn admit_event(&mut self, need: Need) -> bool {
        match need.count {
            0 => true,
            1 => self.take(need.counters),
            _ => self.take_two(need.counters),
        }
    }

    /// The driver alone knows that the two must be neighbours.
    #[cold]
    fn take_two(&mut self, usable: u32) -> bool {
        let before = *self;
        let fits = (0..2).all(|_| self.take(usable));
        if !fits {
            *self = before;
        }
        fits
    }

    /// Adds an event that takes one of `usable`. Most can use the same counters as the first.
    #[inline(always)]
    pub(crate) fn take(&mut self, usable: u32) -> bool {
        let (free, first) = (usable & !self.outline.used, &mut self.sets[0]);
        if first.usable != usable || free == 0 {
            return !self.outline.is_full_for(usable) && self.take_any(usable);
        }
        first.held |= highest(free);
        self.outline.used |= highest(free);
        true
    }

    #[inline(never)]
    fn take_any(&mut self, usable: u32) -> bool {
        let mut free = usable & !self.outline.used;
        if free == 0 {
            free = self.vacate(usable, &mut 0);
            if free == 0 {
                return false;
            }
        }
        let counter = highest(free);
        self.outline.used |= counter;
        // One that has no choice never moves.
        if usable != counter {
            self.outline.reach |= usable;
            let [own @ .., last] = &mut self.sets;
            let mut own = own.iter_mut();
            let set = own.find(|set| set.usable == usable || set.usable == 0);
            let set = set.unwrap_or(last);
            set.usable |= usable;
            set.held |= counter;
        }
        true
    }

    /// Frees one of `wanted` by moving events of sets not yet `tried`. Returns it, or zero.
    #[cold]
    fn vacate(&mut self, wanted: u32, tried: &mut u8) -> u32 {
        for (n, set) in (0..SETS).zip(self.sets) {
            let bit = 1 << (n % u8::BITS as usize);
            if *tried & bit != 0 || set.held & wanted == 0 {
                continue;
            }
            *tried |= bit;
            let mut free = set.usable & !self.outline.used;
            if free == 0 {
                free = self.vacate(set.usable, tried);
            }
            if let Some(set) = self.sets.get_mut(n).filter(|_| free != 0) {
                let (old, new) = (highest(set.held & wanted), highest(free));
                set.held = set.held & !old | new;
                self.outline.used = self.outline.used & !old | new;
                return old;
            }
        }
        0
    }

    /// Takes back the last [`Self::admit`], which was of `group`.
    #[cold]
    pub(crate) fn retract<'a>(&mut self, group: impl Group<'a>) {
        group.all_needs(false, |need| {
            for _ in 0..need.count {
                let [own @ .., last] = &mut self.sets;
                let set = own.iter_mut().find(|set| set.usable == need.counters);
                let set = set.unwrap_or(last);
                if need.counters.is_power_of_two() {
                    self.outline.used &= !need.counters;
                } else if set.held != 0 {
                    let counter = highest(set.held);
                    set.held &= !counter;
                    self.outline.used &= !counter;
                }
            }
            true
        });
    }
}
