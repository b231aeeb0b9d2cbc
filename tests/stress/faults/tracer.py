"""Follows an owner and all its descendants with ptrace, and makes one chosen system call fail.

As their tracer it sees every birth, signal and exit, so it is also the witness of what is left.
"""

import contextlib
import ctypes
import errno
import mmap
import os
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from . import calls

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long] * 4

_POKEUSER, _CONT, _DETACH, _SYSCALL = 6, 7, 17, 24
_SEIZE, _LISTEN, _SYSCALL_INFO = 0x4206, 0x4208, 0x420E
_OPTIONS = 0x10001F  # Mark system call stops; follow fork, vfork, clone and exec; kill on exit.
_EXEC_EVENT, _STOP_EVENT = 4, 128
_RESULT_REGISTER, _ARGUMENT_REGISTER, _NUMBER_REGISTER = 10 * 8, 14 * 8, 15 * 8
_ALL_CHILDREN = 0x40000000
_CRASHES = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGABRT, signal.SIGFPE}
_OWN_DOING = {signal.SIGCHLD, signal.SIGPIPE, signal.SIGABRT}  # An abort is judged at the exit.
_PANIC = 101
_PYTHON = os.path.realpath(sys.executable)

#: Seconds for which a lasting fault goes on.
SPELL = 0.15

#: What the owner can tell the tracer: product code begins, pauses for the test's, or has returned.
BEGIN, PAUSE, RETURNED = range(3)
_mark = mmap.mmap(-1, 1)


def mark(what):
    """In the owner: stop until the tracer has taken note."""
    _mark[0] = what
    _libc.syscall(234, os.getpid(), os.getpid(), signal.SIGSTOP)  # It cannot be blocked.


class Fault(NamedTuple):
    """The `nth` call of `name` in `role` fails. If `lasting`, so do the next ones for a spell."""

    role: str
    name: str
    nth: int
    error: int
    lasting: bool

    def __str__(self):
        text = f"{self.role}:{self.name}:{self.nth}:{errno.errorcode[self.error]}"
        return text + (":lasting" if self.lasting else ":once")


class Hang(Exception):
    """Raised by the alarm."""


def status(pid):
    """The fields of /proc/PID/status, or none if the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _program(pid):
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/exe")
    return ""


def _runs_keeper(pid):
    return _program(pid).endswith("/proctree-keeper")


class Trace:
    """One run. A role is "owner", "thread", "keeper", "root" (until its exec) or "command"."""

    def __init__(self, owner, fault, direct):
        self.owner, self.fault, self.direct = owner, fault, direct
        self.roles = {owner: "owner"}
        self.calls = []
        self.fired = False
        self.problems = []
        self.root = None
        self.root_state = None
        self.commands = 0
        self.alive_at_return = []
        self.owner_status = None
        self._counts = Counter()
        self._begun = self._in_product = self._returned = False
        self._until = float("inf")
        self._failing = {}  # By pid, the register to set as its call returns, and the value.
        self._info = (ctypes.c_uint64 * 11)()
        if _libc.ptrace(_SEIZE, owner, 0, _OPTIONS) != 0:
            raise OSError(ctypes.get_errno(), "ptrace is refused")

    def living(self):
        """The (pid, name, process group) of each of the tree's processes that runs now."""
        found = [(pid, status(pid)) for pid, role in self.roles.items() if role == "command"]
        return [
            (pid, it["Name"], int(it["NSpgid"].split()[-1]))
            for pid, it in found
            if it and it["State"][0] not in "ZX"
        ]

    def follow(self, done=lambda: False):
        """Serve the tracees until none is left, or `done()` after an exit."""
        while True:
            try:
                pid, state = os.waitpid(-1, _ALL_CHILDREN)
            except ChildProcessError:
                return
            if os.WIFSTOPPED(state):
                self._stopped(pid, os.WSTOPSIG(state), state >> 16)
                continue
            role, code = self.roles.pop(pid, None), os.waitstatus_to_exitcode(state)
            if role == "owner":
                self.owner_status = code
            elif role in ("keeper", "root") and (-code in _CRASHES or code == _PANIC):
                self.problems.append(f"crash: the {role} ended with {code}")
            if done():
                return

    def kill_all(self):
        """A tracee's id stays its own until we have waited for it."""
        self._until = 0
        while True:
            for pid, role in self.roles.items():
                if role != "thread":
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            try:
                pid, state = os.waitpid(-1, _ALL_CHILDREN)
            except ChildProcessError:
                return
            if os.WIFSTOPPED(state):
                self.roles.setdefault(pid, "command")
            else:
                self.roles.pop(pid, None)

    def _role_of_newborn(self, pid):
        fields = status(pid)
        if fields.get("Tgid") == str(self.owner):
            return "thread"
        if _program(pid) != _PYTHON and not _runs_keeper(pid):
            self.commands += 1
            return "command"
        return "keeper" if fields.get("PPid") == str(self.owner) and not self.direct else "root"

    def _stopped(self, pid, number, event):
        if pid not in self.roles and self.direct and self._begun and not self._in_product:
            self.commands += 1  # The test's own, which must show as suspended when it is.
            _libc.ptrace(_DETACH, pid, 0, 0)
            return
        role = self.roles.get(pid) or self.roles.setdefault(pid, self._role_of_newborn(pid))
        forward = 0
        if number == signal.SIGTRAP | 0x80:
            self._system_call(pid, role)
        elif event == _EXEC_EVENT:
            if role != "command" and not _runs_keeper(pid):
                role = self.roles[pid] = "command"
                self._root_started(pid)
        elif event == _STOP_EVENT and number != signal.SIGTRAP:
            _libc.ptrace(_LISTEN, pid, 0, 0)  # It is suspended, and stays so until a SIGCONT.
            return
        elif not event and role == "owner" and number == signal.SIGSTOP:
            self._marked(_mark[0])
        elif not event:
            forward = number
            if role in ("owner", "thread") and number not in _OWN_DOING:
                self.problems.append(f"the owner got signal {number}")
        wanted = role == self.fault.role if self.fault else role != "command"
        watching = wanted and self._begun and time.monotonic() < self._until
        _libc.ptrace(_SYSCALL if watching or pid in self._failing else _CONT, pid, 0, forward)

    def _marked(self, what):
        self._begun, self._in_product = True, what == BEGIN
        if what == RETURNED:
            self.alive_at_return = self.living()
            self._returned, self._until = True, 0

    def _root_started(self, pid):
        self.commands += 1
        fields = status(pid)
        if self.root is not None or self._returned or not fields:
            return
        self.root = pid
        with contextlib.suppress(OSError):
            names = ("Uid", "Gid", "Groups", "Umask", "SigBlk", "SigIgn")
            self.root_state = {
                **{name: fields[name] for name in names},
                "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
                "directory": os.readlink(f"/proc/{pid}/cwd"),
                "leads a session": os.getsid(pid) == pid,
            }

    def _system_call(self, pid, role):
        info = self._info
        if _libc.ptrace(_SYSCALL_INFO, pid, ctypes.sizeof(info), ctypes.addressof(info)) <= 0:
            return
        if info[0] & 0xFF != 1:  # It is on its way out.
            if pid in self._failing:
                _libc.ptrace(_POKEUSER, pid, *self._failing.pop(pid))
            return
        name = calls.NAMES.get(info[3]) or str(info[3])
        if (role == "owner" and not self._in_product) or not calls.is_call(role, name, info[4:]):
            return
        self._counts[role, name] += 1
        call = role, name, self._counts[role, name]
        self.calls.append(call)
        fault = self.fault
        if not fault or call[:2] != fault[:2] or call[2] < fault.nth:
            return
        if not self.fired:
            self.fired = True
            self._until = time.monotonic() + SPELL * fault.lasting
        elif time.monotonic() >= self._until:
            return
        if name == "brk":  # It has no error number. It fails by giving the old end, as for 0.
            self._failing[pid] = _ARGUMENT_REGISTER, info[4]
            _libc.ptrace(_POKEUSER, pid, _ARGUMENT_REGISTER, 0)
            return
        self._failing[pid] = _RESULT_REGISTER, -fault.error
        if name != "close":  # Linux frees the descriptor whatever `close` returns.
            _libc.ptrace(_POKEUSER, pid, _NUMBER_REGISTER, -1)
