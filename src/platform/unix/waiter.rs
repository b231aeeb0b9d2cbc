//! Puts a thread to sleep, and wakes a thread or an event loop.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use proctree_keeper::os::retry;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};

use super::descriptor::{CheckedFd, Waitable};
use super::system;
use crate::{Ring, Sleep, Wake};

/// How often to look when the system cannot wake us, as at the descriptor limit.
const BLIND: Duration = Duration::from_millis(10);

pub struct Waiter(Option<(Arc<OwnedFd>, Arc<OwnedFd>)>);

pub struct Bell(Option<Arc<OwnedFd>>);

impl Ring for Bell {
    fn ring(&self) {
        if let Some(fd) = &self.0 {
            let _ = retry_on_intr(|| rustix::io::write(fd, &1u64.to_ne_bytes()));
        }
    }
}

impl Sleep for Waiter {
    type Bell = Bell;

    fn new() -> Self {
        Self(system::bell().ok())
    }

    fn bell(&self) -> Bell {
        Bell(self.0.as_ref().map(|(_, write)| write.clone()))
    }

    fn wait(&self, source: Option<&Waitable>, limit: Duration) -> Wake {
        self.wait_with([None; 3], source, limit).0
    }
}

impl Waiter {
    /// Waits for `streams` too, and gives the events of each.
    pub(super) fn wait_with(
        &self,
        streams: [Option<(BorrowedFd, PollFlags)>; 3],
        source: Option<&Waitable>,
        mut limit: Duration,
    ) -> (Wake, [PollFlags; 3]) {
        let bell = self.0.as_ref().map(|(read, _)| read.as_fd());
        let ours = [
            source.and_then(|source| source.get()).map(AsFd::as_fd),
            bell,
        ];
        if ours[1].is_none() {
            limit = limit.min(BLIND);
        }
        let [news, rung] = ours.map(|fd| Some((fd?, PollFlags::IN)));
        let wanted = [streams[0], streams[1], streams[2], news, rung];
        let mut fds: Vec<_> = wanted
            .iter()
            .flatten()
            .map(|it| PollFd::new(&it.0, it.1))
            .collect();
        let ready = match poll(&mut fds, Timespec::try_from(limit).ok().as_ref()) {
            Err(Errno::INTR) => return (Wake::Interrupted, [PollFlags::empty(); 3]),
            Err(_) => {
                std::thread::sleep(limit.min(BLIND));
                0
            }
            Ok(ready) => ready,
        };
        let mut events = fds.iter().map(PollFd::revents);
        let [input, output, error, news, rung] =
            wanted.map(|it| it.and_then(|_| events.next()).unwrap_or(PollFlags::empty()));
        if let Some(bell) = bell.filter(|_| !rung.is_empty()) {
            let _ = rustix::io::read(bell, &mut [0; 64]);
        }
        let only_streams = ready > 0 && (news | rung).is_empty();
        (
            if only_streams {
                Wake::Streams
            } else {
                Wake::Tree
            },
            [input, output, error],
        )
    }
}

pub struct Doorbell(CheckedFd);

impl Ring for Doorbell {
    fn ring(&self) {
        // There is no second ring until the loop has heard this one, so the socket is never full.
        if let Some(socket) = self.0.get() {
            let _ = retry(
                || match rustix::net::send(socket, &[1], system::QUIET_SEND) {
                    Err(Errno::PIPE | Errno::CONNRESET | Errno::NOTCONN) => Ok(0), // Nobody listens.
                    result => result,
                },
            );
        }
    }
}

impl Doorbell {
    /// Takes over the socket `number`, which its Python object has given up.
    pub(super) fn new(number: i64) -> io::Result<Self> {
        let number = i32::try_from(number)
            .ok()
            .filter(|&it| it >= 0)
            .ok_or(Errno::BADF)?;
        // SAFETY: the caller got the number from `socket.detach()`, so nothing else owns it.
        Ok(Self(CheckedFd::new(unsafe {
            OwnedFd::from_raw_fd(number)
        })?))
    }
}
