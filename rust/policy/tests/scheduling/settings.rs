// SPDX-License-Identifier: GPL-2.0

//! Parsing of parameters and sysfs values.

use policy::settings::{Key, Settings};

fn stored(key: Key, text: &str) -> Option<String> {
    let mut shown = String::new();
    Settings::default()
        .with(key, text.as_bytes())?
        .show(key, &mut shown)
        .unwrap();
    Some(shown)
}

#[test]
fn takes_any_case_with_or_without_a_newline() {
    let good = [
        (Key::Rotation, ["ON", "on", "1"], "on\n"),
        (Key::Rotation, ["OFF", "off", "0"], "off\n"),
        (Key::Sharing, ["OFF", " off ", "0\r"], "off\n"),
        (Key::Sharing, ["On", "\ton", "1"], "on\n"),
        (Key::Policy, ["STOCK", "stock", "Stock"], "stock\n"),
        (Key::TaskShare, ["100", "0100", "00100"], "100\n"),
    ];
    for (key, texts, shown) in good {
        for text in texts {
            assert_eq!(stored(key, text).as_deref(), Some(shown));
            assert_eq!(stored(key, &format!("{text}\n")).as_deref(), Some(shown));
        }
    }
}

#[test]
fn refuses_anything_else() {
    for &(key, _) in Key::NAMES {
        for text in [
            "",
            "\n",
            "onion",
            "on off",
            "-1",
            "101",
            "4294967296",
            "fairly",
            "1\n1",
            "5%",
        ] {
            assert_eq!(stored(key, text), None, "{key:?} took {text:?}");
        }
    }
}

#[test]
fn one_setting_leaves_the_others_alone() {
    let all = Settings::default().with(Key::TaskShare, b"99").unwrap();
    let all = all
        .with(Key::Rotation, b"off")
        .unwrap()
        .with(Key::Policy, b"stock")
        .unwrap();
    let changed = all.with(Key::TaskShare, b"4").unwrap();
    assert_eq!(
        (changed.task_share(), changed.rotation(), changed.policy()),
        (4, false, all.policy())
    );
}
