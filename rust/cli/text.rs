// SPDX-License-Identifier: GPL-2.0

//! Names that are safe to print, and the small parts of sentences.

use std::{collections::BTreeSet, os::unix::ffi::OsStrExt, path::Path};

/// Spells `%`, and each byte that is not visible text, as `%XX`. No two names get one spelling.
///
/// Backslashes stay, since systemd puts them in many names, which should match other tools'.
pub fn escape(name: &[u8]) -> String {
    let mut text = String::new();
    let encode = |text: &mut String, bytes: &[u8]| {
        text.extend(bytes.iter().map(|byte| format!("%{byte:02X}")));
    };
    for chunk in name.utf8_chunks() {
        for letter in chunk.valid().chars() {
            if letter == '%' || is_hidden(letter) {
                encode(&mut text, letter.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(letter);
            }
        }
        encode(&mut text, chunk.invalid());
    }
    text
}

/// Controls, odd blanks, and marks that have no width or turn the direction of writing.
fn is_hidden(letter: char) -> bool {
    letter.is_control()
        || (letter.is_whitespace() && letter != ' ')
        || matches!(letter, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(letter, '\u{2060}'..='\u{206f}' | '\u{feff}')
}

pub fn path(path: &Path) -> String {
    escape(path.as_os_str().as_bytes())
}

/// "a, b and c", or past `most` items "a, b and 7 more".
pub fn list(items: &[String], most: usize) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        _ if items.len() > most => {
            format!(
                "{} and {} more",
                items[..most].join(", "),
                items.len() - most
            )
        }
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

/// "CPU 1" or "CPUs 0-3,8".
pub fn cpus(cpus: &BTreeSet<u32>) -> String {
    let mut runs: Vec<(u32, u32)> = Vec::new();
    for &cpu in cpus {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == cpu => *last = cpu,
            _ => runs.push((cpu, cpu)),
        }
    }
    let spell = |&(first, last): &(u32, u32)| match last - first {
        0 => first.to_string(),
        _ => format!("{first}-{last}"),
    };
    let runs: Vec<_> = runs.iter().map(spell).collect();
    format!("CPU{} {}", plural(cpus.len()), runs.join(","))
}

pub fn plural(count: usize) -> &'static str {
    if count == 1 {
        ""
    } else {
        "s"
    }
}
