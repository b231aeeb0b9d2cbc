//! Methods that no signal handler can cut short.
//!
//! Python runs a handler, and so raises a Ctrl+C, at the first instruction of a function, before
//! any `try`. And it swallows one that lands in a finalizer. Here there is no such instruction.

use pyo3::exceptions::{PyAssertionError, PyResourceWarning, PyStopIteration};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::cache::{Cached, Module, intern};
use crate::scope::Scope;
use crate::stoppable::Stoppable;
use crate::system::guard_thread;
use crate::tree::Tree;

enum Role {
    /// An exception from the function stops the tree.
    Guard,
    /// The function is an `__exit__`, and the stop that it owes begins before it does.
    Exit,
    /// The function is called once more if it raises.
    Repeated,
    /// The function is `warnings.warn`.
    Finalizer,
}

/// An instance that has a tree or a scope keeps it in `_tree_handle`.
#[pyclass(frozen, dict, module = "proctree_native._native")]
pub struct Method(Role, Py<PyAny>);

#[pymethods]
impl Method {
    #[staticmethod]
    fn guard(function: Py<PyAny>) -> Self {
        Self(Role::Guard, function)
    }

    #[staticmethod]
    fn exit(function: Py<PyAny>) -> Self {
        Self(Role::Exit, function)
    }

    #[staticmethod]
    fn repeated(function: Py<PyAny>) -> Self {
        Self(Role::Repeated, function)
    }

    #[staticmethod]
    fn finalizer(warn: Py<PyAny>) -> Self {
        Self(Role::Finalizer, warn)
    }

    fn __get__<'py>(
        slf: Bound<'py, Self>,
        instance: Option<&Bound<'py, PyAny>>,
        _class: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static BOUND: Cached = Cached::new();
        let bound = BOUND.import(slf.py(), Module::Types, "MethodType")?;
        match instance {
            Some(instance) => bound.call1((slf, instance)),
            None => Ok(slf.into_any()),
        }
    }

    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        guard_thread();
        let py = arguments.py();
        let (function, instance) = (self.1.bind(py), arguments.get_item(0)?);
        let handle = || {
            let found = instance.getattr_opt(intern!(py, "_tree_handle")).ok()??;
            found.cast_into::<Stoppable>().ok()
        };
        match self.0 {
            Role::Guard => {}
            Role::Exit => {
                let error = arguments.get_item(2).ok().filter(|it| !it.is_none());
                let owes = |it: &Bound<Stoppable>| error.is_some() || it.is_instance_of::<Scope>();
                if let Some(handle) = handle().filter(owes) {
                    handle.get().abort(py, error.as_ref())?;
                }
            }
            Role::Repeated => {
                let call = || function.call(arguments, keywords);
                return call().or_else(|error| call().and(Err(error)));
            }
            Role::Finalizer => {
                handle().map_or(Ok(()), |it| warn_if_forgotten(function, &instance, &it))?;
                return Ok(py.None().into_bound(py));
            }
        }
        let result = function.call(arguments, keywords);
        let result = result.and_then(|value| match self.0 {
            // A signal that has just come would otherwise be handled where nothing guards.
            Role::Guard => py.check_signals().map(|()| value),
            _ => Ok(value),
        });
        if let Err(error) = &result
            && let Some(handle) = handle()
        {
            // Leftovers that were kept as asked stay, though the block's last flush has failed.
            let is_over = matches!(self.0, Role::Exit)
                && (handle.cast::<Tree>()).is_ok_and(|it| it.get().has_settled());
            if !is_over {
                handle
                    .get()
                    .abort_and_wait(py, Some(error.value(py)), None)?;
            }
        }
        result
    }
}

fn warn_if_forgotten(
    warn: &Bound<PyAny>,
    process: &Bound<PyAny>,
    handle: &Bound<Stoppable>,
) -> PyResult<()> {
    let py = warn.py();
    let tree = handle.cast::<Tree>()?.get();
    if let Some(pid) = tree.forgotten_root()
        && process.getattr(intern!(py, "returncode"))?.is_none()
        && process
            .getattr(intern!(py, "_child_created"))?
            .is_truthy()?
    {
        let message = format!("subprocess {pid} is still running");
        warn.call1((message, py.get_type::<PyResourceWarning>(), 1, process))?;
    }
    Ok(())
}

/// Calls a coroutine function that never suspends. A coroutine that Python made first could be
/// interrupted before its start, and would then warn that it was never awaited.
#[pyfunction]
#[pyo3(signature = (function, /, *arguments))]
pub fn complete<'py>(
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    guard_thread();
    let py = function.py();
    match function
        .call1(arguments)?
        .call_method1(intern!(py, "send"), (py.None(),))
    {
        Err(end) if end.is_instance_of::<PyStopIteration>(py) => {
            end.value(py).getattr(intern!(py, "value"))
        }
        Err(error) => Err(error),
        Ok(_) => Err(PyAssertionError::new_err("a blocking call was suspended")),
    }
}
