"""`solve`: one problem, one method, one result."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError
from foreplan.core.model import LanguageModel
from foreplan.core.result import Result, Status, out_of_budget
from foreplan.core.words import listed
from foreplan.core.world import Problem
from foreplan.domain.rules import RuleProblem
from foreplan.methods.call import Call
from foreplan.methods.options import Options
from foreplan.methods.registry import FOR_PLANS, LAYER_OPTIONS
from foreplan.methods.run import Run
from foreplan.system.files import FilePath


def solve(
    problem: RuleProblem | Problem[Any, Any],
    method: str = "auto",
    *,
    model: LanguageModel | FilePath | None = None,
    time_limit: float | Deadline | None = None,
    seed: int = 0,
    record: bool | int = False,
    **options: Unpack[Options],
) -> Result:
    """Search for a plan, and replay it on the true rules before calling it solved.

    Args:
        problem: From `load_problem`, or an instance of your own problem class.
        method: `auto`, `astar`, `bfs`, `beam`, `gats` or `rap`; or one of the baselines `cot`,
            `sc`, `pass@k`, `tot-bfs`, `tot-dfs`, `react` and `lats`.
        model: A loaded model or its name. A method that needs none makes no call.
        time_limit: Seconds, not counting the loading of a model.
        seed: The same seed gives the same result.
        record: Keep the search in `.search`, for `write_report`. A number limits its edges.
        options: Such as `optimal=True`, `world="model"`, `iterations=20` or `max_depth=6`.

    Raises:
        InputError: The problem, model or options cannot be used.
        ModelError: The model failed.
    """
    if isinstance(problem, str | os.PathLike):
        raise InputError("solve takes a problem, not a file name: use load_problem first.")
    method = method_for(problem, method, options)
    call = Call(method, FOR_PLANS, model, time_limit, seed, options, record)
    run = None
    try:
        result: Result = call.method.load()(run := Run(call, problem))
    except OutOfBudget as limit:
        result = out_of_budget(limit)
    except MemoryError:
        run = None  # Frees the graph, so that there is room to report.
        if call.recorder:
            call.recorder.forget()
        result = out_of_budget("the process ran out of memory")
    if isinstance(problem, RuleProblem) and problem.predicted and result.status != "budget":
        status: Status = "solved" if result else "not_found"
        reason = f"predicted by learned rules, not verified. On those rules: {result.reason}"
        result = replace(result, status=status, reason=reason, verified=False, optimal=False)
    expanded = result.expanded + (run.expanded if run else 0)
    result = replace(result, expanded=expanded, **call.spent())
    if call.recorder and run:
        from foreplan.methods.recordings import of_plan

        result = replace(result, search=of_plan(call.recorder, run.subject, result))
    return result


def method_for(problem: object, method: str, options: Mapping[str, Any]) -> str:
    """Only GATS can plan where rules are lacking, so there it is the default."""
    tools = problem.domain.actions.values() if isinstance(problem, RuleProblem) else ()
    unknown = [tool.name for tool in tools if not tool.has_rules]
    on_layers = unknown or any(options.get(name) for name in LAYER_OPTIONS.split())
    if method == "auto" and on_layers and not options.get("optimal"):
        return "gats"
    if unknown and method != "gats":
        raise InputError(
            f'no rules are declared for {listed(unknown, 5)}. Only the method "gats" can plan '
            "without them, and it cannot prove a plan the cheapest."
        )
    return method
