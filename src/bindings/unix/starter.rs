//! Starts a command. One with a `preexec_fn` needs a real fork and the interpreter's own fork protocol.

#![allow(unsafe_code)]

use proctree_core::{Failure, Stage};
use proctree_engine::{Batch, Launch, Spawn, Task};
use proctree_platform::unix::{Hook, spawn_with};
use proctree_platform::{Pool, Request, SpawnError, Spawned};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::callbacks;
use crate::errors::Filenames;
use crate::waiting::detach;

const FAILED: Failure = Failure {
    stage: Stage::Hook,
    code: 0,
};

struct Preexec<'a, 'py>(&'a Bound<'py, PyAny>);

impl Hook for Preexec<'_, '_> {
    fn forked(&self) {
        // SAFETY: this is the child of a fork by a thread that holds the GIL and has called
        // `PyOS_BeforeFork`. A collection here could run the owner's finalizers, so it is off.
        unsafe {
            ffi::PyGC_Disable();
            ffi::PyOS_AfterFork_Child();
        }
    }

    fn prepare(&self) -> Result<(), Failure> {
        let result = self.0.call0();
        let failed = result.is_err();
        std::mem::forget(result);
        if failed { Err(FAILED) } else { Ok(()) }
    }
}

/// What a command needs besides its platform's part.
pub struct Starter {
    pub filenames: Filenames,
    preexec_fn: Option<Py<PyAny>>,
}

impl Starter {
    pub fn new(filenames: Filenames, preexec_fn: Option<&Bound<PyAny>>) -> PyResult<Self> {
        preexec_fn
            .map(|it| callbacks::call(it.py(), "before_preexec", ()))
            .transpose()?;
        let preexec_fn = preexec_fn.cloned().map(Bound::unbind);
        Ok(Self {
            filenames,
            preexec_fn,
        })
    }

    /// Whether only a thread of Python's can start it.
    pub fn is_local(&self) -> bool {
        self.preexec_fn.is_some()
    }

    pub fn start<T: Send>(&self, py: Python, start: impl Send + FnOnce(Spawn) -> T) -> T {
        let spawn =
            |command, request: &Request| self.with_hook(|hook| spawn_with(command, request, hook));
        detach(py, || start(&spawn))
    }

    /// As [`Batch::start_here`].
    pub fn start_in(&self, py: Python, batch: &Batch, launch: Launch, task: Task) -> bool {
        let spawn = |pool: &Pool, command, request: &Request| {
            self.with_hook(|hook| pool.spawn_with(command, request, hook))
        };
        detach(py, || batch.start_here(launch, task, &spawn))
    }

    /// The GIL is held for the fork alone, since another step may wait for a thread of Python's.
    fn with_hook(
        &self,
        spawn: impl FnOnce(Option<&dyn Hook>) -> Result<Spawned, SpawnError>,
    ) -> Result<Spawned, SpawnError> {
        let Some(function) = &self.preexec_fn else {
            return spawn(None);
        };
        let spawned = Python::try_attach(|py| {
            // SAFETY: this thread holds the GIL.
            unsafe { ffi::PyOS_BeforeFork() };
            let spawned = spawn(Some(&Preexec(function.bind(py))));
            // SAFETY: this pairs with the call above, whether or not a fork took place.
            unsafe { ffi::PyOS_AfterFork_Parent() };
            spawned
        });
        spawned.unwrap_or(Err(FAILED.into()))
    }
}
