//! Puts the keeper to sleep until something happens.

use alloc::rc::Rc;
use core::cell::RefCell;
use core::time::Duration;

use proctree_core::Pid;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::{AsFd, OwnedFd};
use rustix::io::Errno;
use rustix::process::{self, PidfdFlags, Signal};

use super::calls::{kill, kill_pidfd, signal_fd, take_signal};
use super::{Mask, RELAY};
use crate::args::KeeperArgs;
use crate::os::{WaitFor, Woken};

const fn bit(signal: Signal) -> u64 {
    1 << (signal.as_raw() - 1)
}

/// SIGHUP comes when the root's terminal is closed.
const WANTED: Mask = Mask(bit(Signal::CHILD) | bit(Signal::HUP) | 1 << (RELAY - 1));
const FORWARDED: Mask = Mask(bit(Signal::USR1) | bit(Signal::USR2));

/// How often to look where the system refuses to tell us.
const BLIND: Duration = Duration::from_millis(20);

/// The pidfd of a tracked member whose exit is to wake the keeper.
pub(super) type Watched = Rc<RefCell<Option<OwnedFd>>>;

fn pending(signals: Mask) -> impl Iterator<Item = (i32, Pid)> {
    core::iter::from_fn(move || take_signal(signals))
}

/// The sources of a keeper's events.
pub struct Events {
    owner: Pid,
    owner_fd: Option<OwnedFd>,
    signals: Option<OwnedFd>,
    forwards: bool,
    pub(super) member: Option<Watched>,
}

impl Events {
    /// Watches the owner, which is our parent unless it is already dead.
    pub(crate) fn new(args: &KeeperArgs) -> Self {
        // A parent in an outer pid namespace has no id here. Then only the channel tells.
        let owner = if super::parent() == 0 { 0 } else { args.owner };
        let open = |pid| process::pidfd_open(pid, PidfdFlags::empty()).ok();
        let owner_fd = process::Pid::from_raw(owner).and_then(open);
        // This fires when any parent thread exits, so it is only a reason to look. With a pidfd
        // to wake us, it can serve to resume a keeper that somebody has suspended.
        let signal = owner_fd.as_ref().map_or(Signal::CHILD, |_| Signal::CONT);
        let _ = process::set_parent_process_death_signal(Some(signal));
        let forwarded = if args.forwards { FORWARDED.0 } else { 0 };
        Self {
            owner,
            owner_fd,
            signals: signal_fd(Mask(WANTED.0 | forwarded)).ok(),
            forwards: args.forwards,
            member: None,
        }
    }

    /// Whether we have another parent by now. If not, the pidfd is the owner's.
    pub(crate) fn owner_is_dead(&self) -> bool {
        let parent = super::parent();
        parent != self.owner && parent != 0
    }

    /// Passes on the SIGUSR1 and SIGUSR2 that `child` has sent, and drops those of other senders.
    /// This follows every wait, which would otherwise end at once again.
    pub(crate) fn forward(&self, child: Option<Pid>) {
        for (signal, sender) in pending(FORWARDED).take(if self.forwards { 2 } else { 0 }) {
            if Some(sender) == child && !self.owner_is_dead() {
                let by_pidfd = |fd| kill_pidfd(fd, signal, false);
                // Where a sandbox refuses pidfds, the check above is all that there can be.
                if let None | Some(Err(Errno::NOSYS | Errno::PERM)) =
                    self.owner_fd.as_ref().map(by_pidfd)
                {
                    let _ = kill(self.owner, signal);
                }
            }
        }
    }

    /// Waits for `watch`, a child's exit, the owner's death or a relay.
    pub(crate) fn wait(&mut self, watch: &WaitFor) -> Woken {
        let room = if watch.writing {
            PollFlags::OUT
        } else {
            PollFlags::empty()
        };
        let owner_fd = watch.channel.and(self.owner_fd.as_ref()).map(AsFd::as_fd);
        let member = self.member.as_ref().map(|member| member.borrow());
        let sources = [
            watch.channel,
            owner_fd,
            self.signals.as_ref().map(AsFd::as_fd),
            watch.start,
            member.as_ref().and_then(|it| it.as_ref()).map(AsFd::as_fd),
        ];
        let mut fds: [PollFd; 5] = core::array::from_fn(|_| PollFd::new(&rustix::fs::CWD, room));
        // poll(2) passes over a negative descriptor, which the placeholder above is.
        for (index, (slot, source)) in fds.iter_mut().zip(sources).enumerate() {
            let events = if index == 0 {
                PollFlags::IN | room
            } else {
                PollFlags::IN
            };
            if let Some(source) = source {
                *slot = PollFd::from_borrowed_fd(source, events);
            }
        }
        let limit = self.signals.is_none().then_some(BLIND);
        let timeout = watch.timeout.into_iter().chain(limit).min();
        let timeout = timeout.and_then(|time| Timespec::try_from(time).ok());
        let blind = poll(&mut fds, timeout.as_ref()).is_err_and(|error| error != Errno::INTR);
        if blind {
            let _ = rustix::thread::nanosleep(&Timespec::try_from(BLIND).unwrap_or_default());
        }
        let [channel, owner, signals, ..] = fds.map(|fd| !fd.revents().is_empty());

        let mut woken = Woken {
            channel: channel || blind,
            owner_died: owner || (blind || self.owner_fd.is_none()) && self.owner_is_dead(),
            relay: false,
        };
        if signals || blind || self.signals.is_none() {
            // Each kind once: exits can come as fast as they are taken.
            pending(WANTED)
                .take(3)
                .for_each(|(signal, _)| woken.relay |= signal == RELAY);
        }
        woken
    }
}
