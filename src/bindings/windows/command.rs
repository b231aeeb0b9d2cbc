//! Converts Python's arguments to a Windows command, with the standard library's errors.

use std::ffi::OsString;

use proctree_engine::{Batch, Launch, Spawn, Task};
use proctree_platform::windows::{self as platform, Command, Wide};
use proctree_platform::{Os, Platform, Pool, Reuse};
use pyo3::exceptions::{PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyString, PyTuple};

use crate::cache::{Cached, Module};
use crate::callbacks;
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

/// An environment that is converted once, for many commands.
pub struct Environment(Wide);

impl Environment {
    pub fn new(py: Python, env: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let env = env
            .cloned()
            .map_or_else(|| Module::Os.get(py)?.getattr("environ"), Ok);
        environment(&env?).map(Self)
    }
}

/// Takes the `arguments` of `subprocess.Popen._execute_child`. A scope's command is `detached` from
/// the owner's console events. An environment that is `converted` stands in for the argument's.
pub fn command(
    arguments: &[Bound<PyAny>],
    detached: bool,
    converted: Option<&Environment>,
) -> PyResult<(Command, Starter)> {
    let py = arguments[0].py();
    let checked = callbacks::call(py, "windows_command", PyTuple::new(py, arguments)?)?;
    let (application, line, cwd, env, flags, startup_flags, show_window, standard_handles, inherit) =
        checked.extract()?;
    let env: Option<Bound<PyAny>> = env;
    let environment = converted
        .map(|it| Ok(it.0.clone()))
        .or_else(|| env.as_ref().map(environment));
    let command = Command {
        application: Option::map(application, wide).transpose()?,
        line: wide(line)?,
        directory: Option::map(cwd, wide).transpose()?,
        environment: environment.transpose()?,
        flags,
        startup_flags,
        show_window,
        standard_handles,
        inherit,
        detached,
        relay: relay(py)?,
        pseudoconsole: None,
    };
    // On Windows, the standard library's errors name no file.
    Ok((
        command,
        Starter {
            filenames: Filenames::default(),
        },
    ))
}

fn relay(py: Python) -> PyResult<Option<Wide>> {
    static LINE: Cached = Cached::new();
    let line = LINE.get(|| callbacks::call(py, "windows_relay", ()).map(Bound::unbind))?;
    let line: Option<OsString> = line.extract(py)?;
    line.map(wide).transpose()
}

/// Changes the `arguments` of a scope's command whose output is read as UTF-8, so that it is.
pub fn ask_for_utf8(
    arguments: &mut Vec<Bound<PyAny>>,
    has_pty: bool,
    streams: &[Option<Py<PyAny>>; 3],
) -> PyResult<()> {
    let py = arguments[0].py();
    let named = ["stdin", "stdout", "stderr"].into_iter().zip(streams);
    let streams = named.filter_map(|(name, it)| Some((name, it.as_ref()?)));
    let given = (
        PyTuple::new(py, &*arguments)?,
        has_pty,
        streams.into_py_dict(py)?,
    );
    *arguments = callbacks::call(py, "windows_with_utf8", given)?.extract()?;
    Ok(())
}

/// What a command needs besides its platform's part.
pub struct Starter {
    pub filenames: Filenames,
}

impl Starter {
    /// Whether only a thread of Python's can start it.
    pub fn is_local(&self) -> bool {
        false
    }

    pub fn start<T: Send>(&self, py: Python, start: impl Send + FnOnce(Spawn) -> T) -> T {
        detach(py, || start(&Os::spawn))
    }

    /// As [`Batch::start_here`].
    pub fn start_in(&self, py: Python, batch: &Batch, launch: Launch, task: Task) -> bool {
        detach(py, || batch.start_here(launch, task, &Pool::spawn))
    }
}
