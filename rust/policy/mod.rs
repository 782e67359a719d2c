// SPDX-License-Identifier: GPL-2.0

//! Every decision that the module makes, free of kernel types and of `unsafe`.
//!
//! [`sched`] uses [`index`], and both use the small files here. [`period`], [`rmid`] and
//! [`totals`], with its [`event_list`], stand alone. Nothing in this folder may use the rest of the
//! module: the kernel's side implements its traits over perf's objects, and the host tests
//! implement them over a model.

#![forbid(unsafe_code)]

// The module has no use for this and `totals` in a kernel without cgroups.
#[cfg(any(not(MODULE), CONFIG_CGROUP_PERF))]
pub mod event_list;
pub mod index;
pub(crate) mod named;
pub mod period;
// The module has no use for it in a kernel without resctrl.
#[cfg(any(not(MODULE), CONFIG_X86_CPU_RESCTRL))]
pub mod rmid;
pub mod sched;
pub mod settings;
pub mod stat;
pub mod status;
#[cfg(any(not(MODULE), CONFIG_CGROUP_PERF))]
pub mod totals;
