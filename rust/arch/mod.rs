// SPDX-License-Identifier: GPL-2.0

//! The parts that drive hardware.

pub(crate) mod overflow;
pub(crate) mod rdt;
