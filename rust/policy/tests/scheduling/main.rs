// SPDX-License-Identifier: GPL-2.0

//! The scheduling policies on a simulated PMU.

mod alike;
mod c_core;
mod counters;
mod driver;
mod events;
mod exports;
mod fair;
mod fake;
mod histories;
mod index;
mod machine;
mod module;
mod pending;
mod promises;
mod settings;
mod sharing;
mod sleepers;
mod stock;
mod strategies;
mod switch;
mod syscalls;
