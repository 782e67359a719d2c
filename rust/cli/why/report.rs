// SPDX-License-Identifier: GPL-2.0

//! The answer, as text or as JSON.

use super::{line, rivals, sentence::Explanation, watch::Watch};
use crate::{directory::Who, machine::module::Module, text};
use serde_json::{json, Value};
use std::io::{self, Write};

pub struct Report {
    /// A sentence and its facts, for each event that is not counting all the time.
    explained: Vec<(String, Value)>,
    /// The names of the others.
    counting: Vec<String>,
    notes: Vec<String>,
}

impl Report {
    pub fn new(watch: &Watch<'_>, module: &Module, note: Option<String>) -> Self {
        let directory = &watch.directory;
        let lines = line::merge(&watch.records);
        let (mut explained, mut counting) = (Vec::new(), Vec::new());
        for line in lines.iter().filter(|line| line.is_asked) {
            let Some(finding) = line.finding() else {
                let name = directory.pmus.name(&line.event.attr);
                if !counting.contains(&name) {
                    counting.push(name);
                }
                continue;
            };
            let rivals = rivals::find(line, &finding, &lines, directory, module);
            let explanation = Explanation {
                line,
                finding,
                rivals,
                module,
                directory,
            };
            explained.push((explanation.sentence(), facts(&explanation)));
        }
        let limit_matters = !explained.is_empty() || counting.is_empty();
        let limit = watch.limit.iter().filter(|_| limit_matters);
        let notes = note
            .into_iter()
            .chain(limit.map(ToString::to_string))
            .collect();
        Self {
            explained,
            counting,
            notes,
        }
    }

    pub fn print(&self, json: bool, out: &mut dyn Write) -> io::Result<()> {
        let notes = &self.notes;
        if json {
            let events: Vec<_> = self.explained.iter().map(|(_, facts)| facts).collect();
            let report = json!({"events": events, "counting": self.counting, "notes": notes});
            return writeln!(out, "{report}");
        }
        for (sentence, _) in &self.explained {
            writeln!(out, "{sentence}")?;
        }
        if !self.counting.is_empty() {
            let is_named = |name: &String| self.explained.iter().any(|(_, it)| it["name"] == *name);
            let lead = match self.counting.iter().any(is_named) {
                true => "Otherwise counting",
                false => "Counting",
            };
            let names = text::list(&self.counting, 8);
            writeln!(out, "{lead} all the time: {names}.")?;
        }
        notes.iter().try_for_each(|note| writeln!(out, "{note}"))
    }
}

fn facts(explanation: &Explanation<'_>) -> Value {
    let Explanation {
        line,
        finding,
        rivals,
        directory,
        ..
    } = explanation;
    let event = line.event;
    let rival = |(who, events): (&Who, _)| json!({"owner": who.json(), "events": events});
    json!({
        "name": explanation.name(),
        "pmu": finding.pmus.first(),
        "sampler": event.attr.is_sampler(),
        "owner": directory.who(event.owner, &event.attr).json(),
        "tasks": explanation.tasks().iter().map(Who::json).collect::<Value>(),
        "cgroup": directory.cgroup_name(&event.target),
        "cpus": finding.cpus,
        "cause": finding.cause.name(),
        "share_percent": (finding.share * 10.0).round() / 10.0,
        "longest_wait_us": finding.longest_wait_us,
        "in_the_way": rivals.iter().map(rival).collect::<Value>(),
        "help": explanation.help(),
        "sentence": explanation.sentence(),
    })
}
