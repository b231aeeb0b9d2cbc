//! Reads and writes a job's pipes and terminals, without waiting.

use std::cell::Cell;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::{Errno, Result, ioctl_fionbio, ioctl_fionread, retry_on_intr};

use super::descriptor::{CheckedFd, Waitable, borrow};
use super::system;
use crate::Transfer;

/// What a pipe holds by default.
const PIPEFUL: usize = 64 << 10;

thread_local! {
    /// What reads go to. On the stack, each of its pages would be touched for every read.
    static ROOM: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// A forked copy of the owner closes it. One that the host has closed is at its end.
pub struct Pipe {
    fd: Waitable,
    /// It blocks, as its Python file and whoever else has a copy expect.
    shared: bool,
    widened: bool,
}

impl Pipe {
    /// Makes one read or write. Any answer that means "no more" becomes zero.
    fn transfer(&mut self, call: impl FnOnce(&OwnedFd) -> Result<usize>) -> io::Result<usize> {
        let Some(fd) = self.fd.get() else {
            return Ok(0);
        };
        let count = match call(fd) {
            // On Linux a terminal ends with EIO, after all of its output.
            Err(Errno::IO | Errno::PIPE | Errno::CONNRESET | Errno::BADF) => 0,
            result => result?,
        };
        if count == 0 {
            self.fd.note_last_use();
        }
        if count >= PIPEFUL / 2 && !std::mem::replace(&mut self.widened, true) {
            system::widen(fd);
        }
        Ok(count)
    }
}

impl Transfer for Pipe {
    const IS_DETACHABLE: bool = true;

    fn new(handle: OwnedFd, _stream: usize, shared: bool) -> io::Result<Self> {
        if !shared {
            retry_on_intr(|| ioctl_fionbio(&handle, true))?;
        }
        Ok(Self {
            fd: Arc::new(CheckedFd::private(|| Ok((handle, ())))?.0),
            shared,
            widened: false,
        })
    }

    fn source(&self) -> Waitable {
        self.fd.clone()
    }

    fn read(&mut self, take: impl FnOnce(&[u8])) -> io::Result<usize> {
        let (shared, mut room) = (self.shared, ROOM.try_with(Cell::take).unwrap_or_default());
        room.try_reserve_exact(PIPEFUL)?;
        let count = self.transfer(|fd| {
            let is_ready = || {
                poll(
                    &mut [PollFd::new(fd, PollFlags::IN)],
                    Some(&Timespec::default()),
                )
            };
            if shared && retry_on_intr(is_ready)? == 0 {
                return Err(Errno::AGAIN);
            }
            retry_on_intr(|| rustix::io::read(fd, spare_capacity(&mut room)))
        });
        take(&room);
        room.clear();
        let _ = ROOM.try_with(|it| it.set(room));
        count
    }

    /// A terminal's count leaves out what is still on its way through the line discipline. On macOS
    /// it is even that of the unread input (`ttnread` in XNU's bsd/kern/tty.c).
    fn unread(&mut self) -> io::Result<Option<usize>> {
        let pipe = self.fd.get().filter(|fd| !rustix::termios::isatty(fd));
        let count = pipe.map(|fd| retry_on_intr(|| ioctl_fionread(fd)));
        Ok(count.transpose()?.map(|it| it as usize))
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let shared = self.shared;
        self.transfer(|fd| {
            let flags = shared
                .then(|| retry_on_intr(|| fcntl_getfl(fd)))
                .transpose()?;
            let set = |more| flags.map(|it| retry_on_intr(|| fcntl_setfl(fd, it | more)));
            set(OFlags::NONBLOCK).transpose()?;
            let written = retry_on_intr(|| system::write_quietly(fd, bytes));
            set(OFlags::empty()).transpose().and(written)
        })
    }
}

/// What the pipe `number`, which the caller keeps open, holds now.
pub fn drain(number: i64) -> io::Result<Vec<u8>> {
    let (pipe, mut output) = (borrow(number)?, Vec::new());
    let held = retry_on_intr(|| ioctl_fionread(pipe))? as usize;
    output.try_reserve_exact(held)?;
    while output.len() < held
        && retry_on_intr(|| rustix::io::read(pipe, spare_capacity(&mut output)))? > 0
    {}
    Ok(output)
}
