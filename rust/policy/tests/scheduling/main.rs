// SPDX-License-Identifier: GPL-2.0

//! The scheduling policies on a simulated PMU.

mod c_core;
mod fair;
mod fake;
mod index;
mod machine;
mod settings;
mod stock;
mod strategies;
mod switch;
