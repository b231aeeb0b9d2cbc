"""A stop that the caller did not ask for is announced once, and the logger has every stop."""

import logging
import subprocess
import sys
import textwrap
import warnings

import proctree_native as pt
import pytest
from support import FOREVER, PATIENCE, assert_gone, family, program, shell, wait_gone, wait_until
from support.driving import each_way


@pytest.fixture
def caught():
    with warnings.catch_warnings(record=True) as found:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", pt.LeftoverWarning)
        yield found


def leaving_a_child(start, witness, **options):
    process = start(family(root="go"), **options)
    child = witness.alive("child")
    witness.tell("root.go")
    return process, child


@each_way("process")
def test_after_wait_has_returned_the_next_call_tells(start, witness, caught):
    process, child = leaving_a_child(start, witness, linger=0.05)
    assert process.wait() == 0
    wait_gone(child)
    wait_until(lambda: pt.Scope() and caught, "the warning")
    process.leave()
    (warning,) = caught
    assert f"pid {child.pid}" in str(warning.message)


@each_way("process")
def test_so_it_does_for_a_process_that_nobody_asks_about(start, witness, caught):
    _, child = leaving_a_child(start, witness, linger=0)
    wait_gone(child)
    wait_until(lambda: pt.capabilities() and caught, "the warning")
    assert len(caught) == 1


@pytest.mark.unix
@each_way("process", "output")
def test_communicate_tells_when_it_has_waited_for_the_stop(start, caught):
    process = start("sleep 60 & echo out", stdout=pt.PIPE, linger=0)
    assert process.communicate()[0] == b"out\n"
    assert process.tree.wait(FOREVER)
    (warning,) = caught
    assert "the command 'sleep 60 & echo out' succeeded" in str(warning.message)


@pytest.mark.parametrize(("options", "count"), [({}, 1), ({"leftovers": "stop"}, 0)])
def test_map_tells_unless_the_stop_was_asked_for(witness, caught, options, count):
    with pt.Scope() as scope:
        (outcome,) = scope.map([family(root="exit")], linger=0, **options)
    assert outcome.report.attempted
    assert len(caught) == count


@each_way("process")
def test_a_stop_of_the_callers_own_during_the_linger_is_not_told(start, witness, caught):
    process, child = leaving_a_child(start, witness, linger=FOREVER)
    assert process.wait() == 0
    process.stop()
    assert_gone(child)
    assert caught == []


AT_EXIT = """
    import subprocess, sys, proctree_native as pt
    with pt.patch(linger=float(sys.argv[1])):
        process = subprocess.Popen("sleep 60 & echo $!; exit " + sys.argv[2], shell=True)
        process.wait()
"""


@pytest.mark.unix
@pytest.mark.parametrize("linger", [0, 60])
@pytest.mark.parametrize(("code", "count"), [(0, 1), (3, 0)])
def test_the_programs_exit_tells_what_no_call_has(linger, code, count):
    script = textwrap.dedent(AT_EXIT)
    command = [sys.executable, "-c", script, str(linger), str(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.stderr.count("LeftoverWarning: ") == count
    assert done.stderr.count(f"(pid {int(done.stdout)})") == count


@pytest.mark.linux
def test_no_thread_is_started_for_it(owners):
    script = """
        import os, time, warnings, proctree_native as pt
        with warnings.catch_warnings(record=True) as caught:
            process = pt.Popen("sleep 60 & read _; :", shell=True, linger=0, stdin=pt.PIPE)
            process.stdin.close()
            deadline = time.monotonic() + 30
            while pt.capabilities() and not caught and time.monotonic() < deadline:
                time.sleep(0.01)
        print(len(caught), len(os.listdir("/proc/self/task")), process.wait())
    """
    assert owners.run(script).split() == ["1", "1", "0"]


def about_to_leave(witness, *names):
    """Commands that each leave a process when their input ends."""
    commands = [f"{shell('nap', it)} & read _; :" for it in names]
    processes = [pt.Popen(it, shell=True, stdin=pt.PIPE, linger=0) for it in commands]
    return processes, [witness.alive(it) for it in names]


def end(processes, leftovers):
    for process, leftover in zip(processes, leftovers, strict=True):
        process.stdin.close()
        wait_gone(leftover)


@pytest.mark.unix
@pytest.mark.filterwarnings("error::proctree_native.LeftoverWarning")
def test_as_errors_they_come_one_at_a_time_and_replace_no_other(witness):
    started = about_to_leave(witness, "one", "two")
    with pytest.raises(KeyError), pt.Popen(program("sleeper", "root")):
        end(*started)
        raise KeyError
    for _ in range(2):
        with pytest.raises(pt.LeftoverWarning):
            wait_until(lambda: not pt.capabilities(), "a warning")
    assert [it.wait() for it in started[0]] == [0, 0]


def stops(caplog):
    return [
        it.split(": ")[0].split(" ", 3)[3] for it in caplog.messages if it.startswith("stopped")
    ]


@each_way("timeout")
def test_the_logger_has_a_timeout(way, witness, caught, caplog):
    with caplog.at_level(logging.DEBUG, "proctree_native"):
        assert way.run(program("sleeper", "root"), timeout=0.1).timed_out
    assert stops(caplog) == ["(timeout)"]
    assert caplog.messages[-1].startswith("stopped")


@each_way()
def test_the_logger_has_a_stop_of_leftovers_once(way, witness, caught, caplog):
    with caplog.at_level(logging.DEBUG, "proctree_native"):
        assert way.run(family(root="exit"), leftovers="stop", linger=0).report.attempted
        pt.capabilities()
    assert stops(caplog) == ["(leftovers)"]
