//! The private extension module `proctree_native._native`. Its stub, `_native.pyi`, documents it.
//!
//! It converts values between Python and the engine, and decides nothing.

mod batch;
mod cache;
mod callbacks;
mod descriptor;
mod errors;
mod event;
mod exchange;
mod follower;
mod inbox;
mod job;
mod kill_tree;
mod log;
mod method;
mod options;
mod owned;
mod owner;
mod plan;
mod report;
mod result;
mod scope;
mod spill;
mod stoppable;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
mod tree;
mod values;
mod waiting;

use pyo3::prelude::*;

#[pymodule(gil_used = false)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        batch::Batch,
        callbacks::{announce, log_stops},
        descriptor::{Descriptor, close_child_ends},
        event::Event,
        exchange::Exchange,
        follower::Follower,
        inbox::Inbox,
        job::Job,
        kill_tree::{identify, is_alive, kill_tree, send_signal},
        method::{Method, complete},
        options::Options,
        owner::{capabilities, set_up},
        plan::{check_keywords, merged},
        scope::Scope,
        stoppable::Stoppable,
        tree::Tree,
        values::seconds,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        // PyO3 attaches anew to build its own exceptions, and would panic if its first time came
        // in a finalizer at the interpreter's exit. So may this import, hence the `try`.
        super::waiting::detach(module.py(), || Python::try_attach(|_| ()));
        super::cache::Module::import_all(module.py())?;
        super::system::export(module)
    }
}
