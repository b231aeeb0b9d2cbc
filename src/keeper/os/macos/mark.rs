//! The tag as a descriptor, because System Integrity Protection hides the environment of the
//! system's own programs, even `sleep`'s. It does not hide their descriptors.
//!
//! The root holds the null device under a fixed number, and the offset names its keeper. Forks and
//! execs keep it, so finding an orphan that has it depends on no timing.

#![allow(unsafe_code)]

use core::mem::MaybeUninit;

use proctree_core::Pid;
use proctree_core::tracked::{Id, Tag, tag};
use rustix::fd::{AsRawFd, IntoRawFd, RawFd};
use rustix::fs::{Mode, OFlags, SeekFrom, open, seek};
use rustix::io::fcntl_dupfd_cloexec;

use crate::os::inherit;

/// Below the default limit of 256, and clear of the numbers that shells take: 10 up, and 255 down.
const NUMBER: RawFd = 240;

/// `struct vnode_fdinfo`, from bsd/sys/proc_info.h.
#[repr(C)]
struct OpenFile {
    _flags: [u32; 2],
    offset: u64,
    _kind: [u32; 2],
    _vnode: libc::vnode_info,
}

const _: () = assert!(size_of::<OpenFile>() == 176);

/// Marks this process, a root, unless the number is in use for something else than an outer mark.
pub(crate) fn mark_self(keeper: Id) {
    if read(super::pid()) != Tag::Unknown {
        // SAFETY: it is an inherited mark, which no value owns.
        unsafe { rustix::io::close(NUMBER) };
    }
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    let mark = open(c"/dev/null", flags, Mode::empty()).and_then(|null| {
        // A device keeps any offset (`lseek` in bsd/vfs/vfs_syscalls.c).
        seek(&null, SeekFrom::Start(tag::offset(keeper)))?;
        fcntl_dupfd_cloexec(&null, NUMBER)
    });
    if let Some(mark) = mark.ok().filter(|mark| mark.as_raw_fd() == NUMBER) {
        let _ = inherit(mark.into_raw_fd());
    }
}

/// The mark of `pid`. Another user's is refused (`proc_pidfdinfo` in bsd/kern/proc_info.c).
pub(super) fn read(pid: Pid) -> Tag {
    const PROC_PIDFDVNODEINFO: i32 = 1;
    let mut file = MaybeUninit::<OpenFile>::zeroed();
    let size = size_of::<OpenFile>() as i32;
    // SAFETY: the call writes that struct or nothing, and it holds only integers.
    let file = unsafe {
        libc::proc_pidfdinfo(
            pid,
            NUMBER,
            PROC_PIDFDVNODEINFO,
            file.as_mut_ptr().cast(),
            size,
        );
        file.assume_init()
    };
    tag::in_offset(file.offset)
}
