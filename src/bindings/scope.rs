//! Python's handle on a scope: its trees, its defaults, and the jobs that it has in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use proctree_engine::{self as engine, Role};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyWeakrefMethods, PyWeakrefReference};
use pyo3::{PyTraverseError, PyVisit};

use crate::cache::Module;
use crate::callbacks;
use crate::errors::closed_scope;
use crate::job::Job;
use crate::owned::Owned;
use crate::plan::{Plan, merged};
use crate::stoppable::Stoppable;
use crate::waiting::detach;

/// What is kept with a job: the caller's object or a weak reference to that, whether a thread
/// delivers its output, what is to be called at its end, and what is to be kept alive.
type Entry<'py> = (
    Bound<'py, PyAny>,
    bool,
    Option<Bound<'py, PyAny>>,
    Bound<'py, PyAny>,
);

#[pyclass(frozen, extends = Stoppable, module = "proctree_native._native")]
pub struct Scope {
    scope: Owned<Arc<engine::Scope>>,
    #[pyo3(get)]
    pub defaults: Py<PyDict>,
    /// Each job's [`Entry`], oldest first, until it has ended and is owed nothing.
    jobs: Py<PyDict>,
    /// The count at which to prune them next. It doubles, so adding takes constant time on average.
    prune_at: AtomicUsize,
}

impl Scope {
    fn with(
        scope: engine::Scope,
        defaults: Bound<PyDict>,
        jobs: Bound<PyDict>,
    ) -> PyClassInitializer<Self> {
        let scope = Arc::new(scope);
        Stoppable::new(Some(scope.clone())).add_subclass(Self {
            scope: Owned::new(Some(scope)),
            jobs: jobs.unbind(),
            defaults: defaults.unbind(),
            prune_at: AtomicUsize::new(0),
        })
    }

    /// The scope, unless it is closed.
    pub fn open(&self) -> PyResult<Arc<engine::Scope>> {
        (Some(self.scope.get()?)
            .filter(|it| !it.is_closed())
            .cloned())
        .ok_or_else(closed_scope)
    }

    fn entries<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Bound<'py, Job>, Entry<'py>)>> {
        self.jobs.bind(py).items().extract()
    }
}

#[pymethods]
impl Scope {
    #[new]
    fn new(defaults: Bound<PyDict>) -> PyClassInitializer<Self> {
        let jobs = PyDict::new(defaults.py());
        Self::with(engine::Scope::default(), defaults, jobs)
    }

    #[staticmethod]
    fn stop_everything(py: Python) -> PyResult<()> {
        detach(py, engine::Batch::close_all);
        let [defaults, jobs] = [PyDict::new(py), PyDict::new(py)];
        let everything = Self::with(engine::Scope::of_everything(), defaults, jobs);
        let everything = Bound::new(py, everything)?.into_super();
        // A missing attribute can run Python code, where a pending Ctrl+C would end this hook.
        let error = Module::Sys.get(py)?.dict().get_item("last_value")?;
        everything.get().abort_and_wait(py, error.as_ref(), None)?;
        callbacks::announce(py)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.defaults).and(visit.call(&self.jobs))
    }

    fn part(&self, py: Python) -> PyResult<Py<Self>> {
        let [defaults, jobs] = [&self.defaults, &self.jobs].map(|it| it.bind(py).clone());
        Py::new(py, Self::with(self.open()?.part(), defaults, jobs))
    }

    #[getter]
    fn is_closed(&self) -> PyResult<bool> {
        Ok(self.scope.get()?.is_closed())
    }

    fn check_open(&self) -> PyResult<()> {
        self.open().map(drop)
    }

    #[pyo3(signature = (args, keywords, blocks, *, in_background=false, of_shell=false))]
    fn job<'py>(
        &self,
        args: Bound<'py, PyAny>,
        keywords: &Bound<'py, PyDict>,
        blocks: bool,
        in_background: bool,
        of_shell: bool,
    ) -> PyResult<Bound<'py, Job>> {
        let keywords = match of_shell {
            true => keywords.copy(),
            false => merged(self.defaults.bind(args.py()), keywords),
        };
        let role = match (in_background, of_shell) {
            (true, _) => Role::Background,
            (false, true) => Role::ShellRun,
            (false, false) => Role::ScopeRun,
        };
        let plan = Plan::of_scope(&keywords?, role, blocks && !in_background, None)?;
        Job::new(plan, args, Some(self.scope.get()?.clone()))
    }

    fn add(&self, job: &Bound<Job>, entry: Entry) -> PyResult<()> {
        let jobs = self.jobs.bind(job.py());
        jobs.set_item(job, entry)?;
        if jobs.len() > self.prune_at.load(Relaxed) {
            self.prune(job.py())?;
            self.prune_at.store(2 * jobs.len(), Relaxed);
        }
        Ok(())
    }

    fn prune(&self, py: Python) -> PyResult<()> {
        let jobs = self.jobs.bind(py);
        for (job, (handle, is_threaded, clean_up, kept)) in self.entries(py)? {
            let tree = job.as_super().get();
            if self.scope.is_inherited() || !(tree.exited()?.is_set()? || tree.has_settled()) {
                continue;
            }
            // If Ctrl+C cuts this short, the next pruning calls it again.
            if let Some(clean_up) = clean_up {
                clean_up.call0()?;
                jobs.set_item(&job, (handle, is_threaded, py.None(), kept))?;
            }
            if tree.has_settled() && !Job::owes_delivery(&job) {
                jobs.call_method1("pop", (job, py.None()))?;
            }
        }
        Ok(())
    }

    fn running<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut running = Vec::new();
        for (job, (handle, ..)) in self.entries(py)? {
            if !job
                .as_super()
                .get()
                .settled()?
                .wait_for(py, Some(Duration::ZERO))?
            {
                let weak = handle.cast::<PyWeakrefReference>();
                running.extend(weak.map_or_else(|_| Some(handle.clone()), |it| it.upgrade()));
            }
        }
        self.prune(py).map(|()| running)
    }

    fn delivering<'py>(
        &self,
        py: Python<'py>,
        in_threads_only: bool,
    ) -> PyResult<Vec<Bound<'py, Job>>> {
        let mut entries = self.entries(py)?;
        let scope = self.scope.get()?;
        entries.retain(|(job, entry)| {
            job.get().is_in(scope) && Job::owes_delivery(job) && (entry.1 || !in_threads_only)
        });
        Ok(entries.into_iter().map(|it| it.0).collect())
    }
}
