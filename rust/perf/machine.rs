// SPDX-License-Identifier: GPL-2.0

//! The calls into the core that concern every CPU. They sleep.

use super::event::Event;
use crate::bindings::{self, perf_event};
use kernel::ffi::c_void;

/// Places every CPU's flexible groups anew. Sleeps.
pub(crate) fn reschedule_all() {
    kernel::task::might_sleep();
    // SAFETY: We are in process context.
    unsafe { bindings::perf_sched_resched_all() }
}

/// Calls `visit` for every event that is in a context, with interrupts off. Sleeps.
///
/// # Safety
///
/// This is no hook, so the indexes may have missed changes. `visit` may use one only after it has
/// seen that the hooks are still in force.
pub(crate) unsafe fn for_each_event(mut visit: &mut dyn FnMut(Event<'_>)) {
    /// # Safety
    ///
    /// Only for the core to call, as below.
    unsafe extern "C" fn call(event: *mut perf_event, visit: *mut c_void) {
        // SAFETY: `visit` is what is passed below, and the core has locked the event's context.
        unsafe { (*visit.cast::<&mut dyn FnMut(Event<'_>)>())(Event::new(event)) }
    }
    // SAFETY: We are in process context, and `visit` outlives the call.
    unsafe { bindings::perf_sched_visit_all_events(Some(call), (&raw mut visit).cast()) }
}
