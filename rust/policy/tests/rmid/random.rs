// SPDX-License-Identifier: GPL-2.0

//! Seeded numbers, for the tests that need too many for proptest.

#[derive(Clone, Copy)]
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = (self.0.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        (((self.0 >> 32) * limit as u64) >> 32) as usize
    }
}
