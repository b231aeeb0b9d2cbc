"""Fixtures and platform marks for every test.

Mark a test `linux`, `macos`, `unix` or `windows` to run it only there, and `root` if it needs to be
root. A folder in `platform` with one of those names is not even imported elsewhere.
"""

import ctypes
import gc
import importlib.util
import shutil
import signal
import sys
import tempfile
import warnings
from pathlib import Path

import proctree_native as pt
import pytest

pytest.register_assert_rewrite("support")

from support import IS_ROOT, LeakCheck, Owners, Witness, program  # noqa: E402

PLATFORMS = {
    "linux": sys.platform == "linux",
    "macos": sys.platform == "darwin",
    "unix": sys.platform != "win32",
    "windows": sys.platform == "win32",
}
IS_WINE = PLATFORMS["windows"] and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")
REQUIREMENTS = {**PLATFORMS, "root": IS_ROOT}

collect_ignore = [f"platform/{name}" for name, here in PLATFORMS.items() if not here]


def pytest_configure(config):
    for name in REQUIREMENTS:
        config.addinivalue_line("markers", f"{name}: needs {name}, and is skipped otherwise")
    config.addinivalue_line("markers", "not_in_wine(lack): runs on Windows, but Wine has that lack")
    # A shell's `&` and `nohup` ignore these, and every test process would inherit that. A handler
    # is not inherited.
    for name in ("SIGINT", "SIGQUIT", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda *_: None)


def pytest_collection_finish():
    # The leak checks collect garbage. This spares them the modules and the tests themselves.
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    for name, met in REQUIREMENTS.items():
        if not met and item.get_closest_marker(name):
            pytest.skip(f"needs {name}")
    if IS_WINE and (mark := item.get_closest_marker("not_in_wine")):
        pytest.skip(f"Wine does not implement {mark.args[0]}")
    # What an earlier test has left untold would come at this one's first call.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pt.Scope()


def _shared_folder(mode):
    """Unlike `tmp_path`, a folder that another user can reach."""
    folder = Path(tempfile.mkdtemp(prefix="proctree-test-")).resolve()
    folder.chmod(mode)
    return folder


@pytest.fixture
def witness(monkeypatch):
    """A `support.Witness`. Whatever the test leaves running is killed afterwards."""
    witness = Witness(_shared_folder(0o777))
    monkeypatch.setenv("WITNESS_DIR", str(witness.folder))
    monkeypatch.setenv("WITNESS_PROGRAMS", str(Path(__file__).parent / "programs"))
    monkeypatch.setenv("WITNESS_PYTHON", program("sleeper")[0])
    yield witness
    witness.clean_up()
    shutil.rmtree(witness.folder, ignore_errors=True)


@pytest.fixture(scope="session")
def public_folder():
    folder = _shared_folder(0o755)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def owners(witness, public_folder):
    """A `support.Owners`, to run scripts in sessions of their own."""
    owners = Owners(witness, public_folder)
    yield owners
    owners.clean_up()


@pytest.fixture(params=[pytest.param("root", marks=pytest.mark.root), "unprivileged"])
def user(request):
    """Runs the test for both kinds of owner: pass it on as `owners.start(..., user=user)`."""
    return request.param


@pytest.fixture
def start(way, witness):
    """For a test marked `each_way("start")`: starts a command, and gives a blocking handle."""
    from support.driving import starter

    with starter(way) as start:
        yield start


@pytest.fixture(scope="session")
def warmed_up():
    """Has what stays open for good, such as the monitor thread's descriptors, opened now."""
    from support.ways import WAYS

    for level in ("auto", "group"):
        WAYS["Popen"].run("exit 0", containment=level)
    for way in WAYS.values():
        if way.loop in (None, "selector") or importlib.util.find_spec(way.loop):
            way.run("exit 0")


@pytest.fixture
def no_leaks(warmed_up):
    """Fails a test that leaves a descriptor or a child, even a zombie, in this process."""
    check = LeakCheck()
    yield check
    check.verify()
