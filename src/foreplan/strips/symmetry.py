"""Objects that can trade places, and the facts about them, for `kernels.symmetry`."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from math import prod
from operator import mul
from typing import NamedTuple

from foreplan.domain.rules import RuleProblem
from foreplan.domain.terms import Atom
from foreplan.strips.ground import GroundTask

MAX_OBJECTS = 500
"""Past this many objects, sorting them in each state costs more than it saves."""
_MAX_FACTS = 50_000
_MAX_IMAGES = 500_000


class Orbits(NamedTuple):
    """The sections `CLASSES`, `MOVABLE` and `IMAGES` of `kernels.table`."""

    classes: list[int]
    movable: list[list[int]]
    images: list[int]


def interchangeable(problem: RuleProblem) -> list[list[str]]:
    """Classes of objects that have the same types, and the same part in the start and the goal."""
    if problem.is_numeric or not 1 < len(problem.objects) <= MAX_OBJECTS:
        return []
    roles: dict[str, set[object]] = {name: {types} for name, types in problem.objects.items()}
    said: list[tuple[Atom, object]] = [(atom, "init") for atom in problem.init]
    said += [(atom, ("goal", holds)) for atom, holds in problem.goal]
    said += [(atom, ("value", value)) for atom, value in problem.values.items()]
    for atom, part in said:
        for name in atom[1:]:
            if name in roles:
                others = [None if term == name else term for term in atom[1:]]
                roles[name].add((part, atom[0], *others))
    for atom in _written_atoms(problem):
        for name in atom[1:]:
            roles.pop(name, None)
    classes: dict[frozenset[object], list[str]] = {}
    for name, role in roles.items():
        classes.setdefault(frozenset(role), []).append(name)
    return [names for names in classes.values() if len(names) > 1]


def _written_atoms(problem: RuleProblem) -> Iterator[Atom]:
    """Those of the rules and the goal's formulas. An object that they name is one of a kind."""
    for action in problem.domain.actions.values():
        yield from [literal.atom for literal in (*action.tested, *action.changes)]
        yield from [term for term in action.cost if isinstance(term, tuple)]
    for formula in (*problem.goal_formulas, *[axiom.body for axiom in problem.domain.axioms]):
        yield from [literal.atom for literal in formula.literals()]


def orbits_of(task: GroundTask) -> Orbits | None:
    """None if no objects are interchangeable, or if the facts about them are too many."""
    problem, facts = task.problem, task.facts
    classes = interchangeable(problem) if len(facts) <= _MAX_FACTS else []
    names = [name for members in classes for name in members]
    if not names:
        return None
    number = {name: place for place, name in enumerate(names)}
    first = {name: number[members[0]] for members in classes for name in members}
    sizes, fluents = Counter(first.values()), problem.domain.fluents
    orbits = Orbits([first[name] for name in names], [], [])
    # Facts that differ only in interchangeable objects share a block of images.
    blocks: dict[tuple[object, ...], int] = {}
    for fact, atom in enumerate(facts):
        moving = [name for name in atom[1:] if name in number]
        if not moving or atom[0] not in fluents:
            continue
        lengths = [sizes[first[name]] for name in moving]
        shape = (atom[0], *[first.get(name, name) for name in atom[1:]])
        if shape not in blocks:
            blocks[shape] = len(orbits.images)
            if blocks[shape] + prod(lengths) > _MAX_IMAGES:
                return None
            orbits.images.extend([0] * prod(lengths))
        record, image = [2 * fact, blocks[shape]], blocks[shape]
        for name, stride in zip(moving, accumulate(lengths, mul, initial=1), strict=False):
            record += number[name], stride
            image += (number[name] - first[name]) * stride
        orbits.images[image] = 2 * fact
        orbits.movable.append(record)
    return orbits
