"""Seeded levels, split for good into those for training and those for tests."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

from foreplan.core.errors import InputError
from foreplan.core.seeds import stable_seed
from foreplan.domain.rules import RuleProblem
from foreplan.tasks.games.grid import GridLevel
from foreplan.tasks.games.maze import random_maze
from foreplan.tasks.games.sokoban import random_sokoban
from foreplan.tasks.games.taxi import random_taxi
from foreplan.tasks.planning.wording import OwnWording, in_stable_order
from foreplan.worlds.own import OwnWorld, optional_part

Generator = Callable[[Random], Any]
"""Makes a level: an instance of a problem class, or a problem with rules."""

GAMES: dict[str, Generator] = {
    "maze": random_maze,
    "maze-long": partial(random_maze, shortest=9, longest=14),
    "maze-large": partial(random_maze, size=7, shortest=5, longest=12),
    "sokoban": random_sokoban,
    "sokoban-large": partial(random_sokoban, size=10),
    "sokoban-boxes": partial(random_sokoban, boxes=3),
    "taxi": random_taxi,
    "taxi-large": partial(random_taxi, size=7),
}
_ONE_IN = 8
_TRIES = 1000


def is_for_tests(level: Any) -> bool:
    """Decided by the level alone, so no seed or run can move a level across the line."""
    layout: object
    if isinstance(level, RuleProblem):
        goal = sorted(map(str, (*level.goal, *level.goal_formulas)))
        layout = sorted(level.init), goal, sorted(level.domain.actions)
    elif isinstance(level, GridLevel):
        layout = level.layout
    elif (layout := optional_part(level, "layout")) is not None:
        layout = in_stable_order(layout)
    else:
        wording = OwnWording(level)
        layout = wording.rules, wording.situation(OwnWorld(level).start())
    return stable_seed(repr(layout)) % _ONE_IN == 0


def draw(generator: Generator, random: Random, *, test: bool) -> Any:
    for _ in range(_TRIES):
        if is_for_tests(level := generator(random)) == test:
            return level
    raise InputError(
        f"none of {_TRIES:,} levels falls among those for {'tests' if test else 'training'}. "
        "Levels are told apart by their first state: let describe(state) show all that varies."
    )
