// SPDX-License-Identifier: GPL-2.0

//! Why a group is waiting.

use crate::policy::{
    index::group::{current_wait, Flag, Group},
    status::Status,
};

/// Why an enabled group is not on the PMU. `idle` says so if its task or cgroup is not running.
///
/// An obstacle that would still be there if it ran is the better answer: whoever asks is seldom
/// running at the same time as the target.
pub fn explain<'a>(group: impl Group<'a>, idle: Option<Status>) -> Status {
    let index = group.index();
    if group.is(Flag::Blocked) {
        return Status::BehindPinned;
    }
    if group.is(Flag::Unfit) {
        return Status::CannotFit;
    }
    // The obstacle is that of the last walk that left some group waiting, which may be long ago.
    let is_waiting = current_wait(group) != 0;
    match (index.obstacle.get(), idle) {
        (Status::Waiting, None) if group.is_exclusive() => Status::ExclusiveConflict,
        (obstacle, None) => obstacle,
        (obstacle, Some(Status::TaskNotRunning)) if obstacle != Status::Waiting && is_waiting => {
            obstacle
        }
        (_, Some(idle)) => idle,
    }
}
