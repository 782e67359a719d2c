// SPDX-License-Identifier: GPL-2.0

//! The tree, the first-event cache and inheritance, against plain lists.

use crate::{
    fake::{leak, Fake, Spec, Target},
    machine::Machine,
    strategies::{any_group, seeded},
};
use policy::{
    index::group::{Class, Group},
    index::{Fault, Index},
    sched::inherit,
    settings::{Key, Settings},
};
use proptest::{collection::vec, prelude::*};

type FakeIndex = &'static Index<'static, Fake>;

fn order(index: FakeIndex, class: Class) -> Vec<usize> {
    let queues = index.queues(class);
    queues
        .flat_map(|queue| queue.groups().map(|g| g.0.id).collect::<Vec<_>>())
        .collect()
}

/// A child's index of any-CPU groups whose parents have `group indexes`.
fn child(parents: &[u64], settings: Settings, birth: u32) -> FakeIndex {
    let index = leak(Index::default());
    for (id, &group_index) in parents.iter().enumerate() {
        let group = Fake::new(
            Spec::new(Target::Task(None), 1),
            id,
            index,
            leak(Machine::default()),
        );
        group.0.mapped.set(id % 3 == 0);
        if id % 3 == 0 {
            index.insert(group).unwrap();
        } else {
            assert!(inherit::append(group, settings));
        }
        if inherit::keeps_order(group, settings) {
            inherit::copy_group_index(group, group_index);
        }
        assert_eq!(index.verify(Class::Flexible), Ok(id + 1));
    }
    inherit::finish(index, settings, birth);
    assert_eq!(index.verify(Class::Flexible), Ok(parents.len()));
    index
}

#[test]
fn a_childs_groups_for_one_cpu_are_indexed_when_it_needs_them() {
    let (index, settings) = (leak(Index::default()), Settings::default());
    let make = |id, cpu| {
        let spec = Spec::new(Target::Task(Some(cpu)), 1);
        Fake::new(spec, id, index, leak(Machine::default()))
    };
    let groups: Vec<_> = (0..12).map(|id| make(id, id as u32 / 4)).collect();
    assert!(groups.iter().all(|&group| inherit::append(group, settings)));
    inherit::finish(index, settings, 1);
    assert_eq!(index.update(groups[0]), Ok(()));
    assert_eq!(index.remove(groups[5]), Ok(()));
    assert_eq!(index.verify(Class::Flexible), Ok(0));

    // The groups that were there precede a new one, and start at a point of their own.
    index.insert(make(12, 1)).unwrap();
    assert_eq!(order(index, Class::Flexible), [6, 7, 4, 12]);
    assert_eq!(index.verify(Class::Flexible), Ok(4));
    assert!(groups[..4]
        .iter()
        .chain(&groups[8..])
        .all(|group| group.is_deferred()));
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Three PMUs share the cgroups' caches, and any group may leave, the cached one included.
    #[test]
    fn holds_what_a_sorted_list_holds(
        steps in vec((any_group(), 0..3usize, proptest::option::weighted(0.4, 0..99usize)), 1..150)
    ) {
        let indexes: [FakeIndex; 3] = [(); 3].map(|()| leak(Index::default()));
        let machine = leak(Machine::default());
        let mut list: Vec<Fake> = Vec::new();
        for (id, (spec, pmu, victim)) in steps.into_iter().enumerate() {
            if let Some(victim) = victim.and_then(|victim| victim.checked_rem(list.len())) {
                let group = list.remove(victim);
                prop_assert_eq!(group.index().remove(group), Ok(()));
                prop_assert_eq!(group.index().remove(group), Err(Fault::Missing));
            } else {
                let group = Fake::new(spec, id, indexes[pmu], machine);
                indexes[pmu].insert(group).unwrap();
                list.push(group);
            }
            for (index, class) in indexes.iter().flat_map(|&i| Class::BOTH.map(|c| (i, c))) {
                let mut expected = list.clone();
                expected.retain(|group| group.is_in(index) && group.class() == class);
                expected.sort_by_key(|group| (group.cpu(), group.cgroup_id()));
                prop_assert_eq!(index.verify(class), Ok(expected.len()));
                let ids: Vec<_> = expected.iter().map(|group| group.0.id).collect();
                prop_assert_eq!(order(index, class), ids);
            }
        }
    }

    #[test]
    fn a_child_under_stock_has_its_parents_order(
        parents in Just((1..30u64).map(|n| n << 29).collect::<Vec<_>>()).prop_shuffle()
    ) {
        let stock = Settings::default().with(Key::Policy, b"stock").unwrap();
        let mut expected: Vec<_> = (0..parents.len()).collect();
        expected.sort_by_key(|&id| parents[id]);
        prop_assert_eq!(order(child(&parents, stock, 0), Class::Flexible), expected);
    }

    /// Each child lives for one window of six. Every `stride`th is of the kind that matters.
    #[test]
    fn brief_children_under_fair_cover_all_groups(first in any::<u32>(), stride in 1..4u32) {
        let mut windows = [0; 60];
        for birth in (0..100).map(|n| first.wrapping_add(n * stride)) {
            let index = child(&[0; 60], Settings::default(), birth);
            order(index, Class::Flexible)[..6].iter().for_each(|&id| windows[id] += 1);
        }
        prop_assert!(windows.iter().all(|count| (7..=13).contains(count)), "{:?}", windows);
    }
}
