// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch while groups wait, in which the new cgroups take the kinds that are running.
//!
//! Those need not be the kinds whose turn it is. The groups may then borrow against their next
//! turns, which keeps like cgroups in step and the shares equal.

use super::Cgroups;
use crate::policy::{
    index::{
        group::{Class, Flag, Group, State},
        queue::Queue,
    },
    sched::{
        fair::{
            credit,
            fill::serve_alike_of,
            turn::{Interval, Turn},
        },
        ops::{begin, leave_waiting, view_of, PmuOps},
        plan::Plan,
        slots::{Slots, SLOTS},
    },
    stat::Stat,
};

/// Returns whether that has made the PMU what it was after the last walk, and is fair to all.
#[inline(never)]
pub(super) fn follow<'a, C: PmuOps<'a>>(ctx: &C, arriving: impl Cgroups<'a, C::Group>) -> bool {
    let Some(slots) = ctx.slots() else {
        return false;
    };
    let (index, view) = (ctx.index(), ctx.index().view.get());
    let wanted = view.0 as u32 & ((1 << SLOTS) - 1);
    if wanted == 0
        || slots.live() & !wanted != 0
        || view_of(ctx, slots, wanted & slots.running()) != view
        || !begin(ctx)
    {
        return false;
    }

    let plan = Plan::of_slots(wanted);
    let kinds = plan.kinds(slots);
    for cgroup in arriving.filter(|cgroup| !cgroup.is_complete()) {
        if cgroup.cache.queue(index, Class::Pinned).is_some() {
            return false;
        }
        let Some(queue) = cgroup.cache.queue(index, Class::Flexible) else {
            continue;
        };
        if queue.summary().is_watched {
            return false;
        }
        serve_alike_of(ctx, slots, queue, &plan, kinds);
        if !can_wait(ctx, queue) {
            return false;
        }
    }
    if slots.live() != wanted {
        return false;
    }
    leave_waiting(ctx);
    Turn::NONE.and(ctx).set_timer(ctx);
    ctx.count(Stat::CgroupSwitchesFollowed, 1);
    true
}

/// Whether those groups of `queue` that are not on can do without for now.
fn can_wait<'a, C: PmuOps<'a>>(ctx: &C, queue: Queue<C::Group>) -> bool {
    let first = |state| queue.groups().find(|group| group.state() == state);
    let Some(waiting) = first(State::Inactive) else {
        return true;
    };
    let turn = Interval::of(ctx).turn(queue);
    queue.elapsed() < turn
        && !waiting.is(Flag::Overdue)
        && first(State::Active).is_some_and(|on| credit::may_borrow(waiting, on, turn))
}
