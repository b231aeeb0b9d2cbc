//! Single calls into libSystem. None allocates or locks, so the child of a fork may make them.
//! Unlike on Linux, no child shares the owner's memory, so `errno` is safe to use.

#![allow(unsafe_code)]

use core::ffi::{CStr, c_int};
use core::mem::zeroed;
use core::ops::{Range, RangeInclusive};
use core::ptr::null;
use core::sync::atomic::AtomicU32;
use core::time::Duration;

use proctree_core::Pid;
use rustix::fd::{IntoRawFd, OwnedFd, RawFd};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{Errno, FdFlags, Result, fcntl_dupfd_cloexec, fcntl_setfd, retry_on_intr};

use super::libproc;
use crate::os::{Exit, Limit, Strings, borrow, is_spared};

/// Every signal number.
pub const SIGNALS: RangeInclusive<i32> = 1..=31;

/// The signal that asks a keeper to pass the polite signal on. There are no real-time signals,
/// and nothing else sends this one.
pub const RELAY: i32 = libc::SIGEMT;

pub(super) fn errno() -> Errno {
    // SAFETY: the call returns the address of this thread's `errno`.
    Errno::from_raw_os_error(unsafe { *libc::__error() })
}

pub(super) fn checked(result: c_int) -> Result<c_int> {
    if result < 0 { Err(errno()) } else { Ok(result) }
}

/// A set of signals.
#[derive(Clone, Copy, Debug)]
pub struct Mask(libc::sigset_t);

impl Mask {
    /// No signal.
    pub const NONE: Self = Self(0);
}

/// Not `sigprocmask`, which here changes every thread (bsd/kern/kern_sig.c).
fn swap_mask(new: Mask) -> Result<Mask> {
    let mut old = Mask::NONE;
    // SAFETY: both are live sets.
    match unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &new.0, &mut old.0) } {
        0 => Ok(old),
        code => Err(Errno::from_raw_os_error(code)),
    }
}

/// Blocks every signal in this thread, and returns the mask that it had.
pub fn block_signals() -> Result<Mask> {
    swap_mask(Mask(!0))
}

/// Sets this thread's signal mask.
pub fn set_mask(mask: Mask) -> Result<()> {
    swap_mask(mask).map(drop)
}

pub(super) fn is_pending(signal: i32) -> bool {
    let mut pending = 0;
    // SAFETY: both calls are given a live set.
    unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal) == 1 }
}

/// Returns the handler of `signal`, after setting it to the default or to ignore it.
fn handler(signal: i32, new: Option<libc::sighandler_t>) -> libc::sighandler_t {
    let action = |sa_sigaction| libc::sigaction {
        sa_sigaction,
        sa_mask: 0,
        sa_flags: 0,
    };
    let (new, mut old) = (new.map(action), action(libc::SIG_DFL));
    // SAFETY: both are null or live, and no function is installed.
    unsafe {
        libc::sigaction(
            signal,
            new.as_ref().map_or(null(), core::ptr::from_ref),
            &mut old,
        )
    };
    old.sa_sigaction
}

/// Ignores `signal` or gives it its default action. Returns whether it was ignored.
pub fn set_ignored(signal: i32, ignored: bool) -> Result<bool> {
    let new = if ignored {
        libc::SIG_IGN
    } else {
        libc::SIG_DFL
    };
    Ok(handler(signal, Some(new)) == libc::SIG_IGN)
}

/// Gives every caught signal its default action, so that no handler of the owner runs here.
pub fn reset_handlers() -> Result<()> {
    for signal in SIGNALS.filter(|&signal| handler(signal, None) > libc::SIG_IGN) {
        set_ignored(signal, false)?;
    }
    Ok(())
}

/// Ends this process.
pub fn exit(code: i32) -> ! {
    // SAFETY: the call takes a number.
    unsafe { libc::_exit(code) }
}

/// This process's id.
pub fn pid() -> Pid {
    rustix::process::getpid().as_raw_pid()
}

/// The parent's id.
pub fn parent() -> Pid {
    rustix::process::Pid::as_raw(rustix::process::getppid())
}

/// The process group of `pid`, or with 0 of this process.
pub fn group_of(pid: Pid) -> Result<Pid> {
    // SAFETY: the call takes a number.
    checked(unsafe { libc::getpgid(pid) })
}

/// Leads a new session.
pub(crate) fn new_session() -> Result<()> {
    rustix::process::setsid().map(drop)
}

/// Signals one process.
pub fn kill(pid: Pid, signal: i32) -> Result<()> {
    if pid <= 1 {
        return Err(Errno::PERM);
    }
    // SAFETY: the call takes numbers.
    checked(unsafe { libc::kill(pid, signal) }).map(drop)
}

/// There is no subreaper.
pub fn adopt_orphans() -> Result<()> {
    Err(Errno::NOSYS)
}

/// Sets the real and effective user.
pub fn set_user(id: u32) -> Result<()> {
    // SAFETY: the call takes numbers.
    checked(unsafe { libc::setreuid(id, id) }).map(drop)
}

/// Sets the real and effective group.
pub fn set_group(id: u32) -> Result<()> {
    // SAFETY: the call takes numbers.
    checked(unsafe { libc::setregid(id, id) }).map(drop)
}

/// Sets the supplementary groups.
pub fn set_groups(ids: &[u32]) -> Result<()> {
    let count = ids.len().try_into().map_err(|_| Errno::INVAL)?;
    // SAFETY: the call reads that many ids.
    checked(unsafe { libc::setgroups(count, ids.as_ptr()) }).map(drop)
}

/// The number of every resource that has a limit: `RLIM_NLIMITS` is 9.
pub const RESOURCES: Range<u32> = 0..9;

/// This process's limit on `resource`.
pub fn limit(resource: u32) -> Result<Limit> {
    let mut limit = Limit::default();
    // SAFETY: the call writes one struct rlimit, which is two such numbers.
    checked(unsafe { libc::getrlimit(resource as c_int, limit.as_mut_ptr().cast()) }).map(|_| limit)
}

/// Sets this process's limit on `resource`.
pub(crate) fn set_limit(resource: u32, limit: Limit) -> Result<()> {
    // SAFETY: the call reads one struct rlimit, which is two such numbers.
    checked(unsafe { libc::setrlimit(resource as c_int, limit.as_ptr().cast()) }).map(drop)
}

/// A program is named after its file already.
pub(crate) fn name_self() {}

/// Executes `path`, or returns why not.
pub fn exec(path: &CStr, arguments: Strings, environment: Strings) -> Errno {
    // SAFETY: the types promise a C string and two arrays of them.
    unsafe { libc::execve(path.as_ptr(), arguments.as_ptr(), environment.as_ptr()) };
    errno()
}

/// `MAXPATHLEN`.
pub const PATH_SIZE: usize = libc::PATH_MAX as usize;

/// The path of the open `file` at this moment. It fails if another file has taken its place.
pub fn path_of(file: RawFd, room: &mut [u8; PATH_SIZE]) -> Result<&CStr> {
    // SAFETY: the call writes a C string of at most `MAXPATHLEN` bytes (fcntl(2)).
    checked(unsafe { libc::fcntl(file, libc::F_GETPATH, room.as_mut_ptr()) })?;
    let path = CStr::from_bytes_until_nul(room).unwrap_or_default();
    let (ours, there) = (rustix::fs::fstat(borrow(file))?, rustix::fs::stat(path)?);
    let same = (ours.st_dev, ours.st_ino) == (there.st_dev, there.st_ino);
    if same { Ok(path) } else { Err(Errno::STALE) }
}

/// Executes the keeper's open file, or returns why not.
///
/// There is no `fexecve`, so this goes by path. If an upgrade has put another file there, that
/// one is not run: it may not speak our protocol.
pub fn exec_keeper(file: RawFd, arguments: Strings, environment: Strings) -> Errno {
    match path_of(file, &mut [0; PATH_SIZE]) {
        Ok(path) => exec(path, arguments, environment),
        Err(error) => error,
    }
}

/// A pipe that never blocks and that an exec closes. Without `pipe2` that takes several steps,
/// and another thread's fork may come between them.
pub fn pipe() -> Result<(OwnedFd, OwnedFd)> {
    let ends = rustix::pipe::pipe()?;
    for end in [&ends.0, &ends.1] {
        fcntl_setfd(end, FdFlags::CLOEXEC)?;
        fcntl_setfl(end, OFlags::NONBLOCK)?;
    }
    Ok(ends)
}

/// A copy of `fd` above 2, which an exec closes.
pub(crate) fn duplicate(fd: RawFd) -> Result<RawFd> {
    fcntl_dupfd_cloexec(borrow(fd), 3).map(IntoRawFd::into_raw_fd)
}

/// Makes `target` a copy of `source`, which is another number. Whatever had it is never used again.
pub(crate) fn duplicate_to(source: RawFd, target: RawFd, close_on_exec: bool) -> Result<()> {
    // SAFETY: the call takes numbers.
    retry_on_intr(|| checked(unsafe { libc::dup2(source, target) }))?;
    if close_on_exec {
        fcntl_setfd(borrow(target), FdFlags::CLOEXEC)?;
    }
    Ok(())
}

/// Closes `fd`.
pub(crate) fn close(fd: RawFd) {
    // SAFETY: whatever owned the descriptor will never use it again.
    unsafe { libc::close(fd) };
}

/// A number above every open descriptor.
pub(crate) fn descriptor_bound() -> RawFd {
    // SAFETY: the call takes nothing.
    libproc::descriptor_bound().unwrap_or_else(|| unsafe { libc::getdtablesize() })
}

/// [Closes](close) every descriptor from `first` up, but for those in the sorted `spared` lists.
pub(crate) fn close_all_but(first: RawFd, spared: &[&[RawFd]]) {
    (first..descriptor_bound())
        .filter(|&fd| !is_spared(spared, fd))
        .for_each(close);
}

pub(super) fn sleep(time: Duration) {
    // SAFETY: the call takes a number.
    unsafe { libc::usleep(time.as_micros() as _) };
}

/// Sleeps a little, since there is no public futex.
pub fn wait_while(_word: &AtomicU32, _value: u32) {
    sleep(Duration::from_micros(200));
}

/// The sleeper wakes by itself.
pub(crate) fn wake(_word: &AtomicU32) {}

/// The time on a monotonic clock: the one that `kevent` counts by, which stops during sleep.
pub fn now() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call writes one timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_UPTIME_RAW, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Nothing of this memory counts in the `max_rss` of a program that is executed from it. That gets
/// a new task, and no memory ledger of the old (`task_rollup_accounting_info` in osfmk/kern/task.c).
pub fn inherited_rss() -> u64 {
    0
}

/// Reaps the child `pid`, which has exited. Returns the most bytes that it or a process that it
/// waited for had resident (`calcru` and `ruadd` in bsd/kern/kern_resource.c).
pub(super) fn reap(pid: Pid) -> Option<u64> {
    // SAFETY: zeros are a valid struct rusage.
    let (mut status, mut usage) = (0, unsafe { zeroed::<libc::rusage>() });
    // SAFETY: the call writes one int and one struct rusage.
    unsafe { libc::wait4(pid, &mut status, libc::WNOHANG, &mut usage) };
    usage.ru_maxrss.try_into().ok().filter(|&bytes| bytes > 0)
}

/// How the child `pid` ended, if it has. It stays a zombie.
pub fn peek_exit(pid: Pid) -> Result<Option<Exit>> {
    // SAFETY: zeros are a valid siginfo_t. The call leaves it so if there is nothing to tell.
    let mut info: libc::siginfo_t = unsafe { zeroed() };
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: the call writes one siginfo_t.
    checked(unsafe { libc::waitid(libc::P_PID, pid as _, &mut info, options) })?;
    // Here an exit code keeps more than its low byte (`waitid_nocancel` in bsd/kern/kern_exit.c).
    let status = match info.si_code {
        libc::CLD_EXITED => (info.si_status & 0xff) << 8,
        libc::CLD_KILLED => info.si_status & 0x7f,
        libc::CLD_DUMPED => info.si_status & 0x7f | 0x80,
        _ => return Ok(None),
    };
    Ok(Some(Exit {
        status,
        usage: libproc::usage(pid),
        max_rss: None,
        counts: [0; 6],
    }))
}
