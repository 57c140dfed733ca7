"""Work in the background, for synchronous callers."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from typing import Any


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


@cache
def background_loop(user: str) -> asyncio.AbstractEventLoop:
    """One for the process, since connections belong to the loop that made them.

    Each `user` has its own: a coroutine that waited for another on the same loop would block it.
    """
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            # These stop a loop. Once it runs again, whoever awaits that coroutine gets them.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    in_thread(serve)
    if hasattr(os, "register_at_fork"):  # A fork has the loop, but not its thread.
        os.register_at_fork(after_in_child=background_loop.cache_clear)
    return loop
