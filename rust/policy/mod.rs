// SPDX-License-Identifier: GPL-2.0

//! Every decision that the module makes, free of kernel types and of `unsafe`.
//!
//! [`sched`] uses [`index`], and both use the small files here. [`period`] and [`rmid`] stand
//! alone. Nothing in this folder may use the rest of the module: the kernel's side implements its
//! traits over perf's objects, and the host tests implement them over a model.

#![forbid(unsafe_code)]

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
