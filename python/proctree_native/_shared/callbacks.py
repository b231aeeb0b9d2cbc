"""The steps of a spawn that only Python can take. The core calls them by these names."""

from __future__ import annotations

import builtins
import io
import os
import sys
from atexit import register
from io import BytesIO
from subprocess import PIPE

from .. import _native
from . import errors, log, running
from .owning import Unstarted, system
from .report import log_stop, warn
from .text import Binary, Text
from .waiter import BLOCKING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

__all__ = ["log_stop", "warn"]

_SIZES = ("COLUMNS", "LINES")
_shortfalls_told: set[str] = set()

if sys.platform == "win32":
    from . import console_windows

    windows_command = system.command
    windows_relay = console_windows.relay
    windows_with_utf8 = console_windows.with_utf8


def check(arguments: tuple[Any, ...], keywords: dict[str, Any], has_pty: bool) -> tuple[Any, ...]:
    """What the standard `Popen` makes of a call. In text mode, a file stands for the codec."""
    if has_pty:
        keywords = {**keywords, "env": _without_owners_size(keywords.get("env"))}
    popen = Unstarted(arguments, keywords)
    is_text = popen.text_mode and PIPE in popen.streams
    file = io.TextIOWrapper(BytesIO(), popen.encoding, popen.errors) if is_text else None
    return popen.arguments, popen.streams, popen.pipesize, file


def _without_owners_size(env: Any) -> Any:
    """Programs believe these variables over their terminal. A value of the caller's own stays."""
    if env is None:
        return {name: it for name, it in system.own_environment().items() if name not in _SIZES}
    if not hasattr(env, "items"):
        return env
    owners = {(name, os.environ.get(name)) for name in _SIZES}
    return dict(it for it in env.items() if tuple(map(os.fsdecode, it)) not in owners)


def codec(encoding: str | None, errors: str | None, is_plain: bool, is_text: bool) -> Text:
    return (Text if is_text else Binary)(encoding or "utf-8", errors or "replace", is_plain)


def search_path(env: Mapping[Any, Any] | None) -> str:
    """`os.get_exec_path`, unsplit. That function is slow, so it gets only the rare cases."""
    if env is None:
        return os.environ.get("PATH", os.defpath)
    return os.pathsep.join(os.get_exec_path(env))


def before_first_spawn() -> None:
    register(_native.Scope.stop_everything)


def before_preexec() -> None:
    if sys.is_finalizing() and sys.hexversion >= 0x030C0000:
        error = getattr(builtins, "PythonFinalizationError", RuntimeError)
        raise error("preexec_fn not supported at interpreter shutdown")


def warn_of_shortfall(level: str, reason: str) -> None:
    """Warn, once for each `reason`, that a tree is contained less well than is usual."""
    if reason not in _shortfalls_told:
        log.debug('containment is "%s": %s', level, reason)
        errors.warn(
            f'commands run with containment "{level}", so processes may escape: '
            f"{reason}. Run `proctree-native doctor` for advice",
            errors.ContainmentWarning,
        )
        _shortfalls_told.add(reason)


def deliver(job: _native.Job) -> None:
    _native.complete(running.deliver, job, BLOCKING)


def install() -> None:
    folder = os.path.dirname(os.path.abspath(_native.__file__))
    _native.set_up(folder, os.environ, sys.modules[__name__])
