// SPDX-License-Identifier: GPL-2.0

//! Host tests of the RMID pool.

// The simulation.
mod family;
mod hardware;
mod history;
mod lender;
mod machine;
mod random;
mod sim;

// The tests.
mod amd;
mod bandwidth;
mod costs;
mod occupancy;
mod properties;
mod race;
mod resctrl;
mod turns;
mod xeon;
