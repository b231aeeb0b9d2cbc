//! The owner's resource limits at one moment.

use proctree_keeper::baseline::{Baseline, Limit};
use proctree_keeper::os;

#[derive(Clone)]
pub(super) struct Limits(Vec<(u32, Limit)>);

impl Limits {
    pub fn now() -> Self {
        let read = |resource| Some((resource, os::limit(resource).ok()?));
        Self(os::RESOURCES.filter_map(read).collect())
    }

    /// Those that the owner has changed since.
    pub fn baseline(&self) -> Baseline {
        let mut limits = self.0.clone();
        limits.retain(|&(resource, then)| os::limit(resource) != Ok(then));
        Baseline {
            directory: None,
            limits,
        }
    }
}
