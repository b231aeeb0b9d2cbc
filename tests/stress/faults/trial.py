"""Runs one scenario with one fault in a forked owner, and judges what came of it."""

import atexit
import contextlib
import gc
import json
import mmap
import os
import signal
import subprocess
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import proctree_native as pt
from support import seccomp

from . import tracer

#: Seconds after which a scenario of milliseconds has hung. A stop may wait five for the dying.
PATIENCE = 30

TYPED = (OSError, subprocess.SubprocessError, MemoryError)
_outbox = mmap.mmap(-1, 1 << 16)


def _open_files():
    kinds = Counter()
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # It has been closed since the listing.
            target = os.readlink(f"/proc/self/fd/{name}")
            kinds[target.removeprefix("anon_inode:").strip("[]").split(":")[0]] += 1
    return kinds


def _leaks(files_before):
    files = _open_files() - files_before
    if files["eventpoll"]:  # The reactor keeps its poller and its doorbell for good.
        files -= Counter(["eventpoll", "socket", "socket"])
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return sorted(files.elements())
    return [*sorted(files.elements()), "a child"]


def _own(scenario):
    """In the owner: play the scenario, and say what happened and what is left here."""
    if scenario.refused:
        seccomp.refuse(*scenario.refused)
    if not scenario.first:
        pt.capabilities()
    files = _open_files()
    told = {"error": None, "clean": None, "problems": []}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tracer.mark(tracer.BEGIN)
        try:
            try:
                report = scenario.play()
            finally:
                tracer.mark(tracer.RETURNED)
            told["clean"] = report and report.clean
        except TYPED as error:
            told["error"] = repr(error)
        except BaseException as error:
            kind = "wrong result" if isinstance(error, AssertionError) else "untyped error"
            told["problems"].append(f"{kind}: {error!r}")
        gc.collect()
        told["warnings"] = sorted({it.category.__name__ for it in caught})
        if told["error"] and "SurvivorWarning" in told["warnings"]:
            told["clean"] = False  # With an error there is no report, so the warning stands for it.
        told["fell to a group"] = any('containment "group"' in str(it.message) for it in caught)
        if signal.pthread_sigmask(signal.SIG_BLOCK, []):
            told["problems"].append("the owner's signals are left blocked")
        if pt.run(["/bin/sh", "-c", "exit 7"]).returncode != 7:
            told["problems"].append("the next command went wrong")
    # A survivor stays owned until the owner exits, and its keeper with it.
    deadline = time.monotonic() + (told["clean"] is not False) * PATIENCE / 3
    while (leaks := _leaks(files)) and time.monotonic() < deadline:
        time.sleep(0.002)
    if leaks and told["clean"] is not False:
        told["problems"].append(f"leak: the owner still has {leaks}")
    if told["clean"] is False:
        atexit._run_exitfuncs()  # As at a normal exit. Without a keeper, only this tries again.
    return told


def _start_owner(scenario):
    """Fork an owner, which waits until the descriptor that is returned with it is closed."""
    gate, opener = os.pipe()
    if owner := os.fork():
        os.close(gate)
        return owner, opener
    try:
        os.close(opener)
        os.read(gate, 1)
        os.close(gate)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        text = json.dumps(_own(scenario)).encode() + b"\0"
        _outbox[: len(text)] = text
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _where(pid):
    path = Path(f"/proc/{pid}/syscall")
    return path.read_text().split()[0] if path.exists() else "nothing"


def _starved(trace):
    """A known limit: Rust and glibc end a process whose heap cannot grow. Its trees must go."""
    fault = trace.fault
    in_owner = fault and fault.lasting and fault.role in ("owner", "thread")
    aborted = trace.owner_status in (127, -signal.SIGABRT)
    return in_owner and aborted and fault.name in ("mmap", "mprotect", "brk")


def _judge(scenario, trace, told, usual_root):
    problems = [*trace.problems, *told.get("problems", [])]
    killed = scenario.dies and trace.owner_status == -signal.SIGKILL
    if trace.owner_status not in (0, None) and not killed and not _starved(trace):
        problems.append(f"crash: the owner ended with {trace.owner_status}")
    warned = told.get("warnings", [])
    alive = trace.alive_at_return
    if told.get("fell to a group"):
        alive = [process for process in alive if process[2] == trace.root]
    if alive and told.get("clean") is not False and "SurvivorWarning" not in warned:
        what = f"leak: after {told['error']}" if told.get("error") else "false clean:"
        problems.append(f"{what} {sorted(name for _, name, _ in alive)} still ran")
    if usual_root and trace.root_state not in (None, usual_root):
        changed = {k: v for k, v in trace.root_state.items() if v != usual_root[k]}
        problems.append(f"the root silently started with {changed}")
    if strays := signal.sigpending() - {signal.SIGCHLD}:
        problems.append(f"the tracer, a bystander in the owner's group, got {strays}")
    return problems


def _outcome(trace, told):
    if _starved(trace):
        return "owner out of memory"
    if told.get("error"):
        return "typed error"
    if told.get("clean") is False or "SurvivorWarning" in told.get("warnings", []):
        return "reported unclean"
    return "reported fallback" if "ContainmentWarning" in told.get("warnings", []) else "unharmed"


def _ring(*_):
    raise tracer.Hang


def prepare():
    """Once, in the tracer. It blocks signals so that one that strays to it stays pending."""
    signal.signal(signal.SIGALRM, _ring)
    signal.pthread_sigmask(
        signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGALRM, signal.SIGINT}
    )
    gc.freeze()


def run(scenario, fault=None, usual_root=None):
    """Return the trace, the kind of outcome, and the broken promises."""
    _outbox[0] = 0
    owner, opener = _start_owner(scenario)
    try:
        trace = tracer.Trace(owner, fault, scenario.direct)
    finally:
        os.close(opener)

    def read():
        return json.loads(_outbox[: _outbox.find(b"\0", 0)] or "{}")

    def only_escapees_are_left():
        if scenario.direct and _starved(trace):
            return True  # Without a keeper, the owner's death stops nothing.
        # A reported fallback to a process group gives up what leaves the group.
        degraded = owner not in trace.roles and read().get("fell to a group")
        return degraded and all(group != trace.root for _, _, group in trace.living())

    signal.setitimer(signal.ITIMER_REAL, PATIENCE)
    try:
        trace.follow(only_escapees_are_left)
        signal.setitimer(signal.ITIMER_REAL, 0)
    except tracer.Hang:
        left = sorted(f"{role} in call {_where(pid)}" for pid, role in trace.roles.items())
        trace.problems.append(f"{'hang' if owner in trace.roles else 'leak'}: {left}")
    finally:
        trace.kill_all()
    told = read()
    return trace, _outcome(trace, told), _judge(scenario, trace, told, usual_root)
