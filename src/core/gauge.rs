//! What the limits need to know of each process.

use core::time::Duration;

use crate::ProcessInfo;

/// A process's memory in bytes, with each page that it shares counted in full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resident {
    /// Anonymous memory and swap. A fork shares these pages until one side writes to them.
    pub private: u64,
    /// Shared memory, once for each mapping of it.
    pub shared: u64,
}

/// Three ways to count a process's memory so that no page of a tree counts twice.
///
/// A system gives as many of them as it can, and zero for the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weight {
    /// Each page divided among the processes that have it. These add up.
    pub proportional: u64,
    /// The pages that it cannot have inherited. These add up too.
    pub own: u64,
    /// What it would cost with no other process. Only the largest of each lineage counts.
    pub alone: u64,
    /// Processes that differ in this have no page of their `alone` in common.
    pub lineage: u64,
}

impl Weight {
    /// The weight of memory that no other process has.
    pub fn unshared(bytes: u64) -> Self {
        Self {
            proportional: bytes,
            own: bytes,
            alone: bytes,
            lineage: 0,
        }
    }
}

/// Measures the members of one tree. Each of them comes from a listing, and may be gone by now.
pub trait Gauge {
    /// The processor time of the calling thread, from which the cost of a look is known.
    fn effort(&self) -> Duration;

    /// The processor time of the process itself, as finely as it is known. This is asked at every
    /// look, to learn whether the process has run, so it must be very cheap.
    fn run_time(&self, process: &ProcessInfo) -> Option<Duration>;

    /// Whether time is charged only to what runs at a clock tick. A process can then grow, or start
    /// another, and go back to sleep with its run time unchanged.
    fn samples_run_time(&self) -> bool {
        false
    }

    /// Whether memory can be measured here at all.
    fn knows_memory(&self) -> bool {
        true
    }

    /// Cheap, and in sum never less than the process costs.
    fn resident(&self, process: &ProcessInfo) -> Resident;

    /// Never more than the process costs, however long that takes to find out.
    fn weigh(&self, process: &ProcessInfo) -> Weight;

    /// The most that it or any child that it has reaped had resident, if that can be read.
    fn max_rss(&self, _process: &ProcessInfo) -> Option<u64> {
        None
    }

    /// Whether it is still alive, and surely is no keeper nor about to become one.
    fn counts(&self, process: &ProcessInfo) -> bool;

    /// Makes it the system's first choice when memory runs out. Returns false to be asked again.
    fn make_expendable(&self, _process: &ProcessInfo) -> bool {
        true
    }

    /// The same for the root, whose exec is just over, so that its children inherit it.
    fn make_root_expendable(&self) {}
}
