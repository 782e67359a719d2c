// SPDX-License-Identifier: GPL-2.0

//! The list of events that are counted for every cgroup, and the sums of its totals.

mod list;
mod rows;

use proptest::{prelude::ProptestConfig, test_runner::RngSeed};

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(0x57a7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}
