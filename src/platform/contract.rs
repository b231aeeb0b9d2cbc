//! The platform contract: all that the engine needs from an operating system.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use proctree_core::{Failure, Pid, Policy};

use crate::walk::ProcessTable;
use crate::{Backend, Command, Handle, Level, Sink, Waitable, Waiter, Wakeup, Writer};

/// An operating system.
pub trait Platform {
    /// What to run, and how.
    type Command: Send;
    /// One end of a pipe, or one direction of a terminal. Dropping it closes it.
    type Handle: Send;
    /// Something that becomes ready when a backend has news.
    type Waitable: Clone + Send;
    /// Puts one thread to sleep.
    type Waiter: Sleep;
    /// Wakes an event loop.
    type Doorbell: Ring;
    /// The pipes that a waiting thread serves itself.
    type Streams: Exchange;
    /// Reads a stream in the background.
    type Reader: BackgroundRead;
    /// Writes a stream in the background.
    type Writer: BackgroundWrite;
    /// A pseudoterminal.
    type Terminal: Pseudoterminal;
    /// A file that is held for long.
    type HeldFile: HoldFile;
    /// The machine's processes.
    type Machine: ProcessTable + Default;
    /// Keepers that run one tree after another. Dropping it ends those that are idle.
    type Pool: Send + Sync;

    /// The default polite signal.
    const STOP_SIGNAL: i32;
    /// The signal for Ctrl+C to a tree that has no terminal.
    const INTERRUPT: i32;
    /// A signal that only asks whether its target would refuse others, if there is one.
    const PROBE_SIGNAL: Option<i32>;
    /// How a report names the usual mechanism.
    const METHOD: &'static str;

    /// Learns, at the import, where the package's files are and which variables are set.
    fn locate(folder: &Path, is_set: &dyn Fn(&str) -> bool);

    /// The best that this machine offers.
    fn capabilities() -> io::Result<Capabilities>;

    /// Gives `command` its standard streams. A new pipe holds `pipe_size` bytes, if that can be set.
    fn connect(
        command: &mut Self::Command,
        streams: [Stream; 3],
        pipe_size: Option<usize>,
    ) -> io::Result<Connection>;

    /// Whether `command` names any of the caller's descriptors or handles.
    fn borrows(command: &Self::Command) -> bool;

    /// Starts a tree, without waiting for its root's exec. On an error nothing is left.
    fn spawn(command: Self::Command, request: &Request) -> Result<Spawned, SpawnError>;

    /// A pool whose commands get the owner's state as it is now.
    fn pool() -> io::Result<Self::Pool>;

    /// How many captured commands this process has the descriptors to run at once.
    fn most_commands() -> usize {
        usize::MAX
    }

    /// Like [`spawn`](Self::spawn), but through one of the pool's keepers where that can be done.
    fn spawn_pooled(
        pool: &Self::Pool,
        command: Self::Command,
        request: &Request,
    ) -> Result<Spawned, SpawnError>;

    /// Starts the monitor, unless it runs already. This is only needed to learn of a failure.
    fn start_monitor() -> io::Result<()>;

    /// Has the monitor call `alarm` when `wakeup` is met, in place of any earlier wish under `id`.
    /// The alarm must then `watch` again or `forget`. The monitor holds no lock during the call.
    fn watch(id: u64, alarm: Arc<dyn Alarm>, wakeup: &Wakeup);

    /// Ends a [`watch`](Self::watch).
    fn forget(id: u64);

    /// Starts a thread that takes none of the host's signals.
    fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()>;

    /// A handle of our own for the caller's open one. No child inherits it.
    fn duplicate(number: i64) -> io::Result<Self::Handle>;

    /// Such a handle for this process's standard output (1) or error (2), if it has that.
    fn own_stream(index: usize) -> Option<Self::Handle>;

    /// Takes over the socket `number`, which its Python object has given up.
    fn doorbell(number: i64) -> io::Result<Self::Doorbell>;

    /// A number that changes in a forked copy of this process.
    fn generation() -> u64;

    /// A raw wait status or exit code, as `subprocess` gives it.
    fn returncode(status: i32) -> i64;

    /// Whether `number` can be a polite signal.
    fn is_signal(number: i32) -> bool;

    /// Whether the system would certainly take `signal` from this process to `root`.
    fn would_deliver(root: Pid, signal: i32) -> bool;

    /// Whether the terminal's Ctrl+C reaches this root along with the owner.
    fn shares_interrupts(root: Option<Pid>, shares_group: bool) -> bool;
}

/// What the monitor calls.
pub trait Alarm: Send + Sync {
    /// Its time has come, or its source is ready. A call may also come for no reason.
    fn wake(self: Arc<Self>);
}

/// Puts one thread to sleep.
pub trait Sleep: Sized {
    /// What ends the current or next sleep.
    type Bell: Ring;

    /// It cannot fail: with nothing to sleep on, it takes short naps.
    fn new() -> Self;

    /// A bell for this waiter.
    fn bell(&self) -> Self::Bell;

    /// Sleeps until `source` is ready, the bell rings or `limit` has passed.
    fn wait(&self, source: Option<&Waitable>, limit: Duration) -> Wake;
}

/// Wakes a thread or an event loop.
pub trait Ring: Send {
    /// It never waits.
    fn ring(&self);
}

/// Moves [`Traffic`] through a root's pipes, in the thread that waits for the tree.
pub trait Exchange: Default + Send {
    /// Takes handles for standard input, output and error.
    fn attach(&mut self, handles: [Option<Handle>; 3]);

    /// Gives them up until the next `attach`, as far as that loses no data.
    fn detach(&mut self);

    /// Waits like a [`Sleep`], and then moves what it can. It closes the streams that are done.
    fn exchange(
        &mut self,
        traffic: &mut Traffic,
        waiter: &Waiter,
        source: Option<&Waitable>,
        limit: Duration,
    ) -> io::Result<Wake>;

    /// Reads what the pipes hold now. A writer that goes on cannot keep this going.
    fn drain(&mut self, traffic: &mut Traffic) -> io::Result<()>;
}

/// Passes a stream to a sink until its end or `close`, whether or not this value is kept.
pub trait BackgroundRead: Sized + Send + Sync {
    /// Starts reading.
    fn start(source: Handle, sink: Arc<dyn Sink>) -> io::Result<Self>;

    /// Delivers all that was written before this call, even when paused.
    /// It returns although a writer goes on writing.
    fn flush(&self);

    /// Goes on after [`Flow::Pause`](crate::Flow::Pause).
    fn resume(&self);

    /// Stops reading, and closes the handle.
    fn close(&self);
}

/// Writes to a stream as fast as it is read. It stays open until `finish` or `close`.
pub trait BackgroundWrite: Sized + Send + Sync {
    /// Takes the handle over.
    fn start(target: Handle) -> io::Result<Self>;

    /// Queues bytes. Fails once the stream is finished or closed, or its reader has gone.
    fn write(&self, bytes: &[u8]) -> io::Result<()>;

    /// Forgets what is queued.
    fn discard(&self);

    /// Whether nothing is queued.
    fn is_idle(&self) -> bool;

    /// Closes the handle after what is queued.
    fn finish(&self);

    /// Closes the handle now.
    fn close(&self);
}

/// A file that stays open for as long as a tree lives.
pub trait HoldFile: io::Write + Sized + Send {
    /// Takes the handle over.
    fn new(handle: Handle) -> io::Result<Self>;

    /// Its size, if it is a regular file.
    fn size(&self) -> Option<u64>;
}

/// What a terminal does with what is typed.
#[derive(Clone, Copy)]
pub enum InputMode {
    /// It passes each key on.
    Keys,
    /// It gathers lines.
    Lines {
        /// The key that hands over an unfinished line.
        hand_over: u8,
        /// The key that makes the next one ordinary.
        quote: Option<u8>,
    },
}

/// A terminal for one command. What it prints and what is typed go through handles of their own.
pub trait Pseudoterminal: Sized + Send + Sync {
    /// The byte that the Enter key sends in place of a line end, if they differ.
    const ENTER: Option<u8>;
    /// A length of line that certainly gets through.
    const LONGEST_LINE: usize;

    /// Returns the terminal, a handle for what the command prints, and one for what is typed.
    fn open(rows: u16, cols: u16, echo: bool) -> io::Result<(Self, Handle, Handle)>;

    /// From now on, no key pauses the output.
    fn end_flow_control(&self) -> io::Result<()> {
        Ok(())
    }

    /// Makes it the controlling terminal of `command`, and all of its standard streams.
    fn attach(&self, command: &mut Command);

    /// Sets the size. It does nothing once the command has ended.
    fn resize(&self, rows: u16, cols: u16) -> io::Result<()>;

    /// Drops the input that has not been read.
    fn discard_input(&self);

    /// The key for Ctrl+C.
    fn interrupt_key(&self) -> u8;

    /// How it takes input, unless some of that is waiting to be read.
    fn awaited_input(&self) -> Option<InputMode>;

    /// Types on `keyboard` what makes a reader see the end of its input, if that is due now.
    /// Returns whether it was.
    fn end_input(&self, keyboard: &Writer) -> bool;

    /// Whether `root` may be unable to finish its exit until what it printed has been read.
    fn holds_up(&self, _root: Pid) -> bool {
        false
    }

    /// The command has ended: lets the output reach its end once no leftover can add to it.
    fn detach(&self, tree_is_empty: bool);
}

/// Where one of a root's standard streams leads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stream {
    /// Where the command says, or else where the owner's does.
    #[default]
    Inherit,
    /// The null device.
    Null,
    /// A new pipe to the owner.
    Pipe,
    /// Where standard output does.
    Stdout,
    /// The caller's descriptor or handle, which stays open until the spawn.
    Given(i64),
}

/// The handles behind a command's standard streams.
#[derive(Default)]
pub struct Connection {
    /// The owner's ends of the new pipes.
    pub ours: [Option<Handle>; 3],
    /// What the root gets a copy of. Drop these after the spawn.
    pub theirs: Vec<Handle>,
}

/// The data on its way through a root's pipes.
pub struct Traffic {
    /// All that the root is to read.
    pub input: Box<dyn AsRef<[u8]> + Send>,
    /// How much of the input has gone.
    pub written: usize,
    /// Whether there is more to do on standard input, output and error.
    pub open: [bool; 3],
    /// What has come from standard output and error.
    pub output: [Vec<u8>; 2],
}

/// The containment that the caller asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Containment {
    /// The best that there is.
    #[default]
    Auto,
    /// [`Level::Tree`], or an error.
    Tree,
    /// A direct child that leads a process group.
    Group,
}

/// How to hold a new tree.
pub struct Request {
    /// How it is to end.
    pub policy: Policy,
    /// How well it must be contained.
    pub containment: Containment,
    /// The caller does nothing but wait for the tree's end. So the spawn need not wait until the
    /// new processes have closed their copies of the owner's descriptors.
    pub attended: bool,
    /// The start is told at once. Otherwise that news may go with the next.
    pub announce: bool,
}

/// A new tree.
pub struct Spawned {
    /// What holds it.
    pub backend: Box<dyn Backend>,
    /// The root, if it is known to run its program. Otherwise the backend will tell.
    pub root: Option<Pid>,
    /// A handle to the root, where the standard library keeps one.
    pub root_handle: Option<Handle>,
    /// The root is in the owner's process group.
    pub shares_group: bool,
    /// Why the containment is weaker than is usual for the platform and the request.
    pub shortfall: Option<String>,
}

/// Why nothing was started.
#[derive(Debug)]
pub enum SpawnError {
    /// A step of the start failed.
    Failed(Failure),
    /// The containment that was demanded cannot be had, for this reason.
    Uncontained(String),
    /// The limits cannot be measured, for this reason.
    Unmeasurable(String),
}

impl From<Failure> for SpawnError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// The best that this machine offers.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// The best containment.
    pub level: Level,
    /// The owner's death stops its trees.
    pub owner_death: bool,
    /// Why anything is missing.
    pub reason: Option<String>,
}

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// The tree may have news: its source is ready, the bell rang, or the time is up.
    Tree,
    /// Only data has moved.
    Streams,
    /// A signal came, which Python may have to handle.
    Interrupted,
}
