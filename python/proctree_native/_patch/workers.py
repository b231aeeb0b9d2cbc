"""The hook that carries the open patches to a `multiprocessing` worker that is not a fork of ours.

Under "spawn" and "forkserver", a worker first unpickles its parent's preparation data, before it
imports the main module. The patches travel in that, so each worker gets those that were open at its
own start. A fork server gets none: it is given only the keys that it knows.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from typing import Any

from . import layers
from .hooks import Function, Hook


class _Call:
    """Unpickling this makes the call."""

    def __init__(self, function: Function, *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Function, tuple[Any, ...]]:
        return self._call


def _plain(value: Any) -> str | float:
    """An option's value as a built-in. Its own class may be one that the worker cannot import."""
    if isinstance(value, str):
        return str.__str__(value)
    for convert in (operator.index, float):
        with contextlib.suppress(TypeError):
            return convert(value)
    return bool(value)


def _wrap(prepare: Function, enter: Function, original: Function) -> Function:
    def get_preparation_data(*arguments: Any, **given: Any) -> Any:
        data = original(*arguments, **given)
        calls = [
            _Call(enter, it.everywhere, {name: _plain(v) for name, v in it.options().items()})
            for it in layers.reaching()
        ]
        if calls:
            # The worker may need its parent's path to import this package.
            path = {key: data[key] for key in ("sys_path", "dir") if key in data}
            data["proctree_native"] = [_Call(prepare, path), *calls]
        return data

    return get_preparation_data


@functools.cache
def find_hook(enter: Function) -> Hook:
    """The worker calls `enter(everywhere, options)` for each patch, outermost first."""
    from multiprocessing import spawn

    return Hook(spawn, "get_preparation_data", functools.partial(_wrap, spawn.prepare, enter))
