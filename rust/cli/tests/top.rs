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
