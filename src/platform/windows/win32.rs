//! Win32's conventions for errors, handles and time, as Rust's.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::ptr;
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_GEN_FAILURE, HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::Threading::CreateEventW;
use windows_sys::core::BOOL;

pub fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// Whether `error` is this Win32 error code.
pub fn is(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code as i32)
}

/// Take the result of a call that opens a handle. Some fail with null and some with -1.
///
/// # Safety
///
/// `handle` must be what such a call has just returned.
pub unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is open, and nothing else owns it yet.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// The error's Win32 code, for a message that has room for no more.
pub fn code(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(ERROR_GEN_FAILURE as i32)
}

/// A timeout for a wait, rounded up, and never the one that means "for ever".
pub fn millis(time: Duration) -> u32 {
    time.as_nanos()
        .div_ceil(1_000_000)
        .min(u128::from(u32::MAX - 1)) as u32
}

/// An event that is not set. Each wait that it ends resets it, unless it is `manual`.
pub fn event(manual: bool) -> io::Result<OwnedHandle> {
    // SAFETY: both pointers may be null, and the call returns a new handle.
    unsafe { own(CreateEventW(ptr::null(), manual.into(), 0, ptr::null())) }
}

/// Wine's major version, or `None` on Windows.
pub fn wine_version() -> Option<u32> {
    // SAFETY: both names are C strings, and ntdll.dll is never unloaded. Wine declares the
    // function with this type, and it returns a static C string.
    let version = unsafe {
        let ntdll = GetModuleHandleA(c"ntdll.dll".as_ptr().cast());
        let found = GetProcAddress(ntdll, c"wine_get_version".as_ptr().cast())?;
        let get: unsafe extern "C" fn() -> *const c_char = std::mem::transmute(found);
        CStr::from_ptr(get())
    };
    version.to_str().ok()?.split('.').next()?.parse().ok()
}
