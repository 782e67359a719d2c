// SPDX-License-Identifier: GPL-2.0

//! A `perf_event_context`.

use super::{
    adoption::Adoption,
    event::Event,
    leader::{index_slot, Leader},
    list,
    side_band::SideBand,
    storage::{self, Stamped},
};
use crate::{
    bindings::{self, list_head, perf_event, perf_event_context, perf_event_pmu_context, rb_node},
    policy::{
        index::group::{Class, Group, State},
        index::Index,
        stat::Stat,
    },
    sys::stats::Stats,
};
use core::{cell::Cell, iter, marker::PhantomData, mem::offset_of, ptr::NonNull};
use kernel::sync::atomic::{Atomic, Relaxed};

/// # Invariants
///
/// For `'a` the context is valid and its lock is held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Context<'a> {
    pub(super) raw: NonNull<perf_event_context>,
    locked: PhantomData<&'a ()>,
}

/// What the module stores in a context. Any bytes are a valid `Slot`.
#[repr(C)]
pub(super) struct Slot {
    pub(super) adoption: Adoption,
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
pub(super) unsafe fn slot<'a>(ctx: *mut perf_event_context) -> &'a Slot {
    // SAFETY: The caller's duty. Every field has interior mutability.
    unsafe { &*storage::cast(&raw mut (*ctx).hook_data) }
}

impl<'a> Context<'a> {
    /// # Safety
    ///
    /// `ctx` must meet the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn new(ctx: *mut perf_event_context) -> Self {
        // SAFETY: A valid context is not null.
        let raw = unsafe { NonNull::new_unchecked(ctx) };
        Self {
            raw,
            locked: PhantomData,
        }
    }

    pub(super) fn slot(self) -> &'a Slot {
        // SAFETY: The context is valid and locked.
        unsafe { slot(self.raw.as_ptr()) }
    }

    pub(crate) fn is_task(self) -> bool {
        !field!(self, task).is_null()
    }

    pub(crate) fn pid(self) -> i32 {
        // SAFETY: The context is valid, and its lock keeps `task` from changing.
        unsafe { bindings::rust_perf_context_pid(self.raw.as_ptr()) }
    }

    /// Counts something that happened in a hook.
    pub(crate) fn count(self, stat: Stat) {
        // SAFETY: Interrupts are off while a context is locked.
        unsafe { Stats::local() }.inc(stat);
    }

    pub(crate) fn is_running(self) -> bool {
        field!(self, is_active) != 0
    }

    pub(crate) fn event_count(self) -> u32 {
        field!(self, nr_events) as u32
    }

    /// Nanoseconds for which the context has run, as of the last update.
    pub(super) fn clock(self) -> u64 {
        field!(self, time.time)
    }

    /// Whether the context's task has left it.
    pub(super) fn is_dead(self) -> bool {
        field!(self, task) as isize == bindings::PERF_TASK_TOMBSTONE as isize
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

    /// The flexible groups for `cpu`, in the C core's order. Its tree is sorted by CPU first.
    pub(super) fn flexible_groups_of(self, cpu: u32) -> impl Iterator<Item = Leader<'a>> {
        let (mut node, mut first) = (field!(self, flexible_groups.tree.rb_node), None);
        // SAFETY: The lock guards the tree, whose nodes are the `group_node`s of our groups.
        while let Some(group) = unsafe { group_at(node) } {
            if group.cpu() >= Some(cpu) {
                (node, first) = (field!(group.event(), group_node.rb_left), Some(group));
            } else {
                node = field!(group.event(), group_node.rb_right);
            }
        }
        iter::successors(first, |&group| group_after(group))
            .take_while(move |group| group.cpu() == Some(cpu))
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

    /// Whether the active lists hold exactly the groups that are active and no residents, each once
    /// and on its own list, and no inactive group has an active sibling.
    #[cold]
    pub(crate) fn active_lists_are_sound(self) -> bool {
        Class::BOTH.into_iter().all(|class| {
            let mut unlisted = 0usize;
            for group in self.groups(class) {
                let is_active = |event: Event<'_>| event.state() == State::Active;
                match group.state() {
                    State::Active if !group.is_resident() => unlisted = unlisted.saturating_add(1),
                    State::Inactive if group.event().siblings().any(is_active) => return false,
                    _ => {}
                }
            }
            let all_belong = self.pmu_contexts().all(|epc| {
                // SAFETY: A PMU context is valid while it is on the list of a locked context.
                unsafe { active_groups(epc.as_ptr(), class) }.all(|group| {
                    // The count also ends the walk of a list that has become a loop.
                    let left = unlisted.checked_sub(1);
                    unlisted = left.unwrap_or(0);
                    left.is_some()
                        && group.state() == State::Active
                        && group.class() == class
                        && field!(group.event(), pmu_ctx) == epc.as_ptr()
                })
            });
            all_belong && unlisted == 0
        })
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
            field!(group.event(), parent)
                .as_ref()
                .map(|parent| slot(parent.ctx))
        };
        original.map_or(0, |slot| slot.births.fetch_add(1, Relaxed).wrapping_add(1))
    }
}

/// The groups of `epc` that are on the PMU. The one that was yielded last may be taken off.
///
/// # Safety
///
/// `epc` must be valid, and its context locked, for `'a`.
pub(super) unsafe fn active_groups<'a>(
    epc: *mut perf_event_pmu_context,
    class: Class,
) -> impl Iterator<Item = Leader<'a>> {
    // SAFETY: The caller's duty.
    unsafe {
        groups_on(match class {
            Class::Pinned => &raw mut (*epc).pinned_active,
            Class::Flexible => &raw mut (*epc).flexible_active,
        })
    }
}

/// # Safety
///
/// `head` must be an active list, or a list of residents, of a context that is locked for `'a`.
#[inline(always)]
pub(super) unsafe fn groups_on<'a>(head: *mut list_head) -> impl Iterator<Item = Leader<'a>> {
    // SAFETY: The lock guards the list, and keeps the leaders on it in their context. No call that a
    // hook can make moves a group from one list to another but by taking it off, and one that is
    // off points to itself.
    unsafe {
        list::entries::<perf_event>(head, offset_of!(perf_event, active_list))
            .map(|event| Leader::from_raw(event.as_ptr()))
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

pub(super) fn group_after(group: Leader<'_>) -> Option<Leader<'_>> {
    // SAFETY: A leader is in one of the trees of a locked context.
    unsafe { group_at(bindings::rb_next(field_ptr!(group.event(), group_node))) }
}
