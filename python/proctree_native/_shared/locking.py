"""Holding a lock so that Ctrl+C cannot leave it held.

`with lock` will not do: CPython 3.14 runs signal handlers after `__enter__` and before it guards
the block. Nor will `threading.Event` or `Condition`, which take their locks in Python code.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from threading import RLock

_P = ParamSpec("_P")
_T = TypeVar("_T")


def locked(function: Callable[_P, _T], lock: RLock | None = None) -> Callable[_P, _T]:
    """Have each call hold `lock`. Without one, a method holds the `RLock` in its `self._lock`."""

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> _T:
        held = lock or args[0]._lock
        try:
            held.acquire()
            return function(*args, **keywords)
        finally:
            try:  # noqa: SIM105 - a Ctrl+C could land in `suppress`
                held.release()
            except RuntimeError:  # The wait for it was interrupted.
                pass

    return call
