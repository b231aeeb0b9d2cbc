//! Python's handle on a batch.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use proctree_engine::options::Value;
use proctree_engine::{self as engine, BatchGoal, JobResult, Launch, Role, StopRequest};
use proctree_engine::{Stoppable as _, Subject};
use proctree_platform::{Command, lock};
use pyo3::exceptions::{PyOSError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use crate::cache::intern;
use crate::errors::{Filenames, normalize};
use crate::event::Event;
use crate::options::pop;
use crate::owned::Owned;
use crate::plan::{Inherited, Plan, merged};
use crate::result::new_bytes;
use crate::scope::Scope;
use crate::stoppable::Stoppable;
use crate::system::Starter;
use crate::values::checked;
use crate::{callbacks, result};

/// A command that has been read, until its result is taken.
struct Entry {
    args: Py<PyAny>,
    plan: Py<Plan>,
    /// Or why it could not even be submitted.
    starter: PyResult<Arc<Starter>>,
}

#[derive(Default)]
struct Entries {
    by_number: BTreeMap<u64, Entry>,
    submitted: u64,
    /// The next command, if only this thread can start it and its turn has not come.
    waiting: Option<Command>,
}

#[pyclass(frozen, extends = Stoppable, module = "proctree_native._native")]
pub struct Batch {
    batch: Owned<Arc<engine::Batch>>,
    keywords: Py<PyDict>,
    /// That of a command with no keywords of its own.
    plan: Py<Plan>,
    inherited: Inherited,
    entries: Mutex<Entries>,
    has_listener: AtomicBool,
}

fn plan(keywords: &Bound<PyDict>, inherited: &Inherited) -> PyResult<Py<Plan>> {
    let plan = Plan::of_scope(keywords, Role::ScopeRun, false, Some(inherited))?;
    plan.streams(keywords.py())?;
    Py::new(keywords.py(), plan)
}

impl Batch {
    fn event(&self, goal: BatchGoal) -> PyResult<Event> {
        Ok(Event::new(Some(self.batch.get()?.at(goal))))
    }

    /// The arguments and the plan of an item of the input.
    fn check<'py>(&self, command: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyAny>, Py<Plan>)> {
        let py = command.py();
        let mapping =
            (!command.is_exact_instance_of::<PyList>()).then(|| command.cast::<PyMapping>());
        let Some(Ok(mapping)) = mapping else {
            return Ok((command.clone(), self.plan.clone_ref(py)));
        };
        let own = PyDict::new(py);
        own.update(mapping)?;
        let Some(args) = own.get_item(intern!(py, "args"))? else {
            let text = format!("a command that is a dict needs the key \"args\": {command:?}");
            return Err(PyTypeError::new_err(text));
        };
        own.del_item(intern!(py, "args"))?;
        if let Some(leftovers) = pop(&own, intern!(py, "leftovers"))? {
            own.set_item(intern!(py, "leftovers"), leftovers)?;
        }
        Ok((
            args,
            plan(&merged(self.keywords.bind(py), &own)?, &self.inherited)?,
        ))
    }

    /// Hands a command to the engine, or keeps it for [`resubmit`](Self::resubmit).
    fn offer(
        &self,
        args: Bound<PyAny>,
        plan: Py<Plan>,
        command: PyResult<(Command, Arc<Starter>)>,
    ) -> PyResult<()> {
        let (py, batch) = (args.py(), self.batch.get()?);
        let task = plan.get().task(plan.get().files());
        let launch =
            command.and_then(|(command, starter)| Ok((plan.get().launch(py, command)?, starter)));
        let (launch, starter) = match launch.map_err(|it| normalize(py, it)) {
            Ok((launch, starter)) => (Some(launch), Ok(starter)),
            Err(error) if error.is_instance_of::<PyOSError>(py) => (None, Err(error)),
            Err(error) => return Err(error),
        };
        let borrows = launch.as_ref().is_some_and(Launch::borrows);
        let local = starter
            .as_ref()
            .ok()
            .filter(|it| borrows || it.is_local())
            .cloned();
        // Its output may be asked for as soon as it is with the engine.
        let number = lock(&self.entries).submitted;
        let entry = Entry {
            args: args.unbind(),
            plan,
            starter,
        };
        lock(&self.entries).by_number.insert(number, entry);
        match (launch, local) {
            (Some(launch), Some(starter)) => {
                let command = launch.command.clone();
                if !starter.start_in(py, batch, launch, task) {
                    lock(&self.entries).waiting = Some(command);
                    return Ok(());
                }
            }
            (launch, _) => batch.submit(launch.map(|it| (it, task))),
        }
        lock(&self.entries).submitted += 1;
        Ok(())
    }
}

#[pymethods]
impl Batch {
    #[new]
    fn new(
        scope: &Scope,
        keywords: &Bound<PyDict>,
        jobs: &Bound<PyAny>,
        ordered: bool,
        keep_going: bool,
    ) -> PyResult<PyClassInitializer<Self>> {
        let py = keywords.py();
        let inherited = Inherited::now(py)?;
        let plan = plan(&keywords.copy()?, &inherited)?;
        let (scope, jobs) = (scope.open()?, checked("jobs", jobs, Value::count)?);
        callbacks::before_spawn(py)?;
        let batch = engine::Batch::start(scope, jobs, ordered, keep_going);
        let batch = batch.map_err(|error| Filenames::default().launch_error(py, error))?;
        Ok(Stoppable::new(Some(batch.clone())).add_subclass(Self {
            batch: Owned::new(Some(batch)),
            keywords: keywords.clone().unbind(),
            plan,
            inherited,
            entries: Mutex::default(),
            has_listener: AtomicBool::new(false),
        }))
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        if let Ok(entries) = self.entries.try_lock() {
            (entries.by_number.values())
                .try_for_each(|it| visit.call(&it.args).and(visit.call(&it.plan)))?;
        }
        visit.call(&self.keywords).and(visit.call(&self.plan))
    }

    fn submit(&self, command: &Bound<PyAny>) -> PyResult<()> {
        let (args, plan) = self.check(command)?;
        self.has_listener
            .fetch_or(plan.get().on_output.is_some(), Relaxed);
        let command = plan.get().command(&args);
        self.offer(
            args,
            plan,
            command.map(|(command, starter)| (command, starter.into())),
        )
    }

    fn resubmit(&self, py: Python) -> PyResult<bool> {
        let mut entries = lock(&self.entries);
        let number = entries.submitted;
        let Some(command) = entries.waiting.take() else {
            return Ok(false);
        };
        let entry = entries.by_number.remove(&number);
        drop(entries);
        let offer = |it: Entry| {
            self.offer(
                it.args.into_bound(py),
                it.plan,
                it.starter.map(|it| (command, it)),
            )
        };
        entry.map_or(Ok(()), offer).map(|()| true)
    }

    fn end_input(&self) -> PyResult<()> {
        self.batch.get().map(|it| it.end_input())
    }

    fn take<'py>(slf: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let (py, this) = (slf.py(), slf.get());
        let batch = this.batch.get()?;
        let taken = batch
            .take()
            .and_then(|it| Some((lock(&this.entries).by_number.remove(&it.0)?, it)));
        if let Some(failure) = slf.as_super().get().take_failure() {
            return Err(PyErr::from_value(failure.bind(py).clone()));
        }
        let Some((entry, (number, finished))) = taken else {
            return Ok(None);
        };
        while let Some((level, reason)) = batch.take_shortfall() {
            callbacks::tell_shortfall(py, slf.as_super().get(), level, &reason)?;
        }
        let (result, error) = match (finished, entry.starter) {
            (Ok(result), Ok(starter)) => {
                let failure = result.start.and_then(Result::err);
                (result, failure.map(|it| starter.filenames.failure(py, it)))
            }
            (Err(Some(error)), Ok(starter)) => (
                JobResult::unstarted(),
                Some(starter.filenames.launch_error(py, error)),
            ),
            (_, starter) => (JobResult::unstarted(), starter.err()),
        };
        let fields = result::fields(py, result, |_, kept| {
            result::excerpt(new_bytes(py, &kept.bytes)?, kept)
        })?;
        let error = error.map(|it| normalize(py, it).into_value(py));
        (fields, &entry.plan.get().codec, entry.args, error, number)
            .into_pyobject(py)
            .map(Some)
    }

    fn take_news<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        while let Some((number, news, is_last)) = self.batch.get()?.take_news() {
            let plan = lock(&self.entries)
                .by_number
                .get(&number)
                .map(|it| it.plan.clone_ref(py));
            if let Some(plan) = plan {
                return plan.get().piece(py, number, &news, is_last).map(Some);
            }
        }
        Ok(None)
    }

    fn drop_news(&self) {
        self.batch.peek().inspect(|it| it.drop_news());
    }

    #[getter]
    fn has_listener(&self) -> bool {
        self.has_listener.load(Relaxed)
    }

    #[getter]
    fn is_closed(&self) -> PyResult<bool> {
        self.batch.get().map(|it| it.is_closed())
    }

    #[getter]
    fn room(&self) -> PyResult<Event> {
        self.event(BatchGoal::Room)
    }

    #[getter]
    fn result(&self) -> PyResult<Event> {
        self.event(BatchGoal::Result)
    }

    #[getter]
    fn result_or_room(&self) -> PyResult<Event> {
        self.event(BatchGoal::ResultOrRoom)
    }

    #[getter]
    fn news(&self) -> PyResult<Event> {
        self.event(BatchGoal::News)
    }

    #[getter]
    fn closed(&self) -> PyResult<Event> {
        self.event(BatchGoal::Closed)
    }

    #[getter]
    fn delivered(&self) -> PyResult<Event> {
        self.event(BatchGoal::Done)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        if let Some(batch) = self.batch.peek() {
            batch.drop_news();
            engine::news::defer(batch.warnings());
            batch.stop(StopRequest::default());
        }
    }
}
