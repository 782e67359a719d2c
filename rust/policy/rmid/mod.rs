// SPDX-License-Identifier: GPL-2.0

//! The RMID pool: which RMID each CPU carries, and whose bytes it counts.
//!
//! The hardware keeps one set of counters per RMID *and L3 domain*, so each [`Domain`] has a pool
//! of its own. A CPU carries one RMID however many events are active on it. An RMID therefore
//! belongs to a set of events, its *owners*, and every byte it counts goes to all of them. That
//! is how a task, its cgroup, the cgroup's parent and the CPU are measured at once.
//!
//! The events of a CPU change in batches: any number of [`Domain::add`] and [`Domain::del`], then
//! one [`Domain::commit`], which picks the RMID. An RMID that no CPU carries keeps its owners,
//! and goes on crediting them with late traffic, until it is recycled.
//!
//! | File        | Job                                                   |
//! | ----------- | ----------------------------------------------------- |
//! | `interface` | The types and traits that the kernel's side sees      |
//! | `meter`     | From raw counter readings to bytes                    |
//! | `pool`      | The RMIDs, their states and their order of reuse      |
//! | `domain`    | The entry points                                      |
//! | `assign`    | Putting a CPU on an RMID, and crediting its events    |
//! | `leases`    | Taking turns when there are fewer RMIDs than CPUs     |
//! | `occupancy` | RMIDs that stay with their target, and limbo          |

mod assign;
mod domain;
mod interface;
mod leases;
mod meter;
mod occupancy;
mod pool;
mod set;

pub use domain::{CpuIndex, Domain};
pub use interface::*;
