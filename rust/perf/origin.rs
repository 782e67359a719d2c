// SPDX-License-Identifier: GPL-2.0

//! Who asked for an event, and for what.

use super::event::{flag, Event};
use crate::bindings;

/// The levels that an event counts, and how it competes.
pub(crate) struct Modifiers {
    pub(crate) user: bool,
    pub(crate) kernel: bool,
    pub(crate) hypervisor: bool,
    pub(crate) pinned: bool,
    pub(crate) exclusive: bool,
    pub(crate) sampling: bool,
}

/// Who opened an event, or the one that it was inherited from.
pub(crate) enum Owner {
    Process(i32),
    Kernel,
    CgroupEvents,
    /// The thread has exited, and others hold the descriptor.
    Gone,
}

impl Event<'_> {
    pub(crate) fn modifiers(self) -> Modifiers {
        let has = |flag| self.flags() & flag != 0;
        Modifiers {
            user: !has(flag::EXCLUDE_USER),
            kernel: !has(flag::EXCLUDE_KERNEL),
            hypervisor: !has(flag::EXCLUDE_HV),
            pinned: has(flag::PINNED),
            exclusive: has(flag::EXCLUSIVE),
            sampling: self.is_sampling(),
        }
    }

    pub(crate) fn owner(self) -> Owner {
        // SAFETY: The event is valid, and keeps its parent alive.
        match unsafe { bindings::rust_perf_event_owner(self.raw.as_ptr()) } {
            bindings::RUST_PERF_OWNER_GONE => Owner::Gone,
            bindings::RUST_PERF_OWNER_KERNEL => Owner::Kernel,
            bindings::RUST_PERF_OWNER_CGROUP_EVENTS => Owner::CgroupEvents,
            pid => Owner::Process(pid),
        }
    }

    /// The task that the event was opened for, as the caller's namespace numbers it, or 0.
    pub(crate) fn opened_for(self) -> i32 {
        // SAFETY: The event is valid, and holds a reference to any target.
        unsafe { bindings::rust_perf_event_target(self.raw.as_ptr()) }
    }
}
