"""The standard library's own exceptions. Type checkers are told of what ours carry besides.

They cannot be subclasses at run time: `except` must go on catching what other code raises.
"""

import subprocess

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .report import StopReport
    from .tree import Usage

    # As in typeshed, `Any` stands for a `None` that most callers know cannot come.

    class CalledProcessError(subprocess.CalledProcessError):
        report: StopReport | Any
        usage: Usage | Any

    class TimeoutExpired(subprocess.TimeoutExpired):
        report: StopReport | Any
        usage: Usage | Any

else:
    CalledProcessError, TimeoutExpired = subprocess.CalledProcessError, subprocess.TimeoutExpired
