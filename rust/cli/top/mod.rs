// SPDX-License-Identifier: GPL-2.0

//! `rust-perf top`: what each cgroup counts in a second.

pub mod keys;
mod live;
pub mod rates;
pub mod table;
pub mod view;

use crate::{
    machine::{cgroups, module::Module, Machine},
    problem::Result,
};
use rates::Rates;
use std::{
    io::{self, IsTerminal, Write},
    thread,
    time::{Duration, Instant},
};
use table::Order;

#[derive(Debug, PartialEq)]
pub struct Options {
    pub sort: Option<String>,
    pub reverse: bool,
    pub interval: Duration,
    pub depth: usize,
    pub once: bool,
    pub json: bool,
}

/// One reading of all cgroups.
pub struct Scan {
    pub module: Module,
    pub start: Instant,
    pub readings: Vec<cgroups::Reading>,
}

impl Scan {
    pub fn take(machine: &Machine, depth: usize) -> Result<Self> {
        let gather = |module: &Module| (Instant::now(), cgroups::read(machine, module, depth));
        let (module, (start, readings)) = Module::read_with(machine, gather)?;
        Ok(Self {
            module,
            start,
            readings: readings?,
        })
    }
}

pub fn run(machine: &Machine, options: &Options, out: &mut dyn Write) -> Result<()> {
    let first = Scan::take(machine, options.depth)?;
    let order = Order::parse(
        options.sort.as_deref(),
        options.reverse,
        &first.module.listed(),
    )?;
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    if has_terminal && !options.once && !options.json {
        return live::run(machine, options, first, order, out);
    }
    thread::sleep(options.interval);
    let mut rates = Rates::between(&first, &Scan::take(machine, options.depth)?);
    order.sort(&mut rates);
    if options.json {
        writeln!(out, "{}", rates.json())?;
    } else {
        for line in table::lines(&rates, None, usize::MAX)
            .iter()
            .chain(&rates.notes)
        {
            writeln!(out, "{line}")?;
        }
    }
    Ok(())
}
