//! A Job Object: the kernel's own list of a tree's members.
//!
//! A child is born into its parent's job, and cannot leave unless the job allows it. Ours does not.
//! https://learn.microsoft.com/windows/win32/procthread/job-objects
//! https://learn.microsoft.com/windows/win32/procthread/nested-jobs

#![allow(unsafe_code)]

use std::io;
use std::mem::offset_of;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr;

use windows_sys::Win32::Foundation::ERROR_MORE_DATA;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_ACTIVE_PROCESS,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_BASIC_PROCESS_ID_LIST, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JOBOBJECTINFOCLASS,
    JobObjectBasicAccountingInformation, JobObjectBasicProcessIdList,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};

use super::process::{KILLED, Process};
use super::win32::{check, is, own};

/// Dropping it kills its members, and so does the owner's death, which closes the only handle.
pub struct Job(OwnedHandle);

impl Job {
    pub fn new() -> io::Result<Self> {
        // SAFETY: both pointers may be null. That gives a job with no name, by which another
        // process could open it, and a handle that no child inherits.
        let job = Self(unsafe { own(CreateJobObjectW(ptr::null(), ptr::null())) }?);
        job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        Ok(job)
    }

    pub fn assign(&self, process: &Process) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe {
            AssignProcessToJobObject(self.0.as_raw_handle(), process.as_handle().as_raw_handle())
        })
    }

    pub fn contains(&self, process: &Process) -> io::Result<bool> {
        let (process, mut inside) = (process.as_handle().as_raw_handle(), 0);
        // SAFETY: both handles are open, and `inside` outlives the call.
        check(unsafe { IsProcessInJob(process, self.0.as_raw_handle(), &mut inside) })?;
        Ok(inside != 0)
    }

    /// The members' ids, those of nested jobs included.
    /// https://learn.microsoft.com/windows/win32/api/winnt/ns-winnt-jobobject_basic_process_id_list
    pub fn pids(&self) -> io::Result<Vec<u32>> {
        const HEADER: usize =
            offset_of!(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / size_of::<usize>();
        let mut room = 64;
        loop {
            let mut words = vec![0usize; HEADER + room];
            let result = self.query(JobObjectBasicProcessIdList, words.as_mut_slice());
            // SAFETY: `words` is longer than the structure and aligned for it, and any bits will do.
            let list = unsafe {
                words
                    .as_ptr()
                    .cast::<JOBOBJECT_BASIC_PROCESS_ID_LIST>()
                    .read()
            };
            let listed = list.NumberOfProcessIdsInList as usize;
            match result {
                Ok(()) if listed < room => {
                    return Ok(words[HEADER..][..listed]
                        .iter()
                        .map(|&pid| pid as u32)
                        .collect());
                }
                Err(error) if !is(&error, ERROR_MORE_DATA) => return Err(error),
                _ => room = 2 * room.max(list.NumberOfAssignedProcesses as usize),
            }
        }
    }

    /// The count of members, and the CPU time of all that there have been.
    pub fn accounts(&self) -> io::Result<JOBOBJECT_BASIC_ACCOUNTING_INFORMATION> {
        let mut accounts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        self.query(JobObjectBasicAccountingInformation, &mut accounts)?;
        Ok(accounts)
    }

    /// The most bytes that any member there has been had committed. A job keeps no working sets.
    /// https://learn.microsoft.com/windows/win32/api/winnt/ns-winnt-jobobject_extended_limit_information
    pub fn largest_process(&self) -> io::Result<u64> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        self.query(JobObjectExtendedLimitInformation, &mut limits)?;
        Ok(limits.PeakProcessMemoryUsed as u64)
    }

    /// Let no member start a process from now on, so that a list stays complete.
    /// https://learn.microsoft.com/windows/win32/api/winnt/ns-winnt-jobobject_basic_limit_information
    pub fn seal(&self) -> io::Result<()> {
        self.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_ACTIVE_PROCESS)
    }

    /// Start the death of every member. None can refuse, whatever its user.
    pub fn kill(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        check(unsafe { TerminateJobObject(self.0.as_raw_handle(), KILLED) })
    }

    /// Let the members outlive the handle.
    pub fn release(&self) -> io::Result<()> {
        self.set_limits(0)
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        // Only `seal` sets the flag for this. A parent and its child are always too many.
        limits.BasicLimitInformation.ActiveProcessLimit = 1;
        // SAFETY: the handle is open, and the structure and its size are those of the class.
        check(unsafe {
            SetInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })
    }

    fn query<T: ?Sized>(&self, class: JOBOBJECTINFOCLASS, answer: &mut T) -> io::Result<()> {
        let size = size_of_val(answer) as u32;
        let answer = ptr::from_mut(answer).cast();
        // SAFETY: the handle is open, the call writes at most `size` bytes, and all callers pass
        // plain integers.
        check(unsafe {
            QueryInformationJobObject(self.0.as_raw_handle(), class, answer, size, ptr::null_mut())
        })
    }
}

impl AsHandle for Job {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}
