"""The one difference between the blocking and the async forms: how they wait."""

from __future__ import annotations

from types import CoroutineType

from .. import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from typing import Any

    Work = Callable[[], Coroutine[Any, Any, None]]


class Waiter:
    """Waits by blocking its thread. The subclass for event loops suspends its task instead."""

    blocks = True

    def prepare(self) -> None:
        """Get all that later waits need, so that a failure comes with nothing started."""

    async def checkpoint(self) -> None:
        """Let other tasks run, and a cancellation arrive."""

    async def reach(
        self,
        event: _native.Event,
        timeout: float | None = None,
        stops: _native.Stoppable | None = None,
    ) -> bool:
        """Return whether `event` was set in time. A cancellation begins the stop of `stops`."""
        return event.wait(timeout)

    async def outlast(self, subject: _native.Stoppable) -> None:
        """Wait for the stop that has begun, even in a cancel scope that has been cancelled."""
        subject.stopped.wait()

    def may_wait(self, error: BaseException) -> bool:
        """Whether the code that is handling `error` can still wait."""
        return True

    async def call(self, on_output: Callable[[str], object], text: str) -> None:
        result = on_output(text)
        if isinstance(result, CoroutineType):
            result.close()
            raise TypeError("on_output is async, so it needs `arun` or `astart`")

    def in_background(self, work: Work) -> None:
        """Ctrl+C can break the locks in `Thread.start`, so a thread that gets none calls it."""
        import _thread
        import contextvars
        import threading

        def start() -> None:
            try:
                name = "proctree-on-output"
                threading.Thread(None, _native.complete, name, (work,), daemon=True).start()
            except Exception as error:
                errors.append(error)
            finally:
                is_done.release()

        errors: list[Exception] = []
        is_done = threading.Lock()
        is_done.acquire()
        _thread.start_new_thread(contextvars.copy_context().run, (start,))
        is_done.acquire()
        if errors:
            raise errors.pop()


BLOCKING = Waiter()
