"""What becomes of the processes that still run when the root has exited."""

import gc
import os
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
    pids,
    program,
    promptly,
    python,
    shell,
    wait_gone,
    wait_until,
    ways,
)
from support.driving import each_way
from support.loops import eventually

pytestmark = pytest.mark.filterwarnings("error::proctree_native.LeftoverWarning")


def leave(witness, way, *child, **options):
    """Run a root that exits once its child is seen alive. Return the `Future`, and that child."""
    future = in_thread(way.run, family(*child, root="go"), **options)
    leftover = witness.alive("child")
    witness.tell("root.go")
    return future, leftover


@pytest.mark.parametrize("name", ["run", "Popen"])
def test_the_default_gives_them_a_second(witness, name):
    with pytest.warns(pt.LeftoverWarning):
        future = in_thread(ways.WAYS[name].run, family(root="go"))
        child = witness.alive("child")
        began = time.monotonic()
        witness.tell("root.go")
        future.result(PATIENCE)
    assert time.monotonic() - began >= 1
    assert_gone(child)


@each_way("drop-in")
def test_the_default_stops_them_and_names_them_at_the_callers_line(way, witness):
    with pytest.warns(pt.LeftoverWarning) as caught:
        future, child = leave(witness, way, linger=0.02)
        report = future.result(PATIENCE).report
    assert_gone(child)
    witness.assert_nothing_left()
    (entry,) = report.terminated + report.killed
    (warning,) = caught
    assert entry.pid == child.pid
    assert entry.name in str(warning.message)
    assert warning.filename == ways.__file__


@each_way()
def test_a_given_stop_does_not_warn(way, witness):
    future, child = leave(witness, way, leftovers="stop", linger=0)
    ending = future.result(PATIENCE)
    assert_gone(child)
    assert (ending.returncode, ending.timed_out, ending.report.attempted) == (0, False, True)
    assert pids(ending.report.terminated + ending.report.killed) == {child.pid}


@each_way("drop-in")
@pytest.mark.unix
def test_there_is_no_warning_after_a_failure(way, witness):
    result = way.run(f"{shell('nap', 'child')} & exit 3", linger=0)
    assert (result.returncode, result.report.attempted) == (3, True)


@pytest.mark.unix
@each_way("process")
def test_there_is_no_warning_for_what_the_caller_stopped(start, witness):
    process = start(program("tidy", "root"), grace=FOREVER)
    witness.alive("root")
    process.stop()
    process.leave()
    assert process.returncode == 0


@each_way("drop-in")
def test_a_warning_that_is_an_error_still_leaves_nothing(way, witness, no_leaks):
    with pytest.raises(pt.LeftoverWarning):
        way.run(family(root="exit"), linger=0, stdout=pt.PIPE)
    witness.assert_nothing_left()


@each_way()
def test_a_leftover_may_finish_by_itself_within_linger(way, witness):
    future, child = leave(witness, way, "gated", leftovers="stop", linger=FOREVER)
    witness.pid("root")
    assert is_running(child)
    assert not future.done()
    witness.tell("child.go")
    report = future.result(PATIENCE).report
    assert (report.clean, report.attempted) == (True, False)


@pytest.mark.unix
def test_process_substitution_is_not_cut_off(tmp_path):
    for round_ in range(30):
        log = tmp_path / f"{round_}.log"
        pt.run(["bash", "-c", 'echo kept > >(cat > "$0")', log], linger=FOREVER)
        assert log.read_text() == "kept\n"


@each_way()
def test_an_empty_tree_waits_for_nothing(way):
    ending = promptly(way.run, "exit 0", leftovers="stop", linger=FOREVER, grace=FOREVER)
    assert (ending.returncode, ending.report.clean) == (0, True)


@each_way()
def test_keep_and_release_return_at_once_and_leave_a_daemon_running(way, witness):
    for policy in ("keep", "release"):
        command = program("launcher", "root", "exit,session", *program("sleeper", policy))
        assert promptly(way.run, command, leftovers=policy, linger=0, grace=0).report is None
    daemons = witness.alive("keep"), witness.alive("release")
    gc.collect()
    with pytest.raises(AssertionError):
        wait_until(lambda: not all(map(is_running, daemons)), "either's end", timeout=0.2)


@each_way("output")
@pytest.mark.parametrize("policy", ["keep", "release"])
def test_keep_and_release_return_what_the_root_wrote_though_the_pipe_is_open(way, witness, policy):
    source = "import subprocess, sys; subprocess.Popen(sys.argv[1:]); print('x' * 300_000, end='')"
    command = python(source, *program("sleeper", "daemon"))
    result = promptly(way.run, command, stdout=pt.PIPE, stderr=pt.PIPE, leftovers=policy)
    assert result.stdout == b"x" * 300_000
    witness.alive("daemon")


@each_way("output")
@pytest.mark.linux
def test_keep_returns_though_a_leftover_floods_the_pipe(way, witness):
    command = "timeout 90 yes & echo done >&2"
    result = promptly(way.run, command, stdout=pt.PIPE, stderr=pt.PIPE, leftovers="keep")
    assert result.stderr.startswith(b"done\n")


@each_way("start")
def test_kept_leftovers_hold_up_no_wait_and_are_owned_until_a_stop(way, start, witness):
    process = start(family(root="exit"), leftovers="keep", stdout=pt.PIPE, stderr=pt.PIPE)
    child = witness.alive("child")
    assert promptly(process.wait) == 0
    if way.has("process"):
        process.leave()
    assert (process.tree.wait(0.05), process.tree.report) == (False, None)
    assert process.tree.pids() == [child.pid]
    report = process.stop()
    assert_gone(child)
    assert report.clean and pids(report.terminated + report.killed) == {child.pid}
    assert process.tree.wait(0)


@pytest.mark.parametrize("how", ["policy", "call"])
def test_released_leftovers_are_out_of_reach_for_good(witness, how):
    options = {"leftovers": "release" if how == "policy" else "keep"}
    with pt.Popen(family("gated", root="exit"), stdout=pt.PIPE, **options) as process:
        child = witness.alive("child")
        process.wait(PATIENCE)
        if how == "call":
            process.tree.release()
        process.terminate()
        process.kill()
        assert not promptly(process.stop).delivered
        assert is_running(child)
        witness.tell("child.go")
        assert process.stdout.read().strip() == b"child"


@each_way()
def test_wait_waits_for_them_past_linger(way, witness):
    future, child = leave(witness, way, "gated", leftovers="wait", linger=0, grace=0)
    with pytest.raises(AssertionError):
        wait_gone(child, timeout=0.2)
    assert not future.done()
    witness.tell("child.go")
    assert not future.result(PATIENCE).report.attempted
    assert_gone(child)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dropped_handles_command_goes_on(witness):
    pipe = pt.Popen(program("gated", "producer"), stdout=pt.PIPE).stdout
    gc.collect()
    with pipe:
        witness.alive("producer")
        witness.tell("producer.go")
        result = pt.run(python("print(input().upper())"), stdin=pipe, stdout=pt.PIPE)
    assert result.stdout.strip() == b"PRODUCER"


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dropped_trees_leftovers_are_still_stopped(witness, no_leaks):
    pt.Popen(family(root="go"), linger=0)
    gc.collect()
    child = witness.alive("child")
    witness.tell("root.go")
    wait_gone(child)
    with pytest.raises(pt.LeftoverWarning):
        wait_until(lambda: not pt.capabilities(), "the warning")


@each_way("start")
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_stop_on_drop_stops_the_tree_without_blocking(no_leaks, way, witness):
    async def main():
        handle = await way.start(family("tidy"), stop_on_drop=True, grace=FOREVER, stdout=pt.PIPE)
        child = witness.alive("child")
        del handle
        if way.has("scope", "async"):  # The loop holds a job until its next turn.
            await eventually(lambda: not is_running(child))
        wait_gone(child)  # This blocks the loop, if there is one.

    promptly(way.drive, main)
    assert witness.notes("child.cleaned") or os.name == "nt"


@each_way("process", "output")
def test_communicate_ends_when_the_leftover_that_holds_the_pipe_is_stopped(start, witness):
    process = start(family(root="go"), stdout=pt.PIPE, linger=0, leftovers="stop")
    child = witness.alive("child")
    witness.tell("root.go")
    assert promptly(process.communicate) == (b"", None)
    assert process.tree.wait(PATIENCE)
    assert_gone(child)
    assert child.pid in pids(process.tree.report.terminated + process.tree.report.killed)


@each_way("output")
@pytest.mark.parametrize("policy", ["stop", "wait"])
def test_a_leftovers_output_is_read(way, witness, policy):
    options = {"stdout": pt.PIPE, "leftovers": policy, "linger": FOREVER}
    future, _ = leave(witness, way, "gated", **options)
    wait_until(lambda: witness.pid("root") not in pids(witness.running()), "the root's exit")
    witness.tell("child.go")
    assert future.result(PATIENCE).stdout.strip() == b"child"


@pytest.mark.linux
@each_way("output")
def test_an_empty_tree_ends_the_reading_though_a_stranger_holds_the_pipe(way, witness):
    running = in_thread(way.run, program("gated", "root"), stdout=pt.PIPE)
    with open(f"/proc/{witness.pid('root')}/fd/1", "wb"):
        witness.tell("root.go")
        assert running.result(PATIENCE).stdout == b"root\n"
