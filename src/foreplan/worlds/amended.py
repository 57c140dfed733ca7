"""A ground task that outlives surprises: only the operators that they touch are made again."""

from array import array
from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.strips.facts import State
from foreplan.strips.ground import Column, GroundTask
from foreplan.strips.planner import find_plan
from foreplan.strips.rules import Action, Atom, Literal, RuleProblem

_NOTHING = array("i", [1])
"""An effect that changes nothing: it denies fact 0, which never holds."""


class Version(NamedTuple):
    """One account of an action, for one search."""

    key: Hashable
    """Stands for `base`, and is quicker to compare."""
    base: Action
    """The action that is grounded. It allows every call that `action` does."""
    action: Action
    cost: int
    barred: frozenset[Atom] = frozenset()
    """The calls to leave out, by their first `width` arguments."""
    only: Atom | None = None
    width: int = 0
    wild: tuple[str, ...] = ()
    """Objects that count as any other where a call is held against the barred ones."""

    def allows(self, arguments: Atom) -> bool:
        given = arguments[: self.width]
        if any(name in self.wild for name in given) and any(
            all(mine == its or mine in self.wild for mine, its in zip(given, call, strict=False))
            for call in self.barred
        ):
            return False
        return given not in self.barred and self.only in (None, given)


class Unnumbered(Exception):
    """The search needs facts that were out of reach when the task was grounded."""

    def __init__(self, facts: Iterable[Atom]) -> None:
        self.facts = frozenset(facts)


class AmendedTask:
    """Searches from any state, on any versions of the actions that it was made with."""

    def __init__(self, problem: RuleProblem, versions: Iterable[Version], deadline: Deadline):
        bases = {version.key: version.base for version in versions}
        keys = list(bases)
        actions = {str(at): one._replace(name=str(at)) for at, one in enumerate(bases.values())}
        self._read = {atom[0] for one in bases.values() for atom, _ in one.precondition} - {"="}
        # Grounding drops conditions on facts that no action changes, but the world may change any.
        anything = tuple(Literal((name,), False) for name in sorted(self._read))
        actions[""] = Action("", (), (Literal(("=", "", "never")),), anything, (1,))
        domain = replace(problem.domain, actions=actions)
        self.objects = problem.objects
        self._task = task = GroundTask(replace(problem, domain=domain, uses_costs=False), deadline)
        self._literals = {fact: 2 * number for number, fact in enumerate(task.facts)}
        self._equal = [literal for fact, literal in self._literals.items() if fact[:1] == ("=",)]
        self._steps = list(map(task.step, range(len(task))))
        self.operators = dict.fromkeys(keys, range(0))
        """Each action's operators, by its key."""
        for name, group in groupby(range(len(task)), lambda operator: self._steps[operator][0]):
            if name:
                some = list(group)
                self.operators[keys[int(name)]] = range(some[0], some[-1] + 1)

    def effects(self, key: Hashable) -> Iterator[Literal]:
        """All that some call of the action brings about."""
        task = self._task
        found = (literal for op in self.operators[key] for literal in task.effect.of(op))
        return (Literal(task.facts[one >> 1], not one & 1) for one in found if one > 1)

    def search(
        self,
        versions: Sequence[Version],
        state: State,
        goal: Sequence[Literal],
        proof_work: int,
        deadline: Deadline,
    ) -> list[tuple[int, Atom]] | None:
        """Each step as a place in `versions` and its arguments. None if there is no plan."""
        task, owners, added = self._amended(versions)
        read = {atom[0] for _, _, (needs, _) in added for atom, _ in needs}
        read = self._read | read | {atom[0] for atom, _ in goal}
        made = [atom for _, _, (_, effect) in added for atom, holds in effect if holds]
        if new := [f for f in (*state, *made) if f not in self._literals and f[0] in read]:
            raise Unnumbered(new)
        number = self._literals.get

        def numbered(literals: Iterable[Literal]) -> list[int]:
            return [number(atom, 0) + (not holds) for atom, holds in literals]

        for place, _, (needs, effect) in added:
            # Nothing reads a fact that has no number, so an effect on it can go.
            task.effect.append(literal for literal in numbered(effect) if literal > 1)
            task.pre.append(numbered(needs))
            task.costs.append(versions[place].cost)
            task.whole_costs.append(versions[place].cost)
        start = sorted(filter(None, map(number, state))) + self._equal
        outcome = find_plan(
            task, start=start, goal=numbered(goal), proof_work=proof_work, deadline=deadline
        )
        if outcome.plan is None:
            if outcome.proved:
                return None
            deadline.check()
            raise OutOfBudget("the search filled its memory")
        count = len(owners)
        return [
            (owners[op], self._steps[op][1:]) if op < count else added[op - count][:2]
            for op in outcome.plan
        ]

    def _amended(
        self, versions: Sequence[Version]
    ) -> tuple[GroundTask, list[int], list[tuple[int, Atom, list[list[Literal]]]]]:
        """A copy with unused operators blanked, the version of each other, and those to add."""
        task = copy(self._task)
        task.pre = Column(task.pre.start[:], task.pre.items[:])
        task.effect = Column(task.effect.start[:], _NOTHING * len(task.effect.items))
        task.costs, task.whole_costs = task.costs[:], task.whole_costs[:]
        starts, items = self._task.effect
        owners, added = [-1] * len(task), []
        for place, version in enumerate(versions):
            action, kept = version.action, self.operators[version.key]
            spans = [kept]
            if version.barred or version.only is not None:
                spans = [range(op, op + 1) for op in kept if version.allows(self._steps[op][1:])]
            for span in filter(None, spans):
                first, end = span.start, span.stop
                if action is version.base and owners[first] < 0:
                    effects = slice(starts[first], starts[end])
                    task.effect.items[effects] = items[effects]
                    task.whole_costs[first:end] = array("q", [version.cost]) * len(span)
                    owners[first:end] = [place] * len(span)
                    continue
                for _, *given in self._steps[first:end]:
                    binding = action.binding(arguments := tuple(given))
                    parts = [
                        [literal.under(binding) for literal in part]
                        for part in (action.precondition, action.effect)
                    ]
                    added.append((place, arguments, parts))
        return task, owners, added
