//! Limits on a whole tree's memory, processes and processor time.
//!
//! `watch` decides when to look and what is over, `meter` adds up the figures of a tree, and a
//! system supplies those of each process as a [`Gauge`].

mod gauge;
mod meter;
mod watch;

use core::time::Duration;

pub use gauge::{Gauge, Resident, Weight};
pub(crate) use meter::Meter;
pub(crate) use watch::LimitWatch;

/// The most that a tree may use. The default is no limit, and no watching.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of resident anonymous and shared memory, and of swap.
    pub memory: Option<u64>,
    /// Processes alive at one time.
    pub processes: Option<u64>,
    /// User and system time together, with that of the processes that have exited.
    pub cpu_time: Option<Duration>,
}

impl Limits {
    /// No limit.
    pub const NONE: Self = Self {
        memory: None,
        processes: None,
        cpu_time: None,
    };

    /// Whether anything is to be watched.
    pub fn any(&self) -> bool {
        *self != Self::NONE
    }
}

/// How large a tree is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// Its memory in bytes, if that was measured.
    pub memory: Option<u64>,
    /// Its living processes.
    pub processes: u64,
    /// The most memory that it was seen to have, if that is watched.
    pub peak_memory: Option<u64>,
    /// The most that any one of its processes had resident, if that is known.
    pub max_rss: Option<u64>,
}
