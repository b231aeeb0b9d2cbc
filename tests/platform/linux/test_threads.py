"""A call that waits drives its own tree, and one native thread drives all the others."""

import pytest

# `watcher(n)` is a command that notes the owner's threads n times, a tenth of a second apart.
PRELUDE = """
    import asyncio, os, sys, threading, proctree_native as pt
    PIPES = {"stdout": pt.PIPE, "stderr": pt.PIPE}

    def watcher(times):
        look = f"ls /proc/{os.getpid()}/task >>threads; echo out; echo err >&2; sleep 0.1"
        return ["sh", "-c", f"for i in $(seq {times}); do {look}; done"]

    def other_threads():
        with open("threads") as file:
            return {*file.read().split(), *os.listdir("/proc/self/task")} - {str(os.getpid())}
"""


@pytest.mark.parametrize(
    "call",
    [
        "pt.run(command)",
        "pt.run(command, input=bytes(1 << 20), timeout=60, **PIPES)",
        "(process := pt.Popen(command, stdin=pt.PIPE, **PIPES)).communicate(bytes(1 << 20), 60)",
        "(process := pt.Popen(command)).wait()",
        "(process := pt.Popen(command)).wait(60)",
    ],
    ids=["run", "run with pipes", "communicate", "wait", "wait with a timeout"],
)
def test_a_long_blocking_call_starts_no_thread(owners, call):
    source = f"{PRELUDE}\n    command = watcher(12)\n    {call}\n    print(len(other_threads()))"
    assert owners.run(source).split()[-1] == "0"


SCOPE = """
    KINDS = [{}, {"pty": True}, {"idle_timeout": 60}, {"timeout": 60, "input": "x"}]

    async def main(scope):
        jobs = [await scope.astart(watcher(2), **kind) for kind in KINDS]
        runs = [scope.arun(watcher(2), **kind) for kind in KINDS]
        return await asyncio.gather(*runs, *(job.wait() for job in jobs))

    with pt.Scope() as scope:
        scope.run("sleep 90 &")
        jobs = [scope.start(watcher(5), **kind) for kind in KINDS]
        outcomes = [scope.run(watcher(1), **kind) for kind in KINDS]
        outcomes += asyncio.run(main(scope)) + [job.wait() for job in jobs]
        assert {(it.ended_by, it.returncode) for it in outcomes} == {("exit", 0)}
        assert threading.active_count() == 1
    print(len(other_threads()))
"""


def test_a_scopes_commands_of_all_kinds_share_one_thread(owners):
    assert int(owners.run(PRELUDE + SCOPE)) <= 1
