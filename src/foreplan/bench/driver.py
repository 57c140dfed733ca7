"""The driver's side of a run on Ray: it hands out jobs, answers them, and replaces lost workers."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from foreplan import __version__
from foreplan.bench.cases import Clock, PlanCase, Row
from foreplan.bench.jobs import FATAL, Job, failed
from foreplan.bench.remote import Asking, Card, Worker, seconds_left
from foreplan.core.deadline import NEVER, Deadline, OutOfBudget
from foreplan.core.errors import ForeplanError, InputError, ModelError
from foreplan.core.model import LanguageModel, ModelUnavailable, Reply, Request
from foreplan.core.notices import notify

_TRIES = 3
_GLANCE = 0.2


class _Lost(Exception):
    """The worker's process or node is gone."""


@dataclass(eq=False)
class _Seat:
    actor: Any
    prepared: Any
    false_starts: int
    ready: bool = False
    jobs: int = 0


class _Engines(LanguageModel):
    """The engine of whichever worker has the calling thread's job."""

    def __init__(self) -> None:
        self.current = threading.local()

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        call = self.current.actor.answer.remote(Asking(requests, seconds_left(deadline)))
        replies: list[Reply] = _result(call, deadline)
        return replies


class Driver:
    def __init__(
        self,
        workers: int,
        resources: Mapping[str, float],
        each: int,
        load: Callable[[], LanguageModel] | None,
        name: str,
    ) -> None:
        self.places, self.engines = workers * each, _Engines()
        self.engines.name = name
        self._kind: Any = ray.remote(Worker)
        self._options = {**resources, "max_concurrency": each + 1}
        self._each, self._load, self._numbers = each, load, count()
        self._changed, self._closed = threading.Condition(), False
        self._seats = [self._new_seat(0) for _ in range(workers)]

    def wait(self) -> None:
        """Until a worker is ready. The others join as they come."""
        try:
            self._leave(self._take(Deadline(30)))
        except OutOfBudget:
            notify("Waiting for a worker: it is loading the model, or the cluster is busy.")
            self._leave(self._take(NEVER))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for seat in self._seats:
                ray.kill(seat.actor)

    def attempt(self, job: Job, model: LanguageModel | None, clock: Clock) -> Row:
        """A job that loses its worker starts again on another, and the cache has its replies."""
        if isinstance(job.case, PlanCase):
            try:
                problem = job.case.load()  # Its files need only be on this machine.
            except Exception as error:
                return failed(error)
            job = job._replace(case=replace(job.case, load=lambda: problem))
        try:
            for _ in range(_TRIES):
                seat = self._take(clock.run)
                try:
                    return self._converse(seat.actor, job, model, clock)
                except _Lost:
                    self._replace(seat, 0)
                finally:
                    self._leave(seat)
        except OutOfBudget:
            return {}  # The run is over, and takes no more rows.
        return failed(ModelError(f"{_TRIES} workers in a row died on this problem."))

    def _converse(self, actor: Any, job: Job, model: LanguageModel | None, clock: Clock) -> Row:
        number, self.engines.current.actor = next(self._numbers), actor
        sent = Card.of(model) if model and not model.is_control else model
        call = actor.begin.remote(number, job, sent, clock.seconds)
        while isinstance(step := _result(call, clock.run), Asking):
            assert model is not None
            outcome: list[Reply] | Exception
            try:
                outcome = model.answer(step.requests, Deadline(step.seconds, within=clock.run))
            except (_Lost, *FATAL):
                raise
            except Exception as error:
                outcome = error
            clock.run.check()
            call = actor.resume.remote(number, outcome)
        row: Row = step
        return row

    def _take(self, deadline: Deadline) -> _Seat:
        with self._changed:
            while True:
                deadline.check()
                if self._closed:
                    raise OutOfBudget("the run is over")
                for seat in [seat for seat in self._seats if not seat.ready]:
                    if ray.wait([seat.prepared], timeout=0)[0]:
                        self._welcome(seat)
                if free := [seat for seat in self._seats if seat.ready and seat.jobs < self._each]:
                    seat = min(free, key=lambda seat: seat.jobs)
                    seat.jobs += 1
                    return seat
                self._changed.wait(_GLANCE)

    def _leave(self, seat: _Seat) -> None:
        with self._changed:
            seat.jobs -= 1
            self._changed.notify()

    def _welcome(self, seat: _Seat) -> None:
        try:
            version, card = _result(seat.prepared, NEVER)
        except _Lost as error:
            self._replace(seat, seat.false_starts + 1)
            if not self._seats:
                raise ModelUnavailable(
                    f"no worker starts. Is foreplan installed on every node? Ray says: {error}"
                ) from None
            return
        if version != __version__:
            raise InputError(f"a worker has foreplan {version}, and this is {__version__}.")
        if card and self.engines.identity not in ("", card.identity or card.name):
            raise InputError(
                "the workers have different models: by their files, or by the precision that "
                "their hardware chooses. Give --dtype, and a model that all read from one place."
            )
        if card:
            self.engines.identity, self.engines.traits = card.identity or card.name, card.traits
        seat.ready = True

    def _replace(self, seat: _Seat, false_starts: int) -> None:
        with self._changed:
            if seat in self._seats and not self._closed:
                self._seats.remove(seat)
                ray.kill(seat.actor)
                if false_starts < _TRIES:
                    notify(
                        "A worker was lost. Its problems go to the others, and a new one starts."
                    )
                    self._seats.append(self._new_seat(false_starts))

    def _new_seat(self, false_starts: int) -> _Seat:
        actor = self._kind.options(**self._options).remote()
        return _Seat(actor, actor.prepare.remote(self._load), false_starts)


def _result(call: Any, deadline: Deadline) -> Any:
    try:
        while not ray.wait([call], timeout=_GLANCE)[0]:
            deadline.check()
        return ray.get(call)
    except RayTaskError as error:
        cause = error.cause
        if isinstance(cause, ForeplanError | OutOfBudget):
            raise cause from None
        raise ModelError(f"a worker failed: {cause!r}") from None
    except RayError as error:
        raise _Lost(str(error).strip().rpartition("\n")[2]) from None
