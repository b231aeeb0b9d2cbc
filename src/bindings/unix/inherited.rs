//! The owner's environment. It is the C library's, which another thread's `os.putenv` may free.

#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};

use proctree_platform::lock;
use proctree_platform::unix::{CStrings, Snapshot};
use pyo3::ffi::{PyInterpreterState, PyInterpreterState_Get};
use pyo3::prelude::*;

// CPython 3.14 and 3.15 export these, and a build without a GIL is for one version only. The one
// public call that pauses threads, `PyUnstable_GC_VisitObjects`, first walks all that is frozen.
unsafe extern "C" {
    fn _PyEval_StopTheWorld(interpreter: *mut PyInterpreterState);
    fn _PyEval_StartTheWorld(interpreter: *mut PyInterpreterState);
}

/// A GIL holds this interpreter's `os.putenv` off. Without one a pause of its threads does, as for a
/// garbage collection. That waits for any long C call, so it is made only after a change.
pub fn inherited(_attached: Python) -> CStrings {
    // A thread that holds this cannot be paused, so no `os.fork` copies it locked.
    static LAST: Mutex<Option<Arc<Snapshot>>> = Mutex::new(None);
    if !cfg!(Py_GIL_DISABLED) {
        return CStrings::environment();
    }
    let last = lock(&LAST).clone();
    if let Some(last) = last.filter(|it| it.is_current()) {
        return last.variables.clone();
    }
    // SAFETY: the thread is attached, and nothing that runs in a pause calls this. The copy calls
    // no Python, and takes no lock but the allocator's.
    let snapshot = unsafe {
        let interpreter = PyInterpreterState_Get();
        _PyEval_StopTheWorld(interpreter);
        let snapshot = Snapshot::take();
        _PyEval_StartTheWorld(interpreter);
        snapshot
    };
    let variables = snapshot.variables.clone();
    *lock(&LAST) = Some(Arc::new(snapshot));
    variables
}
