"""How the tasks of a loop, asyncio's or trio's, sleep until something of the core changes."""

from __future__ import annotations

import asyncio
import itertools
import sys
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any, Protocol

from .. import _native
from . import inbox

_OnCancel = Callable[[BaseException | None], object]
_tokens = itertools.count(1)


class Sleeper(Protocol):
    """One sleep of a task. A cancellation calls `on_cancel` before the task runs again."""

    def wake(self) -> None: ...
    def sleep(self, timeout: float | None) -> Awaitable[None]: ...


def current_loop() -> asyncio.AbstractEventLoop:
    """The loop of the calling task. Trio may be a guest of a running asyncio loop."""
    loop = asyncio._get_running_loop()
    if "trio" not in sys.modules or (loop is not None and asyncio.current_task(loop) is not None):
        return loop or asyncio.get_running_loop()
    from . import trio_loop

    return trio_loop.current()


class _Future(asyncio.Future[None]):
    """A `Sleeper` on asyncio. `Task.cancel()` calls `cancel` directly, even on a closed loop."""

    on_cancel: _OnCancel | None = None

    def cancel(self, msg: Any = None) -> bool:
        if self.on_cancel is not None and not self.cancelled():
            self.on_cancel(None)
        return super().cancel(msg)

    def wake(self) -> None:
        if not self.done():
            self.set_result(None)

    def sleep(self, timeout: float | None) -> Awaitable[None]:
        if timeout is not None:
            timer = self.get_loop().call_later(timeout, self.wake)
            self.add_done_callback(lambda _: timer.cancel())
        return self


def _sleeper(loop: asyncio.AbstractEventLoop, on_cancel: _OnCancel | None) -> Sleeper:
    if isinstance(loop, asyncio.AbstractEventLoop):
        future = _Future(loop=loop)
        future.on_cancel = on_cancel
        return future
    from . import trio_loop

    return trio_loop.Sleeper(on_cancel)


class Subscription:
    """A loop's subscription to the changes of whatever has an event, until `close`."""

    __slots__ = ("_event", "_inbox", "_listeners", "_sleepers", "_token", "loop", "on_close")

    def __init__(
        self,
        event: _native.Event,
        loop: asyncio.AbstractEventLoop | None = None,
        on_close: Callable[[], object] | None = None,
    ) -> None:
        """`on_close` is called if the loop closes first. Its tasks will never run again."""
        self.loop = loop or current_loop()
        self.on_close = on_close
        self._event = event
        self._token = next(_tokens)
        self._sleepers: dict[Sleeper, Callable[[], object]] = {}
        own = inbox.of(self.loop)
        self._inbox, self._listeners = own.native, own.listeners
        event.subscribe(self._inbox, self._token)
        self._listeners[self._token] = self

    def close(self) -> None:
        self.on_close = None
        if self._listeners.pop(self._token, None) is not None:
            self._event.unsubscribe(self._inbox, self._token)

    def __enter__(self) -> Subscription:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wake(self) -> None:
        """Wake the tasks whose condition now holds."""
        for sleeper, ready in tuple(self._sleepers.items()):
            if ready():
                sleeper.wake()

    def changed(self) -> None:
        self.wake()

    def loop_closed(self) -> None:
        self._event.unsubscribe(self._inbox, self._token)
        if self.on_close is not None:
            self.on_close()

    async def until(
        self,
        ready: Callable[[], object],
        timeout: float | None = None,
        on_cancel: _OnCancel | None = None,
    ) -> bool:
        """Wait until `ready()` is true, and return whether that was in time."""
        deadline = None if timeout is None else monotonic() + timeout
        while not ready():
            if deadline is not None and (timeout := deadline - monotonic()) <= 0:
                return False
            sleeper = _sleeper(self.loop, on_cancel)
            self._sleepers[sleeper] = ready
            try:
                await sleeper.sleep(timeout)
            finally:
                del self._sleepers[sleeper]
        return True
