// SPDX-License-Identifier: GPL-2.0

//! Whether the module schedules, and the way back to C when it cannot.
//!
//! The first error is recorded and withdraws the hooks at once. The core's own trees are always
//! valid, so it carries on from there and no count is lost.

use crate::{
    perf::hooks,
    policy::{index::Fault, named::named_enum},
};
use core::fmt;
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Full, Relaxed},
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

const NONE: u32 = u32::MAX;
/// Set in [`FAILURE`] if the rest is a [`Hook`] and not a [`Fault`].
const INJECTED: u32 = 1 << 8;
/// In [`FAILURE`]: the core has refused a call, and has the reason.
const BREACH: u32 = 1 << 9;

static ATTACHED: Atomic<bool> = Atomic::new(false);
static FAILURE: Atomic<u32> = Atomic::new(NONE);
static ARMED: Atomic<u32> = Atomic::new(NONE);

/// While this exists, the hooks are registered.
pub(crate) struct Attached(());

impl Attached {
    pub(crate) fn new() -> Self {
        ATTACHED.store(true, Relaxed);
        Self(())
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        ATTACHED.store(false, Relaxed);
    }
}

pub(crate) fn is_scheduling() -> bool {
    ATTACHED.load(Relaxed) && FAILURE.load(Relaxed) == NONE
}

#[cold]
fn fail(code: u32) {
    if FAILURE.cmpxchg(NONE, code, Full).is_ok() {
        hooks::abort();
    }
}

/// Falls back to C if `result` is an error.
#[inline(always)]
pub(crate) fn check(result: Result<(), Fault>) {
    if let Err(fault) = result {
        fail(fault as u32);
    }
}

/// Records that the core has refused a call.
pub(crate) fn breached() {
    fail(BREACH);
}

/// Falls back to C if an error was injected at `hook`, which must then do nothing.
#[inline(always)]
pub(crate) fn injected(hook: Hook) -> bool {
    let armed = ARMED.load(Relaxed) == hook as u32;
    if armed {
        fail(INJECTED | hook as u32);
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
    let code = FAILURE.load(Relaxed);
    if code == BREACH {
        return Some(("the core refused: ", hooks::breach().unwrap_or_default()));
    }
    let hook = Hook::NAMES
        .iter()
        .find(|(hook, _)| code == INJECTED | *hook as u32);
    let fault = Fault::NAMES.iter().find(|(fault, _)| code == *fault as u32);
    hook.map(|(_, name)| ("injected error in ", *name))
        .or(fault.map(|(_, name)| ("", *name)))
}

pub(crate) fn show_state(out: &mut dyn fmt::Write) -> fmt::Result {
    match reason() {
        Some((prefix, name)) => writeln!(out, "failed: {prefix}{name}"),
        None if ATTACHED.load(Relaxed) => writeln!(out, "attached"),
        None => writeln!(out, "detached"),
    }
}

/// Tells the log and the tracer, which is not safe under the locks that a hook holds.
pub(crate) fn report() {
    if let Some((prefix, name)) = reason() {
        hooks::trace_fallback(prefix, name);
        pr_err!("failed: {prefix}{name}; the perf core schedules until the module is reloaded\n");
    }
}
