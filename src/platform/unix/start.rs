//! Creates the processes of a new tree.
//!
//! On Linux they share the owner's memory until they execute, so the size of the owner costs
//! nothing. A real fork is left for what needs memory of its own, such as `preexec_fn`.

#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use proctree_core::{Failure, Notice, Pid, Stage};
use proctree_keeper::args::KeeperArgs;
use proctree_keeper::copies::Copies;
use proctree_keeper::handshake::Handshake;
use proctree_keeper::os::{self, Mask};
use proctree_keeper::root::{Hook, RootSpec, Strings, at, fail};
use proctree_keeper::start::KeeperSpec;
use rustix::io::{Errno, Result};
use rustix::process::{WaitIdOptions, WaitIdStatus};

use super::command::{Command, Image};
use super::descriptor::{CheckedFd, above_stdio};
use super::environment::own_environment;
use super::fork::{Fresh, Sparing};
use super::keeper_client::{KeeperClient, Link};
use super::mapped::Mapped;
use super::program::{self, Found, Program};
use super::system::{self, Child};
use super::thread::block_for_new_threads;
use crate::Request;

/// Asks whether a child has exited, and leaves it a zombie.
pub(super) const PEEK: WaitIdOptions = WaitIdOptions::EXITED
    .union(WaitIdOptions::NOHANG)
    .union(WaitIdOptions::NOWAIT);

impl Child {
    /// Like `wait`, for a caller that will not ask again, so that a failure would leave a zombie.
    pub(super) fn reap(&self, options: WaitIdOptions) -> Result<Option<WaitIdStatus>> {
        os::retry(|| match self.wait(options) {
            Err(error) if error != Errno::CHILD => Err(error),
            answer => Ok(answer),
        })?
    }
}

/// Blocks all signals in this thread, so that no handler runs in a child, until dropped.
///
/// That includes the C library's own signals, so no thread may be started meanwhile.
pub(super) struct Blocked(pub Mask);

impl Blocked {
    pub fn new() -> Result<Self> {
        os::block_signals().map(Self)
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        let _ = os::retry(|| os::set_mask(self.0));
    }
}

/// What a keeper and its root leave for the owner. It must outlive their execs.
pub(super) trait SpawnMemory: Send + Sync {
    fn handshake(&self) -> &Handshake;

    /// Whether a child may run in this very memory, and not only in a mapping of its own.
    fn is_run_in(&self) -> bool {
        true
    }

    /// The most that the root's `max_rss` may owe to the owner. The root's exec is over.
    fn inherited_rss(&self) -> u64 {
        if self.is_run_in() {
            // Only now is it known: another thread may have grown the owner until that exec.
            os::inherited_rss()
        } else {
            self.handshake().inherited_rss.load(Acquire)
        }
    }
}

/// What the owner knows of a root's exec, and its supervisor does not. The default is nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct RootExec {
    /// Its time on the monotonic clock.
    at: Option<Duration>,
    inherited_rss: u64,
}

impl RootExec {
    /// The exec is over.
    pub fn of(memory: &dyn SpawnMemory) -> Self {
        Self {
            at: memory.handshake().exec_at(),
            inherited_rss: memory.inherited_rss(),
        }
    }

    /// Leaves in a supervisor's figures only what came after the exec.
    pub fn correct(&self, mut notice: Notice) -> Notice {
        match &mut notice {
            Notice::Usage(usage) => {
                usage.elapsed = usage.elapsed.and_then(|end| end.checked_sub(self.at?));
            }
            Notice::Footprint(size) => {
                let is_own = |&bytes: &u64| self.at.is_some() && bytes > self.inherited_rss;
                size.max_rss = size.max_rss.filter(is_own);
            }
            _ => {}
        }
        notice
    }
}

impl SpawnMemory for Mapped<Handshake> {
    fn handshake(&self) -> &Handshake {
        self
    }

    fn is_run_in(&self) -> bool {
        false
    }
}

/// Runs `child`, which executes a program or exits, in a copy of this process. Signals are blocked.
fn fork(child: impl FnOnce()) -> Result<Pid> {
    // The host's fork handlers may start threads.
    let _ = block_for_new_threads();
    // SAFETY: the child makes only async-signal-safe calls, apart from fork handlers and a hook,
    // for which the caller has prepared as `os.fork` does. It never returns from here.
    let forked = match unsafe { libc::fork() } {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::AGAIN)),
        pid => Ok(pid),
    };
    let _ = os::retry(os::block_signals);
    if forked == Ok(0) {
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child));
        os::exit(255)
    }
    forked
}

/// The last steps of a forked root, around the caller's own hook.
struct Forked<'a> {
    command: &'a Command,
    hook: Option<&'a dyn Hook>,
    /// Lead a group. This comes after the hook, whose `setsid` would fail in a leader.
    lead: bool,
    copies: Copies<'a>,
    handshake: &'a Handshake,
}

impl Forked<'_> {
    /// The root's first step. A hook may use any of the owner's descriptors, so then it comes later.
    fn close_copies(&self, also: &[RawFd]) {
        if self.hook.is_none() {
            self.copies.close(also);
        }
    }
}

impl Hook for Forked<'_> {
    fn forked(&self) {
        self.hook.inspect(|hook| hook.forked());
    }

    fn prepare(&self) -> std::result::Result<(), Failure> {
        self.command.identity.assume().map_err(at(Stage::Setup))?;
        if let Some(hook) = self.hook {
            let result = hook.prepare();
            // By now the standard streams are the root's own.
            let replaced = [false; 3];
            Copies {
                replaced,
                ..self.copies
            }
            .close(&[]);
            result?;
        }
        if self.lead && os::group_of(0) != Ok(os::pid()) {
            rustix::process::setpgid(None, None).map_err(at(Stage::Setup))?;
        }
        self.handshake
            .inherited_rss
            .store(os::inherited_rss(), Release);
        Ok(())
    }

    fn environment(&self) -> Option<Strings<'_>> {
        own_environment().filter(|_| self.command.inherits_environment)
    }
}

fn become_root(spec: &RootSpec, hook: &impl Hook, handshake: &Handshake) -> ! {
    if let Err(error) = os::reset_handlers() {
        fail(spec.report, at(Stage::Setup)(error));
    }
    spec.run(hook, handshake)
}

/// The owner's new child, and what it and its own children have yet to do.
struct NewChild {
    child: Child,
    memory: Arc<dyn SpawnMemory>,
    /// How many processes have copies of the owner's descriptors to close.
    copiers: u32,
}

impl NewChild {
    /// Waits until the copies are closed, unless the caller is going to wait for much more.
    fn finish(self, request: &Request, has_hook: bool) -> (Child, Arc<dyn SpawnMemory>) {
        // A hook may take any time. Otherwise only a process that somebody has suspended does.
        const HOOK_PATIENCE: Duration = Duration::from_millis(100);
        const PATIENCE: Duration = Duration::from_secs(5);
        if !request.attended {
            let until = Instant::now() + if has_hook { HOOK_PATIENCE } else { PATIENCE };
            let closed = &self.memory.handshake().closed;
            let missing = || Some(closed.load(Acquire)).filter(|&count| count < self.copiers);
            while let Some(count) = missing() {
                os::wait_while(closed, count);
                let is_gone = || !matches!(self.child.wait(PEEK), Ok(None));
                if missing().is_some() && (Instant::now() >= until || is_gone()) {
                    break;
                }
            }
        }
        (self.child, self.memory)
    }
}

/// Starts a keeper and its root, without waiting for either to execute.
pub(super) fn with_keeper(
    command: Command,
    request: &Request,
    program: Program,
    hook: Option<&dyn Hook>,
) -> std::result::Result<KeeperClient, Failure> {
    let awaited = !request.attended;
    let start = || {
        let (channel, theirs) = CheckedFd::private(system::socket_pair)?;
        let (theirs, mut moved) = (above_stdio(theirs)?, Vec::new());
        let _sparing = Sparing::new(command.settings.sources(), None);
        let args = KeeperArgs {
            owner: os::pid(),
            root: 0,
            channel: command.make_way(theirs.as_raw_fd(), &mut moved)?,
            start: 0,
            terminal: None,
            forwards: request.forwards_signals,
            announce: request.announce,
            tells_of_orphans: request.tells_of_orphans,
            adopts: program.cannot_adopt.is_none(),
            policy: request.policy,
        };
        let keeper = command.make_way(program.file.number(), &mut moved)?;
        let blocked = Blocked::new()?;
        let command = match hook {
            None => match shared::with_keeper(command, args, keeper, blocked.0, awaited)? {
                Ok(child) => return Ok((child, channel)),
                Err(command) => command,
            },
            _ => command,
        };
        let (image, handshake) = (
            Image::new(command, args.channel, None),
            Mapped::new(Handshake::default())?,
        );
        let copies = image.copies(awaited.then_some(&handshake.closed));
        let forked = Forked {
            command: &image.command,
            hook,
            lead: false,
            copies,
            handshake: &handshake,
        };
        // Each closes its copies after its own fork, since the host's fork handlers may use them.
        let (pid, copiers) = shared::fork_keeper(&args, keeper, &copies, |owner| {
            let spec = KeeperSpec {
                root: image.spec(blocked.0),
                args: KeeperArgs { owner, ..args },
                keeper,
                has_handlers: true,
                handshake: handshake.handshake(),
            };
            spec.run(|held| {
                let root = fork(|| {
                    forked.close_copies(&held.descriptors());
                    held.run(&forked)
                });
                copies.close(&held.descriptors());
                root
            })
        })?;
        let child = NewChild {
            child: Child::forked(pid),
            memory: Arc::new(handshake),
            copiers: copiers + 1,
        };
        Ok((child, channel))
    };
    let (child, channel) = start().map_err(at(Stage::Setup))?;
    let (keeper, memory) = child.finish(request, hook.is_some());
    let link = Link {
        process: Arc::new(keeper),
        channel: Arc::new(channel),
        memory: Some(memory),
    };
    Ok(KeeperClient::new(link, program.level(), request.policy))
}

/// Starts a root as the owner's own child. The pipe tells how its exec went.
pub(super) fn direct(
    mut command: Command,
    request: &Request,
    hook: Option<&dyn Hook>,
) -> std::result::Result<(Child, CheckedFd, Arc<dyn SpawnMemory>), Failure> {
    let awaited = !request.attended;
    let start = || {
        let switcher = match command.changes_identity().then(program::find).transpose()? {
            Some(Found::Usable(program)) => Some(program.file),
            _ => None,
        };
        let mut fresh = Fresh::default();
        let [report, theirs] = fresh.pair(|| rustix::io::retry_on_intr(os::pipe))?;
        let (report, ()) = CheckedFd::private(|| Ok((report, ())))?;
        let _sparing = Sparing::new(command.settings.sources(), Some(theirs.as_raw_fd()));
        let mut moved = Vec::new();
        let reporter = command.make_way(theirs.as_raw_fd(), &mut moved)?;
        let lead = !command.settings.new_session && command.settings.process_group.is_none();
        let blocked = Blocked::new()?;
        if hook.is_none() {
            command.settings.process_group = command.settings.process_group.or(lead.then_some(0));
            let switcher = switcher
                .as_ref()
                .map(|file| command.make_way(file.number(), &mut moved));
            match shared::direct(command, reporter, switcher.transpose()?, blocked.0, awaited)? {
                Ok(child) => return Ok((child, report)),
                Err(unused) => command = unused,
            }
        }
        let image = Image::new(command, reporter, None);
        let handshake = Mapped::new(Handshake::default())?;
        let forked = Forked {
            command: &image.command,
            hook,
            lead,
            copies: image.copies(awaited.then_some(&handshake.closed)),
            handshake: &handshake,
        };
        let pid = fork(|| {
            forked.close_copies(&[]);
            become_root(&image.spec(blocked.0), &forked, &handshake)
        })?;
        let child = NewChild {
            child: Child::forked(pid),
            memory: Arc::new(handshake),
            copiers: 1,
        };
        Ok((child, report))
    };
    let (child, report) = start().map_err(at(Stage::Setup))?;
    let (child, memory) = child.finish(request, hook.is_some());
    Ok((child, report, memory))
}

/// Starts in shared memory. Each function hands the command back if it needs a real fork.
#[cfg_attr(target_os = "linux", path = "start_shared.rs")]
#[cfg_attr(not(target_os = "linux"), path = "start_unshared.rs")]
mod shared;
