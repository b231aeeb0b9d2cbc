//! The evidence for the "tracked" level on Linux, where a sandbox has refused the subreaper or
//! the keeper was killed.
//!
//! The tag is the root's hard `RLIMIT_LOCKS`. That limit has had no effect since Linux 2.4.25
//! (getrlimit(2)), every fork and exec inherits it, and only privilege can raise it. So an orphan
//! whose limit is above the tag is a stranger for certain. Where the limit cannot be set, the tag
//! is in the environment, as on macOS.
//!
//! Under a subreaper the tag is only a reserve, and must forbid the command nothing. So there it is
//! the soft limit alone.

use alloc::vec::Vec;
use core::time::Duration;

use proctree_core::tracked::{
    ExitNotice, Host, Id, Origin, Sighting, Table, Tag, Tracked, Unseen, tag,
};
use proctree_core::{Delivery, Gauge, Pid, ProcessInfo, Rusage, Signal};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, PidfdFlags, Resource, Rlimit};

use super::events::Watched;
use super::{ProcessGauge, kill, peek_exit, procfs, signal_process};
use crate::handshake::Trace;
use crate::os::{Limit, deliver, retry};

/// A pid fits in this many bits: `PID_MAX_LIMIT` is 2²².
const PID_BITS: u32 = 22;

fn id_of(info: &ProcessInfo) -> Id {
    id(info.birth, info.pid)
}

fn id(birth: u64, pid: Pid) -> Id {
    birth << PID_BITS | pid as Id
}

/// What carries a tree's tag.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Carrier {
    SoftLimit,
    HardLimit,
    Environment,
}

/// Nothing, if `/proc` is missing or is that of another pid namespace.
fn own_info() -> Option<ProcessInfo> {
    procfs::info(super::pid())
        .ok()
        .filter(|_| procfs::is_usable())
}

/// Whether a keeper could find its members by looking.
pub fn can_track() -> bool {
    own_info().is_some()
}

/// Tags a `root` that has yet to be let go. Returns the keeper's id, and whether that has to go into
/// its environment instead. This allocates nothing, so the child of a fork may call it.
pub(crate) fn tag_root(root: Pid) -> Option<(Id, bool)> {
    let keeper = id_of(&own_info()?);
    let limit = Some(tag::limit(keeper));
    let both = Rlimit {
        current: limit,
        maximum: limit,
    };
    let _ = process::prlimit(Some(process::Pid::from_raw(root)?), Resource::Locks, both);
    Some((keeper, lock_limit(root, Carrier::HardLimit) != limit))
}

/// Tags this process, the root of a subreaper, in one system call. The keeper's own birth would
/// take more to learn, so the tag has a time at which the `keeper` lived.
pub(crate) fn tag_self(keeper: Pid, alive_at: u64) {
    let swap = |limit| super::calls::swap_limit(Resource::Locks as u32, Some(&limit));
    let tag = tag::limit(id(alive_at, keeper));
    // A limit that the user has chosen is put back. An outer tree's tag is older, and so greater.
    if let Ok(old @ [soft, hard]) = swap([tag, u64::MAX])
        && (soft < tag / 2 || hard != u64::MAX)
    {
        let _ = swap(old);
    }
}

/// The id of the keeper that a soft limit names, as a sighting has it, while that keeper is there.
fn resolve(named: Id) -> Id {
    let is_it = |it: &ProcessInfo| it.is_keeper() && id_of(it) <= named;
    let keeper = procfs::info((named % (1 << PID_BITS)) as Pid);
    keeper.ok().filter(is_it).map_or(named, |it| id_of(&it))
}

/// No program's environment is hidden from its own user here, so the variable needs no double.
pub(crate) fn mark_self(_keeper: Id) {}

/// The `RLIMIT_LOCKS` of a process. Unlike prlimit(2), this file is open to every user.
fn lock_limit(pid: Pid, carrier: Carrier) -> Option<u64> {
    let file = procfs::open(pid, &[b"limits"]).ok()?;
    let mut text = [0; 2048];
    let count = retry_on_intr(|| rustix::io::read(&file, &mut text)).ok()?;
    let [soft, hard] = parse_lock_limit(text.get(..count)?)?;
    Some(if carrier == Carrier::SoftLimit {
        soft
    } else {
        hard
    })
}

/// Parses `/proc/PID/limits`.
pub fn parse_lock_limit(text: &[u8]) -> Option<Limit> {
    let mut lines = text.split(|&byte| byte == b'\n');
    let values = lines.find_map(|line| line.strip_prefix(b"Max file locks"))?;
    let mut words = str::from_utf8(values).ok()?.split_ascii_whitespace();
    let mut next = || match words.next()? {
        "unlimited" => Some(u64::MAX),
        number => number.parse().ok(),
    };
    Some([next()?, next()?])
}

/// Our ancestors: an orphan goes to the nearest of them that is a subreaper, or else to init.
fn ancestors() -> Vec<Pid> {
    // 0 stands for a parent outside our pid namespace.
    let mut found = Vec::from([0, 1]);
    // If one exits during the walk, the next walk goes past it.
    for _ in 0..4 {
        let mut next = Ok(super::parent());
        while let Ok(pid @ 2..) = next {
            found.push(pid);
            next = procfs::info(pid).map(|info| info.parent);
        }
        if next.is_ok() {
            break;
        }
    }
    found
}

pub(super) struct Linux<W = Watched> {
    origin: Origin,
    adopters: Vec<Pid>,
    carrier: Carrier,
    /// The id in the tree's own tag.
    named: Option<Id>,
    watched: W,
    gauge: ProcessGauge,
}

/// The members below `root`. `watched` is where the keeper's events look for one to wait on.
pub(super) fn track(owner: Pid, root: Pid, watched: Watched) -> Tracked<Linux> {
    // Without its own row, the keeper could never see a member.
    let own = retry(|| own_info().ok_or(Errno::NOENT)).ok();
    let origin = Origin {
        keeper: own.as_ref().map(id_of),
        // Pids may wrap around within one tick of the clock.
        floor: own.map_or(0, |own| own.birth << PID_BITS),
        root,
        lost_root: None,
        home: procfs::info(owner).map_or(0, |info| info.session),
    };
    let limit = lock_limit(root, Carrier::HardLimit);
    let carrier = match origin
        .keeper
        .is_some_and(|it| limit == Some(tag::limit(it)))
    {
        true => Carrier::HardLimit,
        false => Carrier::Environment,
    };
    Tracked::new(Linux::new(owner, origin, carrier, watched), origin)
}

/// The evidence for an owner whose keeper was killed.
pub fn evidence(trace: &Trace) -> (impl Table + Send + use<>, Origin) {
    let (Trace { root, born_by, .. }, owner) = (*trace, super::pid());
    let (named, carrier) = match trace.tracker {
        None => (id(born_by, trace.keeper), Carrier::SoftLimit),
        Some(id) if trace.in_environment => (id, Carrier::Environment),
        Some(id) => (id, Carrier::HardLimit),
    };
    let origin = Origin {
        // It still runs if it is only its shield that was killed.
        keeper: procfs::is_usable().then(|| resolve(named)),
        // An emulated kernel's `/proc` may follow another clock.
        floor: procfs::info(root).map_or(born_by, |it| it.birth.min(born_by)) << PID_BITS,
        root,
        lost_root: Some(id(born_by, root)),
        home: procfs::info(owner).map_or(0, |info| info.session),
    };
    let mut table = Linux::new(owner, origin, carrier, ());
    table.named = Some(named);
    (table, origin)
}

impl<W> Linux<W> {
    fn new(owner: Pid, origin: Origin, carrier: Carrier, watched: W) -> Self {
        let mut adopters = ancestors();
        adopters.extend(origin.lost_root.map(|_| owner));
        // The owner is seldom a subreaper, and without the limit all its children would be in doubt.
        adopters.retain(|&pid| carrier != Carrier::Environment || pid != owner || pid == 1);
        let root = Some(origin.root);
        Self {
            origin,
            adopters,
            carrier,
            named: origin.keeper,
            watched,
            gauge: ProcessGauge { root },
        }
    }
}

impl<W> Table for Linux<W> {
    fn pids(&mut self) -> Option<Vec<Pid>> {
        let mut pids = Vec::new();
        procfs::each_pid(1, |pid| pids.push(pid))
            .ok()
            .map(|()| pids)
    }

    /// `hidepid` hides other users' processes and undumpable ones, such as init.
    fn hides_processes(&mut self) -> bool {
        procfs::info(1).is_err()
    }

    fn sight(&mut self, pid: Pid) -> Result<Sighting, Unseen> {
        self.origin.keeper.ok_or(Unseen::Missed)?;
        let (info, usage) = procfs::stat(pid).map_err(|error| match error {
            Errno::PERM | Errno::ACCESS => Unseen::Hidden,
            _ => Unseen::Missed,
        })?;
        Ok(Sighting {
            info,
            id: id_of(&info),
            orphan: self.adopters.contains(&info.parent),
            usage,
            ..Sighting::default()
        })
    }

    fn tag(&mut self, orphan: &Sighting) -> Tag {
        if self.carrier != Carrier::Environment {
            let limit = lock_limit(orphan.info.pid, self.carrier);
            return match limit.map_or(Tag::Unknown, tag::in_limit) {
                tag if self.carrier == Carrier::HardLimit => tag,
                Tag::Keeper(id) if Some(id) == self.named => {
                    self.origin.keeper.map_or(Tag::Unknown, Tag::Keeper)
                }
                // A time to come is no tag, but a limit that someone has chosen.
                Tag::Keeper(id) if id >> PID_BITS > super::birth_now() => Tag::Foreign,
                Tag::Keeper(id) => Tag::Keeper(resolve(id)),
                tag => tag,
            };
        }
        let (file, mut text) = (procfs::open(orphan.info.pid, &[b"environ"]), Vec::new());
        let _ = file.and_then(|file| procfs::read_to_end(&file, &mut text));
        // An ancestor's child in the ancestor's own group is all but certainly no orphan: it is
        // what a server's next worker looks like.
        let ProcessInfo { parent, group, .. } = orphan.info;
        match tag::in_environment(&text) {
            Tag::Unknown if parent > 1 && super::group_of(parent) == Ok(group) => Tag::Foreign,
            tag => tag,
        }
    }
}

impl Host for Linux {
    fn now(&self) -> Duration {
        super::now()
    }

    fn signal(&mut self, info: &ProcessInfo, signal: Signal) -> Delivery {
        signal_process(info, signal, |_| true)
    }

    fn suspend(&mut self, info: &ProcessInfo) {
        if super::can_freeze() {
            self.signal(info, Signal::Plain(process::Signal::STOP.as_raw()));
        }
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
        self.watched.take();
        let exits = core::iter::from_fn(|| super::reap().ok()?);
        exits.map(|(_, exit)| exit.max_rss).max()?
    }

    fn watch(&mut self, info: &ProcessInfo) -> ExitNotice {
        self.watched.take();
        // The row is read after the pidfd is opened, so it vouches for the pidfd too.
        let open = |pid| process::pidfd_open(pid, PidfdFlags::empty()).ok();
        let pidfd = process::Pid::from_raw(info.pid).and_then(open);
        match procfs::info(info.pid) {
            Ok(now) if now.birth != info.birth || now.zombie => ExitNotice::Exited,
            Err(error) if procfs::is_absence(error) => ExitNotice::Exited,
            Ok(_) if pidfd.is_some() => {
                self.watched.replace(pidfd);
                ExitNotice::Armed
            }
            _ => ExitNotice::Blind,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_soft_limit_comes_before_the_hard() {
        let parse = |values| {
            parse_lock_limit(
                format!("Max processes 1 2\nMax file locks {values} locks\n").as_bytes(),
            )
        };
        assert_eq!(
            parse("   7    4611686018427387000"),
            Some([7, 4611686018427387000])
        );
        assert_eq!(parse("7 unlimited"), Some([7, u64::MAX]));
        assert_eq!(parse("7"), None);
    }
}
