"""Many commands at once, from event loops and from threads."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

import anyio
import processkit
import proctree_native as pt
from proctree_native import asyncio as pt_asyncio

from . import peers, stage
from .measure import OURS, Contest, Target, Trial
from .stage import TRUE

AT_ONCE = 32
ON_UVLOOP = f"{OURS} on uvloop"
ARUN = f"{OURS}, scope.arun"


async def _each(count: int, work: Callable[[int], Awaitable[object]], at_once: int) -> None:
    numbers = iter(range(count))

    async def worker() -> None:
        for number in numbers:
            await work(number)

    await asyncio.gather(*(worker() for _ in range(at_once)))


def _rate(name: str, work: Callable[[], Awaitable[object]], count: int = 640) -> Trial:
    async def main() -> float:
        start = time.perf_counter()
        await _each(count, lambda _: work(), AT_ONCE)
        return count / (time.perf_counter() - start)

    return lambda: peers.on_loop_of(name, main())


async def _start_and_wait(library: Any) -> None:
    await (await library.create_subprocess_exec(TRUE)).wait()


def throughput() -> Iterator[Contest]:
    ours, standard = partial(_start_and_wait, pt_asyncio), partial(_start_and_wait, asyncio)
    works: dict[str, Callable[[], Awaitable[object]]] = {
        OURS: ours,
        ON_UVLOOP: ours,
        "asyncio": standard,
        "uvloop": standard,
        "anyio": lambda: anyio.run_process([TRUE], stdout=None, stderr=None),
        "processkit-py": lambda: processkit.Command(TRUE).aexit_code(),
    }
    bounds = {"asyncio": 1 / 0.67, "uvloop": 1.0, "processkit-py": 3.0}
    yield Contest(
        f"short commands, {AT_ONCE} at a time",
        "a second",
        {name: _rate(name, work) for name, work in works.items()},
        [Target(name, at_least=bound) for name, bound in bounds.items()]
        + [Target("uvloop", at_least=1.0, subject=ON_UVLOOP)],
        rounds=15,
    )
    small = _rate(OURS, ours)
    yield Contest(
        f"short commands, {AT_ONCE} at a time, from an owner with a 2 GiB heap",
        "a second",
        {OURS: stage.under(stage.large_heap, small), "a small owner": small},
        [Target("a small owner", at_least=0.9)],
        rounds=11,
    )


def captured_tasks() -> Iterator[Contest]:
    count, at_once = 400, 4

    async def ours() -> None:
        async with pt.Scope() as scope:
            await _each(count, lambda _: scope.arun([TRUE]), at_once)

    async def communicate(_: int) -> None:
        process = await asyncio.create_subprocess_exec(TRUE, stdout=pt.PIPE, stderr=pt.PIPE)
        await process.communicate()

    async def timed(work: Callable[[], Awaitable[None]]) -> float:
        start = time.perf_counter()
        await work()
        return (time.perf_counter() - start) / count * 1e6

    def trial(work: Callable[[], Awaitable[None]]) -> Trial:
        return lambda: peers.on_loop_of("uvloop", timed(work))

    yield Contest(
        f"/bin/true with capture, {at_once} at a time on uvloop",
        "µs each",
        {ARUN: trial(ours), "uvloop": trial(partial(_each, count, communicate, at_once))},
        [Target("uvloop", 1.0, subject=ARUN)],
    )


async def _longest_stall(library: Any) -> float:
    await _start_and_wait(library)
    spawn = asyncio.ensure_future(library.create_subprocess_exec(TRUE))
    longest = 0.0
    while not spawn.done():
        before = time.perf_counter()
        await asyncio.sleep(0)
        longest = max(longest, time.perf_counter() - before)
    await spawn.result().wait()
    return longest * 1e6


def stalls() -> Iterator[Contest]:
    def trial(name: str, library: Any) -> Trial:
        return lambda: peers.on_loop_of(name, _longest_stall(library))

    libraries = {OURS: pt_asyncio, "asyncio": asyncio, "uvloop": asyncio}
    with stage.large_heap():
        yield Contest(
            "the loop's longest stall during a spawn, with a 2 GiB heap",
            "µs",
            {name: trial(name, library) for name, library in libraries.items()},
            [Target("uvloop", 0.1)],
        )
