"""Many problems at once, on threads that share the model's batches and the run's limits."""

import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from queue import Empty, SimpleQueue
from typing import TypeVar

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.model import LanguageModel, Reply, Request
from foreplan.lm.meter import calls_in

J = TypeVar("J")
R = TypeVar("R")

_GLANCE = 0.2


class Rationed(LanguageModel):
    """Counts what all threads spend, and ends the run before a call would pass its limits."""

    def __init__(
        self, model: LanguageModel, end: Deadline, max_calls: int | None, max_tokens: int | None
    ) -> None:
        self.name, self.traits = model.name, model.traits
        self.calls = self.tokens = 0
        self._model, self._end, self._lock = model, end, threading.Lock()
        self._max_calls, self._max_tokens = max_calls, max_tokens

    def worker(self) -> AbstractContextManager[None]:
        return self._model.worker()

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        with self._lock:
            calls = self.calls + sum(map(calls_in, requests))
            if self._max_calls is not None and calls > self._max_calls:
                self._end.bring_forward(f"the run's limit of {self._max_calls:,} calls was reached")
            if self._max_tokens is not None and self.tokens >= self._max_tokens:
                self._end.bring_forward(
                    f"the run's limit of {self._max_tokens:,} tokens was reached"
                )
            self._end.check()
            self.calls = calls
        replies = self._model.answer(requests, deadline)
        with self._lock:
            self.tokens += sum(reply.prompt_tokens + reply.generated_tokens for reply in replies)
        return replies


def in_parallel(
    work: Callable[[J], R],
    jobs: Iterable[J],
    workers: int,
    model: LanguageModel | None,
    end: Deadline,
) -> Generator[R | None, None, None]:
    """Results as they come, and None now and then while there are none.

    Work that finishes after `end` may have been cut short by it, so it is not passed on.
    """
    waiting, taking = iter(jobs), threading.Lock()
    results: SimpleQueue[tuple[R] | BaseException | None] = SimpleQueue()
    together = threading.Barrier(workers)

    def serve() -> None:
        try:
            with model.worker() if model else nullcontext():
                together.wait()
                while end.remaining():
                    with taking:
                        job = next(waiting, None)
                    if job is None:
                        break
                    result = work(job)
                    if end.remaining():
                        results.put((result,))
        except BaseException as error:
            results.put(error)
        results.put(None)

    threads = [threading.Thread(target=serve, daemon=True) for _ in range(workers)]
    try:
        for thread in threads:
            thread.start()
        while workers:
            try:
                item = results.get(timeout=_GLANCE)
            except Empty:
                yield None
                continue
            if isinstance(item, BaseException):
                raise item
            if item is None:
                workers -= 1
            else:
                yield item[0]
    finally:
        if workers:
            end.bring_forward("the run was interrupted")
            together.abort()
