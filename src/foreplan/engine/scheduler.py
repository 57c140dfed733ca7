"""Gathers the jobs of all threads, and runs them on one thread of its own.

Callers only wait, so a deadline or Ctrl-C reaches them however long a pass takes.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

from foreplan.core.deadline import Deadline
from foreplan.core.errors import ModelError
from foreplan.engine.jobs import Job, attempt
from foreplan.engine.openmp import dismiss_team

T = TypeVar("T")
_GLANCE = 0.05  # How often a waiting caller looks at its deadline, in seconds.
_IDLE = 0.2  # After this many seconds without work, the engine lets its helper threads go.


@dataclass(eq=False)
class _Call:
    jobs: Sequence[Job]
    thread: int = field(default_factory=threading.get_ident)
    over: threading.Event = field(default_factory=threading.Event)


class Scheduler:
    """Steps whenever there are jobs, unless a worker is about to add its own."""

    def __init__(self, step: Callable[[Sequence[Job]], None]) -> None:
        """`step` advances the jobs, which it gets oldest first."""
        self._step = step
        self._changed = threading.Condition()
        self._calls: list[_Call] = []
        self._arrived: list[Job] = []
        self._chores: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._workers: list[int] = []
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="foreplan-engine", daemon=True)
        self._thread.start()

    @contextmanager
    def worker(self) -> Iterator[None]:
        """Within this, other workers' jobs wait until this thread waits too."""
        thread = threading.get_ident()
        with self._changed:
            self._workers.append(thread)
        try:
            yield
        finally:
            with self._changed:
                self._workers.remove(thread)
                self._changed.notify()

    def run(self, jobs: Sequence[Job], deadline: Deadline) -> None:
        """Wait until the jobs are done. Raises the error of the first that fails."""
        dismiss_team()
        call = _Call(jobs)
        try:
            with self._changed:
                self._calls.append(call)
                self._arrived += jobs
                self._changed.notify()
            while not call.over.wait(min(_GLANCE, deadline.remaining())):
                deadline.check()
                if not self._thread.is_alive():
                    raise ModelError("the model is closed, or was loaded in another process.")
        finally:
            with self._changed:
                self._end(call)
        for job in jobs:
            if job.error:
                raise job.error

    def call(self, chore: Callable[[], T]) -> T:
        """Run a function on the engine's thread, between two steps."""
        result: Future[T] = Future()
        with self._changed:
            self._chores.append((chore, result))
            self._changed.notify()
        return result.result()

    def close(self) -> None:
        """Stop the thread. If the interpreter ended with it inside torch, it would abort."""
        with self._changed:
            self._closed = True
            for call in self._calls:
                for job in call.jobs:
                    job.fail(ModelError("the model is closed."))
            self._changed.notify()
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _end(self, call: _Call) -> None:
        if call in self._calls:
            self._calls.remove(call)
        for job in call.jobs:
            job.done = True
        call.over.set()

    def _wanted(self) -> bool:
        if self._closed or self._chores:
            return True
        waiting, workers = {call.thread for call in self._calls}, set(self._workers)
        # Any other thread is served at once: a worker might be waiting for that very thread.
        return bool(waiting) and (workers <= waiting or not waiting <= workers)

    def _serve(self) -> None:
        jobs: list[Job] = []
        while True:
            with self._changed:
                for call in list(self._calls):
                    if all(job.done for job in call.jobs) or any(job.error for job in call.jobs):
                        self._end(call)
                if not self._changed.wait_for(self._wanted, _IDLE):
                    dismiss_team()  # The program may have torch work of its own.
                    self._changed.wait_for(self._wanted)
                if self._closed:
                    return
                # Sorted, so that the passes do not depend on which thread came first, and so that
                # jobs with a common prefix run together when the pool cannot hold them all.
                jobs += sorted(self._arrived, key=lambda job: job.tokens)
                self._arrived = []
            jobs = [job for job in jobs if not job.done]
            with torch.inference_mode():
                if self._chores:
                    _settle(*self._chores.popleft())
                else:
                    with attempt(jobs):
                        self._step(jobs)


def _settle(chore: Callable[[], T], result: Future[T]) -> None:
    try:
        result.set_result(chore())
    except Exception as error:
        result.set_exception(error)
