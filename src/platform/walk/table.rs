//! What a platform must offer so that a tree with no keeper or job can be found and stopped.

use std::io;

use proctree_core::{Pid, ProcessInfo};

/// What can be done to one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Suspend it.
    Freeze,
    /// Resume it.
    Thaw,
    /// Send this signal.
    Signal(i32),
    /// End it.
    Kill,
}

/// The machine's processes.
///
/// Tokens store a row's `birth`, so its unit is fixed for good. It never changes, and no child's
/// is below its parent's. Where there are no sessions, a row's is 0.
pub trait ProcessTable {
    /// The ids whose tree is the system itself.
    const SYSTEM_PIDS: &[Pid];

    /// A number that differs wherever the same pid and `birth` could mean another process, as
    /// after a reboot. It may be 0 if `birth` is a date. Tokens store it.
    fn boot(&self) -> io::Result<u128>;

    /// The process with this id, or `None` if there is none.
    ///
    /// `PermissionDenied` and `Unsupported` mean that there is one, which we cannot look at.
    fn look(&self, pid: Pid) -> io::Result<Option<ProcessInfo>>;

    /// Every process that we may look at, in any order.
    fn list(&self) -> io::Result<Vec<ProcessInfo>>;

    /// At least the members of `sessions`, and all that descends from them or from `known`.
    fn kin(&self, _known: &[Pid], _sessions: &[Pid]) -> io::Result<Vec<ProcessInfo>> {
        self.list()
    }

    /// Acts on the process of `info`, and never on another that has its id by now: takes a handle,
    /// compares `birth`, then acts through the handle. `Ok(false)` means that it was gone.
    ///
    /// `Unsupported` means that this platform has no such action. The walk then goes without
    /// freezing, or does not sit out a grace.
    fn act(&self, info: &ProcessInfo, action: Action) -> io::Result<bool>;

    /// Returns once no new process can get this `birth`. Only a coarse clock has to wait.
    fn outwait(&self, _birth: u64) {}
}
