"""What differs from one shell program to another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from .files import Files
from .state import Saved, State


class NotLoadedError(Exception):
    """The shell ended while it loaded the state, before it got to the command."""


class Invocation(NamedTuple):
    args: str | list[str]
    env: Mapping[str, str]
    state_file: str | None
    """Where the shell writes its state. It is empty if the shell did not get to that."""


class Request(NamedTuple):
    """One command, and what it starts from."""

    command: str | list[str]
    state: State
    inherited: Mapping[str, str]
    """An environment that the shell's program is known to start in."""
    saves: bool
    functions: str
    """A script that defines `jobs`, `kill` and `wait`, if this command needs ours."""


class Dialect(Protocol):
    program: str
    builtin: str
    """The word before a builtin that bypasses a function of its name."""
    names_its_own_jobs: bool
    """Whether `kill %1` works for a job of the same command. In an `eval`, zsh's begin at 2."""

    def complaint(self, text: str) -> str:
        """A command that prints a line as an error, and fails."""

    def prepare(self, request: Request, files: Files) -> Invocation:
        """Write the scripts that run the command."""

    def parse(self, written: bytes, before: State) -> Saved:
        """Read the state file. Raise `ValueError` if it is incomplete."""
