//! Holds off the other Python threads, with a GIL or without one.

#![allow(unsafe_code)]

use pyo3::ffi::{PyInterpreterState, PyInterpreterState_Get};
use pyo3::prelude::*;

// CPython 3.14 and 3.15 export these, and a build without a GIL is for one version only. The one
// public call that pauses threads, `PyUnstable_GC_VisitObjects`, first walks all that is frozen.
unsafe extern "C" {
    fn _PyEval_StopTheWorld(interpreter: *mut PyInterpreterState);
    fn _PyEval_StartTheWorld(interpreter: *mut PyInterpreterState);
}

/// Calls `work` while no other thread is in Python, or in a C function that has not detached.
/// It must be brief, and must not panic, call Python or take a lock that a thread keeps in Python.
pub fn alone<T>(_attached: Python, work: fn() -> T) -> T {
    if !cfg!(Py_GIL_DISABLED) {
        return work();
    }
    // SAFETY: the thread is attached. It is not in a pause already, since none runs our code but
    // this one, whose `work` has no way back here.
    let interpreter = unsafe {
        let interpreter = PyInterpreterState_Get();
        _PyEval_StopTheWorld(interpreter);
        interpreter
    };
    let result = work();
    // SAFETY: this thread began the pause.
    unsafe { _PyEval_StartTheWorld(interpreter) };
    result
}
