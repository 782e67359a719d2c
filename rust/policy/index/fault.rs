// SPDX-License-Identifier: GPL-2.0

//! What can be wrong with an index.

use crate::policy::named::named_enum;

named_enum! {
    /// An inconsistency, after which the index must not be used.
    pub enum Fault {
        Missing => "a group is missing from the index",
        Stray => "the index holds a group that the core does not",
        Tree => "the group tree is out of order",
        Cache => "the first-event cache differs from the tree",
        Queue => "a queue is corrupt",
        Unlocked => "a context changed while it was being indexed",
        Active => "an active list differs from the states of the groups",
    }
}
