// SPDX-License-Identifier: GPL-2.0

//! What each group is owed.
//!
//! A group earns credit while it competes, and pays for the time that it runs. All earn at one
//! rate, on their own clocks, so the most owed group is the one whose share has fallen furthest
//! behind, whether its cgroup runs always or seldom. The rate follows the share that those get.
//!
//! The groups of a queue earn together, so only those that ran need a visit, and the queue stays
//! sorted. Accounts change only between turns, so that every switch makes the same choice.

use super::{calm, turn::Interval};
use crate::policy::{
    index::{
        group::{coarse, Class, Coarse, Flag, Group, State},
        queue::{Mark, Queue},
    },
    sched::{
        merge::claim,
        ops::{for_each_queue, running, PmuOps},
    },
    stat::Stat,
};

/// How many turns of the past are made up for: no group's credit is further than this from the
/// lead's, and the lead's is within half of it from zero. C remembers about a turn for each counter.
const MEMORY: i32 = 6;
/// The rate takes so many turns to follow a change.
const RATE_LAG: u32 = 32;
/// The end of a turn searches a queue no more often, so that its cost is linear as C's is. A PMU
/// has fewer counters.
const SEARCHES: u8 = 16;
/// Longer times count as this one, so that their sums fit in an `i32`.
const LONGEST: Coarse = 1 << 28;

fn earnings<'a>(ctx: &impl PmuOps<'a>, time: Coarse) -> Coarse {
    let rate = u64::from(ctx.index().rate.get());
    (u64::from(time.min(LONGEST)).wrapping_mul(rate) >> u16::BITS) as Coarse
}

/// Lets the groups of `queue` pay for the `calm` in their turn no faster than leaves them their
/// least part. They still have a `debt` from earlier turns. Returns what each that ran gets back.
#[inline(never)]
fn defer<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>, calm: Coarse, debt: Coarse) -> Coarse {
    let time = queue.elapsed().min(LONGEST);
    let calm = calm.min(time);
    let due = calm.saturating_add(calm::least_under_core(ctx, time.saturating_sub(calm)));
    let (earned, total) = (earnings(ctx, time), &queue.holder.head.earned);
    let (rebate, paid) = (
        due.saturating_sub(earned).min(calm),
        earned.saturating_sub(due).min(debt),
    );
    total.set(total.get().wrapping_sub(paid));
    let most = Interval::of(ctx).length.saturating_mul(MEMORY as Coarse);
    let debt = debt.saturating_add(rebate).saturating_sub(paid);
    ctx.index().debt.set(debt.min(most));
    rebate
}

/// What has been added to `total` since `mark`, which is then moved up.
fn take(mark: &core::cell::Cell<Coarse>, total: u64) -> Coarse {
    coarse(total).wrapping_sub(mark.replace(coarse(total)))
}

fn set_credit<'a, G: Group<'a>>(queue: Queue<G>, group: G, credit: i32) {
    let earned = queue.holder.head.earned.get();
    group
        .spent
        .set(earned.wrapping_add_signed(credit.saturating_neg()));
}

/// Charges `group` for the time that it ran, and for no less than `least`. `now` is for how long
/// its queue has competed. Returns whether there was anything to charge.
#[inline(always)]
fn charge<'a>(group: impl Group<'a>, least: Coarse, turn: Coarse, now: Coarse) -> bool {
    let cost = take(&group.ran, group.running()).min(LONGEST).max(least);
    group.spent.set(group.spent.get().wrapping_add(cost));
    // A moment between two switches does not make up for a wait.
    if cost >= turn / 8 {
        group.served_at.set(now);
        group.set(Flag::Overdue, false);
        group.set(Flag::Declined, false);
    }
    cost != 0
}

/// Takes back what `group` has earned, and the wait that it has gained, while it was off. Returns
/// whether there was any.
#[inline(never)]
fn take_back<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group, now: Coarse) -> bool {
    let rested = take(&group.rested, group.disabled());
    // One that has never been enabled has only now come.
    if rested as i32 <= 0 || group.enabled() == 0 {
        return false;
    }
    group
        .spent
        .set(group.spent.get().wrapping_add(earnings(ctx, rested)));
    let waited = now.wrapping_sub(group.served_at.get());
    group
        .served_at
        .set(now.wrapping_sub(waited.saturating_sub(rested)));
    true
}

/// Moves `group` behind all whose claim is no less. That is often right behind `hint`. If not, it
/// takes one of the `searches`. With none left it goes last, and moves up as the others run.
#[inline(never)]
fn sort_in<'a, G: Group<'a>>(queue: Queue<G>, group: G, hint: Option<G>, searches: &mut u8) {
    let (list, own) = (queue.list(), claim(queue, group));
    let precedes = |other: G| claim(queue, other) >= own;
    list.remove(group);
    let hint = hint
        .filter(|&hint| hint != group && precedes(hint) && !list.after(hint).is_some_and(precedes));
    let last = list.last();
    let prev = hint.or_else(|| match searches.checked_sub(1) {
        Some(left) if !last.is_some_and(precedes) => {
            *searches = left;
            list.find_back(last, precedes)
        }
        _ => last,
    });
    list.insert_after(prev, group);
}

/// For how long the groups of `queue` have competed in this turn. It takes longer than two intervals
/// only if nobody was waiting.
fn competed<'a, G: Group<'a>>(queue: Queue<G>, interval: Interval) -> Coarse {
    queue.elapsed().min(interval.length << 1)
}

/// Brings the account of one group up to date in the middle of a turn, since it was just enabled.
pub(super) fn resume<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>, group: C::Group) {
    let interval = Interval::of(ctx);
    let now = queue
        .holder
        .head
        .competed
        .get()
        .wrapping_add(competed(queue, interval));
    let has_rested = take_back(ctx, group, now);
    if charge(group, 0, interval.turn(queue), now) || has_rested {
        sort_in(queue, group, None, &mut 1);
    }
}

/// Whether `group` would precede one that is on the PMU, by half a turn, if the turn ended now.
pub(super) fn outranks_any<'a, C: PmuOps<'a>>(
    ctx: &C,
    queue: Queue<C::Group>,
    group: C::Group,
) -> bool {
    let claim_now = |queue: Queue<C::Group>, group: C::Group| {
        let waited = group.enabled().wrapping_sub(group.running());
        let running = group
            .clock()
            .wrapping_sub(group.disabled())
            .wrapping_sub(waited);
        let unpaid = coarse(running).wrapping_sub(group.ran.get()).min(LONGEST);
        let gain = i64::from(earnings(ctx, queue.elapsed())) - i64::from(unpaid);
        claim(queue, group) + gain
    };
    let own = claim_now(queue, group) - i64::from(Interval::of(ctx).turn(queue) / 2);
    let mut others = running(ctx).filter(|other| other.size.get() != 0);
    others.any(|other| {
        ctx.index()
            .queue_of(other)
            .is_some_and(|queue| claim_now(queue, other) < own)
    })
}

/// Ends the turn of the running queues. None of their groups may be on the PMU. Returns the credit
/// that is left to the first group that has had the turn.
#[inline(never)]
pub(super) fn settle<'a>(ctx: &impl PmuOps<'a>) -> Option<i32> {
    let index = ctx.index();
    index.is_turn_cut.set(false);
    index.turns.set(index.turns.get().wrapping_add(1));
    let interval = Interval::of(ctx);
    index.served.set(0);
    let (mut lead, mut grace_is_over) = (None, false);
    let (calm, debt) = (calm::take(ctx), index.debt.get());
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        let (head, elapsed, turn) = (&queue.holder.head, queue.elapsed(), interval.turn(queue));
        let competed = competed(queue, interval);
        let rebate = match calm | debt != 0 && calm::covers(queue) {
            true => defer(ctx, queue, calm, debt),
            false => 0,
        };
        queue.begin_turn();
        head.earned
            .set(head.earned.get().wrapping_add(earnings(ctx, elapsed)));
        head.competed
            .set(head.competed.get().wrapping_add(competed));
        let steps = interval.steps(competed);
        head.grace
            .set(head.grace.get().saturating_sub(steps.saturating_add(1)));
        grace_is_over |= head.grace.get() == 0;
        let aged = if competed >> 1 > turn {
            interval.steps(turn)
        } else {
            steps
        };
        head.age.set(head.age.get().saturating_add(aged));
        lead = lead.max(charge_touched(ctx, queue, turn, rebate));
    });
    ctx.count(Stat::Rotations, lead.is_some().into());
    if grace_is_over {
        find_overdue(ctx, interval);
    }
    lead
}

fn charge_touched<'a, C: PmuOps<'a>>(
    ctx: &C,
    queue: Queue<C::Group>,
    turn: Coarse,
    rebate: Coarse,
) -> Option<i32> {
    let (list, mut left) = (queue.list(), queue.holder.head.touched.take());
    let is_plain = !queue.is(Mark::Refused) && !queue.is(Mark::Reviewed);
    queue.set(Mark::Refused, false);
    queue.set(Mark::Reviewed, false);
    let now = queue.holder.head.competed.get();
    let (mut lead, mut hint, mut searches) = (None, None, SEARCHES);
    let mut served = ctx.index().served.get();
    for group in list.iter() {
        if left == 0 {
            break;
        }
        if !group.is(Flag::Touched) {
            continue;
        }
        group.set(Flag::Touched, false);
        left = left.saturating_sub((left != u8::MAX).into());
        let (mut has_rested, mut least) = (false, 0);
        if !is_plain {
            has_rested = take_back(ctx, group, now);
            // As in C, or it would hold up for good all others of whom only the driver knows.
            least = if group.is(Flag::Declined) { turn } else { 0 };
        }
        let had_turn = charge(group, least, turn, now);
        if !had_turn && !has_rested {
            continue;
        }
        if had_turn {
            group.spent.set(group.spent.get().wrapping_sub(rebate));
        }
        // Turns differ by less than a quarter, so one that has had a whole turn just goes last.
        let is_last = |last: C::Group| {
            last.spent.get().wrapping_sub(group.spent.get()) as i32 <= (turn / 4) as i32
        };
        if had_turn && list.first() == Some(group) && list.last().is_some_and(is_last) {
            list.head.set(list.around(group));
        } else {
            sort_in(queue, group, hint.replace(group), &mut searches);
        }
        lead = lead.or(had_turn.then_some(group));
        served = served.saturating_add(had_turn.into());
    }
    ctx.index().served.set(served);
    lead.map(|group| queue.credit(group))
}

/// Bounds the wait among N groups to 2N intervals, whatever their credits are.
///
/// Those that have waited for N intervals can each precede another of them for one turn. So a group
/// goes first once its bound leaves only that many turns, and no sooner, since that skews the shares.
#[cold]
fn find_overdue<'a, C: PmuOps<'a>>(ctx: &C, interval: Interval) {
    let competes = |group: &C::Group| group.state() != State::Off && group.size.get() != 0;
    let wait = |queue: Queue<C::Group>, group: C::Group| {
        queue
            .holder
            .head
            .competed
            .get()
            .wrapping_sub(group.served_at.get())
    };
    let turns_of = |least_wait: Coarse| {
        let mut turns: Coarse = 0;
        for_each_queue(ctx, Class::Flexible, |_, queue| {
            let groups = queue
                .groups()
                .filter(|&g| competes(&g) && wait(queue, g) >= least_wait);
            turns = groups.fold(turns, |turns, _| turns.saturating_add(interval.length));
        });
        turns
    };
    let round = turns_of(0);
    let spare = round
        .saturating_sub(turns_of(round))
        .saturating_sub(interval.length.saturating_add(interval.length / 4));
    let limit = round.saturating_add(spare);
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        let list = queue.list();
        let (mut grace, mut place) = (round, None);
        for group in queue
            .groups()
            .filter(|group| competes(group) && !group.is(Flag::Overdue))
        {
            if wait(queue, group) < limit {
                grace = grace.min(round.saturating_sub(wait(queue, group)));
                continue;
            }
            group.set(Flag::Overdue, true);
            list.remove(group);
            // Credit falls along the list, so each belongs behind the one before.
            let precedes = |other: &C::Group| claim(queue, *other) >= claim(queue, group);
            while let Some(next) = place
                .map_or(list.first(), |at| list.after(at))
                .filter(precedes)
            {
                place = Some(next);
            }
            list.insert_after(place.replace(group), group);
        }
        queue.holder.head.grace.set(interval.steps(grace));
    });
}

/// The most credit among the groups that have just gone on the PMU.
fn lead<'a>(ctx: &impl PmuOps<'a>) -> Option<i32> {
    let mut lead = None;
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        if queue.holder.head.touched.get() == 0 {
            return;
        }
        for group in queue.groups() {
            if group.state() == State::Active && group.size.get() != 0 {
                lead = lead.max(Some(queue.credit(group)));
                if !group.is(Flag::Overdue) {
                    break;
                }
            }
        }
    });
    lead
}

/// Forgets what is beyond [`MEMORY`], which changes no order. The lead is the most owed of the
/// groups that have the new turn, or else had the `last`: one that does not fit says nothing about
/// the share to be had.
#[inline(never)]
pub(super) fn balance<'a>(ctx: &impl PmuOps<'a>, last: Option<i32>, turn: Coarse) {
    let index = ctx.index();
    let memory = (turn as i32).saturating_mul(MEMORY);
    let within = |credit: i32, bound: i32| credit.min(bound).max(bound.saturating_neg());
    let found = lead(ctx).or(last);
    let lead = within(found.unwrap_or(index.lead.get()), memory >> 1);
    index.lead.set(lead);

    // Nothing is earned in a turn that nobody can have.
    let excess = found.map_or_else(
        || earnings(ctx, turn) as i32,
        |found| found.saturating_sub(lead),
    );
    if excess != 0 && found.is_some() {
        let step = i64::from(within(excess, turn as i32)) << (u16::BITS - RATE_LAG.ilog2());
        let step = step.unsigned_abs().checked_div(turn.into()).unwrap_or(0) as u16;
        index.rate.set(match excess > 0 {
            true => index.rate.get().saturating_sub(step),
            false => index.rate.get().saturating_add(step),
        });
    }

    // A task's part keeps groups off for whole intervals, however short the turns are.
    let memory = match !ctx.is_task() && ctx.state().follows_core.get() {
        true => (Interval::of(ctx).length as i32).saturating_mul(MEMORY),
        false => memory,
    };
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

/// Whether `group` may run ahead of `first`, the first of its queue to wait, and pay for that later.
pub(crate) fn may_borrow<'a, G: Group<'a>>(first: G, group: G, turn: Coarse) -> bool {
    let unpaid = coarse(group.running()).wrapping_sub(group.ran.get());
    let ahead = group
        .spent
        .get()
        .wrapping_add(unpaid)
        .wrapping_sub(first.spent.get());
    (ahead as i32) < (turn as i32).saturating_mul(MEMORY / 2)
}
