//! Descriptors for code that may run in a clone. The standard library's types panic on -1, and
//! close through the C library, which writes `errno`.

#![allow(unsafe_code)]

use rustix::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use rustix::io::{FdFlags, Result, fcntl_setfd};

/// An open descriptor, which is closed with a raw system call when this is dropped.
pub struct Fd(pub(super) RawFd);

impl From<OwnedFd> for Fd {
    fn from(fd: OwnedFd) -> Self {
        Self(fd.into_raw_fd())
    }
}

impl AsFd for Fd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        borrow(self.0)
    }
}

impl AsRawFd for Fd {
    fn as_raw_fd(&self) -> RawFd {
        self.0
    }
}

impl IntoRawFd for Fd {
    fn into_raw_fd(self) -> RawFd {
        core::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        super::close(self.0);
    }
}

/// Borrows a descriptor that its holder keeps open meanwhile. Any other number gives EBADF.
#[inline]
pub(crate) fn borrow(fd: RawFd) -> BorrowedFd<'static> {
    if fd < 0 {
        return rustix::fs::ABS;
    }
    // SAFETY: it is not -1, and nothing else in this process closes or reuses it during the call
    // that it is borrowed for.
    unsafe { BorrowedFd::borrow_raw(fd) }
}

/// Lets `fd` survive an exec.
pub(crate) fn inherit(fd: RawFd) -> Result<()> {
    fcntl_setfd(borrow(fd), FdFlags::empty())
}

/// Whether `fd` is in one of the sorted `lists`.
pub(crate) fn is_spared(lists: &[&[RawFd]], fd: RawFd) -> bool {
    lists.iter().any(|list| list.binary_search(&fd).is_ok())
}
