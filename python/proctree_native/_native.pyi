"""The Rust core. Times are in seconds. Every wait releases the GIL and lets Ctrl+C through."""

import sys
from collections.abc import Callable, Container, Coroutine, Mapping, Sequence
from io import FileIO
from typing import IO, Any, Literal, TypeAlias, TypeVar, final

_T = TypeVar("_T")
_Level: TypeAlias = Literal["tree", "tracked", "group", "process"]
_Method: TypeAlias = Literal["keeper", "job", "group", "walk", "process"]
_Limit: TypeAlias = Literal["memory", "processes", "cpu_time"]
# The fields of a `StopReport`, or only its method if nothing happened.
_Report: TypeAlias = dict[str, Any] | str
# The fields of a `Usage`.
_Usage: TypeAlias = tuple[float, float, int | None, int, int | None, float | None, int | None]
# The class name and the text of each.
_Warnings: TypeAlias = list[tuple[str, str]]
# The bytes, the index of the gap in them, and the size of that gap.
_Excerpt: TypeAlias = tuple[bytes, int, int]
# The pid, the return code, the two streams, `ended_by`, `left_running`, the report, the duration,
# the usage and the warnings. A scope's stream is an `_Excerpt`, and any other is bytes or `None`.
_Result: TypeAlias = tuple[
    Any, Any, Any, Any, str, tuple[int, ...], _Report | None, float, _Usage, _Warnings
]
# A number for the command, its `on_output` and its codec, the bytes, and whether they are its last.
_Piece: TypeAlias = tuple[int, Callable[[Any], object], Any, bytes, bool]

VERSION: str

@final
class Event:
    """Something to wait for. Those of a command that never started are all set.

    News comes in through any wait, and by itself once there is a subscriber.
    """

    def is_set(self) -> bool: ...
    def wait(self, timeout: float | None = None) -> bool: ...
    def subscribe(self, inbox: Inbox, token: int) -> None:
        """Post `token` at every later change of its subject. Ask `is_set` after this."""
    def unsubscribe(self, inbox: Inbox, token: int) -> None: ...

@final
class Options:
    """The checked keywords of a spawn. A new one has the defaults."""

    def __new__(cls) -> Options: ...
    def take(self, keywords: dict[str, Any]) -> Options:
        """These options, changed by those in `keywords`, which are removed from it."""
    def without_forwarding(self) -> Options:
        """These options, for a root whose signals to its parent must not reach the owner."""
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
    def max_output(self) -> int: ...

def seconds(timeout: object, *, may_have_passed: bool = False) -> float | None:
    """Check a timeout. One that `may_have_passed` can be negative, as in the standard library."""

def merged(defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What is given wins, also over a default of another name that it would conflict with."""

def check_keywords(keywords: dict[str, Any]) -> None:
    """Raise what any of a scope's commands with these would."""

if sys.platform != "win32":
    def own_environment() -> list[bytes]: ...
    def drain(pipe: int) -> bytes:
        """What a pipe holds now."""

    @final
    class Channel:
        """A descriptor for a shell's own use. No Ctrl+C can make it leak, and a fork closes it."""

        @staticmethod
        def file(content: bytes) -> Channel:
            """A file with no name, to be read from its start and written at its end."""
        @staticmethod
        def pipe() -> tuple[Channel, Channel]:
            """The ends to read and to write."""
        def fileno(self) -> int:
            """It raises `OSError` once this or the host has closed it."""
        def close(self) -> None: ...

else:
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

class Stoppable:
    """A tree, a scope or a batch. In a forked copy, using it raises `RuntimeError`."""

    @property
    def inherited(self) -> bool: ...
    @property
    def stopped(self) -> Event:
        """Every stop that was ordered has ended."""
    def stop(
        self, grace: float | None = None, signal: int | None = None, after_input: bool = False
    ) -> None:
        """Begin a stop and return. It goes on by itself; `stopped` is its end."""
    def abort(self, error: object = None) -> None:
        """Begin the stop that `error` calls for. In a forked copy it does nothing."""
    def fail(self, error: BaseException) -> None:
        """`abort`, and keep the first such `error` for the caller."""
    @property
    def has_failed(self) -> bool: ...
    def take_failure(self) -> BaseException | None: ...
    def pass_on_interrupt(self) -> None:
        """Begin the stop for a Ctrl+C. If that missed the tree, it becomes the polite signal."""
    def hasten(self) -> None:
        """Skip the grace. In a forked copy it does nothing."""
    def report(self) -> _Report | None: ...
    def warnings(self) -> _Warnings:
        """Those that the end calls for."""

class Tree(Stoppable):
    """A tree's handle. It is made before the tree, so that no Ctrl+C can lose it.

    A dropped handle's tree stays owned. It is stopped under `stop_on_drop`, or if `confirm_start`
    was never called.
    """

    def start(
        self,
        options: Options,
        arguments: Sequence[object],
        streams: Sequence[object] | None = None,
        pipe_size: int = -1,
        timeout: float | None = None,
    ) -> None:
        """Start, with the `arguments` of `Popen._execute_child`, and do not wait for the exec."""
    @property
    def started(self) -> Event:
        """`confirm_start` will not wait."""
    @property
    def exited(self) -> Event:
        """The root has exited and, after `kill`, the stop has ended."""
    @property
    def settled(self) -> Event:
        """The tree is empty, kept or released, or a stop has given up on its survivors."""
    @property
    def quiet(self) -> Event:
        """Stop reading: the tree has ended, or its root did a moment ago and its leftovers stay."""
    @property
    def empty(self) -> Event: ...
    def confirm_start(self) -> int:
        """Wait for the root's exec, and return its pid or raise the standard library's error."""
    def open_pipes(self) -> list[FileIO | None]:
        """The owner's ends of the new pipes, once."""
    def keep_report(self, report: _T) -> _T:
        """The first that was given."""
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
    def has_lost_exit(self) -> bool:
        """The root's status went with its keeper, so `returncode` is a stand-in."""
    @property
    def released(self) -> bool: ...
    @property
    def ended_by(self) -> str: ...
    def poll(self) -> int | None:
        """Take in the news, and give `returncode` if it has `exited`."""
    def returncode_of(self, pid: int) -> int | None:
        """Take in the news, and tell how the root or an orphan ended, if that is known.

        Only a shell's command and a background job hear of orphans, at the "tree" level, from the
        root's exit on: of all that the root left, and of a limited number of others.
        """
    def exit_of(self, pid: int) -> Event:
        """`returncode_of` has the answer, or the tree is empty, or its keeper is lost."""
    def root_exit(self) -> tuple[int | None, float, float, int, list[int]]:
        """The root's raw wait status, and then the fields of the core's `Rusage`."""
    def terminate(self) -> None:
        """This and the next two keep the GIL, and return once the signal is sent, or raise."""
    def kill(self) -> None: ...
    def signal_root(self, signal: int) -> None: ...
    def signal(self, signal: int) -> None: ...
    def interrupt(self) -> None: ...
    def release(self) -> None: ...
    def pids(self) -> list[int]: ...
    def usage(self) -> _Usage: ...

@final
class Job(Tree):
    """A command with its input, output and result. The core serves its streams."""

    @staticmethod
    def of_run(
        arguments: tuple[Any, ...], keywords: dict[str, Any], timeout: float | None, blocks: bool
    ) -> Job:
        """That of a call like `subprocess.run`. If it `blocks`, its caller's thread drives it."""
    @property
    def args(self) -> Any: ...
    @property
    def codec(self) -> Any:
        """What the callback `check` or `codec` has given."""
    @property
    def options(self) -> Options: ...
    @property
    def takes_input(self) -> bool: ...
    @property
    def has_listener(self) -> bool: ...
    def set_input(self, input: bytes) -> None: ...
    def place(self, descriptors: dict[int, int], input: int | None = None) -> None:
        """On Unix, give the root each descriptor at the number that is its key, not at its own.

        Call it once, before the start, and keep them open until that. The start refuses more than
        five, and a key that is below 3 or in `pass_fds`. The one at the key `input` then changes
        places with standard input.
        """
    def open_files(self) -> Event:
        """Begin to open the streams that are paths. After the event, `start` will not wait."""
    def start(self) -> None: ...  # type: ignore[override]
    def result(self) -> _Result:
        """Ask once it has concluded. It raises if the command could not start."""
    def run(self) -> _Result:
        """Start, and wait for the result. Any exception stops the tree."""
    @property
    def news(self) -> Event:
        """It is time for `take_news`."""
    @property
    def unread(self) -> Event:
        """There is unread output, or there never will be."""
    @property
    def lines(self) -> Event:
        """The same, but a plain line that is unfinished does not count."""
    @property
    def concluded(self) -> Event:
        """The command has ended, and all that it printed is recorded."""
    @property
    def delivered(self) -> Event:
        """Also, `on_output` has had all of that."""
    @property
    def drained(self) -> Event:
        """It has concluded, and no more output can come."""
    def take_news(self) -> _Piece | None:
        """News is never cut: too much of it holds the command up."""
    def drop_news(self) -> None: ...
    def drop_output(self) -> None: ...
    def take_unread(self, whole_lines: bool) -> list[tuple[int, int, bytes]]:
        """Each run's stream (0 or 1), the size of the gap before it, and its bytes."""
    def follow(self) -> Follower: ...
    def end_head_start(self) -> None:
        """A new job briefly cuts nothing, in case it is about to be followed. This ends that."""
    def output_warnings(self) -> _Warnings: ...
    def write(self, data: bytes) -> None: ...
    def end_input(self) -> None: ...
    def type_interrupt(self) -> None: ...
    def resize(self, rows: int, cols: int) -> None: ...

@final
class Follower:
    """Until this is closed or dropped, its job cuts nothing that is unread: the command waits."""

    def close(self) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...

@final
class Exchange:
    """The job that writes `input` to a process object's root, and reads its output."""

    def __new__(cls, tree: Tree, input: bytes) -> Exchange: ...
    def run(
        self,
        files: Sequence[IO[Any] | None],
        close_input: Callable[[], object],
        timeout: float | None,
    ) -> bool:
        """Serve `files` until their end or the tree's. It can be resumed."""
    def output(self) -> tuple[bytes, bytes]:
        """All that was read so far."""

@final
class Scope(Stoppable):
    """Trees that stop as one. Its first stop closes it."""

    def __new__(cls, defaults: dict[str, Any]) -> Scope: ...
    @staticmethod
    def stop_everything() -> None:
        """Stop all of this process's trees at once, and wait. This runs as the interpreter exits.

        It is native so that a Ctrl+C, wherever it lands, only skips the grace.
        """
    @property
    def defaults(self) -> dict[str, Any]: ...
    def part(self) -> Scope:
        """A scope whose trees and listed jobs are this one's too, and that can stop alone."""
    @property
    def is_closed(self) -> bool: ...
    def check_open(self) -> None: ...
    def job(
        self,
        args: object,
        keywords: Mapping[str, Any],
        blocks: bool,
        *,
        in_background: bool = False,
        of_shell: bool = False,
    ) -> Job:
        """A shell's keywords are complete, and what its leftovers print is kept as unread."""
    def add(self, job: Job, entry: tuple[object, bool, Callable[[], None] | None, object]) -> None:
        """List a job, with the caller's object for it or a weak reference to that, whether a thread
        delivers its output, what is to be called after its end, and what is to be kept alive."""
    def prune(self) -> None:
        """Make those calls that are due."""
    def running(self) -> list[Any]: ...
    def delivering(self, in_threads_only: bool) -> list[Job]:
        """The jobs whose `on_output` still runs, or has failed unnoticed."""

@final
class Batch(Stoppable):
    """Runs commands `jobs` at a time, in the background. Dropping it stops them."""

    def __new__(
        cls,
        scope: Scope,
        keywords: dict[str, Any],
        jobs: int | None,
        ordered: bool,
        keep_going: bool,
    ) -> Batch: ...
    def submit(self, command: object) -> None:
        """Queue the next item of the input, once there is `room` and nothing to `resubmit`."""
    def resubmit(self) -> bool:
        """Offer again a command that only this thread can start, if one waits for its turn."""
    def end_input(self) -> None: ...
    def take(self) -> tuple[_Result, Any, object, OSError | None, int] | None:
        """A command's result, codec and arguments, why it could not start, and its place.

        It raises what `fail` has kept.
        """
    def take_news(self) -> _Piece | None: ...
    def drop_news(self) -> None: ...
    @property
    def has_listener(self) -> bool: ...
    @property
    def is_closed(self) -> bool: ...
    @property
    def room(self) -> Event:
        """It takes another command, or never will. The next three are alike."""
    @property
    def result(self) -> Event: ...
    @property
    def result_or_room(self) -> Event: ...
    @property
    def news(self) -> Event: ...
    @property
    def closed(self) -> Event: ...
    @property
    def delivered(self) -> Event:
        """There will be no further result."""

@final
class Inbox:
    """Wakes an event loop. It owns `socket`, which comes from `socket.detach()`."""

    def __new__(cls, socket: int) -> Inbox: ...
    def take(self) -> list[int]:
        """The tokens of the subjects that have changed. Read the socket's other end first."""
    def close(self) -> None: ...

@final
class Descriptor:
    """`os.open`, as a context manager that no Ctrl+C can make leak."""

    def __new__(
        cls, path: str, flags: int, mode: int = ..., *, dir_fd: int | None = None
    ) -> Descriptor: ...
    def __enter__(self) -> int: ...
    def __exit__(self, *error: object) -> None: ...

def close_child_ends(popen: object, descriptors: Sequence[int]) -> None:
    """In one step, close those that are not -1 and tell `popen` so."""

@final
class Method:
    """A method that no signal handler can cut short. The tree is the instance's `_tree_handle`."""

    @staticmethod
    def guard(function: Callable[..., object]) -> Method:
        """An exception from `function` stops the tree."""
    @staticmethod
    def exit(function: Callable[..., object]) -> Method:
        """Also, the stop that the `__exit__` `function` owes begins before it does."""
    @staticmethod
    def repeated(function: Callable[..., object]) -> Method:
        """It is called once more if it raises. It needs no tree."""
    @staticmethod
    def finalizer(warn: Callable[..., object]) -> Method:
        """A `__del__` that warns of a root that still runs."""
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

def complete(function: Callable[..., Coroutine[Any, Any, _T]], /, *arguments: Any) -> _T:
    """Call a coroutine function that awaits only the blocking waiter."""

def set_up(folder: str, environment: Container[str], callbacks: object) -> None:
    """Say where the keeper's file is, and hand over the module `_shared.callbacks`."""

def log_stops() -> None: ...
def announce() -> None:
    """Log the stops that have ended, and warn of leftovers that no call has told of."""

def capabilities() -> tuple[_Level, bool, str | None]: ...
def kill_tree(target: int | str | None, grace: float, signal: int | None) -> _Report:
    """Stop the tree of a pid or token by walking it. `None` is a target that is gone."""

def identify(pid: int) -> str: ...
def is_alive(target: int | str) -> bool: ...
def send_signal(target: str, signal: int) -> None:
    """Signal the one process that a token names, unless it is gone."""
