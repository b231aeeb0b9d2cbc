"""Thousands of short commands through `Scope.map`, beside every other way to run them."""

import asyncio
import hashlib
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import processkit
import proctree_native as pt
import psutil

from . import peers, stage
from .measure import OURS, Contest, Target, microseconds, milliseconds
from .peers import MAP
from .stage import TRUE

JOBS = 4
TIMEOUT = 60
AMAP = f"{OURS}, amap"

Job = Callable[[list[list[str]]], list[bytes]]
"""Runs the commands, with capture and a timeout, and returns what each printed."""


def _map(commands: list[list[str]]) -> list[bytes]:
    with pt.Scope() as scope:
        return [it.stdout.encode() for it in scope.map(commands, JOBS, timeout=TIMEOUT)]


async def _amap(commands: list[list[str]]) -> list[bytes]:
    async with pt.Scope() as scope:
        return [it.stdout.encode() async for it in scope.amap(commands, JOBS, timeout=TIMEOUT)]


def _threads(name: str, commands: list[list[str]]) -> list[bytes]:
    with ThreadPoolExecutor(JOBS) as pool:
        return list(pool.map(peers.SYNC[name], commands, itertools.repeat(TIMEOUT)))


def _tasks(name: str, commands: list[list[str]]) -> list[bytes]:
    outputs, numbered = [b""] * len(commands), enumerate(commands)

    async def worker() -> None:
        for number, command in numbered:
            outputs[number] = await peers.ASYNC[name](command, TIMEOUT)

    async def main() -> None:
        await asyncio.gather(*(worker() for _ in range(JOBS)))

    peers.on_loop_of(name, main())
    return outputs


def _processkit(commands: list[list[str]]) -> list[bytes]:
    batch = [peers.processkit_command(command, TIMEOUT) for command in commands]
    results = processkit.output_all_bytes(batch, concurrency=JOBS)
    return [getattr(result, "stdout", b"") for result in results]


def _tool(tool: list[str], commands: list[list[str]]) -> list[bytes]:
    """All commands are one program, with one argument or none. The output shares one pipe."""
    names = "".join(f"{command[-1]}\n" for command in commands).encode()
    template = [commands[0][0], "{}"][: len(commands[0])]
    done = subprocess.run([*tool, *template], input=names, capture_output=True, check=True)
    return done.stdout.splitlines(keepends=True)


_JOBS: dict[str, Job] = {
    MAP: _map,
    AMAP: lambda commands: asyncio.run(_amap(commands)),
    f"{OURS}, run from threads": partial(_threads, OURS),
    "subprocess from threads": partial(_threads, "subprocess"),
    "asyncio": partial(_tasks, "asyncio"),
    "uvloop": partial(_tasks, "uvloop"),
    "anyio": partial(_tasks, "anyio"),
    "processkit-py, output_all": _processkit,
    f"xargs -P{JOBS}": partial(_tool, ["xargs", "-I{}", f"-P{JOBS}"]),
    "GNU parallel": partial(_tool, ["parallel", "--will-cite", f"-j{JOBS}"]),
}


def _floor(count: int) -> None:
    run = stage.floor()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(lambda _: [run() for _ in range(count // JOBS)], range(JOBS)))


def batches() -> Iterator[Contest]:
    count = 600
    commands = [[TRUE]] * count  # As the floor's. With an argument, it would load a locale.
    bounds = {"floor": 1.2, "subprocess from threads": 0.75, "uvloop": 0.9, f"xargs -P{JOBS}": 0.85}
    works: dict[str, Callable[[], object]] = {"floor": partial(_floor, count)}
    works |= {name: partial(_JOBS[name], commands) for name in (MAP, AMAP, *list(bounds)[1:])}
    yield Contest(
        f"/bin/true, {JOBS} at a time, with capture and a timeout",
        "µs each",
        {name: partial(_each, work, count) for name, work in works.items()},
        [Target(name, bound, subject=MAP) for name, bound in bounds.items()],
    )
    yield Contest(
        "the owner's processor time in that map",
        "µs each",
        {MAP: partial(_processor_time_each, works[MAP], count)},
        [Target(None, 71.5, subject=MAP)],
    )


def _processor_time_each(work: Callable[[], object], count: int) -> float:
    """That of all the owner's threads, without its keepers and commands."""
    start = time.process_time()
    work()
    return (time.process_time() - start) / count * 1e6


def _each(work: Callable[[], object], count: int) -> float:
    return microseconds(work, 1)() / count


def checksums() -> Iterator[Contest]:
    if shutil.which("parallel") is None:
        sys.exit("this benchmark needs GNU parallel")
    with tempfile.TemporaryDirectory() as folder:
        source, commands, lines = random.Random(0), [], []
        for number in range(2000):
            path, data = Path(folder, str(number)), source.randbytes(4096)
            path.write_bytes(data)
            commands.append(["sha256sum", str(path)])
            lines.append(f"{hashlib.sha256(data).hexdigest()}  {path}\n".encode())

        def check(job: Job) -> None:
            assert sorted(job(commands)) == sorted(lines)

        others = [name for name in _JOBS if not name.startswith(OURS)]
        yield Contest(
            f"sha256sum for each of 2,000 files, {JOBS} at a time",
            "ms",
            {name: milliseconds(partial(check, job)) for name, job in _JOBS.items()},
            [Target(name, 1.0, subject=ours) for ours in (MAP, AMAP) for name in others],
            rounds=5,
        )


def long_batches() -> Iterator[Contest]:
    growth = []

    def run(count: int) -> None:
        owner, most = psutil.Process(), 0
        before = owner.memory_info().rss
        with pt.Scope() as scope:
            outcomes = scope.map(itertools.repeat([TRUE], count), JOBS, timeout=TIMEOUT)
            for number, outcome in enumerate(outcomes):
                assert outcome.returncode == 0
                most = most if number % 1000 else max(most, owner.memory_info().rss)
        if count == 100_000:
            growth.append((most - before) / (1 << 20))

    yield Contest(
        "ten times the commands in one map",
        "ms",
        {f"{count:,} commands": milliseconds(partial(run, count)) for count in (100_000, 10_000)},
        [Target("10,000 commands", 11, subject="100,000 commands")],
        rounds=2,
    )
    yield Contest(
        "the owner's largest growth in those maps of 100,000",
        "MiB",
        {MAP: lambda: max(growth)},
        [Target(None, 8, subject=MAP)],
        rounds=2,
    )
