//! The checked keywords of a job, from which any number of commands can be made.

use std::sync::Arc;

use proctree_core::Leftovers;
use proctree_engine::options::Takers;
use proctree_engine::output::{Charset, Log};
use proctree_engine::{self as engine, Bytes, Launch, Role, Task};
use proctree_platform::{Command, Stream};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyInt, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use crate::cache::{Cached, intern};
use crate::callbacks;
use crate::options::{self, pop};
use crate::result::new_bytes;
use crate::system::{self, Environment, Starter};

const STREAMS: [&str; 3] = ["stdin", "stdout", "stderr"];

/// The keywords that `Popen.__init__` only passes on, with their places among the arguments of its
/// `_execute_child`. Any other standard keyword is left to that method to check.
const PASSED_ON: [(&str, usize); 5] = [
    ("executable", 1),
    ("cwd", 5),
    ("env", ENV),
    ("shell", SHELL),
    ("start_new_session", NEW_SESSION),
];
const ENV: usize = 6;
const SHELL: usize = 9;
const NEW_SESSION: usize = 21;

/// What `Popen.__init__` has made of a call: the arguments of `_execute_child`, the three streams,
/// the size of their pipes, and their codec.
type Checked<'py> = (
    Bound<'py, PyTuple>,
    [Bound<'py, PyAny>; 3],
    isize,
    Bound<'py, PyAny>,
);

#[pyclass(frozen, module = "proctree_native._native")]
pub struct Plan {
    pub options: engine::Options,
    pub task: Task,
    /// Those of `_execute_child`.
    arguments: Vec<Py<PyAny>>,
    /// Nobody has said whether to use the shell, so a string does and a list does not.
    guesses_shell: bool,
    streams: [Option<Py<PyAny>>; 3],
    pipe_size: isize,
    log: Option<Py<PyAny>>,
    environment: Option<Arc<Environment>>,
    /// How its bytes and the caller's text correspond.
    pub codec: Py<PyAny>,
    pub on_output: Option<Py<PyAny>>,
}

#[pymethods]
impl Plan {
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let optional = self.streams.iter().chain([&self.log, &self.on_output]);
        let all = self.arguments.iter().chain(optional.flatten());
        all.chain([&self.codec]).try_for_each(|it| visit.call(it))
    }
}

/// A standard stream as `subprocess` names it: `None`, a constant, a number or a file.
pub fn stream(given: &Bound<PyAny>) -> PyResult<Stream> {
    let number = match given {
        _ if given.is_none() => return Ok(Stream::Inherit),
        _ if given.is_instance_of::<PyInt>() => given.extract()?,
        _ => given
            .call_method0(intern!(given.py(), "fileno"))?
            .extract()?,
    };
    Ok(match number {
        -1 => Stream::Pipe,
        -2 => Stream::Stdout,
        -3 => Stream::Null,
        _ => Stream::Given(system::handle_of(given.py(), number)?),
    })
}

/// The argument `pipesize`.
pub fn pipe_size(size: isize) -> Option<usize> {
    size.try_into().ok().filter(|&size| size > 0)
}

pub fn bytes(given: &Bound<PyAny>) -> PyResult<Bytes> {
    Ok(Arc::new(given.extract::<PyBackedBytes>()?))
}

/// What is `given` wins over the `defaults`, also over one of another name that it would conflict
/// with. The result is a new dictionary.
#[pyfunction]
pub fn merged<'py>(
    defaults: &Bound<'py, PyDict>,
    given: &Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyDict>> {
    if defaults.is_empty() {
        return given.copy();
    }
    let has = |name| Ok::<_, PyErr>(given.get_item(name)?.is_some_and(|it| !it.is_none()));
    let mut overruled = Vec::new();
    if given
        .get_item("pty")?
        .map_or(Ok(false), |it| it.is_truthy())?
    {
        overruled.extend(STREAMS);
    } else if has("stdin")? {
        overruled.extend(["pty", "input"]);
    } else if has("stdout")? || has("stderr")? {
        overruled.push("pty");
    }
    overruled.extend(has("input")?.then_some("stdin"));
    let all = defaults.copy()?;
    overruled
        .iter()
        .try_for_each(|name| pop(&all, &PyString::new(all.py(), name)).map(drop))?;
    all.update(given.as_mapping()).map(|()| all)
}

/// Raises what any of a scope's commands with these `keywords` would.
#[pyfunction]
pub fn check_keywords(keywords: &Bound<PyDict>) -> PyResult<()> {
    let plan = Plan::of_scope(&keywords.copy()?, Role::Background, false, None)?;
    plan.streams(keywords.py()).map(drop)
}

impl Plan {
    /// That of a call like `subprocess.run`, whose own keywords have been taken already.
    pub fn of_run(
        options: engine::Options,
        positional: &Bound<PyTuple>,
        keywords: &Bound<PyDict>,
        blocks: bool,
    ) -> PyResult<Self> {
        let py = positional.py();
        let is_usual =
            |name: &str| STREAMS.contains(&name) || PASSED_ON.iter().any(|it| it.0 == name);
        let mut needs_check = positional.len() != 1 || options.pty.is_some();
        for name in keywords.keys() {
            needs_check |= !is_usual(name.cast::<PyString>()?.to_str()?);
        }
        // From 3.13 it refuses this.
        needs_check |=
            (keywords.get_item(intern!(py, "stdout"))?).map_or(Ok(false), |it| it.eq(-2))?;
        static USUAL: Cached = Cached::new();
        let usual =
            || callbacks::call(py, "check", (("",), PyDict::new(py), false)).map(Bound::unbind);
        let (arguments, streams, pipe_size, codec): Checked = match needs_check {
            true => callbacks::call(py, "check", (positional, keywords, options.pty.is_some()))?
                .extract()?,
            false => USUAL.get(usual)?.bind(py).extract()?,
        };
        let mut this = Self {
            options,
            task: Task {
                role: Role::Run,
                input: None,
                has_listener: false,
                blocks,
                is_brief: false,
            },
            arguments: arguments.iter().map(Bound::unbind).collect(),
            guesses_shell: false,
            streams: streams.map(|it| (!it.is_none()).then(|| it.unbind())),
            pipe_size,
            log: None,
            environment: None,
            codec: codec.unbind(),
            on_output: None,
        };
        if let Ok(args) = positional.get_item(0) {
            this.arguments[0] = args.unbind();
        }
        for (name, value) in keywords {
            let name = name.cast::<PyString>()?.to_str()?;
            if let Some(stream) = STREAMS.iter().position(|it| *it == name) {
                this.streams[stream] = Some(value.unbind());
            } else if let Some(&(_, place)) =
                PASSED_ON.iter().find(|it| it.0 == name && !needs_check)
            {
                this.arguments[place] = value.unbind();
            }
        }
        Ok(this)
    }

    /// That of a scope's command. It uses `keywords` up. The commands of a batch get the environment
    /// as it is now, which is `inherited` unless they have their own, and stop their leftovers.
    pub fn of_scope(
        keywords: &Bound<PyDict>,
        role: Role,
        blocks: bool,
        inherited: Option<&Arc<Environment>>,
    ) -> PyResult<Self> {
        let (py, mut options) = (keywords.py(), options::usual(Takers::Scopes));
        if inherited.is_some() {
            (options.policy.leftovers, options.warns_of_leftovers) = (Leftovers::Stop, true);
        }
        let log = keywords.get_item(intern!(py, "log"))?.map(Bound::unbind);
        options::take(&mut options, Takers::Scopes, keywords)?;
        refuse_others(keywords)?;
        let codec = take_codec(&mut options, keywords)?;
        options
            .conflict()
            .map_or(Ok(()), |it| Err(PyValueError::new_err(it)))?;
        let on_output = pop(keywords, intern!(py, "on_output"))?;
        if let Some(given) = on_output.as_ref().filter(|it| !it.is_callable()) {
            let text = format!("on_output must be a function or None, not {given:?}");
            return Err(PyTypeError::new_err(text));
        }
        let input = pop(keywords, intern!(py, "input"))?
            .map(|it| bytes(&codec.call_method1("encode", ("input", it))?));
        let input = input.transpose()?;

        let guesses_shell = !keywords.contains(intern!(py, "shell"))?;
        let guesses_session = !keywords.contains(intern!(py, "start_new_session"))?;
        let mut this = Self::of_run(options, &PyTuple::new(py, [py.None()])?, keywords, blocks)?;
        if guesses_session {
            let has_group = pop(keywords, intern!(py, "process_group"))?.is_some();
            this.arguments[NEW_SESSION] = (!has_group)
                .into_pyobject(py)?
                .to_owned()
                .into_any()
                .unbind();
        }
        if this.options.pty.is_some() && !this.arguments[NEW_SESSION].is_truthy(py)? {
            let text = "pty=True needs a new session: leave start_new_session as it is";
            return Err(PyValueError::new_err(text));
        }
        this.environment = match (inherited, this.arguments[ENV].bind(py)) {
            (Some(_), env) if !env.is_none() => Some(Arc::new(Environment::new(py, Some(env))?)),
            _ => inherited.cloned(),
        };
        let has_listener = on_output.is_some();
        this.task = Task {
            role,
            input,
            has_listener,
            blocks,
            is_brief: false,
        };
        (this.guesses_shell, this.log, this.codec) = (guesses_shell, log, codec.unbind());
        this.on_output = on_output.map(Bound::unbind);
        Ok(this)
    }

    /// The command of a [run](Self::of_run), as it was given.
    pub fn args<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        self.arguments[0].bind(py).clone()
    }

    /// Where the streams lead now. A file may have been closed since, and its number gone to another.
    pub fn streams(&self, py: Python) -> PyResult<[Stream; 3]> {
        let [input, output, error] = self
            .streams
            .each_ref()
            .map(|it| it.as_ref().map(|it| stream(it.bind(py))).transpose());
        let given = [input?, output?, error?];
        let Task { role, input, .. } = &self.task;
        if !role.is_scoped() {
            return Ok(given.map(Option::unwrap_or_default));
        }
        (self
            .options
            .scope_streams(given, input.is_some(), *role == Role::Background))
        .map_err(PyValueError::new_err)
    }

    pub fn command(&self, args: &Bound<PyAny>) -> PyResult<(Command, Starter)> {
        let py = args.py();
        let mut arguments = Vec::from_iter(self.arguments.iter().map(|it| it.bind(py).clone()));
        arguments[0] = args.clone();
        if self.guesses_shell {
            let is_text = args.is_instance_of::<PyString>() || args.is_instance_of::<PyBytes>();
            arguments[SHELL] = is_text.into_pyobject(py)?.to_owned().into_any();
        }
        system::command(
            &arguments,
            self.task.role.is_scoped(),
            self.environment.as_deref(),
        )
    }

    pub fn launch(&self, py: Python, command: Command) -> PyResult<Launch> {
        let mut options = self.options.clone();
        if let (Some(log), Some(Log::Given(_) | Log::Custom(_))) = (&self.log, &options.log) {
            options.log = crate::log::log(log.bind(py))?;
        }
        Ok(Launch {
            command,
            streams: self.streams(py)?,
            pipe_size: pipe_size(self.pipe_size),
            options,
            attended: self.task.blocks,
        })
    }

    /// What `deliver` needs to pass on `news` of the command that it knows by `key`.
    pub fn piece<'py>(
        &self,
        py: Python<'py>,
        key: u64,
        news: &[u8],
        is_last: bool,
    ) -> PyResult<Bound<'py, PyTuple>> {
        (
            key,
            &self.on_output,
            &self.codec,
            new_bytes(py, news)?,
            is_last,
        )
            .into_pyobject(py)
    }
}

fn take_codec<'py>(
    options: &mut engine::Options,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyAny>> {
    static USUAL: [Cached; 2] = [Cached::new(), Cached::new()];
    let py = keywords.py();
    let (encoding, errors) = (
        pop(keywords, intern!(py, "encoding"))?,
        pop(keywords, intern!(py, "errors"))?,
    );
    let make = || callbacks::call(py, "codec", (&encoding, &errors, options.plain));
    if encoding.is_none() && errors.is_none() {
        let usual = USUAL[usize::from(options.plain)].get(|| make().map(Bound::unbind))?;
        return Ok(usual.bind(py).clone());
    }
    let codec = make()?;
    options.charset = Charset::named(&codec.getattr("encoding")?.extract::<String>()?);
    Ok(codec)
}

/// Says why a scope's command takes none of the other ways' keywords.
fn refuse_others(keywords: &Bound<PyDict>) -> PyResult<()> {
    let (py, refuse) = (keywords.py(), |text| Err(PyTypeError::new_err(text)));
    if keywords.contains(intern!(py, "scope"))? {
        return refuse("a scope's own commands take no scope argument");
    } else if pop(keywords, intern!(py, "capture_output"))?.is_some() {
        return refuse("a scope captures output unasked: leave out capture_output");
    } else if pop(keywords, intern!(py, "check"))?.is_some() {
        return refuse("a scope has no check argument: look at the outcome's returncode");
    }
    for name in [intern!(py, "text"), intern!(py, "universal_newlines")] {
        if pop(keywords, name)?.is_some_and(|it| matches!(it.extract(), Ok(false))) {
            return Err(PyValueError::new_err(format!(
                "a scope's output is always text, so {name}=False cannot be had; with \
                 errors=\"surrogateescape\", encoding the text gives the exact bytes"
            )));
        }
    }
    Ok(())
}
