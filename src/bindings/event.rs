//! Python's handle on something to wait for.

use std::time::Duration;

use proctree_engine::Condition;
use pyo3::prelude::*;

use crate::errors::io_error;
use crate::inbox::Inbox;
use crate::owned::Owned;
use crate::values::{self, Given};
use crate::waiting::{detach, in_slices};

#[pyclass(frozen, module = "proctree_native._native")]
pub struct Event(Owned<Box<dyn Condition>>);

impl Event {
    /// A command that has not been started has no `condition`, and nothing to wait for.
    pub fn new(condition: Option<Box<dyn Condition>>) -> Self {
        Self(Owned::new(condition))
    }

    pub fn wait_for(&self, py: Python, timeout: Option<Duration>) -> PyResult<bool> {
        let step = |slice| {
            // A signal handler may have forked.
            let condition = self.0.get()?;
            Ok(detach(py, || condition.wait(slice)))
        };
        Ok(self.is_set()? || in_slices(py, timeout, step)?)
    }
}

#[pymethods]
impl Event {
    pub fn is_set(&self) -> PyResult<bool> {
        Ok(self.0.find()?.is_none_or(|it| it.holds()))
    }

    #[pyo3(signature = (timeout=None))]
    fn wait(&self, py: Python, timeout: Given) -> PyResult<bool> {
        self.wait_for(py, values::timeout(timeout)?)
    }

    fn subscribe(&self, inbox: &Inbox, token: u64) -> PyResult<()> {
        let (condition, inbox) = (self.0.find()?, inbox.0.get()?);
        (condition.map_or(Ok(()), |it| it.subscribe(inbox.clone(), token))).map_err(io_error)
    }

    fn unsubscribe(&self, inbox: &Inbox, token: u64) {
        if let Some((condition, inbox)) = self.0.peek().zip(inbox.0.peek()) {
            condition.unsubscribe(&**inbox, token);
        }
    }
}
