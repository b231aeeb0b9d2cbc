"""Waits with deadlines."""

import contextlib
import threading
import time
from concurrent.futures import Future

#: Seconds after which something that should happen at once has failed to, even on a busy machine.
#: It is well below the programs' lifetime, so nothing passes by expiring.
PATIENCE = 30


def wait_until(condition, what, timeout=PATIENCE):
    """Return the first true result of `condition()`, or fail saying `what` did not happen."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.02)
    return result


def in_thread(function, *args, **kwargs):
    """Start a blocking call in a daemon thread, and return its `Future`."""
    future = Future()

    def call():
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def promptly(function, *args, **kwargs):
    """Make a call that must not block for long, such as a stop that must not sit out its grace."""
    return in_thread(function, *args, **kwargs).result(PATIENCE)


def outlasting_start(witness, attempt, name="child"):
    """Return `attempt(timeout)` for the first timeout that falls after `name` has announced.

    On a busy machine a short timeout can fall before there is anything to stop, which proves
    nothing. Only that is retried: a failure in `attempt` is final.
    """
    for timeout in (0.3, 1.5, 8, PATIENCE):
        result = attempt(timeout)
        if witness.notes(f"{name}.pid"):
            return result
        witness.assert_nothing_left()
        for note in witness.folder.glob("*.pid"):
            note.unlink()
    raise AssertionError(f"{name} never announced")


class Late(AssertionError):
    """A time bound was missed. Never raise it for a result, such as output or an exit code."""


def in_time(figure, bound):
    """Raise `Late` unless `figure` is below `bound`. It is a delay, or what grows during one."""
    if not figure < bound:
        raise Late(f"{figure} is not below {bound}")


def at_best(attempt, tries=20):
    """Repeat `attempt()` while it raises `Late`, for a promise that has a time limit in it.

    A busy machine can make any one attempt late. A broken promise makes them all late. Any other
    failure is final, so an attempt asserts its results first and calls `in_time` last.
    """
    for _ in range(tries - 1):
        with contextlib.suppress(Late):
            return attempt()
    return attempt()
