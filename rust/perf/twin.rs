// SPDX-License-Identifier: GPL-2.0

//! What a group counts, from which the policies guess who can take over its counters.

use super::event::{flag, Event};
use crate::{
    bindings,
    policy::{index::group::Shape, sched::ops::Refusal},
};
use core::iter;

fn mix<const N: usize>(hash: u64, words: [u64; N]) -> u64 {
    let step =
        |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    words.into_iter().fold(hash, step)
}

fn members(leader: Event<'_>) -> impl Iterator<Item = Event<'_>> {
    iter::once(leader).chain(leader.siblings())
}

#[inline(always)]
pub(super) fn shape(leader: Event<'_>) -> Shape {
    let size = members(leader).fold(0u8, |size, member| {
        size.saturating_add((!member.is_software()).into())
    });
    // Only the groups of cgroups have twins.
    let hash = leader.cgroup().map_or(0, |_| {
        members(leader).fold(0, |hash, member| mix(hash, member.request()))
    });
    Shape {
        size,
        signature: (hash >> u32::BITS) as u32,
    }
}

/// Why the core has declined to hand the counters of `old` to `new`.
#[cold]
pub(super) fn refusal(old: Event<'_>, new: Event<'_>) -> Refusal {
    let is_supported = |leader: Event<'_>| {
        field!(leader, group_caps) as u32 & bindings::RUST_PERF_CAP_HANDOVER != 0
            && leader.flags() & flag::EXCLUSIVE == 0
    };
    if !is_supported(old) || !is_supported(new) {
        Refusal::Unsupported
    } else {
        Refusal::Unlike
    }
}
