// SPDX-License-Identifier: GPL-2.0

//! Schedules perf events, and handles their overflows, in place of the perf core.
//!
//! See `Documentation/architecture.rst`.

mod bindings;
mod control;
mod overflow;
mod perf;
// Its items are `pub` for the host tests, which link it as a crate.
#[allow(unreachable_pub)]
mod policy;
mod rdt;
mod sched;
mod sys;
#[cfg_attr(not(CONFIG_CGROUP_PERF), path = "totals/absent.rs")]
mod totals;

use kernel::prelude::*;
use sched::{failure, hooks, settings};
use sys::{errors, files};

module! {
    type: RustPerf,
    name: "rust_perf",
    authors: ["rust_perf maintainers"],
    description: "Perf event scheduling, overflow handling and bandwidth monitoring",
    license: "GPL",
}

/// Dropped from the top, which is the reverse of the order of creation.
struct RustPerf {
    _files: files::Registration,
    _totals: totals::Registration,
    _attached: failure::Attached,
    _rdt: rdt::Registration,
    _scheduler: hooks::Registration,
    _overflow: overflow::Registration,
}

impl kernel::Module for RustPerf {
    fn init(_: &'static ThisModule) -> Result<Self> {
        // The scheduler restarts every event as it comes and goes. Under C's handler, that would
        // lose an overflow that is pending.
        let overflow = explain("overflow hooks", overflow::Registration::new())?;
        let scheduler = explain("scheduling hooks", hooks::Registration::new())?;
        // SAFETY: A module is initialised once.
        let rdt = explain("rust_rdt PMU", unsafe { rdt::Registration::new() })?;
        let attached = failure::Attached::new();
        explain("shared counters", settings::apply_sharing())?;
        let totals = explain("counts for every cgroup", totals::Registration::new())?;
        Ok(Self {
            // Last, since a setting that is written earlier cannot be checked, and fails the load.
            _files: explain("files", files::Registration::new())?,
            _totals: totals,
            _attached: attached,
            _rdt: rdt,
            _scheduler: scheduler,
            _overflow: overflow,
        })
    }
}

/// Logs why `part` could not be registered. `insmod` shows only the error's name.
fn explain<T>(part: &str, result: Result<T>) -> Result<T> {
    result.inspect_err(|&error| match error {
        EBUSY => pr_err!("cannot register the {part}: already taken by another module\n"),
        _ if error == errors::other_version() => pr_err!(
            "cannot register the {part}: this kernel has another version of them. \
             Rebuild it with the patches that came with this module\n"
        ),
        _ => pr_err!("cannot register the {part}: {error:?}\n"),
    })
}
