// SPDX-License-Identifier: GPL-2.0

//! Every decision that the module makes, free of kernel types and of `unsafe`.
//!
//! The kernel implements [`group::Group`] and [`context::PmuContext`] over perf's own objects. The
//! host tests implement them over a simulated PMU.

#![forbid(unsafe_code)]

mod change;
pub mod context;
pub mod fair;
pub mod group;
pub mod index;
pub mod inherit;
mod merge;
pub mod mixed;
pub(crate) mod named;
mod packer;
pub mod period;
pub mod queue;
mod ring;
// The module has no use for it in a kernel without resctrl.
#[cfg(any(not(MODULE), CONFIG_X86_CPU_RESCTRL))]
pub mod rmid;
pub mod schedule;
pub mod settings;
pub mod stagger;
pub mod stat;
pub mod status;
pub mod stock;
pub mod switch;
pub mod tree;
mod turn;
