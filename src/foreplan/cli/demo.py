"""`foreplan demo`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from foreplan.cli.solve import as_plan_file
from foreplan.cli.terminal import add_command, show, tell
from foreplan.lm.load import load_model
from foreplan.methods.solve import solve
from foreplan.strips.load import parse_problem

if TYPE_CHECKING:
    from foreplan.cli.terminal import Commands

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def declare(commands: "Commands") -> None:
    summary = "plan a tool task by its rules, then solve Blocksworld by RAP"
    parser = add_command(commands, "demo", summary, "", "--model uniform")
    parser.set_defaults(run=run)
    parser.add_argument("--model", default=SMALL_MODEL, metavar="SPEC", help="default: %(default)s")


def run(given: Namespace) -> int:
    from foreplan.tasks.blocksworld.problems import from_towers
    from foreplan.tasks.prompts import task_text

    show("1. Release a service. The tools have rules, so no model is needed.")
    show("   A hotfix deploys at once, but closes the branch before it is tagged.\n")
    release = solve(parse_problem(task_text(__package__, "release.json")))
    show(as_plan_file(release))

    show(f"\n2. Blocksworld by RAP: {given.model} scores the moves, tree search picks the plan.")
    show("   C is on A, and B is on the table. The goal: A on B, and B on C.\n")
    tell("Loading the model. The first run downloads it.")
    model = load_model(given.model)
    blocks = from_towers("demo", ["ac", "b"], [("on", "a", "b"), ("on", "b", "c")])
    stacked = solve(blocks, "rap", model=model, iterations=20)
    show(as_plan_file(stacked))
    return 0 if release and stacked else 1
