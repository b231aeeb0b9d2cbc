"""How the core's thread wakes an event loop: one inbox, and one socket, for each loop."""

from __future__ import annotations

import asyncio
import contextvars
import os
import socket
import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from .. import _native


class Listener(Protocol):
    def changed(self) -> None:
        """Its token was posted."""

    def loop_closed(self) -> None:
        """Nothing more will be delivered."""


def _listen(
    loop: asyncio.AbstractEventLoop, sock: socket.socket, callback: Callable[[], None]
) -> None:
    """Only the loop may keep `callback`. It drops that on closing, which ends the inbox."""

    def on_readable() -> None:
        try:
            if not sock.recv(256):  # Only in a forked copy, whose owner has ended.
                loop.remove_reader(sock.fileno())
        except BlockingIOError:
            return
        callback()

    if sys.platform == "win32" and isinstance(loop, asyncio.ProactorEventLoop):
        # Its public `sock_recv` needs a task, which `asyncio.run` would cancel before it has
        # finished with the tasks that wait for their trees.
        _receive(vars(loop)["_proactor"], sock, callback)
    else:
        loop.add_reader(sock.fileno(), on_readable)


def _receive(proactor: Any, sock: socket.socket, callback: Callable[[], None]) -> None:
    proactor.recv(sock, 256).add_done_callback(partial(_received, proactor, sock, callback))


def _received(
    proactor: Any, sock: socket.socket, callback: Callable[[], None], done: asyncio.Future[bytes]
) -> None:
    if not done.cancelled():
        _receive(proactor, sock, callback)
        callback()


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    """Neither end has the number of a standard stream, which a daemon may put a file on later."""
    pair = socket.socketpair()
    if min(end.fileno() for end in pair) > 2:
        return pair
    with pair[0], pair[1]:
        return _socket_pair()


# A proactor loop leaves its inbox in a cycle. A socket that was collected with it would warn.
_sockets: set[socket.socket] = set()


class Inbox:
    """Only its loop refers to it, so it ends when the loop closes. Loops have no hook for that."""

    _forget = staticmethod(_sockets.discard)  # At exit, the module's own names may be gone.

    def __init__(self, loop: asyncio.AbstractEventLoop, ends: tuple[socket.socket, ...]) -> None:
        self.listeners: dict[int, Listener] = {}
        self._socket, theirs = ends
        _sockets.add(self._socket)
        for end in ends:
            end.setblocking(False)
        self.native = _native.Inbox(theirs.detach())
        # A loop keeps a callback's context, and the first spawner's is nobody else's business.
        contextvars.Context().run(_listen, loop, self._socket, self._deliver)

    def _deliver(self) -> None:
        tokens = iter(self.native.take())
        try:
            for token in tokens:
                self._tell(token)
        finally:  # A Ctrl+C must not cost the others their news: their tasks still have to end.
            for token in tokens:
                self._tell(token)

    def _tell(self, token: int) -> None:
        if (listener := self.listeners.get(token)) is not None:
            listener.changed()

    def __del__(self) -> None:
        self._socket.close()
        self._forget(self._socket)
        if hasattr(self, "native"):
            self.native.close()
        while self.listeners:
            self.listeners.popitem()[1].loop_closed()


_inboxes: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, weakref.ref[Inbox]]
_inboxes = weakref.WeakKeyDictionary()

if sys.platform != "win32":
    os.register_at_fork(after_in_child=_inboxes.clear)


def of(loop: asyncio.AbstractEventLoop) -> Inbox:
    """The loop's inbox. Keep its `native` and `listeners`, but not the inbox itself."""
    known = _inboxes.get(loop)
    inbox = None if known is None else known()
    if inbox is None:
        inbox = Inbox(loop, _socket_pair())
        _inboxes[loop] = weakref.ref(inbox)
    return inbox
