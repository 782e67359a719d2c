// SPDX-License-Identifier: GPL-2.0

//! Every way in from perf and the shims: the `struct pmu` callbacks, CPU hotplug and the poller.

use super::{
    domain,
    event::Event,
    hardware, local,
    monitors::{Monitors, MONITORS},
};
use crate::{
    bindings::{self, perf_event, task_struct},
    policy::rmid::{Gap, Kind, Limits, Machine, MAX_EVENTS},
    sys::errors,
};
use core::ptr;
use kernel::{
    error::{from_result, to_result},
    prelude::*,
};

const OPS: bindings::rust_perf_rdt_ops = bindings::rust_perf_rdt_ops {
    event_init: Some(event_init),
    add: Some(add),
    del: Some(del),
    start: Some(start_or_stop),
    stop: Some(start_or_stop),
    read: Some(read),
    pmu_disable: Some(pmu_disable),
    pmu_enable: Some(pmu_enable),
    lazy: bindings::perf_lazy_ops {
        opened: Some(opened),
        settle: Some(settle),
        switched: Some(switched),
        replace: Some(replace),
    },
    cpu_online: Some(cpu_online),
    cpu_offline: Some(cpu_offline),
    kicked: Some(kicked),
    poll: Some(poll),
    grow: Some(grow),
    set_asleep: Some(set_asleep),
};

/// The registered PMU. Each open event holds a reference to the module.
pub(super) struct Pmu(());

impl Pmu {
    /// # Safety
    ///
    /// Must be called only once.
    pub(super) unsafe fn register(limits: Limits) -> Result<Self> {
        // SAFETY: This happens once, and no callback that takes the lock is registered yet.
        unsafe { MONITORS.init() };
        // SAFETY: Only the callbacks use it. It is dropped if registering fails, or else after
        // unregistering.
        *MONITORS.lock() = Some(unsafe { Monitors::new(limits) }?);

        // SAFETY: The shim copies `OPS`, and `drop` unregisters before the module goes.
        to_result(unsafe { bindings::rust_perf_rdt_register(&OPS, limits.kinds) })
            .inspect_err(|_| *MONITORS.lock() = None)?;
        Ok(Self(()))
    }
}

impl Drop for Pmu {
    fn drop(&mut self) {
        MONITORS.lock().iter().for_each(Monitors::pass_traffic_on);
        // SAFETY: `register` succeeded. No callback runs once this returns.
        unsafe { bindings::rust_perf_rdt_unregister() };
        *MONITORS.lock() = None;
    }
}

/// Which event `event` asks for, or the error that perf explains best.
///
/// # Safety
///
/// `event` must be the argument of `event_init`.
unsafe fn validate(event: *mut perf_event) -> Result<Kind> {
    // SAFETY: Nobody else knows of the event yet, and perf holds the mutex of a separate leader.
    // The shims only read.
    unsafe {
        let attr = &(*event).attr;
        let kind = hardware::kind(attr.config).ok_or(ENOENT)?;

        // An open event takes RMIDs from everybody else.
        if (*event).parent.is_null() {
            to_result(bindings::perf_allow_cpu())?;
        }
        if (*event).hw.sample_period != 0 || attr.branch_sample_type != 0 {
            return Err(errors::not_supported());
        }
        let group_is_full = (*(*event).group_leader).nr_siblings >= MAX_EVENTS as c_int - 1;
        // A family shares its occupancy, so there is no value for each task.
        let per_task_occupancy = kind == Kind::Occupancy && attr.inherit_stat() != 0;
        if bindings::rust_perf_rdt_has_exclude_flag(event) || group_is_full || per_task_occupancy {
            return Err(EINVAL);
        }
        Ok(kind)
    }
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn event_init(raw: *mut perf_event) -> c_int {
    from_result(|| {
        // SAFETY: Perf passes a new event, and `destroy` frees what `create` attaches to it.
        unsafe {
            if (*raw).attr.type_ != bindings::rust_perf_rdt_type() {
                return Err(ENOENT);
            }
            Event::create(raw, validate(raw)?)?;
            (*raw).destroy = Some(destroy);
        }
        Ok(0)
    })
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn opened(raw: *mut perf_event) -> c_int {
    from_result(|| {
        // SAFETY: This is `opened`, and perf calls `destroy` even if it fails.
        unsafe { MONITORS.lock().as_mut().ok_or(ENODEV)?.open(Event::of(raw)) }?;
        Ok(0)
    })
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn destroy(raw: *mut perf_event) {
    // SAFETY: `event_init` has succeeded, and perf frees the event only after this call. An
    // inherited event that is an account is alone in its family.
    unsafe {
        let event = Event::of(raw);
        if !(*raw).parent.is_null() {
            event.leave();
        } else if let Some(monitors) = MONITORS.lock().as_mut() {
            monitors.close(event);
        }
        event.free();
    }
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn add(raw: *mut perf_event, _flags: c_int) -> c_int {
    // SAFETY: This is the `add` of one of our events: interrupts are off, and its group is locked.
    unsafe {
        let event = Event::of(raw);
        let is_pinned = (*(*raw).group_leader).attr.pinned() != 0;
        let add = |owner| local::with(|cpu, domain| cpu.add(domain, owner, is_pinned));
        match event.owner().and_then(add) {
            Some(true) => event.start(),
            Some(false) => return EAGAIN.to_errno(),
            None => return ENODEV.to_errno(),
        }
        if is_mapped(raw) {
            bindings::perf_event_update_userpage(raw);
        }
    }
    0
}

/// # Safety
///
/// `event` must be alive.
unsafe fn is_mapped(event: *mut perf_event) -> bool {
    // SAFETY: The caller's duty. Perf writes the pointer in one piece.
    !unsafe { (&raw const (*event).rb).read_volatile() }.is_null()
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn del(raw: *mut perf_event, _flags: c_int) {
    // SAFETY: This is the `del` of one of our events, and interrupts are off.
    unsafe {
        let (event, is_mapped) = (Event::of(raw), is_mapped(raw));
        let gap = local::with(|cpu, domain| {
            if is_mapped || event.is_eager() {
                cpu.settle(domain);
            }
            Some(cpu.del(domain, event.owner()?))
        });
        if let Some(gap) = gap.flatten().filter(|&gap| gap != Gap::Part(0)) {
            event.report(gap);
        }
        if is_mapped {
            bindings::perf_event_update_userpage(raw);
        }
    }
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn replace(from: *mut perf_event, to: *mut perf_event, now: u64) -> bool {
    // SAFETY: This stands for the `del` and `add` of two of our events, with interrupts off.
    unsafe {
        let (from, to) = (Event::of(from), Event::of(to));
        let (Some(old), Some(new), false) = (from.owner(), to.owner(), from.is_eager()) else {
            return false;
        };
        to.start();
        local::with(|cpu, domain| cpu.replace(domain, old, new, now)) == Some(Some(()))
    }
}

/// A sample or a BPF program can read an event from an NMI, or from a tracepoint under our lock.
/// It then gets the count as it was last brought up to date.
///
/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn read(raw: *mut perf_event) {
    // SAFETY: This is the `read` of one of our events, on its CPU and with interrupts off, and
    // `can_lock` rules out an NMI.
    unsafe {
        if !bindings::rust_perf_rdt_can_lock() {
            return;
        }
        let event = Event::of(raw);
        let gap = local::with(|cpu, domain| {
            let owner = event.owner()?;
            cpu.settle(domain);
            // It may have others in this domain, which nothing has read since it left them.
            domain.settle_idle(owner, event.cpu());
            Some(cpu.take_gap(domain, owner))
        });
        if let Some(gap) = gap.flatten() {
            event.report(gap);
        }
    }
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn settle(raw: *mut perf_event) {
    // SAFETY: This is the `settle` of one of our events.
    unsafe { Event::of(raw).settle() }
}

/// Perf stops an event that does not sample only to throttle its group. Its time runs on
/// meanwhile, so its count does too.
extern "C" fn start_or_stop(_event: *mut perf_event, _flags: c_int) {}

/// The counters cannot be stopped. A batch begins with its first `add` or `del`.
extern "C" fn pmu_disable(_pmu: *mut bindings::pmu) {}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn pmu_enable(_pmu: *mut bindings::pmu) {
    // SAFETY: Perf calls this with interrupts off, and it is in no NMI if it has made a change.
    unsafe { local::with(|cpu, domain| local::commit(cpu, domain)) };
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn switched(next: *mut task_struct) {
    // SAFETY: Perf calls this with interrupts off, and the task is about to run.
    unsafe {
        let group = bindings::resctrl_loan_group_of(next);
        local::with(|cpu, domain| local::commit_in_switch(cpu, domain, group));
    }
}

/// # Safety
///
/// Only for the kick's interrupt to call.
unsafe extern "C" fn kicked(is_done: bool) {
    // SAFETY: Interrupts are off.
    unsafe {
        local::with(|cpu, domain| match is_done {
            false => cpu.retry(domain),
            true => local::commit(cpu, domain),
        })
    };
}

/// # Safety
///
/// Only for the hotplug thread of `cpu` to call.
unsafe extern "C" fn cpu_online(cpu: c_uint) -> c_int {
    if let Some(monitors) = MONITORS.lock().as_mut() {
        // SAFETY: This is the hotplug callback.
        unsafe { monitors.cpu_online(cpu) };
    }
    0
}

/// # Safety
///
/// As for [`cpu_online`].
unsafe extern "C" fn cpu_offline(cpu: c_uint) -> c_int {
    if let Some(monitors) = MONITORS.lock().as_mut() {
        // SAFETY: This is the hotplug callback.
        unsafe { monitors.cpu_offline(cpu) };
    }
    0
}

/// # Safety
///
/// Only for the poller's timer to call, which stays on its CPU.
unsafe extern "C" fn poll(cpu: c_uint) {
    // SAFETY: It has no preconditions.
    let here = local::domain_of(unsafe { bindings::rust_perf_rdt_recent_cpu() });
    match local::domain_of(cpu) {
        Some(domain) if here.is_some_and(|here| ptr::eq(here, domain)) => domain.poll(),
        Some(domain) => domain.skip_poll(),
        None => {}
    }
}

/// Without memory the pool makes do with what it has, and asks again at the next poll.
extern "C" fn grow() {
    domain::all().for_each(|domain| _ = domain.grow());
}

/// The boot CPU stays online through a sleep, but its registers may come back reset.
///
/// # Safety
///
/// Only for the last steps into a sleep and the first out of it, with interrupts off.
unsafe extern "C" fn set_asleep(is_asleep: bool) {
    // SAFETY: The caller's duty.
    unsafe {
        local::with(|cpu, domain| match is_asleep {
            true => _ = domain.collect_traffic(None),
            false => {
                domain.machine.tag(cpu.tag());
                domain.restart();
            }
        })
    };
}
