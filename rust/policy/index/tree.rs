// SPDX-License-Identifier: GPL-2.0

//! The search tree of queues: one node for each CPU and cgroup that has groups.

use super::{group::Group, queue::Queue, Fault};
use core::iter;

/// A search tree of groups, each of which has another [`Key`].
pub trait Tree<G> {
    fn is_empty(&self) -> bool;
    /// The first group whose key is `wanted`, which must hold for all later keys too.
    fn first(&self, wanted: impl Fn(Key) -> bool) -> Option<G>;
    /// Fails if the key is taken.
    fn link(&self, group: G) -> Result<(), Fault>;
    /// Fails unless `group` is in the tree.
    fn unlink(&self, group: G) -> Result<(), Fault>;
    /// Fails unless `old` is in the tree, and `new` is another group with its key.
    fn replace(&self, old: G, new: G) -> Result<(), Fault>;
}

/// Sorts as the C core does: any CPU before CPU 0, and no cgroup before the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub(crate) cpu: Option<u32>,
    pub(crate) cgroup: u64,
}

impl Key {
    pub(crate) fn of_cpu(cpu: u32) -> Self {
        Self {
            cpu: Some(cpu),
            cgroup: 0,
        }
    }

    pub fn of<'a>(group: impl Group<'a>) -> Self {
        Self {
            cpu: group.cpu(),
            cgroup: group.cgroup_id(),
        }
    }
}

/// The first queue of `cpu`, whatever its cgroup.
pub(crate) fn first_of<'a, G: Group<'a>>(tree: &G::Tree, cpu: Option<u32>) -> Option<Queue<G>> {
    let first = tree.first(|key| key.cpu >= cpu);
    first
        .filter(|holder| holder.cpu() == cpu)
        .map(Queue::held_by)
}

#[inline(never)]
pub(crate) fn find<'a, G: Group<'a>>(tree: &G::Tree, key: Key) -> Option<Queue<G>> {
    let first = tree.first(|other| other >= key);
    first
        .filter(|&holder| Key::of(holder) == key)
        .map(Queue::held_by)
}

/// Every queue, in the order of the keys.
pub(crate) fn queues<'a, G: Group<'a>>(tree: &'a G::Tree) -> impl Iterator<Item = Queue<G>> + 'a {
    let holders = iter::successors(tree.first(|_| true), move |&holder| {
        let key = Key::of(holder);
        tree.first(|other| other > key)
    });
    holders.map(Queue::held_by)
}
