// SPDX-License-Identifier: GPL-2.0

//! What stands for `cgroup.rs` in a kernel without `CONFIG_CGROUP_PERF`.

use super::{context::Context, cpu_context::CpuContext, event::Event, leader::Leader};
use crate::{
    bindings::perf_cgroup,
    policy::{index::Cache, sched::cgroup_switch::Cgroups},
};
use core::{convert::Infallible, iter, marker::PhantomData};

pub(crate) const BYTES: usize = 0;

/// No value of this type exists, so the compiler removes all code that has one.
#[derive(Clone, Copy)]
pub(crate) struct Cgroup<'a> {
    never: Infallible,
    locked: PhantomData<&'a ()>,
}

impl<'a> Cgroup<'a> {
    /// # Safety
    ///
    /// As for the version that has cgroups.
    pub(crate) unsafe fn new(_: *mut perf_cgroup, _: u32) -> Option<Self> {
        None
    }

    pub(super) fn as_ptr(self) -> *mut perf_cgroup {
        match self.never {}
    }

    pub(super) fn of_event(_: Event<'a>) -> Option<Self> {
        None
    }

    /// # Safety
    ///
    /// As for the version that has cgroups.
    pub(super) unsafe fn running_in(_: Context<'a>, _: u32) -> Option<Self> {
        None
    }

    pub(crate) fn is_running(self, _: Event<'a>) -> bool {
        match self.never {}
    }

    pub(crate) fn with_groups(self, _: Option<Self>) -> impl Cgroups<'a, Leader<'a>> {
        iter::empty()
    }

    pub(super) fn residents(self) -> impl Iterator<Item = Leader<'a>> {
        iter::empty()
    }

    pub(super) fn clock_runs(self) -> bool {
        match self.never {}
    }

    pub(super) fn cache(self) -> &'a Cache<'a, Leader<'a>> {
        match self.never {}
    }

    pub(super) fn clock(self) -> u64 {
        match self.never {}
    }

    pub(crate) fn id(self) -> u64 {
        match self.never {}
    }

    pub(crate) fn copy_name(self, _: &mut [u8]) {}
}

impl<'a> CpuContext<'a> {
    pub(crate) fn enter(self, next: Cgroup<'a>) -> Option<(Cgroup<'a>, Cgroup<'a>)> {
        match next.never {}
    }
}
