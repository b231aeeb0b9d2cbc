"""What differs from one shell program to another."""

from __future__ import annotations

import errno
import os
import shutil
import sys
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from .files import Files
from .state import Saved, State

_NOT_LIKE_SH = {"csh", "elvish", "fish", "nu", "powershell", "pwsh", "tcsh", "xonsh"}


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


def choose(program: str | os.PathLike[str] | None, search_path: str | None) -> Dialect:
    """Find the program, on the commands' `PATH` or else the owner's, and judge it by its name."""
    if program is not None:
        wanted = [os.fsdecode(program)]
    elif sys.platform == "win32":
        wanted = [os.environ.get("COMSPEC", "cmd.exe")]
    else:
        wanted = ["bash", "/bin/bash", "/bin/sh"]
    found = (shutil.which(name, path=path) for name in wanted for path in (search_path, None))
    path = next(filter(None, found), None)
    if path is None:
        raise FileNotFoundError(errno.ENOENT, "no such shell, or it is not executable", wanted[0])
    path = os.path.abspath(path)
    name = os.path.basename(path).lower().removesuffix(".exe")

    if sys.platform == "win32":
        from .cmd import Cmd

        if name != "cmd":
            raise ValueError(f"on Windows a shell's program must be cmd.exe, not {path}")
        return Cmd(path)
    else:
        from .bash import Bash
        from .sh import Sh
        from .zsh import Zsh

        if name in _NOT_LIKE_SH:
            raise ValueError(f"{name} cannot keep a shell's state: use bash, zsh or another sh")
        return (Bash if name.startswith("bash") else Zsh if name.startswith("zsh") else Sh)(path)
