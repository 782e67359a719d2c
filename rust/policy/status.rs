// SPDX-License-Identifier: GPL-2.0

//! Why an event is not counting.

use super::named::named_enum;

named_enum! {
    /// What fdinfo and the debugfs tables say of an event.
    pub enum Status {
        Waiting => "waiting-its-turn",
        Counting => "counting",
        Disabled => "disabled",
        TaskNotRunning => "task-not-running",
        CgroupNotRunning => "cgroup-not-running",
        BehindPinned => "behind-pinned-events",
        BehindCpu => "behind-cpu-events",
        CannotFit => "cannot-fit",
        ExclusiveConflict => "exclusive-conflict",
        InError => "in-error",
        Throttled => "throttled",
        CpuUnplugged => "cpu-unplugged",
        WaitingForRmid => "waiting-for-rmid",
    }
}

/// The PMU that has RMIDs in place of counters.
pub const RDT_PMU: &str = "rust_rdt";

/// How many of its events can be active on one CPU.
pub const RDT_EVENTS: usize = 32;

impl Status {
    /// The status of a group of [`RDT_PMU`], with which its CPU would have `events` active.
    ///
    /// Within the limit, that driver refuses only for want of an RMID.
    pub fn on_rdt(self, events: usize) -> Self {
        match self {
            Self::Waiting | Self::BehindPinned | Self::BehindCpu | Self::CannotFit
                if events <= RDT_EVENTS =>
            {
                Self::WaitingForRmid
            }
            _ => self,
        }
    }
}
