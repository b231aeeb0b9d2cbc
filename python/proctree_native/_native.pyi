"""The Rust core. Times are in seconds. Every wait releases the GIL and lets Ctrl+C through."""

import sys
from collections.abc import Callable, Container, Coroutine, Iterable, Mapping, Sequence
from io import FileIO
from typing import IO, Any, ClassVar, Literal, TypeAlias, TypeVar, final

from _typeshed import StrOrBytesPath

_T = TypeVar("_T")
_Level: TypeAlias = Literal["tree", "tracked", "group", "process"]
_Method: TypeAlias = Literal["keeper", "job", "group", "walk", "process"]
_Limit: TypeAlias = Literal["memory", "processes", "cpu_time"]
# The fields of a `StopReport`, or only its method if nothing happened.
_Report: TypeAlias = dict[str, Any] | str

VERSION: str

@final
class Goal:
    """Something to wait for. An empty tree, or one that never started, has reached them all."""

    STARTED: ClassVar[Goal]
    """`confirm_start` will not wait."""
    EXITED: ClassVar[Goal]
    """The root has exited and, after `kill`, the stop has ended."""
    SETTLED: ClassVar[Goal]
    """The tree is empty, kept or released, or a stop has given up on its survivors."""
    QUIET: ClassVar[Goal]
    """Stop reading: the tree has ended, or its root did a moment ago and its leftovers stay."""
    STOPPED: ClassVar[Goal]
    """Every stop that was ordered has ended."""
    EMPTY: ClassVar[Goal]
    """No process is left."""
    UNREAD: ClassVar[Goal]
    """A capture has unread output, or never will."""
    NEWS: ClassVar[Goal]
    """A capture has news, or never will."""
    CONCLUDED: ClassVar[Goal]
    """A capture's command has ended, and all its output is recorded."""
    DELIVERED: ClassVar[Goal]
    """It has concluded, and keeps no news. A batch will have no further result."""
    ROOM: ClassVar[Goal]
    """A batch takes another command, or never will."""
    OUTCOME: ClassVar[Goal]
    """A batch has a result to take, or never will."""
    OUTCOME_OR_ROOM: ClassVar[Goal]

@final
class Options:
    """The checked keywords of a spawn. A new one has the defaults."""

    def __new__(cls, *, of_scope: bool = False) -> Options: ...
    def take(self, keywords: dict[str, Any]) -> Options:
        """These options, changed by those in `keywords`, which are removed from it."""
    @property
    def names(self) -> list[str]: ...
    @property
    def grace(self) -> float: ...
    @property
    def leftovers(self) -> str: ...
    @property
    def stop_signal(self) -> int: ...
    @property
    def stop_on_drop(self) -> bool: ...
    @property
    def pty(self) -> bool: ...
    @property
    def plain(self) -> bool: ...
    @property
    def max_output(self) -> int: ...

def seconds(timeout: object, *, may_have_passed: bool = False) -> float | None:
    """Check a timeout. One that `may_have_passed` can be negative, as in the standard library."""

if sys.platform != "win32":
    @final
    class Command:
        """What to run, once. `search_path(env)` gives `PATH`. -1 means "as in the owner"."""

        def __new__(
            cls,
            executable: StrOrBytesPath,
            args: Iterable[StrOrBytesPath],
            search_path: Callable[[Mapping[Any, Any] | None], str | bytes],
            cwd: StrOrBytesPath | None = None,
            env: Mapping[Any, Any] | None = None,
            stdio: tuple[int, int, int] = (-1, -1, -1),
            close_fds: bool = True,
            pass_fds: Sequence[int] = (),
            restore_signals: bool = True,
            new_session: bool = False,
            process_group: int = -1,
            umask: int = -1,
            user: int | None = None,
            group: int | None = None,
            extra_groups: Sequence[int] | None = None,
            preexec_fn: Callable[[], object] | None = None,
            *,
            reset_signals: bool = False,
            new_pipes: Sequence[bool] = (False, False, False),
            converted: Environment | None = None,
        ) -> Command: ...

    @final
    class Environment:
        """`env`, or the owner's as it is now, and its `PATH`, converted for many commands."""

        def __new__(
            cls, env: Mapping[Any, Any] | None, search_path: str | bytes
        ) -> Environment: ...
        def variables(self) -> list[bytes]: ...

    def drain(pipe: int) -> bytes:
        """What a pipe holds now."""

else:
    @final
    class Command:
        """What to run, once. `startup` is `dwFlags` and `wShowWindow`."""

        def __new__(
            cls,
            application: str | None,
            line: str,
            cwd: str | None,
            env: Mapping[Any, Any] | None,
            flags: int,
            startup: tuple[int, int],
            stdio: Sequence[int],
            inherit: Sequence[int] | None,
            detached: bool,
        ) -> Command: ...

    def find_program(args: Sequence[str], executable: str | None) -> tuple[str | None, str | None]:
        """The application that runs `args`, and the command line if that is a batch file's."""

    def system_cmd() -> str:
        """The path of cmd.exe."""

    @final
    class PipeReader:
        """Reads a copy of `handle` in the background, and posts `token` at each change."""

        def __new__(cls, handle: int, inbox: Inbox, token: int) -> PipeReader: ...
        def take(self, flush: bool) -> tuple[bytes, bool]:
            """What is new, and whether that is the end. `flush` first reads all that is there."""
        def close(self) -> None: ...

    @final
    class PipeWriter:
        """Writes to a copy of `handle` in the background, and posts `token` at each change."""

        def __new__(cls, handle: int, inbox: Inbox, token: int) -> PipeWriter: ...
        def write(self, data: bytes) -> bool:
            """Queue `data`, unless it is closed."""
        @property
        def pending(self) -> int: ...
        @property
        def closed(self) -> bool: ...
        @property
        def broken(self) -> bool:
            """It closed with data that nothing was left to read."""
        def finish(self) -> None:
            """Close after what is queued."""
        def close(self) -> None: ...

class Subject:
    """What can be waited for and stopped. In a forked copy, using it raises `RuntimeError`.

    `reached` gives what is known so far. News comes in through any wait, and by itself once there
    is a subscriber.
    """

    @property
    def inherited(self) -> bool: ...
    def reached(self, goal: Goal) -> bool: ...
    def wait(self, goal: Goal, timeout: float | None = None) -> bool: ...
    def subscribe(self, inbox: Inbox, token: int) -> None:
        """Post `token` at every later change. Check `reached` after this, not before."""
    def unsubscribe(self, inbox: Inbox, token: int) -> None: ...
    def stop(
        self, grace: float | None = None, signal: int | None = None, after_input: bool = False
    ) -> None:
        """Begin a stop and return. It goes on by itself; `Goal.STOPPED` is its end."""
    def abort(self, error: object = None) -> None:
        """Begin the stop that `error` calls for. In a forked copy it does nothing."""
    def pass_on_interrupt(self) -> None:
        """Begin the stop for a Ctrl+C. If that missed the tree, it becomes the polite signal."""
    def hasten(self) -> None:
        """Skip the grace. In a forked copy it does nothing."""
    def report(self) -> _Report | None: ...
    def warnings(self) -> list[tuple[str, str]]:
        """The class name and the text of each warning that the end calls for."""

@final
class Tree(Subject):
    """A tree's handle. It is made before the tree, so that no Ctrl+C can lose it.

    A dropped handle's tree stays owned. It is stopped under `stop_on_drop`, or if `confirm_start`
    was never called.
    """

    def start(
        self,
        command: Command,
        options: Options,
        scope: Scope | None = None,
        streams: Sequence[int | None] = (None, None, None),
        pipe_size: int = -1,
        timeout: float | None = None,
        attended: bool = False,
        capture: Capture | None = None,
    ) -> str | None:
        """Start, without waiting for the exec. Return why containment is weaker than usual, if so.

        Each stream is `None`, `PIPE`, `STDOUT`, `DEVNULL` or a number. With `attended`, the caller
        blocks until the tree settles, and hears of the start only then.
        """
    def confirm_start(self) -> int:
        """Wait for the root's exec, and return its pid or raise the standard library's error."""
    def open_pipes(self) -> list[FileIO | None]:
        """The owner's ends of the new pipes, once."""
    def close_pipes(self) -> None:
        """Close those that nothing has taken."""
    def take_root_handle(self) -> int | None:
        """On Windows, a handle to the root that the caller must close."""
    @property
    def containment(self) -> _Level: ...
    @property
    def method(self) -> _Method: ...
    @property
    def owner_death(self) -> bool: ...
    @property
    def returncode(self) -> int | None: ...
    @property
    def released(self) -> bool: ...
    @property
    def ended_by(self) -> str: ...
    def poll(self) -> int | None:
        """Take in the news, and give `returncode` if `Goal.EXITED` is reached."""
    def terminate(self) -> None:
        """This and the next two keep the GIL, and return once the signal is sent, or raise."""
    def kill(self) -> None: ...
    def signal_root(self, signal: int) -> None: ...
    def signal(self, signal: int) -> None: ...
    def interrupt(self) -> None: ...
    def release(self) -> None: ...
    def pids(self) -> list[int]: ...
    def aftermath(self) -> dict[str, Any]:
        """Its part of an `Outcome`'s fields, and the `warnings` that are due."""
    def usage(self) -> tuple[float, float, int | None, int, int | None, float | None, int | None]:
        """The fields of a `Usage`."""

@final
class Scope(Subject):
    """Trees that stop as one. Its first stop closes it."""

    def __new__(cls, *, of_everything: bool = False) -> Scope: ...
    def check_open(self) -> None: ...

@final
class Capture(Subject):
    """The streams of a scope's command, served in the background for as long as its tree lives.

    A job's output is also kept as unread, and with `leftovers_output` so is what comes after the
    conclusion. `news` is never cut: too much of it holds the command up.
    """

    def __new__(
        cls,
        options: Options,
        *,
        input: bytes | None,
        is_job: bool,
        news: bool,
        leftovers_output: bool = False,
    ) -> Capture: ...
    def write(self, data: bytes) -> None: ...
    def end_input(self) -> None: ...
    def interrupt(self) -> bool:
        """Type Ctrl+C, and return whether there is a terminal to type it on."""
    def resize(self, rows: int, cols: int) -> None: ...
    @property
    def drained(self) -> bool:
        """The command has ended, and no more output can come."""
    def take_unread(self) -> tuple[bytes, int, int]:
        """The bytes, the index of the gap in them, and the size of that gap."""
    def take_news(self) -> bytes: ...
    def drop_news(self) -> None: ...
    def forget_output(self) -> None:
        """Keep only what is unread."""
    def conclude(self, fields: dict[str, Any], /) -> list[tuple[str, str]]:
        """Add its part of an `Outcome`'s fields, each stream as `take_unread` gives it. Return
        its warnings."""

@final
class Batch(Subject):
    """Runs commands `jobs` at a time, in the background. Dropping it stops them."""

    def __new__(cls, scope: Scope, jobs: int | None, ordered: bool) -> Batch: ...
    def submit(
        self,
        command: Command,
        options: Options,
        streams: Sequence[int | None],
        pipe_size: int,
        capture: Capture,
        /,
    ) -> bool:
        """Queue the next command. One that starts from this thread may have to be repeated."""
    def skip(self, capture: Capture) -> None:
        """The next command has failed already."""
    def end_input(self) -> None: ...
    def take(self) -> tuple[int, dict[str, Any]] | None:
        """A command's number, and its tree's aftermath with the `error` of a failed start."""
    def take_news(self) -> list[int]:
        """The commands whose captures have had news."""
    def take_shortfall(self) -> tuple[str, str] | None:
        """A level that is weaker than usual, and why."""
    @property
    def closed(self) -> bool: ...

@final
class Inbox:
    """Wakes an event loop. It owns `socket`, which comes from `socket.detach()`."""

    def __new__(cls, socket: int) -> Inbox: ...
    def take(self) -> list[int]:
        """The tokens of the subjects that have changed. Read the socket's other end first."""
    def close(self) -> None: ...

@final
class Pump:
    """Writes `input` to a root and reads its output, in the thread that waits."""

    def __new__(cls, tree: Tree, input: bytes) -> Pump: ...
    def run(
        self,
        goal: Goal,
        timeout: float | None = None,
        files: Sequence[IO[Any] | None] | None = None,
        close_input: Callable[[], object] | None = None,
    ) -> bool:
        """Pump until end of file or `Goal.QUIET`, then wait for `goal`. It can be resumed.

        It serves the tree's own pipes, or copies of the descriptors of `files`.
        """
    def close(self) -> None: ...
    def output(self) -> tuple[bytes, bytes]:
        """All that was read so far."""

@final
class Method:
    """A method that no signal handler can cut short, for a class that has a `_tree_handle`."""

    @staticmethod
    def guard(function: Callable[..., object]) -> Method:
        """An exception from `function` stops the tree."""
    @staticmethod
    def exit(function: Callable[..., object]) -> Method:
        """Also, the stop that the `__exit__` `function` owes begins before it does."""
    @staticmethod
    def finalizer(warn: Callable[..., object]) -> Method:
        """A `__del__` that warns of a root that still runs."""
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

def complete(function: Callable[..., Coroutine[Any, Any, _T]], /, *arguments: Any) -> _T:
    """Call a coroutine function that awaits only the blocking waiter."""

def locate(folder: str, environment: Container[str]) -> None:
    """Say where the keeper's file is."""

def capabilities() -> tuple[_Level, bool, str | None]: ...
def kill_tree(target: int | str | None, grace: float, signal: int | None) -> _Report:
    """Stop the tree of a pid or token by walking it. `None` is a target that is gone."""

def identify(pid: int) -> str: ...
def is_alive(target: int | str) -> bool: ...
def send_signal(target: str, signal: int) -> None:
    """Signal the one process that a token names, unless it is gone."""
