// SPDX-License-Identifier: GPL-2.0

//! The kernel's red-black tree, with its nodes inside group leaders.
//!
//! `kernel::rbtree` allocates each node, which scheduling must not do.

use super::leader::Leader;
use crate::{
    bindings::{self, rb_node, rb_root},
    policy::{
        index::group::Group,
        index::tree::{Key, Tree},
        index::Fault,
    },
};
use core::{cell::UnsafeCell, ptr};

/// # Invariants
///
/// Every node is the [`Leader::tree_node`] of a group whose index has this tree for its class, and
/// no two have the same [`Key`]. That no group stays here after it has left its context is an
/// invariant of [`Leader`].
#[derive(Default)]
pub(crate) struct RbTree(UnsafeCell<rb_root>);

/// Where a search has ended.
struct Search<'a> {
    /// The first group whose key is wanted.
    found: Option<Leader<'a>>,
    /// The vacant link just before that group, and the node that has it.
    link: *mut *mut rb_node,
    parent: *mut rb_node,
}

impl RbTree {
    /// Follows only the tree's own links: those of a group that is not in it may be stale.
    fn search<'a>(&self, wanted: impl Fn(Key) -> bool) -> Search<'a> {
        let mut search = Search {
            found: None,
            // SAFETY: The root is valid.
            link: unsafe { &raw mut (*self.0.get()).rb_node },
            parent: ptr::null_mut(),
        };
        // SAFETY: The link is the root's or a node's. By the invariant it is null or leads to a
        // group of the context, whose lock is held while a reference to the tree exists.
        while let Some(group) = unsafe { Leader::from_tree_node(*search.link) } {
            search.parent = group.tree_node();
            let is_wanted = wanted(Key::of(group));
            if is_wanted {
                search.found = Some(group);
            }
            // SAFETY: The node lies within a valid event.
            search.link = unsafe {
                match is_wanted {
                    true => &raw mut (*search.parent).rb_left,
                    false => &raw mut (*search.parent).rb_right,
                }
            };
        }
        search
    }

    /// Searches for the key of `group`, which no other tree can hold.
    #[inline(never)]
    fn locate<'a>(&self, group: Leader<'a>) -> Result<Search<'a>, Fault> {
        if !ptr::eq(group.index().tree(group.class()), self) {
            return Err(Fault::Tree);
        }
        let key = Key::of(group);
        let mut search = self.search(|other| other >= key);
        search.found = search.found.filter(|&found| Key::of(found) == key);
        Ok(search)
    }
}

impl<'a> Tree<Leader<'a>> for RbTree {
    fn is_empty(&self) -> bool {
        // SAFETY: The context's lock guards the tree.
        unsafe { (*self.0.get()).rb_node.is_null() }
    }

    fn first(&self, wanted: impl Fn(Key) -> bool) -> Option<Leader<'a>> {
        self.search(wanted).found
    }

    fn link(&self, group: Leader<'a>) -> Result<(), Fault> {
        let place = self.locate(group)?;
        if place.found.is_some() {
            return Err(Fault::Tree);
        }
        let node = group.tree_node();
        // SAFETY: The link is vacant, and `group` is in no tree since its key is not in this one.
        // This is `rb_link_node()`, which is inline, and then the rebalancing that must follow it.
        unsafe {
            node.write(rb_node {
                __rb_parent_color: place.parent as usize,
                ..Default::default()
            });
            *place.link = node;
            bindings::rb_insert_color(node, self.0.get());
        }
        Ok(())
    }

    fn unlink(&self, group: Leader<'a>) -> Result<(), Fault> {
        if self.locate(group)?.found != Some(group) {
            return Err(Fault::Tree);
        }
        // SAFETY: The search has found the node in this tree.
        unsafe { bindings::rb_erase(group.tree_node(), self.0.get()) };
        Ok(())
    }

    fn replace(&self, old: Leader<'a>, new: Leader<'a>) -> Result<(), Fault> {
        if old == new || self.locate(new)?.found != Some(old) {
            return Err(Fault::Tree);
        }
        // SAFETY: `old` is the one node that has the key of `new`, so `new` is in no tree.
        unsafe { bindings::rb_replace_node(old.tree_node(), new.tree_node(), self.0.get()) };
        Ok(())
    }
}
