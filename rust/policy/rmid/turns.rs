// SPDX-License-Identifier: GPL-2.0

//! Taking turns when a domain has fewer RMIDs than CPUs that want one.
//!
//! A CPU that finds every RMID carried by others queues. While any does, all ask before they take
//! one, and the CPU whose turn is longest over is told to give its RMID up. With an RMID for each
//! CPU, nothing here ever runs.

use super::{
    domain::{CpuIndex, Locked},
    interface::{mix, Machine, Note, Rmid},
    pool::State,
    set::count,
};
use core::sync::atomic::Ordering::Relaxed;

/// A turn lasts this long, and up to `TURN_JITTER_NS` more so that it cannot lock onto a workload's
/// phases.
const TURN_NS: u64 = 2_000_000;
const TURN_JITTER_NS: u64 = (1 << 22) - 1;

/// How long an RMID is kept for a CPU whose target went to sleep while it waited.
const GRACE_NS: u64 = 50_000_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Turn {
    waiting_since: Option<u64>,
    /// Its wait is over, and an RMID is kept for it.
    is_called: bool,
    /// It has a pinned event.
    cannot_leave: bool,
    until: u64,
}

impl<M: Machine> Locked<'_, M> {
    /// Whether `cpu` may take an RMID that no other CPU carries.
    pub(super) fn is_turn_of(&mut self, cpu: CpuIndex, is_pinned: bool) -> bool {
        let (now, nobody_waits) = (self.now, self.pool.waiting == 0);
        is_pinned || nobody_waits || self.pool.member(cpu).is_some_and(|m| now < m.turn.until)
    }

    /// Whether `cpu` may join the others that carry `rmid`.
    pub(super) fn can_join(&self, cpu: CpuIndex, rmid: Rmid) -> bool {
        self.directory.carriers(rmid) > u16::from(self.directory.carried_by(cpu) == rmid)
            && self.pool.is(rmid, |record| {
                (record.state, record.cpu, record.is_recalled) == (State::Current, None, false)
            })
    }

    /// How many RMIDs a target that binds none could have, if `leaving` gave up its own.
    pub(super) fn idle(&mut self, leaving: Option<CpuIndex>) -> usize {
        if self.pool.count(State::Vacant) == 0 {
            self.borrow();
        }
        let own = leaving.map(|cpu| self.directory.carried_by(cpu));
        let is_idle = |&rmid: &Rmid| {
            self.pool.is(rmid, |r| {
                !matches!(r.state, State::Absent | State::Leaving) && !r.is_bound()
            }) && self.directory.carriers(rmid) == u16::from(Some(rmid) == own)
        };
        count(self.pool.rmids().filter(is_idle))
    }

    /// `cpu` carries `rmid` from now on.
    pub(super) fn start_turn(&mut self, cpu: CpuIndex, rmid: Rmid, is_pinned: bool) -> Option<()> {
        self.stop_waiting(cpu);
        if self.directory.carriers(rmid) == 1 {
            self.pool.get_mut(rmid)?.is_recalled = false;
        }
        let turn = &mut self.pool.member(cpu)?.turn;
        turn.cannot_leave = is_pinned;
        if core::mem::take(&mut turn.is_called) || turn.until <= self.now {
            let length = TURN_NS.saturating_add(mix(self.now ^ mix(cpu.0.into())) & TURN_JITTER_NS);
            turn.until = self.now.saturating_add(length);
        }
        Some(())
    }

    pub(super) fn queue(&mut self, cpu: CpuIndex) -> Option<()> {
        let member = self.pool.member(cpu).filter(|member| member.is_online)?;
        if member.turn.waiting_since.is_none() {
            member.turn = Turn {
                waiting_since: Some(self.now),
                ..Turn::default()
            };
            self.set_waiting(self.pool.waiting.saturating_add(1));
        }
        Some(())
    }

    pub(super) fn stop_waiting(&mut self, cpu: CpuIndex) -> Option<()> {
        self.pool.member(cpu)?.turn.waiting_since.take()?;
        self.set_waiting(self.pool.waiting.saturating_sub(1));
        Some(())
    }

    fn set_waiting(&mut self, waiting: usize) {
        self.pool.waiting = waiting;
        self.directory.has_waiters.store(waiting > 0, Relaxed);
    }

    /// Calls as many waiters as there are idle RMIDs, oldest first. `asking` needs no kick.
    pub(super) fn serve_waiters(&mut self, asking: Option<CpuIndex>) -> Option<()> {
        while let Some(cpu) = self.earliest(|_, turn| turn.waiting_since) {
            let now = self.now;
            let is_called = |turn: Turn| turn.is_called && now < turn.until;
            let called = self.pool.members.iter().filter(|m| is_called(m.turn));
            if count(called) >= self.idle(None) {
                return self.end_a_turn();
            }
            self.stop_waiting(cpu);
            let turn = &mut self.pool.member(cpu)?.turn;
            (turn.is_called, turn.until) = (true, now.saturating_add(GRACE_NS));
            if asking != Some(cpu) {
                self.machine.kick(self.pool.cpu_id(cpu)?);
            }
        }
        Some(())
    }

    /// Recalls the RMID whose turn is longest over, unless enough are on their way back.
    fn end_a_turn(&mut self) -> Option<()> {
        let is_leaving = |&rmid: &Rmid| {
            self.pool.is(rmid, |r| r.is_recalled) && self.directory.carriers(rmid) > 0
        };
        if count(self.pool.rmids().filter(is_leaving)) >= self.pool.waiting {
            return None;
        }
        let (pool, directory) = (&*self.pool, self.directory);
        let on = |rmid| {
            let cpus = pool.online_cpus();
            cpus.filter(move |&(cpu, _)| directory.carried_by(cpu) == rmid)
        };
        let can_leave = |(cpu, _): (CpuIndex, u32)| {
            (self.pool.members.get(cpu.get())).is_some_and(|member| !member.turn.cannot_leave)
        };
        let holder = self.earliest(|cpu, turn| {
            let rmid = self.directory.carried_by(cpu);
            let is_over = turn.until <= self.now
                && turn.waiting_since.is_none()
                && self.pool.is(rmid, |r| !r.is_recalled && !r.is_bound())
                && on(rmid).all(can_leave);
            is_over.then_some(turn.until)
        })?;

        let rmid = self.directory.carried_by(holder);
        on(rmid).for_each(|(_, id)| self.machine.kick(id));
        self.machine.note(Note::TurnEnded);
        self.pool.get_mut(rmid)?.is_recalled = true;
        Some(())
    }

    /// Of the online CPUs that have a `time`, the one with the earliest.
    fn earliest(&self, time: impl Fn(CpuIndex, Turn) -> Option<u64>) -> Option<CpuIndex> {
        let times = self
            .pool
            .online_cpus()
            .filter_map(|(cpu, _)| Some((cpu, time(cpu, self.pool.members.get(cpu.get())?.turn)?)));
        times.min_by_key(|&(_, time)| time).map(|(cpu, _)| cpu)
    }
}
