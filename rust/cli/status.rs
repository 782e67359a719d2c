// SPDX-License-Identifier: GPL-2.0

//! `rust-perf status`: the module's state and settings, and who holds the counters.

use crate::{
    directory::{Directory, Who},
    machine::{
        cgroups,
        event::RDT_PMU,
        module::{self, Claim, Module},
        Machine,
    },
    problem::{Problem, Result},
    text,
};
use serde_json::{json, Map, Value};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

/// The events on one counter, or those that wait, with their owners.
type Users = BTreeSet<(String, Who)>;

/// The use of a PMU on one CPU.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Usage {
    counters: Vec<Users>,
    waiting: Users,
}

/// For each PMU, each way in which it is used and the CPUs on which it is.
type Pmus = BTreeMap<String, Vec<(BTreeSet<u32>, Usage)>>;

pub fn run(machine: &Machine, json: bool, out: &mut dyn Write) -> Result<()> {
    let mut notes = Vec::new();
    let gather = |module: &Module| {
        let mut note = |problem: Problem| notes.push(problem.to_string());
        let claims = module::claims(machine).map_err(&mut note).ok();
        cgroups::read(machine, module, 0).err().map(note);
        claims
    };
    let (module, claims) = match Module::read_with(machine, gather) {
        Err(problem @ (Problem::NotLoaded | Problem::Changing)) if json => {
            let notes = [problem.to_string()];
            let report =
                json!({"state": "not loaded", "settings": {}, "pmus": null, "notes": notes});
            writeln!(out, "{report}")?;
            return Err(problem);
        }
        other => other?,
    };
    let pmus = claims.map(|claims| summarise(machine, &claims));
    if json {
        writeln!(out, "{}", to_json(&module, pmus.as_ref(), &notes))?;
    } else {
        print(&module, pmus.as_ref(), &notes, out)?;
    }
    module.check_attached()
}

fn summarise(machine: &Machine, claims: &[Claim]) -> Pmus {
    let mut directory = Directory::new(machine);
    let mut places: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for claim in claims
        .iter()
        .filter(|claim| claim.event.attr.needs_counter())
    {
        directory.learn(claim.event.owner, &claim.event.target);
        places
            .entry((&claim.event.pmu, claim.cpu))
            .or_default()
            .push(claim);
    }
    let mut alike: BTreeMap<_, BTreeSet<u32>> = BTreeMap::new();
    for ((pmu, cpu), claims) in places {
        alike
            .entry((pmu, usage(&directory, &claims)))
            .or_default()
            .insert(cpu);
    }
    let mut pmus: Pmus = directory
        .pmus
        .cores()
        .map(|name| (name.into(), Vec::new()))
        .collect();
    for ((pmu, usage), cpus) in alike {
        pmus.entry(pmu.clone()).or_default().push((cpus, usage));
    }
    pmus.values_mut().for_each(|uses| uses.sort());
    pmus
}

fn usage(directory: &Directory<'_>, claims: &[&Claim]) -> Usage {
    let mut usage = Usage::default();
    let mut shared: BTreeMap<_, Users> = BTreeMap::new();
    for Claim { holds, event, .. } in claims {
        let user = (
            directory.pmus.name(&event.attr),
            directory.who(event.owner, &event.attr),
        );
        match (holds, &event.counter) {
            (true, Some(counter)) => shared.entry(counter).or_default().extend([user]),
            (true, None) => usage.counters.push([user].into()),
            (false, _) => usage.waiting.extend([user]),
        }
    }
    usage.counters.extend(shared.into_values());
    usage.counters.sort();
    usage
}

fn print(
    module: &Module,
    pmus: Option<&Pmus>,
    notes: &[String],
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "{:<14} {}", "state", module.state)?;
    for (name, value) in &module.settings {
        writeln!(
            out,
            "{name:<14} {}",
            if value.is_empty() { "(none)" } else { value }
        )?;
    }
    for (pmu, uses) in pmus.into_iter().flatten() {
        if uses.is_empty() {
            writeln!(out, "\n{pmu}: no counter in use")?;
        }
        for (cpus, usage) in uses {
            let (cpus, count) = (text::cpus(cpus), usage.counters.len());
            let taken = match pmu.as_str() {
                RDT_PMU => "needs RMIDs, not counters".into(),
                _ => format!("{count} counter{} in use", text::plural(count)),
            };
            writeln!(out, "\n{pmu} on {cpus}: {taken}")?;
            for users in &usage.counters {
                writeln!(out, "  counts  {}", by_event(users).join("; "))?;
            }
            for line in by_event(&usage.waiting) {
                writeln!(out, "  waits   {line}")?;
            }
        }
    }
    notes.iter().try_for_each(|note| writeln!(out, "\n{note}"))
}

/// "EVENT for A and B", for each event.
fn by_event(users: &Users) -> Vec<String> {
    let mut owners: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (event, who) in users {
        owners.entry(event).or_default().push(who.text());
    }
    let spell = |(event, owners): (_, Vec<_>)| format!("{event} for {}", text::list(&owners, 8));
    owners.into_iter().map(spell).collect()
}

fn to_json(module: &Module, pmus: Option<&Pmus>, notes: &[String]) -> Value {
    let users = |users: &Users| -> Value {
        users
            .iter()
            .map(|(event, who)| json!({"event": event, "owner": who.json()}))
            .collect()
    };
    let usage = |(cpus, usage): &(BTreeSet<u32>, Usage)| {
        let counters: Value = usage.counters.iter().map(users).collect();
        json!({"cpus": cpus, "counters": counters, "waiting": users(&usage.waiting)})
    };
    let pmu = |(name, uses): (_, &Vec<_>)| {
        let uses: Value = uses.iter().map(usage).collect();
        json!({"name": name, "use": uses})
    };
    let setting = |(name, value): &(&str, String)| {
        let value = match (*name, value.parse::<u64>()) {
            ("cgroup_events", _) => json!(module.listed()),
            (_, Ok(number)) => json!(number),
            _ => json!(value),
        };
        (name.to_string(), value)
    };
    json!({
        "state": module.state,
        "settings": module.settings.iter().map(setting).collect::<Map<_, _>>(),
        "pmus": pmus.map(|pmus| pmus.iter().map(pmu).collect::<Value>()),
        "notes": notes,
    })
}
