//! When to look: on demand, when a member forks, and when the last known member has exited.

use alloc::vec::Vec;
use core::mem::take;
use core::time::Duration;

use super::set::Set;
use super::tracker::Tracker;
use super::{ExitNotice, Host, Id, Origin, Sighting, Tag};
use crate::{Delivery, Gauge, Member, Members, Pid, Reach, Reaped, Rusage, Signal, Usage};

/// Bounds the rounds of one freeze, since a member of another user goes on forking.
const FREEZES: usize = 16;

/// For this long after a whole look, one that a fork calls for does not read strangers again.
const RECENT: Duration = Duration::from_millis(100);

/// Where no event tells of an exit, the pause between questions doubles from one to the other.
const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LAST_PAUSE: Duration = Duration::from_millis(100);

/// How often to ask about a root that has lost its keeper, since it is not our child.
const ROOT_PAUSE: Duration = Duration::from_millis(5);

/// How long a doubt may put off the end. A process hides its tag while it executes or exits.
const BENEFIT_OF_DOUBT: Duration = Duration::from_millis(250);

/// The members of a tree whose keeper adopts no orphans, or is dead.
pub struct Tracked<H> {
    host: H,
    tracker: Tracker,
    root: Pid,
    keeper_is_lost: bool,
    root_exited: bool,
    empty: bool,
    /// The members of the last look, oldest first, less some that have exited since.
    living: Vec<Sighting>,
    /// The members that the host has been asked to follow.
    followed: Set<Id>,
    /// A member may have forked before it was followed.
    behind: bool,
    /// A freeze has just looked, so the listing for its kill need not.
    frozen: bool,
    looked_at: Duration,
    /// Since when there has been no member, and no proof of that.
    doubted_at: Option<Duration>,
    pause: Option<Duration>,
    usage: Usage,
    /// The root's figure, once the tree is empty.
    max_rss: Option<u64>,
    root_rusage: Option<Rusage>,
    /// A member may have outlived its parent, and then its figure goes to a stranger.
    had_orphans: bool,
}

impl<H: Host> Tracked<H> {
    /// Takes charge of a tree whose root has just started.
    pub fn new(host: H, origin: Origin) -> Self {
        Self {
            host,
            tracker: Tracker::new(origin),
            root: origin.root,
            keeper_is_lost: origin.lost_root.is_some(),
            root_exited: false,
            empty: false,
            living: Vec::new(),
            followed: Set::default(),
            behind: false,
            frozen: false,
            looked_at: Duration::ZERO,
            doubted_at: None,
            pause: None,
            usage: Usage::default(),
            max_rss: None,
            root_rusage: None,
            had_orphans: false,
        }
    }

    #[cfg(test)]
    pub(super) fn host(&mut self) -> &mut H {
        &mut self.host
    }

    fn look(&mut self, again: bool) {
        if !again {
            self.looked_at = self.host.now();
        }
        self.tracker.look(&mut self.host, again);
        let usage = self.tracker.usage(&mut self.host);
        self.count(usage);
        self.living.clear();
        self.living.extend(self.tracker.members());
        self.living.sort_unstable_by_key(|member| member.id);

        let followed = take(&mut self.followed);
        self.behind = false;
        for member in &self.living {
            self.had_orphans |= member.orphan || self.root_exited;
            self.followed.insert(member.id);
            self.behind |= !followed.contains(member.id) && self.host.follow(&member.info);
        }
    }

    /// Each count may leave something out, so the greatest is the best.
    fn count(&mut self, usage: Usage) {
        self.usage.user = self.usage.user.max(usage.user);
        self.usage.system = self.usage.system.max(usage.system);
    }

    /// Watches one known member, if any is left. The tree cannot be empty before that one exits.
    fn watch_one(&mut self, reaped: &mut Reaped) -> bool {
        while let Some(member) = self.living.last() {
            match self.host.watch(&member.info) {
                ExitNotice::Exited => (reaped.any, self.pause, _) = (true, None, self.living.pop()),
                watch => {
                    let longer = self
                        .pause
                        .map_or(FIRST_PAUSE, |pause| LAST_PAUSE.min(pause * 2));
                    self.pause = (watch == ExitNotice::Blind).then_some(longer);
                    return true;
                }
            }
        }
        false
    }

    /// Looks, and returns whether to take the tree for empty.
    fn look_for_the_end(&mut self) -> bool {
        self.look(false);
        if !self.living.is_empty() {
            self.doubted_at = None;
            return false;
        }
        let doubted = self.looked_at - *self.doubted_at.get_or_insert(self.looked_at);
        self.pause = Some((doubted / 2).max(FIRST_PAUSE));
        self.tracker.is_surely_empty() || doubted >= BENEFIT_OF_DOUBT
    }

    /// An inner tree's orphan is still its own keeper's to ask.
    fn is_nested(&mut self, orphan: &Sighting, keepers: &[Id]) -> bool {
        !keepers.is_empty()
            && matches!(self.host.tag(orphan), Tag::Keeper(id) if keepers.contains(&id))
    }
}

impl<H: Host> Members for Tracked<H> {
    fn now(&self) -> Duration {
        self.host.now()
    }

    fn reap(&mut self) -> Reaped {
        let mut reaped = Reaped::default();
        if self.empty {
            return Reaped {
                empty: true,
                ..reaped
            };
        }
        if self.host.stirred() || self.behind {
            self.look(self.host.now() < self.looked_at + RECENT);
        }
        if !self.root_exited
            && let Some((status, rusage)) = self.host.root_exit()
        {
            (self.root_exited, reaped.any, reaped.root) = (true, true, Some(status));
            self.root_rusage = Some(rusage);
            self.count(Usage::new(rusage.user, rusage.system));
        }
        if self.root_exited && !self.watch_one(&mut reaped) {
            self.empty = self.look_for_the_end();
            if self.empty {
                self.max_rss = self.host.finish();
            }
            self.watch_one(&mut reaped);
        }
        Reaped {
            empty: self.empty,
            ..reaped
        }
    }

    fn list(&mut self, reach: Reach) -> Vec<Member> {
        if self.empty || reach == Reach::Missed {
            return Vec::new();
        }
        if !take(&mut self.frozen) {
            self.look(false);
        }
        let keepers = self.living.iter().filter(|member| member.info.is_keeper());
        let keepers: Vec<Id> = keepers.map(|keeper| keeper.id).collect();
        let mut places: Vec<(Pid, usize)> =
            self.living.iter().map(|it| it.info.pid).zip(0..).collect();
        places.sort_unstable();

        let mut members: Vec<Member> = Vec::with_capacity(places.len());
        for index in 0..self.living.len() {
            let process = self.living[index];
            let parent = places.binary_search_by_key(&process.info.parent, |&(pid, _)| pid);
            members.push(
                match parent.ok().and_then(|found| members.get(places[found].1)) {
                    Some(parent) => parent.child(process.info),
                    None => Member {
                        nested: process.info.pid != self.root && self.is_nested(&process, &keepers),
                        ..Member::orphan(process.info)
                    },
                },
            );
        }
        members
    }

    /// Suspends each member, and looks again until no new one appears. A frozen tree cannot outrun
    /// its kill, and no parent in it can exit and leave a child that nothing leads to.
    fn freeze(&mut self) {
        let mut suspended = Set::default();
        for round in 0..FREEZES {
            self.look(round > 0);
            let before = suspended.len();
            for member in self
                .living
                .iter()
                .filter(|member| suspended.insert(member.id))
            {
                self.host.suspend(&member.info);
            }
            if suspended.len() == before {
                break;
            }
        }
        self.frozen = true;
    }

    fn signal(&mut self, member: &Member, signal: Signal) -> Delivery {
        self.had_orphans |= member.info.pid != self.root;
        // Its exit is worth asking about soon.
        self.pause = self.pause.and(Some(FIRST_PAUSE));
        self.host.signal(&member.info, signal)
    }

    fn root_rusage(&self) -> Option<Rusage> {
        self.root_rusage
    }

    fn signal_root(&mut self, signal: Signal) -> Delivery {
        if self.root_exited {
            Delivery::Gone
        } else {
            self.host.signal_root(signal)
        }
    }

    fn usage(&mut self) -> Usage {
        self.usage
    }

    fn max_rss(&mut self, living: &[Member]) -> Option<u64> {
        match self.root_exited {
            _ if self.had_orphans => None,
            true => self.max_rss,
            false => living.iter().try_fold(None, |most, member| {
                Some(most.max(Some(self.host.gauge()?.max_rss(&member.info)?)))
            })?,
        }
    }

    fn times_root(&self) -> bool {
        !self.keeper_is_lost
    }

    fn gauge(&self) -> Option<&dyn Gauge> {
        self.host.gauge()
    }

    fn may_have_lost(&mut self) -> bool {
        // A member may have dropped its tag and lost its parent while the keeper still adopted it.
        self.keeper_is_lost || !self.tracker.is_surely_empty() || self.host.hides_processes()
    }

    fn look_again_in(&self) -> Option<Duration> {
        let unwatched = self.root_exited && self.living.is_empty();
        match self.pause {
            _ if self.behind => Some(FIRST_PAUSE),
            None if unwatched => Some(FIRST_PAUSE),
            None if self.keeper_is_lost => Some(ROOT_PAUSE),
            pause => pause,
        }
    }
}
