//! What each system's `Events` are asked, and what they answer.

use rustix::fd::BorrowedFd;

/// What a keeper waits for, besides its children and its owner's death.
pub struct WaitFor {
    /// The channel, while the owner lives.
    pub channel: Option<BorrowedFd<'static>>,
    /// Wait for room in the channel too.
    pub writing: bool,
    /// The pipe that tells of the root's start.
    pub start: Option<BorrowedFd<'static>>,
    /// The longest wait.
    pub timeout: Option<core::time::Duration>,
}

/// What a wait found. Children are looked at after every wait.
#[derive(Default)]
pub struct Woken {
    /// The channel may have something to read.
    pub channel: bool,
    /// The owner is dead.
    pub owner_died: bool,
    /// An outer tree's stop asks for the polite signal to be passed on.
    pub relay: bool,
}
