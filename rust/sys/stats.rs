// SPDX-License-Identifier: GPL-2.0

//! Per-CPU counters, shown in `/sys/kernel/rust_perf/stats`.

use crate::{bindings, policy::stat::Stat};
use core::{fmt, ptr::NonNull};

/// The parts of the module. Each declares its counters with [`counters!`].
#[derive(Clone, Copy)]
#[allow(dead_code)]
pub(crate) enum Area {
    Scheduler,
    Overflow,
    Bandwidth,
}

/// How many counters one [`Area`] can have.
pub(crate) const PER_AREA: usize = bindings::RUST_PERF_STATS as usize / 3;

/// An enum made by [`counters!`].
///
/// # Safety
///
/// `index` must be less than `RUST_PERF_STATS`.
pub(crate) unsafe trait Counter: Copy + 'static {
    /// Every counter, with its name in sysfs.
    const ALL: &'static [(Self, &'static str)];

    /// The counter's place in the per-CPU array.
    fn index(self) -> usize;

    /// Adds one, in code that may be preempted.
    fn inc_preemptible(self) {
        // SAFETY: The index is in range, by the contract of this trait.
        unsafe { bindings::rust_perf_stat_inc(self.index() as u32) }
    }

    /// Writes a `name value` line for every counter, summed over all CPUs.
    fn show(out: &mut dyn fmt::Write) -> fmt::Result {
        Self::show_some(out, |_| true)
    }

    /// [`Self::show`] for those that are `wanted`.
    fn show_some(out: &mut dyn fmt::Write, wanted: fn(Self) -> bool) -> fmt::Result {
        let mut counters = Self::ALL.iter().filter(|&&(counter, _)| wanted(counter));
        counters.try_for_each(|(counter, name)| {
            // SAFETY: The index is in range, by the contract of this trait.
            let sum = unsafe { bindings::rust_perf_stat_sum(counter.index() as u32) };
            writeln!(out, "{name} {sum}")
        })
    }
}

/// Declares the counters of one [`Area`], as `Variant => "name in sysfs"`.
macro_rules! counters {
    ($(#[$meta:meta])* $vis:vis enum $name:ident in $area:ident {
        $($(#[$doc:meta])* $variant:ident => $text:literal,)*
    }) => {
        $crate::policy::named::named_enum! {
            $(#[$meta])* $vis enum $name { $($(#[$doc])* $variant => $text,)* }
        }
        $crate::sys::stats::counters!($name in $area);
    };
    ($name:ident in $area:ident) => {
        const _: () = assert!($name::NAMES.len() <= $crate::sys::stats::PER_AREA);

        // SAFETY: Each of the three areas has `PER_AREA` places, and the variants fit in them.
        unsafe impl $crate::sys::stats::Counter for $name {
            const ALL: &'static [(Self, &'static str)] = Self::NAMES;

            fn index(self) -> usize {
                use $crate::sys::stats::{Area, PER_AREA};
                Area::$area as usize * PER_AREA + self as usize
            }
        }
    };
}
pub(crate) use counters;

counters!(Stat in Scheduler);

/// The counters of the CPU that we run on.
///
/// An update is a plain load and store. It is exact as long as the code that updates a counter
/// cannot interrupt itself, so NMIs have counters of their own.
#[derive(Clone, Copy)]
pub(crate) struct Stats(NonNull<u64>);

impl Stats {
    /// # Safety
    ///
    /// Preemption must stay off for as long as the value is used.
    pub(crate) unsafe fn local() -> Self {
        // SAFETY: The caller stays on this CPU, and the address of a per-CPU array is not null.
        Self(unsafe { NonNull::new_unchecked(bindings::rust_perf_local_stats()) })
    }

    #[inline(always)]
    pub(crate) fn add(self, counter: impl Counter, amount: u64) {
        // SAFETY: The index is within the array, which only this CPU writes. Other CPUs read
        // with `READ_ONCE()`, which the volatile store pairs with.
        unsafe {
            let place = self.0.add(counter.index());
            place.write_volatile(place.read_volatile().wrapping_add(amount));
        }
    }

    pub(crate) fn inc(self, counter: impl Counter) {
        self.add(counter, 1);
    }
}
