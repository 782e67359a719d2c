// SPDX-License-Identifier: GPL-2.0

//! Connects the core's hooks to the index and the policies.

use crate::{
    adopt,
    control::settings,
    failure::{self, injected, Hook},
    perf::{
        cgroup::Cgroup,
        context::Context,
        cpu::Cpu,
        event::Event,
        files::Text,
        hooks::{count, Scheduler, Timer},
        leader::Leader,
        pmu::{Pmu, Share, Walk},
    },
    policy::{
        context::PmuContext,
        group::{self, Class, Group},
        index::Fault,
        inherit,
        mixed::{self, Joining, Placement},
        schedule,
        stat::Stat,
        switch,
    },
    report,
};

pub(crate) struct RustScheduler;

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
#[inline(always)]
fn verify_active(walk: &Walk<'_>) {
    if walk.settings().check() {
        failure::check(adopt::verify_active(walk.share.context()));
    }
}

#[inline(always)]
fn insert(group: Leader<'_>) -> Result<(), Fault> {
    group.index().insert(group)?;
    verify(group.event().context(), 0)
}

#[inline(never)]
fn add<'a>(ctx: Context<'a>, group: Option<Leader<'a>>) {
    let (false, Some(group)) = (injected(Hook::EventAdd), group) else {
        return;
    };
    if ctx.is_adopted() {
        failure::check(insert(group));
    } else if ctx.event_count() == 1 {
        adopt::step(ctx);
    }
}

/// Runs `work` on the CPU's and the task's share of `pmu`, with their clocks up to date.
fn with_shares<'a, R>(
    pmu: Pmu<'a>,
    work: impl FnOnce(Option<&Walk<'a>>, Option<&Walk<'a>>) -> R,
) -> Option<R> {
    // A CPU's context is not running until one of its groups could.
    let cpu = pmu.cpu_share().filter(|cpu| cpu.context().is_running());
    let shares = [cpu, pmu.task_share()];
    if !shares
        .iter()
        .flatten()
        .all(|share| adopt::ensure(share.context()))
    {
        return None;
    }
    let settings = settings();
    let [cpu, task] = shares.map(|share| {
        pmu.1.update_time(share?.context());
        Some(share?.schedule(settings, 0))
    });
    let result = work(cpu.as_ref(), task.as_ref());
    cpu.iter().for_each(note_displaced);
    for share in shares.iter().flatten() {
        failure::check(verify(share.context(), 0));
    }
    Some(result)
}

/// If the CPU's groups wait while the task's hold counters, they get those when the task leaves.
#[inline(always)]
fn note_displaced(cpu: &Walk<'_>) {
    let pmu = cpu.share.1;
    if cpu.is_waiting() && pmu.task_share().is_some_and(Share::is_active) {
        pmu.1.refill_after_task();
    }
}

#[cold]
fn sched_in_ahead(task: &Walk<'_>, flags: u32) {
    let pmu = task.share.1;
    let Some(cpu) = pmu.cpu_share().filter(|cpu| adopt::ensure(cpu.context())) else {
        return schedule::sched_in_rarely(task, Class::Flexible);
    };
    pmu.1.update_time(cpu.context());
    let cpu = cpu.schedule(task.settings(), flags);
    schedule::sched_in_ahead(&cpu, task);
    note_displaced(&cpu);
}

impl Scheduler for RustScheduler {
    fn fault(fault: Fault) {
        failure::check(Err(fault));
    }

    fn breached() {
        failure::breached();
    }

    #[inline(always)]
    fn event_add<'a>(event: Event<'a>, group: Option<Leader<'a>>) {
        let is_usual = event.context().is_adopted() && event.is_inherited();
        // In checking mode `inherit_done` looks at what was appended.
        if !(is_usual && group.is_some_and(inherit::append)) {
            add(event.context(), group);
        }
    }

    #[inline(never)]
    fn event_del<'a>(event: Event<'a>, group: Option<Leader<'a>>) {
        if let (false, Some(group)) = (injected(Hook::EventDel), group) {
            let removed = group.index().remove(group);
            failure::check(removed.and_then(|()| verify(event.context(), 1)));
        }
    }

    fn group_add(group: Leader<'_>) {
        track(Hook::GroupAdd, group.event().context(), || {
            if schedule::promoted(group, settings()) {
                group.ask_for_turn();
            }
            insert(group)
        });
    }

    fn group_change(group: Leader<'_>) {
        let ctx = group.event().context();
        let indexed = ctx.is_adopted() || ctx.is_adopting_groups() && group.is_linked();
        if !injected(Hook::GroupChange) && indexed {
            failure::check(group.index().update(group));
        }
    }

    fn adopt(ctx: Context<'_>) -> bool {
        !injected(Hook::Adopt) && adopt::step(ctx)
    }

    #[inline(always)]
    fn inherit(child: Leader<'_>, parent_ticket: impl FnOnce() -> u64) {
        if !injected(Hook::Inherit) && inherit::keeps_order(child, settings()) {
            inherit::copy_ticket(child, parent_ticket());
        }
    }

    fn inherit_done(child: Context<'_>) {
        track(Hook::InheritDone, child, || {
            let birth = child.count_birth();
            child
                .indexes()
                .for_each(|index| inherit::finish(index, settings(), birth));
            count(child, Stat::ContextsInherited);
            verify(child, 0)
        });
    }

    fn times_swapped<'a>(a: Event<'a>, b: Event<'a>) {
        let leading = |event: Event<'a>| event.leader().filter(|leader| leader.event() == event);
        if let (false, Some(a), Some(b)) = (injected(Hook::TimesSwapped), leading(a), leading(b)) {
            group::times_swapped(a, b);
        }
    }

    #[inline(always)]
    fn sched_in(share: Share<'_>, class: Class, flags: u32) -> bool {
        if injected(Hook::SchedIn) || !adopt::ensure(share.context()) {
            return false;
        }
        let walk = share.schedule(settings(), flags);
        if schedule::overtakes(&walk, class) {
            sched_in_ahead(&walk, flags);
        } else {
            schedule::sched_in(&walk, class);
        }
        if !walk.is_task() {
            note_displaced(&walk);
        }
        verify_active(&walk);
        share.trace_sched_in(class);
        true
    }

    fn rotate(pmu: Pmu<'_>) -> Option<Timer> {
        if injected(Hook::Rotate) {
            return None;
        }
        let next = with_shares(pmu, schedule::rotate)?;
        pmu.trace_rotate(next);
        Some(next.map_or(Timer::Stop, Timer::ExpireIn))
    }

    fn place<'a>(share: Share<'a>, group: Leader<'a>) -> bool {
        if injected(Hook::Place) || !adopt::ensure(share.context()) {
            return false;
        }
        let (walk, event) = (share.schedule(settings(), 0), group.event());
        let runs_here = group.cpu().is_none_or(|cpu| cpu == walk.cpu())
            && event.cgroup().is_none_or(|cgroup| cgroup.is_running(event));
        let done = schedule::place(&walk, group, runs_here);
        if done && !walk.is_task() {
            note_displaced(&walk);
        }
        verify_active(&walk);
        done
    }

    fn refill(pmu: Pmu<'_>) {
        if !injected(Hook::Refill) && schedule::refills(settings()) {
            with_shares(pmu, schedule::refill);
        }
    }

    #[inline(always)]
    fn task_left(asked: bool) -> bool {
        !injected(Hook::TaskLeft) && asked
    }

    #[inline(always)]
    fn cgroup_switch<'a>(cpu: Cpu<'a>, next: Cgroup<'a>) -> bool {
        if injected(Hook::CgroupSwitch) || !adopt::ensure(cpu.context()) {
            return false;
        }
        let Some((previous, common)) = cpu.enter(next) else {
            return false;
        };
        for share in cpu.cgroup_shares() {
            let walk = share.schedule(settings(), 0);
            let way = switch::switch(
                &walk,
                previous.homes(Some(common)),
                next.homes(Some(common)),
            );
            verify_active(&walk);
            share.1.trace_cgroup_switch(next, way);
        }
        true
    }

    fn group_pmu(joining: Joining) -> Option<(Placement, Option<Stat>)> {
        let placement = mixed::place(joining);
        let stat = match placement {
            Placement::Own => None,
            Placement::Join => Some(Stat::MixedJoined),
            Placement::MoveGroup => Some(Stat::MixedMoved),
            Placement::Refuse => Some(Stat::MixedRefused),
        };
        (!injected(Hook::GroupPmu)).then_some((placement, stat))
    }

    fn side_band() -> bool {
        !injected(Hook::SideBand)
    }

    fn show(event: Event<'_>, out: &mut Text<'_>) {
        if !injected(Hook::Show) {
            // The text cannot fail to be written.
            let _ = report::fdinfo(event, out);
        }
    }
}
