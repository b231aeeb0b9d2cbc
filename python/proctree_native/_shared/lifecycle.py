"""The one lifecycle of a tree or a scope: running to an end, stopping, and leaving a block.

It is written as coroutines that await a `Waiter`. The blocking waiter never suspends, so
`complete` can run them with no event loop.
"""

from __future__ import annotations

import functools

from .. import _native
from .._native import complete
from . import report
from .waiter import BLOCKING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any, TypeVar

    from .waiter import Waiter

    _T = TypeVar("_T")
    _Function = TypeVar("_Function", bound=Callable[..., Any])

__all__ = ["Lifecycle", "complete", "exit_method", "guarded"]


class Lifecycle:
    """A subclass that has pipes fills in the methods that start with an underscore."""

    def __init__(self, subject: _native.Stoppable, waiter: Waiter = BLOCKING) -> None:
        self.subject = subject
        self.waiter = waiter

    async def attend(self, work: Callable[[], Awaitable[_T]]) -> _T:
        """Do `work`, which may start the tree. If that fails or is cancelled, nothing is left."""
        try:
            return await work()
        except BaseException as error:
            await self.abort(error)
            raise

    async def leave(self, error: BaseException | None) -> None:
        """End a block, with the tree empty, or kept or released as asked."""
        if self.subject.inherited:
            return
        if error is not None:
            return await self.abort(error)
        try:
            await self._settle()
        except BaseException as failure:
            await self.abort_unless_settled(failure)
            raise
        report.warn_of_ending(self.subject)
        if isinstance(self.subject, _native.Tree):  # A scope has more to do first.
            _native.announce()

    async def stop(
        self, grace: float | None, signal: int | None, close_stdin: bool = False
    ) -> report.StopReport:
        """Stop the tree as the caller asks, and return when it is gone."""
        close_stdin = bool(close_stdin) and self._takes_input()
        self.subject.stop(grace, signal, close_stdin)
        # The stop is under way, so a flush that blocks ends with the tree.
        await self.finish_stop(self._end_input if close_stdin else None)
        _native.announce()
        return report.of_stop(self.subject)

    async def abort(self, error: BaseException) -> None:
        """Stop the tree because of `error`, which the caller is about to raise again."""
        self.subject.abort(error)
        if self.subject.inherited or not self.waiter.may_wait(error):
            return
        try:
            await self.finish_stop(self._keep_flowing)
        finally:
            self._finish_pipes()
        _native.log_stops()  # Another command's warning could take the place of `error`.
        report.warn_of_ending(self.subject)

    async def abort_unless_settled(self, error: BaseException) -> None:
        """`abort`, unless the tree has ended or is kept as asked, or the scope has stopped.

        A public method calls this from a `try` of its own, because Ctrl+C can land on the way into
        the methods here, or out of them.
        """
        subject = self.subject
        if not subject.inherited:
            end = subject.settled if isinstance(subject, _native.Tree) else subject.stopped
            if not end.is_set():
                await self.abort(error)

    async def finish_stop(self, first: Callable[[], object] | None = None) -> None:
        """Call `first`, and wait for the stop that has begun. The core bounds that wait.

        A cancellation or Ctrl+C meanwhile skips the grace, and is raised once the stop has ended.
        """
        try:
            if first is not None:
                first()
            await self.waiter.outlast(self.subject)
        except GeneratorExit:
            raise
        except Exception:  # It may be the waiter that has failed.
            self.subject.hasten()
            self.subject.stopped.wait()
            raise
        except BaseException:
            self.subject.hasten()
            if not self.subject.inherited:
                await self.finish_stop()
            raise

    async def _settle(self) -> None:
        """Do what the end of a block calls for, and wait."""
        await self.finish_stop()

    def _takes_input(self) -> bool:
        return False

    def _end_input(self) -> None:
        pass

    def _keep_flowing(self) -> None:
        """See to it that a clean-up that prints does not block on its output."""

    def _finish_pipes(self) -> None:
        """Close the pipes of a tree that has been aborted."""


def guarded(method: _Function) -> _Function:
    """Wherever an exception lands in `method`, the instance's `_tree_handle` is stopped."""
    return _like(method, _native.Method.guard(method))


def repeated(method: _Function) -> _Function:
    """Call `method` once more if an exception lands in it, even at its first instruction."""
    return _like(method, _native.Method.repeated(method))


def exit_method(method: _Function) -> _Function:
    """Like `guarded`, for an `__exit__`. The stop that it owes begins before any Python code."""
    return _like(method, _native.Method.exit(method))


def _like(method: _Function, wrapper: Any) -> _Function:
    """Make `wrapper` look like `method`, also to code that inspects its arguments."""
    names = (*functools.WRAPPER_ASSIGNMENTS, "__code__", "__defaults__", "__kwdefaults__")
    functools.update_wrapper(wrapper, method, names)
    function: _Function = wrapper
    return function
