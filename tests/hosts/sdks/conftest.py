"""Runs the real SDKs in owner processes, against the stand-ins, with the network never needed."""

import importlib.util
import re
from pathlib import Path

import pytest
from support import is_running, wait_gone

PACKAGES = {
    "mcp": "mcp",
    "claude": "claude_agent_sdk",
    "copilot": "copilot",
    "sandbox": "agents",
    "codex": "agents",
}
OFFLINE = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "COPILOT_SKIP_CLI_DOWNLOAD": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}
OWNER = f"""
    import sys

    def forbid_network(event, args):
        if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
            note("owner.network", args)
            raise RuntimeError("these tests use no network")

    sys.addaudithook(forbid_network)
    sys.path.insert(0, {str(Path(__file__).parent / "users")!r})
    import _user

    _user.main(*sys.argv[1:])
"""


class Run:
    """One SDK's owner, whose program and helpers have all been seen alive."""

    def __init__(self, owner, witness):
        self.owner = owner
        self._witness = witness
        self.processes = {name: witness.alive(name) for name in ("root", "grouped", "stubborn")}
        witness.tell("root.go")

    def end(self):
        """Wait for the ending, and return what the SDK's user saw."""
        outcome = self._witness.wait_for("owner.outcome")[0]
        if outcome == "waiting":
            self.owner.kill()
            self.owner.wait()
        return outcome

    def settle(self, leaving=()):
        """Wait until just the processes named in `leaving` still run."""
        wait_gone(*(process for name, process in self.processes.items() if name not in leaving))
        assert {name for name, p in self.processes.items() if is_running(p)} == set(leaving)

    def leave(self):
        """Have the owner leave the patch and the scope. It goes on running."""
        self._witness.tell("owner.leave")
        self._witness.wait_for("owner.left")

    def exit(self):
        """Have the owner exit, and check that it warned of nothing but the server's helpers."""
        self._witness.tell("owner.exit")
        self.owner.finish()
        announced = r"(?m)^.*: LeftoverWarning: the command .* was stopped: (.*)\n(?:  .*\n)?"
        for names in re.findall(announced, self.owner.errors):
            pids = set(map(int, re.findall(r"\(pid (\d+)\)", names)))
            assert pids and pids <= {it.pid for it in self.processes.values()}
        errors = re.sub(announced, "", self.owner.errors)
        for complaint in ("Warning", "Exception ignored", "never retrieved", "proctree_native"):
            assert complaint not in errors


@pytest.fixture
def start(owners, witness):
    """`start(sdk, ending, mode)` gives a `Run` of `users/use_<sdk>.py`."""

    def start(sdk, ending, mode, loop="asyncio", env=None):
        if importlib.util.find_spec(PACKAGES[sdk]) is None:
            pytest.skip("needs the dependency group 'sdks'")
        owner = owners.start(OWNER, sdk, ending, mode, loop, env=OFFLINE | (env or {}))
        return Run(owner, witness)

    yield start
    assert witness.notes("owner.network") == []
