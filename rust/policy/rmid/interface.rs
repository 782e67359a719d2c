// SPDX-License-Identifier: GPL-2.0

//! What the pool is told of events and of the machine, and what it tells them.

use core::ops::DerefMut;

/// How many events can be active on one CPU. Further ones are multiplexed.
pub const MAX_EVENTS: usize = crate::policy::status::RDT_EVENTS;

/// The time between two polls of a domain.
///
/// The architecture promises that the narrowest counter takes a second to wrap.
pub const POLL_INTERVAL_MS: u32 = 250;

/// A resource monitoring ID, as it is written to `PQR_ASSOC`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rmid(pub u16);

impl Rmid {
    /// What a CPU carries while nobody measures it.
    pub const NONE: Self = Self(0);
}

/// What is measured. The values are the hardware's event IDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Bytes held in the L3 cache.
    Occupancy = 1,
    /// Bytes moved between the L3 cache and all memory.
    Total = 2,
    /// Bytes moved between the L3 cache and local memory.
    Local = 3,
}

impl Kind {
    /// Every kind, in the order of the IDs.
    pub const ALL: [Self; 3] = [Self::Occupancy, Self::Total, Self::Local];

    /// The bit of this kind in a mask of event IDs.
    pub const fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// Whose traffic is measured. Narrower targets compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// Every CPU on which the reader has such an event.
    System,
    /// One CPU.
    Cpu(u32),
    /// The cgroup with this ID, and its descendants.
    Cgroup(u64),
    /// The task with this PID, and the children that inherited the event.
    Task(u32),
}

/// Events of one class are added up by whoever reads them.
///
/// CPUs whose events have the same classes can share an RMID: the sum stays exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    /// What is measured.
    pub kind: Kind,
    /// Whose traffic is measured.
    pub target: Target,
    /// Tells apart those who read the events.
    pub reader: u64,
}

impl Class {
    /// The class of an event that measures everything on `cpu`.
    ///
    /// Bandwidth can be split between the CPUs that share an RMID. Occupancy cannot, so each CPU
    /// is a target of its own.
    pub fn of_cpu(kind: Kind, cpu: u32, reader: u64) -> Self {
        let target = match kind {
            Kind::Occupancy => Target::Cpu(cpu),
            Kind::Total | Kind::Local => Target::System,
        };
        Self {
            kind,
            target,
            reader,
        }
    }

    pub(super) fn hash(self) -> u64 {
        let target = match self.target {
            Target::System => 0,
            Target::Cpu(number) | Target::Task(number) => number.into(),
            Target::Cgroup(id) => id,
        };
        mix(target ^ mix(self.reader))
    }
}

/// A handle to an event. It stays usable until [`Domain::forget`] has returned for its account.
pub trait Event: Copy + PartialEq {
    /// The event that this one was inherited from, or itself. It outlives this one.
    fn account(self) -> Self;
    /// A number that no other event has.
    fn id(self) -> u64;
    /// Never changes once the event has been added.
    fn class(self) -> Class;
    /// Whether the count may change although the event is not active.
    fn is_enabled(self) -> bool;
    /// Whether the event must not be multiplexed.
    fn is_pinned(self) -> bool;
    /// Adds to the count. Several domains may do so at once.
    fn add_bytes(self, bytes: u64);
    /// Replaces one term of the event's occupancy, and with `publish` makes the sum its count.
    fn replace_occupancy(self, old: u64, new: u64, publish: bool);
}

/// One reading of `QM_CTR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The counter, in units of [`Limits::scale`].
    Value(u64),
    /// The hardware was not tracking this RMID. The counter may have restarted.
    Unavailable,
    /// The reading failed.
    Error,
}

/// Something worth counting in the statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// A CPU was given an RMID.
    Assigned,
    /// An event was refused for want of an RMID.
    Refused,
    /// A CPU was told to give its RMID to one that waits.
    TurnEnded,
    /// An RMID went into limbo.
    Limbo,
    /// A reading was Unavailable or an Error.
    BadReading,
}

/// One L3 domain, as seen from whichever of its CPUs is calling.
pub trait Machine {
    /// The events being measured.
    type Event: Event;
    /// An owned slice.
    type Array<T>: DerefMut<Target = [T]>;

    /// Allocates an array. Only [`Domain::new`] calls this.
    fn array<T>(len: usize, item: impl FnMut() -> T) -> Option<Self::Array<T>>;
    /// Nanoseconds on a clock that the domain's CPUs roughly agree on.
    fn now(&self) -> u64;
    /// Reads one of this domain's counters.
    fn read(&self, rmid: Rmid, kind: Kind) -> Reading;
    /// Makes the calling CPU carry `rmid`.
    fn tag(&self, rmid: Rmid);
    /// Has `cpu`, soon but not during this call, delete its events and add them again.
    fn kick(&self, cpu: u32);
    /// Counts `note`.
    fn note(&self, note: Note);
    /// Reports that `rmid` has passed from one set of owners to another.
    fn recycled(
        &self,
        rmid: Rmid,
        from: impl Iterator<Item = Self::Event>,
        to: impl Iterator<Item = Self::Event>,
    );
}

/// The parameters of the hardware.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// RMIDs in each domain, [`Rmid::NONE`] included.
    pub rmids: u16,
    /// Bits of a bandwidth counter.
    pub width: u32,
    /// Bytes per unit of a counter.
    pub scale: u32,
    /// An RMID that occupies fewer bytes than this is clean.
    pub clean_below: u64,
    /// An erratum: the bandwidth of RMIDs above this one is multiplied by `correction`.
    pub correct_above: u32,
    /// In units of 2^-20.
    pub correction: u32,
}

/// How much of the time that an event was active went unmeasured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// This many nanoseconds, normally none.
    Part(u64),
    /// All of it.
    Whole,
}

/// Half the bits of what [`mix`] returns.
pub(super) const HALF_A_HASH: u32 = u64::BITS / 2;

/// Spreads the bits of `value` (Fibonacci hashing, folded).
pub(super) fn mix(value: u64) -> u64 {
    /// 2^64 divided by the golden ratio.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

    let product = value.wrapping_add(1).wrapping_mul(MULTIPLIER);
    product ^ (product >> HALF_A_HASH)
}
