"""One problem of a suite: how a method is run on it, and how the outcome is judged."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from foreplan.bench.variants import Variant
from foreplan.core.answer import Answer
from foreplan.core.deadline import Deadline
from foreplan.core.errors import InputError
from foreplan.core.model import LanguageModel
from foreplan.core.recording import packed
from foreplan.core.result import Result
from foreplan.core.words import counted
from foreplan.domain.rules import RuleProblem
from foreplan.methods.ask import ask
from foreplan.methods.solve import solve
from foreplan.strips.check import check
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import find_plan
from foreplan.tasks.logic.question import normal
from foreplan.tasks.questions.question import Question

Row = dict[str, Any]

# Units of work for finding out the least cost: under a second, a fifth of it for the proof.
_REFERENCE_WORK = 500_000_000
_RECORDED_EDGES = 2_000


def recorded(variant: Variant) -> int:
    """What to pass as `record`."""
    return _RECORDED_EDGES * variant.record


def as_row(result: Result | Answer) -> Row:
    return result.to_dict() | ({"search": packed(result.search)} if result.search else {})


class Clock(NamedTuple):
    run: Deadline
    seconds: float | None
    """For each problem."""

    def start(self) -> Deadline:
        return Deadline(self.seconds, within=self.run)


class Case(ABC):
    id: str
    group: str

    @abstractmethod
    def attempt(
        self, variant: Variant, model: LanguageModel | None, clock: Clock, seed: int
    ) -> Row:
        """The method's result, with `correct` and the other judgements."""


class Suite(NamedTuple):
    name: str
    cases: Sequence[Case]
    data_hash: str


@dataclass
class QuestionCase(Case):
    id: str
    group: str
    question: Question
    expected: str
    proof: Sequence[str] | None = None
    """The claims of the right proof, in order."""

    def attempt(
        self, variant: Variant, model: LanguageModel | None, clock: Clock, seed: int
    ) -> Row:
        assert model is not None
        answer = ask(
            self.question, model, method=variant.method, time_limit=clock.start(), seed=seed,
            record=recorded(variant), **variant.options,
        )  # fmt: skip
        offered = answer.votes if variant.method == "pass@k" else [answer.answer]
        correct = any(self.question.matches(one, self.expected) for one in offered if one)
        row = {"correct": correct, "unreadable": answer.status == "unreadable"}
        if self.proof is not None and variant.method != "pass@k":
            row["proof_correct"] = [*map(normal, answer.claims)] == [*map(normal, self.proof)]
        return row | {"expected": self.expected} | as_row(answer)


class Best(NamedTuple):
    """The cheapest plan's length and cost, or None if a short search cannot prove them."""

    steps: int | None = None
    cost: float | None = None
    group: str = "unknown length"


@dataclass
class PlanCase(Case):
    id: str
    group: str
    """If empty, the problem is grouped by the length of its cheapest plan."""
    load: Callable[[], RuleProblem]
    _best: Best | None = None

    def attempt(
        self, variant: Variant, model: LanguageModel | None, clock: Clock, seed: int
    ) -> Row:
        problem = self.load()
        options: dict[str, Any] = dict(variant.options)
        best = self._best = self._best or _find_best(problem, clock.run)
        if (variant.optimal_depth or variant.easy_examples) and best == Best():
            raise InputError(
                f"{problem.source}: a short search cannot find its optimal length, which an "
                "optimal depth and easy examples need."
            )
        if variant.optimal_depth and best.steps is not None:
            options["max_depth"] = best.steps
        if variant.easy_examples and best.steps:
            options["example_steps"] = best.steps
        result = solve(
            problem, variant.method, model=model, time_limit=clock.start(), seed=seed,
            record=recorded(variant), **options,
        )  # fmt: skip
        return {
            # "Unsolvable" is only ever said with a proof.
            "correct": result.verified or result.status == "unsolvable",
            "unreadable": result.details.get("unreadable", False),
            "group": self.group or best.group,
            "least_cost": result.cost if result.optimal else best.cost,
        } | as_row(result)


def _find_best(problem: RuleProblem, deadline: Deadline) -> Best:
    if not all(action.has_rules for action in problem.domain.actions.values()):
        return Best()
    task = GroundTask(problem, deadline)
    found = find_plan(
        task, work=_REFERENCE_WORK, proof_work=_REFERENCE_WORK // 5, deadline=deadline
    )
    if not found.proved or found.plan is None:
        return Best(group="unsolvable") if found.proved else Best()
    if task.costs_are_rounded:
        return Best()
    cost = check(problem, map(task.step, found.plan)).cost
    return Best(len(found.plan), cost, counted(len(found.plan), "step"))
