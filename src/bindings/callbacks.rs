//! The few steps of a spawn that only Python can take. The package hands them over at its import.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use proctree_engine::news;
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::report;
use crate::stoppable::Stoppable;

static CALLBACKS: OnceLock<Py<PyAny>> = OnceLock::new();

pub fn set(callbacks: Py<PyAny>) {
    let _ = CALLBACKS.set(callbacks);
}

/// Calls a function of `_shared/callbacks.py`.
pub fn call<'py>(
    py: Python<'py>,
    name: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let missing = || PyRuntimeError::new_err("import proctree_native before its extension");
    (CALLBACKS.get().ok_or_else(missing)?.bind(py)).call_method1(name, arguments)
}

/// Warns that a tree is contained less well than is usual. If that raises, nothing is left running.
pub fn tell_shortfall(py: Python, subject: &Stoppable, level: &str, reason: &str) -> PyResult<()> {
    (call(py, "warn_of_shortfall", (level, reason)).map(drop))
        .or_else(|error| subject.hasten(py).and(Err(error)))
}

pub fn before_spawn(py: Python) -> PyResult<()> {
    static HAS_SPAWNED: AtomicBool = AtomicBool::new(false);
    if !HAS_SPAWNED.load(Relaxed) {
        call(py, "before_first_spawn", ())?;
        HAS_SPAWNED.store(true, Relaxed);
    }
    announce(py)
}

#[pyfunction]
pub fn log_stops(py: Python) -> PyResult<()> {
    let log =
        |(pid, cause, report)| call(py, "log_stop", (pid, cause, report::fields(py, &report)?));
    news::take_stops()
        .into_iter()
        .try_for_each(|it| log(it).map(drop))
}

#[pyfunction]
pub fn announce(py: Python) -> PyResult<()> {
    let mut warnings = news::take_warnings().into_iter();
    let warn = |it| call(py, "warn", (report::warnings(vec![it]),)).map(drop);
    // Where warnings are errors, each call raises one.
    (log_stops(py).and_then(|()| warnings.try_for_each(warn)))
        .inspect_err(|_| news::defer(warnings.collect()))
}
