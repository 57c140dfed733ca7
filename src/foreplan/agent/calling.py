"""Calling a user's function, sync or async, without ever breaking into it."""

import asyncio
import inspect
import math
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any

from foreplan.system.clock import Clock
from foreplan.system.threads import background_loop, in_thread

ASYNC_TIMEOUT = 300.0
"""Seconds for an async or MCP call, which can be cancelled cleanly. A sync call has no default."""


class TimedOut(BaseException):
    """Not an `Exception`, since the call did not raise it."""


class Cancelled(BaseException):
    """The task that awaited the run was cancelled."""


class Caller:
    """Coroutines run on the given loop, or else on one in a thread of its own."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop | None = None, clock: Clock | None = None
    ) -> None:
        self._loop, self._clock = loop, clock
        self._cancelled: Future[None] = Future()
        self.time = (clock or time).time
        self.thread: Future[Any] | None = None
        """That of the latest call, if it had one. It goes on even if nobody waits for it."""

    def cancel(self) -> None:
        self._cancelled.set_result(None)

    def on_cancel(self, callback: Callable[[], object]) -> None:
        self._cancelled.add_done_callback(lambda _: callback())

    def sleep(self, seconds: float = 0.0) -> None:
        """Raises `Cancelled` as soon as the run is."""
        if seconds and self._clock:
            self._clock.sleep(seconds)
        elif seconds:
            wait([self._cancelled], seconds)
        if self._cancelled.done():
            raise Cancelled

    def __call__(self, function: Callable[[], Any], timeout: float | None = math.inf) -> Any:
        """What the function returns or raises, or `TimedOut`.

        A sync function runs in this thread, unless it has a time-out or the run can be cancelled.
        """
        self.thread = None
        has_limit = timeout is not None or self._loop is not None
        if has_limit and timeout != math.inf and not inspect.iscoroutinefunction(function):
            self.thread = in_thread(function)
            result = self.join(self.thread, timeout or math.inf)
        else:
            result = function()
        if not inspect.isawaitable(result):
            return result
        loop = self._loop or background_loop("tools")
        running = asyncio.run_coroutine_threadsafe(_await(result), loop)
        try:
            return self.join(running, timeout or ASYNC_TIMEOUT)
        finally:
            running.cancel()

    def join(self, call: Future[Any], seconds: float) -> Any:
        """What the call returns or raises within that time."""
        wait([call, self._cancelled], min(seconds, threading.TIMEOUT_MAX), "FIRST_COMPLETED")
        if call.done():
            return call.result()
        raise Cancelled if self._cancelled.done() else TimedOut


async def _await(result: Awaitable[Any]) -> Any:
    return await result
