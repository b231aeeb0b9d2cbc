//! The owner's directory and limits as they were at an earlier time, for a root to start from.

use alloc::vec::Vec;

use rustix::fd::RawFd;
use rustix::io::{Result, retry_on_intr};

pub use crate::os::Limit;
use crate::os::{self, borrow};

/// What a root gets in place of the owner's present state. The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// Its directory, which a relative one of its own starts from.
    pub directory: Option<RawFd>,
    /// Its limits, by the number of their resource.
    pub limits: Vec<(u32, Limit)>,
}

impl Baseline {
    /// Makes the changes in this process, with raw system calls only.
    pub(crate) fn apply(&self) -> Result<()> {
        if let Some(directory) = self.directory {
            retry_on_intr(|| rustix::process::fchdir(borrow(directory)))?;
        }
        for &(resource, wanted) in &self.limits {
            // A hard limit that was lowered since then cannot be raised without privilege.
            os::set_limit(resource, wanted).or_else(|_| {
                let [_, hard] = os::limit(resource)?;
                os::set_limit(resource, wanted.map(|limit| limit.min(hard)))
            })?;
        }
        Ok(())
    }
}
