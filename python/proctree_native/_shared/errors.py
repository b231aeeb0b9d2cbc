"""The exception and the warnings that the standard library has no class for."""

import os
import subprocess
import sys
import warnings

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


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the nearest caller outside this package and the standard `Popen`."""
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_INNER):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
    if "(pid " in message:
        # It will not come again, and `warnings` would keep its note of it for good.
        registry = frame.f_globals.get("__warningregistry__") or {}
        registry.pop((message, category, frame.f_lineno), None)
