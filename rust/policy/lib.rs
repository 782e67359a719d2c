// SPDX-License-Identifier: GPL-2.0

//! The module's `policy` as a crate, for the tests that run on the host.

#[path = "mod.rs"]
mod policy;

pub use policy::*;
