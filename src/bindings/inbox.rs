//! Python's handle on an inbox.

use std::sync::Arc;

use proctree_engine as engine;
use proctree_platform::{Os, Platform};
use pyo3::prelude::*;

use crate::errors::io_error;
use crate::owned::Owned;

#[pyclass(frozen, module = "proctree_native._native")]
pub struct Inbox(pub Owned<Arc<engine::Inbox>>);

#[pymethods]
impl Inbox {
    #[new]
    fn new(socket: i64) -> PyResult<Self> {
        let doorbell = Os::doorbell(socket).map_err(io_error)?;
        // A loop relies on the reactor, so a failure to start that must come before any spawn.
        Os::start_reactor().map_err(io_error)?;
        Ok(Self(Owned::new(Some(Arc::new(engine::Inbox::new(
            doorbell,
        ))))))
    }

    fn take(&self) -> Vec<u64> {
        self.0.peek().map(|it| it.take()).unwrap_or_default()
    }

    fn close(&self) {
        self.0.peek().inspect(|inbox| inbox.close());
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.close();
    }
}
