"""`solve`: one problem, one method, one result."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from time import perf_counter
from typing import Any, NamedTuple

from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.files import FilePath
from foreplan.core.model import LanguageModel
from foreplan.core.result import Result, out_of_budget
from foreplan.core.world import Problem
from foreplan.lm.load import load_model
from foreplan.lm.meter import Meter
from foreplan.methods.options import Options, check_number
from foreplan.methods.run import Run
from foreplan.methods.subject import OwnSubject, RuleSubject
from foreplan.strips.rules import RuleProblem


class Method(NamedTuple):
    place: str
    """`module.function` in this package, imported only when it is used."""
    options: frozenset[str]

    def load(self) -> Callable[[Run], Result]:
        module, _, name = self.place.partition(".")
        function: Callable[[Run], Result] = getattr(import_module(f"{__package__}.{module}"), name)
        return function


_ANY = frozenset({"max_depth", "max_calls", "max_tokens"})
_GUIDED = _ANY | {"world", "rewards", "samples", "temperature"}

METHODS = {
    "auto": Method("classic.auto", _ANY | {"optimal"}),
    "astar": Method("classic.astar", _ANY | {"optimal"}),
    "bfs": Method("classic.breadth_first", _ANY),
    "beam": Method("classic.beam", _ANY | {"width"}),
    "gats": Method("gats.gats", _ANY | {"iterations", "exploration", "distance_work"}),
    "rap": Method("rap.rap", _GUIDED | {"iterations", "exploration"}),
}
_GUIDED_BEAM = Method("rap.guided_beam", _GUIDED | {"width"})


def solve(
    problem: RuleProblem | Problem[Any, Any],
    method: str = "auto",
    *,
    model: LanguageModel | FilePath | None = None,
    optimal: bool = False,
    world: str | None = None,
    iterations: int | None = None,
    max_depth: int | None = None,
    time_limit: float | Deadline | None = None,
    seed: int = 0,
    width: int | None = None,
    exploration: float | None = None,
    rewards: Mapping[str, float] | None = None,
    samples: int | None = None,
    temperature: float | None = None,
    distance_work: int | None = None,
    max_calls: int | None = None,
    max_tokens: int | None = None,
) -> Result:
    """Search for a plan, and replay it on the true rules before calling it solved.

    Args:
        problem: From `load_problem`, or an instance of your own problem class.
        method: `auto`, `astar`, `bfs`, `beam`, `gats` or `rap`.
        model: A loaded model or its name. Only `rap` and `beam` call it.
        optimal: Return a plan only if it is proved the cheapest.
        world: `rules` for the true dynamics, or `model` to let the model predict states.
        iterations: RAP's iterations, or GATS's picks at each step. 10 by default.
        max_depth: The most steps that a plan may have. 20 by default where a model guides.
        time_limit: Seconds, not counting the loading of a model.
        seed: The same seed gives the same result.
        width: The beam's width. 5 by default.
        exploration: The weight of exploration in UCT and UCB1. 1 by default.
        rewards: Weights for `likelihood`, `confidence`, `self_evaluation` and `heuristic`.
            Each is 1 by default; 0 switches it off.
        samples: Predictions to vote over when the model is the world. 3 by default.
        temperature: The temperature of those predictions. 0.5 by default.
        distance_work: Units of work for each of GATS's searches for a distance.
        max_calls: The most model calls to make.
        max_tokens: No call is made once this many tokens are spent.

    Raises:
        InputError: The problem, model or options cannot be used.
        ModelError: The model failed.
    """
    if isinstance(problem, str | os.PathLike):
        raise InputError("solve takes a problem, not a file name: use load_problem first.")
    if method not in METHODS:
        hint = did_you_mean(method, METHODS) or f" There are: {', '.join(METHODS)}."
        raise InputError(f'unknown method "{method}".{hint}')
    chosen = _GUIDED_BEAM if method == "beam" and model is not None else METHODS[method]
    options = Options(
        optimal or None, world, iterations, max_depth, width, exploration, rewards, samples,
        temperature, distance_work, max_calls, max_tokens,
    )  # fmt: skip
    options.refuse_all_but(chosen.options, method)
    if time_limit is not None and not isinstance(time_limit, Deadline):
        check_number("time_limit", time_limit, 0.0)
    if isinstance(model, str | os.PathLike):
        model = load_model(model)

    started = perf_counter()
    deadline = time_limit if isinstance(time_limit, Deadline) else Deadline(time_limit)
    meter = run = None
    if model is not None:
        meter = Meter(
            model, seed=seed, deadline=deadline, max_calls=max_calls, max_tokens=max_tokens
        )
    try:
        if isinstance(problem, RuleProblem):
            run = Run(RuleSubject(problem, deadline), options, meter, seed, deadline)
        else:
            run = Run(OwnSubject(problem), options, meter, seed, deadline)
        result = chosen.load()(run)
    except OutOfBudget as limit:
        result = out_of_budget(limit)
    expanded = result.expanded + (run.graph.expanded if run and run.graph else 0)
    spent = meter.spent() if meter else {}
    seconds = perf_counter() - started
    return replace(result, method=method, expanded=expanded, seconds=seconds, **spent)
