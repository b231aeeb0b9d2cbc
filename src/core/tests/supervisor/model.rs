//! A tree whose processes do what a test has written down for them.

use core::cell::Cell;
use core::time::Duration;

use super::ms;
use crate::{Delivery, Gauge, Member, Members, Name, Pid, ProcessInfo, Reach, Reaped};
use crate::{Resident, Signal, Usage, Weight};

pub const DENIED: i32 = 1;

/// Times are in milliseconds.
#[derive(Clone, Copy, Default)]
pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub born: u64,
    pub exits: Option<u64>,
    /// How long it lives after a polite signal, if it heeds that at all.
    pub cleans_up_in: Option<u64>,
    pub refuses_signals: bool,
    pub outlives_kill: bool,
    pub is_keeper: bool,
    pub suspended: bool,
    /// A quick listing does not find it.
    pub obscure: bool,
    /// No listing finds it in this span.
    pub unlisted: (u64, u64),
    /// From when it runs without a pause.
    pub busy_from: Option<u64>,
    /// Nobody gets its processor time when it exits.
    pub discarded: bool,
    /// Its own bytes at first, and those that it adds in each millisecond that it runs.
    pub memory: u64,
    pub growth: u64,
    /// Its growth replaces pages that it shared, so its resident size stays the same.
    pub copies: bool,
    /// The bytes that it shares with all others that have any.
    pub shares: u64,
    /// The bytes by which its cheap figure is too high.
    pub overstated: u64,
}

/// A process that exits as soon as it is asked to.
pub fn process(pid: Pid, parent: Pid) -> Process {
    Process {
        pid,
        parent,
        cleans_up_in: Some(0),
        ..Process::default()
    }
}

/// A process that only a kill ends.
pub fn stubborn(pid: Pid, parent: Pid) -> Process {
    Process {
        cleans_up_in: None,
        ..process(pid, parent)
    }
}

#[derive(Default)]
pub struct Model {
    pub clock: Duration,
    pub processes: Vec<Process>,
    pub sent: Vec<(Duration, Pid, Signal)>,
    pub has_lost: bool,
    pub listings: usize,
    /// The processor time that measuring has taken.
    pub effort: Cell<Duration>,
    /// Each process exits as soon as it has been weighed.
    pub exit_when_weighed: bool,
    /// Each process exits as soon as it has been listed.
    pub exit_when_listed: bool,
    /// Run times move only at every so many milliseconds, unless this is zero.
    pub tick: u64,
    pub samples_run_time: bool,
    gone: Cell<Pid>,
    reaped: Vec<Pid>,
}

impl Model {
    pub fn new(processes: impl IntoIterator<Item = Process>) -> Self {
        Self {
            processes: processes.into_iter().collect(),
            ..Self::default()
        }
    }

    fn millis(&self) -> u64 {
        self.clock.as_millis() as u64
    }

    fn living(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|it| self.is_alive(it))
    }

    fn is_alive(&self, process: &Process) -> bool {
        let now = self.millis();
        process.born <= now
            && process.exits.is_none_or(|at| at > now)
            && process.pid > self.gone.get()
    }

    fn get(&self, pid: Pid) -> Option<&Process> {
        let index = self.processes.binary_search_by_key(&pid, |it| it.pid);
        Some(&self.processes[index.ok()?]).filter(|it| self.is_alive(it))
    }

    fn unreaped(&self) -> impl Iterator<Item = &Process> {
        let unreaped = |it: &&Process| it.exits.is_some() && !self.reaped.contains(&it.pid);
        self.processes.iter().filter(unreaped)
    }

    pub fn next_exit(&self) -> Option<Duration> {
        self.unreaped().filter_map(|it| it.exits).min().map(ms)
    }

    fn ran(&self, process: &Process) -> u64 {
        let end = self.millis().min(process.exits.unwrap_or(u64::MAX));
        process.busy_from.map_or(0, |from| end.saturating_sub(from))
    }

    fn own_memory(&self, process: &Process) -> u64 {
        process.memory + process.growth * self.ran(process)
    }

    fn spend(&self, micros: u64) {
        self.effort
            .set(self.effort.get() + Duration::from_micros(micros));
    }

    fn member(&self, process: &Process) -> Member {
        let name = if process.is_keeper {
            Name::KEEPER
        } else {
            c"x"
        };
        let info = ProcessInfo {
            pid: process.pid,
            parent: process.parent,
            name: Name::new(name.to_bytes()),
            suspended: process.suspended,
            discards_children: process.discarded,
            ..ProcessInfo::default()
        };
        match self.get(process.parent) {
            Some(parent) => self.member(parent).child(info),
            None => Member::orphan(info),
        }
    }

    fn send(&mut self, pid: Pid, signal: Signal) -> Delivery {
        let Some(&process) = self.get(pid) else {
            return Delivery::Gone;
        };
        if process.refuses_signals {
            return Delivery::Refused(DENIED);
        }
        self.sent.push((self.clock, pid, signal));
        let dies_in = match signal {
            Signal::Kill => (!process.outlives_kill).then_some(0),
            Signal::Polite(_) => process.cleans_up_in,
            Signal::Plain(_) => None,
        };
        let dies = dies_in.map(|time| self.millis() + time);
        let own = self.processes.iter_mut().find(|it| it.pid == pid).unwrap();
        own.exits = dies.into_iter().chain(own.exits).min();
        Delivery::Sent
    }
}

impl Members for Model {
    fn now(&self) -> Duration {
        self.clock
    }

    fn reap(&mut self) -> Reaped {
        let exited = self.unreaped().filter(|it| it.exits <= Some(self.millis()));
        let exited: Vec<_> = exited.map(|it| it.pid).collect();
        self.reaped.extend(&exited);
        Reaped {
            root: exited.contains(&self.processes[0].pid).then_some(0),
            any: !exited.is_empty(),
            empty: self.living().next().is_none(),
        }
    }

    fn list(&mut self, reach: Reach) -> Vec<Member> {
        let found = self.living().filter(|it| {
            !(it.unlisted.0..it.unlisted.1).contains(&self.millis())
                && match reach {
                    Reach::Quick => !it.obscure,
                    Reach::Missed => it.obscure,
                    Reach::Full | Reach::Orphans => true,
                }
        });
        let members: Vec<_> = found.map(|it| self.member(it)).collect();
        self.listings += 1;
        self.spend(25 * members.len() as u64);
        if self.exit_when_listed {
            self.gone.set(members.last().map_or(0, |it| it.info.pid));
        }
        members
    }

    fn signal(&mut self, member: &Member, signal: Signal) -> Delivery {
        self.send(member.info.pid, signal)
    }

    fn signal_root(&mut self, signal: Signal) -> Delivery {
        self.send(self.processes[0].pid, signal)
    }

    fn usage(&mut self) -> Usage {
        let counted = |it: &&Process| !it.discarded || self.is_alive(it);
        let times = self.processes.iter().filter(counted).map(|it| self.ran(it));
        Usage::new(ms(times.sum()), Duration::ZERO)
    }

    fn gauge(&self) -> Option<&dyn Gauge> {
        Some(self)
    }

    fn may_have_lost(&mut self) -> bool {
        self.has_lost
    }
}

impl Gauge for Model {
    fn effort(&self) -> Duration {
        self.effort.get()
    }

    /// The root takes a moment to start each child.
    fn run_time(&self, info: &ProcessInfo) -> Option<Duration> {
        self.spend(1);
        let started = |it: &&Process| it.parent == info.pid && it.born <= self.millis();
        let is_root = info.pid == self.processes[0].pid;
        let forks = if is_root {
            self.processes.iter().filter(started).count()
        } else {
            0
        };
        let ran = self.ran(self.get(info.pid)?);
        Some(ms(ran - ran % self.tick.max(1)) + Duration::from_nanos(forks as u64))
    }

    fn samples_run_time(&self) -> bool {
        self.samples_run_time
    }

    fn resident(&self, info: &ProcessInfo) -> Resident {
        self.spend(10);
        let size = |it: &Process| match it.copies {
            true => it.memory + it.shares,
            false => self.own_memory(it) + it.shares + it.overstated,
        };
        Resident {
            private: self.get(info.pid).map_or(0, size),
            shared: 0,
        }
    }

    fn weigh(&self, info: &ProcessInfo) -> Weight {
        let Some(process) = self.get(info.pid) else {
            return Weight::default();
        };
        let sharers = self.living().filter(|it| it.shares > 0).count() as u64;
        let proportional = self.own_memory(process) + process.shares / sharers.max(1);
        self.spend((self.own_memory(process) + process.shares) >> 17);
        if self.exit_when_weighed {
            self.gone.set(info.pid);
        }
        Weight {
            proportional,
            ..Weight::default()
        }
    }

    fn counts(&self, info: &ProcessInfo) -> bool {
        self.get(info.pid).is_some_and(|it| !it.is_keeper)
    }
}
