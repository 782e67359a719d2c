// SPDX-License-Identifier: GPL-2.0

//! `rust-perf status`.

use super::tree::{assert_has, Row, Tree, COUNTING};
use serde_json::json;

/// CPUs 0 and 1 are used alike.
fn busy_tree() -> Tree {
    let tree = Tree::new();
    tree.write("proc/sys/kernel/nmi_watchdog", "1\n");
    let shared = Row {
        counter: "0/0",
        ..COUNTING
    };
    let rows = [
        ("holds", shared),
        (
            "holds",
            Row {
                owner: "cgroup_events",
                ..shared
            },
        ),
        (
            "holds",
            Row {
                event: "0:0x0",
                modifiers: "Ds",
                owner: "kernel",
                ..COUNTING
            },
        ),
        (
            "waits",
            Row {
                event: "4:0x1a",
                owner: "-",
                ..COUNTING
            },
        ),
    ];
    let rows = rows.map(|(verb, row)| format!("  {verb} {}", row.text()));
    let (all, first) = (rows.concat(), &rows[0]);
    let table = format!("cpu0 cpu\n{all}cpu1 cpu\n{all}cpu2 cpu\n{first}");
    tree.write("sys/kernel/debug/rust_perf/counters", table);
    tree
}

#[test]
fn like_cpus_are_shown_once_and_a_shared_counter_is_one() {
    let expected = "\
state          attached
policy         fair
rotation       on
sharing        on
task_share     0
cgroup_events  instructions,cycles

cpu on CPUs 0-1: 2 counters in use
  counts  cycles:D for the NMI watchdog
  counts  instructions for cgroup_events and perf (pid 10)
  waits   r1a for a process that has ended

cpu on CPU 2: 1 counter in use
  counts  instructions for perf (pid 10)
";
    assert_eq!(busy_tree().run("status"), expected);
}

#[test]
fn json_has_the_same_facts() {
    let report = busy_tree().json("status");
    let settings = json!({
        "policy": "fair", "rotation": "on", "sharing": "on", "task_share": 0,
        "cgroup_events": ["instructions", "cycles"],
    });
    assert_eq!(report["settings"], settings);
    let perf = json!({"kind": "process", "pid": 10, "comm": "perf"});
    let counter = json!([{"event": "instructions", "owner": perf}]);
    let on_cpu_2 = json!({"cpus": [2], "counters": [counter], "waiting": []});
    assert_eq!(report["pmus"][0]["use"][1], on_cpu_2);
}

#[test]
fn an_idle_pmu_is_named() {
    assert_has(&Tree::new().run("status"), "\ncpu: no counter in use\n");
}

#[test]
fn only_root_learns_of_the_counters() {
    let mut tree = busy_tree();
    tree.uid = 1000;
    let report = tree.json("status");
    assert_eq!(report["state"], "attached");
    assert!(report["pmus"].is_null());
    assert_has(report["notes"][0].as_str().unwrap(), "Run this as root");
}

#[test]
fn bandwidth_takes_no_counter() {
    let tree = Tree::new();
    tree.set("cgroup_events", "rust_rdt/total_bytes/");
    let row = Row {
        pmu: "rust_rdt",
        event: "12:0x2",
        owner: "cgroup_events",
        ..COUNTING
    };
    let table = format!("cpu0 rust_rdt\n  holds {}", row.text());
    tree.write("sys/kernel/debug/rust_perf/counters", table);
    let text = tree.run("status");
    assert_has(&text, "\ncgroup_events  rust_rdt/total_bytes/\n");
    assert_has(&text, "\ncpu: no counter in use\n");
    assert_has(&text, "\nrust_rdt on CPU 0: needs RMIDs, not counters\n");
}
