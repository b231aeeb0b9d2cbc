//! The "tracked" level: a tree's members are found by looking, since the kernel keeps no list.
//!
//! `tracker` weighs the evidence, and [`Tracked`] offers its verdicts to the supervisor. A system
//! supplies the evidence as a [`Table`], and the means to act on it as a [`Host`].

mod members;
#[cfg(test)]
mod model;
mod set;
pub mod tag;
#[cfg(test)]
mod tests;
mod tracker;

use alloc::vec::Vec;
use core::time::Duration;

use crate::{Delivery, Gauge, Pid, ProcessInfo, Rusage, Signal, Usage};

pub use members::Tracked;

/// A number that names one process and never another. Later processes have greater ones.
pub type Id = u64;

/// Where a tree begins.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The keeper, unless it cannot see itself.
    pub keeper: Option<Id>,
    /// Every id below this is older than the keeper.
    pub floor: Id,
    /// The keeper's child. It is left unreaped to the end, so that its pid stays its own.
    pub root: Pid,
    /// The greatest id that the root can have, if the keeper is dead and no longer holds its pid.
    pub lost_root: Option<Id>,
    /// The owner's session, or 0 if it is unknown.
    pub home: Pid,
}

/// One process, as it was when it was looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sighting {
    /// Its row. A session of 0 is unknown.
    pub info: ProcessInfo,
    /// Its id, for life.
    pub id: Id,
    /// A second id, if the kernel has one. It may change at an exec.
    pub alias: Option<Id>,
    /// Its parent is one that adopts processes, so it may not be the one that started it.
    pub orphan: bool,
    /// The id and the alias of the process that started it, if the kernel remembers them.
    pub creator: [Option<Id>; 2],
    /// Its processor time, with that of the children that it has reaped.
    pub usage: Usage,
}

/// Why a process that was listed could not be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unseen {
    /// It has gone, or the look failed.
    Missed,
    /// We may not look at it.
    Hidden,
}

/// What a process inherited that tells where it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// It descends from the root of the keeper with this id.
    Keeper(Id),
    /// It lacks something that no member can lose.
    Foreign,
    /// Its tag is hidden, or it may have dropped it.
    Unknown,
}

/// The machine's processes.
pub trait Table {
    /// Every pid, zombies too, or nothing if they cannot be listed.
    fn pids(&mut self) -> Option<Vec<Pid>>;

    /// Whether some processes are kept from us, so that no look can prove a tree empty.
    fn hides_processes(&mut self) -> bool {
        false
    }

    /// The process with this pid.
    fn sight(&mut self, pid: Pid) -> Result<Sighting, Unseen>;

    /// The tag of an orphan.
    fn tag(&mut self, orphan: &Sighting) -> Tag;
}

/// How a member's exit will be noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitNotice {
    /// It has exited already.
    Exited,
    /// It will wake the keeper.
    Armed,
    /// Only by asking again.
    Blind,
}

/// What a keeper can do on its system. No method waits.
pub trait Host: Table {
    /// The time on a monotonic clock.
    fn now(&self) -> Duration;

    /// Signals the process of `info`, and never another that has its pid by now.
    fn signal(&mut self, info: &ProcessInfo, signal: Signal) -> Delivery;

    /// Suspends it, with the same care.
    fn suspend(&mut self, info: &ProcessInfo);

    /// Signals the root, which is an unreaped child.
    fn signal_root(&mut self, signal: Signal) -> Delivery;

    /// The root's raw wait status and figures, if it has exited. It stays a zombie.
    fn root_exit(&mut self) -> Option<(i32, Rusage)>;

    /// Lets go of the root's zombie and of all watches, since the tree is empty. Returns the most
    /// that the root or any process that it waited for had resident.
    fn finish(&mut self) -> Option<u64>;

    /// Asks to be woken by this member's exit. That may replace the last such request.
    fn watch(&mut self, info: &ProcessInfo) -> ExitNotice;

    /// Asks to be woken when this new member forks or executes. Returns whether the system can.
    fn follow(&mut self, _row: &ProcessInfo) -> bool {
        false
    }

    /// What measures each member, if anything can.
    fn gauge(&self) -> Option<&dyn Gauge> {
        None
    }

    /// Whether a followed member has forked or executed since the last call.
    fn stirred(&mut self) -> bool {
        false
    }
}
