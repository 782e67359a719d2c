// SPDX-License-Identifier: GPL-2.0

//! A `perf_cgroup`, as seen from one CPU.

use super::{
    context::{groups_on, Context},
    cpu_context::CpuContext,
    event::Event,
    leader::Leader,
    storage::{self, Stamped},
};
use crate::{
    bindings::{self, cgroup_subsys_state, perf_cgroup, perf_cgroup_info, perf_cpu_context},
    policy::{index::Cache, sched::cgroup_switch},
};
use core::{cell::Cell, iter, marker::PhantomData, mem::offset_of, ptr::NonNull};

/// What the hooks add to each cgroup, per CPU.
pub(crate) const BYTES: usize = storage::size_of_field(|c: &perf_cgroup_info| &c.hook_data)
    + storage::size_of_field(|c: &perf_cgroup_info| &c.share);

/// # Invariants
///
/// For `'a` the cgroup is valid, and the lock of the CPU context is held that `per_cpu_offset`
/// stands for. That lock guards the CPU's `perf_cgroup_info`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cgroup<'a> {
    raw: NonNull<perf_cgroup>,
    per_cpu_offset: usize,
    locked: PhantomData<&'a ()>,
}

// A `css` and its `perf_cgroup` convert by a cast, and so do a CPU's two contexts.
const _: () = assert!(offset_of!(perf_cgroup, css) == 0 && offset_of!(perf_cpu_context, ctx) == 0);

/// # Safety
///
/// The CPU must be a possible one.
#[inline(always)]
pub(crate) unsafe fn per_cpu_offset(_cpu: u32) -> usize {
    #[cfg(CONFIG_SMP)]
    // SAFETY: The array has an entry for each possible CPU, and is constant after boot.
    return unsafe {
        *(&raw const bindings::__per_cpu_offset)
            .cast::<usize>()
            .add(_cpu as usize)
    };
    #[cfg(not(CONFIG_SMP))]
    0
}

impl<'a> Cgroup<'a> {
    /// # Safety
    ///
    /// `cgroup` must be null, or valid for `'a` with the context of `cpu` locked.
    #[inline(always)]
    pub(crate) unsafe fn new(cgroup: *mut perf_cgroup, cpu: u32) -> Option<Self> {
        Some(Self {
            raw: NonNull::new(cgroup)?,
            // SAFETY: A CPU that has a context is a possible one.
            per_cpu_offset: unsafe { per_cpu_offset(cpu) },
            locked: PhantomData,
        })
    }

    pub(super) fn as_ptr(self) -> *mut perf_cgroup {
        self.raw.as_ptr()
    }

    pub(super) fn of_event(event: Event<'a>) -> Option<Self> {
        let (cgroup, cpu) = (field!(event, cgrp), field!(event, cpu));
        // SAFETY: An event holds a reference to its cgroup, and is then in its CPU's context.
        unsafe { Self::new(cgroup, cpu as u32) }
    }

    /// The cgroup that runs on `cpu`, if `ctx` is that CPU's context and has cgroup events.
    ///
    /// # Safety
    ///
    /// `ctx` must be the context of `cpu`, or a task's.
    #[inline(always)]
    pub(super) unsafe fn running_in(ctx: Context<'a>, cpu: u32) -> Option<Self> {
        if ctx.is_task() {
            return None;
        }
        // SAFETY: The context of a CPU is the start of its `perf_cpu_context`. The task that runs
        // there keeps the cgroup alive, and a switch to another takes the lock that we hold.
        unsafe { Self::new((*ctx.raw.as_ptr().cast::<perf_cpu_context>()).cgrp, cpu) }
    }

    /// Whether this cgroup, or one below it, is running on the CPU of `event`.
    pub(crate) fn is_running(self, event: Event<'a>) -> bool {
        let running = event.cpu().and_then(|cpu| {
            // SAFETY: An event for one CPU is in the context of that CPU, or of a task.
            unsafe { Self::running_in(event.context(), cpu) }
        });
        running.is_some_and(|running| running.ancestry(None).any(|cgroup| cgroup == self))
    }

    /// This cgroup and its ancestors, up to but without `end`.
    #[inline(always)]
    fn ancestry(self, end: Option<Self>) -> impl Iterator<Item = Self> + Clone {
        let (mut next, end) = (Some(self.raw), end.map(|end| end.raw));
        iter::from_fn(move || {
            // INVARIANT: A cgroup keeps its parent alive.
            let cgroup = Self {
                raw: next.filter(|_| next != end)?,
                ..self
            };
            next = NonNull::new(field!(cgroup, css.parent).cast());
            Some(cgroup)
        })
    }

    /// [`Self::ancestry`], but for cgroups that have never had a group here.
    #[inline(always)]
    pub(crate) fn with_groups(
        self,
        end: Option<Self>,
    ) -> impl cgroup_switch::Cgroups<'a, Leader<'a>> {
        self.ancestry(end).filter_map(|cgroup| {
            // SAFETY: By the invariants the `info` is valid and ours. That includes `disturbed`,
            // which the core changes only under the lock, and only to 1.
            unsafe {
                let share = &raw mut (*cgroup.info()).share;
                Some(cgroup_switch::Cgroup {
                    cache: Stamped::peek(cgroup.slot())?,
                    residents: (*share).nr_residents,
                    is_disturbed: &*(&raw mut (*share).disturbed).cast::<Cell<bool>>(),
                })
            }
        })
    }

    /// The residents of this cgroup and its ancestors. The one yielded last may be taken off.
    pub(super) fn residents(self) -> impl Iterator<Item = Leader<'a>> {
        let list = |cgroup: Self| {
            // SAFETY: By the invariants the `info` is valid. Its list is while it has an entry.
            unsafe {
                let share = &raw mut (*cgroup.info()).share;
                ((*share).nr_residents != 0).then(|| groups_on(&raw mut (*share).residents))
            }
        };
        self.ancestry(None).filter_map(list).flatten()
    }

    /// Right after a switch, whether this cgroup or one below it is running.
    pub(super) fn clock_runs(self) -> bool {
        // SAFETY: By the invariants the `info` is valid, and the field stable.
        unsafe { (*self.info()).active != 0 }
    }

    fn info(self) -> *mut perf_cgroup_info {
        // A per-CPU pointer is no address until the offset is added, and the sum may wrap.
        field!(self, info).wrapping_byte_add(self.per_cpu_offset)
    }

    fn slot(self) -> *mut Stamped<Cache<'a, Leader<'a>>> {
        // SAFETY: This is `per_cpu_ptr()` of a valid cgroup's `info`.
        storage::cast(unsafe { &raw mut (*self.info()).hook_data })
    }

    pub(super) fn cache(self) -> &'a Cache<'a, Leader<'a>> {
        // SAFETY: By the invariants the slot is valid and ours.
        unsafe { Stamped::get(self.slot()) }
    }

    /// Nanoseconds for which the cgroup has run on the CPU, as of the last update.
    pub(super) fn clock(self) -> u64 {
        // SAFETY: By the invariants the `info` is valid, and its clock stable.
        unsafe { (*self.info()).time.time }
    }

    pub(crate) fn id(self) -> u64 {
        // SAFETY: The cgroup is valid.
        unsafe { bindings::rust_perf_cgroup_id(self.raw.as_ptr()) }
    }

    /// Copies as much of the last part of the cgroup's path as fits, and a NUL.
    pub(crate) fn copy_name(self, name: &mut [u8]) {
        // SAFETY: The cgroup is valid, and the shim writes no more than the length given.
        unsafe { bindings::rust_perf_cgroup_name(self.raw.as_ptr(), name.as_mut_ptr(), name.len()) }
    }
}

impl<'a> CpuContext<'a> {
    /// Moves the cgroup clocks over to `next`. Returns the cgroup that was running, and the lowest
    /// ancestor that the two share.
    #[inline(always)]
    pub(crate) fn enter(self, next: Cgroup<'a>) -> Option<(Cgroup<'a>, Cgroup<'a>)> {
        let previous = Cgroup {
            raw: NonNull::new(field!(self, cgrp))?,
            ..next
        };
        // SAFETY: We hold the CPU's lock on that CPU. The core checks that `next` is the next.
        let common: *mut cgroup_subsys_state =
            unsafe { bindings::perf_hook_enter_cgroup(self.raw.as_ptr(), next.raw.as_ptr()) };
        // SAFETY: It is `next` or one of its ancestors, which `next` keeps alive.
        let raw = unsafe { NonNull::new_unchecked(common.cast()) };
        Some((previous, Cgroup { raw, ..next }))
    }
}
