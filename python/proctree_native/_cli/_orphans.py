"""The duty of a container's pid 1: every orphan there becomes its child, and has to be reaped."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def reaping(root: int, poll: Callable[[], object]) -> Iterator[None]:
    """As pid 1, reap each child that exits in this block, but for the tree's own.

    `poll` takes in the tree's news, and so reaps its keeper.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux" and os.getpid() == 1:
            previous = signal.signal(signal.SIGCHLD, lambda *_: _reap(root, poll))
            stack.callback(signal.signal, signal.SIGCHLD, previous)
            _reap(root, poll)
        yield


if sys.platform == "linux":

    def _reap(root: int, poll: Callable[[], object]) -> None:
        for pid in _candidates(root):
            with contextlib.suppress(ChildProcessError):
                if os.waitid(os.P_PID, pid, _PEEK):
                    poll()  # If this zombie is the keeper, its status goes to the tree.
                    os.waitpid(pid, os.WNOHANG)

    def _candidates(root: int) -> Iterator[int]:
        """The pids that may be zombies of ours, less the root's."""
        with contextlib.suppress(OSError):  # There is no child, or no /proc.
            while zombie := os.waitid(os.P_ALL, 0, _PEEK):
                if zombie.si_pid == root:
                    # With no keeper, that zombie reserves the group's id. It hides the others.
                    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
                    yield from (pid for pid in pids if pid != root)
                    return
                yield zombie.si_pid

    _PEEK = os.WEXITED | os.WNOHANG | os.WNOWAIT
