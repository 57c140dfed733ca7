"""A problem as flat arrays of numbered facts and operators.

Fact `f` is literal `2f`, and its absence is literal `2f + 1`. Fact 0 stands for every atom that
can never hold.

ADL adds inner facts after the named ones, and free inner rules after the operators. A choice is
an inner fact with a rule for each way to meet it. An operator with conditional effects ends its
own with an inner fact, and each of those effects is a rule that needs that fact first. No state
holds an inner fact.

A derived fact is a named one that inner rules add (`strips.axioms`). A comparison is an inner fact
with no rule, which each operator that may help it is listed as adding (`strips.numeric`).
"""

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import chain, count, repeat
from operator import itemgetter
from struct import pack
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
    written,
)
from foreplan.domain.terms import Atom, bound
from foreplan.strips.joins import Calls, Reachable, Row
from foreplan.strips.scope import all_calls, calls_for_goal
from foreplan.system.collector import collector_paused

if TYPE_CHECKING:
    from foreplan.strips.axioms import GroundAxioms
    from foreplan.strips.expand import Effects, Needs
    from foreplan.strips.numeric import GroundNumbers

# Half a million steps at this cost still sum within 64 bits.
_MAX_COST = 2**44
_CHUNK = 4_000


class Column(NamedTuple):
    """A list of literals for each operator, end to end."""

    start: "array[int]"
    items: "array[int]"

    def of(self, operator: int) -> Sequence[int]:
        return self.items[self.start[operator] : self.start[operator + 1]]

    def append(self, literals: Iterable[int]) -> None:
        self.items.extend(literals)
        self.start.append(len(self.items))

    def extend(self, places: Sequence["array[int]"], operators: int) -> None:
        """Add lists of one length, given as the literals in each place."""
        width, end = len(places), len(self.items)
        block = array("i", [0]) * (width * operators)
        for place, literals in enumerate(places):
            block[place::width] = literals
        self.items.extend(block)
        ends = range(end + width, len(self.items) + 1, width) if width else [end] * operators
        self.start.extend(ends)


class GroundTask:
    """Every operator that might apply. Conditions on facts that never change are left out.

    If `goal_directed`, it may also lack the operators that no best plan from the problem's start
    to its goal needs. It is then of no use for another start or goal. Finding those that
    it needs raises `TooLarge` past this much `work`.
    """

    @collector_paused()
    def __init__(
        self,
        problem: RuleProblem,
        deadline: Deadline = NEVER,
        *,
        goal_directed: bool = False,
        work: float = math.inf,
    ) -> None:
        self.problem = problem
        found = (
            calls_for_goal(problem, deadline, work)
            if goal_directed
            else all_calls(problem, deadline)
        )
        reachable, plain, relaxed = found.reachable, found.plain, found.relaxed
        self.relevance = found.relevance
        """None if no operator was left out for the goal's sake."""
        self.facts: list[Atom] = [()]
        self._literals: dict[str, dict[Row, int]] = {}
        for predicate in found.invented:
            reachable.relations.pop(predicate, None)
        for predicate, relation in reachable.relations.items():
            self._literals[predicate] = dict(zip(relation.rows, count(2 * len(self.facts), 2)))
            self.facts += [(predicate, *row) for row in relation.rows]
        self._lookups: dict[str, dict[Row | str, int]] = {}
        """For each predicate, the literals by their arguments as `itemgetter` gives them."""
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
            for start in range(0, len(calls.rows), _CHUNK):
                deadline.check()
                self._add_many(calls, calls.rows[start : start + _CHUNK])
        equal = [("=", name, name) for name in problem.objects]
        self.init = [self.literal(Literal(atom)) for atom in (*problem.init, *equal)]
        self.goal = [self.literal(literal) for literal in problem.goal]
        self.ways: dict[int, tuple[Needs, ...]] = {}
        """For each inner fact, the lists of literals that each make it hold."""
        self.conditional: dict[int, Effects] = {}
        """For each operator that has any, its further changes under each condition."""
        self.numbers: GroundNumbers | None = None
        self.axioms: GroundAxioms | None = None
        if relaxed or problem.goal_formulas or problem.metric or problem.domain.axioms:
            self._add_adl(reachable, relaxed)
        self.whole_costs, self.costs_are_rounded = _whole(self.costs, problem.source)
        """If they are, the cheapest plan by `whole_costs` may not be the cheapest."""

    def __len__(self) -> int:
        return len(self.costs)

    @property
    def costs_are_metric(self) -> bool:
        """Whether the cheapest plan by `costs` is the best by the problem's metric."""
        return not self.numbers or self.numbers.metric is None

    def literal(self, literal: Literal) -> int:
        atom, holds = literal
        known = self._literals.get(atom[0])
        return (known.get(atom[1:], 0) if known else 0) + (not holds)

    def named(self, literal: int) -> Condition:
        if self.numbers and literal in self.numbers.comparisons.tests:
            return self.numbers.comparisons.named(literal)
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
        self.costs.append(self._cost(action, ()))

    def _add_adl(self, reachable: Reachable, relaxed: dict[str, list[Action]]) -> None:
        from foreplan.strips.expand import Expander

        expander = Expander(reachable, self.literal, 2 * len(self.facts))
        problem, self.ways = self.problem, expander.ways
        if problem.is_numeric:
            from foreplan.strips import numeric

            self.numbers = numeric.GroundNumbers(problem, expander)
        rules: list[tuple[Needs, list[int]]] = []
        inner: list[tuple[Needs, list[int]]] = []
        for name, relaxed_rules in relaxed.items():
            action, rows = problem.domain.actions[name], list[Row]()
            self._begin(action, rows)
            for call in expander.calls(action, relaxed_rules):
                if self.numbers and not self.numbers.add(action, call):
                    continue
                row, needs, effects, _ = call
                changes = effects.pop(())
                if effects:
                    self.conditional[len(self)] = effects
                    changes.append(fired := expander.new_fact())
                    inner += [((fired, *when), some) for when, some in effects.items()]
                rows.append(row)
                rules.append((needs, changes))
                cost = 1 if self.numbers else self._cost(action, row[: len(action.parameters)])
                self.costs.append(cost)
        self.goal += expander.goal(problem.goal_formulas)
        rules += inner
        if problem.domain.axioms:
            from foreplan.strips import axioms

            needed = chain(self.pre.items, self.goal, *[needs for needs, _ in rules])
            self.axioms = axioms.GroundAxioms(problem, self.facts, expander, needed)
            rules += self.axioms.rules
        if self.numbers:
            self.goal += self.numbers.finish(self.goal)
            self.costs = self.numbers.costs
            # The marker of an operator's conditional effects has to stay its last change.
            for rule, helps in enumerate(self.numbers.helps):
                rules[rule] = rules[rule][0], [*helps, *rules[rule][1]]
        rules += [(way, [fact]) for fact, ways in self.ways.items() for way in ways]
        for needs, changes in rules:
            self.pre.append(needs)
            self.effect.append(changes)
        if self.axioms:
            compared = self.numbers.holding(self.numbers.start) if self.numbers else []
            self.init += self.axioms.derive([*self.init, *compared])

    def _add_many(self, calls: Calls, rows: list[Row]) -> None:
        action, fluents = calls.action, self.problem.domain.fluents
        self._begin(action, rows)
        changing = [literal for literal in action.precondition if literal.atom[0] in fluents]
        atoms = {atom for atom, _ in (*changing, *action.effect)}
        numbered = {atom: self._numbered(atom, calls.places(atom), rows) for atom in atoms}
        for column, literals in (self.pre, changing), (self.effect, action.effect):
            signed = [numbered[a] if holds else _absences(numbered[a]) for a, holds in literals]
            column.extend(signed, len(rows))
        # Calls that agree in the arguments of the cost functions cost the same.
        functions = [term for term in action.cost if isinstance(term, tuple)]
        places = [place for term in functions for place in calls.places(term)]
        arity = len(action.parameters)
        if places and self.problem.uses_costs:
            keys = list(map(itemgetter(*places), rows))
            samples = dict(zip(keys, rows, strict=True))
            costs = {key: self._cost(action, row[:arity]) for key, row in samples.items()}
            self.costs += map(costs.__getitem__, keys)
        else:
            self.costs += [self._cost(action, rows[0][:arity])] * len(rows)

    def _numbered(self, atom: Atom, places: Sequence[int], rows: list[Row]) -> "array[int]":
        """The atom's literal in each row, which has its arguments in these places."""
        if not places:
            return array("i", [self.literal(Literal(atom))]) * len(rows)
        if (predicate := atom[0]) not in self._lookups:
            known = self._literals.get(predicate, {}).items()
            self._lookups[predicate] = {row[0] if len(row) == 1 else row: n for row, n in known}
        found = map(self._lookups[predicate].get, map(itemgetter(*places), rows), repeat(0))
        return array("i", pack(f"{len(rows)}i", *found))

    def _cost(self, action: Action, arguments: Row) -> Number:
        """The checker works costs out for itself, so that it can catch a mistake here."""
        if not self.problem.uses_costs:
            return 1
        total: Number = 0
        for term in action.cost:
            if not isinstance(term, tuple):
                total += term
            elif (function := bound(term, action.binding(arguments))) in self.problem.values:
                total += self.problem.values[function]
            else:
                raise InputError(
                    f"{self.problem.source}: :init gives no value for {written(function)}, "
                    f"the cost of {written((action.name, *arguments))}."
                )
        return total


def _absences(literals: "array[int]") -> "array[int]":
    """Sets the lowest bit of them all at once, as one long number."""
    ones = array("i", [1]) * len(literals)
    bits = int.from_bytes(literals) | int.from_bytes(ones)
    return array("i", bits.to_bytes(len(literals) * literals.itemsize))


def _whole(costs: Iterable[Number], source: str) -> tuple["array[int]", bool]:
    """Whole numbers in the same proportion, and whether they had to be rounded to fit."""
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
    rounded = any(whole[cost] != cost * scale for cost in distinct)
    return array("q", map(whole.__getitem__, costs)), rounded
