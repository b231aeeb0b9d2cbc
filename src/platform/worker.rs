//! A thread for the work that has to wait, which the reactor must not do.

use std::io;
use std::sync::mpsc::{self, Sender};

use crate::{Os, Platform};

/// Does its tasks in order. The thread ends with the last copy of this value.
#[derive(Clone)]
pub struct Worker(Sender<Box<dyn FnOnce() + Send>>);

impl Worker {
    /// The thread inherits this one's own state, such as its processors and its priority.
    pub fn start(name: &str) -> io::Result<Self> {
        let (sender, tasks) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        Os::start_thread(name, move || tasks.into_iter().for_each(|task| task()))?;
        Ok(Self(sender))
    }

    /// Queues `task`, without waiting for it.
    pub fn run(&self, task: impl FnOnce() + Send + 'static) {
        let _ = self.0.send(Box::new(task));
    }
}
