"""A command's output that the caller has not had yet, as text."""

from __future__ import annotations

import re
import threading
from codecs import IncrementalDecoder

from .. import _native
from .._shared.text import Text

_LEAST_SEARCHED = 1 << 16


class Tail:
    """Text that `trim` cuts to its last `limit` characters. What is taken says how much was cut."""

    def __init__(self, codec: Text, limit: int) -> None:
        self._codec, self._limit = codec, limit
        self.text = ""
        self._omitted = 0

    def trim(self) -> None:
        if excess := self.text[: -self._limit]:
            self._omitted += len(excess.encode(self._codec.encoding, "replace"))
            self.text = self.text[-self._limit :]

    def take(self) -> str:
        text, omitted, self.text, self._omitted = self.text, self._omitted, "", 0
        return self._codec.with_gap("", omitted, text) if omitted else text


class Unread:
    """What `search` has looked at and not matched stays for the next `take` or `search`."""

    def __init__(self, job: _native.Job) -> None:
        self.job = job
        self._text: Text = job.codec
        self._decoder: IncrementalDecoder = self._text.decoder()
        self.searched = Tail(self._text, max(job.options.max_output, _LEAST_SEARCHED))
        self._lock = threading.RLock()

    def take(self) -> str:
        with self._lock:
            new = self._new()
            return self.searched.take() + new

    def search(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """The first match, which uses up the text until its end."""
        with self._lock:
            self.searched.text += self._new()
            if match := pattern.search(text := self.searched.text):
                self.searched.take()
                self.searched.text = text[match.end() :]
            else:
                self.searched.trim()
            return match

    def _new(self) -> str:
        data, cut, omitted = self.job.take_unread()
        # UTF-8 comes in whole characters, unless its stream has ended in the middle of one.
        is_whole = self._text.encoding.startswith("utf-8")
        if not omitted:
            return self._decoder.decode(data, is_whole)
        head = self._decoder.decode(data[:cut], True)
        return self._text.with_gap(head, omitted, self._decoder.decode(data[cut:], is_whole))
