"""What one live shell would hold: the state, the jobs, and how each command's end changes them."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Mapping
from typing import Any

from ..._shared.locking import locked
from .call import Call
from .dialect import Dialect, NotLoadedError, Request, Saved
from .jobs import BackgroundJob, JobTable
from .listing import Listed, Process, one_line
from .state import Function, Specials, State

_PARTS = {
    "cwd": "the directory",
    "directories": "the stack of directories",
    "arguments": "the positional parameters",
    "umask": "the umask",
    "tables": "aliases",
    **{it: it for it in ("variables", "functions", "aliases", "options", "traps", "limits")},
}


class Session:
    def __init__(
        self, dialect: Dialect, state: State, specials: Specials, inherited: Mapping[str, str]
    ) -> None:
        self.dialect, self.state, self.specials = dialect, state, specials
        self.jobs = JobTable()
        self.notes: list[str] = []
        """For the next outcome."""
        self.unchecked: dict[str, Function] = {}
        """New functions, whose sources the shell has yet to confirm."""
        self.proven_limits: Mapping[str, tuple[str, str]] = {}
        """The last under which a program was seen to run."""
        self._inherited, self._loadable = inherited, state
        self._foreground: Call | None = None
        self._lock = threading.RLock()

    def request(
        self, command: str | list[str], keywords: Mapping[str, Any], saves: bool
    ) -> Request:
        state, specials = self.state, self.specials
        return Request(command, state, specials, self._inherited, keywords, self.jobs, saves)

    def follow(self, call: Call) -> None:
        """Take a command that has a handle as the one in the foreground."""
        self._foreground = call

    @locked
    def settle(self, is_replaced: bool = False) -> None:
        """Conclude that command if it has ended. If not and it `is_replaced`, make it a job."""
        if (call := self._foreground) is None:
            return
        job = call.job
        if job.poll() is not None:
            # Ctrl+C ends only the program in a live shell.
            self.conclude(call, job.pids(), survives_signal=True)
            call.close()
        elif is_replaced:
            self._put_in_background(call)
            call.forgo_state()
        else:
            return
        self._foreground = None

    def _put_in_background(self, call: Call) -> None:
        pid = call.job.confirm_start()
        listed = Listed(0, [Process(pid, one_line(call.text), None)], call.request.state.cwd)
        (job,) = self.jobs.add([BackgroundJob(listed, pipefail=False)], call.job, [pid])
        job.is_a_command = True
        self.specials = self.specials._replace(status=0, pipe_statuses=(), last_job=pid)
        if call.may_change:
            lost = "its changes to the shell are not kept"
            call.notes.append(f"The command became job {job.number}, so {lost}.")
            self.notes.append(f"The command before this one became job {job.number}, so {lost}.")

    @locked
    def conclude(self, call: Call, left: Collection[int], survives_signal: bool = False) -> None:
        """Take on what a command has left, and add its notes."""
        code = call.job.returncode or 0
        is_kept = call.job.ended_by == "exit" and (code >= 0 or survives_signal)
        saved = self._saved(call, is_kept)
        if saved and is_kept:
            self._keep(call, saved)
        elif saved and (parts := _changed_parts(call, self.state, saved.state)):
            call.notes.append(f"The command was stopped, so its changes to {parts} are undone.")
        self._add_jobs(call, saved, left)
        # Windows has larger codes, and no `$?`.
        status = (code if code >= 0 else 128 - code) & 0xFF
        statuses = saved.specials.pipe_statuses if saved and is_kept else ()
        self.specials = self.specials._replace(status=status, pipe_statuses=statuses)
        if not _can_enter(lost := self.state.cwd) and self.move_up():
            call.notes.append(self.moved(lost))

    def _saved(self, call: Call, has_ended_itself: bool) -> Saved | None:
        try:
            saved = call.saved()
        except NotLoadedError:
            if call.job.ended_by == "exit":
                call.notes.append(self._give_up_state(call))
            return None
        except ValueError as error:
            saved, reason = None, f"{error}, so" if has_ended_itself else ""
        else:
            reason = ""
        self._loadable = self.state
        if saved is None and call.may_change:
            cause = "ended its shell before that could save" if has_ended_itself else "was stopped"
            reason = reason or f"The command {cause}, so"
            call.notes.append(f"{reason} the shell is as it was before this command.")
        return saved

    def _give_up_state(self, call: Call) -> str:
        """Or the shell might never run a command again."""
        note = "The shell could not load its state, so the command was not run."
        if self.state != self._loadable and not call.has_own_setting:
            self.state = self._loadable
            return f"{note} The last command's changes are undone."
        if len(self.dialect.program) > 1:
            return f"{note} A wrapper must pass on its input and its other open descriptors."
        return note

    def _keep(self, call: Call, saved: Saved) -> None:
        if saved.state.functions != self.state.functions:
            self.unchecked.update(self.dialect.sources(call.request, saved.state))
        self.state, self.specials = saved.state, saved.specials
        call.notes += saved.differences

    def _add_jobs(self, call: Call, saved: Saved | None, left: Collection[int]) -> None:
        listed = list(saved.jobs) if saved else []
        running = {it.pid for job in listed for it in job.processes if it.returncode is None}
        # After an `exec` the shell tells nothing, and in a sandbox its ids may not be the owner's.
        is_sandboxed = len(self.dialect.program) > 1 and running and running.isdisjoint(left)
        if left and (saved is None or is_sandboxed):
            text = one_line(call.text)
            whole = [Process(pid, "" if place else text, None) for place, pid in enumerate(left)]
            listed = [Listed(0, whole)]
        if saved and saved.statuses and not is_sandboxed:
            self.jobs.remember(saved.statuses)
        pipefail = self.state.options.get("pipefail", False)
        jobs = [BackgroundJob(it, pipefail) for it in listed]
        for job in jobs:
            job.directory = job.directory or self.state.cwd
            job.shares_tree = "disown" in call.text
        if jobs and call.job.ended_by == "exit":
            self.jobs.add(jobs, call.job, left)

    def move_up(self) -> bool:
        """Go to the nearest directory above that can be entered. Return whether there was one."""
        cwd = self.state.cwd
        while cwd != (cwd := os.path.dirname(cwd)):
            if _can_enter(cwd):
                self.state = self.state._replace(cwd=cwd)
                return True
        return False

    def moved(self, lost: str) -> str:
        return f"{lost} is gone or cannot be entered, so the shell is now in {self.state.cwd}."


def _changed_parts(call: Call, before: State, after: State) -> str:
    if not before.is_saved:  # A shell has variables and options of its own.
        return "the shell" if call.may_change else ""
    parts = (text for name, text in _PARTS.items() if getattr(before, name) != getattr(after, name))
    *others, last = list(dict.fromkeys(parts)) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _can_enter(folder: str) -> bool:
    return os.access(os.path.join(folder, os.curdir), os.X_OK) and os.path.isdir(folder)
