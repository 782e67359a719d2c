// SPDX-License-Identifier: GPL-2.0

//! Which PMU context a group of hardware and software events lives in.
//!
//! A software event never lacks a counter, so a group belongs to its one hardware PMU.

/// What is known of a group and of the event that wants to join it.
#[derive(Clone, Copy, Debug)]
pub struct Joining {
    pub event_is_software: bool,
    pub group_is_pure_software: bool,
    pub group_in_hardware_context: bool,
    /// The group's context is that of the event's own PMU.
    pub same_pmu: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// The event uses the context of its own PMU.
    Own,
    /// The event uses the group's context.
    Join,
    /// The group moves to the context of the event's PMU.
    MoveGroup,
    /// The group would span two hardware PMUs.
    Refuse,
}

pub fn place(joining: Joining) -> Placement {
    match (joining.event_is_software, joining.group_in_hardware_context) {
        (true, true) => Placement::Join,
        (true, false) => Placement::Own,
        (false, true) if !joining.same_pmu => Placement::Refuse,
        (false, _) if joining.group_is_pure_software => Placement::MoveGroup,
        (false, _) => Placement::Own,
    }
}
