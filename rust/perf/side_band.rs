// SPDX-License-Identifier: GPL-2.0

//! The events of a task that want side-band records, listed by CPU.
//!
//! Records are written under RCU alone, so they cannot use the group tree. The lists run through
//! `sb_list`, which the core leaves unused in a task's events.

use super::{context::Context, event::Event};
use crate::bindings::{self, hlist_head, hlist_node, perf_event};
use core::{cell::UnsafeCell, iter, mem::offset_of};
use kernel::sync::atomic::{Acquire, Atomic};

/// CPUs share lists, so that a context needs no storage that grows with the machine.
const CPU_LISTS: usize = 32;

/// # Invariants
///
/// From the time a context's adoption begins, each entry is the `sb_list` of one of its events,
/// or of one that left during the current RCU grace period.
#[repr(C)]
pub(super) struct SideBand {
    any_cpu: UnsafeCell<hlist_head>,
    by_cpu: [UnsafeCell<hlist_head>; CPU_LISTS],
}

impl SideBand {
    fn list(&self, cpu: Option<u32>) -> *mut hlist_head {
        cpu.map_or(&self.any_cpu, |cpu| &self.by_cpu[cpu as usize % CPU_LISTS])
            .get()
    }

    /// Must be called under the context's lock, before the context is published.
    pub(super) fn clear(&self) {
        for list in self.by_cpu.iter().chain([&self.any_cpu]) {
            // SAFETY: Nobody reads the lists of a context that is not published.
            unsafe { list.get().write(hlist_head::default()) };
        }
    }

    /// Every event that may want a record from `cpu`, and a few of other CPUs.
    ///
    /// # Safety
    ///
    /// The context must be published, and the iterator used within one RCU read-side section.
    pub(super) unsafe fn events(&self, cpu: u32) -> impl Iterator<Item = *mut perf_event> + '_ {
        // An `hlist_head` is its `first`, and an `hlist_node` starts with its `next`.
        let follow = |link: *mut hlist_node| {
            // SAFETY: By the invariant and RCU, the entry is valid. Writers publish with release.
            let next = unsafe { Atomic::<*mut hlist_node>::from_ptr(link.cast()) }.load(Acquire);
            (!next.is_null()).then_some(next)
        };
        [None, Some(cpu)]
            .into_iter()
            .flat_map(move |cpu| {
                iter::successors(follow(self.list(cpu).cast()), move |&n| follow(n))
            })
            .map(|node| {
                node.wrapping_byte_sub(offset_of!(perf_event, sb_list))
                    .cast()
            })
    }
}

/// The list that `event` belongs on. Address filters follow the mappings made on any CPU.
#[inline(always)]
fn list_of(ctx: Context<'_>, event: Event<'_>) -> Option<*mut hlist_head> {
    let filters = event.has_address_filters();
    (ctx.is_task() && event.has_side_band())
        .then(|| ctx.slot().side_band.list(event.cpu().filter(|_| !filters)))
}

impl Event<'_> {
    /// Whether the event belongs on a list, if it is a task's.
    #[inline(always)]
    pub(crate) fn has_side_band(self) -> bool {
        self.wants_side_band() || self.has_address_filters()
    }

    /// To be called once for each event of a context whose adoption has begun.
    #[inline(always)]
    pub(crate) fn join_side_band(self) {
        if let Some(list) = list_of(self.context(), self) {
            // SAFETY: The lock excludes other writers, and `sb_list` is ours and on no live list.
            unsafe { bindings::rust_perf_hlist_add_rcu(field_ptr!(self, sb_list).cast(), list) }
        }
    }

    /// To be called when the event leaves an adopted context.
    #[inline(always)]
    pub(crate) fn leave_side_band(self) {
        if list_of(self.context(), self).is_some() {
            // SAFETY: What `list_of` tests never changes, so the event has joined. The core frees
            // events only after a grace period.
            unsafe { bindings::rust_perf_hlist_del_rcu(field_ptr!(self, sb_list).cast()) }
        }
    }
}
