// SPDX-License-Identifier: GPL-2.0

//! The settings that are in force.

use super::failure;
use crate::{
    perf::{machine, sharing},
    policy::settings::{Key, Settings},
};
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

static SETTINGS: Atomic<u32> = Atomic::new(0);

pub(crate) fn settings() -> Settings {
    Settings {
        bits: SETTINGS.load(Relaxed),
    }
}

pub(crate) fn set(key: Key, text: &[u8]) -> Result {
    loop {
        let old = settings();
        let Some(new) = old.with(key, text) else {
            pr_info!("{} must be {}\n", key.name(), key.expects());
            return Err(EINVAL);
        };
        if SETTINGS.cmpxchg(old.bits, new.bits, Relaxed).is_ok() {
            if new == old {
                return Ok(());
            }
            // For one, nothing else would restart a timer that `rotation` has stopped.
            machine::reschedule_all();
            return apply_sharing().inspect_err(|_| {
                // Unless somebody has changed the settings again.
                let _ = SETTINGS.cmpxchg(new.bits, old.bits, Relaxed);
            });
        }
    }
}

/// Has the core share counters, or not, as the settings say. They may change meanwhile.
pub(crate) fn apply_sharing() -> Result {
    // A parameter is set before the hooks are ours.
    while failure::is_scheduling() {
        let shares = settings().shares();
        sharing::set(shares)?;
        if settings().shares() == shares {
            break;
        }
    }
    Ok(())
}
