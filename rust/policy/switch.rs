// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch that leaves the PMU alone as far as it can.
//!
//! There are three ways, each a fallback for the one before, and each can start from whatever the
//! one before has left:
//!
//! 1. [`mirror`]: the two cgroups have the same events, so each running group goes to its twin.
//! 2. [`Change`]: work out what the full switch would place, and apply only the difference.
//! 3. The full switch: take everything off, and walk the queues.

use super::{
    context::{for_each_queue, leave_waiting, remove_all, try_add, PmuContext},
    fair,
    group::{end_wait, Class, Flag, Group, State},
    index::Home,
    merge::Merge,
    packer::{Mode, Packer, LOOKAHEAD},
    queue::Queue,
    ring::Lane,
    schedule,
    settings::Policy,
    stat::Stat,
    turn,
};

/// Switches one PMU. `leaving` and `arriving` are the caches of the cgroups that stop and start
/// running, without their common ancestors. Returns the counter that says which way it went.
#[inline(always)]
pub fn switch<'a, C: PmuContext<'a>>(
    ctx: &C,
    leaving: impl Iterator<Item = &'a Home<'a, C::Group>>,
    arriving: impl Iterator<Item = &'a Home<'a, C::Group>>,
) -> Stat {
    ctx.count(Stat::SchedIns, 1);
    let mirrored = match (sole_queue(ctx, leaving), sole_queue(ctx, arriving)) {
        (Some(None), Some(None)) => true,
        (Some(Some(from)), Some(Some(to))) => mirror(ctx, from, to),
        _ => false,
    };
    let way = if mirrored {
        Stat::CgroupSwitchesFast
    } else {
        rearrange(ctx)
    };
    ctx.count(Stat::CgroupSwitches, 1);
    ctx.count(way, 1);
    way
}

/// The one flexible queue in `homes`, or `Some(None)` if they have no queue at all.
#[inline(always)]
fn sole_queue<'a, C: PmuContext<'a>>(
    ctx: &C,
    homes: impl Iterator<Item = &'a Home<'a, C::Group>>,
) -> Option<Option<Queue<C::Group>>> {
    // `stock` must not leave a waiting group waiting if the full switch would place it.
    if ctx.settings().policy() == Policy::Stock && ctx.is_waiting() {
        return None;
    }
    let mut found = None;
    for home in homes {
        if home.queue(ctx.index(), Class::Pinned).is_some() {
            return None;
        }
        if let Some(queue) = home.queue(ctx.index(), Class::Flexible) {
            if found.replace(queue).is_some() {
                return None;
            }
        }
    }
    Some(found)
}

/// Hands each running group of `from` to its twin in `to`. Returns whether that was all.
///
/// While the cgroups multiplex, the twins need not be the groups whose turn it is. They may then
/// borrow against their next turns, which keeps like cgroups in step and the shares equal.
#[inline(always)]
fn mirror<'a, C: PmuContext<'a>>(ctx: &C, from: Queue<C::Group>, to: Queue<C::Group>) -> bool {
    let (waiting, ring) = (ctx.is_waiting(), to.ready());
    if from.0.head.digest.get() != to.0.head.digest.get()
        || waiting && turn::is_due(to, turn::interval(ctx))
    {
        return false;
    }

    let (mut next, mut in_turn) = (ring.first(), true);
    let (mut kept, mut handed) = (0u64, 0u64);
    let complete = ctx.active(Class::Flexible).all(|old| {
        if !old.same_cgroup(from.0) {
            kept = kept.wrapping_add(1);
            return true;
        }
        let is_twin = |new: &C::Group| {
            new.signature.get() == old.signature.get() && new.state() == State::Inactive
        };
        let Some(new) = next.filter(is_twin).or_else(|| {
            in_turn = false;
            let others = core::iter::successors(next, |&group| ring.around(group));
            others.take(LOOKAHEAD.into()).find(is_twin)
        }) else {
            return false;
        };
        if waiting {
            if !in_turn && !turn::may_borrow(new, turn::interval(ctx)) {
                return false;
            }
            new.set(Flag::Followed, !in_turn);
        }
        if new.can_replace(old).is_err() {
            return false;
        }
        ctx.hand_over(old, new);
        end_wait(new);
        handed = handed.wrapping_add(1);
        next = ring.around(new);
        true
    });
    ctx.count(Stat::GroupsHandedOver, handed);

    let went_round = in_turn && handed != 0 && next == ring.first();
    if !complete || !waiting && !went_round && ring.iter().any(|g| g.state() == State::Inactive) {
        return false;
    }
    ctx.count(Stat::CgroupCacheHits, 1);
    ctx.count(Stat::GroupsKept, kept);
    if waiting {
        ctx.count(Stat::CgroupSwitchesFollowed, 1);
        if to.watched().first().is_some() {
            fair::serve_watched(ctx, to, true);
        }
    }
    true
}

#[inline(never)]
fn rearrange<'a>(ctx: &impl PmuContext<'a>) -> Stat {
    let mut change = Change::new(ctx);
    let Err(reason) = change.predict(ctx).and_then(|()| change.apply(ctx)) else {
        return Stat::CgroupSwitchesFast;
    };
    ctx.paused(|| {
        for class in Class::BOTH {
            ctx.active(class)
                .for_each(|group| group.set(Flag::Kept, false));
            remove_all(ctx, class);
        }
        schedule::sched_in(ctx, Class::Pinned);
        schedule::sched_in(ctx, Class::Flexible);
    });
    reason
}

/// How many groups a [`Change`] can bring onto the PMU.
const MAX_ARRIVALS: usize = 24;

/// The difference between what is on the PMU and what should be. Groups that stay are marked
/// [`Flag::Kept`].
struct Change<G> {
    arrivals: [Option<G>; MAX_ARRIVALS],
    arrived: usize,
    /// How many events the PMU would hold at this point of the full switch.
    occupied: u8,
    waiting: bool,
    has_watched: bool,
}

impl<'a, G: Group<'a>> Change<G> {
    fn new(ctx: &impl PmuContext<'a, Group = G>) -> Self {
        let ours = ctx.active(Class::Pinned).chain(ctx.active(Class::Flexible));
        Self {
            arrivals: [None; MAX_ARRIVALS],
            arrived: 0,
            occupied: ours.fold(ctx.occupied(), |n, group| {
                n.saturating_sub(group.size.get())
            }),
            waiting: false,
            has_watched: false,
        }
    }

    fn want(&mut self, group: G) -> Result<(), Stat> {
        if group.is_exclusive() {
            return Err(Stat::FullExclusive);
        }
        self.occupied = self.occupied.saturating_add(group.size.get());
        if group.state() == State::Active {
            group.set(Flag::Kept, true);
        } else {
            *self
                .arrivals
                .get_mut(self.arrived)
                .ok_or(Stat::FullTooMany)? = Some(group);
            self.arrived = self.arrived.wrapping_add(1);
        }
        Ok(())
    }

    /// Walks the queues as the full switch would, but trusts what is known about who fits.
    fn predict(&mut self, ctx: &impl PmuContext<'a, Group = G>) -> Result<(), Stat> {
        let policy = ctx.settings().policy();
        if ctx.is_exclusive() {
            return Err(Stat::FullExclusive);
        }
        // The order of the running groups is what `stock` rotates by.
        if policy == Policy::Stock && ctx.is_waiting() {
            return Err(Stat::FullMultiplexing);
        }
        if !ctx.begin_walk() {
            return Ok(());
        }
        for (_, group) in Merge::new(ctx, Class::Pinned, Lane::Line, Policy::Stock) {
            if group.state() != State::Off {
                self.want(group)?;
            }
        }

        let merge = Merge::new(ctx, Class::Flexible, Lane::Line, policy);
        self.has_watched = merge.has_watched;
        let mut packer = Packer::new(Mode::Replay);
        for (queue, group) in merge {
            if group.state() == State::Off {
                if policy == Policy::Fair {
                    queue.park(group);
                }
            } else if group.size.get() == 0 || packer.admits(group, self.occupied) {
                self.want(group)?;
            } else if policy == Policy::Stock {
                return Err(Stat::FullMultiplexing);
            } else {
                ctx.count(Stat::GroupsSkipped, 1);
                self.waiting = true;
                if !packer.pass(group, self.occupied, ctx.index().planned.get()) {
                    break;
                }
            }
        }
        if self.waiting && turn::any_due(ctx) {
            return Err(Stat::FullReplan);
        }
        Ok(())
    }

    /// Passes the counters of `old` to an arriving twin, if there is one that can take them.
    fn hand_over(&mut self, ctx: &impl PmuContext<'a, Group = G>, old: G) {
        let mut arrivals = self.arrivals.iter_mut().take(self.arrived);
        let twin = arrivals.find(|new| {
            new.is_some_and(|g| {
                g.signature.get() == old.signature.get() && g.class() == old.class()
            })
        });
        let Some(slot @ &mut Some(new)) = twin else {
            return ctx.count(Stat::RefusedNoTwin, 1);
        };
        if let Err(reason) = new.can_replace(old) {
            return ctx.count(reason, 1);
        }
        *slot = None;
        ctx.hand_over(old, new);
        ctx.count(Stat::GroupsHandedOver, 1);
        end_wait(new);
        new.set(Flag::Followed, false);
        new.set(Flag::Kept, true);
    }

    fn apply(&mut self, ctx: &impl PmuContext<'a, Group = G>) -> Result<(), Stat> {
        let active = || Class::BOTH.into_iter().flat_map(|class| ctx.active(class));
        for group in active() {
            if group.is(Flag::Kept) {
                ctx.count(Stat::GroupsKept, 1);
            } else {
                self.hand_over(ctx, group);
            }
        }

        let mut arrivals = self.arrivals.iter().take(self.arrived).flatten().peekable();
        if arrivals.peek().is_some() || active().any(|group| !group.is(Flag::Kept)) {
            let all_fit = ctx.paused(|| {
                active()
                    .filter(|group| !group.is(Flag::Kept))
                    .for_each(|group| ctx.remove(group));
                arrivals.all(|&group| try_add(ctx, group))
            });
            if !all_fit {
                return Err(Stat::FullAddFailed);
            }
        }
        active().for_each(|group| group.set(Flag::Kept, false));

        ctx.set_waiting(false);
        if self.waiting {
            leave_waiting(ctx);
            if self.has_watched {
                for_each_queue(ctx, Class::Flexible, |_, q| {
                    fair::serve_watched(ctx, q, true)
                });
            }
        }
        Ok(())
    }
}
