//! Pipes for an event loop, which on Windows cannot wait for one itself.

use std::sync::Arc;

use proctree_engine::Listener;
use proctree_platform::windows::{Reader, Writer};
use proctree_platform::{Os, Platform};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::io_error;
use crate::inbox::Inbox;

fn poster(inbox: &Inbox, token: u64) -> PyResult<impl Fn() + Send + 'static> {
    let inbox = Arc::clone(inbox.0.get()?);
    Ok(move || inbox.clone().post(token))
}

#[pyclass(frozen, module = "proctree_native._native")]
pub struct PipeReader(Reader);

#[pymethods]
impl PipeReader {
    #[new]
    fn new(handle: i64, inbox: &Inbox, token: u64) -> PyResult<Self> {
        let post = poster(inbox, token)?;
        let start = |source| Reader::start(source, post);
        Os::duplicate(handle)
            .and_then(start)
            .map(Self)
            .map_err(io_error)
    }

    fn take<'py>(&self, py: Python<'py>, flush: bool) -> (Bound<'py, PyBytes>, bool) {
        if flush {
            py.detach(|| self.0.flush());
        }
        let (bytes, ended) = self.0.take();
        (PyBytes::new(py, &bytes), ended)
    }

    fn close(&self, py: Python) {
        py.detach(|| self.0.close());
    }
}

#[pyclass(frozen, module = "proctree_native._native")]
pub struct PipeWriter(Writer);

#[pymethods]
impl PipeWriter {
    #[new]
    fn new(handle: i64, inbox: &Inbox, token: u64) -> PyResult<Self> {
        let post = poster(inbox, token)?;
        let start = |target| Writer::start(target, post);
        Os::duplicate(handle)
            .and_then(start)
            .map(Self)
            .map_err(io_error)
    }

    fn write(&self, data: &[u8]) -> PyResult<bool> {
        self.0.write(data).map_err(io_error)
    }

    #[getter]
    fn pending(&self) -> usize {
        self.0.pending()
    }

    #[getter]
    fn closed(&self) -> bool {
        self.0.is_closed()
    }

    #[getter]
    fn broken(&self) -> bool {
        self.0.is_broken()
    }

    fn finish(&self) {
        self.0.finish();
    }

    fn close(&self, py: Python) {
        py.detach(|| self.0.close());
    }
}
