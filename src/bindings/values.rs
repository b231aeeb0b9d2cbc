//! Hands Python's values to the engine's checks.

use std::time::Duration;

use proctree_engine::StopRequest;
use proctree_engine::options::{Invalid, Value};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyString, PyTuple};

pub type Given<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

fn value(given: &Bound<PyAny>) -> PyResult<Value> {
    let py = given.py();
    let is_wrong_type = |error: &PyErr| error.is_instance_of::<PyTypeError>(py);
    if given.is_none() {
        return Ok(Value::None);
    } else if let Ok(number) = given.cast::<PyFloat>() {
        return Ok(Value::Real(number.value()));
    } else if let Ok(text) = given.cast::<PyString>() {
        return Ok(Value::Text(text.to_string_lossy().into_owned().into()));
    } else if let Ok(number) = given.extract() {
        return Ok(Value::Whole(number));
    }
    if (given.is_instance_of::<PyTuple>() || given.is_instance_of::<PyList>()) && given.len()? > 0 {
        // An `os.terminal_size` is a tuple that has the columns first.
        let named = || {
            Ok::<_, PyErr>([
                given.getattr("lines")?.extract()?,
                given.getattr("columns")?.extract()?,
            ])
        };
        let pair = named().or_else(|_| given.extract::<[i64; 2]>());
        return Ok(Value::Pair(pair.ok().map(Into::into)));
    }
    if given.is_instance_of::<PyInt>() {
        return Ok(Value::Whole(if given.lt(0)? { i64::MIN } else { i64::MAX }));
    }
    Ok(match (given.extract::<f64>(), given.add(0.0)) {
        (Ok(number), Ok(_)) => Value::Real(number),
        (Ok(number), Err(error)) if is_wrong_type(&error) => Value::Exotic(number),
        (Err(error), _) if is_wrong_type(&error) => Value::Other(given.is_truthy()?),
        (Err(error), _) | (_, Err(error)) => return Err(error),
    })
}

/// The argument `name`, if it passes `check`.
pub fn checked<T>(
    name: &str,
    given: &Bound<PyAny>,
    check: impl FnOnce(&Value) -> Result<T, Invalid>,
) -> PyResult<T> {
    let log = (name == "log" && !given.is_none()).then(|| crate::log::log(given));
    let value = match log.transpose()?.flatten() {
        Some(log) => Value::Log(log),
        None => value(given)?,
    };
    let message = |wanted| match value {
        Value::Real(number) if number.is_nan() => format!("{name} must be {wanted}, not NaN"),
        _ => format!("{name} must be {wanted}, not {given:?}"),
    };
    check(&value).map_err(|invalid| match invalid {
        Invalid::Type(wanted) => PyTypeError::new_err(message(wanted)),
        Invalid::Value(wanted) => PyValueError::new_err(message(wanted)),
    })
}

/// A timeout as the standard library takes it.
pub fn timeout(given: Given) -> PyResult<Option<Duration>> {
    given.map_or(Ok(None), |it| checked("timeout", it, Value::timeout))
}

/// The arguments of a `stop`.
pub fn stop_request(grace: Given, signal: Given) -> PyResult<StopRequest> {
    let grace = grace.map(|it| checked("grace", it, Value::seconds));
    let signal = signal.map(|it| checked("signal", it, Value::signal));
    Ok(StopRequest {
        grace: grace.transpose()?,
        signal: signal.transpose()?,
        ..StopRequest::default()
    })
}

#[pyfunction]
#[pyo3(signature = (timeout, *, may_have_passed=false))]
pub fn seconds(timeout: &Bound<PyAny>, may_have_passed: bool) -> PyResult<Option<f64>> {
    let check = [Value::deadline, Value::timeout][usize::from(may_have_passed)];
    Ok(checked("timeout", timeout, check)?.map(|it| it.as_secs_f64()))
}
