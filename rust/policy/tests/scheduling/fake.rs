// SPDX-License-Identifier: GPL-2.0

//! Events, cgroups and a tree that stand in for the kernel's.

use policy::{
    index::group::{Class, Group, Node, Shape, State},
    index::tree::{Key, Tree},
    index::{Cache, Fault, Index},
};
use std::{
    cell::{Cell, RefCell},
    fmt, iter,
    ops::Deref,
    ptr,
};

/// The parent of each cgroup. 0 is the root.
pub const PARENTS: [Option<usize>; 6] = [None, Some(0), Some(1), Some(1), Some(0), Some(2)];

pub fn ancestry(cgroup: usize) -> impl Iterator<Item = usize> {
    iter::successors(Some(cgroup), |&cgroup| PARENTS[cgroup])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Bound to a CPU, or not.
    Task(Option<u32>),
    Cpu,
    Cgroup(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spec {
    pub target: Target,
    /// Zero for a group of software events.
    pub size: u8,
    /// The counters that its events can use.
    pub counters: u8,
    /// Which events it has.
    pub kind: u32,
    pub pinned: bool,
    pub exclusive: bool,
    pub sampling: bool,
    /// `PERF_EV_CAP_SIBLING`: its siblings cannot count without their leader.
    pub needs_leader: bool,
}

impl Spec {
    pub fn new(target: Target, size: u8) -> Self {
        Self {
            target,
            size,
            counters: 0x3f,
            kind: 0,
            pinned: false,
            exclusive: false,
            sampling: false,
            needs_leader: false,
        }
    }

    /// One more event for a group that was opened with this.
    pub fn sibling(self) -> Self {
        Self {
            size: 1,
            pinned: false,
            exclusive: false,
            ..self
        }
    }

    pub fn is_task(&self) -> bool {
        matches!(self.target, Target::Task(_))
    }

    pub fn runs_in(&self, cpu: u32, cgroup: usize) -> bool {
        match self.target {
            Target::Task(bound) => bound.is_none_or(|bound| bound == cpu),
            Target::Cpu => true,
            Target::Cgroup(own) => ancestry(cgroup).any(|running| running == own),
        }
    }
}

/// Whether each event of `groups` can have a counter of its own.
pub fn fits(groups: impl Iterator<Item = Spec>) -> bool {
    /// Finds a counter in `mask`, moving other events if need be. `users` has each one's mask.
    fn assign(users: &mut [u8; 8], mask: u8, tried: &mut u8) -> bool {
        (0..8).any(|counter| {
            if ((mask & !*tried) >> counter) & 1 == 0 {
                return false;
            }
            *tried |= 1 << counter;
            let free = users[counter] == 0 || assign(users, users[counter], tried);
            if free {
                users[counter] = mask;
            }
            free
        })
    }
    let mut users = [0; 8];
    groups
        .flat_map(|group| iter::repeat_n(group.counters, group.size.into()))
        .all(|mask| assign(&mut users, mask, &mut 0))
}

/// A `perf_event`, be it a leader or a sibling.
pub struct Event {
    /// What it was opened with. A leader's `size` is that of its group at the time.
    pub spec: Spec,
    pub id: usize,
    pub index: &'static Index<'static, Fake>,
    pub cache: Option<&'static Cache<'static, Fake>>,
    pub clock: &'static Cell<u64>,
    pub state: Cell<State>,
    pub pending_disable: Cell<bool>,
    pub throttled: Cell<bool>,
    pub mapped: Cell<bool>,
    /// `None` in a leader.
    pub leader: Cell<Option<Fake>>,
    pub siblings: RefCell<Vec<Fake>>,
    /// It lost its leader while it was off the PMU, and has not been on since.
    pub promoted: Cell<bool>,
    /// It was refused while only pinned groups held counters, and has not been on since.
    pub refused_alone: Cell<bool>,
    pub group_caps: Cell<Caps>,
    /// The group's place in the C core's order.
    pub group_index: Cell<u64>,
    pub enabled: Cell<u64>,
    pub running: Cell<u64>,
    /// Nanoseconds enabled since it last counted, and the most that this has been.
    pub wait: Cell<u64>,
    pub longest_wait: Cell<u64>,
    pub node: Node<Fake>,
}

/// `PERF_EV_CAP_*`. A group has those that all its members had, past ones included.
#[derive(Clone, Copy)]
pub struct Caps {
    pub software: bool,
    pub handover: bool,
}

#[derive(Clone, Copy)]
pub struct Fake(pub &'static Event);

pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Fake {
    /// An enabled event that is a group of its own.
    pub fn new(
        spec: Spec,
        id: usize,
        index: &'static Index<'static, Fake>,
        cache: Option<&'static Cache<'static, Fake>>,
        clock: &'static Cell<u64>,
    ) -> Self {
        Self(leak(Event {
            spec,
            id,
            index,
            cache,
            clock,
            state: Cell::new(State::Inactive),
            pending_disable: Cell::default(),
            throttled: Cell::default(),
            mapped: Cell::default(),
            leader: Cell::default(),
            siblings: RefCell::default(),
            promoted: Cell::default(),
            refused_alone: Cell::default(),
            group_caps: Cell::new(Caps {
                software: spec.size == 0,
                handover: spec.size != 0 && !spec.sampling,
            }),
            group_index: Cell::default(),
            enabled: Cell::default(),
            running: Cell::default(),
            wait: Cell::default(),
            longest_wait: Cell::default(),
            node: Node::default(),
        }))
    }

    pub fn share(self) -> f64 {
        self.running() as f64 / self.enabled() as f64
    }

    pub fn leader(self) -> Self {
        self.0.leader.get().unwrap_or(self)
    }

    pub fn is_leader(self) -> bool {
        self.0.leader.get().is_none()
    }

    /// The leader, and then its siblings.
    pub fn members(self) -> impl Iterator<Item = Self> {
        let siblings = (0..).map_while(move |n| self.0.siblings.borrow().get(n).copied());
        iter::once(self).chain(siblings)
    }

    pub fn is_hardware(self) -> bool {
        self.0.spec.size != 0
    }

    /// What this one event asks of the PMU.
    pub fn need(self) -> Spec {
        Spec {
            size: self.is_hardware().into(),
            ..self.0.spec
        }
    }

    /// What the enabled members of this group ask of the PMU.
    pub fn needs(self) -> impl Iterator<Item = Spec> {
        let enabled = self.members().filter(|event| event.state() != State::Off);
        enabled.map(Self::need)
    }

    /// The attributes that must be equal for one event to take another's counter.
    pub fn request(self) -> [u32; 4] {
        let spec = self.need();
        [
            spec.kind,
            spec.counters.into(),
            spec.size.into(),
            spec.sampling.into(),
        ]
    }
}

impl fmt::Debug for Fake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "event {} ({:?})", self.0.id, self.state())
    }
}

impl PartialEq for Fake {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Fake {}

impl Deref for Fake {
    type Target = Node<Self>;

    fn deref(&self) -> &Node<Self> {
        &self.0.node
    }
}

impl Group<'static> for Fake {
    type Tree = PlainTree;

    fn index(self) -> &'static Index<'static, Self> {
        self.0.index
    }

    fn is_in(self, index: &Index<'static, Self>) -> bool {
        ptr::eq(self.0.index, index)
    }

    fn class(self) -> Class {
        Class::BOTH[usize::from(!self.0.spec.pinned)]
    }

    fn cpu(self) -> Option<u32> {
        match self.0.spec.target {
            Target::Task(cpu) => cpu,
            _ => Some(0),
        }
    }

    fn cgroup_id(self) -> u64 {
        match self.0.spec.target {
            Target::Cgroup(cgroup) => cgroup as u64 + 1,
            _ => 0,
        }
    }

    fn cgroup_cache(self) -> Option<&'static Cache<'static, Self>> {
        self.0.cache
    }

    fn same_cgroup(self, other: Self) -> bool {
        self.cgroup_id() == other.cgroup_id()
    }

    fn report(self, fault: Fault) {
        panic!("{}", fault.name());
    }

    fn state(self) -> State {
        self.0.state.get()
    }

    fn shape(self) -> Shape {
        let mix = |hash: u32, word: u32| (hash.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b9);
        Shape {
            size: self.members().map(|event| event.need().size).sum(),
            // Only the groups of cgroups have twins.
            signature: match self.cgroup_id() {
                0 => 0,
                _ => self.members().flat_map(Self::request).fold(1, mix),
            },
        }
    }

    fn is_exclusive(self) -> bool {
        self.0.spec.exclusive
    }

    fn is_mapped(self) -> bool {
        self.0.mapped.get()
    }

    fn is_software(self) -> bool {
        self.0.group_caps.get().software
    }

    fn clock(self) -> u64 {
        self.0.clock.get()
    }

    fn enabled(self) -> u64 {
        self.0.enabled.get()
    }

    fn running(self) -> u64 {
        self.0.running.get()
    }
}

/// A sorted list that stands in for the red-black tree.
#[derive(Default)]
pub struct PlainTree(RefCell<Vec<Fake>>);

impl PlainTree {
    fn search(&self, group: Fake) -> Result<usize, usize> {
        let groups = self.0.borrow();
        groups.binary_search_by_key(&Key::of(group), |&other| Key::of(other))
    }

    fn place_of(&self, group: Fake) -> Result<usize, Fault> {
        let place = self.search(group).ok();
        let place = place.filter(|&place| self.0.borrow()[place] == group);
        place.ok_or(Fault::Tree)
    }
}

impl Tree<Fake> for PlainTree {
    fn first(&self, wanted: impl Fn(Key) -> bool) -> Option<Fake> {
        let groups = self.0.borrow();
        let place = groups.partition_point(|&group| !wanted(Key::of(group)));
        groups.get(place).copied()
    }

    fn link(&self, group: Fake) -> Result<(), Fault> {
        let place = self.search(group).err().ok_or(Fault::Tree)?;
        self.0.borrow_mut().insert(place, group);
        Ok(())
    }

    fn unlink(&self, group: Fake) -> Result<(), Fault> {
        let place = self.place_of(group)?;
        self.0.borrow_mut().remove(place);
        Ok(())
    }

    fn replace(&self, old: Fake, new: Fake) -> Result<(), Fault> {
        if old == new || Key::of(old) != Key::of(new) {
            return Err(Fault::Tree);
        }
        let place = self.place_of(old)?;
        self.0.borrow_mut()[place] = new;
        Ok(())
    }
}
