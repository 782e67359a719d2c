// SPDX-License-Identifier: GPL-2.0

//! The names of events.

use super::tree::Tree;
use crate::machine::{event::Attr, names::Pmus};

#[test]
fn events_have_the_names_that_perf_takes() {
    let tree = Tree::new();
    for (file, content) in [
        ("cpu/format/event", "config:0-7,32-35"),
        ("cpu/format/umask", "config:8-15"),
        ("cpu/events/wide", "event=0x1c0,umask=0x2"),
        ("little/type", "9"),
        ("rust_rdt/type", "12"),
        ("rust_rdt/events/total_bytes", "config=2"),
        ("rust_rdt/events/total_bytes.scale", "config=3"),
    ] {
        tree.write(format!("sys/bus/event_source/devices/{file}"), content);
    }
    let pmus = Pmus::read(&tree.machine());
    for (type_, config, modifiers, name) in [
        (0, 0, "", "cycles"),
        (0, 9, "uDs", "ref-cycles:uD"),
        (0, (9 << 32) | 1, "k", "little/instructions/k"),
        (1, 3, "s", "context-switches"),
        (3, 0x1_00_02, "", "LLC-load-misses"),
        (3, 0x0_01_03, "", "dTLB-stores"),
        (4, 0x1_0000_02c0, "", "cpu/wide/"),
        (4, 0x2c0, "e", "r2c0:e"),
        (12, 2, "", "rust_rdt/total_bytes/"),
        (12, 3, "", "rust_rdt/config=0x3/"),
        (77, 1, "", "type-77/config=0x1/"),
    ] {
        let modifiers = modifiers.into();
        assert_eq!(
            pmus.name(&Attr {
                type_,
                config,
                modifiers
            }),
            name
        );
    }
}
