//! What can be done with a pid or a token.

use proctree_core::{Pid, TokenError};
use proctree_engine::kill_tree::{self as engine, Forbidden, Stopping, Target};
use proctree_platform::Machine;
use pyo3::exceptions::{PyProcessLookupError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::errors::io_error;
use crate::report;
use crate::values::{Given, stop_request};
use crate::waiting::{detach, in_slices};

/// ESRCH, on every system.
const NO_SUCH_PROCESS: i32 = 3;

/// To the system, zero and negative numbers mean whole groups of processes.
fn pid(value: &Bound<PyAny>) -> PyResult<Pid> {
    value.extract().ok().filter(|&pid| pid > 0).ok_or_else(|| {
        PyValueError::new_err(format!(
            "{value} is not a pid: a pid is from 1 to {}",
            Pid::MAX
        ))
    })
}

fn target(value: &Bound<PyAny>) -> PyResult<Target> {
    let Ok(text) = value.cast::<PyString>() else {
        return pid(value).map(Target::Pid);
    };
    Target::parse(&text.to_string_lossy()).map_err(|error| {
        PyValueError::new_err(match error {
            TokenError::Malformed => {
                format!(
                    "{value:?} is not a token: give what identify() returned, or a pid as an int"
                )
            }
            TokenError::Newer(version) => {
                format!(
                    "the token {value:?} has version {version}: upgrade proctree-native to read it"
                )
            }
        })
    })
}

fn refusal(pid: Pid, why: Forbidden) -> PyErr {
    let why = match why {
        Forbidden::System => "its tree is the system itself",
        Forbidden::Caller => "it is this process",
        Forbidden::Ancestor => "it is an ancestor of this process",
    };
    PyValueError::new_err(format!("refusing to stop pid {pid}: {why}"))
}

#[pyfunction]
pub fn identify(py: Python, pid: &Bound<PyAny>) -> PyResult<String> {
    let pid = self::pid(pid)?;
    let token = detach(py, || engine::identify(&Machine::default(), pid)).map_err(io_error)?;
    token.map(|token| token.to_string()).ok_or_else(|| {
        PyProcessLookupError::new_err((NO_SUCH_PROCESS, format!("no process has the pid {pid}")))
    })
}

#[pyfunction]
pub fn is_alive(py: Python, target: &Bound<PyAny>) -> PyResult<bool> {
    let target = self::target(target)?;
    detach(py, || target.is_alive(&Machine::default())).map_err(io_error)
}

#[pyfunction]
pub fn send_signal(py: Python, target: &Bound<PyAny>, signal: i32) -> PyResult<()> {
    let target = self::target(target)?;
    detach(py, || target.signal(&Machine::default(), signal)).map_err(io_error)
}

#[pyfunction]
pub fn kill_tree<'py>(
    py: Python<'py>,
    target: Given,
    grace: &Bound<PyAny>,
    signal: Given,
) -> PyResult<Bound<'py, PyAny>> {
    let request = stop_request(Some(grace), signal)?;
    let target = target.map(self::target).transpose()?;
    let mut stopping = detach(py, || Stopping::begin(target, request))
        .map_err(|why| refusal(target.map_or(0, Target::pid), why))?;
    let mut ended = None;
    let waited = in_slices(py, None, |slice| {
        ended = detach(py, || stopping.wait(slice));
        Ok(ended.is_some())
    });
    if let Err(interruption) = waited {
        detach(py, || {
            stopping.hasten();
            stopping.wait(std::time::Duration::MAX)
        });
        return Err(interruption);
    }
    report::fields(py, &ended.unwrap_or_default())
}
