"""The `Waiter` for asyncio and trio.

Once begun, a stop runs in the core. So all that a cancellation has to do is begin it, at once and
without awaiting anything. Waiting for its end is a courtesy that needs a running loop.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from .. import _native
from .._shared.tree import BaseTree
from .._shared.waiter import Waiter
from . import inbox
from .subscription import Subscription, current_loop

if TYPE_CHECKING:
    from .._shared.waiter import Work

# asyncio keeps only weak references to its tasks.
_tasks: set[asyncio.Task[None]] = set()


def begin_stop(subject: _native.Stoppable, error: BaseException | None = None) -> None:
    """Begin the stop that a cancellation or the close of a loop calls for."""
    subject.abort(sys.exc_info()[1] if error is None else error)


def _on_asyncio() -> bool:
    return isinstance(current_loop(), asyncio.AbstractEventLoop)


@contextlib.contextmanager
def _shield(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Hold off cancel scopes. They cancel every await anew, which is not a second cancellation."""
    # Until anyio has loaded its asyncio half it has no scopes, and loading it would stall the loop.
    name = "anyio._backends._asyncio" if isinstance(loop, asyncio.AbstractEventLoop) else "trio"
    if (library := sys.modules.get(name)) is None:
        yield
        return
    scope = library.CancelScope(shield=True).__enter__()
    try:
        yield
    except GeneratorExit:  # The task is being collected, and only it may leave its scope.
        scope = None
        raise
    finally:
        if scope is not None:
            scope.__exit__(None, None, None)


class _Canceller(Subscription):
    __slots__ = ("_batch", "_cancel")

    def __init__(self, batch: _native.Batch, cancel: Callable[[], object]) -> None:
        self._batch, self._cancel = batch, cancel
        super().__init__(batch.closed)

    def changed(self) -> None:
        if self._batch.is_closed:
            self.close()
            self._cancel()


class Awaiting(Waiter):
    """Waits by suspending its task."""

    blocks = False

    def prepare(self) -> None:
        inbox.of(current_loop())

    async def checkpoint(self) -> None:
        await (asyncio.sleep(0) if _on_asyncio() else sys.modules["trio"].lowlevel.checkpoint())

    async def reach(
        self,
        event: _native.Event,
        timeout: float | None = None,
        stops: _native.Stoppable | None = None,
    ) -> bool:
        timeout = _native.seconds(timeout, may_have_passed=True)
        if event.is_set():
            return True
        stop = None if stops is None else partial(begin_stop, stops)
        with Subscription(event, on_close=stop) as changes:
            return await changes.until(event.is_set, timeout, on_cancel=stop)

    async def outlast(self, subject: _native.Stoppable) -> None:
        # Trio finalizes async generators after our part of its loop has closed.
        if subject.stopped.is_set() or current_loop().is_closed():
            return

        def on_close() -> None:
            # Before Python 3.11, a second Ctrl+C closes the loop and cancels nothing.
            if isinstance(sys.exc_info()[1], KeyboardInterrupt):
                subject.hasten()

        try:
            changes = Subscription(subject.stopped, on_close=on_close)
        except OSError:  # With no way to await the stop, the loop has to stand still for it.
            return await super().outlast(subject)
        with changes, _shield(changes.loop):
            is_over = subject.stopped.is_set
            await changes.until(is_over, on_cancel=lambda _: subject.hasten())

    def may_wait(self, error: BaseException) -> bool:
        """A coroutine that is being closed may not, unless it is an async generator's `aclose`."""
        if not isinstance(error, GeneratorExit):
            return True
        traceback = error.__traceback__
        if traceback is None or not traceback.tb_frame.f_code.co_flags & inspect.CO_ASYNC_GENERATOR:
            return False
        try:
            return not _on_asyncio() or asyncio.current_task() is not None
        except RuntimeError:
            return False

    async def call(self, on_output: Callable[[str], object], text: str) -> None:
        result = on_output(text)
        if inspect.isawaitable(result):
            await result

    async def until_closed(self, batch: _native.Batch, work: Work) -> None:
        """Do `work`, in a task of its own that is cancelled once `batch` is closed."""
        if _on_asyncio() and (task := asyncio.current_task()):
            with _Canceller(batch, task.cancel):
                return await work()
        with sys.modules["trio"].CancelScope() as scope, _Canceller(batch, scope.cancel):
            await work()

    def in_background(self, work: Work) -> None:
        if _on_asyncio():
            task = asyncio.create_task(work())
            _tasks.add(task)
            task.add_done_callback(_tasks.discard)
        else:
            sys.modules["trio"].lowlevel.spawn_system_task(work, context=contextvars.copy_context())


AWAITING = Awaiting()


class AsyncTree(BaseTree):
    """The root and all that descends from it."""

    __slots__ = ()

    async def wait(self, timeout: float | None = None) -> bool:
        """Wait until no process is left, and return whether that happened in time."""
        is_empty = await AWAITING.reach(self._handle.empty, timeout)
        _native.announce()
        return is_empty
