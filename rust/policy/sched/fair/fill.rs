// SPDX-License-Identifier: GPL-2.0

//! The walk of `fair`: each group that fits goes on, the most owed first.

use super::turn::task_goes_first;
use crate::policy::{
    index::{
        group::{end_wait, Class, Flag, Group, Need, State},
        kinds::mix,
        queue::{needs_watching, Mark, Queue, Summary},
    },
    sched::{
        counters::{highest, Outline},
        merge::Merge,
        ops::{
            conflicts, for_each_queue, holds_counters, is_empty, leave_waiting, note_no_room,
            PmuOps,
        },
        plan::{occupants, Plan},
        program::{counter_for, put_on, put_on_anew, try_sched_in, AT_ONCE},
        slots,
    },
    settings::Policy,
    stat::Stat,
};

/// What a walk is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The groups' clocks have just started.
    Arrival,
    /// The timer has fired, or a task takes its share.
    Turn,
    /// Counters have come free. Only this leaves the user pages of waiting groups alone, as C does.
    Refill,
}

/// Tries to put an inactive group on the PMU, in a context that keeps accounts.
#[inline(always)]
pub(crate) fn serve<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> State {
    note_outcome(ctx, group, put_on(ctx, group))
}

/// [`serve`] for a group whose kinds are unlikely to be running.
pub(crate) fn serve_anew<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> State {
    match ctx.slots() {
        Some(_) => note_outcome(ctx, group, put_on_anew(ctx, group)),
        None => serve(ctx, group),
    }
}

fn note_outcome<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group, is_on: bool) -> State {
    if !is_on {
        ctx.count(Stat::GroupsFailed, 1);
        return group.state();
    }
    ctx.count(Stat::GroupsPlaced, 1);
    note_served(group);
    State::Active
}

#[inline(always)]
fn note_served<'a>(group: impl Group<'a>) {
    if let Some(wait) = end_wait(group) {
        group.discount_wait(wait);
    }
}

/// What the driver has refused in this walk, although the table had room. Asking costs as much as
/// programming, so it is not asked for the like again.
struct Refusals<G> {
    /// A group whose fit only the driver knows.
    uncertain: bool,
    /// That group, if it had the first offer.
    first: Option<(Queue<G>, G)>,
    /// The needs of the last other one.
    needs: Option<u64>,
}

/// A hash of what `group` needs, if that is certain.
#[cold]
fn needs_of<'a>(group: impl Group<'a>) -> Option<u64> {
    let mut hash: u64 = 0;
    let is_certain = group.all_needs(false, |need| {
        let word = (u64::from(need.counters) << u8::BITS) | u64::from(need.count);
        hash = mix(hash, word);
        need.is_certain
    });
    is_certain.then_some(hash)
}

impl<'a, G: Group<'a>> Refusals<G> {
    const NONE: Self = Self {
        uncertain: false,
        first: None,
        needs: None,
    };

    /// Whether to pass over `group`, which is next.
    fn cover(&self, group: G, plan: &Plan) -> bool {
        if !self.uncertain && self.needs.is_none() {
            return false;
        }
        match needs_of(group) {
            None if self.uncertain => {
                if { plan.table }.admit(group) {
                    self.blame();
                }
                true
            }
            needs => needs.is_some() && needs == self.needs,
        }
    }

    /// The refusal has held up another group.
    fn blame(&self) {
        if let Some((queue, group)) = self.first {
            group.set(Flag::Declined, true);
            queue.touch(group);
        }
    }

    #[cold]
    fn add(&mut self, queue: Queue<G>, group: G, had_first_offer: bool) {
        queue.set(Mark::Refused, true);
        match needs_of(group) {
            None => {
                (self.uncertain, self.first) = (true, had_first_offer.then_some((queue, group)))
            }
            needs => self.needs = needs,
        }
    }
}

/// Puts on the PMU those flexible groups that fit in `plan`, which has at least those that are
/// on. [`PmuOps::begin_walk`] must have allowed it.
#[inline(never)]
pub(super) fn fill<'a>(ctx: &impl PmuOps<'a>, plan: &mut Plan, purpose: Purpose) {
    if plan.table.outline == Outline::default() && is_empty(ctx) {
        if fill_with_singles(ctx) {
            return;
        }
        *plan = occupants(ctx);
    }
    fill_with_any(ctx, plan, purpose);
}

/// The start of the usual walk: unlike single events of one queue, on an empty PMU. While each
/// finds a free counter there is none to move, so no table is kept. Returns whether that was all.
fn fill_with_singles<'a>(ctx: &impl PmuOps<'a>) -> bool {
    let (mut sole, mut is_sole) = (None, true);
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        is_sole = sole.replace(queue).is_none()
    });
    let is_plain = |all: Summary| !(all.is_watched || all.repeats && ctx.slots().is_some());
    let Some(queue) = sole.filter(|queue| is_sole && is_plain(queue.summary())) else {
        return false;
    };
    let (mut free, mut next) = (queue.summary().usable, queue.list().first());
    if let Some(slots) = ctx
        .slots()
        .filter(|_| ctx.is_task() && next.is_some_and(Group::looks_shareable))
    {
        match share_singles(ctx, slots, queue, free) {
            Some(rest) => (free, next) = rest,
            None => return false,
        }
    }
    while let Some(group) = next {
        next = queue.list().after(group);
        if group.state() != State::Inactive {
            continue;
        }
        if free == 0 && !is_empty(ctx) {
            ctx.count(Stat::GroupsSkipped, 1);
            ctx.count(Stat::WalksStoppedEarly, 1);
            leave_waiting(ctx);
            break;
        }
        match plain_need(group, free) {
            Some(need) if serve_anew(ctx, group) == State::Active => {
                free &= !highest(need.counters & free)
            }
            _ => return false,
        }
        queue.touch(group);
    }
    true
}

/// What `group` needs, if that is certainly just one counter, and one of the `free` ones will do.
fn plain_need<'a>(group: impl Group<'a>, free: u32) -> Option<Need> {
    let is_plain = |need: &Need| need.count == 1 && need.is_certain && need.counters & free != 0;
    (group.sole_need().filter(is_plain)).filter(|_| !group.is_exclusive())
}

/// [`fill_with_singles`] for a task's first events that may share, which go on in one call. Returns
/// what is left of the `free` counters and the next group, unless one has stayed off.
#[inline(never)]
fn share_singles<'a, C: PmuOps<'a>>(
    ctx: &C,
    slots: C::Slots,
    queue: Queue<C::Group>,
    mut free: u32,
) -> Option<(u32, Option<C::Group>)> {
    let mut next = queue.list().first();
    let (mut groups, mut count, mut kept) = ([next?; AT_ONCE], 0usize, 0);
    while let (Some(group), Some(place)) = (next, groups.get_mut(count)) {
        let Some(need) = plain_need(group, free) else {
            break;
        };
        if group.state() != State::Inactive || !group.may_share() {
            break;
        }
        let Some(slot) = counter_for(ctx, slots, group, need, kept) else {
            break;
        };
        (*place, next, count) = (group, queue.list().after(group), count.saturating_add(1));
        kept |= slots::bit(slot);
        free &= !highest(need.counters & free);
    }
    let groups = groups.get(..count)?;
    let done = ctx.subscribe_singles(groups);
    for &group in groups.get(..done)? {
        note_served(group);
        queue.touch(group);
    }
    ctx.count(Stat::GroupsPlaced, done as u64);
    (done == count).then_some((free, next))
}

/// Whether an exclusive group of `ctx` must wait for the task's flexible ones to come off. Under C it
/// starts beside them only if they were placed first, as at a cgroup switch.
fn is_kept_off_by_task<'a>(ctx: &impl PmuOps<'a>, purpose: Purpose) -> bool {
    !ctx.is_task()
        && purpose != Purpose::Arrival
        && !task_goes_first(ctx)
        && (ctx.rival_active(Class::Flexible)).any(|group| group.size.get() != 0)
}

#[inline(never)]
fn fill_with_any<'a>(ctx: &impl PmuOps<'a>, plan: &mut Plan, purpose: Purpose) {
    let (mut usable, mut is_watched) = (0, false);
    // Whether the plan has kinds from elsewhere than the next queue, or that has like events.
    let (mut has_others, mut has_alike) = (plan.table.outline != Outline::default(), false);
    let merge = Merge::new(ctx, Class::Flexible, Policy::Fair, |queue| {
        let summary = queue.summary();
        usable |= summary.usable;
        is_watched |= summary.is_watched;
        has_alike |= core::mem::replace(&mut has_others, true) || summary.repeats;
    });
    let mut placed: u64 = 0;
    let (mut waiting, mut refusals) = (false, Refusals::NONE);
    // Whether the table alone decides.
    let mut is_plain = !ctx.is_exclusive() && !is_watched;
    for (queue, group) in merge {
        if group.state() != State::Inactive {
            continue;
        }
        let mut may_fit = true;
        if !is_plain || group.is_exclusive() {
            is_plain = false;
            // One that needs no counter comes last, so as not to keep an exclusive group off.
            if group.size.get() == 0 {
                continue;
            }
            if conflicts(ctx, group) || group.is_exclusive() && is_kept_off_by_task(ctx, purpose) {
                waiting = true;
                match ctx.is_exclusive() {
                    true => break,
                    false => continue,
                }
            }
            may_fit = !refusals.cover(group, plan);
        }
        let is_ruled_out = may_fit && !plan.admit(ctx, group);
        if !may_fit || is_ruled_out {
            ctx.count(Stat::GroupsSkipped, 1);
        } else if match purpose {
            Purpose::Arrival => put_on(ctx, group),
            Purpose::Turn | Purpose::Refill => put_on_anew(ctx, group),
        } {
            plan.confirm(ctx);
            note_served(group);
            queue.touch(group);
            // A part of a counter in `stats`, and those wrap.
            placed = placed.wrapping_add(1);
            continue;
        } else {
            ctx.count(Stat::GroupsFailed, 1);
            plan.retract(ctx, group);
            if group.state() == State::Off {
                continue;
            }
            // What an empty PMU refuses says nothing of the room that is left for others.
            if is_empty(ctx) {
                note_no_room(ctx, group);
                waiting = true;
                continue;
            }
            let is_first = !holds_counters(ctx) && (ctx.is_task() || !ctx.rival_is_active());
            refusals.add(queue, group, is_first);
            is_plain = false;
        }
        waiting = true;
        if placed == 0 && !group.is(Flag::Blocked) && !ctx.rival_is_active() {
            // The plan may keep room for the other context, which is no lack of it.
            let has_room = || holds_counters(ctx) || occupants(ctx).admit(ctx, group);
            if !(is_ruled_out && has_room()) {
                note_no_room(ctx, group);
            }
        }
        if plan.table.outline.is_full_for(usable) {
            // A driver that says nothing leaves the table empty.
            if usable == 0 {
                refusals.blame();
            }
            ctx.count(Stat::WalksStoppedEarly, 1);
            break;
        }
    }
    ctx.count(Stat::GroupsPlaced, placed);
    if waiting && has_alike {
        serve_alike(ctx, plan);
    }
    if is_watched {
        for_each_queue(ctx, Class::Flexible, |_, queue| {
            waiting |= !serve_watched(ctx, queue, purpose != Purpose::Refill)
        });
    }
    if waiting {
        leave_waiting(ctx);
    }
}

/// Adds the groups that need no other kinds than `plan` has, however little they are owed.
#[inline(never)]
pub(crate) fn serve_alike<'a>(ctx: &impl PmuOps<'a>, plan: &Plan) {
    let Some(slots) = ctx.slots().filter(|_| !ctx.is_exclusive()) else {
        return;
    };
    let kinds = plan.kinds(slots);
    if kinds != 0 {
        for_each_queue(ctx, Class::Flexible, |_, queue| {
            serve_alike_of(ctx, slots, queue, plan, kinds)
        });
    }
}

/// [`serve_alike`] for one queue. `kinds` are those of the plan.
#[inline(never)]
pub(crate) fn serve_alike_of<'a, C: PmuOps<'a>>(
    ctx: &C,
    slots: C::Slots,
    queue: Queue<C::Group>,
    plan: &Plan,
    kinds: u32,
) {
    queue.summary();
    for group in queue.groups() {
        if group.kinds.get() & kinds != 0
            && group.state() == State::Inactive
            && plan.covers(slots, group)
            && serve(ctx, group) == State::Active
        {
            queue.touch(group);
        }
    }
}

/// Adds the groups of `queue` that need no counter, and returns whether they all went on. With
/// `write_pages`, also brings the user pages of those that wait up to date.
#[inline(never)]
pub(crate) fn serve_watched<'a, C: PmuOps<'a>>(
    ctx: &C,
    queue: Queue<C::Group>,
    write_pages: bool,
) -> bool {
    let (mut all_on, mut is_watched) = (true, false);
    if queue.summary().is_watched {
        for group in queue.groups().filter(|&group| needs_watching(group)) {
            is_watched = true;
            if group.state() == State::Inactive && group.size.get() == 0 {
                all_on &= ctx.batch(|| try_sched_in(ctx, group)) != State::Inactive;
            }
            if write_pages && group.state() == State::Inactive && group.is_mapped() {
                ctx.update_user_page(group);
            }
        }
        // Nobody reports an `munmap()`.
        queue.set(Mark::Watched, is_watched);
    }
    all_on
}
