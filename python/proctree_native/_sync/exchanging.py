"""`communicate`: a `Popen`'s pipes, served by a job of the core."""

from __future__ import annotations

import contextlib
import errno
import io
import subprocess
from time import monotonic  # As in the standard library, a mock of `time` must not reach it.

from .. import _native
from .._shared.owning import Owning
from .._shared.result import encode, with_report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any, AnyStr
else:
    AnyStr = "AnyStr"

_BRIEF = 1024
"""This many characters fit in any empty pipe."""


class Exchanging(Owning[AnyStr]):
    """The part of `Popen` that feeds the root, collects its output and learns its exit code."""

    _tree_exchange: _native.Exchange | None = None
    _tree_output: tuple[Any, Any] | None = None

    # The standard class's own.
    _communication_started: bool
    _sigint_wait_secs: float

    def _internal_poll(self, _deadstate: int | None = None) -> int | None:
        if self.returncode is None:
            self.returncode = self._tree_handle.poll()
        return self.returncode

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[AnyStr, AnyStr]:
        """Send `input`, read until end of file or an empty tree, and wait for the root.

        If leftovers are kept or released, it reads on for at most 0.2 s after the root's exit. The
        result includes what the file objects had buffered. A timeout stops nothing.
        """
        if self._communication_started and input:
            raise ValueError("Cannot send input after starting communication")
        limit = _native.seconds(timeout, may_have_passed=True)
        began = monotonic()
        try:
            done = self._exchange(input, limit)
        except KeyboardInterrupt:
            # As in the standard library, a root that got the Ctrl+C too has a moment to exit.
            moment, self._sigint_wait_secs = self._sigint_wait_secs, 0
            self._tree_handle.exited.wait(moment)
            self._internal_poll()
            raise
        if limit is None:
            self.wait()
        elif not (done and self._exits_within(max(0, began + limit - monotonic()))):
            assert timeout is not None
            stdout, stderr = (it or None for it in self._collected())
            raise with_report(subprocess.TimeoutExpired(self.args, timeout, stdout, stderr))
        if self._tree_output is None:
            stdout, stderr = self._collected()
            self._tree_output = _finish(self.stdout, stdout), _finish(self.stderr, stderr)
        return self._tree_output

    def _exits_within(self, timeout: float) -> bool:
        try:
            self.wait(timeout=timeout)
        except subprocess.TimeoutExpired:
            return False
        return True

    def _exchange(self, input: Any, timeout: float | None) -> bool:
        """Serve the pipes until they are done, and return whether that was in time."""
        if self._tree_exchange is None:
            if self.stdout is self.stderr is None and self._send_briefly(input, timeout):
                self._communication_started = True
                return True
            self._tree_exchange = _native.Exchange(self._tree_handle, self._begin_input(input))
            self._communication_started = True
        files = self.stdin, self.stdout, self.stderr
        return self._tree_exchange.run(files, self._close_stdin, timeout)

    def _drain(self) -> None:
        """If the output is ours to read, go on reading until the stop has ended."""
        if self._tree_exchange is not None:
            with contextlib.suppress(RuntimeError):  # Another thread is reading it.
                self._exchange(None, None)

    def _send_briefly(self, input: Any, timeout: float | None) -> bool:
        """Send all of `input` at once if that needs no job, and return whether it did."""
        if self.stdin is not None and input:
            if timeout is not None or type(input) not in (bytes, str) or len(input) > _BRIEF:
                return False
            try:
                self.stdin.write(input)
            except OSError as error:
                _ignore_broken_pipe(error)
        self._close_stdin()
        return True

    def _begin_input(self, input: Any) -> bytes:
        """Return `input` as bytes, after whatever was written before."""
        stdin: Any = self.stdin
        if stdin is None or not input:
            self._close_stdin()
            return b""
        data = encode(input, stdin if self.text_mode else None)
        try:
            stdin.flush()
        except OSError as error:
            _ignore_broken_pipe(error)
        return data

    def _close_stdin(self) -> None:
        try:
            if self.stdin is not None:
                self.stdin.close()
        except OSError as error:
            _ignore_broken_pipe(error)

    def _collected(self) -> tuple[bytes, bytes]:
        """All output so far."""
        return self._tree_exchange.output() if self._tree_exchange else (b"", b"")

    def _close_pipes(self) -> None:
        """Close every pipe, even if closing one of them raises."""
        try:
            if self.stdout is not None:
                self.stdout.close()
        finally:
            try:
                if self.stderr is not None:
                    self.stderr.close()
            finally:
                if self.stdin is not None:
                    self.stdin.close()


def _ignore_broken_pipe(error: OSError) -> None:
    # Windows says EINVAL for a pipe whose reader has gone.
    if not isinstance(error, BrokenPipeError) and error.errno != errno.EINVAL:
        raise error


def _finish(file: IO[Any] | None, rest: bytes) -> Any:
    """Close `file` and return all that it had left: what it had buffered, then `rest`."""
    if file is None:
        return None
    if file.closed:
        return "" if isinstance(file, io.TextIOBase) else rest
    with file:
        buffered = getattr(file, "buffer", file)
        raw = getattr(buffered, "raw", None)
        if buffered is file and raw is None:
            return rest
        # The layers above fetch the remainder through this method, and then decode as usual.
        setattr(raw or buffered, "readall" if raw else "read", lambda *_: rest)
        return file.read()
