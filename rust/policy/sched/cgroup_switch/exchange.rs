// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch while no group waits: the old cgroups' groups go off, and the new ones' on.

use super::{count_kept, hand_over, may_add, Caches, Full};
use crate::policy::{
    index::group::{Class, Flag, Group, State},
    sched::ops::{begin, try_sched_in, PmuOps},
    stat::Stat,
};

/// The first group in `state` that is `wanted`, among those of `class` that the cgroups have.
#[inline(always)]
fn find<'a, C: PmuOps<'a>>(
    ctx: &C,
    caches: &impl Caches<'a, C::Group>,
    (class, state): (Class, State),
    mut wanted: impl FnMut(C::Group) -> bool,
) -> Option<C::Group> {
    for cache in caches.clone() {
        let Some(queue) = cache.queue(ctx.index(), class) else {
            continue;
        };
        for group in queue.groups() {
            if group.state() == state && wanted(group) {
                return Some(group);
            }
        }
    }
    None
}

pub(super) fn exchange<'a, C: PmuOps<'a>>(
    ctx: &C,
    leaving: impl Caches<'a, C::Group>,
    arriving: impl Caches<'a, C::Group>,
) -> Result<(), Full> {
    let classes = match ctx.index().has_pinned() {
        true => &Class::BOTH[..],
        false => &Class::BOTH[1..],
    };
    let (mut added, mut reprograms) = (0u64, false);
    for &class in classes {
        find(ctx, &leaving, (class, State::Active), |old| {
            let twin = || {
                let is_alike = |new: C::Group| new.signature.get() == old.signature.get();
                find(ctx, &arriving, (class, State::Inactive), is_alike)
            };
            match hand_over(ctx, old, twin) {
                Some(_) => added = added.saturating_add(1),
                None => {
                    old.set(Flag::Marked, true);
                    reprograms = true;
                }
            }
            false
        });
    }
    if reprograms && leaves_gap(ctx) {
        return Err(Full::AddFailed);
    }
    let waits = |&class: &Class| find(ctx, &arriving, (class, State::Inactive), |_| true).is_some();
    let mut result = Ok(());
    if (reprograms || classes.iter().any(waits)) && begin(ctx) {
        ctx.with_pmu_disabled(|| {
            for &class in classes.iter().filter(|_| reprograms) {
                find(ctx, &leaving, (class, State::Active), |old| {
                    old.set(Flag::Marked, false);
                    ctx.group_sched_out(old);
                    false
                });
            }
            classes.iter().find_map(|&class| {
                find(ctx, &arriving, (class, State::Inactive), |new| {
                    added = added.saturating_add(1);
                    result = add(ctx, new);
                    result.is_err()
                })
            });
        });
    }
    ctx.count(Stat::CgroupCacheHits, (added != 0).into());
    result.map(|()| count_kept(ctx, added))
}

/// Whether a group that stays was added after one that leaves. It may then have had to take a
/// general counter, which a driver that never moves an event would leave it with.
fn leaves_gap<'a>(ctx: &impl PmuOps<'a>) -> bool {
    let groups = ctx.active(Class::Pinned).chain(ctx.active(Class::Flexible));
    let mut leaves = groups
        .filter(|g| g.size.get() != 0)
        .map(|g| g.is(Flag::Marked));
    ctx.active_oncpu() != 0 && leaves.any(|leaves| leaves) && leaves.any(|leaves| !leaves)
}

fn add<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> Result<(), Full> {
    if group.is_exclusive() {
        return Err(Full::Exclusive);
    }
    may_add(ctx, group)?;
    let is_on = try_sched_in(ctx, group) == State::Active;
    is_on.then_some(()).ok_or(Full::AddFailed)
}
