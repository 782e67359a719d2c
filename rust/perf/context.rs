// SPDX-License-Identifier: GPL-2.0

//! A `perf_event_context`, and how far the module has got with indexing it.

use super::{
    event::Event,
    leader::{index_slot, Leader},
    list,
    side_band::SideBand,
    storage::{self, generation, Stamped},
};
use crate::{
    bindings::{self, perf_event, perf_event_context, perf_event_pmu_context, rb_node},
    policy::{group::Class, index::Index},
};
use core::{
    cell::Cell,
    iter,
    marker::PhantomData,
    mem::offset_of,
    ptr::{self, NonNull},
};
use kernel::sync::atomic::{Acquire, Atomic, Relaxed, Release};

/// # Invariants
///
/// For `'a` the context is valid and its lock is held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Context<'a>(pub(super) NonNull<perf_event_context>, PhantomData<&'a ()>);

/// What the module stores in a context. Any bytes are a valid `Slot`.
#[repr(C)]
pub(super) struct Slot {
    /// The generation in which every group and event was indexed.
    adopted: Atomic<u64>,
    /// The generation in which indexing began, and so to which `phase` and `next` belong.
    begun: Cell<u64>,
    next: Cell<*mut perf_event>,
    phase: Cell<u8>,
    /// In a CPU's context: its groups wait for counters that the running task holds.
    pub(super) displaced: Cell<u8>,
    /// How many tasks have inherited the events that were opened in this context.
    births: Atomic<u32>,
    pub(super) side_band: SideBand,
}

/// The module's storage in `ctx`.
///
/// # Safety
///
/// `ctx` must be valid for `'a`. Without its lock, only what is safe to share may be used.
#[inline(always)]
pub(super) unsafe fn slot<'a>(ctx: *mut perf_event_context) -> &'a Slot {
    // SAFETY: The caller's duty. Every field has interior mutability.
    unsafe { &*storage::cast(&raw mut (*ctx).hook_data) }
}

impl Slot {
    #[inline(always)]
    pub(super) fn is_adopted(&self) -> bool {
        self.adopted.load(Relaxed) == generation()
    }

    /// For those who do not hold the lock. Pairs with the store in [`Context::next_to_adopt`].
    pub(super) fn is_published(&self) -> bool {
        self.adopted.load(Acquire) == generation()
    }
}

/// What [`Context::next_to_adopt`] yields: every event, and after that every group.
pub(crate) enum Part<'a> {
    Event(Event<'a>),
    Group(Leader<'a>),
}

const EVENTS: u8 = 0;
const PINNED: u8 = 1;

impl<'a> Context<'a> {
    /// # Safety
    ///
    /// `ctx` must meet the type's invariants.
    #[inline(always)]
    pub(super) unsafe fn new(ctx: *mut perf_event_context) -> Self {
        // SAFETY: A valid context is not null.
        Self(unsafe { NonNull::new_unchecked(ctx) }, PhantomData)
    }

    #[inline(always)]
    pub(super) fn slot(self) -> &'a Slot {
        // SAFETY: The context is valid and locked.
        unsafe { slot(self.0.as_ptr()) }
    }

    #[inline(always)]
    pub(crate) fn is_task(self) -> bool {
        !field!(self, task).is_null()
    }

    pub(crate) fn pid(self) -> i32 {
        // SAFETY: The context is valid, and its lock keeps `task` from changing.
        unsafe { bindings::rust_perf_context_pid(self.0.as_ptr()) }
    }

    pub(crate) fn is_running(self) -> bool {
        field!(self, is_active) != 0
    }

    pub(crate) fn event_count(self) -> u32 {
        field!(self, nr_events) as u32
    }

    /// Nanoseconds for which the context has run, as of the last update.
    #[inline(always)]
    pub(super) fn clock(self) -> u64 {
        field!(self, time.time)
    }

    /// Whether the index holds all of the context's groups.
    #[inline(always)]
    pub(crate) fn is_adopted(self) -> bool {
        self.slot().is_adopted()
    }

    /// It may also have ended.
    #[inline(always)]
    pub(crate) fn adoption_has_begun(self) -> bool {
        self.slot().begun.get() == generation()
    }

    /// Drops the index of a context whose task has left it, and returns whether it did. Such a
    /// context never runs or gains an event again, and all that it has are about to leave.
    pub(crate) fn abandon_if_dead(self) -> bool {
        /// The core's private `TASK_TOMBSTONE`.
        const TOMBSTONE: usize = usize::MAX;

        let is_dead = field!(self, task) as usize == TOMBSTONE;
        if is_dead {
            // Only the task itself walks the side-band lists, so nobody is in them now.
            self.slot().adopted.store(0, Relaxed);
            self.slot().begun.set(0);
        }
        is_dead
    }

    /// Whether adoption has reached the groups, so that [`Event::forget`] has been called on all.
    pub(crate) fn is_adopting_groups(self) -> bool {
        self.adoption_has_begun() && self.slot().phase.get() != EVENTS
    }

    /// Asks the core to call the `adopt` hook from a worker.
    pub(crate) fn request_adoption(self) {
        if self.event_count() != 0 {
            // SAFETY: We hold the lock of a context that has events.
            unsafe { bindings::perf_hook_request_adopt(self.0.as_ptr()) }
        }
    }

    /// Marks a context as adopted that has not been met yet. The caller indexes what it holds.
    pub(crate) fn adopt_as_empty(self) {
        let slot = self.slot();
        slot.begun.set(generation());
        slot.side_band.clear();
        slot.adopted.store(generation(), Release);
    }

    /// The next part to index. After the last the context is adopted.
    ///
    /// If the lock is dropped between two calls, no event may come or go and no group rotate, or
    /// the caller must give up scheduling.
    pub(crate) fn next_to_adopt(self) -> Option<Part<'a>> {
        let slot = self.slot();
        if !self.adoption_has_begun() {
            slot.begun.set(generation());
            slot.phase.set(EVENTS);
            slot.next
                .set(self.newer_event(field_ptr!(self, event_list)));
            slot.side_band.clear();
        }
        while slot.next.get().is_null() {
            let class = match slot.phase.get() {
                EVENTS => Class::Pinned,
                PINNED => Class::Flexible,
                _ => {
                    slot.adopted.store(generation(), Release);
                    return None;
                }
            };
            slot.phase.set(slot.phase.get().wrapping_add(1));
            slot.next.set(
                self.groups(class)
                    .next()
                    .map_or(ptr::null_mut(), Leader::as_ptr),
            );
        }

        // SAFETY: `next` was in this context when it was stored, and has not left since.
        let event = unsafe { Event::new(slot.next.get()) };
        if slot.phase.get() == EVENTS {
            slot.next
                .set(self.newer_event(field_ptr!(event, event_entry)));
            return Some(Part::Event(event));
        }
        // SAFETY: In the later phases it came from one of the trees.
        let group = unsafe { Leader::new(event) };
        slot.next
            .set(group_after(group).map_or(ptr::null_mut(), Leader::as_ptr));
        Some(Part::Group(group))
    }

    /// The event that was added after the one at `entry` of `event_list`, or null.
    fn newer_event(self, entry: *mut bindings::list_head) -> *mut perf_event {
        // SAFETY: The entry is on the list, which the lock guards.
        let newer = unsafe { (*entry).prev };
        if newer == field_ptr!(self, event_list) {
            return ptr::null_mut();
        }
        newer
            .wrapping_byte_sub(offset_of!(perf_event, event_entry))
            .cast()
    }

    /// The groups in the C core's tree, in its order.
    pub(crate) fn groups(self, class: Class) -> impl Iterator<Item = Leader<'a>> {
        let root = match class {
            Class::Pinned => field_ptr!(self, pinned_groups.tree),
            Class::Flexible => field_ptr!(self, flexible_groups.tree),
        };
        // SAFETY: The lock guards the tree, whose nodes are the `group_node`s of our groups.
        let first = unsafe { group_at(bindings::rust_perf_rb_first(root)) };
        iter::successors(first, |&group| group_after(group))
    }

    #[inline(always)]
    pub(super) fn pmu_contexts(self) -> impl Iterator<Item = NonNull<perf_event_pmu_context>> {
        let offset = offset_of!(perf_event_pmu_context, pmu_ctx_entry);
        // SAFETY: The lock guards the list.
        unsafe { list::entries(field_ptr!(self, pmu_ctx_list), offset) }
    }

    /// The index of each PMU that the context has events for.
    pub(crate) fn indexes(self) -> impl Iterator<Item = &'a Index<'a, Leader<'a>>> {
        self.pmu_contexts()
            // SAFETY: A PMU context is valid while it is on the list, and the lock guards its slot.
            .map(|epc| unsafe { Stamped::get(index_slot(epc.as_ptr())) })
    }

    /// Counts this newly inherited context among its family, and returns its number.
    pub(crate) fn count_birth(self) -> u32 {
        let Some(group) = Class::BOTH
            .into_iter()
            .find_map(|class| self.groups(class).next())
        else {
            return 0;
        };
        // SAFETY: An inherited event holds a reference to its parent, and that to its context,
        // which for a task's event never changes. `births` is atomic.
        let original = unsafe {
            field!(group.0, parent)
                .as_ref()
                .map(|parent| slot(parent.ctx))
        };
        original.map_or(0, |slot| slot.births.fetch_add(1, Relaxed).wrapping_add(1))
    }
}

/// # Safety
///
/// `node` must be null, or in one of the C core's trees of a context that is locked for `'a`.
unsafe fn group_at<'a>(node: *mut rb_node) -> Option<Leader<'a>> {
    let offset = offset_of!(perf_event, group_node);
    // SAFETY: Such a node is the `group_node` of a leader.
    (!node.is_null()).then(|| unsafe { Leader::from_raw(node.byte_sub(offset).cast()) })
}

fn group_after(group: Leader<'_>) -> Option<Leader<'_>> {
    // SAFETY: A leader is in one of the trees of a locked context.
    unsafe { group_at(bindings::rb_next(field_ptr!(group.0, group_node))) }
}
