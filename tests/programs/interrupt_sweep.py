"""`main(name)` raises KeyboardInterrupt at each place in turn where CPython looks for signals.

Those are the start of a Python function and the return from a native one. Some of these moments are
too short for a timer to find. After each, another thread must be able to make the same call.
It prints how many places there were.
"""

import faulthandler
import itertools
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import proctree_native as pt

scope = pt.Scope(grace=0)


def reading_a_job():
    job = scope.start("echo one; echo two; sleep 90")
    lines = iter(job.lines())

    def call(arm):
        arm()
        job.read(0)
        with suppress(TimeoutError, pt.TimeoutExpired):
            job.expect("never", timeout=0)

    assert next(lines)
    return call


def reading_a_shell():
    shell = scope.shell()
    shell.run("sleep 90 &")

    def call(arm):
        arm()
        shell.read()
        assert shell.cwd

    return call


def patching():
    def call(arm):
        before = subprocess.Popen.__init__, os.waitpid
        try:
            arm()
            with pt.patch():
                pass
        finally:
            sys.setprofile(None)
            assert (subprocess.Popen.__init__, os.waitpid) == before

    return call


def starting_a_job_with_a_listener():
    def call(arm):
        arm()
        job = scope.start(["sleep", "90"], on_output=print)
        sys.setprofile(None)
        job.stop()

    return call


def passing_a_shell_to_a_waiting_thread():
    shell = scope.shell()
    shell.run("sleep 90 &")

    def call(arm):
        waiting = threading.Thread(target=shell.run, args=["true"])

        def last_output(_):
            waiting.start()
            while len(shell._lock._queue) < 2:
                time.sleep(0.0005)
            arm()

        try:
            shell.run("echo", on_output=last_output)
        finally:
            sys.setprofile(None)
            waiting.join()

    return call


CASES = [
    reading_a_job,
    reading_a_shell,
    patching,
    starting_a_job_with_a_listener,
    passing_a_shell_to_a_waiting_thread,
]


def is_interrupted(call, place):
    places = itertools.count()

    def profile(frame, event, _):
        is_place = event in ("call", "c_return") and frame.f_code.co_filename != __file__
        if is_place and next(places) == place:
            raise KeyboardInterrupt

    try:
        call(lambda: sys.setprofile(profile))
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert next(places) <= place, f"the interrupt at place {place} was lost"
    return False


def main(name):
    call = globals()[name]()
    call(lambda: None)  # Python's imports do not survive an interrupt.
    for place in itertools.count():
        faulthandler.dump_traceback_later(20, exit=True)
        if not is_interrupted(call, place):
            return print(place)
        done = []
        other = threading.Thread(target=lambda done=done: done.append(call(lambda: None)))
        other.start()
        other.join()
        assert done, f"after place {place}"
