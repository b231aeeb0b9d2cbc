//! Turns a new child of the owner into a keeper with a root.
//!
//! Like [`root`](crate::root), this may run in the owner's memory: raw system calls only.

#![allow(unsafe_code)]

use core::convert::Infallible;
use core::sync::atomic::Ordering::{Acquire, Release};

use proctree_core::{Failure, Name, Pid, Stage};
use rustix::fd::{AsRawFd, RawFd};
use rustix::io::Result;
use rustix::process::{self, Signal};

use crate::args::KeeperArgs;
use crate::handshake::Handshake;
use crate::os::{self, Fd, Strings, inherit};
use crate::root::{Hook, RootSpec, at, fail};
use crate::tracked::{Latch, keeper_environment};
use crate::{session, terminal};

/// Everything that a keeper and its root are made from.
pub struct KeeperSpec<'a> {
    /// The root. Its `report` is the number of the keeper's end of the channel.
    pub root: RootSpec<'a>,
    /// The keeper's instructions, less `root`, `start` and `terminal`.
    pub args: KeeperArgs,
    /// The keeper's file.
    pub keeper: RawFd,
    /// The keeper may have been born with the owner's signal handlers.
    pub has_handlers: bool,
    /// The shared words.
    pub handshake: &'a Handshake,
}

/// A root that has yet to be let go.
pub struct WaitingRoot<'a> {
    parent: &'a KeeperSpec<'a>,
    keeper: Pid,
    /// The end of the start pipe that the keeper reads, and the one that the root writes.
    news: RawFd,
    start: RawFd,
    ignore_children: bool,
    latch: Option<Latch>,
}

impl KeeperSpec<'_> {
    /// Becomes the keeper. All signals are blocked.
    ///
    /// `create` makes a child that calls [`WaitingRoot::run`], and returns its id.
    pub fn run(&self, create: impl FnOnce(&WaitingRoot) -> Result<Pid>) -> ! {
        let Err(failure) = self.try_run(create);
        fail(self.args.channel, failure)
    }

    /// The same, with a root that shares this memory until its exec.
    ///
    /// # Safety
    ///
    /// The stack with this top is the root's alone. It, this process's own stack and all that
    /// `self` borrows stay as they are until the root has executed or exited.
    #[cfg(target_os = "linux")]
    pub unsafe fn run_sharing(&self, stack: *mut u8) -> ! {
        extern "C" fn run_waiting_root(root: *const core::ffi::c_void) -> ! {
            // SAFETY: it is on the keeper's stack, in a frame that is never left.
            unsafe { &*root.cast::<WaitingRoot>() }.run(&crate::root::NoHook)
        }
        self.run(|root| {
            let root = core::ptr::from_ref(root).cast();
            // SAFETY: signals are blocked, and the root makes raw system calls only. The rest is
            // the caller's promise.
            unsafe { os::clone_shared(run_waiting_root, root, stack, Default::default(), None) }
        })
    }

    fn try_run(
        &self,
        create: impl FnOnce(&WaitingRoot) -> Result<Pid>,
    ) -> core::result::Result<Infallible, Failure> {
        let settings = &self.root.settings;
        if self.args.adopts {
            os::adopt_orphans().map_err(at(Stage::Keeper))?;
        }
        // An ignored SIGCHLD would discard the root's status.
        let ignore_children =
            os::set_ignored(Signal::CHILD.as_raw(), false).map_err(at(Stage::Keeper))?;
        let (start, report) = os::pipe().map_err(at(Stage::Setup))?;
        let (start, report) = (Fd::from(start), Fd::from(report));
        let latch = (!self.args.adopts).then(Latch::new).transpose();
        let held = WaitingRoot {
            parent: self,
            keeper: os::pid(),
            news: start.as_raw_fd(),
            start: report.as_raw_fd(),
            ignore_children,
            latch: latch.map_err(at(Stage::Setup))?,
        };
        if settings.new_session {
            os::new_session().map_err(at(Stage::Keeper))?;
        }
        let terminal = terminal::take(settings, settings.stdio[0]).map_err(at(Stage::Setup))?;
        let root = create(&held).map_err(at(Stage::Setup))?;
        drop(report);

        let args = KeeperArgs {
            root,
            start: start.as_raw_fd(),
            terminal,
            ..self.args
        };
        let Err(error) = self.execute(held.keeper, &args);
        // The root may be running on `held`, so this frame must outlive it.
        os::kill_children(root);
        Err(at(Stage::Keeper)(error))
    }

    /// Leaves the owner's group, lets the root go, and executes the keeper.
    fn execute(&self, keeper: Pid, args: &KeeperArgs) -> Result<Infallible> {
        // A signal to the owner's group must not take the keeper once the root can escape it.
        // Leaving the session as well keeps the keeper out of the kernel's reckoning of whether
        // that group is orphaned. But a root in a group of its own needs a parent in its
        // session, or it could not be suspended.
        let settings = &self.root.settings;
        match settings.process_group {
            _ if settings.new_session => {}
            Some(group) if Ok(group) != os::group_of(0) || group == 0 => {
                process::setpgid(None, None)?;
            }
            _ => {
                let group = session::leave(args.root)?;
                self.handshake.group.store(group.unwrap_or(0), Release);
            }
        }
        inherit(args.channel)?;
        inherit(args.start)?;
        args.terminal.map(inherit).transpose()?;

        if !args.adopts
            && let Some((id, in_environment)) = os::tag_root(args.root)
        {
            self.handshake.tag.store(id, Release);
            self.handshake.in_environment.store(in_environment, Release);
        }
        self.handshake.let_go(keeper, args.root);

        let text = args.encode();
        let arguments = [
            Name::KEEPER.as_ptr(),
            text.as_ptr().cast(),
            core::ptr::null(),
        ];
        // SAFETY: two C strings and a null, all of which outlive the call below.
        let arguments = unsafe { Strings::new(arguments.as_ptr()) };
        let environment = keeper_environment(args, self.root.environment);
        // SAFETY: at most one of the spec's strings, and a null.
        let environment = unsafe { Strings::new(environment.as_ptr()) };
        Err(os::exec_keeper(self.keeper, arguments, environment))
    }
}

impl WaitingRoot<'_> {
    /// The descriptors that the start itself needs, sorted. Those that it lacks are -1.
    pub fn descriptors(&self) -> [RawFd; 5] {
        let [held, holding] = self.latch.as_ref().map_or([-1; 2], Latch::descriptors);
        let mut all = [self.parent.keeper, self.news, self.start, held, holding];
        all.sort_unstable();
        all
    }

    /// Becomes the root, once the keeper is out of reach of the owner's group.
    pub fn run(&self, hook: &impl Hook) -> ! {
        let KeeperSpec {
            root: spec,
            handshake,
            has_handlers,
            ..
        } = self.parent;
        let mut reset = if *has_handlers {
            os::reset_handlers()
        } else {
            Ok(())
        };
        if self.ignore_children {
            reset = reset.and(os::set_ignored(Signal::CHILD.as_raw(), true).map(drop));
        }
        // The owner could not know the pipe's number, so it takes the place of the channel.
        let moved = os::duplicate_to(self.start, spec.report, true);
        if let Err(error) = reset.and(moved) {
            fail(self.start, at(Stage::Setup)(error));
        }
        if let Some(latch) = &self.latch {
            latch.wait();
        }
        handshake.wait(self.keeper);
        let group = handshake.group.load(Acquire);
        if group != 0
            && let Err(error) = session::rejoin(group)
        {
            fail(spec.report, at(Stage::Setup)(error));
        }
        spec.run(hook, handshake)
    }
}
