//! The base class of whatever Python can stop.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use proctree_engine::{self as engine, StopRequest};
use proctree_platform::{Os, Platform};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};

use crate::cache::{Module, intern};
use crate::event::Event;
use crate::owned::Owned;
use crate::report;
use crate::values::{self, Given};
use crate::waiting::detach;

#[pyclass(frozen, subclass, weakref, module = "proctree_native._native")]
pub struct Stoppable {
    pub inner: Owned<Arc<dyn engine::Stoppable>>,
    /// What a listener has raised, and whether a caller has had that.
    failure: OnceLock<Py<PyAny>>,
    is_failure_told: AtomicBool,
}

impl Stoppable {
    pub fn new(inner: Option<Arc<dyn engine::Stoppable>>) -> PyClassInitializer<Self> {
        crate::system::guard_thread();
        PyClassInitializer::from(Self {
            inner: Owned::new(inner),
            failure: OnceLock::new(),
            is_failure_told: AtomicBool::new(false),
        })
    }

    pub fn as_scope(&self) -> PyResult<Option<Arc<engine::Scope>>> {
        let downcast = |it: Arc<dyn Any + Send + Sync>| it.downcast().ok();
        Ok(self.inner.find()?.and_then(|it| downcast(it.clone())))
    }

    pub fn has_untold_failure(&self) -> bool {
        self.failure.get().is_some() && !self.is_failure_told.load(Relaxed)
    }

    fn request(&self, py: Python, request: StopRequest) -> PyResult<()> {
        let inner = self.inner.find()?;
        detach(py, || inner.inspect(|it| it.stop(request)));
        Ok(())
    }

    /// Stops it because of `error`, and waits for the `end` of that, with no Python code that a
    /// Ctrl+C could cut short.
    pub fn abort_and_wait(&self, py: Python, error: Given, end: Option<Event>) -> PyResult<()> {
        self.abort(py, error)?;
        if self.inherited() {
            return Ok(());
        }
        let events = [end, Some(self.stopped()?)];
        let wait = || (events.iter().flatten()).try_for_each(|it| it.wait_for(py, None).map(drop));
        wait().or_else(|interruption| {
            self.hasten(py)?;
            wait().and(Err(interruption))
        })
    }
}

#[pymethods]
impl Stoppable {
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(self.failure.get())
    }

    #[getter]
    pub fn inherited(&self) -> bool {
        self.inner.is_inherited()
    }

    #[getter]
    fn stopped(&self) -> PyResult<Event> {
        Ok(Event::new(
            self.inner.find()?.map(|it| it.clone().stopped()),
        ))
    }

    #[pyo3(signature = (grace=None, signal=None, after_input=false))]
    fn stop(&self, py: Python, grace: Given, signal: Given, after_input: bool) -> PyResult<()> {
        let request = StopRequest {
            after_input,
            ..values::stop_request(grace, signal)?
        };
        self.request(py, request)
    }

    #[pyo3(signature = (error=None))]
    pub fn abort(&self, py: Python, error: Given) -> PyResult<()> {
        if self.inner.peek().is_none() {
            return Ok(());
        }
        let request = StopRequest {
            interrupts: interrupts(py, error),
            ..StopRequest::default()
        };
        self.request(py, request)
    }

    fn fail(&self, error: &Bound<PyAny>) -> PyResult<()> {
        let _ = self.failure.set(error.clone().unbind());
        self.abort(error.py(), Some(error))
    }

    #[getter]
    fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub fn take_failure(&self) -> Option<&Py<PyAny>> {
        (self.failure.get()).inspect(|_| self.is_failure_told.store(true, Relaxed))
    }

    fn pass_on_interrupt(&self, py: Python) -> PyResult<()> {
        let request = StopRequest {
            interrupts: 1,
            signal: Some(Os::INTERRUPT),
            ..StopRequest::default()
        };
        self.request(py, request)
    }

    pub fn hasten(&self, py: Python) -> PyResult<()> {
        if self.inherited() {
            return Ok(());
        }
        self.request(py, StopRequest::AT_ONCE)
    }

    fn report<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let report = self.inner.find()?.and_then(|it| it.report());
        report.map(|it| report::fields(py, &it)).transpose()
    }

    pub fn warnings(&self) -> Vec<(&'static str, String)> {
        report::warnings(
            self.inner
                .peek()
                .map(|it| it.warnings())
                .unwrap_or_default(),
        )
    }
}

/// How many Ctrl+Cs have led to `error`, through whatever was raised while handling them.
fn interrupts(py: Python, error: Given) -> u32 {
    const MOST: usize = 32;
    let mut related = Vec::from_iter(error.cloned());
    let mut next = 0;
    while let Some(error) = related.get(next).filter(|_| next < MOST) {
        let context = error.getattr(intern!(py, "__context__")).ok();
        let group = error.getattr(intern!(py, "exceptions")).ok();
        let group = group.and_then(|it| it.cast_into::<PyTuple>().ok());
        for other in context.into_iter().chain(group.into_iter().flatten()) {
            if related.len() < MOST && !related.iter().any(|it| it.is(&other)) {
                related.push(other);
            }
        }
        next += 1;
    }
    related.retain(|it| it.is_instance_of::<PyKeyboardInterrupt>());
    (related.len() as u32).max(runner_was_interrupted(py).unwrap_or(false).into())
}

/// `asyncio.run` turns a Ctrl+C into a cancellation. Only the runner behind its handler knows.
fn runner_was_interrupted(py: Python) -> PyResult<bool> {
    let signal = Module::Signal.get(py)?;
    let handler = signal.call_method1("getsignal", (signal.getattr("SIGINT")?,))?;
    let runner = handler.getattr("func")?.getattr("__self__")?;
    runner.getattr("_interrupt_count")?.is_truthy()
}
