// SPDX-License-Identifier: GPL-2.0

//! What the files of `/sys` and `/proc` say. Nothing here prints.

pub mod cgroups;
pub mod event;
pub mod module;
mod mounts;
pub mod names;
pub mod process;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// A tree of files, and the user who looks at it.
pub struct Machine {
    root: PathBuf,
    uid: u32,
}

impl Machine {
    pub fn new(root: PathBuf, uid: u32) -> Self {
        Self { root, uid }
    }

    fn is_root(&self) -> bool {
        self.uid == 0
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }
}

/// A file that the kernel writes in ASCII.
fn read_text(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).trim().into())
}

/// The entries of a folder, or none if it has gone.
fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map_while(Result::ok)
}

/// The value on the line `KEY: VALUE`.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let value = |line: &'a str| line.strip_prefix(key)?.strip_prefix(':');
    text.lines().find_map(value).map(str::trim)
}

/// A decimal number, or a hexadecimal one after `0x`.
fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
