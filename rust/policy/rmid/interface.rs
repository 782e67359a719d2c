// SPDX-License-Identifier: GPL-2.0

//! What the pool is told of events and of the machine, and what it tells them.

use core::{ops::DerefMut, sync::atomic::AtomicU32};

/// How many events can be active on one CPU. Further ones are multiplexed.
pub const MAX_EVENTS: usize = crate::policy::status::RDT_EVENTS;

/// The longest time between two polls of a domain.
///
/// The architecture promises that the narrowest counter takes a second to wrap.
pub const POLL_INTERVAL_MS: u32 = 250;

/// How many RMIDs AMD's hardware tracks at a time, however many it advertises.
pub const TRACKED_BY_AMD: u16 = 64;

/// A resource monitoring ID, as it is written to `PQR_ASSOC`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rmid(pub u16);

impl Rmid {
    /// That of resctrl's default group, which is never lent.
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

    /// The kinds that are totals, not levels.
    pub const BANDWIDTH: [Self; 2] = [Self::Total, Self::Local];

    /// The bit of this kind in a mask of event IDs.
    pub const fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// Whose traffic an owner measures. Narrower ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// Every CPU on which the reader has such an event.
    System,
    /// One CPU.
    Cpu(u32),
    /// The cgroup with this ID, and its descendants.
    Cgroup(u64),
    /// The task with this PID, and the children that inherited the event.
    Task(u32),
}

impl Subject {
    /// What an event measures that has neither a task nor a cgroup.
    ///
    /// A level cannot be split between CPUs, so for occupancy each CPU is a subject of its own.
    pub fn of_cpu(kind: Kind, cpu: u32) -> Self {
        match kind {
            Kind::Occupancy => Self::Cpu(cpu),
            Kind::Total | Kind::Local => Self::System,
        }
    }

    /// A number that orders the variants as they are declared.
    fn rank(self) -> u64 {
        let (variant, number): (u64, u64) = match self {
            Self::System => (0, 0),
            Self::Cpu(cpu) => (1, cpu.into()),
            Self::Cgroup(id) => (2, id),
            Self::Task(pid) => (3, pid.into()),
        };
        variant.rotate_right(2) | (number & (u64::MAX >> 2))
    }
}

/// What never changes about an [`Owner`].
#[derive(Clone, Copy, Debug)]
pub struct Label {
    /// A target is known by the sum of its owners' keys. Two of them have the same sum with a
    /// chance of 2^-63.
    pub(super) key: u64,
    pub(super) rank: u64,
    /// Whose traffic it measures.
    pub subject: Subject,
    /// The [`Kind::bit`] of each thing that it measures.
    pub kinds: u32,
    /// It has one count for all CPUs, not one for each.
    pub has_one_count: bool,
}

impl Label {
    /// No other owner may ever have had `id`.
    pub fn new(id: u64, subject: Subject, kinds: u32, has_one_count: bool) -> Self {
        Self {
            key: mix(id),
            rank: subject.rank(),
            subject,
            kinds,
            has_one_count,
        }
    }

    /// Whether it measures `kind`.
    pub fn has(&self, kind: Kind) -> bool {
        self.kinds & kind.bit() != 0
    }
}

/// What an owner gets from one reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Credit {
    /// The traffic, or `None` if it cannot be known. An occupancy has none.
    pub bytes: Option<u64>,
    /// For how long the owner has been active in the time that the reading covers.
    pub ns: u64,
}

/// A handle to counts that their reader adds up: those of one event with its children, of the like
/// events that a tool opens on each CPU, or of a cgroup's totals.
///
/// It is active at most once on a CPU, and stays usable until [`Domain::forget`] has returned.
///
/// [`Domain::forget`]: super::Domain::forget
pub trait Owner: Copy + PartialEq {
    /// What it is.
    fn label(&self) -> &Label;
    /// How many RMIDs it owns in all domains. Only the pool changes that.
    fn rmids(&self) -> &AtomicU32;
    /// Whether it has a count for `cpu`.
    fn is_on(self, cpu: u32) -> bool;
    /// Whether it has one for each CPU of the machine. That saves asking about each.
    fn is_everywhere(self) -> bool;
    /// Whether that count may change although it has not been active.
    fn is_enabled(self, cpu: u32) -> bool;
    /// Adds to that count. Several domains may do so at once.
    fn credit(self, cpu: u32, kind: Kind, credit: Credit);
    /// Replaces one term of its occupancy, and with `publish` makes the sum its count.
    fn replace_occupancy(self, cpu: u32, old: u64, new: u64, publish: bool);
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
    /// A target was given an RMID.
    Assigned,
    /// An event was refused for want of an RMID.
    Refused,
    /// A CPU was told to give its RMID to one that waits.
    TurnEnded,
    /// An RMID has lost the last owner of its occupancy.
    Limbo,
    /// A reading was Unavailable or an Error.
    BadReading,
    /// So many bytes may have been caused by an earlier owner of their RMID.
    InDoubt(u64),
}

/// One L3 domain, as seen from whichever CPU is calling.
pub trait Machine {
    /// What is measured.
    type Owner: Owner;
    /// An owned slice.
    type Array<T>: DerefMut<Target = [T]>;
    /// A lock that may be taken in a context switch, with what it guards.
    type Lock<T>;

    /// Allocates an array. May sleep.
    fn array<T>(len: usize, item: impl FnMut() -> T) -> Option<Self::Array<T>>;
    /// Allocates a lock. May sleep.
    fn new_lock<T>(value: T) -> Option<Self::Lock<T>>;
    /// Calls `use_value` under `lock`, with interrupts off.
    fn lock<T, R>(lock: &Self::Lock<T>, use_value: impl FnOnce(&mut T) -> R) -> R;

    /// Nanoseconds on a clock that the domain's CPUs roughly agree on.
    fn now(&self) -> u64;
    /// Reads one of this domain's counters, on one of its CPUs.
    fn read(&self, rmid: Rmid, kind: Kind) -> Reading;
    /// Makes the calling CPU carry `rmid`, if it does not. Its class of service stays.
    fn tag(&self, rmid: Rmid);
    /// Makes the calling CPU carry `rmid` for an instant, so that the hardware goes on tracking it.
    fn touch(&self, rmid: Rmid);
    /// Has `cpu`, soon but not during this call, delete its events, add them again and commit.
    fn kick(&self, cpu: u32);
    /// Whether `cpu` is meant for the kernel's own work.
    fn is_housekeeping(&self, cpu: u32) -> bool;
    /// Has `cpu` poll the domain once, within [`POLL_INTERVAL_MS`].
    fn poll_later(&self, cpu: u32);
    /// Has [`Domain::grow`] called soon.
    ///
    /// [`Domain::grow`]: super::Domain::grow
    fn grow_later(&self);

    /// Whether resctrl lends `rmid`. If so, it is ours until [`Domain::release`].
    ///
    /// [`Domain::release`]: super::Domain::release
    fn borrow(&self, rmid: Rmid) -> bool;
    /// How many RMIDs resctrl has lent or would lend.
    fn available(&self) -> usize;
    /// Whether the tasks of the resctrl group whose RMID is `group` may carry one of ours.
    fn may_stand_in(&self, group: Rmid) -> bool;
    /// Adds traffic to that of the resctrl group whose RMID is `group`.
    fn credit_group(&self, group: Rmid, kind: Kind, bytes: u64);

    /// Counts `note`.
    fn note(&self, note: Note);
    /// Reports that `rmid` has passed from one target to another. Each is its narrowest subject.
    fn recycled(&self, rmid: Rmid, from: Subject, to: Subject);
}

/// The parameters of the hardware.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// RMIDs that may be in use at once, [`Rmid::NONE`] and resctrl's included.
    pub rmids: u16,
    /// The [`Kind::bit`] of each counter that works.
    pub kinds: u32,
    /// There are more, and one that has not been carried for long loses its counters to another.
    pub forgets: bool,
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

/// Spreads the bits of `value` so that sums of results are as good as random (SplitMix64).
pub(super) fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(GOLDEN);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// 2^64 divided by the golden ratio.
pub(super) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
