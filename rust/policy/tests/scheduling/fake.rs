// SPDX-License-Identifier: GPL-2.0

//! Events, cgroups and a tree that stand in for the kernel's.

use crate::machine::Machine;
use policy::{
    index::group::{Class, Group, Kind, Need, Node, State},
    index::tree::{Key, Tree},
    index::{Cache, Fault, Index},
};
use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    fmt, iter,
    ops::Deref,
    ptr,
};

/// The parent of each cgroup. 0 is the root.
pub const PARENTS: [Option<usize>; 6] = [None, Some(0), Some(1), Some(1), Some(0), Some(2)];

pub fn ancestry(cgroup: usize) -> impl Iterator<Item = usize> + Clone {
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
    /// Each event takes an even counter and the next.
    pub paired: bool,
    /// Its events also need what only the driver knows of.
    pub needs_register: bool,
    /// What its first event counts, and the others count the next kinds. Zero is unlike all others.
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
            paired: false,
            needs_register: false,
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

/// A `perf_event`, be it a leader or a sibling.
pub struct Event {
    /// What it was opened with. A leader's `size` is that of its group at the time.
    pub spec: Spec,
    pub id: usize,
    pub index: &'static Index<'static, Fake>,
    pub machine: &'static Machine,
    /// The registers that it programs.
    pub kind: Cell<Kind>,
    pub subscribed: Cell<bool>,
    pub resident: Cell<bool>,
    pub state: Cell<State>,
    pub pending_disable: Cell<bool>,
    pub throttled: Cell<bool>,
    pub mapped: Cell<bool>,
    /// `None` in a leader.
    pub leader: Cell<Option<Fake>>,
    pub siblings: RefCell<Vec<Fake>>,
    /// It lost its leader while it was off the PMU, and has not been on since.
    pub promoted: Cell<bool>,
    /// `PERF_EV_CAP_SOFTWARE` of the group: all its members had it, past ones included.
    pub is_software: Cell<bool>,
    /// The group's place in the C core's order.
    pub group_index: Cell<u64>,
    pub enabled: Cell<u64>,
    pub running: Cell<u64>,
    /// Nanoseconds enabled while its task or cgroup ran where it may count.
    pub competed: Cell<u64>,
    /// Nanoseconds of that, with room beside the groups of higher priority, since it last counted, and the most that this has been.
    pub wait: Cell<u64>,
    pub longest_wait: Cell<u64>,
    pub node: Node<Fake>,
}

#[derive(Clone, Copy)]
pub struct Fake(pub &'static Event);

thread_local! {
    /// The events that were made for each index, which stand in for the core's tree.
    static CREATED: RefCell<HashMap<usize, Vec<Fake>>> = RefCell::default();
}

pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Fake {
    /// An enabled event that is a group of its own.
    pub fn new(
        spec: Spec,
        id: usize,
        index: &'static Index<'static, Fake>,
        machine: &'static Machine,
    ) -> Self {
        let event = Self(leak(Event {
            spec,
            id,
            index,
            machine,
            kind: Cell::new(match spec.kind {
                0 => ((id as u64) << 32) | (1 << 31),
                kind => (u64::from(kind) << 8) | u64::from(spec.counters),
            }),
            subscribed: Cell::default(),
            resident: Cell::default(),
            state: Cell::new(State::Inactive),
            pending_disable: Cell::default(),
            throttled: Cell::default(),
            mapped: Cell::default(),
            leader: Cell::default(),
            siblings: RefCell::default(),
            promoted: Cell::default(),
            is_software: Cell::new(spec.size == 0),
            group_index: Cell::default(),
            enabled: Cell::default(),
            running: Cell::default(),
            competed: Cell::default(),
            wait: Cell::default(),
            longest_wait: Cell::default(),
            node: Node::default(),
        }));
        CREATED.with_borrow_mut(|all| {
            all.entry(ptr::from_ref(index).addr())
                .or_default()
                .push(event)
        });
        event
    }

    pub fn share(self) -> f64 {
        self.running() as f64 / self.0.competed.get() as f64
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

    /// What the core makes of the driver's answer.
    pub fn kind(self) -> Kind {
        let (spec, need) = (self.0.spec, self.0.machine.driver.describe(self.need()));
        let is_plain =
            self.is_hardware() && !spec.sampling && !spec.exclusive && !spec.needs_leader;
        match is_plain && need.count == 1 && need.is_certain {
            true => self.0.kind.get(),
            false => 0,
        }
    }

    fn describe(self) -> Need {
        Need {
            kind: self.kind(),
            ..self.0.machine.driver.describe(self.need())
        }
    }

    pub fn cgroup(self) -> Option<usize> {
        match self.0.spec.target {
            Target::Cgroup(cgroup) => Some(cgroup),
            _ => None,
        }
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
    type Member = Self;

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
        Some(self.0.machine.cache(self.cgroup()?))
    }

    fn cgroup_has_left(self) -> bool {
        let running = ancestry(self.0.machine.cgroup.get());
        self.cgroup()
            .is_some_and(|own| !{ running }.any(|cgroup| cgroup == own))
    }

    fn in_core(index: &'static Index<'static, Self>, cpu: u32) -> impl Iterator<Item = Self> {
        let all = CREATED.with_borrow(|all| all[&ptr::from_ref(index).addr()].clone());
        let groups = all
            .into_iter()
            .filter(move |event| event.cpu() == Some(cpu));
        groups.filter(|event| event.is_leader() && event.class() == Class::Flexible)
    }

    fn report(self, fault: Fault) {
        panic!("{}", fault.name());
    }

    fn state(self) -> State {
        self.0.state.get()
    }

    fn count_hardware(self) -> u8 {
        self.members().map(|event| event.need().size).sum()
    }

    fn all_needs(self, even_if_off: bool, holds: impl FnMut(Need) -> bool) -> bool {
        let members = self.members().filter(|event| event.is_hardware());
        let members = members.filter(|event| even_if_off || event.state() != State::Off);
        members.map(Self::describe).all(holds)
    }

    fn needs(self) -> impl Iterator<Item = (Self, Need)> {
        let members = self.members().filter(|event| event.is_hardware());
        let members = members.filter(|event| event.state() != State::Off);
        members.map(|event| (event, event.describe()))
    }

    fn as_member(self) -> Self {
        self
    }

    fn sole_need(self) -> Option<Need> {
        (self.is_hardware() && self.members().count() == 1).then(|| self.describe())
    }

    fn may_share(self) -> bool {
        let may_share = |event: Self| match event.is_hardware() {
            true => event.kind() != 0 && !event.is_mapped(),
            false => !event.0.spec.sampling,
        };
        self.count_hardware() != 0 && !self.is_exclusive() && self.members().all(may_share)
    }

    fn looks_shareable(self) -> bool {
        self.kind() != 0
    }

    fn is_subscribed(self) -> bool {
        self.0.subscribed.get()
    }

    fn is_resident(self) -> bool {
        self.0.resident.get()
    }

    fn is_exclusive(self) -> bool {
        self.0.spec.exclusive
    }

    fn is_mapped(self) -> bool {
        self.0.mapped.get()
    }

    fn is_software(self) -> bool {
        self.0.is_software.get()
    }

    fn clock(self) -> u64 {
        let machine = self.0.machine;
        let of_context = &machine.context(self.0.spec.is_task()).clock;
        let clock = self.cgroup().map(|cgroup| machine.cgroup_clock(cgroup));
        clock.unwrap_or(of_context).get()
    }

    fn enabled(self) -> u64 {
        self.0.enabled.get()
    }

    fn running(self) -> u64 {
        self.0.running.get()
    }

    fn disabled(self) -> u64 {
        self.clock() - self.enabled()
    }

    fn discount_wait(self, ns: u64) {
        // Each migration can add a rounding error of a microsecond.
        assert!(ns <= self.enabled() - self.running() + 200_000);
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
    fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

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
