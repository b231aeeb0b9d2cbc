"""`patch`. Each module here imports only those above it.

hooks       replacing a function, and putting it back
layers      the open patches, and which of them reach a spawn
children    the `os` functions that answer for a root as for a child
spawners    `subprocess.Popen` and the event loops
workers     `multiprocessing`'s start methods that do not fork
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._shared.lifecycle import repeated
from .._shared.owning import DEFAULTS
from . import children, hooks, layers, spawners, workers

if TYPE_CHECKING:
    from .._scope import Scope


class patch:
    """Contain what other libraries spawn through `subprocess`, asyncio or anyio.

    It holds until the end of its `with` or `async with` block. A `multiprocessing` worker that
    starts under it keeps it. Leaving the block stops nothing. Bad arguments are refused at once,
    not at the first spawn.

    Args:
        scope: A `Scope` that owns each tree.
        everywhere: Reach every thread and task, not only this context and those copied from it.
        **options: The other keywords of `Popen`, with their defaults. An inner patch inherits those
            that it does not give, and the scope.
    """

    def __init__(self, scope: Scope[Any] | None = None, everywhere: bool = False, **options: Any):
        if unknown := options.keys() - DEFAULTS.names:
            raise TypeError(
                f"patch() got an unexpected keyword argument {min(unknown)!r}. Its options are "
                + ", ".join(sorted(DEFAULTS.names))
            )
        if not isinstance(everywhere, bool):
            raise TypeError(f"everywhere must be True or False, not {everywhere!r}")
        keywords = {**options, "scope": scope}
        self._keywords = {name: value for name, value in keywords.items() if value is not None}
        DEFAULTS.take(keywords)
        self._everywhere = everywhere
        self._layer: layers.Layer | None = None

    def __enter__(self) -> patch:
        _find_hooks()  # It imports, which must not happen under the lock.
        layer = layers.Layer(self._keywords, self._everywhere)
        try:
            self._open(layer)
        except BaseException:  # Ctrl+C, after which no `__exit__` follows.
            self._close(layer)
            raise
        return self

    @repeated
    def __exit__(self, *_: object) -> None:
        self._close(self._layer)

    @hooks.locked
    def _open(self, layer: layers.Layer) -> None:
        if self._layer is not None:
            raise RuntimeError("this patch is already in use. Call patch() once for each block")
        self._layer = layer
        layers.push(layer)
        _refresh()

    @hooks.locked
    def _close(self, layer: layers.Layer | None) -> None:
        if layer is not None and layer is self._layer:
            layers.pop(layer)
            _refresh()
            self._layer = None

    async def __aenter__(self) -> patch:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


def _enter_in_worker(everywhere: bool, options: dict[str, Any]) -> None:
    """As in a forked worker, the block never ends."""
    patch(everywhere=everywhere, **options).__enter__()


def _find_hooks() -> list[hooks.Hook]:
    return [*spawners.find_hooks(), workers.find_hook(_enter_in_worker)]


def _refresh() -> None:
    hooks.switch(_find_hooks(), on=layers.any_open())
    children.refresh()
