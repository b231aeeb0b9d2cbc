"""The standard `Popen`, with a tree for its process.

Its `__init__` checks the arguments, so they behave as in each version of Python.
"""

from __future__ import annotations

import sys
import warnings

from .. import _native
from .._compat.standard import StandardPopen
from . import log

if sys.platform == "win32":
    from . import command_windows as system
else:
    from . import command_unix as system

__all__ = ["DEFAULTS", "Owning", "Unstarted", "system"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, AnyStr
else:
    AnyStr = "AnyStr"

DEFAULTS = _native.Options()

_NO_PIPES = (-1,) * 6


class Owning(StandardPopen[AnyStr]):
    """A standard `Popen` whose process is a tree."""

    # The prefix keeps these apart from a subclass's own.
    _tree_options = DEFAULTS
    _tree_handle: _native.Tree

    # The standard class's own.
    _child_created: bool
    encoding: str | None
    errors: str | None
    pipesize: int
    text_mode: bool

    __del__ = _native.Method.finalizer(warnings.warn)

    def _take_keywords(self, keywords: dict[str, Any]) -> None:
        """Remove our keywords from `keywords` and check them."""
        if keywords:
            self._tree_options = self._tree_options.take(keywords)

    def _confirm_start(self) -> None:
        """Wait for the root's exec, and raise the standard library's error if that failed."""
        self.pid = self._tree_handle.confirm_start()
        log.started(self.pid)


class Unstarted(Owning[bytes]):
    """A command that is checked when it is made, and started later, with pipes from the core."""

    def __init__(
        self,
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        options: _native.Options = DEFAULTS,
    ) -> None:
        self._tree_handle = _native.Tree()
        self._tree_options = options
        self._take_keywords(keywords)
        super().__init__(*arguments, **keywords)

    def _get_handles(self, *streams: Any) -> tuple[int, ...]:
        self.streams = streams
        return _NO_PIPES

    def _execute_child(self, *arguments: Any) -> None:
        self.arguments = arguments

    def start(self, timeout: float | None = None) -> None:
        """Start the tree, without waiting for the root's exec."""
        options = self._tree_options
        self._tree_handle.start(options, self.arguments, self.streams, self.pipesize, timeout)
