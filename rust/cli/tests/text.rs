// SPDX-License-Identifier: GPL-2.0

//! Names and lists.

use super::random::Random;
use crate::text;

fn unescape(text: &str) -> Vec<u8> {
    let mut parts = text.split('%');
    let mut bytes: Vec<u8> = parts.next().unwrap().into();
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    bytes
}

#[test]
fn any_name_becomes_text_from_which_it_can_be_had_back() {
    for seed in 0..2000 {
        let name = Random(seed).name();
        let text = text::escape(&name);
        let is_harmful = |it: char| it.is_control() || "\u{202e}\u{2028}".contains(it);
        assert!(!text.contains(is_harmful), "seed {seed}: {text:?}");
        assert_eq!(unescape(&text), name, "seed {seed}");
    }
}

#[test]
fn visible_names_stay_as_they_are() {
    let name = r#"system-a\x2db.slice "é" 漢"#;
    assert_eq!(text::escape(name.as_bytes()), name);
    assert_eq!(text::escape(b"5%\x1b\xff"), "5%25%1B%FF");
}

#[test]
fn lists_are_short() {
    let items = ["a", "b", "c"].map(String::from);
    assert_eq!(text::list(&items[..1], 2), "a");
    assert_eq!(text::list(&items, 3), "a, b and c");
    assert_eq!(text::list(&items, 2), "a, b and 1 more");
    assert_eq!(text::cpus(&[3].into()), "CPU 3");
    assert_eq!(text::cpus(&[0, 1, 2, 8, 10, 11].into()), "CPUs 0-2,8,10-11");
}
