// SPDX-License-Identifier: GPL-2.0

//! What each group is owed.
//!
//! A group earns credit while it competes, and pays for the time that it runs. All earn at one
//! rate, on their own clocks, so the most owed group is the one whose share has fallen furthest
//! behind, whether its cgroup runs always or seldom. The rate follows the share that those get.
//!
//! The groups of a queue earn together, so only those that ran need a visit, and the queue stays
//! sorted. Accounts change only between turns, so that every switch makes the same choice.

use super::turn::Interval;
use crate::policy::{
    index::{
        group::{coarse, Class, Coarse, Flag, Group, State},
        queue::{Mark, Queue},
    },
    sched::{
        merge::claim,
        ops::{for_each_queue, PmuOps},
    },
    stat::Stat,
};

/// How many turns of the past are made up for: no group's credit is further than this from the
/// lead's, and the lead's is within half of it from zero. C remembers about a turn for each counter.
const MEMORY: i32 = 6;
/// The rate takes so many turns to follow a change.
const RATE_LAG: u32 = 32;
/// Longer times count as this one, so that their sums fit in an `i32`.
const LONGEST: Coarse = 1 << 28;

fn earnings<'a>(ctx: &impl PmuOps<'a>, time: Coarse) -> Coarse {
    let rate = u64::from(ctx.index().rate.get());
    (u64::from(time.min(LONGEST)).wrapping_mul(rate) >> u16::BITS) as Coarse
}

/// What has been added to `total` since `mark`, which is then moved up.
fn take(mark: &core::cell::Cell<Coarse>, total: u64) -> Coarse {
    coarse(total).wrapping_sub(mark.replace(coarse(total)))
}

fn set_credit<'a, G: Group<'a>>(queue: Queue<G>, group: G, credit: i32) {
    let earned = queue.holder.head.earned.get();
    group.spent.set(earned.wrapping_add_signed(credit.saturating_neg()));
}

/// Charges `group` for the time that it ran, and takes back what it has earned while it was off.
/// Returns whether it has had a turn, or `None` if its claim is what it was.
#[inline(always)]
fn charge<'a, C: PmuOps<'a>>(
    ctx: &C,
    queue: Queue<C::Group>,
    group: C::Group,
    turn: Coarse,
) -> Option<bool> {
    let mut cost = take(&group.ran, group.running()).min(LONGEST);
    // As in C, or it would hold up for good all others of whom only the driver knows.
    if group.is(Flag::Declined) {
        cost = cost.max(turn);
    }
    let (had_turn, now) = (cost != 0, queue.holder.head.competed.get());
    let rested = take(&group.rested, group.disabled());
    if rested as i32 > 0 && group.enabled() != 0 {
        cost = cost.saturating_add(earnings(ctx, rested));
        let waited = now.wrapping_sub(group.served_at.get());
        group.served_at.set(now.wrapping_sub(waited.saturating_sub(rested)));
    }
    if had_turn {
        group.served_at.set(now);
        group.set(Flag::Overdue, false);
        group.set(Flag::Declined, false);
    }
    group.spent.set(group.spent.get().wrapping_add(cost));
    (cost != 0).then_some(had_turn)
}

/// Moves `group` behind all whose claim is no less. That is often right behind `hint`.
#[inline(always)]
fn sort_in<'a, G: Group<'a>>(queue: Queue<G>, group: G, hint: Option<G>) {
    let (list, own) = (queue.list(), claim(queue, group));
    let precedes = |other: G| claim(queue, other) >= own;
    list.remove(group);
    let hint = hint.filter(|&hint| {
        hint != group && precedes(hint) && !list.after(hint).is_some_and(precedes)
    });
    list.insert_after(hint.or_else(|| list.find_back(list.last(), precedes)), group);
}

/// Brings the account of one group up to date in the middle of a turn, since it was just enabled.
pub(super) fn resume<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>, group: C::Group) {
    if charge(ctx, queue, group, Interval::of(ctx).turn(queue)).is_some() {
        sort_in(queue, group, None);
    }
}

/// Ends the turn of the running queues. None of their groups may be on the PMU. Returns the credit
/// that is left to the first group that has had the turn.
#[inline(never)]
pub(super) fn settle<'a>(ctx: &impl PmuOps<'a>) -> Option<i32> {
    let interval = Interval::of(ctx);
    let (mut lead, mut grace_is_over) = (None, false);
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        let (head, elapsed, turn) = (&queue.holder.head, queue.elapsed(), interval.turn(queue));
        queue.begin_turn();
        queue.set(Mark::Refused, false);
        head.earned.set(head.earned.get().wrapping_add(earnings(ctx, elapsed)));
        // A turn takes longer than this only if nobody was waiting.
        let competed = elapsed.min(interval.0 << 1);
        head.competed.set(head.competed.get().wrapping_add(competed));
        let steps = interval.steps(competed);
        head.grace.set(head.grace.get().saturating_sub(steps.saturating_add(1)));
        grace_is_over |= head.grace.get() == 0;
        let aged = if competed >> 1 > turn { interval.steps(turn) } else { steps };
        head.age.set(head.age.get().saturating_add(aged));
        lead = lead.max(charge_touched(ctx, queue, turn));
    });
    ctx.count(Stat::Rotations, lead.is_some().into());
    if grace_is_over {
        find_overdue(ctx, interval);
    }
    lead
}

#[inline(always)]
fn charge_touched<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>, turn: Coarse) -> Option<i32> {
    let (mut left, mut lead, mut hint) = (queue.holder.head.touched.take(), None, None);
    for group in queue.groups() {
        if left == 0 {
            break;
        }
        if group.is(Flag::Touched) {
            group.set(Flag::Touched, false);
            left = left.saturating_sub((left != u8::MAX).into());
        } else if group.state() != State::Off {
            continue;
        }
        if let Some(had_turn) = charge(ctx, queue, group, turn) {
            if had_turn && lead.is_none() {
                lead = Some(queue.credit(group));
            }
            sort_in(queue, group, hint);
            hint = Some(group);
        }
    }
    lead
}

/// Among N groups, puts those first that have waited for N intervals. Each of the others can then
/// precede one of them for one turn at most, which bounds the wait whatever the credits are.
#[cold]
fn find_overdue<'a, C: PmuOps<'a>>(ctx: &C, interval: Interval) {
    let competes = |group: &C::Group| group.state() != State::Off && group.size.get() != 0;
    let mut limit: Coarse = 0;
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        let groups = queue.groups().filter(competes);
        limit = groups.fold(limit, |limit, _| limit.saturating_add(interval.0));
    });
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        let (list, now) = (queue.list(), queue.holder.head.competed.get());
        let (mut grace, mut place) = (limit, None);
        for group in queue.groups().filter(|group| competes(group) && !group.is(Flag::Overdue)) {
            let waited = now.wrapping_sub(group.served_at.get());
            if waited < limit {
                grace = grace.min(limit.saturating_sub(waited));
                continue;
            }
            group.set(Flag::Overdue, true);
            list.remove(group);
            // Credit falls along the list, so each belongs behind the one before.
            let precedes = |other: &C::Group| claim(queue, *other) >= claim(queue, group);
            while let Some(next) = place.map_or(list.first(), |at| list.after(at)).filter(precedes) {
                place = Some(next);
            }
            list.insert_after(place.replace(group), group);
        }
        queue.holder.head.grace.set(interval.steps(grace));
    });
}

/// Forgets what is beyond [`MEMORY`], which changes no order. `lead` is the most credit among the
/// groups that have the new turn, or else had the last: one that does not fit says nothing about
/// the share to be had.
#[inline(never)]
pub(super) fn balance<'a>(ctx: &impl PmuOps<'a>, lead: Option<i32>, turn: Coarse) {
    let index = ctx.index();
    let memory = (turn as i32).saturating_mul(MEMORY);
    let within = |credit: i32, bound: i32| credit.min(bound).max(bound.saturating_neg());
    let found = lead;
    let lead = within(found.unwrap_or(index.lead.get()), memory >> 1);
    index.lead.set(lead);

    // Nothing is earned in a turn that nobody can have.
    let excess = found.map_or_else(|| earnings(ctx, turn) as i32, |found| found.saturating_sub(lead));
    if excess != 0 && found.is_some() {
        let step = i64::from(within(excess, turn as i32)) << (u16::BITS - RATE_LAG.ilog2());
        let step = step.unsigned_abs().checked_div(turn.into()).unwrap_or(0) as u16;
        index.rate.set(match excess > 0 {
            true => index.rate.get().saturating_sub(step),
            false => index.rate.get().saturating_add(step),
        });
    }

    let (least, most) = (lead.saturating_sub(memory), lead.saturating_add(memory));
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        let (list, earned) = (queue.list(), &queue.holder.head.earned);
        earned.set(earned.get().wrapping_sub(excess as Coarse));
        for group in queue.groups() {
            let credit = queue.credit(group);
            if credit <= most && !group.is(Flag::Overdue) {
                break;
            }
            // One that is off has yet to give back what it has earned.
            if group.state() != State::Off {
                set_credit(queue, group, credit.min(most).max(least));
            }
        }
        list.find_back(list.last(), |group| {
            let is_within = queue.credit(group) >= least;
            if !is_within {
                set_credit(queue, group, least);
            }
            is_within
        });
    });
}

/// Whether `group` may run ahead of `first`, the first of its queue, and pay for that later.
#[inline(always)]
pub(crate) fn may_borrow<'a, G: Group<'a>>(first: G, group: G, turn: Coarse) -> bool {
    let unpaid = coarse(group.running()).wrapping_sub(group.ran.get());
    let ahead = group.spent.get().wrapping_add(unpaid).wrapping_sub(first.spent.get());
    (ahead as i32) < (turn as i32).saturating_mul(MEMORY / 2)
}
