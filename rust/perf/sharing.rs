// SPDX-License-Identifier: GPL-2.0

//! The `perf_shared_counters` of the CPU that we run on, and an event's part in them.

use super::{context::groups_on, event::Event, leader::Leader, pmu_context::CpuPmuContext};
use crate::{
    bindings::{self, perf_shared_counters},
    policy::{
        index::group::Kind,
        sched::slots::{Slots, SLOTS},
    },
};
use core::{marker::PhantomData, ptr::NonNull};
use kernel::{error::to_result, prelude::*};

const _: () = assert!(SLOTS == bindings::PERF_SHARED_SLOTS);

/// Turns sharing on or off on every CPU, while the module schedules. Sleeps.
pub(crate) fn set(on: bool) -> Result {
    kernel::task::might_sleep();
    // SAFETY: We are in process context.
    to_result(unsafe { bindings::perf_sched_share(on) })
}

/// # Invariants
///
/// For `'a` we run on its CPU with interrupts off, and hold the lock of that CPU's context.
#[derive(Clone, Copy)]
pub(crate) struct SharedCounters<'a> {
    raw: NonNull<perf_shared_counters>,
    locked: PhantomData<&'a ()>,
}

impl<'a> CpuPmuContext<'a> {
    /// `None` while this PMU's counters are not shared.
    pub(super) fn shared(self) -> Option<SharedCounters<'a>> {
        // INVARIANT: The core points to the CPU's own, and the rest is that of `CpuContext`.
        Some(SharedCounters {
            raw: NonNull::new(field!(self, shared))?,
            locked: PhantomData,
        })
    }
}

impl<'a> SharedCounters<'a> {
    /// The residents that have no cgroup. The one that was yielded last may be taken off.
    pub(super) fn cpu_residents(self) -> impl Iterator<Item = Leader<'a>> {
        // SAFETY: It is such a list, of groups of the CPU's context.
        unsafe { groups_on(field_ptr!(self, residents)) }
    }
}

impl Slots for SharedCounters<'_> {
    fn running(self) -> u32 {
        field!(self, running)
    }

    fn live(self) -> u32 {
        field!(self, live)
    }

    fn kind(self, slot: u32) -> Kind {
        field!(self, slots[(slot % SLOTS) as usize].kind)
    }

    fn counters(self, slot: u32) -> u32 {
        field!(self, slots[(slot % SLOTS) as usize].mask)
    }

    fn residents(self) -> u32 {
        field!(self, nr_residents)
    }
}

/// How an event stands to a shared counter.
pub(crate) struct Subscription {
    /// The slot of its counter, on the CPU on which it is active.
    pub(crate) slot: Option<u32>,
    /// Others count there too. If it is inactive, they did so the last time.
    pub(crate) has_company: bool,
}

impl Event<'_> {
    /// Zero until the driver has been asked what the event needs.
    pub(crate) fn kind(self) -> Kind {
        field!(self, share.kind)
    }

    pub(super) fn is_subscribed(self) -> bool {
        u32::from(field!(self, share.mode)) != bindings::PERF_SHARE_NONE
    }

    pub(crate) fn is_resident(self) -> bool {
        u32::from(field!(self, share.mode)) >= bindings::PERF_SHARE_CPU
    }

    pub(crate) fn subscription(self) -> Subscription {
        let mut has_company = false;
        // SAFETY: The event is valid and its context locked.
        let slot =
            unsafe { bindings::perf_hook_event_slot(self.raw.as_ptr(), &raw mut has_company) };
        Subscription {
            slot: slot.try_into().ok(),
            has_company,
        }
    }
}
