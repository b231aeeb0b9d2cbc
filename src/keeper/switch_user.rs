//! Changes a root's user and groups.
//!
//! A process that changes its user while it shares the owner's memory makes the owner
//! undumpable. So such a root executes the keeper's file first, and makes the change here.
//! The arguments are the descriptor of that file, the report descriptor, the user, the group, the
//! extra groups, the number of paths, those paths, and the root's own arguments.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ffi::CStr;

use proctree_core::Stage;
use rustix::fd::RawFd;
use rustix::io::{FdFlags, Result, fcntl_setfd};

use crate::os::{self, Strings, borrow};
use crate::root::{at, execute, fail};

/// The keeper's first argument in this role.
pub const FLAG: &CStr = c"--switch-user";

const UNCHANGED: &str = "-";

/// Who a root runs as. What is missing stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The real and effective user.
    pub user: Option<u32>,
    /// The real and effective group.
    pub group: Option<u32>,
    /// The supplementary groups.
    pub groups: Option<Vec<u32>>,
}

impl Identity {
    /// Makes the change in this process, which has one thread and memory of its own.
    pub fn assume(&self) -> Result<()> {
        self.groups.as_deref().map_or(Ok(()), os::set_groups)?;
        self.group.map_or(Ok(()), os::set_group)?;
        self.user.map_or(Ok(()), os::set_user)
    }

    /// The arguments between the file's descriptor and the paths.
    pub fn arguments(&self, report: RawFd, paths: usize) -> [String; 5] {
        let id = |id: Option<u32>| id.map_or(UNCHANGED.into(), |id| id.to_string());
        let list = |ids: &Vec<u32>| ids.iter().map(|id| format!("{id},")).collect();
        let groups = self.groups.as_ref().map_or(UNCHANGED.into(), list);
        [
            report.to_string(),
            id(self.user),
            id(self.group),
            groups,
            paths.to_string(),
        ]
    }

    /// Reads what [`arguments`](Self::arguments) wrote.
    pub fn parse(arguments: Strings) -> Option<(Self, RawFd, usize)> {
        fn field<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
            if text == UNCHANGED {
                Some(None)
            } else {
                parse(text).map(Some)
            }
        }
        let id = |text: &str| text.parse::<u32>().ok();
        let mut arguments = arguments.iter();
        let mut next = || arguments.next()?.to_str().ok();
        let report = id(next()?)?.try_into().ok()?;
        let identity = Self {
            user: field(next()?, id)?,
            group: field(next()?, id)?,
            groups: field(next()?, |text| text.split_terminator(',').map(id).collect())?,
        };
        Some((identity, report, id(next()?)? as usize))
    }
}

/// Becomes the root. Returns only if the `arguments` after [`FLAG`] are malformed.
pub fn run(arguments: Strings, environment: Strings) {
    let number = |text: &CStr| text.to_str().ok()?.parse().ok().filter(|&fd| fd >= 0);
    let Some(file) = arguments.iter().next().and_then(number) else {
        return;
    };
    let Some((identity, report, count)) = Identity::parse(arguments.skip(1)) else {
        return;
    };
    // It is still open if an emulator runs this program.
    let _ = fcntl_setfd(borrow(file), FdFlags::CLOEXEC);
    let paths = arguments.skip(6);
    let failure = match fcntl_setfd(borrow(report), FdFlags::CLOEXEC).and(identity.assume()) {
        Ok(()) => execute(paths.iter().take(count), paths.skip(count), environment),
        Err(error) => at(Stage::Setup)(error),
    };
    fail(report, failure)
}
