//! Closes the copies of the owner's descriptors that a new process is born with.
//!
//! A copy keeps its file open after the owner has closed it: a `flock` stays held, and a script
//! that was just written cannot be executed. An exec would close most copies, but it may be slow.
//!
//! Like [`root`](crate::root), this may run in the owner's memory: raw system calls only.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Release;

use rustix::fd::RawFd;
use rustix::io::{FdFlags, fcntl_getfd};

use crate::os::{self, borrow, is_spared};

/// Which copies to close, and whom to tell.
#[derive(Clone, Copy)]
pub struct Copies<'a> {
    /// What the root needs until its exec, sorted.
    pub needed: &'a [RawFd],
    /// The root inherits nothing else above 2. Otherwise it inherits what an exec leaves open.
    pub close_fds: bool,
    /// The standard streams that it gets others in place of.
    pub replaced: [bool; 3],
    /// The number of processes that have closed theirs, if the owner waits for that.
    pub closed: Option<&'a AtomicU32>,
}

impl Copies<'_> {
    /// Closes those that the root will not have, but for the sorted ones that we `also` need.
    pub fn close(&self, also: &[RawFd]) {
        let spared = [self.needed, also];
        if self.close_fds {
            os::close_all_but(3, &spared);
        }
        // An owner that waits for the whole tree can leave the rest to the execs.
        let Some(closed) = self.closed else { return };
        let is_dropped = |&fd: &RawFd| {
            self.replaced.get(fd as usize) == Some(&true)
                || fcntl_getfd(borrow(fd)).is_ok_and(|flags| flags.contains(FdFlags::CLOEXEC))
        };
        let bound = if self.close_fds {
            3
        } else {
            os::descriptor_bound()
        };
        let unneeded = (0..bound).filter(|&fd| !is_spared(&spared, fd));
        unneeded.filter(is_dropped).for_each(os::close);
        closed.fetch_add(1, Release);
        os::wake(closed);
    }
}
