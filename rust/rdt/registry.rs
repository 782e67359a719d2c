// SPDX-License-Identifier: GPL-2.0

//! The families of the events that users have opened, and so the demand for RMIDs.

use super::{
    event::{Event, Opened, Place},
    hardware::Cache,
    owner::{Counts, Family},
};
use crate::policy::rmid::{Machine, Subject};
use kernel::{cpu::nr_cpu_ids, prelude::*, rbtree::RBTree, sync::Arc};

#[derive(Clone)]
struct Entry {
    family: Arc<Family>,
    /// The process that may add events to it. None may once one has left, because what that had
    /// caused may be yet to be credited to its place.
    opener: Option<u32>,
}

pub(super) struct Registry {
    families: RBTree<Subject, KVec<Entry>>,
    /// By CPU, how many subjects have an event there that counts for that CPU alone.
    pub(super) on_cpu: KVVec<usize>,
    /// How many subjects have one that counts for all.
    pub(super) anywhere: usize,
}

/// Whether one of `entries` counts for `cpu` alone, or with `None` for all.
fn is_watched(entries: &[Entry], cpu: Option<u32>) -> bool {
    entries.iter().any(|Entry { family, .. }| {
        family.label().has_one_count == cpu.is_none()
            && (family.place(cpu.unwrap_or(0))).is_some_and(|place| place.get().is_some())
    })
}

impl Registry {
    pub(super) fn new() -> Result<Self> {
        Ok(Self {
            families: RBTree::new(),
            on_cpu: Cache::array(nr_cpu_ids() as usize, || 0).ok_or(ENOMEM)?,
            anywhere: 0,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.families.is_empty()
    }

    fn watched(&mut self, cpu: Option<u32>) -> Option<&mut usize> {
        match cpu {
            Some(cpu) => self.on_cpu.get_mut(cpu as usize),
            None => Some(&mut self.anywhere),
        }
    }

    /// Puts `event` in a family. Tools open an event for each CPU and add them up, so like events
    /// of one process are one family.
    ///
    /// # Safety
    ///
    /// As for [`Event::join`], and [`Registry::close`] must be what makes it leave.
    pub(super) unsafe fn open(&mut self, event: Event, opened: &Opened, opener: u32) -> Result {
        let Opened { subject, kind, cpu } = *opened;
        let entries = self.families.get(&subject).map_or(&[][..], |it| it);
        let is_new = !is_watched(entries, cpu);
        let has_room = |entry: &&Entry| {
            let place = cpu.and_then(|cpu| entry.family.place(cpu));
            entry.opener == Some(opener)
                && entry.family.label().has(kind)
                && place.is_some_and(|place| place.get().is_none())
        };
        let family = match entries.iter().find(has_room) {
            Some(entry) => entry.family.clone(),
            None => self.add_family(opened, opener)?,
        };
        // SAFETY: The caller's duty.
        unsafe { event.join(family, cpu.unwrap_or(0)) };
        if let Some(watched) = self.watched(cpu).filter(|_| is_new) {
            *watched = watched.saturating_add(1);
        }
        Ok(())
    }

    fn add_family(&mut self, opened: &Opened, opener: u32) -> Result<Arc<Family>> {
        let counts = match opened.cpu {
            Some(_) => {
                let places = Cache::array(nr_cpu_ids() as usize, Place::default);
                Counts::Spread(places.ok_or(ENOMEM)?, Default::default())
            }
            None => Counts::Event(Place::default()),
        };
        let family = Family::new(opened.subject, opened.kind.bit(), counts);
        let family = Arc::new(family, GFP_KERNEL)?;
        let entry = Entry {
            family: family.clone(),
            opener: opened.cpu.and(Some(opener)),
        };
        // `push` could panic.
        let old = self.families.get(&opened.subject).map_or(&[][..], |it| it);
        let mut entries = KVec::with_capacity(old.len().saturating_add(1), GFP_KERNEL)?;
        for entry in Iterator::chain(old.iter().cloned(), Some(entry)) {
            entries.push_within_capacity(entry)?;
        }
        (self.families).try_create_and_insert(opened.subject, entries, GFP_KERNEL)?;
        Ok(family)
    }

    /// Undoes [`Registry::open`], if that has succeeded.
    ///
    /// # Safety
    ///
    /// Must be called from the event's `destroy`.
    pub(super) unsafe fn close(&mut self, event: Event) -> Option<()> {
        // SAFETY: The caller's duty, and the registry is borrowed by one at a time.
        let (family, was_last) = unsafe { event.leave() }?;
        let subject = family.label().subject;
        let entries = self.families.get_mut(&subject)?;
        let place = (entries.iter()).position(|entry| Arc::ptr_eq(&entry.family, &family))?;
        entries.get_mut(place)?.opener = None;
        if was_last {
            let last = entries.pop()?;
            if let Some(gap) = entries.get_mut(place) {
                *gap = last;
            }
        }

        let cpu = event.cpu().filter(|_| !family.label().has_one_count);
        let is_still_watched = is_watched(entries, cpu);
        if entries.is_empty() {
            self.families.remove(&subject);
        }
        let watched = self.watched(cpu).filter(|_| !is_still_watched)?;
        *watched = watched.saturating_sub(1);
        Some(())
    }
}
