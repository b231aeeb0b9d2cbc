//! Starts a tree's processes in the owner's own memory. Signals are blocked throughout.

use std::ffi::{CStr, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Release};

use proctree_core::Pid;
use proctree_keeper::args::KeeperArgs;
use proctree_keeper::copies::Copies;
use proctree_keeper::handshake::Handshake;
use proctree_keeper::linux::mailbox::{Inherited, Mailbox, SharedCommand};
use proctree_keeper::linux::{early_exec, shield};
use proctree_keeper::os::{self, CloneOptions, Mask, Stack};
use proctree_keeper::root::NoHook;
use proctree_keeper::start::KeeperSpec;
use rustix::io::{Errno, FdFlags, fcntl_getfd};
use rustix::process::WaitIdOptions;

use super::super::command::{Command, Image};
use super::super::descriptor::above_stdio;
use super::super::handover::Handover;
use super::super::system::{Child, needs_shield};
use super::{NewChild, SpawnMemory, become_root, fork};

/// What was started, or the command back if it needs a real fork.
type Attempt<T> = rustix::io::Result<Result<T, Command>>;

/// How the owner clones.
const USUAL: CloneOptions = CloneOptions {
    suspend: false,
    share_descriptors: false,
    clear_handlers: true,
};

struct SharedMemory {
    image: Image,
    args: KeeperArgs,
    /// The keeper's parent: the owner, or a shield.
    parent: AtomicI32,
    keeper: RawFd,
    handover: Option<Handover>,
    early_exec: Option<EarlyExec>,
    mask: Mask,
    /// The owner waits until the keeper has closed its copies.
    awaited: bool,
    handshake: Handshake,
    keeper_stack: Stack,
    root_stack: Stack,
}

impl SharedMemory {
    fn new(
        command: Command,
        args: KeeperArgs,
        keeper: RawFd,
        mask: Mask,
        awaited: bool,
    ) -> rustix::io::Result<Self> {
        let switcher = command.changes_identity().then_some(keeper);
        Ok(Self {
            image: Image::new(command, args.channel, switcher),
            args,
            parent: AtomicI32::new(args.owner),
            keeper,
            handover: None,
            early_exec: None,
            mask,
            awaited,
            handshake: Handshake::default(),
            keeper_stack: Stack::new()?,
            root_stack: Stack::new()?,
        })
    }

    /// Has the keeper execute before it makes the root, if the command fits a mailbox. Gives the
    /// file of that, which must be open for the clone.
    fn plan_early_exec(&mut self) -> Option<OwnedFd> {
        let (mailbox, file) = Mailbox::new().ok()?;
        let file = above_stdio(file).ok()?;
        let is_closed_by_exec = |&fd: &RawFd| {
            // SAFETY: it is not negative, and a number that is not open only gives EBADF.
            fd >= 0
                && fcntl_getfd(unsafe { BorrowedFd::borrow_raw(fd) }).map_or_else(
                    |error| error != Errno::BADF,
                    |it| it.contains(FdFlags::CLOEXEC),
                )
        };
        let mut close_on_exec = vec![self.keeper, file.as_raw_fd()];
        let needed = self.image.copies(None).needed.iter().copied();
        close_on_exec.extend(needed.filter(is_closed_by_exec));
        let command = &self.image.command;
        let shared = SharedCommand {
            policy: self.args.policy,
            announce: self.args.announce,
            settings: command.settings,
            numbers: &command.pass_fds,
            directory: command.directory.as_deref(),
            strings: [
                command.paths.bytes(),
                &self.image.argument_bytes(),
                command.environment.bytes(),
            ],
            inherited: Inherited {
                mask: self.mask,
                keeper: self.keeper,
                switches_user: command.changes_identity(),
                close_on_exec: &close_on_exec,
            },
        };
        // SAFETY: nobody else has the mailbox yet.
        unsafe { mailbox.write(&shared) }.then_some(())?;
        (self.args.root, self.args.start) = (Pid::MAX, file.as_raw_fd());
        self.early_exec = Some(EarlyExec {
            mailbox,
            close_on_exec,
        });
        Some(file)
    }
}

/// What a keeper needs to leave the owner's memory before it makes the root.
struct EarlyExec {
    mailbox: Mailbox,
    close_on_exec: Vec<RawFd>,
}

impl SpawnMemory for SharedMemory {
    fn handshake(&self) -> &Handshake {
        self.early_exec
            .as_ref()
            .map_or(&self.handshake, |early| early.mailbox.handshake())
    }

    fn inherited_rss(&self) -> u64 {
        self.early_exec
            .as_ref()
            .map_or_else(os::inherited_rss, |_| 0)
    }
}

/// What a root that is the owner's own child runs in.
struct DirectMemory {
    image: Image,
    mask: Mask,
    /// The owner waits until the root has closed its copies.
    awaited: bool,
    handshake: Handshake,
    stack: Stack,
}

impl SpawnMemory for DirectMemory {
    fn handshake(&self) -> &Handshake {
        &self.handshake
    }
}

/// In shared memory the first process closes its copies before it makes another.
fn new_child(child: Child, memory: Arc<dyn SpawnMemory>) -> NewChild {
    NewChild {
        child,
        memory,
        copiers: 1,
    }
}

/// Whether a root keeps its privileges across the exec that switching user in shared memory
/// needs. Capabilities of any other user may be lost there.
fn can_switch_user() -> bool {
    rustix::process::geteuid().is_root()
}

extern "C" fn run_shield(shared: *const c_void) -> ! {
    // SAFETY: as in `run_keeper`, and `with_keeper` is suspended until this executes or exits.
    let memory = unsafe { &*shared.cast::<SharedMemory>() };
    shield::start(&memory.args, memory.keeper, |shield| {
        memory.parent.store(shield, Release);
        let stack = memory.keeper_stack.top();
        // SAFETY: signals are still blocked, and the spawn memory keeps the stack, which is the keeper's.
        unsafe { os::clone_shared(run_keeper, shared, stack, CloneOptions::default(), None) }
    })
}

extern "C" fn run_keeper(memory: *const c_void) -> ! {
    // SAFETY: `with_keeper` passes its spawn memory, which its backend keeps until both children have left it.
    let memory = unsafe { &*memory.cast::<SharedMemory>() };
    if memory
        .handover
        .as_ref()
        .is_some_and(|it| it.take().is_err())
    {
        os::exit(255);
    }
    // Closed before the next clone, an owner's many descriptors are not copied a second time.
    let closed = memory.awaited.then_some(&memory.handshake().closed);
    let (file, start) = (memory.keeper, memory.args.start);
    let own: &[RawFd] = match memory.early_exec {
        Some(_) => &[file.min(start), file.max(start)],
        None => &[file],
    };
    memory.image.copies(closed).close(own);
    let spec = KeeperSpec {
        root: memory.image.spec(memory.mask),
        args: KeeperArgs {
            owner: memory.parent.load(Acquire),
            ..memory.args
        },
        keeper: memory.keeper,
        has_handlers: !os::clones_clear_handlers(),
        handshake: &memory.handshake,
    };
    if let Some(early) = &memory.early_exec {
        early_exec::start(&spec, &early.close_on_exec);
    }
    // SAFETY: the spawn memory keeps both stacks, and all that the spec borrows.
    unsafe { spec.run_sharing(memory.root_stack.top()) }
}

extern "C" fn run_direct_root(memory: *const c_void) -> ! {
    // SAFETY: `direct` passes its spawn memory, which its backend keeps until this has left it.
    let memory = unsafe { &*memory.cast::<DirectMemory>() };
    let closed = memory.awaited.then_some(&memory.handshake.closed);
    memory.image.copies(closed).close(&[]);
    let spec = memory.image.spec(memory.mask);
    if os::clones_clear_handlers() {
        spec.run(&NoHook, &memory.handshake)
    }
    become_root(&spec, &NoHook, &memory.handshake)
}

/// The caller keeps the spawn memory until both the keeper and the root have executed or exited.
pub fn with_keeper(
    command: Command,
    args: KeeperArgs,
    keeper: RawFd,
    mask: Mask,
    awaited: bool,
) -> Attempt<NewChild> {
    if command.changes_identity() && !can_switch_user() {
        return Ok(Err(command));
    }
    // After an exec, `/proc/self/exe` would be the keeper.
    let is_own_program =
        |path: &CStr| path.to_bytes().starts_with(b"/proc/") && path.to_bytes().ends_with(b"/exe");
    let wants_max_rss = (args.policy.limits.memory.is_some() || command.is_pooled())
        && !command.paths.iter().any(is_own_program);
    // A tracked root maps memory for its tag, which must not be the owner's.
    if !args.adopts && !wants_max_rss {
        return Ok(Err(command));
    }
    if !needs_shield()
        && !wants_max_rss
        && let Some(child) = with_handover(&command, args, keeper, mask, awaited)?
    {
        return Ok(Ok(child));
    }
    let mut memory = SharedMemory::new(command, args, keeper, mask, awaited)?;
    let mailbox = wants_max_rss.then(|| memory.plan_early_exec()).flatten();
    if !args.adopts && mailbox.is_none() {
        return Ok(Err(memory.image.command));
    }
    let memory = Arc::new(memory);
    let shared = Arc::as_ptr(&memory).cast();
    // SAFETY: signals are blocked, both entries make raw system calls only, and the spawn memory,
    // which holds the stacks and all that the children read, goes to a caller that keeps it. This
    // thread is suspended for as long as a shield uses its own stack.
    let child = unsafe {
        if needs_shield() {
            let suspend = true;
            Child::share(
                run_shield,
                shared,
                &Stack::new()?,
                CloneOptions { suspend, ..USUAL },
            )
        } else {
            Child::share(run_keeper, shared, &memory.keeper_stack, USUAL)
        }
    };
    Ok(match child? {
        Some(child) => Ok(new_child(child, memory)),
        None => Err(memory.image.command.clone()),
    })
}

/// Gives nothing, and leaves nothing, if a handover would not pay or has failed.
fn with_handover(
    command: &Command,
    args: KeeperArgs,
    keeper: RawFd,
    mask: Mask,
    awaited: bool,
) -> rustix::io::Result<Option<NewChild>> {
    let Some((handover, listener)) = Handover::new(command, [args.channel, keeper]) else {
        return Ok(None);
    };
    let mut command = command.clone();
    command.settings.stdio = command.settings.stdio.map(|fd| Some(handover.number(fd?)));
    for placement in command.settings.placements.iter_mut().flatten() {
        placement.source = handover.number(placement.source);
    }
    let channel = handover.number(args.channel);
    let args = KeeperArgs { channel, ..args };
    let mut memory = SharedMemory::new(command, args, handover.number(keeper), mask, awaited)?;
    memory.handover = Some(handover.clone());
    let memory = Arc::new(memory);
    let options = CloneOptions {
        share_descriptors: true,
        ..USUAL
    };
    let (shared, stack) = (Arc::as_ptr(&memory).cast(), &memory.keeper_stack);
    // SAFETY: as in `with_keeper`. The spawn memory is dropped here only once the child is dead.
    let Ok(Some(child)) = (unsafe { Child::share(run_keeper, shared, stack, options) }) else {
        return Ok(None);
    };
    if handover.give(listener, &child).is_err() {
        let _ = child.kill(libc::SIGKILL);
        let _ = child.reap(WaitIdOptions::EXITED);
        return Ok(None);
    }
    Ok(Some(new_child(child, memory)))
}

/// Forks a keeper, behind a shield if need be. It calls `keep` with the id of its parent.
/// Returns the owner's child, and how many processes that makes.
pub fn fork_keeper(
    args: &KeeperArgs,
    file: RawFd,
    copies: &Copies,
    keep: impl FnOnce(Pid),
) -> rustix::io::Result<(Pid, u32)> {
    if !needs_shield() {
        return Ok((fork(|| keep(args.owner))?, 1));
    }
    let copies = Copies {
        needed: &[],
        close_fds: true,
        replaced: [true; 3],
        ..*copies
    };
    let create = |shield| fork(|| keep(shield)).inspect(|_| copies.close(&[file]));
    Ok((fork(|| shield::start(args, file, create))?, 2))
}

/// The caller keeps the spawn memory until the root has executed or exited.
pub fn direct(
    command: Command,
    report: RawFd,
    switcher: Option<RawFd>,
    mask: Mask,
    awaited: bool,
) -> Attempt<NewChild> {
    if command.changes_identity() && !(switcher.is_some() && can_switch_user()) {
        return Ok(Err(command));
    }
    let memory = Arc::new(DirectMemory {
        image: Image::new(command, report, switcher),
        mask,
        awaited,
        handshake: Handshake::default(),
        stack: Stack::new()?,
    });
    let shared = Arc::as_ptr(&memory).cast();
    // SAFETY: signals are blocked, the root makes raw system calls only, and the spawn memory,
    // which holds its stack and all that it reads, goes to a caller that keeps it.
    let child = unsafe { Child::share(run_direct_root, shared, &memory.stack, USUAL) };
    Ok(match child? {
        Some(child) => Ok(new_child(child, memory)),
        None => Err(memory.image.command.clone()),
    })
}
