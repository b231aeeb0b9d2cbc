//! The evidence for the "tracked" level on macOS.

use alloc::rc::Rc;
use alloc::vec::Vec;
use core::time::Duration;

use proctree_core::tracked::{
    ExitNotice, Host, Id, Origin, Sighting, Table, Tag, Tracked, Unseen, tag,
};
use proctree_core::{Delivery, Gauge, Pid, ProcessInfo, Rusage, Signal, Usage};
use rustix::io::Errno;

use super::events::Queue;
use super::libproc::{self, Process, Wanted};
use super::{ProcessGauge, kill, mark, peek_exit, signal_process};
use crate::handshake::Trace;
use crate::os::deliver;

/// Its pid and its unique id, as the first process (`forkproc` in bsd/kern/kern_fork.c).
const LAUNCHD: u8 = 1;

/// Versions have a counter of their own, so as ids they are set apart by a bit.
fn alias(version: u32) -> Option<Id> {
    (version != 0).then_some(1 << 63 | Id::from(version))
}

fn own_id() -> Option<Id> {
    libproc::identity(super::pid())
        .ok()
        .map(|identity| identity.id)
}

/// Returns the keeper's id, for the environment of a root that has yet to be let go.
pub(crate) fn tag_root(_root: Pid) -> Option<(Id, bool)> {
    Some((own_id()?, true))
}

pub(super) struct Darwin<Q = Rc<Queue>> {
    origin: Origin,
    coalition: Option<u64>,
    queue: Q,
    gauge: ProcessGauge,
}

/// The members below `root`.
pub(super) fn track(owner: Pid, root: Pid, queue: Rc<Queue>) -> Tracked<Darwin> {
    let host = Darwin::new(owner, own_id(), root, None, queue);
    let origin = host.origin;
    Tracked::new(host, origin)
}

/// The evidence for an owner whose keeper was killed.
pub fn evidence(trace: &Trace) -> (impl Table + Send + use<>, Origin) {
    let lost_root = Some(trace.born_by);
    let table = Darwin::new(super::pid(), trace.tracker, trace.root, lost_root, ());
    let origin = table.origin;
    (table, origin)
}

impl<Q> Darwin<Q> {
    fn new(owner: Pid, keeper: Option<Id>, root: Pid, lost_root: Option<Id>, queue: Q) -> Self {
        Self {
            origin: Origin {
                keeper,
                floor: keeper.unwrap_or(0),
                root,
                lost_root,
                home: libproc::info(owner).map_or(0, |info| info.session),
            },
            coalition: libproc::coalition(super::pid()),
            queue,
            gauge: ProcessGauge { root: Some(root) },
        }
    }
}

impl<Q> Table for Darwin<Q> {
    fn pids(&mut self) -> Option<Vec<Pid>> {
        libproc::pids(Wanted::All).ok()
    }

    fn sight(&mut self, pid: Pid) -> Result<Sighting, Unseen> {
        let Process {
            info,
            identity,
            traced,
        } = libproc::process(pid).map_err(|error| match error {
            Errno::PERM | Errno::ACCESS => Unseen::Hidden,
            _ => Unseen::Missed,
        })?;
        // After an exec, an adopter may stand where the creator did.
        let creator = Some(identity.parent_id).filter(|&id| id != LAUNCHD.into() && !traced);
        let young = identity.id > self.origin.floor;
        Ok(Sighting {
            info,
            id: identity.id,
            alias: alias(identity.version),
            orphan: info.parent == LAUNCHD.into() || traced,
            creator: [creator, alias(identity.parent_version)],
            usage: if young {
                libproc::usage(pid)
            } else {
                Usage::default()
            },
        })
    }

    fn tag(&mut self, orphan: &Sighting) -> Tag {
        let pid = orphan.info.pid;
        // What launchd starts is its child too, and may have been given a client's environment.
        match (self.coalition, libproc::coalition(pid)) {
            (Some(ours), Some(theirs)) if ours != theirs => Tag::Foreign,
            _ => match tag::in_process_arguments(&libproc::arguments(pid).unwrap_or_default()) {
                Tag::Unknown => mark::read(pid),
                tag => tag,
            },
        }
    }
}

impl Host for Darwin {
    fn now(&self) -> Duration {
        super::now()
    }

    fn signal(&mut self, info: &ProcessInfo, signal: Signal) -> Delivery {
        signal_process(info, signal, |_| true)
    }

    fn suspend(&mut self, info: &ProcessInfo) {
        self.signal(info, Signal::Plain(libc::SIGSTOP));
    }

    fn signal_root(&mut self, signal: Signal) -> Delivery {
        deliver(signal, false, |number| kill(self.origin.root, number))
    }

    fn root_exit(&mut self) -> Option<(i32, Rusage)> {
        let exit = peek_exit(self.origin.root).ok()??;
        Some((exit.status, exit.rusage()))
    }

    fn gauge(&self) -> Option<&dyn Gauge> {
        Some(&self.gauge)
    }

    fn finish(&mut self) -> Option<u64> {
        super::reap(self.origin.root)
    }

    fn watch(&mut self, info: &ProcessInfo) -> ExitNotice {
        // The row is read after the request, so it vouches for the request too. A process that
        // is still closing its files takes no request, and is asked about until it is a zombie.
        let asked = self.queue.follow(info.pid);
        match libproc::info(info.pid) {
            Ok(now) if now.birth != info.birth || now.zombie => ExitNotice::Exited,
            Err(Errno::SRCH) => ExitNotice::Exited,
            Ok(_) if asked.is_ok() => ExitNotice::Armed,
            _ => ExitNotice::Blind,
        }
    }

    fn follow(&mut self, info: &ProcessInfo) -> bool {
        // If it has exited already, its children are worth a look all the more.
        matches!(self.queue.follow(info.pid), Ok(()) | Err(Errno::SRCH))
    }

    fn stirred(&mut self) -> bool {
        self.queue.stirred.take()
    }
}
