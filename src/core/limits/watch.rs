//! When to look at a tree that has limits, and whether it is over one.
//!
//! A look has three steps, each dearer than the last and taken only if the last gave cause: a
//! glance at the processes that are known, a census that finds the others, and a weighing.

use core::time::Duration;

use super::Meter;
use crate::{Cause, Limits, Members, Reach, Usage};

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The pause between looks is the time that a runaway would need to reach a limit. These are its
/// speeds: one core clearing huge pages, a shell starting programs, and a large machine's cores.
const BYTES_PER_MICROSECOND: u64 = 24_000;
const PER_PROCESS: Duration = Duration::from_micros(400);
const CORES: u32 = 32;

/// The bounds of that pause. Only for memory, in a tree that has just run, is it below `SHORT`.
const SHORTEST: Duration = millis(1);
const SHORT: Duration = millis(10);
const LONGEST: Duration = millis(250);

/// Each step rests for this many times the processor time that it took.
const REST: u32 = 25;
const IDLE_REST: u32 = 50;
/// The rest that a step may put off, so that a runaway is followed closely for a while.
const CREDIT: Duration = millis(1000);

/// A census can miss a process that is being orphaned. So each stir is followed by at least two,
/// and they go on for this long.
const SETTLING: Duration = millis(20);

/// In case all of those have missed it, even a tree that seems idle gets a census.
const AUDIT: Duration = millis(1000);
const AUDIT_REST: u32 = 200;

/// Bounds the share of a processor that one step takes.
#[derive(Default)]
struct Budget {
    rested_at: Duration,
}

impl Budget {
    fn spend(&mut self, rest: Duration, now: Duration) {
        self.rested_at = self.rested_at.max(now) + rest;
    }

    fn ready_at(&self) -> Duration {
        self.rested_at.saturating_sub(CREDIT)
    }
}

/// The tree's memory at the last weighing, and what the glance before it had made of it.
#[derive(Default)]
struct Weighing {
    memory: u64,
    at_most: u64,
    /// One process seemed larger than that, as it does with pages that it has given back.
    overstated: bool,
    /// The tree has run since.
    stale: bool,
}

/// Holds one tree to its limits.
#[derive(Default)]
pub(crate) struct LimitWatch {
    limits: Limits,
    meter: Meter,
    began: Duration,
    look_at: Duration,
    audit_at: Duration,
    stirred_at: Duration,
    censuses_due: u8,
    glances: Budget,
    censuses: Budget,
    weighings: Budget,
    weighed: Weighing,
    /// The most memory seen.
    peak: u64,
    cpu_time: Duration,
}

impl LimitWatch {
    /// Begins to watch, unless there are no limits. A short command ends before the first look.
    pub(crate) fn new(limits: Limits, now: Duration) -> Option<Self> {
        limits.any().then(|| Self {
            limits,
            began: now,
            look_at: now + SHORT,
            ..Self::default()
        })
    }

    /// When the next look is due.
    pub(crate) fn look_at(&self) -> Duration {
        self.look_at
    }

    /// The most memory seen, which includes `measured`, if memory is watched.
    pub(crate) fn peak_with(&mut self, measured: Option<u64>) -> Option<u64> {
        self.peak = self.peak.max(measured.unwrap_or(0));
        self.limits.memory.map(|_| self.peak)
    }

    /// The system's account, with any time that it lacks and that was seen, as user time.
    pub(crate) fn complete(&self, mut usage: Usage) -> Usage {
        let seen = self.cpu_time.max(self.meter.time_seen());
        usage.user = usage.user.max(seen.saturating_sub(usage.system));
        usage
    }

    /// Looks, plans the next look, and returns the limit that the tree is over, if any.
    pub(crate) fn look(&mut self, members: &mut impl Members) -> Option<Cause> {
        let now = members.now();
        let audit = self.audit_at <= now;
        if audit || members.gauge().is_some_and(|it| it.samples_run_time()) {
            self.meter.distrust();
        }
        let was_at_most = self.meter.memory_at_most();
        self.glance(members, audit);
        let mut crowded = false;
        if audit || self.censuses_due > 0 && self.censuses.ready_at() <= now {
            crowded = self.census(members);
        }
        let heavy = self.is_too_heavy(members, was_at_most);
        self.look_at = (now + self.pause(now)).max(self.glances.ready_at());
        if heavy {
            Some(Cause::Memory)
        } else if crowded {
            Some(Cause::Processes)
        } else {
            // The stop that follows may have a grace, in which only the other limits matter.
            let spent = |limit: &mut Duration| self.cpu_time > *limit;
            self.limits.cpu_time.take_if(spent).map(|_| Cause::CpuTime)
        }
    }

    fn glance(&mut self, members: &impl Members, audit: bool) {
        let Some(gauge) = members.gauge() else { return };
        let (now, effort) = (members.now(), gauge.effort());
        let stirred = self.meter.glance(gauge, self.limits.memory.is_some(), now);
        self.weighed.stale |= stirred;
        if audit {
            return;
        }
        if stirred {
            (self.stirred_at, self.censuses_due) = (now, 2);
        }
        let rest = if stirred { REST } else { IDLE_REST };
        self.glances
            .spend(effort_since(effort, members) * rest, now);
    }

    /// Returns whether the tree has too many processes.
    fn census(&mut self, members: &mut impl Members) -> bool {
        let effort = effort_since(Duration::ZERO, members);
        let listing = members.list(Reach::Full);
        if self.limits.cpu_time.is_some() {
            let usage = members.usage();
            self.cpu_time = self.cpu_time.max(usage.user + usage.system);
        }
        let (now, Some(gauge)) = (members.now(), members.gauge()) else {
            return false;
        };
        self.meter.enrol(&listing, gauge);
        self.cpu_time = self.cpu_time.max(self.meter.time_seen());
        let is_recent = now < self.stirred_at + SETTLING;
        self.censuses_due = self.censuses_due.saturating_sub(1).max(is_recent.into());
        if self.meter.glance(gauge, self.limits.memory.is_some(), now) {
            (self.stirred_at, self.censuses_due, self.weighed.stale) = (now, 2, true);
        }
        if self.limits.memory.is_some() {
            self.meter.make_expendable(gauge);
        }
        let outnumbers = |limit| self.meter.outnumbers(limit, gauge);
        let crowded = self.limits.processes.is_some_and(outnumbers);
        let cost = effort_since(effort, members);
        self.censuses.spend(cost * REST, now);
        self.audit_at = now + AUDIT.max(cost * AUDIT_REST);
        crowded
    }

    /// The tree's memory if all that it has gained since the last weighing is new.
    fn likely_memory(&self) -> u64 {
        let at_most = self.meter.memory_at_most();
        let gained = at_most.saturating_sub(self.weighed.at_most);
        at_most.min(self.weighed.memory + gained)
    }

    /// Weighs the tree if it may be over its limit, or over its peak. While it still grows, that
    /// has to be well over.
    fn is_too_heavy(&mut self, members: &impl Members, was_at_most: u64) -> bool {
        let (Some(limit), Some(gauge)) = (self.limits.memory, members.gauge()) else {
            return false;
        };
        let (now, at_most) = (members.now(), self.meter.memory_at_most());
        let has_levelled = at_most == was_at_most && at_most > self.weighed.at_most;
        let margin = if has_levelled { 0 } else { self.peak / 32 };
        // Writing to a page that a fork shares takes memory, and changes no cheap figure.
        let worthwhile = self.weighed.stale && at_most > limit.min(self.peak + margin);
        let due = self.likely_memory() > limit || worthwhile && self.weighings.ready_at() <= now;
        if due {
            let effort = gauge.effort();
            let memory = self.meter.weigh(gauge, limit);
            self.weighings
                .spend(effort_since(effort, members) * REST, now);
            self.weighed = Weighing {
                memory,
                at_most,
                overstated: self.meter.largest() > memory + memory / 32,
                stale: false,
            };
            self.peak = self.peak.max(memory);
        } else if worthwhile && !self.weighed.overstated {
            // Only a weighing is exact enough to put a tree over its limit.
            self.peak = self.peak.max(self.meter.largest().min(limit));
        }
        self.peak > limit
    }

    fn pause(&self, now: Duration) -> Duration {
        let Limits {
            memory,
            processes,
            cpu_time,
        } = self.limits;
        let for_memory = memory.map(|limit| {
            let headroom = limit.saturating_sub(self.likely_memory());
            let idle = now.saturating_sub(self.stirred_at);
            Duration::from_micros(headroom / BYTES_PER_MICROSECOND)
                .max((idle / 8).clamp(SHORTEST, SHORT))
        });
        let for_processes = processes.map(|limit| {
            let headroom = limit.saturating_sub(self.meter.processes());
            SHORT + PER_PROCESS * u32::try_from(headroom).unwrap_or(u32::MAX)
        });
        let for_time = cpu_time.map(|limit| match self.meter.loses_time() {
            true => SHORT,
            false => SHORT.max(limit.saturating_sub(self.cpu_time) / CORES),
        });
        // A young tree is looked at more often, so that a short command has a peak too.
        let for_age = (now.saturating_sub(self.began) / 4).clamp(SHORT, LONGEST);
        let pauses = [for_memory, for_processes, for_time];
        pauses.into_iter().flatten().fold(for_age, Duration::min)
    }
}

fn effort_since(then: Duration, members: &impl Members) -> Duration {
    let now = members.gauge().map(|gauge| gauge.effort());
    now.unwrap_or_default().saturating_sub(then)
}
