// SPDX-License-Identifier: GPL-2.0

//! A raw spinlock, which a context switch can take.

use crate::bindings;
use core::cell::UnsafeCell;
use kernel::{prelude::*, types::Opaque};

pub(super) struct RawLock<T> {
    lock: Opaque<bindings::raw_spinlock_t>,
    value: UnsafeCell<T>,
}

// SAFETY: The lock belongs to no thread.
unsafe impl<T: Send> Send for RawLock<T> {}
// SAFETY: The value is reached only under the lock.
unsafe impl<T: Send> Sync for RawLock<T> {}

impl<T> RawLock<T> {
    pub(super) fn new(value: T) -> Result<Pin<KBox<Self>>> {
        // Not `pin_init!`, which on Linux 6.18 leaves a call of `panic!` in the object.
        let (lock, value) = (Opaque::uninit(), UnsafeCell::new(value));
        let new = KBox::pin(Self { lock, value }, GFP_KERNEL)?;
        // SAFETY: The lock is valid for writing, and pinned. Nobody else can reach it yet.
        unsafe { bindings::rust_perf_rdt_lock_init(new.lock.get()) };
        Ok(new)
    }

    /// Calls `use_value` under the lock, with interrupts off.
    pub(super) fn with<R>(&self, use_value: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: The lock was initialised in `new`, and holding it makes the reference unique.
        unsafe {
            let flags = bindings::rust_perf_rdt_lock(self.lock.get());
            let result = use_value(&mut *self.value.get());
            bindings::rust_perf_rdt_unlock(self.lock.get(), flags);
            result
        }
    }
}
