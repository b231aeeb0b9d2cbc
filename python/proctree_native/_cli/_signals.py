"""The command line's own signals: those that ask it to end, and those that a command inherits."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator


def _named(names: str) -> list[int]:
    return [getattr(signal, f"SIG{it}") for it in names.split() if hasattr(signal, f"SIG{it}")]


# All that end a process by default, but for faults, and for the two that Python ignores.
_ENDING = _named("INT TERM HUP QUIT BREAK ALRM USR1 USR2 ABRT XCPU VTALRM PROF POLL PWR STKFLT")
if sys.platform == "linux":
    _ENDING += range(signal.SIGRTMIN, signal.SIGRTMAX + 1)
_DUMPING = _named("QUIT ABRT XCPU XFSZ ILL TRAP BUS FPE SEGV SYS EMT")
# A shell does not mention these deaths either: a user or a reader has had enough.
ROUTINE = _named("INT PIPE")

ALARM: int | None = getattr(signal, "SIGALRM", None)


class Signals:
    """Records the signals that would end this process, and reacts to them where that is safe."""

    def __init__(self) -> None:
        self.received: list[int] = []
        self._react: Callable[[bool], object] | None = None
        for number in _ENDING:
            # What `nohup` or a shell's `&` has ignored stays ignored, for the command too.
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                with contextlib.suppress(OSError):  # An emulator keeps a few for itself.
                    signal.signal(number, lambda number, _: self._record(number))

    @contextlib.contextmanager
    def reacting(self, react: Callable[[bool], object]) -> Iterator[None]:
        """Call `react` for each signal in this block, and once for any that came before it.

        Its argument says whether the signal may have come from the terminal.
        """
        self._react = react
        try:
            if self.received:
                react(True)
            yield
        finally:
            self._react = None

    @contextlib.contextmanager
    def noting_senders(self) -> Iterator[None]:
        """Tell a process's SIGINT from a Ctrl+C, where Python can. Start no command meanwhile."""
        with contextlib.ExitStack() as stack:
            if sys.platform == "linux" and signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
                # Only a wait for a blocked signal learns who sent it. A handler does not.
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                listener = threading.Thread(target=self._listen, daemon=True)
                with contextlib.suppress(RuntimeError):  # No thread can be had.
                    listener.start()
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
                if listener.ident is None:
                    stack.close()
                else:
                    stack.callback(listener.join)
                    stack.callback(signal.pthread_kill, listener.ident, signal.SIGINT)
            yield

    def _listen(self) -> None:
        if sys.platform == "linux":
            while (info := signal.sigwaitinfo([signal.SIGINT])).si_pid != os.getpid():
                self._record(signal.SIGINT, from_terminal=info.si_code > 0)

    def _record(self, number: int, from_terminal: bool = True) -> None:
        self.received.append(number)
        if (react := self._react) is not None:
            react(from_terminal)


def restore_for_command(stop_signal: int) -> None:
    """Let a command inherit the signal state that coreutils' `timeout` would give it."""
    if sys.platform != "win32":
        for number in (signal.SIGALRM, signal.SIGCHLD, signal.SIGTTIN, signal.SIGTTOU):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        # A command that was born ignoring it could not be asked to stop. An exec resets a handler.
        if signal.getsignal(stop_signal) == signal.SIG_IGN:
            signal.signal(stop_signal, lambda *_: None)


def describe(number: int) -> str:
    """As in "SIGSEGV (Segmentation fault)". Most real-time signals have no name."""
    try:
        return f"{signal.Signals(number).name} ({signal.strsignal(number)})"
    except ValueError:
        return f"signal {number}"


def die_of(number: int) -> None:
    """End as that signal would end this process, or return if that would dump its core.

    A shell only leaves its loop for a command that SIGINT ended.
    """
    if sys.platform != "win32" and number not in _DUMPING:
        with contextlib.suppress(OSError):  # SIGKILL has no other action.
            signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
