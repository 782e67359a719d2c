// SPDX-License-Identifier: GPL-2.0

//! Groups, cgroups and a tree that stand in for the kernel's.

use policy::{
    group::{Class, Group, Node, Shape, State},
    index::{Home, Index},
    stat::Stat,
    tree::{Side, Tree},
};
use std::{cell::Cell, ops::Deref, ptr};

/// The parent of each cgroup. 0 is the root.
pub const PARENTS: [Option<usize>; 6] = [None, Some(0), Some(1), Some(1), Some(0), Some(2)];

pub fn ancestry(cgroup: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(cgroup), |&cgroup| PARENTS[cgroup])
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
    let masks: Vec<u8> = groups
        .flat_map(|g| vec![g.counters; g.size.into()])
        .collect();
    // Hall's condition. Each set of counters that matters is a union of some of the masks.
    let mut unions = vec![0u8];
    for mask in &masks {
        unions.extend(unions.clone().iter().map(|union| union | mask));
        unions.sort_unstable();
        unions.dedup();
    }
    let within = |set: u8| masks.iter().filter(|&mask| mask & !set == 0).count();
    unions
        .into_iter()
        .all(|set| within(set) <= set.count_ones() as usize)
}

pub struct Event {
    pub spec: Spec,
    pub id: usize,
    pub index: &'static Index<'static, Fake>,
    pub home: Option<&'static Home<'static, Fake>>,
    pub clock: &'static Cell<u64>,
    pub state: Cell<State>,
    pub mapped: Cell<bool>,
    pub enabled: Cell<u64>,
    pub running: Cell<u64>,
    pub node: Node<Fake>,
    pub children: [Cell<Option<Fake>>; 2],
}

#[derive(Clone, Copy)]
pub struct Fake(pub &'static Event);

pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Fake {
    pub fn new(
        spec: Spec,
        id: usize,
        index: &'static Index<'static, Fake>,
        home: Option<&'static Home<'static, Fake>>,
        clock: &'static Cell<u64>,
    ) -> Self {
        Self(leak(Event {
            spec,
            id,
            index,
            home,
            clock,
            state: Cell::new(State::Inactive),
            mapped: Cell::default(),
            enabled: Cell::default(),
            running: Cell::default(),
            node: Node::default(),
            children: Default::default(),
        }))
    }

    pub fn share(self) -> f64 {
        self.running() as f64 / self.enabled() as f64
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

    fn cgroup_home(self) -> Option<&'static Home<'static, Self>> {
        self.0.home
    }

    fn same_cgroup(self, other: Self) -> bool {
        self.cgroup_id() == other.cgroup_id()
    }

    fn state(self) -> State {
        self.0.state.get()
    }

    fn shape(self) -> Shape {
        let Spec {
            size,
            counters,
            kind,
            ..
        } = self.0.spec;
        let word = (kind << 16) | (u32::from(size) << 8) | u32::from(counters);
        Shape {
            size,
            is_plain: true,
            signature: word
                .wrapping_mul(0x9e37_79b9)
                .rotate_left(13)
                .wrapping_mul(0x85eb_ca6b),
        }
    }

    fn is_exclusive(self) -> bool {
        self.0.spec.exclusive
    }

    fn is_mapped(self) -> bool {
        self.0.mapped.get()
    }

    fn is_software(self) -> bool {
        self.0.spec.size == 0
    }

    fn can_replace(self, from: Self) -> Result<(), Stat> {
        let (new, old) = (self.0.spec, from.0.spec);
        let in_cgroups = self.cgroup_id() != 0 && from.cgroup_id() != 0;
        if !in_cgroups || new.sampling || old.sampling || new.exclusive || new.size == 0 {
            return Err(Stat::RefusedUnsupported);
        }
        let alike = Spec {
            target: old.target,
            ..new
        } == old;
        alike.then_some(()).ok_or(Stat::RefusedNoTwin)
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

/// A search tree that, like the kernel's, changes shape behind the index's back.
#[derive(Default)]
pub struct PlainTree(Cell<Option<Fake>>);

fn link_to(link: &Cell<Option<Fake>>, node: Fake) -> Option<&Cell<Option<Fake>>> {
    match link.get()? {
        here if here == node => Some(link),
        here => here
            .0
            .children
            .iter()
            .find_map(|child| link_to(child, node)),
    }
}

impl Tree<Fake> for PlainTree {
    fn root(&self) -> Option<Fake> {
        self.0.get()
    }

    fn child(&self, node: Fake, side: Side) -> Option<Fake> {
        node.0.children[side as usize].get()
    }

    fn link(&self, node: Fake, place: Option<(Fake, Side)>) {
        assert!(link_to(&self.0, node).is_none(), "linked twice");
        node.0.children.iter().for_each(|child| child.set(None));
        let link = place.map_or(&self.0, |(parent, side)| &parent.0.children[side as usize]);
        assert!(link.replace(Some(node)).is_none(), "the place was taken");

        let (root, side) = (self.0.get().unwrap(), node.0.id % 2);
        if let Some(child) = root.0.children[side].get() {
            root.0.children[side].set(child.0.children[1 - side].replace(Some(root)));
            self.0.set(Some(child));
        }
    }

    fn unlink(&self, node: Fake) {
        let mut link = link_to(&self.0, node).expect("not in the tree");
        link.set(node.0.children[0].get());
        while let Some(next) = link.get() {
            link = &next.0.children[1];
        }
        link.set(node.0.children[1].get());
    }

    fn replace(&self, old: Fake, new: Fake) {
        link_to(&self.0, old)
            .expect("not in the tree")
            .set(Some(new));
        for (to, from) in new.0.children.iter().zip(&old.0.children) {
            to.set(from.take());
        }
    }
}
