// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch as the difference between what is on the PMU and what should be.

use super::{
    context::{for_each_queue, leave_waiting, remove_all, try_add, PmuContext},
    fair,
    group::{end_wait, Class, Flag, Group, State},
    merge::Merge,
    packer::{Mode, Packer},
    ring::Lane,
    schedule,
    settings::Policy,
    stat::Stat,
    turn,
};

/// Applies the difference or, failing that, does the full switch. Returns the counter that says
/// which, and why.
#[inline(never)]
pub(super) fn rearrange<'a>(ctx: &impl PmuContext<'a>) -> Stat {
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
        schedule::sched_in_rarely(ctx, Class::Pinned);
        schedule::sched_in_rarely(ctx, Class::Flexible);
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
                if !packer.pass(ctx, group, self.occupied) {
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
        let arrivals = self.arrivals.get_mut(..self.arrived).unwrap_or_default();
        let twin = arrivals.iter_mut().find(|new| {
            new.is_some_and(|g| {
                g.signature.get() == old.signature.get() && g.class() == old.class()
            })
        });
        let Some(slot @ &mut Some(new)) = twin else {
            return ctx.count(Stat::RefusedNoTwin, 1);
        };
        // The core hands over only between cgroups, and CPU-wide groups all have one signature.
        if old.cgroup_home().is_none() || new.cgroup_home().is_none() {
            return ctx.count(Stat::RefusedUnsupported, 1);
        }
        if let Err(reason) = ctx.hand_over(old, new) {
            return ctx.count(reason, 1);
        }
        *slot = None;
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

        let arrivals = self.arrivals.get(..self.arrived).unwrap_or_default();
        let mut arrivals = arrivals.iter().flatten().peekable();
        if arrivals.peek().is_some() || active().any(|group| !group.is(Flag::Kept)) {
            let all_fit = ctx.paused(|| {
                active()
                    .filter(|group| !group.is(Flag::Kept))
                    .for_each(|group| ctx.remove(group));
                arrivals.all(|&group| try_add(ctx, group) == State::Active)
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
