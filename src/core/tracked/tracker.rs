//! Judges each process a member, a stranger, or neither.
//!
//! Only a member is ever signalled, and the tree is not surely empty while a process is unjudged.
//! A verdict holds for the life of the process. The one assumption is that no pid is freed and
//! given out again within one look.

use alloc::vec::Vec;
use core::mem::take;

use super::set::Set;
use super::{Id, Origin, Sighting, Table, Tag, Unseen};
use crate::{Pid, Usage};

/// Bounds the listings in one look, on a machine that never rests.
const LISTINGS: usize = 64;

/// At least this many ids of past members are kept, for the sake of the orphans that they left.
const MEMORY: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Member,
    Stranger,
    /// The keeper, which is ours but no member.
    Keeper,
}
use Verdict::{Keeper, Member, Stranger};

#[derive(Clone, Copy)]
struct Entry {
    process: Sighting,
    verdict: Option<Verdict>,
    /// Read at most once for each listing.
    tag: Option<Tag>,
}

fn find(entries: &[Entry], pid: Pid) -> Option<&Entry> {
    entries.get(
        entries
            .binary_search_by_key(&pid, |entry| entry.process.info.pid)
            .ok()?,
    )
}

/// What is known of one tree's membership.
pub(super) struct Tracker {
    origin: Origin,
    /// The latest listing and the one before it, sorted by pid.
    seen: Vec<Entry>,
    earlier: Vec<Entry>,
    /// The ids and aliases of members, past and present: the recent ones, and those before them.
    memory: [Set<Id>; 2],
    /// The sessions and groups that a member made, for as long as a member holds on to them.
    made: Set<Pid>,
    /// The processor time of the members that an adopter has reaped, as last seen.
    spent: Usage,
    /// The same for those that only the latest listing lacks, since it may have missed them.
    departed: Vec<(Id, Usage)>,
    settled: bool,
}

impl Tracker {
    pub(super) fn new(origin: Origin) -> Self {
        Self {
            origin,
            seen: Vec::new(),
            earlier: Vec::new(),
            memory: Default::default(),
            made: Set::default(),
            spent: Usage::default(),
            departed: Vec::new(),
            settled: false,
        }
    }

    /// The members that were alive at the last look.
    pub(super) fn members(&self) -> impl Iterator<Item = &Sighting> {
        self.judged(Some(Member))
            .filter(|process| !process.info.zombie)
    }

    /// Whether the last look proved that the tree is empty.
    pub(super) fn is_surely_empty(&self) -> bool {
        self.settled && self.judged(None).all(|process| process.info.zombie)
    }

    /// No more than the tree's processor time: an orphan takes its last moments with it.
    ///
    /// A process that is read before its parent can be reaped in between, and would count in both.
    /// So the members that have any time are read again, oldest first.
    pub(super) fn usage(&self, table: &mut impl Table) -> Usage {
        let busy = self
            .judged(Some(Member))
            .filter(|it| it.usage != Usage::default());
        let mut busy: Vec<_> = busy.collect();
        busy.sort_unstable_by_key(|process| process.id);
        let again = |old: &&Sighting| table.sight(old.info.pid).ok().filter(|it| it.id == old.id);
        let living = busy.iter().filter_map(again).map(|process| process.usage);
        let departed = self.departed.iter().map(|(_, usage)| *usage);
        living
            .chain(departed)
            .fold(self.spent, |sum, usage| sum + usage)
    }

    /// Looks at the machine. Just after another look, `again` saves reading strangers twice.
    ///
    /// A process can start another and exit between being listed and being read. So this lists
    /// until nothing has got away like that.
    pub(super) fn look(&mut self, table: &mut impl Table, again: bool) {
        for round in 0..LISTINGS {
            let whole = self.list(table, again || round > 0);
            self.judge(table);
            let quiet = whole && !self.seen.iter().any(|entry| self.got_away(entry));
            // A tree that is not empty will be looked at again, so it need not delay a signal.
            let occupied = self.members().next().is_some();
            self.settled = quiet && !occupied && round > 0;
            if self.settled || occupied && (quiet || round > 1) {
                return;
            }
        }
    }

    /// Returns whether every process could be listed, and every one listed could be read.
    fn list(&mut self, table: &mut impl Table, again: bool) -> bool {
        let listing = table.pids();
        let mut whole = listing.is_some();
        let mut pids = listing.unwrap_or_default();
        pids.extend(self.members().map(|member| member.info.pid));
        pids.extend(self.origin.lost_root.is_none().then_some(self.origin.root));
        pids.sort_unstable();
        pids.dedup();

        core::mem::swap(&mut self.seen, &mut self.earlier);
        self.seen.clear();
        // A newcomer may be about to exit and orphan its child, so the likely newest go first.
        let is_new = |pid: &&Pid| find(&self.earlier, **pid).is_none();
        let newest = pids.iter().rev();
        for &pid in newest
            .clone()
            .filter(is_new)
            .chain(newest.filter(|pid| !is_new(pid)))
        {
            let before = find(&self.earlier, pid);
            let known = |verdict| before.filter(|entry| entry.verdict == Some(verdict));
            let process = match known(Stranger).filter(|_| again) {
                Some(stranger) => Ok(stranger.process),
                None => table.sight(pid),
            };
            match process {
                Ok(process) => self.seen.push(Entry {
                    process,
                    verdict: before
                        .filter(|it| it.process.id == process.id)
                        .and_then(|it| it.verdict),
                    tag: None,
                }),
                // A member that has become another user is still a member.
                Err(Unseen::Hidden) => self.seen.extend(known(Member)),
                Err(Unseen::Missed) => whole = false,
            }
        }
        self.seen.sort_unstable_by_key(|it| it.process.info.pid);
        for (id, usage) in self.departed.drain(..) {
            if self.seen.iter().all(|entry| entry.process.id != id) {
                self.spent = self.spent + usage;
            }
        }
        for Entry {
            process, verdict, ..
        } in &self.earlier
        {
            let gone =
                find(&self.seen, process.info.pid).is_none_or(|now| now.process.id != process.id);
            if gone && process.orphan && *verdict == Some(Member) {
                self.departed.push((process.id, process.usage));
            }
        }
        whole
    }

    /// Whether this process, or its parent, may have exited since it was listed. One that is
    /// exiting can have lost its tag, so that goes for every newcomer that is in doubt.
    fn got_away(
        &self,
        Entry {
            process, verdict, ..
        }: &Entry,
    ) -> bool {
        let Sighting { info, orphan, .. } = process;
        match verdict {
            Some(Stranger | Keeper) => false,
            None if !info.zombie => {
                find(&self.earlier, info.pid).is_none()
                    || !orphan && find(&self.seen, info.parent).is_none()
            }
            _ => {
                info.zombie
                    && find(&self.earlier, info.pid).is_none_or(|it| !it.process.info.zombie)
            }
        }
    }

    /// Gives every verdict that the evidence allows, strong evidence first.
    fn judge(&mut self, table: &mut impl Table) {
        let held = take(&mut self.made);
        let mut open = Vec::new();
        for index in 0..self.seen.len() {
            match self.seen[index].verdict {
                Some(Member) => self.admit(index, &held),
                Some(_) => {}
                None => open.push(index),
            }
        }
        open.sort_unstable_by_key(|&index| self.seen[index].process.id);
        let mut last_resort = false;
        while !open.is_empty() {
            let before = open.len();
            open.retain(|&index| {
                let process = self.seen[index].process;
                let verdict = self
                    .by_descent(&process)
                    .or_else(|| self.by_tag(index, table))
                    .or_else(|| self.by_old_session(&process))
                    .or_else(|| last_resort.then(|| self.by_group(&process))?);
                self.seen[index].verdict = verdict;
                if verdict == Some(Member) {
                    self.admit(index, &held);
                }
                verdict.is_none()
            });
            let stuck = open.len() == before;
            if stuck && last_resort {
                return;
            }
            last_resort = stuck;
        }
    }

    fn by_descent(&self, process: &Sighting) -> Option<Verdict> {
        let Sighting {
            info, id, creator, ..
        } = *process;
        if Some(id) == self.origin.keeper {
            return Some(Keeper);
        } else if info.pid == self.origin.root && self.origin.lost_root.is_none_or(|it| id <= it) {
            return Some(Member);
        } else if id < self.origin.floor {
            return Some(Stranger);
        }
        // Nothing can join a session, so all who are in one descend from the process that made it.
        let mut lineage = creator.into_iter().flatten().chain([id]);
        if self.made.contains(info.session) || lineage.any(|id| self.is_ours(id)) {
            return Some(Member);
        }
        match find(&self.seen, info.parent).filter(|it| !process.orphan && it.process.id < id) {
            Some(parent) => parent
                .verdict
                .map(|it| if it == Keeper { Member } else { it }),
            None => self.through(creator[0]?),
        }
    }

    /// Only for orphans: a server outside the tree may pass a client's tag on to its own children.
    fn by_tag(&mut self, index: usize, table: &mut impl Table) -> Option<Verdict> {
        let Entry { process, tag, .. } = &mut self.seen[index];
        match process
            .orphan
            .then(|| *tag.get_or_insert_with(|| table.tag(process)))?
        {
            // The keeper of an inner tree is a member, so its tag is as good as ours.
            Tag::Keeper(keeper) => self.through(keeper),
            Tag::Foreign => Some(Stranger),
            Tag::Unknown => None,
        }
    }

    /// A member is in the owner's session, or in one that is younger than the keeper.
    fn by_old_session(&self, Sighting { info, .. }: &Sighting) -> Option<Verdict> {
        let Origin { floor, home, .. } = self.origin;
        let elder = |other: &Sighting| other.id < floor && other.info.session == info.session;
        let away = home != 0 && info.session != 0 && info.session != home;
        (away && self.judged(Some(Stranger)).any(elder)).then_some(Stranger)
    }

    /// A stranger can join a group, as a sibling tree does with `process_group=`. So a group
    /// counts only for an orphan, and only while no stranger is known to be in it. Where
    /// keepers are being killed, that sibling's root may be an orphan too.
    fn by_group(&self, Sighting { info, orphan, .. }: &Sighting) -> Option<Verdict> {
        let shared = || {
            self.judged(Some(Stranger))
                .any(|other| other.info.group == info.group)
        };
        let counts = *orphan && self.origin.lost_root.is_none();
        (counts && self.made.contains(info.group) && !shared()).then_some(Member)
    }

    /// The verdict on whatever descends from the process with this id.
    fn through(&self, forebear: Id) -> Option<Verdict> {
        if self.is_ours(forebear) {
            return Some(Member);
        }
        let is_it = |entry: &Entry| entry.process.id == forebear && entry.verdict == Some(Stranger);
        let stranger =
            forebear < self.origin.floor || self.seen.iter().chain(&self.earlier).any(is_it);
        stranger.then_some(Stranger)
    }

    /// A pid is not given out while a session or group has it. So one with a member's pid is that
    /// member's own, and one that was `held` and still has a member in it is still the same one.
    fn admit(&mut self, index: usize, held: &Set<Pid>) {
        let Sighting {
            info, id, alias, ..
        } = self.seen[index].process;
        let within = [info.group, info.session]
            .into_iter()
            .filter(|&id| held.contains(id));
        for made in within.chain([info.pid]) {
            self.made.insert(made);
        }
        if self.memory[0].len() >= MEMORY + 2 * self.seen.len() {
            self.memory[1] = take(&mut self.memory[0]);
        }
        for name in alias.into_iter().chain([id]) {
            self.memory[0].insert(name);
        }
    }

    fn is_ours(&self, id: Id) -> bool {
        Some(id) == self.origin.keeper || self.memory.iter().any(|ids| ids.contains(id))
    }

    fn judged(&self, verdict: Option<Verdict>) -> impl Iterator<Item = &Sighting> {
        let entries = self
            .seen
            .iter()
            .filter(move |entry| entry.verdict == verdict);
        entries.map(|entry| &entry.process)
    }
}
