//! What the kernel tells of a child that has exited.

use proctree_core::{Rusage, Usage};

/// A child's end. The figures include those of the processes that it waited for.
pub struct Exit {
    /// Its raw wait status.
    pub status: i32,
    /// Its processor time.
    pub usage: Usage,
    /// The most bytes that one process had resident, if the system says.
    pub max_rss: Option<u64>,
    /// As in [`Rusage`].
    pub counts: [u64; 6],
}

impl Exit {
    /// All of its figures.
    pub fn rusage(&self) -> Rusage {
        Rusage {
            user: self.usage.user,
            system: self.usage.system,
            max_rss: self.max_rss.unwrap_or(0),
            counts: self.counts,
        }
    }
}
