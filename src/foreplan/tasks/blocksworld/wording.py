"""Blocksworld in English, with worked examples made by the solver."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import count
from random import Random
from typing import NamedTuple

from foreplan.core.words import listed
from foreplan.domain.rules import Literal
from foreplan.domain.terms import Atom
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import UNLIMITED, find_plan
from foreplan.system.resources import package_text
from foreplan.tasks.blocksworld.problems import from_towers, random_problem
from foreplan.tasks.planning.facts import FactWording
from foreplan.tasks.planning.wording import Example
from foreplan.worlds.rules import RulesWorld, literals_in

_PHRASES = {
    "handempty": "the hand is empty",
    "holding": "the hand holds {}",
    "clear": "{} is clear",
    "on": "{} is on {}",
    "ontable": "{} is on the table",
    "=": "{} is {}",
    "pick-up": "pick up {}",
    "put-down": "put down {}",
    "stack": "stack {} on {}",
    "unstack": "unstack {} from {}",
}
_SHOWN = ("unstack", "put-down", "pick-up", "stack")
_MIXED_LENGTHS = (6, 8, 2, 4)
_LONGEST = 16
_ORDER = {name: place for place, name in enumerate(_PHRASES)}


class BlocksWording(FactWording):
    def __init__(self, world: RulesWorld, example_steps: int | None = None) -> None:
        """The examples come from problems of `example_steps` steps, or else of mixed lengths."""
        super().__init__(world)
        self.rules = package_text(__package__, "rules.txt")
        self._example_steps = example_steps

    @property
    def examples(self) -> Sequence[Example]:
        return [solved.example for solved in self._solved]

    @property
    def plans(self) -> Sequence[tuple[str, Sequence[str]]]:
        return [(solved.start, solved.plan) for solved in self._solved]

    @cached_property
    def _solved(self) -> list["_Solved"]:
        # An example with the problem's own goal could give its answer away.
        goal = frozenset(self.task.problem.goal)
        found = []
        for kind, mixed in zip(_SHOWN, _MIXED_LENGTHS, strict=True):
            # A plan from towers to towers has two steps a move.
            steps = min(2 * math.ceil((self._example_steps or mixed) / 2), _LONGEST)
            tries = (_solved(kind, steps, attempt) for attempt in count())
            found.append(next(one for one in tries if one.goal != goal))
        return found

    def call(self, step: Atom) -> str:
        return _PHRASES[step[0]].format(*[f"block {name.upper()}" for name in step[1:]])

    def fact(self, atom: Atom) -> str:
        return self.call(atom)

    def ordered(self, facts: list[Atom]) -> list[Atom]:
        return sorted(facts, key=lambda fact: (_ORDER[fact[0]], fact))

    @cached_property
    def outcome_examples(self) -> tuple[tuple[str, str], ...]:
        other = from_towers("example", ["pq", "r"], [])
        return BlocksWording(RulesWorld(GroundTask(other))).worked_outcomes()


class _Solved(NamedTuple):
    goal: frozenset[Literal]
    start: str
    plan: list[str]
    example: Example


@cache
def _solved(kind: str, steps: int, attempt: int) -> _Solved:
    """A problem whose shortest plan has that many steps, and a choice on the way to its goal.

    The choice is of a step of that kind, if the plan has one.
    """
    random = Random(f"{kind} {steps} {attempt}")
    while True:
        world = RulesWorld(GroundTask(random_problem(random, 3 + steps // 6)))
        if len(plan := _shortest(world, world.start())) == steps and (
            choices := list(_choices(world, plan))
        ):
            break
    words = BlocksWording(world)
    state, good, bad = max(choices, key=lambda choice: world.task.step(choice[1])[0] == kind)
    goals = world.task.problem.goal
    unmet = [
        words.fact(goal.atom) for goal in goals if not state >> world.task.literal(goal) // 2 & 1
    ]
    thought = f"It is not yet so that {listed(unmet)}."
    example = Example(
        words.situation(state), words.step(good), words.step(random.choice(bad)), thought
    )
    return _Solved(
        frozenset(goals), words.situation(world.start()), list(map(words.step, plan)), example
    )


def _shortest(world: RulesWorld, state: int) -> list[int]:
    start = literals_in(state)
    return find_plan(world.task, start=start, proof_work=UNLIMITED).plan or []


def _choices(world: RulesWorld, plan: list[int]) -> Iterator[tuple[int, int, list[int]]]:
    """Along a shortest plan: the state, the step, and the steps that would make the plan longer."""
    state = world.start()
    for done, good in enumerate(plan):
        after = {action: world.step(state, action) for action in world.actions(state)}
        if bad := [a for a in after if len(_shortest(world, after[a])) >= len(plan) - done]:
            yield state, good, bad
        state = after[good]
