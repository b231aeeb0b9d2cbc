"""A library's tests may mock the standard library around a spawn, and count the calls."""

import pytest

RECORDING = """
    import atexit, io, logging, os, select, signal, subprocess, sys, threading, time, types
    import proctree_native as pt

    calls = set()

    def record(module, name, function):
        def recorded(*arguments, **keywords):
            calls.add(f"{module.__name__}.{name}")
            return function(*arguments, **keywords)

        setattr(module, name, recorded)

    for module in (atexit, io, logging, os, select, signal, threading, time):
        for name, value in list(vars(module).items()):
            if isinstance(value, (types.FunctionType, types.BuiltinFunctionType)):
                if not name.startswith("_"):
                    record(module, name, value)

    def calls_of(library):
        calls.clear()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        for timeout in (None, 30):
            with library.Popen(["cat"], **pipes) as process:
                assert process.communicate(b"x", timeout) == (b"x", b"")
                assert process.poll() == process.wait(timeout) == 0
            library.run(["cat"], input="x", text=True, capture_output=True, timeout=timeout)
            with library.Popen(["sleep", "30"]) as process:
                process.kill()
        return set(calls)

    ours, standard = calls_of(pt), calls_of(subprocess)
    assert "os.pipe" in standard
    print(sorted(ours - standard))
"""


@pytest.mark.unix
def test_nothing_replaceable_is_called_that_the_standard_library_would_not_call(owners):
    assert owners.run(RECORDING).strip() == "[]"
