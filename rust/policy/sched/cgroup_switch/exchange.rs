// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch while no group waits: the old cgroups' groups go off, and the new ones' on.

use super::{may_add, take_off_leaving, Cgroups, Full};
use crate::policy::{
    index::group::{Class, Group, State},
    sched::{
        ops::{begin, PmuOps},
        program::try_sched_in,
    },
    stat::Stat,
};

#[inline(always)]
pub(super) fn exchange<'a, C: PmuOps<'a>>(
    ctx: &C,
    arriving: impl Cgroups<'a, C::Group>,
) -> Result<(), Full> {
    let left = take_off_leaving(ctx);
    if left.has_gap {
        return Err(Full::AddFailed);
    }
    let classes = match ctx.index().has_pinned() {
        true => &Class::BOTH[..],
        false => &Class::BOTH[1..],
    };
    let mut has_begun = false;
    for &class in classes {
        for cgroup in arriving.clone() {
            let queue = cgroup.cache.queue(ctx.index(), class);
            let Some(queue) = queue.filter(|_| ctx.slots().is_none() || !cgroup.is_complete())
            else {
                continue;
            };
            for group in queue.groups().filter(|g| g.state() == State::Inactive) {
                if !core::mem::replace(&mut has_begun, true) && !begin(ctx) {
                    return Ok(());
                }
                add(ctx, group)?;
            }
        }
    }
    ctx.count(Stat::CgroupCacheHits, has_begun.into());
    ctx.count(Stat::GroupsKept, left.kept);
    Ok(())
}

#[inline(always)]
fn add<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> Result<(), Full> {
    if group.is_exclusive() {
        return Err(Full::Exclusive);
    }
    may_add(ctx, group)?;
    let is_on = try_sched_in(ctx, group) == State::Active;
    is_on.then_some(()).ok_or(Full::AddFailed)
}
