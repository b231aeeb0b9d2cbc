"""A command's output that the caller has not had yet, as text or as bytes."""

from __future__ import annotations

import re
import threading
from collections import deque
from typing import Any, NamedTuple

from .. import _native
from .._shared.locking import locked
from .._shared.text import Text
from .lines import STREAMS, Line, Splitter

_LEAST_SEARCHED = 1 << 16
_MOST_SPLIT = 1 << 14
"""This much text becomes lines at once, since a short line takes 60 times its size."""


class Tail:
    """Text that `trim` cuts to its last `limit` characters. What is taken says how much was cut."""

    def __init__(self, codec: Text, limit: int) -> None:
        self._codec, self._limit = codec, limit
        self.text = codec.empty
        self._omitted = 0

    def trim(self) -> None:
        if excess := self.text[: -self._limit]:
            self._omitted += self._codec.size(excess)
            self.text = self.text[-self._limit :]

    def take(self) -> Any:
        empty = self._codec.empty
        text, omitted, self.text, self._omitted = self.text, self._omitted, empty, 0
        return self._codec.mark(empty, omitted) + text if omitted else text


class _Piece(NamedTuple):
    """A run of one stream's output, or the mark for what was `omitted`."""

    stream: int
    text: Any
    omitted: int = 0


class Unread:
    """What one way of reading has fetched and not used stays for the next, whichever that is."""

    def __init__(self, job: _native.Job) -> None:
        self.job = job
        self._codec: Text = job.codec
        self._decoder = self._codec.decoder()
        self._limit = max(job.options.max_output, _LEAST_SEARCHED)
        self._lock = threading.RLock()
        # In the order of the output.
        self._lines: deque[Line[Any]] = deque()
        self._splitter = Splitter(self._codec, self._lines)
        self._pieces: deque[_Piece] = deque()

    @property
    def holds_text(self) -> bool:
        return bool(self._pieces or self._lines or self._splitter.holds_text)

    @locked
    def take(self) -> Any:
        self._unsplit()
        self._fetch(whole_lines=False)
        text = self._text()
        self._pieces.clear()
        return text

    @locked
    def search(self, pattern: re.Pattern[Any]) -> re.Match[Any] | None:
        """The first match, which uses up the text until its end."""
        self._unsplit()
        # Otherwise a caller that uses up less than each search fetches would hoard a flood.
        match = pattern.search(text) if len(text := self._text()) > self._limit else None
        if match is None:
            self._fetch(whole_lines=False)
            match = pattern.search(text := self._text())
        if match:
            self._pieces = self._between(match.end(), len(text))
        elif len(text) > self._limit:
            self._cut(text)
        return match

    @locked
    def take_line(self) -> Line[Any] | None:
        """The next of the lines that have been `split` off."""
        return self._lines.popleft() if self._lines else None

    @locked
    def split(self, has_ended: bool) -> bool:
        """Have a line ready, if one is complete. So are all, if the output `has_ended`."""
        if not self._split_pieces():
            self._fetch(whole_lines=True)
            if not self._split_pieces() and has_ended:
                self._splitter.flush()
        return bool(self._lines)

    def _split_pieces(self) -> bool:
        while self._pieces and not self._lines:
            stream, text, omitted = self._pieces.popleft()
            if len(text) > _MOST_SPLIT:
                starts = reversed(range(0, len(text), _MOST_SPLIT))
                self._pieces.extendleft(
                    _Piece(stream, text[it : it + _MOST_SPLIT]) for it in starts
                )
                continue
            if omitted:
                self._splitter.flush()
                text = text.removeprefix(self._codec.newline)
            self._splitter.add(stream, text)
        return bool(self._lines)

    def _unsplit(self) -> None:
        """Put the lines back among the pieces."""
        self._splitter.flush()
        while self._lines:
            stream, text = self._lines.pop()
            self._pieces.appendleft(_Piece(STREAMS.index(stream), text))

    def _text(self) -> Any:
        return self._codec.empty.join([it.text for it in self._pieces])

    def _fetch(self, whole_lines: bool) -> None:
        pieces = self._pieces
        # UTF-8 comes in whole characters, unless its stream has ended in the middle of one.
        is_whole = self._codec.encoding.startswith("utf-8")
        for stream, omitted, data in self.job.take_unread(whole_lines):
            if omitted:
                head = pieces[-1].text if pieces else self._codec.empty
                pieces.append(_Piece(stream, self._codec.mark(head, omitted), omitted))
            if text := self._decoder.decode(data, is_whole):
                if pieces and pieces[-1].stream == stream and not pieces[-1].omitted:
                    text = pieces.pop().text + text
                pieces.append(_Piece(stream, text))

    def _between(self, start: int, end: int) -> deque[_Piece]:
        """The pieces of that part of their text."""
        found, at = deque[_Piece](), 0
        for piece in self._pieces:
            if text := piece.text[max(0, start - at) : max(0, end - at)]:
                found.append(_Piece(piece.stream, text, piece.omitted))
            at += len(piece.text)
        return found

    def _cut(self, text: Any) -> None:
        """Keep the head and the tail of the pieces, whose `text` this is, as the core does."""
        codec, start, end = self._codec, self._limit // 2, len(text) - self._limit // 2
        if codec.is_plain:
            start = text.rfind(codec.newline, 0, start) + 1 or start
            end = text.find(codec.newline, end - 1, -1) + 1 or end
        at = 0
        for piece in self._pieces:
            if piece.omitted:
                start, end = min(start, at), max(end, at + len(piece.text))
            at += len(piece.text)
        middle = self._between(start, end)
        omitted = sum(it.omitted or codec.size(it.text) for it in middle)
        mark = _Piece(middle[0].stream, codec.mark(text[:start], omitted), omitted)
        self._pieces = deque([*self._between(0, start), mark, *self._between(end, len(text))])
