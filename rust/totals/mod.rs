// SPDX-License-Identifier: GPL-2.0

//! `perf_event.stat`: the totals of the listed events, for every cgroup.
//!
//! Each CPU has a [`counter`] for each event and a [`meter`], which charges what they have counted
//! to the [`record`] of the running cgroup and of its ancestors. [`machine`] owns all three, and
//! [`hooks`] has the entry points. This folder may use `policy`, `sys`, `perf`'s per-CPU offsets
//! and `rdt`'s cgroups, which count the bandwidth.
//!
//! Lock order: [`SETTING`]; `cgroup_mutex`, the CPU hotplug lock or an open file; `MACHINE`; perf's
//! mutexes. A meter takes no lock of ours.

mod counter;
mod hooks;
mod lock;
mod machine;
mod meter;
mod record;

use crate::{bindings, policy::event_list::List};
use core::fmt::Write;
use kernel::prelude::*;
use lock::StaticMutex;

struct Setting {
    list: List,
    /// `None` while the module loads or unloads, when the list is only noted.
    hooks: Option<hooks::Hooks>,
}

// SAFETY: The shims define the mutex, and nothing else uses it.
static SETTING: StaticMutex<Setting> = unsafe {
    StaticMutex::new(
        &raw mut bindings::rust_perf_totals_setting_mutex,
        Setting {
            list: List::EMPTY,
            hooks: None,
        },
    )
};

/// While this exists, every cgroup has the file, and the listed events are counted.
pub(crate) struct Registration(());

impl Registration {
    pub(crate) fn new() -> Result<Self> {
        SETTING.with(|setting| {
            let mut hooks = hooks::Hooks::register()?;
            hooks.count(&setting.list)?;
            setting.hooks = Some(hooks);
            Ok(Self(()))
        })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        SETTING.with(|setting| setting.hooks = None);
    }
}

/// Replaces the list, or changes nothing.
pub(crate) fn set(text: &[u8]) -> Result {
    let list = List::parse(text).map_err(|refusal| {
        pr_info!("cgroup_events: {}\n", format_args!("{refusal}"));
        EINVAL
    })?;
    SETTING.with(|setting| {
        if let Some(hooks) = setting.hooks.as_mut().filter(|_| list != setting.list) {
            hooks.count(&list)?;
        }
        setting.list = list;
        Ok(())
    })
}

pub(crate) fn show(out: &mut dyn Write) -> Result {
    Ok(SETTING.with(|setting| writeln!(out, "{}", setting.list))?)
}

/// The bytes that the present list takes for each cgroup, and for each cgroup on each CPU.
pub(crate) fn sizes() -> (usize, usize) {
    record::sizes(SETTING.with(|setting| setting.list.len()))
}
