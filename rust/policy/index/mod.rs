// SPDX-License-Identifier: GPL-2.0

//! The groups of one PMU context: a tree of queues for each class, and caches in front of it.
//!
//! Scheduling finds its queues in [`Cache`]s. The tree is searched only when a task has moved to
//! another CPU, when another CPU's groups change, or when a queue is created.
//!
//! The files here use each other, since the index is intrusive in the groups that it holds. They
//! know nothing of a PMU, and may not use [`super::sched`].

mod cache;
mod fault;
pub mod group;
pub(crate) mod list;
pub mod queue;
pub mod tree;

use crate::policy::status::Status;
use core::cell::Cell;
use group::{Class, Flag, Group, State};
use queue::{needs_watching, Queue};
use tree::{Key, Tree};
pub use {cache::Cache, fault::Fault};

/// In place of the number of a CPU, before the context has been on any.
const NO_CPU: u32 = u32::MAX;

/// The policies' storage in a PMU context.
///
/// # Invariants
///
/// A group is reachable from here, from a cgroup's [`Cache`] or from another group only between
/// [`Self::adopt`] and [`Self::remove`]. The handles that are stored meanwhile outlive the hook
/// that made them, so the kernel's memory safety rests on this: the index is trusted code.
pub struct Index<'a, G: Group<'a>> {
    pinned: G::Tree,
    flexible: G::Tree,
    any_cpu: Cache<'a, G>,
    /// The queues without a cgroup of the CPU on which the context last ran or changed.
    local: Cache<'a, G>,
    local_cpu: Cell<u32>,
    /// The CPU on which it last ran.
    last_cpu: Cell<u32>,
    last_group_index: Cell<u64>,
    /// Whether any flexible group has had to wait.
    pub(crate) contended: Cell<bool>,
    /// A group may have become ready without a walk since the last cgroup switch.
    pub(crate) unsettled: Cell<bool>,
    /// How many events were on the PMU after `fair` last chose a window.
    pub(crate) planned: Cell<u8>,
    /// What held up the last walk that left groups waiting.
    pub(crate) obstacle: Cell<Status>,
}

impl<'a, G: Group<'a, Tree: Default>> Default for Index<'a, G> {
    fn default() -> Self {
        Self {
            pinned: G::Tree::default(),
            flexible: G::Tree::default(),
            any_cpu: Cache::default(),
            local: Cache::default(),
            local_cpu: Cell::new(NO_CPU),
            last_cpu: Cell::new(NO_CPU),
            last_group_index: Cell::new(0),
            contended: Cell::new(false),
            unsettled: Cell::new(false),
            planned: Cell::new(0),
            obstacle: Cell::new(Status::Waiting),
        }
    }
}

impl<'a, G: Group<'a>> Index<'a, G> {
    pub fn tree(&self, class: Class) -> &G::Tree {
        match class {
            Class::Pinned => &self.pinned,
            Class::Flexible => &self.flexible,
        }
    }

    /// Every queue of `class`, by CPU and then by cgroup.
    pub fn queues(&'a self, class: Class) -> impl Iterator<Item = Queue<G>> + 'a {
        tree::queues(self.tree(class))
    }

    /// As in the core, the count wraps in theory.
    pub(crate) fn next_group_index(&self) -> u64 {
        let next = self.last_group_index.get().wrapping_add(1);
        self.last_group_index.set(next);
        next
    }

    /// Makes sure that `group_index` is not given out again.
    pub(crate) fn reserve(&self, group_index: u64) {
        self.last_group_index
            .set(self.last_group_index.get().max(group_index));
    }

    /// The cache of the queues without a cgroup for `cpu`, if the index has that one.
    #[inline(always)]
    pub(crate) fn cache(&self, cpu: Option<u32>) -> Option<&Cache<'a, G>> {
        match cpu {
            None => Some(&self.any_cpu),
            Some(cpu) => (self.local_cpu.get() == cpu).then_some(&self.local),
        }
    }

    /// [`Self::cache`], at the price of a search if the index was last on another CPU.
    #[inline(always)]
    pub(crate) fn load_cache(&self, cpu: Option<u32>) -> &Cache<'a, G> {
        if let (Some(cpu), None) = (cpu, self.cache(cpu)) {
            self.move_to(cpu);
        }
        cpu.map_or(&self.any_cpu, |_| &self.local)
    }

    /// The CPU on which the context last ran.
    pub fn last_cpu(&self) -> Option<u32> {
        Some(self.last_cpu.get()).filter(|&cpu| cpu != NO_CPU)
    }

    pub(crate) fn runs_on(&self, cpu: u32) {
        self.last_cpu.set(cpu);
    }

    #[cold]
    #[inline(never)]
    fn move_to(&self, cpu: u32) {
        self.local_cpu.set(cpu);
        let key = Key {
            cpu: Some(cpu),
            cgroup: 0,
        };
        for class in Class::BOTH {
            let queue = tree::find::<G>(self.tree(class), key);
            self.local
                .holder(class)
                .set(queue.map(|queue| queue.holder));
        }
    }

    /// The cache that knows the queue of `group`, if one does.
    fn cache_of(&'a self, group: G) -> Option<&'a Cache<'a, G>> {
        group.cgroup_cache().or_else(|| self.cache(group.cpu()))
    }

    #[inline(always)]
    pub(crate) fn queue_of(&'a self, group: G) -> Option<Queue<G>> {
        match self.cache_of(group) {
            Some(cache) => cache.queue(self, group.class()),
            None => tree::find(self.tree(group.class()), Key::of(group)),
        }
    }

    /// [`Self::queue_of`] for a group that comes or goes. In a fork or an exit those of one CPU
    /// follow each other, so the tree is searched once for all of them.
    #[inline(always)]
    fn load_queue_of(&'a self, group: G) -> Option<Queue<G>> {
        match group.cgroup_cache() {
            Some(cache) => cache.queue(self, group.class()),
            None => self.load_cache(group.cpu()).sole_queue(group.class()),
        }
    }

    /// Adds `group` at the back of its queue.
    pub fn insert(&'a self, group: G) -> Result<(), Fault> {
        self.adopt(group, self.next_group_index())
    }

    /// Adds `group` with the `group_index` that it has in the C core. Those of one queue must come
    /// in order, and before any call to [`Self::insert`].
    #[inline(always)]
    pub fn adopt(&'a self, group: G, group_index: u64) -> Result<(), Fault> {
        self.reserve(group_index);
        group::reset(group);
        group.group_index.set(group_index);
        let queue = self.load_queue_of(group);
        queue
            .map_or_else(|| self.create_queue(group), Ok)?
            .push(group);
        Ok(())
    }

    #[inline(never)]
    fn create_queue(&'a self, holder: G) -> Result<Queue<G>, Fault> {
        self.tree(holder.class()).link(holder)?;
        let queue = Queue::new(holder);
        if let Some(cache) = self.cache_of(holder) {
            holder
                .head
                .next
                .set(cache.holder(holder.class()).replace(Some(holder)));
        }
        Ok(queue)
    }

    #[inline(always)]
    pub fn remove(&'a self, group: G) -> Result<(), Fault> {
        let queue = self.load_queue_of(group).filter(|_| group.is_linked());
        let queue = queue.ok_or(Fault::Missing)?;
        queue.remove(group);
        group.forget();
        if queue.holder == group {
            self.pass_on(queue)?;
        }
        Ok(())
    }

    /// Moves a queue out of a holder that has left it, or drops the queue if it is empty.
    #[inline(never)]
    fn pass_on(&'a self, queue: Queue<G>) -> Result<(), Fault> {
        let group = queue.holder;

        // Groups tend to leave oldest or newest first, so an heir at the back seldom passes it on.
        let heir = queue.ready().last().or(queue.parked().last());
        if let Some(cache) = self.cache_of(group) {
            cache.redirect(group, heir.or(group.head.next.get()));
        }
        match heir {
            Some(heir) => {
                heir.head.take_from(&group.head);
                self.tree(group.class()).replace(group, heir)
            }
            None => self.tree(group.class()).unlink(group),
        }
    }

    /// Takes note that `group` was enabled or mapped, or that its members changed.
    pub fn update(&'a self, group: G) -> Result<(), Fault> {
        let queue = self.queue_of(group).filter(|_| group.is_linked());
        let queue = queue.ok_or(Fault::Missing)?;
        if !group.is(Flag::Parked) {
            queue.review(group);
        } else if group.state() != State::Off {
            queue.remove(group);
            group.group_index.set(self.next_group_index());
            queue.push(group);
        }
        Ok(())
    }

    /// Checks the tree, the caches and every queue of `class`, and counts the groups.
    pub fn verify(&'a self, class: Class) -> Result<usize, Fault> {
        let mut groups: usize = 0;
        for queue in self.queues(class) {
            if tree::find(self.tree(class), Key::of(queue.holder)) != Some(queue) {
                return Err(Fault::Tree);
            }
            let members = || queue.ready().iter().chain(queue.parked().iter());
            if members().any(|group| self.queue_of(group) != Some(queue)) {
                return Err(Fault::Cache);
            }
            if !is_sound(queue) || !members().any(|group| group == queue.holder) {
                return Err(Fault::Queue);
            }
            groups = members().fold(groups, |count, _| count.saturating_add(1));
        }
        Ok(groups)
    }
}

fn is_sound<'a, G: Group<'a>>(queue: Queue<G>) -> bool {
    let (ready, parked, watched) = (queue.ready(), queue.parked(), queue.watched());
    let digest = ready
        .iter()
        .fold(0, |sum: u32, g| sum.wrapping_add(g.signature.get()));
    ready.is_sound(true)
        && parked.is_sound(false)
        && watched.is_sound(true)
        && digest == queue.holder.head.digest.get()
        && parked.iter().all(|g| g.is(Flag::Parked) && g.state() == State::Off)
        && ready.iter().filter(|g| g.is(Flag::Watched)).eq(watched.iter())
        // A mapping is reported only after it has been made.
        && ready.iter().all(|g| g.is(Flag::Watched) || !needs_watching(g) || g.is_mapped())
}
