//! Converts the keywords for a command's standard streams.

use proctree_engine::Paths;
use proctree_platform::Stream;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt};

use crate::cache::{Module, intern};
use crate::system;

pub const STREAMS: [&str; 3] = ["stdin", "stdout", "stderr"];
const DEVNULL: i64 = -3;

/// A standard stream as `subprocess` names it: `None`, a constant, a number or a file.
pub fn stream(given: &Bound<PyAny>) -> PyResult<Stream> {
    let number = match given {
        _ if given.is_none() => return Ok(Stream::Inherit),
        _ if given.is_instance_of::<PyInt>() => given.extract()?,
        _ => given
            .call_method0(intern!(given.py(), "fileno"))?
            .extract()?,
    };
    Ok(match number {
        -1 => Stream::Pipe,
        -2 => Stream::Stdout,
        DEVNULL => Stream::Null,
        _ => Stream::Given(system::handle_of(given.py(), number)?),
    })
}

/// The argument `pipesize`.
pub fn pipe_size(size: isize) -> Option<usize> {
    size.try_into().ok().filter(|&size| size > 0)
}

/// Takes the streams of a scope's command that are paths. The null device holds their places.
pub fn take_paths(keywords: &Bound<PyDict>) -> PyResult<Paths> {
    let (py, mut paths) = (keywords.py(), Paths::default());
    let names = [
        intern!(py, "stdin"),
        intern!(py, "stdout"),
        intern!(py, "stderr"),
    ];
    for (name, path) in std::iter::zip(names, &mut paths) {
        let is_other = |it: &Bound<PyAny>| !it.is_none() && !it.is_instance_of::<PyInt>();
        let Some(given) = keywords.get_item(name)?.filter(is_other) else {
            continue;
        };
        if given.hasattr(intern!(py, "fileno"))? {
            continue;
        } else if !given.hasattr(intern!(py, "__fspath__"))? {
            return Err(PyTypeError::new_err(format!(
                "{name} must be a file, a descriptor, a path such as pathlib.Path, or None, \
                 not {given:?}"
            )));
        }
        let text = Module::Os.get(py)?.call_method1("fsdecode", (given,))?;
        if text.contains("\0")? {
            return Err(PyValueError::new_err(format!("{name} cannot hold a NUL")));
        }
        *path = Some(text.extract()?);
        keywords.set_item(name, DEVNULL)?;
    }
    Ok(paths)
}
