// SPDX-License-Identifier: GPL-2.0

//! What a group counts, from which the policies guess who can take over its counters.

use super::event::{flag, Event};
use crate::{bindings, policy::index::group::Shape};

fn mix<const N: usize>(hash: u64, words: [u64; N]) -> u64 {
    let step =
        |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    words.into_iter().fold(hash, step)
}

#[inline(always)]
pub(super) fn shape(leader: Event<'_>) -> Shape {
    let size = leader.members().fold(0u8, |size, member| {
        size.saturating_add((!member.is_software()).into())
    });
    let has_twins = leader.cgroup().is_some()
        && field!(leader, group_caps) as u32 & bindings::RUST_PERF_CAP_HANDOVER != 0
        && leader.flags() & flag::EXCLUSIVE == 0;
    let signature = has_twins.then(|| {
        let hash = leader
            .members()
            .fold(0, |hash, member| mix(hash, member.request()));
        (hash >> u32::BITS) as u32 | 1
    });
    Shape {
        size,
        signature: signature.unwrap_or(0),
    }
}
