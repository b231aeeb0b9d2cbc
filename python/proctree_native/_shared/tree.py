"""`process.tree`: the root and all that descends from it."""

from __future__ import annotations

from .. import _native
from . import report as reports
from .frozen import Frozen

TYPE_CHECKING = False
if TYPE_CHECKING:
    import psutil


class Usage(Frozen):
    """What a tree has used."""

    __slots__ = ()
    __match_args__ = (
        "user",
        "system",
        "memory",
        "processes",
        "peak_memory",
        "elapsed",
        "max_rss",
    )
    _ADDED = (None, 0, None, None, None)
    user: float
    """Seconds of processor time in user code, with those of the processes that have exited."""
    system: float
    """The same in the kernel."""
    memory: int | None
    """The bytes in use, if that was measured."""
    processes: int
    """How many are alive."""
    peak_memory: int | None
    """The most memory that was seen in use. Only a tree with `max_memory` is watched for it."""
    elapsed: float | None
    """Seconds from the root's exec to its exit, or until now, if that is known."""
    max_rss: int | None
    """The most bytes that any one process had resident, where the kernel's figure is the tree's."""


class BaseTree:
    """All of a tree's methods that do not wait for it, shared by sync and async processes."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, handle: _native.Tree) -> None:
        self._handle = handle

    @property
    def containment(self) -> _native._Level:
        """How the tree is held: "tree", "tracked", "group" or "process"."""
        return self._handle.containment

    @property
    def owner_death(self) -> bool:
        """Whether the death of this process stops the tree."""
        return self._handle.owner_death

    @property
    def report(self) -> reports.StopReport | None:
        """The latest report. There is one once the tree is empty or a stop has ended."""
        self._handle.poll()
        _native.announce()
        return reports.latest(self._handle)

    def pids(self) -> list[int]:
        """The ids of the living processes, parents first."""
        _native.announce()
        return self._handle.pids()

    def signal(self, sig: int) -> None:
        """Send `sig` to every process. If one refuses it, raise after trying the rest."""
        self._handle.signal(sig)

    def release(self) -> None:
        """Give the tree up for good, so that it outlives this process.

        A stop that has already begun still goes on.
        """
        self._handle.release()

    def usage(self) -> Usage:
        """The tree's processor time so far, and its memory and processes as of now."""
        return Usage(*self._handle.usage())

    def processes(self) -> list[psutil.Process]:
        """The living processes, as psutil objects."""
        try:
            import psutil
        except ImportError as error:
            message = "processes() and ports() need psutil: install it, or the extra [psutil]"
            raise ImportError(message, name="psutil") from error
        found = []
        for pid in self.pids():
            try:
                found.append(psutil.Process(pid))
            except psutil.NoSuchProcess:
                continue
        # An id may have gone to a stranger before psutil noted whose it was.
        still = set(self.pids())
        return [process for process in found if process.pid in still]

    def ports(self) -> list[int]:
        """The TCP ports on which the tree's processes listen, sorted."""
        ports: set[int] = set()
        for process in self.processes():
            import psutil

            # It had the name `connections` before psutil 6.
            list_sockets = getattr(process, "net_connections", None) or process.connections
            try:
                sockets = list_sockets("tcp")
            except psutil.NoSuchProcess:
                continue
            ports.update(it.laddr.port for it in sockets if it.status == psutil.CONN_LISTEN)
        return sorted(ports)


class Tree(BaseTree):
    """The root and all that descends from it."""

    __slots__ = ()

    def wait(self, timeout: float | None = None) -> bool:
        """Wait until no process is left, and return whether that happened in time."""
        is_empty = self._handle.empty.wait(timeout)
        _native.announce()
        return is_empty
