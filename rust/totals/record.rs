// SPDX-License-Identifier: GPL-2.0

//! What has been charged to one cgroup, its descendants included.

use crate::{
    bindings::{self, perf_cgroup},
    perf::cgroup::per_cpu_offset,
    policy::totals::{self, Row, Total},
    rdt::cgroups::Account,
};
use core::{
    cell::{Cell, UnsafeCell},
    ptr::NonNull,
};
use kernel::prelude::*;

/// Which of a record's two tables belongs to a list. They alternate.
#[derive(Clone, Copy)]
pub(super) struct Generation(bool);

impl Generation {
    pub(super) const FIRST: Self = Self(false);

    pub(super) fn next(self) -> Self {
        Self(!self.0)
    }
}

/// A cgroup's figures for one list.
///
/// # Invariants
///
/// `rows` is a per-CPU allocation of `words` words, which only their own CPU writes.
pub(super) struct Table {
    rows: NonNull<u64>,
    words: usize,
    /// For each event, what was charged under earlier lists. Meters leave it alone.
    pub(super) carried: KVec<Cell<Total>>,
}

impl Table {
    /// An empty list needs none.
    pub(super) fn new(events: usize) -> Result<Option<Self>> {
        if events == 0 {
            return Ok(None);
        }
        let mut carried = KVec::with_capacity(events, GFP_KERNEL)?;
        for _ in 0..events {
            carried.push_within_capacity(Cell::default())?;
        }
        let words = totals::words(events);
        // SAFETY: It has no preconditions but process context.
        let rows = NonNull::new(unsafe { bindings::rust_perf_totals_alloc(words) });
        Ok(Some(Self {
            rows: rows.ok_or(ENOMEM)?,
            words,
            carried,
        }))
    }

    /// A per-CPU pointer is no address until the offset is added, and the sum may wrap.
    fn row(&self, per_cpu_offset: usize) -> *mut u64 {
        self.rows.as_ptr().wrapping_byte_add(per_cpu_offset)
    }

    /// Adds `amounts` to the words that precede `end`.
    ///
    /// # Safety
    ///
    /// The offset must be this CPU's, whose interrupts are off and whose sequence count is odd.
    unsafe fn add<const N: usize>(&self, per_cpu_offset: usize, end: usize, amounts: [u64; N]) {
        let Some(first) = end.checked_sub(N).filter(|_| end <= self.words) else {
            return;
        };
        let row = self.row(per_cpu_offset);
        for (word, amount) in amounts.into_iter().enumerate() {
            // SAFETY: The word is within the row, and only we write it. Readers are volatile too.
            unsafe {
                let place = row.add(first).add(word);
                place.write_volatile(place.read_volatile().wrapping_add(amount));
            }
        }
    }

    /// The sum of the rows of `cpus`, each as it was after some charge.
    ///
    /// # Safety
    ///
    /// The CPUs must be possible ones.
    pub(super) unsafe fn sum(&self, cpus: impl Iterator<Item = u32>) -> Row {
        let (mut sum, mut copy) = (Row::new(self.carried.len()), Row::new(self.carried.len()));
        for cpu in cpus {
            // SAFETY: A possible CPU has a row of `words` words, and a sequence count.
            unsafe {
                let row = self.row(per_cpu_offset(cpu));
                loop {
                    let start = bindings::rust_perf_totals_read_begin(cpu);
                    for (word, to) in copy.words_mut().iter_mut().enumerate().take(self.words) {
                        *to = row.add(word).read_volatile();
                    }
                    if !bindings::rust_perf_totals_read_retry(cpu, start) {
                        break;
                    }
                }
            }
            sum.add(&copy);
        }
        sum
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: The allocation is ours, by the invariant.
        unsafe { bindings::rust_perf_totals_free(self.rows.as_ptr()) }
    }
}

/// # Invariants
///
/// `parent` outlives it. A table changes only while no meter has its generation.
pub(super) struct Record {
    parent: Option<NonNull<Record>>,
    tables: [UnsafeCell<Option<Table>>; 2],
    pub(super) bandwidth: Account,
}

/// Where a cgroup points to its record.
///
/// # Safety
///
/// The cgroup must be valid.
unsafe fn link(cgroup: *mut perf_cgroup) -> *mut Option<NonNull<Record>> {
    // SAFETY: The caller's duty. A pointer is no larger than the one reserved word.
    unsafe { &raw mut (*cgroup).hook_data }.cast()
}

impl Record {
    /// Makes the record of `cgroup`, without tables.
    ///
    /// # Safety
    ///
    /// Only for the `online` hook. If that succeeds, the record must live until `released`.
    pub(super) unsafe fn attach(cgroup: *mut perf_cgroup) -> Result<KBox<Self>> {
        // SAFETY: The cgroup is valid. Its parent has been through `online`, and is released later.
        let parent = unsafe { NonNull::new((*cgroup).css.parent).map(|p| Self::of(p.cast())) };
        let record = Self {
            parent: parent.map(NonNull::from),
            tables: Default::default(),
            // SAFETY: The cgroup is valid, and the parent's record is boxed and outlives this one.
            bandwidth: unsafe {
                let id = bindings::rust_perf_cgroup_id(cgroup);
                Account::new(id, parent.map(|parent| &parent.bandwidth))
            },
        };
        let record = KBox::new(record, GFP_KERNEL)?;
        // SAFETY: The word is ours, and nothing reads it before the hook has returned.
        unsafe { link(cgroup).write(Some(NonNull::from(&*record))) };
        Ok(record)
    }

    /// # Safety
    ///
    /// For `'a` the cgroup must be between `online` and `released`.
    pub(super) unsafe fn of<'a>(cgroup: NonNull<perf_cgroup>) -> &'a Self {
        // SAFETY: `attach` has linked a record that lives for so long.
        unsafe { (*link(cgroup.as_ptr())).unwrap_unchecked().as_ref() }
    }

    fn cell(&self, generation: Generation) -> *mut Option<Table> {
        self.tables[usize::from(generation.0)].get()
    }

    pub(super) fn table(&self, generation: Generation) -> Option<&Table> {
        // SAFETY: Those who change a table promise that no such reference exists.
        unsafe { (*self.cell(generation)).as_ref() }
    }

    /// # Safety
    ///
    /// No reference to this table may exist, so no meter that reaches the record may have the
    /// generation.
    pub(super) unsafe fn replace(&self, generation: Generation, new: Option<Table>) {
        // SAFETY: The caller's duty.
        unsafe { *self.cell(generation) = new };
    }

    /// Adds `amounts` to this CPU's row, here and in every ancestor.
    ///
    /// # Safety
    ///
    /// The offset must be this CPU's, whose interrupts are off.
    pub(super) unsafe fn charge(&self, generation: Generation, offset: usize, amounts: &[u64]) {
        let mut rest = amounts;
        // SAFETY: The caller's duty, and the first call makes the sequence count odd.
        unsafe {
            bindings::rust_perf_totals_write_begin();
            while !rest.is_empty() {
                rest = match rest.len() {
                    1 => self.charge_last::<1>(generation, offset, rest),
                    2 => self.charge_last::<2>(generation, offset, rest),
                    3 => self.charge_last::<3>(generation, offset, rest),
                    4 => self.charge_last::<4>(generation, offset, rest),
                    5 => self.charge_last::<5>(generation, offset, rest),
                    6 => self.charge_last::<6>(generation, offset, rest),
                    7 => self.charge_last::<7>(generation, offset, rest),
                    _ => self.charge_last::<8>(generation, offset, rest),
                };
            }
            bindings::rust_perf_totals_write_end();
        }
    }

    /// Charges the last `N` of `amounts`, and returns the others. A constant number of them stays
    /// in registers all the way to the root, which nearly halves the cost of a level.
    ///
    /// # Safety
    ///
    /// As for [`Table::add`].
    unsafe fn charge_last<'a, const N: usize>(
        &self,
        generation: Generation,
        offset: usize,
        amounts: &'a [u64],
    ) -> &'a [u64] {
        let Some((others, &last)) = amounts.split_last_chunk::<N>() else {
            return &[];
        };
        let mut next = Some(self);
        while let Some(record) = next {
            if let Some(table) = record.table(generation) {
                // SAFETY: The caller's duty.
                unsafe { table.add(offset, amounts.len(), last) };
            }
            // SAFETY: A parent outlives its child, by the invariant.
            next = record.parent.map(|parent| unsafe { parent.as_ref() });
        }
        others
    }
}

/// The bytes for each cgroup, and for each cgroup on each CPU, with so many events.
pub(super) fn sizes(events: usize) -> (usize, usize) {
    // With the node that the machine keeps it in.
    let fixed = size_of::<(Record, bindings::rb_node, usize, KBox<Record>)>();
    let carried = events.saturating_mul(size_of::<Total>());
    let words = if events == 0 {
        0
    } else {
        totals::words(events)
    };
    (fixed.saturating_add(carried), words.saturating_mul(8))
}
