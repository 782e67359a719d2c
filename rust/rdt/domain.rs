// SPDX-License-Identifier: GPL-2.0

//! The list of L3 domains, and getting onto one of a domain's CPUs.

use super::{hardware::Cache, local, owner::Owner};
use crate::{
    bindings,
    policy::rmid::{self, Limits},
};
use core::{
    iter, ptr,
    sync::atomic::{
        AtomicPtr,
        Ordering::{Acquire, Relaxed, Release},
    },
};
use kernel::prelude::*;

pub(super) type Domain = rmid::Domain<Cache>;

struct Node {
    domain: Domain,
    next: *mut Node,
}

/// Nodes are added at the head, and all are removed at once.
static DOMAINS: AtomicPtr<Node> = AtomicPtr::new(ptr::null_mut());

/// Every domain. There is none before the first event.
pub(super) fn all() -> impl Iterator<Item = &'static Domain> + Clone {
    // SAFETY: A node never changes, and by the contract of `remove_all` outlives its users.
    let follow = |node: *mut Node| unsafe { node.as_ref() };
    let nodes = iter::successors(follow(DOMAINS.load(Acquire)), move |node| follow(node.next));
    nodes.map(|node| &node.domain)
}

/// The domain of `cache`, which is made if there is none.
///
/// # Safety
///
/// The caller must hold `MONITORS`.
pub(super) unsafe fn get_or_add(cache: Cache, limits: Limits) -> Result<&'static Domain> {
    if let Some(domain) = all().find(|domain| domain.machine.id == cache.id) {
        return Ok(domain);
    }
    // SAFETY: The shim only reads constants. A domain never spans packages.
    let cpus = unsafe { bindings::rust_perf_rdt_cpus_per_package() };
    let node = Node {
        domain: Domain::new(cache, limits, cpus.try_into()?).ok_or(ENOMEM)?,
        next: DOMAINS.load(Relaxed),
    };
    let node = KBox::leak(KBox::new(node, GFP_KERNEL)?);
    DOMAINS.store(node, Release);
    Ok(&node.domain)
}

/// # Safety
///
/// No domain may be used again.
pub(super) unsafe fn remove_all() {
    let mut node = DOMAINS.swap(ptr::null_mut(), Relaxed);
    while !node.is_null() {
        // SAFETY: It came from `KBox::leak`, and nobody else has it.
        node = unsafe { KBox::from_raw(node) }.next;
    }
}

/// Calls `function` on `cpu` with interrupts off, and waits. Returns whether the CPU was online.
///
/// The caller must have interrupts on.
pub(super) fn call_on(cpu: u32, mut function: &mut dyn FnMut()) -> bool {
    /// # Safety
    ///
    /// Only for the cross call below.
    unsafe extern "C" fn call(function: *mut c_void) {
        // SAFETY: This is the `function` below, whose owner waits until we return.
        unsafe { (*function.cast::<&mut dyn FnMut()>())() }
    }
    // SAFETY: `call` takes such a pointer. The shim checks the CPU, and waits for the call.
    unsafe { bindings::rust_perf_rdt_call_on(cpu, Some(call), (&raw mut function).cast()) == 0 }
}

/// Calls `function` on a CPU of `domain`, and on this one if it is. Returns whether it has any.
pub(super) fn read_in(domain: &Domain, function: &mut dyn FnMut()) -> bool {
    // SAFETY: Any CPU that we have lately run on will do.
    let here = unsafe { bindings::rust_perf_rdt_recent_cpu() };
    let mut cpu = local::domain_of(here)
        .is_some_and(|it| ptr::eq(it, domain))
        .then_some(here);
    // A CPU that has gone offline is not named again.
    while let Some(reader) = cpu.take().or_else(|| domain.reader()) {
        if call_on(reader, function) {
            return true;
        }
    }
    false
}

/// The domain of `cpu`, or all.
pub(super) fn of(cpu: Option<u32>) -> impl Iterator<Item = &'static Domain> {
    let its = cpu.and_then(local::domain_of);
    all().filter(move |&domain| its.is_none_or(|its| ptr::eq(its, domain)))
}

/// Credits `owner` with all that it has caused so far on `cpu`, or on any.
///
/// May interrupt one CPU of each domain.
pub(super) fn settle(owner: Owner, cpu: Option<u32>) {
    for domain in of(cpu).filter(|domain| domain.owes(owner, cpu)) {
        read_in(domain, &mut || domain.settle(owner, cpu));
    }
}
