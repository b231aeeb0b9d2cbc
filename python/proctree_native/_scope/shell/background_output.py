"""What commands' leftovers print once the commands have ended."""

from __future__ import annotations

import threading
from typing import Any

from ... import _native
from ..._shared.locking import locked
from ..._shared.text import Binary, Text
from ..unread import Tail, Unread

_KEPT = 1 << 20
"""How many characters are kept, in all, of the commands that can print no more."""


class BackgroundOutput:
    def __init__(self, is_text: bool) -> None:
        self.codec = (Text if is_text else Binary)("utf-8", "replace", is_plain=True)
        self._lock = threading.RLock()
        self._commands: list[Unread] = []
        self._ended = Tail(self.codec, _KEPT)

    @locked
    def follow(self, job: _native.Job) -> None:
        """Also keep only the text of those that have ended, in case nobody ever reads."""
        commands, running = [*self._commands, Unread(job)], []
        for it in commands:
            if it.job.drained.is_set():
                self._ended.text += self._take_from(it)
            else:
                running.append(it)
        self._commands = running
        self._ended.trim()

    @locked
    def take(self) -> Any:
        return self.codec.empty.join([self._ended.take(), *map(self._take_from, self._commands)])

    def _take_from(self, command: Unread) -> Any:
        """A call may have had another `text` than its shell."""
        output, own = command.take(), command.job.codec
        if isinstance(output, type(self.codec.empty)):
            return output
        if isinstance(output, bytes):
            return output.decode(own.encoding, own.errors)
        return output.encode(own.encoding, own.errors)
