"""Answers a command's `jobs`, `kill` and `wait` about jobs that its own shell never knew.

Only the owner can reach all of a job's processes, and be sure that a pid is still theirs. So those
three words become functions that leave a question in a folder, and run the script that appears
beside it. Plain files serve any number of subshells, and hold no descriptor that a command could
close or its children inherit.
"""

from __future__ import annotations

import os
import re
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..._native import Descriptor
from ..._sync.foreign import is_alive
from .files import Files
from .jobs import BackgroundJob, JobTable, listed
from .words import join, quote

WORDS = ("jobs", "kill", "wait")

assert sys.platform != "win32"

_MENTION = re.compile(rf"\b({'|'.join(WORDS)}|source|eval)\b|(^|[\s;&|(])\.\s")
_END = "__pt_end"
_POLL = 0.01
_LONGEST_QUESTION = 1 << 20
_UNKNOWN = 127
"""What `wait` returns for a process whose status the shell does not know."""


def may_be_asked(*scripts: str) -> bool:
    """Whether these could get to one of the words. Most commands cannot, and need none of this."""
    return any(map(_MENTION.search, scripts))


def _functions(folder: str, builtin: str, earlier: list[int]) -> str:
    """The script that defines the three words. With no job to name, they need no answer."""
    sleep = quote(shutil.which("sleep", path=os.defpath) or shutil.which("sleep") or "sleep")
    wrappers = "\n".join(
        f'{word}() {{ {{ __pt_echo=$-; set +xv; __pt_ask {word} "$@"; }} >/dev/null 2>&1; '
        f'{builtin} eval "$__pt_answer"; }}'
        for word in WORDS
    )
    waits = "".join(f' | *" {pid} "*' for pid in earlier)
    # Once dash has told that a job is done, it forgets the status that `wait` is about to ask for.
    brief = "p" if builtin == "command" else "l"
    return rf"""
__pt_ask() {{
  __pt_again=
  case $__pt_echo in *x*) __pt_again='set -x;';; esac
  case $__pt_echo in *v*) __pt_again="$__pt_again set -v;";; esac
  __pt_answer="\\{builtin} $1 \"\$@\" || __pt_status=\$?"
  __pt_question={quote(folder)}/1
  __pt_words= __pt_detail=l
  for __pt_word; do __pt_words="$__pt_words$__pt_word "; done
  case $__pt_words in "kill "*%*) ;; "kill "*) __pt_words=;; "wait "*) __pt_detail={brief};; esac
  case $__pt_words in
  jobs* | *%*{waits})
    until (set -C; : >"$__pt_question"); do
      {builtin} [ -e "$__pt_question" ] || break
      __pt_question={quote(folder)}/$((${{__pt_question##*/}} + 1))
    done
    {{
      {builtin} jobs -"$__pt_detail"; {builtin} printf '\0%s' "$@" {_END}
    }} >>"$__pt_question" || :
    while {builtin} [ -e "$__pt_question" ] && ! {builtin} [ -s "$__pt_question.answer" ]; do
      {builtin} command {sleep} {_POLL} || :
    done
    {builtin} [ -s "$__pt_question.answer" ] && . "$__pt_question.answer";;
  esac
  __pt_answer="__pt_status=0; $__pt_answer; {{ $__pt_again return \$__pt_status; }} 2>/dev/null"
}}
{wrappers}
"""


class _OwnJob(NamedTuple):
    """A job of the command that asks."""

    number: int
    text: str
    members: list[int]

    def pids(self) -> list[int]:
        return [pid for pid in self.members if is_alive(pid)]


class JobControl:
    def __init__(self, table: JobTable, files: Files, builtin: str, command: str) -> None:
        self._folder = files.create_folder()
        self._table, self._files, self._builtin, self._command = table, files, builtin, command
        # A job that ends while the command runs is still known to it, as after `kill %1; wait %1`.
        earlier = table.running()
        self._jobs: list[BackgroundJob | _OwnJob] = [*earlier]
        pids = [pid for job in earlier for pid in job.tokens]
        self.functions = _functions(self._folder, builtin, pids)

    def serve(self, has_ended: Callable[[], bool]) -> None:
        """Answer until the command has ended, or the folder is removed."""
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        answered: set[str] = set()
        # On an error the folder is gone, which also ends each wait for an answer.
        with suppress(OSError), Descriptor(self._folder, flags) as folder:
            try:
                while not has_ended() and os.path.isdir(self._folder):
                    time.sleep(_POLL)
                    for name in filter(str.isdigit, set(os.listdir(folder)) - answered):
                        if (answer := self._answer(name, folder)) is not None:
                            _publish(answer, name, folder)
                            answered.add(name)
            finally:
                shutil.rmtree(self._folder, ignore_errors=True)

    def _answer(self, name: str, folder: int) -> str | None:
        question = os.fsdecode(self._files.read(name, _LONGEST_QUESTION, folder)).split("\0")
        if len(question) < 3 or question[-1] != _END or question[1] not in WORDS:
            return None
        own, word, *args, _ = question
        seen = {job.members[0] for job in self._jobs if isinstance(job, _OwnJob)}
        for pids, text in listed(own, self._command):
            if pids[0] not in seen:
                number = max((job.number for job in self._jobs), default=0) + 1
                self._jobs.append(_OwnJob(number, text, pids))
        answer = _Answer(self._table, self._jobs, self._builtin, word)
        return "; ".join([":", *answer.steps]) if getattr(answer, word)(args) else None


def _publish(answer: str, name: str, folder: int) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with open(os.open("draft", flags, dir_fd=folder), "wb") as file:
        os.fchmod(file.fileno(), 0o644)  # The folder is what keeps others out.
        file.write(os.fsencode(f"__pt_answer={quote(answer)}"))
    os.rename("draft", f"{name}.answer", src_dir_fd=folder, dst_dir_fd=folder)


class _Answer:
    """Each word's method adds to `steps`, and returns whether the answer is ready."""

    def __init__(
        self, table: JobTable, jobs: list[BackgroundJob | _OwnJob], builtin: str, word: str
    ) -> None:
        self._table, self._jobs, self._builtin, self._word = table, jobs, builtin, word
        self.steps: list[str] = []

    def jobs(self, args: list[str]) -> bool:
        options = "".join(it for it in args if it.startswith("-"))
        specs = [it for it in args if not it.startswith("-")]
        asked = [self._find(spec, failure=1) for spec in specs]
        rows = [(job, pids[0]) for job in self._jobs if (pids := job.pids())]
        marks = dict(zip((job.number for job, _ in reversed(rows)), "+-", strict=False))
        for job, pid in rows if "s" not in options else ():
            if job in asked or not specs:
                start = (
                    f"[{job.number}]{marks.get(job.number, ' ')} {pid if 'l' in options else ''}"
                )
                self._print(str(pid) if "p" in options else f"{start} {'Running':24}{job.text} &")
        return True

    def kill(self, args: list[str]) -> bool:
        options = args[: 2 if args[:1] in (["-s"], ["-n"]) else 1] if _has_option(args) else []
        number = _signal_number(options)
        if number is None:  # The builtin says what is wrong.
            self._pass_on(args)
            return True
        rest: list[str] = []
        for arg in args[len(options) :]:
            if not arg.startswith("%"):
                rest.append(arg)
            elif (job := self._find(arg, failure=1)) is None:
                continue
            elif not job.pids():
                self._fail(arg, 1)
            elif isinstance(job, _OwnJob):
                rest += map(str, job.pids())
            elif number in (signal.SIGTERM, signal.SIGKILL):
                self._table.stop(job, job.grace if number == signal.SIGTERM else 0)
            elif number:
                self._table.signal(job, number)
        if set(rest) - {"--"}:
            self._pass_on([*options, *rest])
        return True

    def wait(self, args: list[str]) -> bool:
        earlier = (job for job in self._jobs if isinstance(job, BackgroundJob))
        specs = {str(pid): f"%{job.number}" for job in earlier for pid in job.tokens}
        rest: list[str] = []
        for arg in (specs.get(it, it) for it in args):
            if not arg.startswith("%"):
                rest.append(arg)
            elif isinstance(job := self._find(arg, failure=_UNKNOWN), _OwnJob):
                rest.append(str(job.members[-1]))
            elif job and job.pids():
                return False
            else:
                self.steps.append(f"__pt_status={_UNKNOWN}")
        if rest:
            self._pass_on(rest)
        return True

    def _find(self, spec: str, failure: int) -> BackgroundJob | _OwnJob | None:
        name = spec.removeprefix("%")
        live = [job for job in self._jobs if job.pids()]
        if name.isdecimal():
            found = [job for job in self._jobs if str(job.number) == name]
        elif name in ("", "%", "+", "-"):
            found = live[-2:][:1] if name == "-" else live[-1:]
        elif name.startswith("?"):
            found = [job for job in live if name[1:] in job.text]
        else:
            found = [job for job in live if job.text.startswith(name)]
        if len(found) == 1:
            return found[0]
        self._fail(spec, failure, "ambiguous job spec" if found else "no such job")
        return None

    def _print(self, line: str, redirection: str = "") -> None:
        self.steps.append(rf"\{self._builtin} printf '%s\n' {quote(line)}{redirection}")

    def _fail(self, spec: str, status: int, reason: str = "no such job") -> None:
        self._print(f"{self._word}: {spec}: {reason}", " >&2")
        self.steps.append(f"__pt_status={status}")

    def _pass_on(self, args: list[str]) -> None:
        self.steps.append(rf"\{self._builtin} {self._word} {join(args)} || __pt_status=$?")


def _has_option(args: list[str]) -> bool:
    return bool(args) and args[0].startswith("-")


def _signal_number(options: list[str]) -> int | None:
    if options in ([], ["--"]):
        return signal.SIGTERM
    name = options[-1].removeprefix("-").upper().removeprefix("SIG")
    if name.isdecimal():
        return int(name) if int(name) < signal.NSIG else None
    return signal.Signals.__members__.get(f"SIG{name}")
