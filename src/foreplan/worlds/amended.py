"""A ground task that outlives surprises: only the operators that they touch are made again."""

from array import array
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from foreplan.core.deadline import Deadline
from foreplan.domain.rules import Action, Literal, RuleProblem
from foreplan.domain.terms import Atom, Facts
from foreplan.strips.ground import Column, GroundTask
from foreplan.strips.planner import find_plan

_NOTHING = array("i", [1])
"""An effect that changes nothing: it denies fact 0, which never holds."""


class Amendment(NamedTuple):
    """What one call needs and does besides what its action says."""

    precondition: Sequence[Literal]
    effect: Sequence[Literal]


class Variant(NamedTuple):
    """One form of an action, for one search."""

    key: Hashable
    """Stands for `base`, and is quicker to compare."""
    base: Action
    """The action that is grounded. It allows every call that `action` does."""
    action: Action
    cost: int
    calls: Mapping[Atom, Amendment] | None = None
    """If not all calls are allowed: the arguments of each that is, with its amendment."""


class Operator(NamedTuple):
    """A ground step that no action gives."""

    precondition: Sequence[Literal]
    effect: Sequence[Literal]
    cost: int


class Query(NamedTuple):
    variants: Sequence[Variant]
    start: Facts
    goal: Sequence[Literal]
    operators: Sequence[Operator] = ()
    """They are used by the search, and left out of its plan."""
    markers: Collection[Atom] = ()
    """Facts that only amendments and those operators are about."""


class Unnumbered(Exception):
    """The search needs facts that were out of reach when the task was grounded."""

    def __init__(self, facts: Iterable[Atom]) -> None:
        self.facts = frozenset(facts)


class Undecided(Exception):
    """The search ran out of work, time or memory."""


Steps = list[tuple[int, Atom]]
"""Each as a place among the variants, and its arguments."""


class AmendedTask:
    """Searches from any state, on any variants of the actions that it was made with."""

    def __init__(self, problem: RuleProblem, variants: Iterable[Variant], deadline: Deadline):
        bases = {variant.key: variant.base for variant in variants}
        keys = list(bases)
        actions = {str(at): base._replace(name=str(at)) for at, base in enumerate(bases.values())}
        self._read = {atom[0] for base in bases.values() for atom, _ in base.precondition} - {"="}
        # Grounding drops conditions on facts that no action changes, but the world may change any.
        anything = tuple(Literal((name,), False) for name in sorted(self._read))
        actions[""] = Action("", (), (Literal(("=", "", "never")),), anything, (1,))
        domain = replace(problem.domain, actions=actions)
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

    def calls(self, key: Hashable) -> list[Atom]:
        """The arguments of every call of the action that may ever apply."""
        return [self._steps[operator][1:] for operator in self.operators[key]]

    def effects(self, key: Hashable) -> Iterator[Literal]:
        """All that some call of the action brings about."""
        task = self._task
        found = (literal for op in self.operators[key] for literal in task.effect.of(op))
        return (Literal(task.facts[number >> 1], not number & 1) for number in found if number > 1)

    def search(self, query: Query, work: int, proof_work: int, deadline: Deadline) -> Steps | None:
        """None if there is no plan. Raises `Unnumbered` or `Undecided`."""
        task, owners, added = self._amended(query.variants)
        operators = [*added.values(), *query.operators]
        numbers = self._numbered(task, query, operators)

        def numbered(literals: Iterable[Literal]) -> list[int]:
            return [numbers.get(atom, 0) + (not holds) for atom, holds in literals]

        for precondition, effect, cost in operators:
            # Nothing reads a fact that has no number, so an effect on it can go.
            task.effect.append(literal for literal in numbered(effect) if literal > 1)
            task.pre.append(numbered(precondition))
            task.costs.append(cost)
            task.whole_costs.append(cost)
        start = sorted(filter(None, map(numbers.get, query.start))) + self._equal
        goal = numbered(query.goal)
        outcome = find_plan(
            task, start=start, goal=goal, work=work, proof_work=proof_work, deadline=deadline
        )
        if outcome.plan is None:
            if outcome.proved:
                return None
            raise Undecided
        count, remade = len(owners), list(added)
        return [
            (owners[op], self._steps[op][1:]) if op < count else remade[op - count]
            for op in outcome.plan
            if op < count + len(remade)
        ]

    def _numbered(
        self, task: GroundTask, query: Query, operators: Sequence[Operator]
    ) -> Mapping[Atom, int]:
        """Each fact's literal. The markers are added to the task."""
        numbers = self._literals
        if query.markers:
            numbers = numbers | {f: 2 * n for n, f in enumerate(query.markers, len(task.facts))}
            task.facts = [*task.facts, *query.markers]
        read = {atom[0] for operator in operators for atom, _ in operator.precondition}
        read |= self._read | {atom[0] for atom, _ in query.goal}
        made = [atom for operator in operators for atom, holds in operator.effect if holds]
        if new := [f for f in (*query.start, *made) if f not in numbers and f[0] in read]:
            raise Unnumbered(new)
        return numbers

    def _amended(
        self, variants: Sequence[Variant]
    ) -> tuple[GroundTask, list[int], dict[tuple[int, Atom], Operator]]:
        """A copy with unused operators blanked, the variant of each other, and those to add."""
        task = copy(self._task)
        task.pre = Column(task.pre.start[:], task.pre.items[:])
        task.effect = Column(task.effect.start[:], _NOTHING * len(task.effect.items))
        task.costs, task.whole_costs = task.costs[:], task.whole_costs[:]
        starts, items = self._task.effect
        owners, added = [-1] * len(task), {}
        for place, (key, base, action, cost, calls) in enumerate(variants):
            spans = [self.operators[key]]
            if calls is not None:
                spans = [range(op, op + 1) for op in spans[0] if self._steps[op][1:] in calls]
            for span in filter(None, spans):
                first, end = span.start, span.stop
                more = calls[self._steps[first][1:]] if calls else Amendment((), ())
                if action is base and not any(more) and owners[first] < 0:
                    effects = slice(starts[first], starts[end])
                    task.effect.items[effects] = items[effects]
                    task.whole_costs[first:end] = array("q", [cost]) * len(span)
                    owners[first:end] = [place] * len(span)
                    continue
                for step in self._steps[first:end]:
                    binding = action.binding(step[1:])
                    needs = [need.under(binding) for need in action.precondition]
                    effect = [change.under(binding) for change in action.effect]
                    operator = Operator([*needs, *more.precondition], [*effect, *more.effect], cost)
                    added[place, step[1:]] = operator
        return task, owners, added
