// SPDX-License-Identifier: GPL-2.0

//! A group leader, which is how the policies see a group.

use super::{
    context::Context,
    event::{flag, Event},
    fallback::{self, Reason},
    rbtree::RbTree,
    storage::{self, Stamped},
};
use crate::{
    bindings::{self, perf_event, perf_event_pmu_context, rb_node},
    policy::{
        index::group::{Class, Group, Need, Node, State},
        index::{Cache, Fault, Index},
    },
};
use core::{cell::Cell, mem::offset_of, ops::Deref, ptr};

/// # Invariants
///
/// The event leads a group that is in the trees of its context, so it has a PMU context.
///
/// The index stores handles in the core's objects, and later hooks revive them. That is sound
/// because of the invariant of [`Index`], and because the scheduler removes each group from it in
/// `event_del`, or else has the hooks withdrawn. Those two are trusted code.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Leader<'a> {
    event: Event<'a>,
}

/// What the module stores in an event. It has no stamp: any bytes are a valid `Slot`, and its
/// links are followed only from an index, which sets them when the group is inserted.
#[repr(C)]
struct Slot<'a> {
    tree_node: rb_node,
    node: Node<Leader<'a>>,
    /// The event's own [`Need`]. Siblings have these too.
    counters: Cell<u32>,
    /// One more than [`Need::count`], and zero until the driver has been asked.
    count: Cell<u8>,
    is_certain: Cell<u8>,
}

/// What the module stores in a PMU context.
///
/// # Safety
///
/// `epc` must be valid.
pub(super) unsafe fn index_slot<'a>(
    epc: *mut perf_event_pmu_context,
) -> *mut Stamped<Index<'a, Leader<'a>>> {
    // SAFETY: The caller passes a valid object.
    storage::cast(unsafe { &raw mut (*epc).hook_data })
}

impl<'a> Leader<'a> {
    /// # Safety
    ///
    /// `event` must meet the type's invariants.
    pub(crate) unsafe fn new(event: Event<'a>) -> Self {
        Self { event }
    }

    /// # Safety
    ///
    /// `event` must meet the invariants of this type and of [`Event`].
    pub(crate) unsafe fn from_raw(event: *mut perf_event) -> Self {
        // SAFETY: The caller's duty.
        unsafe { Self::new(Event::new(event)) }
    }

    /// # Safety
    ///
    /// `event` must meet the invariants of [`Event`], and those of this type unless it is a sibling.
    pub(crate) unsafe fn if_leading(event: *mut perf_event) -> Option<Self> {
        // SAFETY: The caller's duty.
        unsafe { ((*event).group_leader == event).then(|| Self::from_raw(event)) }
    }

    /// How many hardware events are active on the group's PMU on `cpu`, which is not locked.
    pub(crate) fn active_beside(self, cpu: u32) -> usize {
        let epc = field!(self.event, pmu_ctx);
        // SAFETY: A leader's PMU context keeps its PMU registered. The shim checks the CPU.
        unsafe { bindings::rust_perf_active_oncpu((*epc).pmu, cpu) as usize }
    }

    /// # Safety
    ///
    /// `node` must be null, or the [`Self::tree_node`] of a leader that is valid for `'a`.
    pub(super) unsafe fn from_tree_node(node: *mut rb_node) -> Option<Self> {
        const OFFSET: usize = offset_of!(perf_event, hook_data) + offset_of!(Slot<'_>, tree_node);
        // SAFETY: The node lies at that offset in such a leader.
        (!node.is_null()).then(|| unsafe { Self::from_raw(node.byte_sub(OFFSET).cast()) })
    }

    pub(super) fn as_ptr(self) -> *mut perf_event {
        self.event.raw.as_ptr()
    }

    pub(crate) fn event(self) -> Event<'a> {
        self.event
    }

    fn slot(self) -> *mut Slot<'a> {
        self.event.slot()
    }

    pub(super) fn tree_node(self) -> *mut rb_node {
        // SAFETY: The slot lies within a valid event.
        unsafe { &raw mut (*self.slot()).tree_node }
    }

    /// Has the multiplexing timer offer the group counters within `ns`, if its context is running.
    pub(crate) fn ask_for_turn(self, ns: u64) {
        let epc = field!(self.event, pmu_ctx);
        // SAFETY: The group keeps its PMU context alive, and the context's lock guards that and
        // keeps interrupts off. The core checks that the context runs on this CPU.
        unsafe {
            // The timer knows only of a task's context in which a walk has begun.
            if self.event.context().is_running() && bindings::perf_hook_begin_walk(epc, 0) {
                (*epc).rotate_necessary = 1;
                bindings::perf_hook_hasten_timer(bindings::rust_perf_this_cpc((*epc).pmu), ns);
            }
        }
    }

    /// [`Group::may_share`] for a group with siblings. A software member that samples could stop
    /// the others.
    #[inline(never)]
    fn all_may_share(self) -> bool {
        let may_share = |event: Event<'_>| match event.is_software() {
            true => !event.is_sampling(),
            false => event.may_share(),
        };
        self.size() != 0 && !self.is_exclusive() && self.event.members().all(may_share)
    }

    /// The group's place in the C core's order, which does not rotate while the module schedules.
    pub(crate) fn core_group_index(self) -> u64 {
        field!(self.event, group_index)
    }
}

impl<'a> Event<'a> {
    fn slot(self) -> *mut Slot<'a> {
        storage::cast(field_ptr!(self, hook_data))
    }

    /// Clears what an earlier generation left in the event.
    pub(super) fn forget(self) {
        // SAFETY: The slot lies within a valid event, and the context's lock keeps other CPUs out.
        unsafe {
            (*self.slot()).node.forget();
            (*self.slot()).count.set(0);
        }
    }

    /// What the event needs of the PMU in whose context it is.
    #[inline(always)]
    fn need(self) -> Need {
        let slot = self.slot();
        // SAFETY: The slot lies within a valid event, and the context's lock keeps other CPUs out.
        unsafe {
            if (*slot).count.get() == 0 {
                self.ask_driver();
            }
            Need {
                counters: (*slot).counters.get(),
                count: (*slot).count.get().wrapping_sub(1),
                is_certain: (*slot).is_certain.get() != 0,
                kind: self.kind(),
            }
        }
    }

    /// One that is mapped needs a counter of its own, for the user page to name.
    fn may_share(self) -> bool {
        (self.kind() != 0 || self.need().kind != 0) && !self.is_mapped()
    }

    #[cold]
    #[inline(never)]
    fn ask_driver(self) {
        let (slot, mut answer) = (self.slot(), bindings::perf_event_counters::default());
        // SAFETY: The event is valid and locked, which makes its slot ours.
        unsafe {
            bindings::perf_hook_event_counters(self.raw.as_ptr(), &raw mut answer);
            (*slot).counters.set(answer.mask);
            (*slot).count.set(answer.nr.saturating_add(1));
            (*slot)
                .is_certain
                .set((answer.certain || self.is_software()).into());
        }
    }
}

impl<'a> Deref for Leader<'a> {
    type Target = Node<Self>;

    fn deref(&self) -> &Node<Self> {
        // SAFETY: The slot lies within a valid event, and the context's lock keeps other CPUs out.
        unsafe { &(*self.slot()).node }
    }
}

impl<'a> Group<'a> for Leader<'a> {
    type Tree = RbTree;
    type Member = Event<'a>;

    fn index(self) -> &'a Index<'a, Self> {
        let epc = field!(self.event, pmu_ctx);
        // SAFETY: The group keeps its PMU context alive, and the context's lock guards that.
        unsafe { Stamped::get(index_slot(epc)) }
    }

    fn is_in(self, index: &Index<'a, Self>) -> bool {
        let epc = field!(self.event, pmu_ctx);
        // SAFETY: The group keeps its PMU context alive.
        ptr::eq(unsafe { &raw const (*index_slot(epc)).value }, index)
    }

    #[inline(always)]
    fn class(self) -> Class {
        match self.event.flags() & flag::PINNED {
            0 => Class::Flexible,
            _ => Class::Pinned,
        }
    }

    fn cpu(self) -> Option<u32> {
        self.event.cpu()
    }

    fn cgroup_id(self) -> u64 {
        self.event.cgroup().map_or(0, |cgroup| cgroup.id())
    }

    fn cgroup_cache(self) -> Option<&'a Cache<'a, Self>> {
        Some(self.event.cgroup()?.cache())
    }

    fn cgroup_has_left(self) -> bool {
        self.event
            .cgroup()
            .is_some_and(|cgroup| !cgroup.clock_runs())
    }

    fn in_core(index: &'a Index<'a, Self>, cpu: u32) -> impl Iterator<Item = Self> {
        const OFFSET: usize = offset_of!(perf_event_pmu_context, hook_data)
            + offset_of!(Stamped<Index<'_, Leader<'_>>>, value);
        let epc = ptr::from_ref(index)
            .wrapping_byte_sub(OFFSET)
            .cast::<perf_event_pmu_context>();
        // SAFETY: An index of leaders exists only in the slot of a PMU context, and a reference to
        // it only while that is in a context that is locked.
        let ctx = unsafe { Context::new((*epc).ctx) };
        ctx.flexible_groups_of(cpu)
            .filter(move |group| group.is_in(index))
    }

    fn report(self, fault: Fault) {
        fallback::begin(Reason::Fault(fault));
    }

    fn state(self) -> State {
        self.event.state()
    }

    fn count_hardware(self) -> u8 {
        let hardware = self.event.members().filter(|event| !event.is_software());
        hardware.fold(0, |count, _| count.saturating_add(1))
    }

    fn all_needs(self, even_if_off: bool, mut holds: impl FnMut(Need) -> bool) -> bool {
        self.event
            .all_members(|event| event.state() == State::Off && !even_if_off || holds(event.need()))
    }

    #[inline(always)]
    fn needs(self) -> impl Iterator<Item = (Event<'a>, Need)> {
        let enabled = (self.event.members()).filter(|event| event.state() != State::Off);
        enabled.map(|event| (event, event.need()))
    }

    fn as_member(self) -> Event<'a> {
        self.event
    }

    #[inline(always)]
    fn sole_need(self) -> Option<Need> {
        (field!(self.event, nr_siblings) == 0).then(|| self.event.need())
    }

    fn may_share(self) -> bool {
        match field!(self.event, nr_siblings) {
            0 => self.event.may_share(),
            _ => self.all_may_share(),
        }
    }

    fn looks_shareable(self) -> bool {
        self.event.kind() != 0 && !self.event.is_mapped()
    }

    fn is_subscribed(self) -> bool {
        self.event.is_subscribed()
    }

    fn is_resident(self) -> bool {
        self.event.is_resident()
    }

    fn is_exclusive(self) -> bool {
        self.event.flags() & flag::EXCLUSIVE != 0
    }

    fn is_mapped(self) -> bool {
        self.event.is_mapped()
    }

    fn is_software(self) -> bool {
        field!(self.event, group_caps) as u32 & bindings::RUST_PERF_CAP_SOFTWARE != 0
    }

    fn clock(self) -> u64 {
        self.event
            .cgroup()
            .map_or_else(|| self.event.context().clock(), |cgroup| cgroup.clock())
    }

    fn enabled(self) -> u64 {
        field!(self.event, total_time_enabled)
    }

    fn running(self) -> u64 {
        field!(self.event, total_time_running)
    }

    fn disabled(self) -> u64 {
        let updated = match self.state() {
            State::Off => self.clock(),
            _ => field!(self.event, tstamp),
        };
        // Swapped contexts may have exchanged their events' times.
        updated.wrapping_sub(self.enabled())
    }

    #[inline(always)]
    fn discount_wait(self, ns: u64) {
        self.event.all_members(|event| {
            if event.flags() & flag::FREQ != 0 {
                let stamp = field_ptr!(event, hw.freq_time_stamp);
                // SAFETY: The event is valid and the field a plain word. Only an overflow on this
                // CPU also uses it, and then one of the two updates is lost at worst.
                unsafe { stamp.write_volatile(stamp.read_volatile().wrapping_add(ns)) };
            }
            true
        });
    }
}
