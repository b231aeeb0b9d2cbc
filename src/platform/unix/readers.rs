//! Whether a program may be waiting for a terminal's input, as far as Linux shows that.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};

use proctree_core::Pid;
use proctree_keeper::os::procfs::{STATE, each_thread, parse_children, stat_field};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::termios::{tcgetpgrp, tcgetsid};

use super::descriptor::CheckedFd;

/// Bounds the cost of one look.
const MOST_THREADS: usize = 64;

/// A thread that sleeps may be in `poll`. So this is false only if no thread is in a read of `device`,
/// and its session is busy or there is none.
pub fn may_be_reading(master: &OwnedFd, device: &OwnedFd) -> bool {
    let may_poll = match tcgetsid(master) {
        Ok(leader) => !is_busy(leader.as_raw_pid()),
        // That is rustix's word for no foreground group. An emulated kernel may refuse both calls.
        Err(_) => tcgetpgrp(master) != Err(Errno::OPNOTSUPP),
    };
    may_poll || has_blocked_reader(device).unwrap_or(true)
}

/// A reader keeps a lock while it sleeps, and a read that may not wait for that lock fails, even a
/// read of no bytes (`n_tty_read` in drivers/tty/n_tty.c).
fn has_blocked_reader(device: &OwnedFd) -> Result<bool> {
    // The command shares the flags of `device`, so this needs an open file of its own.
    let path = format!("/proc/self/fd/{}", device.as_raw_fd());
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let (own, ()) = CheckedFd::private(|| Ok((rustix::fs::open(path, flags, Mode::empty())?, ())))?;
    match rustix::io::read(own.get().ok_or(Errno::BADF)?, &mut [0; 0]) {
        Err(Errno::AGAIN) => Ok(true),
        result => result.map(|_| false),
    }
}

/// Whether a thread of `leader` or of a descendant is seen to run, or to wait for a processor or a disk.
fn is_busy(leader: Pid) -> bool {
    let (mut processes, mut left) = (vec![leader], MOST_THREADS);
    while let Some(pid) = processes.pop().filter(|_| left > 0) {
        let mut threads = Vec::new();
        let _ = each_thread(pid, |thread| threads.push(thread));
        for thread in threads.into_iter().take(left) {
            left -= 1;
            let read =
                |name| fs::read(format!("/proc/{pid}/task/{thread}/{name}")).unwrap_or_default();
            if matches!(stat_field(&read("stat"), STATE), Some(b"R" | b"D")) {
                return true;
            }
            processes.extend(parse_children(&read("children")));
        }
    }
    false
}
