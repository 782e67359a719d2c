// SPDX-License-Identifier: GPL-2.0

//! What each hook does, in safe code. `false` and `None` decline, and let the core do the work.

use super::{
    adopt,
    failure::{self, injected, Hook},
    report,
    settings::settings,
};
use crate::{
    perf::{
        cgroup::Cgroup,
        context::Context,
        cpu_context::CpuContext,
        event::Event,
        leader::Leader,
        pmu_context::{CpuPmuContext, PmuContext},
        sched_ctx::SchedCtx,
    },
    policy::{
        index::{
            group::{self, Class, Group},
            Fault,
        },
        sched::{
            self as policy, cgroup_switch, inherit,
            mixed::{self, Joining, Placement},
            ops::PmuOps,
        },
        stat::Stat,
    },
    sys::files::Text,
};

/// What to do with the multiplexing timer.
pub(super) enum Timer {
    ExpireIn(u64),
    Stop,
}

/// Applies `change` if `ctx` is indexed, and falls back to C if that goes wrong.
#[inline(always)]
fn track(hook: Hook, ctx: Context<'_>, change: impl FnOnce() -> Result<(), Fault>) {
    if !injected(hook) {
        failure::check(
            adopt::tracks(ctx).and_then(|tracked| if tracked { change() } else { Ok(()) }),
        );
    }
}

#[inline(always)]
fn verify(ctx: Context<'_>, leaving: usize) -> Result<(), Fault> {
    if settings().check() {
        adopt::verify(ctx, leaving)?;
    }
    Ok(())
}

/// For the hooks that move no group within the index.
fn verify_active(sched_ctx: &SchedCtx<'_>) {
    if sched_ctx.settings().check() {
        failure::check(adopt::verify_active(sched_ctx.epc().context()));
    }
}

#[inline(never)]
fn add<'a>(ctx: Context<'a>, group: Option<Leader<'a>>) {
    let (false, Some(group)) = (injected(Hook::EventAdd), group) else {
        return;
    };
    if ctx.is_adopted() {
        failure::check(group.index().insert(group).and_then(|()| verify(ctx, 0)));
    } else if ctx.event_count() == 1 {
        adopt::step(ctx);
    }
}

/// Runs `work` on the CPU's and the task's context for the PMU, with their clocks up to date.
#[inline(always)]
fn with_contexts<'a, R>(
    cpc: CpuPmuContext<'a>,
    work: impl FnOnce(Option<&SchedCtx<'a>>, Option<&SchedCtx<'a>>) -> R,
) -> Option<R> {
    let epcs = [cpc.cpu_epc(), cpc.task_epc()];
    if !epcs
        .iter()
        .flatten()
        .all(|epc| adopt::ensure(epc.context()))
    {
        return None;
    }
    let settings = settings();
    let [cpu, task] = epcs.map(|epc| {
        cpc.cpuctx().update_time(epc?.context());
        Some(SchedCtx::new(epc?, settings, 0))
    });
    let result = work(cpu.as_ref(), task.as_ref());
    cpu.iter().for_each(|cpu| note_displaced(cpu, false));
    for epc in epcs.iter().flatten() {
        failure::check(verify(epc.context(), 0));
    }
    Some(result)
}

/// If the CPU's groups wait while the task's hold counters, they get those when the task leaves.
#[inline(always)]
fn note_displaced(cpu: &SchedCtx<'_>, at_switch: bool) {
    if policy::refills_after_task(cpu, at_switch) {
        cpu.epc().cpc().cpuctx().refill_after_task();
    }
}

/// The CPU's context for the PMU of `task`, with its clocks up to date.
fn cpu_beside<'a>(task: &SchedCtx<'a>, flags: u32) -> Option<SchedCtx<'a>> {
    let cpc = task.epc().cpc();
    let cpu = cpc.cpu_epc().filter(|cpu| adopt::ensure(cpu.context()))?;
    cpc.cpuctx().update_time(cpu.context());
    Some(SchedCtx::new(cpu, task.settings(), flags))
}

#[cold]
fn make_room(task: &SchedCtx<'_>, flags: u32) {
    if let Some(cpu) = cpu_beside(task, flags).filter(|cpu| policy::make_room(cpu, task)) {
        note_displaced(&cpu, true);
    }
}

#[cold]
fn sched_in_ahead(task: &SchedCtx<'_>, flags: u32) {
    let Some(cpu) = cpu_beside(task, flags) else {
        return policy::sched_in_rarely(task, Class::Flexible);
    };
    policy::sched_in_ahead(&cpu, task);
    note_displaced(&cpu, true);
}

/// Returns whether that is all there is to do for a `copy` that has entered an adopted context.
pub(super) fn defer(copy: Leader<'_>) -> bool {
    inherit::defer(copy, settings())
}

/// `group` is the one that `event` leads, if any.
pub(super) fn event_add<'a>(event: Event<'a>, group: Option<Leader<'a>>) {
    let is_usual = event.context().is_adopted() && event.is_inherited();
    // In checking mode `inherit_done` looks at what was appended.
    if !(is_usual && group.is_some_and(|group| inherit::append(group, settings()))) {
        add(event.context(), group);
    }
}

/// Only for an adopted context.
#[inline(never)]
pub(super) fn event_del<'a>(event: Event<'a>, group: Option<Leader<'a>>) {
    if let (false, Some(group)) = (injected(Hook::EventDel), group) {
        let removed = group.index().remove(group);
        failure::check(removed.and_then(|()| verify(event.context(), 1)));
    }
}

pub(super) fn group_add(group: Leader<'_>) {
    track(Hook::GroupAdd, group.event().context(), || {
        if let Some(ns) = policy::promoted(group, settings()) {
            group.ask_for_turn(ns);
        }
        // Its old group is half taken apart, so the check waits for the `event_del` that follows.
        group.index().insert(group)
    });
}

pub(super) fn group_change(group: Leader<'_>) {
    let ctx = group.event().context();
    let indexed = ctx.is_adopted() || ctx.is_adopting_groups() && group.is_linked();
    if !injected(Hook::GroupChange) && indexed {
        failure::check(group.index().update(group));
    }
}

/// Returns whether there is more to do.
pub(super) fn adopt(ctx: Context<'_>) -> bool {
    !injected(Hook::Adopt) && adopt::step(ctx)
}

#[inline(always)]
pub(super) fn inherit(child: Leader<'_>, parent_index: impl FnOnce() -> u64) {
    if !injected(Hook::Inherit) && inherit::keeps_order(child, settings()) {
        inherit::copy_group_index(child, parent_index());
    }
}

pub(super) fn inherit_done(child: Context<'_>) {
    track(Hook::InheritDone, child, || {
        let birth = child.count_birth();
        child
            .indexes()
            .for_each(|index| inherit::finish(index, settings(), birth));
        child.count(Stat::ContextsInherited);
        verify(child, 0)
    });
}

pub(super) fn times_swapped<'a>(a: Event<'a>, b: Event<'a>) {
    let leading = |event: Event<'a>| event.leader().filter(|leader| leader.event() == event);
    if let (false, Some(a), Some(b)) = (injected(Hook::TimesSwapped), leading(a), leading(b)) {
        group::times_swapped(a, b);
    }
}

#[inline(always)]
pub(super) fn sched_in(epc: PmuContext<'_>, class: Class, flags: u32) -> bool {
    if injected(Hook::SchedIn) || !adopt::ensure(epc.context()) {
        return false;
    }
    let sched_ctx = SchedCtx::new(epc, settings(), flags);
    if policy::overtakes(&sched_ctx, class) {
        sched_in_ahead(&sched_ctx, flags);
    } else {
        policy::sched_in(&sched_ctx, class);
        if policy::wants_room(&sched_ctx, class) {
            make_room(&sched_ctx, flags);
        }
    }
    if !sched_ctx.is_task() && class == Class::Flexible {
        note_displaced(&sched_ctx, true);
    }
    verify_active(&sched_ctx);
    epc.trace_sched_in(class);
    true
}

pub(super) fn rotate(cpc: CpuPmuContext<'_>) -> Option<Timer> {
    if injected(Hook::Rotate) {
        return None;
    }
    let next = with_contexts(cpc, policy::rotate)?;
    cpc.trace_rotate(next);
    Some(next.map_or(Timer::Stop, Timer::ExpireIn))
}

pub(super) fn place<'a>(epc: PmuContext<'a>, group: Leader<'a>) -> bool {
    if injected(Hook::Place) || !adopt::ensure(epc.context()) {
        return false;
    }
    let (sched_ctx, event) = (SchedCtx::new(epc, settings(), 0), group.event());
    let runs_here = group.cpu().is_none_or(|cpu| cpu == sched_ctx.cpu())
        && event.cgroup().is_none_or(|cgroup| cgroup.is_running(event));
    let done = policy::place(&sched_ctx, group, runs_here);
    if done && !sched_ctx.is_task() {
        note_displaced(&sched_ctx, false);
    }
    verify_active(&sched_ctx);
    done
}

pub(super) fn refill(cpc: CpuPmuContext<'_>) {
    if !injected(Hook::Refill) && policy::refills(settings()) {
        with_contexts(cpc, policy::refill);
    }
}

/// Returns whether `refill` is due. `asked` is what [`note_displaced`] has left.
pub(super) fn task_left(asked: bool) -> bool {
    !injected(Hook::TaskLeft) && asked
}

#[inline(always)]
pub(super) fn cgroup_switch<'a>(cpuctx: CpuContext<'a>, next: Cgroup<'a>) -> bool {
    if injected(Hook::CgroupSwitch) || !adopt::ensure(cpuctx.context()) {
        return false;
    }
    let Some((previous, common)) = cpuctx.enter(next) else {
        return false;
    };
    for epc in cpuctx.cgroup_epcs() {
        let sched_ctx = SchedCtx::new(epc, settings(), 0);
        let [leaving, arriving] = [previous, next].map(|side| side.with_groups(Some(common)));
        let way = cgroup_switch::switch(&sched_ctx, leaving, arriving);
        epc.cpc().trace_cgroup_switch(next, way);
        note_displaced(&sched_ctx, false);
        verify_active(&sched_ctx);
    }
    true
}

pub(super) fn group_pmu(joining: Joining) -> Option<(Placement, Option<Stat>)> {
    let placement = mixed::place(joining);
    let stat = match placement {
        Placement::Own => None,
        Placement::Join => Some(Stat::MixedJoined),
        Placement::MoveGroup => Some(Stat::MixedMoved),
        Placement::Refuse => Some(Stat::MixedRefused),
    };
    (!injected(Hook::GroupPmu)).then_some((placement, stat))
}

pub(super) fn side_band() -> bool {
    !injected(Hook::SideBand)
}

pub(super) fn show(event: Event<'_>, out: &mut Text<'_>) {
    if !injected(Hook::Show) {
        // The text cannot fail to be written.
        let _ = report::fdinfo(event, out);
    }
}
