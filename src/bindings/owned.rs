//! Keeps a forked copy of the owner away from the engine.

use std::sync::OnceLock;

use proctree_platform::{Os, Platform};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// A value that only the process that made it may touch, or even drop. In a forked copy its locks
/// may be held by threads that are not there, and its descriptors are not this process's.
pub struct Owned<T> {
    /// Missing for a command that has not been started.
    value: OnceLock<T>,
    generation: u64,
}

impl<T> Owned<T> {
    pub fn new(value: Option<T>) -> Self {
        Self {
            value: value.map(OnceLock::from).unwrap_or_default(),
            generation: Os::generation(),
        }
    }

    pub fn fill(&self, value: T) {
        let _ = self.value.set(value);
    }

    pub fn is_inherited(&self) -> bool {
        self.generation != Os::generation()
    }

    pub fn find(&self) -> PyResult<Option<&T>> {
        if self.is_inherited() {
            return Err(PyRuntimeError::new_err(
                "this process is a forked copy of the one that started the command or made the \
                 scope; only that process can use it, so make a new one here",
            ));
        }
        Ok(self.value.get())
    }

    pub fn get(&self) -> PyResult<&T> {
        (self.find()?).ok_or_else(|| PyRuntimeError::new_err("the command was not started"))
    }

    /// For a call that has nothing to do without the value.
    pub fn peek(&self) -> Option<&T> {
        self.value.get().filter(|_| !self.is_inherited())
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.value.take());
        }
    }
}
