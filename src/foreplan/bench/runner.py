"""`benchmark`: every method on every problem, into a folder that the same call resumes."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from foreplan.bench import store
from foreplan.bench.cases import Case, Clock, PlanCase, Row, Suite
from foreplan.bench.statistics import MODEL_FAILED, Tally, summarise
from foreplan.bench.suites import load_suite
from foreplan.bench.tables import write_tables
from foreplan.bench.variants import Variant, variants
from foreplan.bench.workers import Rationed, in_parallel
from foreplan.core.deadline import NEVER, Deadline, OutOfBudget
from foreplan.core.errors import ForeplanError, InputError, ModelError, StorageError
from foreplan.core.files import FilePath
from foreplan.core.model import LanguageModel, Reply, Request
from foreplan.core.seeds import stable_seed
from foreplan.lm.cache import CachedModel
from foreplan.lm.load import load_model
from foreplan.lm.uniform import UniformModel
from foreplan.methods.options import check_number
from foreplan.methods.registry import FOR_PLANS, FOR_QUESTIONS

CONTROL = " (uniform)"
_WORKERS = 32
_UNIFORM = UniformModel()


@dataclass
class Progress:
    total: int
    done: int = 0
    correct: int = 0
    resumed: int = 0
    """Rows that were there at the start."""
    calls: int = 0
    tokens: int = 0


class Job(NamedTuple):
    case: Case
    variant: Variant
    seed: int

    @property
    def key(self) -> store.Key:
        return self.case.id, self.variant.label, self.seed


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
    load: Callable[[FilePath], LanguageModel] = load_model,
    progress: Callable[[Progress], None] = lambda _: None,
    **options: Any,
) -> dict[str, Any]:
    """Run the methods on a suite, and return what `summary.json` holds.

    The arguments are those of `foreplan bench`, which docs/bench.md describes. `options` go to
    every method that can use them. `load` turns a model's name into the model.
    """
    for name, value, least in (
        ("limit", limit, 1), ("sample", sample, 1),
        ("workers", workers, 1), ("time_limit", time_limit, 0.0),
        ("run_time_limit", run_time_limit, 0.0), ("run_max_calls", run_max_calls, 0),
        ("run_max_tokens", run_max_tokens, 0), ("the number of seeds", len(seeds), 1),
    ):  # fmt: skip
        if value is not None:
            check_number(name, value, least)
    if not isinstance(suite, Suite):
        suite = load_suite(
            suite, data, limit=limit, sample=sample, splits=splits, data_seed=data_seed
        )
    among = FOR_PLANS if isinstance(suite.cases[0], PlanCase) else FOR_QUESTIONS
    names = methods.split(",") if isinstance(methods, str) else methods
    chosen = variants(names, among, model is not None, options, budgets)
    model_name = model.name if isinstance(model, LanguageModel) else model and os.fspath(model)
    is_real = model is not None and model_name != _UNIFORM.name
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
    store.check_settings(folder, settings)  # Before the model, which is slow to load.
    if is_real and not replay and not isinstance(model, LanguageModel):
        model = load(model or "")

    controls = [v._replace(label=v.label + CONTROL, family=v.family + CONTROL) for v in chosen]
    chosen += [control for control in controls if is_real and control.has_control]
    jobs = [Job(*job) for job in product(suite.cases, chosen, seeds)]
    with store.held(folder), ExitStack() as stack:
        end, started = Deadline(run_time_limit), perf_counter()
        rationed = None
        if is_real:
            source = model if isinstance(model, LanguageModel) and not replay else str(model_name)
            cached = stack.enter_context(
                closing(CachedModel(source, cache or folder / "calls.sqlite"))
            )
            settings["model_identity"] = cached.identity
            rationed = Rationed(cached, end, run_max_calls, run_max_tokens)
        store.record_settings(folder, settings)
        plain = None if model is None else _UNIFORM
        run = _Run(folder, rationed or plain, Clock(end, time_limit), progress)
        tallies = run.complete(jobs, workers or (_WORKERS if is_real else 1))
        summary = {
            "version": store.VERSION,
            "settings": settings,
            "complete": len(tallies) == len(jobs),
            "stopped_because": end.reached() if len(tallies) < len(jobs) else None,
            "seconds": perf_counter() - started,
        } | summarise(tallies, chosen)
        write_tables(folder, summary)
    return summary


class _Run:
    def __init__(
        self,
        folder: Path,
        model: LanguageModel | None,
        clock: Clock,
        report: Callable[[Progress], None],
    ) -> None:
        self.model, self.clock, self.report = model, clock, report
        self.results = store.RowFile(folder / "results.jsonl")
        self.controls = store.RowFile(folder / "controls.jsonl")

    def complete(self, jobs: Sequence[Job], workers: int) -> list[Tally]:
        """Run the jobs that have no row yet. Returns a tally of each row, in the jobs' order."""
        files = self.results, self.controls
        done = {store.key_of(row): Tally.of(row) for file in files for row in file.rows()}
        if any(one.status == MODEL_FAILED for one in done.values()):
            # The model's failure is no fault of the problem's, so those rows are made again.
            done = {key: one for key, one in done.items() if one.status != MODEL_FAILED}
            self.results.sort(list(done))
        missing = [job for job in jobs if job.key not in done]
        correct = sum(one.correct for one in done.values() if not one.method.endswith(CONTROL))
        asked_for = sum(not job.variant.label.endswith(CONTROL) for job in jobs)
        resumed = sum(not one.method.endswith(CONTROL) for one in done.values())
        state, model = Progress(asked_for, resumed, correct, resumed), self.model
        if isinstance(model, Rationed):
            model.calls = sum(one.llm_calls for one in done.values())
            model.tokens = sum(one.prompt_tokens + one.generated_tokens for one in done.values())
        workers = max(1, min(workers, len(missing)))
        rows = in_parallel(self._row, missing, workers, model, self.clock.run)
        with closing(rows):
            for row in rows:
                if row:
                    is_control = row["method"].endswith(CONTROL)
                    files[is_control].append(row)
                    done[store.key_of(row)] = Tally.of(row)
                    state.done += not is_control
                    state.correct += row["correct"] and not is_control
                if isinstance(model, Rationed):
                    state.calls, state.tokens = model.calls, model.tokens
                self.report(state)
        order = [job.key for job in jobs]
        for file in files:
            file.sort(order)
        return [done[key] for key in order if key in done]

    def _row(self, job: Job) -> Row:
        case, variant, seed = job
        row = {"id": case.id, "method": variant.label, "seed": seed, "correct": False}
        model = _UNIFORM if variant.label.endswith(CONTROL) else self.model
        try:
            # Methods share a problem's seed, so that equal requests share their cached replies.
            found = case.attempt(variant, model, self.clock, stable_seed(seed, case.id))
        except StorageError:
            raise
        except Exception as error:
            cause = str(error) if isinstance(error, ForeplanError) else repr(error)
            found = {
                "status": MODEL_FAILED if isinstance(error, ModelError) else "error",
                "error": cause,
            }
        return row | {"group": case.group or "unknown length"} | found | {"method": variant.label}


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
    model.name, model.is_control = _UNIFORM.name, not is_real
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
