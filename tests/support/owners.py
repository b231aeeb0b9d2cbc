"""Owner scripts: a Python process in a session of its own, which a test may kill or mistreat."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from .waiting import PATIENCE

IS_ROOT = os.name != "nt" and os.geteuid() == 0
NOBODY = 65534

#: A pidfd tells the exit status of a process that someone else has reaped.
PIDFD_REMEMBERS = sys.platform == "linux" and (
    [int(it) for it in re.findall(r"\d+", os.uname().release)[:2]] >= [6, 15]
)

_PROGRAMS = Path(__file__).parent.parent / "programs"
_AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
_PRELUDE = "from _witness import announce, idle, note, program, wait_for\n"


def _package():
    return Path(importlib.util.find_spec("proctree_native").origin).parent


@functools.cache
def _python_for_nobody():
    """The interpreter that runs the tests may be in root's home; the system's will load abi3."""
    check = "import sys, subprocess; sys.exit(sys.version_info < (3, 10))"
    for python in (sys.executable, "/usr/bin/python3"):
        try:
            subprocess.run([python, "-c", check], check=True, capture_output=True, **_AS_NOBODY)
        except (OSError, subprocess.CalledProcessError):
            continue
        return python
    return None


class Owner(subprocess.Popen):
    """A running owner script. Its standard output and error are text pipes."""

    def finish(self, returncode=0, timeout=2 * PATIENCE):
        """Wait for its end and that of its pipes, check the exit code, and return its output."""
        output, self.errors = self.communicate(timeout=timeout)
        assert self.returncode == returncode, f"exit {self.returncode}\n{output}\n{self.errors}"
        return output


class Owners:
    """Starts owner scripts for one test.

    A script begins with `announce`, `idle`, `note`, `program` and `wait_for` already imported from
    programs/_witness.py. An unprivileged one can import only the standard library, our package
    and `ways`.
    """

    def __init__(self, witness, public_folder):
        self._witness = witness
        self._public = public_folder
        self._started = []
        shutil.copy(Path(__file__).with_name("ways.py"), witness.folder)

    def start(self, source, *args, user=None, wrapper=(), env=None, **options):
        """Start `source`, with `args` in its `sys.argv[1:]`.

        `user` is None, "root", "unprivileged" or a uid. `wrapper` is a command to put in front,
        such as `unshare`, and `env` adds variables. Other options go to `subprocess.Popen`.
        """
        python, programs, path = sys.executable, _PROGRAMS, _package().parent
        if user not in (None, "root") and IS_ROOT:
            python = _python_for_nobody() or pytest.skip("no Python that another user can run")
            programs, path = self._public_copy(_PROGRAMS), self._public_copy(_package()).parent
            options |= _AS_NOBODY | ({} if user == "unprivileged" else {"user": user})
        script = self._witness.folder / f"owner_{len(self._started)}.py"
        script.write_text(_PRELUDE + textwrap.dedent(source), encoding="utf-8")
        script.chmod(0o644)
        variables = {
            "PYTHONPATH": f"{path}{os.pathsep}{programs}",
            "PYTHONUNBUFFERED": "1",
            "WITNESS_PROGRAMS": str(programs),
            "WITNESS_PYTHON": python,
        }
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "cwd": self._witness.folder,
            "start_new_session": True,
            "env": {**os.environ, **variables, **(env or {})},
        }
        owner = Owner([*wrapper, python, str(script), *map(str, args)], **(defaults | options))
        self._started.append(owner)
        return owner

    def run(self, source, *args, **options):
        """Run a script that must succeed, and return its standard output."""
        return self.start(source, *args, **options).finish()

    def clean_up(self):
        """Kill the owners, and show what they wrote to standard error with a failed test."""
        for owner in self._started:
            owner.kill()
        self._witness.clean_up()
        for owner in self._started:
            if owner.stderr and not owner.stderr.closed:
                print(owner.communicate(timeout=PATIENCE)[1], end="", file=sys.stderr)
            # Not after a timeout: on Windows, closing a pipe waits for the thread that reads it.
            owner.__exit__(None, None, None)

    def _public_copy(self, folder):
        copy = self._public / folder.name
        if not copy.exists():
            shutil.copytree(folder, copy)
            for path in (copy, *copy.rglob("*")):
                path.chmod(0o755)
        return copy
