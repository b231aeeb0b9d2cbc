"""A host may close its standard streams, and put other files there later, as a daemon does."""

import contextlib
import os

import psutil
import pytest
from support import wait_until
from support.driving import each_way

# A loop is made before the streams are closed, so that its own descriptors are elsewhere.
PRELUDE = """
    import faulthandler, os, sys, proctree_native as pt
    from ways import WAYS
    sys.stdout = sys.stderr = open(os.dup(2), "w", buffering=1)
    faulthandler.dump_traceback_later(30, exit=True, file=sys.stderr)
    way, scope = WAYS[sys.argv[1]], pt.Scope()
    own = {"scope": scope} if way.has("scope") else {}
"""

LOG_ON_THE_STREAMS = """
    async def main():
        os.closerange(0, 3)
        assert (await way.finish("exit 3", **own)).returncode == 3
        log = os.open("host.log", os.O_RDWR | os.O_CREAT | os.O_APPEND)
        for number in range(3):
            os.dup2(log, number)
        os.write(1, b"before\\n")
        for _ in range(2):
            command = "echo out; exit 4" if way.has("output") else "exit 4"
            ending = await way.finish(command, stdout=pt.PIPE, **own)
            assert (ending.returncode, ending.stdout) == (4, b"out\\n" * way.has("output")), ending
        assert scope.stop().clean

    way.drive(main)
    for number in range(3):
        os.write(number, b"%d\\n" % number)
"""


@pytest.mark.unix
@each_way()
def test_a_log_that_takes_their_place_gets_nothing_of_ours(way, owners, witness):
    owners.run(PRELUDE + LOG_ON_THE_STREAMS, way.name)
    assert (witness.folder / "host.log").read_bytes() == b"before\n0\n1\n2\n"


GATED = """
    PIPES = {"input": b"x", "stdout": pt.PIPE} if way.has("output") else {"stdin": pt.PIPE}
    OPTIONS = {
        "plain": {},
        "pipes": {"stderr": pt.PIPE, **PIPES},
        "group": {"containment": "group"},
        "limited": {"max_memory": 1 << 30},
        "pty": {"pty": True},
        "log": {"log": "command.log", "on_output": len, "idle_timeout": 60},
    }

    async def main():
        os.closerange(0, 3)
        for name in sys.argv[2:]:
            if name == "shell":
                shell = scope.shell()
                shell.run("sleep 90 &")
                ending = shell.run(["eval", "jobs;", *program("gated", name)])
            else:
                ending = await way.finish(program("gated", name), **OPTIONS[name], **own)
            assert ending.returncode == 0, ending
            note(f"{name}.ended")
            wait_for(f"{name}.checked")
        scope.stop()

    way.drive(main)
"""


def assert_streams_stay_closed(owner, moment):
    """A new descriptor has the lowest number until it is moved, so this looks at a still owner."""

    def low_descriptors():
        found = {}
        for number in range(3):
            with contextlib.suppress(FileNotFoundError):
                found[number] = os.readlink(f"/proc/{owner.pid}/fd/{number}")
        return found

    process = psutil.Process(owner.pid)
    wait_until(lambda: process.status() == psutil.STATUS_SLEEPING, "the owner to wait")
    try:
        wait_until(lambda: not low_descriptors(), "0 to 2 to be free", timeout=5)
    except AssertionError:
        pytest.fail(f"{moment} the owner has {low_descriptors()}")


def check_each(names, way_name, owners, witness):
    owner = owners.start(PRELUDE + GATED, way_name, *names)
    for name in names:
        witness.alive(name)
        assert_streams_stay_closed(owner, f"during the command {name!r}")
        witness.tell(f"{name}.go")
        witness.wait_for(f"{name}.ended")
        assert_streams_stay_closed(owner, f"after the command {name!r}")
        witness.tell(f"{name}.checked")
    owner.finish()


@pytest.mark.linux
@each_way()
def test_no_descriptor_of_ours_takes_their_numbers(way, owners, witness):
    names = ["plain", "group", "limited"]
    if not way.has("process", "blocking"):  # There, the standard class makes the pipes.
        names.append("pipes")
    if way.has("scope"):
        names += ["pty", "log"]
    check_each(names, way.name, owners, witness)


@pytest.mark.linux
def test_nor_does_one_of_a_shell(owners, witness):
    check_each(["shell"], "Scope.run", owners, witness)
