"""`containment="group"`: the root is the owner's own child, and leads a process group."""

import os
import shutil
import signal
import subprocess
import time

import proctree_native as pt
import pytest
from support import (
    FOREVER,
    PATIENCE,
    assert_gone,
    family,
    in_thread,
    is_running,
    outlasting_start,
    pids,
    program,
    promptly,
    python,
    seccomp,
    wait_gone,
)

pytestmark = [
    pytest.mark.unix,
    pytest.mark.usefixtures("no_leaks"),
    pytest.mark.filterwarnings("error::proctree_native.ContainmentWarning"),
]


def in_one_group(child="sleeper", root="wait"):
    return program("launcher", "root", root, *program(child, "child"))


def start(command, **options):
    return pt.Popen(command, containment="group", **options)


@pytest.mark.parametrize("options", [{}, {"start_new_session": True}], ids=str)
def test_the_root_is_a_direct_child_and_a_leader_and_the_level_is_reported(witness, options):
    with start(program("sleeper", "root"), **options) as process:
        root = witness.alive("root")
        assert (root.ppid(), os.getpgid(root.pid)) == (os.getpid(), root.pid)
        assert (process.tree.containment, process.tree.owner_death) == ("group", False)
        assert process.stop().method == "group"


def test_a_stop_empties_the_group(witness):
    process = start(in_one_group("stubborn"), grace=1)
    child = witness.alive("child")
    assert sorted(process.tree.pids()) == sorted([process.pid, child.pid])
    report = process.stop()
    assert_gone(child)
    assert (pids(report.terminated), pids(report.killed)) == ({process.pid}, {child.pid})
    assert (report.clean, witness.notes("child.signals")) == (True, ["SIGTERM"])


def test_the_grace_ends_as_soon_as_the_group_is_empty(witness):
    process = start(in_one_group("tidy"), grace=FOREVER)
    witness.alive("child")
    assert promptly(process.stop).clean
    assert witness.notes("child.cleaned")


def test_a_timeout_empties_the_group(witness):
    def attempt(timeout):
        with pytest.raises(subprocess.TimeoutExpired):
            pt.run(in_one_group(), containment="group", timeout=timeout, capture_output=True)

    outlasting_start(witness, attempt)
    witness.assert_nothing_left()


def test_leftovers_are_stopped_with_no_further_call(witness):
    process = start(in_one_group("stubborn", root="go"), linger=0.1, grace=0.1)
    child = witness.alive("child")
    witness.tell("root.go")
    wait_gone(child)
    assert process.wait(PATIENCE) == 0


@pytest.mark.skipif(not seccomp.SUPPORTED, reason="no filter for this system")
@pytest.mark.parametrize("refused", ["pidfd_send_signal", "pidfd=EPERM"])
def test_leftovers_are_stopped_though_pidfds_are_refused_once_the_root_is_gone(
    owners, witness, refused
):
    shutil.copy(seccomp.__file__, witness.folder)
    source = """
        import sys, seccomp, proctree_native as pt
        with pt.Scope(containment="group", leftovers="keep") as scope:
            scope.run(sys.argv[2:])
            wait_for("owner.go")
            seccomp.refuse(sys.argv[1])
            assert scope.stop().clean
    """
    owner = owners.start(source, refused, *in_one_group(root="go"))
    child = witness.alive("child")
    witness.tell("root.go")
    witness.tell("owner.go")
    owner.finish()
    assert_gone(child)


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="needs os.waitid")
def test_the_host_can_wait_for_the_root_itself():
    process = start(python("import sys; sys.stdin.read(); sys.exit(5)"), stdin=pt.PIPE)
    waiting = in_thread(os.waitid, os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert not process.tree.wait(0.1)
    process.stdin.close()
    assert waiting.result(PATIENCE).si_status == 5
    assert process.wait(PATIENCE) == 5


def test_os_waitpid_gives_the_roots_status_however_late(witness):
    process = start(program("gated", "root", 5))
    root = witness.alive("root")
    witness.tell("root.go")
    wait_gone(root)
    time.sleep(0.3)  # Time for a background reaper, if there were one, to take the status.
    assert os.waitstatus_to_exitcode(os.waitpid(process.pid, 0)[1]) == 5
    assert promptly(process.stop).clean


def test_it_gives_up_promise_1(witness):
    with start(family(), stdout=pt.DEVNULL) as process:
        child = witness.alive("child")
        process.stop(grace=0)
    assert is_running(child)


def test_it_gives_up_promise_3_but_not_at_a_normal_exit(owners, witness):
    source = """
        import sys, proctree_native as pt
        pt.Popen(program("nap", sys.argv[1]), containment="group", stdout=pt.DEVNULL)
        wait_for(sys.argv[1] + ".go")
    """
    killed, exiting = owners.start(source, "orphan"), owners.start(source, "stopped")
    orphan, stopped = witness.alive("orphan"), witness.alive("stopped")
    killed.kill()
    witness.tell("stopped.go")
    assert (killed.wait(), exiting.wait(PATIENCE)) == (-signal.SIGKILL, 0)
    assert_gone(stopped)
    assert is_running(orphan)
    owners.clean_up()


def test_a_root_that_leaves_its_group_is_still_stopped(witness):
    source = """if True:
        import os, time
        os.setpgid(0, os.getpgid(os.getppid()))
        print(flush=True)
        time.sleep(90)
    """
    with start(python(source), stdout=pt.PIPE, grace=FOREVER) as process:
        process.stdout.readline()
        root = witness.record(process.pid)
        assert promptly(process.stop).clean
        assert_gone(root)


@pytest.mark.linux
def test_tree_is_given_where_it_can_be():
    with pt.Popen(["true"], containment="tree") as process:
        assert process.tree.containment == "tree"
