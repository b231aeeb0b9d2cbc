//! Single system calls. None allocates, locks or touches `errno`, so a clone may make them.
//!
//! Process ids stay plain numbers here: one from outside our pid namespace reads as 0, which
//! rustix's types cannot hold.

#![allow(unsafe_code)]

use core::ffi::{CStr, c_void};
use core::mem::MaybeUninit;
use core::ops::{Range, RangeInclusive};
use core::sync::atomic::AtomicU32;
use core::time::Duration;

use linux_raw_sys::general as k;
use linux_raw_sys::prctl::PR_SET_CHILD_SUBREAPER;
use proctree_core::{Name, Pid, Usage};
use rustix::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use rustix::fs::OFlags;
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, WaitId, WaitIdOptions};
use rustix::thread::futex;

use super::clone::{CloneOptions, clone_shared, syscall};
use super::procfs;
use crate::os::{Exit, Fd, Limit, Strings, inherit, is_spared, retry};

/// Every signal number.
pub const SIGNALS: RangeInclusive<i32> = 1..=64;

/// The real-time signal that asks a keeper to pass the polite signal on.
pub const RELAY: i32 = 61;

/// A set of signals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mask(pub(crate) u64);

impl Mask {
    /// No signal.
    pub const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self(u64::MAX);
}

fn swap_mask(new: Mask) -> Result<Mask> {
    let mut old = Mask::NONE;
    let (new, old_at) = (&raw const new.0 as usize, &raw mut old.0 as usize);
    // SAFETY: both addresses are those of live 8-byte sets.
    unsafe {
        syscall(
            k::__NR_rt_sigprocmask,
            [k::SIG_SETMASK as usize, new, old_at, 8],
        )
    }?;
    Ok(old)
}

/// Blocks every signal in this thread, and returns the mask that it had.
pub fn block_signals() -> Result<Mask> {
    swap_mask(Mask::ALL)
}

/// Sets this thread's signal mask.
pub fn set_mask(mask: Mask) -> Result<()> {
    swap_mask(mask).map(drop)
}

const IGNORE: usize = 1;

/// Returns the handler of `signal`, after setting it to the default (0) or to ignore it.
fn handler(signal: i32, new: Option<usize>) -> Result<usize> {
    // The kernel's struct sigaction: the handler, flags, a restorer and a mask.
    let (action, mut old) = ([new.unwrap_or(0), 0, 0, 0], [0usize; 4]);
    let action = new.map_or(0, |_| action.as_ptr() as usize);
    // SAFETY: both are null or live and of that layout, and no function is installed.
    let result = unsafe {
        syscall(
            k::__NR_rt_sigaction,
            [signal as usize, action, old.as_mut_ptr() as usize, 8],
        )
    };
    match result {
        // SIGKILL and SIGSTOP always have their default.
        Ok(_) | Err(Errno::INVAL) => Ok(old[0]),
        Err(error) => Err(error),
    }
}

/// Ignores `signal` or gives it its default action. Returns whether it was ignored.
pub fn set_ignored(signal: i32, ignored: bool) -> Result<bool> {
    Ok(handler(signal, Some(if ignored { IGNORE } else { 0 }))? == IGNORE)
}

/// Gives every caught signal its default action, so that no handler of the owner runs here.
pub fn reset_handlers() -> Result<()> {
    for signal in SIGNALS {
        if handler(signal, None)? > IGNORE {
            set_ignored(signal, false)?;
        }
    }
    Ok(())
}

/// A call whose arguments are all plain numbers, and which changes no memory.
fn plain<const N: usize>(number: u32, arguments: [usize; N]) -> Result<usize> {
    // SAFETY: every use in this file is such a call.
    unsafe { syscall(number, arguments) }
}

/// Ends this process.
pub fn exit(code: i32) -> ! {
    loop {
        let _ = plain(k::__NR_exit_group, [code as usize]);
    }
}

/// This process's id.
pub fn pid() -> Pid {
    plain(k::__NR_getpid, []).unwrap_or(0) as Pid
}

/// The parent's id, or 0 if it is outside our pid namespace.
pub fn parent() -> Pid {
    plain(k::__NR_getppid, []).unwrap_or(0) as Pid
}

/// The process group of `pid`, or with 0 of this process.
pub fn group_of(pid: Pid) -> Result<Pid> {
    plain(k::__NR_getpgid, [pid as usize]).map(|group| group as Pid)
}

/// Leads a new session. An older gVisor returns 0 from this, which rustix would take for an id.
pub(crate) fn new_session() -> Result<()> {
    plain(k::__NR_setsid, []).map(drop)
}

/// Signals one process.
pub fn kill(pid: Pid, signal: i32) -> Result<()> {
    if pid <= 1 {
        return Err(Errno::PERM);
    }
    plain(k::__NR_kill, [pid as usize, signal as usize]).map(drop)
}

/// Signals the process that `pidfd` stands for, or with `group` the group that it led.
pub fn kill_pidfd(pidfd: &OwnedFd, signal: i32, group: bool) -> Result<()> {
    const PIDFD_SIGNAL_PROCESS_GROUP: usize = 4; // Linux 6.9
    let flags = if group { PIDFD_SIGNAL_PROCESS_GROUP } else { 0 };
    let pidfd = pidfd.as_raw_fd() as usize;
    plain(
        k::__NR_pidfd_send_signal,
        [pidfd, signal as usize, 0, flags],
    )
    .map(drop)
}

/// Makes this process the parent of every orphan among its descendants.
pub fn adopt_orphans() -> Result<()> {
    plain(k::__NR_prctl, [PR_SET_CHILD_SUBREAPER as usize, 1]).map(drop)
}

/// Sets the real and effective user of this thread.
pub fn set_user(id: u32) -> Result<()> {
    plain(k::__NR_setreuid, [id as usize, id as usize]).map(drop)
}

/// Sets the real and effective group of this thread.
pub fn set_group(id: u32) -> Result<()> {
    plain(k::__NR_setregid, [id as usize, id as usize]).map(drop)
}

/// Sets the supplementary groups of this thread.
pub fn set_groups(ids: &[u32]) -> Result<()> {
    // SAFETY: the call reads that many 32-bit ids.
    unsafe { syscall(k::__NR_setgroups, [ids.len(), ids.as_ptr() as usize]) }.map(drop)
}

/// The number of every resource that has a limit.
pub const RESOURCES: Range<u32> = 0..k::RLIM_NLIMITS;

pub(super) fn swap_limit(resource: u32, new: Option<&Limit>) -> Result<Limit> {
    let mut old = Limit::default();
    let new = new.map_or(0, |new| new.as_ptr() as usize);
    let given = [0, resource as usize, new, old.as_mut_ptr() as usize];
    // SAFETY: the call reads one struct rlimit64, unless that is null, and writes another.
    unsafe { syscall(k::__NR_prlimit64, given) }.map(|_| old)
}

/// This process's limit on `resource`.
pub fn limit(resource: u32) -> Result<Limit> {
    swap_limit(resource, None)
}

/// Sets this process's limit on `resource`.
pub(crate) fn set_limit(resource: u32, limit: Limit) -> Result<()> {
    swap_limit(resource, Some(&limit)).map(drop)
}

/// What another process can change in this one, and a child would inherit: its limits, its
/// priorities, its processors, and its `oom_score_adj`, for which `score` is the open file.
pub(crate) fn inherited_state(score: Option<&Fd>) -> impl PartialEq + use<> {
    const IOPRIO_WHO_PROCESS: usize = 1;
    let limits: [_; RESOURCES.end as usize] = core::array::from_fn(|at| limit(at as u32));
    let priorities = [
        plain(k::__NR_getpriority, [k::PRIO_PROCESS as usize, 0]),
        plain(k::__NR_sched_getscheduler, [0]),
        plain(k::__NR_ioprio_get, [IOPRIO_WHO_PROCESS, 0]),
    ];
    let mut text = [0; 8];
    let _ = score.map(|file| rustix::io::pread(file, &mut text, 0));
    (
        limits,
        priorities,
        rustix::thread::sched_getaffinity(None),
        text,
    )
}

/// Before Linux 6.14, a program executed by descriptor is named after the descriptor.
pub(crate) fn name_self() {
    let _ = rustix::thread::set_name(Name::KEEPER);
}

/// Executes `path`, or returns why not.
pub fn exec(path: &CStr, arguments: Strings, environment: Strings) -> Errno {
    let given = [
        path.as_ptr() as usize,
        arguments.as_ptr() as usize,
        environment.as_ptr() as usize,
    ];
    // SAFETY: the types promise a C string and two arrays of them.
    unsafe { syscall(k::__NR_execve, given) }
        .err()
        .unwrap_or(Errno::INVAL)
}

/// Executes the keeper's open file, or returns why not.
pub fn exec_keeper(file: RawFd, arguments: Strings, environment: Strings) -> Errno {
    let by_descriptor = || {
        let (arguments, environment) = (arguments.as_ptr() as usize, environment.as_ptr() as usize);
        let (path, flags) = (c"".as_ptr() as usize, k::AT_EMPTY_PATH as usize);
        let given = [file as usize, path, arguments, environment, flags];
        // SAFETY: the types promise two arrays of C strings, and the path is a static one.
        let result = unsafe { syscall(k::__NR_execveat, given) };
        result.err().unwrap_or(Errno::INVAL)
    };
    match by_descriptor() {
        // Under binfmt_misc an emulator runs the file, and opens it by this number after the exec.
        Errno::NOENT if inherit(file).is_ok() => by_descriptor(),
        // qemu-user before 8.0 lacks the call.
        Errno::NOSYS if inherit(file).is_ok() => {
            let by_path = |path: &CStr| exec(path, arguments, environment);
            match procfs::with_descriptor_path(file, by_path) {
                Errno::NOENT => Errno::NOSYS,
                error => error,
            }
        }
        error => error,
    }
}

/// Moves this process into a new group that it does not lead, so that it can still call `setsid`.
/// All signals are blocked.
pub(crate) fn join_new_group() -> Result<()> {
    extern "C" fn lead(_: *const c_void) -> ! {
        let _ = process::setpgid(None, None);
        exit(0)
    }
    let mut stack = [MaybeUninit::<u128>::uninit(); 256];
    let top = stack.as_mut_ptr_range().end.cast();
    // SAFETY: signals are blocked, `lead` makes raw system calls only, and this process is
    // suspended for as long as the child uses `stack`.
    let leader =
        unsafe { clone_shared(lead, core::ptr::null(), top, CloneOptions::SUSPEND, None) }?;
    let leader = process::Pid::from_raw(leader).ok_or(Errno::CHILD)?;
    let wait = |more| process::waitid(WaitId::Pid(leader), WaitIdOptions::EXITED | more);
    // The group lasts until its leader is reaped.
    let joined = wait(WaitIdOptions::NOWAIT).and_then(|_| process::setpgid(None, Some(leader)));
    wait(WaitIdOptions::empty()).and(joined)
}

/// Whether a process can be held still with SIGSTOP, at no risk to others.
///
/// Linux sends SIGHUP to a group with a suspended member as it becomes orphaned. gVisor does so at
/// every exit from a group that is orphaned already, and the owner may be in that group.
pub fn can_freeze() -> bool {
    !is_gvisor()
}

pub(crate) fn is_gvisor() -> bool {
    // A struct utsname. The fourth field is the version, which gVisor has never changed.
    let mut names = [[0u8; 65]; 6];
    // SAFETY: the call writes one such struct.
    let _ = unsafe { syscall(k::__NR_uname, [names.as_mut_ptr() as usize]) };
    names[3].starts_with(b"#1 SMP Sun Jan 10 15:06:54 PST 2016")
}

/// Whether a process has this id. Unlike `kill` and `/proc`, this does not take a thread for one.
pub fn exists(pid: Pid) -> bool {
    plain(k::__NR_tgkill, [pid as usize, pid as usize, 0]) != Err(Errno::SRCH)
}

/// A pipe that never blocks and that an exec closes.
pub fn pipe() -> Result<(OwnedFd, OwnedFd)> {
    pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)
}

/// A copy of `fd` above 2, which an exec closes.
pub(crate) fn duplicate(fd: RawFd) -> Result<RawFd> {
    plain(k::__NR_fcntl, [fd as usize, k::F_DUPFD_CLOEXEC as usize, 3]).map(|fd| fd as RawFd)
}

/// Makes `target` a copy of `source`, which is another number. Whatever had it is never used again.
pub(crate) fn duplicate_to(source: RawFd, target: RawFd, close_on_exec: bool) -> Result<()> {
    let flags = if close_on_exec { k::O_CLOEXEC } else { 0 };
    retry_on_intr(|| {
        plain(
            k::__NR_dup3,
            [source as usize, target as usize, flags as usize],
        )
    })
    .map(drop)
}

/// Opens `path`. An exec closes it.
pub(super) fn open(path: &CStr, access: OFlags) -> Result<Fd> {
    let flags = (access | OFlags::CLOEXEC).bits() as usize;
    let given = [k::AT_FDCWD as usize, path.as_ptr() as usize, flags];
    // SAFETY: the call reads a C string.
    retry_on_intr(|| unsafe { syscall(k::__NR_openat, given) }).map(|fd| Fd(fd as RawFd))
}

/// Calls `each` with the name of every entry of `directory`.
pub(super) fn each_entry(directory: &Fd, mut each: impl FnMut(&[u8])) -> Result<()> {
    // In a struct linux_dirent64 its own length is at the first of these, its name at the second.
    const LENGTH: usize = 16;
    const NAME: usize = 19;
    let mut buffer = [0u8; 2048];
    loop {
        let given = [
            directory.0 as usize,
            buffer.as_mut_ptr() as usize,
            buffer.len(),
        ];
        // SAFETY: the call writes at most that many bytes.
        let count = retry_on_intr(|| unsafe { syscall(k::__NR_getdents64, given) })?;
        if count == 0 {
            return Ok(());
        }
        let mut entries = buffer.get(..count).unwrap_or_default();
        while let Some(&[low, high]) = entries.get(LENGTH..LENGTH + 2) {
            let length = u16::from_ne_bytes([low, high]).into();
            let (entry, rest) = entries.split_at_checked(length).ok_or(Errno::IO)?;
            let name = entry.get(NAME..).ok_or(Errno::IO)?;
            each(name.split(|&byte| byte == 0).next().unwrap_or_default());
            entries = rest;
        }
    }
}

/// A local stream socket that never blocks and that an exec closes.
pub fn socket() -> Result<Fd> {
    const AF_UNIX: usize = 1;
    const SOCK_STREAM: u32 = 1;
    let kind = SOCK_STREAM | k::O_NONBLOCK | k::O_CLOEXEC;
    plain(k::__NR_socket, [AF_UNIX, kind as usize, 0]).map(|fd| Fd(fd as RawFd))
}

/// Closes `fd`: whatever owned
/// the descriptor will never use it again.
pub(crate) fn close(fd: RawFd) {
    let _ = plain(k::__NR_close, [fd as usize]);
}

/// Leaves a table of descriptors that is shared, and takes only the standard streams along. The
/// kernel copies none of the others but the first few (Linux 5.9).
pub fn leave_descriptors() -> Result<()> {
    const CLOSE_RANGE_UNSHARE: usize = 2;
    plain(
        k::__NR_close_range,
        [3, u32::MAX as usize, CLOSE_RANGE_UNSHARE],
    )
    .map(drop)
}

/// The process that connected to `socket`, or 0 if it is outside our pid namespace.
pub fn peer_of(socket: BorrowedFd) -> Result<Pid> {
    const SOL_SOCKET: usize = 1;
    const SO_PEERCRED: usize = 17;
    // A struct ucred: the process, its user and its group.
    let (mut peer, mut size) = ([0; 3], size_of::<[Pid; 3]>() as u32);
    let (peer_at, size_at) = (peer.as_mut_ptr() as usize, &raw mut size as usize);
    let given = [
        socket.as_raw_fd() as usize,
        SOL_SOCKET,
        SO_PEERCRED,
        peer_at,
        size_at,
    ];
    // SAFETY: the call writes at most `size` bytes to `peer`, and then `size`.
    unsafe { syscall(k::__NR_getsockopt, given) }.map(|_| peer[0])
}

/// A number above every open descriptor, as far as that can be known.
///
/// To ask about each number below it costs a tenth of what listing `/proc/self/fd` does.
pub(crate) fn descriptor_bound() -> RawFd {
    procfs::descriptor_table_size().unwrap_or_else(|| descriptor_limit().min(1 << 16))
}

fn descriptor_limit() -> RawFd {
    limit(k::RLIMIT_NOFILE)
        .map_or(u64::MAX, |[_, hard]| hard)
        .min(1 << 20) as RawFd
}

/// [Closes](close) every descriptor from `first` up, but for those in the sorted `spared` lists.
pub(crate) fn close_all_but(first: RawFd, spared: &[&[RawFd]]) {
    let mut low = first;
    loop {
        let from_low = |list: &&[RawFd]| list.get(list.partition_point(|&fd| fd < low)).copied();
        let next = spared.iter().filter_map(from_low).min();
        let high = next.map_or(RawFd::MAX, |next| next - 1);
        if low <= high && plain(k::__NR_close_range, [low as usize, high as usize]).is_err() {
            break;
        }
        match next.and_then(|next| next.checked_add(1)) {
            Some(above) => low = above,
            None => return,
        }
    }
    let close_unless_spared = |fd| {
        if fd >= first && !is_spared(spared, fd) {
            close(fd);
        }
    };
    if procfs::each_descriptor(close_unless_spared).is_err() {
        (first..descriptor_limit()).for_each(close_unless_spared);
    }
}

/// A descriptor that is readable while one of `signals`, which are blocked, is pending.
pub(super) fn signal_fd(signals: Mask) -> Result<OwnedFd> {
    let (mask, flags) = (
        &raw const signals.0 as usize,
        (k::O_NONBLOCK | k::O_CLOEXEC) as usize,
    );
    // SAFETY: `mask` is the address of a live 8-byte set.
    let fd = unsafe { syscall(k::__NR_signalfd4, [usize::MAX, mask, 8, flags]) }?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// Takes one of `signals` that is pending, without waiting. Gives its number and its sender, which is
/// 0 for the kernel.
pub(crate) fn take_signal(signals: Mask) -> Option<(i32, Pid)> {
    // In a siginfo_t the sender is the fifth 32-bit word.
    let (no_time, mut info) = ([0i64; 2], [0i32; 32]);
    let given = [
        &raw const signals.0 as usize,
        info.as_mut_ptr() as usize,
        no_time.as_ptr() as usize,
        8,
    ];
    // SAFETY: the call reads a live 8-byte set and a live timespec, and writes one siginfo_t, of
    // 128 bytes.
    unsafe { syscall(k::__NR_rt_sigtimedwait, given) }
        .ok()
        .map(|signal| (signal as i32, info[4]))
}

/// Sleeps until [`wake`], or for a short while, unless `word` has changed from `value`.
pub fn wait_while(word: &AtomicU32, value: u32) {
    let limit = futex::Timespec {
        tv_sec: 0,
        tv_nsec: 20_000_000,
    };
    let _ = futex::wait(word, futex::Flags::empty(), value, Some(&limit));
}

/// Wakes the process that sleeps on `word`.
pub(crate) fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::empty(), 1);
}

fn read_clock(id: i32) -> Result<Duration> {
    let mut time = [0u64; 2];
    // SAFETY: the call writes one timespec, which is two such words.
    unsafe {
        syscall(
            k::__NR_clock_gettime,
            [id as usize, time.as_mut_ptr() as usize],
        )
    }?;
    Ok(Duration::from_secs(time[0]).saturating_add(Duration::from_nanos(time[1])))
}

fn clock(id: u32) -> Duration {
    retry(|| read_clock(id as i32)).unwrap_or_default()
}

/// The processor time of all threads of `pid`, which may be a zombie or another user's.
pub(super) fn run_time(pid: Pid) -> Option<Duration> {
    // The clock that clock_getcpuclockid(3) names (include/linux/posix-timers.h).
    const CPUCLOCK_SCHED: i32 = 2;
    read_clock(!pid << 3 | CPUCLOCK_SCHED).ok()
}

/// The processor time of this thread.
pub(super) fn own_run_time() -> Option<Duration> {
    read_clock(k::CLOCK_THREAD_CPUTIME_ID as i32).ok()
}

/// Whether two processes have one address space.
pub(super) fn is_same_memory(one: Pid, other: Pid) -> Result<bool> {
    const KCMP_VM: usize = 1;
    plain(k::__NR_kcmp, [one as usize, other as usize, KCMP_VM]).map(|order| order == 0)
}

/// The time on a monotonic clock.
pub fn now() -> Duration {
    clock(k::CLOCK_MONOTONIC)
}

/// The `birth` of a process that starts now.
pub fn birth_now() -> u64 {
    clock(k::CLOCK_BOOTTIME).as_millis() as u64 / procfs::TICK_MILLIS
}

/// A struct rusage: two timevals, then counters.
type Rusage = [u64; 18];

fn usage_of(&[user, user_micros, system, system_micros, ..]: &Rusage) -> Usage {
    let time = |seconds, micros| Duration::from_secs(seconds) + Duration::from_micros(micros);
    Usage::new(time(user, user_micros), time(system, system_micros))
}

/// An emulator that keeps no such figure gives zero.
fn max_rss_of(usage: &Rusage) -> Option<u64> {
    Some(usage[4].saturating_mul(1024)).filter(|&bytes| bytes > 0)
}

fn rusage(whose: i32) -> Rusage {
    let mut usage = Rusage::default();
    // SAFETY: the call writes one struct rusage.
    let _ = unsafe {
        syscall(
            k::__NR_getrusage,
            [whose as usize, usage.as_mut_ptr() as usize],
        )
    };
    usage
}

/// The processor time of every child that this process has reaped.
pub fn reaped_usage() -> Usage {
    usage_of(&rusage(k::RUSAGE_CHILDREN))
}

/// No less than the `max_rss` of a process that has executed from this memory, or is about to, owes
/// to that. An exec keeps the peak of the memory that it leaves (`exec_mmap` in fs/exec.c).
pub fn inherited_rss() -> u64 {
    // For the pages of the last steps, and because the kernel counts in batches.
    const SLACK: u64 = 1 << 20;
    max_rss_of(&rusage(k::RUSAGE_SELF as i32)).map_or(u64::MAX, |own| own.saturating_add(SLACK))
}

/// Reaps one child that has exited, if there is any.
pub(super) fn reap() -> Result<Option<(Pid, Exit)>> {
    let (mut status, mut usage) = (0, Rusage::default());
    let (status_at, usage_at) = (&raw mut status as usize, usage.as_mut_ptr() as usize);
    let given = [-1i32 as usize, status_at, k::WNOHANG as usize, usage_at];
    // SAFETY: the call writes one int and one struct rusage.
    let pid = unsafe { syscall(k::__NR_wait4, given) }? as Pid;
    Ok((pid != 0).then(|| (pid, exit_of(status, &usage))))
}

fn exit_of(status: i32, usage: &Rusage) -> Exit {
    Exit {
        status,
        usage: usage_of(usage),
        max_rss: max_rss_of(usage),
        // Linux leaves the other counters at zero.
        counts: [
            usage[8], usage[9], usage[11], usage[12], usage[16], usage[17],
        ],
    }
}

/// How the child `pid` ended, if it has. It stays a zombie.
pub fn peek_exit(pid: Pid) -> Result<Option<Exit>> {
    // In a siginfo_t the code is the third 32-bit word, the pid the fifth, the status the seventh.
    let (mut info, mut usage) = ([0i32; 32], Rusage::default());
    let options = (k::WEXITED | k::WNOHANG | k::WNOWAIT) as usize;
    let (info_at, usage_at) = (info.as_mut_ptr() as usize, usage.as_mut_ptr() as usize);
    // SAFETY: the call writes one siginfo_t, of 128 bytes, and one struct rusage.
    unsafe {
        syscall(
            k::__NR_waitid,
            [k::P_PID as usize, pid as usize, info_at, options, usage_at],
        )
    }?;
    let status = match info[2] as u32 {
        k::CLD_EXITED => info[6] << 8,
        k::CLD_DUMPED => info[6] | 0x80,
        _ => info[6],
    };
    Ok((info[4] != 0).then(|| exit_of(status, &usage)))
}

/// The raw wait status of a process that someone else has reaped (Linux 6.15).
pub fn reaped_status(pidfd: &OwnedFd) -> Option<i32> {
    const PIDFD_GET_INFO: usize = 0xC040_FF0B;
    const PIDFD_INFO_EXIT: u64 = 1 << 3;
    // A struct pidfd_info: the mask comes first, and the status is its last 32 bits.
    let mut info = [PIDFD_INFO_EXIT, 0, 0, 0, 0, 0, 0, 0];
    let pidfd = pidfd.as_raw_fd() as usize;
    // SAFETY: the request's number says that it reads and writes these 64 bytes.
    unsafe {
        syscall(
            k::__NR_ioctl,
            [pidfd, PIDFD_GET_INFO, info.as_mut_ptr() as usize],
        )
    }
    .ok()?;
    (info[0] & PIDFD_INFO_EXIT != 0).then_some((info[7] >> 32) as i32)
}
