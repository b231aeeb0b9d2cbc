"""Promise 6: the host is left as it was, and may do as it likes."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import proctree_native as pt
import pytest
from support import assert_gone, is_running, python, wait_gone

STATE = """
import ctypes, json, os, signal
def state():
    prctl, subreaper = ctypes.CDLL(None).prctl, ctypes.c_int()
    prctl(37, ctypes.byref(subreaper), 0, 0, 0)
    status = dict(line.split(":", 1) for line in open("/proc/self/status"))
    libcs_own = 0b11 << 31  # glibc takes signals 32 and 33 when a thread is first made.
    return {
        **{key: int(status[key], 16) & ~libcs_own for key in ("SigBlk", "SigIgn", "SigCgt")},
        **{key: status[key] for key in ("Uid", "Gid", "Groups", "Umask")},
        "subreaper": subreaper.value,
        "dumpable": prctl(3, 0, 0, 0, 0),
        "name": open("/proc/self/comm").read(),
        "place": [os.getcwd(), os.getpgrp(), os.getsid(0)],
        "environment": dict(os.environ),
    }
def threads():
    return os.listdir("/proc/self/task")
"""


@pytest.mark.linux
def test_the_import_brings_no_handler_flag_thread_or_process(owners):
    owners.run(f"""{STATE}
import atexit, subprocess
before = state(), threads(), atexit._ncallbacks()
import proctree_native, proctree_native.subprocess
assert (state(), threads(), atexit._ncallbacks()) == before
assert os.times().children_user == 0
try:
    raise AssertionError(os.waitpid(-1, os.WNOHANG))
except ChildProcessError:
    pass
""")


@pytest.mark.linux
@pytest.mark.parametrize(
    "options",
    [
        "cwd='/', umask=0o77, start_new_session=True, env={}",
        "preexec_fn=os.setsid",
        "containment='group'",
        pytest.param("user=65534, group=65534, extra_groups=[7]", marks=pytest.mark.root),
        pytest.param("user=65534, containment='group'", marks=pytest.mark.root),
    ],
)
def test_a_spawn_changes_nothing_in_the_owner(owners, options):
    owners.run(f"""{STATE}
import proctree_native as pt
before = state()
assert pt.Popen(["/bin/sleep", "90"], {options}).stop().clean
assert state() == before, (state(), before)
""")


@pytest.mark.linux
def test_at_most_one_thread_is_started_and_it_takes_no_signal(owners):
    owners.run("""
        import os, signal, threading, proctree_native as pt
        for process in [pt.Popen(["sleep", "90"]) for _ in range(10)]:
            process.kill()
        pt.Popen(["true"])
        assert len(os.listdir("/proc/self/task")) <= 2 and threading.active_count() == 1
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)
        assert signal.sigwait([signal.SIGTERM]) == signal.SIGTERM
    """)


def test_it_works_from_many_threads_at_once(no_leaks):
    def echo(number):
        command = ["cat"] if os.name != "nt" else python("print(input(), end='')")
        return pt.run(command, input=str(number), capture_output=True, text=True).stdout

    count = 200 if os.name != "nt" else 16
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(echo, range(count))) == [str(n) for n in range(count)]


@pytest.mark.unix
@pytest.mark.parametrize(
    "habit",
    [
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
        "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())",
        "signal.signal(signal.SIGPIPE, signal.SIG_DFL)",
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)",
        "signal.signal(signal.SIGALRM, lambda *_: 0); signal.setitimer(0, 0.001, 0.001)",
        "os.closerange(0, 3)",
        "held = [os.dup(0) for _ in range(1100)]",
        "pt.run(['true']); os.closerange(3, 4096)",
        "pt.run(['true']); os.closerange(3, 4096); held = [os.dup(0) for _ in range(20)]",
        "os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')",
    ],
)
def test_it_works_whatever_the_host_has_done(owners, witness, habit):
    owner = owners.start(f"""
        import os, resource, signal, proctree_native as pt
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
        held = []
        {habit}
        result = pt.run("cat; exit 7", shell=True, input=b"in", capture_output=True, timeout=60)
        assert (result.returncode, result.stdout) == (7, b"in"), result
        process = pt.Popen(program("launcher", "r", "wait,session", *program("nap", "child")))
        wait_for("go")
        assert process.stop(grace=0.1).clean and process.tree.containment != "group"
        process.kill()
        for descriptor in held:
            assert os.path.sameopenfile(descriptor, 0)
        signal.setitimer(0, 0)
    """)
    try:
        child = witness.alive("child")
    finally:
        witness.tell("go")
        owner.finish()
    assert_gone(child)


@pytest.mark.unix
def test_a_handle_does_not_touch_descriptors_that_the_host_closed_and_reused(owners):
    owners.run("""
        import contextlib, gc, os, socket, proctree_native as pt
        process = pt.Popen(["sleep", "90"], grace=0)
        os.closerange(3, 4096)
        pairs = [socket.socketpair() for _ in range(10)]
        with contextlib.suppress(OSError, RuntimeError):
            process.kill()
            process.stop()
        del process
        gc.collect()
        for ours, theirs in pairs:
            for sender, receiver in ((ours, theirs), (theirs, ours)):
                sender.send(b"x")
                assert receiver.recv(100) == b"x"
    """)


@pytest.mark.unix
@pytest.mark.parametrize(
    "ending", ["sys.exit()", "os._exit(0)", "del process; gc.collect(); sys.exit()"]
)
def test_a_forked_copy_does_not_stop_the_owners_trees(owners, witness, ending):
    owner = owners.start(f"""
        import gc, os, sys, proctree_native as pt
        with pt.Popen(program("sleeper", "root"), grace=0, stop_on_drop=True) as process:
            if (pid := os.fork()) == 0:
                {ending}
            print(os.waitpid(pid, 0)[1], process.tree.wait(0.3))
            wait_for("go")
            assert process.stop().clean
    """)
    assert owner.stdout.readline() == "0 False\n"
    root = witness.alive("root")
    witness.tell("go")
    owner.finish()
    assert owner.errors == "" or sys.version_info >= (3, 12)  # Which warns of any thread.
    assert_gone(root)


@pytest.mark.unix
@pytest.mark.parametrize("level", ["auto", "group"])
def test_inherited_handles_raise_in_a_forked_copy(owners, level):
    calls = ["poll()", "wait()", "kill()", "terminate()", "send_signal(15)", "stop()"]
    calls += ["communicate()", "tree.pids()", "tree.signal(15)", "tree.wait(0)", "tree.release()"]
    output = owners.run(f"""
        import json, os, proctree_native as pt
        process = pt.Popen(["sleep", "90"], containment={level!r})
        if os.fork() == 0:
            raised = []
            for call in {calls}:
                try:
                    eval("process." + call)
                except RuntimeError as error:
                    raised += [call] * ("fork" in str(error))
            print(json.dumps(raised))
            os._exit(0)
        os.wait()
        assert process.poll() is None
    """)
    assert json.loads(output) == calls


@pytest.mark.unix
def test_a_forked_copy_owns_its_own_trees_and_only_those(owners, witness):
    owner = owners.start("""
        import os, proctree_native as pt
        first = pt.Popen(program("nap", "parents"))
        if os.fork() == 0:
            second = pt.Popen(program("nap", "copys"))
            announce("copy")
            wait_for("go")
        else:
            idle()
    """)
    parents, copys, copy = map(witness.alive, ["parents", "copys", "copy"])
    owner.kill()
    wait_gone(parents)
    assert is_running(copys)
    witness.tell("go")
    wait_gone(copy)
    assert_gone(copys)


@pytest.mark.unix
def test_a_fork_amid_other_threads_spawns_can_spawn_and_holds_nobody_up(owners):
    owners.run("""
        import os, signal, threading, proctree_native as pt
        done = threading.Event()
        def spawn():
            while not done.is_set():
                pt.run(["true"])
        threads = [threading.Thread(target=spawn, daemon=True) for _ in range(3)]
        for thread in threads:
            thread.start()
        copies, (gate, opener) = [], os.pipe()
        for _ in range(30):
            if (pid := os.fork()) == 0:
                signal.alarm(50)
                os.close(opener)
                code = pt.run(["true"]).returncode
                os.read(gate, 1)
                os._exit(code)
            copies.append(pid)
        done.set()
        for thread in threads:
            thread.join(30)
            assert not thread.is_alive(), "a spawn waits for a descriptor that a fork inherited"
        os.close(opener)
        assert [os.waitpid(pid, 0)[1] for pid in copies] == [0] * 30
    """)


@pytest.mark.unix
def test_the_keeper_is_usable_when_its_file_gets_its_old_number(owners):
    owners.run("""
        import os, proctree_native as pt
        for _ in range(3):
            os.closerange(3, 4096)
            with pt.Popen(["true"]) as process:
                assert process.tree.containment != "group", pt.capabilities()
    """)


@pytest.mark.unix
def test_other_threads_may_change_the_environment_during_a_spawn(owners):
    """Each new variable can move the C library's array, and each removal shifts it."""
    owners.run("""
        import os, sys, threading, proctree_native as pt

        def churn():
            names = [f"PASSING_{index}" for index in range(200)]
            while not done.is_set():
                for name in names:
                    os.putenv(name, "yes")
                for name in names:
                    os.unsetenv(name)

        os.putenv("STEADY", "yes")
        sys.setswitchinterval(1e-4)
        done = threading.Event()
        threading.Thread(target=churn, daemon=True).start()
        try:
            for _ in range(500):
                lines = pt.run(["/usr/bin/env"], stdout=pt.PIPE).stdout.splitlines()
                assert b"STEADY=yes" in lines
                passing = [int(it[8:-4]) for it in lines if it.startswith(b"PASSING_")]
                # At any one moment they have no gap, and none is there twice.
                assert not passing or passing == list(range(passing[0], passing[-1] + 1)), passing
        finally:
            done.set()
    """)


@pytest.mark.unix
def test_every_kind_of_change_to_the_environment_is_inherited(owners):
    owners.run("""
        import ctypes, os, subprocess, proctree_native as pt

        libc, own = ctypes.CDLL(None), ctypes.create_string_buffer(b"IN_PLACE=1")
        seen = set()
        for change in (
            lambda: os.putenv("NEW", "1"),
            lambda: os.putenv("NEW", "2"),
            lambda: libc.putenv(own),
            lambda: setattr(own, "value", b"IN_PLACE=2"),
            lambda: os.unsetenv("NEW"),
            getattr(libc, "clearenv", lambda: os.unsetenv("IN_PLACE")),
        ):
            change()
            ours = pt.run(["/usr/bin/env"], stdout=pt.PIPE).stdout
            standard = subprocess.check_output(["/usr/bin/env"])
            lines = [it for it in ours.splitlines() if not it.startswith(b"PROCTREE_NATIVE_TREE=")]
            assert lines == standard.splitlines()
            seen.add(standard)
        assert len(seen) == 6
    """)


@pytest.mark.unix
@pytest.mark.skipif(getattr(sys, "_is_gil_enabled", lambda: True)(), reason="needs no GIL")
@pytest.mark.parametrize("variables", [0, 3000])
def test_a_spawn_does_not_wait_for_a_thread_that_is_in_a_long_call(owners, variables):
    """That thread stays attached until the command has ended."""
    owners.run(f"""
        import ctypes, os, threading

        for index in range({variables}):
            os.putenv("SCATTERED_%d" % index, "yes")
        import proctree_native as pt

        (begun, begin), (ended, end) = os.pipe(), os.pipe()
        script = "echo >/dev/fd/%d; read it </dev/fd/%d" % (begin, ended)
        for it in (begin, ended):
            os.set_inheritable(it, True)
        threading.Thread(target=ctypes.PyDLL(None).system, args=[script.encode()]).start()
        os.read(begun, 1)
        assert pt.run(["true"]).returncode == 0
        os.write(end, b"\\n")
    """)
