// SPDX-License-Identifier: GPL-2.0

//! The words that the core reserves for the module in each of its objects.
//!
//! They outlive the module, and the core goes on changing its trees while no module is attached.
//! So what a module stores is valid only for the generation in which it was stored.

use crate::bindings;
use core::mem::{align_of, size_of};

/// This attachment's generation. Only meaningful inside a hook.
pub(super) fn generation() -> u64 {
    // SAFETY: The core writes it only while no module is registered, so no hook is running.
    unsafe { bindings::perf_sched_generation }
}

/// The reserved words as a `T`. The build fails if that does not fit.
pub(super) fn cast<T, const WORDS: usize>(words: *mut [u64; WORDS]) -> *mut T {
    const { assert!(size_of::<T>() <= WORDS * 8 && align_of::<T>() <= align_of::<u64>()) };
    words.cast()
}

/// A `T` that reads as fresh in each generation.
#[repr(C)]
pub(super) struct Stamped<T> {
    generation: u64,
    pub(super) value: T,
}

impl<T: Default> Stamped<T> {
    /// The value, if it has been used in this generation.
    ///
    /// # Safety
    ///
    /// `this` must be valid for `'a`, only ever used as this type within a generation, and not
    /// used by another CPU during `'a`.
    #[cfg(CONFIG_CGROUP_PERF)]
    pub(super) unsafe fn peek<'a>(this: *mut Self) -> Option<&'a T> {
        // SAFETY: A current stamp means that `get` has stored a `T`. The rest is the caller's.
        unsafe { ((*this).generation == generation()).then(|| &(*this).value) }
    }

    /// The value, which is reset at its first use in each generation.
    ///
    /// # Safety
    ///
    /// As for `peek`.
    #[inline(always)]
    pub(super) unsafe fn get<'a>(this: *mut Self) -> &'a T {
        // SAFETY: No reference to a stale value exists, so it may be overwritten. The rest is the
        // caller's.
        unsafe {
            if (*this).generation != generation() {
                Self::reset(this);
            }
            &(*this).value
        }
    }

    /// Has the value read as fresh from now on.
    ///
    /// # Safety
    ///
    /// `this` must be valid for writes, and no reference to the value may exist.
    pub(super) unsafe fn discard(this: *mut Self) {
        // SAFETY: The caller's duty. No generation is zero.
        unsafe { (*this).generation = 0 };
    }

    /// # Safety
    ///
    /// `this` must be valid for writes.
    #[cold]
    #[inline(never)]
    unsafe fn reset(this: *mut Self) {
        // SAFETY: The caller's duty.
        unsafe {
            (&raw mut (*this).value).write(T::default());
            (*this).generation = generation();
        }
    }
}

pub(super) const fn size_of_field<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

/// What the hooks add to each event.
pub(crate) const EVENT_BYTES: usize = size_of_field(|e: &bindings::perf_event| &e.hook_data)
    + size_of_field(|e: &bindings::perf_event| &e.share);
