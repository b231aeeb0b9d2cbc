//! The one native thread. It drives the trees and jobs that no other thread waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::bell::Doorbell;
use super::descriptor::{CheckedFd, Waitable};
use super::fork::PerProcess;
use super::system::{self, Poller};
use super::thread::start_thread;
use crate::{Alarm, Interest, Ready, Ring, lock};

/// How often to look when the system cannot wake us.
const BLIND: Duration = Duration::from_millis(20);
/// After work the thread looks again this soon, so that a new tree's first alarm need not wake it.
const DOZE: Duration = Duration::from_millis(900);
/// Before Linux 5.11, epoll takes no timeout of 25 days or more.
const LONGEST: Duration = Duration::from_secs(3600);
/// A key is an id and a place in its interest. This one is the doorbell's.
const RUNG: u64 = u64::MAX;
const PLACES: u64 = 4;

static STATE: PerProcess<Mutex<State>> = PerProcess::new();

#[derive(Default)]
struct State {
    reactor: Option<&'static Reactor>,
    watched: BTreeMap<u64, Watched>,
    timers: BTreeSet<(Instant, u64)>,
    /// When the thread will wake by itself, if it ever will.
    asleep_until: Option<Instant>,
    /// It is awake, and has just checked its descriptors.
    is_checked: bool,
}

struct Watched {
    alarm: Arc<dyn Alarm>,
    /// What the poller has for it.
    sources: [Option<Waitable>; 4],
    due: Option<Instant>,
}

/// One thread's descriptors. They are never closed, since the host may have reused their numbers.
struct Reactor {
    poller: Poller,
    doorbell: Doorbell,
    /// The doorbell's other end. If the host has closed this, it has closed the poller too.
    heard: CheckedFd,
}

impl State {
    fn reactor(&mut self) -> io::Result<&'static Reactor> {
        if let Some(reactor) = self
            .reactor
            .filter(|it| self.is_checked || it.heard.get().is_some())
        {
            return Ok(reactor);
        }
        self.reactor = None;
        let (heard, rung) = system::socket_pair()?;
        let reactor = Reactor {
            doorbell: Doorbell(CheckedFd::new(rung)?),
            heard: CheckedFd::new(heard)?,
            poller: Poller::new()?,
        };
        let heard = reactor.heard.unchecked().ok_or(Errno::BADF)?;
        reactor.poller.add(heard, RUNG, false)?;
        let (give, take) = mpsc::channel();
        start_thread("proctree-events", move || _ = take.recv().map(run))?;
        let reactor = &*Box::leak(Box::new(reactor));
        let _ = give.send(reactor);
        // Each registers again when it is woken.
        let now = Instant::now();
        self.timers = self.watched.keys().map(|&id| (now, id)).collect();
        for watched in self.watched.values_mut() {
            (watched.sources, watched.due) = (Default::default(), Some(now));
        }
        Ok(*self.reactor.insert(reactor))
    }

    /// Returns whether all of `sources` will wake the thread.
    fn set_sources(&mut self, id: u64, sources: &[Option<Waitable>; 4]) -> bool {
        let address = |source: &Option<Waitable>| source.as_ref().map(Arc::as_ptr);
        let is_set = |it: &Watched| {
            it.sources
                .iter()
                .map(address)
                .eq(sources.iter().map(address))
        };
        if self.watched.get(&id).is_none_or(is_set) {
            return true;
        }
        let (Ok(Reactor { poller, .. }), Some(watched)) =
            (self.reactor(), self.watched.get_mut(&id))
        else {
            return false;
        };
        for (place, (old, new)) in (0..).zip(watched.sources.iter_mut().zip(sources)) {
            if address(old) != address(new) {
                let (key, writes) = (id * PLACES + place, place == 0);
                let add = |fd| poller.add(fd, key, writes).is_ok();
                if let Some(fd) = old.take().as_deref().and_then(CheckedFd::unchecked) {
                    poller.delete(fd, writes);
                }
                *old = new
                    .as_ref()
                    .filter(|it| it.unchecked().is_some_and(add))
                    .cloned();
            }
        }
        is_set(watched)
    }

    fn set_timer(&mut self, id: u64, due: Option<Instant>) {
        let Some(watched) = self.watched.get_mut(&id) else {
            return;
        };
        if let Some(old) = std::mem::replace(&mut watched.due, due) {
            self.timers.remove(&(old, id));
        }
        let Some(due) = due else { return };
        self.timers.insert((due, id));
        if self.asleep_until.is_none_or(|until| due < until)
            && self.reactor().is_ok_and(|it| it.doorbell.ring())
        {
            self.asleep_until = Some(due);
        }
    }

    /// The alarms that `keys` and the time call for.
    fn take_due(&mut self, keys: &mut Vec<u64>) -> Vec<(Arc<dyn Alarm>, Ready)> {
        let now = Instant::now();
        while let Some(&(_, id)) = self.timers.first().filter(|it| it.0 <= now) {
            self.timers.pop_first();
            keys.extend((0..PLACES).map(|place| id * PLACES + place));
        }
        (self.asleep_until, self.is_checked) = (Some(now), true);
        keys.sort_unstable();
        let due = |keys: &[u64]| {
            let id = keys[0] / PLACES;
            let ready = [0, 1, 2, 3].map(|place| keys.contains(&(id * PLACES + place)));
            Some((self.watched.get(&id)?.alarm.clone(), ready))
        };
        let by_id = keys.chunk_by(|one, other| one / PLACES == other / PLACES);
        by_id.filter_map(due).collect()
    }
}

pub fn start() -> io::Result<()> {
    lock(STATE.get()).reactor().map(drop)
}

/// If the thread cannot be started now, the alarm waits for a later attempt to succeed.
pub fn watch(id: u64, alarm: Arc<dyn Alarm>, interest: &Interest) {
    let mut state = lock(STATE.get());
    state.watched.entry(id).or_insert_with(|| Watched {
        alarm,
        sources: Default::default(),
        due: None,
    });
    let blind = (!state.set_sources(id, &interest.sources)).then_some(BLIND);
    let wake_in = interest.wake_in.into_iter().chain(blind).min();
    state.set_timer(id, wake_in.and_then(|it| Instant::now().checked_add(it)));
}

pub fn forget(id: u64) {
    let mut state = lock(STATE.get());
    state.set_sources(id, &Default::default());
    state.set_timer(id, None);
    let _last_reference = state.watched.remove(&id);
    drop(state);
}

fn run(reactor: &'static Reactor) {
    let mut keys = Vec::new();
    while let Some(heard) = reactor.heard.get() {
        if keys.contains(&RUNG) {
            let _ = rustix::io::read(heard, &mut [0; 64]);
        }
        let due = lock(STATE.get()).take_due(&mut keys);
        let doze = (!due.is_empty()).then(|| Instant::now() + DOZE);
        keys.clear();
        due.into_iter().for_each(|(alarm, ready)| alarm.wake(ready));

        let mut state = lock(STATE.get());
        let until = state.timers.first().map(|it| it.0).or(doze);
        (state.asleep_until, state.is_checked) = (until, false);
        drop(state);
        let limit = until.map(|until| until.saturating_duration_since(Instant::now()).min(LONGEST));
        if (reactor.poller.wait(&mut keys, limit)).is_err_and(|error| error != Errno::INTR) {
            std::thread::park_timeout(BLIND);
        }
    }
    // Hand it all to a new thread.
    let _ = start();
}
