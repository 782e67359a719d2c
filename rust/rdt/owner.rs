// SPDX-License-Identifier: GPL-2.0

//! What owns RMIDs: counts that their reader adds up.

use super::event::{Event, Place};
use crate::policy::rmid::{self, Credit, Kind, Label, Subject};
use core::{
    ptr::NonNull,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};
use kernel::{cpu::nr_cpu_ids, prelude::*};

/// What has been credited to a cgroup and its descendants, of one kind of bandwidth.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) bytes: AtomicU64,
    pub(super) measured_ns: AtomicU64,
    pub(super) blind_ns: AtomicU64,
}

pub(super) enum Counts {
    /// An event, with the children that have inherited it.
    Event(Place),
    /// The like events that one process has opened, by CPU, and how many there are.
    Spread(KVVec<Place>, AtomicU32),
    /// A cgroup's lines in `perf_event.stat`, in the order of [`Kind::BANDWIDTH`].
    #[cfg_attr(not(CONFIG_CGROUP_PERF), allow(dead_code))]
    Cgroup([Totals; 2], Option<Owner>),
}

pub(super) struct Family {
    label: Label,
    rmids: AtomicU32,
    pub(super) counts: Counts,
}

impl Family {
    pub(super) fn new(subject: Subject, kinds: u32, counts: Counts) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);

        let has_one_count = !matches!(counts, Counts::Spread(..));
        Self {
            label: Label::new(IDS.fetch_add(1, Relaxed), subject, kinds, has_one_count),
            rmids: AtomicU32::new(0),
            counts,
        }
    }

    pub(super) fn label(&self) -> &Label {
        &self.label
    }

    /// Where it keeps the event that counts for `cpu`.
    pub(super) fn place(&self, cpu: u32) -> Option<&Place> {
        match &self.counts {
            Counts::Event(place) => Some(place),
            Counts::Spread(places, _) => places.get(cpu as usize),
            Counts::Cgroup(..) => None,
        }
    }

    /// Puts `event` in the place for `cpu`, or empties that. Returns how many events are left.
    ///
    /// # Safety
    ///
    /// As for [`Place::set`].
    pub(super) unsafe fn set(&self, cpu: u32, event: Option<Event>) -> u32 {
        if let Some(place) = self.place(cpu) {
            // SAFETY: The caller's duty.
            unsafe { place.set(event) };
        }
        match (&self.counts, event) {
            (Counts::Spread(_, open), Some(_)) => open.fetch_add(1, Relaxed).wrapping_add(1),
            (Counts::Spread(_, open), None) => open.fetch_sub(1, Relaxed).wrapping_sub(1),
            _ => event.is_some().into(),
        }
    }
}

/// A handle to a family.
///
/// # Invariants
///
/// The family is alive and does not move. A cgroup's parent outlives it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Owner(NonNull<Family>);

// SAFETY: All that changes in a family is atomic.
unsafe impl Send for Owner {}
// SAFETY: As for `Send`.
unsafe impl Sync for Owner {}

impl Owner {
    /// # Safety
    ///
    /// `family` must stay where it is until every domain has forgotten it, and no copy of the
    /// handle may be used after that.
    pub(super) unsafe fn new(family: &Family) -> Self {
        Self(family.into())
    }

    fn family(&self) -> &Family {
        // SAFETY: It is alive, by the type invariant.
        unsafe { self.0.as_ref() }
    }

    /// The event that counts for `cpu`. The pool asks only under a domain's lock, and so the event
    /// lives for as long as it is used: see [`Place::set`].
    fn event(self, cpu: u32) -> Option<Event> {
        self.family().place(cpu)?.get()
    }
}

impl rmid::Owner for Owner {
    #[inline]
    fn label(&self) -> &Label {
        &self.family().label
    }

    fn rmids(&self) -> &AtomicU32 {
        &self.family().rmids
    }

    fn is_on(self, cpu: u32) -> bool {
        self.label().has_one_count || self.event(cpu).is_some()
    }

    fn is_everywhere(self) -> bool {
        match &self.family().counts {
            Counts::Spread(_, open) => open.load(Relaxed) == nr_cpu_ids(),
            _ => true,
        }
    }

    fn is_enabled(self, cpu: u32) -> bool {
        matches!(self.family().counts, Counts::Cgroup(..))
            || self.event(cpu).is_some_and(Event::is_enabled)
    }

    fn credit(self, cpu: u32, kind: Kind, credit: Credit) {
        if let Some(event) = self.event(cpu) {
            return event.credit(credit);
        }
        let mut next = Some(self);
        while let Some(Counts::Cgroup([total, local], parent)) =
            next.as_ref().map(|it| &it.family().counts)
        {
            let totals = if kind == Kind::Total { total } else { local };
            match credit.bytes {
                Some(bytes) => {
                    totals.bytes.fetch_add(bytes, Relaxed);
                    totals.measured_ns.fetch_add(credit.ns, Relaxed)
                }
                None => totals.blind_ns.fetch_add(credit.ns, Relaxed),
            };
            next = *parent;
        }
    }

    fn replace_occupancy(self, cpu: u32, old: u64, new: u64, publish: bool) {
        if let Some(event) = self.event(cpu) {
            event.replace_occupancy(old, new, publish);
        }
    }
}
