"""The jobs of a run: each is made once, and its row is on disk before it counts."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from foreplan.bench.cases import Case, Clock, Row
from foreplan.bench.rows import Key, RowFile, key_of
from foreplan.bench.statistics import MODEL_FAILED, Tally
from foreplan.bench.variants import Variant
from foreplan.bench.workers import Rationed, in_parallel
from foreplan.core.errors import ForeplanError, ModelError, StorageError
from foreplan.core.model import LanguageModel, ModelUnavailable
from foreplan.core.seeds import stable_seed
from foreplan.lm.uniform import UniformModel

UNIFORM = UniformModel()
FATAL = (StorageError, ModelUnavailable)
"""The errors that end a run. Any other is the row of its problem."""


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
    def key(self) -> Key:
        return self.case.id, self.variant.label, self.seed


Attempt = Callable[[Job, LanguageModel | None, Clock], Row]


def attempt_here(job: Job, model: LanguageModel | None, clock: Clock) -> Row:
    case, variant, seed = job
    try:
        # Methods share a problem's seed, so that equal requests share their cached replies.
        return case.attempt(variant, model, clock, stable_seed(seed, case.id))
    except FATAL:
        raise
    except Exception as error:
        return failed(error)


def failed(error: Exception) -> Row:
    return {
        "status": MODEL_FAILED if isinstance(error, ModelError) else "error",
        "error": str(error) if isinstance(error, ForeplanError) else repr(error),
    }


class Run:
    def __init__(
        self,
        folder: Path,
        jobs: Sequence[Job],
        model: LanguageModel | None,
        clock: Clock,
        attempt: Attempt,
    ) -> None:
        self._jobs, self._model, self._clock, self._attempt = jobs, model, clock, attempt
        self._results = RowFile(folder / "results.jsonl")
        self._controls = RowFile(folder / "controls.jsonl")
        self._searches = RowFile(folder / "searches.jsonl")
        for _ in self._searches.rows():  # Reading drops a last line that a kill cut short.
            pass
        rows = (row for file in (self._results, self._controls) for row in file.rows())
        found = {key_of(row): Tally.of(row) for row in rows}
        # The model's failure is no fault of the problem's, so those rows are made again.
        self._done = {key: one for key, one in found.items() if one.status != MODEL_FAILED}
        if len(self._done) < len(found):
            self._sort(list(self._done))

    def tallies(self) -> list[Tally]:
        """One for each row so far, in the jobs' order."""
        return [self._done[job.key] for job in self._jobs if job.key in self._done]

    def complete(self, workers: int, report: Callable[[Progress], None]) -> None:
        """Run the jobs that have no row yet."""
        done, model = self._done, self._model
        missing = [job for job in self._jobs if job.key not in done]
        asked_for = [job.key for job in self._jobs if not job.variant.is_control]
        there = [done[key] for key in asked_for if key in done]
        state = Progress(len(asked_for), len(there), sum(t.correct for t in there), len(there))
        if isinstance(model, Rationed):
            model.calls = sum(one.llm_calls for one in there)
            model.tokens = sum(one.prompt_tokens + one.generated_tokens for one in there)
        workers = max(1, min(workers, len(missing)))
        with closing(in_parallel(self._row, missing, workers, model, self._clock.run)) as results:
            for result in results:
                if result:
                    job, row = result
                    self._save(job, row)
                    state.done += not job.variant.is_control
                    state.correct += row["correct"] and not job.variant.is_control
                if isinstance(model, Rationed):
                    state.calls, state.tokens = model.calls, model.tokens
                report(state)
        self._sort([job.key for job in self._jobs])

    def _row(self, job: Job) -> tuple[Job, Row]:
        case, variant, seed = job
        found = self._attempt(job, UNIFORM if variant.is_control else self._model, self._clock)
        row = {"id": case.id, "method": variant.label, "seed": seed, "correct": False}
        row |= {"group": case.group or "unknown length"} | found | {"method": variant.label}
        return job, row

    def _save(self, job: Job, row: Row) -> None:
        if search := row.pop("search", None):
            names = ("id", "method", "seed", "correct")
            self._searches.append({name: row[name] for name in names} | {"search": search})
        (self._controls if job.variant.is_control else self._results).append(row)
        self._done[job.key] = Tally.of(row)

    def _sort(self, order: Sequence[Key]) -> None:
        for file in (self._results, self._controls):
            file.sort(order)
