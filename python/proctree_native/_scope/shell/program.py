"""Finds a shell's program, and its dialect."""

from __future__ import annotations

import errno
import os
import shutil
import sys

from .dialect import Dialect

_NOT_LIKE_SH = {"csh", "elvish", "fish", "nu", "powershell", "pwsh", "tcsh", "xonsh"}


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
