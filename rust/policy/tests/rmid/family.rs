// SPDX-License-Identifier: GPL-2.0

//! The owners of RMIDs: events whose counts their reader adds up.

use policy::rmid::*;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// How a family was opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// An event on each CPU.
    Everywhere,
    /// An event on each CPU of this mask.
    On(u64),
    /// One event, which its children inherit.
    Inherited,
    /// A cgroup's totals.
    Totals,
}

pub struct Record {
    label: Label,
    rmids: AtomicU32,
    counts: Vec<AtomicU64>,
    occupancy: Vec<AtomicU64>,
    unmeasured_ns: AtomicU64,
    pub shape: Shape,
    pub is_enabled: AtomicBool,
    pub is_pinned: AtomicBool,
    pub is_forgotten: AtomicBool,
}

#[derive(Clone, Copy)]
pub struct Family(pub &'static Record);

impl Family {
    pub fn new(id: u64, kind: Kind, subject: Subject, shape: Shape, cpus: usize) -> Self {
        let has_one_count = matches!(shape, Shape::Inherited | Shape::Totals);
        let zeros = || (0..cpus).map(|_| AtomicU64::new(0)).collect();
        Self(Box::leak(Box::new(Record {
            label: Label::new(id, subject, kind.bit(), has_one_count),
            rmids: 0.into(),
            counts: zeros(),
            occupancy: zeros(),
            unmeasured_ns: 0.into(),
            shape,
            is_enabled: true.into(),
            is_pinned: false.into(),
            is_forgotten: false.into(),
        })))
    }

    fn live(self) -> &'static Record {
        assert!(!self.0.is_forgotten.load(Relaxed), "used after forget");
        self.0
    }

    /// The index of the count for `cpu`.
    pub fn place(self, cpu: u32) -> usize {
        assert!(self.is_on(cpu), "charged on a CPU that it does not watch");
        match self.label().has_one_count {
            true => 0,
            false => cpu as usize,
        }
    }

    pub fn counts(self) -> Vec<u64> {
        self.0.counts.iter().map(|it| it.load(Relaxed)).collect()
    }

    pub fn count(self) -> u64 {
        self.0.counts.iter().map(|it| it.load(Relaxed)).sum()
    }

    /// What perf would take out of its running time.
    pub fn unmeasured_ns(self) -> u64 {
        self.0.unmeasured_ns.load(Relaxed)
    }

    pub fn discount(self, ns: u64) {
        self.0.unmeasured_ns.fetch_add(ns, Relaxed);
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Owner for Family {
    fn label(&self) -> &Label {
        &self.live().label
    }

    fn rmids(&self) -> &AtomicU32 {
        &self.live().rmids
    }

    fn is_on(self, cpu: u32) -> bool {
        !matches!(self.live().shape, Shape::On(mask) if (mask >> cpu) & 1 == 0)
    }

    fn is_everywhere(self) -> bool {
        !matches!(self.live().shape, Shape::On(_))
    }

    fn is_enabled(self, cpu: u32) -> bool {
        self.is_on(cpu) && self.0.is_enabled.load(Relaxed)
    }

    fn credit(self, cpu: u32, kind: Kind, credit: Credit) {
        if !self.label().has(kind) {
            // A cgroup's totals are told of the blind time of both kinds.
            return assert!(self.0.shape == Shape::Totals && credit.bytes.is_none());
        }
        let count = &self.0.counts[self.place(cpu)];
        match credit.bytes {
            Some(bytes) => _ = count.fetch_add(bytes, Relaxed),
            None => self.discount(credit.ns),
        }
    }

    fn replace_occupancy(self, cpu: u32, old: u64, new: u64, publish: bool) {
        let place = self.place(cpu);
        let before = self.0.occupancy[place].fetch_add(new.wrapping_sub(old), Relaxed);
        assert!(before >= old, "it was never told of these lines");
        if publish {
            self.0.counts[place].store(before - old + new, Relaxed);
        }
    }
}
