"""Whatever `on_output` raises stops the tree, and reaches whoever waits."""

import threading

import proctree_native as pt
import pytest
from support import program, promptly
from support.driving import each_way


class Failed(BaseException):
    """Like what `pytest.fail` raises, it is no `Exception`."""


@each_way("scope")
@pytest.mark.parametrize("error", [ZeroDivisionError, Failed, SystemExit, KeyboardInterrupt])
def test_an_exception_from_on_output_stops_the_tree_and_is_the_callers(way, witness, error):
    seen = []

    def fail(text):
        seen.append(witness.alive("child"))
        raise error

    async def main():
        command = program("launcher", "root", "wait,session", *program("flood", "child"))
        with pytest.raises(error):
            await way.finish(command, on_output=fail, max_output=100)

    promptly(way.drive, main)
    assert len(seen) == 1
    witness.assert_nothing_left()


def test_a_job_whose_on_output_gets_no_thread_is_stopped(witness, monkeypatch):
    def refuse(_):
        witness.alive("root")
        raise RuntimeError("can't start new thread")

    with pt.Scope() as scope:
        with monkeypatch.context() as patched, pytest.raises(RuntimeError, match="new thread"):
            patched.setattr(threading.Thread, "start", refuse)
            scope.start(program("sleeper", "root"), on_output=print)
        witness.assert_nothing_left()
