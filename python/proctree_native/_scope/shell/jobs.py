"""The jobs that earlier commands put in the background, numbered as one live shell would."""

from __future__ import annotations

import re
import threading
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from ... import _native
from ..._sync.foreign import identify, is_alive, kill_tree

# `jobs -l` gives a job's number, its first process, a status and the text. Each further process of
# a pipeline has a line of its own.
_JOB = re.compile(r"^\[(\d+)\][ +-]+(\d+) +\S+(?: \S+)* *(.*(?:\n(?!\[\d+\]).*)*)", re.MULTILINE)
_MEMBER = re.compile(r"\n +(\d+)(?: +(?:running|done|exit \d+) )? *")
_SUFFIX = re.compile(r"\s*&?\s*(\(p?wd\s?: .*)?$", re.DOTALL)
_LONGEST_TEXT = 200


class Listed(NamedTuple):
    """A job, as the shell that started it tells."""

    pids: list[int]
    text: str


def listed(jobs: str, command: str) -> list[Listed]:
    """Read what `jobs -l` or `-p` printed. dash keeps no text, so the whole `command` stands in."""
    if jobs[:1].isdecimal():
        return [Listed([pid], one_line(command)) for pid in sorted(map(int, jobs.split()))]
    return [
        Listed(
            [int(pid), *map(int, _MEMBER.findall(text))],
            one_line(_MEMBER.sub(" ", text)) or one_line(command),
        )
        for _, pid, text in sorted(_JOB.findall(jobs), key=lambda found: int(found[0]))
    ]


def one_line(text: str) -> str:
    text = _SUFFIX.sub("", " ".join(text[: 10 * _LONGEST_TEXT].split())).strip("| ")
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


class BackgroundJob(NamedTuple):
    number: int
    text: str
    tokens: dict[int, str]
    """The processes that the shell started for it, by pid."""
    tree: _native.Tree
    """That of its command, which may have started other jobs too."""
    grace: float

    def pids(self) -> list[int]:
        return [pid for pid, token in self.tokens.items() if is_alive(token)]


class JobTable:
    def __init__(self) -> None:
        self._jobs: list[BackgroundJob] = []
        self._lock = threading.Lock()

    def running(self) -> list[BackgroundJob]:
        with self._lock:
            self._jobs = [job for job in self._jobs if job.pids()]
            return self._jobs.copy()

    def any_running(self) -> bool:
        """As `running`, at a cost that does not grow with their number."""
        with self._lock:
            while self._jobs and not self._jobs[-1].pids():
                self._jobs.pop()
            return bool(self._jobs)

    def add(
        self, jobs: list[Listed], tree: _native.Tree, left: Collection[int], grace: float
    ) -> None:
        """Enter those of a command's `jobs` that are among the processes that it `left`."""
        number = max((job.number for job in self.running()), default=0)
        found = [(job, _tokens([pid for pid in job.pids if pid in left])) for job in jobs]
        members = set(tree.pids())  # Asked again, so that no token is of a newcomer with that pid.
        for job, tokens in found:
            if tokens := {pid: token for pid, token in tokens.items() if pid in members}:
                number += 1
                with self._lock:
                    self._jobs.append(BackgroundJob(number, job.text, tokens, tree, grace))

    def _has_its_tree_alone(self, job: BackgroundJob) -> bool:
        return not any(it.tree is job.tree and it is not job for it in self.running())

    def stop(self, job: BackgroundJob, grace: float) -> None:
        """Stop it with its descendants. A command's last job takes the daemons along too."""
        if self._has_its_tree_alone(job):
            job.tree.stop(grace)
            job.tree.stopped.wait()
        else:
            for token in job.tokens.values():
                kill_tree(token, grace)

    def signal(self, job: BackgroundJob, signal: int) -> None:
        if self._has_its_tree_alone(job):
            job.tree.signal(signal)
        else:
            for token in job.tokens.values():
                _native.send_signal(token, signal)


def _tokens(pids: list[int]) -> dict[int, str]:
    tokens = {}
    for pid in pids:
        with suppress(OSError):
            tokens[pid] = identify(pid)
    return tokens
