// SPDX-License-Identifier: GPL-2.0

//! The error codes that the `kernel` crate of Linux 6.18 has no names for.

use kernel::{bindings, prelude::*};

fn error(number: u32) -> Error {
    Error::from_errno(-(number as c_int))
}

/// `EPROTO`.
pub(crate) fn other_version() -> Error {
    error(bindings::EPROTO)
}

/// `EOPNOTSUPP`.
#[cfg(CONFIG_X86_CPU_RESCTRL)]
pub(crate) fn not_supported() -> Error {
    error(bindings::EOPNOTSUPP)
}
