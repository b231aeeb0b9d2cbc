//! What a root needs at the "tracked" level before it runs: a keeper that is ready, and a tag.
//!
//! Such a root never runs in the owner's own memory. It still must not allocate.

#![allow(unsafe_code)]

use core::ffi::{CStr, c_char};
use core::ptr::{null, null_mut};

use proctree_core::tracked::{Id, tag};
use rustix::fd::{AsRawFd, RawFd};
use rustix::io::{Result, retry_on_intr};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

use crate::args::KeeperArgs;
use crate::os::{self, Fd, Strings};

/// Holds the root back until the keeper's program runs, so that no fork of it goes unnoticed.
///
/// It is a pipe that survives the keeper's exec. The keeper closes it with all that it inherited.
pub(crate) struct Latch(Fd, Fd);

impl Latch {
    pub(crate) fn new() -> Result<Self> {
        rustix::pipe::pipe().map(|(read, write)| Self(read.into(), write.into()))
    }

    pub(crate) fn descriptors(&self) -> [RawFd; 2] {
        [self.0.as_raw_fd(), self.1.as_raw_fd()]
    }

    /// Waits, in the root, until the keeper has closed its copy or died.
    pub(crate) fn wait(&self) {
        // These are the root's own copies, and it never returns to where they are dropped.
        os::close(self.1.as_raw_fd());
        let _ = retry_on_intr(|| rustix::io::read(&self.0, &mut [0]));
        os::close(self.0.as_raw_fd());
    }
}

/// A keeper's whole environment, with its null. One that tracks carries the outer tree's tag from
/// its `root`'s environment, so that the outer tree can find it once its owner has gone.
pub(crate) fn keeper_environment(args: &KeeperArgs, root: Strings) -> [*const c_char; 2] {
    let tag = (!args.adopts).then(|| root.iter().find(is_tag)).flatten();
    [tag.map_or(null(), CStr::as_ptr), null()]
}

fn is_tag(entry: &&CStr) -> bool {
    entry.to_bytes().starts_with(tag::PREFIX)
}

/// Tags this process, a root: returns `environment` with the tag of `keeper` in place of any
/// other. Its memory is never freed.
pub(crate) fn tagged(environment: Strings<'_>, keeper: Id) -> Result<Strings<'_>> {
    os::mark_self(keeper);
    let others = environment.iter().filter(|entry| !is_tag(entry));
    let slots = environment.iter().count() + 2;
    let size = slots * size_of::<*const c_char>() + tag::ENTRY_SIZE;
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the new mapping has room for that many pointers and then the entry. The pointers
    // are the entry's, at most all those of `environment`, and a null.
    unsafe {
        let array =
            mmap_anonymous(null_mut(), size, access, MapFlags::PRIVATE)?.cast::<*const c_char>();
        let entry = array.add(slots).cast::<[u8; tag::ENTRY_SIZE]>();
        entry.write(tag::entry(keeper));
        let pointers = others
            .map(|other| other.as_ptr())
            .chain([entry.cast_const().cast(), null()]);
        pointers
            .enumerate()
            .for_each(|(slot, pointer)| array.add(slot).write(pointer));
        Ok(Strings::new(array))
    }
}
