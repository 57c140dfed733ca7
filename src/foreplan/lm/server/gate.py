"""A bound on the requests under way, and the order in which the others follow."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from heapq import heappop, heappush
from itertools import count
from typing import Any, TypeVar

T = TypeVar("T")


class Gate:
    """Admits those who wait in the order of their prompts, sweep after sweep, as a lift does.

    In that order a prompt follows the one that it shares most with, which the server has just
    cached. A prompt that the sweep has passed waits for the next one, so that none starves.
    """

    def __init__(self, places: int) -> None:
        self.places, self._taken = places, 0
        self._waiting: list[tuple[int, str, int, int, asyncio.Future[None]]] = []
        self._sweep, self._at, self._arrivals = 0, "", count()

    @asynccontextmanager
    async def turn(self, prompt: str, places: int = 1) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        admitted = loop.create_future()
        sweep = self._sweep + (prompt <= self._at)
        heappush(self._waiting, (sweep, prompt, next(self._arrivals), places, admitted))
        loop.call_soon(self._admit)  # Not yet: the rest of the batch is about to arrive.
        try:
            await admitted
            yield
        finally:
            if not admitted.cancelled():
                self._taken -= places
            self._admit()

    def _admit(self) -> None:
        while self._waiting:
            sweep, prompt, _, places, admitted = self._waiting[0]
            if not admitted.cancelled():
                if self._taken + places > self.places:
                    return
                self._sweep, self._at, self._taken = sweep, prompt, self._taken + places
                admitted.set_result(None)
            heappop(self._waiting)


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The results in order. The first failure is raised, and cancels the rest."""
    tasks = [asyncio.create_task(one) for one in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
