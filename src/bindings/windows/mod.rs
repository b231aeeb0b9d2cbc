//! What differs on Windows.

mod command;
mod pipes;
mod program;

use std::collections::BTreeMap;
use std::os::windows::io::{AsRawHandle, IntoRawHandle};

pub use command::{Environment, Starter, ask_for_utf8, command, refusal};
use proctree_platform::{Command, Handle};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::cache::Module;

/// Adds this system's own names to the module.
pub fn export(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(program::find_program, module)?)?;
    module.add_function(wrap_pyfunction!(program::system_cmd, module)?)?;
    module.add_class::<pipes::PipeReader>()?;
    module.add_class::<pipes::PipeWriter>()
}

/// The interpreter's end unwinds no thread here.
pub fn guard_thread() {}

/// A process here inherits handles, whose numbers cannot be chosen.
pub fn place(
    _command: &mut Command,
    descriptors: &BTreeMap<i32, i32>,
    _input: Option<i32>,
) -> PyResult<()> {
    let refusal = || PyValueError::new_err("descriptors cannot be placed on Windows");
    descriptors.is_empty().then_some(()).ok_or_else(refusal)
}

/// The number by which the system knows a Python file's `descriptor`.
pub fn handle_of(py: Python, descriptor: i64) -> PyResult<i64> {
    (Module::Msvcrt
        .get(py)?
        .call_method1("get_osfhandle", (descriptor,))?)
    .extract()
}

/// The number of a handle that the caller is to close.
pub fn into_number(handle: Handle) -> i64 {
    handle.into_raw_handle() as i64
}

/// An unbuffered Python file that takes `handle` over.
pub fn file<'py>(py: Python<'py>, handle: Handle, mode: &str) -> PyResult<Bound<'py, PyAny>> {
    let given = (handle.as_raw_handle() as i64, 0);
    let number = Module::Msvcrt
        .get(py)?
        .call_method1("open_osfhandle", given)?;
    into_number(handle);
    Module::Io.get(py)?.call_method1("FileIO", (number, mode))
}
