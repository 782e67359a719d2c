// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch under `fair`, as the difference between what is on the PMU and what should be.

use super::{hand_over, is_twin, may_add, Full};
use crate::policy::{
    index::{
        group::{Class, Flag, Group, State},
        queue::Mark,
    },
    sched::{
        counters::Table,
        fair::{
            fill::{serve, serve_watched},
            turn::{self, Turn},
        },
        merge::Merge,
        ops::{begin, for_each_queue, leave_waiting, PmuOps},
    },
    settings::Policy,
    stat::Stat,
};

/// Applies the difference, unless that takes the full switch.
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
    waiting: bool,
    is_watched: bool,
}

impl<G: Copy> Default for Change<G> {
    fn default() -> Self {
        Self {
            arrivals: [None; MAX_ARRIVALS],
            arrived: 0,
            waiting: false,
            is_watched: false,
        }
    }
}

impl<'a, G: Group<'a>> Change<G> {
    fn arrivals(&self) -> impl Iterator<Item = G> + Clone + use<'_, 'a, G> {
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

    /// Walks the queues as the full switch would, but asks only the table who fits.
    fn predict(
        &mut self,
        ctx: &impl PmuOps<'a, Group = G>,
        turn_is_over: bool,
    ) -> Result<(), Full> {
        let mut table = Table::default();
        for class in Class::BOTH {
            ctx.rival_active(class)
                .for_each(|group| _ = table.admit(group));
        }
        for (_, group) in Merge::new(ctx, Class::Pinned, Policy::Stock, drop) {
            if group.state() != State::Off {
                let may_take_over = |old| is_twin(old, group) && group.signature.get() != 0;
                if group.state() == State::Inactive && !ctx.active(Class::Pinned).any(may_take_over)
                {
                    may_add(ctx, group)?;
                }
                table.admit(group);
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
            if table.admit(group) {
                self.want(group)?;
                queue.touch(group);
                continue;
            }
            if turn_is_over {
                return Err(Full::Replan);
            }
            ctx.count(Stat::GroupsSkipped, 1);
            self.waiting = true;
            if table.outline.is_full_for(usable) {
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
        let active = || ctx.active(Class::Pinned).chain(ctx.active(Class::Flexible));
        let mut reprograms = false;
        for old in active() {
            let twin = || {
                self.arrivals()
                    .find(|&new| is_twin(old, new) && new.class() == old.class())
            };
            if old.is(Flag::Marked) {
                ctx.count(Stat::GroupsKept, 1);
            } else if let Some(new) = hand_over(ctx, old, twin) {
                new.set(Flag::Marked, true);
            } else {
                reprograms = true;
            }
        }

        let mut arrivals = self.arrivals().filter(|group| !group.is(Flag::Marked));
        if reprograms || arrivals.clone().next().is_some() {
            ctx.with_pmu_disabled(|| {
                active()
                    .filter(|group| !group.is(Flag::Marked))
                    .for_each(|group| ctx.group_sched_out(group));
                arrivals.try_for_each(|group| {
                    may_add(ctx, group)?;
                    let is_on = serve(ctx, group) == State::Active;
                    is_on.then_some(()).ok_or(Full::AddFailed)
                })
            })?;
        }
        active().for_each(|group| group.set(Flag::Marked, false));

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
