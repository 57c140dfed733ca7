"""A worker of a cluster: it runs searches and holds an engine, and writes no file.

A search's requests go to the driver, which has the call cache and the run's limits. The driver
sends what its cache lacks back to this worker's engine.
"""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from queue import SimpleQueue
from typing import Any, NamedTuple

from foreplan import __version__
from foreplan.bench.cases import Case, Clock, Row
from foreplan.bench.jobs import Job, attempt_here
from foreplan.core.deadline import NEVER, Deadline, OutOfBudget
from foreplan.core.model import LanguageModel, Reply, Request

_CASES_KEPT = 256


class Card(NamedTuple):
    """All that is known of a model apart from its replies."""

    name: str
    identity: str
    traits: Mapping[str, Any]

    @classmethod
    def of(cls, model: LanguageModel) -> "Card":
        return cls(model.name, model.identity, dict(model.traits))


class Asking(NamedTuple):
    requests: Sequence[Request]
    seconds: float | None


class _Relay(LanguageModel):
    def __init__(self) -> None:
        self.outbox: SimpleQueue[Asking | Row | BaseException] = SimpleQueue()
        self.inbox: SimpleQueue[list[Reply] | Exception] = SimpleQueue()

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        self.outbox.put(Asking(requests, seconds_left(deadline)))
        outcome = self.inbox.get()
        if isinstance(outcome, OutOfBudget):
            deadline.check()  # In the words of the problem's own limit.
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def seconds_left(deadline: Deadline) -> float | None:
    return None if (seconds := deadline.remaining()) == math.inf else seconds


class Worker:
    """Any thread may call it."""

    def __init__(self) -> None:
        self._relays: dict[int, _Relay] = {}
        self._cases: dict[str, Case] = {}
        self._lock = threading.Lock()

    def prepare(self, load: Callable[[], LanguageModel] | None) -> tuple[str, Card | None]:
        if load is None:
            return __version__, None
        self._engine = load()
        return __version__, Card.of(self._engine)

    def answer(self, asking: Asking) -> list[Reply]:
        return self._engine.answer(asking.requests, Deadline(asking.seconds))

    def begin(
        self, number: int, job: Job, model: Card | LanguageModel | None, seconds: float | None
    ) -> Asking | Row:
        """Run the job up to its first request, or to its end."""
        relay = self._relays[number] = _Relay()
        if isinstance(model, Card):
            relay.name, relay.identity, relay.traits = model
        with self._lock:
            # A case keeps what it has worked out, such as its least cost, for its other methods.
            job = job._replace(case=self._cases.setdefault(job.case.id, job.case))
            if len(self._cases) > _CASES_KEPT:
                del self._cases[next(iter(self._cases))]
        asked = relay if isinstance(model, Card) else model

        def work() -> None:
            try:
                relay.outbox.put(attempt_here(job, asked, Clock(NEVER, seconds)))
            except BaseException as error:
                relay.outbox.put(error)

        threading.Thread(target=work, daemon=True).start()
        return self._next(number)

    def resume(self, number: int, outcome: list[Reply] | Exception) -> Asking | Row:
        self._relays[number].inbox.put(outcome)
        return self._next(number)

    def _next(self, number: int) -> Asking | Row:
        step = self._relays[number].outbox.get()
        if not isinstance(step, Asking):
            del self._relays[number]
        if isinstance(step, BaseException):
            raise step
        return step
