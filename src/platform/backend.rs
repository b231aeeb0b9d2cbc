//! Whatever holds a tree for its owner: a keeper, or a supervisor in the owner itself.

use std::time::Duration;

use proctree_core::{Members, Notice, Order, Supervisor};

use crate::Waitable;

/// Receives a backend's notices.
pub type Out<'a> = &'a mut dyn FnMut(Notice);

/// How sure it is that no process leaves a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// The kernel keeps the membership.
    Tree,
    /// Members are found by looking.
    Tracked,
    /// The root's process group.
    Group,
    /// The root alone.
    Process,
}

impl Level {
    /// Its name, as users know it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tree => "tree",
            Self::Tracked => "tracked",
            Self::Group => "group",
            Self::Process => "process",
        }
    }
}

/// What a backend can promise.
#[derive(Clone, Copy, Debug)]
pub struct Guarantees {
    /// The containment.
    pub level: Level,
    /// The owner's death stops the tree.
    pub owner_death: bool,
    /// The mechanism, as a report names it.
    pub method: &'static str,
}

/// What can be promised of a tree that is found by walking.
pub const WALKED: Guarantees = Guarantees {
    level: Level::Process,
    owner_death: false,
    method: "walk",
};

/// What a backend waits for before it has more to say.
#[derive(Default)]
pub struct Wakeup {
    /// This being ready.
    pub source: Option<Waitable>,
    /// This much time.
    pub wake_in: Option<Duration>,
}

/// Holds a tree for its owner. No method may wait for the tree.
pub trait Backend: Send {
    /// Passes an order on. Its notices come now or from a later `advance`.
    fn obey(&mut self, order: Order, out: Out);

    /// Gives the notices that are due.
    fn advance(&mut self, out: Out);

    /// When to call `advance` next.
    fn wakeup(&self) -> Wakeup;

    /// What it promises now.
    fn guarantees(&self) -> Guarantees;

    /// Whether nothing more will come, so that the backend can be dropped.
    fn is_finished(&self) -> bool;

    /// Whether dropping it reaps a root that the host may want to wait for itself.
    fn holds_root(&self) -> bool {
        false
    }

    /// Whether it keeps its deadlines even if nobody calls `advance`.
    fn is_autonomous(&self) -> bool {
        false
    }

    /// Whether it has nothing left to do but for one `advance`, to pass its last notices on.
    fn has_exited(&mut self) -> bool {
        false
    }

    /// Whether its next step may have to freeze a tree whose keeper has failed, which takes time.
    fn may_wait(&self) -> bool {
        false
    }
}

/// Members that the owner looks after itself.
pub trait LocalMembers: Members + Send {
    /// What becomes ready when there is something to reap.
    fn source(&self) -> Option<Waitable>;

    /// What it promises now.
    fn guarantees(&self) -> Guarantees;
}

impl<M: LocalMembers> Backend for Supervisor<M> {
    fn obey(&mut self, order: Order, out: Out) {
        Supervisor::obey(self, order, out);
    }

    fn advance(&mut self, out: Out) {
        Supervisor::advance(self, out);
    }

    fn wakeup(&self) -> Wakeup {
        Wakeup {
            source: self.members().source(),
            wake_in: self.wake_in(),
        }
    }

    fn guarantees(&self) -> Guarantees {
        self.members().guarantees()
    }

    fn is_finished(&self) -> bool {
        Supervisor::is_finished(self)
    }
}
