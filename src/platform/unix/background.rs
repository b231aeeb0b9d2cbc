//! Pipes and terminals that are read and written in the background, all by one thread.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, Once};

use proctree_keeper::os::retry;
use rustix::io::Errno;

use super::readiness::{Direction, Ready, Registration};
use super::streams::drain;
use super::system;
use crate::lock;
use crate::{BackgroundRead, BackgroundWrite, Flow, Sink};

/// One end of a pipe, or one direction of a terminal.
pub type Handle = OwnedFd;

const READ_SIZE: usize = 64 * 1024;
/// Reads or writes in a row for one stream, before the others get their turn.
const TURN: usize = 16;
/// More than a terminal can hold.
const TERMINAL_CAPACITY: usize = 1024 * 1024;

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
    let started = builder.name(name.into()).spawn(work);
    // SAFETY: `old` is a live set, and nothing is written.
    let restore = || unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &old, null_mut()) };
    let _ = retry(|| (restore() == 0).then_some(()).ok_or(Errno::AGAIN));
    started.map(drop)
}

/// A handle of our own for the caller's open descriptor.
pub fn duplicate(raw: i64) -> io::Result<Handle> {
    let raw = RawFd::try_from(raw).ok().filter(|raw| *raw >= 0);
    // SAFETY: it is not -1, and the caller keeps it open during this call.
    unsafe { BorrowedFd::borrow_raw(raw.ok_or(Errno::BADF)?) }.try_clone_to_owned()
}

/// Repeats a read or write for as long as its error says nothing about the stream itself.
fn persevere<T>(mut call: impl FnMut() -> Result<T, Errno>) -> Result<T, Errno> {
    const OWN: [Errno; 5] = [
        Errno::AGAIN,
        Errno::BADF,
        Errno::CONNRESET,
        Errno::IO,
        Errno::PIPE,
    ];
    retry(|| match call() {
        Err(error) if !OWN.contains(&error) => Err(error),
        answer => Ok(answer),
    })?
}

/// Passes a stream to a sink until its end or `close`, whether or not this value is kept.
pub struct Reader(Arc<Reading>);

struct Reading {
    /// Locked across a read and its delivery, which keeps the pieces in order.
    source: Mutex<Option<Registration>>,
    sink: Arc<dyn Sink>,
    widened: Once,
}

enum Read {
    Some(usize, Flow),
    Nothing,
}

impl BackgroundRead for Reader {
    fn start(source: Handle, sink: Arc<dyn Sink>) -> io::Result<Self> {
        let reading = Arc::new(Reading {
            source: Mutex::new(None),
            sink,
            widened: Once::new(),
        });
        *lock(&reading.source) = Some(Registration::new(source, reading.clone())?);
        let reader = Self(reading);
        reader.resume();
        Ok(reader)
    }

    fn flush(&self) {
        let mut source = lock(&self.0.source);
        // Usually a command has ended, and this finds the last of its output and then its end.
        for _ in 0..2 {
            if let Read::Nothing = self.0.read(&mut source) {
                return;
            }
        }
        let Some(fd) = source.as_ref().and_then(|open| open.fd().ok()) else {
            return;
        };
        // A terminal's count leaves out what is still on its way through the line discipline. On
        // macOS it is even that of the unread input (`ttnread` in XNU's bsd/kern/tty.c).
        let mut owed = TERMINAL_CAPACITY;
        if !rustix::termios::isatty(fd) {
            let mut held = Vec::new();
            let _ = drain(fd.as_fd(), &mut held);
            if !held.is_empty() {
                self.0.sink.data(&held);
            }
            owed = 0; // One more read finds the end of a pipe.
        }
        while let Read::Some(count, _) = self.0.read(&mut source) {
            let Some(rest) = owed.checked_sub(count) else {
                break;
            };
            owed = rest;
        }
    }

    fn resume(&self) {
        self.0.await_more(&mut lock(&self.0.source));
    }

    fn close(&self) {
        self.0.end(&mut lock(&self.0.source));
    }
}

impl Reading {
    fn read(&self, source: &mut Option<Registration>) -> Read {
        let Some(open) = source else {
            return Read::Nothing;
        };
        let mut buffer = [MaybeUninit::uninit(); READ_SIZE];
        let read = persevere(|| {
            let (bytes, _) = rustix::io::read(open.fd()?, &mut buffer)?;
            if bytes.len() >= READ_SIZE / 2 {
                self.widened.call_once(|| _ = open.fd().map(system::widen));
            }
            Ok((!bytes.is_empty()).then(|| Read::Some(bytes.len(), self.sink.data(bytes))))
        });
        match read {
            Ok(Some(read)) => return read,
            Err(Errno::AGAIN) => {}
            // On Linux a terminal ends with EIO, after all of its output.
            _ => self.end(source),
        }
        Read::Nothing
    }

    fn await_more(&self, source: &mut Option<Registration>) {
        if source
            .as_ref()
            .is_some_and(|open| open.arm(Direction::Read).is_err())
        {
            self.end(source);
        }
    }

    fn end(&self, source: &mut Option<Registration>) {
        if source.take().is_some() {
            self.sink.end();
        }
    }
}

impl Ready for Reading {
    fn ready(&self) {
        for _ in 0..TURN {
            match self.read(&mut lock(&self.source)) {
                Read::Some(_, Flow::More) => {}
                Read::Some(_, Flow::Pause) => return,
                Read::Nothing => break,
            }
        }
        self.await_more(&mut lock(&self.source));
    }
}

/// Writes to a stream as fast as it is read. It stays open until `finish` or `close`.
///
/// Only the background thread writes. It blocks all signals, so a reader that has gone cannot
/// raise SIGPIPE in a host that does not ignore it.
pub struct Writer(Arc<Mutex<Writing>>);

#[derive(Default)]
struct Writing {
    target: Option<Registration>,
    queue: VecDeque<u8>,
    finishing: bool,
}

impl BackgroundWrite for Writer {
    fn start(target: Handle) -> io::Result<Self> {
        #[cfg(target_vendor = "apple")]
        forbid_sigpipe(&target);
        let writing = Arc::new(Mutex::new(Writing::default()));
        lock(&writing).target = Some(Registration::new(target, writing.clone())?);
        Ok(Self(writing))
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut writing = lock(&self.0);
        match &writing.target {
            Some(target) if !writing.finishing => target.arm(Direction::Write)?,
            _ => return Err(Errno::PIPE.into()),
        }
        writing.queue.extend(bytes);
        Ok(())
    }

    fn discard(&self) {
        lock(&self.0).queue.clear();
    }

    fn is_idle(&self) -> bool {
        lock(&self.0).queue.is_empty()
    }

    fn finish(&self) {
        let mut writing = lock(&self.0);
        writing.finishing = true;
        if writing.queue.is_empty() {
            writing.target = None;
        }
    }

    fn close(&self) {
        *lock(&self.0) = Writing::default();
    }
}

impl Writing {
    /// Writes what fits, and returns whether the stream stays open.
    fn advance(&mut self) -> bool {
        let Some(target) = &self.target else {
            return false;
        };
        for _ in 0..TURN {
            if self.queue.is_empty() {
                break;
            }
            let bytes = self.queue.as_slices().0;
            match persevere(|| rustix::io::write(target.fd()?, bytes)) {
                Ok(count) => drop(self.queue.drain(..count)),
                Err(Errno::AGAIN) => break,
                Err(_) => return false,
            }
        }
        if self.queue.is_empty() {
            self.queue.shrink_to_fit();
            return !self.finishing;
        }
        target.arm(Direction::Write).is_ok()
    }
}

impl Ready for Mutex<Writing> {
    fn ready(&self) {
        let mut writing = lock(self);
        if !writing.advance() {
            *writing = Writing::default();
        }
    }
}

/// macOS sends SIGPIPE to the process, and not to the thread that wrote.
#[cfg(target_vendor = "apple")]
pub(super) fn forbid_sigpipe(target: &Handle) {
    use std::os::fd::AsRawFd;
    const F_SETNOSIGPIPE: libc::c_int = 73;
    // SAFETY: the descriptor is open, and this command takes one integer.
    unsafe { libc::fcntl(target.as_raw_fd(), F_SETNOSIGPIPE, 1) };
}
