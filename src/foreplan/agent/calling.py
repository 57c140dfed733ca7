"""Calling a user's function, sync or async, for a limited time."""

import asyncio
import inspect
import math
import signal
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from time import monotonic
from typing import Any, NoReturn

from foreplan.core.threads import background_loop, in_thread

_AGAIN_SECONDS = 1.0
_ERROR_LENGTH = 300


class TimedOut(BaseException):
    """Not an `Exception`, so that a tool's own handlers let it through."""


class Cancelled(BaseException):
    """The task that awaited the run was cancelled."""


class Caller:
    """Coroutines run on the given loop, or else on one in a thread of its own."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = loop
        self._cancelled: Future[None] = Future()

    def cancel(self) -> None:
        self._cancelled.set_result(None)

    def on_cancel(self, callback: Callable[[], object]) -> None:
        self._cancelled.add_done_callback(lambda _: callback())

    def sleep(self, seconds: float = 0.0) -> None:
        """Raises `Cancelled` as soon as the run is."""
        if wait([self._cancelled], seconds).done:
            raise Cancelled

    def __call__(self, function: Callable[[], Any], seconds: float = math.inf) -> Any:
        """What the function returns or raises, or `TimedOut`."""
        end = monotonic() + seconds
        if seconds == math.inf:
            result = function()
        elif _can_interrupt():
            result = _with_alarm(function, seconds)
        else:
            result = self._awaited(in_thread(function), end)
        if inspect.isawaitable(result):
            loop = self._loop or background_loop("tools")
            running = asyncio.run_coroutine_threadsafe(_await(result), loop)
            return self._awaited(running, end)
        return result

    def _awaited(self, future: Future[Any], end: float) -> Any:
        try:
            seconds = min(max(end - monotonic(), 0.0), threading.TIMEOUT_MAX)
            wait([future, self._cancelled], seconds, "FIRST_COMPLETED")
            if future.done():
                return future.result()
            raise Cancelled if self._cancelled.done() else TimedOut
        finally:
            future.cancel()


def in_words(error: BaseException) -> str:
    text = " ".join(str(error).split())[:_ERROR_LENGTH]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _can_interrupt() -> bool:
    """An alarm stops the function, and leaves it in the thread that its connections belong to."""
    in_main = threading.current_thread() is threading.main_thread()
    return in_main and hasattr(signal, "setitimer") and not signal.getitimer(signal.ITIMER_REAL)[0]


def _with_alarm(function: Callable[[], Any], seconds: float) -> Any:
    def ring(*_: object) -> NoReturn:
        raise TimedOut

    earlier = signal.signal(signal.SIGALRM, ring)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, min(max(seconds, 1e-6), 1e8), _AGAIN_SECONDS)
            return function()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)  # The alarm may have rung in the block above.
        signal.signal(signal.SIGALRM, signal.SIG_DFL if earlier is None else earlier)


async def _await(result: Awaitable[Any]) -> Any:
    return await result
