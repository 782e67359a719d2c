// SPDX-License-Identifier: GPL-2.0

//! The same numbers and names from the same seed.

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    /// A name that a cgroup can have, of pieces that would upset some format or terminal.
    pub fn name(&mut self) -> Vec<u8> {
        let pieces =
            "\"|'| |\\|\\n|%|%20|{|}|,|=|#|\t|\r|\x1b[2J|\x7f|\u{9b}|\u{202e}|\u{2028}|é|漢";
        let pieces: Vec<_> = pieces.split('|').collect();
        let mut name = vec![b'c'];
        for _ in 0..=self.below(8) {
            match pieces.get(self.below(pieces.len() + 8)) {
                Some(piece) => name.extend(piece.bytes()),
                None => name.push(1 + self.below(255) as u8),
            }
        }
        name.retain(|byte| !b"/\n".contains(byte));
        name
    }
}
