// SPDX-License-Identifier: GPL-2.0

//! The machine's CPUs and the PMU's users. The first user makes the domains and begins the loan.

use super::{
    domain::{self, Domain},
    event::Event,
    hardware::Cache,
    loan::{self, Loan},
    local::{self, Cpu},
    registry::Registry,
};
use crate::{
    bindings,
    policy::rmid::{Demand, Limits, Machine},
};
use core::{iter, ptr};
use kernel::{cpu::nr_cpu_ids, prelude::*};

kernel::sync::global_lock! {
    // SAFETY: `Pmu::register` initialises it. Only a `Pmu` and its users use it.
    pub(super) unsafe(uninit) static MONITORS: Mutex<Option<Monitors>> = None;
}

/// # Invariants
///
/// There is only one, in `MONITORS`. It is dropped only once the PMU is not registered.
pub(crate) struct Monitors {
    limits: Limits,
    /// By CPU, while that is online. It cannot go offline while this is borrowed.
    caches: KVVec<Option<Cache>>,
    /// `None` until the first user.
    loan: Option<Loan>,
    registry: Registry,
    /// How many cgroups have their totals counted.
    cgroups: usize,
}

impl Monitors {
    /// # Safety
    ///
    /// The caller must keep the invariants.
    pub(super) unsafe fn new(limits: Limits) -> Result<Self> {
        Ok(Self {
            limits,
            caches: Cache::array(nr_cpu_ids() as usize, || None).ok_or(ENOMEM)?,
            loan: None,
            registry: Registry::new()?,
            cgroups: 0,
        })
    }

    fn has_users(&self) -> bool {
        !self.registry.is_empty() || self.cgroups > 0
    }

    /// Gets ready for a user. Whether or not that works, [`Monitors::review`] must follow.
    fn start(&mut self) -> Result {
        if self.has_users() {
            return Ok(());
        }
        if self.loan.is_none() {
            self.loan = Some(Loan::begin(self.limits.rmids)?);
        }
        for (cpu, cache) in iter::zip(0..nr_cpu_ids(), &self.caches) {
            cache.map_or(Ok(()), |cache| self.join(cpu, cache))?;
        }
        loan::set_counting(true)
    }

    /// Makes the online `cpu` one of its domain's. Outside one, it multiplexes its events for ever.
    fn join(&self, cpu: u32, cache: Cache) -> Result {
        // SAFETY: We are borrowed from `MONITORS`.
        let domain = unsafe { domain::get_or_add(cache, self.limits) }?;
        let index = || domain.cpu_online(cpu).ok_or(ENOSPC);
        let joined = match local::domain_of(cpu) {
            None => local::install(cpu, domain, || Ok(Cpu::new(index()?, cpu))),
            Some(old) if ptr::eq(old, domain) => index().map(drop),
            Some(_) => Err(ENOSPC),
        };
        if joined == Err(ENOSPC) {
            pr_warn!("rust_rdt cannot measure CPU {cpu}: its L3 cache spans packages, or is new\n");
            return Ok(());
        }
        joined
    }

    fn demand(&self, domain: &Domain) -> Demand {
        let cpus = iter::zip(&self.caches, &self.registry.on_cpu);
        let its = cpus.filter(|(cache, _)| cache.is_some_and(|it| it.id == domain.machine.id));
        Demand {
            on_cpus: its
                .clone()
                .map(|(_, &it)| it)
                .fold(0, usize::saturating_add),
            cpus: its.map(|(_, &it)| it.min(1)).fold(0, usize::saturating_add),
            anywhere: self.registry.anywhere.saturating_add(self.cgroups),
        }
    }

    /// Tells the domains what is watched, after a change that concerns only `cpu`, or all.
    fn review(&self, cpu: Option<u32>, opened: Option<Event>) -> Result {
        if !self.has_users() {
            loan::set_counting(false)?;
        }
        let mut result = Ok(());
        for domain in domain::of(cpu) {
            domain.set_demand(self.demand(domain), opened.and_then(Event::owner));
            result = result.and(domain.grow().ok_or(ENOMEM));
        }
        result
    }

    /// # Safety
    ///
    /// Must be called from the event's `opened`. Its `destroy` must call [`Monitors::close`].
    pub(super) unsafe fn open(&mut self, event: Event) -> Result {
        self.start()?;
        // SAFETY: The caller's duty, and we are in process context.
        let cpu = unsafe {
            let opened = event.describe();
            let opener = bindings::rust_perf_rdt_current_tgid();
            self.registry.open(event, &opened, opener)?;
            opened.cpu
        };
        self.review(cpu, Some(event))?;
        loan::check_supply()
    }

    /// # Safety
    ///
    /// Must be called from the `destroy` of an event that is not inherited.
    pub(super) unsafe fn close(&mut self, event: Event) {
        // SAFETY: The caller's duty.
        unsafe { self.registry.close(event) };
        // Less is needed than before.
        let _ = self.review(event.cpu().filter(|_| !event.is_eager()), None);
    }

    /// Says how many cgroups have their totals counted. Only the step from none can fail.
    #[cfg(CONFIG_CGROUP_PERF)]
    pub(super) fn set_cgroups(&mut self, cgroups: usize) -> Result {
        if self.cgroups > 0 || cgroups == 0 {
            self.cgroups = cgroups;
            // The pool makes do with the memory that it has.
            return self.review(None, None).or(Ok(()));
        }
        let started = self.start().and_then(|()| {
            self.cgroups = cgroups;
            self.review(None, None)?;
            loan::check_supply()
        });
        started.inspect_err(|_| _ = self.set_cgroups(0))
    }

    /// Lets resctrl's groups keep what our RMIDs have counted for them.
    pub(super) fn pass_traffic_on(&self) {
        for domain in domain::all() {
            domain::read_in(domain, &mut || _ = domain.collect_traffic(None));
        }
    }

    /// A CPU comes online even if it cannot be measured.
    ///
    /// # Safety
    ///
    /// Must be called from the hotplug callback of `cpu`.
    pub(super) unsafe fn cpu_online(&mut self, cpu: u32) {
        // SAFETY: Hotplug callbacks run under the hotplug lock, and only a domain uses the cache.
        let cache = unsafe { Cache::of(cpu) };
        let (Some(cache), Some(place)) = (cache, self.caches.get_mut(cpu as usize)) else {
            return pr_warn!("rust_rdt cannot measure CPU {cpu}: it has no L3 cache\n");
        };
        *place = Some(cache);
        if self.loan.is_some() {
            if (self
                .join(cpu, cache)
                .and_then(|()| self.review(Some(cpu), None)))
            .is_err()
            {
                pr_warn!("rust_rdt has no memory for CPU {cpu}\n");
            }
            set_offline(cpu, false);
        }
    }

    /// # Safety
    ///
    /// Must be called from the hotplug callback of `cpu`.
    pub(super) unsafe fn cpu_offline(&mut self, cpu: u32) {
        if let Some(place) = self.caches.get_mut(cpu as usize) {
            *place = None;
        }
        if let Some(domain) = local::domain_of(cpu) {
            set_offline(cpu, true);
            domain.cpu_offline(cpu);
            let _ = self.review(Some(cpu), None);
        }
    }
}

/// Tells `cpu` whether it is going down. It commits again, in case firmware has changed its RMID.
fn set_offline(cpu: u32, is_offline: bool) {
    // SAFETY: A cross call has interrupts off.
    domain::call_on(cpu, &mut || unsafe {
        local::with(|cpu, domain| {
            cpu.set_offline(is_offline);
            local::recommit(cpu, domain);
        });
    });
}

impl Drop for Monitors {
    fn drop(&mut self) {
        self.loan = None;
        // SAFETY: Neither perf, by the invariant, nor resctrl calls us any more.
        unsafe {
            (0..nr_cpu_ids()).for_each(|cpu| local::remove(cpu));
            domain::remove_all();
        }
    }
}
