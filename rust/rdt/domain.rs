// SPDX-License-Identifier: GPL-2.0

//! A domain's pool behind its lock, and how a CPU finds its own.

use super::hardware::Cache;
use crate::{
    bindings,
    policy::rmid::{self, CpuIndex, Rmid},
};
use core::{
    cell::{Cell, UnsafeCell},
    ptr::NonNull,
};
use kernel::{prelude::*, types::Opaque};

pub(super) type Pool = rmid::Domain<Cache>;

/// The RMID pool of one L3 domain.
#[pin_data]
pub(super) struct Domain {
    pub(super) id: u32,
    #[pin]
    lock: Opaque<bindings::raw_spinlock_t>,
    pool: UnsafeCell<Pool>,
}

// SAFETY: The pool is reached only under the lock, and its event handles work on any CPU.
unsafe impl Send for Domain {}
// SAFETY: As for `Send`.
unsafe impl Sync for Domain {}

impl Domain {
    pub(super) fn new(cache: Cache) -> Result<Pin<KBox<Self>>> {
        let (id, limits) = (cache.id, cache.limits());
        // SAFETY: The shim only reads constants. A domain never spans packages.
        let cpus = unsafe { bindings::rust_perf_rdt_cpus_per_package() };
        let pool = Pool::new(cache, limits, cpus as usize).ok_or(ENOMEM)?;
        let init = pin_init!(Self {
            id,
            // SAFETY: `lock` is valid for writing, and does not move afterwards.
            lock <- Opaque::ffi_init(|lock| unsafe { bindings::rust_perf_rdt_lock_init(lock) }),
            pool: UnsafeCell::new(pool),
        });
        KBox::pin_init(init, GFP_KERNEL)
    }

    /// Calls `use_pool` under the raw lock, with interrupts off.
    pub(super) fn lock<R>(&self, use_pool: impl FnOnce(&mut Pool) -> R) -> R {
        // SAFETY: The lock was initialised in `new`, and holding it makes the reference unique.
        unsafe {
            let flags = bindings::rust_perf_rdt_lock(self.lock.get());
            let result = use_pool(&mut *self.pool.get());
            bindings::rust_perf_rdt_unlock(self.lock.get(), flags);
            result
        }
    }

    /// Polls every RMID from one of the domain's CPUs, a few in each interrupt.
    ///
    /// The caller may sleep. If that CPU goes offline meanwhile, the rest is left out.
    pub(super) fn poll(&self) {
        struct Progress<'a> {
            domain: &'a Domain,
            next: Option<Rmid>,
        }

        /// # Safety
        ///
        /// Only for the cross call below.
        unsafe extern "C" fn step(progress: *mut c_void) {
            // SAFETY: This is the `Progress` below, whose owner waits until we return.
            let Progress { domain, next } = unsafe { &mut *progress.cast() };
            *next = domain.lock(|pool| pool.poll(next.take()?));
        }

        let Some(cpu) = self.lock(|pool| pool.online_cpu()) else {
            return;
        };
        let mut progress = Progress {
            domain: self,
            next: Some(Rmid::NONE),
        };
        while progress.next.is_some() {
            let argument = (&raw mut progress).cast();
            // SAFETY: `step` takes a `Progress`. The shim checks the CPU, and waits for the call.
            if unsafe { bindings::rust_perf_rdt_call_on(cpu, Some(step), argument) } != 0 {
                return;
            }
        }
    }
}

/// What a CPU knows of its domain. All zeros is a CPU without one.
pub(super) struct Local {
    domain: Cell<Option<NonNull<Domain>>>,
    index: Cell<CpuIndex>,
    /// Whether events were added or deleted since the PMU was last enabled.
    pub(super) changed: Cell<bool>,
}

const _: () =
    assert!(size_of::<Local>() <= size_of::<[u64; bindings::RUST_PERF_RDT_LOCAL_WORDS as usize]>());

impl Local {
    /// # Safety
    ///
    /// The caller must stay on this CPU while it uses the result, and the PMU must be registered
    /// or being registered.
    pub(super) unsafe fn get<'a>() -> &'a Self {
        // SAFETY: The storage is large enough, zeros are valid for every field, and no other CPU
        // uses it.
        unsafe { &*bindings::rust_perf_rdt_local().cast() }
    }

    /// # Safety
    ///
    /// `domain` must live until the PMU is unregistered, and interrupts must be off.
    pub(super) unsafe fn join(&self, domain: &Domain, index: CpuIndex) {
        self.index.set(index);
        self.domain.set(Some(domain.into()));
    }

    /// This CPU's domain, and its index there.
    pub(super) fn place(&self) -> Option<(&Domain, CpuIndex)> {
        // SAFETY: The domain outlives the registration, by the contract of `join`, and so `self`.
        Some((unsafe { self.domain.get()?.as_ref() }, self.index.get()))
    }
}
