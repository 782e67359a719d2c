// SPDX-License-Identifier: GPL-2.0

//! `rust-perf why`: what keeps events from counting.
//!
//! `watch` looks at the events again and again, `line` merges the copies of each and settles on
//! a cause, `rivals` finds who is in the way, and `sentence` puts that into words.

mod line;
mod report;
mod rivals;
mod sentence;
pub mod watch;

use crate::{
    machine::{
        event::{bandwidth, RDT_PMU},
        module::Module,
        process::{self, Family},
        Machine,
    },
    problem::{Problem, Result},
};
pub use report::Report;
use signal_hook::consts::{SIGINT, SIGQUIT};
use std::{
    ffi::OsString,
    io::{self, Write},
    os::unix::process::ExitStatusExt,
    process::{Command, ExitCode},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use watch::Watch;

/// A prime, so that the looks do not keep step with the turns.
const LEAST_PAUSE: Duration = Duration::from_micros(7_001);
const LEAST_LOOKS: u32 = 3;

/// Looks come less often as time goes on, and leave the CPU to others for most of it.
fn pause(start: Instant, look: Instant) {
    let by_age = (start.elapsed() / 16).min(LEAST_PAUSE * 32);
    thread::sleep(LEAST_PAUSE.max(by_age).max(look.elapsed() * 2));
}

pub fn process(
    machine: &Machine,
    pid: u32,
    time: Duration,
    json: bool,
    out: &mut dyn Write,
) -> Result<()> {
    let module = Module::read(machine)?;
    module.check_attached()?;
    if !process::exists(machine, pid) {
        return Err(Problem::NoProcess(pid));
    }
    let can_inspect = process::can_inspect(machine, pid);
    let process = process::task(machine, pid).map_or(pid, |task| task.process);
    let mut watch = Watch::new(machine);
    let start = Instant::now();
    for looks in 1.. {
        let look = Instant::now();
        watch.look(&module, &[process].into())?;
        if looks >= LEAST_LOOKS && start.elapsed() >= time {
            break;
        }
        pause(start, look);
    }
    let mut note = None;
    if !watch.has_asked() {
        watch.ask_about_cgroups_of(pid);
        let mut records = watch.records.values();
        let has_unseen_bandwidth = module.listed().iter().any(|it| bandwidth(it).is_some())
            && !records.any(|it| it.is_asked && it.event.pmu == RDT_PMU);
        let mut text = match (watch.has_asked(), can_inspect) {
            (true, _) => format!("Process {pid} has no perf events. These count for its cgroup."),
            (false, true) if matches!(watch.limit, Some(Problem::NoDebugfs)) => {
                format!("Process {pid} has no perf events, and none was seen to watch it.")
            }
            (false, true) => format!("Process {pid} has no perf events, and none watches it."),
            (false, false) => return Err(Problem::NotYours(pid)),
        };
        if has_unseen_bandwidth {
            text += " For its cgroup's memory bandwidth, run \"rust-perf top\".";
        }
        note = Some(text);
    }
    Ok(Report::new(&watch, &module, note).print(json, out)?)
}

/// Ends with the command's status, as a shell gives it.
pub fn command(
    machine: &Machine,
    words: &[OsString],
    json: bool,
    out: &mut dyn Write,
) -> Result<ExitCode> {
    let module = Module::read(machine)?;
    module.check_attached()?;
    let Some((program, arguments)) = words.split_first() else {
        return Ok(ExitCode::SUCCESS);
    };
    let failed = |error| Problem::file("run", program.as_ref(), error);
    // The keyboard's signals reach the command too. It is for that to end, and for us to report.
    for signal in [SIGINT, SIGQUIT] {
        signal_hook::flag::register(signal, Arc::default()).map_err(failed)?;
    }
    let mut command = Command::new(program);
    if json {
        command.stdout(io::stderr());
    }
    let mut watch = Watch::new(machine);
    let mut child = command.args(arguments).spawn().map_err(failed)?;
    let mut family = Family::of(child.id());
    let start = Instant::now();
    let mut watched = Ok(());
    let status = loop {
        let look = Instant::now();
        watched = watched.and_then(|()| watch.look(&module, family.living(machine)));
        pause(start, look);
        if let Some(status) = child.try_wait().map_err(failed)? {
            break status;
        }
    };
    let none = "The command was not seen with a perf event. If it has some, let it run for longer.";
    let note = match watched.and_then(|()| module.check_still_attached(machine)) {
        Ok(()) => (!watch.has_asked()).then(|| none.into()),
        Err(Problem::NotLoaded | Problem::Changing) => {
            Some("The module was removed while the command ran, so this is incomplete.".into())
        }
        Err(problem) => Some(format!("This covers only a part of the run. {problem}")),
    };
    match Report::new(&watch, &module, note).print(json, out) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => {}
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code
        .and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from))
}
