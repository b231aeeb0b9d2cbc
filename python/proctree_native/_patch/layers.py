"""The open patches, and what they ask of a spawn from the current context."""

from __future__ import annotations

import contextvars
import os
from typing import Any


class Layer:
    """One `with` block. Contexts copied inside it hold on to this after it has closed."""

    def __init__(self, keywords: dict[str, Any], everywhere: bool) -> None:
        self.keywords = keywords
        self.everywhere = everywhere
        self.is_open = True

    def options(self) -> dict[str, Any]:
        """What holds in another process too. A scope does not."""
        return {name: value for name, value in self.keywords.items() if name != "scope"}


_in_context: contextvars.ContextVar[tuple[Layer, ...]] = contextvars.ContextVar(
    "proctree_native.patch", default=()
)
# Outermost first. It is replaced and never changed, so a spawn reads it without a lock.
_open: tuple[Layer, ...] = ()


def any_open() -> bool:
    return bool(_open)


def push(layer: Layer) -> None:
    global _open
    _open += (layer,)
    _in_context.set((*_open_in_context(), layer))


def pop(layer: Layer) -> None:
    """Close `layer`. No token is used: a fixture may do this out of order, or in another task."""
    global _open
    layer.is_open = False
    _open = tuple(other for other in _open if other is not layer)
    _in_context.set(_open_in_context())


def reaching() -> list[Layer]:
    """The patches that reach a spawn from here, outermost first."""
    own = _open_in_context()
    return [*(layer for layer in _open if layer.everywhere and layer not in own), *own]


def keywords() -> dict[str, Any] | None:
    """Our keywords for a spawn from here, or None if no patch reaches it."""
    layers = reaching()
    if not layers:
        return None
    return {name: value for layer in layers for name, value in layer.keywords.items()}


def _open_in_context() -> tuple[Layer, ...]:
    return tuple(layer for layer in _in_context.get() if layer.is_open)


def _drop_scopes() -> None:
    """An inherited scope refuses to spawn, and the library in a forked worker cannot know why."""
    for layer in _open:
        layer.keywords = layer.options()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_scopes)
