//! One end of a synchronous pipe, served by a thread that others can interrupt.
//!
//! The standard library's pipes and a pseudoconsole's cannot be polled or used with overlapped
//! I/O. Calls on one end also queue behind each other, so only its thread ever makes them.
//! https://learn.microsoft.com/windows/win32/ipc/anonymous-pipe-operations

#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use windows_sys::Wdk::Storage::FileSystem::{
    FILE_PIPE_CLOSING_STATE, FILE_PIPE_LOCAL_INFORMATION, FilePipeLocalInformation,
    NtQueryInformationFile,
};
use windows_sys::Win32::Foundation::ERROR_OPERATION_ABORTED;
use windows_sys::Win32::Storage::FileSystem::{ReadFile, WriteFile};
use windows_sys::Win32::System::IO::{CancelIoEx, IO_STATUS_BLOCK};
use windows_sys::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};

use super::win32::{check, is, own};
use crate::lock;

/// The most that is read or written in one call, and the room in a pipe of ours.
pub const CHUNK: usize = 64 * 1024;
/// How long to wait for a thread whose call cannot be cancelled.
const PATIENCE: Duration = Duration::from_secs(5);

/// A new pipe's read and write ends. No child inherits them.
pub fn pair() -> io::Result<(OwnedHandle, OwnedHandle)> {
    let (mut read, mut write) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: both handles outlive the call, and the attributes may be null.
    check(unsafe { CreatePipe(&mut read, &mut write, ptr::null(), CHUNK as u32) })?;
    // SAFETY: the call has just opened both.
    unsafe { Ok((own(read)?, own(write)?)) }
}

/// What a pipe's thread shares with its users. `T` is their own state.
pub struct PipeThread<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

pub struct State<T> {
    pub shared: T,
    /// The handle, while the thread is in a call that may block, or is about to be.
    blocked: Option<Arc<End>>,
    /// The thread has closed the handle and done its last work.
    pub ended: bool,
}

pub type Guard<'a, T> = MutexGuard<'a, State<T>>;

impl<T: Send + 'static> PipeThread<T> {
    /// Run `serve` on a new thread. The handle closes when `serve` drops it.
    pub fn start(
        handle: OwnedHandle,
        shared: T,
        serve: impl FnOnce(&Self, Arc<End>) + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let state = Mutex::new(State {
            shared,
            blocked: None,
            ended: false,
        });
        let pipe = Arc::new(Self {
            state,
            changed: Condvar::new(),
        });
        let own = Arc::clone(&pipe);
        thread::Builder::new()
            .name("proctree-pipe".into())
            .spawn(move || {
                serve(&own, Arc::new(End(handle)));
                own.update(|state| state.ended = true);
            })?;
        Ok(pipe)
    }

    pub fn lock(&self) -> Guard<'_, T> {
        lock(&self.state)
    }

    pub fn update<R>(&self, change: impl FnOnce(&mut State<T>) -> R) -> R {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    pub fn wait_until(&self, ready: impl Fn(&T) -> bool, limit: Option<Duration>) -> Guard<'_, T> {
        let limit = limit.unwrap_or(Duration::MAX);
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), limit, |it| !ready(&it.shared));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Make a call that `interrupt_until` may cancel. `None` means that it did.
    pub fn blocking<R>(
        &self,
        mut state: Guard<'_, T>,
        end: &Arc<End>,
        call: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<Option<R>> {
        state.blocked = Some(Arc::clone(end));
        drop(state);
        let result = call();
        self.lock().blocked = None;
        match result {
            Err(error) if is(&error, ERROR_OPERATION_ABORTED) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Wake the thread from whatever it waits for, until `done` or its end.
    pub fn interrupt_until(&self, done: impl Fn(&T) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        let mut state = self.lock();
        while !state.ended && !done(&state.shared) && Instant::now() < deadline {
            // A cancellation that comes just before the call is lost, so it is repeated.
            if let Some(end) = &state.blocked {
                end.cancel();
            }
            let waited = self.changed.wait_timeout(state, Duration::from_millis(1));
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

/// The handle. The other end's closing is an error in each call.
pub struct End(OwnedHandle);

impl End {
    /// Zero is not the end of the stream: it is what an empty write looks like.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let (room, mut count) = (buffer.len().min(CHUNK) as u32, 0);
        // SAFETY: the handle is open and synchronous, so the call is done with `buffer` on return.
        check(unsafe {
            ReadFile(
                self.0.as_raw_handle(),
                buffer.as_mut_ptr(),
                room,
                &mut count,
                ptr::null_mut(),
            )
        })?;
        Ok(count as usize)
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let (size, mut count) = (bytes.len().min(CHUNK) as u32, 0);
        // SAFETY: the handle is open and synchronous, so the call is done with `bytes` on return.
        check(unsafe {
            WriteFile(
                self.0.as_raw_handle(),
                bytes.as_ptr(),
                size,
                &mut count,
                ptr::null_mut(),
            )
        })?;
        Ok(count as usize)
    }

    /// How much can be read without blocking.
    /// https://learn.microsoft.com/windows/win32/api/namedpipeapi/nf-namedpipeapi-peeknamedpipe
    pub fn available(&self) -> io::Result<usize> {
        let (none, mut count) = (ptr::null_mut::<u32>(), 0);
        // SAFETY: the handle is open, `count` outlives the call, and the other pointers may be null.
        check(unsafe {
            PeekNamedPipe(
                self.0.as_raw_handle(),
                none.cast(),
                0,
                none,
                &mut count,
                none,
            )
        })?;
        Ok(count as usize)
    }

    /// Whether the other end is closed. An empty write would tell too, but a reader that is still
    /// there would take it for the end of its input.
    /// https://learn.microsoft.com/windows-hardware/drivers/ddi/ntifs/ns-ntifs-_file_pipe_local_information
    pub fn is_abandoned(&self) -> bool {
        let mut pipe = FILE_PIPE_LOCAL_INFORMATION::default();
        // SAFETY: the handle is open and synchronous, and the structure is that of the class.
        let status = unsafe {
            NtQueryInformationFile(
                self.0.as_raw_handle(),
                &mut IO_STATUS_BLOCK::default(),
                (&raw mut pipe).cast(),
                size_of_val(&pipe) as u32,
                FilePipeLocalInformation,
            )
        };
        status >= 0 && pipe.NamedPipeState == FILE_PIPE_CLOSING_STATE
    }

    /// The call either completes as usual or fails, so no byte that was read is lost.
    /// https://learn.microsoft.com/windows/win32/fileio/cancelioex-func
    fn cancel(&self) {
        // SAFETY: the handle is open, and null means any call on it.
        unsafe { CancelIoEx(self.0.as_raw_handle(), ptr::null()) };
    }
}
