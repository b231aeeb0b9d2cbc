//! What a keeper and its root tell each other, and the owner, before they have executed.

use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};
use core::time::Duration;

use proctree_core::Pid;

use crate::os;

/// Memory that the owner, the keeper and the root share until their execs. It starts as zeros.
#[derive(Default)]
#[repr(C)]
pub struct Handshake {
    /// Not zero once the root may go on.
    gate: AtomicU32,
    root: AtomicI32,
    /// The group that the root has to join again, if not zero.
    pub(crate) group: AtomicI32,
    born_by: AtomicU64,
    /// The keeper's id, if the root is to carry it in its environment.
    pub(crate) tag: AtomicU64,
    /// The nanoseconds on the monotonic clock at the root's exec, if not zero.
    exec_at: AtomicU64,
    /// What a forked root's `max_rss` may owe to its copy of the owner.
    pub inherited_rss: AtomicU64,
    /// The number of processes that have closed their [`Copies`](crate::copies::Copies).
    pub closed: AtomicU32,
}

impl Handshake {
    /// The root's id and a time no earlier than its birth, once it has been let go.
    /// With these the owner can find the root of a keeper that was killed.
    pub fn root(&self) -> Option<(Pid, u64)> {
        let released = self.gate.load(Acquire) != 0;
        released.then(|| (self.root.load(Acquire), self.born_by.load(Acquire)))
    }

    /// Makes it ready for another root.
    #[cfg(target_os = "linux")]
    pub(crate) fn reset(&self) {
        self.gate.store(0, Release);
        self.exec_at.store(0, Release);
    }

    /// When the root began its exec, if it got that far.
    pub fn exec_at(&self) -> Option<Duration> {
        let nanos = self.exec_at.load(Acquire);
        (nanos != 0).then(|| Duration::from_nanos(nanos))
    }

    /// Notes, in the root, that its exec begins now.
    pub(crate) fn begin_exec(&self) {
        self.exec_at.store(os::now().as_nanos() as u64, Release);
    }

    /// Tells the owner who the root is, and then lets it go.
    pub(crate) fn let_go(&self, root: Pid) {
        self.root.store(root, Release);
        self.born_by.store(os::born_by(root), Release);
        self.gate.store(1, Release);
        os::wake(&self.gate);
    }

    /// Waits, in the root, to be let go. It exits if its `keeper` dies first.
    pub(crate) fn wait(&self, keeper: Pid) {
        while self.gate.load(Acquire) == 0 {
            if os::parent() != keeper {
                os::exit(255);
            }
            os::wait_while(&self.gate, 0);
        }
    }
}
