//! Puts a thread to sleep, and wakes a thread or an event loop.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result, retry_on_intr};

use super::descriptor::{CheckedFd, borrow};
use super::system;
use crate::{Interest, Ready, Ring};

/// How long to sleep when the system cannot wake us.
const BLIND: Duration = Duration::from_millis(10);

/// What a sleeper polls, and what rings.
#[derive(Clone)]
pub struct Bell(Arc<OwnedFd>, Arc<OwnedFd>);

impl Bell {
    pub(super) fn new() -> Result<Self> {
        system::bell().map(|(heard, rung)| Self(heard, rung))
    }
}

impl Ring for Bell {
    fn ring(&self) -> bool {
        retry_on_intr(|| rustix::io::write(&self.1, &1u64.to_ne_bytes())).is_ok()
    }
}

pub(super) fn sleep(interest: &Interest, bell: Option<&Bell>) -> Option<Ready> {
    let sources = interest.sources.iter().map(|it| it.as_ref()?.unchecked());
    let sources = sources.chain([bell.map(|bell| &*bell.0)]);
    let (mut fds, mut places) = (Vec::with_capacity(5), Vec::with_capacity(5));
    for (place, fd) in sources.enumerate() {
        let wanted = [PollFlags::IN, PollFlags::OUT][usize::from(place == 0)];
        fds.extend(fd.map(|fd| PollFd::from_borrowed_fd(fd.as_fd(), wanted)));
        places.extend(fd.map(|_| place));
    }
    let limit = interest.wake_in.and_then(|it| Timespec::try_from(it).ok());
    match poll(&mut fds, limit.as_ref()) {
        Err(Errno::INTR) => return None,
        Err(_) => std::thread::park_timeout(interest.wake_in.map_or(BLIND, |it| it.min(BLIND))),
        Ok(_) => {}
    }
    let mut ready = [false; 5];
    for (fd, place) in fds.iter().zip(places) {
        ready[place] = !fd.revents().is_empty();
    }
    let [ready @ .., rung] = ready;
    if let Some(bell) = bell.filter(|_| rung) {
        let _ = rustix::io::read(&bell.0, &mut [0; 64]);
    }
    Some(ready.map(|it| it || rung || ready == [false; 4]))
}

/// The sending end of a socket that an event loop, or the reactor, listens to.
pub struct Doorbell(pub(super) CheckedFd);

impl Ring for Doorbell {
    fn ring(&self) -> bool {
        let sent = (self.0.get()).map(|it| rustix::net::send(it, &[1], system::QUIET_SEND));
        // In those cases nobody listens.
        matches!(
            sent,
            None | Some(Ok(_) | Err(Errno::PIPE | Errno::CONNRESET | Errno::NOTCONN))
        )
    }
}

impl Doorbell {
    /// Takes over the socket `number`, which its Python object has given up.
    pub(super) fn new(number: i64) -> io::Result<Self> {
        // SAFETY: the caller got the number from `socket.detach()`, so nothing else owns it.
        let socket = unsafe { OwnedFd::from_raw_fd(borrow(number)?.as_raw_fd()) };
        Ok(Self(CheckedFd::new(socket)?))
    }
}
