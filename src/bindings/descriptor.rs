//! Opens and closes descriptors in steps that no Ctrl+C can come between.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::cache::{Module, intern};

/// An error frees the descriptor all the same.
fn close(py: Python, descriptor: i32) {
    if descriptor != -1 {
        let _ = Module::Os
            .get(py)
            .and_then(|os| os.call_method1(intern!(py, "close"), (descriptor,)));
    }
}

#[pyfunction]
pub fn close_child_ends(popen: &Bound<PyAny>, descriptors: Vec<i32>) -> PyResult<()> {
    popen.setattr(intern!(popen.py(), "_closed_child_pipe_fds"), true)?;
    descriptors.into_iter().for_each(|it| close(popen.py(), it));
    Ok(())
}

#[pyclass(frozen, module = "proctree_native._native")]
pub struct Descriptor(AtomicI32);

#[pymethods]
impl Descriptor {
    #[new]
    #[pyo3(signature = (*arguments, **keywords))]
    fn new(arguments: &Bound<PyTuple>, keywords: Option<&Bound<PyDict>>) -> PyResult<Self> {
        let os = Module::Os.get(arguments.py())?;
        let own = |number: Bound<PyAny>| number.extract().map(AtomicI32::new).map(Self);
        let (mut this, mut low) = (
            own(os.call_method("open", arguments, keywords)?)?,
            Vec::new(),
        );
        // A daemon may put a file on the number of a standard stream at any time.
        while this.__enter__() < 3 {
            let copy = own(os.call_method1("dup", (this.__enter__(),))?)?;
            low.push(std::mem::replace(&mut this, copy));
        }
        Ok(this)
    }

    fn __enter__(&self) -> i32 {
        self.0.load(SeqCst)
    }

    #[pyo3(signature = (*error))]
    fn __exit__(&self, error: &Bound<PyTuple>) {
        close(error.py(), self.0.swap(-1, SeqCst));
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        Python::try_attach(|py| {
            let raised = PyErr::take(py);
            close(py, self.0.swap(-1, SeqCst));
            raised.map(|error| error.restore(py))
        });
    }
}
