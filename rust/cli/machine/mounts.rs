// SPDX-License-Identifier: GPL-2.0

//! Where file systems are mounted.

use super::Machine;
use std::{ffi::OsString, fs, os::unix::ffi::OsStringExt, path::PathBuf, str};

pub struct Mount {
    pub folder: PathBuf,
    pub options: String,
    /// It shows the file system from its root.
    is_whole: bool,
}

/// The mounts of the file system `kind`, those that show all of it first.
pub fn of_kind(machine: &Machine, kind: &str) -> Vec<Mount> {
    let table = fs::read(machine.path("proc/self/mountinfo")).unwrap_or_default();
    let parse = |line: &[u8]| {
        let words: Vec<_> = line.split(|&byte| byte == b' ').collect();
        let mut tail = words.iter().skip_while(|&&word| word != b"-").skip(1);
        if *tail.next()? != kind.as_bytes() {
            return None;
        }
        Some(Mount {
            folder: machine.path(unescape(words.get(4)?)),
            options: String::from_utf8_lossy(tail.nth(1)?).into(),
            is_whole: *words.get(3)? == b"/",
        })
    };
    let mut mounts: Vec<_> = table
        .split(|&byte| byte == b'\n')
        .filter_map(parse)
        .collect();
    mounts.sort_by_key(|mount| !mount.is_whole);
    mounts
}

/// The kernel writes a blank or a backslash as a backslash and three octal digits.
fn unescape(mut word: &[u8]) -> OsString {
    let mut bytes = Vec::new();
    while let Some((&first, rest)) = word.split_first() {
        let escaped = rest.split_at_checked(3).and_then(|(digits, rest)| {
            Some((
                u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?,
                rest,
            ))
        });
        let (byte, rest) = escaped.filter(|_| first == b'\\').unwrap_or((first, rest));
        bytes.push(byte);
        word = rest;
    }
    OsString::from_vec(bytes)
}
