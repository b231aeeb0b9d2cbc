"""The owner backs up a keeper that its command has suspended or killed."""

import time

import proctree_native as pt
import pytest
from support import Late, at_best, in_time, program, shell, wait_gone
from support.driving import each_way

pytestmark = [
    pytest.mark.linux,
    pytest.mark.filterwarnings("ignore::proctree_native.SurvivorWarning"),
]

# These commands signal their parent, which must never be the test run itself.
KEPT = {"containment": "tree"}


def suspender(name):
    """It notes when it has printed, and again if it still runs 0.7 s later."""
    note = f'echo >>"$WITNESS_DIR/{name}"'
    return f"sleep 0.1; kill -STOP $PPID; echo suspended; {note}; sleep 0.7; {note}; sleep 20"


def assert_stopped_between_its_notes(witness, name, output):
    witness.assert_nothing_left()
    if not witness.notes(name):
        raise Late("the command had not printed by its timeout")
    assert output == "suspended\n"
    if len(witness.notes(name)) > 1:
        raise Late("the command ran on")


@each_way("timeout")
def test_a_timeout_falls_on_time_though_the_keeper_is_suspended(way, witness):
    def attempt():
        name = next(names)
        ending = way.run(suspender(name), timeout=0.3, grace=0.1, stdout=pt.PIPE, **KEPT)
        assert ending.timed_out
        assert_stopped_between_its_notes(witness, name, ending.stdout.decode())

    names = iter("abcdefgh")
    at_best(attempt, tries=8)


def test_an_idle_timeout_does_too(witness):
    def attempt():
        name = next(names)
        with pt.Scope() as scope:
            outcome = scope.run(suspender(name), idle_timeout=0.3, grace=0.1, **KEPT)
        assert outcome.ended_by == "idle"
        assert_stopped_between_its_notes(witness, name, outcome.stdout)

    names = iter("abcdefgh")
    at_best(attempt, tries=8)


@each_way("start", "timeout")
def test_it_falls_though_nobody_waits(start, witness):
    command = f"sleep 0.1; kill -STOP $PPID; exec {shell('nap', 'root')}"
    job = start(command, timeout=0.5, grace=0.1, **KEPT)
    wait_gone(*witness.running())
    assert job.wait() < 0


@each_way("start")
def test_a_scopes_tree_is_stopped_within_a_second_of_its_keepers_death(start, witness):
    def attempt():
        name = next(names)
        with pt.Scope() as scope:
            process = start(program("nap", name), scope=scope, **KEPT)
            root = witness.alive(name)
            process.tree.pids()  # Once the keeper answers, it has finished setting itself up.
            root.parent().kill()
            killed = time.monotonic()
            wait_gone(root)
            in_time(time.monotonic() - killed, 1)

    names = iter("abcde")
    at_best(attempt, tries=5)


def test_a_bare_popen_starts_no_thread(owners):
    owners.run("""
        import os, proctree_native as pt
        process = pt.Popen(["sleep", "90"])
        assert process.poll() is None and len(os.listdir("/proc/self/task")) == 1
    """)
