"""`foreplan solve`."""

import signal
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from foreplan.cli.terminal import Parser, add_command, show, show_json
from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.result import Result, out_of_budget
from foreplan.core.words import counted
from foreplan.lm.load import load_model
from foreplan.methods.options import REWARDS, check_number
from foreplan.methods.solve import METHODS, solve
from foreplan.strips.load import load_problem

if TYPE_CHECKING:
    from foreplan.cli.terminal import Commands

_PASSED_ON = (
    "optimal world iterations max_depth seed width exploration samples temperature max_calls "
    "max_tokens"
)


def declare(commands: "Commands") -> None:
    parser = add_command(
        commands,
        "solve",
        "find a checked plan for a PDDL problem or a tool task",
        "domain.pddl problem.pddl --optimal",
        "task.json --method gats --json",
        "domain.pddl problem.pddl --method rap --model HuggingFaceTB/SmolLM2-135M-Instruct",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("first", metavar="DOMAIN.pddl|TASK.json")
    add("second", metavar="PROBLEM.pddl", nargs="?")
    add("--method", default="auto", metavar="M", help=f"{', '.join(METHODS)} (default: auto)")
    add("--optimal", action="store_true", help="return a plan only if it is proved the cheapest")
    add("--max-depth", type=int, metavar="N", help="the most steps in a plan (rap: 20)")
    add("--time-limit", type=float, metavar="S", help="seconds, loading a model aside")
    add("--json", action="store_true", help="print the result as one JSON object")
    add("--width", type=int, metavar="N", help="the beam's width (5)")
    add_search_options(parser)
    add("--world", choices=["rules", "model"], help="what predicts states (default: rules)")


def add_search_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--model", metavar="SPEC", help='a Hugging Face name, a folder, or "uniform"')
    add("--dtype", default="auto", help="the model's precision, such as float32 (default: auto)")
    add("--device", default="auto", help="cpu, cuda or cuda:N (default: auto)")
    add("--iterations", type=int, metavar="N", help="RAP's iterations; GATS's picks a step (10)")
    add("--exploration", type=float, metavar="C", help="the weight of exploration (1)")
    add(
        "--reward",
        type=_weight,
        action="append",
        metavar="NAME=W",
        help=f"weigh one of {', '.join(REWARDS)}; 0 switches it off",
    )
    add("--samples", type=int, metavar="N", help="sampled replies to vote over")
    add("--temperature", type=float, metavar="T", help="the temperature of those samples")
    add("--max-calls", type=int, metavar="N", help="the most model calls for a problem")
    add("--max-tokens", type=int, metavar="N", help="stop calling once this many tokens are spent")
    add("--seed", type=int, default=0, metavar="N", help="the same seed gives the same result (0)")


def _weight(text: str) -> tuple[str, float]:
    name, _, weight = text.partition("=")
    try:
        return name.replace("-", "_"), float(weight)
    except ValueError:
        raise ArgumentTypeError(
            f'expected a name and a weight, as in "likelihood=0.5", not "{text}"'
        ) from None


def run(given: Namespace) -> int:
    try:
        result = _solve(given)
    except OutOfBudget as limit:
        result = replace(out_of_budget(limit), method=given.method, seconds=given.time_limit)
    if given.json:
        show_json(result.to_dict())
    else:
        show(as_plan_file(result))
    return 0 if result else 1


def _solve(given: Namespace) -> Result:
    if given.time_limit is not None:
        check_number("--time-limit", given.time_limit, 0.0)
    deadline = Deadline(given.time_limit)
    with _alarm(deadline):
        problem = load_problem(given.first, given.second)
    model = None
    if given.model is not None:
        model = load_model(given.model, dtype=given.dtype, device=given.device)
        deadline = Deadline(given.time_limit)
    return solve(
        problem,
        given.method,
        model=model,
        time_limit=deadline,
        rewards=given.reward and dict(given.reward),
        **{name: getattr(given, name) for name in _PASSED_ON.split()},
    )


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


def as_plan_file(result: Result) -> str:
    """The steps, then comments: what PDDL validators read."""
    spent = [counted(result.llm_calls, "model call"), f"{result.seconds:.3f} s"]
    if result.unusable_replies:
        spent.insert(1, f"{result.unusable_replies:,} unusable")
    if result:
        steps = counted(len(result.plan), "step")
        notes = [f"cost = {result.cost} ({steps}), verified", result.reason]
    else:
        notes = [f"no plan ({result.status}): {result.reason}"]
    comments = "\n".join([*notes, ", ".join(spent)]).split("\n")
    return "\n".join([*result.plan, *[f"; {line}" for line in comments]])
