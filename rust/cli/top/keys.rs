// SPDX-License-Identifier: GPL-2.0

//! Keys, from the bytes that a terminal sends.
//!
//! Crossterm's reader needs Unix sockets, which a small kernel such as our guests' lacks.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    /// In lower case.
    Letter(char),
    Interrupt,
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
}

/// How far an escape sequence has got. A serial line delivers one in pieces.
#[derive(Clone, Copy, Default)]
pub enum Decoder {
    #[default]
    Ground,
    Escape,
    Sequence {
        number: u8,
    },
}

impl Decoder {
    pub fn push(&mut self, byte: u8) -> Option<Key> {
        let (next, key) = match (*self, byte) {
            (_, 0x03) => (Self::Ground, Some(Key::Interrupt)),
            (_, 0x1b) => (Self::Escape, None),
            (Self::Escape, b'[' | b'O') => (Self::Sequence { number: 0 }, None),
            (Self::Sequence { number }, b'0'..=b'9') => {
                let number = number.saturating_mul(10).saturating_add(byte - b'0');
                (Self::Sequence { number }, None)
            }
            (Self::Sequence { .. }, b' '..=b'?') => (*self, None),
            (Self::Sequence { number }, _) => (Self::Ground, named(number, byte)),
            _ => (
                Self::Ground,
                Some(Key::Letter(byte.to_ascii_lowercase().into())),
            ),
        };
        *self = next;
        key
    }
}

fn named(number: u8, last: u8) -> Option<Key> {
    Some(match (number, last) {
        (_, b'A') => Key::Up,
        (_, b'B') => Key::Down,
        (_, b'C') => Key::Right,
        (_, b'D') => Key::Left,
        (_, b'H') | (1 | 7, b'~') => Key::Home,
        (_, b'F') | (4 | 8, b'~') => Key::End,
        (5, b'~') => Key::PageUp,
        (6, b'~') => Key::PageDown,
        _ => return None,
    })
}
