//! Passes descriptors to another process, and gives them the numbers that they should have there.
//!
//! Nothing here allocates, so a clone may use it.

#![allow(unsafe_code)]

use core::mem::{MaybeUninit, offset_of};

use linux_raw_sys::general::__NR_recvmsg;
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use rustix::io::{Errno, IoSlice, Result, retry_on_intr};
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use super::clone::syscall;
use crate::os::Fd;

/// The most descriptors that one message can carry (`SCM_MAX_FD`).
pub const MOST_DESCRIPTORS: usize = 253;

const SPACE: usize = rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS));

/// Sends one message with these descriptors, without waiting.
pub fn send(socket: impl AsFd, descriptors: &[BorrowedFd]) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
        return Err(Errno::TOOMANYREFS);
    }
    let (byte, flags) = (
        [IoSlice::new(&[0])],
        SendFlags::DONTWAIT | SendFlags::NOSIGNAL,
    );
    retry_on_intr(|| rustix::net::sendmsg(&socket, &byte, &mut control, flags)).map(drop)
}

/// Calls `each` with the descriptors of one message, or at the end of the stream with none. It does
/// not wait.
pub fn receive(socket: impl AsFd, each: impl FnMut(Fd)) -> Result<()> {
    /// A struct cmsghdr and its data. Our sockets ask for no other kind than descriptors.
    #[repr(C)]
    struct Control {
        length: usize,
        level_and_kind: [i32; 2],
        descriptors: [RawFd; MOST_DESCRIPTORS],
    }
    const SOCKET_RIGHTS: [i32; 2] = [1, 1];
    let mut control = Control {
        length: 0,
        level_and_kind: [0; 2],
        descriptors: [0; MOST_DESCRIPTORS],
    };
    let mut byte = 0u8;
    // A struct iovec, and a struct msghdr: the name, the data, the control and the flags.
    let data = [&raw mut byte as usize, 1];
    let mut message = [
        0,
        0,
        data.as_ptr() as usize,
        1,
        &raw mut control as usize,
        size_of::<Control>(),
        0,
    ];
    let flags = (RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC).bits() as usize;
    let given = [
        socket.as_fd().as_raw_fd() as usize,
        message.as_mut_ptr() as usize,
        flags,
    ];
    // SAFETY: the call writes to `message`, and within the sizes that it gives to what it points at.
    retry_on_intr(|| unsafe { syscall(__NR_recvmsg, given) })?;
    if control.level_and_kind == SOCKET_RIGHTS {
        let size = control
            .length
            .saturating_sub(offset_of!(Control, descriptors));
        let received = control.descriptors.iter().take(size / size_of::<RawFd>());
        received.map(|&fd| Fd(fd)).for_each(each);
    }
    Ok(())
}

/// Changes `fd` to a copy that is above 2 and has none of the sorted `numbers`.
pub(crate) fn make_way(fd: &mut RawFd, numbers: &[RawFd]) -> Result<()> {
    while *fd < 3 || numbers.binary_search(fd).is_ok() {
        *fd = super::duplicate(*fd)?;
    }
    Ok(())
}

/// Copies each of `sources` to its place in the sorted `numbers`, if that is above 2. An exec closes
/// the copies. The sources are changed to numbers that stay valid.
///
/// # Safety
///
/// Nothing else that has one of those numbers is used again.
pub unsafe fn place(sources: &mut [RawFd], numbers: &[RawFd]) -> Result<()> {
    sources
        .iter_mut()
        .try_for_each(|fd| make_way(fd, numbers))?;
    for (&number, &source) in numbers.iter().zip(&*sources).filter(|it| *it.0 > 2) {
        super::duplicate_to(source, number, true)?;
    }
    Ok(())
}
