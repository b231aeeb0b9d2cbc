//! What threads and event loops wait for, and how they hear of it.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use proctree_platform::{Alarm, Interest, Os, Platform, lock};

/// A tree, a job, a scope or a batch.
pub trait Subject: Send + Sync + 'static {
    /// What can be waited for in this kind of subject.
    type Goal: Copy + Send + Sync;

    /// Whether `goal` is known to be reached.
    fn has_reached(&self, goal: Self::Goal) -> bool;

    /// Who hears of its changes.
    fn listeners(&self) -> &Listeners;

    /// Waits for `goal`, for at most `limit`. A signal may end the wait early.
    fn wait(&self, goal: Self::Goal, limit: Duration) -> bool {
        (self.listeners()).wait_until(|| self.has_reached(goal), limit)
    }

    /// Makes it change with no thread waiting for it, as an event loop needs.
    fn run_unattended(&self) -> io::Result<()> {
        Ok(())
    }

    /// That it has reached `goal`.
    fn at(self: &Arc<Self>, goal: Self::Goal) -> Box<dyn Condition> {
        Box::new((self.clone(), goal))
    }
}

/// One goal of one subject.
pub trait Condition: Send + Sync {
    /// Whether it is known to hold.
    fn holds(&self) -> bool;

    /// As [`Subject::wait`].
    fn wait(&self, limit: Duration) -> bool;

    /// Has `token` posted to `listener` at every later change of the subject.
    fn subscribe(&self, listener: Arc<dyn Listener>, token: u64) -> io::Result<()>;

    /// Undoes that.
    fn unsubscribe(&self, listener: &dyn Listener, token: u64);
}

impl<S: Subject + ?Sized> Condition for (Arc<S>, S::Goal) {
    fn holds(&self) -> bool {
        self.0.has_reached(self.1)
    }

    fn wait(&self, limit: Duration) -> bool {
        self.0.wait(self.1, limit)
    }

    fn subscribe(&self, listener: Arc<dyn Listener>, token: u64) -> io::Result<()> {
        (self.0.run_unattended()).map(|()| self.0.listeners().add(listener, token))
    }

    fn unsubscribe(&self, listener: &dyn Listener, token: u64) {
        self.0.listeners().remove(listener, token);
    }
}

/// Hears of changes.
pub trait Listener: Send + Sync {
    /// Called on any thread, with no lock of the subject's held. It must not wait.
    fn post(self: Arc<Self>, token: u64);
}

/// The listeners of one subject, each with the token that it wants back, and its waiting threads.
#[derive(Default)]
pub struct Listeners {
    audience: Mutex<Audience>,
    changed: Condvar,
}

#[derive(Default)]
struct Audience {
    listeners: Vec<(Arc<dyn Listener>, u64)>,
    threads: usize,
    changes: u64,
}

impl Listeners {
    pub(crate) fn add(&self, listener: Arc<dyn Listener>, token: u64) {
        lock(&self.audience).listeners.push((listener, token));
    }

    pub(crate) fn remove(&self, listener: &dyn Listener, token: u64) {
        (lock(&self.audience).listeners)
            .retain(|it| !std::ptr::addr_eq(Arc::as_ptr(&it.0), listener) || it.1 != token);
    }

    pub(crate) fn tell(&self) {
        let mut audience = lock(&self.audience);
        audience.changes += 1;
        let (listeners, threads) = (audience.listeners.clone(), audience.threads);
        drop(audience);
        if threads > 0 {
            self.changed.notify_all();
        }
        for (listener, token) in listeners {
            listener.post(token);
        }
    }

    /// Sleeps from one change to the next until `reached`, for at most `limit`.
    pub(crate) fn wait_until(&self, reached: impl Fn() -> bool, limit: Duration) -> bool {
        let began = std::time::Instant::now();
        loop {
            let seen = lock(&self.audience).changes;
            let (is_reached, left) = (reached(), limit.saturating_sub(began.elapsed()));
            if is_reached || left.is_zero() {
                return is_reached;
            }
            let mut audience = lock(&self.audience);
            audience.threads += 1;
            let woken = (self.changed).wait_timeout_while(audience, left, |it| it.changes == seen);
            woken.unwrap_or_else(PoisonError::into_inner).0.threads -= 1;
        }
    }
}

/// One subject's changes can be another's.
impl Listener for Listeners {
    fn post(self: Arc<Self>, _token: u64) {
        self.tell();
    }
}

/// A number that this process has not used yet, to be known by to the reactor.
pub(crate) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// Has the reactor call `alarm` after `delay`.
pub(crate) fn wake_in(id: u64, alarm: Arc<dyn Alarm>, delay: Duration) {
    let interest = Interest {
        wake_in: Some(delay),
        ..Interest::default()
    };
    Os::watch(id, alarm, &interest);
}
