//! The engine's errors, as the exceptions that the standard library would raise.

use std::convert::identity;
use std::io;

use proctree_core::{Failure, Stage};
use proctree_engine::LaunchError;
use proctree_engine::output::Log;
use proctree_platform::SpawnError;
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, PyErrArguments};

use crate::cache::Module;

/// An exception of the class `name` in `module`.
fn error_of(py: Python, module: Module, name: &str, given: impl PyErrArguments + 'static) -> PyErr {
    let class = (module.get(py)).and_then(|it| Ok(it.getattr(name)?.cast_into()?));
    class.map_or_else(identity, |class| PyErr::from_type(class, given))
}

fn containment_error(py: Python, given: impl PyErrArguments + 'static) -> PyErr {
    error_of(py, Module::Errors, "ContainmentError", given)
}

/// The `OSError` that Python itself would raise for the system error `code`.
pub fn os_error(code: i32, filename: Option<Py<PyAny>>) -> PyErr {
    let text = io::Error::from_raw_os_error(code).to_string();
    let text = text.split(" (os error").next().unwrap_or_default();
    // Windows ends its messages with a full stop, which Python drops.
    let text = text.trim_end_matches('.').to_owned();
    match filename {
        // The fourth argument is a Windows error, from which Python derives the errno.
        _ if cfg!(windows) => PyOSError::new_err((0, text, filename, code)),
        Some(filename) => PyOSError::new_err((code, text, filename)),
        None => PyOSError::new_err((code, text)),
    }
}

/// Like PyO3's own conversion, but with `errno` set.
pub fn io_error(error: io::Error) -> PyErr {
    match error.raw_os_error() {
        Some(code) => os_error(code, None),
        None if error.kind() == io::ErrorKind::OutOfMemory => {
            PyMemoryError::new_err("no memory for the command's output or input: use a file for it")
        }
        None => error.into(),
    }
}

/// Builds the exception, so that `error` can be looked at. PyO3 would attach anew for that, which
/// panics if a finalizer at the interpreter's exit was the first to import us.
pub fn normalize(py: Python, error: PyErr) -> PyErr {
    error.restore(py);
    PyErr::fetch(py)
}

pub fn closed_scope() -> PyErr {
    PyRuntimeError::new_err("the scope is closed, so it starts nothing more; make a new one")
}

/// The caller's own objects, for the `filename` of an error.
#[derive(Default)]
pub struct Filenames {
    pub program: Option<Py<PyAny>>,
    pub directory: Option<Py<PyAny>>,
}

impl Filenames {
    pub fn failure(&self, py: Python, Failure { stage, code }: Failure) -> PyErr {
        let named =
            |name: &Option<Py<PyAny>>| os_error(code, name.as_ref().map(|it| it.clone_ref(py)));
        match stage {
            Stage::Setup => os_error(code, None),
            Stage::Directory => named(&self.directory),
            Stage::Exec => named(&self.program),
            Stage::Hook => {
                let text = "Exception occurred in preexec_fn.";
                error_of(py, Module::Subprocess, "SubprocessError", text)
            }
            Stage::Keeper => {
                let cause = io::Error::from_raw_os_error(code);
                let text = format!(
                    "the tree's keeper failed to start ({cause}), so the command is not running; \
                     try again, or run `proctree-native doctor`"
                );
                containment_error(py, (code, text))
            }
        }
    }

    pub fn launch_error(&self, py: Python, error: LaunchError) -> PyErr {
        match error {
            LaunchError::Closed => closed_scope(),
            LaunchError::Io(error) => io_error(error),
            LaunchError::Log(error, Log::Path(path)) | LaunchError::File(error, path) => {
                match error.raw_os_error() {
                    Some(code) => os_error(code, path.as_os_str().into_py_any(py).ok()),
                    None => {
                        let text = format!("cannot open {}: {error}", path.display());
                        io_error(io::Error::new(error.kind(), text))
                    }
                }
            }
            LaunchError::Log(error, _) => io_error(error),
            LaunchError::Spawn(SpawnError::Busy) => io_error(io::ErrorKind::WouldBlock.into()),
            LaunchError::Spawn(SpawnError::Failed(failure)) => self.failure(py, failure),
            LaunchError::Spawn(SpawnError::Unmeasurable(reason)) => {
                let text = format!(
                    "the limits cannot be measured, so nothing was started: {reason}. \
                     Leave the limit out, or run `proctree-native doctor`"
                );
                containment_error(py, text)
            }
            LaunchError::Spawn(SpawnError::Uncontained(reason)) => {
                let text = format!(
                    "containment=\"tree\" is not available, so nothing was started: {reason}. \
                     Use containment=\"auto\" to run with less, or run `proctree-native doctor`"
                );
                containment_error(py, text)
            }
        }
    }
}
