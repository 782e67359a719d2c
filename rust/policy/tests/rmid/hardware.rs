// SPDX-License-Identifier: GPL-2.0

//! One L3 domain's registers and counters.

use policy::rmid::*;
use std::collections::VecDeque;

pub fn limits(rmids: u16) -> Limits {
    Limits {
        rmids,
        forgets: false,
        kinds: Kind::ALL.iter().map(|kind| kind.bit()).sum(),
        width: 24,
        scale: 1,
        clean_below: 1,
        correct_above: u32::MAX,
        correction: 0,
    }
}

/// In bytes. A reading rounds them down to the hardware's unit.
#[derive(Clone, Copy, Default)]
pub struct Counters {
    pub occupancy: u64,
    /// In the order of [`Kind::BANDWIDTH`].
    pub traffic: [u64; 2],
    /// Whether the next reading of each is Unavailable.
    has_restarted: [bool; 2],
}

pub struct Hardware {
    limits: Limits,
    pub counters: Vec<Counters>,
    /// By CPU.
    pub tags: Vec<Rmid>,
    /// Answers that take the place of the next readings.
    pub faults: VecDeque<Reading>,
    /// On AMD, the RMIDs that are tracked, the least recently used first.
    pub tracker: Option<VecDeque<Rmid>>,
    pub evictions: u64,
}

impl Hardware {
    pub fn new(limits: Limits, cpus: usize) -> Self {
        let nearly_wrapped = Counters {
            traffic: [((1 << limits.width) - 1000) * u64::from(limits.scale); 2],
            ..Counters::default()
        };
        Self {
            limits,
            counters: vec![nearly_wrapped; limits.rmids.into()],
            tags: vec![Rmid::NONE; cpus],
            faults: VecDeque::new(),
            tracker: None,
            evictions: 0,
        }
    }

    pub fn of(&mut self, rmid: Rmid) -> &mut Counters {
        &mut self.counters[usize::from(rmid.0)]
    }

    pub fn tag(&mut self, cpu: usize, rmid: Rmid) {
        self.tags[cpu] = rmid;
        let Some(tracker) = &mut self.tracker else {
            return;
        };
        let was_tracked = tracker.contains(&rmid);
        tracker.retain(|&it| it != rmid);
        if tracker.len() == TRACKED_BY_AMD.into() {
            let idle = tracker.iter().position(|it| !self.tags.contains(it));
            tracker.remove(idle.unwrap());
            self.evictions += 1;
        }
        tracker.push_back(rmid);
        if !was_tracked {
            let counters = self.of(rmid);
            (counters.traffic, counters.has_restarted) = ([0; 2], [true; 2]);
        }
    }

    pub fn read(&mut self, rmid: Rmid, kind: Kind) -> Reading {
        if let Some(fault) = self.faults.pop_front() {
            return fault;
        }
        let (scale, width) = (u64::from(self.limits.scale), self.limits.width);
        let is_tracked = self.tracker.as_ref().is_none_or(|it| it.contains(&rmid));
        let counters = self.of(rmid);
        let Some(which) = Kind::BANDWIDTH.iter().position(|&it| it == kind) else {
            return Reading::Value(counters.occupancy / scale);
        };
        if !is_tracked || std::mem::take(&mut counters.has_restarted[which]) {
            return Reading::Unavailable;
        }
        Reading::Value(counters.traffic[which] / scale % (1 << width))
    }

    /// Counts traffic that leaves the occupancy as it is.
    pub fn charge(&mut self, rmid: Rmid, local: u64, remote: u64) {
        let [total_bytes, local_bytes] = &mut self.of(rmid).traffic;
        *total_bytes += local + remote;
        *local_bytes += local;
    }

    pub fn flush_cache(&mut self) {
        self.counters.iter_mut().for_each(|it| it.occupancy = 0);
    }
}
