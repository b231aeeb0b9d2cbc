"""What a released version pickled still loads, whole. Never write these files again: add new ones.

Each holds the results of real commands on Linux, as the version or commit in its name gave them.
"""

import pickle
import subprocess
from pathlib import Path

import proctree_native as pt
import pytest

FILES = sorted(Path(__file__).parent.glob("*.pickle"))


def report(terminated=(), killed=(), survivors=(), limit=None):
    met = bool(terminated or killed)
    return {
        **{"terminated": terminated, "killed": killed, "survivors": survivors},
        **{"attempted": met, "delivered": met, "method": "keeper", "clean": not survivors},
        "limit": limit,
    }


def sh(script):
    return ["sh", "-c", script]


REFUSED = "the kill was refused: Operation not permitted (os error 1)"
FIRST = {
    "usage": {"user": 0.0, "system": 0.0},
    "capabilities": {"containment": "tree", "owner_death": True, "reason": None},
    "report": report(
        terminated=({"pid": 3313, "name": "sh"},),
        killed=({"pid": 3314, "name": "sleep"},),
        survivors=({"pid": 3315, "name": "sleep", "reason": REFUSED},),
    ),
    "empty report": report(),
    "completed": {
        **{"returncode": 0, "stdout": "out\n", "stderr": "err\n"},
        "args": sh("echo out; echo err >&2; sleep 20 & sleep 0.1"),
        "report": report(terminated=({"pid": 3321, "name": "sleep"},)),
    },
    "completed and kept": {"args": sh("sleep 1 &"), "returncode": 0, "report": None},
    "outcome": {
        **{"returncode": -15, "stdout": "grüß56789\n", "stderr": "err\n", "ended_by": "timeout"},
        **{"omitted_bytes": 7, "left_running": (), "duration": 0.303641818},
        "report": report(terminated=({"pid": 3329, "name": "sleep"},)),
    },
    "outcome with leftovers": {"ended_by": "exit", "left_running": (3332,), "report": None},
    "timeout": {
        **{"timeout": 0.3, "stdout": b"so far\n", "stderr": None},
        "cmd": sh("echo so far; exec sleep 20"),
        "report": report(terminated=({"pid": 3334, "name": "sleep"},)),
    },
    "failure": {
        **{"returncode": 3, "stdout": b"out\n", "stderr": b"err\n", "report": report()},
        "cmd": sh("echo out; echo err >&2; exit 3"),
    },
    "containment error": {"errno": 1, "strerror": "no subreaper"},
}


def usage(user, system, memory=0, processes=0, peak_memory=None):
    sizes = {"memory": memory, "processes": processes, "peak_memory": peak_memory}
    return {"user": user, "system": system, **sizes}


def outcome(args, returncode, ended_by, **fields):
    usual = {"stdout": "", "stderr": "", "omitted_bytes": 0, "left_running": (), "error": None}
    return {"args": args, "returncode": returncode, "ended_by": ended_by, **usual, **fields}


SPIN = "while :; do :; done"
OVER_THE_LIMIT = report(terminated=({"pid": 4444, "name": "sh"},), limit="cpu_time")
WITH_LIMITS_AND_MAP = {
    "usage": usage(0.000916433, 0.0, 110592, 1, 110592),
    "capabilities": FIRST["capabilities"],
    "report": OVER_THE_LIMIT,
    "completed": {
        **{"returncode": 0, "stdout": "out\n", "stderr": "err\n", "report": report()},
        "args": sh("echo out; echo err >&2"),
    },
    "outcome": outcome(
        *(sh("printf 'grüß0123456789\\n'; echo err >&2; exec sleep 20"), -15, "timeout"),
        **{"stdout": "grüß56789\n", "stderr": "err\n", "omitted_bytes": 5},
        report=report(terminated=({"pid": 3581, "name": "sleep"},)),
        duration=0.503030796,
        usage=usage(0.0, 0.001441),
    ),
    "outcome with leftovers": outcome(
        *("sleep 20 &", 0, "exit"),
        **{"left_running": (3891,), "report": None, "duration": 0.001973825},
        usage=usage(0.000623, 0.0, None, 1),
    ),
    "outcome over a limit": outcome(
        *(sh(f"echo so far; {SPIN}"), -15, "cpu_time"),
        **{"stdout": "so far\n", "duration": 0.298722665},
        report=report(terminated=({"pid": 4428, "name": "sh"},), limit="cpu_time"),
        usage=usage(0.203133, 0.0, peak_memory=110592),
    ),
    "mapped": outcome(
        *(["echo", "one"], 0, "exit"),
        **{"stdout": "one\n", "report": report(), "duration": 0.002342384},
        usage=usage(0.001093, 0.0),
    ),
    "mapped with an error": outcome(
        *(["/no/such/program"], None, "error"),
        **{"report": None, "duration": 0.000156153, "usage": usage(4.4e-05, 0.0)},
        error={"__class__": FileNotFoundError, "errno": 2, "filename": "/no/such/program"},
    ),
    "timeout": FIRST["timeout"]
    | {"timeout": 0.5, "report": report(terminated=({"pid": 4440, "name": "sleep"},))},
    "failure": FIRST["failure"],
    "limit": {
        **{"limit": "cpu_time", "stdout": b"out\n", "stderr": b"err\n", "report": OVER_THE_LIMIT},
        "cmd": sh(f"echo out; echo err >&2; {SPIN}"),
    },
}

STORED = {"0.1.0": FIRST, "fc829bd": WITH_LIMITS_AND_MAP}
WARNINGS = {
    "0.1.0": [pt.ContainmentWarning, pt.LeftoverWarning, pt.SurvivorWarning],
    "fc829bd": [pt.OutputWarning],
}


@pytest.fixture(params=FILES, ids=lambda file: file.stem)
def file(request):
    return request.param


@pytest.fixture
def version(file):
    return file.name.partition("-")[0]


@pytest.fixture
def loaded(file):
    return pickle.loads(file.read_bytes())


def assert_holds(value, stored):
    """A dictionary stands for an object with those attributes, and perhaps with newer ones."""
    if isinstance(stored, dict):
        for name, field in stored.items():
            assert_holds(getattr(value, name), field)
        for name in getattr(value, "__match_args__", ()):  # A newer field needs a default.
            getattr(value, name)
        return
    assert type(value) is type(stored)
    if isinstance(stored, tuple):
        for item, stored_item in zip(value, stored, strict=True):
            assert_holds(item, stored_item)
    else:
        assert value == stored


def test_the_files_are_there():
    names = [f"{version}-protocol-{number}" for version in STORED for number in (0, 2, 4, 5)]
    assert [file.stem for file in FILES] == names


def test_every_field_is_as_it_was_stored_also_after_another_round_trip(loaded, version):
    for values in (loaded, pickle.loads(pickle.dumps(loaded))):
        for name, stored in STORED[version].items():
            assert_holds(values[name], stored)


def test_a_field_that_came_later_is_none(loaded):
    for values in (loaded, pickle.loads(pickle.dumps(loaded))):
        of_run = [
            it for it in values.values() if isinstance(it, (pt.CompletedProcess, pt.LimitExceeded))
        ]
        assert {it.usage for it in of_run} == {None}
        assert {it.index for it in values.values() if isinstance(it, pt.Outcome)} == {None}
        assert (values["usage"].elapsed, values["usage"].max_rss) == (None, None)


def test_the_objects_are_of_todays_classes(loaded, version):
    with pt.Popen("exit 0", shell=True) as process:
        usage = process.tree.usage()
    classes = {
        "usage": type(usage),
        "capabilities": type(pt.capabilities()),
        "report": pt.StopReport,
        "completed": pt.CompletedProcess,
        "outcome": pt.Outcome,
        "timeout": subprocess.TimeoutExpired,
        "failure": subprocess.CalledProcessError,
        "containment error": pt.ContainmentError,
        "limit": pt.LimitExceeded,
    }
    classes = {name: kind for name, kind in classes.items() if name in STORED[version]}
    assert {name: type(loaded[name]) for name in classes} == classes
    assert [type(warning) for warning in loaded["warnings"]] == WARNINGS[version]


@pytest.mark.parametrize("name", ["usage", "capabilities", "report", "outcome"])
def test_the_values_still_compare_hash_print_and_stay_frozen(loaded, version, name):
    other = Path(__file__).with_name(f"{version}-protocol-0.pickle")
    value, again = loaded[name], pickle.loads(other.read_bytes())[name]
    assert value == again and hash(value) == hash(again) and repr(value) == repr(again)
    with pytest.raises(AttributeError):
        setattr(value, next(iter(STORED[version][name])), None)
