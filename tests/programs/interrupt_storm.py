"""`main(entry_point, loop, rounds)` has a real timer raise KeyboardInterrupt in each round.

The moments are seeded. After each round the interrupt must have come out of the call, and nothing
may run. At the end, no descriptor and no temporary file may be left. It prints how many rounds were
interrupted. Linux only, and it needs the package and a temporary folder of its own.
"""

import contextlib
import gc
import glob
import importlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import warnings

import proctree_native as pt

SLEEP = ["sleep", "90"]
PIPES = {"stdout": pt.PIPE, "stderr": pt.PIPE}
PACKAGE = os.path.dirname(pt.__file__) + os.sep


class Timer:
    """Raises once, at the first moment after a random delay that is `wanted(frame)`."""

    def __init__(self):
        self._dice, self._wanted, self.fired = random.Random(0), None, False

    def arm(self, wanted=lambda frame: True):
        self._wanted = wanted
        # It repeats, since Python misses a signal that comes just before a call blocks.
        signal.setitimer(signal.ITIMER_REAL, 10 ** self._dice.uniform(-6, -2.3), 0.02)

    def disarm(self):
        self._wanted = None
        signal.setitimer(signal.ITIMER_REAL, 0)

    def handle(self, _, frame):
        if self._wanted is None:
            return
        if self._wanted(frame):
            self._wanted, self.fired = None, True
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 1e-4, 0.02)


def in_the_call(frame):
    """Nothing can guard the moment between a call's return and the caller's use of the handle."""
    return frame.f_code.co_filename != __file__


def in_our_part_of_the_task(frame):
    """An event loop's own code does not survive an interrupt, with or without us."""
    code = frame.f_code
    if not code.co_filename.startswith((PACKAGE, subprocess.__file__)):
        return False
    # No coroutine can guard its own first instruction.
    is_outermost = frame.f_back.f_code.co_filename == __file__
    if is_outermost and code.co_name == "__aexit__" and frame.f_lineno == code.co_firstlineno:
        return False
    while frame.f_code.co_filename.startswith((PACKAGE, subprocess.__file__)):
        frame = frame.f_back
    return frame.f_code.co_name.startswith("async_")


def impatient(process):
    """After an interrupt, the standard class's waits give the root a quarter of a second."""
    process._sigint_wait_secs = 0
    return process


timer, scope = Timer(), pt.Scope()
shells = {}


def arm_at_the_end(*wanted):
    """An `on_output` for a command whose last act is to print, to reach what a call does last."""
    return lambda _: timer.arm(*wanted)


def blocking_run():
    timer.arm()
    pt.run(SLEEP, grace=0, timeout=20)


def blocking_run_with_pipes():
    timer.arm()
    pt.run(SLEEP, grace=0, input=b"x", **PIPES)


def blocking_run_in_a_group():
    timer.arm()
    pt.run(SLEEP, grace=0, containment="group")


def blocking_run_that_times_out():
    timer.arm()
    with contextlib.suppress(pt.TimeoutExpired):
        pt.run(SLEEP, timeout=0.001, **PIPES)


def blocking_popen():
    timer.arm(in_the_call)
    process = pt.Popen(SLEEP, **PIPES)
    timer.disarm()
    process.stop()


def blocking_patched_popen():
    with pt.patch():
        timer.arm(in_the_call)
        process = subprocess.Popen(SLEEP, **PIPES)
        timer.disarm()
    process.stop()


def blocking_end_of_a_block():
    with impatient(pt.Popen(SLEEP, **PIPES)):
        timer.arm()


def blocking_communicate():
    with impatient(pt.Popen(SLEEP, stdin=pt.PIPE, **PIPES)) as process:
        timer.arm()
        process.communicate(b"x")


def blocking_kill_wait_and_stop():
    with pt.Popen(SLEEP) as process:
        timer.arm()
        process.terminate()
        process.kill()
        process.wait()
        process.tree.wait()
        process.stop()


def blocking_scope_run():
    timer.arm()
    scope.run(SLEEP, input="x", on_output=print)


def blocking_scope_run_that_times_out():
    timer.arm()
    scope.run(SLEEP, timeout=0.001, pty=True)


def blocking_scope_start():
    timer.arm(in_the_call)
    job = scope.start(SLEEP, stdin=pt.PIPE)
    timer.disarm()
    job.stop()


def blocking_job():
    with pt.Scope() as own:
        job = own.start(SLEEP, stdin=pt.PIPE)
        timer.arm()
        job.write("x")
        job.read(0.0005)
        job.stop()
        job.wait()


def blocking_end_of_a_scope():
    with pt.Scope() as own:
        own.start(SLEEP)
        timer.arm()


def blocking_map():
    timer.arm()
    list(scope.map([["true"], SLEEP, SLEEP, SLEEP], jobs=2, input="x"))


def blocking_map_to_its_end():
    timer.arm()
    list(scope.map([["true"], ["/no/such/program"], SLEEP], jobs=2, timeout=0.001))


def blocking_shell_run():
    timer.arm()
    shells["bash"].run(SLEEP)


def blocking_shell_run_to_its_end():
    shells["bash"].run("echo", on_output=arm_at_the_end())


def blocking_shell_start():
    timer.arm(in_the_call)
    job = shells["bash"].start(SLEEP)
    timer.disarm()
    job.stop()


def blocking_shell_that_waits_for_its_own_job():
    timer.arm()
    shells["sh"].run("sleep 90 & jobs; wait %1")


def blocking_shell_that_lists_jobs_to_its_end():
    shells["sh"].run("jobs; echo", on_output=arm_at_the_end())


def blocking_shell_that_waits_for_an_earlier_job():
    with pt.Scope(grace=0) as own:
        shell = own.shell()
        shell.run("sleep 90 >/dev/null 2>&1 &")
        timer.arm()
        shell.run("jobs; wait %1")


def blocking_kill_tree():
    with subprocess.Popen(SLEEP) as stranger:
        try:
            timer.arm()
            pt.kill_tree(stranger.pid)
        finally:
            timer.disarm()
            stranger.terminate()
            stranger.wait(20)  # One that was left suspended would not end.


async def async_run():
    timer.arm(in_our_part_of_the_task)
    with contextlib.suppress(pt.TimeoutExpired):
        await pt.asyncio.run(SLEEP, timeout=0.002, input=b"x", **PIPES)


async def async_create_subprocess():
    timer.arm(in_our_part_of_the_task)
    process = await pt.asyncio.create_subprocess_exec(*SLEEP, **PIPES)
    timer.disarm()
    await process.stop()


async def async_end_of_a_block():
    spawn = pt.asyncio.create_subprocess_shell
    async with await spawn("sleep 90 &", linger=0.005, leftovers="stop", **PIPES):
        timer.arm(in_our_part_of_the_task)


async def async_communicate():
    spawn = pt.asyncio.create_subprocess_shell
    async with await spawn("sleep 90 &", linger=0.005, leftovers="stop", **PIPES) as process:
        timer.arm(in_our_part_of_the_task)
        await process.communicate()


async def async_any_run_process():
    timer.arm(in_our_part_of_the_task)
    await pt.anyio.run_process("sleep 90 &", linger=0.002, leftovers="stop")


async def async_any_open_process():
    timer.arm(in_our_part_of_the_task)
    process = await pt.anyio.open_process(SLEEP)
    timer.disarm()
    await process.stop()
    await process.aclose()


async def async_any_end_of_a_block():
    async with await pt.anyio.open_process("sleep 90 &", linger=0.005, leftovers="stop"):
        timer.arm(in_our_part_of_the_task)


async def async_any_scope_run():
    timer.arm(in_our_part_of_the_task)
    await scope.arun(SLEEP, timeout=0.002)


async def async_any_scope_start():
    timer.arm(in_our_part_of_the_task)
    job = await scope.astart(SLEEP)
    timer.disarm()
    await job.stop()


async def async_any_end_of_a_scope():
    async with pt.Scope() as own:
        await own.astart(SLEEP)
        timer.arm(in_our_part_of_the_task)


async def async_any_map():
    commands = [["true"], SLEEP, SLEEP]
    async with contextlib.aclosing(scope.amap(commands, jobs=2, timeout=0.002)) as outcomes:
        timer.arm(in_our_part_of_the_task)
        async for _ in outcomes:
            pass
        timer.disarm()


async def async_any_shell_run():
    timer.arm(in_our_part_of_the_task)
    await shells["bash"].arun(SLEEP, timeout=0.002)


async def async_any_shell_run_to_its_end():
    await shells["sh"].arun("jobs; echo", on_output=arm_at_the_end(in_our_part_of_the_task))


def entry_points():
    """Those with "any" in their name run on trio too."""
    return [name for name in globals() if name.startswith(("blocking_", "async_"))]


def children(pid):
    """The name of each child that runs, by its id."""
    found = {}
    for listing in glob.glob(f"/proc/{pid}/task/*/children"):
        with contextlib.suppress(OSError), open(listing) as file:
            for child in file.read().split():
                with contextlib.suppress(OSError), open(f"/proc/{child}/stat") as stat:
                    name, _, rest = stat.read().partition("(")[2].rpartition(") ")
                    found |= {} if rest[0] in "ZX" else {child: name}
    return found


def running():
    """A keeper may still be on its way out, but nothing below it may run."""
    ours = children("self")
    below_keepers = [name for pid in ours for name in children(pid).values()]
    return below_keepers + [name for name in ours.values() if name == "sleep"]


def holdings():
    """The open descriptors, each with its target, and the temporary files."""
    found = set(os.listdir(tempfile.gettempdir()))
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            found.add(f"{number} -> {os.readlink(f'/proc/self/fd/{number}')}")
    return found


def places(error):
    """The lines of the package and of `subprocess` that an interrupt came through, last first."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    known = [it for it in frames if it.filename.startswith((PACKAGE, subprocess.__file__))]
    return [f"{it.filename.removeprefix(PACKAGE)}:{it.lineno} {it.name}" for it in known]


class Ledger:
    """What each round has left open or on disk, with the place of that round's interrupt."""

    def __init__(self):
        self._before, self._left = holdings(), {}

    def update(self, where=()):
        self._left = {it: self._left.get(it, where) for it in holdings() - self._before}

    def leaks(self):
        """The standard `Popen` loses its pipes to an interrupt in its own code, as without us."""
        gc.collect()
        self.update()
        return [
            f"{held}, after an interrupt at {' < '.join(where[:3]) or 'no known place'}"
            for held, where in self._left.items()
            if not ("pipe:" in held and where and where[0].startswith(subprocess.__file__))
        ]

    async def verify(self, is_async):
        deadline = time.monotonic() + 10
        while self.leaks() and time.monotonic() < deadline:
            await sys.modules["anyio"].sleep(0.01) if is_async else time.sleep(0.01)
        assert not (leaks := self.leaks()), "\n".join(["left behind:", *leaks])


async def storm(entry_point, rounds):
    if is_async := entry_point.__name__.startswith("async_"):
        await scope.arun(["true"])  # A loop's wake-up socket lasts as long as the loop.
    ledger = Ledger()
    errors, lost = [], []  # A kept traceback must not be what keeps a tree alive, or stops it.
    sys.unraisablehook = lambda unraisable: lost.append(unraisable.object)
    for number in range(rounds):
        timer.fired, came_out = False, False
        try:
            if pending := entry_point():
                await pending
            timer.disarm()
        except KeyboardInterrupt as error:
            timer.disarm()
            errors.append(error)
            came_out = True
        if left := running():
            raise AssertionError(f"round {number} left {left}") from (errors or [None])[-1]
        assert came_out == timer.fired, f"round {number} lost its interrupt in {lost}"
        ledger.update(places(errors[-1]) if came_out else ())
    print(len(errors))
    errors.clear()  # A handle that a traceback holds may keep its pipes.
    for shell in shells.values():  # A job's files last until the next call.
        assert shell.run("echo usable").stdout == "usable\n"
    await ledger.verify(is_async)


def main(name, loop, rounds):
    warnings.simplefilter("ignore", ResourceWarning)  # The standard library's own pipes.
    signal.signal(signal.SIGALRM, timer.handle)
    entry_point = globals()[name]
    # Python's imports do not survive an interrupt, so those that come at first use come now.
    pt.run(["true"], input=b"", **PIPES), scope.run(["true"], pty=True), pt.kill_tree
    # So does what stays open for good.
    scope.start(SLEEP).stop(), list(scope.map([["true"]])), pt.run(["true"], containment="group")
    for program in ("bash", "sh") if "shell" in name else ():
        shells[program] = scope.shell(program, grace=0)
        shells[program].run("jobs")
    if loop == "none":
        with contextlib.suppress(StopIteration):
            storm(entry_point, int(rounds)).send(None)
        return
    importlib.import_module("proctree_native.asyncio")
    importlib.import_module("proctree_native.anyio")
    if loop == "trio":
        importlib.import_module(loop).run(storm, entry_point, int(rounds))
    else:
        importlib.import_module(loop).run(storm(entry_point, int(rounds)))
