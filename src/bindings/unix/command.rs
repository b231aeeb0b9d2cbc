//! Converts Python's arguments to a Unix command, with the standard library's errors.

use std::collections::BTreeMap;
use std::ffi::CString;

use proctree_platform::unix::{CStrings, Command, Identity, Placement, Settings};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use super::environment::{self, Environment, with_bytes};
use super::finalizing::guard_thread;
use super::starter::Starter;
use crate::cache::{Cached, Module, intern};
use crate::errors::Filenames;

fn given<'a, 'py>(value: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, PyAny>> {
    (!value.is_none()).then_some(value)
}

/// What to execute, and a new list of its arguments.
fn program<'py>(
    args: &Bound<'py, PyAny>,
    executable: Option<&Bound<'py, PyAny>>,
    shell: bool,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyList>)> {
    static PATH_LIKE: Cached = Cached::new();
    let py = args.py();
    let is_path = !args.is_exact_instance_of::<PyList>()
        && args.is_instance(PATH_LIKE.import(py, Module::Os, "PathLike")?)?;
    let words = match args.is_instance_of::<PyString>() || args.is_instance_of::<PyBytes>() {
        false if !is_path => py.get_type::<PyList>().call1((args,))?.cast_into()?,
        false if shell => {
            return Err(PyTypeError::new_err(
                "path-like args is not allowed when shell is true",
            ));
        }
        _ => PyList::new(py, [args])?,
    };
    if shell {
        let chosen = executable.filter(|it| it.is_truthy().unwrap_or(true));
        words.insert(0, intern!(py, "-c"))?;
        words.insert(0, chosen.unwrap_or(intern!(py, "/bin/sh")))?;
    }
    Ok((
        executable.cloned().map_or_else(|| words.get_item(0), Ok)?,
        words,
    ))
}

/// The places to try for `program`.
fn paths(program: &[u8], search_path: impl FnOnce() -> PyResult<Vec<u8>>) -> PyResult<CStrings> {
    let mut paths = CStrings::default();
    if program.contains(&b'/') {
        paths.push(&[program]);
        return Ok(paths);
    }
    for folder in search_path()?.split(|&byte| byte == b':') {
        let slash: &[u8] = if folder.is_empty() { b"" } else { b"/" };
        paths.push(&[folder, slash, program]);
    }
    Ok(paths)
}

fn id(kind: &str, value: &Bound<PyAny>) -> PyResult<u32> {
    // To the system, the largest id means "leave it as it is".
    let id = value.extract().ok().filter(|&id| id != u32::MAX);
    id.ok_or_else(|| PyOverflowError::new_err(format!("{kind} is greater than maximum")))
}

fn identity([group, groups, user]: [&Bound<PyAny>; 3]) -> PyResult<Identity> {
    let extra = |it| id("gid", &it?).map_err(|_| PyValueError::new_err("invalid group id"));
    Ok(Identity {
        user: given(user).map(|it| id("uid", it)).transpose()?,
        group: given(group).map(|it| id("gid", it)).transpose()?,
        groups: given(groups)
            .map(|it| it.try_iter()?.map(extra).collect())
            .transpose()?,
    })
}

fn descriptors(pass_fds: &Bound<PyAny>) -> PyResult<Vec<i32>> {
    let int = pass_fds.py().get_type::<pyo3::types::PyInt>();
    let number = |it| match int.call1((it?,))?.extract()? {
        ..0 => Err(PyValueError::new_err("bad value(s) in fds_to_keep")),
        number => Ok(number),
    };
    match pass_fds.is_truthy()? {
        true => pass_fds.try_iter()?.map(number).collect(),
        false => Ok(Vec::new()),
    }
}

/// Gives the root each of the owner's `descriptors` at the number that is its key. The one at `input`
/// then changes places with standard input.
pub fn place(
    command: &mut Command,
    descriptors: &BTreeMap<i32, i32>,
    input: Option<i32>,
) -> PyResult<()> {
    let mut slots = command.settings.placements.iter_mut();
    for (&target, &source) in descriptors {
        let refuse = |why: &str| {
            PyValueError::new_err(format!("cannot place a descriptor at {target}: {why}"))
        };
        if target < 3 || command.pass_fds.contains(&target) {
            return Err(refuse("the number must be above 2, and not in pass_fds"));
        }
        let full = || refuse(&format!("at most {} can be placed", Placement::MOST));
        *slots.next().ok_or_else(full)? = Some(Placement {
            target,
            source,
            is_input: input == Some(target),
        });
    }
    Ok(())
}

/// Takes the `arguments` of `subprocess.Popen._execute_child`. A scope's command is `detached` from
/// the owner's signal state. An environment that is `converted` stands in for the argument's.
pub fn command(
    arguments: &[Bound<PyAny>],
    detached: bool,
    converted: Option<&Environment>,
) -> PyResult<(Command, Starter)> {
    static AUDIT: Cached = Cached::new();
    guard_thread();
    #[rustfmt::skip]
    let [
        args, executable, preexec_fn, close_fds, pass_fds, cwd, env, _, _, shell,
        p2cread, p2cwrite, c2pread, c2pwrite, errread, errwrite,
        restore_signals, gid, gids, uid, umask, new_session, later @ ..
    ] = arguments else {
        return Err(PyTypeError::new_err("too few arguments for a command"));
    };
    let py = args.py();
    let (executable, words) = program(args, given(executable), shell.is_truthy()?)?;
    let event = (
        intern!(py, "subprocess.Popen"),
        &executable,
        &words,
        cwd,
        env,
    );
    AUDIT.import(py, Module::Sys, "audit")?.call1(event)?;

    let (cwd, env) = (given(cwd), given(env));
    let variables = converted.map_or_else(
        || environment::variables(py, env),
        |it| Ok(it.variables.clone()),
    )?;
    let search_path = || {
        converted.map_or_else(
            || environment::search_path(py, env, &variables),
            |it| Ok(it.search_path.clone()),
        )
    };
    let mut texts = CStrings::default();
    (words.iter()).try_for_each(|word| with_bytes(&word, |bytes| texts.push(&[bytes])))?;
    let number = |it: &Bound<PyAny>| it.extract::<i32>().map(|it| (it >= 0).then_some(it));
    let directory = cwd.map(|it| with_bytes(it, |bytes| CString::new(bytes)));
    let command = Command {
        paths: with_bytes(&executable, |program| paths(program, search_path))??,
        arguments: texts,
        environment: variables,
        baseline: Default::default(),
        inherits_environment: env.is_none() && converted.is_none(),
        directory: directory.transpose()?.transpose()?,
        pass_fds: descriptors(pass_fds)?,
        identity: identity([gid, gids, uid])?,
        settings: Settings {
            stdio: [number(p2cread)?, number(c2pwrite)?, number(errwrite)?],
            placements: Default::default(),
            close_fds: close_fds.is_truthy()?,
            umask: umask.extract::<i32>()?.try_into().ok(),
            restore_signals: restore_signals.is_truthy()?,
            reset_signals: detached,
            new_session: new_session.is_truthy()?,
            controlling_terminal: false,
            process_group: later.first().map_or(Ok(None), number)?,
        },
    };
    let new_pipes = [number(p2cwrite)?, number(c2pread)?, number(errread)?];
    command.give_pipes_to_user(new_pipes.map(|it| it.is_some()));
    let filenames = Filenames {
        program: Some(executable.unbind()),
        directory: cwd.cloned().map(Bound::unbind),
    };
    Ok((command, Starter::new(filenames, given(preexec_fn))?))
}
