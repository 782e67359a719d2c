// SPDX-License-Identifier: GPL-2.0

//! resctrl's side of the loan of RMIDs.

use policy::rmid::Rmid;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Lender {
    /// The highest RMID.
    usable: u16,
    pub lent: BTreeSet<u16>,
    /// Those of its groups, but for the default one.
    pub used: BTreeSet<u16>,
    /// The one that is on its way back.
    pub recalled: Option<Rmid>,
    /// By group, the total bytes that its stand-ins have passed on.
    pub credited: Vec<u64>,
}

impl Lender {
    pub fn new(rmids: u16) -> Self {
        Self {
            usable: rmids - 1,
            credited: vec![0; rmids.into()],
            ..Self::default()
        }
    }

    fn is_free(&self, rmid: u16) -> bool {
        (1..=self.usable).contains(&rmid)
            && !self.lent.contains(&rmid)
            && !self.used.contains(&rmid)
    }

    pub fn free(&self) -> Option<Rmid> {
        (1..=self.usable).find(|&it| self.is_free(it)).map(Rmid)
    }

    pub fn lend(&mut self, rmid: Rmid) -> bool {
        if self.recalled.is_none() && self.is_free(rmid.0) {
            self.lent.insert(rmid.0);
        }
        self.lent.contains(&rmid.0)
    }

    pub fn is_borrowed(&self, rmid: Rmid) -> bool {
        self.lent.contains(&rmid.0) || self.recalled == Some(rmid)
    }

    pub fn available(&self) -> usize {
        usize::from(self.usable) - self.used.len()
    }
}
