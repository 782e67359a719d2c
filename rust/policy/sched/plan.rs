// SPDX-License-Identifier: GPL-2.0

//! Which groups fit, when events of one kind need one counter between them.

use super::{
    counters::Table,
    ops::{is_empty, occupancy, PmuOps},
    slots::{self, Slots},
};
use crate::policy::index::{
    group::{Class, Group, Kind, Need, State},
    kinds,
};

/// How many kinds a plan tells apart that have no counter yet. Any more count once for each event.
const NEW_KINDS: usize = 8;

/// A [`Table`], and the kinds that have a shared counter in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Plan {
    pub(super) table: Table,
    /// Those that are running already.
    slots: u32,
    /// The others, and then zeroes.
    new: [Kind; NEW_KINDS],
}

/// Whether `group` is on shared counters, or would go on them.
fn shares<'a>(group: impl Group<'a>) -> bool {
    match group.state() {
        State::Active => group.is_subscribed(),
        _ => group.may_share(),
    }
}

impl Plan {
    /// A plan that knows the running `slots`, and has room for nothing else.
    pub(super) fn of_slots(slots: u32) -> Self {
        Self {
            slots,
            ..Self::default()
        }
    }

    /// Adds the enabled events of `group`, which is enabled, if they all fit.
    #[inline(always)]
    pub(super) fn admit<'a, C: PmuOps<'a>>(&mut self, ctx: &C, group: C::Group) -> bool {
        match ctx.slots().filter(|_| shares(group)) {
            Some(slots) => self.admit_kinds(slots, group),
            None => self.table.admit(group),
        }
    }

    #[inline(never)]
    fn admit_kinds<'a>(&mut self, slots: impl Slots, group: impl Group<'a>) -> bool {
        if let Some(need) = group.sole_need() {
            return self.admit_kind(slots, need);
        }
        let before = *self;
        let fits = group.all_needs(false, |need| self.admit_kind(slots, need));
        if !fits {
            *self = before;
        }
        fits
    }

    fn admit_kind(&mut self, slots: impl Slots, need: Need) -> bool {
        if self.has(slots, need) {
            return true;
        }
        if !self.table.take(need.counters) {
            return false;
        }
        if let Some(slot) = slots.find_running(need.kind) {
            self.slots |= slots::bit(slot);
        } else if let Some(unused) = self.new.iter_mut().find(|kind| **kind == 0) {
            *unused = need.kind;
        }
        true
    }

    fn new_kinds(&self) -> impl Iterator<Item = Kind> + '_ {
        self.new.iter().copied().take_while(|&kind| kind != 0)
    }

    fn has(&self, slots: impl Slots, need: Need) -> bool {
        need.count == 0
            || slots.find(self.slots, need.kind).is_some()
            || self.new_kinds().any(|kind| kind == need.kind)
    }

    /// Whether `group` needs counters, but none that the plan does not have.
    pub(super) fn covers<'a>(&self, slots: impl Slots, group: impl Group<'a>) -> bool {
        if let Some(need) = group.sole_need() {
            return need.count != 0 && self.has(slots, need) && shares(group);
        }
        let mut needs_any = false;
        let has = |need: Need| {
            needs_any |= need.count != 0;
            self.has(slots, need)
        };
        shares(group) && group.all_needs(false, has) && needs_any
    }

    /// The [`kinds::bit`] of each of its kinds.
    pub(super) fn kinds(&self, slots: impl Slots) -> u32 {
        let running = slots::each(self.slots).map(|slot| slots.kind(slot));
        (running.chain(self.new_kinds())).fold(0, |bits, kind| bits | kinds::bit(kind))
    }

    /// Takes note that the groups admitted last have gone on.
    pub(super) fn confirm<'a>(&mut self, ctx: &impl PmuOps<'a>) {
        self.slots |= ctx.slots().map_or(0, Slots::live);
    }

    /// Takes back the last [`Self::admit`], which was of `group`.
    #[cold]
    pub(super) fn retract<'a, C: PmuOps<'a>>(&mut self, ctx: &C, group: C::Group) {
        match ctx.slots().is_some() && group.may_share() {
            true => *self = occupants(ctx),
            false => self.table.retract(group),
        }
    }
}

fn on_pmu<'a, C: PmuOps<'a>>(
    ctx: &C,
    class: Class,
) -> impl Iterator<Item = C::Group> + use<'_, 'a, C> {
    ctx.active(class).chain(ctx.rival_active(class))
}

/// The groups that are on the PMU, in either context.
#[inline(never)]
pub(super) fn occupants<'a>(ctx: &impl PmuOps<'a>) -> Plan {
    let mut plan = Plan::default();
    if ctx.active_oncpu() != 0 {
        for class in Class::BOTH {
            for group in on_pmu(ctx, class).filter(|group| !group.is_subscribed()) {
                plan.table.admit(group);
            }
        }
    }
    if let Some(slots) = ctx.slots() {
        plan.slots = slots.live();
        for slot in slots::each(plan.slots) {
            plan.table.take(slots.counters(slot));
        }
    }
    plan
}

/// [`occupants`] as a context arrives. Task after task finds the same groups of the CPU.
#[inline(always)]
pub(super) fn occupants_on_arrival<'a>(ctx: &impl PmuOps<'a>) -> Plan {
    if is_empty(ctx) {
        return Plan::default();
    }
    let is_bare = |&class: &Class| ctx.active(class).next().is_none();
    if !ctx.is_task() || !Class::BOTH.iter().all(is_bare) {
        return occupants(ctx);
    }
    let (state, now) = (ctx.state(), occupancy(ctx));
    if state.found_in.replace(now) != now {
        state.found.set(occupants(ctx).table.outline);
    }
    Plan {
        table: Table::from_outline(state.found.get()),
        ..Plan::of_slots(ctx.slots().map_or(0, Slots::live))
    }
}

/// The pinned groups among the [`occupants`].
pub(super) fn pinned<'a>(ctx: &impl PmuOps<'a>) -> Plan {
    let mut plan = Plan::default();
    on_pmu(ctx, Class::Pinned).for_each(|group| _ = plan.admit(ctx, group));
    plan
}

/// The same as the C core would have them, with a counter for each event.
#[inline(never)]
pub(super) fn pinned_unshared<'a>(ctx: &impl PmuOps<'a>) -> Table {
    let mut table = Table::default();
    on_pmu(ctx, Class::Pinned).for_each(|group| _ = table.admit(group));
    table
}

/// Whether the driver would see fewer pinned events with `group` than it would under the C core.
#[cold]
pub(super) fn involves_sharing<'a, C: PmuOps<'a>>(
    ctx: &C,
    slots: C::Slots,
    group: C::Group,
) -> bool {
    let mut taken = 0;
    let mut is_alone = |need: Need| {
        let slot = slots.find(slots.running() & !taken, need.kind);
        taken |= slot.map_or(0, slots::bit);
        need.count == 0 || slot.is_some()
    };
    let mut subscribers = on_pmu(ctx, Class::Pinned).filter(|other| other.is_subscribed());
    group.may_share() || !subscribers.all(|other| other.all_needs(false, &mut is_alone))
}
