// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch under `fair`, as the difference between what is on the PMU and what should be.

use super::{may_add, Full};
use crate::policy::{
    index::{
        group::{Class, Flag, Group, State},
        queue::Mark,
    },
    sched::{
        fair::{
            fill::{serve_alike, serve_anew, serve_watched},
            turn::{self, Turn},
        },
        merge::Merge,
        ops::{begin, for_each_queue, leave_waiting, running, PmuOps},
        plan::Plan,
    },
    settings::Policy,
    stat::Stat,
};

/// Applies the difference, unless that takes the full switch. The old cgroups' groups are off.
#[inline(never)]
pub(super) fn rearrange<'a>(ctx: &impl PmuOps<'a>) -> Result<(), Full> {
    if !begin(ctx) {
        return Ok(());
    }
    let turn = Turn::NONE.and(ctx);
    let mut change = Change::default();
    change.predict(ctx, turn.left == 0 && turn::may_end(ctx))?;
    change.apply(ctx)?;
    turn.set_timer(ctx);
    Ok(())
}

/// How many groups a [`Change`] can bring onto the PMU.
const MAX_ARRIVALS: usize = 24;

/// The difference between what is on the PMU and what should be. Groups that stay are
/// [`Flag::Marked`].
struct Change<G> {
    arrivals: [Option<G>; MAX_ARRIVALS],
    arrived: usize,
    plan: Plan,
    waiting: bool,
    is_watched: bool,
}

impl<G: Copy> Default for Change<G> {
    fn default() -> Self {
        Self {
            arrivals: [None; MAX_ARRIVALS],
            arrived: 0,
            plan: Plan::default(),
            waiting: false,
            is_watched: false,
        }
    }
}

impl<'a, G: Group<'a>> Change<G> {
    fn arrivals(&self) -> impl Iterator<Item = G> + use<'_, 'a, G> {
        self.arrivals.iter().map_while(|&group| group)
    }

    fn want(&mut self, group: G) -> Result<(), Full> {
        if group.is_exclusive() {
            return Err(Full::Exclusive);
        }
        if group.state() == State::Active {
            group.set(Flag::Marked, true);
        } else {
            *self.arrivals.get_mut(self.arrived).ok_or(Full::TooMany)? = Some(group);
            self.arrived = self.arrived.saturating_add(1);
        }
        Ok(())
    }

    /// Whether `group` needs no counter but those that others get anyway.
    fn covers(&self, ctx: &impl PmuOps<'a, Group = G>, group: G) -> bool {
        (ctx.slots()).is_some_and(|slots| self.plan.covers(slots, group))
    }

    /// Walks the queues as the full switch would, but asks only the table who fits.
    fn predict(
        &mut self,
        ctx: &impl PmuOps<'a, Group = G>,
        turn_is_over: bool,
    ) -> Result<(), Full> {
        for class in Class::BOTH {
            ctx.rival_active(class)
                .for_each(|group| _ = self.plan.admit(ctx, group));
        }
        for (_, group) in Merge::new(ctx, Class::Pinned, Policy::Stock, drop) {
            if group.state() != State::Off {
                if group.state() == State::Inactive {
                    may_add(ctx, group)?;
                }
                self.plan.admit(ctx, group);
                self.want(group)?;
            }
        }

        let (mut usable, mut was_refused) = (0, false);
        let merge = Merge::new(ctx, Class::Flexible, Policy::Fair, |queue| {
            let summary = queue.summary();
            usable |= summary.usable;
            self.is_watched |= summary.is_watched;
            was_refused |= queue.is(Mark::Refused);
        });
        if was_refused {
            return Err(Full::Multiplexing);
        }
        for (queue, group) in merge {
            if group.state() == State::Off || group.size.get() == 0 {
                continue;
            }
            if self.covers(ctx, group) {
                continue;
            }
            if self.plan.admit(ctx, group) {
                self.want(group)?;
                queue.touch(group);
                continue;
            }
            if turn_is_over {
                return Err(Full::Replan);
            }
            ctx.count(Stat::GroupsSkipped, 1);
            self.waiting = true;
            if self.plan.table.outline.is_full_for(usable) {
                break;
            }
        }
        if self.is_watched {
            for_each_queue(ctx, Class::Flexible, |_, queue| {
                let stays = |group: &G| group.size.get() == 0 && group.state() == State::Active;
                queue
                    .groups()
                    .filter(stays)
                    .for_each(|group| group.set(Flag::Marked, true));
            });
        }
        Ok(())
    }

    fn apply(&self, ctx: &impl PmuOps<'a, Group = G>) -> Result<(), Full> {
        for group in ctx.active(Class::Pinned).chain(running(ctx)) {
            if group.is(Flag::Marked) || self.covers(ctx, group) {
                group.set(Flag::Marked, false);
                ctx.count(Stat::GroupsKept, 1);
            } else {
                ctx.group_sched_out(group);
            }
        }
        for group in self.arrivals() {
            may_add(ctx, group)?;
            if serve_anew(ctx, group) != State::Active {
                return Err(Full::AddFailed);
            }
        }
        serve_alike(ctx, &self.plan);

        let mut waiting = self.waiting;
        if self.is_watched {
            for_each_queue(ctx, Class::Flexible, |_, queue| {
                waiting |= !serve_watched(ctx, queue, true)
            });
        }
        ctx.set_rotate_necessary(false);
        if waiting {
            leave_waiting(ctx);
        }
        Ok(())
    }
}
