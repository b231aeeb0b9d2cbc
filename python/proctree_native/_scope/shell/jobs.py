"""The jobs that earlier commands put in the background, numbered as one live shell would."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from ... import _native
from ..._shared.locking import locked
from ..._sync.foreign import identify, is_alive, kill_tree
from .listing import Listed, signal_name

_REMEMBERED = 10_000
"""How many jobs that have ended are kept, and how many statuses by id."""
_REAPING = 2
"""How many seconds a keeper has to tell of a process that has died."""


class BackgroundJob:
    def __init__(self, listed: Listed, pipefail: bool) -> None:
        self.number, self.processes, self.directory = listed
        self.returncodes = {it.pid: it.returncode for it in self.processes}
        """`None` while one runs, or if it is not known."""
        self.is_told = False
        """Its end has been reported, or it was disowned, so it is no longer listed."""
        self.tree: _native.Tree | None = None
        """That of its command, which may have started other jobs too. It is dropped at its end."""
        self.shares_tree = False
        """That may hold a job which was disowned."""
        self.is_a_command = False
        """It was in the foreground, so its process is a shell of ours."""
        self.grace = 0.0
        self.tokens: dict[int, str] = {}
        self._pipefail = pipefail

    @property
    def text(self) -> str:
        return " | ".join(it.text for it in self.processes if it.text)

    def pids(self) -> list[int]:
        """The processes that the shell started for it, and that still run."""
        return [pid for pid, token in self.tokens.items() if is_alive(token)]

    def has_ended(self, waits: bool = True) -> bool:
        """Unless it `waits`, a job counts as running until the keeper has told how it ended."""
        if self.pids():
            return False
        if (tree := self.tree) is not None:
            for pid in [pid for pid, code in self.returncodes.items() if code is None]:
                # Without adoption nobody will tell.
                if tree.containment == "tree":
                    is_known = tree.exit_of(pid).wait(_REAPING if waits else 0)
                    if not (is_known or waits):
                        return False
                self.returncodes[pid] = tree.returncode_of(pid)
            self.tree, self.tokens = None, {}
        return True

    @property
    def returncode(self) -> int | None:
        codes = list(self.returncodes.values())
        failures = [it for it in codes if it] if self._pipefail else []
        return failures[-1] if failures else codes[-1]

    def state(self) -> str:
        """How it has ended, in the words of bash."""
        if (code := self.returncode) is None:
            return "Unknown status"
        return signal_name(-code) if code < 0 else f"Exit {code}" if code else "Done"


class JobTable:
    def __init__(self) -> None:
        self._jobs: dict[int, BackgroundJob] = {}
        self._statuses: dict[int, int] = {}
        self._prune_at = _REMEMBERED
        self._lock = threading.RLock()

    def __bool__(self) -> bool:
        return bool(self._jobs or self._statuses)

    @locked
    def all(self) -> list[BackgroundJob]:
        """By number. One that has been told stays until its number is used again."""
        return list(self._jobs.values())

    def status_of(self, pid: int) -> int | None:
        """That of a process that is in no job."""
        return self._statuses.get(pid)

    @locked
    def remember(self, statuses: Mapping[int, int]) -> None:
        self._statuses.update(statuses)
        if len(self._statuses) > 2 * _REMEMBERED:
            self._statuses = dict(list(self._statuses.items())[-_REMEMBERED:])

    @locked
    def forget(self, pid: int | None = None) -> None:
        """Drop the status of one process that has been waited for, or of all."""
        for job in self.all():
            if job.is_told and (pid is None or pid in job.returncodes):
                del self._jobs[job.number]
        for it in list(self._statuses) if pid is None else [pid]:
            self._statuses.pop(it, None)

    @locked
    def last_number(self) -> int:
        return next((it.number for it in reversed(self._jobs.values()) if not it.is_told), 0)

    def add(
        self, jobs: Iterable[BackgroundJob], tree: _native.Job, left: Collection[int]
    ) -> list[BackgroundJob]:
        """Enter a command's `jobs`. Those that still run are among the processes that it `left`."""
        jobs = list(jobs)
        for job in jobs:
            job.tree, job.grace = tree, tree.options.grace
            for pid in (it for it in job.returncodes if it in left):
                with suppress(OSError):
                    job.tokens[pid] = identify(pid)
        # Asked again, so that no token is of a newcomer with that id.
        members = set(tree.pids()) if any(job.tokens for job in jobs) else set()
        for job in jobs:
            job.tokens = {pid: token for pid, token in job.tokens.items() if pid in members}
        self._number(jobs)
        return jobs

    @locked
    def _number(self, jobs: list[BackgroundJob]) -> None:
        for job in jobs:
            job.number = max(job.number, self.last_number() + 1)
            while self._jobs and next(reversed(self._jobs)) >= job.number:
                self._retire(self._jobs.popitem()[1])
            self._jobs[job.number] = job
        if len(self._jobs) > self._prune_at:
            self._prune()

    def _prune(self) -> None:
        ended = [job for job in self._jobs.values() if job.has_ended(waits=False)]
        for job in ended[: -_REMEMBERED // 2]:
            self._retire(self._jobs.pop(job.number))
        self._prune_at = max(_REMEMBERED, 2 * len(self._jobs))

    def _retire(self, job: BackgroundJob) -> None:
        if job.has_ended(waits=False) and (code := job.returncode) is not None:
            self.remember({job.processes[-1].pid: code})

    @locked
    def news(self) -> str:
        """A line for each job that has ended and has not been told. It never waits."""
        ended = [it for it in self.all() if not it.is_told and it.has_ended(waits=False)]
        for job in ended:
            job.is_told = True
        return "".join(f"[{job.number}]   {job.state():24}{job.text}\n" for job in ended)

    def _own_tree(self, job: BackgroundJob) -> _native.Tree | None:
        others = (it for it in self.all() if it.tree is job.tree and it is not job)
        return None if job.shares_tree or any(it.pids() for it in others) else job.tree

    def stop(self, job: BackgroundJob, grace: float) -> None:
        """Stop it with its descendants. A command's last job takes the daemons along too."""
        if tree := self._own_tree(job):
            tree.stop(grace)
            tree.stopped.wait()
        else:
            for token in job.tokens.values():
                kill_tree(token, grace)

    def signal(self, job: BackgroundJob, signal: int) -> None:
        if tree := self._own_tree(job):
            tree.signal(signal)
        else:
            for token in job.tokens.values():
                _native.send_signal(token, signal)
