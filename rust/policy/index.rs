// SPDX-License-Identifier: GPL-2.0

//! The groups of one PMU context: a tree of queues for each class, and caches in front of it.
//!
//! Scheduling finds its queues in [`Home`]s. The tree is searched only when a task has moved to
//! another CPU, when another CPU's groups change, or when a queue is created.

use super::{
    group::{self, Class, Flag, Group, State},
    merge::Cursor,
    named::named_enum,
    queue::{needs_watching, Queue},
    status::Status,
    tree::{self, Key, Tree},
};
use core::{cell::Cell, iter};

named_enum! {
    /// An inconsistency, after which the index must not be used.
    pub enum Fault {
        Missing => "a group is missing from the index",
        Stray => "the index holds a group that the core does not",
        Tree => "the group tree is out of order",
        Cache => "the first-event cache differs from the tree",
        Queue => "a queue is corrupt",
        Unlocked => "a context changed while it was being indexed",
        Active => "an active list differs from the states of the groups",
    }
}

/// The first-event cache of a cgroup, a CPU or "any CPU". All zeroes is an empty one.
pub struct Home<'a, G> {
    /// For each class, a list of queues with one entry per PMU.
    pinned: Cell<Option<G>>,
    flexible: Cell<Option<G>>,
    pub(super) cursor: Cursor<'a, G>,
}

impl<G> Default for Home<'_, G> {
    fn default() -> Self {
        Self {
            pinned: Cell::new(None),
            flexible: Cell::new(None),
            cursor: Cursor::default(),
        }
    }
}

impl<'a, G: Group<'a>> Home<'a, G> {
    #[inline(always)]
    fn list(&self, class: Class) -> &Cell<Option<G>> {
        match class {
            Class::Pinned => &self.pinned,
            Class::Flexible => &self.flexible,
        }
    }

    #[inline(always)]
    fn holders(&self, class: Class) -> impl Iterator<Item = G> + 'a {
        iter::successors(self.list(class).get(), |holder| holder.head.next.get())
    }

    #[inline(always)]
    pub(super) fn queue(&self, index: &Index<'a, G>, class: Class) -> Option<Queue<G>> {
        let mut at = self.list(class).get()?;
        while !at.is_in(index) {
            at = at.head.next.get()?;
        }
        Some(Queue(at))
    }

    /// Makes whatever points to the holder `old` point to `new`.
    fn redirect(&self, old: G, new: Option<G>) {
        let mut holders = self.holders(old.class());
        match holders.find(|holder| holder.head.next.get() == Some(old)) {
            Some(before) => before.head.next.set(new),
            None => self.list(old.class()).set(new),
        }
    }
}

/// The policies' storage in a PMU context. All zeroes is an empty one.
///
/// # Invariants
///
/// A group is reachable from here, from a cgroup's [`Home`] or from another group only between
/// [`Self::adopt`] and [`Self::remove`]. The handles that are stored meanwhile outlive the hook
/// that made them, so the kernel's memory safety rests on this: the index is trusted code.
pub struct Index<'a, G: Group<'a>> {
    pinned: G::Tree,
    flexible: G::Tree,
    any_cpu: Home<'a, G>,
    /// The queues without a cgroup of the CPU on which the context last ran or changed.
    local: Home<'a, G>,
    /// One more than the number of that CPU.
    local_cpu: Cell<u32>,
    /// One more than the number of the CPU on which it last ran.
    last_cpu: Cell<u32>,
    last_ticket: Cell<u64>,
    /// Whether any flexible group has had to wait.
    pub(super) contended: Cell<bool>,
    /// A group may have become ready without a walk since the last cgroup switch.
    pub(super) unsettled: Cell<bool>,
    /// How many events were on the PMU after `fair` last chose a window.
    pub(super) planned: Cell<u8>,
    /// What held up the last walk that left groups waiting.
    pub(super) obstacle: Cell<Status>,
}

impl<'a, G: Group<'a, Tree: Default>> Default for Index<'a, G> {
    fn default() -> Self {
        Self {
            pinned: G::Tree::default(),
            flexible: G::Tree::default(),
            any_cpu: Home::default(),
            local: Home::default(),
            local_cpu: Cell::new(0),
            last_cpu: Cell::new(0),
            last_ticket: Cell::new(0),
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

    #[inline(always)]
    pub(super) fn next_ticket(&self) -> u64 {
        self.last_ticket.set(self.last_ticket.get().wrapping_add(1));
        self.last_ticket.get()
    }

    /// Makes sure that `ticket` is not given out again.
    pub(super) fn reserve(&self, ticket: u64) {
        self.last_ticket.set(self.last_ticket.get().max(ticket));
    }

    #[inline(always)]
    pub(super) fn any_cpu(&self, class: Class) -> Option<(&Home<'a, G>, Queue<G>)> {
        Some((&self.any_cpu, Queue(self.any_cpu.list(class).get()?)))
    }

    /// The queue without a cgroup of the CPU that was last passed to [`Self::move_to`].
    #[inline(always)]
    pub(super) fn local(&self, class: Class) -> Option<(&Home<'a, G>, Queue<G>)> {
        Some((&self.local, Queue(self.local.list(class).get()?)))
    }

    /// The CPU on which the context last ran.
    pub fn last_cpu(&self) -> Option<u32> {
        self.last_cpu.get().checked_sub(1)
    }

    #[inline(always)]
    pub(super) fn runs_on(&self, cpu: u32) {
        self.last_cpu.set(cpu.wrapping_add(1));
    }

    #[inline(always)]
    pub(super) fn is_on(&self, cpu: u32) -> bool {
        self.local_cpu.get() == cpu.wrapping_add(1)
    }

    #[cold]
    #[inline(never)]
    pub(super) fn move_to(&self, cpu: u32) {
        self.local_cpu.set(cpu.wrapping_add(1));
        let key = Key {
            cpu: Some(cpu),
            cgroup: 0,
        };
        for class in Class::BOTH {
            let queue = tree::find::<G>(self.tree(class), key);
            self.local.list(class).set(queue.map(|queue| queue.0));
        }
    }

    /// The cache that knows the queue of `group`, if one does.
    #[inline(always)]
    fn home_of(&'a self, group: G) -> Option<&'a Home<'a, G>> {
        match group.cpu() {
            None => Some(&self.any_cpu),
            Some(cpu) => group
                .cgroup_home()
                .or(self.is_on(cpu).then_some(&self.local)),
        }
    }

    #[inline(always)]
    pub(super) fn queue_of(&'a self, group: G) -> Option<Queue<G>> {
        match self.home_of(group) {
            Some(home) => home.queue(self, group.class()),
            None => tree::find(self.tree(group.class()), Key::of(group)),
        }
    }

    /// [`Self::queue_of`] for a group that comes or goes. In a fork or an exit those of one CPU
    /// follow each other, so the tree is searched once for all of them.
    #[inline(always)]
    fn turn_to(&'a self, group: G) -> Option<Queue<G>> {
        let class = group.class();
        let Some(cpu) = group.cpu() else {
            return Some(self.any_cpu(class)?.1);
        };
        if let Some(home) = group.cgroup_home() {
            return home.queue(self, class);
        }
        if !self.is_on(cpu) {
            self.move_to(cpu);
        }
        Some(self.local(class)?.1)
    }

    /// Adds `group` at the back of its queue.
    #[inline(always)]
    pub fn insert(&'a self, group: G) -> Result<(), Fault> {
        self.adopt(group, self.next_ticket())
    }

    /// Adds `group` with the ticket that it has in the C core. Those of one queue must come in
    /// order, and before any call to [`Self::insert`].
    #[inline(always)]
    pub fn adopt(&'a self, group: G, ticket: u64) -> Result<(), Fault> {
        self.reserve(ticket);
        group::reset(group);
        group.ticket.set(ticket);
        let queue = self.turn_to(group);
        queue
            .map_or_else(|| self.create_queue(group), Ok)?
            .push(group);
        Ok(())
    }

    #[inline(never)]
    fn create_queue(&'a self, holder: G) -> Result<Queue<G>, Fault> {
        self.tree(holder.class()).link(holder)?;
        let queue = Queue::new(holder);
        if let Some(home) = self.home_of(holder) {
            holder
                .head
                .next
                .set(home.list(holder.class()).replace(Some(holder)));
        }
        Ok(queue)
    }

    #[inline(always)]
    pub fn remove(&'a self, group: G) -> Result<(), Fault> {
        let queue = self.turn_to(group).filter(|_| group.is_linked());
        let queue = queue.ok_or(Fault::Missing)?;
        queue.remove(group);
        group.forget();
        if queue.0 == group {
            self.pass_on(queue)?;
        }
        Ok(())
    }

    /// Moves a queue out of a holder that has left it, or drops the queue if it is empty.
    #[inline(never)]
    fn pass_on(&'a self, queue: Queue<G>) -> Result<(), Fault> {
        let group = queue.0;

        // Groups tend to leave oldest or newest first, so an heir at the back seldom passes it on.
        let heir = queue.ready().last().or(queue.parked().last());
        if let Some(home) = self.home_of(group) {
            home.redirect(group, heir.or(group.head.next.get()));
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
            group.ticket.set(self.next_ticket());
            queue.push(group);
        }
        Ok(())
    }

    /// Checks the tree, the caches and every queue of `class`, and counts the groups.
    pub fn verify(&'a self, class: Class) -> Result<usize, Fault> {
        let mut groups: usize = 0;
        for queue in self.queues(class) {
            if tree::find(self.tree(class), Key::of(queue.0)) != Some(queue) {
                return Err(Fault::Tree);
            }
            let members = || queue.ready().iter().chain(queue.parked().iter());
            if members().any(|group| self.queue_of(group) != Some(queue)) {
                return Err(Fault::Cache);
            }
            if !is_sound(queue) || !members().any(|group| group == queue.0) {
                return Err(Fault::Queue);
            }
            groups = groups.wrapping_add(members().fold(0, |n, _| n.wrapping_add(1)));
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
        && digest == queue.0.head.digest.get()
        && parked.iter().all(|g| g.is(Flag::Parked) && g.state() == State::Off)
        && ready.iter().filter(|g| g.is(Flag::Watched)).eq(watched.iter())
        // A mapping is reported only after it has been made.
        && ready.iter().all(|g| g.is(Flag::Watched) || !needs_watching(g) || g.is_mapped())
}
