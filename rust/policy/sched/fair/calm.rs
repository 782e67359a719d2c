// SPDX-License-Identifier: GPL-2.0

//! The time in which none of the CPU's groups waits, because no crowded cgroup runs.
//!
//! Groups that run in every cgroup are on for all of it. If they paid for that in full, they would
//! count while the CPU idles, and never while such a cgroup does the work. If they paid nothing, its
//! groups could get less than under C. So they keep the part of its time that C gives to any group.

use super::turn::since;
use crate::policy::{
    index::{
        group::{coarse, Class, Coarse, Group, State},
        queue::{Mark, Queue},
    },
    sched::{
        ops::{for_each_queue, PmuOps},
        plan::pinned_unshared,
    },
};

/// The ID of the root cgroup. CPU-wide groups have 0.
const ROOT_CGROUP: u64 = 1;

/// Due before a cgroup switch changes whether groups wait.
#[inline(always)]
pub(crate) fn note<'a>(cpu: &impl PmuOps<'a>) {
    let state = cpu.state();
    let passed = since(cpu, state.calm_until.replace(coarse(cpu.now())));
    if !cpu.rotate_necessary() {
        state.calm.set(state.calm.get().saturating_add(passed));
    }
}

/// Returns the calm so far, and begins anew. A task's groups have none.
#[inline(always)]
pub(crate) fn take<'a>(ctx: &impl PmuOps<'a>) -> Coarse {
    if ctx.is_task() {
        return 0;
    }
    ctx.state().calm_until.set(coarse(ctx.now()));
    ctx.state().calm.take()
}

/// Whether those groups of `queue` that ran in this turn were on for all of the calm.
pub(super) fn covers<'a, G: Group<'a>>(queue: Queue<G>) -> bool {
    queue.holder.cgroup_id() <= ROOT_CGROUP && !queue.is(Mark::Reviewed)
}

/// How much of the counters that it can use `group` takes, in units that only compare. One whose
/// fit only the driver knows may take them all.
fn bulk<'a>(group: impl Group<'a>) -> u32 {
    let mut fewest = u32::BITS;
    let is_certain = group.all_needs(false, |need| {
        if need.count != 0 {
            fewest = fewest.min(need.counters.count_ones());
        }
        need.is_certain
    });
    let size = u32::from(group.size.get()) << u8::BITS;
    let part = size.checked_div(fewest);
    (part.filter(|_| is_certain && !group.is_exclusive())).unwrap_or(u32::MAX)
}

/// The least part of a crowded `time` that C's round gives a group: each of its walks places at
/// least as many as would fit of the bulkiest.
pub(super) fn least_under_core<'a, C: PmuOps<'a>>(cpu: &C, time: Coarse) -> Coarse {
    let (mut round, mut most, mut bulkiest) = (0u32, 0, None);
    for_each_queue(cpu, Class::Flexible, |_, queue| {
        let competes = |group: &C::Group| group.state() != State::Off && group.size.get() != 0;
        for (group, bulk) in (queue.groups().filter(competes)).map(|group| (group, bulk(group))) {
            round = round.saturating_add(1);
            if bulk > most {
                (most, bulkiest) = (bulk, Some(group));
            }
        }
    });
    let mut table = pinned_unshared(cpu);
    let fits = |_: &u32| most != u32::MAX && bulkiest.is_some_and(|group| table.admit(group));
    let at_once = (1..=round).take_while(fits).last().unwrap_or(1);
    (time.checked_div(round).unwrap_or(0)).saturating_mul(at_once)
}
