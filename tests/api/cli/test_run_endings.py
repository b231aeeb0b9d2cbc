"""What `proctree-native run` says of a command's death, and where its report goes."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import pytest
from support import FOREVER, PATIENCE, outlasting_start, program, python, wait_gone

pytestmark = pytest.mark.unix

NO_CORE = "ulimit -c 0"


def deaths(cli):
    prefix = "proctree-native: the command died of "
    lines = cli.errors.splitlines()
    return [line.removeprefix(prefix).split(" (")[0] for line in lines if line.startswith(prefix)]


@pytest.mark.parametrize("options", [[], ["--leftovers", "release"]])
@pytest.mark.parametrize("name", ["SEGV", "ABRT", "KILL", "TERM"])
def test_the_signal_that_a_command_died_of_is_named(run, name, options):
    number = signal.Signals[f"SIG{name}"]
    cli = run(*options, "sh", "-c", f"{NO_CORE}; kill -{name} $$")
    cli.finish(128 + number)
    what = signal.strsignal(number)
    assert cli.errors == f"proctree-native: the command died of SIG{name} ({what})\n"


@pytest.mark.linux
def test_a_signal_with_no_name_is_given_by_its_number(run):
    cli = run("sh", "-c", "kill -40 $$")
    cli.finish(128 + 40)
    assert deaths(cli) == ["signal 40"]


@pytest.mark.parametrize(
    ("script", "code"), [("kill -PIPE $$", 141), ("kill -INT $$", 130), ("exit 139", 139)]
)
def test_what_a_shell_would_not_mention_gets_no_line(run, script, code):
    cli = run("sh", "-c", script)
    assert (cli.finish(code), cli.errors) == ("", "")


@pytest.mark.parametrize(("name", "grace"), [("sleeper", FOREVER), ("stubborn", 0.1)])
def test_a_death_by_our_own_stop_gets_no_line(run, witness, name, grace):
    def attempt(timeout):
        cli = run("--timeout", timeout, "--grace", grace, *program(name, "child"))
        return cli.communicate(timeout=2 * PATIENCE)[1]

    assert outlasting_start(witness, attempt) == ""


def test_a_signal_to_the_whole_group_gets_no_line(run, witness):
    cli = run(*program("sleeper", "root"))
    witness.alive("root")
    os.killpg(cli.pid, signal.SIGHUP)
    assert (cli.finish(-signal.SIGHUP), cli.errors) == ("", "")


def test_a_crash_during_our_stop_is_named(run, witness):
    crash = """
import os, resource, signal, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.signal(signal.SIGTERM, lambda *_: os.abort())
print(flush=True)
time.sleep(60)
"""
    cli = run("--grace", FOREVER, *python(crash))
    cli.stdout.readline()
    cli.terminate()
    cli.finish(-signal.SIGTERM)
    assert deaths(cli) == ["SIGABRT"]


def test_a_kill_that_came_before_our_stop_is_named(run, witness):
    cli = run("--leftovers", "wait", *program("launcher", "root", "go", *program("sleeper", "kid")))
    witness.alive("kid")
    root = witness.alive("root")
    root.kill()
    wait_gone(root)
    cli.terminate()
    cli.finish(-signal.SIGTERM)
    assert deaths(cli) == ["SIGKILL"]


@pytest.fixture
def shell(witness):
    """Runs a line in which `run` is the command line. Gives the lines of the file `out`."""

    def shell(line):
        define = 'run() { "$PYTHON" -m proctree_native run "$@"; }'
        subprocess.run(
            ["sh", "-ec", f"{define}; {line}"],
            cwd=witness.folder,
            env=os.environ | {"PYTHON": sys.executable},
            check=True,
            timeout=PATIENCE,
        )
        lines = (witness.folder / "out").read_text().splitlines()
        return [json.loads(it)["ended_by"] if it.startswith("{") else it for it in lines]

    return shell


@pytest.mark.parametrize("redirect", [">", ">>"])
@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("-", 1),
        ("/dev/stdout", 1),
        ("/dev/stderr", 2),
        ("/dev/fd/7", 7),
        ("out", 1),
        ("symbolic", 2),
        ("hard", 7),
    ],
)
def test_the_report_follows_the_output(shell, witness, name, number, redirect):
    setup = "echo old >out; ln -s out symbolic; ln out hard"
    say = f">&{number} echo"
    block = f"{say} before; run --report {name} sh -c '{say} output'; {say} after"
    lines = shell(f"{setup}; {{ {block}; }} {number}{redirect}out")
    assert lines == [*["old"] * (redirect == ">>"), "before", "output", "exit", "after"]
    assert not (witness.folder / "-").exists()


def test_the_report_follows_what_the_command_wrote_to_the_file_by_name(shell):
    assert shell("run --report out sh -c 'echo output >out'") == ["output", "exit"]


@pytest.mark.parametrize("redirect", ["", "7<out"])
def test_control_any_other_file_is_replaced(shell, redirect):
    assert shell(f"echo old >out; run --report out true {redirect}") == ["exit"]


def test_a_closed_standard_output_is_refused_before_the_command_runs(shell):
    line = "run --report - sh -c 'echo ran >>out' >&- 2>/dev/null || echo $? >>out"
    assert shell(line) == ["125"]


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_the_report_waits_for_room_in_a_socket_that_does_not_block(run, witness, name):
    """That is what Node.js gives a child for its output."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                theirs.send(b" " * 4096)
        cli = run("--report", name, "true", stdout=theirs)
        theirs.close()
        with pytest.raises(subprocess.TimeoutExpired):
            cli.wait(1)
        ours.settimeout(PATIENCE)
        with ours.makefile() as reader:
            assert json.loads(reader.read())["command"] == ["true"]
    cli.finish()
