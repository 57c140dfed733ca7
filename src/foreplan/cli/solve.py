"""`foreplan solve`."""

import signal
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from foreplan.cli.options import add_options, loader, options_in
from foreplan.cli.report import add_report, write_reports
from foreplan.cli.terminal import Commands, Line, add_command, effort, show_json, show_styled, tell
from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.result import Result, out_of_budget
from foreplan.core.words import counted
from foreplan.methods.options import checked
from foreplan.methods.registry import FOR_PLANS, find_method
from foreplan.methods.solve import method_for, solve
from foreplan.strips.load import load_problem
from foreplan.system.settings import check_number


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "solve",
        "find a checked plan for a PDDL problem or a tool task",
        "domain.pddl problem.pddl --optimal",
        "task.json --method gats --report search.html",
        "domain.pddl problem.pddl --method rap --model HuggingFaceTB/SmolLM2-135M-Instruct",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("first", metavar="DOMAIN.pddl|TASK.json")
    add("second", metavar="PROBLEM.pddl", nargs="?")
    add("--method", default="auto", metavar="M", help=f"{', '.join(FOR_PLANS)} (auto)")
    add("--json", action="store_true", help="print the result as one JSON object")
    add_report(parser, "search")
    add(
        "--logs",
        action="append",
        metavar="FILE",
        help="past calls of tools that lack rules; repeatable",
    )
    add_options(parser, FOR_PLANS.values())


def run(given: Namespace) -> int:
    try:
        result = _solve(given)
    except OutOfBudget as limit:
        result = replace(out_of_budget(limit), method=given.method, seconds=given.time_limit)
    if given.json:
        show_json(result.to_dict())
    else:
        show_styled(_lines(result))
    if result.search:
        write_reports(result, given)
    elif given.report:
        tell("Time or memory ran out with no search to show, so there is no report.")
    return 0 if result else 1


def _solve(given: Namespace) -> Result:
    if given.time_limit is not None:
        check_number("--time-limit", given.time_limit, 0.0)
    deadline = Deadline(given.time_limit)
    with _alarm(deadline):
        problem = load_problem(given.first, given.second)
    model, options = None, options_in(given) | {"logs": given.logs}
    if given.model is not None:
        method = method_for(problem, given.method, options)
        checked(options, find_method(method, FOR_PLANS, True).usable, method)
        model = loader(given)(given.model)
        deadline = Deadline(given.time_limit)
    return solve(
        problem, given.method, model=model, time_limit=deadline, seed=given.seed,
        record=bool(given.report), **options,
    )  # fmt: skip


@contextmanager
def _alarm(deadline: Deadline) -> Iterator[None]:
    """Holds the readers, which never look at the clock, to the time limit."""
    if deadline.seconds is None or sys.platform == "win32":
        yield
        return
    signal.signal(signal.SIGALRM, lambda *_: deadline.check())
    # Late by a moment, so that even the shortest limit leaves time to report a bad file.
    signal.setitimer(signal.ITIMER_REAL, min(deadline.seconds, 1e6) + 0.2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _lines(result: Result) -> list[Line]:
    """The steps, then comments: what PDDL validators read."""
    if result:
        steps = counted(len(result.plan), "step")
        notes = [
            f"cost = {result.cost} ({steps}), {'verified' if result.verified else 'predicted'}",
            result.reason,
        ]
        notes += [
            f"proposed tool {n}: {text}"
            for n, text in result.details.get("proposed_tools", {}).items()
        ]
    else:
        notes = [f"no plan ({result.status}): {result.reason}"]
    comments = "\n".join([*notes, effort(result)]).split("\n")
    lines = result.plan
    if any(step["layer"] != "rules" for step in result.details.get("steps", ())):
        lines = list(map(_with_source, result.details["steps"]))
        rates = ", ".join(
            f"{name} {rate:.0%}" for name, rate in result.details["hit_rates"].items()
        )
        comments.insert(-1, f"predictions came from: {rates}")
    first, *rest = [f"; {line}" for line in comments]
    tone = "good" if result.verified else "bold" if result else "bad"
    return [*[("", line) for line in lines], (tone, first), *[("dim", line) for line in rest]]


def _with_source(step: Mapping[str, Any]) -> str:
    without = (
        f", never seen without {' '.join(step['does_without'])}" if "does_without" in step else ""
    )
    return (
        f"{step['step']} ; {step['layer']}, confidence {step['confidence']:.2f}{without}".replace(
            "\n", " "
        )
    )
