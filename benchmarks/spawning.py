"""One short command at a time."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import processkit
import proctree_native as pt

from . import stage
from .measure import OURS, Contest, Target, microseconds
from .stage import TRUE

GROUP = f'{OURS}, containment="group"'
SCOPE = f"{OURS}, scope.run"


def short_commands() -> Iterator[Contest]:
    yield Contest(
        'run(["/bin/true"])',
        "µs",
        {
            "floor": microseconds(stage.floor(), 100),
            "subprocess": microseconds(lambda: subprocess.run([TRUE]), 100),
            OURS: microseconds(lambda: pt.run([TRUE]), 100),
            GROUP: microseconds(lambda: pt.run([TRUE], containment="group"), 100),
            "processkit-py": microseconds(lambda: processkit.Command(TRUE).exit_code(), 30),
        },
        [Target("subprocess", 1.08), Target("floor", 1.2), Target("floor", 1.05, subject=GROUP)],
        rounds=41,
    )
    bounded: dict[str, Any] = {"capture_output": True, "timeout": 9}
    with pt.Scope() as scope:
        yield Contest(
            "/bin/true with capture and a timeout",
            "µs",
            {
                "subprocess": microseconds(lambda: subprocess.run([TRUE], **bounded), 100),
                OURS: microseconds(lambda: pt.run([TRUE], **bounded), 100),
                SCOPE: microseconds(lambda: scope.run([TRUE], timeout=9), 100),
                "processkit-py": microseconds(
                    lambda: processkit.Command(TRUE).timeout(9).output_bytes(), 30
                ),
            },
            [Target("subprocess", 0.95), Target("subprocess", 1.0, subject=SCOPE)],
            rounds=41,
        )


def usual_calls() -> Iterator[Contest]:
    command = ["git", "--version"]
    usual: dict[str, Any] = {"env": {**os.environ, "LC_ALL": "C"}, "cwd": tempfile.gettempdir()}
    usual |= {"text": True, "capture_output": True, "timeout": 9}
    assert pt.run(command, **usual).stdout == subprocess.check_output(command, text=True)
    yield Contest(
        "git --version by name, with env, cwd, text, capture and a timeout",
        "µs",
        {
            "subprocess": microseconds(lambda: subprocess.run(command, **usual), 50),
            OURS: microseconds(lambda: pt.run(command, **usual), 50),
        },
        [Target("subprocess", 0.97)],
        rounds=41,
    )


def another_user() -> Iterator[Contest]:
    user = 65534 if os.geteuid() == 0 else os.geteuid()
    with stage.large_heap():
        yield Contest(
            "user= from an owner with a 2 GiB heap",
            "µs",
            {
                "subprocess": microseconds(lambda: subprocess.run([TRUE], user=user), 3),
                OURS: microseconds(lambda: pt.run([TRUE], user=user), 30),
            },
            [Target("subprocess", 0.1)],
        )


def busy_hosts() -> Iterator[Contest]:
    ours = microseconds(lambda: pt.run([TRUE], capture_output=True), 200)
    theirs = microseconds(lambda: subprocess.run([TRUE], capture_output=True), 200)
    with stage.open_descriptors(10_000):
        yield Contest(
            "a captured run with 10,000 descriptors open",
            "µs",
            {OURS: ours, "subprocess": theirs},
            [Target("subprocess", 0.6)],
            rounds=11,
        )
    crowd = partial(stage.unrelated_processes, 3000)
    yield Contest(
        "a captured run among 3,000 unrelated processes",
        "µs",
        {OURS: stage.under(crowd, ours), "a quiet machine": ours},
        [Target("a quiet machine", 1.2)],
        rounds=11,
    )


def importing() -> Iterator[Contest]:
    code = (
        "import subprocess, time; start = time.perf_counter(); import proctree_native;"
        "print((time.perf_counter() - start) * 1e3)"
    )
    # An installed package has its bytecode cached.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    yield Contest(
        "import proctree_native, after import subprocess",
        "ms",
        {OURS: lambda: float(subprocess.check_output([sys.executable, "-c", code], env=env))},
        [Target(None, 3.0)],
    )
