//! Unix: a keeper holds each tree, or failing that the owner holds a process group.

mod bell;
mod channel;
mod command;
mod connect;
mod descriptor;
mod environment;
mod fork;
mod group;
#[cfg(target_os = "linux")]
mod handover;
mod held_file;
mod keeper_client;
mod limits;
mod machine;
mod mapped;
mod modes;
mod pipe;
mod pool;
mod program;
mod reactor;
#[cfg(target_os = "linux")]
mod readers;
mod rescue;
#[cfg(target_os = "linux")]
mod reusable;
mod spawn;
mod start;
mod terminal;
mod thread;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

pub use channel::Channel;
pub use command::{CStrings, Command};
pub use environment::Snapshot;
pub use fork::PerProcess;
pub use pipe::drain;
use proctree_core::Pid;
use proctree_keeper::os;
pub use proctree_keeper::root::{Hook, Placement, Settings};
pub use proctree_keeper::switch_user::Identity;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
pub use spawn::spawn_with;

use crate::{Alarm, Capabilities, Connection, Platform, Request, SpawnError, Spawned};
use crate::{Interest, Ready, Stream};

/// Linux or macOS.
pub struct Os;

impl Platform for Os {
    type Command = Command;
    type Handle = OwnedFd;
    type Waitable = descriptor::Waitable;
    type Bell = bell::Bell;
    type Doorbell = bell::Doorbell;
    type Pipe = pipe::Pipe;
    type Terminal = terminal::Terminal;
    type HeldFile = held_file::HeldFile;
    type Machine = machine::Machine;
    type Pool = pool::Pool;

    const STOP_SIGNAL: i32 = libc::SIGTERM;
    const INTERRUPT: i32 = libc::SIGINT;
    const PROBE_SIGNAL: Option<i32> = Some(0);
    const METHOD: &'static str = "keeper";

    fn locate(folder: &Path, is_set: &dyn Fn(&str) -> bool) {
        system::meet_host(is_set);
        program::locate(folder);
    }

    fn capabilities() -> io::Result<Capabilities> {
        program::capabilities()
    }

    fn connect(
        command: &mut Command,
        streams: [Stream; 3],
        pipe_size: Option<usize>,
    ) -> io::Result<Connection> {
        connect::connect(command, streams, pipe_size)
    }

    fn describe(command: &Command, most: usize) -> String {
        let words = command.arguments.bytes();
        let words = words.strip_prefix(b"/bin/sh\0-c\0").unwrap_or(words);
        String::from_utf8_lossy(&words[..most.min(words.len().saturating_sub(1))])
            .replace('\0', " ")
    }

    fn borrows(command: &Command) -> bool {
        let mut numbers = command.descriptors().chain(command.named_descriptors());
        numbers.next().is_some()
    }

    fn spawn(command: Command, request: &Request) -> Result<Spawned, SpawnError> {
        spawn_with(command, request, None)
    }

    fn bell() -> Option<Self::Bell> {
        bell::Bell::new().ok()
    }

    fn sleep(interest: &Interest, bell: Option<&Self::Bell>) -> Option<Ready> {
        bell::sleep(interest, bell)
    }

    fn start_reactor() -> io::Result<()> {
        reactor::start()
    }

    fn watch(id: u64, alarm: Arc<dyn Alarm>, interest: &Interest) {
        reactor::watch(id, alarm, interest);
    }

    fn forget(id: u64) {
        reactor::forget(id);
    }

    fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        thread::start_thread(name, work)
    }

    fn duplicate(number: i64) -> io::Result<Self::Handle> {
        descriptor::duplicate(number)
    }

    fn own_stream(index: usize) -> Option<Self::Handle> {
        descriptor::duplicate(index as i64).ok()
    }

    fn number_of(file: &std::fs::File) -> i64 {
        std::os::fd::AsRawFd::as_raw_fd(file).into()
    }

    fn doorbell(number: i64) -> io::Result<Self::Doorbell> {
        bell::Doorbell::new(number)
    }

    fn generation() -> u64 {
        fork::generation()
    }

    fn returncode(status: i32) -> i64 {
        if libc::WIFSIGNALED(status) {
            (-libc::WTERMSIG(status)).into()
        } else {
            libc::WEXITSTATUS(status).into()
        }
    }

    fn is_out_of_handles(code: i32) -> bool {
        matches!(code, libc::EMFILE | libc::ENFILE)
    }

    fn is_signal(number: i32) -> bool {
        os::SIGNALS.contains(&number)
    }

    fn would_deliver(root: Pid, signal: i32) -> bool {
        // Signal 0 sends nothing, so it does no harm if the id is another process's by now.
        (signal == 0 || Self::is_signal(signal))
            && matches!(os::kill(root, 0), Ok(()) | Err(Errno::SRCH))
    }

    /// A terminal sends Ctrl+C to its foreground process group.
    fn shares_interrupts(root: Option<Pid>, shares_group: bool) -> bool {
        let ours = os::group_of(0);
        let theirs = root.and_then(|root| os::group_of(root).ok());
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOCTTY | OFlags::NONBLOCK;
        theirs.map_or(shares_group, |theirs| Ok(theirs) == ours)
            && rustix::fs::open(c"/dev/tty", flags, Mode::empty())
                .and_then(rustix::termios::tcgetpgrp)
                .is_ok_and(|foreground| Ok(foreground.as_raw_pid()) == ours)
    }
}
