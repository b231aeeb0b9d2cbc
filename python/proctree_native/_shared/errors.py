"""The exception and the warnings that the standard library has no class for."""

from __future__ import annotations

import os
import subprocess
import sys
import warnings
from functools import lru_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_INNER = (os.path.dirname(os.path.dirname(__file__)) + os.sep, subprocess.__file__)


class ContainmentError(subprocess.SubprocessError, OSError):
    """The tree could not be contained as asked. The command is not running.

    `containment="tree"` cannot be had, a limit cannot be measured, or a keeper failed to start.
    """


class ContainmentWarning(RuntimeWarning):
    """Trees are contained less well than is usual on this platform. It comes once."""


class LeftoverWarning(RuntimeWarning):
    """A command succeeded, and the default policy stopped something that it left running."""


class SurvivorWarning(RuntimeWarning):
    """A stop left a process running, or cannot be sure that it did not.

    It comes when `run` or a `with` block ends with a report that is not clean, and from any call
    when an exit code was lost with a killed keeper.
    """


class OutputWarning(RuntimeWarning):
    """A command's `log` lacks some of its output, or `idle_timeout` can see none of it."""


@lru_cache(maxsize=64)
def _registry(message: str, file: str) -> dict[Any, Any]:
    """Where `warnings` notes that it has shown `message`.

    The caller's own registry is never emptied, and most of our messages differ by a process id.
    """
    return {}


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the nearest caller outside this package and the standard `Popen`."""
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_INNER):
        frame = frame.f_back
    file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "<string>")
    warnings.warn_explicit(
        message, category, file, frame.f_lineno or 0, module, _registry(message, file)
    )
