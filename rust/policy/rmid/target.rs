// SPDX-License-Identifier: GPL-2.0

//! A target: the owners that are active together.

use super::{
    directory::{Key, Scope},
    domain::CpuIndex,
    interface::{Kind, Owner, Rmid, Subject},
    pool::Record,
};

/// The owners of a target, any number of times.
pub(super) trait Owners<O>: Iterator<Item = O> + Clone {}

impl<O, I: Iterator<Item = O> + Clone> Owners<O> for I {}

/// What the look-up of a target needs to know of its owners.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    sum: u64,
    rank: u64,
    pub(super) kinds: u32,
    have_one_count: bool,
}

impl Summary {
    #[inline]
    pub(super) fn of<O: Owner>(owners: impl Iterator<Item = O>) -> Self {
        let none = Self {
            sum: 0,
            rank: 0,
            kinds: 0,
            have_one_count: true,
        };
        owners.fold(none, |so_far, owner| Self {
            sum: so_far.sum.wrapping_add(owner.label().key),
            rank: so_far.rank.max(owner.label().rank),
            kinds: so_far.kinds | owner.label().kinds,
            have_one_count: so_far.have_one_count & owner.label().has_one_count,
        })
    }

    #[inline]
    pub(super) fn key(self, group: Rmid, cpu: Option<CpuIndex>) -> Key {
        self.key_in(Scope::new(group, cpu))
    }

    #[inline]
    pub(super) fn key_in(self, scope: Scope) -> Key {
        Key::new(self.sum, self.rank, scope)
    }

    /// Whether it should have one RMID for all CPUs even while there are plenty.
    #[inline]
    pub(super) fn always_shares(self) -> bool {
        self.have_one_count || self.kinds & Kind::Occupancy.bit() != 0
    }
}

/// A target that is about to run on `cpu`, for the resctrl group whose RMID is `group`.
#[derive(Clone)]
pub(super) struct Target<I> {
    pub(super) owners: I,
    pub(super) group: Rmid,
    pub(super) cpu: CpuIndex,
}

/// What an RMID's cache lines count for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Binding {
    occupancy_key: u64,
    group: Rmid,
}

impl Binding {
    pub(super) const NONE: Self = Self {
        occupancy_key: 0,
        group: Rmid::NONE,
    };

    pub(super) fn of<O>(record: &Record<O>) -> Self {
        Self {
            occupancy_key: record.occupancy_key,
            group: record.group,
        }
    }

    pub(super) fn wanted_by<O: Owner>(target: &Target<impl Owners<O>>) -> Self {
        Self {
            occupancy_key: occupancy_key(target.owners.clone()),
            group: target.group,
        }
    }
}

pub(super) fn occupancy_key<O: Owner>(owners: impl Iterator<Item = O>) -> u64 {
    Summary::of(owners.filter(|owner| owner.label().has(Kind::Occupancy))).sum
}

pub(super) fn narrowest<O: Owner>(owners: impl Iterator<Item = O>) -> Subject {
    let subjects = owners.map(|owner| owner.label().subject);
    subjects.max().unwrap_or(Subject::System)
}

pub(super) fn have_same_subjects<O: Owner>(these: impl Owners<O>, those: impl Owners<O>) -> bool {
    let subject = |owner: O| owner.label().subject;
    let (these, those) = (these.map(subject), those.map(subject));
    these.clone().all(|it| those.clone().any(|that| that == it))
        && those.clone().all(|it| these.clone().any(|this| this == it))
}
