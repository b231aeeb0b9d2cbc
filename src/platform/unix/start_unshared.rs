//! Only Linux can start a tree in the owner's memory. Elsewhere each command is handed back.

use std::os::fd::RawFd;

use proctree_core::Pid;
use proctree_keeper::args::KeeperArgs;
use proctree_keeper::copies::Copies;
use proctree_keeper::os::Mask;

use super::super::command::Command;
use super::NewChild;

type Attempt<T> = rustix::io::Result<Result<T, Command>>;

pub fn with_keeper(
    command: Command,
    _: KeeperArgs,
    _: RawFd,
    _: Mask,
    _: bool,
) -> Attempt<NewChild> {
    Ok(Err(command))
}

pub fn fork_keeper(
    args: &KeeperArgs,
    _: RawFd,
    _: &Copies,
    keep: impl FnOnce(Pid),
) -> rustix::io::Result<(Pid, u32)> {
    Ok((super::fork(|| keep(args.owner))?, 1))
}

pub fn direct(command: Command, _: RawFd, _: Option<RawFd>, _: Mask, _: bool) -> Attempt<NewChild> {
    Ok(Err(command))
}
