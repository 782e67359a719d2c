// SPDX-License-Identifier: GPL-2.0

//! `rust-perf top`.

use super::{
    random::Random,
    tree::{assert_has, Tree},
};
use crate::top::{
    keys::{Decoder, Key},
    rates::Rates,
    table::{self, Order},
    view::{Size, View},
    Scan,
};
use std::time::Duration;
use unicode_width::UnicodeWidthStr;

/// The rates if `change` takes two seconds.
fn rates_over(tree: &Tree, change: impl FnOnce()) -> Rates {
    let scan = || Scan::take(&tree.machine(), usize::MAX).unwrap();
    let mut old = scan();
    change();
    let mut new = scan();
    new.start = old.start + Duration::from_secs(2);
    for Scan {
        start, readings, ..
    } in [&mut old, &mut new]
    {
        readings.iter_mut().for_each(|it| it.time = *start);
    }
    Rates::between(&old, &new)
}

fn three_pods() -> Rates {
    let tree = Tree::new();
    tree.cgroup("full", "instructions 1000 5 5\ncycles 1000 5 5\n");
    rates_over(&tree, || {
        tree.cgroup(
            "full",
            "instructions 7000 1000000005 1000000005\ncycles 3000 1000000005 1000000005",
        );
        tree.cgroup(
            "turns",
            "instructions 1000000 400000000 100000000\ncycles 8000000 400000000 400000000",
        );
        tree.cgroup(
            "waits",
            "instructions 0 2000000000 0\ncycles 50 2000000000 2000000000",
        );
    })
}

fn order(column: &str, rates: &Rates) -> Order {
    Order::parse(Some(column), false, &rates.events).unwrap()
}

fn first_words(lines: &[String]) -> String {
    let words: Vec<_> = lines.iter().filter_map(|it| it.split(' ').next()).collect();
    words.join(" ")
}

#[test]
fn estimates_and_gaps_are_marked() {
    let rates = three_pods();
    let expected = [
        "CGROUP   %CPU    IPC  instructions/s  cycles/s",
        "/         0.0      -               0         0",
        "/full    50.0   3.00           3.00k     1.00k",
        "/turns   20.0   0.50*          2.00M*    4.00M",
        "/waits  100.0      -               ?        25",
    ];
    assert_eq!(table::lines(&rates, None, usize::MAX), expected);
    assert_eq!(first_words(&rates.notes), "* ?");
    let json = rates.json();
    let turns = &json["cgroups"][2]["events"]["instructions"];
    assert_eq!(
        (&turns["count"], &turns["per_second"]),
        (&1_000_000.into(), &2e6.into())
    );
    assert!(json["cgroups"][3]["events"]["instructions"]["per_second"].is_null());
}

#[test]
fn totals_that_begin_anew_give_no_rate() {
    let tree = Tree::new();
    tree.cgroup("", "instructions 900 9 9\ncycles 900 9 9\n");
    tree.cgroup("gone", "instructions 900 9 9\ncycles 900 9 9\n");
    let rates = rates_over(&tree, || {
        tree.set("cgroup_events", "instructions,branches");
        tree.cgroup("", "instructions 5 1 1\nbranches 5 1 1\n");
        tree.remove("sys/fs/cgroup/gone");
    });
    assert_eq!(rates.rows.len(), 1);
    assert_eq!(rates.rows[0].rates, [None, None]);
    assert_has(&rates.notes[0], "For IPC, add");
}

#[test]
fn a_reload_gives_no_rate_even_if_the_totals_rose() {
    let tree = Tree::new();
    let rates = rates_over(&tree, || {
        tree.reload();
        tree.cgroup("", "instructions 5 1 1\ncycles 5 1 1\n");
    });
    assert_eq!(rates.rows[0].rates, [None, None]);
}

#[test]
fn ipc_prefers_events_of_the_same_levels() {
    let tree = Tree::new();
    tree.set("cgroup_events", "cycles,instructions:u,cpu-cycles:u");
    let stat = "cycles 400 1 1\ninstructions:u 200 1 1\ncpu-cycles:u 100 1 1\n";
    let of_pod = || rates_over(&tree, || _ = tree.cgroup("pod", stat));
    assert_eq!(of_pod().rows[1].ipc, Some(2.0));

    tree.remove("sys/fs/cgroup/pod");
    tree.set("cgroup_events", "cycles,instructions:u");
    let rates = of_pod();
    assert_eq!(rates.rows[1].ipc, Some(0.5));
    assert_has(&rates.notes[0], "different levels");
}

#[test]
fn each_column_sorts() {
    let mut rates = three_pods();
    for (column, paths) in [
        ("cpu", "/waits /full /turns /"),
        ("PATH", "/ /full /turns /waits"),
        ("ipc", "/full /turns / /waits"),
        ("Cycles/s", "/turns /full /waits /"),
    ] {
        order(column, &rates).sort(&mut rates);
        assert_eq!(first_words(&table::lines(&rates, None, 80)[1..]), paths);
    }
}

#[test]
fn escape_sequences_become_keys_and_unknown_ones_nothing() {
    let mut decoder = Decoder::default();
    let bytes = b"P\x1b[A\x1bOD\x1b[6~\x1b[15~\x1b[999;80R\x1bq\x1b[\x03".iter();
    let keys: Vec<_> = bytes.filter_map(|&byte| decoder.push(byte)).collect();
    let [p, q] = ['p', 'q'].map(Key::Letter);
    assert_eq!(
        keys,
        [p, Key::Up, Key::Left, Key::PageDown, q, Key::Interrupt]
    );
}

#[test]
fn keys_sort_and_scroll() {
    let rates = three_pods();
    let order = order("cpu", &rates);
    let (mut view, size) = (
        View::new(rates, order),
        Size {
            width: 79,
            height: 6,
        },
    );
    for (key, heading, paths) in [
        (Key::Letter(' '), "%CPUv", "/waits /full"),
        (Key::Down, "%CPUv", "/full /turns"),
        (Key::PageDown, "%CPUv", "/turns /"),
        (Key::Letter('>'), "IPCv", "/full /turns"),
        (Key::Letter('2'), "cycles/sv", "/turns /full"),
        (Key::Letter('9'), "cycles/sv", "/turns /full"),
        (Key::Letter('p'), "CGROUP^", "/ /full"),
        (Key::Letter('r'), "CGROUPv", "/waits /turns"),
    ] {
        view.press(key, size);
        let lines = view.lines(size);
        assert_has(&lines[0], heading);
        assert_eq!(first_words(&lines[1..3]), paths, "{key:?}");
    }
}

#[test]
fn any_name_fits_any_screen() {
    let (tree, mut random) = (Tree::new(), Random(1));
    for _ in 0..20 {
        let name = [random.name(), random.name(), random.name()].concat();
        tree.cgroup(name, "instructions 1 1 1\ncycles 1 1 1\n");
    }
    assert_eq!(
        tree.json("top -d 10ms")["cgroups"]
            .as_array()
            .unwrap()
            .len(),
        21
    );
    let rates = rates_over(&tree, || ());
    let order = order("cycles", &rates);
    let mut view = View::new(rates, order);
    for width in 0..100 {
        let height = 1 + random.below(30);
        let lines = view.lines(Size { width, height });
        assert_eq!(lines.len(), height);
        assert!(width < 12 || lines[0].ends_with("cycles/sv"), "{lines:?}");
        for line in lines {
            assert!(
                line.width() <= width && !line.contains(char::is_control),
                "{line:?}"
            );
        }
    }
}

#[test]
fn rates_have_three_digits() {
    let brief = [0.4, 999.4, 999.6, 9_996.0, 12_345.0, 999_600.0, 2.5e9].map(table::brief);
    assert_eq!(
        brief,
        ["0", "999", "1.00k", "10.0k", "12.3k", "1.00M", "2.50G"]
    );
}

const TOTAL: &str = "rust_rdt/total_bytes/";

/// Each pod's figures of `TOTAL`, after `others`. The root's show that there was a poll.
fn traffic(list: &str, others: &str, pods: &[(&str, &str)]) -> Rates {
    let tree = Tree::new();
    tree.set("cgroup_events", list);
    tree.cgroup("", &format!("{TOTAL} 0 0 0\n"));
    rates_over(&tree, || {
        for (path, figures) in pods {
            tree.cgroup(path, &format!("{others}{TOTAL} {figures}\n"));
        }
    })
}

#[test]
fn bandwidth_alone_loses_no_late_bytes() {
    let pods = [
        ("", "8000000 2000000000 2000000000"),
        ("asleep", "4000000 0 0"),
        ("half", "3000 1000000000 500000000"),
        ("idle", "0 0 0"),
        ("late", "2000 200000000 0"),
        ("unmeasured", "0 400000000 0"),
    ];
    let mut rates = traffic(TOTAL, "", &pods);
    let expected = [
        "CGROUP       %CPU    IPC  total_bytes/s",
        "/           100.0      -          4.00M",
        "/asleep       0.0      -          2.00M",
        "/half        50.0      -          3.00k*",
        "/idle         0.0      -              0",
        "/late        10.0      -          1.00k*",
        "/unmeasured  20.0      -              ?",
    ];
    assert_eq!(table::lines(&rates, None, usize::MAX), expected);
    assert_has(&rates.notes[0], "only a part of the time");
    assert!(!rates.notes.concat().contains("counter"));
    let json = rates.json();
    assert_eq!(json["cgroups"][1]["events"][TOTAL]["per_second"], 2e6);

    for name in [
        TOTAL,
        "rust_rdt/total_bytes",
        "Total_Bytes",
        "total_bytes/s",
    ] {
        order(name, &rates).sort(&mut rates);
        let paths = first_words(&table::lines(&rates, None, 80)[1..]);
        assert_eq!(paths, "/ /asleep /half /late /idle /unmeasured");
    }
    assert!(Order::parse(Some("local_bytes"), false, &rates.events).is_err());
    let order = order("cpu", &rates);
    let (mut view, width, height) = (View::new(rates, order), 79, 24);
    view.press(Key::Letter('1'), Size { width, height });
    assert_has(&view.lines(Size { width, height })[0], "total_bytes/sv");
}

#[test]
fn cpu_time_is_not_taken_from_bandwidth_beside_another_event() {
    let (list, cycles) = (
        format!("cycles,{TOTAL}"),
        "cycles 1 1000000000 1000000000\n",
    );
    let figures = "1 1250000000 1250000000";
    let rates = traffic(&list, cycles, &[("", figures), ("pod", figures)]);
    // The root had no line for cycles at first.
    assert_eq!(rates.rows[0].cpu_percent, None);
    assert_eq!(rates.rows[1].cpu_percent, Some(50.0));
}

#[test]
fn an_interval_without_a_poll_gives_no_bandwidth() {
    let rates = traffic(TOTAL, "", &[("a", "0 0 0"), ("read-after-a-poll", "8 0 0")]);
    let per_second = |row: usize| rates.rows[row].rate(0)?.per_second();
    assert_eq!([0, 1, 2].map(per_second), [None, None, Some(4.0)]);
}
