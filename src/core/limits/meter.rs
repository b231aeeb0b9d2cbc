//! Adds up the figures of a tree's processes, which are never read in one instant.

use alloc::vec::Vec;
use core::time::Duration;

use crate::{Gauge, Member, Pid, ProcessInfo, Resident, Weight};

/// The run time of a process that is on a processor moves only at the system's ticks, which are at
/// most this far apart. In one tick it can fill many megabytes.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Default)]
struct Entry {
    info: ProcessInfo,
    /// It was in the latest listing. Otherwise it is a zombie, or that listing missed it.
    listed: bool,
    /// Its run time at the last glance. By then its id may have gone to a stranger.
    glanced: Option<Duration>,
    /// Until then it may be running, though its run time stands still.
    suspect_until: Duration,
    /// Its run time when it was last listed.
    spent: Duration,
    resident: Resident,
    expendable: bool,
}

fn identity(info: &ProcessInfo) -> (Pid, u64) {
    (info.pid, info.birth)
}

/// What is known of a tree's processes.
#[derive(Default)]
pub(crate) struct Meter {
    /// Sorted by identity.
    entries: Vec<Entry>,
    /// The run time of the processes that are gone, as last seen.
    departed: Duration,
}

impl Meter {
    /// A meter for one measurement of `members`, which have just been listed.
    pub(crate) fn of(members: &[Member], gauge: &dyn Gauge) -> Self {
        let mut meter = Self::default();
        meter.enrol(members, gauge);
        meter
    }

    fn listed(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.listed)
    }

    /// Takes `members`, which have just been listed, for the tree.
    pub(crate) fn enrol(&mut self, members: &[Member], gauge: &dyn Gauge) {
        let known = self.entries.len();
        self.entries.iter_mut().for_each(|it| it.listed = false);
        for Member { info, .. } in members {
            let found = self.entries[..known]
                .binary_search_by_key(&identity(info), |entry| identity(&entry.info));
            let index = found.unwrap_or_else(|_| {
                self.entries.push(Entry::default());
                self.entries.len() - 1
            });
            let entry = &mut self.entries[index];
            (entry.info, entry.listed) = (*info, true);
            entry.spent = entry.spent.max(gauge.run_time(info).unwrap_or_default());
        }
        // One that was only missed will be listed again, and its time must not count twice.
        self.entries.retain(|entry| {
            let exists = entry.listed || gauge.run_time(&entry.info) >= Some(entry.spent);
            if !exists {
                self.departed += entry.spent;
            }
            exists
        });
        self.entries
            .sort_unstable_by_key(|entry| identity(&entry.info));
    }

    /// Returns whether any process may have run since the last glance. One that has not has
    /// neither grown nor started another. With `memory`, the size of the others is read again.
    pub(crate) fn glance(&mut self, gauge: &dyn Gauge, memory: bool, now: Duration) -> bool {
        let mut stirred = self.listed().next().is_none();
        for entry in self.entries.iter_mut().filter(|entry| entry.listed) {
            let run_time = gauge.run_time(&entry.info);
            if run_time.is_none() || run_time != entry.glanced {
                (stirred, entry.glanced) = (true, run_time);
                entry.suspect_until = now + TICK;
            }
            if memory && now < entry.suspect_until {
                entry.resident = gauge.resident(&entry.info);
            }
        }
        stirred
    }

    /// Makes the next glance take every process to have run.
    pub(crate) fn distrust(&mut self) {
        self.entries.iter_mut().for_each(|it| it.glanced = None);
    }

    /// Offers the processes that are new to the system's out-of-memory kill.
    pub(crate) fn make_expendable(&mut self, gauge: &dyn Gauge) {
        for entry in self.entries.iter_mut().filter(|entry| entry.listed) {
            entry.expendable = entry.expendable || gauge.make_expendable(&entry.info);
        }
    }

    /// No less than the tree's memory, as of the last glance.
    pub(crate) fn memory_at_most(&self) -> u64 {
        let whole = |entry: &Entry| entry.resident.private + entry.resident.shared;
        self.listed().map(whole).sum()
    }

    /// The private memory of the largest process, as of the last glance.
    pub(crate) fn largest(&self) -> u64 {
        let private = self.listed().map(|entry| entry.resident.private);
        private.max().unwrap_or(0)
    }

    /// The tree's memory, with no page counted twice.
    ///
    /// While the processes are read, one may exit and leave its share to the next, or free what
    /// the next then takes. So all are read twice, and each counts with what it had both times.
    /// But one that has more than `enough` by itself is not left to grow for that long.
    pub(crate) fn weigh(&self, gauge: &dyn Gauge, enough: u64) -> u64 {
        let first: Vec<Weight> = self.listed().map(|it| gauge.weigh(&it.info)).collect();
        let largest = first.iter().map(|weight| weight.alone).max();
        if let Some(largest) = largest.filter(|&it| it > enough) {
            return largest;
        }
        let (mut total, mut alone) = (Weight::default(), Vec::new());
        for (entry, before) in self.listed().zip(&first) {
            let after = match first.len() {
                1 => *before,
                _ => gauge.weigh(&entry.info),
            };
            total.proportional += before.proportional.min(after.proportional);
            total.own += before.own.min(after.own);
            alone.push((before.lineage, before.alone.min(after.alone)));
        }
        alone.sort_unstable();
        let lineages = alone.chunk_by(|one, other| one.0 == other.0);
        total.alone = lineages.filter_map(<[_]>::last).map(|it| it.1).sum();
        total.proportional.max(total.own).max(total.alone)
    }

    /// The processes of the latest listing, which may not all have been alive at one time.
    pub(crate) fn processes(&self) -> u64 {
        self.listed().filter(|it| !it.info.is_keeper()).count() as u64
    }

    /// Whether more than `limit` of them outlived that listing, and so were alive together.
    pub(crate) fn outnumbers(&self, limit: u64, gauge: &dyn Gauge) -> bool {
        let mut alive = self.listed().filter(|entry| gauge.counts(&entry.info));
        self.processes() > limit && alive.nth(limit as usize).is_some()
    }

    /// The run time of every process that was ever listed. The system's own account lacks that of
    /// a process that nobody waited for, and this one lacks what happened between listings.
    pub(crate) fn time_seen(&self) -> Duration {
        self.departed + self.entries.iter().map(|entry| entry.spent).sum()
    }

    /// Whether some process has the system forget its children's time when they exit.
    pub(crate) fn loses_time(&self) -> bool {
        self.listed().any(|entry| entry.info.discards_children)
    }
}
