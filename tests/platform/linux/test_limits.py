"""What the limits count, for an owner with no privileges, at both levels that can keep them."""

import json
import shutil
import textwrap
from pathlib import Path
from types import SimpleNamespace

import proctree_native as pt
import psutil
import pytest
from support import assert_gone, at_best, in_time, namespaces, program, seccomp, wait_until

MIB = 1 << 20
ROOMY = {"max_memory": 1 << 30, "max_processes": 200, "max_cpu_time": 600}

PRELUDE = """
import json, os, sys, proctree_native as pt

def show(outcome, **more):
    usage, report = outcome.usage, outcome.report
    print(json.dumps(dict(
        ended_by=outcome.ended_by, returncode=outcome.returncode, stdout=outcome.stdout,
        cpu_time=usage.user + usage.system, peak=usage.peak_memory,
        killed=report and len(report.killed), **more,
    )))
"""

RUN = """
    with pt.Scope() as scope:
        show(scope.run(sys.argv[1], leftovers="wait", timeout=50, **json.loads(sys.argv[2])))
"""

# Once it is ready, the tree is watched for long enough to be looked at several times.
HOLD = """
    with pt.Scope() as scope:
        job = scope.start(program("memory_layout", sys.argv[1]), max_memory=150 << 20)
        while not (os.path.exists("ready") or job.tree.wait(0.01)):
            pass
        job.tree.wait(0.4)
        memory = job.tree.usage().memory
        job.stop(grace=0)
        show(job.wait(), memory=memory)
"""


def running(name, *args):
    """A test program as text for a shell, in the copy that the owner's user can read."""
    return f'"$WITNESS_PYTHON" -SEB "$WITNESS_PROGRAMS/{name}.py" {" ".join(map(str, args))}'


class Unprivileged:
    """Runs owner scripts as a user with no privileges, whom the kernel refuses `refused`."""

    def __init__(self, owners, witness, *refused):
        if refused and not seccomp.SUPPORTED:
            pytest.skip("no filter for this processor")
        shutil.copy(seccomp.__file__, witness.folder)
        self._owners = owners
        self._prelude = f"import seccomp\nseccomp.refuse(*{refused})\n" * bool(refused) + PRELUDE

    def start(self, source, *args):
        source = self._prelude + textwrap.dedent(source)
        return self._owners.start(source, *args, user="unprivileged")

    def script(self, source, *args):
        return SimpleNamespace(**json.loads(self.start(source, *args).finish()))

    def run(self, command, **limits):
        return self.script(RUN, command, json.dumps(limits))


@pytest.fixture
def nobody(owners, witness):
    return Unprivileged(owners, witness)


@pytest.fixture(params=[(), ("subreaper",)], ids=["tree", "tracked"])
def at_each_level(request, owners, witness):
    return Unprivileged(owners, witness, *request.param)


def test_a_process_that_fills_memory_is_gone_before_a_quarter_more(at_each_level, witness):
    def attempt():
        outcome = at_each_level.run(running("hog", "hog", 512), max_memory=256 * MIB)
        assert (outcome.ended_by, outcome.returncode) == ("memory", -9)
        filled = int((witness.folder / "hog.filled").read_text())
        assert outcome.peak > 256 * MIB and filled > 230
        witness.assert_nothing_left()
        in_time(outcome.peak, 320 * MIB)
        in_time(filled, 310)

    at_best(attempt, tries=5)


@pytest.mark.parametrize(("limit", "stopped"), [(150, True), (350, False)])
def test_daemons_count_together(at_each_level, witness, limit, stopped):
    daemons = [running("hog", number, 60, "go") for number in range(4)]
    command = "; ".join(f"setsid -f {daemon}" for daemon in daemons)
    owner = at_each_level.start(
        """
        with pt.Scope() as scope:
            job = scope.start(sys.argv[1], max_memory=int(sys.argv[2]) << 20)
            assert job.wait().ended_by == "exit"
            note("kept")
            while not job.tree.wait(0.01) and not os.path.exists("end"):
                pass
            job.tree.wait(0.4)
            print(job.stop(grace=0).limit)
        """,
        command,
        limit,
    )
    alive = [witness.alive(number) for number in range(4)]
    witness.wait_for("kept")
    witness.tell("go")
    if not stopped:
        for number in range(4):
            witness.wait_for(f"{number}.full")
        witness.tell("end")
    assert owner.finish().strip() == ("memory" if stopped else "None")
    assert_gone(*alive)


LAYOUTS = [
    "forks",
    "forks_that_write",
    "forks_that_come_and_go",
    "shared_memory",
    "one_memory_mapped_thrice",
    "a_vfork_child",
    "threads",
    "no_first_thread",
    "reserved_space",
    "a_mapped_file",
    "freed_pages",
    "forks_that_share_freed_pages",
    "zombies",
    "hidden_forks",
    "hidden_forks_that_grow",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_page_counts_once(nobody, layout):
    held = nobody.script(HOLD, layout)
    assert held.ended_by == "stop"
    assert 90 * MIB < held.memory <= held.peak < 135 * MIB


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_page_counts(nobody, layout):
    assert nobody.run(running("memory_layout", layout), max_memory=85 * MIB).ended_by == "memory"


def test_freed_pages_count_once_they_are_used_again(at_each_level):
    command = running("memory_layout", "freed_pages_used_again")
    assert at_each_level.run(command, max_memory=256 * MIB).ended_by == "memory"


@pytest.mark.parametrize("layout", ["a_vfork_child", "forks_that_write"])
def test_a_vfork_is_told_from_a_fork_where_the_kernel_will_not_compare_them(
    owners, witness, layout
):
    held = Unprivileged(owners, witness, "kcmp=EPERM").script(HOLD, layout)
    assert held.ended_by == "stop"
    assert 90 * MIB < held.memory < 135 * MIB


# A search of this PATH takes some tenths of a second, all of it before the root's exec.
SLOW_PATH = """
import os
for link in range(30):
    os.symlink("./" * 2000 + f"link{link + 1}", f"link{link}")
slow = os.environ | {"PATH": "link0:" * 400 + "/usr/bin:/bin"}
"""


@pytest.mark.parametrize("how", ["env=slow", "preexec_fn=lambda: time.sleep(0.3)"])
def test_a_root_that_is_slow_to_leave_the_owners_memory_costs_the_owner_nothing(nobody, how):
    source = SLOW_PATH + textwrap.dedent(f"""
        import time
        heap, score = b"x" * (150 << 20), open("/proc/self/oom_score_adj").read()
        pt.run(["true"], max_memory=30 << 20, check=True, {how})
        assert open("/proc/self/oom_score_adj").read() == score
        """)
    nobody.start(source).finish()


def test_inner_trees_count_and_their_keepers_do_not(nobody, witness):
    (witness.folder / "inner.py").write_text(
        SLOW_PATH
        + textwrap.dedent("""
        import proctree_native as pt
        heap = b"x" * (100 << 20)
        pt.run(["true"], env=slow)
        for _ in range(300):
            pt.run(["true"])
        print("spared", flush=True)
        pt.run(["sh", "-c", "sleep 40 & wait"])
        """)
    )
    command = 'exec "$WITNESS_PYTHON" inner.py'
    outcome = nobody.run(command, max_memory=150 * MIB, max_processes=2)
    assert (outcome.ended_by, outcome.stdout) == ("processes", "spared\n")


def test_a_loop_of_sleeps_is_stopped_early(at_each_level, witness):
    def attempt():
        loop = "for i in $(seq 600); do sleep 40 & done; wait"
        outcome = at_each_level.run(loop, max_processes=50)
        assert outcome.ended_by == "processes"
        assert outcome.killed > 50
        witness.assert_nothing_left()
        in_time(outcome.killed, 200)

    at_best(attempt, tries=5)


@pytest.mark.parametrize(
    "command",
    [
        "for i in $(seq 500); do /bin/true; done",
        "exec " + running("burner", 0, 200, "zombies"),
    ],
    ids=["one after another", "zombies"],
)
def test_only_processes_that_are_alive_together_count(at_each_level, command):
    outcome = at_each_level.run(command, max_processes=2)
    assert (outcome.ended_by, outcome.returncode) == ("exit", 0)


def test_a_loop_of_short_children_is_stopped_by_their_time(at_each_level):
    def attempt():
        outcome = at_each_level.run("for i in $(seq 50000); do /bin/true; done", max_cpu_time=1)
        assert (outcome.ended_by, outcome.returncode) == ("cpu_time", -15)
        assert outcome.cpu_time > 1
        in_time(outcome.cpu_time, 1.5)

    at_best(attempt, tries=3)


@pytest.mark.parametrize("how", ["zombies", "discarded"])
def test_the_time_of_children_that_nobody_waits_for_counts(at_each_level, how):
    outcome = at_each_level.run(running("burner", 0.1, 30, how), max_cpu_time=0.4)
    assert outcome.ended_by == "cpu_time"
    assert outcome.cpu_time > 0.4


def test_the_time_of_a_child_that_is_reaped_during_a_look_counts_once(at_each_level):
    outcome = at_each_level.run(running("burner", 0.3, 2), max_cpu_time=0.85)
    assert outcome.ended_by == "exit"
    assert 0.6 <= outcome.cpu_time < 0.85


WORK = {
    "node": "node -e 'setTimeout(() => console.log(new Array(1e6).fill(1).length), 300)'",
    "java": "java -Xmx4g Main.java",
    "make": "make -s -j8 | sort -n | tail -1",
}


@pytest.mark.parametrize("tool", ["node", pytest.param("java", marks=pytest.mark.slow), "make"])
def test_real_tools_run_as_usual_within_their_limits(nobody, witness, tool):
    if not shutil.which(tool, path="/usr/bin:/usr/local/bin"):
        pytest.skip(f"needs {tool}")
    if tool == "java" and not shutil.which("javac"):
        pytest.skip("needs a JDK")
    (witness.folder / "Main.java").write_text(
        "class Main { public static void main(String[] a) { System.out.println(1000000); } }"
    )
    (witness.folder / "Makefile").write_text(
        "all: $(shell seq 999970 1000000)\nMakefile: ;\n%:\n\t@sleep 0.05; echo $@\n"
    )
    outcome = nobody.run(WORK[tool], max_memory=400 * MIB, max_processes=30, max_cpu_time=60)
    assert (outcome.ended_by, outcome.returncode, outcome.stdout) == ("exit", 0, "1000000\n")
    assert 0 < outcome.peak < 400 * MIB


def _score(process):
    return int(Path(f"/proc/{process.pid}/oom_score_adj").read_text())


def test_a_tree_with_max_memory_is_the_kernels_first_choice(at_each_level, witness):
    owner = at_each_level.start(
        """
        def family(name):
            return program("launcher", name, "wait,session", *program("sleeper", name + "-child"))
        with pt.Scope() as scope:
            scope.start(family("limited"), max_memory=1 << 30)
            scope.start(family("other"), max_processes=9)
            idle()
        """
    )
    limited = [witness.alive(name) for name in ("limited", "limited-child")]
    others = [witness.alive(name) for name in ("other", "other-child")]
    wait_until(lambda: all(_score(it) == 1000 for it in limited), "the scores to rise")
    spared = [owner, limited[0].parent(), *others]
    assert [_score(it) for it in spared] == [_score(psutil.Process())] * 4


def test_a_keeper_that_is_used_again_keeps_nothing_of_the_last_commands_limits(nobody):
    nobody.start(
        """
        score = "echo $PPID; sleep 0.3; cat /proc/$$/oom_score_adj"
        commands = [
            {"args": program("hog", "hog", 200), "max_memory": 100 << 20},
            {"args": program("burner", 40), "max_cpu_time": 0.5},
            {"args": score, "max_memory": 50 << 20, "max_cpu_time": 0.4},
            {"args": score},
        ]
        with pt.Scope() as scope:
            outcomes = list(scope.map(commands, jobs=1, timeout=50))
        assert [it.ended_by for it in outcomes] == ["memory", "cpu_time", "exit", "exit"], outcomes
        limited, free = outcomes[2:]
        keeper, own = limited.stdout.split()[0], open("/proc/self/oom_score_adj").read()
        assert (limited.stdout, free.stdout) == (f"{keeper}\\n1000\\n", f"{keeper}\\n{own}")
        assert limited.usage.peak_memory < 10 << 20 and free.usage.peak_memory is None
        assert free.usage.user + free.usage.system < 0.4
        """
    ).finish()


@pytest.mark.parametrize(("limits", "wakes"), [({}, False), (ROOMY, True)])
def test_only_a_tree_with_limits_wakes_its_keeper(witness, limits, wakes):
    with pt.Popen(program("sleeper", "root"), **limits) as process:
        keeper = witness.alive("root").parent()
        wait_until(lambda: keeper.status() == psutil.STATUS_SLEEPING, "the keeper to settle")
        before = keeper.num_ctx_switches().voluntary
        assert not process.tree.wait(0.6)
        assert (keeper.num_ctx_switches().voluntary > before) == wakes
        process.kill()


@pytest.mark.parametrize("limit", ROOMY)
def test_without_proc_a_limit_is_refused_and_nothing_runs(owners, witness, limit):
    source = """
        import sys, proctree_native as pt
        try:
            pt.run(program("sleeper", "root"), **{sys.argv[1]: 1 << 30})
        except pt.ContainmentError as error:
            print(error)
        with pt.Scope() as scope:
            [outcome] = scope.map([program("sleeper", "root")], **{sys.argv[1]: 1 << 30})
            assert isinstance(outcome.error, pt.ContainmentError), outcome
        with pt.Popen(["cat"], stdin=pt.PIPE) as process:
            assert process.tree.usage().memory is None
        """
    assert "/proc is not mounted" in owners.run(source, limit, wrapper=namespaces.no_proc())
    assert not witness.notes("root.pid")


# The owner's own folder in /proc, as a kernel with no smaps_rollup and no RssAnon would have it.
OLD_PROC = """
mkdir old; cp /proc/$$/stat /proc/$$/auxv old
grep -v -e ^Rss -e ^VmSwap /proc/$$/status >old/status
sed '{}' /proc/$$/smaps >old/smaps
mount --bind old /proc/$$
"""


@pytest.mark.parametrize(
    ("setup", "refused"),
    [
        (OLD_PROC.format("/^Anonymous/d"), True),
        (OLD_PROC.format("s/[0-9]* kB/0 kB/"), True),
        (OLD_PROC.format("") + "rm old/auxv", True),
        (OLD_PROC.format("") + "touch old/smaps_rollup", True),
        (OLD_PROC.format(""), False),
    ],
    ids=["no_field", "zeros", "no_auxv", "only_rollup", "control"],
)
def test_without_the_memory_fields_only_max_memory_is_refused(owners, witness, setup, refused):
    source = """
        import proctree_native as pt
        command = ["sh", "-c", "echo >>ran"]
        try:
            pt.run(command, max_memory=1 << 30)
        except pt.ContainmentError as error:
            print(error)
        with pt.Scope() as scope:
            [outcome] = scope.map([command], max_memory=1 << 30)
            print(type(outcome.error).__name__)
        pt.run(["true"], max_processes=10, max_cpu_time=10, check=True)
        """
    output = owners.run(source, wrapper=namespaces.own_mounts(setup))
    assert ("how much memory" in output, "ContainmentError" in output) == (refused, refused)
    assert len(witness.notes("ran")) == (0 if refused else 2)
