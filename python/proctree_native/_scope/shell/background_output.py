"""What commands' leftovers print once the commands have ended."""

from __future__ import annotations

import threading

from ... import _native
from ..unread import Unread

_KEPT = 1 << 20
"""How many characters are kept, in all, of the commands that can print no more."""


class BackgroundOutput:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._commands: list[Unread] = []
        self._ended = ""
        self._omitted = 0

    def follow(self, job: _native.Job) -> None:
        """Also keep only the text of those that have ended, in case nobody ever reads."""
        with self._lock:
            earlier, self._commands = [*self._commands, Unread(job)], []
            for it in earlier:
                if it.job.drained.is_set():
                    self._ended += it.take()
                else:
                    self._commands.append(it)
            if excess := self._ended[:-_KEPT]:
                self._omitted += len(excess.encode(errors="replace"))
                self._ended = self._ended[-_KEPT:]

    def take(self) -> str:
        with self._lock:
            pieces = [f"[{self._omitted} bytes omitted]\n" if self._omitted else "", self._ended]
            self._ended, self._omitted = "", 0
            return "".join(pieces + [it.take() for it in self._commands])
