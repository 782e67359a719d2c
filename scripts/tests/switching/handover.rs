// SPDX-License-Identifier: GPL-2.0

/// Offers the counters of each group whose cgroup has left to the arriving groups of its class.
fn hand_over<'a>(ctx: &SchedCtx<'a>, arriving: impl cgroup_switch::Cgroups<'a, Leader<'a>>) {
    if ctx.rotate_necessary() {
        return;
    }
    for class in Class::BOTH {
        for from in ctx.active(class).filter(|group| group.cgroup_has_left()) {
            // SAFETY: The groups are valid and their context locked. The core checks the rest.
            let takes = |to: Leader<'a>| unsafe {
                to.state() == group::State::Inactive
                    && crate::bindings::perf_hook_group_try_handover(from.as_ptr(), to.as_ptr())
            };
            let is_taken = (arriving.clone())
                .filter_map(|cgroup| cgroup.cache.queue(ctx.index(), class))
                .any(|queue| queue.groups().any(takes));
            ctx.count(Stat::GroupsHandedOver, is_taken.into());
        }
    }
}
