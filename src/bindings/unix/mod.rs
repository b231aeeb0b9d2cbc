//! What differs on Unix.

mod channel;
mod command;
mod environment;
mod finalizing;
mod inherited;
mod starter;

use std::os::fd::{AsRawFd, IntoRawFd};

pub use command::{command, place};
pub use environment::Environment;
pub use finalizing::guard_thread;
use proctree_platform::{Handle, unix};
use pyo3::prelude::*;
pub use starter::Starter;

use crate::cache::{Cached, Module};
use crate::errors::{io_error, os_error};

/// Adds this system's own names to the module.
pub fn export(module: &Bound<PyModule>) -> PyResult<()> {
    inherited::inherited(module.py()); // So that even the first spawn need not pause.
    module.add_class::<channel::Channel>()?;
    module.add_function(wrap_pyfunction!(environment::own_environment, module)?)?;
    module.add_function(wrap_pyfunction!(drain, module)?)
}

#[pyfunction]
fn drain(pipe: i64) -> PyResult<Vec<u8>> {
    unix::drain(pipe).map_err(io_error)
}

/// The exception for a signal that was refused with `code`.
pub fn refusal(code: i32) -> PyErr {
    os_error(code, None)
}

/// The number by which the system knows a Python file's `descriptor`.
pub fn handle_of(_py: Python, descriptor: i64) -> PyResult<i64> {
    Ok(descriptor)
}

/// The number of a handle that the caller is to close.
pub fn into_number(handle: Handle) -> i64 {
    handle.into_raw_fd().into()
}

/// An unbuffered Python file that takes `handle` over.
pub fn file<'py>(py: Python<'py>, handle: Handle, mode: &str) -> PyResult<Bound<'py, PyAny>> {
    static FILE: Cached = Cached::new();
    let file = (FILE.import(py, Module::RawIo, "FileIO")?).call1((handle.as_raw_fd(), mode))?;
    into_number(handle);
    Ok(file)
}

/// What a program prints depends on its locale alone, which is the caller's to choose.
pub fn ask_for_utf8(
    _arguments: &mut [Bound<PyAny>],
    _has_pty: bool,
    _streams: &[Option<Py<PyAny>>; 3],
) -> PyResult<()> {
    Ok(())
}
