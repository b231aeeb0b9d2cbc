"""Serves a command's `jobs`, `kill`, `wait` and `disown`, for jobs that its own shell never knew.

Only the owner can reach all of a job's processes, be sure that an id is still theirs, and learn
from the keeper how they ended. So those words become functions that ask over a pipe, and run the
line that comes back over another. A third pipe holds the one turn, which a subshell takes first.
"""

from __future__ import annotations

import _thread
import os
import select
import sys
import threading
from contextlib import suppress

assert sys.platform != "win32"

from ... import _native
from ..._shared.locking import locked
from .job_words import JobWords, Question

_PATIENCE = 2
"""Seconds after which the holder of the turn is taken for dead."""
_LONGEST_QUESTION = 16 << 20
_FIXED_FIELDS = 6


class _Abandoned(Exception):
    """The command has ended, or whoever asked has died."""


class JobControl:
    def __init__(self, words: JobWords) -> None:
        self.words = words
        self._questions, self._answers, self._turns = (_native.Channel.pipe() for _ in range(3))
        self.ends = (self._questions[1], self._answers[0], self._turns[0])
        """Those for the shell. The owner keeps them too, so that no write can raise SIGPIPE."""
        self._is_closed = self._is_busy = False
        self._lock = threading.RLock()
        self._serving = threading.Lock()
        self._job: _native.Job | None = None

    def serve(self, job: _native.Job) -> None:
        """In a thread, also under an event loop, since a job's stop blocks."""
        self._job = job
        # Ctrl+C can break a lock inside `Thread.start`.
        _thread.start_new_thread(self._serve, ())

    def close(self) -> None:
        if self._dismiss() and not self._is_busy and self._serving.acquire(timeout=_PATIENCE):
            self._serving.release()

    @locked
    def _dismiss(self) -> bool:
        """Return whether a thread serves. If so, that one closes the pipes."""
        self._is_closed = True
        if not self._serving.locked():
            self._close_pipes()
            return False
        with suppress(OSError):
            os.write(self._questions[1].fileno(), b".")
        return True

    def _close_pipes(self) -> None:
        with suppress(OSError):  # A job that asks later must find no turn, and use the builtin.
            _native.drain(self._turns[0].fileno())
        for end in (*self._questions, *self._answers, *self._turns):
            end.close()

    def _serve(self) -> None:
        with self._lock:  # No signal handler runs in this thread.
            if self._is_closed:
                return
            self._serving.acquire()
        try:
            with suppress(OSError):  # The host has closed a pipe.
                os.set_blocking(self._answers[1].fileno(), False)
                while not self._is_over():
                    with suppress(_Abandoned):
                        self._take_turn()
        finally:
            with self._lock:
                self._close_pipes()
                self._serving.release()

    def _is_over(self) -> bool:
        job = self._job
        return self._is_closed or job is None or (job.exited.is_set() and job.poll() is not None)

    def _take_turn(self) -> None:
        for left_over in (self._questions[0], self._answers[0]):
            _native.drain(left_over.fileno())
        os.write(self._turns[1].fileno(), b"\n")
        question = self._question()
        self._is_busy = True
        try:
            answer = self.words.answer(question, self._is_over)
        except ValueError:  # Something else has written to the pipe. The builtin takes over.
            answer = ""
        finally:
            self._is_busy = False
        data = memoryview(os.fsencode(f"{answer}\n"))
        while data:
            self._await(self._answers[1], select.POLLOUT)
            data = data[os.write(self._answers[1].fileno(), data) :]
        self._await(self._questions[0], select.POLLIN)  # It has read the answer.

    def _question(self) -> Question:
        is_taken = False
        while not _is_ready(self._questions[0], select.POLLIN, 0 if self._is_closed else _PATIENCE):
            if self._is_over() or is_taken:
                raise _Abandoned
            is_taken = not _is_ready(self._turns[0], select.POLLIN, 0)
        data, count, needed = bytearray(), 0, sys.maxsize
        while count < needed:
            self._await(self._questions[0], select.POLLIN)
            data += (more := _native.drain(self._questions[0].fileno()))
            count += more.count(0)
            if needed == sys.maxsize and count >= _FIXED_FIELDS:
                words = data.split(b"\0", _FIXED_FIELDS)[_FIXED_FIELDS - 1]
                needed = _FIXED_FIELDS + int(words) + 2 if words.isdigit() else 0
            if len(data) > _LONGEST_QUESTION or not needed:
                raise _Abandoned
        fields = os.fsdecode(bytes(data)).split("\0")[: needed + 1]
        where, last_job, directory, home, place, _, *args, listing, statuses, _ = fields
        has_jobs = last_job not in ("", "0")
        return Question(args, listing, statuses, where, has_jobs, directory, home, place)

    def _await(self, end: _native.Channel, event: int) -> None:
        if self._is_closed or not _is_ready(end, event, _PATIENCE) or self._is_closed:
            raise _Abandoned


def _is_ready(end: _native.Channel, event: int, timeout: float) -> bool:
    poll = select.poll()
    poll.register(end, event)
    return bool(poll.poll(1000 * timeout))
