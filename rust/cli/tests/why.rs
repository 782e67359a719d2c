// SPDX-License-Identifier: GPL-2.0

//! `rust-perf why`.

use super::tree::{assert_has, Row, Tree, COUNTING};
use crate::{
    machine::module::Module,
    why::{watch::Watch, Report},
};
use serde_json::{json, Value};

const WHY: &str = "why 10 -t 10ms";
const TURNS: Row<'static> = Row {
    status: "waiting-its-turn",
    share: "50.0%",
    wait_us: 4000,
    ..COUNTING
};
/// Cycles on CPU 0, for process 20.
const OTHER: Row<'static> = Row {
    id: 50,
    event: "0:0x0",
    owner: "20",
    ..COUNTING
};

/// What `why 10` finds if the table is each of these in turn.
fn after(tree: &Tree, looks: &[&[Row<'_>]]) -> Value {
    let machine = tree.machine();
    let (module, mut out) = (Module::read(&machine).unwrap(), Vec::new());
    let mut watch = Watch::new(&machine);
    for rows in looks {
        tree.events(rows);
        watch.look(&module, &[10].into()).unwrap();
    }
    Report::new(&watch, &module, None)
        .print(true, &mut out)
        .unwrap();
    serde_json::from_slice(&out).unwrap()
}

/// The events in the way of the first, as one string.
fn rivals(tree: &Tree, rows: &[Row<'_>]) -> String {
    let report = after(tree, &[rows]);
    let owners = report["events"][0]["in_the_way"].as_array().unwrap().iter();
    let events = owners.flat_map(|it| it["events"].as_array().unwrap());
    let names: Vec<_> = events.filter_map(Value::as_str).collect();
    names.join(" ")
}

#[test]
fn a_sentence_has_the_name_the_cause_the_rival_and_the_remedy() {
    let tree = Tree::new();
    tree.write("proc/sys/kernel/nmi_watchdog", "1\n");
    let leader = Row {
        status: "behind-pinned-events",
        share: "0.0%",
        modifiers: "u",
        ..COUNTING
    };
    let member = Row {
        id: 2,
        leader: Some(1),
        event: "0:0x4",
        ..leader
    };
    tree.events(&[
        leader,
        member,
        Row {
            modifiers: "Ds",
            owner: "kernel",
            ..OTHER
        },
    ]);
    let rest = "on CPU 0 has not counted, because pinned events hold counters that its group of 2 \
                needs; in the way: the NMI watchdog with cycles:D; to help, split the group, or \
                run \"sysctl kernel.nmi_watchdog=0\".";
    assert_eq!(
        tree.run(WHY),
        format!("instructions:u {rest}\nbranches:u {rest}\n")
    );
}

#[test]
fn every_status_of_the_module_has_its_words() {
    let source = include_str!("../../policy/status.rs");
    let statuses = source
        .lines()
        .filter_map(|it| it.split_once("=> \"")?.1.strip_suffix("\","));
    let statuses: Vec<_> = statuses.filter(|&status| status != "counting").collect();
    assert!(statuses.len() >= 12);
    let tree = Tree::new();
    for status in statuses {
        let report = after(
            &tree,
            &[&[Row {
                status,
                share: "0.0%",
                ..COUNTING
            }]],
        );
        let event = &report["events"][0];
        assert_eq!(event["cause"], status);
        assert!(!event["sentence"].as_str().unwrap().contains(status) || status == "disabled");
        assert_eq!(
            event["help"] == json!([]),
            status.ends_with("not-running"),
            "{status}"
        );
    }
    tree.events(&[Row {
        status: "of-a-later-module",
        ..COUNTING
    }]);
    assert_has(&tree.run(WHY), "its status is of-a-later-module");
}

#[test]
fn one_look_at_an_obstacle_is_enough() {
    let tree = Tree::new();
    let throttled = Row {
        status: "throttled",
        ..COUNTING
    };
    let report = after(&tree, &[&[COUNTING], &[throttled], &[COUNTING]]);
    assert_eq!(report["events"][0]["cause"], "throttled");

    let disabled = Row {
        status: "disabled",
        share: "0.0%",
        ..COUNTING
    };
    let report = after(&tree, &[&[disabled], &[disabled], &[COUNTING], &[]]);
    assert_eq!(
        report,
        json!({"events": [], "counting": ["instructions"], "notes": []})
    );
}

#[test]
fn turns_that_no_look_sees_are_told_from_earlier_waits() {
    let tree = Tree::new();
    let cause = |looks: &[&[Row<'_>]]| after(&tree, looks)["events"][0]["cause"].clone();
    let lucky = Row {
        status: "counting",
        ..TURNS
    };
    let [rising, falling] = ["51.0%", "49.0%"].map(|share| Row { share, ..lucky });
    assert_eq!(cause(&[&[lucky], &[rising]]), "waited-earlier");
    assert_eq!(cause(&[&[lucky], &[falling]]), "waiting-its-turn");
    let peer = Row {
        status: TURNS.status,
        ..OTHER
    };
    assert_eq!(cause(&[&[lucky, peer]]), "waiting-its-turn");
    assert_eq!(
        cause(&[&[lucky, Row { cpu: "1", ..peer }]]),
        "waited-earlier"
    );
}

#[test]
fn copies_for_each_cpu_make_one_line() {
    let tree = Tree::new();
    tree.events(&[
        TURNS,
        Row {
            id: 2,
            cpu: "1",
            share: "30.0%",
            wait_us: 8000,
            ..TURNS
        },
        Row {
            id: 3,
            cpu: "2",
            ..COUNTING
        },
    ]);
    let expected =
        "instructions on CPUs 0-1 has counted 40.0% of the time, because it takes turns \
                    on the counters, with waits of up to 8.0 ms; to help, count fewer kinds of \
                    event at once.\n";
    assert_eq!(tree.run(WHY), expected);
}

#[test]
fn the_copies_of_a_task_divide_its_time() {
    let tree = Tree::new();
    tree.process(11, 0, "job\x1b", "/");
    let here = Row {
        target: "task:11",
        share: "33.3%",
        ..COUNTING
    };
    let there = Row {
        id: 2,
        cpu: "1",
        status: "task-not-running",
        share: "66.6%",
        ..here
    };
    tree.events(&[here, there]);
    assert_eq!(
        tree.run("why 11 -t 10ms"),
        "Counting all the time: instructions.\n"
    );
    tree.events(&[here]);
    let expected = "of job%1B (pid 11) on CPU 0 has counted 33.3% of the time, because its task \
                    also ran on CPUs";
    assert_has(&tree.run("why 11 -t 10ms"), expected);
}

#[test]
fn only_what_can_take_its_counter_is_in_the_way() {
    let tree = Tree::new();
    let turns = Row {
        kind: "0x8",
        ..TURNS
    };
    assert_eq!(rivals(&tree, &[turns, OTHER]), "cycles");
    for bystander in [
        Row { cpu: "1", ..OTHER },
        Row {
            pmu: "uncore",
            ..OTHER
        },
        Row {
            status: "disabled",
            ..OTHER
        },
        Row {
            event: "1:0x0",
            ..OTHER
        },
        Row {
            target: "task:20",
            ..OTHER
        },
        Row {
            kind: "0x8",
            ..OTHER
        },
    ] {
        assert_eq!(
            rivals(&tree, &[turns, bystander]),
            "",
            "{}",
            bystander.text()
        );
    }
    tree.set("sharing", "off");
    assert_eq!(
        rivals(
            &tree,
            &[
                turns,
                Row {
                    kind: "0x8",
                    ..OTHER
                }
            ]
        ),
        "cycles"
    );

    let pinned = Row {
        id: 51,
        event: "0:0x4",
        modifiers: "D",
        ..OTHER
    };
    let behind = Row {
        status: "behind-pinned-events",
        ..TURNS
    };
    assert_eq!(rivals(&tree, &[behind, OTHER, pinned]), "branches:D");
}

#[test]
fn cgroups_are_rivals_only_if_one_is_in_the_other() {
    let tree = Tree::new();
    let [a, inner, b] = ["a", "a/in ner", "b"].map(|path| tree.cgroup(path, "").to_string());
    let turns = Row {
        target: "cgroup:in?ner",
        cgroup_id: &inner,
        ..TURNS
    };
    let other = |cgroup_id| Row {
        target: "cgroup:x",
        cgroup_id,
        ..OTHER
    };
    assert_eq!(rivals(&tree, &[turns, other(&a)]), "cycles");
    assert_eq!(rivals(&tree, &[turns, other(&b)]), "");
    assert_has(&tree.run(WHY), "instructions in cgroup /a/in ner on CPU 0");
}

#[test]
fn a_task_without_events_stands_for_its_cgroup() {
    let tree = Tree::new();
    let [home, away] = ["home", "away"].map(|path| tree.cgroup(path, "").to_string());
    tree.process(11, 0, "job", "/home/sub");
    assert_has(
        &tree.run("why 11 -t 10ms"),
        "no perf events, and none watches it",
    );
    tree.events(&[
        Row {
            target: "cgroup:home",
            cgroup_id: &home,
            ..COUNTING
        },
        Row {
            target: "cgroup:away",
            cgroup_id: &away,
            ..OTHER
        },
        Row {
            id: 3,
            event: "0:0x4",
            owner: "cgroup_events",
            ..TURNS
        },
    ]);
    let text = tree.run("why 11 -t 10ms");
    assert_has(
        &text,
        "branches of cgroup_events on CPU 0 has counted 50.0%",
    );
    assert_has(&text, "\nCounting all the time: instructions.\n");
    assert_has(&text, "These count for its cgroup");
}

#[test]
fn an_event_of_an_unplugged_cpu_is_found_by_its_descriptor() {
    let tree = Tree::new();
    tree.events(&[COUNTING]);
    tree.descriptor(&COUNTING);
    tree.descriptor(&Row {
        id: 2,
        cpu: "1",
        status: "cpu-unplugged",
        ..COUNTING
    });
    let event = &tree.json(WHY)["events"][0];
    assert_eq!(
        (&event["cause"], &event["cpus"]),
        (&json!("cpu-unplugged"), &json!([1]))
    );
}

#[test]
fn a_user_learns_nothing_of_other_users() {
    let mut tree = Tree::new();
    tree.process(10, 1000, "perf", "/");
    tree.process(20, 2000, "secret", "/");
    tree.events(&[TURNS, OTHER]);
    tree.descriptor(&TURNS);
    tree.descriptor(&OTHER);
    assert_has(&tree.run(WHY), "in the way: secret (pid 20) with cycles");

    tree.uid = 1000;
    let report = tree.json(WHY);
    assert_eq!(report["events"][0]["cause"], "waiting-its-turn");
    assert_eq!(report["events"][0]["in_the_way"], json!([]));
    assert_has(report["notes"][0].as_str().unwrap(), "Run this as root");
    let (output, problem) = tree.try_run("why 20 -t 10ms");
    assert_eq!(output, "");
    assert_has(&problem.unwrap(), "may not inspect process 20");
}

#[test]
fn copies_for_two_kinds_of_core_divide_a_task_between_them() {
    let big = Row {
        cpu: "any",
        target: "task:10",
        share: "70.0%",
        ..COUNTING
    };
    let little = Row {
        id: 2,
        pmu: "little",
        status: "task-not-running",
        share: "30.0%",
        ..big
    };
    let report = after(&Tree::new(), &[&[big, little]]);
    assert_eq!(report["events"], json!([]));
    assert_eq!(report["counting"], json!(["instructions"]));
}

#[test]
fn with_a_task_share_tasks_are_in_the_way_of_cpu_events() {
    let tree = Tree::new();
    let task = Row {
        cpu: "any",
        target: "task:20",
        ..OTHER
    };
    assert_eq!(rivals(&tree, &[TURNS, task]), "");
    tree.set("task_share", "50");
    assert_eq!(rivals(&tree, &[TURNS, task]), "cycles");
    assert_has(&tree.run(WHY), "lower /sys/kernel/rust_perf/task_share");
}

#[test]
fn sharing_is_advised_behind_a_like_event() {
    let tree = Tree::new();
    tree.set("sharing", "off");
    let behind = Row {
        cpu: "any",
        target: "task:10",
        status: "behind-cpu-events",
        share: "0.0%",
        event: OTHER.event,
        ..COUNTING
    };
    tree.events(&[behind, OTHER]);
    assert_has(&tree.run(WHY), "sharing=on");
}

#[test]
fn bandwidth_gets_no_advice_about_counters_and_is_in_the_way_of_none() {
    let tree = Tree::new();
    tree.set("cgroup_events", "rust_rdt/total_bytes/");
    tree.set("sharing", "off");
    assert_has(&tree.run(WHY), "bandwidth, run \"rust-perf top\"");
    let listed = Row {
        id: 2,
        pmu: "rust_rdt",
        event: "12:0x2",
        owner: "cgroup_events",
        ..TURNS
    };
    for status in ["waiting-for-rmid", "waiting-its-turn", "counting"] {
        tree.events(&[Row { status, ..listed }]);
        let text = tree.run(WHY);
        assert_has(&text, "of cgroup_events on CPU 0 has counted 50.0%");
        assert!(!text.contains("counter") && !text.contains("top"), "{text}");
    }
    assert_eq!(rivals(&tree, &[TURNS, listed]), "");
}
