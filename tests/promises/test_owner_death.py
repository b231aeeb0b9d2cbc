"""Promise 3: the owner's death stops its trees."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest
from support import (
    FOREVER,
    PATIENCE,
    assert_gone,
    is_running,
    wait_gone,
    wait_until,
)

pytestmark = pytest.mark.unix

START = f"""
import ctypes, os, resource, signal, sys, threading, warnings
import proctree_native as pt
def start(child, name="child", root="wait", **options):
    command = program("launcher", "root", root + ",session", *program(child, name))
    options = dict(stdout=pt.DEVNULL, stderr=pt.DEVNULL, linger={FOREVER}) | options
    process = pt.Popen(command, **options)
    wait_for(name + ".pid")
    return process
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
"""

DEATHS = {
    "sigkill": "os.kill(os.getpid(), signal.SIGKILL)",
    "sigterm": "os.kill(os.getpid(), signal.SIGTERM)",
    "group killed": "os.killpg(os.getpid(), signal.SIGKILL)",
    "segfault": "ctypes.string_at(0)",
    "abort": "os.abort()",
    "_exit": "os._exit(0)",
    "exec": "os.execvp('sleep', ['sleep', '90'])",
    "descriptors closed": "os.closerange(3, 4096); idle()",
    "daemonizing": "os.fork() and os._exit(0); os.setsid(); idle()",
    "a C library's fork": "ctypes.PyDLL(None).fork() and os._exit(0); idle()",
    "exec with a fork alive": "os.fork() and os.execvp('sleep', ['sleep', '90']); idle()",
}


@pytest.mark.parametrize("death", DEATHS.values(), ids=DEATHS)
def test_every_kind_of_death_stops_the_tree_with_grace_and_no_linger(owners, witness, death):
    owners.start(f"{START}p = start('tidy', grace={FOREVER})\nwait_for('go')\n{death}")
    root, child = witness.alive("root"), witness.alive("child")
    witness.tell("go")
    wait_gone(root, child)
    assert witness.notes("child.signals") == ["SIGTERM"]
    assert witness.notes("child.cleaned")


def test_the_kill_follows_the_grace_after_the_owners_death(owners, witness, user):
    owner = owners.start(f"{START}p = start('stubborn', grace=1)\nidle()", user=user)
    child = witness.alive("child")
    began = time.monotonic()
    owner.kill()
    wait_gone(child)
    assert time.monotonic() - began >= 1
    assert witness.notes("child.signals") == ["SIGTERM"]


@pytest.mark.parametrize("ending", ["os._exit(0)", "sys.exit()"])
@pytest.mark.parametrize(
    "tree",
    [
        "p = start('sleeper', root='exit', leftovers='keep'); p.wait()",
        "p = start('sleeper', root='exit', leftovers='wait'); p.wait()",
        "p = start('sleeper', root='exit'); p.wait()",
        "p = start('sleeper', leftovers='release')",
        "start('sleeper')",
        "start('sleeper', root='exit', leftovers='keep').wait()",
    ],
    ids=["kept", "awaited", "lingering", "not yet released", "dropped", "kept and dropped"],
)
def test_whatever_is_still_owned_ends_with_the_owner(owners, witness, tree, ending):
    owner = owners.start(f"{START}{tree}\nwait_for('go')\n{ending}")
    child = witness.alive("child")
    witness.tell("go")
    owner.finish()
    (assert_gone if ending == "sys.exit()" else wait_gone)(child)


@pytest.mark.parametrize("ending", ["os._exit(0)", "sys.exit()"])
@pytest.mark.parametrize(
    "tree",
    [
        "start('sleeper', root='exit', leftovers='release').wait()",
        "start('sleeper').tree.release()",
    ],
    ids=["policy", "call"],
)
def test_what_is_released_outlives_the_owner(owners, witness, tree, ending):
    owners.run(f"{START}{tree}\n{ending}")
    child = witness.alive("child")
    with pytest.raises(AssertionError):
        wait_gone(child, timeout=0.5)


@pytest.mark.parametrize(("ending", "code"), [("", 0), ("sys.exit(3)", 3), ("1 / 0", 1)])
def test_a_normal_exit_waits_until_the_trees_are_gone(owners, witness, ending, code):
    owner = owners.start(f"{START}p = start('stubborn', grace=0.5)\nwait_for('go')\n{ending}")
    child = witness.alive("child")
    witness.tell("go")
    assert owner.wait(PATIENCE) == code
    assert_gone(child)


def test_a_normal_exit_stops_all_trees_at_once(owners, witness):
    owner = owners.start(f"{START}trees = [start('stubborn', n, grace={FOREVER}) for n in 'abc']")
    for name in "abc":  # One after another, the second signal would wait for the first grace.
        assert witness.wait_for(f"{name}.signals") == ["SIGTERM"]
    assert owner.poll() is None
    for name in "abc":
        witness.alive(name).kill()
    owner.finish()


def test_ctrl_c_during_the_exit_skips_the_grace(owners, witness):
    owner = owners.start(f"{START}p = start('stubborn', grace={FOREVER})")
    child = witness.alive("child")
    witness.wait_for("child.signals")
    owner.send_signal(signal.SIGINT)
    owner.wait(PATIENCE)
    wait_gone(child)


def test_so_does_one_that_comes_just_before_our_exit_hook(owners, witness):
    owner = owners.start(f"""{START}
import _thread, atexit
p = start('stubborn', grace={FOREVER})
atexit.register(_thread.interrupt_main)
wait_for("go")
""")
    child = witness.alive("child")
    witness.tell("go")
    owner.wait(PATIENCE)
    assert_gone(child)


def test_the_exit_does_not_hang_on_a_daemon_thread_that_waits(owners, witness):
    owner = owners.start(f"""{START}
command = program("sleeper", "child")
threading.Thread(target=lambda: pt.run(command, capture_output=True), daemon=True).start()
wait_for("go")
""")
    child = witness.alive("child")
    witness.tell("go")
    owner.finish()
    assert_gone(child)


def test_a_later_exit_hook_can_still_spawn_and_is_still_contained(owners, witness):
    owner = owners.start(f"""{START}
import atexit
atexit.register(lambda: (start('sleeper', 'late'), wait_for('go')))  # It runs after ours.
pt.run(["true"])
""")
    late = witness.alive("late")
    witness.tell("go")
    owner.finish()
    wait_gone(late)


def test_the_end_of_the_spawning_thread_is_not_the_owners_death(owners, witness):
    owner = owners.start(f"""{START}
trees = []
thread = threading.Thread(target=lambda: trees.append(start('sleeper', grace=0)))
thread.start()
thread.join()
print(trees[0].tree.wait(0.5))
wait_for('go')
""")
    assert owner.stdout.readline() == "False\n"
    child = witness.alive("child")
    owner.kill()
    wait_gone(child)


def test_a_suspended_owner_is_not_dead(owners, witness):
    owner = owners.start(f"{START}p = start('sleeper', grace=0)\nidle()")
    child = witness.alive("child")
    owner.send_signal(signal.SIGSTOP)
    with pytest.raises(AssertionError):
        wait_gone(child, timeout=0.3)
    owner.kill()
    wait_gone(child)


SPAWNING = """
    import os, sys, time, proctree_native as pt
    options = eval(sys.argv[1])
    command = ["sh", "-c", "setsid sleep 90 & exec sleep 90"]
    pt.run(["true"])
    for _ in range(int(sys.argv[2])):
        if (pid := os.fork()) == 0:
            os.setsid()
            pt.run(["true"])
            print(os.getpid())
            trees = [pt.Popen(command, grace=0, stdout=pt.DEVNULL, **options) for _ in range(25)]
            idle()
            os._exit(0)
        input()  # Unreaped until the test has sent its signal, so the id is not reused.
        os.waitpid(pid, 0)
"""


@pytest.mark.linux
@pytest.mark.parametrize("whom", ["process", "group"])
@pytest.mark.parametrize(
    "options",
    [
        "{}",
        "dict(start_new_session=True)",
        "dict(process_group=0)" if sys.version_info >= (3, 11) else "dict(preexec_fn=os.setpgrp)",
        "dict(preexec_fn=int)",
        pytest.param("dict(user=0, group=0)", marks=pytest.mark.root),
    ],
)
def test_an_owner_that_dies_at_any_point_of_a_spawn_leaves_nothing(owners, witness, options, whom):
    rounds, dice = 25, random.Random(f"{options} {whom}")
    nursery = owners.start(SPAWNING, options, rounds, stdin=subprocess.PIPE)
    for _ in range(rounds):
        owner = witness.record(int(nursery.stdout.readline()))
        assert is_running(owner)
        time.sleep(dice.uniform(0, 0.01))  # The random moment: it waits for nothing.
        (os.kill if whom == "process" else os.killpg)(owner.pid, signal.SIGKILL)
        print(file=nursery.stdin, flush=True)
    assert nursery.wait(PATIENCE) == 0
    wait_until(lambda: not witness.running(), "every tree's end")


@pytest.mark.linux
def test_an_owner_that_dies_in_a_slow_preexec_fn_leaves_nothing(owners, witness):
    owner = owners.start("""
        import proctree_native as pt
        pt.Popen(["sleep", "90"], grace=0, preexec_fn=lambda: (announce("root"), idle()))
    """)
    root = witness.alive("root")
    owner.kill()
    wait_gone(root)
