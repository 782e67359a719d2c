// SPDX-License-Identifier: GPL-2.0

//! Which feature answers for each parameter, and for each file in sysfs and debugfs.

use crate::{
    overflow,
    perf::{cgroup, storage},
    policy::stat::Stat,
    rdt,
    sched::{
        failure::{self, Hook},
        report,
        settings::{set, settings},
    },
    sys::{
        files::{export_files, File, Files, Text},
        stats::Counter,
    },
    totals,
};
use core::fmt::Write;
use kernel::prelude::*;

struct Control;

impl Files for Control {
    fn show(file: File, out: &mut Text<'_>) -> Result {
        match file {
            File::State => failure::show_state(out)?,
            File::Stats => {
                Stat::show_some(out, |stat| !stat.comes_last())?;
                overflow::Stat::show(out)?;
                rdt::Stat::show_some(out, |stat| !stat.comes_last())?;
                Stat::show_some(out, Stat::comes_last)?;
                rdt::Stat::show_some(out, rdt::Stat::comes_last)?;
            }
            File::Setting(key) => settings().show(key, out)?,
            File::CgroupEvents => totals::show(out)?,
            File::Events => report::events(out)?,
            File::Counters => report::counters(out)?,
            File::Sizes => {
                writeln!(out, "event_bytes {}", storage::EVENT_BYTES)?;
                writeln!(out, "cgroup_bytes_per_cpu {}", cgroup::BYTES)?;
                let (once, per_cpu) = totals::sizes();
                writeln!(out, "totals_bytes_per_cgroup {once}")?;
                writeln!(out, "totals_bytes_per_cgroup_per_cpu {per_cpu}")?;
            }
            File::Fail => Hook::NAMES
                .iter()
                .try_for_each(|(_, name)| writeln!(out, "{name}"))?,
        }
        Ok(())
    }

    fn store(file: File, text: &[u8]) -> Result {
        match file {
            File::Setting(key) => set(key, text),
            File::CgroupEvents => totals::set(text),
            File::Fail => failure::inject(text),
            _ => Err(EPERM),
        }
    }

    fn report() {
        failure::report();
    }
}

export_files!(Control);
