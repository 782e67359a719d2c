// SPDX-License-Identifier: GPL-2.0

//! The command line.

use crate::args::{self, Request};
use std::time::Duration;

fn parse(line: &str) -> Result<Request, String> {
    let words = ["rust-perf"].into_iter().chain(line.split_whitespace());
    args::parse(words.map(Into::into)).map_err(|error| error.to_string())
}

#[test]
fn why_takes_a_process_or_a_command() {
    let (time, json) = (Duration::from_millis(200), true);
    let of_process = Request::WhyProcess { pid: 7, time, json };
    assert_eq!(parse("WHY 7 --json -t 200MS"), Ok(of_process));
    let words = ["perf", "--json"].map(Into::into).into();
    let of_command = Request::WhyCommand { words, json: false };
    assert_eq!(parse("why -- perf --json"), Ok(of_command));
}

#[test]
fn mistakes_are_named() {
    for (line, message) in [
        ("", "Usage:"),
        ("stat", "'stat'"),
        ("why", "required"),
        ("why perf", "put -- before it"),
        ("why 0", "process ID"),
        ("why 7 -- true", "cannot be used with"),
        ("top -d 0", "from 0.01"),
        ("top -d nan", "from 0.01"),
        ("top --depth deep", "'deep'"),
        ("metrics --json", "'--json'"),
    ] {
        super::tree::assert_has(&parse(line).unwrap_err(), message);
    }
}

#[test]
fn the_version_is_the_modules() {
    let version = parse("--version").unwrap_err().replace("rust-perf ", "");
    let line = format!("\nrust-perf-version := {version}");
    assert!(include_str!("../../../Kbuild").contains(&line), "{line}");
}
