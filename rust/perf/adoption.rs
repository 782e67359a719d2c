// SPDX-License-Identifier: GPL-2.0

//! How far the module has got with taking note of a context's events and groups.
//!
//! The side-band lists and the place at which an adoption goes on both point to events. They are
//! kept up to date here, by the entry points, whatever the scheduler does.

use super::{
    context::{group_after, Context},
    event::Event,
    leader::{index_slot, Leader},
    storage::{generation, Stamped},
};
use crate::{
    bindings::{self, list_head, perf_event},
    policy::{index::group::Class, index::Fault},
};
use core::{cell::Cell, mem::offset_of, ptr};
use kernel::sync::atomic::{Acquire, Atomic, Relaxed, Release};

/// Any bytes are a valid `Adoption`.
///
/// # Invariants
///
/// While `begun` is the current generation, `next` is null or an event of the context. In the
/// phases of the groups that event is a leader.
#[repr(C)]
pub(super) struct Adoption {
    /// The generation in which every event and group was seen.
    done: Atomic<u64>,
    /// The generation to which `next` and `phase` belong.
    begun: Cell<u64>,
    next: Cell<*mut perf_event>,
    phase: Cell<u8>,
}

/// The values of `Adoption::phase`.
mod phase {
    pub(super) const EVENTS: u8 = 0;
    pub(super) const PINNED: u8 = 1;
    pub(super) const FLEXIBLE: u8 = 2;
    /// An event came or went in the middle, so the adoption can never end.
    pub(super) const SPOILT: u8 = 3;
}

impl Adoption {
    /// For those who do not hold the lock. Pairs with the store in [`Context::next_to_adopt`].
    pub(super) fn is_published(&self) -> bool {
        self.done.load(Acquire) == generation()
    }
}

/// What [`Context::next_to_adopt`] has dealt with: every event, and after that every group.
pub(crate) enum Part<'a> {
    Event,
    Group(Leader<'a>),
}

impl<'a> Context<'a> {
    fn adoption(self) -> &'a Adoption {
        &self.slot().adoption
    }

    /// Whether the index holds all of the context's groups.
    pub(crate) fn is_adopted(self) -> bool {
        self.adoption().done.load(Relaxed) == generation()
    }

    /// It may also have ended.
    pub(crate) fn adoption_has_begun(self) -> bool {
        self.adoption().begun.get() == generation()
    }

    /// Whether adoption has reached the groups, so that no event has a stale node.
    pub(crate) fn is_adopting_groups(self) -> bool {
        self.adoption_has_begun() && self.adoption().phase.get() != phase::EVENTS
    }

    /// Asks the core to call the `adopt` hook from a worker.
    pub(crate) fn request_adoption(self) {
        if self.event_count() != 0 {
            // SAFETY: We hold the lock of a valid context.
            unsafe { bindings::perf_hook_request_adopt(self.raw.as_ptr()) }
        }
    }

    /// Takes one step. After the last the context is adopted.
    pub(crate) fn next_to_adopt(self) -> Result<Option<Part<'a>>, Fault> {
        let state = self.adoption();
        if !self.adoption_has_begun() {
            // SAFETY: The head is on its own list.
            let oldest = unsafe { self.newer_event(field_ptr!(self, event_list)) };
            // INVARIANT: It is null or an event of this context.
            state.next.set(oldest);
            state.phase.set(phase::EVENTS);
            state.begun.set(generation());
            // SAFETY: We hold the lock, and a context is published only after this point.
            unsafe { self.slot().side_band.clear() };
        }
        while state.next.get().is_null() {
            let (phase, class) = match state.phase.get() {
                phase::EVENTS => (phase::PINNED, Class::Pinned),
                phase::PINNED => (phase::FLEXIBLE, Class::Flexible),
                phase::FLEXIBLE => {
                    state.done.store(generation(), Release);
                    return Ok(None);
                }
                _ => return Err(Fault::Unlocked),
            };
            state.phase.set(phase);
            // INVARIANT: The trees hold this context's leaders.
            state.next.set(as_ptr(self.groups(class).next()));
        }

        // SAFETY: By the invariant it is an event of this context, which is locked.
        let event = unsafe { Event::new(state.next.get()) };
        if state.phase.get() == phase::EVENTS {
            // SAFETY: The event is on the context's list. This is the one visit to it, and the
            // lists were cleared before the first.
            unsafe {
                state
                    .next
                    .set(self.newer_event(field_ptr!(event, event_entry)));
                event.join_side_band();
            }
            event.forget();
            return Ok(Some(Part::Event));
        }
        // SAFETY: By the invariant it is a leader.
        let group = unsafe { Leader::new(event) };
        state.next.set(as_ptr(group_after(group)));
        Ok(Some(Part::Group(group)))
    }

    /// The event that was added after the one at `entry`, or null.
    ///
    /// # Safety
    ///
    /// `entry` must be on the context's `event_list`.
    unsafe fn newer_event(self, entry: *mut list_head) -> *mut perf_event {
        // SAFETY: The entry is on the list, which the lock guards.
        let newer = unsafe { (*entry).prev };
        if newer == field_ptr!(self, event_list) {
            return ptr::null_mut();
        }
        // SAFETY: Every entry but the head lies at that offset in an event.
        unsafe { newer.byte_sub(offset_of!(perf_event, event_entry)) }.cast()
    }

    /// The core holds the context's mutex during an adoption, so this is never due.
    fn spoil_adoption(self) -> Result<(), Fault> {
        if !self.adoption_has_begun() {
            return Ok(());
        }
        // INVARIANT: `next` may be the event that leaves.
        self.adoption().next.set(ptr::null_mut());
        self.adoption().phase.set(phase::SPOILT);
        Err(Fault::Unlocked)
    }

    /// Forgets all of a context whose task has left it. Such a context never runs or gains an
    /// event again, and all that it has are about to leave.
    ///
    /// # Safety
    ///
    /// No reference to one of its indexes may exist.
    #[cold]
    unsafe fn abandon(self) {
        // Only the task itself walks the side-band lists, so nobody is in them now.
        self.adoption().done.store(0, Relaxed);
        self.adoption().begun.set(0);
        for epc in self.pmu_contexts() {
            // SAFETY: A PMU context is valid while it is on the list, and the lock guards its slot.
            unsafe { Stamped::discard(index_slot(epc.as_ptr())) };
        }
    }
}

impl Event<'_> {
    /// # Safety
    ///
    /// To be called once, when the event has just entered its context.
    pub(crate) unsafe fn enter(self) -> Result<(), Fault> {
        let ctx = self.context();
        if !ctx.is_adopted() {
            return ctx.spoil_adoption();
        }
        // It may come from a context that this generation has not seen.
        self.forget();
        // SAFETY: The event is new, so it is on no list.
        unsafe { self.join_side_band() };
        Ok(())
    }

    /// Whether [`Self::enter`] has nothing to do: a new copy has zeroes in its slot, and this one
    /// belongs on no side-band list.
    ///
    /// # Safety
    ///
    /// The event must be in its context.
    pub(crate) unsafe fn enters_plainly(self) -> bool {
        let is_new_copy = self.is_inherited() && self.context().is_adopted();
        // SAFETY: The caller's duty.
        is_new_copy && unsafe { self.side_band_list() }.is_none()
    }

    /// Returns whether the context is adopted, so that its index must follow.
    ///
    /// # Safety
    ///
    /// To be called once, when the event leaves its context, and before any use of an index.
    pub(crate) unsafe fn leave(self) -> Result<bool, Fault> {
        let ctx = self.context();
        if !ctx.is_adopted() {
            return ctx.spoil_adoption().map(|()| false);
        }
        if ctx.is_dead() {
            // SAFETY: No index has been used under this hold of the lock.
            unsafe { ctx.abandon() };
            return Ok(false);
        }
        // SAFETY: The adoption or `enter` has seen every event of an adopted context.
        unsafe { self.leave_side_band() };
        Ok(true)
    }
}

fn as_ptr(group: Option<Leader<'_>>) -> *mut perf_event {
    group.map_or(ptr::null_mut(), Leader::as_ptr)
}
