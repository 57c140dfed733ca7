"""Recognising Blocksworld, and making problems of it."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from random import Random

from foreplan.domain.rules import ANY, Action, Domain, Literal, RuleProblem
from foreplan.domain.terms import Atom, bound
from foreplan.strips.pddl import read_domain
from foreplan.system.files import Source
from foreplan.system.resources import package_text


@cache
def domain() -> Domain:
    return read_domain(Source("blocksworld", package_text(__package__, "domain.pddl")))


def is_blocksworld(other: Domain) -> bool:
    """Whether it has these very rules. A variant must not be described by our words."""
    ours = domain()
    return (
        other.actions.keys() == ours.actions.keys()
        and other.predicates.keys() == ours.predicates.keys()
        and all(_shape(other.actions[name]) == _shape(rule) for name, rule in ours.actions.items())
    )


def _shape(action: Action) -> list[object]:
    places = action.binding(tuple(map(str, range(len(action.parameters)))))
    parts = (action.precondition, action.effect)
    return [
        len(places),
        *[{(bound(atom, places), holds) for atom, holds in part} for part in parts],
    ]


def from_towers(name: str, start: Sequence[Sequence[str]], goal: Sequence[Atom]) -> RuleProblem:
    """Each tower is listed from the table up."""
    objects = {block: frozenset(ANY) for block in sorted(b for tower in start for b in tower)}
    init = [("handempty",), *_stacked(start)]
    init += [fact for tower in start for fact in (("ontable", tower[0]), ("clear", tower[-1]))]
    return RuleProblem(
        name, domain(), tuple(init), tuple(map(Literal, goal)), objects, uses_costs=False
    )


def random_problem(random: Random, blocks: int, name: str = "blocks") -> RuleProblem:
    """Random towers, and a goal that they do not meet yet. Takes 2 to 26 blocks."""
    while True:
        start = _towers(random, blocks)
        goal = list(_stacked(_towers(random, blocks)))
        if not set(goal) <= set(_stacked(start)):
            return from_towers(name, start, goal)


def _towers(random: Random, blocks: int) -> list[list[str]]:
    towers: list[list[str]] = []
    for block in random.sample("abcdefghijklmnopqrstuvwxyz"[:blocks], blocks):
        if towers and random.random() < 0.6:
            random.choice(towers).append(block)
        else:
            towers.append([block])
    return towers


def _stacked(towers: Sequence[Sequence[str]]) -> Iterator[Atom]:
    return (("on", above, below) for tower in towers for below, above in pairwise(tower))
