// SPDX-License-Identifier: GPL-2.0

//! The command on a tree of plain files. `scripts/tests/command/` runs it on the module's own.

mod args;
mod metrics;
mod names;
mod problems;
mod random;
mod status;
mod text;
mod top;
mod tree;
mod why;
