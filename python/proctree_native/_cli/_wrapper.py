"""Runs one command for `run`: passes signals on to its tree, and works out how to exit."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._shared.errors import ContainmentError
from .._shared.lifecycle import Lifecycle, complete
from .._shared.owning import DEFAULTS, Unstarted
from .._shared.report import StopReport
from .._shared.tree import Tree
from . import _orphans, _program
from ._environment import restore_locale
from ._signals import ALARM, ROUTINE, Signals, describe, die_of, restore_for_command
from ._text import OWN_FAILURE, complain, listing, name_survivors, report_fields, unicode

TIMED_OUT = 124
CANNOT_RUN = 126
NOT_FOUND = 127
KILLED = 128 + 9

_USAGE = ("user", "system", "peak_memory", "elapsed", "max_rss")
_OUT_OF_TIME = ("timeout", "cpu_time")
_LIMITS = {
    "memory": "killed the tree: it used more than {:,} bytes of memory (--max-memory)",
    "processes": "killed the tree: it had more than {:,} processes (--max-processes)",
    "cpu_time": "stopped the tree: it used more than {:g} s of CPU time (--max-cpu-time)",
}


@dataclass
class Result:
    """What happened, as the JSON report tells it."""

    ended_by: str
    exit_code: int = 0
    pid: int | None = None
    returncode: int | None = None
    containment: str | None = None
    error: str | None = None
    stop: dict[str, object] | None = None
    limit: str | None = None
    usage: dict[str, object] | None = None


class Wrapper:
    """This process, standing in for a command. Every deadline is the engine's."""

    _popen: Unstarted

    def __init__(self, keywords: dict[str, Any], preserve_status: bool) -> None:
        if keywords.get("leftovers") == "keep":
            # They are kept for as long as this process lives, and it ends with the command.
            keywords = keywords | {"leftovers": "stop", "linger": 0}
        self._keywords = keywords
        # A server's SIGUSR1 for "ready" would be taken here as a request to stop it.
        self._options = DEFAULTS.take(keywords.copy()).without_forwarding()
        self._preserve_status = preserve_status
        restore_locale()
        restore_for_command(self._options.stop_signal)
        self._signals = Signals()

    def run(self, command: Sequence[str], timeout: float | None) -> Result:
        """Return once the command's tree is empty or released."""

        def attempt(arguments: Sequence[str], file: str | None) -> None:
            # Descriptors stay open for a shell's `3<file`, and for make's job server.
            keywords = {"executable": file, "close_fds": False}
            self._popen = Unstarted((arguments,), keywords, self._options)
            complete(Lifecycle(self._popen._tree_handle).attend, lambda: self._attend(timeout))

        try:
            file = _program.execute(command, attempt)
        except (OSError, ValueError) as error:
            return _failed_start(command[0], error)
        result = self._conclude()
        if result.returncode == NOT_FOUND:
            _program.explain_not_found(file)
        return result

    def die_if_due(self, result: Result) -> None:
        """Die of the signal that was sent or, to preserve its status, of the command's own."""
        if self._preserve_status and result.returncode is not None:
            if result.returncode < 0 and result.ended_by in ("exit", "signal"):
                die_of(-result.returncode)
        elif self._signals.received and self._signals.received[0] != ALARM:
            die_of(self._signals.received[0])

    async def _attend(self, timeout: float | None) -> None:
        self._popen.start(timeout)
        with self._signals.reacting(self._pass_on):
            self._popen._confirm_start()
            handle = self._popen._tree_handle
            with _orphans.reaping(self._popen.pid, handle.poll), self._signals.noting_senders():
                handle.settled.wait()

    def _pass_on(self, from_terminal: bool) -> None:
        """Make the first signal the polite one. Any further signal skips the grace."""
        handle, (first, *more) = self._popen._tree_handle, self._signals.received
        if more:
            handle.hasten()
        elif first == signal.SIGINT and from_terminal:
            handle.pass_on_interrupt()
        else:
            handle.stop(signal=None if first == ALARM or sys.platform == "win32" else first)

    def _conclude(self) -> Result:
        handle = self._popen._tree_handle
        warnings = dict(handle.warnings())  # Taken first, or `tree.report` would announce them.
        tree = Tree(handle)
        report, usage = tree.report, tree.usage()
        result = Result(
            # A stop that no signal asked for follows the loss of the keeper.
            ended_by="exit" if handle.ended_by == "stop" else handle.ended_by,
            pid=self._popen.pid,
            returncode=None if handle.has_lost_exit else handle.poll(),
            containment=tree.containment,
            stop=report_fields(report) if report else None,
            limit=report.limit if report else None,
            usage={name: getattr(usage, name) for name in _USAGE},
        )
        if self._signals.received:
            result.ended_by = "timeout" if self._signals.received[0] == ALARM else "signal"
        result.exit_code = self._exit_code(result)
        if result.returncode is not None and result.returncode < 0:
            self._tell_death(-result.returncode, report)
        if report:
            self._tell(report, "LeftoverWarning" in warnings)
            if not report.clean:
                result.exit_code = result.exit_code or OWN_FAILURE
        return result

    def _exit_code(self, result: Result) -> int:
        if not self._preserve_status or result.returncode is None:
            if result.ended_by == "signal":
                return 128 + self._signals.received[0]
            if result.ended_by in _OUT_OF_TIME:
                return KILLED if result.returncode == -9 else TIMED_OUT
            if result.limit:
                return KILLED
        if result.returncode is None:
            return OWN_FAILURE
        return 128 - result.returncode if result.returncode < 0 else result.returncode

    def _tell_death(self, number: int, report: StopReport | None) -> None:
        """Name the signal that the command died of, unless the caller or our own stop sent it."""
        expected = [*ROUTINE, *self._signals.received]
        if report and self._popen.pid in (it.pid for it in (*report.terminated, *report.killed)):
            expected += [self._options.stop_signal, KILLED - 128]
        if number not in expected:
            complain(f"the command died of {describe(number)}")

    def _tell(self, report: StopReport, stopped_leftovers: bool) -> None:
        if report.limit:
            complain(_LIMITS[report.limit].format(self._keywords[f"max_{report.limit}"]))
        name_survivors(report)
        if not report.clean and not report.survivors:
            complain("lost track of the command's processes: some may still run")
        if stopped_leftovers:
            names = listing([*report.terminated, *report.killed])
            complain(f"stopped leftovers: {names}. To leave them running, pass --leftovers release")


def _failed_start(program: str, error: OSError | ValueError) -> Result:
    message = unicode(f"cannot run '{program}': {_program.explain(error)}")
    complain(message)
    if isinstance(error, FileNotFoundError):
        code = NOT_FOUND
    elif isinstance(error, ContainmentError):
        code = OWN_FAILURE
    elif sys.platform != "win32" and getattr(error, "filename", None) is None:
        code = OWN_FAILURE  # No exec was tried: we are out of processes or descriptors.
    else:
        code = CANNOT_RUN
    return Result(ended_by="error", exit_code=code, error=message)
