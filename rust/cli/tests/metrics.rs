// SPDX-License-Identifier: GPL-2.0

//! `rust-perf metrics`.

use super::{
    random::Random,
    tree::{assert_has, Tree},
};
use std::{
    collections::BTreeSet,
    fs::{self, File},
    os::unix::fs::symlink,
    process::Command,
};

fn samples<'a>(page: &'a str, name: &'a str) -> Vec<&'a str> {
    page.lines()
        .filter_map(|it| it.strip_prefix(name))
        .collect()
}

/// Its complaints, if it has any.
fn promtool(tree: &Tree, page: &str) -> Option<String> {
    tree.write("page", page);
    let page = File::open(tree.root.join("page")).unwrap();
    let mut command = Command::new("promtool");
    let done = command.args(["check", "metrics"]).stdin(page).output();
    let done = done.expect("cannot run promtool, which \"make check\" installs");
    (!done.status.success()).then(|| String::from_utf8_lossy(&done.stderr).into())
}

#[test]
fn counts_and_times_lose_no_digit() {
    let tree = Tree::new();
    tree.cgroup("pod", "cycles:u 18446744073709551615 12000000001 999\n");
    let page = tree.run("metrics");
    for sample in [
        "attached 1",
        "cgroups_readable 1",
        r#"stats_total{stat="rotations"} 18446744073709551615"#,
        r#"cgroup_events_total{cgroup="/",event="instructions"} 0"#,
        r#"cgroup_events_total{cgroup="/pod",event="cycles:u"} 18446744073709551615"#,
        r#"cgroup_enabled_seconds_total{cgroup="/pod",event="cycles:u"} 12.000000001"#,
        r#"cgroup_running_seconds_total{cgroup="/pod",event="cycles:u"} 0.000000999"#,
    ] {
        assert_has(&page, &format!("\nrust_perf_{sample}\n"));
    }
}

#[test]
fn promtool_accepts_any_name_and_each_has_its_own_series() {
    let tree = Tree::new();
    let names: BTreeSet<_> = (0..300).map(|seed| Random(seed).name()).collect();
    for name in &names {
        tree.cgroup(name, "cycles 1 2 2\n");
    }
    let page = tree.run("metrics");
    assert_eq!(promtool(&tree, &page), None);
    let series = BTreeSet::from_iter(samples(&page, "rust_perf_cgroup_events_total"));
    assert_eq!(series.len(), names.len() + 2);
    assert!(promtool(&tree, &page.replace("\\\"", "\"")).is_some());

    tree.remove("sys/kernel/rust_perf");
    assert_eq!(promtool(&tree, &tree.try_run("metrics").0), None);
}

#[test]
fn cgroups_that_are_too_deep_or_are_going_are_left_out() {
    let tree = Tree::new();
    for path in ["a", "a/b", "going"] {
        tree.cgroup(path, "cycles 1 1 1\n");
    }
    tree.remove("sys/fs/cgroup/going/perf_event.stat");
    let paths = |line| {
        let page = tree.run(line);
        let samples = samples(&page, "rust_perf_cgroup_events_total").into_iter();
        let paths: Vec<_> = samples.filter_map(|it| it.split('"').nth(1)).collect();
        paths.join(" ")
    };
    assert_eq!(paths("metrics"), "/ / /a /a/b");
    assert_eq!(paths("metrics --depth 1"), "/ / /a");
}

#[test]
fn the_whole_hierarchy_is_found_wherever_it_is_mounted() {
    let tree = Tree::new();
    tree.write("my cgroups/perf_event.stat", "cycles 42 1 1\n");
    let mounts = "1 0 0:1 /pod /sys/fs/cgroup rw - cgroup2 none rw\n\
                  2 0 0:1 / /my\\040cgroups rw - cgroup2 none rw\n";
    tree.write("proc/self/mountinfo", mounts);
    assert_has(&tree.run("metrics"), r#"{cgroup="/",event="cycles"} 42"#);
}

#[test]
fn only_a_regular_file_is_replaced_and_no_draft_stays() {
    let tree = Tree::new();
    tree.write("out/a.prom", "old");
    let folder = tree.root.join("out");
    let write = |name| tree.try_run(&format!("metrics -o {}/{name}", folder.display()));
    assert_eq!(write("a.prom"), (String::new(), None));
    let written = fs::read_to_string(folder.join("a.prom")).unwrap();
    assert_eq!(written, tree.run("metrics"));

    symlink("a.prom", folder.join("link")).unwrap();
    assert_has(&write("link").1.unwrap(), "not a regular file");
    assert_has(&write("absent/a.prom").1.unwrap(), "Cannot write");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn bandwidth_has_its_own_times() {
    let tree = Tree::new();
    tree.set("stats", "rmid_bytes_in_doubt 64\nrmids_returned 2");
    tree.cgroup("", "cycles 1 9 9\nrust_rdt/local_bytes/ 4096 7 5\n");
    let page = tree.run("metrics");
    assert_eq!(promtool(&tree, &page), None);
    for sample in [
        r#"stats_total{stat="rmid_bytes_in_doubt"} 64"#,
        r#"stats_total{stat="rmids_returned"} 2"#,
        r#"events_total{cgroup="/",event="rust_rdt/local_bytes/"} 4096"#,
        r#"enabled_seconds_total{cgroup="/",event="rust_rdt/local_bytes/"} 0.000000007"#,
        r#"enabled_seconds_total{cgroup="/",event="cycles"} 0.000000009"#,
    ] {
        assert_has(&page, sample);
    }
}
