"""A library may treat the root as its own child. Each test holds for a real child too."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import proctree_native as pt
import pytest
from support import PATIENCE, in_thread, is_running, program, python, seccomp, wait_gone, wait_until

pytestmark = pytest.mark.unix
needs_waitid = pytest.mark.skipif(not hasattr(os, "waitid"), reason="needs os.waitid")
PATCHES = {
    "patched": pt.patch,
    "group": lambda: pt.patch(containment="group"),
    "real child": contextlib.nullcontext,
}


@pytest.fixture(params=PATCHES)
def spawn(request, witness):
    """Starts a root that exits with 7 when told to. The block is left before the test goes on."""
    started = []

    def spawn(**options):
        with PATCHES[request.param]():
            started.append(subprocess.Popen(program("gated", "root", 7), **options))
        witness.alive("root")
        return started[-1]

    yield spawn
    for process in started:
        process.kill()
        process.wait()


def let_exit(witness):
    """Have the root exit, without waiting for it as a parent would."""
    root = witness.alive("root")
    witness.tell("root.go")
    wait_gone(root)


def test_waitpid_gives_the_status_once(spawn, witness):
    pid = spawn().pid
    assert os.waitpid(pid, os.WNOHANG) == (0, 0)
    waiter = in_thread(os.waitpid, pid, 0)
    witness.tell("root.go")
    assert waiter.result(PATIENCE) == (pid, 7 << 8)
    with pytest.raises(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)


def test_waitpid_gives_the_signal(spawn):
    pid = spawn().pid
    os.kill(pid, signal.SIGUSR1)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGUSR1


def test_wait4_gives_the_status_once(spawn, witness):
    pid = spawn().pid
    assert os.wait4(pid, os.WNOHANG)[:2] == (0, 0)
    waiter = in_thread(os.wait4, pid=pid, options=0)
    witness.tell("root.go")
    found, status, usage = waiter.result(PATIENCE)
    assert (found, status) == (pid, 7 << 8)
    assert usage.ru_utime + usage.ru_stime > 0
    for wait in (os.wait4, os.waitpid):
        with pytest.raises(ChildProcessError):
            wait(pid, os.WNOHANG)


# Its orphan does more of everything, and is no part of its figures.
WORKER = """
import os, resource, time

def work(size, seconds):
    block = b"x" * (size << 20)
    while time.process_time() < seconds:
        pass

done, held = os.pipe()
if (child := os.fork()) == 0:
    if os.fork() == 0:
        work(300, 1)
    os._exit(0)
os.waitpid(child, 0)
os.close(held)
os.read(done, 1)
work(100, 0.2)
for _ in range(50):
    time.sleep(0.001)
print(*resource.getrusage(resource.RUSAGE_SELF), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize(
    "level", ["real child", "auto", "group", pytest.param("tracked", marks=pytest.mark.linux)]
)
def test_wait4_gives_the_root_s_own_usage(owners, level):
    script = """
        import os, subprocess, sys
        import proctree_native as pt

        level, *command = sys.argv[1:]
        if level != "real child":
            pt.patch(containment="group" if level == "group" else "auto").__enter__()
        process = subprocess.Popen(command)
        if level != "real child":
            assert level in ("auto", process.tree.containment)
            process.tree.wait()
        print(*os.wait4(process.pid, 0)[2])
    """
    import resource

    wrapper = seccomp.command(["subreaper"], []) if level == "tracked" else []
    lines = owners.run(script, level, *python(WORKER), wrapper=wrapper).splitlines()
    own, told = (resource.struct_rusage([*map(float, line.split())]) for line in lines)
    assert 0.19 < told.ru_utime + told.ru_stime < own.ru_utime + own.ru_stime + 0.5
    if sys.platform == "linux":
        assert 100 << 10 < told.ru_maxrss < 200 << 10
        assert own.ru_minflt <= told.ru_minflt < own.ru_minflt + 2000
        assert 25 < own.ru_nvcsw <= told.ru_nvcsw < own.ru_nvcsw + 50
        assert all(after >= before for before, after in zip(own[3:], told[3:], strict=True))


@pytest.mark.linux
def test_the_status_tells_of_a_core_dump(spawn, tmp_path):
    import resource

    if re.match("[|/@]", Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip("the core would go to the machine's own store")
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("core dumps are limited")
    pid = spawn(cwd=tmp_path).pid
    resource.prlimit(pid, resource.RLIMIT_CORE, (64 << 20, 64 << 20))
    os.kill(pid, signal.SIGABRT)
    assert os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT).si_code == os.CLD_DUMPED
    status = os.wait4(pid, 0)[1]
    assert (os.WTERMSIG(status), os.WCOREDUMP(status)) == (signal.SIGABRT, True)


def test_only_one_of_many_waiters_gets_the_status(spawn, witness):
    pid = spawn().pid
    waiters = [in_thread(os.waitpid, pid, 0) for _ in range(4)]
    witness.tell("root.go")
    errors = [waiter.exception(PATIENCE) for waiter in waiters]
    assert sorted(type(error).__name__ for error in errors) == [
        *["ChildProcessError"] * 3,
        "NoneType",
    ]


def test_popen_s_own_wait_takes_the_status(spawn, witness):
    process = spawn()
    witness.tell("root.go")
    assert process.wait() == 7
    with pytest.raises(ChildProcessError):
        os.waitpid(process.pid, os.WNOHANG)


@needs_waitid
def test_waitid_can_look_without_taking(spawn, witness):
    pid = spawn().pid
    assert os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    witness.tell("root.go")
    for options in (os.WNOWAIT, os.WNOWAIT | os.WNOHANG, 0):
        result = os.waitid(os.P_PID, pid, os.WEXITED | options)
        assert (result.si_pid, *result[2:]) == (pid, signal.SIGCHLD, 7, os.CLD_EXITED)
        assert result.si_uid == os.getuid() or sys.platform == "darwin"  # XNU leaves it at 0.
    with pytest.raises(ChildProcessError):
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG)


@needs_waitid
def test_waitid_gives_the_signal(spawn):
    pid = spawn().pid
    os.kill(pid, signal.SIGKILL)
    result = os.waitid(os.P_PID, pid, os.WEXITED)
    assert (result.si_code, result.si_status) == (os.CLD_KILLED, signal.SIGKILL)


@pytest.mark.linux
def test_bad_arguments_get_the_usual_errors(spawn):
    pid = spawn().pid
    with pytest.raises(OSError, match="Invalid argument"):
        os.waitid(os.P_PID, pid, os.WNOHANG)
    with pytest.raises(OSError, match="Invalid argument"):
        os.waitpid(pid, os.WNOWAIT)
    with pytest.raises(TypeError):
        os.waitpid(float(pid), 0)
    with pytest.raises(TypeError):
        os.waitpid([pid], 0)
    with pytest.raises(ChildProcessError):
        os.waitpid(os.getpid(), 0)


def test_a_signal_handler_can_interrupt_the_wait(spawn):
    pid = spawn().pid

    def interrupt(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with pytest.raises(TimeoutError):
            sender = subprocess.Popen(f"sleep 0.3; kill -USR1 {os.getpid()}", shell=True)
            os.waitpid(pid, 0)
    finally:
        sender.wait()
        signal.signal(signal.SIGUSR1, previous)
    assert os.waitpid(pid, os.WNOHANG) == (0, 0)


@pytest.mark.linux
@pytest.mark.parametrize(
    "options", [{"start_new_session": True}, {"preexec_fn": lambda: os.setpgid(0, 0)}]
)
def test_the_usual_group_kill_works_on_a_root_that_has_exited(options, spawn, witness):
    process = spawn(**options)
    let_exit(witness)
    assert os.getpgid(process.pid) == process.pid
    os.killpg(process.pid, signal.SIGTERM)
    os.kill(-process.pid, 0)
    os.kill(process.pid, signal.SIGTERM)
    assert process.wait() == 7


def test_a_root_is_unknown_once_it_has_been_waited_for(witness):
    with pt.patch():
        process = subprocess.Popen(["true"], start_new_session=True)
        process.wait()
        for call in (os.getpgid, lambda pid: os.kill(pid, 0), lambda pid: os.killpg(pid, 0)):
            with pytest.raises(ProcessLookupError):
                call(process.pid)


def test_the_owner_s_group_is_never_given_for_a_root_that_has_exited(witness):
    """The root may have left that group since, and the caller may be about to kill it."""
    with pt.patch(), subprocess.Popen(program("gated", "root")) as process:
        let_exit(witness)
        with contextlib.suppress(ProcessLookupError):
            wait_until(lambda: os.getpgid(process.pid) is None, "the keeper to reap the root")
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_waitpid_needs_no_handle(witness):
    with pt.patch():
        pid = subprocess.Popen(program("gated", "root", 7)).pid
    let_exit(witness)
    assert os.waitpid(pid, 0) == (pid, 7 << 8)


def test_real_children_are_waited_for_as_before():
    with pt.patch(), subprocess.Popen(["cat"], stdin=subprocess.PIPE):
        pid = os.posix_spawn("/bin/sh", ["sh", "-c", "exit 3"], {})
        assert os.waitpid(pid, 0) == (pid, 3 << 8)


@needs_waitid
def test_an_async_root_is_a_child_until_the_loop_has_its_status(witness, is_unhooked):
    async def main():
        with pt.patch():
            process = await asyncio.create_subprocess_exec(*program("gated", "root", 7))
        root = await asyncio.to_thread(witness.alive, "root")
        assert os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
        assert is_running(root)
        witness.tell("root.go")
        assert await process.wait() == 7
        with pytest.raises(ChildProcessError):
            os.waitpid(process.pid, os.WNOHANG)
        assert is_unhooked()

    asyncio.run(main())


@pytest.mark.linux
def test_trio_waits_without_blocking_where_there_is_no_pidfd(owners):
    """It then calls the `waitid` that it imported by name, before the patch."""
    output = owners.run("""
        import trio, trio._subprocess
        import proctree_native as pt

        trio._subprocess.can_try_pidfd_open = False

        async def main():
            process = await trio.lowlevel.open_process(program("gated", "root", 7))
            with trio.move_on_after(0.5):
                await process.wait()
            note("root.go")
            print(await process.wait())

        with pt.patch():
            trio.run(main)
    """)
    assert output.split() == ["root", "7"]


@pytest.mark.linux
@pytest.mark.root
def test_a_newcomer_with_the_root_s_pid_is_waited_for_itself(owners):
    isolate = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*isolate, sys.executable, "-V"], capture_output=True).returncode:
        pytest.skip("cannot make a pid namespace")
    script = """
        import os, subprocess, time
        import proctree_native as pt

        with pt.patch():
            process = subprocess.Popen("exit 7", shell=True)
        process.tree.wait()
        with open("/proc/sys/kernel/ns_last_pid", "w") as last:
            last.write(str(process.pid - 1))
        newcomer = os.posix_spawn("/bin/sh", ["sh", "-c", "sleep 0.2; exit 3"], {})
        print(newcomer == process.pid, os.waitpid(newcomer, 0)[1] >> 8, process.wait())
    """
    assert owners.run(script, wrapper=isolate).split() == ["True", "3", "7"]
