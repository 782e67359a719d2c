// SPDX-License-Identifier: GPL-2.0

//! Schedules perf events, and handles their overflows, in place of the perf core.
//!
//! See `Documentation/architecture.rst`.

mod adopt;
mod arch;
mod bindings;
mod control;
mod failure;
mod perf;
// Its items are `pub` for the host tests, which link it as a crate.
#[allow(unreachable_pub)]
mod policy;
mod report;
mod scheduler;

use core::fmt;
use kernel::prelude::*;
use perf::{files, hooks, stats::Counter};
use scheduler::RustScheduler;

module! {
    type: RustPerf,
    name: "rust_perf",
    authors: ["rust_perf maintainers"],
    description: "Perf event scheduling, overflow handling and bandwidth monitoring",
    license: "GPL",
}

/// Dropped from the top, which is the reverse of the order of creation.
struct RustPerf {
    _attached: failure::Attached,
    _rdt: arch::rdt::Registration,
    _scheduler: hooks::Registration<RustScheduler>,
    _overflow: arch::overflow::Registration,
    _files: files::Registration,
}

impl kernel::Module for RustPerf {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let files = files::Registration::new()?;
        // The scheduler restarts every event as it comes and goes. Under C's handler, that would
        // lose an overflow that is pending.
        let overflow = arch::overflow::Registration::new()?;
        let scheduler = hooks::Registration::new().inspect_err(|&error| explain_refusal(error))?;
        // SAFETY: A module is initialised once.
        let rdt = unsafe { arch::rdt::Registration::new() }?;
        Ok(Self {
            _attached: failure::Attached::new(),
            _rdt: rdt,
            _scheduler: scheduler,
            _overflow: overflow,
            _files: files,
        })
    }
}

fn explain_refusal(error: Error) {
    if error == EBUSY {
        pr_err!("another module already schedules perf events\n");
    } else {
        let version = hooks::Registration::<RustScheduler>::VERSION;
        pr_err!(
            "this kernel's perf hooks are not version {version}: rebuild it with our patches\n"
        );
    }
}

/// Writes `/sys/kernel/rust_perf/stats`.
fn show_stats(out: &mut dyn fmt::Write) -> fmt::Result {
    policy::stat::Stat::show(out)?;
    arch::overflow::Stat::show(out)?;
    arch::rdt::Stat::show(out)?;
    Ok(())
}
