//! A model of a Unix process table that knows the true tree, for the tests to compare with.

use core::time::Duration;
use std::collections::{BTreeMap, BTreeSet};

use super::{ExitNotice, Host, Id, Origin, Sighting, Table, Tag, Unseen};
use crate::{Delivery, Pid, ProcessInfo, Rusage, Signal};

pub const INIT: Pid = 1;
pub const OWNER: Pid = 2;
const KEEPER: Pid = 3;
pub const ROOT: Pid = 4;

/// Pids go round here, so they are soon reused.
const PIDS: Pid = 48;

/// The evidence that a kernel gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// A tag that cannot be dropped: Linux's limit.
    FirmTag,
    /// A tag that can: the environment.
    LooseTag,
    /// That, and each process's creator: macOS.
    Creators,
}

#[derive(Clone)]
pub struct Process {
    pub seen: Sighting,
    pub tag: Tag,
    pub ours: bool,
}

pub struct Machine {
    pub all: BTreeMap<Pid, Process>,
    pub listable: bool,
    pub last_pid: Pid,
    /// This process exits, and its children execute, after so many more sightings.
    pub leaving: Option<(Pid, usize)>,
    last_id: Id,
    clock: Duration,
    kernel: Kernel,
    /// The chance, in eighths, of a random event before each call of `Table`.
    restlessness: usize,
    just_freed: BTreeSet<Pid>,
    random: u64,
}

impl Machine {
    /// Init, the owner, the keeper, and a root in the owner's group. Seed 0 keeps still.
    pub fn new(kernel: Kernel, seed: u64) -> (Self, Origin) {
        let info = ProcessInfo {
            pid: INIT,
            group: INIT,
            session: INIT,
            ..ProcessInfo::default()
        };
        let init = Process {
            seen: Sighting {
                info,
                id: 1,
                ..Sighting::default()
            },
            tag: if kernel == Kernel::FirmTag {
                Tag::Foreign
            } else {
                Tag::Unknown
            },
            ours: false,
        };
        let mut machine = Self {
            all: BTreeMap::from([(INIT, init)]),
            listable: true,
            last_pid: INIT,
            leaving: None,
            last_id: 1,
            clock: Duration::ZERO,
            kernel,
            restlessness: seed as usize % 3,
            just_freed: BTreeSet::new(),
            random: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1,
        };
        machine.fork(INIT);
        machine.setsid(OWNER);
        machine.spawn_tree(OWNER);
        machine.at(ROOT).ours = true;
        let keeper = machine.at(KEEPER).seen.id;
        (
            machine,
            Origin {
                keeper: Some(keeper),
                floor: keeper,
                root: ROOT,
                lost_root: None,
                home: OWNER,
            },
        )
    }

    pub fn at(&mut self, pid: Pid) -> &mut Process {
        self.all.get_mut(&pid).unwrap()
    }

    fn infos(&self) -> impl Iterator<Item = ProcessInfo> {
        self.all.values().map(|process| process.seen.info)
    }

    pub fn fork(&mut self, parent: Pid) -> Pid {
        let free = |pid: &Pid| {
            let holds = |info: ProcessInfo| [info.pid, info.group, info.session].contains(pid);
            !self.just_freed.contains(pid) && !self.infos().any(holds)
        };
        let round = (self.last_pid..self.last_pid + PIDS).map(|pid| pid % PIDS + 1);
        let pid = round.chain(PIDS..).find(free).unwrap();
        (self.last_pid, self.last_id) = (pid, self.last_id + 1);
        let mut child = self.all[&parent].clone();
        let seen = &mut child.seen;
        seen.orphan = parent == INIT;
        seen.creator[0] = (self.kernel == Kernel::Creators && !seen.orphan).then_some(seen.id);
        (seen.info.pid, seen.info.parent, seen.id) = (pid, parent, self.last_id);
        self.all.insert(pid, child);
        pid
    }

    /// Returns the new keeper and root.
    pub fn spawn_tree(&mut self, owner: Pid) -> (Pid, Pid) {
        let keeper = self.fork(owner);
        let root = self.fork(keeper);
        self.setsid(keeper);
        self.at(root).tag = Tag::Keeper(self.all[&keeper].seen.id);
        (keeper, root)
    }

    pub fn setsid(&mut self, pid: Pid) {
        if self.infos().all(|info| info.group != pid) {
            let info = &mut self.at(pid).seen.info;
            (info.group, info.session) = (pid, pid);
        }
    }

    /// Executes a program with an empty environment. On macOS that loses an orphan's creator.
    pub fn scrub(&mut self, pid: Pid) {
        if self.kernel != Kernel::FirmTag {
            self.at(pid).tag = Tag::Unknown;
        }
        if self.at(pid).seen.orphan {
            self.at(pid).seen.creator = [None; 2];
        }
    }

    /// Only the root stays as a zombie.
    pub fn exit(&mut self, pid: Pid) {
        let info = &mut self.at(pid).seen.info;
        info.zombie = true;
        let freed = [pid, info.group, info.session];
        if pid != ROOT {
            self.all.remove(&pid);
            self.just_freed.extend(freed);
        }
        for child in self
            .all
            .values_mut()
            .filter(|it| it.seen.info.parent == pid)
        {
            (child.seen.info.parent, child.seen.orphan) = (INIT, true);
        }
    }

    /// Ends a look, so that the pids freed in it can be reused.
    pub fn pause(&mut self) {
        self.just_freed.clear();
    }

    pub fn pass_time(&mut self) {
        for _ in 0..self.below(40) {
            self.random_event();
            self.pause();
        }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        (self.random >> 32) as usize % bound
    }

    fn random_event(&mut self) {
        let able = self
            .infos()
            .filter(|info| !info.zombie && !info.suspended && info.pid != KEEPER);
        let able: Vec<Pid> = able.map(|info| info.pid).collect();
        let pid = able[self.below(able.len())];
        let room = self.all.len() < 16;
        match self.below(12) {
            0..4 if room => _ = self.fork(pid),
            4 if room => _ = self.spawn_tree(pid),
            _ if pid <= OWNER => {}
            5 => self.setsid(pid),
            6 => self.scrub(pid),
            7 => self.at(pid).seen.info.group = pid,
            _ => self.exit(pid),
        }
    }

    fn count_down(&mut self) {
        match self.leaving.take() {
            Some((parent, 0)) => {
                let children = self.all.values().map(|it| it.seen.info);
                let children: Vec<_> = children.filter(|it| it.parent == parent).collect();
                let Sighting { info, usage, .. } = self.at(parent).seen;
                let reaper = &mut self.at(info.parent).seen;
                reaper.usage = reaper.usage + usage;
                self.exit(parent);
                children.iter().for_each(|child| self.scrub(child.pid));
            }
            later => self.leaving = later.map(|(parent, count)| (parent, count - 1)),
        }
    }

    fn stir(&mut self) {
        if self.below(8) < self.restlessness {
            self.random_event();
        }
    }

    fn target(&mut self, info: &ProcessInfo) -> Option<&mut Process> {
        let process = self
            .all
            .get_mut(&info.pid)
            .filter(|it| !it.seen.info.zombie)?;
        assert!(process.ours, "a stranger was taken for a member");
        Some(process)
    }
}

impl Table for Machine {
    fn pids(&mut self) -> Option<Vec<Pid>> {
        self.stir();
        self.clock += Duration::from_millis(10);
        self.listable.then(|| self.all.keys().copied().collect())
    }

    fn sight(&mut self, pid: Pid) -> Result<Sighting, Unseen> {
        self.stir();
        self.count_down();
        self.all.get(&pid).map(|it| it.seen).ok_or(Unseen::Missed)
    }

    fn tag(&mut self, orphan: &Sighting) -> Tag {
        self.stir();
        self.all
            .get(&orphan.info.pid)
            .map_or(Tag::Unknown, |it| it.tag)
    }
}

impl Host for Machine {
    fn now(&self) -> Duration {
        self.clock
    }

    fn signal(&mut self, info: &ProcessInfo, _: Signal) -> Delivery {
        if self.target(info).is_none() {
            return Delivery::Gone;
        }
        self.exit(info.pid);
        Delivery::Sent
    }

    fn suspend(&mut self, info: &ProcessInfo) {
        if let Some(process) = self.target(info) {
            process.seen.info.suspended = true;
        }
    }

    fn signal_root(&mut self, signal: Signal) -> Delivery {
        let info = self.at(ROOT).seen.info;
        self.signal(&info, signal)
    }

    fn root_exit(&mut self) -> Option<(i32, Rusage)> {
        self.at(ROOT).seen.info.zombie.then(Default::default)
    }

    fn finish(&mut self) -> Option<u64> {
        None
    }

    fn watch(&mut self, info: &ProcessInfo) -> ExitNotice {
        let same = |process: &Process| process.ours && !process.seen.info.zombie;
        if self.all.get(&info.pid).is_some_and(same) {
            ExitNotice::Armed
        } else {
            ExitNotice::Exited
        }
    }
}
