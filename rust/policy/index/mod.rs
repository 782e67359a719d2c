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
pub(crate) mod kinds;
mod list;
pub mod queue;
mod spread;
pub mod tree;

use crate::policy::status::Status;
pub(crate) use cache::View;
use core::cell::Cell;
use group::{Class, Group};
use queue::Queue;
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
    lacks_pmu: Cell<bool>,
    last_group_index: Cell<u64>,
    /// The number of its task among those that have inherited the same events, if any groups have
    /// been deferred.
    pub(crate) birth: Cell<Option<u32>>,
    /// Whether flexible groups have had to wait, at least for some cgroup or on some CPU.
    pub(crate) contended: Cell<bool>,
    /// Since the last cgroup switch, a group may have become ready or lost its turn without a walk.
    pub(crate) unsettled: Cell<bool>,
    /// The driver has refused a task's group that the table had room for. It may take it once the
    /// CPU's groups have been added anew, as they are at each cgroup switch under C.
    pub(crate) is_fragmented: Cell<bool>,
    /// The next walk is to end the turn, however much of it is left.
    pub(crate) is_turn_cut: Cell<bool>,
    /// The credit of the most owed group that ran in the last turn.
    pub(crate) lead: Cell<i32>,
    /// The share at which groups earn credit, in 65,536ths.
    pub(crate) rate: Cell<u16>,
    /// What the groups that run in every cgroup have yet to pay for time in which none waited.
    pub(crate) debt: Cell<group::Coarse>,
    /// What held up the last walk that left groups waiting.
    pub(crate) obstacle: Cell<Status>,
    /// The view at the end of that walk, while counters are shared.
    pub(crate) view: Cell<View>,
    /// How many groups have run in the last turn.
    pub(crate) served: Cell<u16>,
    /// How many turns have ended. It wraps.
    pub(crate) turns: Cell<u16>,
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
            lacks_pmu: Cell::new(false),
            last_group_index: Cell::new(0),
            birth: Cell::new(None),
            contended: Cell::new(false),
            unsettled: Cell::new(false),
            is_fragmented: Cell::new(false),
            is_turn_cut: Cell::new(false),
            lead: Cell::new(0),
            debt: Cell::new(0),
            rate: Cell::new(u16::MAX / 2),
            obstacle: Cell::new(Status::Waiting),
            view: Cell::new(View::UNKNOWN),
            served: Cell::new(0),
            turns: Cell::new(0),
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

    pub(crate) fn has_pinned(&self) -> bool {
        !self.pinned.is_empty()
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
    pub(crate) fn load_cache(&'a self, cpu: Option<u32>) -> &'a Cache<'a, G> {
        if let (Some(cpu), None) = (cpu, self.cache(cpu)) {
            self.move_to(cpu);
        }
        cpu.map_or(&self.any_cpu, |_| &self.local)
    }

    /// The CPU on which the context last ran.
    pub fn last_cpu(&self) -> Option<u32> {
        Some(self.last_cpu.get()).filter(|&cpu| cpu != NO_CPU)
    }

    /// The caches for any CPU and for `cpu`, on which the context now runs, and whether it took a
    /// search to find them.
    #[inline(always)]
    pub(crate) fn run_on(&'a self, cpu: u32) -> ([&'a Cache<'a, G>; 2], bool) {
        let searches = self.last_cpu.get() != cpu || self.local_cpu.get() != cpu;
        if searches {
            self.migrate(cpu);
        }
        ([&self.any_cpu, &self.local], searches)
    }

    /// The flexible group for `cpu` or any CPU, if there is exactly one.
    pub(crate) fn sole_group(&'a self, cpu: u32) -> Option<G> {
        let [any_cpu, local] = self
            .run_on(cpu)
            .0
            .map(|cache| cache.sole_queue(Class::Flexible));
        let queue = any_cpu.xor(local)?;
        Some(queue.holder).filter(|&group| queue.list().around(group) == Some(group))
    }

    #[cold]
    #[inline(never)]
    fn migrate(&'a self, cpu: u32) {
        if let Some(last) = self.last_cpu().filter(|&last| last != cpu) {
            self.pause_queues(Some(last), true);
        }
        self.last_cpu.set(cpu);
        self.load_cache(Some(cpu));
        self.pause_queues(Some(cpu), false);
    }

    fn pause_queues(&self, cpu: Option<u32>, paused: bool) {
        for class in Class::BOTH {
            let queue = match self.cache(cpu) {
                Some(cache) => cache.sole_queue(class),
                None => tree::find::<G>(self.tree(class), Key { cpu, cgroup: 0 }),
            };
            queue.into_iter().for_each(|queue| queue.set_paused(paused));
        }
    }

    /// Notes whether the PMU is to be had where the context runs. If not, no group competes.
    pub(crate) fn set_has_pmu(&self, has_pmu: bool) {
        if self.lacks_pmu.get() == has_pmu {
            self.toggle_pmu();
        }
    }

    /// Whether its task last ran on another kind of core.
    pub fn lacks_pmu(&self) -> bool {
        self.lacks_pmu.get()
    }

    #[cold]
    #[inline(never)]
    fn toggle_pmu(&self) {
        self.lacks_pmu.set(!self.lacks_pmu.get());
        self.pause_queues(None, self.lacks_pmu.get());
    }

    #[cold]
    #[inline(never)]
    fn move_to(&'a self, cpu: u32) {
        self.local_cpu.set(cpu);
        for class in Class::BOTH {
            let queue = tree::find::<G>(self.tree(class), Key::of_cpu(cpu));
            self.local
                .holder(class)
                .set(queue.map(|queue| queue.holder));
        }
        if let (Some(birth), None) = (self.birth.get(), self.local.sole_queue(Class::Flexible)) {
            for group in G::in_core(self, cpu).filter(|group| group.is_deferred()) {
                self.insert(group)
                    .unwrap_or_else(|fault| group.report(fault));
            }
            let queue = self.local.sole_queue(Class::Flexible);
            queue
                .into_iter()
                .for_each(|queue| self.spread(queue, birth));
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
        let queue = Queue::new(holder, self.lead.get());
        let is_elsewhere = match holder.cpu() {
            None => self.lacks_pmu.get(),
            cpu => cpu != self.last_cpu(),
        };
        queue.set_paused(is_elsewhere && holder.cgroup_cache().is_none());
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
        if group.is_deferred() {
            group.forget();
            return Ok(());
        }
        let queue = self.load_queue_of(group).filter(|_| group.is_linked());
        let queue = queue.ok_or(Fault::Missing)?;
        queue.remove(group);
        group.forget();
        if queue.holder == group {
            self.pass_on(queue)?;
        }
        // The next walk then finds out, but takes the queues one after the other. So a CPU, which
        // can have many, goes on keeping accounts for as long as it has any.
        if group.class() == Class::Flexible && (group.cpu().is_none() || self.flexible.is_empty()) {
            self.contended.set(false);
        }
        Ok(())
    }

    /// Moves a queue out of a holder that has left it, or drops the queue if it is empty.
    #[inline(never)]
    fn pass_on(&'a self, queue: Queue<G>) -> Result<(), Fault> {
        let group = queue.holder;

        // Groups tend to leave oldest or newest first, so an heir at the back seldom passes it on.
        let heir = queue.list().last();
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
        if !group.is_deferred() {
            let queue = self.queue_of(group).filter(|_| group.is_linked());
            queue.ok_or(Fault::Missing)?.review(group);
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
            let members = || queue.groups();
            if members().any(|group| self.queue_of(group) != Some(queue)) {
                return Err(Fault::Cache);
            }
            if !queue.is_sound() || !members().any(|group| group == queue.holder) {
                return Err(Fault::Queue);
            }
            groups = members().fold(groups, |count, _| count.saturating_add(1));
        }
        Ok(groups)
    }
}
