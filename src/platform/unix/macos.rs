//! The owner's macOS-only parts. There is no pidfd, and no flag to open a descriptor close-on-exec.

#![allow(unsafe_code)]

use std::ffi::{OsStr, c_char};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use proctree_core::Pid;
use proctree_keeper::args::PROBE;
use proctree_keeper::os;
use rustix::event::kqueue::{self, Event, EventFilter, EventFlags};
use rustix::io::{Errno, FdFlags, Result, retry_on_intr};
use rustix::net::SendFlags;
use rustix::process::{self, WaitId, WaitIdOptions, WaitIdStatus};

use super::descriptor::{CheckedFd, Waitable, above_stdio};
use super::program::is_shortage;
use super::start::PEEK;
use crate::Level;

/// A length of line that a terminal keeps whole. `MAX_CANON` is 1024.
pub const LONGEST_LINE: usize = 1000;

pub const USUAL_LEVEL: Level = Level::Tracked;

/// The flags of a `send` that does not raise SIGPIPE, from macOS 11 on (`sendit` in XNU's
/// bsd/kern/uipc_syscalls.c). It does not wait because our sockets never do.
pub const QUIET_SEND: SendFlags = SendFlags::from_bits_retain(libc::MSG_NOSIGNAL as _);

/// Where the variable `environ` is.
pub fn environ() -> *const *const *const c_char {
    // SAFETY: this is how a shared library reaches it (environ(7)), and only gives an address.
    unsafe { libc::_NSGetEnviron() }.cast_const().cast()
}

/// Fills `buffer` from these `places` in our memory, which may have been freed. False if it cannot.
pub fn read_memory(places: &[Range<usize>], mut buffer: &mut [u8]) -> bool {
    unsafe extern "C" {
        static mach_task_self_: libc::mach_port_t;
        fn mach_vm_read_overwrite(
            task: libc::mach_port_t,
            from: u64,
            size: u64,
            to: u64,
            count: *mut u64,
        ) -> libc::kern_return_t;
    }
    places.iter().all(|place| {
        buffer.split_off_mut(..place.len()).is_some_and(|to| {
            let (from, size, to) = (place.start as u64, to.len() as u64, to.as_mut_ptr() as u64);
            // SAFETY: the kernel writes only the `size` bytes at `to`, and checks what it reads.
            unsafe { mach_vm_read_overwrite(mach_task_self_, from, size, to, &mut 0) == 0 }
        })
    })
}

fn errno(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::INVAL)
}

/// Two joined stream sockets that never block and that an exec closes.
pub fn socket_pair() -> Result<(OwnedFd, OwnedFd)> {
    let (ours, theirs) = UnixStream::pair().map_err(errno)?;
    ours.set_nonblocking(true)
        .and(theirs.set_nonblocking(true))
        .map_err(errno)?;
    Ok((ours.into(), theirs.into()))
}

/// A descriptor to poll and read, and one to write eight bytes to.
pub fn bell() -> Result<(Arc<OwnedFd>, Arc<OwnedFd>)> {
    let (read, write) = socket_pair()?;
    // A bell may be rung after its waiter has gone.
    rustix::net::sockopt::set_socket_nosigpipe(&write, true)?;
    Ok((Arc::new(above_stdio(read)?), Arc::new(above_stdio(write)?)))
}

/// Says which descriptors are ready, for as long as they are.
pub struct Poller(OwnedFd);

impl Poller {
    pub fn new() -> Result<Self> {
        let queue = above_stdio(kqueue::kqueue()?)?;
        rustix::io::fcntl_setfd(&queue, FdFlags::CLOEXEC).map(|()| Self(queue))
    }

    /// The caller deletes `fd` again before it closes it.
    pub fn add(&self, fd: &OwnedFd, key: u64, writes: bool) -> Result<()> {
        self.change(fd, key, writes, EventFlags::ADD)
    }

    pub fn delete(&self, fd: &OwnedFd, writes: bool) {
        let _ = self.change(fd, 0, writes, EventFlags::DELETE);
    }

    fn change(&self, fd: &OwnedFd, key: u64, writes: bool, flags: EventFlags) -> Result<()> {
        let filter = [EventFilter::Read, EventFilter::Write][usize::from(writes)](fd.as_raw_fd());
        let change = Event::new(
            filter,
            flags,
            std::ptr::without_provenance_mut(key as usize),
        );
        let no_room: &mut [Event] = &mut [];
        // SAFETY: the descriptor stays open for as long as the queue has it.
        unsafe { kqueue::kevent(&self.0, &[change], no_room, None) }.map(drop)
    }

    pub fn wait(&self, keys: &mut Vec<u64>, limit: Option<Duration>) -> Result<()> {
        let mut room = [MaybeUninit::uninit(); 64];
        // SAFETY: this changes nothing in the queue.
        let (events, _) = unsafe { kqueue::kevent(&self.0, &[], &mut room, limit) }?;
        keys.extend(events.iter().map(|it| it.udata().addr() as u64));
        Ok(())
    }
}

/// macOS sends SIGPIPE to the process, and not to the thread that wrote.
pub fn forbid_sigpipe(target: &OwnedFd) {
    const F_SETNOSIGPIPE: libc::c_int = 73;
    // SAFETY: the descriptor is open, and this command takes one integer.
    unsafe { libc::fcntl(target.as_raw_fd(), F_SETNOSIGPIPE, 1) };
}

/// Writes to a pipe, and raises no SIGPIPE in a host that does not ignore that.
pub fn write_quietly(pipe: &OwnedFd, bytes: &[u8]) -> Result<usize> {
    forbid_sigpipe(pipe);
    rustix::io::write(pipe, bytes)
}

/// A pipe grows by itself here, and cannot be told to.
pub fn resize(_pipe: impl AsFd, _size: usize) -> Result<()> {
    Ok(())
}

pub fn widen(_pipe: impl AsFd) {}

/// No host here needs special care.
pub fn meet_host(_is_set: &dyn Fn(&str) -> bool) {}

/// A session's leader waits in its exit until its terminal is drained, even after SIGKILL
/// (`proc_exit` in bsd/kern/kern_exit.c). By then it has no session to tell of.
pub fn awaits_terminal(root: Pid) -> bool {
    os::info(root).is_ok_and(|info| info.session == 0 && !info.zombie)
}

/// Types the end of input with no echo, and returns whether it has. XNU would print `^D` and two
/// backspaces (`ttyinput` in bsd/kern/tty.c).
///
/// Nothing is echoed under `EXTPROC`, and unlike `ECHO` that flag is out of `tcsetattr`'s reach, so
/// this cannot race with the command's own settings.
pub fn press_end(master: &OwnedFd, device: &OwnedFd, key: &[u8]) -> bool {
    const TIOCEXT: libc::c_ulong = 0x8004_7460;
    let set_external = |on: libc::c_int| {
        // SAFETY: the descriptor is open, and this request reads one integer.
        unsafe { libc::ioctl(device.as_raw_fd(), TIOCEXT, &raw const on) == 0 }
    };
    // The line discipline has taken the key by the time that the write returns (`ptcwrite`).
    let typed = set_external(1) && rustix::io::write(master, key).is_ok();
    set_external(0);
    typed
}

/// Nothing here tells that a terminal has no reader.
pub fn may_be_reading(_master: &OwnedFd, _device: &OwnedFd) -> bool {
    true
}

/// A child of the owner. The host may reap it, and then its unique id tells it from a newcomer.
pub struct Child {
    pub pid: Pid,
    id: Option<u64>,
}

impl Child {
    /// The child that a fork has just made.
    pub fn forked(pid: Pid) -> Self {
        Self {
            pid,
            id: os::info(pid).ok().map(|info| info.birth),
        }
    }

    /// Nothing becomes readable when the child can be waited for: `NOTE_EXIT` comes earlier.
    pub fn source(&self) -> Option<Waitable> {
        None
    }

    /// `waitid` for this child. `ECHILD` means that it has been reaped.
    pub fn wait(&self, options: WaitIdOptions) -> Result<Option<WaitIdStatus>> {
        let replaced =
            os::info(self.pid).is_ok_and(|now| self.id.is_some_and(|id| id != now.birth));
        let pid = process::Pid::from_raw(self.pid)
            .filter(|_| !replaced)
            .ok_or(Errno::CHILD)?;
        retry_on_intr(|| process::waitid(WaitId::Pid(pid), options))
    }

    /// Signals the child, unless it has been reaped.
    pub fn kill(&self, signal: i32) -> Result<()> {
        match self.wait(PEEK) {
            Err(Errno::CHILD) => Err(Errno::SRCH),
            _ => os::kill(self.pid, signal),
        }
    }

    /// A group can be named only by its id, which may be reused.
    pub fn kill_group(&self, _signal: i32) -> Option<Result<()>> {
        None
    }

    /// The status of a child that the host has reaped is gone.
    pub fn reaped_status(&self) -> Option<i32> {
        None
    }
}

/// A `birth` is a serial number here, and only a process's own can be read.
pub fn birth_now() -> Option<u64> {
    None
}

/// Runs the keeper once. Gives why it cannot adopt orphans, or why it cannot run.
pub fn probe(keeper: &CheckedFd) -> Result<std::result::Result<Option<String>, String>> {
    let mut path = [0; os::PATH_SIZE];
    let started = os::path_of(keeper.number(), &mut path).and_then(|path| {
        let mut command = Command::new(OsStr::from_bytes(path.to_bytes()));
        command.arg(OsStr::from_bytes(PROBE.to_bytes())).env_clear();
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command.spawn().map_err(errno)
    });
    Ok(match started.map(|mut child| child.wait()) {
        Err(error) if is_shortage(error) => return Err(error),
        Err(Errno::NOENT | Errno::STALE) => {
            Err("it was replaced or removed since the import".into())
        }
        Err(error) => Err(error.to_string()),
        Ok(Ok(status)) if !status.success() => {
            Err("it was killed, or is from another version of the package".into())
        }
        // The wait fails only if the host has reaped it.
        Ok(_) => Ok(Some("macOS has no subreaper".into())),
    })
}

/// The wait status of a root that has lost its keeper goes to launchd.
pub struct ExitWatch;

impl ExitWatch {
    pub fn new(_root: Pid) -> Self {
        Self
    }

    pub fn status(&self, _root: Pid, _born_by: u64) -> Option<i32> {
        None
    }
}
