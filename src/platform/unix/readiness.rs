//! The thread that tells background streams when they can move data.
//!
//! It is not the monitor thread, so that a flood of output cannot delay a tree's deadlines.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use polling::{Event, Poller};
use proctree_keeper::os::retry;
use rustix::io::Errno;

use super::background::start_thread;
use super::descriptor::CheckedFd;
use super::{PerProcess, system};
use crate::lock;

static CURRENT: PerProcess<Mutex<Option<&'static Dispatcher>>> = PerProcess::new();

/// A stream that waits for its descriptor.
pub trait Ready: Send + Sync {
    /// Called once for each `Registration::arm`, with no lock held. It must not block.
    fn ready(&self);
}

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
}

/// Never dropped, since the host may have reused the poller's descriptors.
struct Dispatcher {
    poller: Poller,
    /// If the host has closed this, it has closed the poller too.
    canary: CheckedFd,
    /// By descriptor number.
    streams: Mutex<BTreeMap<usize, Arc<dyn Ready>>>,
}

impl Dispatcher {
    fn current() -> io::Result<&'static Self> {
        let mut current = lock(CURRENT.get());
        match *current {
            Some(dispatcher) if dispatcher.is_intact() => Ok(dispatcher),
            _ => Ok(current.insert(Self::start()?)),
        }
    }

    fn start() -> io::Result<&'static Self> {
        // A host that has closed a standard stream may later put a file on its number.
        let _placeholders: Vec<File> = std::iter::repeat_with(|| File::open("/dev/null"))
            .map_while(|file| file.ok().filter(|file| file.as_raw_fd() <= 2))
            .collect();
        let dispatcher = Self {
            canary: CheckedFd::new(system::socket_pair()?.0)?,
            poller: Poller::new()?,
            streams: Mutex::default(),
        };
        let (give, take) = mpsc::channel();
        start_thread("proctree-io", move || _ = take.recv().map(Self::run))?;
        let dispatcher = &*Box::leak(Box::new(dispatcher));
        let _ = give.send(dispatcher);
        Ok(dispatcher)
    }

    fn is_intact(&self) -> bool {
        self.canary.get().is_some()
    }

    fn run(&self) {
        while self.is_intact() {
            let waited = self.wait(|key| {
                // If the number has just gone to a new stream, that one merely looks in vain.
                let stream = lock(&self.streams).get(&key).cloned();
                stream.inspect(|stream| stream.ready());
            });
            if waited.is_err_and(|error| error.kind() != io::ErrorKind::Interrupted) {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }

    /// `Poller::wait` makes more calls once it has the events, and drops the events if one of those
    /// is interrupted. Each comes only once, so its stream would wait for ever.
    #[cfg(target_os = "linux")]
    fn wait(&self, ready: impl Fn(usize)) -> io::Result<()> {
        let mut room = [std::mem::MaybeUninit::uninit(); 64];
        let (events, _) = rustix::event::epoll::wait(&self.poller, &mut room, None)?;
        events
            .iter()
            .for_each(|it| ready({ it.data }.u64() as usize));
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    fn wait(&self, ready: impl Fn(usize)) -> io::Result<()> {
        let mut events = polling::Events::new();
        let waited = self.poller.wait(&mut events, None);
        events.iter().for_each(|it| ready(it.key));
        waited.map(drop)
    }
}

/// A non-blocking descriptor that a forked copy of the owner closes. It keeps its stream alive.
pub struct Registration {
    fd: CheckedFd,
    dispatcher: &'static Dispatcher,
}

impl Registration {
    pub fn new(fd: OwnedFd, stream: Arc<dyn Ready>) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        let this = Self {
            dispatcher: Dispatcher::current()?,
            fd: CheckedFd::private(|| Ok((fd, ())))?.0,
        };
        lock(&this.dispatcher.streams).insert(this.key(), stream);
        // SAFETY: `drop` deletes the descriptor from the poller before it is closed.
        unsafe {
            this.dispatcher
                .poller
                .add(this.fd()?, Event::none(this.key()))
        }?;
        Ok(this)
    }

    /// The descriptor, unless the host has closed it.
    pub fn fd(&self) -> Result<&OwnedFd, Errno> {
        self.fd.get().ok_or(Errno::BADF)
    }

    /// Asks for one call of `Ready::ready`.
    pub fn arm(&self, direction: Direction) -> io::Result<()> {
        let event = match direction {
            Direction::Read => Event::readable(self.key()),
            Direction::Write => Event::writable(self.key()),
        };
        let fd = self.fd()?;
        // A stream that cannot be armed is ended, and the rest of its data is lost.
        let modify = || self.dispatcher.poller.modify(fd, event);
        Ok(retry(|| {
            modify().map_err(|it| Errno::from_io_error(&it).unwrap_or(Errno::IO))
        })?)
    }

    fn key(&self) -> usize {
        self.fd.number() as usize
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Ok(fd) = self.fd() {
            let _ = self.dispatcher.poller.delete(fd);
        }
        let _stream = lock(&self.dispatcher.streams).remove(&self.key());
    }
}
