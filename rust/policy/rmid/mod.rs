// SPDX-License-Identifier: GPL-2.0

//! The RMID pool: which RMID each CPU carries, and whose bytes it counts.
//!
//! The hardware keeps one set of counters per RMID *and L3 domain*, so each [`Domain`] has a pool
//! of its own. A CPU carries one RMID however many events are active on it. An RMID therefore
//! belongs to a *target*, a set of [`Owner`]s that are active together, and every byte it counts
//! goes to all of them. It stays with its target while that does not run, so late traffic finds its
//! cause and a switch need read no counter.
//!
//! The owners of a [`Cpu`] change in batches: any number of [`Cpu::add`] and [`Cpu::del`], then one
//! [`Cpu::commit`]. That takes the domain's lock only if the target has no RMID.
//!
//! | File        | Job                                                   |
//! | ----------- | ----------------------------------------------------- |
//! | `interface` | The types and traits that the kernel's side sees      |
//! | `cpu`       | The entry points of a switch                          |
//! | `domain`    | The other entry points                                |
//! | `directory` | Finding and carrying a target's RMID without a lock   |
//! | `pool`      | What the lock guards: each RMID's owners, the queues  |
//! | `target`    | The owners that are active together                   |
//! | `place`     | Choosing the RMID for a target that has none          |
//! | `assign`    | Giving an RMID to owners, and taking it from them     |
//! | `sharing`   | One RMID for a target on all CPUs                     |
//! | `turns`     | Taking turns when there are fewer RMIDs than CPUs     |
//! | `credit`    | From counters to owners                               |
//! | `meter`     | From raw counter readings to bytes                    |
//! | `resctrl`   | Handing RMIDs and their traffic back to resctrl       |

mod assign;
mod cpu;
mod credit;
mod directory;
mod domain;
mod interface;
mod meter;
mod place;
mod pool;
mod resctrl;
mod set;
mod sharing;
mod target;
mod turns;

pub use cpu::Cpu;
pub use domain::Domain;
pub use interface::*;
pub use pool::Demand;
pub use resctrl::spare;
