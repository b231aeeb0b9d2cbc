"""What bash, zsh and sh have in common: one script, which also receives the state.

Its file is emptied once the state is loaded. The shell's argument is one line, so it is parsed
before any alias or option of the user's is in force.
"""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from typing import ClassVar

from . import job_control
from .dialect import Invocation, NotLoadedError, Request
from .files import Files
from .state import OWN_PREFIX, Saved, State, Variable
from .words import NAME, join, quote

_is_name = re.compile(NAME).fullmatch

# The tag tells which tree a process is in, so each command must keep its own.
_NEVER_CARRIED = {"_", "PROCTREE_NATIVE_TREE"}
# At a shell's start these would run a file, change its options or print a warning.
_HELD_BACK = {"BASH_ENV", "BASHOPTS", "BASH_XTRACEFD", "ENV", "LC_ALL", "POSIXLY_CORRECT"}
_HELD_BACK |= {"SHELLOPTS"}
# With these, bash would take longer to read our script.
_HELD_BACK |= {"LANG", "LC_CTYPE"}
# A shell gives these values of its own as it starts.
_RESET = {"IFS", "OLDPWD", "PS1", "PS2", "PS4", "SHLVL"}
_DEFAULTED = ("PATH", "SHELL", "TERM", "OLDPWD", "IFS", "PS4")
_FIRST_LINE = "# The state of a shell.\n"
_END = "end"

CLAIM_FILE = '[ -O "$__pt_file" ] || (umask 077; set -C; : >"$__pt_file")'
"""A command may have cleared the temporary folder, and a stranger may have taken the name since."""


class UnixShell(ABC):
    flags: ClassVar[tuple[str, ...]] = ()
    """Keep the program from reading rc files."""
    builtin = "builtin"
    names_its_own_jobs = False
    run_line: ClassVar[str]
    """Runs `__pt_load` and then `__pt_command`, which is cleared so that `set` does not show it."""
    saver: ClassVar[str]
    """Defines `__pt_save`, and sees to it that an early exit calls it.

    It writes to `__pt_file`, with a NUL between each two: the directory if `PWD` is wrong, `PWD`,
    the umask, the jobs, the sections that `restore` gets, and `end`. It returns the status that it
    was called with.
    """
    last_step: ClassVar[str] = "{ __pt_save && :; } >/dev/null 2>&1"

    def __init__(self, program: str) -> None:
        self.program = program
        # Most commands change nothing, so the next one starts in the same way.
        self._last: tuple[State, Mapping[str, str], dict[str, str], str] | None = None

    @abstractmethod
    def assign(self, name: str, variable: Variable) -> str:
        """The script that sets a variable which is unset."""

    @abstractmethod
    def restore(self, sections: list[str], before: State) -> State:
        """The state that the saver's own sections describe."""

    def load(self, state: State) -> str:
        """What must run outside the script, so that no error message names that file."""
        return f"{state.definitions}\n{state.options}"

    def unset(self, names: list[str]) -> str:
        return f"{self.builtin} unset {' '.join(names)}"

    def complaint(self, text: str) -> str:
        return rf"\{self.builtin} printf '%s\n' {quote(text)} >&2; \{self.builtin} exit 1"

    def prepare(self, request: Request, files: Files) -> Invocation:
        state, command, path = request.state, request.command, files.new_path()
        if not isinstance(command, str):
            command = join(command)
        if state.echo:
            command = f"{self.builtin} set -{state.echo}\n{command}"
        if self._last is None or self._last[:2] != (state, request.inherited):
            self._last = (state, request.inherited, *self._start_from(state, request.inherited))
        env, loading = self._last[2:]
        steps = [
            f"{_FIRST_LINE}__pt_file={quote(path)}",
            self.saver if request.saves else "",
            request.functions,
            f"__pt_command={quote(command)}\n{loading}\n:\n",
        ]
        files.create(path, os.fsencode("\n".join(steps)))
        line = f". {quote(path)} || exit 126; {self.run_line}"
        if request.saves:
            line += f"; {self.last_step}"
        name = os.path.basename(self.program)
        return Invocation([self.program, *self.flags, "-c", line, name], env, path)

    def _start_from(self, state: State, inherited: Mapping[str, str]) -> tuple[dict[str, str], str]:
        """The shell's own environment, and the script that gets from there to `state`."""
        env = {name: value for name, value in inherited.items() if name not in _HELD_BACK}
        # macOS removes these as it starts one of its own programs, such as its shells.
        env = {name: value for name, value in env.items() if not name.startswith("DYLD_")}
        if state.is_saved:  # By now, exported functions are among the definitions.
            env = {name: value for name, value in env.items() if not name.startswith("BASH_FUNC_")}
        env["PWD"] = state.cwd  # So that a path through a symbolic link stays as it was typed.
        load = f'{self.load(state)}\n\\{self.builtin} : >|"$__pt_file"'
        # In braces they would be one list, and a long one overflows the stack of bash.
        variables = f"eval {quote(self._variables(state, env))} 2>/dev/null"
        return env, f"__pt_load={quote(load)}\n{variables}"

    def _variables(self, state: State, env: Mapping[str, str]) -> str:
        """The differences from `env`. A value too large for an exec, or a bad LD_PRELOAD, thus
        troubles only the user's programs, and can be unset again."""
        variables = state.variables
        changed = {
            name: variable
            for name, variable in variables.items()
            if (variable != ("x", env.get(name, ())) or name in _RESET) and _is_carried(name)
        }
        changed.pop("PWD", None)
        known = (*env, *_DEFAULTED) if state.is_saved else env
        gone = [name for name in known if name in changed or name not in variables]
        names = [name for name in gone if name != "PWD" and _is_carried(name)]
        steps = [self.unset(names)] if names else []
        return "\n".join(steps + [self.assign(*item) for item in changed.items()])

    def parse(self, written: bytes, before: State) -> Saved:
        if written.startswith(_FIRST_LINE.encode()):
            raise NotLoadedError
        physical, logical, umask, jobs, *sections, end = os.fsdecode(written).split("\0")
        if end != _END:
            raise ValueError("the state is cut short")
        state = self.restore(sections, before)
        variables = {name: it for name, it in state.variables.items() if _is_carried(name)}
        # A shell cannot name such a variable as `a.b`, but passes it on.
        for name in before.variables.keys() - variables.keys():
            if not _is_name(name) and not name.startswith("BASH_FUNC_"):
                variables[name] = before.variables[name]
        cwd = next(filter(os.path.isabs, (physical.removesuffix("\n"), logical)), before.cwd)
        state = state._replace(cwd=cwd, variables=variables, umask=int(umask, 8), is_saved=True)
        return Saved(state, jobs)


def is_our_function(name: str, body: str) -> bool:
    return name.startswith(OWN_PREFIX) or (
        name in ("exit", *job_control.WORDS) and OWN_PREFIX in body
    )


@lru_cache(maxsize=1024)
def _is_carried(name: str) -> bool:
    return bool(_is_name(name)) and name not in _NEVER_CARRIED and not name.startswith(OWN_PREFIX)
