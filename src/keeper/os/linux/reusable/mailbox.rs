//! How a command gets to a reusable keeper: its descriptors through a socket, and all the rest
//! through memory that the two share. So no command is too large to send without waiting.

#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::ptr::{NonNull, null_mut};

use proctree_core::Policy;
use rustix::fd::{AsFd, RawFd};
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, ProtFlags};

use crate::os::passing::MOST_DESCRIPTORS;
use crate::start::Handshake;

/// Pages that are not used cost nothing. A larger command is too slow to gain from reuse.
const ROOM: usize = 1 << 20;

/// A command, but for its descriptors. Strings follow one another, each with its NUL.
pub struct SharedCommand<'a> {
    /// How the tree is to end.
    pub policy: Policy,
    /// The owner waits to hear of the start.
    pub announce: bool,
    /// The root's file mode mask.
    pub umask: Option<u32>,
    /// Make its standard input its controlling terminal.
    pub controlling_terminal: bool,
    /// The sorted numbers that it has the descriptors at, after the first, which is a directory.
    pub numbers: &'a [RawFd],
    /// Its directory, starting from that one.
    pub directory: Option<&'a CStr>,
    /// The paths to try, the arguments and the environment.
    pub strings: [&'a [u8]; 3],
}

/// A command as plain numbers, so that any bytes are one.
#[repr(C)]
struct Encoded {
    policy: [i64; Policy::NUMBERS],
    /// Negative for none.
    umask: i64,
    announce: u32,
    controlling_terminal: u32,
    count: usize,
    /// Where the directory and each of the three kinds of string end in `text`.
    ends: [usize; 4],
    numbers: [RawFd; MOST_DESCRIPTORS - 1],
    text: [u8; ROOM],
}

#[repr(C)]
struct Contents {
    handshake: Handshake,
    command: UnsafeCell<Encoded>,
}

/// The memory that an owner shares with one reusable keeper.
pub struct Mailbox(NonNull<Contents>);

// SAFETY: the mapping belongs to this value. A handshake is made of atomics, and the methods that
// reach the command say who may call them.
unsafe impl Send for Mailbox {}
// SAFETY: as above.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    /// The size that its file must have.
    pub const SIZE: usize = size_of::<Contents>();

    /// Maps a `file` that began as zeros.
    pub fn map(file: impl AsFd) -> Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start = unsafe { mm::mmap(null_mut(), Self::SIZE, access, MapFlags::SHARED, file, 0) }?;
        NonNull::new(start.cast()).map(Self).ok_or(Errno::NOMEM)
    }

    fn contents(&self) -> &Contents {
        // SAFETY: the mapping lives as long as `self`, and any bytes are valid contents.
        unsafe { self.0.as_ref() }
    }

    /// What the keeper tells of the latest command's root.
    pub fn handshake(&self) -> &Handshake {
        &self.contents().handshake
    }

    /// Replaces the command. Returns whether it fits.
    ///
    /// # Safety
    ///
    /// The keeper is idle, and no other thread uses the command.
    pub unsafe fn write(&self, command: &SharedCommand) -> bool {
        // SAFETY: the caller's promise.
        let encoded = unsafe { &mut *self.contents().command.get() };
        let Some(numbers) = encoded.numbers.get_mut(..command.numbers.len()) else {
            return false;
        };
        numbers.copy_from_slice(command.numbers);
        let directory = command.directory.map_or(&[][..], CStr::to_bytes_with_nul);
        let parts = [directory].into_iter().chain(command.strings);
        let mut filled = 0;
        for (part, end) in parts.zip(&mut encoded.ends) {
            let Some(room) = encoded.text.get_mut(filled..filled + part.len()) else {
                return false;
            };
            room.copy_from_slice(part);
            filled += part.len();
            *end = filled;
        }
        encoded.policy = command.policy.encode();
        encoded.umask = command.umask.map_or(-1, i64::from);
        encoded.announce = command.announce.into();
        encoded.controlling_terminal = command.controlling_terminal.into();
        encoded.count = command.numbers.len();
        self.handshake().reset();
        true
    }

    /// The command, if it is well formed.
    ///
    /// # Safety
    ///
    /// Nobody writes one for as long as the result is in use.
    pub unsafe fn read(&self) -> Option<SharedCommand<'_>> {
        // SAFETY: the caller's promise.
        let encoded = unsafe { &*self.contents().command.get() };
        let part = |index: usize| {
            encoded
                .text
                .get(encoded.ends[index]..encoded.ends[index + 1])
        };
        Some(SharedCommand {
            policy: Policy::decode(encoded.policy)?,
            announce: encoded.announce != 0,
            umask: encoded.umask.try_into().ok(),
            controlling_terminal: encoded.controlling_terminal != 0,
            numbers: encoded.numbers.get(..encoded.count)?,
            directory: CStr::from_bytes_until_nul(encoded.text.get(..encoded.ends[0])?).ok(),
            strings: [part(0)?, part(1)?, part(2)?],
        })
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // SAFETY: this is the mapping from `map`, and no borrow of it is left.
        let _ = unsafe { mm::munmap(self.0.as_ptr().cast(), Self::SIZE) };
    }
}
