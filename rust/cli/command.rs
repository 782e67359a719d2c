// SPDX-License-Identifier: GPL-2.0

//! What the command line may have. The manual pages and the completions are made from this too.

use clap::{value_parser, Arg, ArgAction, ArgGroup, Command};
use std::{ffi::OsString, path::PathBuf, time::Duration};

/// The keys of `top`.
pub const KEYS: &str = "sort by < > p(ath) c(pu) i(pc) 1-9, r(everse), Up Down to scroll, q(uit)";

pub fn command() -> Command {
    let status = Command::new("status")
        .about("Show the module's state and settings, and who holds the counters")
        .arg(json());
    let metrics = Command::new("metrics")
        .about("Print the counts of all cgroups and the module's own, for Prometheus")
        .arg(
            option("output", 'o', "FILE", "Replace FILE in one step instead")
                .value_parser(value_parser!(PathBuf)),
        )
        .arg(depth());
    Command::new("rust-perf")
        .about("Ask the rust_perf module what is counted, and why something is not")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([status, why_command(), top_command(), metrics])
}

fn why_command() -> Command {
    Command::new("why")
        .about("Explain each event that is not counting all the time")
        .override_usage("rust-perf why [OPTIONS] PID\n       rust-perf why [--json] -- COMMAND...")
        .arg(
            Arg::new("PID")
                .help("The tool that opened the events, or a task that they watch")
                .value_parser(process_id),
        )
        .arg(
            Arg::new("COMMAND")
                .help("Run this, and explain its events and its children's when it ends")
                .value_parser(value_parser!(OsString))
                .num_args(1..)
                .last(true),
        )
        .group(ArgGroup::new("of").args(["PID", "COMMAND"]).required(true))
        .arg(
            option("time", 't', "SECONDS", "Watch PID for so long")
                .value_parser(duration)
                .default_value("0.5")
                .conflicts_with("COMMAND"),
        )
        .arg(json())
}

fn top_command() -> Command {
    Command::new("top")
        .about("Show each cgroup's events per second and its instructions per cycle")
        .after_help(format!(
            "Keys: {KEYS}.\nWith --json, or without a terminal, it prints once."
        ))
        .args([
            option(
                "sort",
                's',
                "COLUMN",
                "path, cpu, ipc or a listed event [default: cpu]",
            ),
            flag("reverse", "Reverse the order").short('r'),
            option("interval", 'd', "SECONDS", "Take each rate over so long")
                .value_parser(duration)
                .default_value("1"),
            depth(),
            flag("once", "Print one table and exit").short('1'),
            json(),
        ])
}

fn option(name: &'static str, short: char, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .short(short)
        .value_name(value)
        .help(help)
}

fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .action(ArgAction::SetTrue)
        .help(help)
}

fn json() -> Arg {
    flag("json", "Print JSON")
}

fn depth() -> Arg {
    Arg::new("depth")
        .long("depth")
        .value_name("N")
        .help("Leave out the cgroups more than N levels below the root")
        .value_parser(|text: &str| text.trim().parse::<usize>())
}

fn process_id(text: &str) -> Result<u32, &'static str> {
    let number = text.trim().parse().ok().filter(|&number| number > 0);
    number.ok_or("it must be a process ID. To run a command, put -- before it")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_lowercase();
    let (number, unit) = match text.strip_suffix("ms") {
        Some(number) => (number, 1e-3),
        None => (text.strip_suffix('s').unwrap_or(&text), 1.0),
    };
    let seconds = number.trim().parse::<f64>().map(|number| number * unit);
    seconds
        .ok()
        .filter(|seconds| (0.01..=86400.0).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("it must be from 0.01 to 86400 seconds, as in 2, 0.5s or 200ms")
}
