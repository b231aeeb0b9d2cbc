//! Reads the process table. Paths and names in comments are those of XNU 11417 (macOS 15.4).

#![allow(unsafe_code)]

use alloc::vec;
use alloc::vec::Vec;
use core::ffi::{CStr, c_int};
use core::mem::MaybeUninit;
use core::ptr::null_mut;
use core::time::Duration;

use proctree_core::{Name, Pid, ProcessInfo, Usage};
use rustix::io::{Errno, Result};

use super::calls::{checked, errno};

/// `struct proc_uniqidentifierinfo`, from bsd/sys/proc_info_private.h, which calls it API.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Identity {
    _executable: [u8; 16],
    /// Counts up with each fork, and an exec keeps it (`forkproc` in bsd/kern/kern_fork.c).
    pub id: u64,
    /// Outlasts the parent. But since macOS 13, an exec sets it to that of the parent of the
    /// moment, which for an orphan is launchd (`pinsertchild` in bsd/kern/kern_proc.c).
    pub parent_id: u64,
    /// Comes from another counter, and changes with each exec (bsd/kern/kern_exec.c).
    pub version: u32,
    /// The parent's version at the fork, for good. It is 0 before macOS 15.4.
    pub parent_version: u32,
    _reserved: [u64; 2],
}

/// `struct proc_pidcoalitioninfo`, from the same header. The first is the resource coalition.
type Coalitions = [u64; 5];

/// A kind of answer from `proc_pidinfo`. These three are given for any user's process
/// (`NO_CHECK_SAME_USER` in bsd/kern/proc_info.c).
///
/// # Safety
///
/// The type is the one that the kernel writes for `FLAVOR`, and any bytes are valid for it.
unsafe trait Info {
    const FLAVOR: c_int;
}

// SAFETY: it holds only integers.
unsafe impl Info for libc::proc_bsdshortinfo {
    const FLAVOR: c_int = libc::PROC_PIDT_SHORTBSDINFO;
}

// SAFETY: it holds only integers.
unsafe impl Info for Identity {
    const FLAVOR: c_int = 17; // PROC_PIDUNIQIDENTIFIERINFO
}

// SAFETY: it holds only integers.
unsafe impl Info for Coalitions {
    const FLAVOR: c_int = 20; // PROC_PIDCOALITIONINFO
}

const _: () = assert!(size_of::<Identity>() == 56);

fn query<T: Info>(pid: Pid) -> Result<T> {
    // Without this, a process is not found from the moment that it begins to exit, which is
    // before its files are closed (`proc_exit` in bsd/kern/kern_exit.c).
    const ZOMBIES_TOO: u64 = 1;
    let mut answer = MaybeUninit::<T>::zeroed();
    let size = size_of::<T>() as c_int;
    // SAFETY: the call writes at most `size` bytes.
    match unsafe {
        libc::proc_pidinfo(
            pid,
            T::FLAVOR,
            ZOMBIES_TOO,
            answer.as_mut_ptr().cast(),
            size,
        )
    } {
        // Failure is 0 here (libsyscall/wrappers/libproc/libproc.c).
        ..=0 => Err(errno()),
        // SAFETY: any bytes are valid for an `Info`.
        _ => Ok(unsafe { answer.assume_init() }),
    }
}

/// The kernel's unique ids for `pid`.
pub fn identity(pid: Pid) -> Result<Identity> {
    query(pid)
}

/// What is known of one process.
pub struct Process {
    /// Its row, whose `birth` is its unique id.
    pub info: ProcessInfo,
    /// Its ids.
    pub identity: Identity,
    /// A debugger has attached, and so become its parent (`ptrace` in bsd/kern/mach_process.c).
    pub traced: bool,
}

/// The process that has `pid`.
pub fn process(pid: Pid) -> Result<Process> {
    const PROC_FLAG_TRACED: u32 = 2;
    const PROC_FLAG_EXEC: u32 = 0x4000;
    let first = identity(pid)?;
    let short: libc::proc_bsdshortinfo = query(pid)?;
    // SAFETY: the call takes a number. It fails for a process that is exiting.
    let session = unsafe { libc::getsid(pid) }.max(0);
    // These were separate calls, so make sure that one process answered them all.
    let identity = identity(pid)?;
    if identity.id != first.id {
        return Err(Errno::SRCH);
    }
    let info = ProcessInfo {
        pid,
        parent: short.pbsi_ppid as Pid,
        group: short.pbsi_pgid as Pid,
        session,
        birth: identity.id,
        name: Name::new(&short.pbsi_comm.map(|byte| byte as u8)),
        // This is set last of all, after the files are closed (`proc_exit`).
        zombie: short.pbsi_status == libc::SZOMB,
        suspended: short.pbsi_status == libc::SSTOP,
        forked: short.pbsi_flags & PROC_FLAG_EXEC == 0,
        // A parent gets their time here even if it does not wait (`reap_child_locked`).
        discards_children: false,
    };
    let traced = short.pbsi_flags & PROC_FLAG_TRACED != 0;
    Ok(Process {
        info,
        identity,
        traced,
    })
}

/// The row of `pid`.
pub fn info(pid: Pid) -> Result<ProcessInfo> {
    process(pid).map(|process| process.info)
}

/// The resource coalition of `pid`. A child has its parent's, unless launchd or a process with a
/// private entitlement started it (`posix_spawn` in bsd/kern/kern_exec.c).
pub(super) fn coalition(pid: Pid) -> Option<u64> {
    query::<Coalitions>(pid)
        .ok()
        .map(|ids| ids[0])
        .filter(|&id| id != 0)
}

/// Which processes to list.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    All,
    Group(Pid),
}

/// Their pids, zombies too, as of one instant (`proc_listpids`). The kernel's own is left out.
pub(super) fn pids(wanted: Wanted) -> Result<Vec<Pid>> {
    let (kind, which) = match wanted {
        Wanted::All => (1, 0),                     // PROC_ALL_PIDS
        Wanted::Group(group) => (2, group as u32), // PROC_PGRP_ONLY
    };
    let mut pids: Vec<Pid> = vec![0; 2048];
    loop {
        let size = size_of_val(&pids[..]) as c_int;
        // SAFETY: the call writes at most `size` bytes.
        match unsafe { libc::proc_listpids(kind, which, pids.as_mut_ptr().cast(), size) } {
            // A failure looks the same as an empty list.
            ..=0 => return Err(Errno::SRCH),
            written if written == size => pids.resize(4 * pids.len(), 0),
            written => {
                pids.truncate(written as usize / size_of::<Pid>());
                pids.retain(|&pid| pid > 0);
                return Ok(pids);
            }
        }
    }
}

/// A number above every open descriptor of this process: the size of its table, and a margin
/// (`proc_pidfdlist`).
pub(super) fn descriptor_bound() -> Option<c_int> {
    // SAFETY: with no buffer, the call only returns the size that one would need.
    let size = unsafe { libc::proc_pidinfo(super::pid(), libc::PROC_PIDLISTFDS, 0, null_mut(), 0) };
    (size > 0).then_some(size / size_of::<libc::proc_fdinfo>() as c_int)
}

/// The arguments and environment of `pid`. Another user's are refused, and the environment of a
/// restricted program is left out (`sysctl_procargsx` in bsd/kern/kern_sysctl.c).
pub(super) fn arguments(pid: Pid) -> Result<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    let mut read = |buffer: *mut u8, mut size: usize| {
        // SAFETY: `buffer` is null, to ask for the size, or has `size` bytes.
        checked(unsafe {
            libc::sysctl(
                name.as_mut_ptr(),
                3,
                buffer.cast(),
                &mut size,
                null_mut(),
                0,
            )
        })
        .map(|_| size)
    };
    let room = read(null_mut(), 0)? + 8;
    let mut area = vec![0; room];
    let size = read(area.as_mut_ptr(), room)?;
    // A buffer that an exec has made too small gets the end of the area, which cannot be parsed.
    area.truncate(if size < room { size } else { 0 });
    Ok(area)
}

/// Reads the system value `name` into `buffer`, and returns its size.
pub fn system_value(name: &CStr, buffer: &mut [u8]) -> Result<usize> {
    let mut size = buffer.len();
    // SAFETY: the call reads a C string, and writes at most `size` bytes.
    checked(unsafe {
        libc::sysctlbyname(
            name.as_ptr(),
            buffer.as_mut_ptr().cast(),
            &mut size,
            null_mut(),
            0,
        )
    })?;
    Ok(size)
}

/// What one process has used.
pub(super) struct Account {
    /// Its processor time, with that of the children that it has reaped.
    pub usage: Usage,
    /// Its own processor time.
    pub run_time: Duration,
    /// Its physical footprint, in bytes, now and at its largest.
    pub footprint: u64,
    pub largest_footprint: u64,
}

/// As a fraction. Rosetta tells a translated program that it is 1, though the kernel's accounts
/// stay in the ticks of Apple silicon.
fn nanoseconds_in_a_tick() -> [u32; 2] {
    unsafe extern "C" {
        safe fn mach_timebase_info(ratio: &mut [u32; 2]) -> c_int;
    }
    let (mut ratio, mut translated) = ([1, 1], [0; 4]);
    mach_timebase_info(&mut ratio);
    if cfg!(target_arch = "x86_64") {
        let _ = system_value(c"sysctl.proc_translated", &mut translated);
    }
    if translated == [0; 4] {
        ratio
    } else {
        [125, 3]
    }
}

/// The account of `pid`, which may be a zombie but not another user's (`proc_pid_rusage`).
pub(super) fn account(pid: Pid) -> Option<Account> {
    let mut info = MaybeUninit::<libc::rusage_info_v4>::zeroed();
    // SAFETY: the call writes that struct or nothing, and it holds only integers.
    let (result, info) = unsafe {
        let result = libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V4, info.as_mut_ptr().cast());
        (result, info.assume_init())
    };
    // The times are in Mach ticks (`task_power_info_locked` in osfmk/kern/task.c).
    let ratio = nanoseconds_in_a_tick();
    let time = |ticks: u64| Duration::from_nanos(ticks) * ratio[0] / ratio[1].max(1);
    (result == 0).then(|| Account {
        usage: Usage::new(
            time(info.ri_user_time + info.ri_child_user_time),
            time(info.ri_system_time + info.ri_child_system_time),
        ),
        run_time: time(info.ri_user_time + info.ri_system_time),
        footprint: info.ri_phys_footprint,
        largest_footprint: info.ri_lifetime_max_phys_footprint,
    })
}

/// The processor time in the account of `pid`, or zero.
pub(super) fn usage(pid: Pid) -> Usage {
    account(pid).map(|it| it.usage).unwrap_or_default()
}

/// The bytes that `pid` has in writable mappings which another process may have too. Those are the
/// ones that a fork would not copy (`fill_procregioninfo` in osfmk/vm/bsd_vm.c).
pub(super) fn shared_memory(pid: Pid) -> u64 {
    const PROC_PIDREGIONINFO: c_int = 7;
    const VM_INHERIT_COPY: u32 = 1;
    let (mut address, mut pages) = (0, 0);
    // SAFETY: it holds only integers.
    let mut region: libc::proc_regioninfo = unsafe { core::mem::zeroed() };
    let size = size_of_val(&region) as c_int;
    // SAFETY: the call writes at most `size` bytes: the first region that ends after `address`.
    while unsafe {
        libc::proc_pidinfo(
            pid,
            PROC_PIDREGIONINFO,
            address,
            (&raw mut region).cast(),
            size,
        )
    } == size
    {
        let writable = region.pri_protection & libc::PROT_WRITE as u32 != 0;
        if writable && region.pri_inheritance != VM_INHERIT_COPY {
            pages += u64::from(region.pri_pages_resident) + u64::from(region.pri_pages_swapped_out);
        }
        match region.pri_address.checked_add(region.pri_size) {
            Some(end) if end > address => address = end,
            _ => break,
        }
    }
    // SAFETY: the call takes a number.
    pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.max(0) as u64
}
