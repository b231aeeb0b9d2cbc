"""Pipes on a Unix event loop. The contract is in `pipes.py`.

The loops' own pipe transports are not used: they attach over several turns of the loop, each a
place to be cancelled; they cannot be told to end after what is buffered; and they raise when
closed after their loop.
"""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import os
import sys
from collections.abc import Callable
from typing import IO

from .. import _native
from .pipes_base import Pipe, WritePipe

assert sys.platform != "win32"

_USUAL_CAPACITY = 64 * 1024
# The most that a stream with the default limit takes without pausing its pipe.
_BULK_CAPACITY = 128 * 1024


class _Pipe(Pipe):
    def __init__(
        self, loop: asyncio.AbstractEventLoop, file: IO[bytes], protocol: asyncio.Protocol
    ) -> None:
        super().__init__(loop, file, protocol)
        self._watched = False
        os.set_blocking(self._fd, False)

    def _watch(self, callback: Callable[[], object]) -> None:
        if not self._watched:
            self._watched = True  # First, so that no Ctrl+C leaves a watch that nobody removes.
            try:
                self._loop.add_reader(self._fd, callback)
            except OSError:
                self._watched = False
                raise

    def _unwatch(self) -> None:
        if self._watched and not self._loop.is_closed():
            self._loop.remove_reader(self._fd)
        self._watched = False

    def _shut(self) -> None:
        self._unwatch()
        super()._shut()


class Reader(_Pipe, asyncio.ReadTransport):
    _paused = False
    _capacity = _USUAL_CAPACITY

    def start(self) -> None:
        if self.is_reading():
            self._watch(self._read)

    def catch_up(self) -> None:
        # The second read finds the end of file that usually follows the last output.
        if self.is_reading() and self._read() and self.is_reading():
            self._read()

    def finish(self) -> None:
        if not self._closing and (data := _native.drain(self._fd)):
            self._protocol.data_received(data)
        if not self._closing:
            self._end()

    def is_reading(self) -> bool:
        return not (self._paused or self._closing)

    def pause_reading(self) -> None:
        self._paused = True
        self._unwatch()

    def resume_reading(self) -> None:
        self._paused = False
        self.start()

    def close(self) -> None:
        self.lose(None)

    def _read(self) -> bool:
        try:
            data = os.read(self._fd, self._capacity)
        except BlockingIOError:
            return False
        except (OSError, MemoryError) as error:
            self.lose(error)
            return False
        if len(data) == self._capacity == _USUAL_CAPACITY:
            self._widen()
        if data:
            self._protocol.data_received(data)
        else:
            self._end()
        return bool(data)

    def _widen(self) -> None:
        """The pipe was full. A larger one halves the turns of the loop that the rest takes."""
        self._capacity = _BULK_CAPACITY
        if sys.platform == "linux":
            with contextlib.suppress(OSError):  # The user's allowance of pipe memory is used up.
                if fcntl.fcntl(self._fd, fcntl.F_GETPIPE_SZ) == _USUAL_CAPACITY:
                    fcntl.fcntl(self._fd, fcntl.F_SETPIPE_SZ, _BULK_CAPACITY)


class Writer(_Pipe, WritePipe):
    def __init__(
        self, loop: asyncio.AbstractEventLoop, file: IO[bytes], protocol: asyncio.Protocol
    ) -> None:
        super().__init__(loop, file, protocol)
        self._buffer = bytearray()

    def start(self) -> None:
        # The write end of a pipe polls as readable once its last reader has gone.
        if not self._closing:
            self._watch(self._abandoned)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not isinstance(data, bytes):
            data = memoryview(data).cast("B")
        if self._closing or not data:
            return
        if is_first := not self._buffer:
            sent = self._send(data)
            if sent == len(data) or self._closing:
                return
            data = memoryview(data)[sent:]
        self._buffer += data
        if is_first:
            self._loop.add_writer(self._fd, self._flush)
        self._check_full()

    def close(self) -> None:
        self._closing = True
        if not self._buffer or self._loop.is_closed():
            self.lose(None)

    def abort(self) -> None:
        self.lose(None)

    def get_write_buffer_size(self) -> int:
        return len(self._buffer)

    def _send(self, data: bytes | bytearray | memoryview) -> int:
        try:
            return os.write(self._fd, data)
        except BlockingIOError:
            pass
        except OSError as error:
            self.lose(error)
        return 0

    def _flush(self) -> None:
        del self._buffer[: self._send(self._buffer)]
        if self._file.closed:
            return
        if not self._buffer:
            self._loop.remove_writer(self._fd)
            if self._closing:
                self.lose(None)
        self._check_drained()

    def _abandoned(self) -> None:
        self.lose(BrokenPipeError() if self._buffer else None)

    def _shut(self) -> None:
        if self._buffer and not self._loop.is_closed():
            self._loop.remove_writer(self._fd)
        self._buffer = bytearray()
        super()._shut()
