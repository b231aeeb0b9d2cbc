"""A seeded share of the fault sweep. tests/stress/README.md has the command for all of it."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.linux,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the tracer knows x86-64 only"),
    pytest.mark.timeout(600),
]

#: Faults that once broke a promise, which a share would seldom draw.
HARD = [
    ("stop", "keeper:mmap", "ENOMEM"),
    ("stop", "keeper:clock_gettime", "EPERM"),
    ("stop", "owner:rt_sigprocmask:2", "EPERM"),
    ("old_kernel_stop", "root:rt_sigaction:66", "EPERM"),
    ("first_run", "owner:fstat", "ENOMEM"),
    ("first_run", "owner:close:3", "EINTR"),
    ("missing_program", "root:write:1", "ENOMEM"),
    ("missing_program", "keeper:read:1", "EAGAIN"),
    ("missing_program", "owner:waitid:1", "ENOSYS"),
    ("options", "owner:read", "ENOMEM"),
    ("options", "owner:read", "EAGAIN"),
    ("group_stop", "owner:getpgid", "EPERM"),
    ("group_stop", "owner:waitid", "ENOMEM:lasting"),
    ("cancellation", "thread:sendto:1", "ENOMEM"),
    ("cancellation", "owner:epoll_create1:1", "EMFILE"),
    ("cancellation", "owner:epoll_ctl", "ENOSYS"),
    ("limits", "keeper:readlinkat:1", "EPERM"),
    ("kill_tree", "owner:pidfd_send_signal", "ENOMEM"),
    ("owner_killed", "keeper:kill:2", "EPERM"),
    ("tracked_stop", "keeper:read:3", "ENOMEM"),
    ("scope_run", "thread:epoll_pwait:1", "ENOMEM"),
    ("scope_run", "owner:epoll_ctl", "EINTR"),
    ("scope_map", "owner:prlimit64", "EPERM"),
    ("scope_map", "owner:close:2", "EPERM"),
    ("scope_map", "thread:epoll_ctl", "EINTR"),
    ("scope_map", "keeper:recvmsg", "ENOMEM"),
    ("many_descriptors", "owner:accept4", "EMFILE"),
    ("options", "owner:close:8", "EPERM"),
    ("other_user", "owner:close:7", "EPERM"),
]


def sweep(*arguments):
    """Return the exit code, the output, and the number of faults with each outcome."""
    result = subprocess.run(
        [sys.executable, "-m", "stress.faults", *arguments],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    if "ptrace is refused" in result.stdout:
        pytest.skip("this system refuses ptrace")
    counts = re.findall(r"'([^']+)': (\d+)", result.stdout.splitlines()[-1])
    return result.returncode, result.stdout, {outcome: int(count) for outcome, count in counts}


@pytest.mark.slow
def test_a_failed_call_gives_a_typed_error_or_a_reported_fallback():
    code, output, outcomes = sweep("--share=40", "--seed=1")
    assert code == 0, output
    assert outcomes["typed error"] > 50 and outcomes["unharmed"] > 250, output


@pytest.mark.parametrize(("scenario", "call", "error"), HARD)
def test_a_fault_at_a_weak_spot_breaks_no_promise(scenario, call, error):
    code, output, outcomes = sweep(scenario, "--only", call, "--only", error, "--share=6")
    assert code == 0, output
    assert set(outcomes) - {"not reached"}, output


def test_control_the_tracer_sees_what_the_standard_library_leaks():
    code, output, _ = sweep("control", "--patience=3")
    assert code == 1
    assert "false clean" in output and "leak" in output
