"""A lock that threads, asyncio tasks and trio tasks share, in the order in which they came."""

from __future__ import annotations

import sys
import threading
from collections import deque
from contextlib import suppress
from typing import Any

from ..._shared.locking import locked
from ..._shared.waiter import Waiter


class _Thread:
    task = None

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self._turn = threading.Lock()
        self._turn.acquire()

    def wake(self) -> None:
        with suppress(RuntimeError):  # It has been woken already.
            self._turn.release()

    async def wait(self) -> None:
        while not self._turn.acquire(timeout=0.1):  # Ctrl+C cannot end an endless wait on Windows.
            pass


class _Task:
    def __init__(self) -> None:
        import asyncio

        self.thread = threading.get_ident()
        self.task: object
        self._event: Any
        self._call_soon: Any
        try:
            self.task = asyncio.current_task()
        except RuntimeError:
            self.task = None
        if self.task is not None:
            self._call_soon = asyncio.get_running_loop().call_soon_threadsafe
            self._event = asyncio.Event()
        else:
            trio = sys.modules["trio"]
            self.task = trio.lowlevel.current_task()
            self._call_soon = trio.lowlevel.current_trio_token().run_sync_soon
            self._event = trio.Event()

    def wake(self) -> None:
        with suppress(RuntimeError):  # Its loop has closed.
            self._call_soon(self._event.set)

    async def wait(self) -> None:
        await self._event.wait()


class FairLock:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._queue: deque[_Thread | _Task] = deque()

    @property
    def is_free(self) -> bool:
        return not self._queue

    def ticket(self, waiter: Waiter) -> _Thread | _Task:
        """To be given to `release` whatever happens, also if `acquire` fails."""
        return _Thread() if waiter.blocks else _Task()

    async def acquire(self, ticket: _Thread | _Task) -> None:
        if self._join(ticket) > 0:
            await ticket.wait()

    @locked
    def _join(self, ticket: _Thread | _Task) -> int:
        """Return how many are ahead of it."""
        for other in self._queue:
            is_same_caller = None in (ticket.task, other.task) or ticket.task is other.task
            if other.thread == ticket.thread and is_same_caller:
                raise RuntimeError(
                    "this call would wait for ever for the shell's command before it, which "
                    "it keeps from ending: await arun, or use another shell"
                )
        self._queue.append(ticket)
        return len(self._queue) - 1

    @locked
    def release(self, ticket: _Thread | _Task) -> None:
        """It can be repeated, in case Ctrl+C has cut it short."""
        if ticket in self._queue:
            self._queue.remove(ticket)
        if self._queue:
            self._queue[0].wake()
