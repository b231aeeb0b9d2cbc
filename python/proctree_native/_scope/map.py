"""`Scope.map` and `Scope.amap`: what hands commands to the core's batch, and its results back."""

from __future__ import annotations

import weakref
from collections.abc import AsyncIterable, AsyncIterator, Generator, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Generic

from .. import _native
from .._shared.lifecycle import Lifecycle, complete
from .._shared.running import deliver_in_background
from .._shared.waiter import Waiter
from .defaults import check_defaults
from .outcome import Outcome, build
from .output import Output

_END = object()


class Batch(Lifecycle):
    """One call of `map` or `amap`."""

    subject: _native.Batch

    def __init__(
        self,
        scope: _native.Scope,
        commands: Iterable[Any] | AsyncIterable[Any],
        given: Mapping[str, Any],
        how: tuple[int | None, bool, bool],
        waiter: Waiter,
    ) -> None:
        if isinstance(commands, (str, bytes, Mapping)):
            raise TypeError(f"commands must be an iterable of commands, not one: {commands!r}")
        self._commands: Iterator[Any] | None = None
        self._async_commands: AsyncIterator[Any] | None = None
        if isinstance(commands, AsyncIterable) and not waiter.blocks:
            self._async_commands = aiter(commands)
        elif isinstance(commands, Iterable) or not isinstance(commands, AsyncIterable):
            self._commands = iter(commands)
        else:
            raise TypeError("commands is an async iterable, so it needs `amap`")
        check_defaults(keywords := _native.merged(scope.defaults, given))
        super().__init__(_native.Batch(scope, keywords, *how), waiter)
        self._scope = scope
        self._room, self._done = self.subject.room, self.subject.delivered
        self._begun = self._delivering = False
        self._input_error: Exception | None = None

    async def next(self) -> Outcome[Any] | None:
        """The next outcome, if there is one. The caller must abort the batch at any exception."""
        batch = self.subject
        await self.waiter.checkpoint()
        if not self._begun:
            self._begin()
        while (outcome := self.poll()) is None:
            if self._done.is_set():
                if (outcome := self.poll()) is None and self._input_error is not None:
                    try:
                        raise self._input_error
                    finally:
                        self._input_error = None  # Its traceback leads back here.
                break
            event = batch.result if self._commands is None else batch.result_or_room
            await self.waiter.reach(event, stops=batch)
        return outcome

    def poll(self) -> Outcome[Any] | None:
        """Read one command if there is room, and give the next outcome if that is there."""
        batch = self.subject
        if self._commands is not None and self._room.is_set():
            self._read(self._commands)
        while (taken := batch.take()) is not None:
            outcome = build(*taken)
            if self._input_error is None or outcome.ended_by != "stop":
                return outcome
        return None

    def _begin(self) -> None:
        self._begun = True
        self._scope.check_open()
        self.waiter.prepare()
        if self._async_commands is not None:
            # In a task of its own, an input that is idle holds up no outcome.
            read = partial(self._read_in_background, self._async_commands)
            from .._aio.waiter import AWAITING

            AWAITING.in_background(partial(AWAITING.until_closed, self.subject, read))

    def _read(self, commands: Iterator[Any]) -> None:
        try:
            if not self.subject.resubmit():
                self._submit(_END if self.subject.is_closed else next(commands, _END))
        except Exception as error:
            self._refuse(error)

    async def _read_in_background(self, commands: AsyncIterator[Any]) -> None:
        batch = self.subject
        try:
            while self._async_commands is not None and await self.waiter.reach(self._room):
                if not batch.resubmit():
                    self._submit(_END if batch.is_closed else await anext(commands, _END))
        except Exception as error:
            self._refuse(error)
        except BaseException as error:
            if batch.is_closed:
                raise  # The cancellation that follows a stop.
            batch.fail(error)

    def _submit(self, command: object) -> None:
        batch = self.subject
        if command is _END:
            self._commands = self._async_commands = None
            return batch.end_input()
        batch.submit(command)
        if batch.has_listener and not self._delivering:
            self._delivering = True
            self.waiter.in_background(partial(deliver_in_background, batch, self.waiter))

    def _refuse(self, error: Exception) -> None:
        """The input has failed. Stop what runs, and raise `error` after what has finished."""
        self._commands, self._input_error = None, error
        self.subject.abort(error)

    def _keep_flowing(self) -> None:
        self.subject.drop_news()


def outcomes(batch: Batch) -> Generator[Outcome[Any], None, None]:
    try:
        while (outcome := complete(batch.next)) is not None:
            while outcome is not None:
                yield outcome
                outcome = batch.poll()
    except BaseException as error:  # A `break` closes this generator.
        complete(batch.abort, error)
        raise


class AsyncOutcomes(AsyncIterator[Outcome[Output]], Generic[Output]):
    """The outcomes of `Scope.amap`. Dropping this, as a `break` does, begins the stop at once."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._ended = False
        vars(batch)["on_drop"] = weakref.ref(self, batch.subject.abort)

    async def __anext__(self) -> Outcome[Output]:
        ended, self._ended = self._ended, True
        if ended or (outcome := await self._batch.attend(self._batch.next)) is None:
            raise StopAsyncIteration
        self._ended = False
        return outcome

    async def aclose(self) -> None:
        """Stop what runs, start nothing more, and return when it is gone."""
        self._ended = True
        await self._batch.abort(StopAsyncIteration())
