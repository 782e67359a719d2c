// SPDX-License-Identifier: GPL-2.0

//! The flexible CPU-wide event that counts one entry of the list on one CPU.

use crate::{
    bindings::{self, perf_event, perf_event_attr},
    policy::event_list::{Attr, MAX_EVENTS},
};
use kernel::{error::from_err_ptr, prelude::*, sync::Arc};

/// A CPU's counters, in the order of the list. `None` is an event that its PMU lacks.
pub(super) type Counters = [Option<Arc<Counter>>; MAX_EVENTS];

pub(super) const NO_COUNTERS: Counters = [const { None }; MAX_EVENTS];

/// # Invariants
///
/// It owns an event that `perf_cgroup_counter_create()` has made.
pub(super) struct Counter(*mut perf_event);

// SAFETY: Any task may enable, disable and release a kernel event. The core locks it.
unsafe impl Send for Counter {}
// SAFETY: As for `Send`.
unsafe impl Sync for Counter {}

impl Counter {
    /// A counter that is disabled, or `None` if the CPU's own PMU does not have the event.
    pub(super) fn new(event: Attr, cpu: u32) -> Result<Option<Arc<Self>>> {
        if event.bandwidth.is_some() {
            return Ok(None);
        }
        let mut attr = perf_event_attr {
            type_: match event.is_raw {
                true => bindings::PERF_TYPE_RAW,
                false => bindings::PERF_TYPE_HARDWARE,
            },
            size: size_of::<perf_event_attr>() as u32,
            config: event.config,
            ..Default::default()
        };
        attr.set_disabled(1);
        attr.set_exclude_user(event.exclude_user.into());
        attr.set_exclude_kernel(event.exclude_kernel.into());
        attr.set_exclude_hv(event.exclude_hv.into());
        // SAFETY: `attr` is valid, and the core checks the CPU.
        match from_err_ptr(unsafe { bindings::perf_cgroup_counter_create(&attr, cpu as c_int) }) {
            Ok(raw) => Ok(Some(Arc::new(Self(raw), GFP_KERNEL)?)),
            Err(ENOENT | EINVAL) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn as_ptr(&self) -> *mut perf_event {
        self.0
    }

    pub(super) fn set_enabled(&self, enabled: bool) {
        // SAFETY: The event is valid, by the invariant.
        unsafe {
            match enabled {
                true => bindings::perf_event_enable(self.0),
                false => bindings::perf_event_disable(self.0),
            }
        }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        // SAFETY: The event is ours, by the invariant.
        unsafe { bindings::perf_event_release_kernel(self.0) };
    }
}
