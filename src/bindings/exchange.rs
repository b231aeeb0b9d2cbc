//! Python's handle on the job that serves a process object's pipes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use proctree_engine::{self as engine, JobGoal, Subject};
use proctree_platform::{Handle, Os, Platform, Stream};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;

use crate::cache::intern;
use crate::errors::{io_error, normalize};
use crate::owned::Owned;
use crate::plan;
use crate::spill::Spill;
use crate::tree::Tree;
use crate::values::{self, Given};
use crate::waiting::{detach, in_slices};

#[pyclass(frozen, module = "proctree_native._native")]
pub struct Exchange {
    tree: Py<Tree>,
    job: Owned<Arc<engine::Job>>,
    spill: Spill,
    is_in_use: AtomicBool,
}

/// A handle of our own for `file`, unless it is closed. So nothing that another thread closes can
/// mislead the job.
fn duplicate(file: &Bound<PyAny>) -> PyResult<Option<Handle>> {
    let handle = plan::stream(file).and_then(|stream| match stream {
        Stream::Given(number) => Os::duplicate(number).map(Some).map_err(io_error),
        _ => Ok(None),
    });
    // Asked afterwards: a file that is still open has had its number all along.
    match file.is_none() || file.getattr(intern!(file.py(), "closed"))?.is_truthy()? {
        true => Ok(None),
        false => handle,
    }
}

impl Exchange {
    fn alone<T>(&self, py: Python, work: impl FnOnce(&engine::Job) -> PyResult<T>) -> PyResult<T> {
        let job = self.job.get()?;
        if self.is_in_use.swap(true, SeqCst) {
            return Err(PyRuntimeError::new_err(
                "communicate() is already running in another thread",
            ));
        }
        let result = work(job).map_err(|it| normalize(py, it));
        self.is_in_use.store(false, SeqCst);
        if let Some(error) = result
            .as_ref()
            .err()
            .filter(|it| it.is_instance_of::<PyMemoryError>(py))
        {
            job.run_out_of_memory();
            self.tree
                .bind(py)
                .as_super()
                .get()
                .abort_and_wait(py, Some(error.value(py)), None)?;
        }
        result
    }
}

#[pymethods]
impl Exchange {
    #[new]
    fn new(tree: Py<Tree>, input: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self {
            job: Owned::new(Some(engine::Job::communicating(
                tree.get().owned()?.clone(),
                plan::bytes(input)?,
            ))),
            tree,
            spill: Spill::new(),
            is_in_use: AtomicBool::new(false),
        })
    }

    fn run(
        &self,
        py: Python,
        files: [Bound<PyAny>; 3],
        close_input: &Bound<PyAny>,
        timeout: Given,
    ) -> PyResult<bool> {
        in_slices(py, values::timeout(timeout)?, |slice| {
            let has_closed_input = self.alone(py, |job| {
                let [input, output, error] = files.each_ref().map(duplicate);
                let copies = [input?, output?, error?];
                let closed = detach(py, || job.exchange(copies, slice)).map_err(io_error)?;
                if !job.has_reached(JobGoal::Concluded) {
                    self.spill.take_from(py, job)?;
                }
                Ok(closed)
            })?;
            has_closed_input.then(|| close_input.call0()).transpose()?;
            Ok(self.job.get()?.has_reached(JobGoal::Concluded))
        })
    }

    fn output<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        self.alone(py, |job| {
            self.spill.take_from(py, job)?;
            let rest = job.take_rest().map_err(io_error)?;
            let whole = |index: usize| self.spill.whole(py, index, &rest[index].bytes);
            Ok((whole(0)?, whole(1)?))
        })
    }
}
