// SPDX-License-Identifier: GPL-2.0

//! What an event gets, and why.

use crate::{
    perf::event::Event,
    policy::{
        index::group::{longest_wait, Group, State},
        sched::explain::explain,
        status::{Status, RDT_PMU},
    },
};
use core::fmt::{self, Display};

/// The share of its enabled time for which an event has counted, in tenths of a percent.
pub(super) struct Permille(u64);

impl Display for Permille {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}%", self.0 / 10, self.0 % 10)
    }
}

/// What an event's owner may know of it.
pub(super) struct Standing {
    pub(super) status: Status,
    pub(super) share: Permille,
    pub(super) longest_wait_us: u64,
    /// It counts on a counter together with others, or did so when it last counted.
    pub(super) is_shared: bool,
    /// The CPU on which it holds a counter or waits for one, while its target runs.
    pub(super) competes_on: Option<u32>,
    pub(super) is_active: bool,
}

impl Standing {
    /// `indexed` says that the module schedules the event's context.
    pub(super) fn of(event: Event<'_>, indexed: bool) -> Self {
        let leader = event.leader();
        let group = leader.filter(|_| indexed);
        let last_cpu = group.and_then(|group| group.index().last_cpu());
        let ctx = event.context();
        let elsewhere = event
            .cpu()
            .zip(last_cpu)
            .is_some_and(|(bound, last)| bound != last)
            || group.is_some_and(|group| group.index().lacks_pmu());
        let idle = if event
            .cgroup()
            .is_some_and(|cgroup| !cgroup.is_running(event))
        {
            Some(Status::CgroupNotRunning)
        } else {
            (ctx.is_task() && (!ctx.is_running() || elsewhere)).then_some(Status::TaskNotRunning)
        };

        let is_parked = idle == Some(Status::CgroupNotRunning) && event.is_resident();
        let enabled =
            event.state() != State::Off && leader.is_some_and(|l| l.state() != State::Off);
        let status = match group {
            _ if event.has_left_its_cpu() => Status::CpuUnplugged,
            // The core lets it go on at the next tick, or when its target next runs.
            _ if enabled && event.is_throttled() => Status::Throttled,
            // A resident stays active.
            _ if event.state() == State::Active && is_parked => Status::CgroupNotRunning,
            _ if event.state() == State::Active => Status::Counting,
            _ if event.is_in_error() => Status::InError,
            _ if leader.is_some_and(|leader| leader.event().is_in_error()) => Status::InError,
            _ if event.has_exited() => Status::TaskNotRunning,
            _ if !enabled => Status::Disabled,
            _ if event.is_for_offline_cpu() => Status::CpuUnplugged,
            Some(group) => explain(group, idle),
            None => idle.unwrap_or(Status::Waiting),
        };
        let cpu = event.on_cpu().or(event.cpu()).or(last_cpu);
        let status = match leader.filter(|_| event.pmu_name().eq(RDT_PMU.bytes())) {
            Some(group) => {
                let active = cpu.map_or(0, |cpu| group.active_beside(cpu));
                status.on_rdt(active.saturating_add(group.count_hardware().into()))
            }
            None => status,
        };

        let (time_enabled, time_running) = event.family_times();
        let share = match time_running.checked_mul(1000) {
            Some(scaled) => scaled.checked_div(time_enabled),
            None => time_running.checked_div(time_enabled / 1000),
        };
        Self {
            status,
            share: Permille(share.unwrap_or(0)),
            longest_wait_us: group.map_or(0, longest_wait) / 1000,
            is_shared: event.subscription().has_company,
            competes_on: cpu
                .filter(|_| enabled && idle.is_none() && status != Status::CpuUnplugged),
            is_active: event.state() == State::Active,
        }
    }
}
