"""What the tests share. This does not import proctree_native: it is the independent witness.

    def test_a_stop_reaches_the_grandchild(witness):
        root = pt.Popen(program("launcher", "root", "wait,session", *program("sleeper", "child")))
        child = witness.alive("child")
        root.stop()
        assert_gone(child)

The fixtures (`witness`, `owners`, `user`, `no_leaks`) and the platform marks are in conftest.py.
To run a test through every way to spawn, see driving.py.
"""

from programs._witness import program

from .commands import FOREVER, family, python
from .leaks import LeakCheck, keepers, open_descriptors, zombies
from .matrix import LEAK_MATRIX, Case
from .owners import IS_ROOT, NOBODY, PIDFD_REMEMBERS, Owner, Owners
from .terminal import Terminal
from .waiting import (
    PATIENCE,
    Late,
    at_best,
    in_thread,
    in_time,
    outlasting_start,
    promptly,
    wait_until,
)
from .witness import Witness, assert_gone, is_running, pids, shell, wait_gone

__all__ = [
    "FOREVER",
    "IS_ROOT",
    "LEAK_MATRIX",
    "NOBODY",
    "PATIENCE",
    "PIDFD_REMEMBERS",
    "Case",
    "Late",
    "LeakCheck",
    "Owner",
    "Owners",
    "Terminal",
    "Witness",
    "assert_gone",
    "at_best",
    "family",
    "in_thread",
    "in_time",
    "is_running",
    "keepers",
    "open_descriptors",
    "outlasting_start",
    "pids",
    "program",
    "promptly",
    "python",
    "shell",
    "wait_gone",
    "wait_until",
    "zombies",
]
