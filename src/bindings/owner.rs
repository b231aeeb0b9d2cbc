//! What concerns the whole owner.

use std::path::PathBuf;

use proctree_platform::{Os, Platform};
use pyo3::prelude::*;

use crate::errors::io_error;
use crate::waiting::detach;

#[pyfunction]
pub fn set_up(folder: PathBuf, environment: &Bound<PyAny>, callbacks: Py<PyAny>) {
    crate::callbacks::set(callbacks);
    Os::locate(&folder, &|name| environment.contains(name).unwrap_or(false));
}

#[pyfunction]
pub fn capabilities(py: Python) -> PyResult<(&'static str, bool, Option<String>)> {
    let found = detach(py, Os::capabilities).map_err(io_error)?;
    Ok((found.level.name(), found.owner_death, found.reason))
}
