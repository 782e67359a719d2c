// SPDX-License-Identifier: GPL-2.0

/// Offers the counters of each group whose cgroup has left to the arriving groups of its class.
/// Returns whether that was the whole switch.
fn hand_over<'a>(
    ctx: &SchedCtx<'a>,
    arriving: impl cgroup_switch::Cgroups<'a, Leader<'a>>,
) -> bool {
    if ctx.rotate_necessary() {
        return false;
    }
    let waits = |group: Leader<'a>| group.state() == group::State::Inactive;
    let (mut has_handed, mut is_done) = (false, true);
    for class in Class::BOTH {
        let mut queues = (arriving.clone()).filter_map(|it| it.cache.queue(ctx.index(), class));
        for from in ctx.active(class).filter(|group| group.cgroup_has_left()) {
            // SAFETY: The groups are valid and their context locked. The core checks the rest.
            let takes = |to: Leader<'a>| unsafe {
                waits(to)
                    && crate::bindings::perf_hook_group_try_handover(from.as_ptr(), to.as_ptr())
            };
            let is_taken = queues.clone().any(|queue| queue.groups().any(takes));
            ctx.count(Stat::GroupsHandedOver, is_taken.into());
            has_handed |= is_taken;
            is_done &= is_taken;
        }
        is_done &= !queues.any(|queue| queue.groups().any(waits));
    }
    ctx.count(Stat::CgroupSwitchesFast, (has_handed && is_done).into());
    has_handed && is_done
}
