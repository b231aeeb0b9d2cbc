//! Threads that take none of the host's signals.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use proctree_keeper::os::retry;
use rustix::io::Errno;

thread_local! {
    /// This is one of these threads.
    pub(super) static BLOCKS_SIGNALS: Cell<bool> = const { Cell::new(false) };
}

/// Sets the mask that a new thread should inherit from this one, and returns the mask it had.
///
/// That is the C library's "all", which leaves out its own signals. It needs every thread to take
/// one of those before `setuid` can return.
pub(super) fn block_for_new_threads() -> io::Result<libc::sigset_t> {
    let (mut all, mut old) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
    // SAFETY: the first call fills the set that the second reads. `old` is a set from the start,
    // since zeros are one, and the kernel may write only a part of it.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        match libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), old.as_mut_ptr()) {
            0 => Ok(old.assume_init()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }
}

/// Starts a thread that blocks all signals, so that they keep going to the host's own threads.
pub fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // Given no size, the builder reads the environment, which is not safe without the GIL.
    let builder = std::thread::Builder::new().stack_size(2 << 20);
    let old = block_for_new_threads()?;
    let started = builder.name(name.into()).spawn(|| {
        BLOCKS_SIGNALS.set(true);
        work();
    });
    // SAFETY: `old` is a live set, and nothing is written.
    let restore = || unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &old, null_mut()) };
    let _ = retry(|| (restore() == 0).then_some(()).ok_or(Errno::AGAIN));
    started.map(drop)
}
