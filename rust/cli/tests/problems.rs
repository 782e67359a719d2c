// SPDX-License-Identifier: GPL-2.0

//! What each subcommand says of a machine that is not set up.

use super::tree::{assert_has, Tree, COUNTING, MOUNTS};
use crate::{machine::module::Module, problem::Problem, why::watch::Watch};

const OF_CGROUPS: [&str; 2] = ["top -1 -d 10ms", "metrics"];

#[track_caller]
fn assert_fail(tree: &Tree, lines: &[&str], message: &str) {
    for line in lines {
        assert_has(&tree.try_run(line).1.expect(line), message);
    }
}

/// `status` only notes it.
#[track_caller]
fn assert_no_counts(tree: &Tree, message: &str) {
    assert_fail(tree, &OF_CGROUPS, message);
    assert_has(&tree.run("status"), message);
    assert_has(
        &tree.try_run("metrics").0,
        "\nrust_perf_cgroups_readable 0\n",
    );
}

#[test]
fn without_the_module() {
    let tree = Tree::new();
    tree.remove("sys/kernel/rust_perf");
    tree.remove("sys/module/rust_perf");
    assert_fail(&tree, &OF_CGROUPS, "modprobe rust_perf");
    assert_fail(&tree, &["status", "why 10", "why -- true"], "not loaded");
    assert_has(&tree.try_run("status --json").0, r#""state":"not loaded""#);
    assert_has(&tree.try_run("metrics").0, "\nrust_perf_attached 0\n");
}

#[test]
fn after_the_fallback_the_counts_are_still_shown() {
    let tree = Tree::new();
    tree.set("state", "failed: a test");
    assert_fail(
        &tree,
        &["status", "why 10", "metrics"],
        "\"failed: a test\"",
    );
    assert_has(&tree.run(OF_CGROUPS[0]), "rmmod rust_perf");
    let metrics = tree.try_run("metrics").0;
    assert_has(&metrics, "\nrust_perf_attached 0\n");
    assert_has(&metrics, "\nrust_perf_cgroups_readable 1\n");
}

#[test]
fn without_a_list() {
    let tree = Tree::new();
    tree.set("cgroup_events", "");
    assert_no_counts(&tree, "> /sys/kernel/rust_perf/cgroup_events");
}

#[test]
fn without_the_file() {
    let tree = Tree::new();
    tree.remove("sys/fs/cgroup/perf_event.stat");
    assert_no_counts(&tree, "CONFIG_CGROUP_PERF");
}

#[test]
fn without_mounts() {
    let tree = Tree::new();
    tree.write("proc/self/mountinfo", "");
    assert_no_counts(&tree, "mount -t cgroup2");
    assert_has(&tree.run("status"), "mount -t debugfs");
}

#[test]
fn on_cgroup_v1() {
    let tree = Tree::new();
    tree.write(
        "proc/cgroups",
        "#subsys_name\thierarchy\nperf_event\t0\t1\t1\n",
    );
    assert_eq!(tree.try_run("metrics").1, None);
    tree.write(
        "proc/cgroups",
        "#subsys_name\thierarchy\nperf_event\t3\t1\t1\n",
    );
    assert_no_counts(&tree, "cgroup_no_v1=perf_event");
    tree.remove("proc/cgroups");
    let v1 = "3 0 0:3 / /mnt rw - cgroup none rw,perf_event\n";
    tree.write("proc/self/mountinfo", [MOUNTS, v1].concat());
    assert_no_counts(&tree, "cgroup_no_v1=perf_event");
}

#[test]
fn things_that_do_not_exist() {
    let tree = Tree::new();
    assert_fail(&tree, &["why 11"], "no process 11");
    assert_fail(&tree, &["why -- /nonexistent"], "Cannot run /nonexistent");
    assert_fail(
        &tree,
        &["top -1 -s branches"],
        "path, cpu, ipc, instructions, cycles",
    );
}

#[test]
fn a_child_that_is_named_like_the_file_hides_only_its_parent() {
    let tree = Tree::new();
    tree.cgroup("odd/perf_event.stat", "cycles 7 1 1\n");
    assert_has(&tree.run("metrics"), "cgroup=\"/odd/perf_event.stat\"");
}

#[test]
fn while_the_module_comes_or_goes() {
    let tree = Tree::new();
    tree.set("state", "detached");
    assert_fail(&tree, &["why 10"], "being loaded or removed");
    tree.remove("sys/kernel/rust_perf");
    tree.write("sys/module/rust_perf/initstate", "coming\n");
    assert_has(&tree.try_run("status --json").0, r#""state":"not loaded""#);
    assert_fail(&tree, &["why 10"], "being loaded or removed");
}

#[test]
fn while_only_some_of_its_files_are_there() {
    for phase in ["coming\n", "going\n"] {
        let tree = Tree::new();
        tree.write("sys/module/rust_perf/initstate", phase);
        tree.remove("sys/kernel/debug/rust_perf");
        assert_fail(&tree, &OF_CGROUPS, "being loaded or removed");
        assert_fail(&tree, &["status", "why 10"], "being loaded or removed");
        assert_has(&tree.try_run("metrics").0, "\nrust_perf_attached 0\n");
    }
}

#[test]
fn nothing_is_reported_of_a_module_that_went_meanwhile() {
    let tree = Tree::new();
    let unload = |_: &Module| {
        tree.remove("sys/kernel/rust_perf");
        tree.remove("sys/module/rust_perf");
    };
    let outcome = Module::read_with(&tree.machine(), unload);
    assert!(matches!(outcome, Err(Problem::NotLoaded)));
}

#[test]
fn nor_of_one_that_went_and_came_back() {
    let tree = Tree::new();
    let outcome = Module::read_with(&tree.machine(), |_| tree.reload());
    assert!(matches!(outcome, Err(Problem::Changing)));
}

#[test]
fn why_notes_nothing_after_a_fallback() {
    let tree = Tree::new();
    tree.events(&[COUNTING]);
    let machine = tree.machine();
    let (module, mut watch) = (Module::read(&machine).unwrap(), Watch::new(&machine));
    tree.set("state", "failed: a test");
    let outcome = watch.look(&module, &[10].into());
    assert!(matches!(outcome, Err(Problem::NotAttached(_))));
    assert!(watch.records.is_empty());
}
