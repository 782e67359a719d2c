// SPDX-License-Identifier: GPL-2.0

//! What stands for `cgroups.rs` in a kernel without `CONFIG_X86_CPU_RESCTRL`.

use crate::policy::{event_list::Bandwidth, totals::Total};
use kernel::prelude::*;

pub(crate) fn has(_: Bandwidth) -> bool {
    false
}

pub(crate) fn prepare() {}

pub(crate) fn set_count(_: usize) -> Result {
    Err(ENODEV)
}

pub(crate) struct Account;

impl Account {
    /// # Safety
    ///
    /// As for the version that counts, like all that follow.
    pub(crate) unsafe fn new(_: u64, _: Option<&Self>) -> Self {
        Self
    }

    pub(crate) fn total(&self, _: Bandwidth) -> Total {
        Total::default()
    }

    pub(crate) fn settle(&self) {}

    /// # Safety
    ///
    /// See [`Account::new`].
    pub(crate) unsafe fn forget(&self, _: bool) {}
}

/// # Safety
///
/// See [`Account::new`].
pub(crate) unsafe fn charge(_: Option<&Account>) {}

/// # Safety
///
/// See [`Account::new`].
pub(crate) unsafe fn tick() {}
