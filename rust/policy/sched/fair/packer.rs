// SPDX-License-Identifier: GPL-2.0

//! Which groups `fair` tries, once the PMU is filling up.
//!
//! Only the driver knows whether a group fits, and asking is dear: it programs a part of the group
//! and undoes that. So the packer learns from each refusal, and bounds the number of them.

use crate::policy::{
    index::group::{Flag, Group},
    sched::ops::PmuOps,
};

/// How many groups that stay off the PMU a walk looks at.
pub(crate) const LOOKAHEAD: u8 = 64;
/// After this many refusals a walk gives up.
const MAX_REFUSALS: u8 = 8;
/// After this many, it no longer tries groups that are as large as one that was refused.
const MAX_LONG_SHOTS: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Choosing a new window: ask the driver.
    Plan,
    /// Restoring the window: try nothing that is known not to fit.
    Replay,
}

pub(crate) struct Packer {
    mode: Mode,
    /// The size of the smallest group that did not fit.
    too_large: u8,
    refusals: u8,
    patience: u8,
}

impl Packer {
    #[inline(always)]
    pub(crate) fn new(mode: Mode) -> Self {
        Self {
            mode,
            too_large: u8::MAX,
            refusals: 0,
            patience: LOOKAHEAD,
        }
    }

    /// Whether to try `group` with `occupied` events on the PMU.
    #[inline(always)]
    pub(crate) fn admits<'a>(&self, group: impl Group<'a>, occupied: u8) -> bool {
        let may_fit = occupied < group.misfit_at.get();
        let promising = group.size.get() < self.too_large || group.is(Flag::Lucky);
        match self.mode {
            Mode::Replay => may_fit && promising,
            Mode::Plan if may_fit => promising || self.refusals < MAX_LONG_SHOTS,
            Mode::Plan => promising && !group.is(Flag::Unfit),
        }
    }

    /// `group` was admitted and is on the PMU.
    #[inline(always)]
    pub(crate) fn placed<'a>(&self, group: impl Group<'a>) {
        if self.mode == Mode::Plan {
            group.set(Flag::Followed, false);
            group.set(Flag::Unfit, false);
            if group.size.get() >= self.too_large {
                group.set(Flag::Lucky, true);
            }
        }
    }

    /// `group` was admitted and did not fit. It is `alone` if no flexible group is on the PMU.
    pub(crate) fn refused<'a>(&mut self, group: impl Group<'a>, alone: bool) {
        self.refusals = self.refusals.saturating_add(1);
        group.set(Flag::Lucky, false);
        if alone {
            group.set(Flag::Unfit, true);
        }
    }

    /// `group` stays off the PMU for want of counters. Returns whether to look further.
    #[inline(always)]
    pub(crate) fn pass<'a, C: PmuOps<'a>>(
        &mut self,
        ctx: &C,
        group: C::Group,
        occupied: u8,
    ) -> bool {
        // A group that never fits says nothing about the others, nor does one that may have been
        // refused for want of something else than counters.
        if !group.is(Flag::Unfit) && ctx.is_predictable() {
            self.too_large = self.too_large.min(group.size.get());
        }
        let full = match (self.too_large, self.mode) {
            (u8::MAX, _) => false,
            // Only a lucky group is still worth a try, and the plan has found any that fit.
            (1, Mode::Replay) => occupied >= ctx.index().planned.get(),
            _ => occupied >= ctx.state().capacity(),
        };
        !full && self.refusals < MAX_REFUSALS && self.skip(group)
    }

    /// `group` stays off the PMU for another reason. Returns whether to look further.
    pub(crate) fn skip<'a>(&mut self, group: impl Group<'a>) -> bool {
        group.set(Flag::Passed, true);
        self.patience = self.patience.saturating_sub(1);
        self.patience != 0
    }
}
