"""What `map` and `amap` add to one command's promises, which tests/promises holds for them too."""

import contextlib
import errno
import itertools
import os
import pickle

import anyio
import proctree_native as pt
import psutil
import pytest
from support import (
    FOREVER,
    PATIENCE,
    assert_gone,
    family,
    in_thread,
    keepers,
    program,
    python,
    wait_gone,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("no_background_leaks")

PARENT = "echo $PPID"


@pytest.fixture
def no_background_leaks(warmed_up, request):
    with pt.Scope() as scope:
        list(scope.map([python("")]))
    request.getfixturevalue("no_leaks")


@pytest.fixture
def scope():
    with pt.Scope() as scope:
        yield scope


@pytest.fixture(params=["map", "asyncio", "trio"])
def collect(request, scope):
    """`list(scope.map(...))`, or the same through `amap`. `each` sees the outcomes as they come."""

    def collect(commands, each=lambda outcome: None, **options):
        def seen(outcome):
            each(outcome)
            return outcome

        async def main():
            return [seen(outcome) async for outcome in scope.amap(commands, **options)]

        if request.param == "map":
            return [seen(outcome) for outcome in scope.map(commands, **options)]
        return anyio.run(main, backend=request.param)

    return collect


each_loop = pytest.mark.parametrize("loop", ["asyncio", "trio"])
ways_to_hold = pytest.mark.parametrize(
    "how",
    [
        pytest.param({}, id="usual"),
        pytest.param({"containment": "group"}, id="group"),
        pytest.param({"preexec_fn": int}, id="preexec_fn", marks=pytest.mark.unix),
    ],
)


def printing(text):
    return python(f"print({str(text)!r}, end='')")


@ways_to_hold
def test_each_command_gets_its_own_outcome_in_order(collect, how):
    commands = [python(f"import sys; print({n}, end=''); sys.exit({n % 3})") for n in range(12)]
    outcomes = collect(iter(commands), jobs=3, **how)
    assert [it.args for it in outcomes] == commands
    assert [(it.stdout, it.returncode) for it in outcomes] == [(str(n), n % 3) for n in range(12)]
    assert {(it.ended_by, it.error, it.report.clean) for it in outcomes} == {("exit", None, True)}


def test_no_command_gives_no_outcome(collect):
    assert collect([]) == []


def test_a_command_is_a_list_a_string_or_a_dict(collect, tmp_path):
    where = python("import os, sys; print(os.getcwd(), sys.stdin.read(), end='')")
    commands = ["echo text", {"args": where, "cwd": tmp_path, "input": "own"}, where]
    text, own, shared = collect(commands, input="shared")
    assert (text.args, text.stdout.strip()) == ("echo text", "text")
    assert (own.args, own.stdout) == (where, f"{tmp_path.resolve()} own")
    assert shared.stdout == f"{os.getcwd()} shared"


def test_unordered_outcomes_come_as_they_end(scope, witness):
    slow = program("printer", "wait:go")
    outcomes = scope.map([slow, printing("quick")], jobs=2, ordered=False)
    assert next(outcomes).stdout == "quick"
    witness.tell("go")
    assert [it.args for it in outcomes] == [slow]


@ways_to_hold
def test_exactly_jobs_commands_run_at_once(scope, witness, how):
    commands = [program("printer", f"note:{n}", f"wait:go{n}") for n in range(4)]
    done = in_thread(list, scope.map(commands, jobs=2, **how))
    witness.wait_for("0"), witness.wait_for("1")
    assert len(witness.running()) == 2
    witness.tell("go1")  # Not the first, whose outcome is the next to be handed back.
    witness.wait_for("2")
    assert not witness.notes("3")
    for n in (0, 2, 3):
        witness.tell(f"go{n}")
    assert [it.returncode for it in done.result(30)] == [0] * 4


@ways_to_hold
def test_a_command_that_cannot_start_is_an_outcome_and_the_rest_go_on(collect, tmp_path, how):
    nowhere = str(tmp_path / "nowhere")
    commands = [[nowhere], {"args": printing(1), "cwd": nowhere}, [nowhere + ".cmd"], printing(2)]
    *failed, last = collect(commands, jobs=1, **how)
    for outcome in failed:
        assert (outcome.ended_by, outcome.returncode, outcome.stdout) == ("error", None, "")
        assert isinstance(outcome.error, OSError)
    assert failed[0].error.errno == errno.ENOENT
    assert os.name == "nt" or failed[0].error.filename == failed[1].error.filename == nowhere
    assert (last.stdout, last.error) == ("2", None)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"jobs": 0}, ValueError),
        ({"jobs": -1}, ValueError),
        ({"jobs": "2"}, TypeError),
        ({"jobs": 1.5}, TypeError),
        ({"timeout": -1}, ValueError),
        ({"leftovers": "drop"}, ValueError),
        ({"no_such_option": 1}, TypeError),
        ({"encoding": "no such codec"}, LookupError),
        ({"env": {"A": "\0"}}, ValueError),
        ({"cwd": 3}, TypeError),
        ({"on_output": 3}, TypeError),
    ],
    ids=repr,
)
@pytest.mark.parametrize("method", ["map", "amap"])
def test_a_bad_option_raises_at_the_call_with_nothing_read(scope, method, options, error):
    commands = iter([python("")])
    with pytest.raises(error):
        getattr(scope, method)(commands, **options)
    assert next(commands)


@pytest.mark.parametrize("commands", ["ls", {"args": ["ls"]}, 3, [{"cwd": "/"}], [3]], ids=repr)
def test_what_is_not_a_series_of_commands_is_refused(collect, commands):
    with pytest.raises(TypeError):
        collect(commands)


def test_a_closed_scope_refuses_to_map(scope):
    early = scope.map([python("")])
    scope.stop()
    for attempt in (lambda: scope.map([python("")]), lambda: next(early)):
        with pytest.raises(RuntimeError, match="closed"):
            attempt()


def counted(commands, read):
    for command in commands:
        read.append(command)
        yield command


def test_a_slow_first_command_holds_up_no_other(collect, witness):
    commands = [program("printer", "wait:last"), *["exit 0"] * 20, program("printer", "note:last")]
    outcomes = collect(commands, jobs=2, timeout=PATIENCE)
    assert [(it.args, it.ended_by) for it in outcomes] == [(it, "exit") for it in commands]


@pytest.mark.parametrize("ordered", [True, False])
def test_input_is_read_only_while_fewer_than_four_times_jobs_are_unfinished(
    collect, witness, ordered
):
    read, commands = [], [program("gated", number) for number in range(11)]
    done = in_thread(collect, counted(commands, read), jobs=2, ordered=ordered)
    try:
        witness.alive("0")
        for finished in range(3):
            witness.alive(str(finished + 1))
            wait_until(lambda least=8 + finished: len(read) >= least, "the look-ahead")
            assert (len(witness.running()), len(read)) == (2, 8 + finished)
            witness.tell(f"{finished + 1}.go")
    finally:
        for number in range(11):
            witness.tell(f"{number}.go")
        outcomes = done.result(PATIENCE)
    assert [it.returncode for it in outcomes] == [0] * 11


@pytest.mark.unix
@pytest.mark.slow
def test_an_endless_input_is_read_ten_thousand_ahead_of_a_slow_command(scope, witness):
    ahead = [program("gated", "slow"), *[["true"]] * 9998, program("printer", "note:last")]
    read, endless = [], itertools.chain(ahead, itertools.repeat(["true"]))
    with contextlib.closing(scope.map(counted(endless, read), jobs=4)) as outcomes:
        assert read == []
        first = in_thread(next, outcomes)
        try:
            for count in range(500, 10_001, 500):
                wait_until(lambda count=count: len(read) >= count, f"{count} commands to be read")
            witness.wait_for("last")
            wait_until(lambda: len(witness.running()) == 1, "the others to end")
            assert len(read) == 10_000
        finally:
            witness.tell("slow.go")
            first.result(PATIENCE)
        for handed_back, _ in enumerate(itertools.islice(outcomes, 10_010), 2):
            assert len(read) <= handed_back + 10_000
        assert handed_back == 10_011


def test_no_input_is_read_while_waiting_outcomes_hold_64_mib(collect, witness):
    size = 2 << 20
    loud = program("printer", f"1:61*{size}", f"2:62*{size}", "note:printed")
    read, commands = [], [program("gated", "slow"), *[loud] * 26]
    done = in_thread(collect, counted(commands, read), jobs=2, max_output=None)
    try:
        witness.wait_for("printed", 16)
        wait_until(
            lambda: len(witness.notes("printed")) == len(read) - 1 and len(witness.running()) == 1,
            "all that was read to end",
        )
        assert len(read) <= 15 + 8  # At the last read, 15 had finished at most.
    finally:
        witness.tell("slow.go")
        outcomes = done.result(PATIENCE)
    assert [(len(it.stdout), len(it.stderr)) for it in outcomes[1:]] == [(size, size)] * 26


@pytest.mark.unix
def test_a_caller_that_stands_still_changes_no_outcome(scope, witness):
    flood = program("printer", "1:61*3000000", "note:printed")
    keeper = {"args": program("launcher", "root", "exit", *program("printer", "wait:go"))}
    keeper["leftovers"] = "keep"
    commands = [program("printer", "wait:read"), keeper, flood, program("printer", "note:last")]

    def read_all():
        yield from commands[:-1]
        witness.tell("read")
        yield commands[-1]

    outcomes = scope.map(read_all(), jobs=1, max_output=None, on_output=len)
    next(outcomes)
    witness.wait_for("last")  # With one slot, the others have ended, though nobody has asked.
    witness.tell("go")
    wait_until(lambda: not witness.running(), "the leftover to end")
    kept, flooded, _ = outcomes
    assert (len(kept.left_running), kept.report) == (1, None)
    assert (flooded.ended_by, len(flooded.stdout)) == ("exit", 3_000_000)


def test_on_output_gets_every_commands_output_before_its_outcome(collect):
    pieces, own = [], []
    commands = [*map(printing, range(6)), {"args": printing("x"), "on_output": own.append}]
    assert len(collect(commands, jobs=3, on_output=pieces.append)) == 7
    assert (sorted(pieces), own) == (list("012345"), ["x"])


def test_what_on_output_raises_stops_the_rest(collect, witness):
    def fail(_):
        children.append(witness.alive("child"))
        pytest.fail("from on_output")

    children = []
    with pytest.raises(pytest.fail.Exception, match="from on_output"):
        collect([family(), printing("x")], jobs=2, on_output=fail, grace=FOREVER)
    assert_gone(*children)


def test_an_exception_from_the_input_stops_what_runs(collect, witness):
    def commands():
        yield family()
        children.append(witness.alive("child"))
        raise LookupError

    children = []
    with pytest.raises(LookupError):
        collect(commands(), jobs=2)
    assert_gone(*children)


def failing_input(witness, running, ending):
    """Two slots' worth. That the second sleeper runs shows that all before it have finished."""
    yield from [printing(0), family(), *map(printing, range(2, 6)), program("sleeper", "second")]
    yield program("printer", "note:late")
    running += [witness.alive("child"), witness.alive("second")]
    if isinstance(ending, Exception):
        raise ending
    yield ending


def assert_only_the_finished_came_back(outcomes, witness, running):
    assert [it.stdout for it in outcomes] == list("02345")
    assert [(it.index, it.ended_by) for it in outcomes] == [(n, "exit") for n in (0, 2, 3, 4, 5)]
    assert_gone(*running)
    assert running and not witness.notes("late")


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize(
    ("ending", "error"),
    [(LookupError(), LookupError), (["a\0b"], ValueError), ({"cwd": "/"}, TypeError)],
    ids=["raises", "NUL", "no args"],
)
def test_finished_outcomes_come_before_the_inputs_error(collect, witness, ordered, ending, error):
    outcomes, running = [], []
    with pytest.raises(error):
        collect(failing_input(witness, running, ending), outcomes.append, jobs=2, ordered=ordered)
    assert_only_the_finished_came_back(outcomes, witness, running)


@each_loop
@pytest.mark.parametrize(
    ("ending", "error"),
    [(LookupError(), LookupError), (["a\0b"], ValueError)],
    ids=["raises", "NUL"],
)
def test_they_come_before_an_async_inputs_error_too(scope, witness, loop, ending, error):
    async def commands():
        for command in failing_input(witness, running, ending):
            yield command

    async def main():
        async with contextlib.aclosing(commands()) as source:
            with pytest.raises(error):
                async for outcome in scope.amap(source, jobs=2):
                    outcomes.append(outcome)

    outcomes, running = [], []
    anyio.run(main, backend=loop)
    assert_only_the_finished_came_back(outcomes, witness, running)


@ways_to_hold
@pytest.mark.parametrize("ordered", [True, False])
def test_an_outcomes_index_is_its_commands_place_in_the_input(collect, witness, ordered, how):
    commands = [program("printer", "wait:last"), ["/no/such/program"], printing(2)]
    commands.append(program("printer", "note:last"))
    outcomes = collect(commands, jobs=2, ordered=ordered, **how)
    assert {it.index: it.args for it in outcomes} == dict(enumerate(commands))
    assert [it.index for it in outcomes if it.error] == [1]
    assert [pickle.loads(pickle.dumps(it)).index for it in outcomes] == [
        it.index for it in outcomes
    ]
    assert [it.index for it in collect(["exit 0"])] == [0]


def test_other_commands_have_no_index(scope):
    outcomes = [scope.run("exit 0"), scope.start("exit 0").wait(), anyio.run(scope.arun, "exit 0")]
    outcomes.append(scope.shell().run("exit 0"))
    assert [it.index for it in outcomes] == [None] * 4


FAILURES = {
    "exit": {"args": "exit 3"},
    "timeout": {"args": program("sleeper", "slow"), "timeout": 0.1},
    "error": {"args": ["/no/such/program"]},
}


@pytest.mark.parametrize("ended_by", FAILURES)
def test_without_keep_going_a_failure_starts_nothing_more_and_lets_the_rest_finish(
    collect, witness, ended_by
):
    def release_after_the_failure(outcome):
        if outcome.index == 2:
            witness.alive("running")
            witness.tell("running.go")

    first = [program("printer", "wait:running.pid"), program("gated", "running")]
    late = itertools.repeat(program("printer", "note:late"), 50)
    commands = itertools.chain(first, [FAILURES[ended_by]], late)
    outcomes = collect(commands, release_after_the_failure, jobs=2, ordered=False, keep_going=False)
    assert [(it.index, it.ended_by) for it in outcomes] == [(0, "exit"), (2, ended_by), (1, "exit")]
    assert (outcomes[-1].returncode, outcomes[-1].stdout.strip()) == (0, "running")
    assert not witness.notes("late")


@ways_to_hold
def test_without_keep_going_ordered_outcomes_go_on_past_the_failure(collect, witness, how):
    commands = [program("gated", "failing", 3), program("gated", "running")]
    commands += [program("printer", "note:late")] * 20
    in_thread(lambda: (witness.alive("running"), witness.tell("failing.go")))
    outcomes = collect(
        commands, lambda _: witness.tell("running.go"), jobs=2, keep_going=False, **how
    )
    assert [(it.index, it.returncode) for it in outcomes] == [(0, 3), (1, 0)]
    assert not witness.notes("late")


def test_without_keep_going_all_run_if_none_fails(collect):
    assert [it.returncode for it in collect(["exit 0"] * 12, jobs=2, keep_going=False)] == [0] * 12


def busy():
    """Two slots' worth: one that ends once the other runs, and many that must never start."""
    first = program("printer", "wait:child.pid")
    hold = program("printer", "wait:never")
    return [first, family(), hold, *[program("printer", "note:late")] * 20]


@pytest.mark.parametrize("ending", ["break", "exception", "interrupt"])
@ways_to_hold
def test_leaving_the_loop_stops_what_runs_and_starts_nothing_more(scope, witness, ending, how):
    commands = busy()
    if "containment" in how:  # At that level, a child in a session of its own would escape.
        commands[1] = program("sleeper", "child")
    errors = {"exception": LookupError, "interrupt": KeyboardInterrupt}
    with contextlib.suppress(*errors.values()):
        for _ in scope.map(commands, jobs=2, **how):
            child = witness.alive("child")
            if ending in errors:
                raise errors[ending]
            break
    assert_gone(child)
    witness.assert_nothing_left()
    assert not witness.notes("late")
    assert scope.run(printing("open")).stdout == "open"


def test_the_scopes_close_stops_what_runs_and_ends_the_iteration(scope, witness):
    outcomes = scope.map(busy(), jobs=2)
    next(outcomes)
    child = witness.alive("child")
    assert child.pid in {it.pid for it in scope.stop().terminated + scope.stop().killed}
    assert_gone(child)
    assert {it.ended_by for it in outcomes} == {"stop"}
    assert not witness.notes("late")


@each_loop
@pytest.mark.parametrize("ending", ["break", "aclose", "cancel", "cancel in the body"])
def test_leaving_an_async_loop_stops_what_runs(scope, witness, loop, ending):
    async def main():
        if ending == "aclose":
            async with contextlib.aclosing(scope.amap(busy(), jobs=2)) as outcomes:
                await anext(outcomes)
                return witness.alive("child")
        with anyio.CancelScope() as cancellable:
            async for _ in scope.amap(busy(), jobs=2):
                child = witness.alive("child")
                if ending == "break":
                    break
                cancellable.cancel()
                if ending == "cancel in the body":
                    await anyio.sleep_forever()
        if ending != "cancel":
            wait_gone(child)  # The loop stands still meanwhile, so the stop does not need it.
        return child

    assert_gone(anyio.run(main, backend=loop))
    wait_until(lambda: not witness.running(), "the other slot's command to end")
    assert not witness.notes("late")


@each_loop
def test_an_idle_async_input_holds_up_no_outcome_and_is_let_go_at_a_break(scope, loop):
    async def main():
        send, receive = anyio.create_memory_object_stream(1)
        with send, receive:
            await send.send(printing(0))
            async for outcome in scope.amap(receive, jobs=2):
                if outcome.stdout == "3":
                    break
                await send.send(printing(int(outcome.stdout) + 1))
            with anyio.fail_after(30):
                while receive.statistics().tasks_waiting_receive:
                    await anyio.sleep(0.01)
        return outcome.stdout

    assert anyio.run(main, backend=loop) == "3"


@each_loop
def test_what_an_async_input_raises_reaches_the_caller(scope, loop):
    async def commands():
        yield program("sleeper", "root")
        raise LookupError

    async def main():
        with pytest.raises(LookupError):
            await anext(scope.amap(commands()))

    anyio.run(main, backend=loop)
    with pytest.raises(TypeError, match="amap"):
        scope.map(commands())


def test_a_timeout_is_each_commands_own(collect, witness):
    commands = [{"args": program("sleeper", "slow"), "timeout": 0.2}, printing("next")]
    slow, after = collect(commands, jobs=1, timeout=FOREVER)
    assert (slow.ended_by, after.ended_by, after.report.attempted) == ("timeout", "exit", False)
    witness.assert_nothing_left()


def test_leftovers_are_stopped_unless_asked_and_kept_ones_outlast_a_break(scope, witness):
    def daemon(name):
        return program("launcher", "root", "go,session", *program("sleeper", name))

    def release_roots():
        children = [witness.alive(name) for name in ("stopped", "kept")]
        witness.tell("root.go")
        return children

    children = in_thread(release_roots)
    commands = [daemon("stopped"), {"args": daemon("kept"), "leftovers": "keep"}]
    with contextlib.closing(scope.map(commands, jobs=2, linger=0)) as outcomes:
        first, second = next(outcomes), next(outcomes)
    stopped, kept = children.result()
    assert_gone(stopped)
    assert (first.left_running, second.left_running) == ((), (kept.pid,))
    assert kept.is_running()
    scope.stop()
    assert_gone(kept)


@ways_to_hold
def test_commands_get_the_owners_state_as_of_the_call(scope, monkeypatch, tmp_path, how):
    monkeypatch.setenv("MOMENT", "call")
    monkeypatch.chdir(tmp_path)
    ask = python("import os; print(os.environ['MOMENT'], os.getcwd(), end='')")
    outcomes = scope.map([ask, {"args": ask, "timeout": 60}], jobs=1, **how)
    monkeypatch.setenv("MOMENT", "later")
    monkeypatch.chdir(tmp_path.parent)
    assert [it.stdout for it in outcomes] == [f"call {tmp_path.resolve()}"] * 2


@pytest.mark.parametrize("keyword", ["stdout", "log", "pass_fds"])
def test_a_commands_file_may_be_closed_once_the_next_is_read(collect, tmp_path, keyword):
    if keyword == "pass_fds" and os.name == "nt":
        pytest.skip("Windows has no pass_fds")

    def commands():
        for number in range(6):
            with open(tmp_path / str(number), "wb") as file:
                target, given = (file.fileno(), [file.fileno()]) if "fds" in keyword else (1, file)
                yield {
                    "args": python(f"import os; os.write({target}, b'{number}')"),
                    keyword: given,
                }

    assert [it.returncode for it in collect(commands(), jobs=2)] == [0] * 6
    assert [(tmp_path / str(number)).read_text() for number in range(6)] == list("012345")


@pytest.mark.parametrize("keyword", ["stdout", "log"])
def test_a_file_that_was_closed_after_the_call_is_refused(scope, tmp_path, keyword):
    with open(tmp_path / "meant", "wb") as file:
        outcomes = scope.map([python("print('text')")], **{keyword: file})
    with open(tmp_path / "other", "wb"), pytest.raises(ValueError, match="closed"):
        next(outcomes)
    assert (tmp_path / "other").read_bytes() == b""


@pytest.mark.unix
def test_a_command_that_starts_from_the_callers_thread_gets_a_free_slot(collect, witness):
    waiting = [program("gated", "root")] * 3
    opener = {"args": "echo go >root.go", "cwd": witness.folder, "preexec_fn": int}
    outcomes = collect([*waiting, opener], jobs=8, timeout=PATIENCE)
    assert [it.ended_by for it in outcomes] == ["exit"] * 4


def test_an_outcome_with_its_args_and_error_can_be_hashed_and_pickled(collect):
    ran, failed = collect([python(""), ["/no/such/program"]])
    assert len({ran, failed, pickle.loads(pickle.dumps(ran))}) == 2
    assert type(pickle.loads(pickle.dumps(failed)).error) is type(failed.error)


@pytest.mark.linux
class TestKeepers:
    def test_they_are_reused_and_end_with_the_call(self, collect):
        parents = {int(it.stdout) for it in collect([PARENT] * 30, jobs=3)}
        assert 1 <= len(parents) <= 3
        assert not any(map(psutil.pid_exists, parents))
        assert keepers() == []

    @pytest.mark.parametrize(
        "spoiler",
        [{"args": "kill -KILL $PPID"}, {"args": "sleep 30 &", "leftovers": "keep"}],
        ids=["killed", "kept"],
    )
    @pytest.mark.filterwarnings("ignore::proctree_native.SurvivorWarning")
    def test_one_that_is_not_clean_is_replaced(self, collect, spoiler):
        before, _, after = collect([PARENT, spoiler, PARENT], jobs=1)
        assert before.stdout != after.stdout
        assert (after.returncode, after.report.clean, after.left_running) == (0, True, ())

    def test_nothing_of_one_command_reaches_the_next(self, collect, tmp_path):
        busy = python("import time\nwhile time.process_time() < 0.3: pass")
        ask = 'echo "$PPID $OWN $PWD $(umask)"; ls /proc/$$/fd; grep ^Sig[BIP] /proc/self/status'
        with open(tmp_path / "passed", "w") as file:
            own = {"env": {"OWN": "1"}, "cwd": tmp_path, "umask": 0o77, "pass_fds": [file.fileno()]}
            stopped = {"args": "sleep 30 & sleep 30", "timeout": 0.1}
            first, used, _, last = collect([ask, {"args": busy, **own}, stopped, ask], jobs=1)
        assert last.stdout == first.stdout
        assert last.report == first.report
        assert used.usage.user + used.usage.system >= 0.25 > last.usage.user + last.usage.system

    def test_the_threads_do_not_grow_with_jobs(self, scope, witness):
        def threads(jobs):
            gate = f"echo >>{witness.folder}/{jobs}; exec sleep 30"
            first = f"until [ -e {witness.folder}/go{jobs} ]; do sleep 0.01; done"

            def commands():
                yield from [first, *[gate] * (jobs - 1)]
                witness.wait_for(str(jobs), jobs - 1)
                witness.tell(f"go{jobs}")
                counts.append(psutil.Process().num_threads())

            with contextlib.closing(scope.map(commands(), jobs=jobs)) as outcomes:
                next(outcomes)

        counts = []
        threads(40), threads(2)
        assert counts[0] <= counts[1]


EXIT = """
import itertools
import proctree_native as pt
scope = pt.Scope()
outcomes = scope.map(itertools.chain([["true"]], itertools.repeat(program("sleeper", "root"))), 2)
next(outcomes)
wait_for("go")
"""


@pytest.mark.unix
def test_the_owners_exit_stops_what_runs_and_starts_nothing_more(owners, witness):
    owner = owners.start(EXIT)
    root = witness.alive("root")
    witness.tell("go")
    owner.finish()
    assert_gone(root)
    witness.assert_nothing_left()


FEW_DESCRIPTORS = """
import resource
import proctree_native as pt
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
with pt.Scope() as scope:
    print({it.error for it in scope.map(["sleep 0.05; cat"] * 60, jobs=60, input="x")})
"""


@pytest.mark.unix
def test_more_jobs_than_there_are_descriptors_for_wait_their_turn(owners):
    owner = owners.start(FEW_DESCRIPTORS)
    assert owner.finish().strip() == "{None}"


SHORT_OF_DESCRIPTORS = """
import collections, contextlib, errno, os, resource, sys
import anyio, proctree_native as pt
from _shortage import only_spare
form, how, scope = sys.argv[1], eval(sys.argv[2]), pt.Scope()

def tally(commands, **options):
    async def main():
        return [it async for it in scope.amap(commands, **options, **how)]
    if form == "map":
        outcomes = list(scope.map(commands, **options, **how))
    else:
        outcomes = anyio.run(main, backend=form)
    ends = (errno.errorcode[it.error.errno] if it.error else it.stdout for it in outcomes)
    print(dict(collections.Counter(ends)))
"""
each_form = pytest.mark.parametrize("form", ["map", "asyncio", "trio"])
HOLDS = ["{}", "dict(containment='group')", "dict(preexec_fn=int)"]


@pytest.mark.unix
@each_form
@pytest.mark.parametrize(("how", "held"), list(zip(HOLDS, (450, 800, 800), strict=True)))
def test_a_command_waits_for_descriptors_while_others_run(owners, form, how, held):
    source = f"""
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
held = [os.dup(0) for _ in range({held})]
tally(["sleep 0.5; cat"] * 200, jobs=128, input="ran")
"""
    assert owners.run(SHORT_OF_DESCRIPTORS + source, form, how).strip() == "{'ran': 200}"


@pytest.mark.unix
@each_form
@pytest.mark.parametrize("how", HOLDS)
def test_with_none_running_a_want_of_descriptors_is_an_outcome(owners, form, how):
    source = """
def commands():
    stack.enter_context(only_spare(0))
    yield from ["cat"] * 5

tally(["cat"], input="ran")
with contextlib.ExitStack() as stack:
    tally(commands(), jobs=2, input="ran")
tally(["cat"], input="ran")
"""
    lines = owners.run(SHORT_OF_DESCRIPTORS + source, form, how).splitlines()
    assert lines == ["{'ran': 1}", "{'EMFILE': 5}", "{'ran': 1}"]
