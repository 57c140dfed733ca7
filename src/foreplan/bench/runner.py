"""`benchmark`: every method on every problem, into a folder that the same call resumes."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any

from foreplan.bench.cases import Clock, PlanCase, Suite
from foreplan.bench.cluster import on_ray
from foreplan.bench.jobs import UNIFORM, Attempt, Job, Progress, Run, attempt_here
from foreplan.bench.statistics import summarise
from foreplan.bench.suites import load_suite
from foreplan.bench.tables import write_tables
from foreplan.bench.variants import Variant, variants
from foreplan.bench.workers import Rationed
from foreplan.core.deadline import NEVER, Deadline, OutOfBudget
from foreplan.core.errors import InputError
from foreplan.core.model import LanguageModel, ModelUnavailable, Reply, Request
from foreplan.lm.cache import CachedModel
from foreplan.lm.load import is_served, load_model
from foreplan.methods.registry import FOR_PLANS, FOR_QUESTIONS
from foreplan.system import folders
from foreplan.system.files import FilePath
from foreplan.system.settings import check_number

_WORKERS = 32


def benchmark(
    suite: FilePath | Suite,
    methods: str | Sequence[str],
    out: FilePath,
    *,
    model: LanguageModel | FilePath | None = None,
    data: FilePath | None = None,
    limit: int | None = None,
    sample: int | None = None,
    splits: Sequence[int] = (),
    data_seed: int | None = None,
    seeds: Sequence[int] = (0,),
    budgets: Sequence[int] = (),
    time_limit: float | None = None,
    run_time_limit: float | None = None,
    run_max_calls: int | None = None,
    run_max_tokens: int | None = None,
    workers: int | None = None,
    cache: FilePath | None = None,
    replay: bool = False,
    record: bool = True,
    ray: bool | str = False,
    ray_workers: int | None = None,
    load: Callable[[FilePath], LanguageModel] = load_model,
    progress: Callable[[Progress], None] = lambda _: None,
    stopped: Callable[[dict[str, Any]], None] = lambda _: None,
    **options: Any,
) -> dict[str, Any]:
    """Run the methods on a suite, and return what `summary.json` holds.

    The arguments are those of `foreplan bench`, which docs/bench.md describes. `options` go to
    every method that can use them. `load` turns a model's name into the model. `stopped` gets the
    summary so far when Ctrl-C or the loss of the model ends the run with an exception.
    """
    for name, value, least in (
        ("limit", limit, 1), ("sample", sample, 1), ("ray_workers", ray_workers, 1),
        ("workers", workers, 1), ("time_limit", time_limit, 0.0),
        ("run_time_limit", run_time_limit, 0.0), ("run_max_calls", run_max_calls, 0),
        ("run_max_tokens", run_max_tokens, 0), ("the number of seeds", len(seeds), 1),
    ):  # fmt: skip
        if value is not None:
            check_number(name, value, least)
    if ray_workers and not ray:
        raise InputError("--ray-workers is for a run with --ray.")
    if not isinstance(suite, Suite):
        suite = load_suite(
            suite, data, limit=limit, sample=sample, splits=splits, data_seed=data_seed
        )
    among = FOR_PLANS if isinstance(suite.cases[0], PlanCase) else FOR_QUESTIONS
    names = methods.split(",") if isinstance(methods, str) else methods
    chosen = variants(names, among, model is not None, options, budgets)
    model_name = model.name if isinstance(model, LanguageModel) else model and os.fspath(model)
    is_real = model is not None and model_name != UNIFORM.name
    _rehearse(suite, chosen, is_real)
    if (replay or cache) and not is_real:
        raise InputError("a cache, and its replay, are for a run with a model.")
    folder, seeds = Path(out), list(dict.fromkeys(seeds))
    settings = {
        "suite": suite.name,
        "data": suite.data_hash,
        "problems": len(suite.cases),
        "methods": {one.label: _described(one) for one in chosen},
        "model": model_name,
        "seeds": seeds,
        "time_limit": time_limit,
    }
    folders.check_settings(folder, settings)  # Before the model, which is slow to load.
    chosen += [one.as_control() for one in chosen if is_real and one.has_control]
    chosen = [one._replace(record=record) for one in chosen]
    jobs = [Job(*job) for job in product(suite.cases, chosen, seeds)]
    with ExitStack() as stack:
        to_load = None if isinstance(model, LanguageModel) or replay or not is_real else model
        # A server's model stays here with its key, and with one bound on the whole run's requests.
        engine = str(to_load) if to_load and ray and not is_served(to_load) else None
        if to_load and not engine:
            model = load(to_load)
        at_once = model.concurrency if isinstance(model, LanguageModel) else _WORKERS
        workers = workers or (at_once if is_real else 1)
        attempt: Attempt = attempt_here
        if ray:
            cluster = stack.enter_context(on_ray(ray, ray_workers, workers, engine, load))
            model = cluster.engines if engine else model
            attempt, workers = cluster.attempt, cluster.places
        stack.enter_context(folders.held(folder))
        end, started = Deadline(run_time_limit), perf_counter()
        rationed = None
        if is_real:
            source = model if isinstance(model, LanguageModel) and not replay else str(model_name)
            cached = stack.enter_context(
                closing(CachedModel(source, cache or folder / "calls.sqlite"))
            )
            settings["model_identity"] = cached.identity
            rationed = Rationed(cached, end, run_max_calls, run_max_tokens)
        folders.record_settings(folder, settings)
        plain = None if model is None else UNIFORM
        run = Run(folder, jobs, rationed or plain, Clock(end, time_limit), attempt)

        def conclude(reason: str) -> dict[str, Any]:
            tallies = run.tallies()
            summary = {
                "version": folders.VERSION,
                "settings": settings,
                "complete": len(tallies) == len(jobs),
                "stopped_because": reason if len(tallies) < len(jobs) else None,
                "seconds": perf_counter() - started,
            } | summarise(tallies, chosen)
            write_tables(folder, summary)
            return summary

        try:
            run.complete(workers, progress)
        except (KeyboardInterrupt, ModelUnavailable) as error:
            lost = isinstance(error, ModelUnavailable)
            stopped(conclude("the model was lost" if lost else "the run was interrupted"))
            raise
        return conclude(end.reached())


def _described(variant: Variant) -> dict[str, Any]:
    depth = {"max_depth": "optimal"} if variant.optimal_depth else {}
    return {**variant.options, **depth, **({"examples": "easy"} if variant.easy_examples else {})}


class _Understudy(LanguageModel):
    name = "understudy"

    def answer(self, requests: Sequence[Request], deadline: Deadline = NEVER) -> list[Reply]:
        raise OutOfBudget


def _rehearse(suite: Suite, chosen: Sequence[Variant], is_real: bool) -> None:
    """Take each method to its first call, so that a bad setting fails once, not in each row."""
    model = _Understudy()
    model.name, model.is_control = UNIFORM.name, not is_real
    for case in suite.cases[:10]:
        with suppress(InputError):
            if isinstance(case, PlanCase):
                case.load()
            break
    else:
        return
    for variant in chosen:
        if variant.needs == "text" and not is_real:
            raise InputError(
                f'the method "{variant.method}" needs text, and "uniform" only scores.'
            )
        if variant.needs:
            case.attempt(variant, model, Clock(NEVER, None), 0)
