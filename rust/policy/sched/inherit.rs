// SPDX-License-Identifier: GPL-2.0

//! How a new task's groups enter its index, and in which order they take their turns.

use crate::policy::{
    index::{
        group::{Class, Flag, Group},
        Index,
    },
    settings::{Policy, Settings},
};

/// [`Index::insert`] for the usual copy, of which a fork can make thousands. Returns `false` for
/// any other.
///
/// A copy starts with no siblings, no mapping, no time, and zeroes in its node.
#[inline(always)]
pub fn append<'a>(child: impl Group<'a>, settings: Settings) -> bool {
    if defer(child, settings) {
        return true;
    }
    let (index, class) = (child.index(), child.class());
    let cache = index.cache(child.cpu());
    let Some(queue) = cache.and_then(|cache| cache.sole_queue(class)) else {
        return false;
    };
    child.set(Flag::Linked, true);
    child.size.set((!child.is_software()).into());
    child.group_index.set(index.next_group_index());
    queue.list().push(child);
    queue.forget_summary();
    true
}

/// The first case of [`append`]: a group for another CPU is indexed when the child runs there. Most
/// tasks end without having run on most CPUs.
pub fn defer<'a>(child: impl Group<'a>, settings: Settings) -> bool {
    let index = child.index();
    // The core copies one CPU's groups after another's, so this CPU has no flexible queue yet.
    let may_wait =
        child.class() == Class::Flexible && spreads(settings) && index.cache(child.cpu()).is_none();
    if may_wait {
        child.forget();
        child.set(Flag::Deferred, true);
        index.birth.set(Some(0));
    }
    may_wait
}

/// Whether a child's flexible groups start at a point of their own, and not in the parent's order.
fn spreads(settings: Settings) -> bool {
    settings.policy() == Policy::Fair && settings.rotation()
}

/// Whether [`finish`] has a use for [`copy_group_index`]. Pinned groups never move, so they come in
/// order. A change of settings in between costs only the order, or a few turns.
pub fn keeps_order<'a>(child: impl Group<'a>, settings: Settings) -> bool {
    !spreads(settings) && child.class() == Class::Flexible
}

/// Notes the `group_index` of the group that `child` is a copy of, for [`finish`].
pub fn copy_group_index<'a>(child: impl Group<'a>, group_index: u64) {
    // A group that has never run has no use for these.
    child.ran.set((group_index >> u32::BITS) as u32);
    child.rested.set(group_index as u32);
}

fn take_group_index<'a>(child: impl Group<'a>) -> u64 {
    (u64::from(child.ran.take()) << u32::BITS) | u64::from(child.rested.take())
}

/// Puts the queues of a child in order. `birth` counts the tasks of its family.
pub fn finish<'a, G: Group<'a>>(index: &'a Index<'a, G>, settings: Settings, birth: u32) {
    index.birth.set(index.birth.get().map(|_| birth));
    for queue in index.queues(Class::Flexible) {
        if spreads(settings) {
            index.spread(queue, birth);
        } else {
            // In the parent's order, and queue after queue as the core numbers them.
            queue
                .groups()
                .for_each(|group| group.group_index.set(take_group_index(group)));
            queue.list().sort();
            queue
                .groups()
                .for_each(|group| group.group_index.set(index.next_group_index()));
        }
    }
}
