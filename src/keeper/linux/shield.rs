//! A shield: a process between an owner and a keeper, for a host that kills its own children.
//!
//! A Ray worker sends SIGKILL to each of its children and then exits, which would leave nobody to
//! stop the tree. The keeper takes the shield for its owner, so the end of either stops the tree.

#![allow(unsafe_code)]

use core::ffi::CStr;

use proctree_core::{Name, Pid, Stage};
use rustix::fd::RawFd;
use rustix::io::{Errno, Result};
use rustix::process::{self, Signal, WaitOptions};

use crate::args::KeeperArgs;
use crate::os::{self, Events, RELAY, Strings, WaitFor};
use crate::root::{at, fail};

/// The argument that makes the keeper's program a shield. Its arguments follow, whose `root` is the
/// keeper.
pub const FLAG: &CStr = c"--shield";

/// Becomes a shield. Like a keeper's start, this makes raw system calls only, with all signals blocked.
///
/// `create` is given the shield's id, makes the keeper, and returns its id.
pub fn start(args: &KeeperArgs, file: RawFd, create: impl FnOnce(Pid) -> Result<Pid>) -> ! {
    let root = create(os::pid());
    let root = root.unwrap_or_else(|error| fail(args.channel, at(Stage::Setup)(error)));
    os::close_all_but(0, &[&[file]]);
    let text = KeeperArgs { root, ..*args }.encode();
    let (name, end) = (Name::KEEPER.as_ptr(), core::ptr::null());
    let arguments = [name, FLAG.as_ptr(), text.as_ptr().cast(), end];
    // SAFETY: three C strings and a null, all of which outlive the call below.
    let arguments = unsafe { Strings::new(arguments.as_ptr()) };
    let _ = os::exec_keeper(file, arguments, arguments.skip(3));
    // The keeper will stop the tree, and the owner will report it.
    os::exit(255)
}

/// Lives until the keeper or the owner has ended.
pub fn run(args: &KeeperArgs) {
    os::name_self();
    os::close_all_but(0, &[]);
    let _ = process::chdir(c"/");
    let _ = os::set_ignored(Signal::CHILD.as_raw(), false);
    let _ = process::set_parent_process_death_signal(Some(Signal::CHILD));
    let mut events = Events::new(args);
    let nothing_else = WaitFor {
        channel: None,
        writing: false,
        start: None,
        timeout: None,
    };
    let mut relay = false;
    while !events.owner_is_dead() {
        // The keeper is the only child, so while there is one, `args.root` is its id.
        let waited = process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED);
        events.forward(Some(args.root));
        match waited {
            Ok(Some((_, status))) if status.stopped() => {
                let _ = os::kill(args.root, Signal::CONT.as_raw());
            }
            Ok(None) | Err(Errno::INTR) => {}
            _ => return,
        }
        if relay {
            let _ = os::kill(args.root, RELAY);
        }
        relay = events.wait(&nothing_else).relay;
    }
}
