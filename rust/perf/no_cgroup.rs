// SPDX-License-Identifier: GPL-2.0

//! What stands for `cgroup.rs` in a kernel without `CONFIG_CGROUP_PERF`.

use super::{context::Context, cpu_context::CpuContext, event::Event, leader::Leader};
use crate::{bindings::perf_cgroup, policy::index::Cache};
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

    pub(crate) fn caches(
        self,
        _: Option<Self>,
    ) -> impl Iterator<Item = &'a Cache<'a, Leader<'a>>> + Clone {
        iter::empty()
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

impl Event<'_> {
    pub(super) fn same_cgroup(self, _: Self) -> bool {
        true
    }
}

impl<'a> CpuContext<'a> {
    pub(crate) fn enter(self, next: Cgroup<'a>) -> Option<(Cgroup<'a>, Cgroup<'a>)> {
        match next.never {}
    }
}
