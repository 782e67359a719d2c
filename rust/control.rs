// SPDX-License-Identifier: GPL-2.0

//! The module's parameters, and its files in sysfs and debugfs.

use crate::{
    failure::{self, Hook},
    perf::{
        cgroup,
        files::{export_files, File, Files, Text},
        hooks, storage,
    },
    policy::settings::{Key, Settings},
    report,
};
use core::fmt::Write;
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

static SETTINGS: Atomic<u32> = Atomic::new(0);

#[inline(always)]
pub(crate) fn settings() -> Settings {
    Settings(SETTINGS.load(Relaxed))
}

fn set(key: Key, text: &[u8]) -> Result {
    loop {
        let old = settings();
        let Some(new) = old.with(key, text) else {
            pr_info!("{} must be {}\n", key.name(), key.expects());
            return Err(EINVAL);
        };
        if SETTINGS.cmpxchg(old.0, new.0, Relaxed).is_ok() {
            if new != old {
                // For one, nothing else would restart a timer that `rotation` has stopped.
                hooks::reschedule_all();
            }
            return Ok(());
        }
    }
}

struct Control;

impl Files for Control {
    fn show(file: File, out: &mut Text<'_>) -> Result {
        match file {
            File::State => failure::show_state(out)?,
            File::Stats => crate::show_stats(out)?,
            File::Setting(key) => settings().show(key, out)?,
            File::Events => report::events(out)?,
            File::Counters => report::counters(out)?,
            File::Sizes => {
                writeln!(out, "event_bytes {}", storage::EVENT_BYTES)?;
                writeln!(out, "cgroup_bytes_per_cpu {}", cgroup::BYTES)?;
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
            File::Fail => failure::inject(text),
            _ => Err(EPERM),
        }
    }

    fn report() {
        failure::report();
    }
}

export_files!(Control);
