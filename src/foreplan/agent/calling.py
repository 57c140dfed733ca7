"""Calling a user's function, sync or async, for a limited time."""

import asyncio
import inspect
import math
import os
import signal
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from time import monotonic
from typing import Any, NoReturn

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
            running = asyncio.run_coroutine_threadsafe(_await(result), self._loop or _own_loop())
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


def in_thread(function: Callable[[], Any]) -> Future[Any]:
    """Unlike an executor's, this thread cannot keep the process from ending."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], name="foreplan", daemon=True).start()
    return future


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


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    """One for the process, since a tool's connections belong to the loop that made them."""
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            # These stop a loop. Once it runs again, the caller of that tool gets them.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    in_thread(serve)
    if hasattr(os, "register_at_fork"):  # A fork has the loop, but not its thread.
        os.register_at_fork(after_in_child=_own_loop.cache_clear)
    return loop
