// SPDX-License-Identifier: GPL-2.0

//! Safe handles on the perf core's objects, and every call that the scheduler makes into the core.
//!
//! The files use each other as the C objects point to each other. They may also use `policy`, whose
//! traits they implement, and `sys`, but none of the three features.
//!
//! # Locking
//!
//! A handle with the lifetime `'a` exists only while the lock of its context is held with
//! interrupts off. Only a hook's entry point, or [`machine::for_each_event`], makes the first
//! handle, and all others are reached from it. So holding one is the proof that its fields, and the
//! module's storage in it, are ours to use. The exception is [`side_band`], whose readers rely on
//! RCU.
//!
//! The core checks what is asked of it in turn. A call that is wrong for the state of a group
//! changes nothing and ends the module's scheduling, so these functions are safe for any caller.
//!
//! The module takes no lock of its own. The core's order is `ctx->mutex`, the run-queue lock, the
//! CPU's `ctx->lock`, the task's `ctx->lock`.

/// Reads a field of a C object.
///
/// No reference is made, since other CPUs and NMIs write to the object's other fields.
macro_rules! field {
    ($handle:expr, $($path:tt)+) => {{
        let object = $handle.raw.as_ptr();
        #[allow(unused_unsafe)]
        // SAFETY: By the invariant of every handle, the object is valid and its context locked.
        let value = unsafe { (*object).$($path)+ };
        value
    }};
}

/// The address of a field of a C object.
macro_rules! field_ptr {
    ($handle:expr, $($path:tt)+) => {{
        let object = $handle.raw.as_ptr();
        #[allow(unused_unsafe)]
        // SAFETY: By the invariant of every handle, the object is valid.
        let address = unsafe { &raw mut (*object).$($path)+ };
        address
    }};
}

pub(crate) mod adoption;
#[cfg_attr(not(CONFIG_CGROUP_PERF), path = "no_cgroup.rs")]
pub(crate) mod cgroup;
pub(crate) mod context;
pub(crate) mod cpu_context;
pub(crate) mod event;
pub(crate) mod fallback;
pub(crate) mod leader;
mod list;
pub(crate) mod machine;
pub(crate) mod origin;
pub(crate) mod pmu_context;
mod rbtree;
pub(crate) mod sched_ctx;
pub(crate) mod sharing;
pub(crate) mod side_band;
pub(crate) mod storage;
