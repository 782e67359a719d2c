// SPDX-License-Identifier: GPL-2.0

//! What a command line asks for.

use crate::{command::command, top};
use clap::ArgMatches;
use std::{ffi::OsString, path::PathBuf, time::Duration};

#[derive(Debug, PartialEq)]
pub enum Request {
    Status {
        json: bool,
    },
    WhyProcess {
        pid: u32,
        time: Duration,
        json: bool,
    },
    WhyCommand {
        words: Vec<OsString>,
        json: bool,
    },
    Top(top::Options),
    Metrics {
        file: Option<PathBuf>,
        depth: usize,
    },
}

pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Request, clap::Error> {
    let mut words: Vec<_> = words.into_iter().collect();
    if let Some(word) = words.get_mut(1) {
        if let Some(name) = word.to_str().filter(|name| !name.starts_with('-')) {
            *word = name.trim().to_lowercase().into();
        }
    }
    let matches = command().try_get_matches_from(words)?;
    Ok(match matches.subcommand() {
        Some(("why", given)) => why_request(given),
        Some(("top", given)) => Request::Top(top_options(given)),
        Some(("metrics", given)) => Request::Metrics {
            file: given.get_one("output").cloned(),
            depth: depth_of(given),
        },
        other => Request::Status {
            json: other.is_some_and(|(_, given)| given.get_flag("json")),
        },
    })
}

fn why_request(given: &ArgMatches) -> Request {
    let json = given.get_flag("json");
    match given.get_one("PID") {
        Some(&pid) => Request::WhyProcess {
            pid,
            time: given.get_one("time").copied().unwrap_or_default(),
            json,
        },
        None => Request::WhyCommand {
            words: given
                .get_many("COMMAND")
                .into_iter()
                .flatten()
                .cloned()
                .collect(),
            json,
        },
    }
}

fn top_options(given: &ArgMatches) -> top::Options {
    top::Options {
        sort: given.get_one("sort").cloned(),
        reverse: given.get_flag("reverse"),
        interval: given.get_one("interval").copied().unwrap_or_default(),
        depth: depth_of(given),
        once: given.get_flag("once"),
        json: given.get_flag("json"),
    }
}

fn depth_of(given: &ArgMatches) -> usize {
    given.get_one("depth").copied().unwrap_or(usize::MAX)
}
