"""Blocksworld in English, with worked examples made by the solver."""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice
from random import Random

from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import UNLIMITED, find_plan
from foreplan.strips.rules import Atom
from foreplan.tasks.blocksworld.problems import from_towers, random_problem
from foreplan.tasks.planning.facts import FactWording
from foreplan.tasks.planning.wording import Example
from foreplan.tasks.prompts import task_text
from foreplan.worlds.rules import RulesWorld, facts_in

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
_ORDER = {name: place for place, name in enumerate(_PHRASES)}


class BlocksWording(FactWording):
    def __init__(self, world: RulesWorld, examples: int = 4) -> None:
        super().__init__(world)
        self.rules = task_text(__package__, "rules.txt")
        # An example with the problem's own goal could give its answer away.
        goal = frozenset(world.task.problem.goal)
        fair = (example for other, example in map(_worked, range(1000)) if other != goal)
        self.examples = tuple(islice(fair, examples))

    def call(self, step: Atom) -> str:
        return _PHRASES[step[0]].format(*[f"block {name.upper()}" for name in step[1:]])

    def fact(self, atom: Atom) -> str:
        return self.call(atom)

    def ordered(self, facts: list[Atom]) -> list[Atom]:
        return sorted(facts, key=lambda fact: (_ORDER[fact[0]], fact))

    @cached_property
    def outcome_examples(self) -> tuple[tuple[str, str], ...]:
        other = from_towers("example", ["pq", "r"], [])
        return BlocksWording(RulesWorld(GroundTask(other)), 0).worked_outcomes()


@cache
def _worked(index: int) -> tuple[object, Example]:
    """A goal, and a situation on the way to it in which there is both a good and a bad step."""
    random = Random(index)
    while True:
        world = RulesWorld(GroundTask(random_problem(random, 3)))
        words = BlocksWording(world, 0)
        for state, good, bad in _choices(world):
            if bad and world.task.step(good)[0] == _SHOWN[index % len(_SHOWN)]:
                example = Example(
                    words.situation(state), *map(words.step, (good, random.choice(bad)))
                )
                return frozenset(world.task.problem.goal), example


def _choices(world: RulesWorld) -> Iterator[tuple[int, int, list[int]]]:
    """Along a shortest plan: the state, the step, and the steps that make the plan longer."""

    def shortest(state: int) -> list[int]:
        start = [2 * fact for fact in facts_in(state)]
        return find_plan(world.task, start=start, proof_work=UNLIMITED).plan or []

    state = world.start()
    plan = shortest(state)
    for done, good in enumerate(plan):
        left = len(plan) - done
        yield (
            state,
            good,
            [a for a in world.actions(state) if len(shortest(world.step(state, a))) >= left],
        )
        state = world.step(state, good)
