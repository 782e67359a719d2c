// SPDX-License-Identifier: GPL-2.0

//! The `fair` policy: the most owed group first, a whole PMU at a time, and no counter left idle.
//!
//! [`credit`] keeps the accounts, [`turn`] says when, [`fill`] chooses the groups, and [`leftover`]
//! keeps the task from getting less than under C, as [`calm`] does the CPU-wide groups. This file
//! answers the core's calls with them.

pub(super) mod calm;
mod core_order;
pub(super) mod credit;
pub(super) mod fill;
pub(super) mod leftover;
pub(super) mod turn;

use super::{
    merge::Merge,
    ops::{
        begin, for_each_queue, is_empty, is_unchanged, leave_waiting, note_no_room, sched_out_all,
        PmuOps,
    },
    plan::{occupants, occupants_on_arrival, Plan},
    program::put_all_on,
    slots::Slots,
};
use crate::policy::{
    index::{
        group::{coarse, Class, Coarse, Flag, Group, State},
        queue::Mark,
        Fault, View,
    },
    settings::Policy,
    stat::Stat,
};
use fill::{fill, serve, serve_anew, Purpose};
use turn::{since, task_goes_first, Interval, Turn, SHORTEST};

/// Adds the groups of a context in which none has had to wait, so that there are no accounts to
/// keep. Returns `false` at the first one that needs more thought.
#[inline(always)]
fn sched_in_all<'a>(ctx: &impl PmuOps<'a>) -> bool {
    let (mut may_run, mut all_on) = (None, true);
    for_each_queue(ctx, Class::Flexible, |_, queue| {
        if all_on && *may_run.get_or_insert_with(|| begin(ctx)) {
            all_on = !ctx.is_exclusive() && put_all_on(ctx, queue);
        }
    });
    all_on
}

/// Places flexible groups at a switch.
#[inline(always)]
pub(super) fn walk<'a>(ctx: &impl PmuOps<'a>) {
    if ctx.index().contended.get() || !sched_in_all(ctx) {
        contend(ctx);
    }
}

/// The timer may never find a brief task or cgroup running, so turns also end as it arrives.
#[inline(always)]
fn contend<'a>(ctx: &impl PmuOps<'a>) {
    if !is_empty(ctx) && ctx.is_task() {
        if let Some(group) = ctx.index().sole_group(ctx.cpu()) {
            return offer(ctx, group);
        }
    }
    let turn = Turn::NONE.and(ctx);
    if !turn.has_queues() || !begin(ctx) {
        return;
    }
    let is_over = (turn.left == 0 || ctx.index().is_turn_cut.get()) && ctx.index().contended.get();
    let ended = is_over.then(|| end_turn(ctx, turn.length)).flatten();
    fill(ctx, &mut occupants_on_arrival(ctx), Purpose::Arrival);
    if let Some(ended) = ended {
        credit::balance(ctx, ended.lead, ended.length);
    }
    turn.set_timer(ctx);
}

/// Places the only group that a task has here. There is nothing to choose, and asking the driver
/// costs less than a table of the CPU's groups.
fn offer<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) {
    if !begin(ctx) || group.state() != State::Inactive {
        return;
    }
    let serve = || match ctx.rival_rotate_necessary() {
        true => serve_anew(ctx, group),
        false => serve(ctx, group),
    };
    if ctx.is_exclusive() && group.size.get() != 0 || serve() == State::Inactive {
        if !ctx.rival_is_active() {
            note_no_room(ctx, group);
        }
        if group.is_mapped() {
            ctx.update_user_page(group);
        }
        leave_waiting(ctx);
    }
}

/// A turn that has ended, after which [`credit::balance`] is due.
#[derive(Clone, Copy)]
struct Ended {
    length: Coarse,
    lead: Option<i32>,
}

fn end_turn<'a>(ctx: &impl PmuOps<'a>, length: Coarse) -> Option<Ended> {
    if !turn::may_end(ctx) {
        ctx.count(Stat::RotationsHeld, 1);
        return None;
    }
    let lead = credit::settle(ctx);
    Some(Ended { length, lead })
}

/// Handles the timer. Returns the nanoseconds until the turn is over.
pub(super) fn rotate<'a, C: PmuOps<'a>>(ctx: &C, cpu: Option<&C>, task: Option<&C>) -> u64 {
    let task_first = task.is_some_and(task_goes_first);
    let shares = task.is_some() && ctx.settings().task_share() != 0;
    let competes = cpu.is_some_and(|cpu| {
        cpu.rotate_necessary() || task.is_some_and(|task| leftover::is_hidden_by_sharing(cpu, task))
    });
    let mut turn = Turn::NONE;
    if let Some(cpu) = cpu.filter(|_| shares || competes) {
        turn = turn.and(cpu);
    }
    if let Some(task) = task {
        turn = turn.and(task);
    }
    if let (Some(cpu), Some(task)) = (cpu, task) {
        note_fragments(cpu, task);
    }
    let cpu = cpu.filter(|_| task_first || competes);
    let interval = Interval::of(ctx).length;
    let length = turn.length.min(interval);

    // The stagger takes less than an eighth off a turn.
    let slack = |turn: Coarse| turn / 8;
    // A new task is shown each order soon. Beyond that, haste would skew them towards its cgroup.
    let is_new = task.is_some_and(|task| Turn::NONE.and(task).is_new);
    let core_turn = if is_new { length } else { interval };
    let core_turn = core_turn.saturating_sub(slack(core_turn));
    let core_moved = cpu.is_some_and(|cpu| core_order::on_timer(cpu, core_turn));
    let task_moves = shares || task.is_some() && core_moved;
    if turn.left > slack(length) && !task_moves {
        top_up(cpu, task, Purpose::Turn);
        return turn::ns(turn.left.min(interval));
    }

    match (cpu, task) {
        (Some(cpu), Some(task)) => replan_both(cpu, task, task_first, length),
        (Some(ctx), None) | (None, Some(ctx)) => {
            ctx.count(Stat::TaskFirstIntervals, task_first.into());
            sched_out_all(ctx, Class::Flexible);
            let ended = end_turn(ctx, length);
            replan(ctx, &mut occupants(ctx), ended);
        }
        (None, None) => {}
    }
    match length == interval {
        true => ctx.state().stagger.next(ctx.interval(), ctx.now()),
        false => turn::ns(length),
    }
}

fn note_fragments<'a, C: PmuOps<'a>>(cpu: &C, task: &C) {
    for_each_queue(task, Class::Flexible, |_, queue| {
        if queue.is(Mark::Refused) {
            cpu.index().is_fragmented.set(true);
            cpu.index().unsettled.set(true);
        }
    });
}

/// Chooses the groups for a new turn if one has `ended`, or else for the rest of the old one.
#[inline(always)]
fn replan<'a>(ctx: &impl PmuOps<'a>, plan: &mut Plan, ended: Option<Ended>) {
    if begin(ctx) {
        fill(ctx, plan, Purpose::Turn);
        if let Some(ended) = ended {
            credit::balance(ctx, ended.lead, ended.length);
        }
    }
}

#[inline(never)]
fn replan_both<'a, C: PmuOps<'a>>(cpu: &C, task: &C, task_first: bool, length: Coarse) {
    task.count(Stat::TaskFirstIntervals, task_first.into());
    let [for_task, for_cpu] = [task, cpu].map(|ctx| {
        sched_out_all(ctx, Class::Flexible);
        end_turn(ctx, length)
    });
    if task_first {
        replan(task, &mut occupants(task), for_task);
        replan(cpu, &mut occupants(cpu), for_cpu);
    } else {
        let mut due = 0usize;
        let mut plan = leftover::reserve(cpu, task, |_| due = due.saturating_add(1));
        replan(cpu, &mut plan, for_cpu);
        replan(task, &mut occupants(task), for_task);
        // A plan's room is lost to an exclusive group, and may be after a refusal by the driver.
        if task.rotate_necessary() && task.active(Class::Flexible).take(due).count() < due {
            make_room(cpu, task);
        }
        // The CPU's groups found no room in a PMU that will look the same once the task has left.
        cpu.index().view.set(View::UNKNOWN);
        cpu.state().has_made_room.set(true);
    }
}

/// Takes the least owed of the CPU's groups off, until the task has what C would leave it. Any more
/// that this frees goes by the usual priority. Returns whether the task lacked any of its part.
#[cold]
pub(super) fn make_room<'a, C: PmuOps<'a>>(cpu: &C, task: &C) -> bool {
    core_order::on_arrival(cpu);
    let mut is_due = false;
    let mut plan = leftover::reserve(cpu, task, |group| {
        is_due |= group.state() == State::Inactive;
        group.set(Flag::Marked, group.state() == State::Active);
    });
    for group in task.active(Class::Flexible) {
        if is_due && !group.is(Flag::Marked) && group.size.get() != 0 {
            task.group_sched_out(group);
        }
        group.set(Flag::Marked, false);
    }
    if is_due {
        displace(cpu, &mut plan);
        task.set_rotate_necessary(false);
        replan(task, &mut leftover::rest(cpu, task), None);
        top_up(Some(cpu), Some(task), Purpose::Turn);
        cpu.state().has_made_room.set(true);
    }
    is_due
}

/// Takes off the CPU's groups that `plan` has no room for, up to one that must keep its turn.
fn displace<'a>(cpu: &impl PmuOps<'a>, plan: &mut Plan) {
    // While none waits no turn ends, so a group would seem overdue however long it has run.
    let takes_turns = cpu.rotate_necessary();
    let by_claim = Merge::new(cpu, Class::Flexible, Policy::Fair, drop).map(|(_, group)| group);
    let running = by_claim.filter(|group| group.state() == State::Active && group.size.get() != 0);
    for (rank, group) in (0..=u32::MAX).zip(running) {
        if !group.is_exclusive() && plan.admit(cpu, group) {
            continue;
        }
        // Only the end of a turn would bring an exclusive group back.
        if takes_turns && group.is(Flag::Overdue) || group.is_exclusive() && !turn::may_end(cpu) {
            break;
        }
        cpu.group_sched_out(group);
        cpu.set_rotate_necessary(true);
        // Or those that take its place would keep the turn after the task's cgroup has left.
        if rank == 0 {
            cpu.index().unsettled.set(true);
        }
    }
}

/// Offers the free counters to the groups that wait, within a batch.
#[inline(never)]
fn top_up<'a, C: PmuOps<'a>>(cpu: Option<&C>, task: Option<&C>, purpose: Purpose) {
    let task_first = task.is_some_and(task_goes_first);
    let order = if task_first { [task, cpu] } else { [cpu, task] };
    for &ctx in order.iter().flatten().filter(|ctx| ctx.rotate_necessary()) {
        ctx.set_rotate_necessary(false);
        let plan = &mut occupants(ctx);
        if begin(ctx) {
            fill(ctx, plan, purpose);
        }
    }
}

/// Gives counters that have come free to groups that are waiting.
///
/// A tool that closes or disables all its events would have each one programmed only to take it
/// off again. So once a PMU's worth has been refilled in the shortest turn, the timer does the rest.
pub(super) fn refill<'a, C: PmuOps<'a>>(ctx: &C, cpu: Option<&C>, task: Option<&C>) {
    // An event that has left a counter to others has freed nothing.
    let is_settled = |ctx: &&C| !ctx.rotate_necessary() || is_unchanged(*ctx);
    if cpu.iter().chain(&task).all(is_settled) {
        return;
    }
    let held = || {
        let shared = ctx.slots().map_or(0, |slots| slots.live().count_ones());
        ctx.active_oncpu().saturating_add(shared as u8)
    };
    let (state, before) = (ctx.state(), held());
    if since(ctx, state.refills_since.get()) >= SHORTEST {
        state.refills_since.set(coarse(ctx.now()));
        state.refills.set(0);
    }
    if state.refills.get() > before && ctx.settings().rotation() {
        return ctx.hasten_timer(turn::ns(SHORTEST));
    }
    ctx.count(Stat::Refills, 1);
    ctx.batch(|| top_up(cpu, task, Purpose::Refill));
    let added = held() != before;
    state
        .refills
        .set(state.refills.get().saturating_add(added.into()));
}

/// Whether the counters that an arriving task takes are worth refilling when it leaves. If it comes
/// and goes within the shortest turn, that would cost more than all that C does for it.
pub(super) fn is_worth_refilling<'a>(cpu: &impl PmuOps<'a>) -> bool {
    since(cpu, cpu.state().displaced_at.replace(coarse(cpu.now()))) >= SHORTEST
}

/// Deals with one group that is new, enabled or grown, and that may run here, without touching
/// the others. Returns `false` if it has a claim to counters that they hold, or has freed its own.
pub(super) fn place<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> bool {
    if !begin(ctx) || group.state() == State::Off {
        return true;
    }
    let index = ctx.index();
    index.run_on(ctx.cpu());
    let (is_pinned, needs_counters) = (group.class() == Class::Pinned, group.size.get() != 0);
    // A driver that never moves an event must see the pinned ones first.
    if group.is_exclusive() || ctx.is_exclusive() || is_pinned && needs_counters {
        return false;
    }
    if group.state() == State::Active || !needs_counters {
        return ctx.batch(|| resched(ctx, group)) == State::Active;
    }

    let Some(queue) = index.queue_of(group) else {
        group.report(Fault::Missing);
        return false;
    };
    let keeps_accounts = index.contended.get() && turn::may_end(ctx);
    if keeps_accounts {
        credit::resume(ctx, queue, group);
    }
    if !ctx.rotate_necessary() || occupants(ctx).admit(ctx, group) {
        match ctx.batch(|| serve(ctx, group)) {
            State::Inactive => {}
            state => return state == State::Active,
        }
    }
    // A new group waits for the turn to end. One that comes back may be gone again by then.
    if keeps_accounts && group.enabled() != 0 && credit::outranks_any(ctx, queue, group) {
        index.is_turn_cut.set(true);
        return false;
    }
    if !ctx.is_task() && ctx.rival_is_active() {
        return false;
    }
    // Whoever starts the multiplexing may not stay long.
    if !ctx.rotate_necessary() && group.running() == 0 {
        queue.holder.head.age.set(0);
    }
    leave_waiting(ctx);
    Turn::NONE.and(ctx).set_timer(ctx);
    ctx.update_user_page(group);
    true
}

/// A group that is on the PMU takes a new member only by coming off, which can turn it off.
fn resched<'a, C: PmuOps<'a>>(ctx: &C, group: C::Group) -> State {
    ctx.group_sched_out(group);
    match group.state() {
        State::Inactive => serve(ctx, group),
        state => state,
    }
}
