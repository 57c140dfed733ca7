"""A plan among a few objects, where the goal can need too many calls to ground them all.

That is so where all objects share a resource: putting down any box frees the hand. A plan in a part
is a plan in the whole, but a part proves nothing.
"""

from collections.abc import Iterator
from dataclasses import replace

from foreplan.core.deadline import Deadline
from foreplan.core.errors import InputError
from foreplan.domain.rules import ANY, Action, Literal, RuleProblem, written
from foreplan.domain.state import State
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import find_plan
from foreplan.strips.scope import TooLarge
from foreplan.strips.slices import slices

_GROUNDING_WORK = 300_000
_SEARCH_WORK = 200_000_000


def whole_or_part(problem: RuleProblem, deadline: Deadline) -> GroundTask:
    """The whole STRIPS problem if it is quick to ground, or if no small part of it has a plan."""
    try:
        return GroundTask(problem, deadline, goal_directed=True, work=_GROUNDING_WORK)
    except (TooLarge, InputError):
        pass
    for part in _parts(problem, deadline):
        try:
            task = GroundTask(part, deadline, goal_directed=True, work=_GROUNDING_WORK)
        except (TooLarge, InputError):
            break
        if find_plan(task, work=_SEARCH_WORK, proof_work=0, deadline=deadline).plan is not None:
            return task
    return GroundTask(problem, deadline, goal_directed=True)


def _parts(problem: RuleProblem, deadline: Deadline) -> Iterator[RuleProblem]:
    """Ever larger ones. Slices know no types, so there a type is a predicate."""
    actions = list(problem.domain.actions.values())
    kinds = {kind for action in actions for _, kind in action.parameters if kind != ANY}
    typing = [(written(kind), name) for kind in kinds for name in problem.members(kind)]
    state = State(frozenset([*problem.init, *typing]))
    atoms = [atom for action in actions for atom, _ in action.literals]
    named = {term for atom in (*atoms, *[atom for atom, _ in problem.goal]) for term in atom[1:]}
    for part, _ in slices(list(map(_untyped, actions)), problem.goal, state, named, True, deadline):
        chosen = named.union(*[fact[1:] for fact in part.facts])
        objects = {name: types for name, types in problem.objects.items() if name in chosen}
        init = tuple(filter(part.facts.__contains__, problem.init))
        yield replace(problem, objects=objects, init=init)


def _untyped(action: Action) -> Action:
    tests = [Literal((written(kind), name)) for name, kind in action.parameters if kind != ANY]
    return action._replace(precondition=(*action.precondition, *tests))
