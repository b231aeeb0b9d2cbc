//! What the kernel tells of a child that has exited.

use proctree_core::Usage;

/// A child's end. The figures include those of the processes that it waited for.
pub struct Exit {
    /// Its raw wait status.
    pub status: i32,
    /// Its processor time.
    pub usage: Usage,
    /// The most bytes that one process had resident, if the system says.
    pub max_rss: Option<u64>,
}
