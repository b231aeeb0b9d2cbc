"""The leak matrix, and one live trial of a case. The witness is a pipe, not our own report."""

from __future__ import annotations

import contextlib
import enum
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from typing import IO, Literal, NamedTuple

import proctree_native as pt

from .._shared.owning import DEFAULTS
from . import _actors

Library = Literal["standard", "ours"]


class Case(NamedTuple):
    letter: str
    title: str
    trick: str
    ending: str


class Verdict(enum.Enum):
    GONE = "gone"
    LEAKED = "LEAKED"
    NO_CLEAN_UP = "NO CLEAN-UP"


class TrialError(Exception):
    """A trial could not be set up, so it shows nothing either way."""


_ALL_CASES = (
    Case("a", "timeout: a grandchild", "none", "timeout"),
    Case("b", "timeout: it has its own process group", "group", "timeout"),
    Case("c", "timeout: it has its own session", "session", "timeout"),
    Case("d", "timeout: it is a daemon", "daemon", "timeout"),
    Case("e", "the command exits, and leaves it running", "background", "exit"),
    Case("f", "timeout: it ignores the polite signal", "ignore", "timeout"),
    Case("g", "timeout: it is suspended, and must clean up", "suspend", "timeout"),
    Case("h", "Python itself is killed", "session", "crash"),
    Case("i", "an asyncio task is cancelled", "none", "cancel"),
)
# Windows has no signal that suspends.
CASES = {c.letter: c for c in _ALL_CASES if sys.platform != "win32" or c.trick != "suspend"}

_PATIENCE = 60.0
# Nobody is left to say when the stop after a crash has ended.
_AFTER_A_CRASH = 2 * DEFAULTS.grace
# Windows closes a dead process's handles a little after its end.
_AFTER_A_RETURN = 1.0 if sys.platform == "win32" else 0.0


def trial(case: Case, library: Library) -> Verdict:
    """Run one case with one library, clean up after it, and say what became of the target."""
    # On a busy machine, the timeout can fall before there is anything to leak.
    for timeout in (1.0, 4.0, 16.0):
        if verdict := _attempt(case, library, timeout):
            return verdict
    raise TrialError("the command never got as far as starting its child")


def silence_warnings() -> None:
    """A command that reports the containment level has no use for a warning about it."""
    warnings.simplefilter("ignore", pt.ContainmentWarning)


def _attempt(case: Case, library: Library, timeout: float) -> Verdict | None:
    # The owner runs in a tree of ours, which keeps what it leaks until the verdict is in.
    owner = pt.Popen(
        _actors.command("owner", case.trick, case.ending, library, str(timeout)),
        bufsize=0,
        stdin=pt.PIPE,
        stdout=pt.PIPE,
        stderr=pt.STDOUT,
        start_new_session=True,
        leftovers="keep",
    )
    assert owner.stdin is not None
    notes: list[str] = []
    try:
        reader = threading.Thread(target=_read_notes, args=(owner.stdout, notes), daemon=True)
        reader.start()
        if not _wait_until(lambda: "ended" in notes or owner.poll() is not None, _PATIENCE):
            raise TrialError(f"the call did not return in {_PATIENCE:.0f} s")
        _wait_until(lambda: "ended" in notes or not reader.is_alive(), _AFTER_A_CRASH)
        if "ended" not in notes:
            raise TrialError(notes[-1] if notes else f"Python exited with {owner.returncode}")
        armed = "armed" in notes[: notes.index("ended")]
        return _judge(case, owner.stdin, notes) if armed else None
    except RuntimeError as error:  # No thread can be had.
        raise TrialError(str(error)) from error
    finally:
        with owner.stdin:
            owner.stop(grace=0)
            _wake(owner.stdin, notes)


def _read_notes(pipe: IO[bytes], notes: list[str]) -> None:
    with pipe:
        for line in pipe:
            notes.append(line.decode(errors="replace").strip())


def _judge(case: Case, pipe: IO[bytes], notes: list[str]) -> Verdict:
    allowance = _AFTER_A_CRASH if case.ending == "crash" else _AFTER_A_RETURN
    if not _wait_until(lambda: not _has_reader(pipe), allowance):
        return Verdict.LEAKED
    if case.trick == "suspend" and "cleaned" not in notes:
        return Verdict.NO_CLEAN_UP
    return Verdict.GONE


def _has_reader(pipe: IO[bytes]) -> bool:
    try:
        pipe.write(b"?")
    except OSError:  # EPIPE, or on Windows EINVAL.
        return False
    return True


def _wake(pipe: IO[bytes], notes: list[str]) -> None:
    """Where containment is weak, a target ends when its pipe closes, but only if it is awake."""
    # The reader is the target, or a root that never reaps it. Either way the id is still its own.
    if sys.platform != "win32" and _has_reader(pipe):
        for note in notes:
            if note.startswith("suspending "):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(note.split()[1]), signal.SIGCONT)


def _wait_until(condition: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
    return True
