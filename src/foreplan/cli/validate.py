"""`foreplan validate`."""

from argparse import Namespace
from dataclasses import asdict

from foreplan.cli.terminal import Commands, add_command, show, show_json
from foreplan.strips.load import load_problem
from foreplan.strips.plans import validate


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "validate",
        "replay a plan, and name the first step that fails",
        "domain.pddl problem.pddl plan.txt",
        "task.json plan.txt",
    )
    parser.set_defaults(run=run)
    parser.add_argument("first", metavar="DOMAIN.pddl|TASK.json")
    parser.add_argument("second", metavar="PROBLEM.pddl", nargs="?")
    parser.add_argument("plan", metavar="PLAN")
    parser.add_argument("--json", action="store_true", help="print the verdict as one JSON object")


def run(given: Namespace) -> int:
    verdict = validate(load_problem(given.first, given.second), given.plan)
    if given.json:
        show_json(asdict(verdict))
    else:
        show(f"{'valid' if verdict else 'invalid'}: {verdict.reason}")
    return 0 if verdict else 1
