// SPDX-License-Identifier: GPL-2.0

//! The kernel's red-black tree, with its nodes inside group leaders.
//!
//! `kernel::rbtree` allocates each node, which scheduling must not do.

use super::leader::Leader;
use crate::{
    bindings::{self, rb_node, rb_root},
    policy::tree::{Side, Tree},
};
use core::{cell::UnsafeCell, ptr};

/// # Invariants
///
/// Every node is the [`Leader::tree_node`] of a group in the context that the tree belongs to. The
/// index unlinks a group when the core reports that it leaves.
#[derive(Default)]
pub(crate) struct RbTree(UnsafeCell<rb_root>);

fn child_link(node: Leader<'_>, side: Side) -> *mut *mut rb_node {
    let node = node.tree_node();
    // SAFETY: `node` lies within a valid event.
    unsafe {
        match side {
            Side::Left => &raw mut (*node).rb_left,
            Side::Right => &raw mut (*node).rb_right,
        }
    }
}

impl<'a> Tree<Leader<'a>> for RbTree {
    fn root(&self) -> Option<Leader<'a>> {
        // SAFETY: By the invariant, the root is null or a group of the locked context.
        unsafe { Leader::from_tree_node((*self.0.get()).rb_node) }
    }

    fn child(&self, node: Leader<'a>, side: Side) -> Option<Leader<'a>> {
        // SAFETY: `node` is in the tree, so by the invariant so is its child, unless it is null.
        unsafe { Leader::from_tree_node(*child_link(node, side)) }
    }

    fn link(&self, node: Leader<'a>, place: Option<(Leader<'a>, Side)>) {
        let (root, node) = (self.0.get(), node.tree_node());
        let parent = place.map_or(ptr::null_mut(), |(parent, _)| parent.tree_node());
        // SAFETY: The place is vacant and `node` is in no tree. This is `rb_link_node()`, which is
        // inline, and then the rebalancing that must follow it.
        unsafe {
            node.write(rb_node {
                __rb_parent_color: parent as usize,
                ..Default::default()
            });
            *place.map_or(&raw mut (*root).rb_node, |(at, side)| child_link(at, side)) = node;
            bindings::rb_insert_color(node, root);
        }
    }

    fn unlink(&self, node: Leader<'a>) {
        // SAFETY: The index unlinks only the holder of a queue, which is in this tree.
        unsafe { bindings::rb_erase(node.tree_node(), self.0.get()) }
    }

    fn replace(&self, old: Leader<'a>, new: Leader<'a>) {
        // SAFETY: `old` holds a queue in this tree. `new` is another group of that queue, so it
        // has the same key and is in no tree.
        unsafe { bindings::rb_replace_node(old.tree_node(), new.tree_node(), self.0.get()) }
    }
}
