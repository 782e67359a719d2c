// SPDX-License-Identifier: GPL-2.0

//! What the operator can set, as a module parameter or in sysfs.

use super::named::named_enum;
use core::fmt;

named_enum! {
    /// How flexible groups share the counters.
    pub enum Policy {
        /// Longest wait first, a window at a time, with leftover counters filled.
        Fair => "fair",
        /// The decisions of the C core.
        Stock => "stock",
    }
}

named_enum! {
    /// One of the [`Settings`].
    pub enum Key {
        Rotation => "rotation",
        Policy => "policy",
        TaskShare => "task_share",
        Check => "check",
        Sharing => "sharing",
    }
}

impl Key {
    /// The values that [`Settings::with`] accepts, for an error message.
    pub fn expects(self) -> &'static str {
        match self {
            Self::Rotation | Self::Check | Self::Sharing => "on or off",
            Self::Policy => "stock or fair",
            Self::TaskShare => "a percentage from 0 to 100",
        }
    }
}

/// All settings in one word, so that a hook sees one consistent set. Zero is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub bits: u32,
}

impl Settings {
    const TASK_SHARE: u32 = 0xff;
    const STOCK: u32 = 1 << 8;
    const ROTATION_OFF: u32 = 1 << 9;
    const CHECK: u32 = 1 << 10;
    const SHARING_OFF: u32 = 1 << 11;

    pub fn policy(self) -> Policy {
        match self.bits & Self::STOCK {
            0 => Policy::Fair,
            _ => Policy::Stock,
        }
    }

    pub fn rotation(self) -> bool {
        self.bits & Self::ROTATION_OFF == 0
    }

    /// Whether like events share a counter. They never do under `stock`.
    pub fn shares(self) -> bool {
        self.bits & (Self::SHARING_OFF | Self::STOCK) == 0
    }

    /// Whether to compare the index with the C core's trees after every change.
    pub fn check(self) -> bool {
        self.bits & Self::CHECK != 0
    }

    /// The percentage of intervals in which a task's flexible groups precede the CPU's.
    pub fn task_share(self) -> u32 {
        self.bits & Self::TASK_SHARE
    }

    /// These settings with `key` set to `text`, or `None` if that is no value for it.
    pub fn with(self, key: Key, text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii();
        let (mask, bits) = match key {
            Key::Rotation if parse_switch(text)? => (Self::ROTATION_OFF, 0),
            Key::Rotation => (Self::ROTATION_OFF, Self::ROTATION_OFF),
            Key::Policy if Policy::named(text)? == Policy::Fair => (Self::STOCK, 0),
            Key::Policy => (Self::STOCK, Self::STOCK),
            Key::TaskShare => (Self::TASK_SHARE, parse_percentage(text)?),
            Key::Check if parse_switch(text)? => (Self::CHECK, Self::CHECK),
            Key::Check => (Self::CHECK, 0),
            Key::Sharing if parse_switch(text)? => (Self::SHARING_OFF, 0),
            Key::Sharing => (Self::SHARING_OFF, Self::SHARING_OFF),
        };
        Some(Self {
            bits: self.bits & !mask | bits,
        })
    }

    /// Writes the value of `key` as a line.
    pub fn show(self, key: Key, out: &mut dyn fmt::Write) -> fmt::Result {
        let switch = |on| if on { "on" } else { "off" };
        match key {
            Key::Rotation => writeln!(out, "{}", switch(self.rotation())),
            Key::Check => writeln!(out, "{}", switch(self.check())),
            Key::Sharing => writeln!(out, "{}", switch(self.bits & Self::SHARING_OFF == 0)),
            Key::Policy => writeln!(out, "{}", self.policy().name()),
            Key::TaskShare => writeln!(out, "{}", self.task_share()),
        }
    }
}

/// Stricter than `kstrtobool()`, which takes "onion" for "on".
fn parse_switch(text: &[u8]) -> Option<bool> {
    let is = |words: [&str; 2]| {
        words
            .iter()
            .any(|w| text.eq_ignore_ascii_case(w.as_bytes()))
    };
    is(["on", "1"])
        .then_some(true)
        .or(is(["off", "0"]).then_some(false))
}

fn parse_percentage(text: &[u8]) -> Option<u32> {
    // `str::parse` would link the code that panics on overflow.
    let value = text.iter().try_fold(0u32, |value, &digit| {
        value
            .checked_mul(10)?
            .checked_add(char::from(digit).to_digit(10)?)
    })?;
    (value <= 100 && !text.is_empty()).then_some(value)
}
