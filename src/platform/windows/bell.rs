//! Puts a thread to sleep, and wakes a thread or an event loop.

#![allow(unsafe_code)]

use std::io::{self, Write};
use std::net::TcpStream;
use std::os::windows::io::{AsRawHandle, FromRawSocket, OwnedHandle};
use std::sync::Arc;
use std::time::Duration;

use windows_sys::Win32::Foundation::{WAIT_FAILED, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{ResetEvent, SetEvent, WaitForMultipleObjects};

use super::win32::{event, millis};
use crate::{Interest, Ready, Ring, TREE};

/// How long to sleep when the system cannot wake us.
const BLIND: Duration = Duration::from_millis(10);

/// An event.
#[derive(Clone)]
pub struct Bell(pub(super) Arc<OwnedHandle>);

impl Ring for Bell {
    fn ring(&self) -> bool {
        // SAFETY: the handle is open.
        unsafe { SetEvent(self.0.as_raw_handle()) != 0 }
    }
}

impl Bell {
    /// A `lasting` one rings until it is silenced.
    pub(super) fn new(lasting: bool) -> io::Result<Self> {
        event(lasting).map(Arc::new).map(Self)
    }

    pub(super) fn silence(&self) {
        // SAFETY: the handle is open.
        unsafe { ResetEvent(self.0.as_raw_handle()) };
    }
}

pub(super) fn sleep(interest: &Interest, bell: Option<&Bell>) -> Ready {
    // Only the first that is ready is reported, so the pipes come last and cannot hide the tree.
    let [pipes @ .., tree] =
        (interest.sources.each_ref()).map(|it| Some(it.as_ref()?.as_handle().as_raw_handle()));
    let mut handles = Vec::from_iter(tree.into_iter().chain(bell.map(|it| it.0.as_raw_handle())));
    let first_pipe = WAIT_OBJECT_0 + handles.len() as u32;
    handles.extend(pipes.into_iter().flatten());
    let (count, limit) = (
        handles.len() as u32,
        interest.wake_in.unwrap_or(Duration::MAX),
    );
    // SAFETY: the handles are open, and `count` is their number.
    let result = unsafe { WaitForMultipleObjects(count, handles.as_ptr(), 0, millis(limit)) };
    if result == WAIT_FAILED {
        std::thread::sleep(limit.min(BLIND));
    }
    let mut ready = [true; 4];
    ready[TREE] = !(first_pipe..WAIT_OBJECT_0 + count).contains(&result);
    ready
}

pub struct Doorbell(TcpStream);

impl Ring for Doorbell {
    fn ring(&self) -> bool {
        // A full socket is readable already, and a closed one has no listener.
        let _ = (&self.0).write(&[1]);
        true
    }
}

impl Doorbell {
    /// Takes over the socket `number`, which its Python object has given up.
    pub(super) fn new(number: i64) -> io::Result<Self> {
        let number = number.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
        // SAFETY: the caller got the number from `socket.detach()`, so nothing else owns it.
        let socket = unsafe { TcpStream::from_raw_socket(number) };
        // Here a socket pair is a TCP connection, which would hold a lone byte back.
        let _ = socket.set_nodelay(true);
        Ok(Self(socket))
    }
}
