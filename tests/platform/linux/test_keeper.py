"""The Linux keeper: what it holds, and what happens when it is mistreated."""

import os
import signal
import subprocess
import warnings

import proctree_native as pt
import psutil
import pytest
from support import (
    FOREVER,
    PATIENCE,
    assert_gone,
    family,
    in_thread,
    is_running,
    open_descriptors,
    program,
    promptly,
    shell,
    wait_gone,
    wait_until,
)

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("no_leaks")]

# These commands signal their parent, which must never be the test run itself.
SHELL = {"shell": True, "containment": "tree"}


def keeper_of(witness, process):
    keeper = witness.record(psutil.Process(process.pid).ppid())
    assert keeper.ppid() == os.getpid()
    wait_until(lambda: keeper.name() == "proctree-keeper", "the keeper's name")
    process.tree.pids()  # Once it answers, it has finished setting itself up.
    return keeper


@pytest.fixture
def kept(witness):
    """A tree, and its keeper."""
    process = pt.Popen(family("stubborn"), grace=0.2)
    witness.alive("child")
    yield process, keeper_of(witness, process)
    process.stop(grace=0)


def test_the_root_is_not_the_owners_child(kept):
    process, _ = kept
    with pytest.raises(ChildProcessError):
        os.waitpid(process.pid, os.WNOHANG)


def test_it_shows_neither_the_command_nor_python(kept):
    name, *arguments = kept[1].cmdline()
    assert name == "proctree-keeper"
    assert not any("python" in word or "launcher" in word for word in arguments)


def test_it_leaves_the_owners_session_and_the_root_stays(kept):
    process, keeper = kept
    assert os.getsid(keeper.pid) == keeper.pid
    assert (os.getsid(process.pid), os.getpgid(process.pid)) == (os.getsid(0), os.getpgrp())


def test_it_holds_neither_the_owners_descriptors_nor_its_directory(witness, tmp_path):
    with open(tmp_path / "passed", "w") as passed, open(tmp_path / "other", "w") as other:
        os.set_inheritable(other.fileno(), True)
        options = {"stdout": pt.PIPE, "stderr": passed, "close_fds": False, "cwd": tmp_path}
        with pt.Popen(program("nap", "root"), **options) as process:
            keeper = keeper_of(witness, process)
            folder = f"/proc/{keeper.pid}/fd"
            held = [os.readlink(f"{folder}/{name}") for name in os.listdir(folder)]
            ours = [os.readlink(f"/proc/self/fd/{fd}") for fd, _ in open_descriptors()]
            directory = keeper.cwd()
            process.kill()
    assert directory == "/"
    assert [path for path in held if path in ours and not path.startswith("anon_inode:")] == []


def test_it_sleeps_when_nothing_happens(kept):
    _, keeper = kept
    wait_until(lambda: keeper.status() == psutil.STATUS_SLEEPING, "the keeper to sleep")
    before = keeper.num_ctx_switches().voluntary
    with pytest.raises(AssertionError):
        wait_gone(keeper, timeout=1)
    assert keeper.num_ctx_switches().voluntary == before


def test_it_blocks_every_signal_that_it_can(kept, witness):
    process, keeper = kept
    for number in set(range(1, signal.NSIG)) - {signal.SIGKILL, signal.SIGSTOP}:
        keeper.send_signal(number)
    assert witness.pid("child") in promptly(process.tree.pids)
    assert promptly(process.stop).clean


def test_every_process_getting_sigterm_gives_a_true_report(kept, witness):
    process, keeper = kept
    child = witness.alive("child")
    for each in (keeper, witness.alive("root"), child):
        each.terminate()
    assert process.wait(PATIENCE) == -signal.SIGTERM
    assert promptly(process.stop).clean
    assert_gone(child)


def test_a_command_that_terminates_its_parent_ends_as_usual():
    result = promptly(pt.run, "kill -TERM $PPID; exit 6", **SHELL)
    assert (result.returncode, result.report.clean) == (6, True)


@pytest.mark.parametrize("capture", [False, True])
def test_a_command_that_kills_its_parent_is_stopped_and_the_report_is_not_clean(witness, capture):
    command = f"{shell('nap', 'child')} & read go; kill -KILL $PPID; exec {shell('nap', 'root')}"
    gate, opener = os.pipe()
    with pytest.warns(pt.SurvivorWarning), open(gate) as stdin:
        run = in_thread(pt.run, command, **SHELL, stdin=stdin, capture_output=capture, grace=0.2)
        root = witness.alive("child").parent()
        os.close(opener)
        result = run.result(PATIENCE)
    assert not result.report.clean
    assert result.returncode != 0
    assert_gone(root)


def test_a_command_that_kills_its_parent_at_once_never_hangs_or_looks_clean(witness):
    for _ in range(30):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pt.SurvivorWarning)
            run = in_thread(pt.run, "kill -KILL $PPID; exec sleep 90", **SHELL, grace=0)
            error = run.exception(PATIENCE)
        assert isinstance(error, OSError) if error else not run.result().report.clean
    witness.assert_nothing_left()


def test_if_it_is_killed_the_owner_stops_what_it_still_can(kept, witness):
    process, keeper = kept
    root, child = witness.alive("root"), witness.alive("child")
    keeper.kill()
    wait_gone(keeper)
    report = promptly(process.stop)
    assert not report.clean
    assert_gone(root)
    assert not is_running(child) or child.pid in {entry.pid for entry in report.survivors}
    assert promptly(process.wait) != 0


def test_if_it_is_killed_during_a_grace_the_stop_still_ends(witness):
    process = pt.Popen(program("stubborn", "root"), grace=2)
    root, keeper = witness.alive("root"), keeper_of(witness, process)
    stop = in_thread(process.stop)
    witness.wait_for("root.signals")
    keeper.kill()
    assert not stop.result(PATIENCE).clean
    assert_gone(root)


@pytest.mark.parametrize("call", ["stop", "kill", "pids"])
def test_a_suspended_keeper_cannot_hang_a_call(kept, witness, call):
    process, keeper = kept
    child = witness.alive("child")
    keeper.suspend()
    wait_until(lambda: keeper.status() == psutil.STATUS_STOPPED, "the keeper to suspend")
    try:
        if call == "pids":
            assert child.pid in promptly(process.tree.pids)
        else:
            promptly(getattr(process, call))
            assert promptly(process.wait) < 0
            assert_gone(child)
    finally:
        witness.clean_up()


def test_a_command_that_suspends_its_parent_cannot_outlast_a_timeout(witness):
    command = f"kill -STOP $PPID; exec {shell('nap', 'root')}"
    run = in_thread(pt.run, command, **SHELL, timeout=1, grace=0.2)
    assert isinstance(run.exception(PATIENCE), subprocess.TimeoutExpired)
    witness.assert_nothing_left()


def test_a_command_that_suspends_its_parent_and_exits_cannot_hang_run(witness):
    assert promptly(pt.run, "kill -STOP $PPID; exit 6", **SHELL).returncode == 6


def test_a_suspended_owner_does_not_delay_the_leftovers_stop(owners, witness):
    owner = owners.start("""
        import proctree_native as pt
        pt.run(program("launcher", "root", "go", *program("nap", "child")), linger=0)
    """)
    child = witness.alive("child")
    owner.send_signal(signal.SIGSTOP)
    witness.tell("root.go")
    wait_gone(child)
    owners.clean_up()


def test_it_reaps_orphans_as_they_end(witness):
    command = f"for i in $(seq 50); do (true &); done; exec {shell('nap', 'root')}"
    with pt.Popen(command, **SHELL) as process:
        root, keeper = witness.alive("root"), keeper_of(witness, process)
        wait_until(lambda: keeper.children() == [root], "the orphans to be reaped")
        process.kill()


def test_a_released_keeper_stays_until_its_tree_is_empty_and_is_then_reaped(witness):
    process = pt.Popen(family("gated", root="go"), leftovers="release", linger=FOREVER)
    child, keeper = witness.alive("child"), keeper_of(witness, process)
    witness.tell("root.go")
    process.wait(PATIENCE)
    del process
    assert child.parent() == keeper
    witness.tell("child.go")
    wait_until(lambda: not keeper.is_running(), "the keeper to be reaped")


def test_each_tree_starts_from_the_owners_present_state(owners):
    """A pooled helper would hold the directory, limits and privileges of an earlier time."""
    output = owners.run("""
        import os, resource, proctree_native as pt
        pt.run(["true"])
        os.chdir("/usr")
        os.umask(0o027)
        os.putenv("LATER", "set")
        resource.setrlimit(resource.RLIMIT_NOFILE, (99, 99))
        pt.run("pwd; umask; echo $LATER; ulimit -n", shell=True)
    """)
    assert output.split() == ["/usr", "0027", "set", "99"]


@pytest.mark.root
def test_another_users_command_cannot_signal_its_keeper():
    result = pt.run("kill -0 $PPID", **SHELL, user=65534, capture_output=True)
    assert result.returncode == 1


def test_a_suspended_keeper_still_acts_on_the_owners_death(owners, witness):
    owner = owners.start("""
        import proctree_native as pt
        process = pt.Popen(program("nap", "root"))
        process.tree.pids()
        announce("owner")
        idle()
    """)
    root, _ = witness.alive("root"), witness.alive("owner")
    keeper = witness.record(root.ppid())
    keeper.suspend()
    wait_until(lambda: keeper.status() == psutil.STATUS_STOPPED, "the keeper to suspend")
    owner.kill()
    try:
        wait_gone(root)
    finally:
        owners.clean_up()


def test_an_owner_with_few_descriptors_to_give_it_still_gets_a_whole_stop(owners, witness):
    owner = owners.start("""
        import resource, proctree_native as pt
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))
        process = pt.Popen(program("breeder", "brood", "loop"))
        wait_for("go")
        report = process.stop(grace=0.1)
        assert report.clean and len(report.killed) >= 50
    """)
    witness.wait_for("brood.pid", lines=50)
    witness.tell("go")
    owner.finish()
    witness.assert_nothing_left()
