// SPDX-License-Identifier: GPL-2.0

//! A cgroup switch on a PMU that has no counters to program: each new event takes an old one's place.

use super::Cgroups;
use crate::policy::{
    index::group::{end_wait, Class, Group, State},
    sched::ops::PmuOps,
    stat::Stat,
};

/// Returns whether that was the whole switch.
#[inline(always)]
pub(super) fn replace<'a, C: PmuOps<'a>>(ctx: &C, arriving: impl Cgroups<'a, C::Group>) -> bool {
    let index = ctx.index();
    if index.unsettled.get() || index.has_pinned() || ctx.rotate_necessary() {
        return false;
    }
    let mut leaving = ctx
        .active(Class::Flexible)
        .filter(|it| it.cgroup_has_left());
    for queue in arriving.filter_map(|cgroup| cgroup.cache.queue(index, Class::Flexible)) {
        for group in queue.groups().filter(|it| it.state() == State::Inactive) {
            if !leaving.next().is_some_and(|old| ctx.replace(old, group)) {
                return false;
            }
            ctx.count(Stat::GroupsPlaced, 1);
            end_wait(group);
        }
    }
    leaving.next().is_none()
}
