// SPDX-License-Identifier: GPL-2.0

//! An event group, as the policies see it.

use super::{list::Link, queue::QueueHead, tree::Tree, Cache, Fault, Index};
use core::{cell::Cell, ops::Deref};

/// A time in units of 1,024 ns. It wraps, so only differences mean anything.
pub type Coarse = u32;

/// The nanoseconds in one unit of [`Coarse`].
pub const COARSE_NS: u64 = 1024;

pub fn coarse(ns: u64) -> Coarse {
    (ns / COARSE_NS) as Coarse
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Pinned,
    Flexible,
}

impl Class {
    pub const BOTH: [Self; 2] = [Self::Pinned, Self::Flexible];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Disabled, in error or gone.
    Off = -1,
    Inactive = 0,
    Active = 1,
}

/// What a group's members ask of the PMU.
#[derive(Clone, Copy)]
pub struct Shape {
    /// How many of them need a counter.
    pub size: u8,
    /// A hash of what they count: groups that differ in it are not twins.
    pub signature: u32,
}

/// A handle on a group leader, valid for `'a`.
pub trait Group<'a>: Copy + Eq + Deref<Target = Node<Self>> + 'a {
    type Tree: Tree<Self>;

    /// The index of the group's PMU context.
    fn index(self) -> &'a Index<'a, Self>;
    fn is_in(self, index: &Index<'a, Self>) -> bool;
    fn class(self) -> Class;
    /// `None` if the group follows its task to any CPU.
    fn cpu(self) -> Option<u32>;
    /// Zero without a cgroup.
    fn cgroup_id(self) -> u64;
    /// The cache of the group's cgroup on the group's CPU.
    fn cgroup_cache(self) -> Option<&'a Cache<'a, Self>>;
    fn same_cgroup(self, other: Self) -> bool;
    /// Reports what cannot happen in a sound index, for those who have no way to return it.
    fn report(self, fault: Fault);

    fn state(self) -> State;
    fn shape(self) -> Shape;
    fn is_exclusive(self) -> bool;
    fn is_mapped(self) -> bool;
    /// Whether the C core takes the group for pure software. A group of size zero may not be.
    fn is_software(self) -> bool;

    /// The clock of the group's task, cgroup or CPU, in ns. It stops while that does not run.
    fn clock(self) -> u64;
    /// Nanoseconds enabled, up to the last change of state.
    fn enabled(self) -> u64;
    /// Nanoseconds on the PMU, up to the last change of state.
    fn running(self) -> u64;
}

/// Facts that the policies note about a group.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// It is in an index.
    Linked = 1 << 0,
    /// It is off, and in the queue's parked list instead of the ready one.
    Parked = 1 << 1,
    /// It is in the queue's watched list too.
    Watched = 1 << 2,
    /// It failed to fit although no flexible group was on the PMU.
    Unfit = 1 << 3,
    /// It fitted after one no larger had failed, so it can use a counter that others cannot.
    Lucky = 1 << 4,
    /// It last ran out of turn, to take over a counter.
    Followed = 1 << 5,
    /// The cgroup switch in progress keeps it on the PMU.
    Kept = 1 << 6,
    /// It has been on the PMU since it last went to the back, so its turn may be over.
    Ran = 1 << 7,
    /// It has had to wait since it last went to the back.
    Waited = 1 << 8,
    /// A group behind it may have gone on the PMU.
    Passed = 1 << 9,
}

/// The policies' storage in a group leader. All zeroes is a group that is in no index.
pub struct Node<G> {
    /// In use in the one group that stands for its queue in the tree.
    pub(crate) head: QueueHead<G>,
    /// In the ready or the parked list.
    pub(crate) order: Link<G>,
    pub(crate) watch: Link<G>,
    /// Rises along each list. `stock` merges queues by it.
    pub(crate) group_index: Cell<u64>,
    /// The group's clock when it got its `group_index`. `fair` merges queues by the time since.
    pub(crate) queued_at: Cell<Coarse>,
    /// The running time at which its current turn began.
    pub(crate) turn_start: Cell<Coarse>,
    /// Its total waiting time when it last went on the PMU.
    waited: Cell<Coarse>,
    longest_wait: Cell<Coarse>,
    pub(crate) signature: Cell<u32>,
    pub(crate) size: Cell<u8>,
    /// With this many events on the PMU, the group is known not to fit.
    pub(crate) misfit_at: Cell<u8>,
    flags: Cell<u16>,
}

/// The `misfit_at` of a group that has not failed.
pub(crate) const UNKNOWN: u8 = u8::MAX;

impl<G> Default for Node<G> {
    fn default() -> Self {
        Self {
            head: QueueHead::default(),
            order: Link::default(),
            watch: Link::default(),
            group_index: Cell::new(0),
            queued_at: Cell::new(0),
            turn_start: Cell::new(0),
            waited: Cell::new(0),
            longest_wait: Cell::new(0),
            signature: Cell::new(0),
            size: Cell::new(0),
            misfit_at: Cell::new(0),
            flags: Cell::new(0),
        }
    }
}

impl<G> Node<G> {
    pub(crate) fn is(&self, flag: Flag) -> bool {
        self.flags.get() & flag as u16 != 0
    }

    pub(crate) fn set(&self, flag: Flag, on: bool) {
        let others = self.flags.get() & !(flag as u16);
        self.flags
            .set(if on { others | flag as u16 } else { others });
    }

    pub fn is_linked(&self) -> bool {
        self.is(Flag::Linked)
    }

    /// Forgets whatever an earlier index left here.
    pub fn forget(&self) {
        self.flags.set(0);
    }

    pub fn group_index(&self) -> u64 {
        self.group_index.get()
    }
}

fn waited<'a>(group: impl Group<'a>) -> Coarse {
    coarse(group.enabled().wrapping_sub(group.running()))
}

/// Starts the bookkeeping of a group that enters an index.
pub(crate) fn reset<'a>(group: impl Group<'a>) {
    group.flags.set(Flag::Linked as u16 | Flag::Ran as u16);
    group.turn_start.set(coarse(group.running()));
    group.waited.set(waited(group));
    group.longest_wait.set(0);
}

/// Records that `group` has just gone on the PMU.
#[inline(always)]
pub(crate) fn end_wait<'a>(group: impl Group<'a>) {
    let now = waited(group);
    group.set(Flag::Ran, true);
    if now != group.waited.get() {
        group.set(Flag::Waited, true);
        group.longest_wait.set(longest_wait(group));
        group.waited.set(now);
    }
}

/// The longest that `group` has waited at a stretch, the current wait included.
pub fn longest_wait<'a>(group: impl Group<'a>) -> Coarse {
    let current = waited(group).wrapping_sub(group.waited.get());
    // A driver may move time from one total to the other, which must not read as a long wait.
    let current = if (current as i32) < 0 { 0 } else { current };
    group.longest_wait.get().max(current)
}

/// Keeps turns and waits with their groups when the core has exchanged the groups' times.
pub fn times_swapped<'a, G: Group<'a>>(a: G, b: G) {
    for (group, old) in [(a, b), (b, a)] {
        let shift = |cell: &Cell<Coarse>, to: Coarse, from: Coarse| {
            cell.set(cell.get().wrapping_add(to).wrapping_sub(from));
        };
        shift(
            &group.turn_start,
            coarse(group.running()),
            coarse(old.running()),
        );
        shift(&group.waited, waited(group), waited(old));
    }
}
