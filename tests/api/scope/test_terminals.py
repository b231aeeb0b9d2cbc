"""A scope's commands stay off the owner's terminal, and can have one of their own."""

import os
import sys

import pytest
from support import PATIENCE, assert_gone, program, wait_until

pytestmark = pytest.mark.unix

ON_A_TERMINAL = """
    import fcntl, os, subprocess, sys, termios, proctree_native as pt
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    scope = pt.Scope()
"""


@pytest.fixture
def on_a_terminal(owners):
    """Starts an owner that leads the foreground group of a terminal on which nobody types."""
    master, slave = os.openpty()
    yield lambda source: owners.start(f"{ON_A_TERMINAL}    {source}", stdin=slave)
    os.close(master)
    os.close(slave)


def python(source):
    return [sys.executable, "-SEuc", source]


def test_a_command_that_reads_gets_an_end_or_an_error(on_a_terminal):
    source = 'print([(o := scope.run(c)).returncode > 0 for c in ("cat", "cat /dev/tty")])'
    assert on_a_terminal(source).finish() == "[False, True]\n"


def test_control_a_new_group_is_silently_suspended_by_the_same_read(on_a_terminal):
    source = (
        'p = subprocess.Popen(["cat", "/dev/tty"], preexec_fn=os.setpgrp); import signal; '
        "print(os.WSTOPSIG(os.waitpid(p.pid, os.WUNTRACED)[1]) == signal.SIGTTIN); p.kill()"
    )
    assert on_a_terminal(source).finish() == "True\n"


@pytest.mark.parametrize("pty", [False, True])
@pytest.mark.parametrize(
    "command", ["kill 0", "kill -KILL 0", "bash --norc -i", "bash -ic 'kill 0'"]
)
def test_the_owner_is_neither_killed_nor_suspended(on_a_terminal, command, pty):
    source = (
        f"o = scope.run({command!r}, pty={pty}, timeout=20); "
        "print(o.ended_by, os.tcgetpgrp(0) == os.getpgrp())"
    )
    assert on_a_terminal(source).finish() == "exit True\n"


def test_control_kill_0_kills_a_plain_owner(on_a_terminal):
    on_a_terminal('subprocess.run("kill 0", shell=True)').finish(returncode=-15)


def test_no_signal_is_ignored_or_blocked(owners):
    owners.run("""
        import signal, sys, proctree_native as pt
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        for number in signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGPIPE:
            assert pt.Scope().run(f"kill -{number:d} $$").returncode == -number, number
    """)


def test_the_terminal_is_the_commands_own(shell):
    check = """if 1:
        import os
        assert all(map(os.isatty, range(3))) and os.tcgetpgrp(0) == os.getpgrp() == os.getpid()
        assert os.getsid(0) == (os.getppid() if os.uname().sysname == "Linux" else os.getpid())
        os.write(os.open("/dev/tty", os.O_WRONLY), b"tty ")
        os.write(2, b"%d %d\\n" % tuple(os.get_terminal_size()))
    """
    outcome = shell.run(python(check), pty=True)
    assert (outcome.stdout, outcome.stderr, outcome.returncode) == ("tty 80 24\r\n", "", 0)


def test_nothing_is_lost_when_a_command_prints_and_exits_at_once(shell):
    for number in range(100):
        assert shell.run(["printf", str(number)], pty=True).stdout == str(number)
    assert shell.run(["seq", "20000"], pty=True).stdout.split() == [*map(str, range(1, 20001))]


def test_in_run_every_read_of_the_terminal_ends(shell):
    outcome = shell.run("cat; cat /dev/tty; cat; echo done", pty=True, input="one\ntwo", timeout=20)
    assert (outcome.ended_by, outcome.stdout) == ("exit", "one\r\ntwodone\r\n")
    assert shell.run([sys.executable, "-i"], pty=True, timeout=20).ended_by == "exit"


def test_a_prompt_can_be_answered_without_echo(shell):
    job = shell.start(python("import getpass; print(getpass.getpass('Word: ')[::-1])"), pty=True)
    job.read_until("Word: ")
    job.write("sécret\n")
    assert job.wait().stdout.split() == ["Word:", "tercés"]


def test_resize_is_signalled(shell):
    report = "lambda *_: os.write(1, b'%dx%d.' % tuple(os.get_terminal_size()))"
    source = f"import os, signal, time; signal.signal(signal.SIGWINCH, {report}); print('ready')"
    job = shell.start(python(f"{source}\nfor _ in range(600): time.sleep(0.1)"), pty=True)
    job.read_until("ready")
    job.resize(50, 132)
    job.read_until("132x50.")
    for size in (0, 80), (24, 70000), (-1, 80):
        with pytest.raises(ValueError, match="rows and cols"):
            job.resize(*size)


def test_interrupt_reaches_only_the_foreground_of_a_shell(shell, witness):
    job = shell.start(["bash", "--norc", "-i"], pty=True)
    job.write('sh "$WITNESS_PROGRAMS/nap.sh" back & sh "$WITNESS_PROGRAMS/nap.sh" front\n')
    back, front = witness.alive("back"), witness.alive("front")
    job.interrupt()
    wait_until(lambda: not front.is_running(), "the foreground command to end")
    job.write("echo status $?\n")
    job.read_until("status 130")
    assert back.is_running()
    job.stop(grace=0.2)
    assert_gone(back)


def test_interrupt_gets_past_input_that_is_never_read(scope, witness):
    job = scope.start(program("nap", "root"), pty=True)
    witness.alive("root")
    job.write("unread\n" * 100_000)
    assert job.read(PATIENCE).startswith("u")
    job.interrupt()
    assert job.wait(PATIENCE).returncode == -2


def test_close_stdin_ends_a_terminals_input(shell, witness):
    job = shell.start(program("saver", "root"), pty=True)
    job.write("state")
    assert not job.stop(close_stdin=True, grace=PATIENCE).attempted
    assert witness.notes("root.saved") == ["state"]
    assert job.wait().stdout == "state", "the input is echoed, and its end is not"
    with pytest.raises(BrokenPipeError):
        job.write("more")


def test_a_leftover_that_ignores_signals_is_kept_and_then_stopped(shell, witness):
    command = program("launcher", "root", "go", *program("stubborn", "kept"))
    job = shell.start(command, pty=True, grace=0.2)
    kept = witness.alive("kept")
    witness.tell("root.go")
    assert job.wait().left_running == (kept.pid,)
    shell.stop()
    assert_gone(kept)


def test_a_host_with_closed_standard_streams_can_use_both_kinds(owners, witness):
    owners.run("""
        import os, proctree_native as pt
        os.closerange(0, 3)
        with pt.Scope() as scope:
            for pty in False, True:
                outcome = scope.run("cat; echo b >&2", pty=pty, input="a\\n")
                words = (outcome.stdout + outcome.stderr).split()
                note("seen", words)
        os._exit(0)
    """)
    assert witness.notes("seen") == ["['a', 'b']"] * 2
