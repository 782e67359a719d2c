// SPDX-License-Identifier: GPL-2.0

//! The groups that share a PMU context, a class, a CPU and a cgroup, in the order of their turns.

use super::{
    group::{self, coarse, Coarse, Flag, Group},
    kinds::{self, Repeats},
    list::List,
    View,
};
use core::cell::Cell;

/// Facts that the policies note about a queue.
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    /// The [`Summary`] is up to date.
    Summarised = 1 << 0,
    Watched = 1 << 1,
    /// Its task runs where these groups do not compete.
    Paused = 1 << 2,
    /// Groups were left waiting when its cgroup last arrived.
    Crowded = 1 << 3,
    /// The driver has refused one of its groups in this turn.
    Refused = 1 << 4,
    /// One of its groups may have been enabled in this turn.
    Reviewed = 1 << 5,
    Repeats = 1 << 6,
}

/// A queue's own state. It lives in one of the queue's groups, the holder.
pub(crate) struct QueueHead<G> {
    first: Cell<Option<G>>,
    /// The same cgroup's queue for another PMU.
    pub(crate) next: Cell<Option<G>>,
    /// The queue's clock when its turn began. While it is paused, how much of the turn has passed.
    turn_start: Cell<Coarse>,
    /// The running time that each of its groups has been due, up to the start of the turn.
    pub(crate) earned: Cell<Coarse>,
    /// For how long its groups have competed, up to the start of the turn.
    pub(crate) competed: Cell<Coarse>,
    /// The same in 128ths of an interval, until turns have their full length.
    pub(crate) age: Cell<u16>,
    /// For so many 128ths of an interval none of its groups can become overdue.
    pub(crate) grace: Cell<u16>,
    /// A cgroup's clock in intervals, when the C core's order last moved while it ran.
    pub(crate) ticked_at: Cell<u16>,
    usable: Cell<u32>,
    /// No more of its groups are [`Flag::Touched`]. The largest value stands for any number.
    pub(crate) touched: Cell<u8>,
    marks: Cell<u8>,
}

impl<G> Default for QueueHead<G> {
    fn default() -> Self {
        Self {
            first: Cell::new(None),
            next: Cell::new(None),
            turn_start: Cell::new(0),
            earned: Cell::new(0),
            competed: Cell::new(0),
            age: Cell::new(0),
            grace: Cell::new(0),
            ticked_at: Cell::new(0),
            usable: Cell::new(0),
            touched: Cell::new(0),
            marks: Cell::new(0),
        }
    }
}

impl<G> QueueHead<G> {
    /// Takes over the state of `other`, and leaves that empty.
    pub(crate) fn take_from(&self, other: &Self) {
        self.first.set(other.first.take());
        self.next.set(other.next.take());
        self.turn_start.set(other.turn_start.take());
        self.earned.set(other.earned.take());
        self.competed.set(other.competed.take());
        self.age.set(other.age.take());
        self.grace.set(other.grace.take());
        self.ticked_at.set(other.ticked_at.take());
        self.usable.set(other.usable.take());
        self.touched.set(other.touched.take());
        self.marks.set(other.marks.take());
    }
}

/// What lets a walk leave out the rest of a queue.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    /// The counters that any of its events can use.
    pub(crate) usable: u32,
    /// Two of its events may be alike.
    pub(crate) repeats: bool,
    /// Some group needs a visit even when the PMU is full.
    pub(crate) is_watched: bool,
}

/// A queue, known by its holder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Queue<G> {
    pub(crate) holder: G,
}

impl<'a, G: Group<'a>> Queue<G> {
    /// An empty queue in `holder`, which must be its first group. That starts with `credit`.
    pub(crate) fn new(holder: G, credit: i32) -> Self {
        holder.head.take_from(&QueueHead::default());
        holder.head.turn_start.set(coarse(holder.clock()));
        holder.head.earned.set(credit as Coarse);
        Self { holder }
    }

    pub(super) fn held_by(holder: G) -> Self {
        Self { holder }
    }

    pub(crate) fn list(&self) -> List<'_, G> {
        List {
            head: &self.holder.head.first,
        }
    }

    /// The groups, in order.
    pub fn groups(&self) -> impl Iterator<Item = G> + use<'_, 'a, G> {
        self.list().iter()
    }

    pub(crate) fn is(self, mark: Mark) -> bool {
        self.holder.head.marks.get() & mark as u8 != 0
    }

    pub(crate) fn set(self, mark: Mark, on: bool) {
        let marks = &self.holder.head.marks;
        let others = marks.get() & !(mark as u8);
        marks.set(if on { others | mark as u8 } else { others });
    }

    /// The running time that `group` is owed. It falls along the list under `fair`.
    pub(crate) fn credit(self, group: G) -> i32 {
        self.holder
            .head
            .earned
            .get()
            .wrapping_sub(group.spent.get()) as i32
    }

    /// How much of the turn has passed.
    pub(crate) fn elapsed(self) -> Coarse {
        coarse(self.holder.clock()).wrapping_sub(self.holder.head.turn_start.get())
    }

    pub(crate) fn begin_turn(self) {
        let now = coarse(self.holder.clock());
        self.holder.head.turn_start.set(now);
    }

    /// Stops or resumes the turn and the waits. A task's clock runs wherever the task does.
    pub(crate) fn set_paused(self, paused: bool) {
        if self.is(Mark::Paused) != paused {
            self.holder.head.turn_start.set(self.elapsed());
            self.set(Mark::Paused, paused);
            self.groups()
                .for_each(|group| group::set_paused(group, paused));
        }
    }

    /// Notes that the account of `group` must be brought up to date when the turn ends.
    #[inline(always)]
    pub(crate) fn touch(self, group: G) {
        if !group.is(Flag::Touched) {
            group.set(Flag::Touched, true);
            let touched = &self.holder.head.touched;
            touched.set(touched.get().saturating_add(1));
        }
    }

    /// Adds `group` at the back, with the credit that belongs there.
    pub(crate) fn push(self, group: G) {
        let last = self.list().last();
        group.spent.set(last.map_or(0, |last| last.spent.get()));
        group.served_at.set(self.holder.head.competed.get());
        if self.is(Mark::Paused) {
            group::set_paused(group, true);
        }
        self.list().push(group);
        self.review(group);
    }

    #[inline(always)]
    pub(crate) fn remove(self, group: G) {
        self.list().remove(group);
        self.forget_summary();
        self.holder.head.grace.set(0);
    }

    /// Takes a fresh look at a group.
    pub(crate) fn review(self, group: G) {
        if let Some(cache) = group.cgroup_cache() {
            cache.settled.set(View::UNKNOWN);
        }
        group.size.set(group.count_hardware());
        group.set(Flag::Blocked, false);
        group.set(Flag::Unfit, false);
        self.touch(group);
        self.set(Mark::Reviewed, true);
        self.forget_summary();
    }

    pub(crate) fn forget_summary(self) {
        self.set(Mark::Summarised, false);
    }

    #[inline(always)]
    pub(crate) fn summary(self) -> Summary {
        if !self.is(Mark::Summarised) {
            self.summarise();
        }
        Summary {
            usable: self.holder.head.usable.get(),
            repeats: self.is(Mark::Repeats),
            is_watched: self.is(Mark::Watched),
        }
    }

    #[cold]
    #[inline(never)]
    fn summarise(self) {
        let summary = self.fresh_summary();
        self.holder.head.usable.set(summary.usable);
        self.set(Mark::Repeats, summary.repeats);
        self.set(Mark::Watched, summary.is_watched);
        self.set(Mark::Summarised, true);
    }

    fn fresh_summary(self) -> Summary {
        let (mut summary, mut repeats) = (Summary::default(), Repeats::NONE);
        for group in self.groups() {
            let mut bits = 0;
            group.all_needs(true, |need| {
                summary.usable |= need.counters;
                if need.kind != 0 {
                    bits |= kinds::bit(need.kind);
                    repeats.add(self.list(), need.kind);
                }
                true
            });
            group.kinds.set(bits);
            summary.is_watched |= needs_watching(group);
        }
        summary.repeats = repeats.found;
        summary
    }

    pub(super) fn is_sound(self) -> bool {
        let is_touched = |group: &G| group.is(Flag::Touched);
        let touched = self.groups().filter(is_touched);
        let touched = touched.fold(0, |n: u8, _| n.saturating_add(1));
        self.list().is_sound()
            && touched <= self.holder.head.touched.get()
            && (!self.is(Mark::Summarised) || {
                // A mapping is reported only after it has been made, and its end never.
                let (kept, fresh) = (self.summary(), self.fresh_summary());
                let needs_no_counter = |group: G| group.size.get() == 0;
                (kept.usable, kept.repeats) == (fresh.usable, fresh.repeats)
                    && (kept.is_watched || !self.groups().any(needs_no_counter))
            })
    }
}

/// True of those that need no counter, and of those with a user page.
pub(crate) fn needs_watching<'a>(group: impl Group<'a>) -> bool {
    group.size.get() == 0 || group.is_software() || group.is_mapped()
}
