// SPDX-License-Identifier: GPL-2.0

//! A perf event of this PMU, as the pool sees it.

use crate::{
    bindings::{self, perf_event},
    policy::rmid::{self, Class, Gap, Kind, Target},
};
use core::{cell::Cell, ptr::NonNull};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        rcu,
    },
};

/// Sets the ID of an event apart from that of a process in [`Class::reader`].
const READER_IS_EVENT: u64 = 1 << 63;

/// Our part of an event, at `perf_event::pmu_private`.
struct State {
    raw: *mut perf_event,
    /// `None` unless the event is inherited.
    parent: Option<Event>,
    /// Written by the first `add` of a CPU event, before any other CPU can know of it.
    class: Cell<Class>,
    cgroup_unknown: Cell<bool>,
    /// `total_time_running` when the event was last added or read. Only its CPU uses it.
    running_before: Cell<u64>,
    /// The sum over all RMIDs that the event watches.
    occupancy: Atomic<u64>,
    /// A bit, by ID modulo 64, for each domain that it or a child has run in.
    domains: Atomic<u64>,
}

/// A handle to an event of this PMU.
///
/// # Invariants
///
/// The `State` and its `perf_event` are alive. Perf keeps an active event and the parent of a live
/// one alive, and an account is taken out of every pool before it is freed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Event(NonNull<State>);

fn domain_bit(id: u32) -> u64 {
    1 << (id % u64::BITS)
}

impl Event {
    /// Attaches our state to `raw`.
    ///
    /// # Safety
    ///
    /// `raw` must be the argument of this PMU's `event_init`. [`Event::free`] must be called before
    /// perf frees it.
    pub(super) unsafe fn create(raw: *mut perf_event, kind: Kind) -> Result<Self> {
        // SAFETY: Nobody else knows of the event yet, and a parent is an event of this PMU.
        let (event, parent) = unsafe {
            let parent = NonNull::new((*raw).parent).map(|parent| Self::of(parent.as_ptr()));
            (&mut *raw, parent)
        };
        // SAFETY: We are in process context.
        let opener = unsafe { bindings::rust_perf_rdt_current_tgid() }.into();

        // Tools open an event for each CPU and add them up, so the process stands for the reader.
        // An event that follows its task to any CPU is added up only with its own children.
        let is_cpu_event = event.hw.target.is_null();
        let class = match (parent, u32::try_from(event.cpu)) {
            (Some(parent), _) => rmid::Event::class(parent),
            (None, Ok(cpu)) if is_cpu_event => Class::of_cpu(kind, cpu, opener),
            (None, cpu) => Class {
                kind,
                // SAFETY: The event holds a reference to its target.
                target: Target::Task(unsafe { bindings::rust_perf_rdt_target_pid(event) }),
                reader: cpu.map_or(event.id | READER_IS_EVENT, |_| opener),
            },
        };
        let state = State {
            raw,
            parent,
            class: Cell::new(class),
            cgroup_unknown: Cell::new(is_cpu_event),
            running_before: Cell::new(0),
            occupancy: Atomic::new(0),
            domains: Atomic::new(0),
        };
        let state = NonNull::from(KBox::leak(KBox::new(state, GFP_KERNEL)?));
        event.pmu_private = state.as_ptr().cast();
        // INVARIANT: Both live until `free`.
        Ok(Self(state))
    }

    /// # Safety
    ///
    /// `raw` must be a live event for which [`Event::create`] has succeeded.
    pub(super) unsafe fn of(raw: *mut perf_event) -> Self {
        // SAFETY: `create` has stored a pointer to the state there.
        Self(unsafe { NonNull::new_unchecked((*raw).pmu_private.cast()) })
    }

    /// # Safety
    ///
    /// No copy of this handle may be used again.
    pub(super) unsafe fn free(self) {
        // SAFETY: The state came from `KBox::leak`, and this was the last handle.
        drop(unsafe { KBox::from_raw(self.0.as_ptr()) });
    }

    fn state(&self) -> &State {
        // SAFETY: It is alive, by the type invariant.
        unsafe { self.0.as_ref() }
    }

    pub(super) fn is_inherited(self) -> bool {
        self.state().parent.is_some()
    }

    /// Whether the pool of this domain may hold a handle to this account.
    pub(super) fn may_be_in(self, domain: u32) -> bool {
        self.state().domains.load(Relaxed) & domain_bit(domain) != 0
    }

    /// Readies the event for the pool of `domain`.
    ///
    /// # Safety
    ///
    /// Must be called from this event's `add`.
    pub(super) unsafe fn prepare(self, domain: u32) {
        let state = self.state();
        // Perf connects the cgroup only after `event_init`.
        if state.cgroup_unknown.replace(false) {
            // SAFETY: An event that is being added holds a reference to its cgroup.
            if let id @ 1.. = unsafe { bindings::rust_perf_rdt_cgroup_id(state.raw) } {
                let target = Target::Cgroup(id);
                state.class.set(Class {
                    target,
                    ..state.class.get()
                });
            }
        }
        // SAFETY: `add` holds `ctx->lock`, which guards the times.
        (state.running_before).set(unsafe { (*state.raw).total_time_running });

        let account = rmid::Event::account(self);
        let domains = &account.state().domains;
        while !account.may_be_in(domain) {
            let old = domains.load(Relaxed);
            let _ = domains.cmpxchg(old, old | domain_bit(domain), Relaxed);
        }
    }

    /// Takes `gap` out of the event's running time.
    ///
    /// # Safety
    ///
    /// Must be called from this event's `read` or `del`, and not in an NMI.
    pub(super) unsafe fn report(self, gap: Gap) {
        let state = self.state();
        let ns = match gap {
            Gap::Part(ns) => ns,
            Gap::Whole => u64::MAX,
        };
        let floor = state.running_before.get();
        // SAFETY: The caller's context is the one that the function asks for.
        let running = unsafe { bindings::perf_event_discount_running(state.raw, ns, floor) };
        state.running_before.set(running);
    }

    /// The count is a `local64_t`, but late traffic is added from other CPUs.
    fn count(&self) -> &Atomic<u64> {
        // SAFETY: The event is alive, and on x86-64 a `local64_t` is an atomic 64-bit word.
        unsafe { Atomic::from_ptr((&raw mut (*self.state().raw).count).cast()) }
    }
}

impl rmid::Event for Event {
    fn account(self) -> Self {
        self.state().parent.unwrap_or(self)
    }

    fn id(self) -> u64 {
        self.0.addr().get() as u64
    }

    fn class(self) -> Class {
        self.state().class.get()
    }

    fn is_enabled(self) -> bool {
        let raw = self.state().raw;
        let _rcu = rcu::read_lock();
        // SAFETY: The event is alive. So is any leader we see: events are freed after an RCU grace
        // period. Perf writes both fields in one piece.
        let states = unsafe {
            let leader = (&raw const (*raw).group_leader).read_volatile();
            [raw, leader].map(|event| (&raw const (*event).state).read_volatile())
        };
        // The task of an account may have exited while its children run on.
        !states.contains(&bindings::PERF_EVENT_STATE_OFF)
            && !states.contains(&bindings::PERF_EVENT_STATE_ERROR)
    }

    fn is_pinned(self) -> bool {
        let _rcu = rcu::read_lock();
        // SAFETY: As in `is_enabled`, and the bit never changes.
        unsafe {
            let leader = (&raw const (*self.state().raw).group_leader).read_volatile();
            (*leader).attr.pinned() != 0
        }
    }

    fn add_bytes(self, bytes: u64) {
        self.count().add(bytes, Relaxed);
    }

    fn replace_occupancy(self, old: u64, new: u64, publish: bool) {
        // A fall is added modulo 2^64.
        let change = new.wrapping_sub(old);
        let before = self.state().occupancy.fetch_add(change, Relaxed);
        if publish {
            self.count().store(before.wrapping_add(change), Relaxed);
        }
    }
}
