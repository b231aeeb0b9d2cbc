"""What the pipe transports of all platforms have in common."""

from __future__ import annotations

import asyncio
from typing import IO, Any

_HIGH_WATER = 64 * 1024


class Pipe(asyncio.BaseTransport):
    def __init__(
        self, loop: asyncio.AbstractEventLoop, file: IO[bytes], protocol: asyncio.Protocol
    ) -> None:
        super().__init__({"pipe": file})
        self._file = file
        self._loop = loop
        self._fd = file.fileno()
        self._protocol = protocol
        self._closing = False

    def __repr__(self) -> str:
        state = "closed" if self._file.closed else f"fd={self._fd}"
        return f"<{type(self).__name__} {state}>"

    def get_protocol(self) -> asyncio.BaseProtocol:
        return self._protocol

    def set_protocol(self, protocol: Any) -> None:
        self._protocol = protocol

    def is_closing(self) -> bool:
        return self._closing

    def _shut(self) -> None:
        self._closing = True
        self._file.close()

    def lose(self, error: Exception | None) -> None:
        if not self._file.closed:
            self._shut()
            if not self._loop.is_closed():
                self._loop.call_soon(self._protocol.connection_lost, error)

    def _end(self) -> None:
        self._shut()
        try:
            self._protocol.eof_received()
        finally:
            self._protocol.connection_lost(None)


class WritePipe(Pipe, asyncio.Transport):
    """Like asyncio's own, it has the methods for reading, which raise `NotImplementedError`."""

    _low, _high = _HIGH_WATER // 4, _HIGH_WATER
    _full = False

    def can_write_eof(self) -> bool:
        return True

    def write_eof(self) -> None:
        self.close()

    def get_write_buffer_limits(self) -> tuple[int, int]:
        return self._low, self._high

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        if high is None:
            high = _HIGH_WATER if low is None else 4 * low
        if low is None:
            low = high // 4
        if not high >= low >= 0:
            raise ValueError(f"high ({high!r}) must be >= low ({low!r}) must be >= 0")
        self._low, self._high = low, high
        self._check_full()

    def _check_full(self) -> None:
        if not self._full and self.get_write_buffer_size() > self._high:
            self._full = True
            self._protocol.pause_writing()

    def _check_drained(self) -> None:
        if self._full and self.get_write_buffer_size() <= self._low:
            self._full = False
            self._protocol.resume_writing()
