// SPDX-License-Identifier: GPL-2.0

//! The search tree of queues: one node for each CPU and cgroup that has groups.

use super::{group::Group, queue::Queue};
use core::iter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// The links of an intrusive binary tree that keeps itself balanced.
pub trait Tree<G> {
    fn root(&self) -> Option<G>;
    fn child(&self, node: G, side: Side) -> Option<G>;
    /// Puts `node` in the vacant place below a parent, or at the root of an empty tree.
    fn link(&self, node: G, place: Option<(G, Side)>);
    fn unlink(&self, node: G);
    fn replace(&self, old: G, new: G);
}

/// Sorts as the C core does: any CPU before CPU 0, and no cgroup before the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) cpu: Option<u32>,
    pub(super) cgroup: u64,
}

impl Key {
    pub(super) fn of<'a>(group: impl Group<'a>) -> Self {
        Self {
            cpu: group.cpu(),
            cgroup: group.cgroup_id(),
        }
    }
}

/// The first queue whose key is `wanted`, and the vacant place before it. `wanted` must hold for
/// all later keys too.
fn search<'a, G: Group<'a>>(
    tree: &G::Tree,
    wanted: impl Fn(Key) -> bool,
) -> (Option<Queue<G>>, Option<(G, Side)>) {
    let (mut found, mut place, mut at) = (None, None, tree.root());
    while let Some(node) = at {
        let mut side = Side::Right;
        if wanted(Key::of(node)) {
            (found, side) = (Some(Queue(node)), Side::Left);
        }
        (place, at) = (Some((node, side)), tree.child(node, side));
    }
    (found, place)
}

/// The first queue of `cpu`, whatever its cgroup.
pub(super) fn first_of<'a, G: Group<'a>>(tree: &G::Tree, cpu: Option<u32>) -> Option<Queue<G>> {
    search::<G>(tree, |key| key.cpu >= cpu)
        .0
        .filter(|queue| queue.0.cpu() == cpu)
}

#[inline(never)]
pub(super) fn find<'a, G: Group<'a>>(tree: &G::Tree, key: Key) -> Option<Queue<G>> {
    search::<G>(tree, |other| other >= key)
        .0
        .filter(|queue| Key::of(queue.0) == key)
}

/// Adds a queue whose key is not in the tree.
pub(super) fn insert<'a, G: Group<'a>>(tree: &G::Tree, queue: Queue<G>) {
    let key = Key::of(queue.0);
    tree.link(queue.0, search(tree, |other| other >= key).1);
}

/// Every queue, in the order of the keys.
pub(super) fn queues<'a, G: Group<'a>>(tree: &'a G::Tree) -> impl Iterator<Item = Queue<G>> + 'a {
    iter::successors(search(tree, |_| true).0, move |queue: &Queue<G>| {
        let key = Key::of(queue.0);
        search(tree, |other| other > key).0
    })
}
