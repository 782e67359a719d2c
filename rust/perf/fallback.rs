// SPDX-License-Identifier: GPL-2.0

//! Giving scheduling back to the core after an error.
//!
//! The first error is recorded and withdraws the hooks at once. The core's own trees are always
//! valid, so it carries on from there and no count is lost.

use crate::{bindings, policy::index::Fault};
use core::{slice, str};
use kernel::sync::atomic::{Atomic, Full, Relaxed};

#[derive(Clone, Copy)]
pub(crate) enum Reason {
    Fault(Fault),
    /// The core has refused a call. [`breach`] says why.
    Breach,
    /// It was asked for, at the hook with this number.
    Injected(u8),
}

/// A [`Reason`] as its kind and a detail, or zero.
static REASON: Atomic<u32> = Atomic::new(0);
const FAULT: u8 = 1;
const BREACH: u8 = 2;
const INJECTED: u8 = 3;

/// Unless that has happened, withdraws the hooks and has `Files::report` called.
#[cold]
pub(crate) fn begin(reason: Reason) {
    let code = u16::from_le_bytes(match reason {
        Reason::Fault(fault) => [FAULT, fault as u8],
        Reason::Breach => [BREACH, 0],
        Reason::Injected(hook) => [INJECTED, hook],
    });
    if REASON.cmpxchg(0, code.into(), Full).is_ok() {
        // SAFETY: These may be called in any context.
        unsafe {
            bindings::perf_sched_abort();
            bindings::rust_perf_report_later();
        }
    }
}

/// Why the hooks were withdrawn, if they were. It is recorded before they are.
pub(crate) fn reason() -> Option<Reason> {
    match (REASON.load(Relaxed) as u16).to_le_bytes() {
        [FAULT, detail] => {
            let mut faults = Fault::NAMES.iter().map(|&(fault, _)| fault);
            faults
                .find(|&fault| fault as u8 == detail)
                .map(Reason::Fault)
        }
        [BREACH, _] => Some(Reason::Breach),
        [INJECTED, hook] => Some(Reason::Injected(hook)),
        _ => None,
    }
}

/// The first precondition of the core that the module has broken.
pub(crate) fn breach() -> Option<&'static str> {
    // SAFETY: The variable is always valid, and the core changes it atomically.
    let reason = unsafe { (&raw const bindings::perf_sched_breach).read_volatile() };
    if reason.is_null() {
        return None;
    }
    // SAFETY: It points to a string literal of the core. `CStr::from_ptr` could panic.
    str::from_utf8(unsafe { slice::from_raw_parts(reason, kernel::bindings::strlen(reason)) }).ok()
}

/// Traces a fallback whose reason is `head` and then `tail`.
pub(crate) fn trace(head: &str, tail: &str) {
    const LONGEST: usize = 79;

    let mut reason = [0u8; LONGEST + 1];
    let text = [head, tail].into_iter().flat_map(str::bytes);
    reason
        .iter_mut()
        .take(LONGEST)
        .zip(text)
        .for_each(|(to, from)| *to = from);
    // SAFETY: The last byte is a NUL.
    unsafe { bindings::rust_perf_trace_fallback(reason.as_ptr()) }
}
