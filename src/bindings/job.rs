//! Python's handle on a job that starts its own command.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use proctree_engine::output::Piece;
use proctree_engine::{self as engine, Bytes, Files, JobGoal, Role, Subject, Task};
use proctree_platform::Stream;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use crate::errors::{closed_scope, io_error, normalize};
use crate::event::Event;
use crate::follower::Follower;
use crate::options::Options;
use crate::owned::Owned;
use crate::plan::{self, Plan};
use crate::spill::Spill;
use crate::tree::Tree;
use crate::values::{self, Given};
use crate::waiting::detach;
use crate::{callbacks, report, result};

#[pyclass(frozen, extends = Tree, module = "proctree_native._native")]
pub struct Job {
    plan: Py<Plan>,
    #[pyo3(get)]
    args: Py<PyAny>,
    scope: Owned<Arc<engine::Scope>>,
    /// That of a run, which Python encodes once the keywords are checked.
    input: OnceLock<Bytes>,
    /// The owner's descriptors, by the number that the root is to have each at, and which is its input.
    placed: OnceLock<(BTreeMap<i32, i32>, Option<i32>)>,
    /// Those of its streams that are paths.
    files: Owned<Arc<Files>>,
    /// The job, and where its streams lead.
    started: Owned<(Arc<engine::Job>, [Stream; 3])>,
    spill: Spill,
}

impl Job {
    pub fn is_in(&self, scope: &Arc<engine::Scope>) -> bool {
        self.scope.peek().is_some_and(|it| it.is_within(scope))
    }

    pub fn new<'py>(
        plan: Plan,
        args: Bound<'py, PyAny>,
        scope: Option<Arc<engine::Scope>>,
    ) -> PyResult<Bound<'py, Self>> {
        let py = args.py();
        let this = Self {
            files: Owned::new(plan.files()),
            plan: Py::new(py, plan)?,
            args: args.unbind(),
            scope: Owned::new(scope),
            input: OnceLock::new(),
            placed: OnceLock::new(),
            started: Owned::new(None),
            spill: Spill::new(),
        };
        Bound::new(py, Tree::new().add_subclass(this))
    }

    fn owned(&self) -> PyResult<&Arc<engine::Job>> {
        self.started.get().map(|it| &it.0)
    }

    fn event(&self, goal: JobGoal) -> PyResult<Event> {
        Ok(Event::new(self.started.find()?.map(|it| it.0.at(goal))))
    }

    fn launch(slf: &Bound<Self>) -> PyResult<()> {
        let (py, this) = (slf.py(), slf.get());
        let plan = this.plan.get();
        let (mut command, starter) = plan.command(this.args.bind(py))?;
        if let Some((descriptors, input)) = this.placed.get() {
            crate::system::place(&mut command, descriptors, *input)?;
        }
        let launch = plan.launch(py, command)?;
        let task = plan.task(this.files.find()?.cloned());
        let task = Task {
            input: task.input.clone().or_else(|| this.input.get().cloned()),
            spills: plan.role != Role::Background,
            ..task
        };
        this.open_files(py)?.wait_for(py, None)?;
        let (streams, scope) = (launch.streams, this.scope.find()?);
        Tree::launch(slf.as_super(), starter, |spawn| {
            let (job, launched) = match scope {
                Some(scope) => scope.start_job(launch, task, spawn),
                None => engine::Job::start(launch, task, spawn),
            }?;
            this.started.fill((job, streams));
            Ok(launched)
        })
    }

    fn run_to_end<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, this) = (slf.py(), slf.get());
        Self::start(slf)?;
        if this.has_listener() {
            callbacks::call(py, "deliver", (slf,))?;
        }
        let (job, news) = (this.owned()?, this.news()?);
        while news.wait_for(py, None)? && !job.has_reached(JobGoal::Concluded) {
            this.spill.take_from(py, job)?;
            py.check_signals()?;
        }
        Self::result(slf)
    }
}

#[pymethods]
impl Job {
    #[staticmethod]
    fn of_run<'py>(
        positional: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
        timeout: Given,
        blocks: bool,
    ) -> PyResult<Bound<'py, Self>> {
        let mut taken = Options::new().take(keywords)?;
        taken.options.policy.timeout = values::timeout(timeout)?;
        let scope = taken.scope()?;
        let plan = Plan::of_run(taken.options, positional, keywords, blocks)?;
        let args = plan.args(positional.py());
        Self::new(plan, args, scope)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.plan).and(visit.call(&self.args))
    }

    #[getter]
    fn codec(&self) -> &Py<PyAny> {
        &self.plan.get().codec
    }

    fn set_input(&self, input: &Bound<PyAny>) -> PyResult<()> {
        plan::bytes(input).map(|input| _ = self.input.set(input))
    }

    #[pyo3(signature = (descriptors, input=None))]
    fn place(&self, descriptors: BTreeMap<i32, i32>, input: Option<i32>) {
        _ = self.placed.set((descriptors, input));
    }

    fn open_files(&self, py: Python) -> PyResult<Event> {
        let files = self.files.find()?;
        if let Some(files) = files {
            let scope = self.scope.get()?;
            detach(py, || scope.open(files)).map_err(|_| closed_scope())?;
        }
        Ok(Event::new(files.map(|it| it.at(()))))
    }

    fn start(slf: &Bound<Self>) -> PyResult<()> {
        Self::launch(slf).inspect_err(|_| _ = slf.get().files.peek().inspect(|it| it.close()))
    }

    fn run<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        Self::run_to_end(slf).or_else(|error| {
            let (py, this, base) = (slf.py(), slf.get(), slf.as_super().as_super().get());
            let error = normalize(py, error);
            this.drop_output();
            // Its output flows meanwhile, or a clean-up that prints would block.
            base.abort_and_wait(py, Some(error.value(py)), this.concluded().ok())?;
            let warned = callbacks::log_stops(py)
                .and_then(|()| callbacks::call(py, "warn", (base.warnings(),)));
            warned
                .inspect_err(|it| it.set_cause(py, Some(error.clone_ref(py))))
                .and(Err(error))
        })
    }

    fn result<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, this, tree) = (slf.py(), slf.get(), slf.as_super().get());
        let (job, streams) = this.started.get()?;
        tree.confirm_start(py)?;
        let is_background = job.role == Role::Background;
        let members = is_background.then(|| tree.pids(py)).transpose()?;
        let mut result = job.result();
        result.left_running = members.unwrap_or(result.left_running);
        if !is_background {
            job.forget_output();
        }
        result::fields(py, result, |index, kept| match job.role {
            Role::Run if streams[index + 1] != Stream::Pipe => Ok(py.None().into_bound(py)),
            Role::Run => this.spill.whole(py, index, &kept.bytes),
            _ => result::excerpt(this.spill.whole(py, index, &kept.bytes)?, kept),
        })
    }

    #[getter]
    fn news(&self) -> PyResult<Event> {
        self.event(JobGoal::News)
    }

    #[getter]
    fn unread(&self) -> PyResult<Event> {
        self.event(JobGoal::Unread)
    }

    #[getter]
    fn lines(&self) -> PyResult<Event> {
        self.event(JobGoal::Lines)
    }

    #[getter]
    fn concluded(&self) -> PyResult<Event> {
        self.event(JobGoal::Concluded)
    }

    #[getter]
    fn delivered(&self) -> PyResult<Event> {
        self.event(JobGoal::Delivered)
    }

    #[getter]
    fn drained(&self) -> PyResult<Event> {
        self.event(JobGoal::Drained)
    }

    #[getter]
    fn has_listener(&self) -> bool {
        self.plan.get().on_output.is_some()
    }

    fn take_news<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let job = self.owned()?;
        if job.role != Role::Background && !job.has_reached(JobGoal::Concluded) {
            self.spill.take_from(py, job)?;
        }
        let news = self.has_listener().then(|| job.take_news()).flatten();
        (news.map(|(news, is_last)| self.plan.get().piece(py, 0, &news, is_last))).transpose()
    }

    fn drop_news(&self) {
        let _ = self.owned().map(|it| it.drop_news());
    }

    fn drop_output(&self) {
        self.files.peek().inspect(|it| it.close());
        let _ = self.owned().map(|it| it.drop_output());
    }

    #[getter]
    pub fn owes_delivery(slf: &Bound<Self>) -> bool {
        let is_delivering = slf
            .get()
            .delivered()
            .and_then(|it| it.is_set())
            .is_ok_and(|it| !it);
        slf.get().has_listener() && is_delivering
            || slf.as_super().as_super().get().has_untold_failure()
    }

    fn take_unread<'py>(
        &self,
        py: Python<'py>,
        whole_lines: bool,
    ) -> PyResult<Vec<(usize, u64, Bound<'py, PyAny>)>> {
        let pieces = self.owned()?.take_unread(whole_lines).map_err(io_error)?;
        let convert = |it: Piece| Ok((it.stream, it.omitted, result::new_bytes(py, &it.bytes)?));
        pieces.into_iter().map(convert).collect()
    }

    fn follow(&self) -> PyResult<Follower> {
        self.owned().map(Follower::new)
    }

    fn end_head_start(&self) -> PyResult<()> {
        self.owned().map(|it| it.end_head_start())
    }

    fn output_warnings(&self) -> PyResult<Vec<(&'static str, String)>> {
        Ok(report::warnings(self.owned()?.output_warnings()))
    }

    #[getter]
    fn options(&self) -> Options {
        let (plan, mut options) = (self.plan.get(), self.plan.get().options.clone());
        options.max_output = Some(plan.role.max_output(&options));
        Options {
            options,
            scope: None,
        }
    }

    #[getter]
    fn takes_input(&self) -> bool {
        let is_piped = self
            .started
            .peek()
            .is_some_and(|it| it.1[0] == Stream::Pipe);
        is_piped || self.plan.get().options.pty.is_some()
    }

    /// It takes a copy, since only a thread of Python's should let go of Python's bytes.
    fn write(&self, data: &[u8]) -> PyResult<()> {
        let mut copy = Vec::new();
        (copy.try_reserve_exact(data.len())).map_err(|it| io_error(it.into()))?;
        copy.extend_from_slice(data);
        self.owned()?.write(Arc::new(copy)).map_err(io_error)
    }

    fn end_input(&self) -> PyResult<()> {
        self.owned().map(|it| it.end_input())
    }

    fn type_interrupt(&self) -> PyResult<()> {
        self.owned().map(|it| it.interrupt())
    }

    fn resize(&self, rows: u16, cols: u16) -> PyResult<()> {
        self.owned()?.resize(rows, cols).map_err(io_error)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Ok(job) = self.owned() {
            job.drop_output();
            job.leave_to_reactor();
        }
    }
}
