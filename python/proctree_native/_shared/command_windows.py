"""Turns the standard library's arguments into a Windows command."""

from __future__ import annotations

import _winapi
import os
import subprocess
import sys
import warnings

from .. import _native

assert sys.platform == "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping
    from typing import Any


def own_environment() -> Mapping[str, str]:
    return os.environ


def close_child_ends(popen: Any, arguments: tuple[Any, ...]) -> None:
    """Close our copies of the root's ends of its pipes, given `_execute_child`'s arguments."""
    popen._close_pipe_fds(*arguments[10:16])


def keep_root_handle(popen: Any) -> None:
    """Set the standard class's `_handle`, which libraries use to reach the process."""
    popen._handle = vars(subprocess)["Handle"](popen._tree_handle.take_root_handle())


def command(
    args: Any,
    executable: Any,
    preexec_fn: None,
    close_fds: bool,
    pass_fds: Collection[int],
    cwd: Any,
    env: Mapping[Any, Any] | None,
    startupinfo: subprocess.STARTUPINFO | None,
    creationflags: int,
    shell: bool,
    p2cread: int,
    p2cwrite: int,
    c2pread: int,
    c2pwrite: int,
    errread: int,
    errwrite: int,
    *unix_only: object,
) -> tuple[Any, ...]:
    """From the arguments of `subprocess.Popen._execute_child` to those of `CreateProcessW`."""
    assert not pass_fds, "pass_fds not supported on Windows."
    executable = None if executable is None else os.fsdecode(executable)
    executable, line = _shell(args, executable) if shell else _program(args, executable)
    cwd = None if cwd is None else os.fsdecode(cwd)

    info = startupinfo or subprocess.STARTUPINFO()
    flags, show = info.dwFlags or 0, info.wShowWindow or 0
    if shell:
        flags, show = flags | _winapi.STARTF_USESHOWWINDOW, _winapi.SW_HIDE
    stdio = [int(it or 0) for it in (info.hStdInput, info.hStdOutput, info.hStdError)]
    ours = []
    if -1 not in (p2cread, c2pwrite, errwrite):
        flags |= _winapi.STARTF_USESTDHANDLES
        stdio = ours = [int(p2cread), int(c2pwrite), int(errwrite)]
    inherit = _inherited((info.lpAttributeList or {}).get("handle_list"), ours, close_fds)

    sys.audit("subprocess.Popen", executable, line, cwd, env)
    return executable, line, cwd, env, creationflags, flags, show, stdio, inherit


def _program(args: Any, executable: str | None) -> tuple[str | None, str]:
    if isinstance(args, str):  # The caller's own command line, quoted as the caller wants.
        return executable, args
    words = list(map(os.fsdecode, [args] if isinstance(args, (bytes, os.PathLike)) else args))
    executable, line = _native.find_program(words, executable)
    return executable, line or subprocess.list2cmdline(words)


def _shell(args: Any, executable: str | None) -> tuple[str | None, str]:
    if isinstance(args, bytes):
        raise TypeError("bytes args is not allowed on Windows")
    if isinstance(args, os.PathLike):
        raise TypeError("path-like args is not allowed when shell is true")
    text = args if isinstance(args, str) else subprocess.list2cmdline(args)
    shell = executable or os.environ.get("COMSPEC") or _native.system_cmd()
    return shell if executable or os.path.isabs(shell) else None, f'{shell} /c "{text}"'


def _inherited(listed: Collection[int] | None, stdio: list[int], close: bool) -> list[int] | None:
    """The handles that the root gets. `None` is all that are inheritable."""
    if not listed:
        return sorted(set(stdio)) if close else None
    if not close:
        message = "startupinfo.lpAttributeList['handle_list'] overriding close_fds"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return sorted({*map(int, listed), *stdio})
