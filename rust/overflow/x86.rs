// SPDX-License-Identifier: GPL-2.0

//! The x86 hook: picks the handler for this CPU's PMU, or declines.
//!
//! The hook sees every local NMI. What it returns decides whether the kernel swallows the next
//! NMI or reports it as unknown, so each handler counts causes exactly as its C twin does.

mod amd;
mod intel;
mod legacy;
mod msr;
mod pmu;

use kernel::error::{code::ENODEV, to_result, Result};
use kernel::ffi::{c_int, c_uint};

use self::pmu::Pmu;
use super::event::Regs;
use super::{count_decline, IrqsOff};
use crate::bindings;
use crate::overflow::Stat;

/// The facilities that are left to C. A decline is counted under the first one in use.
const DECLINES: [(c_uint, Stat); 6] = [
    (bindings::X86_PMI_USES_PEBS, Stat::DeclinedPebs),
    (bindings::X86_PMI_USES_BRANCHES, Stat::DeclinedBranches),
    (bindings::X86_PMI_USES_BTS, Stat::DeclinedBts),
    (bindings::X86_PMI_USES_TOPDOWN, Stat::DeclinedTopdown),
    (bindings::X86_PMI_USES_ACR, Stat::DeclinedAcr),
    (bindings::X86_PMI_USES_CHECKPOINT, Stat::DeclinedCheckpoint),
];

static HOOKS: bindings::x86_pmi_hooks = bindings::x86_pmi_hooks {
    version: bindings::X86_PMI_HOOKS_VERSION,
    handle_irq: Some(handle_irq),
};

/// Rust handles overflows for as long as this lives.
///
/// # Invariants
///
/// [`HOOKS`] is registered if `attached` is set.
pub(crate) struct Registration {
    attached: bool,
}

impl Registration {
    /// Attaches to every CPU's PMU. On a machine without one there is nothing to do.
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: `HOOKS` is static, and `drop()` unregisters it before the module goes.
        match to_result(unsafe { bindings::x86_pmi_register_hooks(&HOOKS) }) {
            // INVARIANT: The call succeeded.
            Ok(()) => Ok(Self { attached: true }),
            Err(ENODEV) => Ok(Self { attached: false }),
            Err(error) => Err(error),
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if self.attached {
            // SAFETY: Registered, by the invariant.
            unsafe { bindings::x86_pmi_unregister_hooks(&HOOKS) };
        }
    }
}

/// # Safety
///
/// Called only as `x86_pmi_hooks::handle_irq`.
unsafe extern "C" fn handle_irq(
    desc: *const bindings::x86_pmi_desc,
    uses: c_uint,
    regs: *mut bindings::pt_regs,
) -> c_int {
    // SAFETY: This is an NMI, and the value does not leave it.
    let irqs_off = unsafe { IrqsOff::new() };
    if uses != 0 {
        return decline(irqs_off, uses);
    }
    // SAFETY: These are the hook's arguments, and no special facility is in use.
    let (pmu, regs) = unsafe { (Pmu::new(desc), Regs::new(regs)) };

    match pmu.kind() {
        bindings::X86_PMI_KIND_INTEL_V2 => intel::handle(pmu, regs),
        bindings::X86_PMI_KIND_AMD_V2 => pmu.claim_late_nmi(amd::handle(pmu, regs)),
        bindings::X86_PMI_KIND_INTEL_V1 if legacy::supports(pmu) => legacy::handle(pmu, regs),
        bindings::X86_PMI_KIND_AMD_V1 if legacy::supports(pmu) => {
            pmu.claim_late_nmi(legacy::handle(pmu, regs))
        }
        _ => decline(irqs_off, 0),
    }
}

/// Leaves the NMI to C because of a facility in `uses`, or else because of the kind of PMU.
#[cold]
fn decline(irqs_off: IrqsOff<'_>, uses: c_uint) -> c_int {
    let reason = DECLINES.iter().find(|(facility, _)| uses & facility != 0);
    let reason = reason.map_or(Stat::DeclinedPmu, |&(_, stat)| stat);
    count_decline(irqs_off, reason);
    bindings::X86_PMI_DECLINED
}

/// The mask of the one bit `index`, or no bit if a register has none such.
const fn bit(index: u32) -> u64 {
    if index < u64::BITS {
        1 << index
    } else {
        0
    }
}

/// The number of causes in `mask`. The kernel is built without `POPCNT`, and there is seldom more
/// than one.
fn count_causes(mask: u64) -> c_int {
    if mask & mask.saturating_sub(1) == 0 {
        (mask != 0).into()
    } else {
        count_several(mask)
    }
}

#[cold]
fn count_several(mask: u64) -> c_int {
    mask.count_ones() as c_int
}
