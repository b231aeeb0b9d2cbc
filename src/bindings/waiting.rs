//! Waits with the GIL released, in slices between which Python handles its signals.

use std::time::{Duration, Instant};

use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::cache::{Cached, Module, intern};
use crate::system::guard_thread;

/// A signal ends a slice at once. This bounds the wait for one that came just before it began,
/// or that went to another thread.
const SLICE: Duration = Duration::from_millis(100);

/// Under gevent a slice holds up every greenlet, so it is short, and pauses come between.
const GREEN_SLICE: Duration = Duration::from_micros(250);
const GREEN_PAUSE: Duration = Duration::from_millis(10);

/// Runs `work` with the GIL released.
pub fn detach<T: Ungil>(py: Python, work: impl Ungil + FnOnce() -> T) -> T {
    guard_thread();
    py.detach(work)
}

/// Calls `step` with the length of each slice, until it returns true or `timeout` has passed.
pub fn in_slices(
    py: Python,
    timeout: Option<Duration>,
    mut step: impl FnMut(Duration) -> PyResult<bool>,
) -> PyResult<bool> {
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    let left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let within = |time: Duration| left().map_or(time, |left| left.min(time));
    let gevent = gevent(py)?;
    let mut pause = GREEN_SLICE;
    loop {
        if step(within(gevent.as_ref().map_or(SLICE, |_| GREEN_SLICE)))? {
            return Ok(true);
        }
        py.check_signals()?;
        if left() == Some(Duration::ZERO) {
            return Ok(false);
        }
        if let Some(gevent) = &gevent {
            gevent.call_method1(intern!(py, "sleep"), (within(pause).as_secs_f64(),))?;
            pause = (pause * 2).min(GREEN_PAUSE);
        }
    }
}

/// The module `gevent`, if this wait must let other greenlets run, as its own `subprocess` would.
fn gevent(py: Python) -> PyResult<Option<Bound<PyAny>>> {
    static MODULES: Cached = Cached::new();
    let modules = MODULES
        .import(py, Module::Sys, "modules")?
        .cast::<PyDict>()?;
    let Some(monkey) = modules.get_item(intern!(py, "gevent.monkey"))? else {
        return Ok(None);
    };
    let gevent = modules.as_any().get_item("gevent")?;
    // The hub runs callbacks and signal handlers, and has nowhere to switch to.
    let hub = gevent.getattr("hub")?.getattr("Hub")?;
    let in_hub = gevent.call_method0("getcurrent")?.is_instance(&hub)?;
    let patched = monkey.call_method1("is_module_patched", ("subprocess",))?;
    Ok((!in_hub && patched.is_truthy()?).then_some(gevent))
}
