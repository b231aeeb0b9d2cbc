"""Limits on a tree's memory, processes and CPU time, through every way to spawn."""

import math
import pickle
import shlex
import subprocess
import sys
import time

import proctree_native as pt
import pytest
from support import PATIENCE, assert_gone, is_running, program, wait_gone
from support.driving import each_way

MIB = 1 << 20
PIPES = {"stdout": pt.PIPE, "stderr": pt.PIPE}
NAMES = ["max_memory", "max_processes", "max_cpu_time"]


def launching(child, how="wait"):
    """A root that starts `child` in a session of its own."""
    return program("launcher", "root", f"{how},session", *child)


def loud_hog():
    code = "import sys, time; print('out', flush=True); print('err', file=sys.stderr, flush=True)"
    return [program("hog")[0], "-S", "-c", f"{code}; heap = b'x' * (200 << 20); time.sleep(60)"]


@each_way("start")
def test_a_descendant_that_outgrows_max_memory_is_killed_without_a_grace(start, witness):
    handle = start(launching(program("hog", "hog", 200, "go")), max_memory=100 * MIB, grace=600)
    tree = [witness.alive("root"), witness.alive("hog")]
    assert handle.tree.report is None
    witness.tell("go")
    assert handle.tree.wait(PATIENCE)
    assert_gone(*tree)
    report = handle.tree.report
    assert (report.limit, report.clean, report.terminated) == ("memory", True, ())
    assert handle.tree.usage().peak_memory > 100 * MIB


def test_the_same_descendant_runs_on_within_its_limits(witness):
    limits = {"max_memory": 300 * MIB, "max_processes": 2, "max_cpu_time": 60}
    with pt.Popen(launching(program("hog", "hog", 200)), **limits) as process:
        witness.wait_for("hog.full")
        assert not process.tree.wait(0.5)
        assert process.stop(grace=0).limit is None


@each_way("run", "drop-in")
def test_run_raises_with_the_output_so_far(way):
    command = loud_hog()
    with pytest.raises(pt.LimitExceeded, match="max_memory") as caught:
        way.run(command, max_memory=100 * MIB, **PIPES)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, subprocess.SubprocessError)
        assert (error.limit, error.cmd) == ("memory", command)
        assert (error.stdout.strip(), error.stderr.strip()) == (b"out", b"err")
        assert (error.report.limit, error.report.clean) == ("memory", True)
        assert str(error) == str(caught.value)


def test_a_limit_comes_before_check_and_keeps_the_text_mode():
    with pytest.raises(pt.LimitExceeded) as caught:
        pt.run(loud_hog(), max_memory=100 * MIB, check=True, text=True, capture_output=True)
    assert (caught.value.stdout, caught.value.stderr) == ("out\n", "err\n")


def test_patch_limits_another_librarys_run():
    with pt.patch(max_memory=100 * MIB):
        assert subprocess.run(loud_hog(), timeout=PATIENCE, **PIPES).returncode != 0


@pytest.mark.parametrize(
    ("command", "limit", "name"),
    [
        (program("hog", "hog", 200), {"max_memory": 100 * MIB}, "memory"),
        (launching(program("sleeper", "child")), {"max_processes": 1}, "processes"),
        (launching(program("burner", 40)), {"max_cpu_time": 0.5}, "cpu_time"),
    ],
    ids=NAMES,
)
def test_an_outcome_names_the_limit(witness, command, limit, name):
    with pt.Scope() as scope:
        outcome = scope.run(command, timeout=2 * PATIENCE, **limit)
        witness.assert_nothing_left()
    assert (outcome.ended_by, outcome.report.limit) == (name, name)
    assert (outcome.usage.memory, outcome.usage.processes) == (0, 0)
    assert (outcome.usage.peak_memory is not None) == (name == "memory")
    assert pickle.loads(pickle.dumps(outcome)) == outcome


@pytest.mark.unix
def test_a_scopes_default_limit_binds_its_shell_and_none_lifts_it(witness):
    hog = shlex.join(loud_hog())
    with pt.Scope(max_memory=100 * MIB) as scope:
        shell = scope.shell()
        assert shell.run(hog).ended_by == "memory"
        assert shell.run("echo next").stdout == "next\n"
        scope.start(program("hog", "free", 200), max_memory=None)
        witness.wait_for("free.full")


@pytest.mark.unix
def test_cpu_time_gets_an_ordinary_stop_and_raises_even_after_exit_0(witness):
    with pytest.raises(pt.LimitExceeded, match="max_cpu_time") as caught:
        pt.run(program("burner", 40), max_cpu_time=0.5, grace=PATIENCE)
    assert witness.notes("asked") == [""]
    assert (len(caught.value.report.terminated), caught.value.report.killed) == (1, ())


@pytest.mark.parametrize("leftovers", ["keep", "wait", "stop"])
def test_limits_bind_leftovers(witness, leftovers):
    command = launching(program("hog", "hog", 200, "go"), "exit")
    process = pt.Popen(command, max_memory=100 * MIB, leftovers=leftovers, linger=600)
    hog = witness.alive("hog")
    assert process.wait() == 0
    witness.tell("go")
    wait_gone(hog)
    assert process.tree.wait(PATIENCE)
    assert process.tree.report.limit == "memory"


def test_limits_do_not_bind_a_released_tree(witness):
    process = pt.Popen(program("hog", "hog", 200, "go"), max_memory=100 * MIB)
    hog = witness.alive("hog")
    process.tree.release()
    witness.tell("go")
    witness.wait_for("hog.full")
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.4)
    assert is_running(hog)


@pytest.mark.unix
def test_a_hog_cuts_the_grace_of_another_stop_short(witness):
    hog = program("hog", "hog", 200, "tidy.signals")
    script = 'trap \'echo >"$WITNESS_DIR/tidy.signals"\' TERM; "$@" & wait; wait'
    with pt.Scope() as scope:
        job = scope.start(["sh", "-c", script, "sh", *hog], max_memory=100 * MIB)
        alive, began = witness.alive("hog"), time.monotonic()
        report = job.stop(grace=600)
        assert time.monotonic() - began < PATIENCE
        assert_gone(alive)
        assert (job.wait().ended_by, report.limit) == ("stop", None)


def test_limits_hold_while_the_owner_holds_the_gil(owners, witness):
    owners.start(
        """
        import ctypes, os, proctree_native as pt
        process = pt.Popen(program("hog", "hog", 200, "go"), max_memory=100 << 20)
        note("blocked")
        if os.name == "nt":
            ctypes.PyDLL("kernel32").Sleep(80_000)
        else:
            ctypes.PyDLL(None).sleep(80)
        """
    )
    hog = witness.alive("hog")
    witness.wait_for("blocked")
    witness.tell("go")
    wait_gone(hog)


@pytest.mark.parametrize("max_memory", [None, math.inf])
def test_usage_gives_the_size_now_and_a_peak_only_when_watching(witness, max_memory):
    with pt.Scope() as scope:
        job = scope.start(launching(program("hog", "hog", 100)), max_memory=max_memory)
        witness.wait_for("hog.full")
        usage = job.tree.usage()
        assert usage.processes == 2
        assert 100 * MIB < usage.memory < 140 * MIB
        job.stop(grace=0)
        final = job.wait().usage
    assert final == job.tree.usage()
    if max_memory is None:
        assert (usage.peak_memory, final.peak_memory) == (None, None)
    else:
        assert usage.memory <= usage.peak_memory <= final.peak_memory < 140 * MIB


def test_a_peak_is_seen_with_nobody_asking():
    code = "import time; heap = b'x' * (100 << 20); time.sleep(1); del heap; time.sleep(0.1)"
    with pt.Scope() as scope:
        outcome = scope.run([sys.executable, "-S", "-c", code], max_memory=math.inf)
    assert outcome.ended_by == "exit"
    assert 100 * MIB < outcome.usage.peak_memory < 140 * MIB


@pytest.mark.parametrize("by", ["root", "child"])
def test_so_is_a_short_one_in_a_tree_that_seemed_idle(by):
    """Windows charges no processor time for work between two clock ticks."""
    code = "import time; heap = b'x' * (100 << 20); time.sleep(0.5); del heap"
    if by == "child":
        code = f"subprocess.run([sys.executable, '-S', '-c', {code!r}])"
    command = [sys.executable, "-S", "-c", f"import subprocess, sys, time; time.sleep(0.2); {code}"]
    with pt.Scope() as scope:
        assert scope.run(command, max_memory=math.inf).usage.peak_memory > 100 * MIB


def test_an_outcome_with_leftovers_has_the_usage_so_far(witness):
    with pt.Scope() as scope:
        outcome = scope.run(launching(program("sleeper", "child"), "exit"), max_memory=math.inf)
        assert (outcome.usage.processes, outcome.usage.memory) == (1, None)
        assert outcome.usage.user + outcome.usage.system > 0
        assert outcome.usage.peak_memory is not None
        witness.alive("child")


@each_way()
def test_a_bad_limit_raises_before_the_start(way, witness):
    bad = [(0, ValueError), (-1, ValueError), (math.nan, ValueError)]
    bad += [("2G", TypeError), ([1], TypeError)]
    for name in NAMES:
        for value, error in bad:
            with pytest.raises(error, match=name):
                way.run(program("sleeper", "root"), **{name: value})
    with pytest.raises(ValueError, match="max_processes"):
        way.run(program("sleeper", "root"), max_processes=2.5)
    assert not witness.running()


@pytest.mark.parametrize("value", [None, math.inf, 10**30, 1.5e9])
def test_a_limit_may_be_any_large_number(value):
    assert pt.run("exit 3", shell=True, **dict.fromkeys(NAMES, value)).returncode == 3


@pytest.mark.unix
@each_way()
def test_the_group_level_refuses_limits(way, witness):
    for name in NAMES:
        with pytest.raises(pt.ContainmentError, match="nothing was started"):
            way.run(program("sleeper", "root"), containment="group", **{name: 1 << 30})
    assert not witness.running()
