// SPDX-License-Identifier: GPL-2.0

//! The scheduler's counters. `Documentation/ABI/` says what each one counts.

use super::named::named_enum;

named_enum! {
    /// A line of `/sys/kernel/rust_perf/stats`.
    pub enum Stat {
        SchedIns => "sched_ins",
        GroupsPlaced => "groups_placed",
        GroupsFailed => "groups_failed",
        GroupsSkipped => "groups_skipped",
        GroupsDemoted => "groups_demoted",
        WalksStoppedEarly => "walks_stopped_early",
        TreeSearches => "tree_searches",
        CgroupCacheHits => "cgroup_cache_hits",
        Rotations => "rotations",
        RotationsHeld => "rotations_held",
        TaskFirstIntervals => "task_first_intervals",
        Refills => "refills",
        QuickPlacements => "quick_placements",
        MixedJoined => "mixed_groups_joined",
        MixedMoved => "mixed_groups_moved",
        MixedRefused => "mixed_groups_refused",
        ContextsAdopted => "contexts_adopted",
        ContextsDeferred => "contexts_deferred",
        ContextsInherited => "contexts_inherited",
        SidebandWalks => "sideband_walks",
        CgroupSwitches => "cgroup_switches",
        CgroupSwitchesFast => "cgroup_switches_fast",
        CgroupSwitchesFollowed => "cgroup_switches_followed",
        GroupsKept => "groups_kept",
        GroupsHandedOver => "groups_handed_over",
        FullExclusive => "cgroup_full_exclusive",
        FullMultiplexing => "cgroup_full_multiplexing",
        FullReplan => "cgroup_full_replan",
        FullAddFailed => "cgroup_full_add_failed",
        FullTooMany => "cgroup_full_too_many",
        RefusedUnsupported => "handovers_refused_unsupported",
        RefusedPendingDisable => "handovers_refused_pending_disable",
        RefusedNoTwin => "handovers_refused_no_twin",
        GroupsShared => "groups_shared",
        CountersStarted => "counters_started",
        CountersEvicted => "counters_evicted",
        CgroupCharges => "cgroup_charges",
        CgroupReads => "cgroup_reads",
    }
}

impl Stat {
    /// Whether its line follows those of the other features, which must keep their places.
    pub fn comes_last(self) -> bool {
        self as u8 >= Self::GroupsShared as u8
    }
}
