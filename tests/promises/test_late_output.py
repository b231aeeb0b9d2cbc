"""Output that a helper passes on just after the root's exit arrives; a server delays nothing."""

import itertools
import time

import proctree_native as pt
import pytest
from support import at_best, in_time, shell
from support.driving import each_way

pytestmark = [pytest.mark.unix, each_way("output")]

FILE_CLOCK_STEP = 0.01

kept_or_released = pytest.mark.parametrize("leftovers", ["keep", "release"])


@kept_or_released
def test_what_a_process_substitution_passes_on_arrives(way, witness, leftovers):
    """The promise is for a helper that takes under 0.2 s, so the command notes what it took."""

    def attempt():
        name = next(names)
        exited, passed = (witness.folder / f"{name}.{event}" for event in ("exited", "passed"))
        script = 'exec > >(sleep 0.02; cat; echo >"$2") 2>&1; echo last; echo >"$1"'
        command = ["bash", "-c", script, "bash", exited, passed]
        output = way.run(command, stdout=pt.PIPE, leftovers=leftovers, scope=scope).stdout
        witness.wait_for(passed.name)
        in_time(passed.stat().st_mtime - exited.stat().st_mtime, 0.2 - FILE_CLOCK_STEP)
        return output

    names = itertools.count()
    with pt.Scope() as scope:
        assert [at_best(attempt), at_best(attempt)] == [b"last\n"] * 2


def test_a_server_that_holds_the_pipe_delays_the_end_by_less_than_0_3_seconds(way, witness):
    async def attempt():
        name, began = f"server{next(names)}", time.monotonic()
        command = f"{shell('nap', name)} & echo up"
        ending = await way.finish(command, stdout=pt.PIPE, leftovers="keep")
        took = time.monotonic() - began
        assert ending.stdout == b"up\n"
        witness.alive(name)
        in_time(took, 0.3)

    names = itertools.count()
    at_best(lambda: way.drive(attempt))
