// SPDX-License-Identifier: GPL-2.0

//! Writes the manual pages and the shell completions of `rust-perf` into the current folder.

#![forbid(unsafe_code)]

mod command;

use clap_complete::Shell;
use command::command;
use std::io;

/// What `--help` has no room for.
const MORE: &str = "\
It reads /sys/kernel/rust_perf, the file perf_event.stat of each cgroup and, as root, \
/sys/kernel/debug/rust_perf. It changes no setting. top and metrics need a list of events in \
/sys/kernel/rust_perf/cgroup_events.

It exits with 1 after a problem, which it names, and with 2 for a wrong command line. why exits \
with the status of the command that it ran.

The timer rust-perf-metrics.timer, once enabled, runs metrics every minute. An example for \
modprobe.d(5) is in /usr/share/doc/rust-perf/examples. See also perf-stat(1).";

fn main() -> io::Result<()> {
    clap_mangen::generate_to(command().after_long_help(MORE), ".")?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut command(), "rust-perf", ".")?;
    }
    Ok(())
}
