//! Reads the process table from `/proc`. The formats are those of proc_pid_stat(5) and
//! proc_tid_children(5).

use alloc::vec::Vec;
use core::ffi::CStr;
use core::time::Duration;

use proctree_core::{Name, Pid, ProcessInfo, Usage};
use rustix::fd::{AsRawFd, RawFd};
use rustix::fs::{OFlags, SeekFrom};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::path::DecInt;
use rustix::process::Signal;

use crate::os::Fd;

/// The unit of times in `/proc`: `USER_HZ` is 100 on every processor that we support.
pub(super) const TICK_MILLIS: u64 = 10;

/// A process's position in the listing of `/proc` is its id plus this (fs/proc/base.c).
const FIRST_PROCESS_POSITION: u64 = 258;

/// The flag of a process that has forked and not executed (include/linux/sched.h).
const PF_FORKNOEXEC: u64 = 0x40;

/// The position of the state in a `stat` file.
pub const STATE: usize = 3;
/// That of a zombie's wait status, or of the signal that has suspended a process.
const EXIT_CODE: usize = 52;

/// Parses a decimal number with no sign.
fn number<T: TryFrom<u64>>(text: &[u8]) -> Option<T> {
    let digit = |sum: u64, &byte: &u8| {
        sum.checked_mul(10)?
            .checked_add(char::from(byte).to_digit(10)?.into())
    };
    text.first()?;
    text.iter().try_fold(0, digit)?.try_into().ok()
}

/// Parses `/proc/PID/stat`. The usage includes that of the children that the process reaped.
pub fn parse_stat(text: &[u8]) -> Option<(ProcessInfo, Usage)> {
    parse_stat_and_threads(text).map(|(info, usage, _)| (info, usage))
}

fn parse_stat_and_threads(text: &[u8]) -> Option<(ProcessInfo, Usage, Option<u64>)> {
    // A name may hold spaces and brackets, but nothing after it does.
    let open = text.iter().position(|&byte| byte == b'(')?;
    let close = text.iter().rposition(|&byte| byte == b')')?;
    let mut rest = text.get(close + 2..)?.split(|&byte| byte == b' ');
    let fields: [&[u8]; 31] = core::array::from_fn(|_| rest.next().unwrap_or_default());
    // Numbered as in the manual, where the state is the third.
    let field = |position: usize| fields[position - 3];
    let time = |own, reaped| {
        let ticks = number::<u64>(field(own))?.checked_add(number(field(reaped))?)?;
        Some(Duration::from_millis(ticks.checked_mul(TICK_MILLIS)?))
    };
    let has_bit = |position, bit| number::<u64>(field(position)).is_some_and(|it| it & bit != 0);
    let info = ProcessInfo {
        pid: number(text.get(..open)?.trim_ascii_end())?,
        parent: number(field(4))?,
        // These are -1 in a process that is being reaped.
        group: number(field(5)).unwrap_or(0),
        session: number(field(6)).unwrap_or(0),
        birth: number(field(22))?,
        name: Name::new(text.get(open + 1..close)?),
        // A process whose first thread has exited shows as a zombie while the others run.
        zombie: matches!(field(3), b"Z" | b"X") && number::<u64>(field(20))? <= 1,
        suspended: field(3) == b"T",
        forked: has_bit(9, PF_FORKNOEXEC),
        discards_children: has_bit(33, 1 << (Signal::CHILD.as_raw() - 1)),
    };
    let usage = Usage::new(time(14, 16)?, time(15, 17)?);
    Some((info, usage, number(field(20))))
}

/// Whether `/proc/PID/stat` has page faults of children, as it does once any has been reaped.
pub(super) fn parse_has_reaped(text: &[u8]) -> Option<bool> {
    const CMINFLT: usize = 11;
    Some(stat_field(text, CMINFLT)? != b"0")
}

/// The wait status in a zombie's `/proc/PID/stat`. Whoever may not trace it reads zero there, and
/// also in `wchan`, which is otherwise 1 (`do_task_stat` in fs/proc/array.c).
pub fn zombie_status(pid: Pid, born_by: u64) -> Option<i32> {
    const WCHAN: usize = 35;
    let text = read_stat(pid)?;
    parse_stat(&text).filter(|(info, _)| info.zombie && info.birth <= born_by)?;
    let status = number(stat_field(&text, EXIT_CODE)?);
    status.filter(|&status| status != 0 || stat_field(&text, WCHAN) != Some(b"0"))
}

/// Whether it was SIGTSTP that suspended this process.
///
/// Older kernels give zero in place of the signal, as all do to whoever may not trace it. Then this
/// tells only of a child whose parent cannot be interrupted, as in `vfork`.
pub(crate) fn got_ctrl_z(suspended: &ProcessInfo) -> bool {
    let signal = read_stat(suspended.pid).and_then(|text| number(stat_field(&text, EXIT_CODE)?));
    let is_held = |text: Vec<u8>| stat_field(&text, STATE) == Some(b"D");
    match signal {
        Some(0) => suspended.forked && read_stat(suspended.parent).is_some_and(is_held),
        signal => signal == Some(Signal::TSTP.as_raw()),
    }
}

fn read_stat(pid: Pid) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    read_to_end(&open(pid, &[b"stat"]).ok()?, &mut text).ok()?;
    Some(text)
}

/// A field of a `stat` file that comes after the name, numbered as in the manual.
pub fn stat_field(text: &[u8], position: usize) -> Option<&[u8]> {
    let fields = text.trim_ascii_end().rsplit(|&byte| byte == b')').next()?;
    fields.split(|&byte| byte == b' ').nth(position - 2)
}

/// Parses a `children` file.
pub fn parse_children(text: &[u8]) -> impl Iterator<Item = Pid> {
    text.split(u8::is_ascii_whitespace).filter_map(number)
}

fn open_path(path: &CStr) -> Result<Fd> {
    super::open(path, OFlags::RDONLY)
}

/// Joins `parts` into a path for `act`, without allocating.
fn with_path<'a, T>(
    parts: impl IntoIterator<Item = &'a [u8]>,
    act: impl FnOnce(&CStr) -> Result<T>,
) -> Result<T> {
    let mut path = [0; 64];
    for (slot, &byte) in path.iter_mut().zip(parts.into_iter().flatten()) {
        *slot = byte;
    }
    act(CStr::from_bytes_until_nul(&path).map_err(|_| Errno::NAMETOOLONG)?)
}

/// Opens `/proc/PID/` followed by `parts`, without allocating.
pub fn open(pid: Pid, parts: &[&[u8]]) -> Result<Fd> {
    open_for(pid, parts, OFlags::RDONLY)
}

/// The same, with this `access`.
pub(super) fn open_for(pid: Pid, parts: &[&[u8]], access: OFlags) -> Result<Fd> {
    let pid = DecInt::new(pid);
    let start: [&[u8]; 3] = [b"/proc/", pid.as_bytes(), b"/"];
    with_path(start.iter().chain(parts).copied(), |path| {
        super::open(path, access)
    })
}

/// Calls `attempt`, which returns only to fail, with the path of one of our descriptors.
pub(super) fn with_descriptor_path(fd: RawFd, attempt: impl FnOnce(&CStr) -> Errno) -> Errno {
    let fd = DecInt::new(fd);
    let parts = [b"/proc/self/fd/", fd.as_bytes()];
    with_path(parts, |path| Ok(attempt(path))).unwrap_or_else(|error| error)
}

/// Appends all that is left of `file` to `text`.
pub fn read_to_end(file: &Fd, text: &mut Vec<u8>) -> Result<()> {
    let mut chunk = [0; 4096];
    loop {
        match retry_on_intr(|| rustix::io::read(file, &mut chunk))? {
            0 => return Ok(()),
            count => text.extend(&chunk[..count]),
        }
    }
}

/// Whether an error from `/proc` means that the process is gone, or hidden from us.
pub fn is_absence(error: Errno) -> bool {
    matches!(error, Errno::NOENT | Errno::SRCH)
}

/// The row and processor time of `pid`.
pub fn stat(pid: Pid) -> Result<(ProcessInfo, Usage)> {
    stat_and_threads(pid).map(|(info, usage, _)| (info, usage))
}

fn stat_and_threads(pid: Pid) -> Result<(ProcessInfo, Usage, Option<u64>)> {
    let read = |parts: &[&[u8]]| {
        let file = open(pid, parts)?;
        let mut text = [0; 1024];
        let count = retry_on_intr(|| rustix::io::read(&file, &mut text))?;
        text.get(..count)
            .and_then(parse_stat_and_threads)
            .ok_or(Errno::SRCH)
    };
    match read(&[b"stat"])? {
        // qemu-user makes up the file of its own process, with a wrong birth and no session.
        (info, ..) if info.session == 0 && pid == super::pid() => {
            read(&[b"task/", DecInt::new(pid).as_bytes(), b"/stat"])
        }
        found => Ok(found),
    }
}

/// The row of `pid`.
pub fn info(pid: Pid) -> Result<ProcessInfo> {
    stat(pid).map(|(info, _)| info)
}

/// Whether `/proc` is mounted, and numbers processes as our pid namespace does.
pub fn is_usable() -> bool {
    let mut text = [0; 16];
    let length =
        retry_on_intr(|| rustix::fs::readlinkat_raw(rustix::fs::CWD, c"/proc/self", &mut text));
    length.is_ok_and(|length| text.get(..length).and_then(number) == Some(super::pid()))
}

/// Calls `each` with every entry of `directory` whose name is a number.
fn each_number(directory: &Fd, mut each: impl FnMut(i32)) -> Result<()> {
    super::each_entry(directory, |name| {
        number(name).into_iter().for_each(&mut each)
    })
}

/// The size of this process's table of descriptors, without allocating.
pub(super) fn descriptor_table_size() -> Option<RawFd> {
    let (file, mut text) = (open_path(c"/proc/self/status").ok()?, [0; 1024]);
    let count = retry_on_intr(|| rustix::io::read(&file, &mut text)).ok()?;
    let mut lines = text.get(..count)?.split(|&byte| byte == b'\n');
    number(
        lines
            .find_map(|line| line.strip_prefix(b"FDSize:"))?
            .trim_ascii(),
    )
}

/// Calls `each` with this process's open descriptors, without allocating.
pub(super) fn each_descriptor(mut each: impl FnMut(RawFd)) -> Result<()> {
    let directory = open_path(c"/proc/self/fd")?;
    each_number(&directory, |fd| {
        if fd != directory.as_raw_fd() {
            each(fd);
        }
    })
}

/// Calls `each` with the id of every thread of `pid`.
pub fn each_thread(pid: Pid, each: impl FnMut(Pid)) -> Result<()> {
    each_number(&open(pid, &[b"task"])?, each)
}

/// Calls `each` with the id of every process from `first` up.
pub fn each_pid(first: Pid, each: impl FnMut(Pid)) -> Result<()> {
    let directory = open_path(c"/proc")?;
    if first > 1 {
        rustix::fs::seek(
            &directory,
            SeekFrom::Start(FIRST_PROCESS_POSITION + first as u64),
        )?;
    }
    each_number(&directory, each)
}

/// The rows of the processes from `first` up that are `wanted`.
pub fn processes(first: Pid, mut wanted: impl FnMut(Pid) -> bool) -> Result<Vec<ProcessInfo>> {
    let (mut infos, mut outcome) = (Vec::new(), Ok(()));
    each_pid(first, |pid| match wanted(pid).then(|| info(pid)) {
        Some(Ok(info)) => infos.push(info),
        // With hidepid=1, other users' processes are listed but closed to us.
        Some(Err(error)) if !is_absence(error) && !matches!(error, Errno::PERM | Errno::ACCESS) => {
            outcome = Err(error);
        }
        _ => {}
    })?;
    outcome.map(|()| infos)
}

/// Whether this kernel lists each thread's children (`CONFIG_PROC_CHILDREN`).
pub fn lists_children() -> bool {
    open_path(c"/proc/thread-self/children").is_ok()
}

/// The rows of the descendants of `ancestor`, or only of its children, from `children` files.
pub fn processes_below(ancestor: Pid, deep: bool) -> Result<Vec<ProcessInfo>> {
    let (mut infos, mut text) = (Vec::<ProcessInfo>::new(), Vec::new());
    // For each row, whether the process has one thread, so that its threads need no listing.
    let mut single = Vec::new();
    let (mut parent, mut is_single, mut next) = (ancestor, false, 0);
    loop {
        text.clear();
        let mut read_children = |thread: Pid| {
            let file = open(
                parent,
                &[b"task/", DecInt::new(thread).as_bytes(), b"/children"],
            );
            // A thread that has exited has handed its children on.
            let _ = file.and_then(|file| read_to_end(&file, &mut text));
        };
        if is_single {
            read_children(parent);
        } else {
            let listed = each_thread(parent, read_children);
            if parent == ancestor {
                listed?;
            }
        }
        for (info, _, threads) in parse_children(&text).filter_map(|it| stat_and_threads(it).ok()) {
            // gVisor lists each thread of a child.
            if threads != Some(1) && !super::exists(info.pid) {
                continue;
            }
            infos.push(info);
            single.push(threads == Some(1));
        }
        match infos.get(next) {
            Some(info) if deep => (parent, is_single, next) = (info.pid, single[next], next + 1),
            _ => break,
        }
    }
    // A process that was orphaned during the walk may have been met twice.
    infos.sort_unstable_by_key(|info| info.pid);
    infos.dedup_by_key(|info| info.pid);
    Ok(infos)
}
