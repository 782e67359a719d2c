// SPDX-License-Identifier: GPL-2.0

//! A raw spinlock, which a context switch can take.

use crate::bindings;
use core::cell::UnsafeCell;
use kernel::{prelude::*, types::Opaque};

#[pin_data]
pub(super) struct RawLock<T> {
    #[pin]
    lock: Opaque<bindings::raw_spinlock_t>,
    value: UnsafeCell<T>,
}

// SAFETY: The lock belongs to no thread.
unsafe impl<T: Send> Send for RawLock<T> {}
// SAFETY: The value is reached only under the lock.
unsafe impl<T: Send> Sync for RawLock<T> {}

impl<T> RawLock<T> {
    pub(super) fn new(value: T) -> Result<Pin<KBox<Self>>> {
        let init = pin_init!(Self {
            // SAFETY: `lock` is valid for writing, and does not move afterwards.
            lock <- Opaque::ffi_init(|lock| unsafe { bindings::rust_perf_rdt_lock_init(lock) }),
            value: UnsafeCell::new(value),
        });
        KBox::pin_init(init, GFP_KERNEL)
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
