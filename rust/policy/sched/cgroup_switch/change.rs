// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch as the difference between what is on the PMU and what should be.

use crate::policy::{
    index::{
        group::{end_wait, Class, Flag, Group, State},
        list::Links,
    },
    sched::{
        self,
        fair::{
            self,
            packer::{Mode, Packer},
            turn,
        },
        merge::Merge,
        ops::{for_each_queue, leave_waiting, sched_out_all, try_sched_in, PmuOps, Refusal},
    },
    settings::Policy,
    stat::Stat,
};

/// Why the difference will not do, and the full switch is due.
#[derive(Clone, Copy)]
enum Full {
    Exclusive,
    Multiplexing,
    Replan,
    AddFailed,
    TooMany,
}

impl From<Full> for Stat {
    fn from(reason: Full) -> Self {
        match reason {
            Full::Exclusive => Self::FullExclusive,
            Full::Multiplexing => Self::FullMultiplexing,
            Full::Replan => Self::FullReplan,
            Full::AddFailed => Self::FullAddFailed,
            Full::TooMany => Self::FullTooMany,
        }
    }
}

/// Applies the difference or, failing that, does the full switch. Returns the counter that says
/// which, and why.
#[inline(never)]
pub(super) fn rearrange<'a>(ctx: &impl PmuOps<'a>) -> Stat {
    let mut change = Change::new(ctx);
    let Err(reason) = change.predict(ctx).and_then(|()| change.apply(ctx)) else {
        return Stat::CgroupSwitchesFast;
    };
    ctx.with_pmu_disabled(|| {
        for class in Class::BOTH {
            ctx.active(class)
                .for_each(|group| group.set(Flag::Kept, false));
            sched_out_all(ctx, class);
        }
        sched::sched_in_rarely(ctx, Class::Pinned);
        sched::sched_in_rarely(ctx, Class::Flexible);
    });
    reason.into()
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
    fn new(ctx: &impl PmuOps<'a, Group = G>) -> Self {
        let ours = ctx.active(Class::Pinned).chain(ctx.active(Class::Flexible));
        Self {
            arrivals: [None; MAX_ARRIVALS],
            arrived: 0,
            occupied: ours.fold(ctx.active_oncpu(), |n, group| {
                n.saturating_sub(group.size.get())
            }),
            waiting: false,
            has_watched: false,
        }
    }

    fn arrivals(&mut self) -> &mut [Option<G>] {
        &mut self.arrivals[..self.arrived.min(MAX_ARRIVALS)]
    }

    fn want(&mut self, group: G) -> Result<(), Full> {
        if group.is_exclusive() {
            return Err(Full::Exclusive);
        }
        self.occupied = self.occupied.saturating_add(group.size.get());
        if group.state() == State::Active {
            group.set(Flag::Kept, true);
        } else {
            *self.arrivals.get_mut(self.arrived).ok_or(Full::TooMany)? = Some(group);
            self.arrived = self.arrived.saturating_add(1);
        }
        Ok(())
    }

    /// Walks the queues as the full switch would, but trusts what is known about who fits.
    fn predict(&mut self, ctx: &impl PmuOps<'a, Group = G>) -> Result<(), Full> {
        let policy = ctx.settings().policy();
        if ctx.is_exclusive() {
            return Err(Full::Exclusive);
        }
        // The order of the running groups is what `stock` rotates by.
        if policy == Policy::Stock && ctx.rotate_necessary() {
            return Err(Full::Multiplexing);
        }
        if !ctx.begin_walk() {
            return Ok(());
        }
        for (_, group) in Merge::new(ctx, Class::Pinned, Links::Order, Policy::Stock) {
            if group.state() != State::Off {
                self.want(group)?;
            }
        }

        let merge = Merge::new(ctx, Class::Flexible, Links::Order, policy);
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
                return Err(Full::Multiplexing);
            } else {
                ctx.count(Stat::GroupsSkipped, 1);
                self.waiting = true;
                if !packer.pass(ctx, group, self.occupied) {
                    break;
                }
            }
        }
        if self.waiting && turn::any_due(ctx) {
            return Err(Full::Replan);
        }
        Ok(())
    }

    /// Passes the counters of `old` to an arriving twin, if there is one that can take them.
    fn hand_over(&mut self, ctx: &impl PmuOps<'a, Group = G>, old: G) {
        let twin = self.arrivals().iter_mut().find(|new| {
            new.is_some_and(|g| {
                g.signature.get() == old.signature.get() && g.class() == old.class()
            })
        });
        let Some(slot @ &mut Some(new)) = twin else {
            return ctx.count(Refusal::Unlike.into(), 1);
        };
        // The core hands over only between cgroups, and CPU-wide groups all have one signature.
        if old.cgroup_cache().is_none() || new.cgroup_cache().is_none() {
            return ctx.count(Refusal::Unsupported.into(), 1);
        }
        if let Err(reason) = ctx.hand_over(old, new) {
            return ctx.count(reason.into(), 1);
        }
        *slot = None;
        ctx.count(Stat::GroupsHandedOver, 1);
        end_wait(new);
        new.set(Flag::Followed, false);
        new.set(Flag::Kept, true);
    }

    fn apply(&mut self, ctx: &impl PmuOps<'a, Group = G>) -> Result<(), Full> {
        let active = || Class::BOTH.into_iter().flat_map(|class| ctx.active(class));
        for group in active() {
            if group.is(Flag::Kept) {
                ctx.count(Stat::GroupsKept, 1);
            } else {
                self.hand_over(ctx, group);
            }
        }

        let mut arrivals = self.arrivals().iter().flatten().peekable();
        if arrivals.peek().is_some() || active().any(|group| !group.is(Flag::Kept)) {
            let all_fit = ctx.with_pmu_disabled(|| {
                active()
                    .filter(|group| !group.is(Flag::Kept))
                    .for_each(|group| ctx.group_sched_out(group));
                arrivals.all(|&group| try_sched_in(ctx, group) == State::Active)
            });
            if !all_fit {
                return Err(Full::AddFailed);
            }
        }
        active().for_each(|group| group.set(Flag::Kept, false));

        ctx.set_rotate_necessary(false);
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
