// SPDX-License-Identifier: GPL-2.0

//! What reads a CPU's counters and charges its running cgroup.

use super::{
    counter::{Counter, Counters},
    record::{Generation, Record},
};
use crate::{
    bindings::{self, perf_cgroup, perf_cgroup_reading, perf_event},
    perf::cgroup::per_cpu_offset,
    policy::{
        event_list::{List, MAX_EVENTS},
        stat::Stat,
        totals::{Reading, Row},
    },
    rdt,
    sys::stats::Stats,
};
use core::{
    iter,
    mem::{self, offset_of},
    ptr::{self, NonNull},
};
use kernel::prelude::*;

const _: () = assert!(
    size_of::<Reading>() == size_of::<perf_cgroup_reading>()
        && offset_of!(Reading, running) == offset_of!(perf_cgroup_reading, running)
);

/// # Invariants
///
/// `raw` has the events of `_counters`, and `events` is at most its length. While the meter is
/// installed, `cgroup` is the one that runs on its CPU, and `per_cpu_offset` that CPU's.
pub(super) struct Meter {
    cgroup: Option<NonNull<perf_cgroup>>,
    per_cpu_offset: usize,
    generation: Generation,
    events: u32,
    has_bandwidth: bool,
    /// The time of `last`.
    time: u64,
    raw: [*mut perf_event; MAX_EVENTS],
    last: [Reading; MAX_EVENTS],
    now: [Reading; MAX_EVENTS],
    amounts: Row,
    _counters: Counters,
}

type Installed = Option<KBox<Meter>>;

/// This CPU's meter.
///
/// # Safety
///
/// Interrupts must be off for `'a`, outside an NMI, and no other result may be in use.
unsafe fn local<'a>() -> &'a mut Installed {
    // SAFETY: The storage is one pointer, null at first, that only this function reaches.
    unsafe { &mut *bindings::rust_perf_totals_local().cast() }
}

impl Meter {
    /// An empty list needs none.
    pub(super) fn new(
        counters: &Counters,
        list: &List,
        generation: Generation,
    ) -> Result<Installed> {
        let events = list.len();
        if events == 0 {
            return Ok(None);
        }
        let meter = Self {
            cgroup: None,
            per_cpu_offset: 0,
            generation,
            events: events.min(MAX_EVENTS) as u32,
            has_bandwidth: list.has_bandwidth(),
            time: 0,
            raw: counters
                .each_ref()
                .map(|counter| counter.as_deref().map_or(ptr::null_mut(), Counter::as_ptr)),
            last: Default::default(),
            now: Default::default(),
            amounts: Row::new(events),
            _counters: counters.clone(),
        };
        Ok(Some(KBox::new(meter, GFP_KERNEL)?))
    }

    /// Has the counters that both have go on from the last reading of `old`, which is the later.
    fn go_on_from(&mut self, old: &Self) {
        self.time = old.time;
        for (raw, last) in iter::zip(self.raw, &mut self.last) {
            if let Some((_, &reading)) = iter::zip(old.raw, &old.last).find(|(it, _)| *it == raw) {
                *last = reading;
            }
        }
    }

    /// Has this CPU's memory traffic go to the meter's cgroup, if it is listed.
    ///
    /// # Safety
    ///
    /// It must be this CPU's, from [`local`].
    unsafe fn charge_bandwidth(&self) {
        let cgroup = self.cgroup.filter(|_| self.has_bandwidth);
        // SAFETY: As in `charge`, and the machine forgets an account before it drops the record.
        unsafe { rdt::cgroups::charge(cgroup.map(|it| &Record::of(it).bandwidth)) };
    }

    /// Charges what has been counted since the last call, if the meter has a cgroup.
    ///
    /// # Safety
    ///
    /// It must be this CPU's, from [`local`], and not be called from a scheduling hook.
    unsafe fn charge(&mut self) {
        let (raw, now) = (self.raw.as_ptr(), self.now.as_mut_ptr().cast());
        // SAFETY: By the invariants both arrays are long enough and the events valid.
        let time = unsafe { bindings::perf_cgroup_counters_read(raw, self.events, now) };
        let elapsed = time.saturating_sub(mem::replace(&mut self.time, time));
        let amounts = self.amounts.advance(elapsed, &mut self.last, &self.now);
        if let Some(cgroup) = self.cgroup {
            // SAFETY: Interrupts are off on the meter's CPU, and the core releases no cgroup that
            // runs there before it has told us of the next.
            unsafe {
                Record::of(cgroup).charge(self.generation, self.per_cpu_offset, amounts);
                Stats::local().inc(Stat::CgroupCharges);
            }
        }
    }
}

/// # Safety
///
/// Only for the core to call, as `perf_cgroup_ops::task_switch`.
pub(super) unsafe extern "C" fn task_switch(next: *mut perf_cgroup, tickless: bool) {
    let next = NonNull::new(next);
    // SAFETY: The core has interrupts off.
    if let Some(meter) = unsafe { local() }.as_deref_mut() {
        // Within one cgroup, the tick keeps the totals fresh.
        if meter.cgroup != next || tickless {
            // SAFETY: It is from `local`, and the core has yet to call any scheduling hook.
            unsafe { meter.charge() };
            meter.cgroup = next;
            if cfg!(CONFIG_X86_CPU_RESCTRL) && meter.has_bandwidth {
                // SAFETY: As above.
                unsafe { meter.charge_bandwidth() };
            }
        }
    }
}

/// # Safety
///
/// Only for the core to call, as `perf_cgroup_ops::tick`.
pub(super) unsafe extern "C" fn tick() {
    // SAFETY: The tick is an interrupt, and no scheduling hook.
    unsafe {
        if let Some(meter) = local() {
            meter.charge();
            if meter.has_bandwidth {
                rdt::cgroups::tick();
            }
        }
    }
}

/// Makes `new` the meter of `cpu`, after a last charge by the one before. Sleeps.
///
/// # Safety
///
/// The CPU must be online. For as long as it has a meter, the core must report its switches, and
/// no table of the meter's generation may change.
pub(super) unsafe fn install(cpu: u32, mut new: Installed) {
    /// # Safety
    ///
    /// Only for the cross call below.
    unsafe extern "C" fn exchange(other: *mut c_void) {
        // SAFETY: `other` is `new`, whose owner waits. A cross call has interrupts off, and is no
        // scheduling hook. If the running task is being moved, a `task_switch` follows.
        unsafe {
            let (meter, other) = (local(), &mut *other.cast::<Installed>());
            mem::swap(meter, other);
            if let Some(new) = meter {
                new.charge();
                new.cgroup = NonNull::new(bindings::rust_perf_totals_current_cgroup());
            }
            if let Some(old) = other {
                old.charge();
                meter.iter_mut().for_each(|new| new.go_on_from(old));
            }
            match meter {
                Some(new) => new.charge_bandwidth(),
                None => rdt::cgroups::charge(None),
            }
        }
    }

    if let Some(meter) = &mut new {
        // SAFETY: An online CPU is a possible one.
        meter.per_cpu_offset = unsafe { per_cpu_offset(cpu) };
    }
    // SAFETY: `exchange` takes an `Installed`, and the shim waits for it.
    unsafe { bindings::rust_perf_totals_call_on(cpu, Some(exchange), (&raw mut new).cast()) };
}
