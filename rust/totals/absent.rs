// SPDX-License-Identifier: GPL-2.0

//! What stands for this folder in a kernel without `CONFIG_CGROUP_PERF`.

use core::fmt::Write;
use kernel::prelude::*;

pub(crate) struct Registration(());

impl Registration {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self(()))
    }
}

pub(crate) fn set(text: &[u8]) -> Result {
    if text.trim_ascii().is_empty() {
        return Ok(());
    }
    pr_info!("cgroup_events needs a kernel with CONFIG_CGROUP_PERF\n");
    Err(EINVAL)
}

pub(crate) fn show(out: &mut dyn Write) -> Result {
    Ok(writeln!(out)?)
}

pub(crate) fn sizes() -> (usize, usize) {
    (0, 0)
}
