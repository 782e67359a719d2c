// SPDX-License-Identifier: GPL-2.0

//! The walk of `fair`: each group that fits goes on, the most owed first.

use crate::policy::{
    index::{
        group::{end_wait, Class, Flag, Group, State},
        queue::{needs_watching, Mark, Queue},
    },
    sched::{
        counters::Table,
        merge::Merge,
        ops::{conflicts, for_each_queue, leave_waiting, note_no_room, try_sched_in, PmuOps},
    },
    settings::Policy,
    stat::Stat,
};

/// What a walk is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The groups' clocks have just started, which their user pages must show.
    Arrival,
    Change,
}

/// Tries to put an inactive group on the PMU, in a context that keeps accounts.
#[inline(always)]
pub(crate) fn serve<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> State {
    if !ctx.group_sched_in(group) {
        ctx.count(Stat::GroupsFailed, 1);
        return group.state();
    }
    ctx.count(Stat::GroupsPlaced, 1);
    if let Some(wait) = end_wait(group) {
        group.discount_wait(super::turn::ns(wait));
    }
    State::Active
}

/// What the driver has refused in this walk, although the table had room. Asking costs as much as
/// programming, so it is not asked for the like again.
#[derive(Default)]
struct Refusals {
    any: bool,
    /// A group whose fit only the driver knows.
    uncertain: bool,
    /// The needs of the last other one.
    needs: Option<u64>,
}

/// A hash of what `group` needs, if that is certain.
#[cold]
fn needs_of<'a>(group: impl Group<'a>) -> Option<u64> {
    let mut hash: u64 = 0;
    let is_certain = group.all_needs(false, |need| {
        let word = u64::from(need.counters) << u8::BITS | u64::from(need.count);
        hash = (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        need.is_certain
    });
    is_certain.then_some(hash)
}

impl Refusals {
    #[inline(always)]
    fn cover<'a>(&self, group: impl Group<'a>) -> bool {
        self.any && needs_of(group).map_or(self.uncertain, |needs| Some(needs) == self.needs)
    }

    #[cold]
    fn add<'a, G: Group<'a>>(&mut self, queue: Queue<G>, group: G, had_first_offer: bool) {
        self.any = true;
        queue.set(Mark::Refused, true);
        match needs_of(group) {
            None => self.uncertain = true,
            needs => return self.needs = needs,
        }
        if had_first_offer {
            group.set(Flag::Declined, true);
            queue.touch(group);
        }
    }
}

/// Puts on the PMU those flexible groups that fit in `table`, which has at least those that are
/// on. [`PmuOps::begin_walk`] must have allowed it. Returns the most credit among the former.
#[inline(never)]
pub(super) fn fill<'a>(ctx: &impl PmuOps<'a>, table: &mut Table, purpose: Purpose) -> Option<i32> {
    let (mut usable, mut is_watched) = (0, false);
    let merge = Merge::new(ctx, Class::Flexible, Policy::Fair, |queue| {
        let summary = queue.summary();
        usable |= summary.usable;
        is_watched |= summary.is_watched;
    });
    let (mut lead, mut waiting, mut refusals) = (None, false, Refusals::default());
    for (queue, group) in merge {
        // One that needs no counter comes last, so as not to keep an exclusive group off.
        if group.state() != State::Inactive || group.size.get() == 0 {
            continue;
        }
        if conflicts(ctx, group) {
            waiting = true;
            match ctx.is_exclusive() {
                true => break,
                false => continue,
            }
        }
        if refusals.cover(group) || !table.admit(group) {
            ctx.count(Stat::GroupsSkipped, 1);
        } else {
            let state = serve(ctx, group);
            if state == State::Active {
                queue.touch(group);
                lead = lead.max(Some(queue.credit(group)));
                continue;
            }
            table.retract(group);
            if state == State::Off {
                continue;
            }
            refusals.add(queue, group, lead.is_none());
        }
        waiting = true;
        if lead.is_none() && !group.is(Flag::Blocked) {
            note_no_room(ctx, group);
        }
        if table.outline.is_full_for(usable) {
            ctx.count(Stat::WalksStoppedEarly, 1);
            break;
        }
    }
    if is_watched {
        for_each_queue(ctx, Class::Flexible, |_, queue| {
            waiting |= !serve_watched(ctx, queue, purpose == Purpose::Arrival)
        });
    }
    if waiting {
        leave_waiting(ctx);
    }
    lead
}

/// Adds the groups of `queue` that need no counter, and returns whether they all went on. If they
/// have just `arrived`, also brings the user pages of those that wait up to date.
#[inline(never)]
pub(crate) fn serve_watched<'a, C: PmuOps<'a>>(
    ctx: &C,
    queue: Queue<C::Group>,
    arrived: bool,
) -> bool {
    let (mut all_on, mut is_watched) = (true, false);
    if queue.summary().is_watched {
        for group in queue.groups().filter(|&group| needs_watching(group)) {
            is_watched = true;
            if group.state() == State::Inactive && group.size.get() == 0 {
                all_on &= ctx.with_pmu_disabled(|| try_sched_in(ctx, group)) != State::Inactive;
            }
            if arrived && group.state() == State::Inactive && group.is_mapped() {
                ctx.update_user_page(group);
            }
        }
        // Nobody reports an `munmap()`.
        queue.set(Mark::Watched, is_watched);
    }
    all_on
}
