"""One owner that spawns and stops from threads and event loops at once."""

import asyncio
import contextlib
import gc
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import proctree_native as pt
import psutil

from . import bystanders, moves

THREADS, LOOPS, TASKS = 4, 2, 3
ROUNDS, WARM_UP = 10, 3
PATIENCE = 30

#: The interpreter's caches and free lists fill slowly, so even a short soak begins with this many
#: spawns. They and the first `WARM_UP` rounds are not judged for growth.
FIRST_SPAWNS = 4000

#: What an owner may grow by after the warm-up, however many trees it starts.
SLACK = {"resident KiB": 3072, "Python objects": 500}


def _draw(table, count, rng):
    return rng.choices(list(table), list(table.values()), k=count)


def _in_a_thread(count, seed):
    rng = random.Random(seed)
    for move in _draw(moves.IN_THREADS, count, rng):
        move(rng)


def _in_a_loop(count, seed):
    rng = random.Random(seed)
    queue = iter(_draw(moves.IN_LOOPS, count, rng))

    async def work():
        for move in queue:
            await move(rng)

    async def main():
        await asyncio.gather(*(work() for _ in range(TASKS)))

    asyncio.run(main())


def _round(count, seed, pools):
    """Returns the number of bystanders that came and went."""
    workers = [_in_a_thread] * THREADS + [_in_a_loop] * LOOPS
    done = threading.Event()
    passing = pools[-1].submit(bystanders.come_and_go, done)
    try:
        shares = [len(range(index, count, len(workers))) for index in range(len(workers))]
        jobs = [pools[i].submit(work, shares[i], f"{seed}/{i}") for i, work in enumerate(workers)]
        for job in jobs:
            job.result()
    finally:
        done.set()
    return passing.result()


def _settle(expected):
    """Wait for the dropped trees. Then no other child, even a zombie, may be left."""
    deadline = time.monotonic() + PATIENCE
    while left := set(psutil.Process().children(recursive=True)) - expected:
        assert time.monotonic() < deadline, f"left behind: {left}"
        time.sleep(0.02)


def _measure():
    gc.collect()
    me = psutil.Process()
    return {
        "descriptors": me.num_fds(),
        "resident KiB": me.memory_info().rss >> 10,
        "Python objects": sys.getallocatedblocks(),
    }


def run(spawns, seed):
    """Soak this process, and print its figures after each round."""
    complaints = []
    sys.unraisablehook = threading.excepthook = complaints.append
    # One is in this owner's process group, and one is the root of a sibling tree.
    standing = [bystanders.start(), bystanders.start(pt.Popen)]
    expected = set(psutil.Process().children(recursive=True))
    began, passed, samples = time.monotonic(), 0, []
    with contextlib.ExitStack() as stack:
        # Each thread keeps its work. Without a GIL, it makes its own copy of all code that it runs.
        pools = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(THREADS + LOOPS + 1)]
        passed += _round(FIRST_SPAWNS, f"{seed}/first", pools)
        for index in range(ROUNDS):
            passed += _round(len(range(index, spawns, ROUNDS)), f"{seed}/{index}", pools)
            _settle(expected)
            samples.append(_measure())
            print(f"round {index + 1} at {time.monotonic() - began:.0f} s: {samples[-1]}")
    for bystander in standing:
        bystanders.dismiss(bystander)
    assert not complaints, complaints
    growth = {name: value - samples[WARM_UP - 1][name] for name, value in samples[-1].items()}
    print(f"{spawns} spawns beside {passed + len(standing)} bystanders; growth: {growth}")
    assert all(growth[name] <= SLACK.get(name, 0) for name in growth), "the owner grew"
