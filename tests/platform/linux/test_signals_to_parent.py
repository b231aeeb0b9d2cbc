"""A drop-in's root can send SIGUSR1 and SIGUSR2 to the owner through its parent."""

import shutil

import pytest
from support import seccomp
from support.command_line import SCRIPT
from support.driving import each_way

SHIELD = {"RAY_RAYLET_PID": "1"}
HOSTS = pytest.mark.parametrize("env", [{}, SHIELD], ids=["plain", "shield"])

# The owner blocks these, so that each is there to be found, and no later than its tree's end.
PRELUDE = """
        import os, signal, subprocess, sys, proctree_native as pt
        from ways import WAYS
        BOTH = "kill -USR1 $PPID; kill -USR2 $PPID"
        WATCHED = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGTERM}
        signal.pthread_sigmask(signal.SIG_BLOCK, WATCHED)

        def expect(*wanted):
            for number in wanted:
                assert signal.sigtimedwait([number], 20), f"no {number!r}"
            assert not signal.sigpending() & WATCHED
"""


def test_control_a_child_reaches_its_parent(owners):
    owners.run(f"""{PRELUDE}
        subprocess.run(BOTH, shell=True)
        expect(signal.SIGUSR1, signal.SIGUSR2)
    """)


@each_way("drop-in")
@HOSTS
def test_signals_sent_at_once_reach_the_owner(owners, way, env):
    source = f"""{PRELUDE}
        for scope in [None, pt.Scope()] * 5:
            WAYS[sys.argv[1]].run(BOTH, scope=scope)
            expect(signal.SIGUSR1, signal.SIGUSR2)
    """
    owners.run(source, way.name, env=env)


@HOSTS
@pytest.mark.parametrize("refused", [(), ("subreaper",), ("pidfd", "clone3")], ids=str)
@pytest.mark.skipif(not seccomp.SUPPORTED, reason="no filter for this processor")
def test_a_server_says_that_it_is_ready_however_it_was_started(owners, witness, refused, env):
    shutil.copy(seccomp.__file__, witness.folder)
    source = f"""{PRELUDE}
        import seccomp
        seccomp.refuse(*{refused})
        server = "kill -USR1 $PPID; read line; kill -USR1 $PPID; read line"
        for options in dict(), dict(preexec_fn=os.getpid), dict(max_memory=1 << 30):
            with pt.Popen(server, shell=True, stdin=pt.PIPE, bufsize=0, **options) as process:
                for _ in range(2):
                    expect(signal.SIGUSR1)
                    process.stdin.write(b"go\\n")
    """
    owners.run(source, env=env)


def test_the_handler_has_run_when_run_returns(owners):
    owners.run("""
        import signal, proctree_native as pt
        seen = []
        signal.signal(signal.SIGUSR1, lambda *_: seen.append(1))
        for count in range(1, 101):
            pt.run("kill -USR1 $PPID", shell=True)
            assert len(seen) == count
    """)


@each_way("scope")
def test_a_scopes_command_cannot_signal_its_host(owners, way):
    source = f"""{PRELUDE}
        assert WAYS[sys.argv[1]].run(BOTH).returncode == 0
        expect()
    """
    owners.run(source, way.name)


@HOSTS
def test_no_other_sender_or_signal_gets_through(owners, env):
    source = f"""{PRELUDE}
        others = "(kill -USR1 $PPID); kill -HUP $PPID; kill -TERM $PPID; echo $PPID; read line"
        command = others + "; kill -USR2 $PPID; read line"
        with pt.Popen(command, shell=True, stdin=pt.PIPE, stdout=pt.PIPE, bufsize=0) as process:
            keeper = int(process.stdout.readline())
            with open(f"/proc/{{keeper}}/stat") as stat:
                parent = int(stat.read().split()[3])
            for ours in {{keeper, parent}} - {{os.getpid()}}:
                os.kill(ours, signal.SIGUSR1)
            process.stdin.write(b"go\\n")
            expect(signal.SIGUSR2)
    """
    owners.run(source, env=env)


def test_the_command_line_does_not_stop_a_server_that_says_it_is_ready(owners):
    command = "kill -USR1 $PPID; kill -USR2 $PPID; echo served"
    assert owners.run(SCRIPT, "run", "sh", "-c", command) == "served\n"
