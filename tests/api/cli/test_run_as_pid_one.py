"""`proctree-native run` is a container's pid 1, and `docker exec` leaves orphans there.

Processes are known here only by their outer pids, so none of them announces itself.
"""

import contextlib
import shutil
import subprocess

import psutil
import pytest
from support import PATIENCE, seccomp, wait_until
from support.namespaces import own_pids

pytestmark = [
    pytest.mark.linux,
    pytest.mark.root,
    pytest.mark.skipif(not shutil.which("nsenter"), reason="needs nsenter"),
]

# What to refuse, to get each level.
LEVELS = {"tree": [], "tracked": ["subreaper"], "group": ["execveat=EPERM"]}
GATED = "echo ready; timeout 80 head -c 1; exit 7"


def container(level):
    return [*own_pids(), *(seccomp.command(LEVELS[level], []) if LEVELS[level] else [])]


def pid_one(owner):
    assert owner.stdout.readline() == "ready\n"
    (init,) = psutil.Process(owner.pid).children()
    return init


def leave_orphans(init, count=20):
    """Returns them once they are the children of `init`, and have been told to exit together."""
    before = init.children()
    script = f"exec 3<&0; for _ in $(seq {count}); do cat <&3 & done"
    enter = ["nsenter", "--target", str(init.pid), "--pid", "sh", "-c", script]
    with subprocess.Popen(enter, stdin=subprocess.PIPE) as visitor:
        assert visitor.wait(PATIENCE) == 0
        orphans = [it for it in init.children() if it not in before]
    assert len(orphans) == count
    return orphans


def states(processes):
    found = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found.add(process.status())
    return found


def test_control_orphans_stay_as_zombies_under_a_plain_wrapper(owners):
    source = f"import subprocess; subprocess.run({GATED!r}, shell=True)"
    owner = owners.start(source, wrapper=own_pids(), stdin=subprocess.PIPE)
    orphans = leave_orphans(pid_one(owner))
    wait_until(lambda: states(orphans) == {psutil.STATUS_ZOMBIE}, "zombies")
    owner.finish()


@pytest.mark.parametrize("level", LEVELS)
def test_orphans_are_reaped_and_the_command_s_status_is_kept(run, report, level):
    cli = run("sh", "-c", GATED, wrapper=container(level), stdin=subprocess.PIPE)
    init = pid_one(cli)
    for _ in range(2):
        orphans = leave_orphans(init)
        wait_until(lambda: not states(orphans), "the orphans to be reaped")  # noqa: B023
    cli.finish(7)
    assert (report()["containment"], report()["returncode"]) == (level, 7)
    assert "lost track" not in cli.errors


def test_the_zombie_of_a_root_with_no_keeper_stays_and_hides_no_orphan(run, report):
    script = "exec 3<&0; timeout --foreground 80 cat <&3 & echo ready; exit 7"
    options = {"wrapper": container("group"), "stdin": subprocess.PIPE}
    cli = run("--leftovers", "wait", "sh", "-c", script, **options)
    init = pid_one(cli)
    wait_until(lambda: psutil.STATUS_ZOMBIE in states(init.children()), "the root's exit")
    orphans = leave_orphans(init)
    wait_until(lambda: not states(orphans), "the orphans to be reaped")
    assert psutil.STATUS_ZOMBIE in states(init.children())
    cli.finish(7)


def test_a_zombie_from_before_the_start_is_reaped(run):
    wrapper = [*own_pids(), "sh", "-c", 'true & exec "$@"', "sh"]
    cli = run("sh", "-c", GATED, wrapper=wrapper, stdin=subprocess.PIPE)
    init = pid_one(cli)
    wait_until(lambda: len(init.children()) == 1, "only the keeper to be left")
    cli.finish(7)
