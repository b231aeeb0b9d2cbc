"""A real timer raises KeyboardInterrupt at seeded random moments of every entry point.

The interrupt always reaches the caller, and by then nothing runs. No descriptor and no temporary
file is left either. For a longer run:

    INTERRUPTS=3000 pytest tests/stress/test_interrupts.py
"""

import os

import pytest
from programs import interrupt_storm, interrupt_sweep

pytestmark = pytest.mark.linux

ROUNDS = int(os.environ.get("INTERRUPTS", 100))


def cases():
    for name in interrupt_storm.entry_points():
        if name.startswith("blocking_"):
            yield name, "none"
        else:
            yield name, "asyncio"
            yield name, "trio" if name.startswith("async_any_") else "uvloop"


@pytest.mark.parametrize(("entry_point", "loop"), list(cases()))
def test_an_interrupt_at_any_moment_is_raised_and_leaves_nothing(
    owners, tmp_path, entry_point, loop
):
    if loop != "none":
        pytest.importorskip(loop)
    source = "import sys, interrupt_storm; interrupt_storm.main(*sys.argv[1:])"
    owner = owners.start(source, entry_point, loop, ROUNDS, env={"TMPDIR": str(tmp_path)})
    assert int(owner.finish(timeout=60 + ROUNDS / 10)) > 0


@pytest.mark.parametrize("case", [it.__name__ for it in interrupt_sweep.CASES])
def test_an_interrupt_at_any_place_is_raised_and_keeps_no_other_thread_waiting(owners, case):
    owner = owners.start("import sys, interrupt_sweep; interrupt_sweep.main(sys.argv[1])", case)
    assert int(owner.finish(timeout=120)) > 10
