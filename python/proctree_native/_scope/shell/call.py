"""One call on a shell: its command, its files, and the state that it starts from and leaves."""

from __future__ import annotations

import _thread
import os
import sys
from collections.abc import Callable, Mapping
from subprocess import PIPE
from typing import Any

from ..._native import Tree
from ..outcome import Outcome
from . import environment
from .dialect import Dialect, Request
from .files import Files
from .jobs import JobTable
from .state import Saved, State, exported

if sys.platform != "win32":
    from . import job_control

_LONGEST_COMMAND = 16 << 20
_LARGEST_STATE = 64 << 20
_ERROR_DIRECTORY = 267


def checked_command(args: Any) -> str | list[str]:
    is_text = isinstance(args, (str, bytes))
    try:
        given = [args] if is_text or isinstance(args, os.PathLike) else list(args)
        words = [os.fsdecode(word) for word in given]
    except TypeError:
        raise TypeError(f"a command must be text or a list of words, not {args!r}") from None
    if not words:
        raise ValueError("the command is an empty list")
    if any("\0" in word for word in words):
        raise ValueError("a shell's command cannot hold a NUL: pass such data as input")
    if (size := sum(map(len, words))) > _LONGEST_COMMAND:
        raise ValueError(
            f"the command has {size:,} characters, and the limit is {_LONGEST_COMMAND:,}: "
            "write the data to a file, or pass it as input"
        )
    if not is_text:
        return words
    # A script that was saved on Windows. Among other line ends, a CR LF may well be data.
    (text,) = words
    return text.replace("\r\n", "\n") if text.count("\n") == text.count("\r\n") else text


class Call:
    """A call's own `cwd`, `env` or `umask` stands in for that part of the state, which it keeps."""

    def __init__(
        self,
        dialect: Dialect,
        command: str | list[str],
        state: State,
        inherited: Mapping[str, str],
        keywords: Mapping[str, Any],
    ) -> None:
        self.text = command if isinstance(command, str) else " ".join(command)
        self.files = Files(keywords.get("user"))
        self.tree: Tree | None = None
        self._dialect, self.command, self._inherited = dialect, command, inherited
        self._keywords = dict(keywords)
        self._state_file: str | None = None
        self._answer: Callable[[Callable[[], bool]], None] | None = None
        self._kept: dict[str, Any] = {}
        self._state = self._with_own_keywords(state)

    def _with_own_keywords(self, state: State) -> State:
        own: dict[str, Any] = {}
        if (cwd := self._keywords.pop("cwd", None)) is not None:
            own["cwd"] = os.path.normpath(os.path.join(state.cwd, os.fsdecode(cwd)))
        if (env := self._keywords.pop("env", None)) is not None:
            self._inherited = environment.for_shell(env)
            private = {name: it for name, it in state.variables.items() if "x" not in it.flags}
            own.update(variables={**private, **exported(self._inherited)}, is_saved=False)
        if (umask := self._keywords.pop("umask", -1)) != -1:
            own["umask"] = umask
        self._kept = {name: getattr(state, name) for name in own}
        return state._replace(**own) if own else state

    def prepare(self, jobs: JobTable, saves: bool) -> tuple[str | list[str], dict[str, Any]]:
        """Write the files, and return the arguments and keywords of the scope's command."""
        state, functions = self._state, ""
        if sys.platform != "win32":
            is_needed = not self._dialect.names_its_own_jobs or jobs.any_running()
            if is_needed and job_control.may_be_asked(self.text, state.definitions):
                opened = job_control.JobControl(jobs, self.files, self._dialect.builtin, self.text)
                functions, self._answer = opened.functions, opened.serve
        request = Request(self.command, state, self._inherited, saves, functions)
        args, env, self._state_file = self._dialect.prepare(request, self.files)
        self.files.hand_over()
        own = {"shell": False, "cwd": state.cwd, "env": env, "umask": state.umask}
        return args, {**self._keywords, **own}

    def answer_questions(self) -> None:
        """In a thread also under an event loop, since a job's stop blocks."""
        if self._answer is not None:
            # Ctrl+C can break a lock inside `Thread.start`.
            _thread.start_new_thread(self._answer, (self._has_ended,))

    def _has_ended(self) -> bool:
        """The removal of its files ends the answers too."""
        return self.tree is not None and self.tree.exited.is_set()

    @property
    def has_own_setting(self) -> bool:
        """Whether something other than the shell's state may be why it did not start."""
        return bool(self._kept) or self._keywords.get("user") is not None

    def failed_for_directory(self, error: BaseException) -> bool:
        """Whether the command could not start because of the shell's own directory."""
        cwd = self._state.cwd
        if not isinstance(error, OSError) or "cwd" in self._kept:
            return False
        # Windows names no file. Any other error may be from a command that did run.
        return error.filename == cwd or getattr(error, "winerror", None) == _ERROR_DIRECTORY

    def saved(self, was_signalled: bool) -> Saved | None:
        """What the shell wrote, if it got to that. Raise `ValueError` if that cannot be used."""
        written = self.files.read(self._state_file, _LARGEST_STATE) if self._state_file else b""
        if not written:
            return None
        try:
            state, jobs = self._dialect.parse(written, self._state)
        except ValueError:
            if len(written) == _LARGEST_STATE:
                raise ValueError(f"The state has grown past {_LARGEST_STATE >> 20} MiB") from None
            raise ValueError("The state could not be saved") from None
        return None if was_signalled else Saved(state._replace(**self._kept), jobs)

    def with_note(self, outcome: Outcome, note: str) -> Outcome:
        """Add a line where the command's errors went."""
        apart = self._keywords.get("stderr") == PIPE
        fields = {name: getattr(outcome, name) for name in Outcome.__match_args__}
        text = fields[stream := "stderr" if apart else "stdout"]
        fields[stream] = text + ("\n" if text[-1:] not in ("", "\n") else "") + f"[{note}]\n"
        return Outcome._of(fields)
