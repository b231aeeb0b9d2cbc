"""The check that `.ci/hosts` runs on each host: `python anywhere.py [-k WORD]`.

This process is the owner, since an emulator or valgrind does not follow it into a new Python. It
needs only the standard library and a shell's usual tools, and it writes no file. The witness is
/proc. EXPECTED_LEVEL names the containment that the host must give, by default "tree".
EMULATED is set where a child cannot share the owner's memory.
"""

import asyncio
import contextlib
import io
import mmap
import os
import resource
import runpy
import select
import shlex
import signal
import subprocess
import sys
import time
import traceback
import unittest
import warnings
from pathlib import Path
from unittest import mock

import proctree_native as pt
import proctree_native.asyncio

LEVEL = os.environ.get("EXPECTED_LEVEL", "tree")
EMULATED = bool(os.environ.get("EMULATED"))
SHARES_MEMORY = LEVEL == "tree" and not EMULATED
PATIENCE = int(os.environ.get("PATIENCE", 60))
PYTHON = sys.executable
NAP = "sleep 120"

# A target prints its pid once it is as its case describes it.
TARGET = f"sh -c 'echo $$; exec {NAP}'"
SUSPENDED = """
    setsid sh -c 'trap "echo cleaned; exit" TERM; kill -STOP $$' & target=$!
    (for _ in $(seq 120); do sleep 1; kill -0 $target || exit; done; kill -CONT $target) 2>&- &
    until grep -qs '^State:.T' /proc/$target/status; do kill -0 $target || exit; sleep 0.05; done
    echo $target; wait
"""
TIMEOUT_CASES = {
    "a: a grandchild": f"{TARGET}; :",
    "b: its own group": shlex.join(["exec", "bash", "-c", f"set -m; {TARGET} & exec {NAP}"]),
    "c: its own session": f"setsid {TARGET} & wait",
    "d: a daemon": f"setsid -f {TARGET}; exec {NAP}",
    "f: it ignores SIGTERM": f"(trap '' TERM; exec {TARGET}) & wait",
    "g: it is suspended": SUSPENDED,
}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def fork(work):
    """Run `work` in a copy of this process, and return its pid."""
    if pid := os.fork():
        return pid
    try:
        signal.alarm(2 * PATIENCE)
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def in_a_copy(work):
    assert os.waitpid(fork(work), 0)[1] == 0


class Lines:
    """A pipe for a command's output. Whoever holds it open, a line can be had."""

    def __init__(self, test):
        reader, self.writer = os.pipe()
        self._reader = test.enterContext(open(reader, "rb", buffering=0))  # noqa: SIM115
        test.addCleanup(os.close, self.writer)

    def next(self, wait=PATIENCE):
        ready, _, _ = select.select([self._reader], [], [], wait)
        return self._reader.readline().decode().strip() if ready else ""


class Check(unittest.TestCase):
    def setUp(self):
        self.enterContext(warnings.catch_warnings())
        if LEVEL != "tree":
            warnings.simplefilter("ignore", pt.ContainmentWarning)

    def assert_gone(self, pid):
        self.assertFalse(is_running(pid), f"process {pid} still runs")

    def assert_leaked(self, pid):
        self.assertTrue(is_running(pid), "the control did not leak")
        os.kill(pid, signal.SIGKILL)


class LeakMatrix(Check):
    """Each of the nine cases leaks with the standard library, and leaves nothing with ours."""

    def time_out(self, run, command):
        for timeout in (0.5, 2, 8, 32):  # It may fall before there is a target.
            lines = Lines(self)
            with self.assertRaises(subprocess.TimeoutExpired):
                run(command, shell=True, stdout=lines.writer, timeout=timeout)
            if (pid := lines.next(wait=0)).isdecimal():
                return int(pid), lines
        self.fail("the target never started")

    def test_a_timeout(self):
        for name, command in TIMEOUT_CASES.items():
            with self.subTest(name):
                self.assert_leaked(self.time_out(subprocess.run, command)[0])
                target, lines = self.time_out(pt.run, command)
                self.assert_gone(target)
                if command is SUSPENDED:
                    self.assertEqual(lines.next(wait=0), "cleaned")

    def test_e_the_root_exits(self):
        def play(run, **options):
            lines = Lines(self)
            run(f"{NAP} & echo $!", shell=True, stdout=lines.writer, check=True, **options)
            return int(lines.next())

        self.assert_leaked(play(subprocess.run))
        self.assert_gone(play(pt.run, leftovers="stop", linger=0))

    def test_h_the_owner_and_its_whole_group_are_killed(self):
        def play(run):
            def own():
                os.setsid()
                run(f"setsid {TARGET} & wait", shell=True, stdout=lines.writer)

            lines = Lines(self)
            owner = fork(own)
            target = int(lines.next())
            self.assertTrue(is_running(target))
            os.killpg(owner, signal.SIGKILL)
            os.waitpid(owner, 0)
            return target

        self.assert_leaked(play(subprocess.run))
        target = play(pt.run)
        wait_until(lambda: not is_running(target))

    def test_i_a_task_is_cancelled(self):
        async def play(module):
            async def work():
                process = await module.create_subprocess_shell(f"{TARGET}; :", stdout=lines.writer)
                try:
                    started.set()
                    await process.wait()
                finally:
                    process.kill()
                    await process.wait()

            lines, started = Lines(self), asyncio.Event()
            task = asyncio.create_task(work())
            await asyncio.wait_for(started.wait(), PATIENCE)
            target = int(lines.next())
            self.assertTrue(is_running(target))
            task.cancel()
            await asyncio.wait([task])
            return target

        self.assert_leaked(asyncio.run(play(asyncio)))
        self.assert_gone(asyncio.run(play(proctree_native.asyncio)))


class Verdicts(Check):
    def test_the_level_is_the_best_here_and_a_lower_one_has_its_reason(self):
        found = pt.capabilities()
        self.assertEqual(found.containment, LEVEL, found.reason)
        self.assertTrue(found.owner_death)
        if LEVEL != "tree":
            self.assertIn("PR_SET_CHILD_SUBREAPER", found.reason)

    def test_doctor(self):
        with (
            mock.patch.object(sys, "argv", ["proctree-native", "doctor"]),
            contextlib.redirect_stdout(io.StringIO()) as printed,
            self.assertRaises(SystemExit) as ending,
        ):
            runpy.run_module("proctree_native", run_name="__main__")
        text = printed.getvalue()
        self.assertEqual(ending.exception.code, int(LEVEL != "tree"), text)
        self.assertRegex(text, f"containment +{LEVEL}:")
        self.assertEqual(text.count(": gone"), 2, text)


class Starting(Check):
    def assert_the_root_is_in_our_group(self):
        # The fifth and sixth fields are the group and the session.
        fields = pt.run(["cat", "/proc/self/stat"], capture_output=True, check=True).stdout.split()
        self.assertEqual((int(fields[4]), int(fields[5])), (os.getpgid(0), os.getsid(0)))

    def test_from_any_owner(self):
        # gVisor freezes if a keeper leaves its session while its root shares an orphaned group.
        for lead in (os.setsid, os.setpgrp):

            def own(lead=lead):
                lead()
                self.assert_the_root_is_in_our_group()
                in_a_copy(self.assert_the_root_is_in_our_group)

            with self.subTest(lead.__name__):
                in_a_copy(own)

    def test_from_an_owner_whose_group_is_outside_its_pid_namespace(self):
        unshare = ["unshare", "--pid", "--fork"]
        if subprocess.run([*unshare, "true"], stderr=subprocess.DEVNULL).returncode:
            self.skipTest("no pid namespace can be made here")
        source = "import proctree_native as pt; exit(pt.run('exit 3', shell=True).returncode)"
        owner = subprocess.run([*unshare, PYTHON, "-Wignore", "-c", source], start_new_session=True)
        self.assertEqual(owner.returncode, 3)

    def test_with_each_kind_of_start(self):
        for options in (
            {},
            {"start_new_session": True},
            {"process_group": 0},
            {"preexec_fn": os.setsid},
            {"containment": "group"},
        ):
            with self.subTest(**options):
                done = pt.run("cat; exit 3", shell=True, input=b"hi", stdout=pt.PIPE, **options)
                self.assertEqual((done.returncode, done.stdout), (3, b"hi"))
                with self.assertRaises(FileNotFoundError):
                    pt.run(["/no/such/program"], **options)

    def test_the_owners_pages_are_not_copied(self):
        # A fork takes away the right to write, so afterwards a write to each page is a fault.
        def faults_after(**options):
            pt.run(["true"], check=True, **options)
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            heap[:: mmap.PAGESIZE] = bytes(pages)
            return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

        pages = 2000
        heap = self.enterContext(mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE))
        with contextlib.suppress(OSError):
            heap.madvise(mmap.MADV_NOHUGEPAGE)
        faults_after()
        if not SHARES_MEMORY or faults_after(preexec_fn=lambda: None) < pages:
            self.skipTest("every spawn forks here, or page faults are not counted")
        self.assertLess(faults_after(), pages // 2)

    def test_as_another_user_with_no_descriptor_of_ours(self):
        command = ["sh", "-c", "id -u; for n in $(seq 3 40); do [ ! -L /proc/$$/fd/$n ]; done"]
        options = {"user": 65534, "cwd": "/", "stdout": subprocess.PIPE}
        try:
            expected = subprocess.run([command[0], "-e", *command[1:]], **options)
        except OSError:
            self.skipTest("there is no other user to be")
        done = pt.run([command[0], "-e", *command[1:]], **options)
        self.assertEqual((done.returncode, done.stdout), (expected.returncode, b"65534\n"))

    def test_on_a_terminal(self):
        with pt.Scope() as scope:
            command = 'read line && echo "got $line" && stty size'
            outcome = scope.run(command, pty=True, input="this\n", timeout=PATIENCE)
        self.assertRegex(outcome.stdout, r"got this\r\n24 80")


class Stopping(Check):
    THREADED = """if True:
        import os, signal, threading, time
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN + 2])
        for _ in range(3):
            threading.Thread(target=time.sleep, args=[120], daemon=True).start()
        os.write(1, b"%d\\n" % os.getpid())
        os.read(0, 1)
        count = 0  # Real-time signals queue, so each one is counted.
        while signal.sigtimedwait([signal.SIGRTMIN + 2], 0):
            count += 1
        os.write(1, b"%d\\n" % count)
        time.sleep(120)
    """

    def test_a_process_with_threads_gets_one_signal_and_one_entry(self):
        lines, command = Lines(self), [PYTHON, "-ISc", self.THREADED]
        with pt.Popen(command, stdin=pt.PIPE, stdout=lines.writer) as process:
            try:
                pid = int(lines.next())
                self.assertEqual(list(process.tree.pids()), [pid])
                if not EMULATED:  # qemu gives real-time signals other numbers.
                    process.tree.signal(signal.SIGRTMIN + 2)
                    process.stdin.close()
                    self.assertEqual(lines.next(), "1")
            finally:
                report = process.stop(grace=PATIENCE)
        self.assertEqual([entry.pid for entry in report.terminated], [pid])
        self.assertTrue(report.clean)

    def test_kill_tree_by_token(self):
        lines = Lines(self)
        with subprocess.Popen(f"setsid {TARGET} & wait", shell=True, stdout=lines.writer) as root:
            try:
                target, token = int(lines.next()), pt.identify(root.pid)
                in_a_copy(lambda: self.assertTrue(pt.is_alive(token)))
                report = pt.kill_tree(token, grace=PATIENCE)
            finally:
                root.kill()
        self.assertEqual({entry.pid for entry in report.terminated}, {root.pid, target})
        self.assert_gone(target)

    def test_a_kill_sends_no_hangup_to_the_group_that_the_tree_shares_with_its_owner(self):
        # gVisor sends one if a process leaves an orphaned group in which another is suspended.
        def own():
            os.setsid()
            for kill in (lambda it: it.stop(grace=0), lambda it: pt.kill_tree(it.pid, grace=0)):
                lines = Lines(self)
                command = f"{NAP} & {NAP} & {TARGET} & wait"
                with pt.Popen(command, shell=True, stdout=lines.writer, linger=0) as process:
                    target = int(lines.next())
                    kill(process)
                    self.assert_gone(target)

        in_a_copy(own)


class InAScope(Check):
    def setUp(self):
        super().setUp()
        self.scope = self.enterContext(pt.Scope(timeout=PATIENCE))


class Map(InAScope):
    def test_each_command_has_its_own_tree_and_outcome(self):
        commands = [f"echo $PPID {number}; exit {number}" for number in range(12)]
        commands[3:3] = [f"setsid {NAP} & echo $!", ["/no/such"], {"args": NAP, "timeout": 0.2}]
        outcomes = list(self.scope.map(commands, jobs=2, linger=0))
        daemon, missing, slow = (outcomes.pop(3) for _ in range(3))
        self.assert_gone(int(daemon.stdout))
        self.assertEqual([entry.pid for entry in daemon.report.terminated], [int(daemon.stdout)])
        self.assertIsInstance(missing.error, FileNotFoundError)
        self.assertEqual(slow.ended_by, "timeout")
        keepers, numbers = zip(*(map(int, it.stdout.split()) for it in outcomes), strict=True)
        self.assertEqual(list(numbers), [*range(12)])
        self.assertEqual([it.returncode for it in outcomes], [*range(12)])
        self.assertEqual(len(set(keepers)) < 12, SHARES_MEMORY, "keepers are reused")

    def test_leaving_the_loop_stops_what_runs(self):
        lines = Lines(self)
        commands = ["true", {"args": f"setsid {TARGET} & wait", "stdout": lines.writer}]
        for _ in self.scope.map(commands, jobs=2):
            target = int(lines.next())
            self.assertTrue(is_running(target))
            break
        self.assert_gone(target)


class Limits(InAScope):
    def assert_stopped(self, limit, command, **options):
        """The limit has to see what a daemon does, and the stop has to reach it."""
        daemon = shlex.join(["setsid", "-f", "sh", "-c", f"echo $$; exec {command}"])
        outcome = self.scope.run(f"{daemon}; exec {NAP}", **options)
        self.assertEqual(outcome.ended_by, limit, outcome)
        self.assert_gone(int(outcome.stdout))

    def test_memory(self):
        # Each dd fills one block of 30 MiB, and holds it for a reader that never reads.
        hog = f"dd if=/dev/zero bs=30M count=1 iflag=fullblock | {NAP}"
        hogs = shlex.join(["sh", "-c", f"{hog} & {hog} & {hog}"])
        self.assert_stopped("memory", hogs, max_memory=75 << 20)

    def test_the_owner_neither_counts_nor_is_offered_to_the_kernels_kill(self):
        score = Path("/proc/self/oom_score_adj")
        heap, before = b"x" * (100 << 20), score.read_text()
        for hook in (None, lambda: time.sleep(0.3)):
            outcome = self.scope.run("sleep 0.3", max_memory=len(heap) // 2, preexec_fn=hook)
            self.assertEqual(outcome.ended_by, "exit")
        self.assertEqual(score.read_text(), before)

    def test_processes(self):
        crowd = shlex.join(["sh", "-c", f"for _ in $(seq 20); do {NAP} & done; wait"])
        self.assert_stopped("processes", crowd, max_processes=10)

    def test_cpu_time(self):
        busy = shlex.join(["timeout", "120", "sh", "-c", "while :; do :; done"])
        self.assert_stopped("cpu_time", busy, max_cpu_time=1)

    def test_a_tree_within_them_is_left_alone(self):
        # Each of the forks shares its parent's 45 MiB, and an idle thread costs next to nothing.
        source = """if True:
            import os, threading, time
            heap = b"x" * (45 << 20)
            for _ in range(5):
                if not os.fork():
                    time.sleep(1)
                    os._exit(0)
            for _ in range(5):
                os.wait()
            for _ in range(40):
                threading.Thread(target=time.sleep, args=[1]).start()
        """
        limits = {"max_memory": 100 << 20, "max_processes": 10, "max_cpu_time": PATIENCE}
        outcome = self.scope.run([PYTHON, "-ISc", source], **limits)
        self.assertEqual((outcome.ended_by, outcome.returncode), ("exit", 0), outcome)
        self.assertGreater(outcome.usage.peak_memory, 40 << 20)


class Shell(InAScope):
    def test_it_keeps_its_state_and_its_jobs_through_a_timeout(self):
        shell = self.scope.shell()
        server = int(shell.run(f"cd /usr; name=kept; {NAP} & echo $!").stdout)
        outcome = shell.run(f"cd /; name=lost; {NAP}", timeout=1)
        self.assertEqual(outcome.ended_by, "timeout")
        self.assertTrue(is_running(server))
        self.assertEqual(shell.run('echo "$PWD $name"; kill %1').stdout, "/usr kept\n")
        self.assert_gone(server)


if __name__ == "__main__":
    unittest.main(verbosity=2)
