//! Tells an event loop which subjects have changed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use proctree_platform::{Alarm, Doorbell, Os, Platform, Ready, Ring, lock};

use crate::waiting::{Listener, next_id, wake_in};

/// How soon to ring again if the system has refused it.
const RETRY: Duration = Duration::from_millis(5);

/// A queue of tokens, and a socket that is readable when the queue may hold some.
pub struct Inbox(u64, Mutex<Queue>);

struct Queue {
    tokens: Vec<u64>,
    doorbell: Option<Doorbell>,
}

impl Inbox {
    /// An empty queue.
    pub fn new(doorbell: Doorbell) -> Self {
        let (tokens, doorbell) = (Vec::new(), Some(doorbell));
        Self(next_id(), Mutex::new(Queue { tokens, doorbell }))
    }

    /// Empties the queue. Read the socket first, or a ring may be lost.
    pub fn take(&self) -> Vec<u64> {
        std::mem::take(&mut lock(&self.1).tokens)
    }

    /// Closes the socket. Later posts are dropped.
    pub fn close(&self) {
        lock(&self.1).doorbell = None;
    }

    fn ring(self: &Arc<Self>, queue: &Queue) {
        if queue.doorbell.as_ref().is_some_and(|it| !it.ring()) {
            wake_in(self.0, self.clone(), RETRY);
        }
    }
}

impl Listener for Inbox {
    /// Queues `token`. Only the first token since the last `take` rings.
    fn post(self: Arc<Self>, token: u64) {
        let mut queue = lock(&self.1);
        if queue.tokens.is_empty() {
            self.ring(&queue);
        }
        if queue.doorbell.is_some() && queue.tokens.last() != Some(&token) {
            queue.tokens.push(token);
        }
    }
}

impl Alarm for Inbox {
    fn wake(self: Arc<Self>, _ready: Ready) {
        Os::forget(self.0);
        self.ring(&lock(&self.1));
    }
}
