// SPDX-License-Identifier: GPL-2.0

//! The registration with the core, CPU hotplug and system sleep, and the entry points that sleep.

use super::{lock::StaticMutex, machine::Machine, meter, record::Record};
use crate::{
    bindings::{self, perf_cgroup, seq_file},
    policy::{event_list::List, stat::Stat},
    rdt,
    sys::stats::Counter,
};
use core::{
    ptr::NonNull,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};
use kernel::{error::to_result, prelude::*, seq_file::SeqFile};

// SAFETY: The shims define the mutex, and nothing else uses it.
static MACHINE: StaticMutex<Option<Machine>> =
    unsafe { StaticMutex::new(&raw mut bindings::rust_perf_totals_machine_mutex, None) };

/// Whether any event is listed, for readers who may not take [`MACHINE`].
static IS_FOLLOWING: AtomicBool = AtomicBool::new(false);

static OPS: bindings::perf_cgroup_ops = bindings::perf_cgroup_ops {
    online: Some(online),
    released: Some(released),
    on_v1: Some(on_v1),
    show: Some(show),
    task_switch: Some(meter::task_switch),
    tick: Some(meter::tick),
};

/// # Invariants
///
/// [`OPS`] is registered, which the core allows only once, and so are the other callbacks.
pub(super) struct Hooks {
    hotplug_state: c_int,
}

impl Hooks {
    pub(super) fn register() -> Result<Self> {
        MACHINE.with(|machine| match machine {
            Some(_) => Err(EBUSY),
            None => Machine::new().map(|new| *machine = Some(new)),
        })?;
        // SAFETY: `OPS` is static, and `unregister` runs before the module goes.
        let registered = to_result(unsafe { bindings::perf_cgroup_register(&OPS) });
        registered.inspect_err(|_| MACHINE.with(|machine| *machine = None))?;
        // SAFETY: `drop` removes the callbacks.
        let hotplug_state =
            unsafe { bindings::rust_perf_totals_hotplug_add(Some(cpu_online), Some(cpu_offline)) };
        // SAFETY: `OPS` is registered, and the empty list has no meters.
        to_result(hotplug_state).inspect_err(|_| unsafe { unregister() })?;
        // SAFETY: Only one gets this far, and `drop` removes the callback.
        unsafe { bindings::rust_perf_totals_sleep_add(Some(set_asleep)) };
        Ok(Self { hotplug_state })
    }

    /// Counts `list` from now on, or changes nothing. The empty list costs a switch nothing.
    pub(super) fn count(&mut self, list: &List) -> Result {
        let (had_events, has_events) = (IS_FOLLOWING.load(Relaxed), !list.is_empty());
        self.follow(had_events || has_events);
        if list.has_bandwidth() {
            rdt::cgroups::prepare();
        }
        // SAFETY: The core follows until an empty list has been set, or the meters are gone.
        let result = with_machine(|machine| unsafe { machine.set_list(list) });
        self.follow(if result.is_ok() {
            has_events
        } else {
            had_events
        });
        result
    }

    fn follow(&mut self, on: bool) {
        // SAFETY: `OPS` is registered, by the invariant.
        unsafe { bindings::perf_cgroup_follow(on) };
        IS_FOLLOWING.store(on, Relaxed);
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        // SAFETY: All are registered. The second calls `cpu_offline`, which removes each meter.
        unsafe {
            bindings::rust_perf_totals_sleep_remove();
            bindings::rust_perf_totals_hotplug_remove(self.hotplug_state);
            unregister();
        }
    }
}

/// # Safety
///
/// [`OPS`] must be registered, and no CPU may have a meter.
unsafe fn unregister() {
    // SAFETY: The caller's duty.
    unsafe { bindings::perf_cgroup_unregister(&OPS) };
    MACHINE.with(|machine| *machine = None);
}

/// The machine exists for as long as a hook can be called.
fn with_machine(use_it: impl FnOnce(&mut Machine) -> Result) -> Result {
    MACHINE.with(|machine| use_it(machine.as_mut().ok_or(ENODEV)?))
}

fn errno(result: Result) -> c_int {
    result.map_or_else(Error::to_errno, |()| 0)
}

/// # Safety
///
/// Only for the core to call, as are all that follow.
unsafe extern "C" fn online(cgroup: *mut perf_cgroup) -> c_int {
    // SAFETY: This is that hook.
    errno(with_machine(|machine| unsafe {
        machine.add_cgroup(cgroup)
    }))
}

/// # Safety
///
/// As for [`online`].
unsafe extern "C" fn released(cgroup: *mut perf_cgroup) {
    // SAFETY: This is that hook.
    let remove = |machine: &mut Machine| unsafe { machine.remove_cgroup(cgroup) };
    MACHINE.with(|machine| machine.as_mut().map(remove));
}

extern "C" fn on_v1() {
    pr_warn!(
        "perf_event is mounted on cgroup v1, so no cgroup has perf_event.stat. \
         Remove its cgroups and unmount it, or boot with cgroup_no_v1=perf_event\n"
    );
}

/// # Safety
///
/// As for [`online`].
unsafe extern "C" fn show(cgroup: *mut perf_cgroup, file: *mut seq_file) -> c_int {
    // SAFETY: The core passes a cgroup that is not released meanwhile, and the file that it fills.
    let (record, file) = unsafe {
        (
            Record::of(NonNull::new_unchecked(cgroup)),
            SeqFile::from_raw(file.cast()),
        )
    };
    // With nothing to hide, a walk over all of a cgroup's files meets no error.
    if !IS_FOLLOWING.load(Relaxed) {
        return 0;
    }
    // SAFETY: It has no preconditions but process context.
    let allow = |has_kernel| to_result(unsafe { bindings::perf_cgroup_allow_read(has_kernel) });
    // Every `mkdir` waits for the machine, so those without rights never hold it.
    errno(allow(false).and_then(|()| {
        with_machine(|machine| {
            allow(machine.list().events().any(|it| !it.attr.exclude_kernel))?;
            Stat::CgroupReads.inc_preemptible();
            machine.show(record, file);
            Ok(())
        })
    }))
}

/// # Safety
///
/// As for [`online`].
unsafe extern "C" fn cpu_online(cpu: c_uint) -> c_int {
    // SAFETY: This is that callback.
    errno(with_machine(|machine| unsafe { machine.cpu_online(cpu) }))
}

extern "C" fn cpu_offline(cpu: c_uint) -> c_int {
    MACHINE.with(|machine| machine.as_mut().map(|it| it.cpu_offline(cpu)));
    0
}

extern "C" fn set_asleep(is_asleep: bool) {
    MACHINE.with(|machine| machine.as_mut().map(|it| it.set_asleep(is_asleep)));
}
