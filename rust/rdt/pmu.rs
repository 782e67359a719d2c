// SPDX-License-Identifier: GPL-2.0

//! Every way in from C: the `struct pmu` callbacks, CPU hotplug and the poller.

use super::{domain::Local, event::Event, hardware::Description, monitors::Monitors};
use crate::{
    bindings::{self, perf_event},
    policy::rmid::{Gap, Kind, MAX_EVENTS},
};
use kernel::{
    error::{from_result, to_result},
    prelude::*,
};

kernel::sync::global_lock! {
    // SAFETY: `Pmu::register` initialises it. Only a `Pmu` and its callbacks use it.
    unsafe(uninit) static MONITORS: Mutex<Option<Monitors>> = None;
}

const OPS: bindings::rust_perf_rdt_ops = bindings::rust_perf_rdt_ops {
    event_init: Some(event_init),
    add: Some(add),
    del: Some(del),
    start: Some(start_or_stop),
    stop: Some(start_or_stop),
    read: Some(read),
    pmu_disable: Some(pmu_disable),
    pmu_enable: Some(pmu_enable),
    cpu_online: Some(cpu_online),
    cpu_offline: Some(cpu_offline),
    poll: Some(poll),
};

/// The registered PMU. Each open event holds a reference to the module.
pub(super) struct Pmu(());

impl Pmu {
    /// # Safety
    ///
    /// Must be called only once.
    pub(super) unsafe fn register(hardware: Description) -> Result<Self> {
        // SAFETY: This happens once, and no callback that takes the lock is registered yet.
        unsafe { MONITORS.init() };
        // SAFETY: Only the callbacks use it. It is dropped if registering fails, or else after
        // unregistering.
        *MONITORS.lock() = Some(unsafe { Monitors::new(hardware) }?);

        // SAFETY: The shim copies `OPS`, and `drop` unregisters before the module goes.
        to_result(unsafe { bindings::rust_perf_rdt_register(&OPS, hardware.events) })
            .inspect_err(|_| *MONITORS.lock() = None)?;
        Ok(Self(()))
    }
}

impl Drop for Pmu {
    fn drop(&mut self) {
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
unsafe fn validate(event: *mut perf_event, hardware: &Description) -> Result<Kind> {
    // SAFETY: Nobody else knows of the event yet, and perf holds the mutex of a separate leader.
    // The shims only read.
    unsafe {
        let attr = &(*event).attr;
        let kind = hardware.kind(attr.config).ok_or(ENOENT)?;

        // An open event takes RMIDs from everybody else, and keeps resctrl from being mounted.
        if (*event).parent.is_null() {
            to_result(bindings::perf_allow_cpu())?;
        }
        if (*event).hw.sample_period != 0 || attr.branch_sample_type != 0 {
            return Err(EOPNOTSUPP);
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
            let hardware = MONITORS.lock().as_ref().ok_or(ENODEV)?.hardware;
            let event = Event::create(raw, validate(raw, &hardware)?)?;
            if !event.is_inherited() {
                let opened = MONITORS.lock().as_mut().map(Monitors::open_account);
                opened
                    .unwrap_or(Err(ENODEV))
                    .inspect_err(|_| event.free())?;
            }
            (*raw).destroy = Some(destroy);
        }
        Ok(0)
    })
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn destroy(raw: *mut perf_event) {
    // SAFETY: `event_init` has succeeded, and perf frees the event only after this call.
    let event = unsafe { Event::of(raw) };
    if !event.is_inherited() {
        if let Some(monitors) = MONITORS.lock().as_mut() {
            monitors.close_account(event);
        }
    }
    // SAFETY: A pool holds a child only while it is active, and has just forgotten an account.
    unsafe { event.free() };
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn add(raw: *mut perf_event, _flags: c_int) -> c_int {
    // SAFETY: This is the `add` of one of our events, and interrupts are off.
    unsafe {
        let (event, local) = (Event::of(raw), Local::get());
        let Some((domain, index)) = local.place() else {
            return ENODEV.to_errno();
        };
        local.changed.set(true);
        event.prepare(domain.id);
        if !domain.lock(|pool| pool.add(index, event)) {
            return EAGAIN.to_errno();
        }
        bindings::perf_event_update_userpage(raw);
    }
    0
}

/// # Safety
///
/// Only for perf to call.
unsafe extern "C" fn del(raw: *mut perf_event, _flags: c_int) {
    // SAFETY: This is the `del` of one of our events, and interrupts are off.
    unsafe {
        let (event, local) = (Event::of(raw), Local::get());
        let Some((domain, index)) = local.place() else {
            return;
        };
        local.changed.set(true);
        match domain.lock(|pool| pool.del(index, event)) {
            Gap::Part(0) => {}
            gap => event.report(gap),
        }
        bindings::perf_event_update_userpage(raw);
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
        let (event, local) = (Event::of(raw), Local::get());
        if let (Some((domain, index)), true) = (local.place(), bindings::rust_perf_rdt_can_lock()) {
            event.report(domain.lock(|pool| pool.read(index, event)));
        }
    }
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
    // SAFETY: Perf calls this with interrupts off.
    let local = unsafe { Local::get() };
    if let (true, Some((domain, index))) = (local.changed.replace(false), local.place()) {
        domain.lock(|pool| pool.commit(index));
    }
}

/// # Safety
///
/// Only for the hotplug thread of `cpu` to call.
unsafe extern "C" fn cpu_online(cpu: c_uint) -> c_int {
    from_result(|| {
        // SAFETY: This is the hotplug callback.
        unsafe { MONITORS.lock().as_mut().ok_or(ENODEV)?.cpu_online(cpu) }?;
        Ok(0)
    })
}

/// # Safety
///
/// Only for the hotplug thread of the CPU to call.
unsafe extern "C" fn cpu_offline(_cpu: c_uint) -> c_int {
    if let Some(monitors) = MONITORS.lock().as_mut() {
        // SAFETY: This is the hotplug callback.
        unsafe { monitors.cpu_offline() };
    }
    0
}

/// # Safety
///
/// Only for the poller's work item to call.
unsafe extern "C" fn poll() {
    if let Some(monitors) = MONITORS.lock().as_mut() {
        monitors.poll();
    }
}
