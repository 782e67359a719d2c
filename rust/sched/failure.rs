// SPDX-License-Identifier: GPL-2.0

//! Whether the module schedules, why not, and the injection of errors.

use crate::{
    perf::fallback::{self, Reason},
    policy::{index::Fault, named::named_enum},
};
use core::fmt;
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

named_enum! {
    /// A place where an error can be injected, through debugfs.
    pub(crate) enum Hook {
        EventAdd => "event_add",
        EventDel => "event_del",
        GroupAdd => "group_add",
        GroupChange => "group_change",
        Adopt => "adopt",
        Inherit => "inherit",
        InheritDone => "inherit_done",
        TimesSwapped => "times_swapped",
        SchedIn => "sched_in",
        Rotate => "rotate",
        Place => "place",
        Refill => "refill",
        TaskLeft => "task_left",
        CgroupSwitch => "cgroup_switch",
        GroupPmu => "group_pmu",
        SideBand => "sideband",
        Show => "show",
    }
}

/// In [`ARMED`]: no hook.
const NONE: u32 = u32::MAX;

/// 0 or 1. Linux 6.18 has no atomic `bool`.
static ATTACHED: Atomic<u32> = Atomic::new(0);
static ARMED: Atomic<u32> = Atomic::new(NONE);

/// While this exists, the hooks are registered.
pub(crate) struct Attached(());

impl Attached {
    pub(crate) fn new() -> Self {
        ATTACHED.store(1, Relaxed);
        Self(())
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        ATTACHED.store(0, Relaxed);
    }
}

pub(crate) fn is_scheduling() -> bool {
    ATTACHED.load(Relaxed) != 0 && fallback::reason().is_none()
}

/// Falls back to C if `result` is an error.
pub(crate) fn check(result: Result<(), Fault>) {
    if let Err(fault) = result {
        fallback::begin(Reason::Fault(fault));
    }
}

/// Falls back to C if an error was injected at `hook`, which must then do nothing.
#[inline(always)]
pub(crate) fn injected(hook: Hook) -> bool {
    let armed = ARMED.load(Relaxed) == hook as u32;
    if armed {
        fallback::begin(Reason::Injected(hook as u8));
    }
    armed
}

pub(crate) fn inject(name: &[u8]) -> Result {
    let hook = Hook::named(name.trim_ascii_end()).ok_or(EINVAL)?;
    ARMED.store(hook as u32, Relaxed);
    Ok(())
}

/// A prefix and a name that make up the reason for the failure, if there was one.
fn reason() -> Option<(&'static str, &'static str)> {
    Some(match fallback::reason()? {
        Reason::Fault(fault) => ("", fault.name()),
        Reason::Breach => ("the core refused: ", fallback::breach().unwrap_or_default()),
        Reason::Injected(number) => {
            let hook = Hook::NAMES.get(usize::from(number));
            ("injected error in ", hook.map_or("", |&(_, name)| name))
        }
    })
}

pub(crate) fn show_state(out: &mut dyn fmt::Write) -> fmt::Result {
    match reason() {
        Some((prefix, name)) => writeln!(out, "failed: {prefix}{name}"),
        None => writeln!(out, "attached"),
    }
}

/// Tells the log and the tracer, which is not safe under the locks that a hook holds.
pub(crate) fn report() {
    if let Some((prefix, name)) = reason() {
        fallback::trace(prefix, name);
        pr_err!("failed: {prefix}{name}; the perf core schedules until the module is reloaded\n");
    }
}
