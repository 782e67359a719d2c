// SPDX-License-Identifier: GPL-2.0

//! Indexing the contexts that exist when the module attaches, and checking the result.
//!
//! A context is first met under the run-queue lock. A small one is indexed there and then. A large
//! one is indexed a step at a time by the core's worker, and C schedules it meanwhile.

use super::failure;
use crate::{
    perf::{adoption::Part, context::Context},
    policy::{
        index::{
            group::{Class, Group},
            Fault,
        },
        stat::Stat,
    },
};

/// How many events and groups are indexed with interrupts off.
const STEP: u32 = 256;

/// Whether the module can schedule `ctx`. If not, it soon will.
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
        step(ctx);
        return ctx.is_adopted();
    }
    ctx.count(Stat::ContextsDeferred);
    ctx.request_adoption();
    false
}

/// Indexes a part of `ctx`. Returns whether more is left.
pub(crate) fn step(ctx: Context<'_>) -> bool {
    let more = try_step(ctx);
    failure::check(more.map(drop));
    more == Ok(true)
}

fn try_step(ctx: Context<'_>) -> Result<bool, Fault> {
    if ctx.is_adopted() {
        return Ok(false);
    }
    for _ in 0..STEP {
        match ctx.next_to_adopt()? {
            Some(Part::Event) => {}
            Some(Part::Group(group)) if group.is_linked() => return Err(Fault::Unlocked),
            Some(Part::Group(group)) => group.index().adopt(group, group.core_group_index())?,
            None => {
                ctx.count(Stat::ContextsAdopted);
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Whether a change to `ctx` must be indexed. That never starts an adoption.
#[inline(always)]
pub(crate) fn tracks(ctx: Context<'_>) -> Result<bool, Fault> {
    match ctx.is_adopted() {
        false if ctx.adoption_has_begun() => Err(Fault::Unlocked),
        adopted => Ok(adopted),
    }
}

/// Compares the core's active lists with the states of the groups.
#[cold]
pub(crate) fn verify_active(ctx: Context<'_>) -> Result<(), Fault> {
    let is_sound = ctx.active_lists_are_sound();
    is_sound.then_some(()).ok_or(Fault::Active)
}

/// Compares the indexes of `ctx` with the core's trees, which still hold `leaving` groups more.
#[cold]
pub(crate) fn verify(ctx: Context<'_>, leaving: usize) -> Result<(), Fault> {
    let (mut indexed, mut linked, mut unlinked) = (0usize, 0usize, 0usize);
    for class in Class::BOTH {
        for index in ctx.indexes() {
            indexed = indexed.saturating_add(index.verify(class)?);
        }
        for group in ctx.groups(class).filter(|group| !group.is_deferred()) {
            let tally = if group.is_linked() {
                &mut linked
            } else {
                &mut unlinked
            };
            *tally = tally.saturating_add(1);
        }
    }
    if unlinked != leaving || indexed < linked {
        Err(Fault::Missing)
    } else if indexed > linked {
        Err(Fault::Stray)
    } else {
        verify_active(ctx)
    }
}
