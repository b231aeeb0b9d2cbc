//! Starts a tree's processes in the owner's own memory. Signals are blocked throughout.

use std::ffi::c_void;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Release};

use proctree_core::Pid;
use proctree_keeper::args::KeeperArgs;
use proctree_keeper::copies::Copies;
use proctree_keeper::os::{self, CloneOptions, Mask, Stack, shield};
use proctree_keeper::start::{Handshake, KeeperSpec, WaitingRoot};
use rustix::process::WaitIdOptions;

use super::super::command::{Command, Image};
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
            mask,
            awaited,
            handshake: Handshake::default(),
            keeper_stack: Stack::new()?,
            root_stack: Stack::new()?,
        })
    }
}

impl SpawnMemory for SharedMemory {
    fn handshake(&self) -> &Handshake {
        &self.handshake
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
    let closed = memory.awaited.then_some(&memory.handshake.closed);
    memory.image.copies(closed).close(&[memory.keeper]);
    let spec = KeeperSpec {
        spec: memory.image.spec(memory.mask),
        args: KeeperArgs {
            owner: memory.parent.load(Acquire),
            ..memory.args
        },
        keeper: memory.keeper,
        has_handlers: !os::clones_clear_handlers(),
        handshake: &memory.handshake,
    };
    spec.run(|held| {
        let held = std::ptr::from_ref(held).cast();
        // SAFETY: signals are still blocked, and the stack is the root's alone. `held` is on the
        // keeper's stack, in a frame that is never left, and the spawn memory keeps both stacks.
        unsafe {
            os::clone_shared(
                run_held_root,
                held,
                memory.root_stack.top(),
                CloneOptions::default(),
                None,
            )
        }
    })
}

extern "C" fn run_held_root(held: *const c_void) -> ! {
    // SAFETY: see `run_keeper`.
    unsafe { &*held.cast::<WaitingRoot>() }.run(None)
}

extern "C" fn run_direct_root(memory: *const c_void) -> ! {
    // SAFETY: `direct` passes its spawn memory, which its backend keeps until this has left it.
    let memory = unsafe { &*memory.cast::<DirectMemory>() };
    let closed = memory.awaited.then_some(&memory.handshake.closed);
    memory.image.copies(closed).close(&[]);
    let spec = memory.image.spec(memory.mask);
    if os::clones_clear_handlers() {
        spec.run(None, 0)
    }
    become_root(&spec, None)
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
    if !needs_shield()
        && let Some(child) = with_handover(&command, args, keeper, mask, awaited)?
    {
        return Ok(Ok(child));
    }
    let memory = Arc::new(SharedMemory::new(command, args, keeper, mask, awaited)?);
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
        let _ = child.wait(WaitIdOptions::EXITED);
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
