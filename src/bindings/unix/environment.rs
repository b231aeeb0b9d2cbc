//! Converts an environment, with the standard library's errors.

use proctree_platform::unix::CStrings;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMapping, PyString};

use super::inherited::inherited;
use crate::cache::Module;
use crate::callbacks;

/// Calls `use_bytes` with `value` as `os.fsencode` gives it.
pub fn with_bytes<T>(value: &Bound<PyAny>, use_bytes: impl FnOnce(&[u8]) -> T) -> PyResult<T> {
    let encoded;
    // Every file system encoding agrees on ASCII.
    let ascii = value
        .cast::<PyString>()
        .ok()
        .and_then(|it| it.to_str().ok())
        .filter(|it| it.is_ascii());
    let bytes = match (ascii, value.cast::<PyBytes>()) {
        (Some(text), _) => text.as_bytes(),
        (_, Ok(bytes)) => bytes.as_bytes(),
        _ => {
            encoded = Module::Os
                .get(value.py())?
                .call_method1("fsencode", (value,))?;
            encoded.cast::<PyBytes>()?.as_bytes()
        }
    };
    if bytes.contains(&0) {
        return Err(PyValueError::new_err("embedded null byte"));
    }
    Ok(use_bytes(bytes))
}

fn convert(mapping: &Bound<PyAny>) -> PyResult<CStrings> {
    let mut texts = CStrings::default();
    let items = match mapping.cast::<PyMapping>() {
        Ok(mapping) => mapping.items()?.into_any(),
        Err(_) => mapping.call_method0("items")?,
    };
    for item in items.try_iter()? {
        let (name, value): (Bound<PyAny>, Bound<PyAny>) = item?.extract()?;
        with_bytes(&name, |name| match name.contains(&b'=') {
            true => Err(PyValueError::new_err("illegal environment variable name")),
            false => with_bytes(&value, |value| texts.push(&[name, b"=", value])),
        })??;
    }
    Ok(texts)
}

#[pyfunction]
pub fn own_environment(py: Python) -> Vec<Vec<u8>> {
    inherited(py)
        .iter()
        .map(|it| it.to_bytes().to_vec())
        .collect()
}

/// Those of `env`, or the owner's.
pub fn variables(py: Python, env: Option<&Bound<PyAny>>) -> PyResult<CStrings> {
    env.map_or_else(|| Ok(inherited(py)), convert)
}

/// The `PATH` on which the standard library would look, given the `variables` of `env`.
pub fn search_path(
    py: Python,
    env: Option<&Bound<PyAny>>,
    variables: &CStrings,
) -> PyResult<Vec<u8>> {
    let mut paths = variables
        .iter()
        .filter_map(|it| it.to_bytes().strip_prefix(b"PATH="));
    match env.map(|_| (paths.next(), paths.next())) {
        Some((Some(path), None)) => Ok(path.to_vec()),
        _ => with_bytes(&callbacks::call(py, "search_path", (env,))?, <[u8]>::to_vec),
    }
}

/// An environment that is converted once, for many commands.
pub struct Environment {
    pub variables: CStrings,
    pub search_path: Vec<u8>,
}

impl Environment {
    pub fn new(py: Python, env: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let variables = variables(py, env)?;
        let search_path = search_path(py, env, &variables)?;
        Ok(Self {
            variables,
            search_path,
        })
    }
}
