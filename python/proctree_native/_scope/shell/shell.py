"""`Shell`."""

from __future__ import annotations

import errno
import os
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from subprocess import STDOUT
from typing import TYPE_CHECKING, Any, TypeVar

from ... import _native
from ..._native import merged
from ..._shared.lifecycle import complete
from ..._shared.running import JobLifecycle
from ..._shared.waiter import BLOCKING, Waiter
from ..defaults import check_defaults
from ..job import AsyncJob, BaseJob, Job, awaiting
from ..outcome import Outcome, of_run
from . import dialect, environment, jobs
from .background_output import BackgroundOutput
from .call import Call, checked_command
from .fair_lock import FairLock
from .program import choose
from .state import State, exported

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..._shared.keywords import Args
    from ..keywords import Keywords

_T = TypeVar("_T")
_Job = TypeVar("_Job", bound=BaseJob)
_DEFAULTS = {"stderr": STDOUT, "plain": True}


class Shell:
    """A shell whose directory, variables, functions, aliases, options and umask carry over.

    It comes from `Scope.shell`. Each command is a tree of its own in that scope, so a timeout takes
    all of that command and nothing else. Calls take turns, from any thread or task.
    """

    def __init__(
        self,
        scope: _native.Scope,
        program: str | os.PathLike[str] | None,
        defaults: Mapping[str, Any],
    ) -> None:
        keywords = merged(merged(_DEFAULTS, scope.defaults), _without_program(defaults))
        check_defaults(keywords)
        for name in ("shell", "executable"):  # The scope's are for its own commands.
            keywords.pop(name, None)
        cwd = os.path.abspath(os.fsdecode(keywords.pop("cwd", None) or os.curdir))
        if not os.path.isdir(cwd):
            raise FileNotFoundError(errno.ENOENT, "no such directory for the shell", cwd)
        self._scope = scope
        self._inherited = environment.for_shell(keywords.pop("env", None))
        self._dialect = choose(program, self._inherited.get("PATH"))
        self._state = State(cwd, exported(self._inherited), keywords.pop("umask", -1))
        self._loadable = self._state
        self._defaults = keywords
        self._lock = FairLock()
        self._jobs = jobs.JobTable()
        self._background = BackgroundOutput()

    @property
    def cwd(self) -> str:
        """The directory in which the next command starts."""
        return self._state.cwd

    @property
    def env(self) -> dict[str, str]:
        """A copy of the environment that the next command's programs get."""
        state = self._state
        return {name: state.cwd if name == "PWD" else it for name, it in state.environment.items()}

    def run(self, args: Args, **options: Unpack[Keywords]) -> Outcome:
        """Run a command with the keywords of `Scope.run`, and keep the state that it leaves.

        A command that is stopped leaves the state as it was. A list is one command's exact words.
        """
        return complete(lambda: self._locked(self._run, args, options, BLOCKING))

    async def arun(self, args: Args, **options: Unpack[Keywords]) -> Outcome:
        """`run`, on asyncio or trio. Cancelling it stops that command."""
        return await self._locked(self._run, args, options, awaiting())

    def start(self, args: Args, **options: Unpack[Keywords]) -> Job:
        """Start a command in the background. It reads the state, and does not change it."""
        started: list[Job] = []
        try:
            act = partial(self._start, Job, started)
            return complete(lambda: self._locked(act, args, options, BLOCKING))
        except BaseException as error:
            for job in started:
                complete(job._lifecycle.abort, error)
            raise

    async def astart(self, args: Args, **options: Unpack[Keywords]) -> AsyncJob:
        """`start`, on asyncio or trio."""
        started: list[AsyncJob] = []
        try:
            act = partial(self._start, AsyncJob, started)
            return await self._locked(act, args, options, awaiting())
        except BaseException as error:
            for job in started:
                await job._lifecycle.abort(error)
            raise

    def read(self) -> str:
        """Return what earlier commands' background processes have printed since the last read.

        It never waits. The text is grouped by command, and each one's `max_output` bounds its part.
        """
        return self._background.take()

    def __repr__(self) -> str:
        return f"<Shell {self._dialect.program!r} in {self.cwd!r}>"

    async def _locked(
        self,
        act: Callable[[Call, Waiter], Awaitable[_T]],
        args: Args,
        given: Mapping[str, Any],
        waiter: Waiter,
    ) -> _T:
        self._scope.check_open()
        self._scope.prune()
        command = checked_command(args)
        keywords = merged(self._defaults, _without_program(given))
        ticket = self._lock.ticket(waiter)
        try:
            try:
                await self._lock.acquire(ticket)
                return await self._in_directory(act, command, keywords, waiter)
            finally:
                self._lock.release(ticket)
        except BaseException:  # It may have come just as the lock was to be released.
            self._lock.release(ticket)
            raise

    async def _in_directory(
        self,
        act: Callable[[Call, Waiter], Awaitable[_T]],
        command: str | list[str],
        keywords: Mapping[str, Any],
        waiter: Waiter,
    ) -> _T:
        lost = self.cwd
        while True:
            call = Call(self._dialect, command, self._state, self._inherited, keywords)
            try:
                return await act(call, waiter)
            except BaseException as error:
                call.files.remove()
                if not (call.failed_for_directory(error) and self._move_up()):
                    raise
            # It was meant for that directory. In another, `rm -rf *` would be a disaster.
            command = self._dialect.complaint(f"{self._moved(lost)} The command was not run.")

    async def _run(self, call: Call, waiter: Waiter) -> Outcome:
        args, keywords = call.prepare(self._jobs, saves=True)
        job = self._scope.job(args, keywords, waiter.blocks, of_shell=True)
        call.answer_questions()
        await waiter.checkpoint()
        outcome = of_run(await JobLifecycle(job, waiter).run(), job.codec, call.command)
        self._background.follow(job)
        outcome = self._conclude(call, outcome, job)
        call.files.remove()
        return outcome

    async def _start(
        self,
        kind: Callable[[_native.Job, object], _Job],
        started: list[_Job],
        call: Call,
        _: Waiter,
    ) -> _Job:
        args, keywords = call.prepare(self._jobs, saves=False)
        call.answer_questions()
        handle = self._scope.job(args, keywords, False, in_background=True, of_shell=True)
        # Ctrl+C may land between here and the caller's getting the job.
        started.append(job := kind(handle, call.command))
        await job._start(self._scope, call.files.remove)
        call.tree = handle
        return job

    def _conclude(self, call: Call, outcome: Outcome, job: _native.Job) -> Outcome:
        saved, problem = None, ""
        if outcome.ended_by == "exit":
            try:
                saved = call.saved(was_signalled=(outcome.returncode or 0) < 0)
                self._loadable = self._state
            except dialect.NotLoadedError:  # Or it might never run a command again.
                problem = "The shell could not load its state, so the command was not run."
                if self._state != self._loadable and not call.has_own_setting:
                    problem += " The last command's changes are undone."
                    self._state = self._loadable
            except ValueError as error:
                problem = f"{error}, so the shell is as it was before this command."
        if outcome.left_running:
            # With no word from the shell, as after an `exec`, all that is left is one job.
            whole = [jobs.Listed(list(outcome.left_running), jobs.one_line(call.text))]
            listed = jobs.listed(saved.jobs, call.text) if saved else whole
            self._jobs.add(listed, job, outcome.left_running, job.options.grace)
        if saved:
            self._state = saved.state
        if not _can_enter(lost := self.cwd) and self._move_up():
            problem = f"{problem} {self._moved(lost)}".lstrip()
        return call.with_note(outcome, problem) if problem else outcome

    def _move_up(self) -> bool:
        """Go to the nearest directory above that can be entered. Return whether there was one."""
        cwd = self.cwd
        while cwd != (cwd := os.path.dirname(cwd)):
            if _can_enter(cwd):
                self._state = self._state._replace(cwd=cwd)
                return True
        return False

    def _moved(self, lost: str) -> str:
        return f"{lost} is gone or cannot be entered, so the shell is now in {self.cwd}."


def _can_enter(folder: str) -> bool:
    return os.access(os.path.join(folder, os.curdir), os.X_OK) and os.path.isdir(folder)


def _without_program(keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    for name in ("shell", "executable"):
        if name in keywords:
            raise TypeError(f"a shell takes no {name} argument: use scope.shell(program)")
    return keywords
