//! The owner's handle on a tree, shared by threads and event loops.
//!
//! Whoever waits for a tree also drives its backend, so the usual case needs no other thread.
//! The reactor drives the trees that nobody waits for in that way.
//!
//! The backend makes system calls, so it has a lock of its own. The lock on what is known of the
//! tree is only held to copy values: reading it, or giving an order, never waits for the backend.

pub mod news;
mod orders;
mod status;
mod waiter;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError, Weak};
use std::time::{Duration, Instant};

pub use orders::{Signalling, Ticket};
use proctree_core::{Cause, Notice, Order, Pid};
use proctree_platform::{Alarm, Backend, Interest, Os, PerProcess, Platform};
use proctree_platform::{Ready, TREE, Waitable, Worker, lock};
pub use status::{Answer, Status, TreeGoal};
use waiter::Bells;

use crate::options::Options;
use crate::report::{Report, Warning};
use crate::stop::{StopRequest, Stoppable};
use crate::waiting::{Condition, Listeners, Subject, next_id};

/// The longest sleep of a thread that has no bell. A bell costs a descriptor, so a tree that has
/// one waiter gets one only when it is this old.
const NAP: Duration = Duration::from_millis(10);

static UNFINISHED: PerProcess<Mutex<BTreeMap<u64, Arc<Tree>>>> = PerProcess::new();

/// `None` once the backend has finished.
type Driver = Option<Box<dyn Backend>>;

/// What a tree knows of the call that started it.
pub(crate) struct Caller {
    /// Its thread waits for the tree from its start to its end.
    pub attended: bool,
    /// It returns only after that end, with the warnings.
    pub awaits_end: bool,
    /// Its command, if a stop of its leftovers calls for a warning.
    pub command: Option<String>,
}

/// A root and all that descends from it. In a forked copy of the owner, it must not be touched.
pub struct Tree {
    /// What it was launched with.
    pub options: Options,
    /// The root began in the owner's process group.
    shares_group: bool,
    caller: Caller,
    /// When it was started.
    pub(crate) began: Instant,
    id: u64,
    this: Weak<Self>,
    driver: Mutex<Driver>,
    state: Mutex<State>,
    listeners: Listeners,
    bells: Bells,
}

struct State {
    status: Status,
    /// The orders that the backend has yet to get.
    orders: Vec<Order>,
    /// What the backend waits for, and until when.
    source: Option<Waitable>,
    due: Option<Instant>,
    /// Driving the backend takes only a few system calls, since a keeper does the work.
    autonomous: bool,
    /// Driving it may take seconds.
    may_wait: bool,
    /// There is work for whoever holds the backend.
    pending: bool,
    with_reactor: bool,
    /// A finished backend whose root stays a zombie until `collect`, for `os.waitpid` to find.
    remains: Option<Box<dyn Backend>>,
    collected: bool,
    has_warned_of_leftovers: bool,
}

impl Tree {
    pub(crate) fn new(
        backend: Box<dyn Backend>,
        root: Option<Pid>,
        shares_group: bool,
        options: Options,
        caller: Caller,
    ) -> Arc<Self> {
        let (began, wakeup) = (Instant::now(), backend.wakeup());
        let tree = Arc::new_cyclic(|this| Self {
            options,
            shares_group,
            caller,
            began,
            id: next_id(),
            this: this.clone(),
            state: Mutex::new(State {
                status: Status::new(root, backend.guarantees()),
                orders: Vec::new(),
                source: wakeup.source,
                due: wakeup.wake_in.and_then(|it| began.checked_add(it)),
                autonomous: backend.is_autonomous(),
                may_wait: false,
                pending: false,
                with_reactor: false,
                remains: None,
                collected: false,
                has_warned_of_leftovers: false,
            }),
            driver: Mutex::new(Some(backend)),
            listeners: Listeners::default(),
            bells: Bells::default(),
        });
        lock(UNFINISHED.get()).insert(tree.id, tree.clone());
        if !tree.is_autonomous() {
            tree.change(|_| ());
        }
        tree
    }

    /// This process's trees that may still hold a process.
    pub(crate) fn unfinished() -> Vec<Arc<Self>> {
        lock(UNFINISHED.get()).values().cloned().collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Reads what is known so far.
    pub fn read<T>(&self, read: impl FnOnce(&Status) -> T) -> T {
        read(&self.state().status)
    }

    /// The root's exit code, for the caller. Once it has been given, the root may be reaped.
    pub fn collect(&self) -> Option<i64> {
        let mut state = self.state();
        let status = state.status.exit?;
        state.collected = true;
        let _remains = state.remains.take();
        drop(state);
        Some(Os::returncode(status))
    }

    /// Whether [`advance`](Self::advance) takes only a few system calls.
    pub fn is_autonomous(&self) -> bool {
        self.state().autonomous
    }

    /// Takes in the news, without waiting for any.
    pub fn advance(&self) {
        self.drive(lock(&self.driver), true);
    }

    /// Has the reactor drive the tree from now on.
    pub fn leave_to_reactor(&self) {
        if !self.state().with_reactor {
            self.change(|state| state.with_reactor = true);
        }
    }

    /// Has the other threads that wait for it look again.
    pub(crate) fn wake_waiters(&self) {
        self.bells.ring();
    }

    fn tell(&self) {
        self.wake_waiters();
        self.listeners.tell();
    }

    /// Changes the state, and has the backend act on that: now, or as soon as it is free.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let result = change(&mut state);
        state.pending = true;
        drop(state);
        self.act_if_free();
        result
    }

    /// Leaves a backend that may wait to a thread that may too. Returns whether it has.
    fn hand_off(&self) -> bool {
        static WORKER: PerProcess<Mutex<Option<Worker>>> = PerProcess::new();
        let Some(this) = self.this.upgrade().filter(|_| self.state().may_wait) else {
            return false;
        };
        let mut worker = lock(WORKER.get());
        *worker = (worker.take()).or_else(|| Worker::start("proctree-rescue").ok());
        let run = |worker: &Worker| {
            Os::forget(self.id);
            worker.run(move || this.advance());
        };
        worker.as_ref().map(run).is_some()
    }

    fn act_if_free(&self) {
        if self.hand_off() {
            return;
        }
        match self.driver.try_lock() {
            Ok(driver) => self.drive(driver, false),
            Err(TryLockError::Poisoned(driver)) => self.drive(driver.into_inner(), false),
            Err(TryLockError::WouldBlock) => {}
        }
    }

    /// Passes the orders on, takes in what the backend says, and tells all who wait.
    fn drive(&self, mut driver: MutexGuard<Driver>, advance: bool) {
        let mut state = self.state();
        state.pending = false;
        let orders = std::mem::take(&mut state.orders);
        drop(state);
        let Some(backend) = driver.as_mut() else {
            return;
        };
        let mut notices = Vec::new();
        for order in orders {
            backend.obey(order, &mut |notice| notices.push(notice));
        }
        if advance {
            backend.advance(&mut |notice| notices.push(notice));
        }
        let changed = self.absorb(&mut driver, notices, advance);
        drop(driver);
        if self.state().pending {
            self.act_if_free();
        }
        if changed {
            self.tell();
        }
    }

    /// Notes what the tree waits for now, and returns whether its status has changed.
    fn absorb(&self, driver: &mut Driver, notices: Vec<Notice>, advanced: bool) -> bool {
        let Some(backend) = driver.as_ref() else {
            return false;
        };
        let (guarantees, autonomous) = (backend.guarantees(), backend.is_autonomous());
        let may_wait = backend.may_wait();
        let finished = driver.take_if(|backend| backend.is_finished());
        let mut wakeup = driver.as_ref().map(|it| it.wakeup()).unwrap_or_default();
        // Its descriptors are closed before anyone hears of the end.
        let remains = finished.and_then(|backend| {
            self.state().source = None;
            if self.state().with_reactor {
                Os::forget(self.id);
            }
            lock(UNFINISHED.get()).remove(&self.id);
            backend.holds_root().then_some(backend)
        });
        let remains = remains.filter(|_| !self.state().collected);

        let state = &mut *self.state();
        let status = &mut state.status;
        (status.guarantees, state.autonomous) = (guarantees, autonomous);
        state.may_wait = may_wait && driver.is_some();
        let has_news = !notices.is_empty();
        for notice in notices {
            status.absorb(notice);
            if let Notice::Ended(_) = notice {
                self.note_stop(status);
            }
        }
        if driver.is_none() {
            (status.empty, state.remains, state.due) = (true, remains, None);
            return true;
        }
        // An attending thread may be kept from a deadline by the GIL.
        state.with_reactor |= !autonomous && (!self.caller.attended || wakeup.wake_in.is_some());
        // Whoever has seen the end need never look again, and a keeper must be reaped.
        state.with_reactor |= status.empty || !self.caller.attended && status.exit.is_some();
        let now = Instant::now();
        let (ticked, next_tick) = status.tick(now);
        wakeup.wake_in = wakeup.wake_in.into_iter().chain(next_tick).min();
        let due = wakeup.wake_in.and_then(|it| now.checked_add(it));
        state.due = due.into_iter().chain(state.due.filter(|_| !advanced)).min();
        state.source.clone_from(&wakeup.source);
        if let Some(this) = self.this.upgrade().filter(|_| state.with_reactor) {
            Os::watch(self.id, this, &wakeup.into());
        }
        has_news || ticked
    }

    fn note_stop(&self, status: &Status) {
        let Some(report) = status
            .report
            .as_ref()
            .filter(|it| it.attempted || !it.clean)
        else {
            return;
        };
        let is_untold =
            status.stopped_leftovers() && (!self.caller.awaits_end || status.is_abandoned);
        let stop = (
            status.start.and_then(Result::ok),
            status.stop_cause(),
            report.clone(),
        );
        news::record(stop, self.this.upgrade().filter(|_| is_untold));
    }

    /// Takes in the end of a tree that nothing drives, if it has come.
    fn take_last_words(&self) {
        if !(self.caller.attended || self.state().with_reactor)
            && let Ok(mut driver) = self.driver.try_lock()
        {
            let has_exited = driver.as_mut().is_some_and(|it| it.has_exited());
            self.drive(driver, has_exited);
        }
    }

    /// The owner is exiting.
    pub(crate) fn abandon(&self) {
        let status = &mut self.state().status;
        status.is_abandoned = status.motive.is_none();
    }

    fn wait_until(&self, reached: impl Fn(&Status) -> bool, limit: Duration) -> bool {
        let reached = || self.read(&reached);
        reached() || self.drive_until(|_| Interest::default(), reached, limit)
    }

    /// Drives the tree in this thread until `reached`, for at most `limit`, and a job's streams
    /// along with it: `serve` gets those that are ready, and says what they wait for next. A signal
    /// may end this early.
    pub(crate) fn drive_until(
        &self,
        serve: impl Fn(Ready) -> Interest,
        reached: impl Fn() -> bool,
        limit: Duration,
    ) -> bool {
        let mut now = Instant::now();
        let (until, mut waiter) = (now + limit, None);
        let (mut ready, mut is_late) = ([false; 4], false);
        loop {
            let state = self.state();
            let needs_bell = state.with_reactor || now >= self.began + NAP;
            let is_due = ready[TREE] || state.due.is_some_and(|due| due <= now);
            drop(state);
            if needs_bell && waiter.is_none() && now < until {
                waiter = self.bells.add();
            }
            if is_due {
                self.advance();
            }
            let mut interest = serve(ready);
            let is_reached = reached();
            if is_reached || is_late {
                return is_reached;
            }
            let state = self.state();
            let nap = waiter.is_none().then(|| now + NAP);
            let next = [state.due, nap].into_iter().flatten().fold(until, Ord::min);
            let left = next.saturating_duration_since(Instant::now());
            interest.wake_in = Some(interest.wake_in.map_or(left, |it| it.min(left)));
            interest.sources[TREE].clone_from(&state.source);
            let is_overtaken = state.with_reactor && !needs_bell;
            drop(state);
            if !is_overtaken {
                match Os::sleep(&interest, waiter.as_ref().map(|it| &it.bell)) {
                    Some(woken) => ready = woken,
                    None => return false,
                }
                now = Instant::now();
                is_late = now >= until;
            }
        }
    }
}

impl Alarm for Tree {
    fn wake(self: Arc<Self>, _ready: Ready) {
        if !self.hand_off() {
            self.advance();
        }
    }
}

impl Subject for Tree {
    type Goal = TreeGoal;

    fn has_reached(&self, goal: TreeGoal) -> bool {
        self.read(|status| status.has_reached(goal))
    }

    fn wait(&self, goal: TreeGoal, limit: Duration) -> bool {
        self.wait_until(|status| status.has_reached(goal), limit)
    }

    fn listeners(&self) -> &Listeners {
        &self.listeners
    }

    fn run_unattended(&self) -> io::Result<()> {
        if !self.state().with_reactor {
            Os::start_reactor()?;
            self.leave_to_reactor();
        }
        Ok(())
    }
}

impl Stoppable for Tree {
    fn stop(&self, request: StopRequest) {
        self.stop_because(Cause::Order, request);
    }

    fn stopped(self: Arc<Self>) -> Box<dyn Condition> {
        self.at(TreeGoal::Stopped)
    }

    fn report(&self) -> Option<Report> {
        self.read(|status| status.report.clone())
    }

    fn warnings(&self) -> Vec<Warning> {
        let state = &mut *self.state();
        let Some(report) = &state.status.report else {
            return Vec::new();
        };
        // It may have been a wanted daemon, such as `git gc` or an ssh master.
        let is_due = |_: &&str| {
            state.status.stopped_leftovers()
                && !std::mem::replace(&mut state.has_warned_of_leftovers, true)
        };
        let command = self.caller.command.as_deref().filter(is_due);
        let leftovers = command.and_then(|it| report.leftover_warning(it));
        Vec::from_iter(report.survivor_warning().into_iter().chain(leftovers))
    }
}
