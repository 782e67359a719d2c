// SPDX-License-Identifier: GPL-2.0

//! An event group, as the policies see it.

use super::{
    list::Link,
    queue::{Mark, QueueHead},
    tree::Tree,
    Cache, Fault, Index,
};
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

/// Equal in events that can share a counter, and zero in all others.
pub type Kind = u64;

/// What one hardware event needs, as its driver says. The default is a driver that says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Need {
    /// The counters that it can use, with those that serve few events the highest.
    pub counters: u32,
    /// How many of them it takes: 0, 1 or 2.
    pub count: u8,
    /// Nothing else decides whether it fits.
    pub is_certain: bool,
    pub kind: Kind,
}

/// A handle on a group leader, valid for `'a`.
pub trait Group<'a>: Copy + Eq + Deref<Target = Node<Self>> + 'a {
    type Tree: Tree<Self>;
    /// A handle on one of its events.
    type Member: Copy;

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
    /// Whether a cgroup switch has just stopped the group's cgroup, or an earlier one did.
    fn cgroup_has_left(self) -> bool;
    /// The flexible groups that the C core has for `cpu` in the PMU context of `index`, in order.
    fn in_core(index: &'a Index<'a, Self>, cpu: u32) -> impl Iterator<Item = Self>;
    /// Reports what cannot happen in a sound index, for those who have no way to return it.
    fn report(self, fault: Fault);

    fn state(self) -> State;
    /// How many of its members are hardware events, enabled or not.
    fn count_hardware(self) -> u8;
    /// Whether `holds` for the need of each hardware member that is enabled, or `even_if_off`.
    fn all_needs(self, even_if_off: bool, holds: impl FnMut(Need) -> bool) -> bool;
    /// Each hardware member that is enabled, and its need.
    fn needs(self) -> impl Iterator<Item = (Self::Member, Need)>;
    /// The leader itself.
    fn as_member(self) -> Self::Member;
    /// The need of a group that has no other member than its leader.
    fn sole_need(self) -> Option<Need>;
    /// Whether it has hardware members, and each of them can share a counter.
    fn may_share(self) -> bool;
    /// A cheap guess at [`Self::may_share`].
    fn looks_shareable(self) -> bool;
    /// Whether it is active on shared counters.
    fn is_subscribed(self) -> bool;
    /// Whether it is subscribed, and stays so while its cgroup does not run.
    fn is_resident(self) -> bool;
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
    /// For how much of its clock's time it has not been enabled, up to now.
    fn disabled(self) -> u64;
    /// Keeps the members that sample at a frequency from taking a wait of `ns` for a long period.
    fn discount_wait(self, ns: u64);
}

/// Facts that the policies note about a group.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// It is in an index.
    Linked = 1 << 0,
    /// It is a child's copy for one CPU, and is indexed when the child first runs there.
    Deferred = 1 << 1,
    /// It found no room although only pinned groups were on the PMU.
    Blocked = 1 << 2,
    /// The driver refused it although nothing was on the PMU.
    Unfit = 1 << 3,
    /// For the switch in progress, to tell the groups that stay on the PMU from those that leave.
    Marked = 1 << 4,
    /// It may have run, or been off, since it was last charged.
    Touched = 1 << 5,
    /// It has waited for so long that it precedes those with more credit.
    Overdue = 1 << 6,
    /// It had the first offer in this turn, in vain, and held up others that only the driver knows.
    Declined = 1 << 7,
}

/// The policies' storage in a group leader. All zeroes is a group that is in no index.
pub struct Node<G> {
    /// In use in the one group that stands for its queue in the tree.
    pub(crate) head: QueueHead<G>,
    pub(crate) link: Link<G>,
    /// Its place in the order of the C core, which is that of the lists under `stock`.
    pub(crate) group_index: Cell<u64>,
    /// What it has been charged, against the `earned` of its queue.
    pub(crate) spent: Cell<Coarse>,
    /// Its running time, and its time disabled, when it was last charged.
    pub(crate) ran: Cell<Coarse>,
    pub(crate) rested: Cell<Coarse>,
    /// The `competed` of its queue when its last turn ended.
    pub(crate) served_at: Cell<Coarse>,
    /// Its total waiting time in ns when it last went on the PMU, and the time since in which its
    /// task ran elsewhere. While its queue is paused, this is less the clock at which that began.
    waited: Cell<u64>,
    longest_wait: Cell<u64>,
    /// A [`super::kinds::bit`] for each of its kinds, while its queue has a summary.
    pub(crate) kinds: Cell<u32>,
    pub(crate) size: Cell<u8>,
    flags: Cell<u8>,
}

impl<G> Default for Node<G> {
    fn default() -> Self {
        Self {
            head: QueueHead::default(),
            link: Link::default(),
            group_index: Cell::new(0),
            spent: Cell::new(0),
            ran: Cell::new(0),
            rested: Cell::new(0),
            served_at: Cell::new(0),
            waited: Cell::new(0),
            longest_wait: Cell::new(0),
            kinds: Cell::new(0),
            size: Cell::new(0),
            flags: Cell::new(0),
        }
    }
}

impl<G> Node<G> {
    pub(crate) fn is(&self, flag: Flag) -> bool {
        self.flags.get() & flag as u8 != 0
    }

    pub(crate) fn set(&self, flag: Flag, on: bool) {
        let others = self.flags.get() & !(flag as u8);
        self.flags
            .set(if on { others | flag as u8 } else { others });
    }

    pub fn is_linked(&self) -> bool {
        self.is(Flag::Linked)
    }

    pub fn is_deferred(&self) -> bool {
        self.is(Flag::Deferred)
    }

    /// Forgets whatever an earlier index left here.
    pub fn forget(&self) {
        self.flags.set(0);
    }

    /// How many of its members are hardware events, enabled or not.
    pub fn size(&self) -> u8 {
        self.size.get()
    }

    pub fn group_index(&self) -> u64 {
        self.group_index.get()
    }
}

fn waited<'a>(group: impl Group<'a>) -> u64 {
    group.enabled().wrapping_sub(group.running())
}

/// Starts the bookkeeping of a group that enters an index.
pub(crate) fn reset<'a>(group: impl Group<'a>) {
    group.flags.set(Flag::Linked as u8);
    group.ran.set(coarse(group.running()));
    group.rested.set(coarse(group.disabled()));
    group.waited.set(waited(group));
    group.longest_wait.set(0);
}

/// Leaves the time for which its queue is paused out of the group's wait, and of its time disabled.
pub(super) fn set_paused<'a>(group: impl Group<'a>, paused: bool) {
    let (waited, clock) = (group.waited.get(), group.clock());
    let (rested, disabled) = (group.rested.get(), coarse(group.disabled()));
    let (waited, rested) = match paused {
        true => (waited.wrapping_sub(clock), rested.wrapping_sub(disabled)),
        false => (waited.wrapping_add(clock), rested.wrapping_add(disabled)),
    };
    group.waited.set(waited);
    group.rested.set(rested);
}

/// Records that `group` has just gone on the PMU. Returns for how many ns it has waited, if at all.
#[inline(always)]
pub(crate) fn end_wait<'a>(group: impl Group<'a>) -> Option<u64> {
    let now = waited(group);
    (now != group.waited.get()).then(|| {
        let wait = wait_less(group, 0);
        group.longest_wait.set(group.longest_wait.get().max(wait));
        group.waited.set(now);
        group.set(Flag::Blocked, false);
        group.set(Flag::Unfit, false);
        wait
    })
}

fn wait_less<'a>(group: impl Group<'a>, excused: u64) -> u64 {
    let start = group.waited.get().wrapping_add(excused);
    // A driver may move time from one total to the other, which must not read as a long wait.
    (waited(group).wrapping_sub(start) as i64).max(0) as u64
}

/// For how many ns `group` has waited since it was last on the PMU, while it could have run.
pub(crate) fn current_wait<'a>(group: impl Group<'a>) -> u64 {
    group.index().queue_of(group).map_or(0, |queue| {
        let is_paused = queue.is(Mark::Paused);
        wait_less(group, if is_paused { group.clock() } else { 0 })
    })
}

/// The longest that `group` has waited at a stretch, in ns, the current wait included.
pub fn longest_wait<'a>(group: impl Group<'a>) -> u64 {
    group.longest_wait.get().max(current_wait(group))
}

/// Keeps credit and waits with their groups when the core has exchanged the groups' times.
pub fn times_swapped<'a, G: Group<'a>>(a: G, b: G) {
    for (group, old) in [(a, b), (b, a)] {
        let shift = |cell: &Cell<Coarse>, to: Coarse, from: Coarse| {
            cell.set(cell.get().wrapping_add(to).wrapping_sub(from));
        };
        shift(&group.ran, coarse(group.running()), coarse(old.running()));
        shift(
            &group.rested,
            coarse(old.enabled()),
            coarse(group.enabled()),
        );
        let gained = waited(group).wrapping_sub(waited(old));
        group.waited.set(group.waited.get().wrapping_add(gained));
    }
}
