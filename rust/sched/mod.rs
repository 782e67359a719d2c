// SPDX-License-Identifier: GPL-2.0

//! Event scheduling: the module's side of `struct perf_sched_ops`.
//!
//! A call goes one way: [`hooks`] makes the handles, `scheduler` sees to adoption and failures,
//! `policy` decides, and `perf` calls the core. This folder may use those two and `sys`.

mod adopt;
pub(crate) mod failure;
pub(crate) mod hooks;
pub(crate) mod report;
mod scheduler;
pub(crate) mod settings;
