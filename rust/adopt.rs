// SPDX-License-Identifier: GPL-2.0

//! Indexing the contexts that exist when the module attaches, and checking the result.
//!
//! A context is first met under the run-queue lock. A small one is indexed there and then. A large
//! one is indexed a step at a time by the core's worker, and C schedules it meanwhile.

use crate::{
    perf::{
        context::{Context, Part},
        hooks::count,
    },
    policy::{
        group::{Class, Group},
        index::Fault,
        stat::Stat,
    },
};

/// How many events and groups are indexed with interrupts off.
const STEP: u32 = 256;

/// Whether the module can schedule `ctx`. If not, it soon will.
#[inline(always)]
pub(crate) fn ensure(ctx: Context<'_>) -> bool {
    ctx.is_adopted() || first_use(ctx)
}

#[cold]
fn first_use(ctx: Context<'_>) -> bool {
    if ctx.adoption_has_begun() {
        return false;
    }
    // Each event is at most two parts, and one more call finds the end.
    if ctx.event_count() < STEP / 2 {
        return !step(ctx);
    }
    count(ctx, Stat::ContextsDeferred);
    ctx.request_adoption();
    false
}

/// Adopts `ctx`, which has not been met yet, as an empty one if the new group is all it has.
#[cold]
pub(crate) fn with_first_group(ctx: Context<'_>) {
    if ctx.event_count() == 1 {
        ctx.adopt_as_empty();
        count(ctx, Stat::ContextsAdopted);
    }
}

/// Indexes a part of `ctx`. Returns whether more is left.
pub(crate) fn step(ctx: Context<'_>) -> bool {
    if ctx.is_adopted() {
        return false;
    }
    for _ in 0..STEP {
        match ctx.next_to_adopt() {
            Some(Part::Event(event)) => {
                event.forget();
                event.join_side_band();
            }
            Some(Part::Group(group)) => group.index().adopt(group, group.core_ticket()),
            None => {
                count(ctx, Stat::ContextsAdopted);
                return false;
            }
        }
    }
    true
}

/// Whether an event that enters or leaves `ctx` must be indexed. That never starts an adoption.
#[inline(always)]
pub(crate) fn tracks(ctx: Context<'_>) -> Result<bool, Fault> {
    match ctx.is_adopted() {
        false if ctx.adoption_has_begun() => Err(Fault::Unlocked),
        adopted => Ok(adopted),
    }
}

/// Compares the indexes of `ctx` with the core's trees, which still hold `leaving` groups more.
#[cold]
pub(crate) fn verify(ctx: Context<'_>, leaving: usize) -> Result<(), Fault> {
    let (mut indexed, mut linked, mut unlinked) = (0usize, 0usize, 0usize);
    for class in Class::BOTH {
        for index in ctx.indexes() {
            indexed = indexed.wrapping_add(index.verify(class)?);
        }
        for group in ctx.groups(class) {
            let tally = if group.is_linked() {
                &mut linked
            } else {
                &mut unlinked
            };
            *tally = tally.wrapping_add(1);
        }
    }
    if unlinked != leaving || indexed < linked {
        Err(Fault::Missing)
    } else if indexed > linked {
        Err(Fault::Stray)
    } else {
        Ok(())
    }
}
