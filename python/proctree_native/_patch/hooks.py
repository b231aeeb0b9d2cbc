"""Replacing another module's functions, and putting them back."""

from __future__ import annotations

import functools
import os
import threading
import types
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

from .._shared import locking

Function: TypeAlias = Callable[..., Any]
Wrap: TypeAlias = Callable[[Function], Function]
_P = ParamSpec("_P")
_T = TypeVar("_T")
_MARK = "_proctree_hook"

# Guards every change to this package's state. A finalizer or a signal handler may need it again.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def locked(function: Callable[_P, _T]) -> Callable[_P, _T]:
    return locking.locked(function, _lock)


class _Mark(NamedTuple):
    """Kept on a wrapper, since the callback of a weak dictionary could swallow a Ctrl+C."""

    wrapper_id: int
    """`functools.wraps` copies the mark to other libraries' wrappers."""
    replaced: Function | None
    """None if the attribute was inherited."""


def _is_ours(value: Any) -> bool:
    # The type first: wrapt's proxies, which tracers use, pass for the function that they wrap.
    mark: _Mark | None = vars(value).get(_MARK) if type(value) is types.FunctionType else None
    return mark is not None and mark.wrapper_id == id(value)


class Hook:
    """One attribute of a class or module, and how to wrap it.

    Other libraries wrap the same functions, and restore them in any order. So this goes by what
    the attribute is now, and a wrapper must do no harm if it is left in a chain, or is there twice.
    """

    def __init__(self, target: object, name: str, wrap: Wrap) -> None:
        self._target = target
        self._name = name
        self._wrap = wrap

    def install(self) -> None:
        current = vars(self._target).get(self._name)
        if not _is_ours(current):
            original = getattr(self._target, self._name)
            wrapper = functools.update_wrapper(self._wrap(original), original)
            setattr(wrapper, _MARK, _Mark(id(wrapper), current))
            setattr(self._target, self._name, wrapper)

    def remove(self) -> None:
        current: Any = vars(self._target).get(self._name)
        if not _is_ours(current):
            return
        if (previous := getattr(current, _MARK).replaced) is None:
            delattr(self._target, self._name)
        else:
            setattr(self._target, self._name, previous)


def switch(hooks: Iterable[Hook], on: bool) -> None:
    for hook in hooks:
        if on:
            hook.install()
        else:
            hook.remove()
