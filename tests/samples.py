"""Problems that several tests share."""

from pathlib import Path
from random import Random

from naive import tool, tool_task

import foreplan as fp
from foreplan.domain.rules import written
from foreplan.tasks.blocksworld import problems

ROOT = Path(__file__).resolve().parents[1]
FERRY = ROOT / "examples" / "ferry.pddl"
TWO_CARS = ROOT / "examples" / "two-cars.pddl"
HOUSE = ROOT / "examples" / "house.pddl"
TIDY = ROOT / "examples" / "tidy.pddl"
BACKUP = ROOT / "examples" / "backup.json"
BLOCKS = Path(problems.__file__).with_name("domain.pddl")


def ferry():
    return fp.load_problem(FERRY, TWO_CARS)


def sussman():
    return problems.from_towers("sussman", ["ac", "b"], [("on", "a", "b"), ("on", "b", "c")])


def blocks_text(blocks, seed=0):
    problem = problems.random_problem(Random(seed), blocks)
    return (
        f"(define (problem p) (:domain blocksworld) (:objects {' '.join(problem.objects)})"
        f" (:init {' '.join(map(written, problem.init))})"
        f" (:goal (and {' '.join(map(str, problem.goal))})))"
    )


def pigeons(holes):
    """No plan, and no short proof of that: one pigeon too many."""
    actions = [
        tool(f"put {p} {h}", [f"free{h}"], [f"home{p}"], [f"free{h}"])
        for p in range(holes + 1)
        for h in range(holes)
    ]
    free, home = [f"free{h}" for h in range(holes)], [f"home{p}" for p in range(holes + 1)]
    return tool_task(free, home, *actions)
