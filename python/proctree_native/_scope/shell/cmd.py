"""cmd.exe: the directory and the environment carry over."""

from __future__ import annotations

import os
import re

from .dialect import Invocation, Request
from .files import Files
from .state import OWN_PREFIX, Saved, State, exported

_OURS = OWN_PREFIX.upper()
_PROGRAMS = (".com", ".exe", ".bat", ".cmd")
_END = f"{OWN_PREFIX}end"
# Not the last line, nor a continued one, nor one whose `%` or `^` would be read again by `call`.
_PLAIN_LINE = re.compile(
    r"(?m)(?<!\^\n)^(?=[^%^\n]*\n\s*\S)(?P<indent>[ \t@]*)"
    r'(?P<name>"[^"\n]+"|[^\s"@&|<>(),;=]+)'
)

# Only in a batch file can a command's status be read after it. No path is written into this one,
# so it means the same in any code page. Only a cmd.exe with /u prints text without loss.
_RUNNER = f"""@echo off
call "%~dp0command.cmd"
@echo off
set {_OURS}STATUS=%errorlevel%
%1 /d /u /c "cd&set&echo {_END}" >"%~dp0state" 2>nul
exit %{_OURS}STATUS%
"""


def _on_path(name: str, path: str) -> str:
    """`name` in the first folder that has it. `shutil.which` would try the owner's directory."""
    for folder in filter(None, path.replace('"', "").split(";")):
        place = os.path.join(folder, name)
        files = [place] if place.lower().endswith(_PROGRAMS) else [place + it for it in _PROGRAMS]
        if found := next(filter(os.path.isfile, files), None):
            return found
    return name


def _with_calls(script: str, cwd: str, path: str) -> str:
    """Put `call` before each batch file, such as `npm`, or the lines after it would never run."""

    def with_call(line: re.Match[str]) -> str:
        name = line["name"].strip('"')
        found = _on_path(name, cwd if os.path.dirname(name) else f"{cwd};{path}")
        is_batch = found.lower().endswith((".bat", ".cmd"))
        return f"{line['indent']}call {line['name']}" if is_batch else line[0]

    return _PLAIN_LINE.sub(with_call, script)


class Cmd:
    builtin = ""
    names_its_own_jobs = False

    def __init__(self, program: str) -> None:
        self.program = program

    def complaint(self, text: str) -> str:
        escaped = re.sub(r"[\^&|<>()]", r"^\g<0>", text).replace("%", "%%")
        return f">&2 echo {escaped}\nexit 1"

    def prepare(self, request: Request, files: Files) -> Invocation:
        env, command = request.state.environment, request.command
        if not isinstance(command, str):  # No quoting would get every word through a batch file.
            name = command[0]
            if os.path.dirname(name):
                name = os.path.join(request.state.cwd, name)
            return Invocation([_on_path(name, env.get("PATH", "")), *command[1:]], env, None)

        if (cwd := request.state.cwd).startswith(("\\\\", "//")):
            # It would run the command in the Windows directory instead.
            raise ValueError(f"cmd.exe cannot run in {cwd}: map that share to a drive letter")

        def through_environment(match: re.Match[str]) -> str:
            """A batch file is read in the console's code page, which may lack these characters."""
            name = f"{_OURS}{len(env)}"
            env[name] = match[0]
            return f"%{name}%"

        folder = files.create_folder()
        script = _with_calls(command, cwd, env.get("PATH", ""))
        script = re.sub(r"[^\0-\x7f]+", through_environment, script)
        for name, text in (("runner.cmd", _RUNNER), ("command.cmd", f"{script}\n")):
            with open(os.path.join(folder, name), "w", encoding="ascii", newline="\r\n") as file:
                file.write(text)
        entry = os.path.join(folder, "runner.cmd" if request.saves else "command.cmd")
        program = f'"{self.program}"'
        line = f'{program} /d /q /s /c ""{entry}" {program if request.saves else ""}"'
        return Invocation(line, env, os.path.join(folder, "state"))

    def parse(self, written: bytes, before: State) -> Saved:
        text = written.decode("utf-16-le", "surrogatepass")
        environment = {}
        # `set` marks no value's end, so one of several lines is known only if it is unchanged.
        for name, value in before.environment.items():
            if "\n" in value:
                entry = f"(?i:\r\n{re.escape(name)})={re.escape(value)}(?=\r\n)"
                text, found = re.subn(entry.replace("\\\n", "\r?\n"), "", text, count=1)
                if found:
                    environment[name] = value
        cwd, *lines, end = text.removesuffix("\r\n").split("\r\n")
        if end.strip() != _END:
            raise ValueError("the state is cut short")
        for name, equals, value in (line.partition("=") for line in lines):
            if name and equals and not name.upper().startswith(_OURS):
                environment[name.upper()] = value
        return Saved(before._replace(cwd=cwd, variables=exported(environment)))
