// SPDX-License-Identifier: GPL-2.0

//! A perf event of this PMU: its count, and the time that it must not claim to have run.

use super::{
    domain,
    owner::{Counts, Family, Owner},
};
use crate::{
    bindings::{self, perf_event},
    policy::rmid::{Credit, Gap, Kind, Subject},
};
use core::{
    cell::{Cell, UnsafeCell},
    ptr::{self, NonNull},
    sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};
use kernel::{
    prelude::*,
    sync::{rcu, Arc},
};

/// Our part of an event, at `perf_event::pmu_private`.
///
/// An event that has a place in a family is an *account*. An inherited one normally has none, and
/// its traffic goes straight to its parent's count.
struct State {
    raw: *mut perf_event,
    kind: Kind,
    /// Its count can be seen without a read, so each `del` brings that up to date.
    is_eager: bool,
    /// Both are set once, before the event can be added.
    owner: Cell<Option<Owner>>,
    family: UnsafeCell<Option<Arc<Family>>>,
    /// Its parent, unless it is an account.
    account: Option<Event>,
    /// `total_time_running` when it was last added or read on its CPU.
    running_before: AtomicU64,
    /// The running time that its reader has seen.
    running_seen: AtomicU64,

    // The rest is used only in an account.
    /// The same for its children that have exited.
    exited_seen: AtomicU64,
    /// Running time of it or its children in which readings failed.
    debt_ns: AtomicU64,
    /// Whether a reading has succeeded since it was last read.
    was_measured: AtomicBool,
    /// None had, when it was last read. Its children, which are read next, owe all of their time.
    owes_all: AtomicBool,
    /// The sum over all RMIDs that it reports.
    occupancy: AtomicU64,
}

/// A handle to an event of this PMU.
///
/// # Invariants
///
/// The `State` and its `perf_event` are alive. Perf keeps an active event and the parent of a live
/// one alive, and an account leaves its [`Place`] before it is freed.
#[derive(Clone, Copy)]
pub(super) struct Event(NonNull<State>);

/// Where a family keeps an account.
#[derive(Default)]
pub(super) struct Place(AtomicPtr<State>);

impl Place {
    pub(super) fn get(&self) -> Option<Event> {
        NonNull::new(self.0.load(Acquire)).map(Event)
    }

    /// # Safety
    ///
    /// The event must live until it has been taken out again and each domain's lock has then been
    /// held once.
    pub(super) unsafe fn set(&self, event: Option<Event>) {
        let state = event.map_or(ptr::null_mut(), |event| event.0.as_ptr());
        self.0.store(state, Release);
    }
}

/// What a user has opened.
pub(super) struct Opened {
    pub(super) subject: Subject,
    pub(super) kind: Kind,
    /// Its CPU, if like events on other CPUs may be added to it.
    pub(super) cpu: Option<u32>,
}

impl Event {
    /// Attaches our state to `raw`. An inherited event is then ready to be added.
    ///
    /// # Safety
    ///
    /// `raw` must be the argument of this PMU's `event_init`. [`Event::free`] must be called before
    /// perf frees it.
    pub(super) unsafe fn create(raw: *mut perf_event, kind: Kind) -> Result {
        // SAFETY: The event and its leader are alive, and a parent is an event of this PMU.
        let (attr, leader, parent) = unsafe {
            let parent = NonNull::new((*raw).parent).map(|parent| Self::of(parent.as_ptr()));
            (&(*raw).attr, &(*(*raw).group_leader).attr, parent)
        };
        // These show each thread's own count.
        let samples_it = |it: &bindings::perf_event_attr| {
            it.inherit() != 0 && it.sample_type & u64::from(bindings::PERF_SAMPLE_READ) != 0
        };
        let is_eager = match parent {
            Some(parent) => parent.state().is_eager,
            None => kind != Kind::Occupancy && (attr.inherit_stat() != 0 || samples_it(leader)),
        };
        let state = State {
            raw,
            kind,
            is_eager,
            owner: Cell::new(parent.and_then(Self::owner)),
            family: UnsafeCell::new(None),
            account: parent.filter(|_| !is_eager),
            running_before: AtomicU64::new(0),
            running_seen: AtomicU64::new(0),
            exited_seen: AtomicU64::new(0),
            debt_ns: AtomicU64::new(0),
            was_measured: AtomicBool::new(false),
            owes_all: AtomicBool::new(false),
            occupancy: AtomicU64::new(0),
        };
        let state = KBox::new(state, GFP_KERNEL)?;
        // SAFETY: An event that has a parent has a task.
        let subject = (parent.is_some() && is_eager).then(|| unsafe { task_of(raw) });
        let family = subject.map(|it| Family::new(it, kind.bit(), Counts::Event(Place::default())));
        let family = family.map(|it| Arc::new(it, GFP_KERNEL)).transpose()?;

        // INVARIANT: Both live until `free`.
        let event = Self(NonNull::from(KBox::leak(state)));
        // SAFETY: Nobody else knows of the event yet.
        unsafe {
            (*raw).pmu_private = event.0.as_ptr().cast();
            if let Some(family) = family {
                event.join(family, 0);
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `raw` must be a live event for which [`Event::create`] has succeeded.
    #[inline]
    pub(super) unsafe fn of(raw: *mut perf_event) -> Self {
        // SAFETY: `create` has stored a pointer to the state there.
        Self(unsafe { NonNull::new_unchecked((*raw).pmu_private.cast()) })
    }

    #[inline]
    fn state(&self) -> &State {
        // SAFETY: It is alive, by the type invariant.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    ///
    /// Must be called from this event's `opened`.
    pub(super) unsafe fn describe(self) -> Opened {
        let State {
            raw,
            kind,
            is_eager,
            ..
        } = *self.state();
        // SAFETY: Nobody else knows of the event yet, and it holds its task or cgroup.
        unsafe {
            let cpu = self.cpu();
            let subject = match (bindings::rust_perf_rdt_cgroup_id(raw), cpu) {
                (0, Some(cpu)) if (*raw).hw.target.is_null() => Subject::of_cpu(kind, cpu),
                (0, _) => task_of(raw),
                (id, _) => Subject::Cgroup(id),
            };
            let cpu = cpu.filter(|_| !is_eager);
            Opened { subject, kind, cpu }
        }
    }

    /// The one CPU that it counts on, if there is one.
    pub(super) fn cpu(self) -> Option<u32> {
        // SAFETY: The event is alive, and this PMU never moves one.
        unsafe { (*self.state().raw).cpu }.try_into().ok()
    }

    /// Makes the event the account of `family` on `cpu`.
    ///
    /// # Safety
    ///
    /// Nobody else may know of the event yet. It must [`Event::leave`] before it is freed.
    pub(super) unsafe fn join(self, family: Arc<Family>, cpu: u32) {
        // SAFETY: The event keeps the family, and `leave` does what both ask for.
        unsafe {
            family.set(cpu, Some(self));
            self.state().owner.set(Some(Owner::new(&family)));
            *self.state().family.get() = Some(family);
        }
    }

    /// Takes an account out of its family, and the family out of the pools if it was the last.
    ///
    /// Returns the family, and whether it was.
    ///
    /// # Safety
    ///
    /// Must be called from this event's `destroy`, and never for two of a family at once.
    pub(super) unsafe fn leave(self) -> Option<(Arc<Family>, bool)> {
        // SAFETY: Nobody else uses the field any more.
        let family = unsafe { (*self.state().family.get()).take() }?;
        let (owner, cpu) = (self.owner()?, self.cpu().unwrap_or(0));
        // SAFETY: This takes the event out, and each lock is held below.
        let was_last = unsafe { family.set(cpu, None) } == 0;
        for domain in domain::all() {
            match was_last {
                true => domain.forget(owner, None),
                false => domain.synchronize(),
            }
        }
        Some((family, was_last))
    }

    /// # Safety
    ///
    /// It must be in no family, and no copy of this handle may be used again.
    pub(super) unsafe fn free(self) {
        // SAFETY: The state came from `KBox::leak`, and this was the last handle.
        let state = unsafe { KBox::from_raw(self.0.as_ptr()) };
        // Perf has added the time of a child to that of its parent's exited children.
        // SAFETY: The event is alive, and holds its parent.
        if let Some(parent) = NonNull::new(unsafe { (*state.raw).parent }) {
            // SAFETY: A parent is an event of this PMU.
            let parent = unsafe { Self::of(parent.as_ptr()) };
            (parent.state().exited_seen).fetch_add(state.running_seen.load(Relaxed), Relaxed);
        }
    }

    /// `None` until it has been opened.
    #[inline]
    pub(super) fn owner(self) -> Option<Owner> {
        self.state().owner.get()
    }

    #[inline]
    pub(super) fn is_eager(self) -> bool {
        self.state().is_eager
    }

    /// # Safety
    ///
    /// Must be called from this event's `add`.
    #[inline]
    pub(super) unsafe fn start(self) {
        let state = self.state();
        // SAFETY: `add` holds `ctx->lock`, which guards the times.
        (state.running_before).store(unsafe { (*state.raw).total_time_running }, Relaxed);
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
        let floor = state.running_before.load(Relaxed);
        // SAFETY: The caller's context is the one that the function asks for.
        let running = unsafe { bindings::perf_event_discount_running(state.raw, ns, floor) };
        state.running_before.store(running, Relaxed);
    }

    /// Brings an account's count up to date, and takes the time of failed readings out of the
    /// event's running time. Perf reads a parent first and then each of its children.
    ///
    /// # Safety
    ///
    /// Must be called from this event's `settle`.
    pub(super) unsafe fn settle(self) {
        let state = self.state();
        let account = state.account.unwrap_or(self);
        let account = account.state();
        if let (None, Some(owner)) = (state.account, self.owner()) {
            domain::settle(owner, self.cpu());
            let was_measured = state.was_measured.swap(false, Relaxed);
            (state.owes_all).store(!was_measured && state.debt_ns.load(Relaxed) > 0, Relaxed);
        }

        let (debt, owes_all) = (
            account.debt_ns.swap(0, Relaxed),
            account.owes_all.load(Relaxed),
        );
        let (mut debt, mut seen) = (
            if owes_all { u64::MAX } else { debt },
            state.running_seen.load(Relaxed),
        );
        // SAFETY: This is the context that the function asks for.
        debt = unsafe { bindings::perf_event_discount_past(state.raw, debt, &mut seen) };
        state.running_seen.store(seen, Relaxed);
        state.running_before.fetch_min(seen, Relaxed);

        // SAFETY: The event is alive, an `atomic64_t` is such a word, and the bit never changes.
        let (exited, has_children) = unsafe {
            let exited = (&raw mut (*state.raw).child_total_time_running).cast();
            (
                AtomicU64::from_ptr(exited),
                (*state.raw).attr.inherit() != 0,
            )
        };
        let unseen = (exited.load(Relaxed)).saturating_sub(state.exited_seen.load(Relaxed));
        let paid = debt.min(unseen);
        let left = exited.fetch_sub(paid, Relaxed).wrapping_sub(paid);
        state.exited_seen.store(left, Relaxed);
        if has_children && !owes_all && !state.is_eager {
            (account.debt_ns).fetch_add(debt.saturating_sub(paid), Relaxed);
        }
    }

    /// The count is a `local64_t`, but it is added to from any CPU.
    fn count(&self) -> &AtomicU64 {
        // SAFETY: The event is alive, and on x86-64 a `local64_t` is an atomic 64-bit word.
        unsafe { AtomicU64::from_ptr((&raw mut (*self.state().raw).count).cast()) }
    }

    pub(super) fn is_enabled(self) -> bool {
        let raw = self.state().raw;
        let _rcu = rcu::read_lock();
        // SAFETY: The event is alive. So is any leader we see: events are freed after an RCU grace
        // period. Perf writes both fields in one piece.
        let states = unsafe {
            let leader = (&raw const (*raw).group_leader).read_volatile();
            [raw, leader].map(|event| (&raw const (*event).state).read_volatile())
        };
        // SAFETY: As above. Perf changes the bit only to clear it.
        let awaits_exec = unsafe { (*raw).attr.enable_on_exec() & (*raw).attr.inherit() } != 0;
        // The children of an account may have called `exec`, or run on after its task has exited.
        (awaits_exec || !states.contains(&bindings::PERF_EVENT_STATE_OFF))
            && !states.contains(&bindings::PERF_EVENT_STATE_ERROR)
    }

    pub(super) fn credit(self, credit: Credit) {
        let state = self.state();
        match credit.bytes {
            Some(bytes) => {
                self.count().fetch_add(bytes, Relaxed);
                state.was_measured.fetch_or(credit.ns > 0, Relaxed);
            }
            None => _ = state.debt_ns.fetch_add(credit.ns, Relaxed),
        }
    }

    pub(super) fn replace_occupancy(self, old: u64, new: u64, publish: bool) {
        // A fall is added modulo 2^64.
        let change = new.wrapping_sub(old);
        let before = self.state().occupancy.fetch_add(change, Relaxed);
        if publish {
            self.count().store(before.wrapping_add(change), Relaxed);
        }
    }
}

/// # Safety
///
/// `event` must be alive and have a task.
unsafe fn task_of(event: *mut perf_event) -> Subject {
    // SAFETY: The event holds a reference to its task.
    Subject::Task(unsafe { bindings::rust_perf_rdt_target_pid(event) })
}
