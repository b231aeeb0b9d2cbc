//! A tree with no keeper: the root is the owner's child, and the tree is its process group.
//!
//! A group's id may be reused once the group is empty and its leader is reaped. So the root stays
//! a zombie until the end, unless the system can name the group in a way that is never reused.

use std::sync::Arc;
use std::time::{Duration, Instant};

use proctree_core::wire::FRAME;
use proctree_core::{Delivery, Member, Members, Notice, Order, ProcessInfo, Reach, Reaped, Signal};
use proctree_core::{Rusage, Supervisor, Usage};
use proctree_keeper::os;
use rustix::io::Errno;
use rustix::process::{self, WaitIdOptions};

use super::descriptor::{CheckedFd, Waitable};
use super::start::{PEEK, RootExec, SpawnMemory};
use super::system::{Child, birth_now};
use crate::{Backend, Guarantees, Level, LocalMembers, Out, Wakeup};

/// Nothing tells when a grandchild exits, so we look: often at first, then less.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LAST_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Group {
    root: Child,
    /// The root leads a group. Otherwise the tree is the root alone.
    leads: bool,
    /// The caller never sees the living root's id, so it cannot mean to reap it itself.
    attended: bool,
    /// The root's processor time, once it has exited.
    exited: Option<Usage>,
    /// Its figure then.
    max_rss: Option<u64>,
    root_rusage: Option<Rusage>,
    /// A member may have outlived its parent, and then its figure goes to a stranger.
    had_orphans: bool,
    reaped: bool,
    /// If the root was reaped while its group might live on, the `birth` of that moment.
    reaped_at: Option<u64>,
    /// A member from the last listing. While it lives, there is no need for another.
    known_member: Option<ProcessInfo>,
    lost: bool,
    pause: Duration,
    /// One moment on both clocks. The keeper's waits if it fails, so it is read only at the spawn.
    origin: (Instant, Duration),
}

impl Group {
    pub fn new(root: Child, leads: bool, attended: bool) -> Self {
        Self {
            root,
            leads,
            attended,
            exited: None,
            max_rss: None,
            root_rusage: None,
            had_orphans: false,
            reaped: false,
            reaped_at: None,
            known_member: None,
            lost: false,
            pause: FIRST_PAUSE,
            origin: (Instant::now(), os::now()),
        }
    }

    fn reap_root(&mut self) {
        if !std::mem::replace(&mut self.reaped, true) {
            let _ = self
                .root
                .reap(WaitIdOptions::EXITED | WaitIdOptions::NOHANG);
        }
    }

    fn is_unreaped(&self) -> bool {
        !self.reaped && !matches!(self.root.wait(PEEK), Err(Errno::CHILD))
    }

    /// Whether `members`, of the group with the root's id, are the root's, if that can be told.
    fn are_ours(&self, members: &[ProcessInfo]) -> Option<bool> {
        if self.is_unreaped() {
            return Some(true);
        }
        // The system may cease to name the group. A member from before the reap has held its id.
        let has_held_id = |it: &ProcessInfo| it.birth != 0 && Some(it.birth) <= self.reaped_at;
        (self.root.kill_group(0).map(|it| it != Err(Errno::SRCH)))
            .or_else(|| members.iter().any(has_held_id).then_some(true))
    }

    fn root_status(&mut self) -> Option<i32> {
        let exit = match self.is_unreaped().then(|| os::peek_exit(self.root.pid)) {
            // The host reaped it. If the status is lost, the standard library says 0 too.
            None | Some(Err(Errno::CHILD)) => os::Exit {
                status: self.root.reaped_status().unwrap_or(0),
                usage: Usage::default(),
                max_rss: None,
                counts: [0; 6],
            },
            Some(result) => result.ok()??,
        };
        (self.exited, self.max_rss) = (Some(exit.usage), exit.max_rss);
        self.root_rusage = Some(exit.rusage());
        self.pause = FIRST_PAUSE;
        Some(exit.status)
    }

    fn has_leftovers(&mut self) -> bool {
        if !self.leads {
            return false;
        }
        if self.attended && self.root.kill_group(0).is_some() {
            if !self.reaped {
                self.reaped_at = birth_now();
                self.reap_root();
            }
            if self.root.kill_group(0) == Some(Err(Errno::SRCH)) {
                return false;
            }
        }
        let is_member = |info: ProcessInfo| {
            let same = |now: ProcessInfo| {
                now.birth == info.birth && now.group == info.group && !now.zombie
            };
            os::info(info.pid).is_ok_and(same)
        };
        self.known_member.is_some_and(is_member) || !self.list(Reach::Full).is_empty()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.reap_root();
    }
}

impl Members for Group {
    fn now(&self) -> Duration {
        self.origin.1 + self.origin.0.elapsed()
    }

    fn reap(&mut self) -> Reaped {
        self.pause = (self.pause * 5 / 4).min(LAST_PAUSE);
        let root = self.exited.is_none().then(|| self.root_status()).flatten();
        let empty = self.exited.is_some() && !self.has_leftovers();
        self.had_orphans |= self.exited.is_some() && !empty;
        if empty && self.attended {
            self.reap_root();
        }
        Reaped {
            root,
            any: root.is_some(),
            empty,
        }
    }

    fn list(&mut self, reach: Reach) -> Vec<Member> {
        if reach == Reach::Missed {
            return Vec::new();
        }
        let root = self.root.pid;
        let mut infos = if self.leads {
            os::group_members(root)
        } else {
            Vec::new()
        };
        infos.retain(|info| !info.zombie && info.pid != root);
        // Asked after the listing, so that the answer covers it.
        if !infos.is_empty() {
            let are_ours = self.are_ours(&infos);
            self.lost |= are_ours.is_none();
            infos.retain(|_| are_ours == Some(true));
        }
        infos.sort_unstable_by_key(|info| (info.birth, info.pid));
        self.known_member = infos.first().copied();
        if self.exited.is_none() {
            infos.insert(
                0,
                os::info(root).unwrap_or(ProcessInfo {
                    pid: root,
                    ..ProcessInfo::default()
                }),
            );
        }
        let mut pids: Vec<_> = infos.iter().map(|info| info.pid).collect();
        pids.sort_unstable();
        let orphan = |info: &ProcessInfo| pids.binary_search(&info.parent).is_err();
        infos
            .iter()
            .map(|info| Member {
                orphan: orphan(info),
                ..Member::orphan(*info)
            })
            .collect()
    }

    fn signal(&mut self, Member { info, .. }: &Member, signal: Signal) -> Delivery {
        if info.pid == self.root.pid {
            return self.signal_root(signal);
        }
        (self.pause, self.had_orphans) = (FIRST_PAUSE, true);
        os::signal_process(info, signal, |now| now.group == info.group)
    }

    fn root_rusage(&self) -> Option<Rusage> {
        self.root_rusage
    }

    fn signal_root(&mut self, signal: Signal) -> Delivery {
        self.pause = FIRST_PAUSE;
        match self.exited {
            Some(_) => Delivery::Gone,
            None => os::deliver(signal, false, |number| self.root.kill(number)),
        }
    }

    fn kill_rest(&mut self) {
        if self.leads && self.root.kill_group(libc::SIGKILL).is_none() && self.is_unreaped() {
            let kill = |group| process::kill_process_group(group, process::Signal::KILL);
            let _ = process::Pid::from_raw(self.root.pid).map(kill);
        }
    }

    fn usage(&mut self) -> Usage {
        let none_left = self.exited.is_some() && self.known_member.is_none();
        let living = if none_left {
            Vec::new()
        } else {
            self.list(Reach::Full)
        };
        let usages = living
            .iter()
            .filter_map(|member| os::stat(member.info.pid).ok());
        usages.fold(self.exited.unwrap_or_default(), |total, (_, usage)| {
            total + usage
        })
    }

    fn max_rss(&mut self, _living: &[Member]) -> Option<u64> {
        self.max_rss.filter(|_| !self.had_orphans)
    }

    fn may_have_lost(&mut self) -> bool {
        self.lost
    }

    fn look_again_in(&self) -> Option<Duration> {
        self.source().is_none().then_some(self.pause)
    }
}

impl LocalMembers for Group {
    fn source(&self) -> Option<Waitable> {
        self.exited.is_none().then(|| self.root.source()).flatten()
    }

    fn guarantees(&self) -> Guarantees {
        let (level, method) = if self.leads {
            (Level::Group, "group")
        } else {
            (Level::Process, "process")
        };
        Guarantees {
            level,
            owner_death: false,
            method,
        }
    }
}

/// A group's supervisor, with the pipe that tells how the root's exec went.
pub(super) struct Direct {
    supervisor: Supervisor<Group>,
    start: Option<Waitable>,
    /// The root may be running in this.
    memory: Option<Arc<dyn SpawnMemory>>,
    exec: RootExec,
}

impl Direct {
    pub fn new(
        supervisor: Supervisor<Group>,
        start: CheckedFd,
        memory: Arc<dyn SpawnMemory>,
    ) -> Self {
        Self {
            supervisor,
            start: Some(Arc::new(start)),
            memory: Some(memory),
            exec: RootExec::default(),
        }
    }

    /// Takes a `step`. Its figures may be those of a root whose exec we hear of only afterwards.
    fn run(&mut self, out: Out, step: impl FnOnce(&mut Supervisor<Group>, Out)) {
        let mut notices = Vec::new();
        step(&mut self.supervisor, &mut |notice| notices.push(notice));
        self.look_at_start(&mut |notice| notices.push(notice));
        notices
            .into_iter()
            .for_each(|notice| out(self.exec.correct(notice)));
    }

    fn look_at_start(&mut self, out: Out) {
        let Some(pipe) = &self.start else { return };
        let mut frame = [0; FRAME];
        let group = self.supervisor.members();
        let read = pipe.get().map(|pipe| rustix::io::read(pipe, &mut frame));
        let failure = match read {
            Some(Ok(FRAME)) => Notice::decode(&frame),
            Some(Ok(0)) => None,
            // A fork in another thread may hold the pipe open for longer than the root does.
            Some(Err(_)) if group.exited.is_none() => return,
            _ => None,
        };
        if let (None, Some(memory)) = (failure, &self.memory) {
            self.exec = RootExec::of(&**memory);
        }
        self.memory.take_if(|_| read == Some(Ok(0)));
        out(failure.unwrap_or(Notice::Started(group.root.pid)));
        self.start = None;
        self.supervisor.exec_is_over();
        if failure.is_some() {
            self.supervisor.abort(out);
        }
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        if self.supervisor.members().exited.is_none() {
            std::mem::forget(self.memory.take());
        }
    }
}

impl Backend for Direct {
    fn obey(&mut self, order: Order, out: Out) {
        self.run(out, |supervisor, out| supervisor.obey(order, out));
    }

    fn advance(&mut self, out: Out) {
        self.run(out, Supervisor::advance);
    }

    fn wakeup(&self) -> Wakeup {
        let Wakeup { source, wake_in } = self.supervisor.wakeup();
        match &self.start {
            None => Wakeup { source, wake_in },
            start => Wakeup {
                source: start.clone(),
                wake_in,
            },
        }
    }

    fn guarantees(&self) -> Guarantees {
        self.supervisor.guarantees()
    }

    fn is_finished(&self) -> bool {
        self.supervisor.is_finished()
    }

    fn holds_root(&self) -> bool {
        !self.supervisor.members().reaped
    }
}
