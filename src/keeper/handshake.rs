//! What a keeper and its root tell each other, and the owner, before they have executed.

use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};
use core::time::Duration;

use proctree_core::Pid;
use proctree_core::tracked::Id;

use crate::os;

/// What an owner needs to find the tree of a keeper that was killed.
#[derive(Clone, Copy, Debug)]
pub struct Trace {
    /// The keeper.
    pub keeper: Pid,
    /// The root.
    pub root: Pid,
    /// A `birth` that is no earlier than the root's, and no later than that of its descendants.
    pub born_by: u64,
    /// The id in the tag, if the keeper tracked its tree.
    pub tracker: Option<Id>,
    /// That tag is in the environment.
    pub in_environment: bool,
}

/// Memory that the owner, the keeper and the root share until their execs. It starts as zeros.
#[derive(Default)]
#[repr(C)]
pub struct Handshake {
    /// Not zero once the root may go on.
    gate: AtomicU32,
    keeper: AtomicI32,
    root: AtomicI32,
    /// The group that the root has to join again, if not zero.
    pub(crate) group: AtomicI32,
    born_by: AtomicU64,
    /// The id of a keeper that tracks its tree, and whether the root's environment is to carry it.
    pub(crate) tag: AtomicU64,
    pub(crate) in_environment: AtomicBool,
    /// The nanoseconds on the monotonic clock at the root's exec, if not zero.
    exec_at: AtomicU64,
    /// What a forked root's `max_rss` may owe to its copy of the owner.
    pub inherited_rss: AtomicU64,
    /// The number of processes that have closed their [`Copies`](crate::copies::Copies).
    pub closed: AtomicU32,
}

impl Handshake {
    /// Where the tree begins, once its root has been let go.
    pub fn trace(&self) -> Option<Trace> {
        (self.gate.load(Acquire) != 0).then(|| Trace {
            keeper: self.keeper.load(Acquire),
            root: self.root.load(Acquire),
            born_by: self.born_by.load(Acquire),
            tracker: Some(self.tag.load(Acquire)).filter(|&id| id != 0),
            in_environment: self.in_environment.load(Acquire),
        })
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
    pub(crate) fn let_go(&self, keeper: Pid, root: Pid) {
        self.keeper.store(keeper, Release);
        self.root.store(root, Release);
        self.born_by.store(os::born_by(root), Release);
        self.gate.store(1, Release);
        os::wake(&self.gate);
    }

    /// Waits, in the root, to be let go, and takes a tag unless it was given one. It exits if its
    /// `keeper` dies first.
    pub(crate) fn wait(&self, keeper: Pid) {
        while self.gate.load(Acquire) == 0 {
            if os::parent() != keeper {
                os::exit(255);
            }
            os::wait_while(&self.gate, 0);
        }
        #[cfg(target_os = "linux")]
        if self.tag.load(Acquire) == 0 {
            os::tag_self(keeper, self.born_by.load(Acquire));
        }
    }
}
