"""A model on a server. Callers wait on their own threads, and one event loop does the talking."""

import asyncio
import json
import weakref
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import wait
from contextlib import suppress
from typing import Any, TypeVar

from foreplan.core.deadline import NEVER, Deadline, OutOfBudget
from foreplan.core.errors import InputError, ModelError, PromptTooLong
from foreplan.core.model import LanguageModel, ModelUnavailable, Reply, Request, Score
from foreplan.lm.server.chat import TOO_LONG
from foreplan.lm.server.connection import Connection, Rejected
from foreplan.lm.server.survey import Routes, served
from foreplan.system.threads import background_loop

T = TypeVar("T")

_GLANCE = 0.1
_GREETING_SECONDS = 5.0  # A server may first load the model. Then the first call waits instead.


class ServerModel(LanguageModel):
    def __init__(self, name: str, connection: Connection, scoring: str = "auto") -> None:
        self.name, self._connection, self._wanted = f"openai:{name}", connection, scoring
        self._close = weakref.finalize(self, _hang_up, connection)
        self._close.atexit = False
        self.served, others = _run(served(connection, name))
        self._routes = Routes(connection, self.served, others)
        self._trials: dict[str, asyncio.Task[None]] = {}
        # The address is left out, so that a run can resume on another machine.
        meta = self.served.meta or {}
        marks = [self.served.id, self.served.root, meta.get("n_params"), meta.get("size"), scoring]
        self.identity = f"openai:{json.dumps(marks)}"
        with suppress(OutOfBudget):
            _run(self._prepare(scores=False), Deadline(_GREETING_SECONDS))

    @property
    def concurrency(self) -> int:
        """The most requests under way at once."""
        return self._connection.gate.places

    @property
    def stats(self) -> dict[str, int]:
        """Requests answered, and those that were busy or failed, garbled, empty, cut off..."""
        return dict(+self._connection.counts.copy())

    def abilities(self, deadline: Deadline = NEVER) -> dict[str, Any]:
        """What the server has shown that it can do."""
        _run(self._prepare(scores=True), deadline)
        routes = self._routes
        return {
            "address": self._connection.address,
            "served": self.served.id,
            "scoring": routes.scoring,
            "chat": routes.has_chat,
            "continues_replies": routes.continues,
            "thinks": routes.chat.thinks,
            "concurrency": self.concurrency,
        }

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        deadline.check()
        for request in requests:
            if not isinstance(request, Request):
                raise InputError(f"a request is a Score, Generate or NextToken, not {request!r}.")
        return _run(self._answer(requests), deadline)

    def close(self) -> None:
        """Close the connections now, and not when the model is collected."""
        self._close()

    async def _answer(self, requests: Sequence[Request]) -> list[Reply]:
        await self._prepare(scores=any(isinstance(request, Score) for request in requests))
        try:
            return await self._routes.answer(requests)
        except Rejected as error:
            if TOO_LONG.search(error.cause):
                raise PromptTooLong(f"the prompt does not fit: {error}") from None
            raise (ModelUnavailable if error.status in (403, 404) else ModelError)(error) from None

    async def _prepare(self, *, scores: bool) -> None:
        await self._once("greeting", self._routes.greet)
        if scores:
            await self._once("scoring", lambda: self._routes.choose_scoring(self._wanted))

    async def _once(self, name: str, trial: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """All callers share a trial. It outlives one who gives up, and is repeated if it failed."""
        task = self._trials.get(name)
        if task is None or (task.done() and task.exception()):
            task = self._trials[name] = asyncio.create_task(trial())
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(task)


def _hang_up(connection: Connection) -> None:
    asyncio.run_coroutine_threadsafe(connection.close(), background_loop("servers"))


def _run(work: Coroutine[Any, Any, T], deadline: Deadline = NEVER) -> T:
    """A deadline or Ctrl-C drops the requests under way, so that the server can drop them too."""
    future = asyncio.run_coroutine_threadsafe(work, background_loop("servers"))
    try:
        while not wait([future], min(_GLANCE, deadline.remaining())).done:
            deadline.check()
        return future.result()
    finally:
        future.cancel()
