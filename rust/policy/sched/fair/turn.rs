// SPDX-License-Identifier: GPL-2.0

//! How long a turn is, and whose it is.
//!
//! A queue's turns start short, so that a short run reaches every group, and grow to the interval.
//! They grow with the square of the time: a round must stay shorter than the phases of a short run,
//! and must not keep in step with any of them.

use crate::policy::{
    index::{
        group::{coarse, Class, Coarse, Group, COARSE_NS},
        queue::Queue,
    },
    sched::ops::{for_each_queue, PmuOps},
};

/// The policy reprograms the PMU no more often than this of its own accord. A rotation takes
/// about 3% of it.
pub(crate) const SHORTEST: Coarse = (250_000 / COARSE_NS) as Coarse;
/// That is with so many groups on the PMU. When more share it, the shortest turn grows in step.
const USUAL_GROUPS: u16 = 8;
/// The longest interval that counts. Dozens of them fit in an `i32`.
const LONGEST: u64 = 1 << 24;
/// A first turn is this part of an interval.
const FIRST: Coarse = 16;
/// The units of a queue's `age` in an interval.
const STEPS: u32 = 128;
/// After this many intervals a turn has grown by one.
const GROWTH: u32 = 192;

/// The multiplexing interval.
#[derive(Clone, Copy)]
pub(crate) struct Interval {
    pub(crate) length: Coarse,
    shortest_turn: Coarse,
}

impl Interval {
    pub(crate) fn of<'a>(ctx: &impl PmuOps<'a>) -> Self {
        let rotations = Coarse::from(ctx.index().served.get() / USUAL_GROUPS).max(1);
        Self {
            length: (ctx.interval() / COARSE_NS).clamp(1, LONGEST) as Coarse,
            shortest_turn: SHORTEST * rotations,
        }
    }

    /// The length of the turn that `queue` is in.
    #[inline(always)]
    pub(crate) fn turn<'a, G: Group<'a>>(self, queue: Queue<G>) -> Coarse {
        let age = u64::from(queue.holder.head.age.get());
        if age >= (STEPS * GROWTH).into() {
            return self.length;
        }
        let grown =
            u64::from(self.length).saturating_mul(age * age) / u64::from(STEPS * GROWTH).pow(2);
        let first = (self.length / FIRST).max(self.shortest_turn);
        first.saturating_add(grown as Coarse).min(self.length)
    }

    /// `time` in the units of a queue's `age`.
    pub(crate) fn steps(self, time: Coarse) -> u16 {
        let steps = u64::from(time).saturating_mul(STEPS.into());
        let steps = steps.checked_div(self.length.into()).unwrap_or(0);
        steps.try_into().unwrap_or(u16::MAX)
    }
}

pub(crate) fn ns(time: Coarse) -> u64 {
    u64::from(time).saturating_mul(COARSE_NS)
}

/// For how long ago `then` was, on the clock of [`PmuOps::now`].
pub(crate) fn since<'a>(ctx: &impl PmuOps<'a>, then: Coarse) -> Coarse {
    coarse(ctx.now()).wrapping_sub(then)
}

/// The turn of some queues. It ends for all of them when it ends for one.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(crate) length: Coarse,
    pub(crate) left: Coarse,
    /// One of them has multiplexed for less than an interval.
    pub(crate) is_new: bool,
}

impl Turn {
    /// That of no queue.
    pub(crate) const NONE: Self = Self {
        length: Coarse::MAX,
        left: Coarse::MAX,
        is_new: false,
    };

    /// Adds the flexible queues that run in `ctx`.
    #[inline(always)]
    pub(crate) fn and<'a>(mut self, ctx: &impl PmuOps<'a>) -> Self {
        let interval = Interval::of(ctx);
        for_each_queue(ctx, Class::Flexible, |_, queue| {
            let length = interval.turn(queue);
            self.length = self.length.min(length);
            self.left = self.left.min(length.saturating_sub(queue.elapsed()));
            self.is_new |= u32::from(queue.holder.head.age.get()) < STEPS;
        });
        self
    }

    pub(crate) fn has_queues(self) -> bool {
        self.length != Self::NONE.length
    }

    /// Sees to it that a first turn ends in time. Later ones can make do with the usual timer,
    /// which does not expire in vain each time that a brief task has run.
    pub(crate) fn set_timer<'a>(self, ctx: &impl PmuOps<'a>) {
        if self.is_new && ctx.rotate_necessary() && ctx.settings().rotation() {
            ctx.hasten_timer(ns(self.length));
        }
    }
}

/// Whether turns may end. They do not while a child copies the groups.
pub(crate) fn may_end<'a>(ctx: &impl PmuOps<'a>) -> bool {
    ctx.settings().rotation() && !ctx.rotate_disable()
}

/// Whether the task's flexible groups precede the CPU's in the current interval.
#[inline(always)]
pub(crate) fn task_goes_first<'a>(ctx: &impl PmuOps<'a>) -> bool {
    let share = u64::from(ctx.settings().task_share());
    // Spreads the task's intervals evenly over each hundred.
    share != 0 && {
        let interval = ctx.now().checked_div(ctx.interval()).unwrap_or(0);
        (interval % 100).saturating_mul(share) % 100 < share
    }
}
