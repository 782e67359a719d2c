// SPDX-License-Identifier: GPL-2.0

//! `rust-perf`, the operator's command. It only reads the files of the module and of the kernel.
//!
//! `machine/` finds and parses those files. Each subcommand makes text or JSON of the result.

#![forbid(unsafe_code)]

mod args;
mod command;
mod directory;
mod machine;
mod metrics;
mod problem;
mod status;
#[cfg(test)]
mod tests;
mod text;
mod top;
mod why;

use args::Request;
use machine::Machine;
use problem::{Problem, Result};
use std::{
    env,
    io::{self, Write},
    process::ExitCode,
};

fn run(request: Request, machine: &Machine, out: &mut dyn Write) -> Result<ExitCode> {
    match request {
        Request::Status { json } => status::run(machine, json, out)?,
        Request::WhyProcess { pid, time, json } => why::process(machine, pid, time, json, out)?,
        Request::WhyCommand { words, json } => return why::command(machine, &words, json, out),
        Request::Top(options) => top::run(machine, &options, out)?,
        Request::Metrics { file, depth } => metrics::run(machine, file.as_deref(), depth, out)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let request = args::parse(env::args_os()).unwrap_or_else(|error| error.exit());
    let machine = Machine::new("/".into(), rustix::process::geteuid().as_raw());
    match run(request, &machine, &mut io::stdout()) {
        Ok(status) => status,
        Err(Problem::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(problem) => {
            // There is nowhere left to report a failure of this.
            let _ = writeln!(io::stderr(), "rust-perf: {problem}");
            match problem {
                Problem::NoColumn { .. } => ExitCode::from(2),
                _ => ExitCode::FAILURE,
            }
        }
    }
}
