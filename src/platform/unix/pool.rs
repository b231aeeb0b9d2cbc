//! Starts many commands from the state that the owner had at one moment.

use std::io;

use proctree_keeper::os;
use proctree_keeper::root::Hook;
use rustix::fs::{Dir, Mode, OFlags};
use rustix::io::retry_on_intr;

use super::command::Command;
use super::descriptor::CheckedFd;
use super::limits::Limits;
use super::program::is_shortage;
use super::spawn::spawn_with;
use crate::{Request, Reuse, SpawnError, Spawned, Worker};

/// On Linux this opens a directory that may not be read.
#[cfg(target_os = "linux")]
const ENTER_ONLY: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const ENTER_ONLY: OFlags = OFlags::RDONLY;

/// The file mode mask, where the system shows it (Linux 4.7).
fn umask() -> Option<u32> {
    let status = std::fs::read("/proc/thread-self/status").ok()?;
    let mut lines = status.split(|&byte| byte == b'\n');
    let mask = lines.find_map(|line| line.strip_prefix(b"Umask:"))?;
    u32::from_str_radix(str::from_utf8(mask).ok()?.trim(), 8).ok()
}

/// The owner's state, and on Linux the keepers that run one of these commands after another.
pub struct Pool {
    /// Missing if the owner may not enter its own directory.
    directory: Option<CheckedFd>,
    /// Missing where it can be read only by changing it, under the feet of other threads.
    umask: Option<u32>,
    limits: Limits,
    #[cfg(target_os = "linux")]
    keepers: super::reusable::Keepers,
}

impl Reuse for Pool {
    fn new(_worker: &Worker) -> io::Result<Self> {
        let flags = ENTER_ONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let directory = match retry_on_intr(|| rustix::fs::open(c".", flags, Mode::empty())) {
            Err(error) if !is_shortage(error) => None,
            opened => Some(CheckedFd::new(opened?)?),
        };
        let limits = Limits::now();
        Ok(Self {
            directory,
            umask: umask(),
            #[cfg(target_os = "linux")]
            keepers: super::reusable::Keepers::new(limits.clone(), _worker.clone()),
            limits,
        })
    }

    /// A keeper takes four, three pipes take three, and the host needs some.
    fn capacity() -> usize {
        let limit = os::limit(rustix::process::Resource::Nofile as u32);
        let limit = limit.map_or(usize::MAX, |[soft, _]| soft as usize);
        let listing = rustix::fs::open("/dev/fd", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty());
        let names = listing.and_then(Dir::new).into_iter().flatten().flatten();
        let open = names
            .filter(|it| !it.file_name().to_bytes().starts_with(b"."))
            .count();
        (limit.saturating_sub(open + 32) / 8).max(1)
    }

    fn spawn(&self, command: Command, request: &Request) -> Result<Spawned, SpawnError> {
        self.spawn_with(command, request, None)
    }

    #[cfg(target_os = "linux")]
    fn has_idle(&self) -> bool {
        self.keepers.has_idle()
    }

    #[cfg(target_os = "linux")]
    fn spawn_now(&self, mut command: Command, request: &Request) -> Result<Spawned, SpawnError> {
        self.complete(&mut command);
        (self.keepers.spawn(&command, request, false)).ok_or(SpawnError::Busy)
    }

    #[cfg(target_os = "linux")]
    fn shrink(&self) {
        self.keepers.shrink();
    }
}

impl Pool {
    fn complete(&self, command: &mut Command) {
        command.settings.umask = command.settings.umask.or(self.umask);
        let directory = self.directory.as_ref().filter(|it| it.get().is_some());
        command.baseline.directory = directory.map(CheckedFd::number);
    }

    /// Starts a command from that state. With a `hook`, this forks in the calling thread.
    pub fn spawn_with(
        &self,
        mut command: Command,
        request: &Request,
        hook: Option<&dyn Hook>,
    ) -> Result<Spawned, SpawnError> {
        self.complete(&mut command);
        #[cfg(target_os = "linux")]
        if hook.is_none()
            && let Some(spawned) = self.keepers.spawn(&command, request, true)
        {
            return Ok(spawned);
        }
        command.baseline.limits = self.limits.baseline().limits;
        spawn_with(command, request, hook)
    }
}
