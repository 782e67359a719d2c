// SPDX-License-Identifier: GPL-2.0

use policy::event_list::{Attr, Bandwidth, List, Refusal, MAX_EVENTS};
use proptest::prelude::*;

fn shown(text: &str) -> String {
    List::parse(text.as_bytes()).unwrap().to_string()
}

#[test]
fn takes_lists_as_people_type_them() {
    for text in [
        "instructions:u,cache-misses",
        "INSTRUCTIONS:U, Cache_Misses\n",
        " instructions : u ;cache-misses,,\r\n",
        "instructions:u\tcache-misses",
        "instructions:u\ncache-misses\ninstructions:u\n",
    ] {
        assert_eq!(shown(text), "instructions:u,cache-misses", "{text:?}");
    }
    for text in ["", "\n", " , "] {
        assert_eq!(shown(text), "");
    }
}

#[test]
fn names_mean_what_they_mean_to_perf() {
    let meaning = |text: &str| {
        let list = List::parse(text.as_bytes()).unwrap();
        let attr = list.events().next().unwrap().attr;
        let excluded = [attr.exclude_user, attr.exclude_kernel, attr.exclude_hv];
        (attr.is_raw, attr.config, excluded)
    };
    assert_eq!(meaning("cycles"), (false, 0, [false; 3]));
    assert_eq!(meaning("ref-cycles:u"), (false, 9, [false, true, true]));
    assert_eq!(meaning("r1A8:k"), (true, 0x1a8, [true, false, true]));
    assert_eq!(meaning("r0x11:uk"), (true, 0x11, [false, false, true]));
    assert_eq!(meaning("rffffffffffffffff").1, u64::MAX);
}

#[test]
fn bandwidth_has_one_name_however_it_is_typed() {
    for (name, which) in [
        ("rust_rdt/total_bytes/", Bandwidth::Total),
        ("rust_rdt/local_bytes/", Bandwidth::Local),
    ] {
        let attr = Attr {
            bandwidth: Some(which),
            ..Attr::default()
        };
        for text in [name, &name.to_uppercase(), &name.replace('t', "T")] {
            for text in [text, text.trim_end_matches('/')] {
                let list = List::parse(text.as_bytes()).unwrap();
                assert_eq!(list.to_string(), name);
                assert!(list.has_bandwidth() && list.position(attr) == Some(0));
            }
        }
    }
}

#[test]
fn bandwidth_is_listed_beside_other_events() {
    assert_eq!(
        shown("rust_rdt/local_bytes cycles,rust_rdt/total_bytes/,RUST_RDT/LOCAL_BYTES/"),
        "rust_rdt/local_bytes/,cycles,rust_rdt/total_bytes/"
    );
    assert!(!List::parse(b"cycles,r0").unwrap().has_bandwidth());
}

#[test]
fn an_event_with_two_names_keeps_the_first() {
    assert_eq!(shown("cpu-cycles,r8,cycles,r0x08"), "cpu-cycles,r8");
}

#[test]
fn a_refusal_names_the_word() {
    for word in [
        "cylces",
        "r",
        "r0x",
        "r1g",
        "r10000000000000000",
        "cycles:",
        "cycles:p",
        "cycles:u:k",
        ":u",
        "cpu-clock",
        "cycles\0",
        "rust_rdt/",
        "rust_rdt/llc_occupancy/",
        "rust_rdt/total_bytes//",
        "rust_rdt/total_bytes/u",
        "rust_rdt/total_bytes/:u",
        "cpu/total_bytes/",
    ] {
        let text = format!("instructions,{word},branches");
        let refusal = List::parse(text.as_bytes());
        assert_eq!(refusal, Err(Refusal::Unknown(word.as_bytes())));
    }
}

#[test]
fn the_length_is_limited() {
    let names = |count| Vec::from_iter((1..=count).map(|n| format!("r{n}"))).join(",");
    let full = List::parse(names(MAX_EVENTS).as_bytes()).unwrap();
    assert_eq!(full.len(), MAX_EVENTS);
    let text = names(MAX_EVENTS + 2);
    assert_eq!(List::parse(text.as_bytes()), Err(Refusal::TooMany(b"r17")));
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn what_is_shown_reads_back(text in "((cycles|R[0-9a-f]{1,3}|branch_misses)( ?: ?[ukU])?[ ,;\n]{1,2}){0,14}(rust_rdt/(total|LOCAL)_bytes/?,){0,2}") {
        let list = List::parse(text.as_bytes()).unwrap();
        let shown = list.to_string();
        prop_assert_eq!(List::parse(shown.as_bytes()), Ok(list));
    }

    #[test]
    fn a_refusal_is_one_short_printable_line(bytes in prop::collection::vec(any::<u8>(), 0..300)) {
        let text = [b"?", &bytes[..]].concat();
        let line = List::parse(&text).unwrap_err().to_string();
        prop_assert!(line.len() < 200 && line.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
    }
}
