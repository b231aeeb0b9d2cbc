//! Converts the `log` keyword.

use std::io::{self, Write};
use std::sync::Arc;

use proctree_engine::output::Log;
use pyo3::exceptions::{PyException, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::cache::Module;
use crate::system::{guard_thread, handle_of};

/// Calls a Python object's `write` and `flush`.
struct Methods(Arc<Py<PyAny>>);

impl Write for Methods {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        guard_thread();
        let write = |file: &Bound<PyAny>| {
            let count = file.call_method1("write", (PyBytes::new(file.py(), bytes),))?;
            if let Some(flush) = file.getattr_opt("flush")? {
                flush.call0()?;
            }
            Ok(count
                .extract()
                .map_or(bytes.len(), |it: usize| it.min(bytes.len())))
        };
        let written =
            Python::try_attach(|py| write(self.0.bind(py)).map_err(|it: PyErr| it.to_string()));
        (written.unwrap_or_else(|| Err("Python is exiting".into()))).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Nothing, if `given` is neither a path nor a binary file.
pub fn log(given: &Bound<PyAny>) -> PyResult<Option<Log>> {
    let py = given.py();
    let (io, os) = (Module::Io.get(py)?, Module::Os.get(py)?);
    if !given.hasattr("write")? {
        let Ok(path) = os.call_method1("fsdecode", (given,)) else {
            return Ok(None);
        };
        if path.contains("\0")? {
            return Err(PyValueError::new_err("log cannot hold a NUL"));
        }
        return Ok(Some(Log::Path(path.extract()?)));
    }
    // A file that is closed, is for text or is not for writing refuses even this.
    match given.call_method1("write", (PyBytes::new(py, b""),)) {
        Ok(_) => {}
        Err(error) if error.is_instance_of::<PyTypeError>(py) => return Ok(None),
        Err(error) if error.is_instance_of::<PyException>(py) => {
            let text = format!("log must be open for writing, and {given:?} gave {error}");
            return Err(PyValueError::new_err(text));
        }
        Err(interruption) => return Err(interruption),
    }
    // Only these pass their bytes to their descriptor unchanged. A `GzipFile` has one too.
    let is_a = |it: &Bound<PyAny>, name| Ok::<_, PyErr>(it.get_type().is(io.getattr(name)?));
    let is_buffered = is_a(given, "BufferedWriter")? || is_a(given, "BufferedRandom")?;
    let raw = if is_buffered {
        &given.getattr("raw")?
    } else {
        given
    };
    if !is_a(raw, "FileIO")? {
        let file = Arc::new(given.clone().unbind());
        let open = move || Box::new(Methods(file.clone())) as Box<dyn Write + Send>;
        return Ok(Some(Log::Custom(Arc::new(open), given.as_ptr().addr())));
    }
    given.call_method0("flush")?;
    let descriptor = given.call_method0("fileno")?.extract()?;
    Ok(Some(Log::Given(handle_of(py, descriptor)?)))
}
