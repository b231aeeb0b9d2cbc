//! The owner's Linux-only parts: children made without copying page tables, and pidfds.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use proctree_core::{Name, Pid};
use proctree_keeper::args::PROBE;
use proctree_keeper::os::{self, CloneOptions, Stack};
use proctree_keeper::root::Strings;
use rustix::event::{EventfdFlags, Timespec, epoll, eventfd};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType};
use rustix::process::{self, PidfdFlags, WaitId, WaitIdOptions, WaitIdStatus};

use super::descriptor::{CheckedFd, Waitable, above_stdio};
use super::mapped::Mapped;
use super::program::is_shortage;
pub use super::readers::may_be_reading;
use super::start::{Blocked, PEEK};
use super::thread::BLOCKS_SIGNALS;
use crate::Level;

/// A length of line that a terminal keeps whole. `N_TTY_BUF_SIZE` is 4096.
pub const LONGEST_LINE: usize = 4000;

pub const USUAL_LEVEL: Level = Level::Tree;

/// The flags of a `send` that neither waits nor raises SIGPIPE.
pub const QUIET_SEND: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);

/// Where the variable `environ` is.
pub fn environ() -> *const *const *const c_char {
    unsafe extern "C" {
        static mut environ: *const *const c_char;
    }
    &raw const environ
}

/// Fills `buffer` from these `places` in our memory, which may have been freed. False if it cannot.
pub fn read_memory(places: &[Range<usize>], mut buffer: &mut [u8]) -> bool {
    let vector = |start: usize, iov_len| libc::iovec {
        iov_base: start as *mut c_void,
        iov_len,
    };
    places.chunks(libc::UIO_MAXIOV as usize).all(|places| {
        let to = vector(buffer.as_mut_ptr() as usize, buffer.len());
        let from = Vec::from_iter(places.iter().map(|it| vector(it.start, it.len())));
        // SAFETY: the kernel writes only to `buffer`, and checks each address that it reads.
        let count = unsafe {
            libc::process_vm_readv(os::pid() as _, &to, 1, from.as_ptr(), from.len() as _, 0)
        };
        let size = places.iter().map(Range::len).sum();
        usize::try_from(count) == Ok(size) && buffer.split_off_mut(..size).is_some()
    })
}

static NEEDS_SHIELD: OnceLock<bool> = OnceLock::new();

/// Learns whether this is a Ray worker, which kills its own children as it exits.
pub fn meet_host(is_set: &dyn Fn(&str) -> bool) {
    let _ = NEEDS_SHIELD.set(is_set("RAY_RAYLET_PID"));
}

pub fn needs_shield() -> bool {
    NEEDS_SHIELD.get() == Some(&true)
}

/// Two joined stream sockets that never block and that an exec closes.
pub fn socket_pair() -> Result<(OwnedFd, OwnedFd)> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    retry_on_intr(|| rustix::net::socketpair(AddressFamily::UNIX, SocketType::STREAM, flags, None))
}

/// A descriptor to poll and read, and one to write eight bytes to, which may be the same.
pub fn bell() -> Result<(Arc<OwnedFd>, Arc<OwnedFd>)> {
    let event = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
    let event = Arc::new(above_stdio(event)?);
    Ok((event.clone(), event))
}

/// Says which descriptors are ready, for as long as they are.
pub struct Poller(OwnedFd);

impl Poller {
    pub fn new() -> Result<Self> {
        above_stdio(epoll::create(epoll::CreateFlags::CLOEXEC)?).map(Self)
    }

    /// The caller deletes `fd` again before it closes it.
    pub fn add(&self, fd: &OwnedFd, key: u64, writes: bool) -> Result<()> {
        let wanted = [epoll::EventFlags::IN, epoll::EventFlags::OUT][usize::from(writes)];
        let key = epoll::EventData::new_u64(key);
        match epoll::add(&self.0, fd, key, wanted) {
            // A reusable keeper's channel is still there if it could not be deleted.
            Err(Errno::EXIST) => epoll::modify(&self.0, fd, key, wanted),
            result => result,
        }
    }

    pub fn delete(&self, fd: &OwnedFd, _writes: bool) {
        let _ = retry_on_intr(|| epoll::delete(&self.0, fd));
    }

    pub fn wait(&self, keys: &mut Vec<u64>, limit: Option<Duration>) -> Result<()> {
        let mut room = [MaybeUninit::uninit(); 64];
        let limit = limit.and_then(|it| Timespec::try_from(it).ok());
        let (events, _) = epoll::wait(&self.0, &mut room, limit.as_ref())?;
        keys.extend(events.iter().map(|it| { it.data }.u64()));
        Ok(())
    }
}

/// Writes to a pipe, and raises no SIGPIPE in a host that does not ignore that.
pub fn write_quietly(pipe: &OwnedFd, bytes: &[u8]) -> Result<usize> {
    let _blocked = (!BLOCKS_SIGNALS.get()).then(Blocked::new).transpose()?;
    rustix::io::write(pipe, bytes).inspect_err(|&error| {
        let mut broken = MaybeUninit::zeroed();
        // SAFETY: zeros are an empty set, and a time of zero. The signal's details are not asked for.
        unsafe {
            libc::sigaddset(broken.as_mut_ptr(), libc::SIGPIPE);
            if error == Errno::PIPE {
                libc::sigtimedwait(broken.as_ptr(), std::ptr::null_mut(), &std::mem::zeroed());
            }
        }
    })
}

/// Sets how much a pipe holds.
pub fn resize(pipe: impl AsFd, size: usize) -> Result<()> {
    rustix::pipe::fcntl_setpipe_size(pipe, size).map(drop)
}

/// No exit waits for a pseudoterminal's reader here.
pub fn awaits_terminal(_root: Pid) -> bool {
    false
}

/// Returns whether it has typed `key`. Linux does not echo the end of input, so it is typed like any
/// other key.
pub fn press_end(_master: &OwnedFd, _device: &OwnedFd, _key: &[u8]) -> bool {
    false
}

/// Lets a pipe that carries much hold more, so that its two ends switch less often.
pub fn widen(pipe: impl AsFd) {
    const WIDE: usize = 256 << 10;
    if rustix::pipe::fcntl_getpipe_size(&pipe).is_ok_and(|size| size < WIDE) {
        let _ = resize(&pipe, WIDE);
    }
}

/// A child of the owner. The host may reap it, and then only a pidfd still names it.
pub struct Child {
    pub pid: Pid,
    pidfd: Option<Waitable>,
    /// The host reaped it before we could name it, so its id may be another process's.
    lost: bool,
}

impl Child {
    /// Starts a child that shares our memory. Gives nothing where the system has no such thing.
    ///
    /// # Safety
    ///
    /// As for [`os::clone_shared`].
    pub unsafe fn share(
        entry: extern "C" fn(*const c_void) -> !,
        argument: *const c_void,
        stack: &Stack,
        options: CloneOptions,
    ) -> Result<Option<Self>> {
        if !clones_share_memory()? {
            return Ok(None);
        }
        // SAFETY: the caller's promise.
        unsafe { Self::create(entry, argument, stack, options) }
    }

    /// As [`share`](Self::share), but under an emulator the child may get a copy of our memory.
    ///
    /// # Safety
    ///
    /// As for [`os::clone_shared`].
    unsafe fn create(
        entry: extern "C" fn(*const c_void) -> !,
        argument: *const c_void,
        stack: &Stack,
        options: CloneOptions,
    ) -> Result<Option<Self>> {
        let mut number = -1;
        // SAFETY: the caller's promise.
        let clone = |pidfd: Option<&mut i32>| unsafe {
            os::clone_shared(entry, argument, stack.top(), options, pidfd)
        };
        let refused = |result: &Result<Pid>| result.is_err_and(|error| !is_shortage(error));
        let mut result = retry_on_intr(|| clone(Some(&mut number)));
        if refused(&result) {
            number = -1;
            result = retry_on_intr(|| clone(None));
        }
        if refused(&result) {
            return Ok(None);
        }
        let pid = result?;
        // SAFETY: the clone succeeded, so a number that it wrote is a new descriptor.
        let pidfd = (number >= 0).then(|| unsafe { OwnedFd::from_raw_fd(number) });
        Ok(Some(Self::new(pid, pidfd)))
    }

    /// The child that a fork has just made.
    pub fn forked(pid: Pid) -> Self {
        // valgrind complains each time that it is asked for a call that it lacks.
        static MISSING: AtomicBool = AtomicBool::new(false);
        let id = process::Pid::from_raw(pid).filter(|_| !MISSING.load(Relaxed));
        let pidfd = id.map(|id| process::pidfd_open(id, PidfdFlags::empty()));
        MISSING.fetch_or(matches!(pidfd, Some(Err(Errno::NOSYS))), Relaxed);
        let child = Self::new(pid, pidfd.and_then(Result::ok));
        // Asked after the pidfd is open, so that the answer holds for the process that it names.
        match child.wait(PEEK) {
            Err(Errno::CHILD) => Self {
                pid,
                pidfd: None,
                lost: true,
            },
            _ => child,
        }
    }

    fn new(pid: Pid, pidfd: Option<OwnedFd>) -> Self {
        let pidfd = pidfd.and_then(|fd| CheckedFd::new(fd).ok()).map(Arc::new);
        Self {
            pid,
            pidfd,
            lost: false,
        }
    }

    pub fn pidfd(&self) -> Option<&OwnedFd> {
        self.pidfd.as_ref()?.get()
    }

    /// What is readable once the child has exited.
    pub fn source(&self) -> Option<Waitable> {
        self.pidfd.clone().filter(|it| it.unchecked().is_some())
    }

    /// `waitid` for this child. `ECHILD` means that it has been reaped.
    pub fn wait(&self, options: WaitIdOptions) -> Result<Option<WaitIdStatus>> {
        let wait = |id: WaitId| retry_on_intr(|| process::waitid(id.clone(), options));
        match self.pidfd().map(|pidfd| wait(WaitId::PidFd(pidfd.as_fd()))) {
            Some(result @ (Ok(_) | Err(Errno::CHILD))) => result,
            // Linux 5.2 and 5.3 have pidfds, but cannot wait for them.
            _ => {
                let pid = process::Pid::from_raw(self.pid).filter(|_| !self.lost);
                wait(WaitId::Pid(pid.ok_or(Errno::CHILD)?))
            }
        }
    }

    /// Signals the child, unless it has been reaped.
    pub fn kill(&self, signal: i32) -> Result<()> {
        match self
            .pidfd()
            .map(|pidfd| os::kill_pidfd(pidfd, signal, false))
        {
            None | Some(Err(Errno::NOSYS | Errno::PERM)) => match self.wait(PEEK) {
                Err(Errno::CHILD) => Err(Errno::SRCH),
                _ => os::kill(self.pid, signal),
            },
            Some(result) => result,
        }
    }

    /// Signals the group that the child leads or led, in a way that cannot reach a later group
    /// with its id. Gives nothing where the system has no such way.
    pub fn kill_group(&self, signal: i32) -> Option<Result<()>> {
        let pidfd = self.pidfd()?;
        let send = |signal, group| retry_on_intr(|| os::kill_pidfd(pidfd, signal, group));
        match send(signal, true) {
            result @ (Ok(()) | Err(Errno::SRCH)) => Some(result),
            // Only other users' processes are left, unless it is a sandbox that refuses the call.
            Err(Errno::PERM) if send(0, false) == Err(Errno::SRCH) => Some(Err(Errno::PERM)),
            Err(_) => None,
        }
    }

    /// The raw wait status of a child that the host has reaped, if the system remembers it.
    pub fn reaped_status(&self) -> Option<i32> {
        os::reaped_status(self.pidfd()?)
    }
}

/// The `birth` of a process that starts now.
pub fn birth_now() -> Option<u64> {
    Some(os::birth_now())
}

/// Learns the wait status of a root that has lost its keeper, where the kernel still knows it.
pub struct ExitWatch(Option<CheckedFd>);

impl ExitWatch {
    /// The caller checks afterwards that `root` still has its pid.
    pub fn new(root: Pid) -> Self {
        let open = |pid| process::pidfd_open(pid, PidfdFlags::empty()).ok();
        let pidfd = process::Pid::from_raw(root).and_then(open);
        Self(pidfd.and_then(|it| CheckedFd::new(it).ok()))
    }

    /// `/proc` has it until the root is reaped, and the pidfd from then on.
    pub fn status(&self, root: Pid, born_by: u64) -> Option<i32> {
        let reaped = || os::reaped_status(self.0.as_ref()?.get()?);
        os::procfs::zombie_status(root, born_by).or_else(reaped)
    }
}

/// Whether a clone can share our memory. All signals are blocked.
///
/// qemu-user and valgrind make a fork of a vfork, and valgrind ends the owner for any other such
/// clone. So the question is put with a vfork.
fn clones_share_memory() -> Result<bool> {
    extern "C" fn mark(flag: *const c_void) -> ! {
        // SAFETY: the function around this one passes a static flag.
        unsafe { &*flag.cast::<AtomicBool>() }.store(true, Relaxed);
        os::exit(0)
    }
    // Not a `OnceLock`, which a fork could copy half set.
    static SHARED: AtomicBool = AtomicBool::new(false);
    static KNOWN: AtomicBool = AtomicBool::new(false);
    if !KNOWN.load(Acquire) {
        let stack = Stack::new()?;
        // SAFETY: signals are blocked, `mark` makes one raw system call, and this thread is
        // suspended for as long as the child uses `stack`.
        let child = unsafe {
            Child::create(
                mark,
                (&raw const SHARED).cast(),
                &stack,
                CloneOptions::SUSPEND,
            )
        }?;
        if let Some(child) = child {
            let _ = child.reap(WaitIdOptions::EXITED);
        }
        KNOWN.store(true, Release);
    }
    Ok(SHARED.load(Relaxed))
}

struct Probe {
    keeper: i32,
    adopt_error: AtomicI32,
    exec_error: AtomicI32,
}

extern "C" fn run_probe(probe: *const c_void) -> ! {
    // SAFETY: `probe` below passes its own value, and is suspended until this execs or exits.
    let probe = unsafe { &*probe.cast::<Probe>() };
    if let Err(error) = os::adopt_orphans() {
        probe.adopt_error.store(error.raw_os_error(), Relaxed);
    }
    let arguments = [Name::KEEPER.as_ptr(), PROBE.as_ptr(), std::ptr::null()];
    // SAFETY: two static C strings and a null.
    let arguments = unsafe { Strings::new(arguments.as_ptr()) };
    let error = os::exec_keeper(probe.keeper, arguments, arguments.skip(2));
    probe.exec_error.store(error.raw_os_error(), Relaxed);
    os::exit(255)
}

/// Runs the keeper once. Gives why it cannot adopt orphans, if it cannot, or why it cannot run.
pub fn probe(keeper: &CheckedFd) -> Result<std::result::Result<Option<String>, String>> {
    let probe = Mapped::new(Probe {
        keeper: keeper.number(),
        adopt_error: AtomicI32::new(0),
        exec_error: AtomicI32::new(0),
    })?;
    let stack = Stack::new()?;
    let blocked = Blocked::new()?;
    // SAFETY: signals are blocked, `run_probe` makes raw system calls only, and this thread is
    // suspended for as long as the child uses `probe` and `stack`.
    let child = unsafe {
        Child::create(
            run_probe,
            (&raw const *probe).cast(),
            &stack,
            CloneOptions::SUSPEND,
        )
    };
    drop(blocked);
    let Some(child) = child? else {
        return Ok(Err("the system refuses clone(2)".into()));
    };
    let status = child.reap(WaitIdOptions::EXITED);
    let error = |code: &AtomicI32| {
        Some(code.load(Relaxed))
            .filter(|&code| code != 0)
            .map(Errno::from_raw_os_error)
    };
    Ok(
        match (error(&probe.exec_error), error(&probe.adopt_error), status) {
            (Some(error), ..) | (_, Some(error), _) if is_shortage(error) => return Err(error),
            (Some(error), ..) => Err(error.to_string()),
            (_, _, Ok(Some(status))) if status.exit_status() != Some(0) => {
                Err("it was killed, or is from another version of the package".into())
            }
            (_, refusal, _) => {
                Ok(refusal
                    .map(|error| format!("the system refuses PR_SET_CHILD_SUBREAPER: {error}")))
            }
        },
    )
}
