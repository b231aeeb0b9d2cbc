"""anyio's subprocess functions, for commands that nothing outlives. On asyncio and trio.

Each takes the keywords of `proctree_native.Popen` too.
"""

from __future__ import annotations

import os
from subprocess import PIPE
from typing import IO, TYPE_CHECKING, Any

try:
    import anyio.abc
    from anyio.lowlevel import checkpoint
except ImportError as error:
    _MESSAGE = "proctree_native.anyio needs anyio: install it, or the extra [anyio]"
    raise ImportError(_MESSAGE, name="anyio") from error

from ._aio.anyio_streams import Streams
from ._aio.process import Contained
from ._aio.subscription import current_loop
from ._aio.transport import Transport
from ._aio.waiter import AWAITING
from ._shared.lifecycle import exit_method
from ._shared.owning import Unstarted
from ._shared.result import CompletedProcess, conclude, job_of
from ._shared.running import JobLifecycle

if TYPE_CHECKING:
    from collections.abc import Sequence

    from _typeshed import StrOrBytesPath

__all__ = ["Process", "open_process", "run_process"]


class Process(Contained, anyio.abc.Process):
    """An `anyio.abc.Process` that owns everything that its command starts.

    As an `async with` block, it ends with the tree empty, or kept or released as asked.
    """

    _aborted = False

    def __init__(self, transport: Transport, streams: Streams) -> None:
        self._own(transport)
        self._streams = streams

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.pid}>"

    @property
    def pid(self) -> int:
        """The root's id."""
        return self._transport.get_pid()

    @property
    def stdin(self) -> anyio.abc.ByteSendStream | None:
        return self._streams.stdin

    @property
    def stdout(self) -> anyio.abc.ByteReceiveStream | None:
        return self._streams.output.get(1)

    @property
    def stderr(self) -> anyio.abc.ByteReceiveStream | None:
        return self._streams.output.get(2)

    async def wait(self) -> int:
        """Wait for the root to exit or, after `kill()`, for the tree to be gone."""
        await checkpoint()
        return await super().wait()

    async def aclose(self) -> None:
        """Close the streams and wait, as the end of the block does. Cancelling stops the tree."""
        if self._aborted:
            return
        try:
            await super().__aexit__(None, None, None)
        finally:
            self._streams.mark_closed()
        if not self._tree_handle.inherited and self._tree_handle.exited.is_set():
            await self.wait()

    @exit_method
    async def __aexit__(self, *exception: Any) -> None:
        try:
            if exception[1] is not None:
                self._aborted = True
                await super().__aexit__(*exception)
                if not self._transport.waiter.may_wait(exception[1]):
                    return
            await self.aclose()
        except BaseException as error:
            await self._transport.abort_unless_settled(error)
            raise
        finally:
            self._streams.mark_closed()


def _check(command: Any, keywords: dict[str, Any]) -> tuple[tuple[Any], dict[str, Any]]:
    for name in ("shell", "bufsize", "text", "universal_newlines", "encoding", "errors"):
        if name in keywords:
            raise TypeError(
                f"unexpected keyword argument {name!r}: as in anyio, the streams are unbuffered "
                "bytes, and a string goes to the shell while a list does not"
            )
    if isinstance(command, os.PathLike):
        command = os.fspath(command)
    return (command,), {**keywords, "shell": isinstance(command, (str, bytes))}


async def open_process(
    command: StrOrBytesPath | Sequence[StrOrBytesPath],
    *,
    stdin: int | IO[Any] | None = PIPE,
    stdout: int | IO[Any] | None = PIPE,
    stderr: int | IO[Any] | None = PIPE,
    **kwargs: Any,
) -> Process:
    """Start a command, as `anyio.open_process` does. Cancelling this stops it."""
    kwargs.update(stdin=stdin, stdout=stdout, stderr=stderr)
    transport = Transport(current_loop(), Unstarted(*_check(command, kwargs)))

    def connect() -> Process:
        streams = Streams(transport)
        transport.connect(streams)
        return Process(transport, streams)

    await checkpoint()
    return await transport.start(connect)


async def run_process(
    command: StrOrBytesPath | Sequence[StrOrBytesPath],
    *,
    input: bytes | None = None,
    stdin: int | IO[Any] | None = None,
    stdout: int | IO[Any] | None = PIPE,
    stderr: int | IO[Any] | None = PIPE,
    check: bool = True,
    **kwargs: Any,
) -> CompletedProcess[bytes]:
    """Run a command as `anyio.run_process` does, and return once its whole tree is gone.

    Cancelling this stops the tree.
    """
    if stdin is not None and input is not None:
        raise ValueError("only one of stdin and input is allowed")
    kwargs.update(stdin=stdin, stdout=stdout, stderr=stderr)
    job = job_of(*_check(command, kwargs), input, False, None, False)
    await checkpoint()
    result = conclude(job, await JobLifecycle(job, AWAITING).run(), None, False)
    result.args = command
    if check:
        result.check_returncode()
    return result
