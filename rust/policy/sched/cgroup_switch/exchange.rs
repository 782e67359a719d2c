// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch while no group waits: the old cgroups' groups go off, and the new ones' on.

use super::{count_kept, hand_over, may_add, Caches, Full};
use crate::policy::{
    index::group::{Class, Group, State},
    sched::ops::{try_sched_in, PmuOps},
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
                None => reprograms = true,
            }
            false
        });
    }
    let waits = |&class: &Class| find(ctx, &arriving, (class, State::Inactive), |_| true).is_some();
    let mut result = Ok(());
    if (reprograms || classes.iter().any(waits)) && ctx.begin_walk() {
        ctx.with_pmu_disabled(|| {
            for &class in classes.iter().filter(|_| reprograms) {
                find(ctx, &leaving, (class, State::Active), |old| {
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

#[inline(always)]
fn add<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> Result<(), Full> {
    if group.is_exclusive() {
        return Err(Full::Exclusive);
    }
    may_add(ctx, group)?;
    let is_on = try_sched_in(ctx, group) == State::Active;
    is_on.then_some(()).ok_or(Full::AddFailed)
}
