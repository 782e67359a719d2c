// SPDX-License-Identifier: GPL-2.0

//! The events of a task that want side-band records, listed by CPU.
//!
//! Records are written under RCU alone, so they cannot use the group tree. The lists run through
//! `sb_list`, which the core leaves unused in a task's events.

use super::{context, event::Event};
use crate::bindings::{self, hlist_head, hlist_node, perf_event, perf_event_context};
use core::{cell::UnsafeCell, iter, mem::offset_of};
use kernel::sync::atomic::{Acquire, Atomic};

/// CPUs share lists, so that a context needs no storage that grows with the machine.
const CPU_LISTS: usize = 32;

/// # Invariants
///
/// From the time a context's adoption begins, each entry is the `sb_list` of one of its events,
/// or of one that left during the current RCU grace period.
#[repr(C)]
pub(crate) struct SideBand {
    any_cpu: UnsafeCell<hlist_head>,
    by_cpu: [UnsafeCell<hlist_head>; CPU_LISTS],
}

impl SideBand {
    /// The lists of `ctx`, if it is published.
    ///
    /// # Safety
    ///
    /// `ctx` must be valid for `'a`. It need not be locked.
    pub(crate) unsafe fn of<'a>(ctx: *mut perf_event_context) -> Option<&'a Self> {
        // SAFETY: The context is valid, and only its lists and an atomic are used.
        let slot = unsafe { context::slot(ctx) };
        slot.adoption.is_published().then_some(&slot.side_band)
    }

    fn list(&self, cpu: Option<u32>) -> *mut hlist_head {
        cpu.map_or(&self.any_cpu, |cpu| &self.by_cpu[cpu as usize % CPU_LISTS])
            .get()
    }

    /// # Safety
    ///
    /// The context must be locked, and not published.
    pub(super) unsafe fn clear(&self) {
        for list in self.by_cpu.iter().chain([&self.any_cpu]) {
            // SAFETY: Nobody reads the lists of a context that is not published.
            unsafe { list.get().write(hlist_head::default()) };
        }
    }

    /// Every event that may want a record from `cpu`, and a few of other CPUs.
    ///
    /// # Safety
    ///
    /// The iterator must be used within the RCU read-side section in which [`Self::of`] was.
    pub(crate) unsafe fn events(&self, cpu: u32) -> impl Iterator<Item = *mut perf_event> + '_ {
        // An `hlist_head` is its `first`, and an `hlist_node` starts with its `next`.
        let follow = |link: *mut hlist_node| {
            // SAFETY: By the invariant and RCU, the entry is valid. Writers publish with release.
            let next = unsafe { Atomic::<usize>::from_ptr(link.cast()) }.load(Acquire);
            (next != 0).then_some(next as *mut hlist_node)
        };
        [None, Some(cpu)]
            .into_iter()
            .flat_map(move |cpu| {
                iter::successors(follow(self.list(cpu).cast()), move |&n| follow(n))
            })
            // SAFETY: By the invariant, the node lies at that offset in an event.
            .map(|node| unsafe { node.byte_sub(offset_of!(perf_event, sb_list)) }.cast())
    }
}

impl Event<'_> {
    /// The list that the event belongs on. Address filters follow the mappings made on any CPU.
    ///
    /// # Safety
    ///
    /// The event must be in its context, or just leaving it.
    #[inline(always)]
    pub(super) unsafe fn side_band_list(self) -> Option<*mut hlist_head> {
        // SAFETY: The caller's duty.
        let filters = unsafe { self.has_address_filters() };
        let ctx = self.context();
        ((filters || self.wants_side_band()) && ctx.is_task())
            .then(|| ctx.slot().side_band.list(self.cpu().filter(|_| !filters)))
    }

    /// # Safety
    ///
    /// The event must be in a context whose lists were cleared in this generation, and on none.
    #[inline(always)]
    pub(super) unsafe fn join_side_band(self) {
        // SAFETY: The lock excludes other writers, and `sb_list` is ours and on no live list.
        unsafe {
            if let Some(list) = self.side_band_list() {
                bindings::rust_perf_hlist_add_rcu(field_ptr!(self, sb_list).cast(), list)
            }
        }
    }

    /// # Safety
    ///
    /// The event must be leaving its context, and have joined since the lists were cleared.
    pub(super) unsafe fn leave_side_band(self) {
        // SAFETY: What `side_band_list` tests never changes, so the event is on that list. The
        // core frees events only after a grace period.
        unsafe {
            if self.side_band_list().is_some() {
                bindings::rust_perf_hlist_del_rcu(field_ptr!(self, sb_list).cast())
            }
        }
    }
}
