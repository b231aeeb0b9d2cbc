"""The interpreter may exit while daemon threads are anywhere inside our calls.

CPython ends such a thread when it next asks for the GIL, which unwinds whatever called Python.
"""

import shutil
import subprocess
import sys

import pytest
from support import wait_until

pytestmark = pytest.mark.unix

OWNER = """
    import os, resource, sys, threading, time, warnings, proctree_native as pt
    from ways import WAYS
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")

    def slowly(value, sleep=time.sleep):
        sleep(0.02)
        return value

    class Path:
        def __init__(self, text): self.text = text
        def __fspath__(self): return slowly(self.text)
    class Environment(dict):
        def items(self): return slowly(super().items())
    class Seconds(float):
        def __float__(self): return slowly(30.0)
    class Number:
        def __index__(self): return slowly(15)
    class Target:
        pid = property(lambda self: slowly(ended.pid))

    class SlowTeardown:
        # It lets every thread wake up while the interpreter is on its way out.
        def __del__(self, sleep=time.sleep): sleep(0.2)

    def spawner(way, command, options):
        try:
            while True:
                busy.add(way.name)
                way.run(command, **options)
        except Exception:  # From here on, a refusal is as good as a result.
            pass

    busy, ended = set(), pt.Popen(["true"])
    ended.wait()
    command, options = eval(sys.argv[1])
    ways = [way for way in WAYS.values() if way.has(*sys.argv[2].split()) and not way.has("trio")]
    for way in ways:
        way.run(["true"])
        threading.Thread(target=spawner, args=[way, command, options], daemon=True).start()
    def asker():
        while True:
            pt.is_alive(Target())
    threading.Thread(target=asker, daemon=True).start()
    while len(busy) < len(ways):
        time.sleep(0.01)
    time.sleep(0.05)
    sys.modules["teardown"] = SlowTeardown()
"""

CALLS = {
    "preexec_fn": ("['true'], dict(preexec_fn=int)", ""),
    "input": ("['cat'], dict(input=bytes(10**6), stdout=pt.PIPE)", "output"),
    "a slow cwd": ("['true'], dict(cwd=Path('/'))", ""),
    "a slow argument": ("[Path('true'), Path('x')], {}", ""),
    "a slow environment": ("['true'], dict(env=Environment(os.environ))", ""),
    "slow numbers": ("['true'], dict(grace=Seconds(30), stop_signal=Number())", ""),
    "a slow timeout": ("['true'], dict(timeout=Seconds(30))", "timeout"),
    "a slow on_output": ("['echo'], dict(on_output=slowly)", "scope"),
}


@pytest.mark.parametrize(("call", "traits"), CALLS.values(), ids=CALLS)
def test_the_exit_code_is_zero_and_nothing_is_left(owners, witness, call, traits):
    for owner in [owners.start(OWNER, call, traits) for _ in range(2)]:
        owner.finish()
    wait_until(lambda: not witness.running(), "every tree's end")


MAPPING = """
    import os, sys, threading, time, proctree_native as pt
    os.mkfifo("pipe")
    os.register_at_fork(before=lambda: (forking.set(), time.sleep(0.2)))
    forking, read = threading.Event(), threading.Event()

    def commands():
        yield {"args": ["true"], **eval(sys.argv[1])}
        read.set()

    threading.Thread(target=lambda: list(pt.Scope().map(commands())), daemon=True).start()
    while not (forking.is_set() or read.is_set()):
        time.sleep(0.01)
"""


@pytest.mark.parametrize("options", ["dict(preexec_fn=int)", "dict(log='pipe')"])
def test_a_launch_that_is_held_up_in_a_map_does_not_hang_the_exit(owners, options):
    owners.start(MAPPING, options).finish()


JUMPING = """
    import ctypes, resource, sys, threading, time, proctree_native as pt
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    inside = threading.Event()

    class Path:
        def __fspath__(self, sleep=time.sleep):
            inside.set()
            for _ in range(5000):
                sleep(0.005)

    class SlowTeardown:
        def __del__(self, sleep=time.sleep): sleep(0.2)

    def work():
        pt.run(["true"])
        ctypes.CDLL(sys.argv[1]).jump()
        pt.run([Path()])

    threading.Thread(target=work, daemon=True).start()
    assert inside.wait(30)
    sys.modules["teardown"] = SlowTeardown()
"""


@pytest.mark.linux
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_another_librarys_longjmp_on_the_thread_changes_nothing(owners, tmp_path):
    source = "#include <setjmp.h>\nvoid jump(void) { jmp_buf b; if (!setjmp(b)) longjmp(b, 1); }"
    build = ["cc", "-shared", "-fPIC", "-xc", "-o", tmp_path / "jump.so", "-"]
    subprocess.run(build, input=source, text=True, check=True)
    owners.start(JUMPING, tmp_path / "jump.so").finish()


@pytest.mark.parametrize("module", ["subprocess", "proctree_native"])
def test_a_finalizer_may_start_the_first_command_when_nothing_can_be_imported(owners, module):
    output = owners.run(f"""
        import os, sys, {module} as module

        class Late:
            def __del__(self, run=module.run, python=sys.executable, write=os.write):
                command = [python, "-S", "-c", "print(input(), end='')"]
                write(1, run(command, input=b"late", capture_output=True, timeout=60).stdout)

        late = Late()
    """)
    assert output == "late"


HOOK_ERRORS = {(3, 10): "SubprocessError", (3, 11): "SubprocessError", (3, 12): "RuntimeError"}
LATE_ERRORS = {
    "['/no/such/program']": "FileNotFoundError",
    "['true'], cwd='/no/such/folder'": "FileNotFoundError",
    "['true'], grace='long'": "TypeError",
    "['sleep', '60'], timeout=0.01": "TimeoutExpired",
    "['true'], preexec_fn=lambda: 1 / 0": HOOK_ERRORS.get(
        sys.version_info[:2], "PythonFinalizationError"
    ),
}


@pytest.mark.parametrize(("arguments", "name"), LATE_ERRORS.items())
def test_such_a_start_fails_with_its_own_error(owners, arguments, name):
    output = owners.run(f"""
        import os, proctree_native as pt

        class Late:
            def __del__(self, run=pt.run, write=os.write, failure=BaseException):
                try:
                    run({arguments})
                except failure as error:
                    write(1, error.__class__.__name__.encode())

        late = Late()
    """)
    assert output == name


@pytest.mark.parametrize(
    ("arguments", "result"), [("['true']", "CompletedProcess"), *LATE_ERRORS.items()]
)
def test_the_last_collection_may_be_the_first_to_import_us(owners, arguments, result):
    output = owners.run(f"""
        import gc, os

        class Late:
            def __del__(self):
                try:
                    import proctree_native as pt
                    result = pt.run({arguments})
                except BaseException as error:
                    result = error
                os.write(1, type(result).__name__.encode())

        gc.set_threshold(10**9)
        late = Late()
        late.itself = late
        del late
    """)
    assert output == result
