//! Moves a pump's data through pipes.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::time::Duration;

use proctree_keeper::os::retry;
use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, retry_on_intr};

use super::descriptor::Waitable;
use super::system;
use super::waiter::Waiter;
use crate::{Exchange, Traffic, Wake};

/// What a pipe holds by default.
const PIPEFUL: usize = 64 << 10;

#[derive(Default)]
pub struct Streams {
    fds: [Option<OwnedFd>; 3],
    widened: [bool; 3],
}

impl Streams {
    fn close_finished(&mut self, traffic: &Traffic) {
        for (fd, open) in self.fds.iter_mut().zip(traffic.open) {
            fd.take_if(|_| !open);
        }
    }
}

impl Exchange for Streams {
    fn attach(&mut self, handles: [Option<OwnedFd>; 3]) {
        self.fds = handles;
    }

    fn detach(&mut self) {
        self.fds = Default::default();
    }

    fn exchange(
        &mut self,
        traffic: &mut Traffic,
        waiter: &Waiter,
        source: Option<&Waitable>,
        limit: Duration,
    ) -> io::Result<Wake> {
        self.close_finished(traffic);
        let wanted = [PollFlags::OUT, PollFlags::IN, PollFlags::IN];
        let fds = &self.fds;
        let streams = [0, 1, 2].map(|index| Some((fds[index].as_ref()?.as_fd(), wanted[index])));
        let (wake, events) = waiter.wait_with(streams, source, limit);
        for (index, (stream, events)) in streams.into_iter().zip(events).enumerate() {
            let Some((fd, _)) = stream.filter(|_| !events.is_empty()) else {
                continue;
            };
            let moved = match index {
                0 => write(fd, traffic)?,
                _ if events == PollFlags::HUP => None,
                _ => read(fd, &mut traffic.output[index - 1], PIPEFUL)?,
            };
            traffic.open[index] = moved.is_some();
            if moved >= Some(PIPEFUL / 2) && !std::mem::replace(&mut self.widened[index], true) {
                system::widen(fd);
            }
        }
        self.close_finished(traffic);
        Ok(wake)
    }

    fn drain(&mut self, traffic: &mut Traffic) -> io::Result<()> {
        self.close_finished(traffic);
        for (fd, output) in self.fds[1..].iter().zip(&mut traffic.output) {
            fd.as_ref().map_or(Ok(()), |fd| drain(fd.as_fd(), output))?;
        }
        self.detach();
        Ok(())
    }
}

/// Appends what a pipe holds now. A writer that goes on cannot keep this going.
pub(super) fn drain(pipe: BorrowedFd, output: &mut Vec<u8>) -> io::Result<()> {
    let mut left = retry_on_intr(|| ioctl_fionread(pipe))? as usize;
    while left > 0 {
        // There will be no later read, so "try again" must not cost what is there.
        let count = retry(|| match read(pipe, output, left) {
            Ok(Some(0)) if ioctl_fionread(pipe) != Ok(0) => Err(Errno::AGAIN),
            result => Ok(result),
        })??;
        left = count
            .filter(|&it| it > 0)
            .map_or(0, |it| left.saturating_sub(it));
    }
    Ok(())
}

/// What the pipe `number`, which the caller keeps open, holds now.
pub fn drain_number(number: RawFd) -> io::Result<Vec<u8>> {
    let number = Some(number).filter(|&it| it >= 0).ok_or(Errno::BADF)?;
    let mut output = Vec::new();
    // SAFETY: it is not -1, and the caller keeps it open during this call.
    drain(unsafe { BorrowedFd::borrow_raw(number) }, &mut output)?;
    Ok(output)
}

/// Returns how much was read, or nothing at end of file.
fn read(fd: BorrowedFd, output: &mut Vec<u8>, room: usize) -> io::Result<Option<usize>> {
    output.try_reserve(room)?;
    match retry_on_intr(|| rustix::io::read(fd, spare_capacity(output))) {
        Ok(0) => Ok(None),
        Err(Errno::AGAIN) => Ok(Some(0)),
        result => Ok(Some(result?)),
    }
}

/// Returns how much was written, or nothing once there is no more to write or no reader.
fn write(fd: BorrowedFd, traffic: &mut Traffic) -> io::Result<Option<usize>> {
    let rest = &(*traffic.input).as_ref()[traffic.written..];
    // The pipe blocks again afterwards, as its file object expects.
    retry_on_intr(|| ioctl_fionbio(fd, true))?;
    let result = retry_on_intr(|| rustix::io::write(fd, rest));
    retry_on_intr(|| ioctl_fionbio(fd, false))?;
    let count = match result {
        Err(Errno::PIPE) => return Ok(None),
        Err(Errno::AGAIN) => 0,
        result => result?,
    };
    traffic.written += count;
    Ok((count < rest.len()).then_some(count))
}
