// SPDX-License-Identifier: GPL-2.0

//! What every feature shows to user space: files, counters and error codes.
//!
//! It may use the names and settings of `policy`, and nothing else of the module.

pub(crate) mod errors;
pub(crate) mod files;
pub(crate) mod stats;
