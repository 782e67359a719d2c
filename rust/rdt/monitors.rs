// SPDX-License-Identifier: GPL-2.0

//! The machine's domains, and the claim that takes them from resctrl while events are open.

use super::{
    domain::{Domain, Local},
    event::Event,
    hardware::{Cache, Description},
};
use crate::{
    bindings,
    policy::rmid::{Machine, POLL_INTERVAL_MS},
};
use kernel::{cpu::nr_cpu_ids, error::to_result, prelude::*, str::CStrExt};

/// # Invariants
///
/// It is used only while the PMU is registered or being registered, and is dropped only when it is
/// not. It holds resctrl's claim exactly if `accounts` is above zero.
pub(super) struct Monitors {
    pub(super) hardware: Description,
    /// Filled from the start. None is ever removed, because CPUs point to them.
    domains: KVVec<Option<Pin<KBox<Domain>>>>,
    /// Open events, not counting inherited ones. The claim is ours while there are any.
    accounts: usize,
}

impl Monitors {
    /// # Safety
    ///
    /// The result must be used only from the PMU's callbacks, and dropped only once none can run.
    pub(super) unsafe fn new(hardware: Description) -> Result<Self> {
        // INVARIANT: By the caller's promise, and there is neither an account nor a claim.
        Ok(Self {
            hardware,
            domains: Cache::array(nr_cpu_ids() as usize, || None).ok_or(ENOMEM)?,
            accounts: 0,
        })
    }

    fn domains(&self) -> impl Iterator<Item = &Domain> {
        self.domains.iter().map_while(Option::as_deref)
    }

    /// Counts a new account. The first one claims the hardware.
    pub(super) fn open_account(&mut self) -> Result {
        let accounts = self.accounts.checked_add(1).ok_or(EOVERFLOW)?;
        if self.accounts == 0 {
            claim()?;
            self.poll_later();
        }
        self.accounts = accounts;
        Ok(())
    }

    /// Undoes [`Monitors::open_account`], and takes `account` out of every pool.
    pub(super) fn close_account(&mut self, account: Event) {
        for domain in self.domains().filter(|d| account.may_be_in(d.id)) {
            domain.lock(|pool| pool.forget(account));
        }
        if self.accounts == 1 {
            // SAFETY: We hold the claim, by the invariant.
            unsafe { bindings::resctrl_release() };
        }
        self.accounts = self.accounts.saturating_sub(1);
    }

    /// CPUs cannot go offline meanwhile, because their callback needs `MONITORS`.
    pub(super) fn poll(&mut self) {
        if self.accounts > 0 {
            self.poll_later();
            self.domains().for_each(Domain::poll);
        }
    }

    fn poll_later(&self) {
        // SAFETY: The PMU is registered, by the invariant, and unregistering it cancels the work.
        unsafe { bindings::rust_perf_rdt_poll_in(POLL_INTERVAL_MS) };
    }

    /// Adds the calling CPU to its domain. Outside one, it multiplexes its events for ever.
    ///
    /// # Safety
    ///
    /// Must be called from the hotplug callback of `cpu`.
    pub(super) unsafe fn cpu_online(&mut self, cpu: u32) -> Result {
        // SAFETY: Hotplug callbacks run under the hotplug lock, and only the domain gets the cache.
        let Some(cache) = (unsafe { Cache::of(cpu, &self.hardware) }) else {
            pr_warn!("rust_rdt cannot measure CPU {cpu}: it has no L3 cache\n");
            return Ok(());
        };
        let mut places = self.domains.iter_mut();
        let place = places.find(|place| place.as_ref().is_none_or(|d| d.id == cache.id));
        let domain = match place.ok_or(ENOSPC)? {
            Some(domain) => domain,
            vacant => vacant.insert(Domain::new(cache)?),
        };

        let joined = domain.lock(|pool| {
            let index = pool.cpu_online(cpu)?;
            // SAFETY: Interrupts are off under the lock, and the boxed domain is dropped only
            // after the PMU has been unregistered, by the invariant.
            unsafe { Local::get().join(domain, index) };
            if self.accounts > 0 {
                pool.retag(index);
            }
            Some(())
        });
        if joined.is_none() {
            pr_warn!("rust_rdt cannot measure CPU {cpu}: its L3 cache spans packages\n");
        }
        Ok(())
    }

    /// # Safety
    ///
    /// Must be called from the hotplug callback of the CPU that is going down.
    pub(super) unsafe fn cpu_offline(&mut self) {
        // SAFETY: The hotplug thread is bound to its CPU, and the callback is still registered.
        if let Some((domain, index)) = unsafe { Local::get() }.place() {
            domain.lock(|pool| pool.cpu_offline(index));
        }
    }
}

fn claim() -> Result {
    // SAFETY: The name is static, and an open account keeps the module loaded.
    let result = to_result(unsafe { bindings::resctrl_claim(c"rust_rdt".as_char_ptr()) });
    let why = match result {
        Ok(()) => return result,
        Err(EBUSY) => c"cannot open a rust_rdt event while resctrl is mounted",
        Err(_) => c"cannot open a rust_rdt event: set resctrl's mbm_assign_mode to default",
    };
    // SAFETY: `why` is a C string.
    unsafe { bindings::rust_perf_rdt_log(why.as_char_ptr()) };
    result
}
