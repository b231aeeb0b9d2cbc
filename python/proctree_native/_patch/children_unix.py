"""The hooks on `os` that answer for a root as the system would for a child.

A root is its keeper's child, and is reaped at once. A library that started it expects to be its
parent, and to find a zombie until it has waited. Each hook makes the real call first, and answers
only if that finds no such child or process. So the system checks the arguments, and a newcomer
with the same pid is never mistaken for the root.
"""

from __future__ import annotations

import errno
import os
import resource
import signal
import sys
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from . import hooks, layers
from .hooks import Function, Hook

if TYPE_CHECKING:
    from .. import _native
    from .._shared.owning import Owning

assert sys.platform != "win32"


class _Root:
    """A root that nobody has waited for yet."""

    def __init__(self, process: Owning[Any], leads_group: bool) -> None:
        self.pid = process.pid
        self.handle = process._tree_handle
        self.stop_on_drop = process._tree_options.stop_on_drop
        self.leads_group = leads_group
        self.process = weakref.ref(process, partial(_process_dropped, self.pid))

    def wait(self, options: int, take: bool) -> int | None:
        """Its return code, or None. Of the callers that `take` it, only the first gets it."""
        if not options & os.WNOHANG:
            self.handle.exited.wait()
        returncode = self.handle.poll()
        if returncode is not None and take and not forget(self.pid, self.handle):
            raise _no_child()
        return returncode

    def status(self, returncode: int) -> int:
        """The wait status for its `returncode`, which lacks the flag for a core dump."""
        if returncode >= 0:
            return returncode << 8
        return self.handle.root_exit()[0] or -returncode


_roots: dict[int, _Root] = {}
# The roots whose process object is gone. As in the standard library, the next spawn reaps them.
_dropped: set[_Root] = set()


def add(process: Owning[Any], keywords: Mapping[str, Any]) -> None:
    """Answer for the root of `process`, spawned with `keywords`, until it has been waited for."""
    for root in _dropped.copy():
        if root.handle.poll() is not None:
            forget(root.pid, root.handle)
            _dropped.discard(root)
    _remember(_Root(process, _leads_group(process.pid, keywords)))


@hooks.locked
def _remember(root: _Root) -> None:
    _roots[root.pid] = root
    if not layers.any_open():  # The last patch closed during the spawn.
        refresh()


@hooks.locked
def forget(pid: int, handle: _native.Tree) -> bool:
    """Stop answering for a root, and return whether we still did."""
    root = _roots.get(pid)
    if root is None or root.handle is not handle:
        return False
    del _roots[pid]
    if not (_roots or layers.any_open()):
        refresh()
    return True


def refresh() -> None:
    """Install or remove the hooks, as the open patches and the roots require."""
    # Where there is no pidfd, trio waits in a thread with a `waitid` that it imported by name.
    trio = sys.modules.get("trio._subprocess_platform.waitid")
    borrowed = [Hook(trio, "waitid", _wrap_waitid)] if hasattr(trio, "waitid") else []
    hooks.switch([*_HOOKS, *borrowed], on=bool(_roots) or layers.any_open())


def _leads_group(pid: int, keywords: Mapping[str, Any]) -> bool:
    if keywords.get("start_new_session") or keywords.get("process_group") == 0:
        return True
    try:
        return os.getpgid(pid) == pid
    except OSError:  # It has exited already.
        return keywords.get("preexec_fn") in (os.setsid, os.setpgrp)


def _process_dropped(pid: int, reference: object) -> None:
    root = _roots.get(pid)
    if root is None or root.process is not reference:
        return
    if root.stop_on_drop:
        forget(pid, root.handle)  # The stop begins when the last reference to the handle goes.
    else:
        _dropped.add(root)


def _find(pid: int) -> _Root | None:
    root = _roots.get(pid)
    if root is not None and getattr(root.process(), "returncode", None) is not None:
        forget(pid, root.handle)
        return None
    return root


def _is_leader(pid: int) -> bool:
    root = _find(pid)
    return root is not None and root.leads_group


def _no_child() -> ChildProcessError:
    return ChildProcessError(errno.ECHILD, os.strerror(errno.ECHILD))


def _reaped(pid: int) -> None:
    """The system gave this pid's status: it is a newcomer's, or the root is a child after all."""
    if (root := _roots.get(pid)) is not None:
        forget(pid, root.handle)


def _wait(original: Function, pid: int, options: int, fields: int) -> Any:
    """`wait4`, or with two `fields`, `waitpid`."""
    try:
        result = original(pid, options)
    except ChildProcessError:
        if (root := _find(pid)) is None:
            raise
    else:
        if os.WIFEXITED(result[1]) or os.WIFSIGNALED(result[1]):
            _reaped(result[0])
        return result
    returncode = root.wait(options, take=True)
    if returncode is None:
        return (0, 0, _rusage())[:fields]
    status = root.status(returncode)
    return (pid, status, _rusage(*root.handle.root_exit()[1:]))[:fields]


def _rusage(
    user: float = 0.0, system: float = 0.0, max_rss: int = 0, counts: Sequence[int] = (0,) * 6
) -> resource.struct_rusage:
    size = max_rss if sys.platform == "darwin" else max_rss // 1024
    minflt, majflt, inblock, oublock, nvcsw, nivcsw = counts
    return resource.struct_rusage(
        (user, system, size, 0, 0, 0, minflt, majflt, 0, inblock, oublock, 0, 0, 0, nvcsw, nivcsw)
    )


def _wrap_waitpid(original: Function) -> Function:
    def waitpid(pid: int, options: int, /) -> Any:
        return _wait(original, pid, options, fields=2)

    return waitpid


def _wrap_wait4(original: Function) -> Function:
    def wait4(pid: int, options: int) -> Any:
        return _wait(original, pid, options, fields=3)

    return wait4


def _wrap_waitid(original: Function) -> Function:
    def waitid(kind: int, pid: int, options: int, /) -> Any:
        wants_exit = bool(options & os.WEXITED)
        take = wants_exit and not options & os.WNOWAIT
        try:
            result = original(kind, pid, options)
        except ChildProcessError:
            if kind != os.P_PID or (root := _find(pid)) is None:
                raise
        else:
            if take and result and result.si_code in (os.CLD_EXITED, os.CLD_KILLED, os.CLD_DUMPED):
                _reaped(result.si_pid)
            return result
        returncode = root.wait(options, take)
        if returncode is None:
            return None
        if not wants_exit:  # It can no longer stop or continue.
            raise _no_child()
        how = os.CLD_KILLED if returncode < 0 else os.CLD_EXITED
        if os.WCOREDUMP(root.status(returncode)):
            how = os.CLD_DUMPED
        result_type = getattr(os, "waitid_result")  # noqa: B009 - not in every macOS build
        return result_type((pid, os.getuid(), int(signal.SIGCHLD), abs(returncode), how))

    return waitid


def _wrap_kill(original: Function) -> Function:
    def kill(pid: int, sig: int, /) -> None:
        try:
            original(pid, sig)
        except ProcessLookupError:
            if not (_find(pid) or _is_leader(-pid)):
                raise

    return kill


def _wrap_killpg(original: Function) -> Function:
    def killpg(pgid: int, sig: int, /) -> None:
        try:
            original(pgid, sig)
        except ProcessLookupError:
            if not _is_leader(pgid):
                raise

    return killpg


def _wrap_getpgid(original: Function) -> Function:
    def getpgid(pid: int) -> Any:
        try:
            return original(pid)
        except ProcessLookupError:
            # Any other answer would be a guess, and the caller may be about to kill that group.
            if not _is_leader(pid):
                raise
            return pid

    return getpgid


def _forget_all() -> None:
    """A forked copy of the owner has no children yet."""
    _roots.clear()
    _dropped.clear()
    refresh()


_WRAPS = {
    "getpgid": _wrap_getpgid,
    "kill": _wrap_kill,
    "killpg": _wrap_killpg,
    "wait4": _wrap_wait4,
    "waitid": _wrap_waitid,
    "waitpid": _wrap_waitpid,
}
_HOOKS = [Hook(os, name, wrap) for name, wrap in _WRAPS.items() if hasattr(os, name)]
os.register_at_fork(after_in_child=_forget_all)
