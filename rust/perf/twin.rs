// SPDX-License-Identifier: GPL-2.0

//! Telling whether two groups count the same thing, so that one can take the other's counters.

use super::event::{flag, Event};
use crate::{
    bindings,
    policy::{
        group::{Shape, State},
        stat::Stat,
    },
};
use core::iter;

/// Whether the driver can hand over every member. The core does it only between cgroups, and an
/// exclusive group needs the full switch.
fn supports_hand_over(leader: Event<'_>) -> bool {
    field!(leader, group_caps) as u32 & bindings::RUST_PERF_CAP_HANDOVER != 0
        && leader.flags() & flag::EXCLUSIVE == 0
        && leader.cgroup().is_some()
}

fn is_extended(event: Event<'_>) -> bool {
    event
        .extensions()
        .into_iter()
        .fold(0, |bits, word| bits | word)
        != 0
}

#[inline(always)]
fn mix<const N: usize>(hash: u64, words: [u64; N]) -> u64 {
    let step =
        |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    words.into_iter().fold(hash, step)
}

#[inline(always)]
pub(super) fn shape(leader: Event<'_>) -> Shape {
    let own = u8::from(!leader.is_software());
    let size = leader.siblings().fold(own, |size, sibling| {
        size.saturating_add((!sibling.is_software()).into())
    });
    // Only the groups of cgroups have twins.
    if leader.cgroup().is_none() {
        return Shape {
            size,
            signature: 0,
            is_plain: false,
        };
    }
    let mut hash = mix(0, leader.request());
    let is_simple = field!(leader, nr_siblings) == 0 && !is_extended(leader);
    if !is_simple {
        hash = mix(hash, leader.extensions());
        for sibling in leader.siblings() {
            hash = mix(mix(hash, sibling.request()), sibling.extensions());
        }
    }
    Shape {
        size,
        signature: (hash >> 32) as u32,
        is_plain: is_simple && supports_hand_over(leader),
    }
}

/// [`can_replace`] for two plain groups, or for what is left to compare of two members.
#[inline(always)]
pub(super) fn plain_can_replace(new: Event<'_>, old: Event<'_>) -> Result<(), Stat> {
    let same_request = iter::zip(new.request(), old.request()).all(|(a, b)| a == b);
    if !same_request || new.encoding() != old.encoding() {
        Err(Stat::RefusedNoTwin)
    } else if field!(old, pending_disable) | field!(new, pending_disable) != 0 {
        Err(Stat::RefusedPendingDisable)
    } else {
        Ok(())
    }
}

/// Whether the inactive group of `new` can take the counters of the active one of `old`.
#[inline(never)]
pub(super) fn can_replace(new: Event<'_>, old: Event<'_>) -> Result<(), Stat> {
    if !supports_hand_over(new) || !supports_hand_over(old) {
        return Err(Stat::RefusedUnsupported);
    }
    if field!(new, nr_siblings) != field!(old, nr_siblings) {
        return Err(Stat::RefusedNoTwin);
    }
    let mut members = iter::once((new, old)).chain(iter::zip(new.siblings(), old.siblings()));
    members.try_for_each(|(new, old)| match (new.state(), old.state()) {
        (State::Inactive, State::Active) | (State::Off, State::Off)
            if new.extensions() == old.extensions() =>
        {
            plain_can_replace(new, old)
        }
        _ => Err(Stat::RefusedNoTwin),
    })
}
