// SPDX-License-Identifier: GPL-2.0

//! The setting `cgroup_events`: the events that are counted for every cgroup.

use core::fmt::{self, Display, Write};

/// The most events that a list can have.
pub const MAX_EVENTS: usize = 16;

/// Perf's names for each `PERF_COUNT_HW_*`.
const GENERIC: [(&str, u64); 14] = [
    ("cycles", 0),
    ("cpu-cycles", 0),
    ("instructions", 1),
    ("cache-references", 2),
    ("cache-misses", 3),
    ("branches", 4),
    ("branch-instructions", 4),
    ("branch-misses", 5),
    ("bus-cycles", 6),
    ("stalled-cycles-frontend", 7),
    ("idle-cycles-frontend", 7),
    ("stalled-cycles-backend", 8),
    ("idle-cycles-backend", 8),
    ("ref-cycles", 9),
];

/// The events of the `rust_rdt` PMU that can be listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bandwidth {
    Total,
    Local,
}

const BANDWIDTH: [(&[u8; 21], Bandwidth); 2] = [
    (b"rust_rdt/total_bytes/", Bandwidth::Total),
    (b"rust_rdt/local_bytes/", Bandwidth::Local),
];

/// What an event counts, in the words of `perf_event_attr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attr {
    /// It needs no counter, and the other fields do not apply.
    pub bandwidth: Option<Bandwidth>,
    pub is_raw: bool,
    pub config: u64,
    pub exclude_user: bool,
    pub exclude_kernel: bool,
    pub exclude_hv: bool,
}

/// An entry of the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub attr: Attr,
    /// As it was written, in lower case and without spaces. NULs fill the rest.
    name: [u8; 32],
}

impl Event {
    fn parse(word: &[u8]) -> Option<Self> {
        let mut name = [0; 32];
        let mut length = 0usize;
        for &byte in word.iter().filter(|byte| !byte.is_ascii_whitespace()) {
            *name.get_mut(length)? = match byte {
                b'_' => b'-',
                _ => byte.to_ascii_lowercase(),
            };
            length = length.checked_add(1)?;
        }
        if let Some(event) = Self::of_bandwidth(name.get(..length)?) {
            return Some(event);
        }
        let mut parts = name.get(..length)?.splitn(2, |&byte| byte == b':');
        let (base, levels) = (parts.next()?, parts.next());
        let generic = GENERIC.iter().find(|(name, _)| name.as_bytes() == base);
        let (exclude_user, exclude_kernel) = match levels {
            None | Some(b"uk" | b"ku") => (false, false),
            Some(b"u") => (false, true),
            Some(b"k") => (true, false),
            Some(_) => return None,
        };
        let attr = Attr {
            bandwidth: None,
            is_raw: generic.is_none(),
            config: generic.map_or_else(|| raw_config(base), |&(_, config)| Some(config))?,
            exclude_user,
            exclude_kernel,
            exclude_hv: levels.is_some(),
        };
        Some(Self { attr, name })
    }

    /// `word` is in lower case, with hyphens. It may lack the last slash.
    fn of_bandwidth(word: &[u8]) -> Option<Self> {
        let word = word.strip_prefix(b"rust-rdt/")?;
        let (known, which) = match word.strip_suffix(b"/").unwrap_or(word) {
            b"total-bytes" => BANDWIDTH[0],
            b"local-bytes" => BANDWIDTH[1],
            _ => return None,
        };
        let mut name = [0; 32];
        *name.first_chunk_mut()? = *known;
        let attr = Attr {
            bandwidth: Some(which),
            ..Attr::default()
        };
        Some(Self { attr, name })
    }
}

fn raw_config(name: &[u8]) -> Option<u64> {
    let digits = name.strip_prefix(b"r0x").or(name.strip_prefix(b"r"))?;
    digits.first()?;
    digits.iter().try_fold(0u64, |config, &digit| {
        Some(config.checked_mul(16)? | u64::from(char::from(digit).to_digit(16)?))
    })
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.name.iter().take_while(|&&byte| byte != 0);
        bytes.try_for_each(|&byte| f.write_char(byte.into()))
    }
}

/// Why a list is refused, with the word at fault.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal<'a> {
    Unknown(&'a [u8]),
    TooMany(&'a [u8]),
}

impl Display for Refusal<'_> {
    /// For the log, so without control characters and within a line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unknown(word) | Self::TooMany(word)) = self;
        let printable = |&b: &u8| if (b' '..=b'~').contains(&b) { b } else { b'?' };
        f.write_char('"')?;
        let mut shown = word.get(..80).unwrap_or(word).iter().map(printable);
        shown.try_for_each(|byte| f.write_char(byte.into()))?;
        match self {
            Self::Unknown(_) => f.write_str(
                "\" is no generic hardware event or rNNN, with at most :u or :k after it, \
                 and no bandwidth of rust_rdt",
            ),
            Self::TooMany(_) => write!(f, "\" is beyond the limit of {MAX_EVENTS} events"),
        }
    }
}

/// Events that all differ in what they count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct List([Option<Event>; MAX_EVENTS]);

impl List {
    pub const EMPTY: Self = Self([None; MAX_EVENTS]);

    /// An event that is named twice is listed once, under its first name.
    pub fn parse(mut text: &[u8]) -> Result<Self, Refusal<'_>> {
        let mut list = Self::EMPTY;
        while let Some(word) = next_word(&mut text) {
            let event = Event::parse(word).ok_or(Refusal::Unknown(word))?;
            if list.position(event.attr).is_none() {
                let free = list.0.iter_mut().find(|place| place.is_none());
                *free.ok_or(Refusal::TooMany(word))? = Some(event);
            }
        }
        Ok(list)
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.0.iter().map_while(Option::as_ref)
    }

    pub fn len(&self) -> usize {
        let first_free = self.0.iter().position(Option::is_none);
        first_free.unwrap_or(MAX_EVENTS)
    }

    pub fn is_empty(&self) -> bool {
        self.events().next().is_none()
    }

    pub fn has_bandwidth(&self) -> bool {
        self.events().any(|event| event.attr.bandwidth.is_some())
    }

    pub fn position(&self, attr: Attr) -> Option<usize> {
        self.events().position(|event| event.attr == attr)
    }
}

impl Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        self.events()
            .try_for_each(|event| write!(f, "{}{event}", core::mem::replace(&mut separator, ",")))
    }
}

/// Takes the first word off `text`. White space ends a word, except beside a colon.
fn next_word<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let is_separator = |byte: &u8| matches!(byte, b',' | b';') || byte.is_ascii_whitespace();
    let rest = text.get(text.iter().position(|byte| !is_separator(byte))?..)?;
    let ends_at = |place: &usize| match rest.split_at_checked(*place) {
        Some((before, after @ [next, ..])) if next.is_ascii_whitespace() => {
            !before.trim_ascii_end().ends_with(b":") && !after.trim_ascii_start().starts_with(b":")
        }
        Some((_, [next, ..])) => is_separator(next),
        _ => true,
    };
    let end = (0..rest.len()).find(ends_at).unwrap_or(rest.len());
    let (word, later) = rest.split_at_checked(end)?;
    *text = later;
    Some(word.trim_ascii_end())
}
