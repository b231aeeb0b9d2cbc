//! Starts a root from a command. It runs in the keeper's memory until its exec, and the keeper does
//! not wait for that, so a hung exec delays no deadline.

use alloc::vec::Vec;
use core::ffi::{c_char, c_void};

use proctree_core::{Pid, Stage};
use rustix::fd::{AsRawFd, OwnedFd, RawFd};
use rustix::io::{Errno, Result, retry_on_intr};

use crate::baseline::Baseline;
use crate::handshake::Handshake;
use crate::linux::mailbox::SharedCommand;
use crate::os::passing::{self, MOST_DESCRIPTORS};
use crate::os::{self, CloneOptions, Fd, Mask, Strings, borrow};
use crate::root::{NoHook, RootSpec, Settings, Target, at, fail};

/// All that the root reads.
pub(super) struct PendingRoot<'a> {
    command: &'a SharedCommand<'a>,
    /// The paths, the arguments and the environment.
    strings: [Strings<'a>; 3],
    /// The directory, then one for each of the command's numbers.
    received: [RawFd; MOST_DESCRIPTORS],
    report: RawFd,
    handshake: &'a Handshake,
    keeper: Pid,
}

impl<'a> PendingRoot<'a> {
    /// `pointers` is room for the arrays of strings.
    pub(super) fn new(
        command: &'a SharedCommand<'a>,
        received: &[Fd],
        report: &OwnedFd,
        handshake: &'a Handshake,
        pointers: &'a mut Vec<*const c_char>,
    ) -> Result<Self> {
        // The kernel drops the descriptors that it has no number for.
        if received.len() != command.numbers.len() + 1 {
            return Err(Errno::MFILE);
        }
        Ok(Self {
            command,
            strings: command.arrays(pointers),
            received: core::array::from_fn(|at| received.get(at).map_or(-1, AsRawFd::as_raw_fd)),
            report: report.as_raw_fd(),
            handshake,
            keeper: os::pid(),
        })
    }

    /// Creates the root and lets it go.
    ///
    /// # Safety
    ///
    /// This value stays where it is, and the stack with this top is left alone, until
    /// the root has been reaped.
    pub(super) unsafe fn create(&self, stack: *mut u8) -> Result<Pid> {
        extern "C" fn run_pending_root(start: *const c_void) -> ! {
            // SAFETY: the promise of `create`'s caller.
            unsafe { &*start.cast::<PendingRoot>() }.become_root()
        }
        let this = core::ptr::from_ref(self).cast();
        // SAFETY: a keeper blocks all signals, and the root makes raw system calls only. The rest is
        // the caller's promise.
        let clone = || unsafe {
            os::clone_shared(run_pending_root, this, stack, CloneOptions::default(), None)
        };
        retry_on_intr(clone).inspect(|&root| self.handshake.let_go(self.keeper, root))
    }

    fn become_root(&self) -> ! {
        let mut report = self.report;
        let stdio = self.take_descriptors(&mut report);
        let stdio = stdio.unwrap_or_else(|error| fail(report, at(Stage::Setup)(error)));
        self.handshake.wait(self.keeper);
        let [paths, arguments, environment] = self.strings;
        let numbers = self.command.numbers;
        let spec = RootSpec {
            target: Target::Paths(paths),
            arguments,
            environment,
            baseline: &Baseline::default(),
            directory: self.command.directory,
            pass_fds: numbers
                .get(numbers.partition_point(|&number| number < 3)..)
                .unwrap_or_default(),
            spared: &[],
            report,
            settings: Settings {
                stdio,
                umask: self.command.settings.umask,
                new_session: true,
                controlling_terminal: self.command.settings.controlling_terminal,
                ..Settings::default()
            },
            mask: Mask::NONE,
        };
        spec.run(&NoHook, self.handshake)
    }

    /// Enters the directory, and puts each descriptor above 2 at its number. Returns the others.
    fn take_descriptors(&self, report: &mut RawFd) -> Result<[Option<RawFd>; 3]> {
        let numbers = self.command.numbers;
        let [directory, mut sources @ ..] = self.received;
        retry_on_intr(|| rustix::process::fchdir(borrow(directory)))?;
        let sources = sources.get_mut(..numbers.len()).ok_or(Errno::INVAL)?;
        passing::make_way(report, numbers)?;
        // SAFETY: the root needs nothing of the keeper's but the report, which has made way.
        unsafe { passing::place(sources, numbers) }?;
        Ok([0, 1, 2].map(|stream| sources.get(numbers.binary_search(&stream).ok()?).copied()))
    }
}
