// SPDX-License-Identifier: GPL-2.0

/// The wrong calls, in the order of the tables in `misuse.c`, which also opens the groups.
mod misuse {
    use super::{Leader, SchedCtx};
    use crate::{
        bindings::*,
        policy::{
            index::group::{Class, Group, State},
            sched::ops::PmuOps,
        },
    };
    use core::ptr::null_mut;
    use kernel::sync::atomic::{Atomic, Relaxed};

    /// A group of a task on the other CPU, and what that CPU has for the PMU.
    static REMOTE: Atomic<usize> = Atomic::new(0);
    static REMOTE_CPC: Atomic<usize> = Atomic::new(0);
    static mut EMPTY: core::mem::MaybeUninit<perf_event_context> = core::mem::MaybeUninit::zeroed();

    /// The group whose `sig_data`, which perf ignores in these, is `label`.
    fn labelled<'a>(ctx: &SchedCtx<'a>, label: u8) -> *mut perf_event {
        let context = ctx.epc.context();
        let mut groups = Class::BOTH
            .into_iter()
            .flat_map(|class| context.groups(class));
        let group = groups.find(|group| field!(group.event(), attr.sig_data) == u64::from(label));
        group.map_or(null_mut(), Leader::as_ptr)
    }

    pub(super) fn make_wrong_call<'a>(ctx: &SchedCtx<'a>, group: Leader<'a>) {
        let (cpc, cpuctx) = (
            ctx.epc.cpc().raw.as_ptr(),
            ctx.epc.cpc().cpuctx().raw.as_ptr(),
        );
        if ctx.is_task() {
            REMOTE.store(group.as_ptr() as usize, Relaxed);
            REMOTE_CPC.store(cpc as usize, Relaxed);
            return;
        }
        let [on, off, next, unlike, foreign, foreign_pinned] =
            b"PONUFG".map(|label| labelled(ctx, label));
        if group.as_ptr() != next || group.state() != State::Inactive {
            return;
        }
        let (remote, pmu) = (
            REMOTE.load(Relaxed) as *mut perf_event,
            field!(ctx.epc, pmu),
        );
        // SAFETY: Not at all. The test keeps the events open, and the core must do the rest.
        unsafe {
            let sibling = (*on).sibling_list.next;
            let sibling = sibling.byte_sub(core::mem::offset_of!(perf_event, sibling_list));
            let with_pmu_enabled = |call: &dyn Fn()| {
                let depth = (*cpc).pmu_disable_count;
                (0..depth).for_each(|_| perf_pmu_enable(pmu));
                call();
                (0..depth).for_each(|_| perf_pmu_disable(pmu));
            };
            let outside_batch = |call: &dyn Fn()| {
                let depth = core::mem::take(&mut (*cpc).batch_depth);
                with_pmu_enabled(call);
                (*cpc).batch_depth = depth;
            };
            let (busy, free) = ((*on).share.slot.into(), PERF_SHARED_SLOTS - 1);
            let subscribe = |event| _ = perf_hook_group_subscribe(event);
            let start = |slot, event| _ = perf_hook_counter_start(slot, event);
            let add = |event| _ = perf_hook_group_sched_in(event);
            let hand_over = |from, to| _ = perf_hook_group_try_handover(from, to);
            match ctx.settings().task_share() {
                1 => add(off),
                2 => add(on),
                3 => add(sibling.cast()),
                4 => add(remote),
                5 => add(foreign),
                6 => with_pmu_enabled(&|| add(next)),
                7 => perf_hook_group_sched_out(sibling.cast()),
                8 => perf_hook_group_sched_out(remote),
                9 => with_pmu_enabled(&|| perf_hook_group_sched_out(on)),
                10 => perf_hook_group_error(next),
                11 => perf_hook_group_error(on),
                12 => perf_hook_group_error(remote),
                13 => perf_hook_group_error(foreign_pinned),
                14 => hand_over(next, unlike),
                15 => hand_over(sibling.cast(), next),
                16 => hand_over(on, on),
                17 => hand_over(on, off),
                18 => hand_over(on, foreign_pinned),
                19 => perf_hook_group_handover(on, unlike),
                20 => _ = perf_hook_enter_cgroup(cpuctx, (*foreign).cgrp),
                21 => _ = perf_hook_begin_walk((*remote).pmu_ctx, 0),
                22 => perf_hook_update_time(cpuctx, (*remote).ctx),
                23 => perf_hook_group_update_userpage(sibling.cast()),
                24 => perf_hook_start_timer(REMOTE_CPC.load(Relaxed) as *mut perf_cpu_pmu_context),
                25 => perf_hook_request_adopt((&raw mut EMPTY).cast()),
                26 => subscribe(next),
                // From here on, counters are shared.
                27 => subscribe(on),
                28 => subscribe(remote),
                29 => subscribe(foreign),
                30 => outside_batch(&|| subscribe(next)),
                31 => start(free, on),
                32 => start(free, remote),
                33 => start(busy, unlike),
                34 => start(PERF_SHARED_SLOTS, unlike),
                35 => outside_batch(&|| start(free, unlike)),
                36 => perf_hook_counter_stop(busy),
                37 => perf_hook_counter_stop(free),
                38 => perf_hook_counter_stop(u32::BITS + busy),
                39 => outside_batch(&|| _ = perf_hook_counters_move()),
                40 => outside_batch(&|| perf_hook_batch_end(cpc)),
                41 => outside_batch(&|| perf_hook_group_sched_out(on)),
                42 => perf_hook_group_handover(on, next),
                43 => [free, free - 1]
                    .into_iter()
                    .for_each(|slot| start(slot, unlike)),
                // No call: the one pinned group vanishes from the core's list.
                100 => {
                    let (head, entry) = ((*on).active_list.next, &raw mut (*on).active_list);
                    for node in [head, entry] {
                        ((*node).next, (*node).prev) = (node, node);
                    }
                }
                _ => {}
            }
        }
    }
}
