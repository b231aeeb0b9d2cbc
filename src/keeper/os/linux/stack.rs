//! Memory for a clone to run on.

#![allow(unsafe_code)]

use core::ffi::c_void;
use core::mem::ManuallyDrop;
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustix::io::Result;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

/// The largest page of any processor that we support.
const GUARD: usize = 64 << 10;

/// The deepest path, closing descriptors by listing `/proc`, needs under a quarter of this even in
/// a debug build. No signal handler ever runs on it, and pages that are not used cost nothing.
const SIZE: usize = 128 << 10;

/// Mappings to use again. They need no lock, so a fork cannot catch one held.
static SPARE: [AtomicPtr<c_void>; 32] = [const { AtomicPtr::new(null_mut()) }; 32];

/// A stack above a guard, so that an overflow ends the clone and spoils none of the owner's data.
pub struct Stack(*mut c_void);

// SAFETY: the mapping belongs to this value, which never reads or writes it.
unsafe impl Send for Stack {}
// SAFETY: as above.
unsafe impl Sync for Stack {}

impl Stack {
    /// A spare stack, or else a new one.
    pub fn new() -> Result<Self> {
        let filled = SPARE.iter().filter(|slot| !slot.load(Relaxed).is_null());
        let mut taken = filled.map(|slot| slot.swap(null_mut(), Acquire));
        let spare = taken.find(|mapping| !mapping.is_null());
        spare.map(Self).map_or_else(Self::map, Ok)
    }

    /// The top of one that lasts as long as this process. A program that uses only this has no
    /// list of spares, and so one page less to set up at its exec.
    pub(crate) fn leak() -> Result<*mut u8> {
        Self::map().map(|stack| ManuallyDrop::new(stack).top())
    }

    fn map() -> Result<Self> {
        let flags = MapFlags::PRIVATE | MapFlags::STACK;
        // SAFETY: the kernel chooses the address, and the other two calls stay within the mapping.
        unsafe {
            let mapping = mm::mmap_anonymous(null_mut(), GUARD + SIZE, ProtFlags::empty(), flags)?;
            let access = MprotectFlags::READ | MprotectFlags::WRITE;
            mm::mprotect(mapping.byte_add(GUARD), SIZE, access)
                .inspect_err(|_| _ = mm::munmap(mapping, GUARD + SIZE))
                .map(|()| Self(mapping))
        }
    }

    /// The address that it grows down from.
    pub fn top(&self) -> *mut u8 {
        self.0.wrapping_byte_add(GUARD + SIZE).cast()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        let fill =
            |slot: &AtomicPtr<_>| slot.compare_exchange(null_mut(), self.0, Release, Relaxed);
        if !SPARE.iter().any(|slot| fill(slot).is_ok()) {
            // SAFETY: this is the mapping from `new`, and whoever cloned onto it has kept this
            // value until the clone left.
            let _ = unsafe { mm::munmap(self.0, GUARD + SIZE) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use linux_raw_sys::general::__NR_write;
    use rustix::io::Errno;

    use super::super::clone::syscall;
    use super::*;

    #[test]
    fn a_stack_has_a_guard_and_is_used_again() {
        let (_read, write) = std::io::pipe().unwrap();
        let copy_byte_at = |address: usize| {
            // SAFETY: the kernel only reads the byte, and says so if it cannot.
            unsafe { syscall(__NR_write, [write.as_raw_fd() as usize, address, 1]) }
        };
        let top = Stack::new().unwrap().top() as usize;
        let stack = Stack::new().unwrap();
        assert_eq!(stack.top() as usize, top);
        assert_eq!(copy_byte_at(top - 1), Ok(1));
        assert_eq!(copy_byte_at(top - SIZE), Ok(1));
        assert_eq!(copy_byte_at(top - SIZE - 1), Err(Errno::FAULT));
        assert_eq!(copy_byte_at(top - SIZE - GUARD), Err(Errno::FAULT));
    }
}
