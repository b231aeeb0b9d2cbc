"""What a call has used is freed when the caller is done with it, with no garbage collection."""

import gc
import subprocess
import weakref

import proctree_native as pt
import pytest
from support import python
from support.driving import each_way

SLEEPER = python("import time; time.sleep(60)")


@pytest.fixture(autouse=True)
def no_collection():
    gc.disable()
    yield
    gc.enable()


def is_freed_after(call, kind):
    """Whether the exception of that `kind` is gone once it has been handled."""
    try:
        call()
    except kind as error:
        watch = weakref.ref(error)
    return watch() is None


@each_way("run", "drop-in", "timeout")
def test_the_timeout_of_a_run_is_freed(way):
    async def main():
        try:
            await way.start(SLEEPER, timeout=0.01, grace=0)
        except subprocess.TimeoutExpired as error:
            watch = weakref.ref(error)
        return watch() is None

    assert way.drive(main)


@pytest.mark.parametrize("module", [pt, subprocess], ids=["ours", "standard"])
class TestBesideTheStandardLibrary:
    def test_a_failed_check_is_freed(self, module):
        failing = python("raise SystemExit(1)")
        assert is_freed_after(lambda: module.run(failing, check=True), module.CalledProcessError)

    @pytest.mark.parametrize("method", ["communicate", "wait"])
    def test_the_timeout_of_a_process_is_freed(self, module, method):
        with module.Popen(SLEEPER, stdout=pt.PIPE) as process:
            call = getattr(process, method)
            is_freed = is_freed_after(lambda: call(timeout=0.01), module.TimeoutExpired)
            process.kill()
        assert is_freed


def test_the_failure_of_a_maps_input_is_freed():
    class Broken(Exception):
        pass

    def commands():
        yield SLEEPER
        raise Broken

    with pt.Scope(grace=0) as scope:
        assert is_freed_after(lambda: list(scope.map(commands())), Broken)


@pytest.mark.unix
def test_warnings_that_have_been_shown_do_not_pile_up(owners):
    owners.run("""
        import warnings, proctree_native as pt

        shown = []
        warnings.showwarning = lambda message, *_: shown.append(str(message))
        for _ in range(3):
            pt.run("sleep 60 &", shell=True, linger=0)
            warnings.warn("control")
        assert len(shown) == 4, shown
        assert [it[0] for it in __warningregistry__ if it != "version"] == ["control"]
    """)
