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
    }
}
