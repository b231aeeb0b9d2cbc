//! A tree whose keeper was killed: the owner tracks it, as a keeper does at the "tracked" level.

use std::io::{self, ErrorKind};
use std::time::Duration;

use proctree_core::tracked::{ExitNotice, Host, Sighting, Table, Tag, Tracked, Unseen};
use proctree_core::{Delivery, Pid, ProcessInfo, Rusage, Signal, UNKNOWN_STATUS};
use proctree_keeper::handshake::Trace;
use proctree_keeper::os;

use super::descriptor::Waitable;
use super::machine::Machine;
use super::system::ExitWatch;
use crate::walk::{Action, ProcessTable};
use crate::{Guarantees, Level, LocalMembers, WALKED};

/// What an owner can do for a tree. No member is its child, so no event tells of an exit.
pub(super) struct Rescue {
    table: Box<dyn Table + Send>,
    trace: Trace,
    /// Only if the root was still there to be watched.
    exit: Option<ExitWatch>,
}

impl Rescue {
    pub fn track(trace: Trace) -> Tracked<Self> {
        let (table, origin) = os::evidence(&trace);
        let exit = ExitWatch::new(trace.root);
        let exit = matches!(root(&trace), Ok(Some(_))).then_some(exit);
        let table = Box::new(table);
        Tracked::new(Self { table, trace, exit }, origin)
    }
}

/// The root, unless it has been reaped. Its pid may be another process's by then.
fn root(trace: &Trace) -> io::Result<Option<ProcessInfo>> {
    let info = Machine.look(trace.root)?;
    Ok(info.filter(|info| info.birth <= trace.born_by))
}

impl Table for Rescue {
    fn pids(&mut self) -> Option<Vec<Pid>> {
        self.table.pids()
    }

    fn sight(&mut self, pid: Pid) -> Result<Sighting, Unseen> {
        self.table.sight(pid)
    }

    fn tag(&mut self, orphan: &Sighting) -> Tag {
        self.table.tag(orphan)
    }
}

impl Host for Rescue {
    fn now(&self) -> Duration {
        os::now()
    }

    fn signal(&mut self, info: &ProcessInfo, signal: Signal) -> Delivery {
        os::signal_process(info, signal, |_| true)
    }

    fn suspend(&mut self, info: &ProcessInfo) {
        let _ = Machine.act(info, Action::Freeze);
    }

    fn signal_root(&mut self, signal: Signal) -> Delivery {
        let root = root(&self.trace).ok().flatten();
        root.map_or(Delivery::Gone, |root| self.signal(&root, signal))
    }

    fn root_exit(&mut self) -> Option<(i32, Rusage)> {
        let has_exited = match root(&self.trace).map_err(|error| error.kind()) {
            Ok(root) => root.is_none_or(|root| root.zombie),
            // A root that is hidden from us for good cannot be waited for.
            Err(kind) => matches!(kind, ErrorKind::PermissionDenied | ErrorKind::Unsupported),
        };
        let Trace { root, born_by, .. } = self.trace;
        let status = has_exited.then(|| self.exit.take()?.status(root, born_by))?;
        Some((status.unwrap_or(UNKNOWN_STATUS), Rusage::default()))
    }

    fn finish(&mut self) -> Option<u64> {
        None
    }

    fn watch(&mut self, info: &ProcessInfo) -> ExitNotice {
        match Machine.look(info.pid) {
            Ok(now) if now.is_none_or(|it| it.birth != info.birth || it.zombie) => {
                ExitNotice::Exited
            }
            _ => ExitNotice::Blind,
        }
    }
}

impl LocalMembers for Tracked<Rescue> {
    fn source(&self) -> Option<Waitable> {
        None
    }

    fn guarantees(&self) -> Guarantees {
        let level = Level::Tracked;
        Guarantees { level, ..WALKED }
    }
}
