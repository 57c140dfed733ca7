"""Logs made up from a problem's own rules, for trying the layers that do without them."""

from collections.abc import Iterator
from random import Random

from foreplan.domain.terms import Atom
from foreplan.strips.planner import find_plan
from foreplan.worlds.rules import RulesWorld, literals_in

_ASTRAY = 0.3
_LONGEST = 100


def past_runs(
    world: RulesWorld, runs: int, random: Random
) -> Iterator[tuple[list[Atom], Atom, list[Atom]]]:
    """The calls of an agent that follows a good plan, but now and then takes any legal step."""
    task = world.task
    for _ in range(runs):
        state = world.start()
        for _ in range(_LONGEST):
            plan = find_plan(task, start=literals_in(state), proof_work=0).plan
            if not plan:
                break
            action = random.choice(world.actions(state)) if random.random() < _ASTRAY else plan[0]
            before, state = state, world.step(state, action)
            yield world.atoms(before), task.step(action), world.atoms(state)
