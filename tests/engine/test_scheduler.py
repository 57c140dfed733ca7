"""Threads, deadlines and the end of the process."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from engine.tiny import Reference, random_module

from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import PromptTooLong
from foreplan.core.model import Generate, Score
from foreplan.engine import kernels


def as_workers(model, *tasks):
    together = threading.Barrier(len(tasks))

    def work(task):
        with model.worker():
            together.wait()
            return task()

    with ThreadPoolExecutor(len(tasks)) as threads:
        return [threads.submit(work, task) for task in tasks]


@pytest.fixture
def held(model, monkeypatch):
    """Events: `entered` once a pass is under way, which then stalls until `resume`."""
    entered, resume, attend = threading.Event(), threading.Event(), kernels.attend

    def stalling(*args):
        entered.set()
        resume.wait(10)
        return attend(*args)

    monkeypatch.setattr(kernels, "attend", stalling)
    yield entered, resume
    resume.set()


def test_workers_share_every_pass_however_slow_they_are(tiny, model):
    def asker(index):
        def ask():
            time.sleep(0.02 * index)
            return [model.score(f"{turn} by {index}", ["x"])[0] for turn in range(3)]

        return ask

    for index, future in enumerate(as_workers(model, *map(asker, range(8)))):
        expected = [tiny.score(f"{turn} by {index}", "x") for turn in range(3)]
        assert future.result() == pytest.approx(expected, abs=1e-3)
    assert model.stats.passes == 3


def test_a_worker_that_leaves_releases_the_others(model):
    futures = as_workers(model, lambda: time.sleep(0.1), lambda: model.score("a", ["b"]))
    assert futures[1].result()[0] < 0


def test_a_worker_may_nest_and_may_wait_for_an_ordinary_thread(model):
    with model.worker(), model.worker(), ThreadPoolExecutor(1) as threads:
        assert threads.submit(model.score, "a", ["b"]).result(10) == model.score("a", ["b"])


def test_ordinary_threads_are_batched_with_whatever_is_pending(model, held):
    entered, resume = held
    with ThreadPoolExecutor(7) as threads:
        threads.submit(model.score, "first", ["x"])
        entered.wait()
        futures = [threads.submit(model.score, f"later {i}", ["x"]) for i in range(6)]
        while len(model._scheduler._calls) < 7:
            time.sleep(0.01)
        resume.set()
    assert all(future.result()[0] < 0 for future in futures)
    assert model.stats.passes == 2


def test_one_threads_oversized_request_does_not_harm_another(tiny):
    model = tiny.engine(memory=50_000)
    bad, good = as_workers(
        model, lambda: model.score("a" * 200, ["b"]), lambda: model.generate("a", max_tokens=9)
    )
    assert isinstance(bad.exception(), PromptTooLong)
    assert good.result() == [tiny.greedy("a", 9)]


def test_a_deadline_ends_the_wait_in_the_middle_of_a_pass(tiny, model, held):
    start = time.monotonic()
    with pytest.raises(OutOfBudget):
        model.answer([Score("a long prompt", ("x",))], Deadline(0.2))
    assert time.monotonic() - start < 1.2
    held[1].set()
    expected = tiny.score("a long prompt", "x")
    assert model.score("a long prompt", ["x"]) == pytest.approx([expected], abs=1e-3)
    assert model.stats.passes == 1


def test_one_callers_deadline_leaves_the_shared_pass_to_the_other(tiny, model, held):
    def hurried():
        try:
            model.answer([Generate("shared prompt")], Deadline(0.3))
        finally:
            held[1].set()

    late, patient = as_workers(model, hurried, lambda: model.generate("shared", max_tokens=5))
    assert isinstance(late.exception(), OutOfBudget)
    assert patient.result() == [tiny.greedy("shared", 5)]


def test_a_deadline_stops_the_plain_path_too():
    plain = Reference(random_module("bloom"))
    model = plain.engine()
    with pytest.raises(OutOfBudget):
        model.answer([Generate("a", max_tokens=400, temperature=5, n=500)], Deadline(0.1))
    assert model.answer([Generate("a", max_tokens=3)], Deadline(5))[0].texts[0] == plain.greedy(
        "a", 3
    )


def test_a_model_that_is_dropped_ends_its_thread(tiny):
    model = tiny.engine()
    model.generate("a", max_tokens=2)
    thread = model._scheduler._thread
    del model
    gc.collect()
    assert not thread.is_alive()


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_in_a_long_prefill_releases_the_caller_and_the_process_ends_cleanly():
    script = """
import signal
from engine.tiny import SMOL
from foreplan.lm.load import load_model
signal.signal(signal.SIGINT, signal.default_int_handler)
model = load_model(SMOL, dtype="float32", device="cpu")
try:
    print("asking", flush=True)
    model.score("word " * 8000, ["x"])
except KeyboardInterrupt:
    print("released", flush=True)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1], **pipes
    ) as p:
        assert p.stdout.readline() == "asking\n"
        time.sleep(0.3)
        p.send_signal(signal.SIGINT)
        start = time.monotonic()
        assert p.stdout.readline() == "released\n"
        assert time.monotonic() - start < 1
        assert (p.wait(10), p.stderr.read()) == (0, "")
