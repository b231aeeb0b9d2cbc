//! Drives the trees and jobs that no thread waits for. One thread can wait for only 64 handles, so this
//! uses the system's thread pool, which has no such limit.
//! https://learn.microsoft.com/windows/win32/api/threadpoolapiset/nf-threadpoolapiset-setthreadpoolwait

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Threading::{
    CloseThreadpoolWait, CreateThreadpoolWait, PTP_CALLBACK_INSTANCE, PTP_WAIT, SetThreadpoolWait,
};

use super::Waitable;
use super::win32::{event, millis};
use crate::{Alarm, Interest, TREE, lock};

static WATCHED: Mutex<BTreeMap<u64, Watched>> = Mutex::new(BTreeMap::new());
/// An event that is never set: a wait needs a handle, even if it is only for its timeout.
static NEVER: OnceLock<OwnedHandle> = OnceLock::new();

struct Watched {
    alarm: Arc<dyn Alarm>,
    /// One for each source. The tree's has the timeout too.
    waits: [Option<Wait>; 4],
}

struct Wait {
    wait: PTP_WAIT,
    /// Keeps the handle open for as long as the pool waits for it.
    source: Option<Waitable>,
}

impl Wait {
    fn new(id: u64) -> Option<Self> {
        let context = ptr::without_provenance_mut(id as usize);
        // SAFETY: the callback takes its context for a number, and null is the default pool.
        let wait = unsafe { CreateThreadpoolWait(Some(wake), context, ptr::null()) };
        (wait != 0).then(|| Self { wait, source: None })
    }

    fn set(&mut self, source: &Option<Waitable>, wake_in: Option<Duration>) {
        let handle = source.as_ref().map(|it| it.as_handle());
        let handle = handle.or_else(|| NEVER.get().map(AsHandle::as_handle));
        let handle = handle.map_or(ptr::null_mut(), |it| it.as_raw_handle());
        let timeout = wake_in.map(|time| {
            // A negative time is from now, in units of 100 ns.
            let ticks = -10_000 * i64::from(millis(time));
            FILETIME {
                dwLowDateTime: ticks as u32,
                dwHighDateTime: (ticks >> 32) as u32,
            }
        });
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the wait is open, and the next line keeps the handle open until it is replaced.
        unsafe { SetThreadpoolWait(self.wait, handle, timeout) };
        self.source = source.clone();
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        // SAFETY: the wait is open. The pool frees it after any callback that has begun.
        unsafe {
            SetThreadpoolWait(self.wait, ptr::null_mut(), ptr::null());
            CloseThreadpoolWait(self.wait);
        }
    }
}

pub fn start() -> io::Result<()> {
    if NEVER.get().is_none() {
        let _ = NEVER.set(event(false)?);
    }
    Ok(())
}

/// If the pool has no memory for a wait now, the alarm waits for a later attempt to succeed.
pub fn watch(id: u64, alarm: Arc<dyn Alarm>, interest: &Interest) {
    let mut all = lock(&WATCHED);
    let waits = Default::default();
    let watched = all.entry(id).or_insert(Watched { alarm, waits });
    for (place, (wait, source)) in watched.waits.iter_mut().zip(&interest.sources).enumerate() {
        let wake_in = interest.wake_in.filter(|_| place == TREE);
        let is_needed = source.is_some() || wake_in.is_some();
        *wait = (wait.take().filter(|_| is_needed)).or_else(|| is_needed.then(|| Wait::new(id))?);
        if let Some(wait) = wait {
            wait.set(source, wake_in);
        }
    }
}

pub fn forget(id: u64) {
    let _last_reference = lock(&WATCHED).remove(&id);
}

/// A wait fires once. The alarm sets it again.
extern "system" fn wake(_: PTP_CALLBACK_INSTANCE, id: *mut c_void, _: PTP_WAIT, _: u32) {
    let alarm = (lock(&WATCHED).get(&(id.addr() as u64))).map(|it| it.alarm.clone());
    if let Some(alarm) = alarm {
        alarm.wake([true; 4]);
    }
}
