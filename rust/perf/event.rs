// SPDX-License-Identifier: GPL-2.0

//! A `perf_event`.

use super::{cgroup::Cgroup, context::Context, leader::Leader, list};
use crate::{
    bindings::{self, perf_event},
    policy::index::group::State,
};
use core::{iter, marker::PhantomData, mem::offset_of, ptr::NonNull};
use kernel::sync::atomic::{Atomic, Relaxed};

/// # Invariants
///
/// For `'a` the event is valid and the lock of its context is held.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Event<'a> {
    pub(super) raw: NonNull<perf_event>,
    locked: PhantomData<&'a ()>,
}

/// Bits of the word of flags in `perf_event_attr`. They are ABI, and bindgen's accessors are slow.
pub(super) mod flag {
    pub(crate) const PINNED: u64 = 1 << 2;
    pub(crate) const EXCLUSIVE: u64 = 1 << 3;
    pub(crate) const EXCLUDE_USER: u64 = 1 << 4;
    pub(crate) const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub(crate) const EXCLUDE_HV: u64 = 1 << 6;
    pub(crate) const FREQ: u64 = 1 << 10;

    const MMAP: u64 = 1 << 8 | 1 << 17 | 1 << 23;
    const COMM: u64 = 1 << 9;
    const TASK: u64 = 1 << 13;
    const CONTEXT_SWITCH: u64 = 1 << 26;
    const NAMESPACES: u64 = 1 << 28;
    const KERNEL_CODE: u64 = 1 << 29 | 1 << 30 | 1 << 33;
    const CGROUP: u64 = 1 << 32;
    const DEFER_OUTPUT: u64 = 1 << 39;

    /// Each flag that a caller of `perf_iterate_sb()` tests. `MMAP` is `mmap`, `mmap_data` and
    /// `mmap2`; `KERNEL_CODE` is `ksymbol`, `bpf_event` and `text_poke`.
    pub(crate) const SIDE_BAND: u64 =
        MMAP | COMM | TASK | CONTEXT_SWITCH | NAMESPACES | KERNEL_CODE | CGROUP | DEFER_OUTPUT;

    const _: () = assert!(cfg!(target_endian = "little"));
}

impl<'a> Event<'a> {
    /// # Safety
    ///
    /// `event` must meet the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn new(event: *mut perf_event) -> Self {
        // SAFETY: A valid event is not null.
        let raw = unsafe { NonNull::new_unchecked(event) };
        Self {
            raw,
            locked: PhantomData,
        }
    }

    pub(crate) fn context(self) -> Context<'a> {
        let ctx = field!(self, ctx);
        // SAFETY: The event keeps its context alive, and that is locked.
        unsafe { Context::new(ctx) }
    }

    /// The leader of the event's group, if that is in the trees of the event's context.
    pub(crate) fn leader(self) -> Option<Leader<'a>> {
        // SAFETY: A leader outlives its place in the group. Until it is known to be in the same
        // context, only fields that `ctx->mutex` also guards are read.
        let leader = unsafe { Self::new(field!(self, group_leader)) };
        let attached = field!(leader, attach_state) & bindings::PERF_ATTACH_CONTEXT != 0;
        // SAFETY: The core keeps each leader that is attached to a context in its trees.
        (attached && leader.context() == self.context()).then(|| unsafe { Leader::new(leader) })
    }

    /// The other members, if this event leads a group.
    #[inline(always)]
    pub(super) fn siblings(self) -> impl Iterator<Item = Self> {
        let offset = offset_of!(perf_event, sibling_list);
        // SAFETY: The context's lock guards the list, and siblings share their leader's context.
        unsafe { list::entries(field_ptr!(self, sibling_list), offset) }
            .map(move |raw| Self { raw, ..self })
    }

    /// This event and then its siblings.
    pub(super) fn members(self) -> impl Iterator<Item = Self> {
        let mut siblings = self.siblings();
        iter::successors(Some(self), move |_| siblings.next())
    }

    /// Whether `holds` for all [`Self::members`]. Most groups have one.
    #[inline(always)]
    pub(super) fn all_members(self, mut holds: impl FnMut(Self) -> bool) -> bool {
        holds(self) && (field!(self, nr_siblings) == 0 || self.siblings().all(holds))
    }

    #[inline(always)]
    pub(crate) fn state(self) -> State {
        match field!(self, state) {
            bindings::PERF_EVENT_STATE_INACTIVE => State::Inactive,
            bindings::PERF_EVENT_STATE_ACTIVE => State::Active,
            _ => State::Off,
        }
    }

    pub(crate) fn is_in_error(self) -> bool {
        field!(self, state) == bindings::PERF_EVENT_STATE_ERROR
    }

    pub(crate) fn is_inherited(self) -> bool {
        !field!(self, parent).is_null()
    }

    pub(crate) fn has_exited(self) -> bool {
        field!(self, state) == bindings::PERF_EVENT_STATE_EXIT
    }

    /// Whether the core has stopped it, or its group, for too many interrupts.
    pub(crate) fn is_throttled(self) -> bool {
        let interrupts = field_ptr!(self, hw.interrupts);
        // SAFETY: The event is valid. An overflow may write the word meanwhile.
        unsafe { interrupts.read_volatile() == u64::MAX }
    }

    /// Whether the core took it out of a CPU's context when that CPU went offline. That is for good.
    pub(crate) fn has_left_its_cpu(self) -> bool {
        !self.context().is_task()
            && field!(self, attach_state) & bindings::PERF_ATTACH_CONTEXT == 0
            && field!(self, state) > bindings::PERF_EVENT_STATE_REVOKED
    }

    pub(crate) fn is_for_offline_cpu(self) -> bool {
        // SAFETY: The shim checks the number.
        let is_offline = |cpu| unsafe { !bindings::rust_perf_cpu_online(cpu) };
        self.cpu().is_some_and(is_offline)
    }

    /// The CPU that the event is bound to.
    pub(crate) fn cpu(self) -> Option<u32> {
        field!(self, cpu).try_into().ok()
    }

    /// The CPU on which it is counting.
    pub(crate) fn on_cpu(self) -> Option<u32> {
        field!(self, oncpu).try_into().ok()
    }

    pub(crate) fn cgroup(self) -> Option<Cgroup<'a>> {
        Cgroup::of_event(self)
    }

    pub(crate) fn is_software(self) -> bool {
        field!(self, event_caps) as u32 & bindings::RUST_PERF_CAP_SOFTWARE != 0
    }

    pub(crate) fn id(self) -> u64 {
        field!(self, id)
    }

    /// `attr.type`, as it was asked for.
    pub(crate) fn orig_type(self) -> u32 {
        field!(self, orig_type)
    }

    pub(crate) fn config(self) -> u64 {
        field!(self, attr.config)
    }

    /// The name of the PMU in whose context the event is scheduled, if it is in one.
    pub(crate) fn pmu_name(self) -> impl Iterator<Item = u8> + 'a {
        let attached = field!(self, attach_state) & bindings::PERF_ATTACH_CONTEXT != 0;
        let epc = field!(self, pmu_ctx);
        // SAFETY: An attached event keeps its PMU context, and so its PMU, registered.
        let name = attached.then(|| unsafe { (*(*epc).pmu).name });
        // SAFETY: `take_while` stops at the NUL, and one past that is still within bounds.
        let bytes = iter::successors(name, |byte| Some(unsafe { byte.add(1) }));
        bytes
            // SAFETY: Nothing is read beyond the name's NUL.
            .map(|byte| unsafe { *byte })
            .take_while(|&byte| byte != 0)
    }

    /// Nanoseconds enabled and running, with those of the children that have exited.
    pub(crate) fn family_times(self) -> (u64, u64) {
        // SAFETY: The fields are `atomic64_t`s of a valid event.
        let load = |time| unsafe { Atomic::<i64>::from_ptr(time) }.load(Relaxed) as u64;
        let enabled = load(field_ptr!(self, child_total_time_enabled.counter));
        let running = load(field_ptr!(self, child_total_time_running.counter));
        (
            field!(self, total_time_enabled).saturating_add(enabled),
            field!(self, total_time_running).saturating_add(running),
        )
    }

    pub(super) fn flags(self) -> u64 {
        let word = field_ptr!(self, attr._bitfield_1).cast::<u64>();
        // SAFETY: The flags are one aligned `__u64`.
        unsafe { word.read() }
    }

    pub(super) fn is_sampling(self) -> bool {
        field!(self, attr.__bindgen_anon_1.sample_period) != 0
    }

    pub(super) fn is_mapped(self) -> bool {
        let count = field_ptr!(self, mmap_count.refs.counter);
        // SAFETY: It is the `atomic_t` of a `refcount_t` in a valid event.
        unsafe { Atomic::<i32>::from_ptr(count) }.load(Relaxed) != 0
    }

    /// Whether the event asks for records of mappings, names, forks, switches and the like.
    pub(super) fn wants_side_band(self) -> bool {
        self.flags() & flag::SIDE_BAND != 0
    }

    /// # Safety
    ///
    /// The event must be in its context, or just leaving it.
    pub(super) unsafe fn has_address_filters(self) -> bool {
        let pmu = field!(self, pmu);
        // SAFETY: The core revokes the PMU of an event only after that.
        unsafe { (*pmu).nr_addr_filters != 0 }
    }
}
