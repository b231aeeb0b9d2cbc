//! Puts the keeper to sleep on a kqueue until something happens.

#![allow(unsafe_code)]

use alloc::rc::Rc;
use core::cell::Cell;
use core::ptr::{null, null_mut};
use core::time::Duration;

use libc::{EV_ADD, EV_ONESHOT, EVFILT_PROC, EVFILT_READ, EVFILT_SIGNAL, EVFILT_WRITE};
use libc::{NOTE_EXEC, NOTE_EXIT, NOTE_FORK};
use proctree_core::Pid;
use rustix::fd::{AsRawFd, RawFd};
use rustix::io::{Errno, Result};

use super::calls::{RELAY, checked, is_pending};
use crate::os::{WaitFor, Woken};

/// How often to look where the system refuses to tell us.
const BLIND: Duration = Duration::from_millis(20);

/// A kqueue that lasts as long as the keeper. If none could be made, every call on it fails.
pub(super) struct Queue {
    fd: RawFd,
    /// A member has forked or executed.
    pub(super) stirred: Cell<bool>,
}

fn event(ident: i32, filter: i16, flags: u16, notes: u32) -> libc::kevent {
    libc::kevent {
        ident: ident as usize,
        filter,
        flags,
        fflags: notes,
        data: 0,
        udata: null_mut(),
    }
}

impl Queue {
    fn add(&self, ident: i32, filter: i16, flags: u16, notes: u32) -> Result<()> {
        let change = event(ident, filter, EV_ADD | flags, notes);
        // SAFETY: the call reads one event. With no room for answers, it does not wait.
        checked(unsafe { libc::kevent(self.fd, &change, 1, null_mut(), 0, null()) }).map(drop)
    }

    /// Asks to hear of a member's forks, execs and exit. `NOTE_TRACK`, which would follow its
    /// children, is refused (`filt_procattach` in bsd/kern/kern_event.c), and so is a process that
    /// has begun to exit. An exec keeps the request (`proc_transfer_knotes`).
    pub(super) fn follow(&self, pid: Pid) -> Result<()> {
        self.add(pid, EVFILT_PROC, 0, NOTE_FORK | NOTE_EXEC | NOTE_EXIT)
    }

    fn wait<'a>(
        &self,
        room: &'a mut [libc::kevent],
        timeout: Option<Duration>,
    ) -> Result<&'a [libc::kevent]> {
        // Seconds beyond 32 bits give EINVAL (`timespec_is_valid`), and waking early is harmless.
        let timeout = timeout.map(|time| libc::timespec {
            tv_sec: time.as_secs().min(86_400) as _,
            tv_nsec: time.subsec_nanos().into(),
        });
        let timeout = timeout.as_ref().map_or(null(), core::ptr::from_ref);
        // SAFETY: the call writes at most that many events, and reads the timeout if there is one.
        let count = unsafe {
            libc::kevent(
                self.fd,
                null(),
                0,
                room.as_mut_ptr(),
                room.len() as _,
                timeout,
            )
        };
        checked(count).map(|count| &room[..count as usize])
    }
}

/// The sources of a keeper's events.
pub struct Events {
    owner: Pid,
    queue: Rc<Queue>,
    /// Some event could not be asked for.
    blind: bool,
    /// A relay came before it could be an event.
    relay: bool,
}

impl Events {
    /// Watches `owner`, which is our parent unless it is already dead, and follows `root`.
    pub(super) fn new(owner: Pid, root: Pid) -> Self {
        let queue = Queue {
            // SAFETY: the call takes nothing.
            fd: unsafe { libc::kqueue() },
            stirred: Cell::new(true),
        };
        let _ = queue.follow(root);
        // A signal is an event even while it is blocked (`psignal_internal` in bsd/kern/kern_sig.c).
        // SIGCHLD is needed because NOTE_EXIT comes before a child can be waited for (`proc_exit`).
        let asked = [
            queue.add(libc::SIGCHLD, EVFILT_SIGNAL, 0, 0),
            queue.add(RELAY, EVFILT_SIGNAL, 0, 0),
            queue.add(owner, EVFILT_PROC, 0, NOTE_EXIT),
        ];
        Self {
            owner,
            queue: Rc::new(queue),
            blind: asked.iter().any(Result::is_err),
            relay: is_pending(RELAY),
        }
    }

    pub(super) fn queue(&self) -> Rc<Queue> {
        Rc::clone(&self.queue)
    }

    /// Whether we have another parent by now. If not, the request above was for the owner.
    pub(crate) fn owner_is_dead(&self) -> bool {
        super::parent() != self.owner
    }

    /// A kqueue does not tell who sent a signal, so none is passed on.
    pub(crate) fn forward(&self, _child: Option<Pid>) {}

    /// Waits for `watch`, a member's fork or exit, the owner's death or a relay.
    pub(crate) fn wait(&mut self, watch: &WaitFor) -> Woken {
        let mut woken = Woken::default();
        if core::mem::take(&mut self.relay) {
            woken.relay = true;
            return woken;
        }
        // Each request lasts for one event, so one that is no longer wanted wakes us only once.
        let room = watch.channel.filter(|_| watch.writing);
        let mut blind = self.blind;
        for (fd, filter) in [
            (watch.channel, EVFILT_READ),
            (room, EVFILT_WRITE),
            (watch.start, EVFILT_READ),
        ] {
            blind |= fd.is_some_and(|fd| {
                self.queue
                    .add(fd.as_raw_fd(), filter, EV_ONESHOT, 0)
                    .is_err()
            });
        }
        let timeout = watch
            .timeout
            .into_iter()
            .chain(blind.then_some(BLIND))
            .min();
        let mut room = [event(0, 0, 0, 0); 64];
        let events = self.queue.wait(&mut room, timeout).unwrap_or_else(|error| {
            if error != Errno::INTR {
                blind = true;
                super::calls::sleep(BLIND);
            }
            &[]
        });
        for event in events {
            match (event.filter, event.ident as i32) {
                (EVFILT_READ, _) => woken.channel = true,
                (EVFILT_SIGNAL, RELAY) => woken.relay = true,
                (EVFILT_PROC, _) if event.fflags & (NOTE_FORK | NOTE_EXEC) != 0 => {
                    self.queue.stirred.set(true)
                }
                (EVFILT_PROC, pid) if pid == self.owner => woken.owner_died = true,
                _ => {}
            }
        }
        woken.channel |= blind;
        woken.owner_died |= blind && self.owner_is_dead();
        woken
    }
}
