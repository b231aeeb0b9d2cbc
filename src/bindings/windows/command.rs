//! Converts Python's arguments to a Windows command, with the standard library's errors.

use std::ffi::OsString;
use std::sync::Mutex;

use proctree_engine::{Launch, LaunchError, Launched};
use proctree_platform::windows::{self as platform, Wide};
use proctree_platform::{Os, Platform, Pool, lock};
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::errors::{Filenames, os_error};
use crate::waiting::detach;

/// The exception for a signal that was refused with `code`.
pub fn refusal(code: i32) -> PyErr {
    match code {
        platform::NO_SUCH_SIGNAL => PyValueError::new_err(
            "Unsupported signal: Windows has only SIGTERM, CTRL_BREAK_EVENT and CTRL_C_EVENT",
        ),
        platform::NO_CONSOLE_EVENT => {
            let text = "a console event cannot reach the process, or not without reaching others: \
                        start the command with creationflags=CREATE_NEW_PROCESS_GROUP, on this \
                        process's console, or use stop()";
            PyOSError::new_err((0, text, None::<()>, code))
        }
        _ => os_error(code, None),
    }
}

fn wide(text: OsString) -> PyResult<Wide> {
    Wide::new(&text).map_err(PyValueError::new_err)
}

fn environment(mapping: &Bound<PyAny>) -> PyResult<Wide> {
    let text = |value: Bound<PyAny>| match value.is_instance_of::<PyString>() {
        true => value.extract::<OsString>(),
        false => Err(PyTypeError::new_err("environment can only contain strings")),
    };
    let mut variables = Vec::new();
    for name in mapping.call_method0("keys")?.try_iter()? {
        let name = name?;
        let value = mapping.get_item(&name)?;
        variables.push([text(name)?, text(value)?]);
    }
    Wide::environment(&variables).map_err(PyValueError::new_err)
}

#[pyclass(frozen, module = "proctree_native._native")]
pub struct Command {
    /// Until it is started.
    command: Mutex<Option<platform::Command>>,
}

#[pymethods]
impl Command {
    #[new]
    #[allow(
        clippy::too_many_arguments,
        reason = "they are those of CreateProcessW"
    )]
    fn new(
        application: Option<OsString>,
        line: OsString,
        cwd: Option<OsString>,
        env: Option<&Bound<PyAny>>,
        flags: u32,
        startup: (u32, u16),
        stdio: [isize; 3],
        inherit: Option<Vec<isize>>,
        detached: bool,
    ) -> PyResult<Self> {
        let command = platform::Command {
            application: application.map(wide).transpose()?,
            line: wide(line)?,
            directory: cwd.map(wide).transpose()?,
            environment: env.map(environment).transpose()?,
            flags,
            startup_flags: startup.0,
            show_window: startup.1,
            standard_handles: stdio,
            inherit,
            detached,
            pseudoconsole: None,
        };
        Ok(Self {
            command: Mutex::new(Some(command)),
        })
    }
}

impl Command {
    /// On Windows, the standard library's errors name no file.
    pub fn filenames(&self, _py: Python) -> Filenames {
        Filenames::default()
    }

    /// The command, once.
    pub fn take(&self) -> PyResult<platform::Command> {
        let command = lock(&self.command).take();
        command.ok_or_else(|| PyRuntimeError::new_err("a command starts only once"))
    }

    /// In a batch, any thread can start it.
    pub fn starter(
        &self,
        _py: Python,
    ) -> Option<impl FnOnce(Launch, &Pool) -> Result<Launched, LaunchError>> {
        None::<fn(Launch, &Pool) -> _>
    }

    pub fn launch(&self, py: Python, launch: Launch) -> Result<Launched, LaunchError> {
        detach(py, || launch.start(Os::spawn))
    }
}
