"""What commands' leftovers print once the commands have ended."""

from __future__ import annotations

import threading

from ... import _native
from ..._shared.text import Text
from ..unread import Tail, Unread

_KEPT = 1 << 20
"""How many characters are kept, in all, of the commands that can print no more."""


class BackgroundOutput:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._commands: list[Unread] = []
        self._ended = Tail(Text("utf-8", "replace", is_plain=True), _KEPT)

    def follow(self, job: _native.Job) -> None:
        """Also keep only the text of those that have ended, in case nobody ever reads."""
        with self._lock:
            earlier, self._commands = [*self._commands, Unread(job)], []
            for it in earlier:
                if it.job.drained.is_set():
                    self._ended.text += it.take()
                else:
                    self._commands.append(it)
            self._ended.trim()

    def take(self) -> str:
        with self._lock:
            return "".join([self._ended.take(), *(it.take() for it in self._commands)])
