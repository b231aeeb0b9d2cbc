//! What the engine needs from an operating system, and each system's way to give it.
//!
//! [`Platform`] is the contract, and [`Os`] fills it. The names below are this system's types.

mod backend;
mod contract;
#[cfg(unix)]
pub mod unix;
pub mod walk;
#[cfg(windows)]
pub mod windows;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backend::{Backend, Guarantees, Level, LocalMembers, Out, WALKED, Wakeup};
pub use contract::*;
#[cfg(unix)]
pub use unix::{Os, PerProcess};
#[cfg(windows)]
pub use windows::{Os, PerProcess};
pub use worker::Worker;

/// What to run, and how.
pub type Command = <Os as Platform>::Command;
/// One end of a pipe, or one direction of a terminal.
pub type Handle = <Os as Platform>::Handle;
/// Something that becomes ready when a backend has news, or a pipe can move data.
pub type Waitable = <Os as Platform>::Waitable;
/// Wakes a thread that sleeps.
pub type Bell = <Os as Platform>::Bell;
/// Wakes an event loop.
pub type Doorbell = <Os as Platform>::Doorbell;
/// A handle that is read or written without waiting.
pub type Pipe = <Os as Platform>::Pipe;
/// A pseudoterminal.
pub type Terminal = <Os as Platform>::Terminal;
/// A file that is held for long.
pub type HeldFile = <Os as Platform>::HeldFile;
/// The machine's processes.
pub type Machine = <Os as Platform>::Machine;
/// Keepers that run one tree after another.
pub type Pool = <Os as Platform>::Pool;

/// Locks `mutex`. A panic elsewhere is no reason to leave a tree running.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
