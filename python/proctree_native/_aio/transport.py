"""A root and its pipes, as an `asyncio.SubprocessTransport`."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
from collections.abc import Callable
from functools import partial
from subprocess import PIPE
from typing import Any, TypeVar, cast

from .._native import announce
from .._shared.lifecycle import Lifecycle
from .._shared.owning import Unstarted
from .._shared.report import StopReport
from .._sync.popen import Popen
from . import inbox, pipes
from .subscription import Subscription, current_loop
from .waiter import AWAITING, begin_stop

_Result = TypeVar("_Result")
_Protocol = TypeVar("_Protocol", bound=asyncio.BaseProtocol)


class _Relay(asyncio.Protocol):
    """Passes one pipe's events to the transport's protocol."""

    __slots__ = ("_dropping", "_fd", "_owner")

    def __init__(self, owner: Transport, fd: int) -> None:
        self._owner = owner
        self._fd = fd
        self._dropping = False

    def data_received(self, data: bytes) -> None:
        if not self._dropping:
            self._owner._tell("pipe_data_received", self._fd, data)
        if self._owner._aborting:
            self.keep_flowing()

    def keep_flowing(self) -> None:
        """If nobody reads the output, drop the rest: a clean-up that prints must not block."""
        pipe = self._owner._readers[self._fd]
        if not (pipe.is_reading() or pipe.is_closing()):
            self._dropping = True
            pipe.resume_reading()

    def pause_writing(self) -> None:
        self._owner._tell("pause_writing")

    def resume_writing(self) -> None:
        self._owner._tell("resume_writing")

    def connection_lost(self, exc: Exception | None) -> None:
        owner = self._owner
        del self._owner, owner._relays[self._fd]
        if isinstance(exc, MemoryError):  # The output is lost, so nobody has any use for the rest.
            owner.handle.abort(exc)
        owner._tell("pipe_connection_lost", self._fd, exc)
        owner._conclude()


class _Changes(Subscription):
    __slots__ = ("on_change",)
    on_change: Callable[[], object]

    def changed(self) -> None:
        self.on_change()

    def close(self) -> None:
        super().close()
        self.on_change = _nothing  # The transport refers to this subscription.


class Transport(Lifecycle, asyncio.SubprocessTransport):
    """Its protocol hears nothing until `connect`."""

    popen: Popen[bytes]
    changes: _Changes
    on_drop: object
    _protocol: Any = None
    _returncode: int | None = None
    _writer: pipes.Writer | None = None
    _closed = _aborting = False
    attended = False
    """A task will stop the tree if it is cancelled. So the close of the loop stops it too."""

    def __init__(self, loop: asyncio.AbstractEventLoop, popen: Unstarted) -> None:
        self.subject = self.handle = popen._tree_handle
        self.waiter = AWAITING
        self._extra = {"subprocess": popen}
        self._unstarted = popen
        self.popen = cast("Popen[bytes]", popen)
        self._loop = loop
        self._context = contextvars.copy_context()
        self._relays: dict[int, _Relay] = {}
        self._readers: dict[int, pipes.Reader] = {}

    def _launch(self) -> None:
        """Start the tree, without waiting for the root's exec."""
        loop, popen = self._loop, self.popen
        inbox.of(loop)  # It may need descriptors and a thread, so let it fail with nothing started.
        try:
            self._unstarted.start()
        finally:
            popen.__class__ = Popen  # As asyncio's transport does, this one offers a `Popen`.
        popen.stdin, popen.stdout, popen.stderr = self.handle.open_pipes()
        changes = _Changes(self.handle.empty, loop, self._loop_closed)
        changes.on_change, self.changes = self._changed, changes
        if popen.stdin is not None:
            self._writer = pipes.Writer(loop, popen.stdin, self._relay(0))
        if popen.stdout is not None:
            self._readers[1] = pipes.Reader(loop, popen.stdout, self._relay(1))
        if popen.stderr is not None:
            self._readers[2] = pipes.Reader(loop, popen.stderr, self._relay(2))

    def _relay(self, fd: int) -> _Relay:
        return self._relays.setdefault(fd, _Relay(self, fd))

    def __repr__(self) -> str:
        state = "running" if self._returncode is None else f"returncode={self._returncode}"
        return f"<{__name__}.Transport pid={self.popen.pid} {state}>"

    async def start(self, finish: Callable[[], _Result]) -> _Result:
        """Start, wait for the root's exec, and call `finish`. If that fails, nothing is left."""

        async def work() -> _Result:
            self._launch()
            await self.until(self.handle.started.is_set)
            self.popen._confirm_start()
            return finish()

        return await self.attend(work)

    def connect(self, protocol: asyncio.BaseProtocol) -> None:
        self._protocol = protocol
        self._tell("connection_made", self)
        if self.handle.returncode is not None:
            # A short command is often over by now. Then its pipes never have to be polled.
            self._changed()
        for pipe in self._readers.values():
            pipe.start()
        if self._writer is not None:
            self._writer.start()

    async def until(self, ready: Callable[[], bool]) -> None:
        """Wait until `ready()`. A cancellation begins a stop at once, and `abort` must follow."""
        attended, self.attended = self.attended, True
        await self.changes.until(ready, on_cancel=partial(begin_stop, self.handle))
        self.attended = attended

    def has_output_ended(self) -> bool:
        """Whether the pipes are closed and the root has exited, or no more output is to come."""
        return (self.handle.quiet if self._relays else self.handle.exited).is_set()

    async def _settle(self) -> None:
        self.close_pipes()
        await self.until(self.handle.settled.is_set)
        self.catch_up()

    def _takes_input(self) -> bool:
        return self._writer is not None

    def _end_input(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _keep_flowing(self) -> None:
        self._aborting = True
        for fd, pipe in self._readers.items():
            if fd in self._relays:
                # If the loop cannot watch the pipe, the stop is still to be waited for.
                with contextlib.suppress(OSError):
                    self._relays[fd].keep_flowing()
                    pipe.start()

    def _finish_pipes(self) -> None:
        self.handle.close_pipes()  # A launch that failed may not have got to them.
        self.finish_pipes()
        if isinstance(self.popen, Popen):
            self.popen._close_pipes()
        if hasattr(self, "changes"):
            self.catch_up()

    async def stop(
        self, grace: float | None, signal: int | None, close_stdin: bool = False
    ) -> StopReport:
        report = await super().stop(grace, signal, close_stdin)
        if self._loop.is_closed() or self._loop is current_loop():  # Else it is another's job.
            self.catch_up()
        return report

    def catch_up(self) -> None:
        """Take in what is known of the tree, without waiting for the inbox."""
        if self._loop.is_closed():
            self._returncode = self.popen._internal_poll()
        else:
            self._changed()

    def _changed(self) -> None:
        # Read once and first: after the tree's last change, no other call will come.
        empty = self.handle.empty.is_set()
        # After a kill this waits for the whole tree: anyio's own `wait` ends at `process_exited`.
        returncode = self.handle.returncode if self.handle.exited.is_set() else None
        if returncode is not None and self._protocol is not None:
            # The root's last output comes before its exit, unless the reader is behind.
            for pipe in self._readers.values():
                pipe.catch_up()
        if returncode is not None and self._returncode is None:
            self.popen.returncode = returncode
            if self._protocol is not None:
                self._returncode = returncode
                self._context.run(self._tell, "process_exited")
        self._conclude()
        if empty:
            self.changes.close()

    def _conclude(self) -> None:
        if self._returncode is not None and not self._relays and self._protocol is not None:
            protocol, self._protocol = self._protocol, None
            self._tell("connection_lost", None, protocol=protocol)
        self.changes.wake()

    def _tell(self, event: str, *details: object, protocol: object = None) -> None:
        """Call the protocol directly: a turn of the loop for each event is what makes it slow."""
        protocol = protocol or self._protocol
        if protocol is None:
            return
        try:
            getattr(protocol, event)(*details)
        except MemoryError as error:
            for pipe in self._readers.values():
                pipe.lose(error)
        except (Exception, asyncio.CancelledError) as error:
            context = {"message": f"Exception in {event}() of {protocol!r}", "exception": error}
            self._loop.call_exception_handler({**context, "transport": self})

    def _loop_closed(self) -> None:
        if self.handle.inherited:
            return
        if self.attended:
            begin_stop(self.handle)
            self.popen._child_created = False  # It is not forgotten, so it needs no warning.
        self.popen.returncode = self.handle.returncode
        self.close_pipes()

    def close_pipes(self) -> None:
        """Close the pipes. Input that is still buffered is written first."""
        self._end_input()
        for pipe in self._readers.values():
            pipe.close()

    def finish_pipes(self) -> None:
        """Close the pipes, after the output that they hold. Buffered input is dropped."""
        if self._writer is not None:
            self._writer.abort()
        for pipe in self._readers.values():
            pipe.finish()

    def get_protocol(self) -> asyncio.BaseProtocol:
        protocol: asyncio.BaseProtocol = self._protocol
        return protocol

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        self._protocol = protocol

    def get_pid(self) -> int:
        return self.popen.pid

    def get_returncode(self) -> int | None:
        return self._returncode

    def get_pipe_transport(self, fd: int) -> Any:
        return self._writer if fd == 0 else self._readers.get(fd)

    def send_signal(self, signal: int) -> None:
        self.popen.send_signal(signal)

    def terminate(self) -> None:
        self.popen.terminate()

    def kill(self) -> None:
        self.popen.kill()

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        """Close the pipes, and kill the tree if the root still runs."""
        if self._closed or self.handle.inherited:
            return
        self._closed = True
        self.close_pipes()
        if self._returncode is None and self.popen._internal_poll() is None:
            with contextlib.suppress(PermissionError):
                self.popen.kill()
                self.popen._child_created = False  # It is not forgotten, so it needs no warning.

    async def _wait(self) -> int:
        """`asyncio.subprocess.Process.wait` calls this."""
        if self._loop.is_closed():
            await self.waiter.reach(self.handle.exited)
        else:
            await self.changes.until(self.handle.exited.is_set)
        if self._returncode is None:
            self.catch_up()
        announce()
        return self.popen.returncode


def _nothing() -> None:
    pass


def prepare(
    loop: asyncio.AbstractEventLoop, args: Any, shell: bool, keywords: dict[str, Any]
) -> Transport:
    """A transport, unless asyncio would refuse `keywords`. `Transport.start` must follow."""
    if shell and not isinstance(args, (str, bytes)):
        raise ValueError("cmd must be a string")
    if keywords.get("universal_newlines"):
        raise ValueError("universal_newlines must be False")
    if bool(keywords.setdefault("shell", shell)) != shell:
        raise ValueError(f"shell must be {shell}")
    if keywords.setdefault("bufsize", 0) != 0:
        raise ValueError("bufsize must be 0")
    if keywords.get("text"):
        raise ValueError("text must be False")
    for name in ("encoding", "errors"):
        if keywords.get(name) is not None:
            raise ValueError(f"{name} must be None")
    return Transport(loop, Unstarted((args,), keywords))


async def _connect(
    loop: asyncio.AbstractEventLoop,
    protocol: _Protocol,
    args: Any,
    shell: bool,
    keywords: dict[str, Any],
) -> tuple[Transport, _Protocol]:
    streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    transport = prepare(loop, args, shell, streams | keywords)

    def connect() -> tuple[Transport, _Protocol]:
        transport.connect(protocol)
        return transport, protocol

    return await transport.start(connect)


async def subprocess_exec(
    loop: asyncio.AbstractEventLoop,
    protocol_factory: Callable[[], _Protocol],
    program: Any,
    *args: Any,
    **keywords: Any,
) -> tuple[Transport, _Protocol]:
    """`loop.subprocess_exec`, with the keywords of `Popen`."""
    return await _connect(loop, protocol_factory(), (program, *args), False, keywords)


async def subprocess_shell(
    loop: asyncio.AbstractEventLoop,
    protocol_factory: Callable[[], _Protocol],
    cmd: str | bytes,
    **keywords: Any,
) -> tuple[Transport, _Protocol]:
    """`loop.subprocess_shell`, with the keywords of `Popen`."""
    return await _connect(loop, protocol_factory(), cmd, True, keywords)
