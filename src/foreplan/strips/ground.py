"""A problem as flat arrays of numbered facts and operators.

Fact `f` is literal `2f`, and its absence is literal `2f + 1`. Fact 0 stands for every atom that
can never hold.

ADL adds inner facts after the named ones, and free inner rules after the operators. A choice is
an inner fact with a rule for each way to meet it. An operator with conditional effects ends its
own with an inner fact, and each of those effects is a rule that needs that fact first. No state
holds an inner fact.
"""

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import chain, count, repeat
from operator import or_
from typing import TYPE_CHECKING, NamedTuple

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import InputError
from foreplan.domain.rules import (
    Action,
    Condition,
    Formula,
    Literal,
    Number,
    RuleProblem,
    plain_number,
)
from foreplan.domain.terms import Atom
from foreplan.strips.check import step_cost
from foreplan.strips.joins import Calls, Reachable, Row
from foreplan.system.collector import collector_paused

if TYPE_CHECKING:
    from foreplan.strips.expand import Effects, Needs

# Half a million steps at this cost still sum within 64 bits.
_MAX_COST = 2**44
_CHUNK = 100_000


class Column(NamedTuple):
    """A list of literals for each operator, end to end."""

    start: "array[int]"
    items: "array[int]"

    def of(self, operator: int) -> Sequence[int]:
        return self.items[self.start[operator] : self.start[operator + 1]]

    def append(self, literals: Iterable[int]) -> None:
        self.items.extend(literals)
        self.start.append(len(self.items))


class GroundTask:
    """Every operator that might apply. Conditions on facts that never change are left out."""

    @collector_paused()
    def __init__(self, problem: RuleProblem, deadline: Deadline = NEVER) -> None:
        self.problem = problem
        declared = [action for action in problem.domain.actions.values() if action.has_rules]
        plain = [action for action in declared if action.is_strips]
        relaxed: dict[str, list[Action]] = {}
        if len(plain) < len(declared):
            from foreplan.strips.normal import Relaxation

            relaxation = Relaxation()
            relaxed = {one.name: relaxation.add(one) for one in declared if not one.is_strips}
            reachable = Reachable(problem, plain + relaxation.rules, deadline)
            for predicate in relaxation.invented:
                reachable.relations.pop(predicate, None)
        else:
            reachable = Reachable(problem, plain, deadline)
        self.facts: list[Atom] = [()]
        self._literals: dict[str, dict[Row, int]] = {}
        for predicate, relation in reachable.relations.items():
            self._literals[predicate] = dict(zip(relation.rows, count(2 * len(self.facts), 2)))
            self.facts += [(predicate, *row) for row in relation.rows]
        self.pre = Column(array("i", [0]), array("i"))
        self.effect = Column(array("i", [0]), array("i"))
        self.costs: list[Number] = []
        self._blocks: list[tuple[Action, list[Row]]] = []
        self._block_starts: list[int] = []
        for action in plain:
            if not action.parameters:
                deadline.check()
                self._add_one(action)
        for calls in [reachable.calls[id(action)] for action in plain if action.parameters]:
            rows = list(calls.rows)
            for start in range(0, len(rows), _CHUNK):
                deadline.check()
                self._add_many(calls, rows[start : start + _CHUNK])
        equal = [("=", name, name) for name in problem.objects]
        self.init = [self.literal(Literal(atom)) for atom in (*problem.init, *equal)]
        self.goal = [self.literal(literal) for literal in problem.goal]
        self.ways: dict[int, tuple[Needs, ...]] = {}
        """For each inner fact, the lists of literals that each make it hold."""
        self.conditional: dict[int, Effects] = {}
        """For each operator that has any, its further changes under each condition."""
        if relaxed or problem.goal_formulas:
            self._add_adl(reachable, relaxed)
        self.whole_costs = _whole(self.costs, problem.source)

    def __len__(self) -> int:
        return len(self.costs)

    def literal(self, literal: Literal) -> int:
        atom, holds = literal
        known = self._literals.get(atom[0])
        return (known.get(atom[1:], 0) if known else 0) + (not holds)

    def named(self, literal: int) -> Condition:
        if literal in self.ways:
            ways = [tuple(map(self.named, way)) for way in self.ways[literal]]
            return Formula("or", tuple(Formula("and", way) if way[1:] else way[0] for way in ways))
        return Literal(self.facts[literal >> 1], not literal & 1)

    def step(self, operator: int) -> Atom:
        block = bisect_right(self._block_starts, operator) - 1
        action, rows = self._blocks[block]
        return (action.name, *rows[operator - self._block_starts[block]][: len(action.parameters)])

    def _begin(self, action: Action, rows: list[Row]) -> None:
        self._block_starts.append(len(self))
        self._blocks.append((action, rows))

    def _add_one(self, action: Action) -> None:
        self._begin(action, [()])
        self.pre.append(map(self.literal, action.precondition))
        self.effect.append(map(self.literal, action.effect))
        self.costs.append(step_cost(self.problem, (action.name,)))

    def _add_adl(self, reachable: Reachable, relaxed: dict[str, list[Action]]) -> None:
        from foreplan.strips.expand import Expander

        expander = Expander(reachable, self.literal, 2 * len(self.facts))
        inner: list[tuple[Needs, list[int]]] = []
        for name, rules in relaxed.items():
            action, rows = self.problem.domain.actions[name], list[Row]()
            self._begin(action, rows)
            for row, needs, effects in expander.calls(action, rules):
                changes = effects.pop(())
                if effects:
                    self.conditional[len(self)] = effects
                    changes.append(fired := expander.new_fact())
                    inner += [((fired, *when), some) for when, some in effects.items()]
                rows.append(row)
                self.pre.append(needs)
                self.effect.append(changes)
                self.costs.append(step_cost(self.problem, self.step(len(self))))
        self.goal += expander.goal(self.problem.goal_formulas)
        self.ways = expander.ways
        inner += [(way, [fact]) for fact, ways in self.ways.items() for way in ways]
        for needs, changes in inner:
            self.pre.append(needs)
            self.effect.append(changes)

    def _add_many(self, calls: Calls, rows: list[Row]) -> None:
        action, fluents = calls.action, self.problem.domain.fluents
        self._begin(action, rows)

        def numbered(literal: Literal) -> Iterator[int]:
            known = self._literals.get(literal.atom[0], {})
            found = map(known.get, map(calls.arguments(literal.atom), rows), repeat(0))
            return found if literal.holds else map(or_, found, repeat(1))

        changing = [literal for literal in action.precondition if literal.atom[0] in fluents]
        for column, literals in (self.pre, changing), (self.effect, action.effect):
            width, end = len(literals), len(column.items)
            column.items.extend(chain.from_iterable(zip(*map(numbered, literals), strict=True)))
            ends = range(end + width, len(column.items) + 1, width) if width else [end] * len(rows)
            column.start.extend(ends)
        arity = len(action.parameters)
        if self.problem.uses_costs and any(isinstance(term, tuple) for term in action.cost):
            self.costs += [step_cost(self.problem, (action.name, *row[:arity])) for row in rows]
        else:
            self.costs += [step_cost(self.problem, (action.name, *rows[0][:arity]))] * len(rows)


def _whole(costs: Iterable[Number], source: str) -> "array[int]":
    """Whole numbers in the same proportion: exactly if they fit, else to nine digits or so."""
    distinct = set(costs)
    scale: Number = math.lcm(*[cost.denominator for cost in distinct])
    if (largest := max(distinct, default=0)) * scale > _MAX_COST:
        scale = Fraction(_MAX_COST) / largest
        smallest = min(cost for cost in distinct if cost)
        if smallest * scale < 10_000:
            raise InputError(
                f"{source}: costs from {plain_number(smallest):g} to {plain_number(largest):g} "
                "are too far apart to be compared. Keep them within nine orders of magnitude."
            )
    whole = {cost: round(cost * scale) for cost in distinct}
    return array("q", map(whole.__getitem__, costs))
