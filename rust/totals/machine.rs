// SPDX-License-Identifier: GPL-2.0

//! The list that is in force, each CPU's counters and each cgroup's record.

use super::{
    counter::{Counter, Counters, NO_COUNTERS},
    meter::{self, Meter},
    record::{Generation, Record, Table},
};
use crate::{
    bindings::{self, perf_cgroup},
    policy::{
        event_list::{Event, List},
        totals::{Row, Total},
    },
    rdt,
};
use core::{cell::Cell, iter};
use kernel::{
    cpu::nr_cpu_ids, prelude::*, rbtree::RBTree, seq_file::SeqFile, seq_print, sync::Arc,
};

struct Cpu {
    id: u32,
    has_been_online: bool,
    /// `None` while it is offline.
    counters: Option<Counters>,
}

/// # Invariants
///
/// A CPU that has `counters` is online, and stays so while the machine is borrowed. Only such a CPU
/// has a meter, which is of `generation`. While the list is not empty, the core reports switches.
pub(super) struct Machine {
    list: List,
    generation: Generation,
    /// The system is going to sleep, and the counters are disabled.
    is_asleep: bool,
    /// By their ids.
    cpus: KVVec<Cpu>,
    /// By the address of their cgroup.
    records: RBTree<usize, KBox<Record>>,
    cgroups: usize,
}

// SAFETY: Nothing in a record belongs to one thread.
unsafe impl Send for Machine {}

fn resched() {
    // SAFETY: The machine is behind a mutex, so we may sleep.
    unsafe { bindings::rust_perf_totals_resched() }
}

impl Machine {
    pub(super) fn new() -> Result<Self> {
        let ids = nr_cpu_ids();
        let mut cpus = KVVec::with_capacity(ids as usize, GFP_KERNEL)?;
        for id in 0..ids {
            cpus.push_within_capacity(Cpu {
                id,
                has_been_online: false,
                counters: None,
            })?;
        }
        Ok(Self {
            list: List::EMPTY,
            generation: Generation::FIRST,
            is_asleep: false,
            cpus,
            records: RBTree::new(),
            cgroups: 0,
        })
    }

    pub(super) fn list(&self) -> &List {
        &self.list
    }

    /// # Safety
    ///
    /// Only for the `online` hook.
    pub(super) unsafe fn add_cgroup(&mut self, cgroup: *mut perf_cgroup) -> Result {
        let table = Table::new(self.list.len())?;
        // SAFETY: The caller's duty. The record stays in `records` until `remove_cgroup`.
        let record = unsafe { Record::attach(cgroup) }?;
        // SAFETY: No meter reaches the record before the hook has returned.
        unsafe { record.replace(self.generation, table) };
        self.records
            .try_create_and_insert(cgroup.addr(), record, GFP_KERNEL)?;
        self.set_cgroups(self.cgroups.saturating_add(1));
        Ok(())
    }

    fn set_cgroups(&mut self, cgroups: usize) {
        self.cgroups = cgroups;
        if self.list.has_bandwidth() {
            // Only the step from none can fail, and there is always the root.
            let _ = rdt::cgroups::set_count(cgroups);
        }
    }

    /// Its ancestors have been charged all along. Only its latest traffic is yet to reach them.
    ///
    /// # Safety
    ///
    /// Only for the `released` hook.
    pub(super) unsafe fn remove_cgroup(&mut self, cgroup: *mut perf_cgroup) {
        let Some(record) = self.records.remove(&cgroup.addr()) else {
            return;
        };
        if self.list.has_bandwidth() {
            // SAFETY: Its parent is released later, or forgotten when the list changes.
            unsafe { record.bandwidth.forget(true) };
        }
        self.set_cgroups(self.cgroups.saturating_sub(1));
    }

    /// A CPU comes online even if it cannot have its counters.
    ///
    /// # Safety
    ///
    /// Only for the hotplug callback of `cpu`.
    pub(super) unsafe fn cpu_online(&mut self, cpu: u32) -> Result {
        let mut counters = NO_COUNTERS;
        for (event, counter) in iter::zip(self.list.events(), &mut counters) {
            *counter = new_counter(event, cpu).unwrap_or_default();
        }
        let meter = Meter::new(&counters, &self.list, self.generation).unwrap_or_else(|_| {
            pr_warn!("cgroup_events: no memory to count on CPU {cpu}\n");
            counters = NO_COUNTERS;
            None
        });
        for counter in counters.iter().flatten() {
            counter.set_enabled(!self.is_asleep);
        }
        let known = self.cpus.get_mut(cpu as usize).ok_or(EINVAL)?;
        known.has_been_online = true;
        known.counters = Some(counters);
        // SAFETY: The CPU is online, and the rest is in the invariants.
        unsafe { meter::install(cpu, meter) };
        Ok(())
    }

    /// The CPU's rows stay in the tables.
    pub(super) fn cpu_offline(&mut self, cpu: u32) {
        let known = self.cpus.get_mut(cpu as usize);
        if known.and_then(|known| known.counters.take()).is_some() {
            // SAFETY: It had counters, so it is still online.
            unsafe { meter::install(cpu, None) };
        }
    }

    /// The boot CPU stays online through a sleep, but its PMU may come back reset.
    pub(super) fn set_asleep(&mut self, is_asleep: bool) {
        self.is_asleep = is_asleep;
        let online = self.cpus.iter().filter_map(|cpu| cpu.counters.as_ref());
        for counter in online.flatten().flatten() {
            counter.set_enabled(!is_asleep);
        }
    }

    /// The figures of each listed event.
    fn totals<R>(
        &self,
        record: &Record,
        table: &Table,
        with: impl FnOnce(&mut dyn Iterator<Item = Total>) -> R,
    ) -> R {
        let cpus = self.cpus.iter().filter(|cpu| cpu.has_been_online);
        // SAFETY: A CPU that has been online is a possible one.
        let sum: Row = unsafe { table.sum(cpus.map(|cpu| cpu.id)) };
        let counted = iter::zip(self.list.events(), sum.totals()).map(|(event, total)| {
            (event.attr.bandwidth).map_or(total, |which| record.bandwidth.total(which))
        });
        let mut totals = iter::zip(counted, &table.carried).map(|(new, old)| new.plus(old.get()));
        with(&mut totals)
    }

    /// Writes `perf_event.stat`, with one print for each line: a print costs more than its text.
    pub(super) fn show(&self, record: &Record, file: &SeqFile) {
        if let Some(table) = record.table(self.generation) {
            self.totals(record, table, |totals| {
                for (event, total) in iter::zip(self.list.events(), totals) {
                    seq_print!(file, "{}", format_args!("{event} {total}\n"));
                }
            });
        }
    }

    /// Counts `list` from now on, or changes nothing.
    ///
    /// # Safety
    ///
    /// Unless the list is empty, the core must report switches until one is set that is.
    pub(super) unsafe fn set_list(&mut self, list: &List) -> Result {
        let next = self.generation.next();
        let changes = self.prepare_cpus(list, next)?;
        let made = self.records.values().try_for_each(|record| {
            resched();
            // SAFETY: No meter has that generation yet, by the invariants.
            Table::new(list.len()).map(|table| unsafe { record.replace(next, table) })
        });
        let (had_bandwidth, has_bandwidth) = (self.list.has_bandwidth(), list.has_bandwidth());
        let made = made.and_then(|()| match has_bandwidth && !had_bandwidth {
            true => rdt::cgroups::set_count(self.cgroups),
            false => Ok(()),
        });
        if made.is_err() {
            for record in self.records.values() {
                // SAFETY: As above.
                unsafe { record.replace(next, None) };
            }
            return made;
        }
        if has_bandwidth {
            self.start_bandwidth(list);
        }

        let online = self.cpus.iter_mut();
        let online = online.filter_map(|cpu| Some((cpu.id, cpu.counters.as_mut()?)));
        for ((cpu, counters), (new, meter)) in iter::zip(online, changes) {
            // Those that leave make room first, or those that stay might have to take turns.
            only_in(counters, &new).for_each(|counter| counter.set_enabled(false));
            only_in(&new, counters).for_each(|counter| counter.set_enabled(!self.is_asleep));
            *counters = new;
            // SAFETY: The CPU is online, by the invariants, and the new tables are all in place.
            unsafe { meter::install(cpu, meter) };
        }
        for record in self.records.values() {
            resched();
            self.carry(record, list);
            if had_bandwidth && !has_bandwidth {
                // SAFETY: There is no heir.
                unsafe { record.bandwidth.forget(false) };
            }
            // SAFETY: The meters of the old generation have all been replaced.
            unsafe { record.replace(self.generation, None) };
        }
        (self.list, self.generation) = (*list, next);
        match had_bandwidth && !has_bandwidth {
            true => rdt::cgroups::set_count(0),
            false => Ok(()),
        }
    }

    /// Has each bandwidth event of `list` start at zero, or go on if it is listed already.
    ///
    /// An account is never reset, so what is carried is the negative of where it started.
    fn start_bandwidth(&self, list: &List) {
        self.records.values().for_each(|record| {
            resched();
            record.bandwidth.settle();
        });
        let (old, new) = (self.generation, self.generation.next());
        for record in self.records.values() {
            let starts = record.table(new).into_iter().flat_map(|it| &it.carried);
            for (event, start) in iter::zip(list.events(), starts) {
                let Some(which) = event.attr.bandwidth else {
                    continue;
                };
                let place = self.list.position(event.attr);
                let kept = place.and_then(|place| record.table(old)?.carried.get(place));
                let zero = || Total::default().minus(record.bandwidth.total(which));
                start.set(kept.map_or_else(zero, Cell::get));
            }
        }
    }

    /// The counters and the meter of each online CPU for `list`. An event that stays keeps its own.
    fn prepare_cpus(
        &self,
        list: &List,
        generation: Generation,
    ) -> Result<KVVec<(Counters, Option<KBox<Meter>>)>> {
        let mut changes = KVVec::with_capacity(self.cpus.len(), GFP_KERNEL)?;
        for cpu in &self.cpus {
            let Some(old) = &cpu.counters else { continue };
            let mut new = NO_COUNTERS;
            for (event, counter) in iter::zip(list.events(), &mut new) {
                *counter = match self
                    .list
                    .position(event.attr)
                    .and_then(|place| old.get(place))
                {
                    Some(Some(kept)) => Some(kept.clone()),
                    _ => new_counter(event, cpu.id)?,
                };
            }
            let meter = Meter::new(&new, list, generation)?;
            changes.push_within_capacity((new, meter))?;
        }
        for (place, event) in list.events().enumerate() {
            let has_it =
                |(counters, _): &(Counters, _)| matches!(counters.get(place), Some(Some(_)));
            let can_count = match event.attr.bandwidth {
                Some(which) => rdt::cgroups::has(which),
                None => changes.iter().any(has_it),
            };
            if self.list.position(event.attr).is_none() && !can_count {
                pr_info!(
                    "cgroup_events: no CPU can count \"{}\"\n",
                    format_args!("{event}")
                );
                return Err(EINVAL);
            }
        }
        Ok(changes)
    }

    /// Gives the table for `list` the totals of the counters that stay.
    fn carry(&self, record: &Record, list: &List) {
        let (old, new) = (self.generation, self.generation.next());
        if let Some((old, new)) = record.table(old).zip(record.table(new)) {
            self.totals(record, old, |totals| {
                let all = iter::zip(self.list.events(), totals);
                for (event, total) in all.filter(|(event, _)| event.attr.bandwidth.is_none()) {
                    if let Some(kept) = list.position(event.attr).and_then(|i| new.carried.get(i)) {
                        kept.set(total);
                    }
                }
            });
        }
    }
}

fn new_counter(event: &Event, cpu: u32) -> Result<Option<Arc<Counter>>> {
    Counter::new(event.attr, cpu).inspect_err(|error| {
        pr_warn!(
            "cgroup_events: cannot count \"{}\" on CPU {cpu}: {error:?}\n",
            format_args!("{event}")
        );
    })
}

fn only_in<'a>(these: &'a Counters, others: &'a Counters) -> impl Iterator<Item = &'a Counter> {
    let is_shared = |this| {
        others
            .iter()
            .flatten()
            .any(|other| Arc::ptr_eq(this, other))
    };
    these
        .iter()
        .flatten()
        .filter(move |this| !is_shared(this))
        .map(|this| &**this)
}
