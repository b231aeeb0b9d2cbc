//! Limits on a whole tree's memory, processes and processor time.
//!
//! `watch` decides when to look and what is over, `meter` adds up the figures of a tree, and a
//! system supplies those of each process as a [`Gauge`](crate::Gauge).

mod meter;
mod watch;

pub(crate) use meter::Meter;
pub(crate) use watch::LimitWatch;
