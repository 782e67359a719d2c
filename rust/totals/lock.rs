// SPDX-License-Identifier: GPL-2.0

//! A lock that can be used before the module is initialised, as `global_lock!` cannot.

use crate::bindings;
use core::cell::UnsafeCell;
use kernel::sync::Mutex;

/// # Invariants
///
/// `mutex` is initialised, lives as long as the module and guards only `value`.
pub(super) struct StaticMutex<T> {
    mutex: *mut bindings::mutex,
    value: UnsafeCell<T>,
}

// SAFETY: The value is reached only under the mutex.
unsafe impl<T: Send> Sync for StaticMutex<T> {}

impl<T> StaticMutex<T> {
    /// # Safety
    ///
    /// `mutex` must meet the invariants.
    pub(super) const unsafe fn new(mutex: *mut bindings::mutex, value: T) -> Self {
        Self {
            mutex,
            value: UnsafeCell::new(value),
        }
    }

    /// Calls `use_value` under the mutex. Sleeps.
    pub(super) fn with<R>(&self, use_value: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: By the invariants it is an initialised mutex.
        let _guard = unsafe { Mutex::<()>::from_raw(self.mutex.cast()) }.lock();
        // SAFETY: Holding the mutex makes the reference unique.
        use_value(unsafe { &mut *self.value.get() })
    }
}
