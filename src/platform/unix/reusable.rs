//! The owner's side of the keepers that run one tree after another.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::{Arc, Mutex, mpsc};

use proctree_core::{Pid, Policy};
use proctree_keeper::args::KeeperArgs;
use proctree_keeper::baseline::Baseline;
use proctree_keeper::handshake::Handshake;
use proctree_keeper::linux::mailbox::{Mailbox, SharedCommand};
use proctree_keeper::linux::{reusable, shield};
use proctree_keeper::os::{self, CloneOptions, Stack, passing};
use rustix::io::{Errno, FdFlags, Result};
use rustix::net::Shutdown;
use rustix::process::WaitIdOptions;

use super::descriptor::{CheckedFd, Waitable, above_stdio};
use super::keeper_client::{KeeperClient, Lease, Link, Replacement};
use super::limits::Limits;
use super::program::{self, Found};
use super::start::{Blocked, SpawnMemory};
use super::system::{self, Child};
use super::{Command, fork};
use crate::{Containment, Level, Request, Spawned, Worker, lock};

/// A pool's keepers. Dropping this ends the idle ones, and the others end after their trees.
pub(super) struct Keepers(Arc<Shared>);

struct Shared {
    /// Gone with the pool.
    idle: Mutex<Option<Vec<Reusable>>>,
    limits: Limits,
    /// A child inherits the priority, the processors and the sandbox of the thread that makes it.
    /// This thread has the caller's, and may wait.
    worker: Worker,
    generation: u64,
}

/// One keeper.
struct Reusable {
    process: Arc<Child>,
    channel: Waitable,
    mailbox: Arc<Mailbox>,
    /// Both ends of its intake. With its end too, we can take back a command that it never took.
    sender: CheckedFd,
    intake: CheckedFd,
}

impl SpawnMemory for Mailbox {
    fn handshake(&self) -> &Handshake {
        Mailbox::handshake(self)
    }

    fn is_run_in(&self) -> bool {
        false
    }
}

impl Keepers {
    pub fn new(limits: Limits, worker: Worker) -> Self {
        Self(Arc::new(Shared {
            idle: Mutex::new(Some(Vec::new())),
            limits,
            worker,
            generation: fork::generation(),
        }))
    }

    pub fn has_idle(&self) -> bool {
        lock(&self.0.idle).as_ref().is_some_and(|it| !it.is_empty())
    }

    pub fn shrink(&self) {
        let idle = lock(&self.0.idle).as_mut().map(std::mem::take);
        dismiss_all(idle.unwrap_or_default());
    }

    /// Gives nothing if the command needs an ordinary spawn, which also knows what error to give.
    /// Only a caller that `may_wait` gets a new keeper.
    pub fn spawn(&self, command: &Command, request: &Request, may_wait: bool) -> Option<Spawned> {
        let settings = &command.settings;
        let suits = request.containment != Containment::Group
            && (settings.new_session && settings.process_group.is_none())
            && (settings.close_fds && settings.reset_signals)
            && settings.placements.iter().all(Option::is_none)
            && !command.changes_identity()
            && crate::unix::spawn::cannot_measure(request).is_none()
            && command.named_descriptors().next().is_none()
            && self.0.generation == fork::generation();
        // A new keeper's descriptors could take the number of one that is closed. Sending checks too.
        if !suits || may_wait && command.check_descriptors().is_err() {
            return None;
        }
        let (numbers, sources): (Vec<_>, Vec<_>) = given_descriptors(command).into_iter().unzip();
        let descriptors = [command.baseline.directory?].into_iter().chain(sources);
        let descriptors: Vec<_> = descriptors.map(borrow).collect();
        let shared = SharedCommand {
            policy: request.policy,
            announce: request.announce,
            settings: *settings,
            inherited: Default::default(),
            numbers: &numbers,
            directory: command.directory.as_deref(),
            strings: [&command.paths, &command.arguments, &command.environment]
                .map(|it| it.bytes()),
        };
        let idle = lock(&self.0.idle).as_mut().and_then(Vec::pop);
        let is_new = idle.is_none();
        let start = || Reusable::start(&self.0.limits, request.policy).ok();
        let reusable = idle.or_else(|| may_wait.then(start)?)?;
        if let Err(error) = reusable.send(&shared, &descriptors) {
            match error {
                Errno::TOOBIG => self.0.take_back(reusable),
                _ => self.0.discard(reusable),
            }
            return None;
        }
        let lease = Leased {
            shared: self.0.clone(),
            reusable,
            is_new,
        };
        Some(Spawned {
            backend: Box::new(KeeperClient::leased(Box::new(lease), request.policy)),
            root: None,
            root_handle: None,
            shares_group: false,
            shortfall: None,
        })
    }
}

impl Drop for Keepers {
    fn drop(&mut self) {
        if self.0.generation != fork::generation() {
            // They are the owner's, and so may the lock be.
            return std::mem::forget(self.0.clone());
        }
        let idle = lock(&self.0.idle).take().unwrap_or_default();
        dismiss_all(idle);
    }
}

fn dismiss_all(idle: Vec<Reusable>) {
    let ending: Vec<_> = idle.into_iter().map(Reusable::dismiss).collect();
    ending.into_iter().for_each(Dismissed::reap);
}

impl Shared {
    fn discard(&self, reusable: Reusable) {
        self.worker.run(|| reusable.dismiss().reap());
    }

    fn take_back(&self, reusable: Reusable) {
        if let Some(idle) = lock(&self.idle).as_mut() {
            return idle.push(reusable);
        }
        self.discard(reusable);
    }
}

/// Borrows a descriptor that the caller of a spawn keeps open during it.
fn borrow(fd: RawFd) -> BorrowedFd<'static> {
    // SAFETY: as above. A number that is not open only gives EBADF.
    unsafe { BorrowedFd::borrow_raw(fd) }
}

/// Each number that the root has a descriptor at, in order, with the owner's number for that.
fn given_descriptors(command: &Command) -> Vec<(RawFd, RawFd)> {
    let is_inherited = |&fd: &RawFd| {
        rustix::io::fcntl_getfd(borrow(fd)).is_ok_and(|flags| !flags.contains(FdFlags::CLOEXEC))
    };
    let streams = (0..)
        .zip(command.settings.stdio)
        .filter_map(|(number, source)| {
            Some((
                number,
                source.or_else(|| Some(number).filter(is_inherited))?,
            ))
        });
    let mut given: Vec<_> = streams
        .chain(command.pass_fds.iter().map(|&fd| (fd, fd)))
        .collect();
    given.sort_by_key(|&(number, _)| number);
    given.dedup_by_key(|&mut (number, _)| number);
    given
}

/// What a keeper is made from. The owner is suspended for as long as it is in use.
#[derive(Clone, Copy)]
struct ReusableSpec<'a> {
    args: KeeperArgs,
    file: RawFd,
    baseline: &'a Baseline,
    /// For a keeper behind a shield.
    second_stack: &'a Stack,
}

extern "C" fn run_keeper(spec: *const c_void) -> ! {
    // SAFETY: the parent passes a spec, and is suspended until this executes or exits.
    let spec = unsafe { &*spec.cast::<ReusableSpec>() };
    reusable::start(&spec.args, spec.file, spec.baseline)
}

extern "C" fn run_shield(spec: *const c_void) -> ! {
    // SAFETY: as in `run_keeper`.
    let mut spec = unsafe { *spec.cast::<ReusableSpec>() };
    shield::start(&{ spec.args }, spec.file, |shield| {
        spec.args.owner = shield;
        let (stack, spec) = (spec.second_stack.top(), (&raw const spec).cast());
        // SAFETY: signals are still blocked, and this is suspended while the keeper uses the two.
        unsafe { os::clone_shared(run_keeper, spec, stack, CloneOptions::SUSPEND, None) }
    })
}

impl Reusable {
    fn start(limits: &Limits, policy: Policy) -> Result<Self> {
        let file = match program::find()? {
            Found::Usable(program) if program.level() == Level::Tree => program.file,
            _ => return Err(Errno::NOSYS),
        };
        let (sender, intake) = CheckedFd::private(system::socket_pair)?;
        let (intake, ()) = CheckedFd::private(|| Ok((intake, ())))?;
        let (mailbox, memory) = Mailbox::new()?;
        passing::send(borrow(sender.number()), &[memory.as_fd()])?;
        drop(memory);
        let (channel, theirs) = CheckedFd::private(system::socket_pair)?;
        let theirs = above_stdio(theirs)?;
        let spec = ReusableSpec {
            args: KeeperArgs {
                owner: os::pid(),
                root: Pid::MAX,
                channel: theirs.as_raw_fd(),
                start: intake.number(),
                terminal: None,
                forwards: false,
                announce: false,
                tells_of_orphans: false,
                adopts: true,
                policy,
            },
            file: file.number(),
            baseline: &limits.baseline(),
            second_stack: &Stack::new()?,
        };
        let entry = if system::needs_shield() {
            run_shield
        } else {
            run_keeper
        };
        let (stack, _blocked) = (Stack::new()?, Blocked::new()?);
        // SAFETY: signals are blocked, both entries make raw system calls only, and this thread is
        // suspended for as long as they use `spec` and the stacks.
        let child = unsafe {
            Child::share(
                entry,
                (&raw const spec).cast(),
                &stack,
                CloneOptions::SUSPEND,
            )
        }?;
        Ok(Self {
            process: Arc::new(child.ok_or(Errno::NOSYS)?),
            channel: Arc::new(channel),
            mailbox: Arc::new(mailbox),
            sender,
            intake,
        })
    }

    /// Hands a command to this keeper, which is idle.
    fn send(&self, shared: &SharedCommand, descriptors: &[BorrowedFd]) -> Result<()> {
        // SAFETY: an idle keeper reads nothing, and only the holder of this value writes.
        if !unsafe { self.mailbox.write(shared) } {
            return Err(Errno::TOOBIG);
        }
        passing::send(self.sender.get().ok_or(Errno::BADF)?, descriptors)
    }

    /// Tells it that no more commands will come.
    fn dismiss(self) -> Dismissed {
        // Closing would not be enough while another thread's new child has a copy.
        let _ = self
            .sender
            .get()
            .map(|it| rustix::net::shutdown(it, Shutdown::Write));
        Dismissed(self.process)
    }
}

/// A keeper that has no tree and is about to exit.
struct Dismissed(Arc<Child>);

impl Dismissed {
    fn reap(self) {
        let wait = || self.0.reap(WaitIdOptions::EXITED | WaitIdOptions::STOPPED);
        while wait().is_ok_and(|status| status.is_some_and(|it| it.stopped())) {
            let _ = self.0.kill(libc::SIGCONT);
        }
    }
}

/// A keeper that has been sent a command.
struct Leased {
    shared: Arc<Shared>,
    reusable: Reusable,
    /// If this one dies first, so would another.
    is_new: bool,
}

impl Lease for Leased {
    fn link(&self) -> Link {
        Link {
            process: self.reusable.process.clone(),
            channel: self.reusable.channel.clone(),
            memory: Some(self.reusable.mailbox.clone()),
        }
    }

    fn give_back(self: Box<Self>) {
        self.shared.take_back(self.reusable);
    }

    fn replace(self: Box<Self>) -> Replacement {
        let (give, replacement) = mpsc::channel();
        let worker = self.shared.worker.clone();
        worker.run(move || _ = self.hand_on().map(|new| give.send(new)));
        replacement
    }
}

impl Leased {
    /// Gives a new keeper the command that this one never took.
    fn hand_on(mut self: Box<Self>) -> Option<Box<dyn Lease>> {
        let mut untaken = Vec::new();
        let intake = self.reusable.intake.get().filter(|_| !self.is_new)?;
        passing::receive(intake, |fd| untaken.push(fd)).ok()?;
        // SAFETY: only the holder of the keeper writes, and that is this value.
        let shared = unsafe { self.reusable.mailbox.read() }?;
        if untaken.len() != shared.numbers.len() + 1 {
            return None;
        }
        let new = Reusable::start(&self.shared.limits, shared.policy).ok()?;
        let untaken: Vec<_> = untaken.iter().map(AsFd::as_fd).collect();
        if new.send(&shared, &untaken).is_err() {
            new.dismiss().reap();
            return None;
        }
        (self.reusable, self.is_new) = (new, true);
        Some(self)
    }
}
