"""Whichever way an SDK's program ends, nothing is left, and the SDK's user sees no difference."""

import sys
from typing import NamedTuple

import pytest
from support import assert_gone, is_running

pytestmark = pytest.mark.unix

GREETING = "hello world"
GROUPED, STUBBORN = ("grouped",), ("stubborn",)
HELPERS = GROUPED + STUBBORN
EVERYTHING = ("root", *HELPERS)
# On Python 3.10 the other SDKs bring mcp 2.3, which has only the base class.
MCP_CLOSED = "ConnectionClosedError" if sys.version_info >= (3, 11) else "MCPError"


class Ending(NamedTuple):
    """What happens with the SDK alone. The patch may change nothing but `leaks`."""

    sdk: str
    name: str
    outcome: str
    leaks: tuple
    saves: bool = False  # The program gets to finish by itself.


ENDINGS = [
    Ending("mcp", "close", GREETING, STUBBORN, saves=True),
    Ending("mcp", "forced", GREETING, GROUPED),
    Ending("mcp", "cancelled", "cancelled", HELPERS, saves=True),
    Ending("mcp", "failed_start", MCP_CLOSED, HELPERS),
    Ending("mcp", "end_of_input", GREETING, HELPERS, saves=True),
    Ending("mcp", "owner_killed", "waiting", EVERYTHING),
    Ending("claude", "close", GREETING, STUBBORN, saves=True),
    Ending("claude", "forced", GREETING, HELPERS),
    Ending("claude", "cancelled", "cancelled", HELPERS, saves=True),
    Ending("claude", "failed_start", "ProcessError", HELPERS),
    Ending("claude", "end_of_input", GREETING, HELPERS, saves=True),
    Ending("claude", "owner_killed", "waiting", EVERYTHING),
    Ending("copilot", "close", GREETING, STUBBORN, saves=True),
    Ending("copilot", "forced", GREETING, HELPERS),
    Ending("copilot", "cancelled", "cancelled", HELPERS, saves=True),
    Ending("copilot", "failed_start", "RuntimeError", HELPERS),
    Ending("copilot", "end_of_input", GREETING, HELPERS, saves=True),
    Ending("copilot", "owner_killed", "waiting", EVERYTHING),
    Ending("sandbox", "close", GREETING, STUBBORN, saves=True),
    Ending("sandbox", "forced", "exit None", GROUPED),
    Ending("sandbox", "cancelled", "cancelled", GROUPED),
    Ending("sandbox", "failed_start", "exit 3", HELPERS),
    Ending("sandbox", "end_of_input", GREETING, HELPERS, saves=True),
    Ending("sandbox", "owner_killed", "waiting", EVERYTHING),
    Ending("codex", "close", GREETING, STUBBORN, saves=True),
    Ending("codex", "forced", "RuntimeError", HELPERS),
    Ending("codex", "cancelled", "cancelled", HELPERS),
    Ending("codex", "failed_start", "RuntimeError", HELPERS),
    Ending("codex", "end_of_input", GREETING, HELPERS, saves=True),
    Ending("codex", "owner_killed", "waiting", EVERYTHING),
]


def endings(wanted=lambda ending: True):
    chosen = [pytest.param(e, id=f"{e.sdk}-{e.name}") for e in ENDINGS if wanted(e)]
    return pytest.mark.parametrize("ending", chosen)


def check_user_sees(ending, run, witness):
    assert run.end() == ending.outcome
    assert bool(witness.notes("root.saved")) == ending.saves


@endings()
def test_control_the_sdk_alone_leaks(ending, start, witness):
    run = start(ending.sdk, ending.name, "control")
    check_user_sees(ending, run, witness)
    if ending.name != "owner_killed":
        run.leave()
        run.exit()
    run.settle(leaving=ending.leaks)


@endings(lambda ending: ending.sdk != "sandbox" or ending.name == "owner_killed")
def test_the_patch_alone_leaves_nothing(ending, start, witness):
    run = start(ending.sdk, ending.name, "patch")
    check_user_sees(ending, run, witness)
    run.settle()
    if ending.name != "owner_killed":
        assert is_running(witness.record(run.owner.pid))
        run.leave()
        run.exit()


@endings(lambda ending: ending.sdk == "sandbox" and ending.name != "owner_killed")
def test_the_sandbox_kills_what_it_did_before_and_the_scope_the_rest(ending, start, witness):
    run = start(ending.sdk, ending.name, "scope")
    check_user_sees(ending, run, witness)
    run.settle(leaving=ending.leaks)
    run.leave()
    assert_gone(*run.processes.values())
    run.exit()


@endings(lambda ending: ending.sdk != "sandbox" and ending.name == "cancelled")
def test_nothing_is_left_the_moment_the_scope_closes(ending, start, witness):
    run = start(ending.sdk, ending.name, "scope")
    witness.tell("owner.leave")
    check_user_sees(ending, run, witness)
    run.leave()
    assert_gone(*run.processes.values())
    run.exit()


@pytest.mark.parametrize("loop", ["uvloop", "trio"])
@endings(lambda e: (e.sdk, e.name) in {("mcp", "forced"), ("claude", "end_of_input")})
def test_other_event_loops_leave_nothing(ending, loop, start, witness):
    pytest.importorskip(loop)
    run = start(ending.sdk, ending.name, "patch", loop)
    check_user_sees(ending, run, witness)
    run.settle()
    run.leave()
    run.exit()


@pytest.mark.parametrize("sdk", ["mcp", "claude", "copilot", "codex"])
def test_helpers_that_hold_the_pipes_do_not_hide_a_failed_start(sdk, start, witness):
    (ending,) = (e for e in ENDINGS if (e.sdk, e.name) == (sdk, "failed_start"))
    run = start(sdk, ending.name, "patch", env={"STANDIN_SHARES_PIPES": "1"})
    check_user_sees(ending, run, witness)
    run.settle()


@pytest.mark.parametrize(("mode", "left"), [("control", EVERYTHING), ("scope", ())])
def test_a_scope_stops_the_runtime_that_copilot_abandons_in_a_cancelled_start(mode, left, start):
    run = start("copilot", "cancelled_start", mode)
    assert run.end() == "cancelled"
    run.settle(leaving=EVERYTHING)
    run.leave()
    assert tuple(name for name, process in run.processes.items() if is_running(process)) == left


def test_a_background_server_of_the_sandbox_lives_until_the_scope_closes(start):
    run = start("sandbox", "background_server", "scope")
    assert run.end() == "exit 0"
    run.settle(leaving=HELPERS)
    run.leave()
    assert_gone(*run.processes.values())
    run.exit()


@pytest.mark.linux
def test_control_the_sandbox_skips_its_kill_if_waitid_does_not_answer(start):
    run = start("sandbox", "cancelled_naively", "scope")
    assert run.end() == "cancelled"
    run.settle(leaving=EVERYTHING)
    run.leave()
    assert_gone(*run.processes.values())
