// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch while no group waits: the old cgroups' groups go off, and the new ones' on.

use super::{may_add, take_off_leaving, Cgroups, Full};
use crate::policy::{
    index::group::{Class, Group, State},
    sched::{
        ops::{begin, PmuOps},
        program::{note_attempt, put_on, put_on_anew},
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
                add(ctx, group, cgroup.is_disturbed.get())?;
            }
        }
    }
    ctx.count(Stat::CgroupCacheHits, has_begun.into());
    ctx.count(Stat::GroupsKept, left.kept);
    Ok(())
}

/// If the cgroup `is_disturbed`, it has mostly lost a counter, and a large group is likely to lack that.
#[inline(always)]
fn add<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group, is_disturbed: bool) -> Result<(), Full> {
    if group.is_exclusive() {
        return Err(Full::Exclusive);
    }
    may_add(ctx, group)?;
    let is_on = match is_disturbed && group.size.get() > 1 {
        true => put_on_anew(ctx, group),
        false => put_on(ctx, group),
    };
    let is_on = note_attempt(ctx, group, is_on) == State::Active;
    is_on.then_some(()).ok_or(Full::AddFailed)
}
